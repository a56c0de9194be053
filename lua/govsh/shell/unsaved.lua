-- Keeps a user at the prompt from losing changes by one slip.

local history = require "govsh.history"
local journal = require "govsh.history.journal"
local message = require "govsh.base.message"
local onnx = require "govsh.core.onnx"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local unsaved = {}

local warned_at

---With unsaved changes it says so, and agrees only when asked again at once.
---@param again string how to ask again, and what that does
---@return boolean
local function confirm(again)
    local prompt = state.prompt
    if not prompt or not history.has_unsaved_changes() or warned_at == prompt.lines_read - 1 then return true end
    warned_at = prompt.lines_read
    message.warn("%s is not saved; `save FILE` keeps it, and %s", history.version().name, again)
    return false
end

---The journal stays where the user had no choice: the terminal has hung up, or the steps could not be saved because
---their file was changed.
---@param again string
---@return boolean
function unsaved.may_discard(again)
    if not confirm(again) then return false end
    if state.prompt and system.terminal "stdin" and not onnx.files_changed() then journal.discard() end
    return true
end

---@return boolean
function unsaved.may_leave()
    return unsaved.may_discard "a second `quit` or Ctrl-D leaves"
end

return unsaved
