-- Arithmetic on tensors that broadcast.

local changes = require "govsh.ops.support.changes"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local range = require "govsh.core.range"
local reals = require "govsh.ops.support.reals"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"
local weights = require "govsh.graph.weights"

local pointwise, wrapping = reals.pointwise, reals.wrapping

local LARGEST_POWER = 8
local LARGEST_FLOAT = 0x1.fffffep127

local function sum(_, _, first, ...)
    for _, addend in ipairs { ... } do first = first + addend end
    return first
end

---A bound may have any rank, which Max and Min would pass on.
local function as_bound(b, x, bound)
    if type(bound) ~= "userdata" or graph.covers(x.shape, bound) then return bound end
    return b.Squeeze(bound)
end

---A bound that is left out is the type's last finite number. Before opset 11 it is float's, which a double can pass.
---@param b Builder
---@param x Value
---@return number? low
---@return number? high Each only if it can change an element.
local function default_bounds(b, x)
    local traits = formulas.known(graph.traits(x), "the type")
    if traits.kind ~= "float" then return nil, nil end
    if b.opset < 11 and x.dtype == "double" then return -LARGEST_FLOAT, LARGEST_FLOAT end
    local found = range.new(b.model):of(x)
    return found.minus_infinity and traits.lowest or nil, found.plus_infinity and traits.highest or nil
end

---For a target that lacks one of Max and Min. An infinity passes where a bound is left out.
local function clip_by_given_bounds(b, _, x, low, high)
    return formulas.bounded(b, x, as_bound(b, x, low), as_bound(b, x, high))
end

local function lower_clip(b, attrs, x, low, high)
    if low and high then return clip_by_given_bounds(b, attrs, x, low, high) end
    local least, most = default_bounds(b, x)
    return clip_by_given_bounds(b, attrs, x, low or least, high or most)
end

---@param x Value
---@param operand? Value|number
---@return number? number If the operand is one constant that leaves the shape of x as it is.
local function plain_number(x, operand)
    if type(operand) ~= "userdata" then return operand --[[@as number?]] end
    ---@cast operand Value
    local number = (operand.rank == 0 or operand.rank and operand.rank <= (x.rank or 0)) and graph.scalar(operand)
    return number == number and number or nil
end

