-- Joining and cutting along an axis.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

---The first Split may take its lengths as an input, of the type of its data.
---@param call OpsetCall
local function lengths_as_attribute(call)
    if not call.inputs[2] then return end
    call.attrs.split = formulas.constant(call.inputs[2], "the list of lengths"):cast "int64":list()
    call.inputs[2] = nil
end

---@param b Builder
---@param x Value
---@param axis integer
---@param lengths (integer|Value)[] A Value has one element, in a vector.
---@return Value[] parts
local function sliced(b, x, axis, lengths)
    local parts = {}
    local start = 0 ---@type integer|Value
    local function as_list(place) return math.type(place) and { place } or place end
    if b.opset < 11 then axis = formulas.known(graph.axis(x, axis), "the rank") end
    for port, length in ipairs(lengths) do
        local stop = start == 0 and length or start + length
        parts[port] = b.Slice(x, { starts = as_list(start), ends = as_list(stop), axes = { axis } })
        start = stop
    end
    return parts
end

---@param b Builder
---@param lengths Value
---@param count integer
---@return Value[]
local function each_length(b, lengths, count)
    local each = {}
    for port = 1, count do each[port] = b.Gather(lengths, { port - 1 }) end
    return each
end

---Slice clamps its end, so the last of equal parts may come out shorter, as it should.
local function lower_split(b, attrs, x, split)
    local count = #b.near.outputs
    local lengths = type(split) == "table" and split or split and split.const and split.const:list()
    if split and not lengths then lengths = each_length(b, split, count) end
    if not lengths then
        local length = graph.length(x, attrs.axis)
        local each = length and (length + count - 1) // count
            or (b.Gather(b.Shape(x), { graph.axis(x, attrs.axis) or attrs.axis }) + (count - 1)) / count
        lengths = lists.repeated(count, each)
    end
    return table.unpack(sliced(b, x, attrs.axis, lengths))
end

---While the lengths are an attribute, computed ones take a Slice for each part.
---@param call OpsetCall
---@param b Builder
local function slice_if_computed(call, b)
    local x, lengths = table.unpack(call.inputs)
    if not lengths or lengths.is_constant then return end
    call.results = sliced(b, x, call.node.attrs.axis, each_length(b, lengths, #call.node.outputs))
end

---Before opset 18 the parts must be equal, unless their lengths are given.
---@param call OpsetCall
---@param b Builder
local function even_parts(call, b)
    local count, x, axis = call.attrs.num_outputs, call.inputs[1], call.node.attrs.axis
    call.attrs.num_outputs = nil
    if not count or x.shape and size.mod(x.shape[graph.axis(x, axis) + 1], count) == 0 then return end
    local length = graph.length(x, axis) and b:const { graph.length(x, axis) }
        or b.Gather(b.Shape(x), { graph.axis(x, axis) or axis })
    local each = (length + (count - 1)) / count
    local lengths = lists.joined(lists.repeated(count - 1, each), { length - each * (count - 1) })
    call.inputs[2] = formulas.folded(b, b.Concat(lengths, { axis = 0 }))
end

local function sample_concat(rng, shape, given)
    local axis = given.axis or samples.axis_in(rng, #shape)
    local other = lists.copy(shape)
    if #shape > 0 then other[axis % #shape + 1] = rng:size() end
    return { axis = axis, inputs = { shape = other } }
end

local function sample_split(rng, shape, given)
    local axis = given.axis or samples.axis_in(rng, #shape)
    local left = shape[axis % math.max(#shape, 1) + 1] or 1
    local count = given.outputs
    count = count or rng:between(1, left)
    local lengths = rng.list(count, function(index)
        local length = index == count and left or rng:between(1, left - count + index)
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
    Concat = {
        changes = { [4] = { up = function(call) call.attrs.axis = call.attrs.axis or 1 end } },
        sample = sample_concat, mend = mend_concat,
    },
    Split = {
        into = "Slice", lower = lower_split,
        changes = {
            [2] = { up = lengths_as_attribute }, [13] = { down = slice_if_computed }, [18] = { down = even_parts },
        },
        sample = sample_split, mend = mending.along_axis,
    },
}
