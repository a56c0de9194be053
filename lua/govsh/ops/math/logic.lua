-- Comparisons, and operators on truth values.

local changes = require "govsh.ops.support.changes"
local graph = require "govsh.graph.queries"
local reals = require "govsh.ops.support.reals"

local pointwise = reals.pointwise

---Before opset 11 it compares only truth values, int32 and int64.
---@param call OpsetCall
---@param b Builder
local function equal_by_order(call, b)
    local x, y = table.unpack(call.inputs)
    if graph.is_integer(x) then
        call.inputs = { changes.wide_integers(b, x), changes.wide_integers(b, y) }
    elseif graph.is_float(x) then
        local differs = b.Or(b.Less(x, y), b.Greater(x, y))
        call.results = { b.Not(b.Or(differs, b.Or(b.IsNaN(x), b.IsNaN(y)))) }
    end
end

---Looks back from a Softmax to the product that makes its scores.
---@param scores Value
---@return boolean
local function may_be_masked(scores)
    if scores.is_constant then return not graph.is_finite(scores) end
    local node = scores.producer
    if not node or node.traits.matmul then return not node end
    if not (node.traits.arithmetic and node.traits.elementwise or node.traits.view) then return true end
    for _, input in ipairs(node.inputs) do
        if input and graph.is_float(input) and may_be_masked(input) then return true end
    end
    return false
end

---Exporters put zeros for the NaNs of a row that is masked throughout, even where nothing is masked. Without that
---filter, only a NaN or an overflow that was there before shows.
local function without_nan_filter(_, _, condition, _, weights)
    local test, softmax = graph.made_by(condition, "IsNaN"), graph.made_by(weights, "Softmax")
    if not (test and softmax and test.inputs[1] == weights) then return nil, "it is no filter of a Softmax's NaNs" end
    if may_be_masked(softmax.inputs[1] --[[@as Value]]) then return nil, "it filters rows that a mask may hide" end
    return weights
end

local CHANGES = { [7] = changes.BROADCAST_BY_AXIS }

---@type table<string, OperatorEntry>
return {
    Equal = {
        changes = { [7] = changes.BROADCAST_BY_AXIS, [11] = { down = equal_by_order } },
        meaning = pointwise(function(p, x, y) return p.equal(x, y) end),
    },
    Less = { changes = CHANGES, meaning = pointwise(function(p, x, y) return p.less(x, y) end) },
    Greater = { changes = CHANGES, meaning = pointwise(function(p, x, y) return p.less(y, x) end) },
    LessOrEqual = {
        into = "Less and Equal", lower = function(b, _, x, y) return b.Or(b.Less(x, y), b.Equal(x, y)) end,
        meaning = pointwise(function(p, x, y) return 1 - p.less(y, x) end),
    },
    GreaterOrEqual = {
        into = "Greater and Equal", lower = function(b, _, x, y) return b.Or(b.Greater(x, y), b.Equal(x, y)) end,
        meaning = pointwise(function(p, x, y) return 1 - p.less(x, y) end),
    },
    And = { changes = CHANGES, meaning = pointwise(function(_, x, y) return x * y end) },
    Or = { changes = CHANGES, meaning = pointwise(function(_, x, y) return x + y - x * y end) },
    Xor = { changes = CHANGES, meaning = pointwise(function(_, x, y) return x + y - 2 * x * y end) },
    Where = {
        approximations = { without_nan_filter },
        meaning = pointwise(function(p, condition, x, y) return p.choose(condition, x, y) end),
    },
}
