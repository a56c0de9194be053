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
    Where = { meaning = pointwise(function(p, condition, x, y) return p.choose(condition, x, y) end) },
}
