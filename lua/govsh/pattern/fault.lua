-- Errors in a pattern, which show where they are.

local display = require "govsh.core.display"

local fault = {}

-- What is quoted fits a terminal of 80 columns.
local SHOWN_BYTES, LEAST_AFTER = 76, 24

---The line of `text` that holds the byte `at`, and under it a caret.
---@param text string
---@param at integer
---@return string
function fault.caret(text, at)
    local rest = text:sub(at, at + SHOWN_BYTES):match "^[^\r\n]*"
    local start = math.max(1, at - SHOWN_BYTES + math.min(#rest + 1, LEAST_AFTER))
    local before = text:sub(start, at - 1):match "[^\n]*$":gsub("^[%s\128-\191]+", "")
    local after = rest:sub(1, SHOWN_BYTES - #before)
    local left = display.escape((before:gsub("\t", " ")))
    return ("    %s%s\n    %s^"):format(left, display.escape((after:gsub("\t", " "))), (" "):rep(display.width(left)))
end

---@param text string
---@param at integer
---@param problem string A format.
---@param ... any
function fault.raise(text, at, problem, ...)
    error(("bad pattern: %s\n%s"):format(problem:format(...), fault.caret(text, at)), 0)
end

return fault
