-- Errors as users see them: a message without a place in govsh's source, and an exit status.

local format = require "govsh.base.format"

local errors = {}

errors.NO = 1
errors.ERROR = 2
errors.UNDECIDED = 3
errors.INTERRUPTED = 130

---@class govsh.Failure
---@field message string
---@field status integer
---@field data? table what `--json` reports beside the message
---@field detail? table the same with the tensors that JSON leaves out
local Failure = {
    __tostring = function(self) return self.message end,
    __concat = function(left, right) return tostring(left) .. tostring(right) end,
}

---Raises a plain error, which is status 2. With arguments, `message` is a format for format.message.
---@param message string
---@param ... any
---@return any ... It never returns, so a call can stand after `or` or `return`.
function errors.raise(message, ...)
    error(format.message(message, ...), 0)
end

---Raises an error that is status 1 if nothing catches it: a check said no.
---@param message string
---@param data? table
---@param detail? table
function errors.refuse(message, data, detail)
    error(setmetatable({ message = message, status = errors.NO, data = data, detail = detail }, Failure))
end

---Raises the error of Ctrl-C.
function errors.interrupt()
    error(setmetatable({ message = "interrupted", status = errors.INTERRUPTED }, Failure))
end

---The exit status for whatever was raised.
---@param raised any
---@return integer
function errors.status(raised)
    return type(raised) == "table" and math.tointeger(raised.status) or errors.ERROR
end

---@param raised any
---@return string
function errors.message(raised)
    return type(raised) == "table" and type(raised.message) == "string" and raised.message or tostring(raised)
end

local OWN_SOURCE = "@" .. require("govsh.core.host").data_folder .. "/lua/"
local MOST_FRAMES = 200

---@param source string As debug.getinfo gives it.
---@return boolean
function errors.is_own_source(source)
    return source:sub(1, #OWN_SOURCE) == OWN_SOURCE
end

---The innermost line of a user's file on the stack, unless the message has one.
---@param text string
---@return string? place Such as "mine.lua:3: ".
function errors.user_place(text)
    for level = 3, MOST_FRAMES do
        local frame = debug.getinfo(level, "Sl")
        if not frame then break end
        if frame.source:find "^@" and not errors.is_own_source(frame.source) then
            if text:find(frame.short_src .. ":", 1, true) then break end
            return ("%s:%d: "):format(frame.source:sub(2), frame.currentline)
        end
    end
    return nil
end

---Calls a function of the core, so that its error gets no place in govsh's own source.
---@param core_function function
---@param ... any
---@return any
function errors.plainly(core_function, ...)
    local ok, result = pcall(core_function, ...)
    if not ok then error(result, 0) end
    return result
end

return errors
