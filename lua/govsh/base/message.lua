-- Notes, warnings, errors and progress, which all go to standard error.

local output = require "govsh.base.output"
local format = require "govsh.base.format"
local display = require "govsh.core.display"
local system = require "govsh.core.system"

local message = {}

local QUIET_SECONDS, REDRAW_SECONDS, ERASE_LINE = 0.5, 0.1, "\r\27[K"

local next_redraw, progress_shown = nil, false

---Removes the progress line. The shell does so after each command.
function message.end_progress()
    if progress_shown then io.stderr:write(ERASE_LINE) end
    next_redraw, progress_shown = nil, false
end

---Shows how far long work has come, on a terminal only. Cheap enough to call for every item.
---@param text string a format, where there are arguments
---@param ... any
function message.progress(text, ...)
    local now = system.clock()
    next_redraw = next_redraw or now + QUIET_SECONDS
    if now < next_redraw then return end
    next_redraw = now + REDRAW_SECONDS
    local columns = system.terminal "stderr"
    if not columns or os.getenv "TERM" == "dumb" then return end
    local line = display.escape(select("#", ...) > 0 and text:format(...) or text)
    io.stderr:write(ERASE_LINE, display.clip(line, columns - 1))
    progress_shown = true
end

local function writer(style, label, is_composed)
    return function(text, ...)
        message.end_progress()
        local out = output.new "stderr"
        -- An error's lines were settled where it was raised. Any other bare text may have been put together from names.
        text = (select("#", ...) > 0 or is_composed) and format.message(text, ...) or format.one_line(text)
        text = label and out:paint(style, label) .. " " .. text or text
        for line in (text:gsub("\n$", "") .. "\n"):gmatch "([^\n]*)\n" do
            -- What is indented this far is quoted source, or the caret that points into it.
            if line:find "^    " or line:find "^\t" then out:text(line) else out:line(line) end
        end
        io.stdout:flush()
        io.stderr:write(out:result())
    end
end

---@type fun(text: string, ...: any)
message.note = writer()

---@type fun(text: string, ...: any)
message.warn = writer("yellow", "warning:")

---@type fun(text: string, ...: any)
message.error = writer("red", "error:", true)

return message
