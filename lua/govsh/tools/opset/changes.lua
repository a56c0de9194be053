-- The changes of meaning between opsets. What merely moves between an attribute and an input, or comes with a default
-- that changes nothing, needs no entry: the builder writes each operator as its opset wants.

local decline = require("govsh.graph.builder.forms").decline
local graph = require "govsh.graph.queries"
local known = require("govsh.graph.formulas").known
local lists = require "govsh.base.lists"
local resize = require "govsh.tools.opset.resize"
local size = require "govsh.core.size"

---@class OpsetCall A node on its way to another opset, which a change edits.
---@field op string
---@field inputs any[] `false` where absent.
---@field attrs table<string, any> As written.
---@field node Node As it was, in the model before.
---@field wrap? fun(result: Value): Value What is done to the first result afterwards.

---@alias OpsetChange fun(call: OpsetCall, b: Builder)

---@class Boundary
---@field opset integer The first with the new meaning.
---@field up? OpsetChange
---@field down? OpsetChange

---@param value? Value|false
---@param what string
---@return Tensor
local function constant(value, what)
    return value and value.const or decline(what .. " is computed")
end

---@param call OpsetCall
local function axis_of(call)
    local x, axis = call.node.inputs[1] --[[@as Value]], call.node.attrs.axis
    local is_last = axis == -1 or axis + 1 == x.rank
    if x.shape and not is_last then is_last = size.product(x.shape, graph.axis(x, axis) + 2) == 1 end
    call.attrs.axis = axis
    return axis, is_last
end

---Up to opset 12 it works on all axes from its own on, and from 13 on that one alone.
---@type Boundary
local SOFTMAX = {
    opset = 13,
    up = function(call, b)
        local x, axis, is_last = call.inputs[1], axis_of(call)
        if is_last then return end
        call.inputs[1], call.attrs.axis = b.Flatten(x, { axis = axis }), 1
        function call.wrap(y) return b.Reshape(y, b.Shape(x), { allowzero = b.opset >= 14 and 1 or nil }) end
    end,
    down = function(call, b)
        local axis, is_last = axis_of(call)
        if is_last then return end
        local rank, perm = known(call.node.inputs[1].rank, "the rank"), {}
        for i = 1, rank do perm[i] = i - 1 end
        perm[axis % rank + 1], perm[rank] = rank - 1, axis % rank
        call.inputs[1], call.attrs.axis = b.Transpose(call.inputs[1], { perm = perm }), rank - 1
        function call.wrap(y) return b.Transpose(y, { perm = perm }) end
    end,
}

---@param opset integer
---@return Boundary
local function empty_axes(opset)
    return {
        opset = opset,
        down = function(call)
            local is_empty = not call.inputs[2] or constant(call.inputs[2], "the list of axes").count == 0
            local does_nothing = is_empty and call.attrs.noop_with_empty_axes == 1
            if does_nothing and (call.op:find "L" or call.op == "ReduceSumSquare") then decline "it reduces no axis" end
            if is_empty then call.inputs[2] = nil end
            call.attrs.noop_with_empty_axes = nil
            if does_nothing then call.op, call.attrs = "Identity", {} end
        end,
    }
end

---@param attribute string
---@param names table<string, string>
---@return OpsetChange
local function renamed(attribute, names)
    return function(call) call.attrs[attribute] = names[call.attrs[attribute]] or call.attrs[attribute] end
end

---A size that turns out to be zero would be read as "copy", so only empty tensors can tell the two apart.
---@param call OpsetCall
local function forbid_zero(call)
    local x, target = table.unpack(call.node.inputs --[=[@as Value[]]=])
    if call.attrs.allowzero == 1 and not target.elements and x.shape and size.product(x.shape) == 0 then
        decline "it reshapes an empty tensor"
    end
    for axis, length in ipairs(call.attrs.allowzero == 1 and target.elements or {}) do
        if length == 0 and graph.length(x, axis - 1) ~= 0 then decline "it reshapes to a length of zero" end
    end
    call.attrs.allowzero = nil
end

