---@meta govsh.core.infer
-- Whole-model checks and inference. What is known of one value is in its handle: `type`, `shape` and `elements`.

---@class Fault
---@field message string Names the place too.
---@field node? Node
---@field value? Value
---@field unchecked boolean No fault, but a part that could not be checked, such as an unknown operator.
---@field tolerated? boolean No fault either, and so `unchecked` too: only one of ONNX and onnxruntime refuses it.
---@field structural? boolean Of the graph, not of one node against its operator.

---@class InferenceCounts Of the values that nodes compute, outside functions.
---@field values integer
---@field full integer Those whose every size is a number or an expression over the inputs' dimensions.
---@field ranked integer The others whose rank is known.
---@field stale integer Declarations that contradicted what was inferred.

---@class govsh.core.infer
local infer = {}

---@param model Model
---@param before? Model A related version: only the faults that it did not have, at a cost that follows the change.
---@return Fault[]
function infer.check(model, before) end

---The outputs and entries of value_info whose declared shape is not what the graph computes. They are no faults.
---@param model Model
---@return Fault[]
function infer.stale(model) end

---The nodes that have the name of an earlier one in their graph, which onnxruntime refuses.
---@param model Model
---@return Fault[]
function infer.namesakes(model) end

---Corrects the declared types of outputs and of subgraphs' inputs, and drops wrong value_info. The extent "types" takes
---in element types too, and "sizes" also makes an output's size a number exactly where it is one.
---@param draft Model
---@param extent? "shapes"|"types"|"sizes"
---@return integer count
function infer.mend(draft, extent) end

---Makes what is inferred the value_info of the values that nodes compute, and corrects stale shapes.
---@param draft Model
---@return InferenceCounts
function infer.record(draft) end

---@param a? Type
---@param b? Type
---@return boolean contradict Whether no value can have both types.
function infer.contradict(a, b) end

return infer
