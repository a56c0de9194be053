-- Puts results and failures before the user, as text or as JSON.

local command = require "govsh.command"
local errors = require "govsh.base.errors"
local message = require "govsh.base.message"
local output = require "govsh.base.output"
local settings = require "govsh.base.settings"
local state = require "govsh.base.state"
local system = require "govsh.core.system"

local printer = { json = false, has_printed = false, is_diverted = false }

-- PAGER is a line of shell by convention. Where it cannot be run, cat shows the text.
local PAGE = 'export LESS="${LESS-FRX}"; pager="${PAGER:-less}"; command -v ${pager%% *} >/dev/null || pager=cat; '
    .. 'eval "$pager"'

local function write(text)
    message.end_progress()
    printer.has_printed = printer.has_printed or (text ~= "" and not printer.is_diverted)
    local written, problem = io.stdout:write(text)
    if written then written, problem = io.stdout:flush() end
    if not written then errors.raise("cannot write to standard output: %s", problem) end
end

---Leaves the standard output to a model, and prints to standard error from now on.
function printer.divert()
    require("govsh.core.door").reserve_output()
    printer.is_diverted = true
end

local function deliver(out)
    local _, rows = system.terminal "stdout"
    if state.prompt and rows and #out.lines >= rows and settings.get "pager" then
        message.end_progress()
        system.run({ "sh", "-c", PAGE }, { input = out:result(), on_terminal = true })
    else
        write(out:result())
    end
end

---The JSON of a command's data, as a table.
---@param entry govsh.Command|{}
---@param data any
---@return table
function printer.object(entry, data)
    if entry.json then data = entry.json(data) end
    local object = require("govsh.base.json").object()
    for key, item in pairs(type(data) == "table" and data or { value = data }) do object[key] = item end
    -- Lua cannot tell an empty object from a list, but the field's documentation can.
    for _, field in ipairs(entry.returns or {}) do
        local item = field.type == "object" and object[field.name]
        if type(item) == "table" and next(item) == nil then object[field.name] = require("govsh.base.json").object() end
    end
    return object
end

local function json_line(object, extra)
    for key, item in pairs(extra) do
        if object[key] == nil then object[key] = item end
    end
    return require("govsh.base.json").encode(object) .. "\n"
end

local function show(entry, data, out)
    if entry.show then
        entry.show(data, out)
    elseif data ~= nil then
        out:text(require("govsh.shell.pretty").text(data))
    end
    return out
end

---What a command prints, for a file or a program: without colour, and at any width.
---@param entry govsh.Command
---@param data any what it returned
---@return string
function printer.text(entry, data)
    if printer.json then return json_line(printer.object(entry, data), { command = entry.name }) end
    return show(entry, data, output.new()):result()
end

---@param entry govsh.Command
---@param data any what it returned
function printer.result(entry, data)
    if state.client then
        local result, text = printer.object(entry, data), show(entry, data, output.new()):result()
        return state.client.send { event = "result", command = entry.name, result = result, text = text }
    end
    if printer.json then return write(printer.text(entry, data)) end
    deliver(show(entry, data, output.new "stdout"))
end

local function show_values(values, out)
    local texts = {}
    for index = 1, values.n do texts[index] = require("govsh.shell.pretty").text(values[index]) end
    out:text(table.concat(texts, "  "))
    return out
end

---Shows what a line of Lua returned.
---@param ... any
function printer.values(...)
    local values = table.pack(...)
    if values.n == 0 then return end
    local maker = values.n == 1 and command.maker(values[1])
    if maker then return printer.result(maker, values[1]) end
    if state.client then
        local text = show_values(values, output.new()):result()
        return state.client.send { event = "result", command = "lua", result = { values = { ... } }, text = text }
    end
    if printer.json then return write(json_line({ values = { ... } }, { command = "lua" })) end
    deliver(show_values(values, output.new "stdout"))
end

---@param failure govsh.Failure
---@param name? string the command that failed
function printer.failure(failure, name)
    if state.client then return state.client.fail(failure) end
    message.error(failure.message)
    if not printer.json then return end
    local extra = { command = name, error = failure.message, status = failure.status }
    pcall(function() write(json_line(printer.object({}, failure.data or {}), extra)) end)
end

return printer