---@param x Value
---@param count integer From 1.
---@return Value
local function by_squaring(x, count)
    if count == 1 then return x end
    local half = by_squaring(x, count // 2)
    return count % 2 == 1 and half * half * x or half * half
end

---@param exponent? number
---@return integer? halves If it is a small multiple of a half.
local function halves_in(exponent)
    return exponent and math.abs(exponent) <= LARGEST_POWER and math.tointeger(math.abs(exponent) * 2) or nil
end

---Of the negative numbers, only minus infinity has powers that are not whole, and they are those of infinity.
---@param b Builder
---@param x Value
---@return Value
local function base_of_root(b, x)
    if not range.new(b.model):of(x).minus_infinity then return x end
    -- The first is negative for every other number. Max as a Relu of the difference keeps the digits of its second.
    return b.Max(x * -0.5 + graph.traits(x).lowest, x)
end

---Sqrt keeps the sign of a zero, which its reciprocal would show.
---@param b Builder
---@param x Value
---@param is_inverse boolean
---@return Value
local function root(b, x, is_inverse)
    local y = b.Sqrt(base_of_root(b, x))
    if not is_inverse then return y end
    return 1 / ((range.new(b.model):of(x).low or 0) > 0 and y or b.Abs(y))
end

local function power_by_logarithm(b, _, x, y)
    local exponent = plain_number(x, y)
    if not exponent or math.abs(exponent) == math.huge or halves_in(exponent) or not graph.is_float(x) then
        return nil
    end
    local wide = weights.wide(b, x)
    local is_whole = exponent % 1 == 0
    local magnitude = is_whole and b.Abs(wide) or base_of_root(b, wide)
    local power = b.Exp(b.Log(magnitude) * exponent)
    -- The reciprocal tells the sign of a zero too.
    if exponent % 2 == 1 then power = b.Where(b.Less(wide + 1 / wide, 0), -power, power) end
    return weights.cast_like(b, power, x)
end

---For a target without Max or Abs. It gives NaN at minus infinity, and keeps the sign of a zero.
local function power_by_bare_root(b, _, x, y)
    local exponent = plain_number(x, y)
    local halves = halves_in(exponent)
    if not (halves and halves % 2 == 1 and graph.is_float(x)) then return nil end
    return by_squaring(exponent < 0 and 1 / b.Sqrt(x) or b.Sqrt(x), halves)
end

local function lower_power(b, _, x, y)
    local exponent, base = plain_number(x, y), plain_number(y, x)
    if not exponent and base and base > 0 and base ~= 1 and graph.is_float(x) and y.dtype == x.dtype then
        return b.Exp(y * math.log(base))
    end
    local halves = halves_in(exponent)
    if exponent == 0 then return b.Expand(b:const(1, x), b.Shape(x)) end
    if not halves then return nil, "its exponent is no small constant multiple of a half" end
    if not graph.is_float(x) and (exponent < 0 or halves % 2 == 1) then return nil, "its base is no float" end
    if halves == 2 and exponent > 0 then return x * 1 end
    if halves % 2 == 1 then return by_squaring(root(b, x, exponent < 0), halves) end
    return by_squaring(exponent < 0 and 1 / x or x, halves // 2)
end

---@param pair fun(b: Builder, x: Value, y: Value): Value
---@return Lowering
local function pairwise(pair)
    return function(b, _, best, ...)
        for _, x in ipairs { ... } do best = pair(b, best, x) end
        return best
    end
end

---A NaN in either operand is the result.
---@param keeps string The comparison by which an operand is kept.
---@return Lowering
local function extreme_by_where(keeps)
    return pairwise(function(b, x, y)
        if not graph.is_float(x) then return b.Where(b:op(keeps, x, y), x, y) end
        local otherwise = b.opset >= 11 and b.Where(b.Equal(x, x), y, x) or b.Where(b.IsNaN(x), x, y)
        return b.Where(b:op(keeps, x, y), x, otherwise)
    end)
end

---A bound that Clip is not given is the largest float, which would change an infinity.
---@param bound "min"|"max"
---@return Lowering
local function extreme_by_clip(bound)
    return pairwise(function(b, x, y)
        if plain_number(y, x) then x, y = y, x end
        local bounds = graph.is_float(x) and { min = -math.huge, max = math.huge } or {}
        bounds[bound] = plain_number(x, y) or decline "neither operand is one constant"
        return b.Clip(x, bounds)
    end)
end

local max_by_relu = pairwise(function(b, x, y)
    if plain_number(y, x) == 0 then return b.Relu(y) end
    return plain_number(x, y) == 0 and b.Relu(x) or decline "neither operand is zero"
end)

local min_by_negation = pairwise(function(b, x, y)
    return graph.is_float(x) and -b.Max(-x, -y) or decline "the least integer has no negative"
end)

local function prelu_by_relu(b, _, x, slope)
    if not (slope.is_constant and graph.is_float(x) and graph.is_finite(slope)) then
        return nil, "its slopes are not known to be finite floats"
    end
    return b.Relu(x) - slope * b.Relu(-x)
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
---@param b Builder
local function uncross_bounds(call, b)
    local x, low, high = call.inputs[1], graph.scalar(call.inputs[2]), graph.scalar(call.inputs[3])
    if low and high and low > high then call.inputs[2] = call.inputs[3] end
    if x.dtype == "float" or not graph.is_float(x) or call.inputs[2] and call.inputs[3] then return end
    -- There, a bound that is left out is that of float for every type.
    if x.dtype == "double" then decline "a double's last number as a bound needs opset 11" end
    call.inputs[2] = call.inputs[2] or b:const(graph.traits(x).lowest, x)
    call.inputs[3] = call.inputs[3] or b:const(graph.traits(x).highest, x)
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

local function from_opset_8(opset) return opset < 8 and "never" or nil end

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
    return x - y * (p.attrs.fmod ~= 0 and p.truncate or p.floor)(x / y)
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
    local last = is_float(p) and p.traits.highest or math.huge
    return p.map(clipped, x, low and low[1] or -last, high and high[1] or last)
end

local function prelu(p, x, slope)
    return p.choose(p.less(x, 0), is_float(p) and slope * x or p.wrap(slope * x, p.traits), x)
end

---@param node Node
local function clip_bounds(node)
    local low, high = node.inputs[2], node.inputs[3]
    local bounds = { low = graph.scalar(low), high = graph.scalar(high) }
    local is_known = (low or high) and (not low or bounds.low) and (not high or bounds.high)
    return is_known and bounds or nil
end

---@type table<string, OperatorEntry>
return {
    Add = { changes = ARITHMETIC_CHANGES, meaning = wrapping(function(_, x, y) return x + y end) },
    Sub = {
        alternatives = { function(_, _, x, y) return x + -y end },
        changes = ARITHMETIC_CHANGES, meaning = wrapping(function(_, x, y) return x - y end),
    },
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
        into = "Mul and Sqrt", lower = lower_power, alternatives = { power_by_logarithm },
        approximations = { power_by_bare_root },
        instances = { "Pow(x:[2], 2.0)", "Pow(x:[2], 3.0)", "Pow(x:[2], 0.5)", "Pow(x:[2], -2.0)" },
        changes = { [7] = changes.BROADCAST_BY_AXIS, [12] = { down = exponent_like_base } }, meaning = wrapping(power),
    },
    Sum = {
        into = "Add", lower = sum, changes = { [8] = { down = forbid_broadcast } },
        meaning = pointwise(function(p, ...) return p.sum { ... } end), broadcasts = from_opset_8,
    },
    Mean = {
        into = "Add and Div", lower = function(b, attrs, ...) return sum(b, attrs, ...) / select("#", ...) end,
        changes = { [8] = { down = forbid_broadcast } },
        meaning = pointwise(function(p, ...) return p.sum { ... } / select("#", ...) end),
        broadcasts = from_opset_8,
    },
    Max = {
        into = "Where", lower = extreme_by_where "Greater",
        alternatives = { max_by_relu, extreme_by_clip "min" },
        approximations = { pairwise(function(b, x, y) return y + b.Relu(x - y) end) },
        changes = extreme_changes("Greater", "min"), meaning = pointwise(largest), broadcasts = from_opset_8,
    },
    Min = {
        into = "Where", lower = extreme_by_where "Less",
        alternatives = { extreme_by_clip "max", min_by_negation },
        approximations = { pairwise(function(b, x, y) return y - b.Relu(y - x) end) },
        changes = extreme_changes("Less", "max"), meaning = pointwise(smallest), broadcasts = from_opset_8,
    },
    PRelu = {
        into = "Where", lower = function(b, _, x, slope) return b.Where(b.Less(x, 0), slope * x, x) end,
        alternatives = { prelu_by_relu },
        changes = { [7] = { up = slopes_by_channel } }, meaning = pointwise(prelu),
        broadcasts = function() return "to first" end,
        sample = function(rng, shape) return { slope = { shape = rng:within(shape) } } end,
    },
    Clip = {
        into = "Max and Min", lower = lower_clip, changes = { [11] = { down = uncross_bounds } }, meaning = clip,
        approximations = { clip_by_given_bounds },
        instances = { "Clip(x:[], low:[1], high:[1])" },
        sample = function() return { min = samples.data(), max = samples.data() } end, clamp = clip_bounds,
    },
}
