-- Composite reductions, Softmax and the normalizations in simpler operators.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local lowering = require "govsh.rewrite.lowering"
local weights = require "govsh.graph.weights"

---Another reduction over the same axes. Each may take them as an attribute or as an input.
local function reduce(b, op, attrs, x, axes, keepdims)
    local is_empty = not (axes or attrs.axes) or axes and graph.length(axes, 0) == 0
    if is_empty and attrs.noop_with_empty_axes == 1 then return x end
    local named = { axes = not is_empty and (axes or attrs.axes) or nil, keepdims = keepdims or attrs.keepdims }
    if axes and not graph.length(axes, 0) then named.noop_with_empty_axes = attrs.noop_with_empty_axes end
    return b:op(op, x, named)
end

---@param op string
---@param before? string An operator, or "square".
---@param after? string
local function summed(op, before, after)
    return lowering(op, ("Lowers %s to ReduceSum."):format(op), function(b, attrs, x, axes)
        if after and not graph.is_float(x) then return nil, "it is not on floats" end
        local wide = weights.wide(b, x)
        local terms = before == "square" and wide * wide or before and b:op(before, wide) or wide
        local total = reduce(b, "ReduceSum", attrs, terms, axes)
        return weights.cast_like(b, after and b:op(after, total) or total, x)
    end)
end

---The largest element, held finite so that subtracting it from an infinity gives no NaN.
local function finite(b, largest)
    local traits = formulas.known(graph.traits(largest), "the type")
    return b.Min(b.Max(largest, traits.lowest), traits.highest)
end

local function log_sum_exp(b, attrs, x, axes)
    if not graph.is_float(x) then return nil, "it is not on floats" end
    local shift = finite(b, reduce(b, "ReduceMax", attrs, x, axes, 1))
    local total = reduce(b, "ReduceSum", attrs, b.Exp(x - shift), axes)
    return b.Log(total) + (attrs.keepdims == 0 and reduce(b, "ReduceMax", attrs, shift, axes) or shift)
end

---Before opset 13, Softmax works on all axes from its own on.
local function shifted(b, attrs, x)
    local axes = b.opset < 13 and formulas.axes_from(b, x, attrs.axis) or { attrs.axis }
    local difference = x - b.ReduceMax(x, { axes = axes })
    local power = b.Exp(difference)
    return difference, power, b.ReduceSum(power, { axes = axes })
end

local function spatial_axes(x)
    return lists.range(2, formulas.known(x.rank, "the rank"))
end

