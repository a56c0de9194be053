---@meta govsh.core.operators
-- The registry of operators.

---@class govsh.OperatorPort
---@field name string
---@field type string a key of the operator's `types`
---@field arity "required"|"optional"|"one or more"|"any number"

---@class govsh.OperatorDescription
---@field name string
---@field summary string
---@field versions integer[] the opsets that changed it
---@field since integer the one of them that is described
---@field inputs govsh.OperatorPort[]
---@field outputs govsh.OperatorPort[]
---@field attributes { name: string, type: string, required: boolean, default: any }[]
---@field types table<string, string[]>

---@class govsh.core.operators
local operators = {}

---Every operator, with its domain in front unless that is the default one.
---@return string[]
function operators.names() end

---@param name string
---@param opset? integer the newest, where absent; an operator that comes later is described as it first was
---@return govsh.OperatorDescription?
function operators.describe(name, opset) end

return operators
