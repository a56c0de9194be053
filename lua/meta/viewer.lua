---@meta govsh.core.viewer
-- The viewer's server, and the mirror that answers it. See src/base/mirror.h and src/base/relay.h.

---@class govsh.core.viewer
local viewer = {}

---Starts the server, in place of any that runs.
---@param program string
---@param port integer 0 for any that is free.
---@param page string
---@return string? url
---@return string? problem
function viewer.start(program, port, page) end

function viewer.stop() end

---Returns twice, as fork does. The mirror must end in `leave`.
---@return boolean? is_mirror
---@return string? problem
function viewer.renew_mirror() end

---The same from a mirror, for the request in hand.
---@return boolean? is_branch
function viewer.branch() end

---Ends the reply to the last request, and waits for another.
---@return string? line None once the server has gone.
function viewer.next_request() end

---@param text string
function viewer.reply(text) end

---Ends the process at once, so that nothing of the shell's is flushed or removed.
function viewer.leave() end

return viewer
