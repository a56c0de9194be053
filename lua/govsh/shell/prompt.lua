-- The interactive prompt.

local attempt = require "govsh.shell.attempt"
local chunks = require "govsh.base.chunks"
local editor = require "govsh.core.editor"
local history = require "govsh.history"
local journal = require "govsh.history.journal"
local lines = require "govsh.shell.lines"
local message = require "govsh.base.message"
local output = require "govsh.base.output"
local state = require "govsh.base.state"
local system = require "govsh.base.system"
local unsaved = require "govsh.shell.unsaved"

local prompt = {}

---A fault in the file is reported, and does not keep the user from the prompt.
function prompt.run_startup_file()
    local folder = system.user_folder "config"
    if not folder or not system.stat(folder .. "/init.lua") then return end
    attempt.run(function() chunks.of_file(folder .. "/init.lua")() end)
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
    state.prompt.lines_read = state.prompt.lines_read + 1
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
    local folder = system.user_folder "state"
    if folder and system.make_folder(folder, system.PRIVATE_FOLDER) then editor.open_history(folder .. "/history") end
    state.prompt = { lines_read = 0 }
    if not history.is_open() then message.note "`open FILE` opens a model, and `help` lists the commands." end
    attempt.run(journal.offer)
    local ended = false
    repeat
        attempt.run(function() journal.update() end)
        attempt.run(function()
            local text = read_statements()
            ended = text == nil and unsaved.may_leave()
            return text and lines.run(text) or 0
        end)
    until ended
    return 0
end

return prompt
