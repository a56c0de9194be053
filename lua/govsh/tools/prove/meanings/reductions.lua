-- What reductions, Softmax and the normalizations mean.

local array = require "govsh.tools.prove.array"
local S = require "govsh.tools.prove.scalar"
local undecided = require "govsh.tools.prove.undecided"

---@type table<string, Meaning>
local meanings = {}

local function sum_of(change)
    return function(group)
        local changed = {}
        for index, x in ipairs(group) do changed[index] = change(x) end
        return S.sum(changed)
    end
end

local sum_of_squares, sum_of_magnitudes, sum_of_powers = sum_of(function(x) return x * x end), sum_of(S.abs),
    sum_of(S.exp)

local function mean(group) return S.sum(group) / #group end

local function length(group) return S.sqrt(sum_of_squares(group)) end

local function product(group)
    local result = S.of(1)
    for _, x in ipairs(group) do result = result * x end
    return result
end

local EXACT = {
    ReduceSum = S.sum, ReduceProd = product, ReduceMax = S.max, ReduceMin = S.min, ReduceL1 = sum_of_magnitudes,
    ReduceSumSquare = sum_of_squares,
}
local FRACTIONAL = {
    ReduceMean = mean, ReduceL2 = length,
    ReduceLogSum = function(group) return S.log(S.sum(group)) end,
    ReduceLogSumExp = function(group) return S.log(sum_of_powers(group)) end,
}

local function reduction(op, combine)
    meanings[op] = function(call, x, given)
        local axes = given and array.known(given):list() or call.attrs.axes or {}
        if #axes == 0 and call.attrs.noop_with_empty_axes ~= 1 then axes = array.axes_from(x, 0) end
        local reduced = array.reshape(array.reduce(x, axes, combine), call.shape)
        if FRACTIONAL[op] and call.traits.kind ~= "float" then reduced = array.map(S.truncate, reduced) end
        return (op == "ReduceMax" or op == "ReduceMin") and reduced or call:wrapped(reduced)
    end
end

for op, combine in pairs(EXACT) do reduction(op, combine) end
for op, combine in pairs(FRACTIONAL) do reduction(op, combine) end

function meanings.GlobalAveragePool(_, x) return array.reduce(x, array.axes_from(x, 2), mean) end

function meanings.GlobalMaxPool(_, x) return array.reduce(x, array.axes_from(x, 2), S.max) end

local function totals(call, x)
    local axes = call.opset < 13 and array.axes_from(x, call.attrs.axis) or { call.attrs.axis }
    return array.reduce(x, axes, sum_of_powers)
end

function meanings.Softmax(call, x) return array.map(S.exp, x) / totals(call, x) end

function meanings.LogSoftmax(call, x) return x - array.map(S.log, totals(call, x)) end

local function standardized(x, axes, epsilon, is_centred)
    local centre = array.reduce(x, axes, mean)
    local centred = is_centred and x - centre or x
    local inverse = 1 / array.map(S.sqrt, array.reduce(centred * centred, axes, mean) + epsilon)
    return centred * inverse, centre, inverse
end

local function per_channel(x, gain, bias)
    return x * array.along(gain, 1, #x.shape) + array.along(bias, 1, #x.shape)
end

function meanings.LayerNormalization(call, x, gain, bias)
    local y, centre, inverse = standardized(x, array.axes_from(x, call.attrs.axis), call.attrs.epsilon, true)
    return y * gain + (bias or 0), centre, inverse
end

function meanings.RMSNormalization(call, x, gain)
    local y, _, inverse = standardized(x, array.axes_from(x, call.attrs.axis), call.attrs.epsilon, false)
    return y * gain, inverse
end

meanings.SimplifiedLayerNormalization = meanings.RMSNormalization

function meanings.InstanceNormalization(call, x, gain, bias)
    return per_channel(standardized(x, array.axes_from(x, 2), call.attrs.epsilon, true), gain, bias)
end

function meanings.GroupNormalization(call, x, gain, bias)
    local y = standardized(array.reshape(x, { x.shape[1], call.attrs.num_groups, -1 }), { 2 }, call.attrs.epsilon, true)
    if call.opset < 21 then return array.reshape(per_channel(y, gain, bias), x.shape) end
    return per_channel(array.reshape(y, x.shape), gain, bias)
end

function meanings.BatchNormalization(call, x, gain, bias, centre, variance)
    if call.attrs.training_mode == 1 or call.attrs.spatial == 0 then
        undecided.raise "the prover knows BatchNormalization only for inference, and by channel"
    end
    local deviation = array.map(S.sqrt, variance + call.attrs.epsilon)
    return per_channel(x - array.along(centre, 1, #x.shape), gain / deviation, bias)
end

function meanings.LpNormalization(call, x)
    local norms = array.reduce(x, { call.attrs.axis }, call.attrs.p == 1 and sum_of_magnitudes or length)
    return array.map(function(item, norm) return S.choose(S.equal(norm, 0), 0, item / norm) end, x, norms)
end

function meanings.MeanVarianceNormalization(call, x)
    local centred = x - array.reduce(x, call.attrs.axes, mean)
    return centred / (array.map(S.sqrt, array.reduce(centred * centred, call.attrs.axes, mean)) + call.float(1e-9))
end

return meanings
