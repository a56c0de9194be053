-- Operators that make a tensor from numbers or from a shape.

local formulas = require "govsh.graph.formulas"

local function lower_constant_of_shape(b, attrs, shape)
    return b.Expand(attrs.value and b:const(attrs.value, nil, {}) or b:const(0.0), shape)
end

---@param call OpsetCall
local function hold_tensor(call)
    if not call.attrs.value then call.attrs = { value = formulas.known(call.node.outputs[1].const, "its value") } end
end

---@param call OpsetCall
---@param b Builder
local function slice_afterwards(call, b)
    local first = call.attrs.start or 0
    local stop = call.attrs["end"]
    call.attrs.start = nil
    call.attrs["end"] = nil
    if first == 0 and not stop then return end
    function call.wrap(shape) return b.Slice(shape, { starts = { first }, ends = { stop or math.maxinteger } }) end
end

---@type OpsetChange
local NEGATIVE_INDICES = {
    up = function(call, b)
        local indices, depth = table.unpack(call.inputs)
        local out_of_range = b.Cast(depth, { to = formulas.known(indices.dtype, "the type") })
        call.inputs[1] = b.Where(b.Less(indices, 0), out_of_range, indices)
    end,
    down = function(call, b)
        local indices, depth = table.unpack(call.inputs)
        depth = b.Cast(depth, { to = formulas.known(indices.dtype, "the type") })
        -- onnxruntime would count what is still negative from the end once more.
        local wrapped = b.Where(b.Less(indices + depth, 0), depth, indices + depth)
        call.inputs[1] = b.Where(b.Less(indices, 0), wrapped, indices)
    end,
}

---@type table<string, OperatorEntry>
return {
    Constant = { changes = { [12] = { down = hold_tensor } } },
    ConstantOfShape = {
        into = "Expand", lower = lower_constant_of_shape, type_attribute = "value",
        sample_input = function(draw) return { elements = draw:shape(1, 3) } end,
    },
    Shape = { changes = { [15] = { down = slice_afterwards } } },
    EyeLike = { type_attribute = "dtype" },
    OneHot = { changes = { [11] = NEGATIVE_INDICES } },
}
