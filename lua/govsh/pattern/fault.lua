-- Errors in a pattern, which show where they are.

local display = require "govsh.core.display"

local fault = {}

local CONTEXT_BYTES = 70

---The line of `text` that holds the byte `at`, and under it a caret.
---@param text string
---@param at integer
---@return string
function fault.caret(text, at)
    local before = text:sub(math.max(1, at - CONTEXT_BYTES), at - 1):match "[^\n]*$":gsub("^[%s\128-\191]+", "")
    local after = text:sub(at, at + CONTEXT_BYTES):match "^[^\r\n]*"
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
