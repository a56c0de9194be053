---@meta govsh.core.ops
-- The registry of operators. A name has its domain in front unless that is the default one: "com.microsoft.Gelu".

---@class govsh.OperatorPort
---@field name string
---@field type string A key of the operator's `types`.
---@field arity "required"|"optional"|"one or more"|"any number"
---@field mixed boolean The values of a repeated port may differ in type.

---@class govsh.OperatorDescription
---@field name string With its domain.
---@field op string
---@field domain string
---@field summary string
---@field versions integer[] The opsets that changed it.
---@field since integer The one of them that is described.
---@field removed? integer The opset that ended it.
---@field class string "elementwise", "reduction", "layout", "linear", "pool", "normalization", "quantization", "shape",
---"control" or "other".
---@field random boolean
---@field commutative boolean
---@field moves_elements boolean Its output's elements are copies of its inputs', or fill values.
---@field evaluable boolean It has a kernel.
---@field inputs govsh.OperatorPort[]
---@field outputs govsh.OperatorPort[]
---@field attributes { name: string, type: string, required: boolean, default: any }[]
---@field types table<string, string[]>

---@class govsh.core.ops
local ops = {}

---@return string[]
function ops.names() end

---@return string[] classes All but "other".
function ops.classes() end

---@param name string
---@param opset? integer By default the newest. An operator that comes later is described as it first was.
---@return govsh.OperatorDescription?
function ops.describe(name, opset) end

---The same, but only if the operator exists at that opset.
---@param name string
---@param opset? integer
---@return govsh.OperatorDescription?
---@return string? why_not
function ops.schema(name, opset) end

---Runs one operator that has no subgraph, and returns its outputs.
---@param name string
---@param inputs (Datum|false)[] `false` at a port that is absent.
---@param options? { attrs?: table<string, AttrValue>, opset?: integer, outputs?: integer, seed?: integer }
---@return any ...
function ops.apply(name, inputs, options) end

return ops
