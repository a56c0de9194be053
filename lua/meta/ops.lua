---@meta govsh.core.ops
-- The registry of operators. A name has its domain in front unless that is the default one: "com.microsoft.Gelu".

---@class govsh.OperatorPort
---@field name string
---@field type string A key of the operator's `types`.
---@field arity "required"|"optional"|"one or more"|"any number"
---@field mixed boolean The values of a repeated port may differ in type.
---@field role? PortRole Of an input.

---@alias PortRole "data"|"index"|"coordinates"|"position"|"shape"|"count"|"axes"|"condition"|"mask"|"weight"|"bias"
---|"scale"|"zero_point"|"exponent"|"bound"|"geometry"|"like"|"key"|"state"

---What is true of an operator. The table is shared: do not change it.
---@class Traits
---@field random? true It draws random numbers.
---@field shape_only? true It reads only the shapes of its inputs.
---@field moves_elements? true Each element that it gives is a copy of one at an input in the role "data".
---@field fills? true It moves elements, and may also give zero or its attribute `value`.
---@field view? true It gives the elements of its first input, in the same order.
---@field identity? true Its first output is its first input.
---@field joins? true It lays its inputs end to end along `axis`.
---@field elementwise? true Each element is a function of the inputs' elements at its place, once they are broadcast.
---@field commutative? true Its inputs may come in any order.
---@field casts? true It rounds its first input to another type.
---@field exact? true It never rounds.
---@field arithmetic? true It is exact where its inputs and its result have few digits.
---@field adds? true It adds or subtracts its inputs.
---@field multiplies? true It multiplies its inputs.
---@field steps? true It is not continuous, so it turns a rounding into a step.
---@field compares? true It tells which of two numbers is larger.
---@field orders? true It orders elements, and ONNX leaves open where a NaN belongs.
---@field underflows? true Its exact result is never zero, yet rounds to zero on inputs of ordinary size.
---@field periodic? true It repeats itself, so a rounding of a large input is a large error in its result.
---@field unordered? true ONNX leaves open in which order its results come.
---@field saturates? true Its result is 1 on all inputs past an ordinary size.
---@field has_pole? true At some finite input its exact result is infinite.
---@field has_domain? true It gives NaN outside its domain, as for a negative number, and for no other reason.
---@field divides_by_norm? true It does so with no epsilon, and blows up the rounding errors in a row of zeros.
---@field matmul? true It is the matrix product of its first two inputs.
---@field convolves? true It slides filters over the spatial axes of its first input.
---@field softmax? true It weighs elements by a softmax.
---@field reads_bits? true It tells numbers apart that are equal, such as 0 and -0.
---@field dequantizes? true It turns codes into the floats that they stand for, so it is never folded.
---@field spare_outputs? true Its last outputs may be left out, which changes no other.

---@class govsh.OperatorDescription
---@field name string With its domain.
---@field op string
---@field domain string
---@field summary string
---@field versions integer[] The opsets that changed it.
---@field since integer The one of them that is described.
---@field removed? integer The opset that ended it.
---@field class string "elementwise", "reduction", "layout", "linear", "pool", "normalization", "quantization", "shape",
---"control", "sequence", "random", "search", "image", "signal", "text", "encoding", "tree", "training" or "other".
---@field traits Traits Those of every node. A node's own `traits` adds what its attributes give it.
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

---@param trait string
---@return string[] names Of the operators whose every node has it, at the newest opset.
function ops.having(trait) end

---@param op string
---@return string? file That of a built-in operator's definition, such as "src/ops/nn/pool.c".
function ops.file(op) end

---@return string[] classes All but "other".
function ops.classes() end

---@param name string
---@param opset? integer By default the newest. An operator that comes later is described as it first was.
---@param briefly? boolean Without `types`, which take most of the time.
---@return govsh.OperatorDescription?
function ops.describe(name, opset, briefly) end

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
