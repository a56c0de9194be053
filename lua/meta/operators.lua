---@meta govsh.core.operators

---@class govsh.OperatorCore Lists have `false` at a port that is absent.
---@field domain string
---@field name string
---@field summary string
---@field signature string As src/ops/op.h describes.
---@field class string
---@field shape fun(attrs: table, types: (Type|false)[]): Type[] What is left out is unknown.
---@field kernel fun(attrs: table, types: (Type|false)[], inputs: (Tensor|false)[]): Tensor[]
---@field range? fun(attrs: table, inputs: (Range|false)[]): Range[] What is left out can be anything.

local operators = {}

---Adds an operator to the registry, or replaces one that was added so.
---@param operator govsh.OperatorCore
function operators.define(operator) end

return operators
