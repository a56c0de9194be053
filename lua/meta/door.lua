---@meta govsh.core.door
-- The one door for writing, which models and tensors pass too. It refuses to replace the open model, a model by
-- anything else, or the external data of any model, and keeps a file as private as what it replaces or comes from.

---@alias govsh.Content
---| "document" # a script, a picture, a report, a table
---| "private" # the same in govsh's own folder, for the user's eyes alone
---| "tensors"
---| "model"

---@class govsh.core.door
local door = {}

---Writes a whole file, or raises and leaves what was there. A device or a pipe is written in place.
---@param path string
---@param bytes string
---@param content? "document"|"private"
function door.write(path, bytes, content) end

---Raises if the door would refuse the path. It is for before long work, and before the first of several files.
---@param path string In a folder that exists.
---@param content? govsh.Content
function door.check(path, content) end

---Removes a file that an earlier run left, unless it could not be replaced either.
---@param path string
---@param content? govsh.Content
function door.remove(path, content) end

---Says that this model, which was just loaded, is now the open one.
---@param path string
function door.hold(path) end

---Says that what is written from now on may come from this model too, which is loaded.
---@param path string
function door.derive(path) end

---@param path string
---@return boolean is_output Whether it stands for the standard output, as /dev/stdout does.
function door.is_output(path) end

---Keeps the standard output for the door alone. All else that is printed goes to standard error from then on.
function door.reserve_output() end

return door
