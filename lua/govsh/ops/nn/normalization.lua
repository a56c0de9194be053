-- Normalizations.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local reals = require "govsh.ops.support.reals"
local samples = require "govsh.ops.support.samples"
local weights = require "govsh.graph.weights"

-- Before this opset GroupNormalization's parameters are for each group, and from then on for each channel.
local PER_CHANNEL_SINCE = 21

---- Lowerings ----

local function per_channel(b, vector, x)
    local shape = lists.repeated(formulas.known(x.rank, "the rank") - 1, 1)
    shape[1] = -1
    return weights.cast_like(b, #shape > 1 and b.Reshape(vector, shape) or vector, x)
end

local function lower_batch(b, attrs, x, gain, bias, mean, variance)
    if (attrs.training_mode or 0) ~= 0 or (attrs.spatial or 1) ~= 1 or #b.match.root.outputs > 1 then
        return nil, "it is in training mode, or not spatial"
    end
    local wide = weights.wide(b, x)
    local scale = weights.cast_like(b, gain, wide) / b.Sqrt(weights.cast_like(b, variance, wide) + attrs.epsilon)
    local centred = wide - per_channel(b, mean, wide)
    return weights.cast_like(b, centred * per_channel(b, scale, wide) + per_channel(b, bias, wide), x)
end

local function lower_group(b, attrs, x, gain, bias)
    local grouped = formulas.standardize(b, b.Reshape(x, { 0, attrs.num_groups, -1 }), { 2 }, attrs.epsilon, true)
    if b.opset < PER_CHANNEL_SINCE then
        return b.Reshape(grouped * per_channel(b, gain, grouped) + per_channel(b, bias, grouped), b.Shape(x))
    end
    return b.Reshape(grouped, b.Shape(x)) * per_channel(b, gain, x) + per_channel(b, bias, x)
end

local function lower_instance(b, attrs, x, gain, bias)
    local y = formulas.standardize(b, x, formulas.axes_from(b, x, 2), attrs.epsilon, true)
    return y * per_channel(b, gain, x) + per_channel(b, bias, x)
end

local function lower_layer(b, attrs, x, gain, bias)
    local y, mean, inverse = formulas.standardize(b, x, formulas.axes_from(b, x, attrs.axis), attrs.epsilon, true)
    local function stashed(value)
        return value.dtype == "float" and value or b.Cast(value, { to = attrs.stash_type })
    end
    return formulas.affine(y, gain, bias), stashed(mean), stashed(inverse)
end

local function lower_root_mean_square(b, attrs, x, gain)
    local y, _, inverse = formulas.standardize(b, x, formulas.axes_from(b, x, attrs.axis), attrs.epsilon, false)
    return weights.cast_like(b, y, gain) * gain, inverse
end

---- Opsets ----

---From opset 7 it is in test mode if it has one output.
---@param call OpsetCall
local function mode_by_outputs(call)
    for port = 2, (call.attrs.is_test or 0) ~= 0 and #call.node.outputs or 0 do
        local output = call.node.outputs[port]
        if output and output.use_count > 0 then decline "its statistics are read, but it computes none" end
        call.outputs = 1
    end
    call.attrs.is_test = nil
end

---Parameters for each element of a sample are those of as many channels.
---@param call OpsetCall
---@param b Builder
local function make_spatial(call, b)
    local x, is_spatial = call.inputs[1], call.attrs.spatial ~= 0
    call.attrs.spatial = nil
    if is_spatial or formulas.known(call.inputs[2].rank, "the rank of its scale") == 1 then return end
    if #call.node.outputs > 1 then decline "it is in training mode, and not spatial" end
    call.inputs[1] = b.Flatten(x)
    for port = 2, 5 do call.inputs[port] = formulas.folded(b, b.Reshape(call.inputs[port], { -1 })) end
    function call.wrap(y) return b.Reshape(y, b.Shape(x)) end
end

---@param call OpsetCall
local function state_training_mode(call)
    if #call.node.outputs > 3 then decline "its saved mean and variance are gone from opset 14" end
    call.attrs.training_mode = #call.node.outputs > 1 and 1 or nil
end

---@param call OpsetCall
---@param b Builder
local function spread_over_channels(call, b)
    local channels = formulas.known(graph.length(call.node.inputs[1], 1), "the number of channels")
    local members = channels // call.attrs.num_groups
    for port = 2, 3 do
        call.inputs[port] = b.Reshape(b.Expand(b.Reshape(call.inputs[port], { -1, 1 }), { 1, members }), { -1 })
    end
end

---- Meanings ----

local function standardized(p, x, axes, is_centred)
    local centre = reals.mean(p, x, axes)
    local centred = is_centred and x - centre or x
    local inverse = 1 / p.map(p.sqrt, reals.mean(p, centred * centred, axes) + p.attrs.epsilon)
    return centred * inverse, centre, inverse
end

local function by_channel(p, x, gain, bias)
    return x * p.along(gain, 1, #x.shape) + p.along(bias, 1, #x.shape)
end

local function layer(p, x, gain, bias)
    local y, centre, inverse = standardized(p, x, p.axes_from(x, p.attrs.axis), true)
    return y * gain + (bias or 0), centre, inverse
end

local function root_mean_square(p, x, gain)
    local y, _, inverse = standardized(p, x, p.axes_from(x, p.attrs.axis), false)
    return y * gain, inverse
end

local function instance(p, x, gain, bias)
    return by_channel(p, standardized(p, x, p.axes_from(x, 2), true), gain, bias)
end

local function group(p, x, gain, bias)
    local y = standardized(p, p.reshape(x, { x.shape[1], p.attrs.num_groups, -1 }), { 2 }, true)
    if p.opset < PER_CHANNEL_SINCE then return p.reshape(by_channel(p, y, gain, bias), x.shape) end
    return by_channel(p, p.reshape(y, x.shape), gain, bias)
end

local function batch(p, x, gain, bias, centre, variance)
    if p.attrs.training_mode == 1 or p.attrs.spatial == 0 then
        p.give_up "the prover knows BatchNormalization only for inference, and by channel"
    end
    local deviation = p.map(p.sqrt, variance + p.attrs.epsilon)
    return by_channel(p, x - p.along(centre, 1, #x.shape), gain / deviation, bias)
end

local function sample_by_channel(rng, shape)
    local vector = samples.data(shape[2] or 1)
    local positive = { shape = { shape[2] or 1 }, style = "fractions" }
    return { scale = vector, B = vector, bias = vector, mean = vector, input_mean = vector, var = positive,
        input_var = positive, num_groups = rng:pick { 1, shape[2] } }
end

local function sample_by_row(rng, shape, given)
    local axis = given.axis or rng:pick { -1, -1, math.max(#shape - 2, 0) }
    local row = { shape = lists.part(shape, axis % math.max(#shape, 1) + 1) }
    return { axis = axis, Scale = row, scale = row, B = row }
end

---@type Mend
local function mend_batch_normalization(job, node)
    local trains = node.attrs.training_mode == 1 or #node.outputs > 1
    job:across(node, 1, trains and mending.axes_from(node.inputs[1], 1) or { 2 })
end

---@type table<string, OperatorEntry>
return {
    LayerNormalization = {
        into = "ReduceMean", lower = lower_layer, meaning = layer, sample = sample_by_row,
        foreign = { domain = "com.microsoft", before = 17 },
        mend = mending.from_axis,
    },
    RMSNormalization = {
        into = "ReduceMean", lower = lower_root_mean_square, meaning = root_mean_square, sample = sample_by_row,
        mend = mending.from_axis,
    },
    SimplifiedLayerNormalization = {
        into = "ReduceMean", lower = lower_root_mean_square, meaning = root_mean_square, sample = sample_by_row,
        foreign = { domain = "com.microsoft" },
        mend = mending.from_axis,
    },
    InstanceNormalization = {
        into = "ReduceMean", lower = lower_instance, meaning = instance,
        sample = sample_by_channel, sample_input = samples.of_rank(3, 4),
        mend = mending.images,
    },
    GroupNormalization = {
        into = "ReduceMean", lower = lower_group, withdrawn_before = PER_CHANNEL_SINCE,
        changes = { [PER_CHANNEL_SINCE] = { up = spread_over_channels } },
        meaning = group, sample = sample_by_channel, sample_input = samples.of_rank(3, 4),
        mend = mending.images,
    },
    BatchNormalization = {
        into = "Sub, Mul and Add", lower = lower_batch,
        changes = { [7] = { up = mode_by_outputs }, [9] = { up = make_spatial }, [14] = { up = state_training_mode } },
        meaning = batch, sample = sample_by_channel, sample_input = samples.of_rank(2, 4),
        mend = mend_batch_normalization,
    },
    LRN = { mend = mending.images },
}