local function per_channel(b, vector, x)
    local shape = lists.repeated(formulas.known(x.rank, "the rank") - 1, 1)
    shape[1] = -1
    return weights.cast_like(b, #shape > 1 and b.Reshape(vector, shape) or vector, x)
end

local function batchnorm(b, attrs, x, gain, bias, mean, variance)
    if (attrs.training_mode or 0) ~= 0 or (attrs.spatial or 1) ~= 1 or #b.match.root.outputs > 1 then
        return nil, "it is in training mode, or not spatial"
    end
    local wide = weights.wide(b, x)
    local scale = weights.cast_like(b, gain, wide) / b.Sqrt(weights.cast_like(b, variance, wide) + attrs.epsilon)
    local centred = wide - per_channel(b, mean, wide)
    return weights.cast_like(b, centred * per_channel(b, scale, wide) + per_channel(b, bias, wide), x)
end

---Before opset 21 its parameters are for each group, and from then on for each channel.
local function groupnorm(b, attrs, x, gain, bias)
    local grouped = formulas.standardize(b, b.Reshape(x, { 0, attrs.num_groups, -1 }), { 2 }, attrs.epsilon, true)
    if b.opset < 21 then
        return b.Reshape(grouped * per_channel(b, gain, grouped) + per_channel(b, bias, grouped), b.Shape(x))
    end
    return b.Reshape(grouped, b.Shape(x)) * per_channel(b, gain, x) + per_channel(b, bias, x)
end

---@param op string
local function root_mean_square(op)
    return lowering(op, ("Lowers %s to ReduceMean."):format(op), function(b, attrs, x, gain)
        local y, _, inverse = formulas.standardize(b, x, formulas.axes_from(b, x, attrs.axis), attrs.epsilon, false)
        return weights.cast_like(b, y, gain) * gain, inverse
    end)
end

---@type Rule[]
return {
    summed("ReduceL1", "Abs"),
    summed("ReduceL2", "square", "Sqrt"),
    summed("ReduceSumSquare", "square"),
    summed("ReduceLogSum", nil, "Log"),
    lowering("ReduceLogSumExp", "Lowers ReduceLogSumExp to ReduceMax and ReduceSum.", log_sum_exp),
    lowering("ReduceMean", "Lowers ReduceMean to ReduceSum.", function(b, attrs, x, axes)
        -- The sum of integers may overflow where their mean does not.
        local wide = graph.is_integer(x) and graph.traits(x).bits < 64 and b.Cast(x, { to = "int64" })
            or weights.wide(b, x)
        local total = reduce(b, "ReduceSum", attrs, wide, axes)
        -- Max takes integers only from opset 12.
        local results = b.Size(total)
        local count = b.Size(x) / (results + b.Cast(b.Not(b.Cast(results, { to = "bool" })), { to = "int64" }))
        return weights.cast_like(b, total / b.Cast(count, { to = formulas.known(wide.dtype, "the type") }), x)
    end),
    lowering("GlobalAveragePool", "Lowers GlobalAveragePool to ReduceMean.", function(b, _, x)
        return b.ReduceMean(x, { axes = spatial_axes(x) })
    end),
    lowering("GlobalMaxPool", "Lowers GlobalMaxPool to ReduceMax.", function(b, _, x)
        return b.ReduceMax(x, { axes = spatial_axes(x) })
    end),
    lowering("Softmax", "Lowers Softmax to Exp and reductions.", function(b, attrs, x)
        local _, power, total = shifted(b, attrs, x)
        return power / total
    end),
    lowering("LogSoftmax", "Lowers LogSoftmax to Exp, Log and reductions.", function(b, attrs, x)
        local difference, _, total = shifted(b, attrs, x)
        return difference - b.Log(total)
    end),
    lowering("BatchNormalization", "Lowers BatchNormalization to Sub, Mul and Add.", batchnorm),
    lowering("InstanceNormalization", "Lowers InstanceNormalization to ReduceMean.", function(b, attrs, x, gain, bias)
        local y = formulas.standardize(b, x, spatial_axes(x), attrs.epsilon, true)
        return y * per_channel(b, gain, x) + per_channel(b, bias, x)
    end),
    lowering("GroupNormalization", "Lowers GroupNormalization to ReduceMean.", groupnorm),
    lowering("LayerNormalization", "Lowers LayerNormalization to ReduceMean.", function(b, attrs, x, gain, bias)
        local y, mean, inverse = formulas.standardize(b, x, formulas.axes_from(b, x, attrs.axis), attrs.epsilon, true)
        local function stashed(value)
            return value.dtype == "float" and value or b.Cast(value, { to = attrs.stash_type })
        end
        return formulas.affine(y, gain, bias), stashed(mean), stashed(inverse)
    end),
    root_mean_square "RMSNormalization",
    root_mean_square "SimplifiedLayerNormalization",
    lowering("LpNormalization", "Lowers LpNormalization to ReduceL1 or ReduceL2.", function(b, attrs, x)
        local norm = b:op("ReduceL" .. attrs.p, x, { axes = { attrs.axis } })
        return x / b.Where(b.Greater(norm, 0), norm, norm + 1)
    end),
    lowering("MeanVarianceNormalization", "Lowers MeanVarianceNormalization to ReduceMean.", function(b, attrs, x)
        local centred = x - b.ReduceMean(x, { axes = attrs.axes })
        return centred / (b.Sqrt(b.ReduceMean(centred * centred, { axes = attrs.axes })) + 1e-9)
    end),
}
