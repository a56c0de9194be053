-- Operators that work on each lane along an axis, and keep the shape.

local changes = require "govsh.ops.support.changes"
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lanes = require "govsh.ops.support.lanes"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local parts = require "govsh.graph.parts"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"
local weights = require "govsh.graph.weights"

local ONE_AXIS_SINCE = 13

---Softmax and its kin work on all axes from their own on, until an opset has them work on that one alone.
---@type LaneAxes
local function lane_axes(axis, rank, opset)
    local first = axis < 0 and rank and axis + rank or axis
    if opset >= ONE_AXIS_SINCE then return { first } end
    return (rank or first < 0) and lists.range(first, rank or 0) or nil
end

---@param call OpsetCall
---@return integer axis
---@return boolean is_last Whether only axes of length 1 follow it.
local function axis_of(call)
    local x, axis = call.node.inputs[1] --[[@as Value]], call.node.attrs.axis
    local is_last = axis == -1 or axis + 1 == x.rank
    if x.shape and not is_last then is_last = size.product(x.shape, graph.axis(x, axis) + 2) == 1 end
    call.attrs.axis = axis
    return axis, is_last
end

---@type OpsetChange
local TO_ONE_AXIS = {
    up = function(call, b)
        local x, axis, is_last = call.inputs[1], axis_of(call)
        if is_last then return end
        call.inputs[1] = b.Flatten(x, { axis = axis })
        call.attrs.axis = 1
        function call.wrap(y) return changes.reshape_exactly(b, y, b.Shape(x)) end
    end,
    down = function(call, b)
        local axis, is_last = axis_of(call)
        if is_last then return end
        local rank, perm = formulas.known(call.node.inputs[1].rank, "the rank"), {}
        for i = 1, rank do perm[i] = i - 1 end
        perm[axis % rank + 1] = rank - 1
        perm[rank] = axis % rank
        call.inputs[1] = b.Transpose(call.inputs[1], { perm = perm })
        call.attrs.axis = rank - 1
        function call.wrap(y) return b.Transpose(y, { perm = perm }) end
    end,
}

local function shifted(b, attrs, x)
    local axes = formulas.known(lane_axes(attrs.axis, x.rank, b.opset), "the rank")
    local difference = x - b.ReduceMax(x, { axes = axes })
    local power = b.Exp(difference)
    return difference, power, b.ReduceSum(power, { axes = axes })
end

local function lower_softmax(b, attrs, x)
    local _, power, total = shifted(b, attrs, x)
    return power / total
end

local function lower_log_softmax(b, attrs, x)
    local difference, _, total = shifted(b, attrs, x)
    return difference - b.Log(total)
end

local function lower_lp_normalization(b, attrs, x)
    local norm = b:op("ReduceL" .. attrs.p, x, { axes = { attrs.axis } })
    return x / b.Where(b.Greater(norm, 0), norm, norm + 1)
end

---Over one axis, which goes. An infinite largest element is not taken out, since it would leave a NaN.
local function log_sum_exp(b, x, axis)
    local most = b.ReduceMax(x, { axes = { axis } })
    local shift = b.Where(b.Less(b.Abs(most), math.huge), most, 0)
    return b.Squeeze(b.Log(b.ReduceSum(b.Exp(x - shift), { axes = { axis } })) + shift, { axis })
end

---@param distance integer Towards the end of the axis; if negative, towards its start.
---@param filling number
local function displaced(b, x, axis, distance, filling)
    local pads = lists.repeated(2 * x.rank, 0)
    pads[axis + 1 + (distance < 0 and x.rank or 0)] = math.abs(distance)
    local kept = parts.take(b, x, axis, math.max(-distance, 0), x.shape[axis + 1] - math.abs(distance))
    return b.Pad(kept, pads, filling)
end

---Each round doubles how far back every element reaches.
local function prefixes_by_doubling(b, x, axis, length)
    local reach = 1
    while reach < length do
        local earlier = displaced(b, x, axis, reach, -math.huge)
        x = log_sum_exp(b, b.Concat(b.Unsqueeze(x, { 0 }), b.Unsqueeze(earlier, { 0 }), { axis = 0 }), 0)
        reach = 2 * reach
    end
    return x
end

---For a length that is not known. It takes memory for the square of it.
local function prefixes_by_mask(b, x, axis)
    local steps = b.Range(0, formulas.length(b, x, axis), 1)
    local is_later = b.Greater(steps, b.Unsqueeze(steps, { 1 }))
    if axis < x.rank - 1 then is_later = b.Unsqueeze(is_later, lists.range(2, x.rank - axis + 1)) end
    return log_sum_exp(b, b.Where(is_later, -math.huge, b.Unsqueeze(x, { axis })), axis + 1)
end

local function lower_log_running(b, attrs, x)
    local axis, wide = formulas.known(x.rank and graph.axis(x, attrs.axis), "the rank"), weights.wide(b, x)
    local length = graph.length(x, axis)
    local y = length and prefixes_by_doubling(b, wide, axis, length) or prefixes_by_mask(b, wide, axis)
    return weights.cast_like(b, y, x)
end

---@param source Value Positions that broadcast with those of `target`.
---@param target Value
---@return Value counts Whether the element at the source is in the sum at the target.
local function counts_towards(b, attrs, source, target)
    if attrs.reverse ~= 0 then source, target = target, source end
    return attrs.exclusive ~= 0 and b.Less(source, target) or b.Not(b.Greater(source, target))
end

