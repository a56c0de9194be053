-- The interactive prompt.

local editor = require "govsh.core.editor"
local guard = require "govsh.shell.guard"
local history = require "govsh.history"
local lines = require "govsh.shell.lines"
local message = require "govsh.message"
local output = require "govsh.output"
local printer = require "govsh.shell.printer"
local system = require "govsh.system"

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
---@return boolean
function prompt.may_leave()
    if not printer.at_prompt or not history.has_unsaved_changes() or warned_at == lines_read - 1 then return true end
    warned_at = lines_read
    message.warn("%s is not saved; `save FILE` keeps it, and a second `quit` or Ctrl-D leaves", history.version().name)
    return false
end

local function complete(line, start)
    return require("govsh.shell.completion").complete(line, start)
end

local function read(text)
    -- Readline measures the prompt, and skips what lies between \1 and \2.
    if output.new("stdout").colour then text = "\1\27[1m\2" .. text .. "\1\27[0m\2" end
    local line = editor.read(text .. " ", complete)
    lines_read = lines_read + 1
    if line and line:find "%S" then editor.remember((line:gsub("\n+$", ""))) end
    return line
end

local function label()
    return history.is_open() and history.version().name or "govsh"
end

local function read_more(unfinished)
    if not unfinished then return nil end
    return read(("."):rep(#label()) .. ">")
end

---@return integer status
function prompt.run()
    local folder = user_folder("XDG_STATE_HOME", ".local/state")
    if folder and system.make_folder(folder, PRIVATE) then editor.open_history(folder .. "/history") end
    printer.at_prompt = true
    if not history.is_open() then message.note "`open FILE` opens a model, and `help` lists the commands." end
    while true do
        local line = read(label() .. ">")
        if line then
            guard.run(function() return lines.run(line, read_more) end)
        elseif line == nil and prompt.may_leave() then
            return 0
        end
    end
end

return prompt
