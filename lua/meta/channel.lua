---@meta govsh.core.channel
-- The streams of `govsh --serve`; src/base/channel.h describes them.

---@class govsh.core.channel
local channel = {}

function channel.open() end

---@return string? line None at the end of input, or after Ctrl-C.
---@return boolean? cancelled An interrupt came after it.
function channel.read() end

---@param line string Without its newline.
---@return boolean written
function channel.write(line) end

---From here on the client's leaving interrupts nothing.
function channel.finish() end

---@param scratch_folder string
function channel.leave_nothing(scratch_folder) end

return channel