---Where the length is not known, each result sums a masked copy of its lane. A product would spread a NaN backwards.
local function running_by_mask(b, attrs, x, axis)
    local positions = formulas.positions(b, formulas.length(b, x, axis))
    local after = lists.range(1, x.rank - axis)
    local source = after[1] and b.Unsqueeze(positions, after) or positions
    local counts = counts_towards(b, attrs, source, b.Unsqueeze(source, { source.rank }))
    return b.ReduceSum(b.Where(counts, b.Unsqueeze(x, { axis }), 0), { axes = { axis + 1 }, keepdims = 0 })
end

---onnxruntime's ReduceSum takes integers through double, and its MatMul does not.
local function running_by_product(b, attrs, x, axis)
    local positions, swap = formulas.positions(b, formulas.length(b, x, axis)), lists.range(0, x.rank)
    swap[axis + 1], swap[x.rank] = x.rank - 1, axis
    local function swapped(value) return axis == x.rank - 1 and value or b.Transpose(value, { perm = swap }) end
    local counts = counts_towards(b, attrs, b.Unsqueeze(positions, { 1 }), positions)
    return swapped(b.MatMul(swapped(x), b.Cast(counts, { to = x.dtype })))
end

local function lower_running_sum(b, attrs, x, given_axis)
    local axis = formulas.known(x.rank and graph.axis(x, formulas.constant(given_axis, "its axis"):item()), "the rank")
    local length, sums = graph.length(x, axis), graph.is_float(x) and weights.wide(b, x) or x
    if not length or length < 2 then
        local running = graph.is_integer(x) and running_by_product or running_by_mask
        return weights.cast_like(b, running(b, attrs, sums, axis), x)
    end
    local direction, reach = attrs.reverse ~= 0 and -1 or 1, 1
    if attrs.exclusive ~= 0 then sums = displaced(b, sums, axis, direction, 0) end
    while reach < length do
        sums = sums + displaced(b, sums, axis, direction * reach, 0)
        reach = 2 * reach
    end
    return weights.cast_like(b, sums, x)
end

local function log_running(p, x)
    local axis = p.attrs.axis % #x.shape + 1
    local step = size.product(lists.part(x.shape, axis + 1, #x.shape))
    return p.array(x.shape, function(index)
        local powers = {}
        for back = 0, (index - 1) // step % x.shape[axis] do table.insert(powers, p.exp(x[index - back * step])) end
        return p.log(p.sum(powers))
    end)
end

---@type Meaning
local function running_sum(p, x, axis)
    local along, skipped = p.known(axis):item(1), p.attrs.exclusive
    return p:wrapped(lanes(p, x, along, x.shape[along % #x.shape + 1], function(lane, place)
        return p.sum(p.attrs.reverse == 1 and lists.part(lane, place + skipped) or lists.part(lane, 1, place - skipped))
    end))
end

---@type SampleCall
local function sample_running(rng, shape)
    return { axis = samples.axis_in(rng, #shape), exclusive = rng:between(0, 1), reverse = rng:between(0, 1) }
end

local function softmax(p, x, axes) return p.map(p.exp, x) / p.reduce(p.map(p.exp, x), axes, p.sum) end

local function log_softmax(p, x, axes) return x - p.map(p.log, p.reduce(p.map(p.exp, x), axes, p.sum)) end

---@param along LaneMeaning
---@return Meaning
local function on_lanes(along)
    return function(p, x) return along(p, x, assert(lane_axes(p.attrs.axis, #x.shape, p.opset))) end
end

local function lp_normalization(p, x, axes)
    local norms = p.attrs.p == 1 and p.reduce(p.map(p.abs, x), axes, p.sum)
        or p.map(p.sqrt, p.reduce(x * x, axes, p.sum))
    return p.map(function(item, norm) return p.choose(p.equal(norm, 0), 0, item / norm) end, x, norms)
end

local CHANGES = { [ONE_AXIS_SINCE] = TO_ONE_AXIS }

---@type Mend
local function mend_softmax(job, node)
    local x = node.inputs[1] --[[@as Value]]
    job:across(node, 1, mending.counted(x, lane_axes(node.attrs.axis, x.rank, job.b.opset) or {}))
end

---@type Mend
local function mend_running(job, node)
    job:across(node, 1, mending.counted(node.inputs[1], node.inputs[2].elements or {}))
end

---@type table<string, OperatorEntry>
return {
    Softmax = {
        into = "Exp and reductions", lower = lower_softmax, lanes = lane_axes, changes = CHANGES,
        meaning = on_lanes(softmax), along = softmax, sample = samples.along_axis,
        mend = mend_softmax,
    },
    LogSoftmax = {
        into = "Exp, Log and reductions", lower = lower_log_softmax, lanes = lane_axes, changes = CHANGES,
        meaning = on_lanes(log_softmax), along = log_softmax, sample = samples.along_axis,
        mend = mend_softmax,
    },
    Hardmax = { lanes = lane_axes, changes = CHANGES, mend = mend_softmax },
    LpNormalization = {
        into = "ReduceL1 or ReduceL2", lower = lower_lp_normalization, along = lp_normalization,
        meaning = function(p, x) return lp_normalization(p, x, { p.attrs.axis }) end, choices = { p = { 1, 2 } },
        sample = samples.along_axis,
        mend = mending.along_axis,
    },
    CumSum = {
        into = "Pad and Add, or a masked sum", lower = lower_running_sum, meaning = running_sum,
        sample = sample_running, mend = mend_running,
    },
    LogCumSumExp = {
        into = "Exp, Log and reductions", lower = lower_log_running, meaning = log_running,
        instances = { "opset 29: LogCumSumExp<axis=1>(x:[1,2])" },
        sample = samples.along_axis, mend = mending.along_axis,
    },
    CumProd = { mend = mend_running },
}
