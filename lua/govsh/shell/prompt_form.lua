-- Recognises a command in prompt form, and turns its words into the call that Lua would make.

local arguments = require "govsh.base.arguments"
local command = require "govsh.command"
local errors = require "govsh.base.errors"
local versions = require "govsh.graph.versions"

local prompt_form = {}

local PATH_TYPES = { file = true, version = true, tensors = true }
prompt_form.COMBINERS = { ["|"] = true, ["&"] = true, ["-"] = true }

---The word at `at`, if it stands where a command's name would: alone, and before no `(`, `{` or `=`.
---@param text string
---@param at integer
---@return string?
function prompt_form.first_word(text, at)
    local word, after = text:match("^%s*([%a_][%w_]*)()", at)
    if not word or text:find("^[^%s;]", after) or text:find("^[ \t]*[({=]", after) then return nil end
    return word
end

---The key and the value of a word that is an option.
---@param entry govsh.Command
---@param word govsh.Word
---@return string? key
---@return string? value
function prompt_form.option(entry, word)
    if not word.equals or word.equals == 1 then return nil end
    local key = word.text:sub(1, word.equals - 1)
    -- Otherwise the `=` of an unquoted pattern, as in Softmax<axis=1>(x), would make it an option.
    if not entry.keys and not key:find "^[%a_][%w_-]*$" then return nil end
    return key, word.text:sub(word.equals + 1)
end

---@param path string
---@return string
function prompt_form.expand_home(path)
    return path:find "^~/" and (os.getenv "HOME" or "~") .. path:sub(2) or path
end

local function expand_path(parameter, text)
    return parameter and PATH_TYPES[parameter.type] and prompt_form.expand_home(text) or text
end

---As a selection, `_` is the last result, unless the model has that name.
local function expand_last_result(parameter, text)
    if text ~= "_" or not parameter or parameter.type ~= "selection" or not versions.is_open() then return text end
    local last = rawget(_G, "_")
    if last == nil or versions.model():node(text) or versions.model():value(text) then return text end
    return last
end

---@param entry govsh.Command
---@param list govsh.Word[] with the command's name first
---@return govsh.Call
function prompt_form.call(entry, list)
    local args, options, count = {}, {}, #entry.args
    local index = 2
    while list[index] do
        local key, value = prompt_form.option(entry, list[index])
        if key and options[key] then errors.raise("%s: %s= is given twice", entry.name, key) end
        if key then
            local option = command.option(entry, key)
            local is_selection = option and option.type == "selection"
            while is_selection and list[index + 2] and prompt_form.COMBINERS[list[index + 1].text] do
                value = ("%s %s %s"):format(value, list[index + 1].text, list[index + 2].text)
                index = index + 2
            end
            options[key] = expand_last_result(option, expand_path(option, value))
        else
            args[#args + 1] = expand_path(entry.args[math.min(#args + 1, count)], list[index].text)
        end
        index = index + 1
    end
    local last = entry.args[count]
    if #args > count and last and not last.many and arguments.types[last.type].phrase then
        args = table.move(args, 1, count - 1, 1, { [count] = table.concat(args, " ", count) })
    end
    for place, given in ipairs(args) do args[place] = expand_last_result(entry.args[place], given) end
    args.n = #args
    return { args = args, options = options }
end

return prompt_form