---@param call OpsetCall
local function even_parts(call)
    local count, x = call.attrs.num_outputs, call.node.inputs[1] --[[@as Value]]
    call.attrs.num_outputs = nil
    local length = count and known(x.shape, "the shape")[graph.axis(x, call.node.attrs.axis) + 1]
    if not length or size.mod(length, count) == 0 then return end
    local each = -(-known(math.type(length) and length, "the length that it cuts") // count)
    call.attrs.split = lists.repeated(count, each)
    call.attrs.split[count] = length - each * (count - 1)
end

---@param call OpsetCall
---@param b Builder
local function pad_all_axes(call, b)
    if not call.inputs[4] then return end
    local rank, axes = known(call.node.inputs[1].rank, "the rank"), constant(call.inputs[4], "the list of axes"):list()
    local places = lists.repeated(2 * rank, 2 * #axes)
    for i, axis in ipairs(axes) do places[axis % rank + 1], places[axis % rank + rank + 1] = i - 1, #axes + i - 1 end
    local pads = b.Gather(b.Concat(call.inputs[2], b:const { 0 }, { axis = 0 }), places)
    local folded = b:fold(pads)
    call.inputs[2], call.inputs[4] = folded and b:const(folded) or pads, nil
    if folded then b.model:prune(pads) end
end

---@type Boundary
local PER_AXIS = {
    opset = 13,
    down = function(call)
        if size.product(known(call.node.inputs[2].shape, "the scale's shape")) ~= 1 then
            decline "a scale for each channel needs opset 13"
        end
        call.attrs.axis = nil
    end,
}

---@type Boundary
local BROADCASTS = {
    opset = 8,
    down = function(call)
        for _, input in ipairs(call.node.inputs --[=[@as Value[]]=]) do
            if not size.same_shape(input.shape, call.node.inputs[1].shape) then decline "broadcasting needs opset 8" end
        end
    end,
}

---Older opsets' shape inference also counts a last window that would start in the padding, which no runtime computes.
---@type Boundary
local LAST_WINDOW = {
    opset = 22,
    down = function(call)
        local attrs, x, y = call.attrs, call.node.inputs[1] --[[@as Value]], call.node.outputs[1] --[[@as Value]]
        local pads, count = attrs.pads or {}, #attrs.kernel_shape
        for i, kernel in ipairs(attrs.ceil_mode == 1 and attrs.kernel_shape or {}) do
            local length = graph.length(x, i + 1)
            local span = (kernel - 1) * (attrs.dilations and attrs.dilations[i] or 1) + 1
            local room = length and length + (pads[i] or 0) + (pads[i + count] or 0) - span
            if not room or room // (attrs.strides and attrs.strides[i] or 1) + 1 ~= graph.length(y, i + 1) then
                return
            end
        end
        if attrs.ceil_mode == 1 then attrs.ceil_mode = nil end
    end,
}

---@param reason string
---@return OpsetChange
local function refuse(reason)
    return function() decline(reason) end
end

---@type Boundary
local SCATTER = {
    opset = 11,
    up = function(call) call.op = "ScatterElements" end,
    down = function(call)
        if (call.attrs.reduction or "none") ~= "none" then decline "a reduction needs opset 16" end
        call.op, call.attrs.reduction = "Scatter", nil
    end,
}

---@type table<string, Boundary[]> By operator, oldest first.
local changes = {
    Softmax = { SOFTMAX }, LogSoftmax = { SOFTMAX }, Hardmax = { SOFTMAX },
    Max = { BROADCASTS }, Min = { BROADCASTS }, Sum = { BROADCASTS }, Mean = { BROADCASTS },
    MaxPool = { LAST_WINDOW }, AveragePool = { LAST_WINDOW }, LpPool = { LAST_WINDOW },
    Resize = resize, Upsample = resize, Scatter = { SCATTER }, ScatterElements = { SCATTER },
    QuantizeLinear = { PER_AXIS }, DequantizeLinear = { PER_AXIS },
    Reshape = { { opset = 14, down = forbid_zero } },
    Split = { { opset = 18, down = even_parts } },
    Pad = { { opset = 18, down = pad_all_axes } },
    Scan = { { opset = 9, up = refuse "its batch axis is gone from opset 9",
        down = refuse "it would need a batch axis" } },
    Clip = { {
        opset = 11,
        -- The upper bound has the last word, but the older operator refuses bounds that cross.
        down = function(call)
            local low, high = graph.scalar(call.inputs[2]), graph.scalar(call.inputs[3])
            if low and high and low > high then call.inputs[2] = call.inputs[3] end
        end,
    } },
    Gemm = { { opset = 11, down = function(call) call.inputs[3] = call.inputs[3] or 0 end } },
    Slice = { {
        opset = 10,
        down = function(call)
            if call.inputs[5] and constant(call.inputs[5], "the list of steps"):uniform() == 1 then
                call.inputs[5] = nil
            end
        end,
    } },
    Shape = { {
        opset = 15,
        down = function(call, b)
            local first, stop = call.attrs.start or 0, call.attrs["end"]
            call.attrs.start, call.attrs["end"] = nil, nil
            if first == 0 and not stop then return end
            function call.wrap(shape)
                return b.Slice(shape, { starts = { first }, ends = { stop or math.maxinteger } })
            end
        end,
    } },
    Dropout = { {
        opset = 12,
        down = function(call)
            if call.inputs[3] and graph.scalar(call.inputs[3]) ~= false then decline "training mode needs opset 12" end
            call.inputs, call.attrs.seed = { call.inputs[1] }, nil
        end,
    } },
    Constant = { {
        opset = 12,
        down = function(call)
            if not call.attrs.value then call.attrs = { value = known(call.node.outputs[1].const, "its value") } end
        end,
    } },
    OneHot = { {
        opset = 11,
        up = function(call, b)
            local indices, depth = table.unpack(call.inputs)
            local is_negative = b.Less(indices, 0)
            local out_of_range = b.Cast(depth, { to = known(indices.dtype, "the type") })
            call.inputs[1] = b.Where(is_negative, out_of_range, indices)
        end,
        down = function(call, b)
            local indices, depth = table.unpack(call.inputs)
            local wrapped = indices + b.Cast(depth, { to = known(indices.dtype, "the type") })
            call.inputs[1] = b.Where(b.Less(indices, 0), wrapped, indices)
        end,
    } },
    BatchNormalization = { {
        opset = 14,
        up = function(call)
            if #call.node.outputs > 3 then decline "its saved mean and variance are gone from opset 14" end
            call.attrs.training_mode = #call.node.outputs > 1 and 1 or nil
        end,
    } },
    RoiAlign = { {
        opset = 16,
        up = function(call) call.attrs.coordinate_transformation_mode = "output_half_pixel" end,
        down = function(call)
            if call.attrs.coordinate_transformation_mode ~= "output_half_pixel" then
                decline "half_pixel needs opset 16"
            end
            call.attrs.coordinate_transformation_mode = nil
        end,
    } },
    GridSample = { {
        opset = 20,
        up = renamed("mode", { bilinear = "linear", bicubic = "cubic" }),
        down = renamed("mode", { linear = "bilinear", cubic = "bicubic" }),
    } },
    DFT = { {
        opset = 20,
        up = function(call, b)
            call.inputs[2] = call.inputs[2] or false
            call.inputs[3] = b:const(call.node.attrs.axis)
            call.attrs.axis = nil
        end,
        down = function(call)
            call.attrs.axis = call.inputs[3] and constant(call.inputs[3], "the axis"):item() or -2
            call.inputs[3] = nil
        end,
    } },
    GroupNormalization = { {
        opset = 21,
        up = function(call, b)
            local channels = known(graph.length(call.node.inputs[1], 1), "the number of channels")
            local members = channels // call.attrs.num_groups
            for port = 2, 3 do
                call.inputs[port] = b.Reshape(b.Expand(b.Reshape(call.inputs[port], { -1, 1 }), { 1, members }), { -1 })
            end
        end,
    } },
    ReduceSum = { empty_axes(13) },
}

for kind in ("L1 L2 LogSum LogSumExp Max Mean Min Prod SumSquare"):gmatch "%S+" do
    changes["Reduce" .. kind] = { empty_axes(18) }
end

return changes
