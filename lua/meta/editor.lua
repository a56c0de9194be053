---@meta govsh.core.editor

---@class govsh.core.editor
local editor = {}

---@param prompt string
---@param complete fun(line: string, start: integer): string[] what could replace the line from `start` to the cursor
---@return string|false|nil line false after Ctrl-C, nil at the end of input
function editor.read(prompt, complete) end

---Loads earlier lines from a file, to which `remember` then appends.
---@param path string
function editor.open_history(path) end

---@param line string
function editor.remember(line) end

return editor
