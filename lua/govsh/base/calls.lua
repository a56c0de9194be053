-- The commands that are running, for the floors below the table of commands.

local state = require "govsh.base.state"

local calls = {}

---@class govsh.Call
---@field name? string
---@field entry? govsh.Command
---@field args {n: integer, [integer]: any} as they were given, with the repeats of the last one spread out
---@field options table<string, any> those that were given, without defaults
---@field line? string what was typed, or for a call from Lua the like in prompt form

local observers = {}
local ends_call = setmetatable({}, { __close = function() table.remove(state.calls) end })

---Calls `body` as the work of `call`.
---@param call govsh.Call
---@param body function
---@param ... any
---@return any data
function calls.run(call, body, ...)
    table.insert(state.calls, call)
    local _ <close> = ends_call
    return body(...)
end

---Calls `body` as if no command were running, so that those which it calls count as the user's own.
---@param body function
function calls.apart(body)
    local running = state.calls
    state.calls = {}
    local _ <close> = setmetatable({}, { __close = function() state.calls = running end })
    body()
end

---@return govsh.Call? call The running one that a user or a script made.
function calls.outermost()
    return state.calls[1]
end

---@return govsh.Call? call
function calls.innermost()
    return state.calls[#state.calls]
end

---Has `observer` called after each command that a user or a script calls, unless it raises.
---@param observer fun(call: govsh.Call, data: any)
function calls.observe(observer)
    table.insert(observers, observer)
end

---@param call govsh.Call
---@param data any What it returned.
function calls.notify(call, data)
    for _, observer in ipairs(observers) do observer(call, data) end
end

return calls
