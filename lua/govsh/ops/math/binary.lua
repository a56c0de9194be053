-- Arithmetic on tensors that broadcast.

local decline = require("govsh.graph.builder.forms").decline
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local reals = require "govsh.ops.support.reals"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

local pointwise, wrapping = reals.pointwise, reals.wrapping

local LARGEST_POWER = 8

local function sum(_, _, first, ...)
    for _, addend in ipairs { ... } do first = first + addend end
    return first
end

local function lower_clip(b, _, x, low, high)
    x = low and b.Max(x, low) or x
    return high and b.Min(x, high) or x
end

---@type OpsetChange
local BROADCASTS = {
    down = function(call)
        for _, input in ipairs(call.node.inputs --[=[@as Value[]]=]) do
            if not size.same_shape(input.shape, call.node.inputs[1].shape) then decline "broadcasting needs opset 8" end
        end
    end,
}

---The upper bound has the last word, but before opset 11 the operator refuses bounds that cross.
---@param call OpsetCall
local function uncross_bounds(call)
    local low, high = graph.scalar(call.inputs[2]), graph.scalar(call.inputs[3])
    if low and high and low > high then call.inputs[2] = call.inputs[3] end
end

local function is_float(p) return p.traits.kind == "float" end

local function power(p, x, y)
    local numerator, denominator = p.fraction(y)
    numerator = numerator or math.maxinteger
    local is_simple = denominator <= 2 and math.abs(numerator) <= LARGEST_POWER
    if not is_float(p) and not (is_simple and denominator == 1 and numerator >= 0) then
        p.give_up "the prover knows Pow on integers only with a small constant exponent"
    elseif not is_simple then
        local has_power = p.less(0, p.opaque({ name = "has_power" }, x, y))
        return p.provided(p.opaque({ name = "Pow" }, x, y), has_power, "each power is a real number")
    end
    local base = denominator == 2 and p.sqrt(x) or x
    local result = 1 + 0 * y
    for _ = 1, math.abs(numerator) do result = result * base end
    return numerator < 0 and 1 / result or result
end

local function remainder(p, x, y)
    return x - y * (p.attrs.fmod == 1 and p.truncate or p.floor)(x / y)
end

---Only an infinity lies beyond the largest float, so as a bound that does nothing to a real number.
---@return Scalar[]
local function without_limit(p, sign, all)
    local limit = is_float(p) and p.real(sign * p.traits.highest)
    local kept = lists.filter(all, function(x) return not (limit and p.is_always(x, limit)) end)
    return kept[1] and kept or all
end

local function largest(p, ...) return p.max(without_limit(p, -1, { ... })) end

local function smallest(p, ...) return p.min(without_limit(p, 1, { ... })) end

local function clip(p, x, low, high)
    local function clipped(item, least, most) return smallest(p, largest(p, item, least), most) end
    return p.map(clipped, x, low and low[1] or -math.huge, high and high[1] or math.huge)
end

local function prelu(p, x, slope)
    return p.choose(p.less(x, 0), is_float(p) and slope * x or p.wrap(slope * x, p.traits), x)
end

---@type table<string, OperatorEntry>
return {
    Add = { meaning = wrapping(function(_, x, y) return x + y end) },
    Sub = { meaning = wrapping(function(_, x, y) return x - y end) },
    Mul = { meaning = wrapping(function(_, x, y) return x * y end), mend = mending.scaling },
    Div = {
        meaning = wrapping(function(p, x, y) return is_float(p) and x / y or p.truncate(x / y) end),
        mend = mending.scaling,
    },
    Mod = { meaning = pointwise(remainder), sample = function(draw) return { fmod = draw:between(0, 1) } end },
    Pow = { meaning = wrapping(power) },
    Sum = {
        into = "Add", lower = sum, changes = { [8] = BROADCASTS },
        meaning = pointwise(function(p, ...) return p.sum { ... } end),
    },
    Mean = {
        into = "Add and Div", lower = function(b, attrs, ...) return sum(b, attrs, ...) / select("#", ...) end,
        changes = { [8] = BROADCASTS },
        meaning = pointwise(function(p, ...) return p.sum { ... } / select("#", ...) end),
    },
    Max = { changes = { [8] = BROADCASTS }, meaning = pointwise(largest) },
    Min = { changes = { [8] = BROADCASTS }, meaning = pointwise(smallest) },
    PRelu = {
        into = "Where", lower = function(b, _, x, slope) return b.Where(b.Less(x, 0), slope * x, x) end,
        meaning = pointwise(prelu),
        sample = function(draw, shape) return { slope = { shape = draw:within(shape) } } end,
    },
    Clip = {
        into = "Max and Min", lower = lower_clip, changes = { [11] = { down = uncross_bounds } }, meaning = clip,
        sample = function() return { min = samples.data(), max = samples.data() } end,
    },
}
