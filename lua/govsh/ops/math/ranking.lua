-- Operators that order the elements along an axis.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lanes = require "govsh.ops.support.lanes"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"

---@type Mend
local function mend_top(job, node)
    mending.along_axis(job, node)
    local axis, freed, old = mending.axis(node), job:freed(node.inputs[1])
    local count = node.inputs[2] and node.inputs[2].elements or { node.attrs.k }
    if freed[axis] and count[1] == old[axis] then
        job:refuse(node, "takes %s elements, which may come from the old size", count[1])
    end
end

---The last of equals is the first from the other end.
---@param call OpsetCall
---@param b Builder
local function search_backward(call, b)
    local x = call.inputs[1]
    local axis = call.node.attrs.axis
    local is_last = (call.attrs.select_last_index or 0) ~= 0
    call.attrs.select_last_index = nil
    if not is_last then return end
    local front = b.opset < 11 and formulas.known(graph.axis(x, axis), "the rank") or axis
    call.inputs[1] = b.Slice(x, { starts = { -1 }, ends = { math.mininteger }, axes = { front }, steps = { -1 } })
    function call.wrap(index) return formulas.length(b, x, axis) - 1 - index end
end

---Before opset 11 it gives the largest, sorted.
---@param call OpsetCall
---@param b Builder
local function largest_only(call, b)
    local wants_smallest = call.attrs.largest == 0
    call.attrs.largest = nil
    call.attrs.sorted = nil
    if not wants_smallest then return end
    call.inputs[1] = b.Neg(call.inputs[1])
    function call.wrap(values) return values and b.Neg(values) or nil end
end

---How many of the lane's elements come before the one at `own`. Of equal ones the first does, unless `prefers_last`.
local function rank_of(p, lane, own, is_descending, prefers_last)
    local ahead = { p.real(0) }
    for other, item in ipairs(lane) do
        local low, high = lane[own], item
        if not is_descending then low, high = high, low end
        local wins_ties = (other < own) ~= prefers_last
        if other ~= own then table.insert(ahead, wins_ties and 1 - p.less(high, low) or p.less(low, high)) end
    end
    return p.sum(ahead)
end

---@param pick fun(index: integer): Real What to give of the element that comes at that place, from 1.
local function at_place(p, lane, place, pick, is_descending, prefers_last)
    local result = p.real(pick(#lane))
    for own = #lane - 1, 1, -1 do
        local rank = rank_of(p, lane, own, is_descending, prefers_last)
        result = p.choose(p.equal(rank, place - 1), pick(own), result)
    end
    return result
end

local function index_of(own) return own - 1 end

---@return Meaning
local function extreme_index(is_descending)
    return function(p, x)
        return p.reshape(lanes(p, x, p.attrs.axis, 1, function(lane)
            return at_place(p, lane, 1, index_of, is_descending, p.attrs.select_last_index == 1)
        end), p.shape)
    end
end

---@type Meaning
local function top(p, x)
    if p.attrs.sorted == 0 then p.give_up "the order of a TopK that is not sorted is left open" end
    local length, is_descending = p.shape[p.attrs.axis % #x.shape + 1], p.attrs.largest ~= 0
    local values = lanes(p, x, p.attrs.axis, length, function(lane, place)
        return at_place(p, lane, place, function(own) return lane[own] end, is_descending, false)
    end)
    return values, lanes(p, x, p.attrs.axis, length, function(lane, place)
        return at_place(p, lane, place, index_of, is_descending, false)
    end)
end

---@type SampleCall
local function sample_top(rng, shape, given)
    local axis = given.axis or samples.axis_in(rng, #shape)
    local count = rng:between(1, shape[axis % math.max(#shape, 1) + 1] or 1)
    return { axis = axis, K = { count }, k = count, largest = rng:between(0, 1), sorted = 1 }
end

---@type SampleCall
local function sample_extreme(rng, shape)
    return { axis = samples.axis_in(rng, #shape), keepdims = rng:between(0, 1), select_last_index = rng:between(0, 1) }
end

local function extreme(is_descending)
    return { changes = { [12] = { down = search_backward } }, meaning = extreme_index(is_descending),
        sample = sample_extreme, mend = mending.along_axis }
end

---@type table<string, OperatorEntry>
return {
    TopK = { changes = { [11] = { down = largest_only } }, meaning = top, sample = sample_top, mend = mend_top },
    ArgMax = extreme(true),
    ArgMin = extreme(false),
}
