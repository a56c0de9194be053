-- Joining and cutting along an axis.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

---@param call OpsetCall
local function even_parts(call)
    local count, x = call.attrs.num_outputs, call.node.inputs[1] --[[@as Value]]
    call.attrs.num_outputs = nil
    local length = count and formulas.known(x.shape, "the shape")[graph.axis(x, call.node.attrs.axis) + 1]
    if not length or size.mod(length, count) == 0 then return end
    local each = -(-formulas.known(math.type(length) and length, "the length that it cuts") // count)
    call.attrs.split = lists.repeated(count, each)
    call.attrs.split[count] = length - each * (count - 1)
end

local function sample_concat(draw, shape, given)
    local axis, other = given.axis or samples.axis_in(draw, #shape), lists.copy(shape)
    if #shape > 0 then other[axis % #shape + 1] = draw:size() end
    return { axis = axis, inputs = { shape = other } }
end

local function sample_split(draw, shape, given)
    local axis = given.axis or samples.axis_in(draw, #shape)
    local left, count = shape[axis % math.max(#shape, 1) + 1] or 1, given.outputs
    count = count or draw:between(1, left)
    local lengths = draw.list(count, function(index)
        local length = index == count and left or draw:between(1, left - count + index)
        left = left - length
        return length
    end)
    return { axis = axis, split = lengths, outputs = count }
end

---@type Mend
local function mend_concat(job, node)
    local axis = mending.axis(node)
    if axis then job:align(node, { apart = { [node.inputs[1].rank - axis] = true }, exact = true }) end
end

---@type table<string, OperatorEntry>
return {
    Concat = { sample = sample_concat, mend = mend_concat },
    Split = { changes = { [18] = { down = even_parts } }, sample = sample_split, mend = mending.along_axis },
}
