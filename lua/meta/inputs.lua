---@meta govsh.core.inputs

---@class govsh.PortPair A place where two models are fed alike, or compared. One side may be absent.
---@field before? Value
---@field after? Value
---@field type? Type Of what is fed; by default what is inferred.
---@field data? Datum What is always fed.
---@field low? number With `high`, the range of what is made up.
---@field high? number

---@class govsh.CheckRequest
---@field inputs govsh.PortPair[]
---@field outputs govsh.PortPair[]
---@field seed? integer
---@field sizes? table<string, integer> Named sizes that are fixed.
---@field trials? integer By default as many as the cost allows.
---@field trial? integer The one trial to replay, from 1.
---@field finite? boolean Try no NaN and no infinity.
---@field rtol? number
---@field atol? number
---@field approximate? boolean Accept any finite error.
---@field converted? boolean The element types of ports may differ.
---@field symmetric? boolean Neither model is known to be the original, so each must run where the other does.
---@field presumed? boolean The first model may well be the copy.

---@class govsh.core.inputs
local core = {}

---Inputs with which the model can compute the request's outputs; the plainest, if it rejects all that are tried.
---@param model Model
---@param request govsh.CheckRequest
---@return table<integer, Datum> data For each of the request's inputs, unless its default is left in force.
---@return table<string, integer> sizes
function core.make(model, request) end

return core
