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

return survey
