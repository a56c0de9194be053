-- What the Tab key offers. Each source gives the whole words that could stand where the user has typed part of one.

local arguments = require "govsh.base.arguments"
local command = require "govsh.command"
local display = require "govsh.core.display"
local format = require "govsh.base.format"
local history = require "govsh.history"
local prompt_form = require "govsh.shell.prompt_form"
local settings = require "govsh.base.settings"
local system = require "govsh.base.system"
local words = require "govsh.base.words"

local completion = {}

-- After one of these a word goes on, so no space follows.
local OPEN_ENDED = "[/=(.:]$"

local function extend(list, more, prefix, suffix)
    for _, word in ipairs(more) do
        list[#list + 1] = (prefix or "") .. word .. (suffix or "")
    end
    return list
end

local function files(partial)
    local folder, stem = partial:match "^(.-)([^/]*)$"
    local place = folder == "" and "./" or folder:gsub("^~/", function() return (os.getenv "HOME" or "~") .. "/" end)
    local found = {}
    for _, name in ipairs(system.names(place)) do
        if name:sub(1, #stem) == stem and (stem ~= "" or not name:find "^%.") then
            found[#found + 1] = folder .. name .. (system.stat(place .. name) == "folder" and "/" or "")
        end
    end
    return found
end

local function versions(partial)
    local found = partial:find "^@" and {} or files(partial)
    if not history.is_open() then return found end
    if partial == "" then found = {} end
    for _, version in ipairs(history.versions()) do
        found[#found + 1] = version.name
        for _, pass in ipairs(partial:find(".", 1, true) and version.passes or {}) do
            found[#found + 1] = pass.name
        end
    end
    return extend(found, format.keys(history.tags()), "@")
end

-- Like a path, a name is offered one part at a time.
local function names(partial)
    local found = history.is_open() and require("govsh.core.survey").names(history.model(), partial) or {}
    for index, name in ipairs(found) do
        found[index] = name:sub(1, name:find("/", #partial + 1, true))
    end
    return found
end

local function operators()
    return require("govsh.core.ops").names()
end

local function passes()
    local found = {}
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        extend(found, { entry.name, entry.family })
    end
    return found
end

local function selections(partial)
    local before, word = partial:match "^(.-)([^%s(,]*)$"
    local found = names(word)
    if word:find "^op:" then
        extend(found, history.is_open() and format.keys(history.model():op_counts()) or {}, "op:")
    else
        extend(found, { "op:", "up(", "down(", "around(", "between(" })
    end
    return extend({}, found, before), before:find("(", 1, true) ~= nil
end

local function patterns(partial)
    local op, written = partial:match "([%w_.]+)<([^<>]*)$"
    local described = op and require("govsh.core.ops").describe(op)
    local before = partial:match "^(.-)[%w_.]*$"
    if not described then return extend({}, operators(), before), true end
    local found = {}
    for _, attribute in ipairs(written:find "=[^,]*$" and {} or described.attributes) do
        found[#found + 1] = before .. attribute.name .. "="
    end
    return found, true
end

local function choices(_, parameter)
    return parameter.choices or { "true", "false" }
end

local values_for

local function list_items(partial, parameter)
    local before, item = partial:match "^(.-)([^,]*)$"
    return extend({}, values_for({ type = parameter.of or "string" }, item), before), true
end

-- Each returns the words, and whether more is likely to follow a whole one.
local SOURCES = {
    file = files, tensors = files,
    version = versions, name = names, operator = operators, pass = passes, selection = selections,
    pattern = patterns, choice = choices, boolean = choices, list = list_items,
}

function values_for(parameter, partial)
    if not parameter then return {} end
    if parameter.complete then return parameter.complete(partial) end
    local source = SOURCES[parameter.type]
    if not source then return {} end
    return source(partial, parameter)
end

local function option_keys(entry)
    local keys = entry.name == "set" and format.keys(settings.definitions) or {}
    for _, option in ipairs(entry.options) do
        keys[#keys + 1] = option.name
    end
    for _, input in ipairs(entry.keys and entry.name ~= "set" and history.is_open() and history.model().inputs or {}) do
        for _, size in ipairs(input.shape or {}) do
            keys[#keys + 1] = tostring(size):match "^[%a_][%w_]*$"
        end
    end
    return extend({}, keys, "", "=")
end

local function argument_at(entry, list)
    local place, last = 1, entry.args[#entry.args]
    for index = 2, #list - 1 do
        if not prompt_form.option(entry, list[index]) then place = place + 1 end
    end
    return entry.args[place] or last and (last.many or arguments.types[last.type].phrase) and last or nil
end

---@param list govsh.Word[] the last is being typed
local function in_command(entry, list)
    local word = list[#list]
    if list[#list - 1].text:find "^>>?$" then return files(word.text) end
    local key, value = prompt_form.option(entry, word)
    if key then
        local parameter = entry.name == "set" and settings.definitions[key] or command.option(entry, key)
        local found, open = values_for(parameter, value)
        return extend({}, found, key .. "="), open
    end
    local argument = argument_at(entry, list)
    if word.text:find "^%-%-" then return { "--help" } end
    local found, open = values_for(argument, word.text)
    found = extend({}, found)
    if not argument or argument.optional or word.text ~= "" then extend(found, option_keys(entry)) end
    return found, open
end

-- The words of the statement that the line ends in, with the one at the cursor last; and the quote left open.
local function last_statement(line)
    local at = line:match "^.*\n()" or 1
    while true do
        local entry = command.table[prompt_form.first_word(line, at)]
        if not entry then return nil, { { text = line:sub(at) } } end
        -- A stand-in for the cursor makes a word where none has begun, and the parentheses close what is open.
        local list, rest = words.split(line .. "\1" .. (")"):rep(8), at)
        if not rest or rest > #line + 1 then
            local word = list[#list]
            word.text = word.text:match "^(.*)\1" or word.text
            local quote = not rest and (select(2, words.split(line .. "'", at)) and "'" or '"') or nil
            return #list > 1 and entry or nil, list, quote
        end
        at = rest
    end
end

local function candidates(line)
    local entry, list, quote = last_statement(line)
    local typed = list[#list].text
    if entry then return typed, quote, in_command(entry, list) end
    if typed:find "^%s*!" then return typed:match "[^%s!]*$", nil, files(typed:match "[^%s!]*$") end
    local first = typed:match "^%s*([%w_]*)$"
    local commands = first and format.keys(command.table) or {}
    for _, name in ipairs(commands) do
        if name:sub(1, #first) == first then return first, nil, commands, false end
    end
    local partial, found = require("govsh.shell.lua_completion").candidates(typed)
    return partial, nil, found, true
end

local function spell(text, quote)
    if quote == "'" then return (text:gsub("'", "'\\''")) end
    return (text:gsub(quote and '["\\]' or "[%s'\";\\]", "\\%0"))
end

---@param line string up to the cursor
---@param start integer where the part begins that the editor will replace
---@return string[]
function completion.complete(line, start)
    local partial, quote, found, open = candidates(line)
    local replacements, seen = {}, {}
    for _, word in ipairs(found) do
        if word:sub(1, #partial) == partial and not seen[word] and display.escape(word) == word then
            seen[word] = true
            replacements[#replacements + 1] = line:sub(start) .. spell(word:sub(#partial + 1), quote)
        end
    end
    if #replacements == 1 and not open and not next(seen):find(OPEN_ENDED) then
        replacements[1] = replacements[1] .. (quote or "") .. " "
    end
    table.sort(replacements)
    return replacements
end

return completion
