-- The table of commands. From an entry come the Lua function, the prompt form, completion, help and the manual.

local arguments = require "govsh.base.arguments"
local calls = require "govsh.base.calls"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local message = require "govsh.base.message"
local onnx = require "govsh.core.onnx"
local suggest = require "govsh.base.suggest"
local system = require "govsh.base.system"
local words = require "govsh.base.words"

local command = {}

---@class govsh.Command
---@field name string
---@field group string
---@field summary string one line
---@field help string paragraphs; an indented one is kept as it is
---@field example string lines as typed, which the tests run with bert.onnx open
---@field example_status? integer the exit status of the example, where it is not 0
---@field example_model? string the file in share/examples to open in its place
---@field args? govsh.Parameter[]
---@field options? govsh.Parameter[]
---@field keys? govsh.Parameter any other key is an option too, of this type; its name is for the usage line
---@field changes? boolean it makes a checked step, and so takes force=, rtol= and atol=
---@field steps? boolean it makes a step of another kind; with either, `returns` gets the fields of history.report
---@field lua_result? string the annotation of what `run` returns, where that is not its JSON
---@field returns? { name: string, type: string, help: string }[] the fields of its JSON
---@field run function gets each argument, nil where absent, and then the options; returns data and prints nothing
---@field show? fun(data: any, out: govsh.Output)
---@field json? fun(data: any): table where the JSON is not simply the data
---@field status? fun(data: any): integer for checks: 0, 1 or 3

---A member of the `gov` module that is no command. It is loaded when first used.
---@class govsh.Export
---@field usage string such as "rule(definition)"
---@field summary string
---@field type? string its annotation, where it has a page of its own
---@field load fun(): any

---What a file in lua/govsh/commands returns: its commands, and perhaps more.
---@class govsh.CommandFile
---@field [integer] govsh.Command
---@field exports? table<string, govsh.Export>
---@field topics? table<string, govsh.Topic>

---A page of `help` that is about no one command. It has `help`, or else is sections of a page of the manual.
---@class govsh.Topic
---@field summary string
---@field help? string
---@field page? string
---@field sections? string[]

---@type table<string, govsh.Command>
command.table = {}
---@type table<string, govsh.Export>
command.exports = {}
---@type table<string, govsh.Topic>
command.topics = {}

local CHANGE_OPTIONS = {
    { name = "force", type = "boolean", help = "Keep the change even if it fails its check, marked in the log." },
    { name = "rtol", type = "number", min = 0, help = "Accept results that differ by this fraction of their size." },
    { name = "atol", type = "number", min = 0, help = "Accept results that differ by this much." },
}

local STEP_FIELDS = {
    { name = "changed", type = "boolean", help = "Whether it made a new version." },
    { name = "version", type = "string", help = "The current version afterwards." },
    { name = "removed", type = "integer", help = "The number of nodes that went." },
    { name = "added", type = "integer", help = "The number of new nodes." },
    { name = "modified", type = "integer", help = "The number of nodes that were changed in place." },
    { name = "verdict", type = "string", help = "What the check of the step found, such as same or unchecked." },
    { name = "proved", type = "boolean", help = "True only if no part of that rests on trials." },
    { name = "summary", type = "string", help = "The same in words." },
    { name = "fidelity", type = "object", help = "Of an approximation: snr, cosine, top1 and outputs." },
    { name = "sample_count", type = "integer", help = "The samples that the check ran." },
    { name = "forced", type = "boolean", help = "Present if the change failed its check and was kept." },
}

local makers = setmetatable({}, { __mode = "k" })

---@param entry govsh.Command
---@param name string
---@return govsh.Parameter?
function command.option(entry, name)
    for _, option in ipairs(entry.options) do
        if option.name == name then return option end
    end
    return entry.keys
end

-- A copy of `own`, followed by the items of `common` whose names it lacks.
local function with_common(own, common)
    local list, named = {}, {}
    for _, items in ipairs { own or {}, common or {} } do
        for _, item in ipairs(items) do
            if not named[item.name] then table.insert(list, item) end
            named[item.name] = true
        end
    end
    return list
end

---Adds a command, or replaces the one of its name.
---@param entry govsh.Command
function command.define(entry)
    if type(entry.name) ~= "string" or not entry.name:find "^[%a_][%w_]*$" or type(entry.run) ~= "function" then
        errors.raise "a command needs a `name` that is one word, and a `run` function"
    elseif rawget(_G, entry.name) ~= nil then
        errors.raise("a command may not be called '%s', which is a name in Lua", entry.name)
    end
    entry.args = entry.args or {}
    entry.options = with_common(entry.options, entry.changes and not entry.keys and CHANGE_OPTIONS)
    if entry.changes or entry.steps then entry.returns = with_common(entry.returns, STEP_FIELDS) end
    for _, parameters in ipairs { entry.args, entry.options, { entry.keys } } do
        for _, parameter in ipairs(parameters) do
            if not arguments.types[parameter.type] then
                errors.raise("command %s: %s has the type '%s', which is none of %s", entry.name, parameter.name,
                    parameter.type, format.list(format.keys(arguments.types)))
            end
        end
    end
    command.table[entry.name] = entry
end

---Loads each file of commands in a folder of modules.
---@param package_name string
function command.load(package_name)
    for _, module in ipairs(system.modules(package_name)) do
        local file = require(module) ---@type govsh.CommandFile
        for _, entry in ipairs(file) do
            command.define(entry)
        end
        for _, kind in ipairs { "exports", "topics" } do
            for name, item in pairs(file[kind] or {}) do
                command[kind][name] = item
            end
        end
    end
