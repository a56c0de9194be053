-- Reductions over a list of axes.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local mending = require "govsh.ops.support.mending"
local range = require "govsh.core.range"
local reals = require "govsh.ops.support.reals"
local samples = require "govsh.ops.support.samples"
local weights = require "govsh.graph.weights"

-- MeanVarianceNormalization's, before it had the attribute: 1e-9 as a float.
local EPSILON = 0x1.12e0bep-30
-- Fewer than 2^31 of these add up within 64 bits.
local LARGEST_SUMMAND = 2 ^ 32

---- Lowerings ----

---Another reduction over the same axes.
local function reduce(b, op, attrs, x, axes, keepdims)
    local count = not axes and 0 or type(axes) == "table" and #axes or graph.length(axes, 0)
    if count == 0 and (attrs.noop_with_empty_axes or 0) ~= 0 then return x end
    local named = { axes = count ~= 0 and axes or nil, keepdims = keepdims or attrs.keepdims }
    if not count then named.noop_with_empty_axes = attrs.noop_with_empty_axes end
    return b:op(op, x, named)
end

---@param before? string An operator, or "square".
---@param after? string
---@return Lowering
local function summed(before, after)
    return function(b, attrs, x, axes)
        if after and not graph.is_float(x) then return nil, "it is not on floats" end
        local wide = weights.wide(b, x)
        local terms = before == "square" and wide * wide or before and b:op(before, wide) or wide
        local total = reduce(b, "ReduceSum", attrs, terms, axes)
        return weights.cast_like(b, after and b:op(after, total) or total, x)
    end
end

---The largest element, held finite so that subtracting it from an infinity gives no NaN.
local function finite(b, largest)
    local traits = formulas.known(graph.traits(largest), "the type")
    return formulas.bounded(b, largest, traits.lowest, traits.highest)
end

local function lower_log_sum_exp(b, attrs, x, axes)
    if not graph.is_float(x) then return nil, "it is not on floats" end
    local wide = weights.wide(b, x)
    local shift = finite(b, reduce(b, "ReduceMax", attrs, wide, axes, 1))
    local total = reduce(b, "ReduceSum", attrs, b.Exp(wide - shift), axes)
    local y = b.Log(total) + (attrs.keepdims == 0 and reduce(b, "ReduceMax", attrs, shift, axes) or shift)
    return weights.cast_like(b, y, x)
end

---Max takes integers only from opset 12.
---@param b Builder
---@param count Value
local function at_least_one(b, count)
    return count + b.Cast(b.Not(b.Cast(count, { to = "bool" })), { to = "int64" })
end

---The sum of integers may overflow where their mean does not.
---@param b Builder
---@param x Value
local function summable(b, x)
    if not graph.is_integer(x) then return weights.wide(b, x) end
    local found = graph.traits(x).bits == 64 and range.new(b.model):of(x) or {}
    if math.max(-(found.low or 0), found.high or 0) > LARGEST_SUMMAND then decline "its sum may overflow" end
    return x.dtype == "int64" and x or b.Cast(x, { to = "int64" })
end

---The mean of nothing is 0, as in onnxruntime.
local function lower_mean(b, attrs, x, axes)
    local wide = summable(b, x)
    local total = reduce(b, "ReduceSum", attrs, wide, axes)
    local count = at_least_one(b, b.Size(x) / at_least_one(b, b.Size(total)))
    return weights.cast_like(b, total / b.Cast(count, { to = formulas.known(wide.dtype, "the type") }), x)
end

