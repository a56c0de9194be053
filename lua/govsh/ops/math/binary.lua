-- Arithmetic on tensors that broadcast.

local changes = require "govsh.ops.support.changes"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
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
    return formulas.bounded(b, x, low, high)
end

---@param call OpsetCall
local function forbid_broadcast(call)
    for _, input in ipairs(call.inputs) do
        if not size.same_shape(input.shape, call.inputs[1].shape) then decline "broadcasting needs opset 8" end
    end
end

---@param keeps string The comparison by which an operand is kept.
---@param bound string Clip's attribute for the same.
---@return table<integer, OpsetChange>
local function extreme_changes(keeps, bound)
    local function by_clip(call)
        local limit = #call.inputs == 2 and call.inputs[2].rank == 0 and graph.scalar(call.inputs[2])
        if not limit or call.inputs[1].dtype == "double" then return forbid_broadcast(call) end
        call.op = "Clip"
        call.inputs = { call.inputs[1] }
        call.attrs = { min = -math.huge, max = math.huge }
        call.attrs[bound] = limit
    end
    local function by_where(b, best, ...)
        for _, x in ipairs { ... } do best = b.Where(b:op(keeps, x, best), x, best) end
        return best
    end
    return { [8] = { down = by_clip }, [12] = changes.integers_by(by_where) }
end

---Narrow integers wrap around alike if they are worked on as wider ones.
---@type OpsetChange
local NARROW_INTEGERS = {
    down = function(call, b)
        local x, y = table.unpack(call.inputs)
        if not graph.is_integer(x) or graph.traits(x).bits >= 32 then return end
        call.inputs = { changes.wide_integers(b, x), changes.wide_integers(b, y) }
        function call.wrap(result) return b.Cast(result, { to = x.dtype }) end
    end,
}

local ARITHMETIC_CHANGES = { [7] = changes.BROADCAST_BY_AXIS, [14] = NARROW_INTEGERS }

---An exponent must come through the cast as it is, which only a constant or a narrow type can promise.
---@param call OpsetCall
---@param b Builder
local function exponent_like_base(call, b)
    local x, y = table.unpack(call.inputs)
    if not (graph.is_float(x) and y.dtype) or x.dtype == y.dtype then return end
    local cast, own = y.const and y.const:cast(x.dtype), graph.traits(y) --[[@as DTypeTraits]]
    local is_held = cast and lists.same(cast:cast(y.dtype):list(), y.const:list())
        or own.bits < graph.traits(x).bits and own.name ~= "bfloat16"
    if is_held then call.inputs[2] = cast and b:const(cast) or b.Cast(y, { to = x.dtype }) end
end

---Before opset 7 a vector of slopes has one for each channel.
---@param call OpsetCall
---@param b Builder
local function slopes_by_channel(call, b)
    local x, slope = table.unpack(call.inputs)
    if formulas.known(slope.rank, "a rank") == 1 and graph.length(slope, 0) ~= 1 then
        call.inputs[2] = changes.aligned(b, slope, 1, formulas.known(x.rank, "a rank"))
    end
end

---The upper bound has the last word, but before opset 11 the operator refuses bounds that cross.
---@param call OpsetCall
local function uncross_bounds(call)
    local low, high = graph.scalar(call.inputs[2]), graph.scalar(call.inputs[3])
    if low and high and low > high then call.inputs[2] = call.inputs[3] end
end

---Before opset 28 the remainder of floats has the sign of the dividend.
---@param call OpsetCall
---@param b Builder
local function floored_by_truncated(call, b)
    local x, y = table.unpack(call.inputs)
    if (call.attrs.fmod or 0) ~= 0 or formulas.known(graph.traits(x), "the type").kind ~= "float" then return end
    call.attrs.fmod = 1
    function call.wrap(rest)
        local is_opposed = b.Less(rest * b.Sign(y), 0)
        return b.Where(is_opposed, rest + y, rest)
    end
end

---Before opset 28 only unsigned integers are shifted, and only by less than their width. A negative number shifts to
---the right as its complement does.
---@param call OpsetCall
---@param b Builder
local function shift_within_width(call, b)
    local x, count = table.unpack(call.inputs)
    local traits = formulas.known(graph.traits(x), "the type")
    local is_signed, unsigned = traits.kind == "signed", "uint" .. traits.bits
    local counts = count.const and count.const:cast "double"
    if not is_signed and counts and (counts.count == 0 or counts:max() < traits.bits) then return end
    local function as(dtype, value) return value.dtype == dtype and value or b.Cast(value, { to = dtype }) end
    local function flipped(value)
        if not is_signed or call.attrs.direction == "LEFT" then return value end
        local wide = as("int64", value)
        return b.Where(b.Less(as("float", x), 0), -1 - wide, wide)
    end
    local fits = as("int64", b.Less(as("float", as(unsigned, count)), traits.bits))
    local function if_fitting(value) return as(unsigned, as("int64", value) * fits) end
    call.inputs = { if_fitting(flipped(x)), if_fitting(count) }
    function call.wrap(shifted) return as(x.dtype, flipped(shifted)) end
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
    Add = { changes = ARITHMETIC_CHANGES, meaning = wrapping(function(_, x, y) return x + y end) },
    Sub = { changes = ARITHMETIC_CHANGES, meaning = wrapping(function(_, x, y) return x - y end) },
    Mul = {
        changes = ARITHMETIC_CHANGES, meaning = wrapping(function(_, x, y) return x * y end), mend = mending.scaling,
    },
    Div = {
        changes = ARITHMETIC_CHANGES,
        meaning = wrapping(function(p, x, y) return is_float(p) and x / y or p.truncate(x / y) end),
        mend = mending.scaling,
    },
    Mod = {
        changes = { [28] = { down = floored_by_truncated } }, meaning = pointwise(remainder),
        sample = function(rng) return { fmod = rng:between(0, 1) } end,
    },
    BitShift = { changes = { [28] = { down = shift_within_width } } },
    Pow = {
        changes = { [7] = changes.BROADCAST_BY_AXIS, [12] = { down = exponent_like_base } }, meaning = wrapping(power),
    },
    Sum = {
        into = "Add", lower = sum, changes = { [8] = { down = forbid_broadcast } },
        meaning = pointwise(function(p, ...) return p.sum { ... } end),
    },
    Mean = {
        into = "Add and Div", lower = function(b, attrs, ...) return sum(b, attrs, ...) / select("#", ...) end,
        changes = { [8] = { down = forbid_broadcast } },
        meaning = pointwise(function(p, ...) return p.sum { ... } / select("#", ...) end),
    },
    Max = { changes = extreme_changes("Greater", "min"), meaning = pointwise(largest) },
    Min = { changes = extreme_changes("Less", "max"), meaning = pointwise(smallest) },
    PRelu = {
        into = "Where", lower = function(b, _, x, slope) return b.Where(b.Less(x, 0), slope * x, x) end,
        changes = { [7] = { up = slopes_by_channel } }, meaning = pointwise(prelu),
        sample = function(rng, shape) return { slope = { shape = rng:within(shape) } } end,
    },
    Clip = {
        into = "Max and Min", lower = lower_clip, changes = { [11] = { down = uncross_bounds } }, meaning = clip,
        sample = function() return { min = samples.data(), max = samples.data() } end,
    },
}