end

---"draw [FILE] [OPTION=...]"
---@param entry govsh.Command
---@return string
function command.usage(entry)
    local parts = { entry.name }
    for _, argument in ipairs(entry.args) do
        local word = argument.name:upper() .. (argument.many and "..." or "")
        parts[#parts + 1] = argument.optional and "[" .. word .. "]" or word
    end
    if entry.keys then parts[#parts + 1] = ("[%s=...]..."):format(entry.keys.name:upper()) end
    for _, option in ipairs(entry.options) do
        parts[#parts + 1] = ("[%s=]"):format(option.name)
    end
    return table.concat(parts, " ")
end

local function misuse(entry, problem, ...)
    return errors.raise("%s: %s\nusage: %s", entry.name, problem:format(...), command.usage(entry))
end

local function is_plain_table(value)
    return type(value) == "table" and getmetatable(value) == nil
end

local function read_repeats(entry, argument, given, first)
    local items = given
    local is_list = given.n == first and is_plain_table(given[first]) and given[first][1] ~= nil
    if is_list then items, first = given[first], 1 end
    local list = {}
    for index = first, items.n or #items do
        list[#list + 1] = arguments.read(argument, items[index], entry.name .. ": " .. argument.name:upper())
    end
    return list
end

local function read_arguments(entry, given)
    local values, last = {}, entry.args[#entry.args]
    if given.n > #entry.args and not (last and last.many) then
        misuse(entry, "'%s' is one argument too many", tostring(given[#entry.args + 1]))
    end
    for index, argument in ipairs(entry.args) do
        if given[index] == nil and not argument.optional then misuse(entry, "%s is missing", argument.name:upper()) end
        if argument.many then
            values[index] = read_repeats(entry, argument, given, index)
        elseif given[index] == nil then
            values[index] = argument.default
        else
            values[index] = arguments.read(argument, given[index], entry.name .. ": " .. argument.name:upper())
        end
    end
    return values
end

local function read_options(entry, given)
    local checked, complete, names = {}, {}, {}
    for index, option in ipairs(entry.options) do
        complete[option.name] = option.default
        names[index] = option.name
    end
    for name, value in pairs(given) do
        local option = command.option(entry, name)
            or misuse(entry, "no option '%s'%s", name, suggest.hint(tostring(name), names))
        checked[name] = arguments.read(option, value, entry.name .. ": " .. name)
        complete[name] = checked[name]
    end
    return checked, complete
end

local function as_word(value)
    if type(value) == "table" and type(value[1]) == "string" then
        local items = {}
        for index, item in ipairs(value) do items[index] = type(item) == "table" and "..." or tostring(item) end
        value = format.one_line(table.concat(items, ","))
    end
    if type(value) == "table" then return words.quote(type(value.name) == "string" and value.name or "...") end
    return words.quote(tostring(value))
end

local function as_line(call)
    local line = { call.name }
    for index = 1, call.args.n do
        line[#line + 1] = call.args[index] ~= nil and as_word(call.args[index]) or nil
    end
    for _, name in ipairs(format.keys(call.options)) do
        line[#line + 1] = as_word(name) .. "=" .. as_word(call.options[name])
    end
    return table.concat(line, " ")
end

local Call = { __index = function(call, key) return key == "line" and as_line(call) or nil end }

---Checks the arguments and options of a call, and runs it.
---@param entry govsh.Command
---@param call govsh.Call
---@return any data
function command.invoke(entry, call)
    local values = read_arguments(entry, call.args)
    call.name, call.entry = entry.name, entry
    call.options, values[#entry.args + 1] = read_options(entry, call.options)
    if not calls.outermost() then message.start_progress(entry.name) end
    local data = calls.run(setmetatable(call, Call), entry.run, table.unpack(values, 1, #entry.args + 1))
    if type(data) == "table" then makers[data] = entry end
    if calls.outermost() then return data end
    message.end_progress()
    -- Weights are read straight from their files, so a result is void if another program wrote to one meanwhile.
    onnx.check_files()
    calls.notify(call, data)
    return data
end

local function ends_in_options(entry, given)
    local last, argument = given[given.n], entry.args[math.min(given.n, #entry.args)]
    if not is_plain_table(last) or last[1] ~= nil or makers[last] then return false end
    if not argument or (given.n > #entry.args and not argument.many) then return true end
    local owns = arguments.types[argument.type].owns
    if next(last) == nil and #entry.options == 0 and not entry.keys then return not owns end
    if owns then return not owns(last) end
    return argument.optional or given.n > #entry.args
end

---Calls a command as Lua does: its arguments, and then perhaps a table of options.
---@param name string
---@param ... any
---@return any data
function command.call(name, ...)
    local entry = command.table[name]
    local given = table.pack(...)
    local options = {}
    local function drop_last()
        repeat
            given[given.n] = nil
            given.n = given.n - 1
        until given.n == 0 or given[given.n] ~= nil
    end
    if given.n > 0 and given[given.n] == nil then drop_last() end
    if ends_in_options(entry, given) then
        options = given[given.n]
        drop_last()
    end
    return command.invoke(entry, { args = given, options = options })
end

---The command that returned this data, which knows how to show it.
---@param data any
---@return govsh.Command?
function command.maker(data)
    return makers[data]
end

return command
