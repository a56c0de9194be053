-- Notes, warnings, errors and progress, which all go to standard error.

local output = require "govsh.base.output"
local format = require "govsh.base.format"
local display = require "govsh.core.display"
local state = require "govsh.base.state"
local system = require "govsh.core.system"

local message = {}

local QUIET_SECONDS, REDRAW_SECONDS, ERASE_LINE = 0.5, 0.1, "\r\27[K"
local COUNT_LASTS_SECONDS = 1

local next_redraw, progress_shown = nil, false
local activity, counted_at = nil, -math.huge

---Removes the progress line. The shell does so after each command.
function message.end_progress()
    system.progress_context ""
    if progress_shown then io.stderr:write(ERASE_LINE) end
    next_redraw, progress_shown = nil, false
end

---The quiet time counts from here, since a long command may be made of short parts.
---@param name string Of the command.
function message.start_progress(name)
    activity, counted_at, next_redraw = name, -math.huge, system.clock() + QUIET_SECONDS
end

---@param now number
---@return boolean
local function is_due(now)
    next_redraw = next_redraw or now + QUIET_SECONDS
    if now < next_redraw then return false end
    next_redraw = now + REDRAW_SECONDS
    return true
end

---@param text string
local function draw(text)
    text = display.escape(text)
    if state.client then return state.client.send { event = "progress", text = text } end
    local columns = system.terminal "stderr"
    if not columns or os.getenv "TERM" == "dumb" then return end
    io.stderr:write(ERASE_LINE, display.clip(text, columns - 1))
    progress_shown = true
end

---Shows how far long work has come, on a terminal only. Cheap enough to call for every item.
---@param text string a format, where there are arguments
---@param ... any
function message.progress(text, ...)
    counted_at = system.clock()
    if is_due(counted_at) then draw(select("#", ...) > 0 and text:format(...) or text) end
end

---Progress of what may be one item of larger work, whose own count goes first.
---@param text string a format
---@param ... any
function message.stage(text, ...)
    local now = system.clock()
    if now - counted_at < COUNT_LASTS_SECONDS or not is_due(now) then return end
    draw((activity and activity .. ": " or "") .. text:format(...))
end

---Progress through samples, which stays in sight while the interpreter shows its own.
---@param words string
---@param index integer Past `count`, the work is over.
---@param count integer
function message.sample_progress(words, index, count)
    system.progress_context(index <= count and ("sample %d of %d, "):format(index, count) or "")
    if index <= count then message.progress("%s: sample %d of %d", words, index, count) end
end

local function writer(level, style)
    return function(text, ...)
        message.end_progress()
        local out = output.new "stderr"
        -- An error's lines were settled where it was raised. Any other bare text may have been put together from names.
        text = (select("#", ...) > 0 or level == "error") and format.message(text, ...) or format.one_line(text)
        if state.client then return state.client.send { event = level, text = text } end
        text = style and out:paint(style, level .. ":") .. " " .. text or text
        for line in (text:gsub("\n$", "") .. "\n"):gmatch "([^\n]*)\n" do
            -- What is indented this far is quoted source, or the caret that points into it.
            if line:find "^    " or line:find "^\t" then out:text(line) else out:line(line) end
        end
        io.stdout:flush()
        io.stderr:write(out:result())
    end
end

---@type fun(text: string, ...: any)
message.note = writer "note"

---@type fun(text: string, ...: any)
message.warn = writer("warning", "yellow")

---@type fun(text: string, ...: any)
message.error = writer("error", "red")

---@param question string
---@return string? answer A line; none at the end of input.
function message.ask(question)
    if state.client then
        local answer = state.client.wait({ event = "question", text = question })[1]
        return answer ~= nil and tostring(answer) or nil
    end
    io.stderr:write(question)
    local answer = io.stdin:read "l"
    if system.interrupted() then error("interrupted", 0) end
    return answer
end

return message
