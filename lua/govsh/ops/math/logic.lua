-- Comparisons, and operators on truth values.

local reals = require "govsh.ops.support.reals"

local pointwise = reals.pointwise

---@type table<string, OperatorEntry>
return {
    Equal = { meaning = pointwise(function(p, x, y) return p.equal(x, y) end) },
    Less = { meaning = pointwise(function(p, x, y) return p.less(x, y) end) },
    Greater = { meaning = pointwise(function(p, x, y) return p.less(y, x) end) },
    LessOrEqual = {
        into = "Less and Equal", lower = function(b, _, x, y) return b.Or(b.Less(x, y), b.Equal(x, y)) end,
        meaning = pointwise(function(p, x, y) return 1 - p.less(y, x) end),
    },
    GreaterOrEqual = {
        into = "Greater and Equal", lower = function(b, _, x, y) return b.Or(b.Greater(x, y), b.Equal(x, y)) end,
        meaning = pointwise(function(p, x, y) return 1 - p.less(x, y) end),
    },
    And = { meaning = pointwise(function(_, x, y) return x * y end) },
    Or = { meaning = pointwise(function(_, x, y) return x + y - x * y end) },
    Xor = { meaning = pointwise(function(_, x, y) return x + y - 2 * x * y end) },
    Where = { meaning = pointwise(function(p, condition, x, y) return p.choose(condition, x, y) end) },
}
