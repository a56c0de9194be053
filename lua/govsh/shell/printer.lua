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

---@param fields? { name: string, type: string }[] as documented, since Lua cannot tell an empty object from a list
local function write_object(data, extra, fields)
    local object = {}
    for key, item in pairs(type(data) == "table" and data or { value = data }) do
        object[key] = item
    end
    for key, item in pairs(extra) do
        if object[key] == nil then object[key] = item end
    end
    for _, field in ipairs(fields or {}) do
        local item = field.type == "object" and object[field.name]
        if type(item) == "table" and next(item) == nil then object[field.name] = require("govsh.base.json").object() end
    end
    write(require("govsh.base.json").encode(object) .. "\n")
end

---@param entry govsh.Command
---@param data any what it returned
function printer.result(entry, data)
    if printer.json then
        return write_object(entry.json and entry.json(data) or data, { command = entry.name }, entry.returns)
    end
    local out = output.new "stdout"
    if entry.show then
        entry.show(data, out)
    elseif data ~= nil then
        out:text(require("govsh.shell.pretty").text(data))
    end
    deliver(out)
end

---Shows what a line of Lua returned.
---@param ... any
function printer.values(...)
    local values = table.pack(...)
    if values.n == 0 then return end
    local maker = values.n == 1 and command.maker(values[1])
    if maker then return printer.result(maker, values[1]) end
    if printer.json then return write_object({ values = { ... } }, { command = "lua" }) end
    for index = 1, values.n do
        values[index] = require("govsh.shell.pretty").text(values[index])
    end
    local out = output.new "stdout"
    out:text(table.concat(values, "  "))
    deliver(out)
end

---@param failure govsh.Failure
---@param name? string the command that failed
function printer.failure(failure, name)
    message.error(failure.message)
    if not printer.json then return end
    pcall(write_object, failure.data or {}, { command = name, error = failure.message, status = failure.status })
end

return printer