local function sum_by_mean(b, attrs, x, axes)
    if not graph.is_float(x) then return nil, "a mean of integers is rounded" end
    local mean = reduce(b, "ReduceMean", attrs, x, axes)
    local all, kept = b:fold(b.Size(x)), b:fold(b.Size(mean))
    if not (all and kept and all:item() > 0) then return nil, "the number of addends is not fixed" end
    return mean * (all:item() // kept:item())
end

local function lower_mean_variance(b, attrs, x)
    formulas.known(x.dtype, "whether its type holds the epsilon")
    local wide, axes = weights.wide(b, x), attrs.axes[1] and attrs.axes or nil
    local centred = wide - b.ReduceMean(wide, { axes = axes })
    local deviation = b.Sqrt(b.ReduceMean(centred * centred, { axes = axes }))
    return weights.cast_like(b, centred / (deviation + (attrs.epsilon or EPSILON)), x)
end

---- Opsets ----

---While the axes are an attribute, an empty list of them means all.
---@param alone? fun(b: Builder, x: Value): Value What it does to an element that is alone, if not nothing.
---@return OpsetChange
local function axes_as_input(alone)
    local function down(call, b)
        local axes = call.inputs[2]
        local is_empty = not axes or graph.length(axes, 0) == 0
        if not is_empty then formulas.constant(axes, "the list of axes") end
        local does_nothing = is_empty and (call.attrs.noop_with_empty_axes or 0) ~= 0
        if is_empty then call.inputs[2] = nil end
        call.attrs.noop_with_empty_axes = nil
        if does_nothing then call.results = { alone and alone(b, call.inputs[1]) or b.Identity(call.inputs[1]) } end
    end
    return { down = down }
end

local function magnitude(b, x) return b.Abs(x) end

local function square(_, x) return x * x end

local function logarithm(b, x) return b.Log(x) end

---@type OpsetChange
local TRUTH_VALUES = {
    down = function(call, b)
        if call.inputs[1].dtype ~= "bool" then return end
        call.inputs[1] = b.Cast(call.inputs[1], { to = "int32" })
        function call.wrap(y) return b.Greater(y, 0) end
    end,
}

---onnx's inference fails on MeanVarianceNormalization's default axes unless they are written out.
---@param call OpsetCall
local function state_axes(call)
    call.attrs.axes = call.node.attrs.axes
end

---- Meanings ----

---@param along LaneMeaning
---@return Meaning
local function over_axes(along)
    return function(p, x, given)
        local axes = given and p.known(given):list() or {}
        if #axes == 0 and (p.attrs.noop_with_empty_axes or 0) == 0 then axes = p.axes_from(x, 0) end
        return p.reshape(along(p, x, axes), p.shape)
    end
end

---Integers are rounded toward zero, and wrap around.
---@param exact LaneMeaning
---@return LaneMeaning
local function arithmetic(exact)
    return function(p, x, axes)
        local reduced = exact(p, x, axes)
        return p:wrapped(p.traits.kind == "float" and reduced or p.map(p.truncate, reduced))
    end
end

local function sum(p, x, axes) return p.reduce(x, axes, p.sum) end

local function product(p, x, axes)
    return p.reduce(x, axes, function(group)
        local result = p.real(1)
        for _, factor in ipairs(group) do result = result * factor end
        return result
    end)
end

local function mean_variance(p, x, axes)
    local centred = x - reals.mean(p, x, axes)
    return centred / (p.map(p.sqrt, reals.mean(p, centred * centred, axes)) + (p.attrs.epsilon or EPSILON))
end

local function sample(rng, shape)
    return { axes = rng:chance(0.85) and samples.some_axes(rng, #shape), keepdims = rng:between(0, 1),
        noop_with_empty_axes = rng:pick { 0, 0, 1 } }
end

---The older form takes the variance less exactly, and in onnxruntime gives NaN where it is zero.
---@param call OpsetCall
---@param b Builder
local function spell_out_mean_variance(call, b)
    call.results = { lower_mean_variance(b, call.node.attrs, call.inputs[1]) }
end

---At the very opsets of its versions, onnxruntime runs the standard's function, which takes only float.
---@param call OpsetCall
---@param b Builder
local function keep_loadable(call, b)
    state_axes(call)
    if call.inputs[1].dtype ~= "float" and (b.opset == 13 or b.opset == 18) then spell_out_mean_variance(call, b) end
end

local LOADABLE = { up = keep_loadable, down = keep_loadable }

---@type table<string, OperatorEntry>
local reductions = {
    ReduceSum = {
        alternatives = { sum_by_mean },
        changes = { [13] = axes_as_input() }, sample = sample,
        along = arithmetic(sum), is_linear = true,
        mend = mending.sum,
    },
    ReduceMean = {
        into = "ReduceSum", lower = lower_mean, changes = { [18] = axes_as_input() }, sample = sample,
        instances = { "opset 11: ReduceMean<axes=[0]>(x:[3,2])", "ReduceMean(x:int32[2,3], [-1])" },
        along = arithmetic(reals.mean),
        mend = mending.mean,
    },
    ReduceProd = {
        changes = { [18] = axes_as_input() }, sample = sample, along = arithmetic(product),
        mend = mending.reduction,
    },
    ReduceMax = {
        changes = { [18] = axes_as_input(), [20] = TRUTH_VALUES }, sample = sample,
        along = function(p, x, axes) return p.reduce(x, axes, p.max) end,
        mend = mending.reduction,
    },
    ReduceMin = {
        changes = { [18] = axes_as_input(), [20] = TRUTH_VALUES }, sample = sample,
        along = function(p, x, axes) return p.reduce(x, axes, p.min) end,
        mend = mending.reduction,
    },
    ReduceL1 = {
        into = "ReduceSum", lower = summed "Abs", changes = { [18] = axes_as_input(magnitude) }, sample = sample,
        instances = { "opset 18: ReduceL1<noop_with_empty_axes=2>(x:[2])" },
        along = arithmetic(function(p, x, axes) return sum(p, p.map(p.abs, x), axes) end),
        mend = mending.sum,
    },
    ReduceL2 = {
        into = "ReduceSum", lower = summed("square", "Sqrt"), changes = { [18] = axes_as_input(magnitude) },
        sample = sample, along = arithmetic(function(p, x, axes) return p.map(p.sqrt, sum(p, x * x, axes)) end),
        mend = mending.sum,
    },
    ReduceSumSquare = {
        into = "ReduceSum", lower = summed "square", changes = { [18] = axes_as_input(square) }, sample = sample,
        along = arithmetic(function(p, x, axes) return sum(p, x * x, axes) end),
        mend = mending.sum,
    },
    ReduceLogSum = {
        into = "ReduceSum", lower = summed(nil, "Log"), changes = { [18] = axes_as_input(logarithm) },
        sample = sample, along = arithmetic(function(p, x, axes) return p.map(p.log, sum(p, x, axes)) end),
        mend = mending.reduction,
    },
    ReduceLogSumExp = {
        into = "ReduceMax and ReduceSum", lower = lower_log_sum_exp, changes = { [18] = axes_as_input() },
        sample = sample,
        along = arithmetic(function(p, x, axes) return p.map(p.log, sum(p, p.map(p.exp, x), axes)) end),
        mend = mending.reduction,
    },
    MeanVarianceNormalization = {
        into = "ReduceMean", lower = lower_mean_variance, sample = sample, along = mean_variance,
        meaning = function(p, x) return mean_variance(p, x, p.attrs.axes[1] and p.attrs.axes or p.axes_from(x, 0)) end,
        -- Its function in the standard has float constants, so onnx's checker refuses any other type.
        fixed_port = 1,
        changes = {
            [13] = LOADABLE, [14] = LOADABLE, [18] = LOADABLE, [19] = LOADABLE,
            [29] = { down = spell_out_mean_variance },
        },
    },
}

for _, entry in pairs(reductions) do entry.meaning = entry.meaning or over_axes(entry.along) end
return reductions
