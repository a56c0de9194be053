-- Runs what a user asked for, and reports a failure with its place in the user's own code.

local chunks = require "govsh.base.chunks"
local command = require "govsh.command"
local errors = require "govsh.base.errors"
local message = require "govsh.base.message"
local printer = require "govsh.shell.printer"
local suggest = require "govsh.base.suggest"
local system = require "govsh.core.system"

local attempt = {}

local function with_hint(text)
    local name = text:match "attempt to call a nil value %(%a+ '([%w_]+)'%)$"
    return name and text .. suggest.hint(name, command.table) or text
end

local function describe(raised)
    local text = errors.message(raised)
    if os.getenv "GOVSH_TRACEBACK" then text = debug.traceback(text, 2) end
    text = chunks.tidy(text)
    local given = type(raised) == "table" and raised or {}
    return {
        message = with_hint(text), place = errors.user_place(text), status = errors.status(raised),
        data = given.data, detail = given.detail,
    }
end

---Calls `body`, which may return an exit status.
---@param body fun(): integer?
---@param context? { place: string?, command: string? } where the line came from, and the command in it
---@return integer status
function attempt.run(body, context)
    local ok, result = xpcall(body, describe) ---@type boolean, any
    local stopped = system.resume()
    if stopped then
        local status = stopped == "interrupted" and errors.INTERRUPTED or errors.ERROR
        ok, result = false, { message = stopped, status = status }
    end
    message.end_progress()
    if ok then return result or 0 end
    -- Lua calls no handler when memory runs out.
    if type(result) ~= "table" then result = { message = tostring(result), status = errors.ERROR } end
    result.message = (result.place or context and context.place or "") .. result.message
    printer.failure(result, context and context.command)
    return result.status
end

return attempt
