-- Operators that make a tensor from numbers or from a shape.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local range = require "govsh.core.range"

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

---@param call OpsetCall
---@param b Builder
local function range_by_positions(call, b)
    local start, limit, delta = table.unpack(call.inputs)
    local step = graph.is_integer(start) and graph.scalar(delta)
    if not step or step <= 0 then decline "Range needs opset 11, unless it counts up by a constant integer" end
    local function wide(x) return x.dtype == "int64" and x or b.Cast(x, { to = "int64" }) end
    local count = (wide(limit) - wide(start) + (step - 1)) / step
    local y = formulas.positions(b, b.Where(b.Less(count, 0), 0, count)) * step + wide(start)
    call.results = { start.dtype == "int64" and y or b.Cast(y, { to = start.dtype }) }
end

---From opset 27, Range takes floats of 16 bits, and counts in the type that it is told.
---@param call OpsetCall
---@param b Builder
local function count_in_stash_type(call, b)
    local dtype, stash = call.inputs[1].dtype, call.attrs.stash_type or 1
    call.attrs.stash_type = nil
    if dtype ~= "float16" and dtype ~= "bfloat16" then return end
    for port, input in ipairs(call.inputs) do call.inputs[port] = b.Cast(input, { to = stash }) end
    function call.wrap(result) return b.Cast(result, { to = dtype }) end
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

---@param node Node
local function wraps_too_early(node)
    return (node.graph.opsets[""] or 0) < 11 and (range.new(node.model):of(node.inputs[1] --[[@as Value]]).low or 0) < 0
        and "counts a negative index from the end, which came only with opset 11"
end

---@type table<string, OperatorEntry>
return {
    Constant = { changes = { [12] = { down = hold_tensor } } },
    ConstantOfShape = {
        into = "Expand", lower = lower_constant_of_shape, type_attribute = "value",
        sample_input = function(rng) return { elements = rng:shape(1, 3) } end,
    },
    Shape = { changes = { [15] = { down = slice_afterwards } } },
    Range = { changes = { [11] = { down = range_by_positions }, [27] = { down = count_in_stash_type } } },
    EyeLike = { type_attribute = "dtype" },
    OneHot = { negative_axis = true, changes = { [11] = NEGATIVE_INDICES }, disputed = wraps_too_early },
}
