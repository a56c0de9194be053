---@meta govsh.core.survey
-- Figures over a whole model.

---@class govsh.core.survey
local survey = {}

---Initializers and Constant tensors together.
---@param model Model
---@return integer tensors
---@return number elements
---@return number bytes
function survey.weights(model) end

---The names of nodes and values, with repeats.
---@param model Model
---@param prefix? string
---@return string[]
function survey.names(model, prefix) end

---Three figures for each node, NaN where unknown. A weight counts for the first of these nodes that reads it.
---@param model Model
---@param nodes Node[]
---@param choose fun(name: string?, input: Value, axis: integer): integer a number for a size that an input leaves open
---@return number[] weight_bytes
---@return number[] activation_bytes
---@return number[] arithmetic
function survey.costs(model, nodes, choose) end

---@class CostTotals The sums of what is known.
---@field nodes integer
---@field weights number
---@field activations number
---@field arithmetic number
---@field uncounted integer The nodes whose arithmetic is not known.
---@field unsized integer Those whose activations are not.

---@param model Model
---@param choose SizeChooser
---@param as_folded? boolean Leave out the nodes that follow from constants.
---@return CostTotals
function survey.totals(model, choose, as_folded) end

---@param model Model
---@return string hash Of its structure, as src/rewrite/structure.h describes.
function survey.hash(model) end

return survey
