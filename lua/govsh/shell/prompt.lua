-- The interactive prompt.

local editor = require "govsh.core.editor"
local guard = require "govsh.shell.guard"
local history = require "govsh.history"
local lines = require "govsh.shell.lines"
local message = require "govsh.base.message"
local output = require "govsh.base.output"
local printer = require "govsh.shell.printer"
local system = require "govsh.base.system"

local prompt = {}

local PRIVATE = tonumber("700", 8)

local lines_read, warned_at = 0, nil

-- The XDG specification has a relative path ignored, which also keeps the current folder out of it.
local function user_folder(variable, below_home)
    local base = os.getenv(variable) or ""
    if not base:find "^/" then base = (os.getenv "HOME" or "."):gsub("/*$", "/", 1) .. below_home end
    return base:find "^/" and base .. "/govsh" or nil
end

---A fault in the file is reported, and does not keep the user from the prompt.
function prompt.run_startup_file()
    local folder = user_folder("XDG_CONFIG_HOME", ".config")
    if not folder or not system.stat(folder .. "/init.lua") then return end
    guard.run(function()
        local chunk, problem = loadfile(folder .. "/init.lua", "t");
        (chunk or error(problem, 0))()
    end)
end

---With unsaved changes it says so, and agrees only when asked again at once.
---@param again string how to ask again, and what that does
---@return boolean
function prompt.may_discard(again)
    if not printer.at_prompt or not history.has_unsaved_changes() or warned_at == lines_read - 1 then return true end
    warned_at = lines_read
    message.warn("%s is not saved; `save FILE` keeps it, and %s", history.version().name, again)
    return false
end

---@return boolean
function prompt.may_leave()
    return prompt.may_discard "a second `quit` or Ctrl-D leaves"
end

local function complete(line, start)
    return require("govsh.shell.completion").complete(line, start)
end

local function read(text)
    -- Readline measures the prompt, and skips what lies between \1 and \2.
    if output.new("stdout").colour then text = "\1\27[1m\2" .. text .. "\1\27[0m\2" end
    return editor.read(text .. " ", complete)
end

-- Whole statements, which the history keeps as one entry. False after Ctrl-C, and nil at the end of input.
local function read_statements()
    local label = history.is_open() and history.version().name or "govsh"
    local text = read(label .. ">")
    lines_read = lines_read + 1
    while text and lines.is_unfinished(text) do
        local more = read(("."):rep(#label) .. ">")
        if more == nil then break end
        text = more and text .. "\n" .. more
    end
    if text and text:find "%S" then editor.remember(text:match "^%s*(.*%S)") end
    return text
end

---@return integer status
function prompt.run()
    local folder = user_folder("XDG_STATE_HOME", ".local/state")
    if folder and system.make_folder(folder, PRIVATE) then editor.open_history(folder .. "/history") end
    printer.at_prompt = true
    if not history.is_open() then message.note "`open FILE` opens a model, and `help` lists the commands." end
    local ended = false
    repeat
        guard.run(function()
            local text = read_statements()
            ended = text == nil and prompt.may_leave()
            return text and lines.run(text) or 0
        end)
    until ended
    return 0
end

return prompt
