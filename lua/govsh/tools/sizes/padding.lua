-- Tells a fixed padding before a stride from TensorFlow's "same", which was worked out for the old size.
--
-- At a size that the stride does not divide, both may be even: a window of 3 with a stride of 2 gets 1 and 1 at any odd
-- size. A model pads in one way throughout, so one window that "same" would have padded otherwise clears all of them.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local padding = {}

---@class PaddedAxis One axis along which a window strides.
---@field length Size Before it is padded.
---@field padding Size At both ends together.
---@field extent integer Of the window.
---@field stride integer

---What a Pad before the node adds to an axis, from 1.
---@return Size? amount Absent if it is not known.
local function padded_before(node, axis)
    local pad = graph.made_by(node.inputs[1], "Pad")
    if not pad then return 0 end
    local from, to = pad.inputs[1].shape, node.inputs[1].shape
    return from and to and size.sub(to[axis], from[axis])
end

---A transposed convolution has the same attributes, and enlarges.
---@param job Mending
---@param node Node
---@return boolean
local function slides_window(job, node)
    if not (node.attrs.strides and node.outputs[1]) then return false end
    local _, from = job:freed(node.inputs[1])
    local _, to = job:freed(node.outputs[1])
    return #from > 2 and #from == #to and not lists.filter(lists.range(3, #to + 1), function(axis)
        return size.less(from[axis], to[axis])
    end)[1]
end

---@param node Node
---@return PaddedAxis[]
local function strided_axes(node)
    local attrs, axes = node.attrs, {}
    local shape = assert(node.inputs[1].shape)
    local weights = lists.filter({ table.unpack(node.inputs, 2) }, function(input)
        return input and input.rank == #shape
    end)[1]
    local window = attrs.kernel_shape or weights and { table.unpack(weights.shape, 3) }
    local strides = window and attrs.strides or {}
    for index, stride in ipairs(strides) do
        local added = stride > 1 and math.type(window[index]) and padded_before(node, index + 2)
        if added then
            local own = attrs.pads and attrs.pads[index] + attrs.pads[index + #strides] or 0
            table.insert(axes, {
                length = size.sub(shape[index + 2], added), padding = size.add(added, own), stride = stride,
                extent = (window[index] - 1) * (attrs.dilations and attrs.dilations[index] or 1) + 1,
            })
        end
    end
    return axes
end

---@param job LengthMending
---@param axis PaddedAxis Its padding is a number.
---@return boolean
local function is_as_same(job, axis)
    local old = job:old(axis.length)
    return math.type(old) ~= nil and axis.padding == axis.extent - 1 - (old - 1) % axis.stride
end

---@param job LengthMending
---@param axis PaddedAxis
---@return boolean
local function leaves_odd_remainder(job, axis)
    local old = job:old(axis.length) --[[@as integer]]
    local change = size.sub(size.substitute(axis.length, job.targets), old)
    return old % axis.stride ~= 0 and size.mod(change, axis.stride) ~= 0
end

---@param job LengthMending It has been through the graph.
---@return Node? node The first whose padding could be either, where that matters at the new sizes.
---@return Size? old The size that it pads.
function padding.first_in_doubt(job)
    local first, old
    for _, node in ipairs(job.b.model.nodes) do
        local padded = lists.filter(slides_window(job, node) and strided_axes(node) or {}, function(axis)
            return math.type(axis.padding) and axis.padding > 0
        end)
        for _, axis in ipairs(padded) do
            if node.attrs.ceil_mode == 1 or not is_as_same(job, axis) then return nil end
            if not first and leaves_odd_remainder(job, axis) then
                first = node
                old = job:old(axis.length)
            end
        end
    end
    return first, old
end

return padding
