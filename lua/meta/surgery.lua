---@meta govsh.core.surgery
-- The parts of editing that visit every declared type, or copy between models.

---@class govsh.core.surgery
local surgery = {}

---Replaces sizes in all inputs, outputs and value_info. In subgraphs and functions, what would become a number
---becomes unknown.
---@param draft Model
---@param sizes table<string, Size> By a name, or by an expression that is a whole dimension.
function surgery.substitute_sizes(draft, sizes) end

---The names and labels in all inputs, outputs and value_info.
---@param model Model
---@return table<string, true>
function surgery.declared_sizes(model) end

---@param draft Model
---@param from Model
---@param definition Graph A function of `from`.
---@param name? string In place of its own.
---@return Graph copy
function surgery.copy_function(draft, from, definition, name) end

return surgery
