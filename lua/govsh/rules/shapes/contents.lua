-- What is known of the elements of tensors whose sizes are symbolic: that they count along their axes, or are all one.

local ops = require "govsh.core.ops"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local views = require "govsh.rules.shapes.views"

local contents = {}

local DEEPEST, MOST_ELEMENTS = 8, 65536

---@class Grid Integers whose element at (i, j, ...) is offset + i * steps[1] + j * steps[2] + ...
---@field shape Size[]
---@field offset Size
---@field steps Size[] 0 on an axis of size 1.
---@field counters table<integer, Value> By axis: a Range from 0 that counts along it, where the model has one.

local function flat_grid(shape, offset)
    local grid = { shape = shape, offset = offset, steps = {}, counters = {} }
    for axis = 1, #shape do
        grid.steps[axis] = 0
    end
    return grid
end

local function grid_of_list(list, shape)
    -- Implied: an offset with `list[1] == "?"` equals no size, so nothing would follow from it.
    if not list[1] or list[1] == "?" then return nil end
    local grid, stride = flat_grid(shape, list[1]), 1
    for axis = #shape, 1, -1 do
        local step = shape[axis] > 1 and size.sub(list[stride + 1], list[1]) or 0
        for index = stride + 1, stride * shape[axis] do
            if not size.equal(size.add(list[index - stride], step), list[index]) then return nil end
        end
        grid.steps[axis] = step
        stride = stride * shape[axis]
    end
    return grid
end

---@param constant Tensor Of integers.
---@param place integer From 1, on its last axis.
---@return Grid?
function contents.column(constant, place)
    if constant.count > MOST_ELEMENTS then return nil end
    local column = ops.apply("Gather", { constant, tensor.new(place - 1) }, { attrs = { axis = -1 } })
    return grid_of_list(column:list(), column.shape)
end

---@param grid? Grid
---@param shape Size[]
---@return Grid? broadcast Absent if an axis that counts might be stretched from a size of 1.
function contents.broadcast(grid, shape)
    if not grid then return nil end
    local result, skipped = flat_grid(shape, grid.offset), #shape - #grid.shape
    for axis, step in ipairs(grid.steps) do
        if step ~= 0 and not size.equal(grid.shape[axis], shape[axis + skipped]) then return nil end
        result.steps[axis + skipped] = step
        result.counters[axis + skipped] = grid.counters[axis]
    end
    return result
end

---@param shape Size[]
---@return integer[] axes From 1: those whose size is not 1.
function contents.long_axes(shape)
    local axes = {}
    for axis, length in ipairs(shape) do
        axes[#axes + 1] = length ~= 1 and axis or nil
    end
    return axes
end

---@param grid? Grid
---@param shape Size[]
---@return Grid? viewed Absent unless the shapes differ only in axes of size 1.
function contents.view(grid, shape)
    if not grid then return nil end
    local from, to = contents.long_axes(grid.shape), contents.long_axes(shape)
    if #from ~= #to then return nil end
    local result = flat_grid(shape, grid.offset)
    for index, axis in ipairs(to) do
        if not size.equal(shape[axis], grid.shape[from[index]]) then return nil end
        result.steps[axis] = grid.steps[from[index]]
        result.counters[axis] = grid.counters[from[index]]
    end
    return result
end

local function is_flat(grid)
    for _, step in ipairs(grid.steps) do
        if step ~= 0 then return false end
    end
    return true
end

local function combine(op, a, b)
    if not a or not b then return nil end
    if op == "Mul" and not is_flat(b) then a, b = b, a end
    if op == "Mul" and not is_flat(b) then return nil end
    local apply = op == "Mul" and size.mul or op == "Add" and size.add or size.sub
    local result = flat_grid(a.shape, apply(a.offset, b.offset))
    for axis, step in ipairs(a.steps) do
        result.steps[axis] = apply(step, op == "Mul" and b.offset or b.steps[axis])
        result.counters[axis] = a.counters[axis] or b.counters[axis]
    end
    return result
end

local function grid_of_range(node, shape)
    local start, delta = node.inputs[1].elements, node.inputs[3].elements
    if not start or not delta then return nil end
    local counter = start[1] == 0 and delta[1] == 1 and node.outputs[1] or nil
    return { shape = shape, offset = start[1], steps = { shape[1] == 1 and 0 or delta[1] }, counters = { counter } }
end

---@param value Value
---@param depth? integer
---@return Grid?
function contents.grid(value, depth)
    local shape = value.dtype == "int64" and value.shape
    local node = views.producer(value)
    if not shape then return nil end
    local list = value.elements or value.is_constant and value.const.count <= MOST_ELEMENTS and value.const:list()
    if list then return grid_of_list(list, shape) end
    depth = (depth or 0) + 1
    if not node or depth > DEEPEST then return nil end
    local function operand(port) return contents.broadcast(contents.grid(node.inputs[port], depth), shape) end
    if node.op == "Range" then return grid_of_range(node, shape) end
    if node.op == "Expand" then return operand(1) end
    if node.op == "Add" or node.op == "Sub" or node.op == "Mul" then
        local first = operand(1)
        return first and combine(node.op, first, operand(2))
    end
    local source = views.source(value)
    return source and contents.view(contents.grid(source, depth), shape)
end

---The least and the greatest element, if there is any.
---@param grid Grid
---@return Size least
---@return Size most
local function bounds(grid)
    local least, most = grid.offset, grid.offset
    for axis, step in ipairs(grid.steps) do
        local span = size.mul(step, size.sub(grid.shape[axis], 1))
        least = size.at_most(0, step) and least or size.at_most(step, 0) and size.add(least, span) or "?"
        most = size.at_most(step, 0) and most or size.at_most(0, step) and size.add(most, span) or "?"
    end
    return least, most
end

-- For each comparison, the least and the greatest difference of its operands for which it holds.
local HOLDS = {
    Less = { nil, -1 }, LessOrEqual = { nil, 0 }, Greater = { 1 }, GreaterOrEqual = { 0 }, Equal = { 0, 0 },
}

local function decide(node, shape)
    local first = shape and contents.broadcast(contents.grid(node.inputs[1]), shape)
    local difference = first and combine("Sub", first, contents.broadcast(contents.grid(node.inputs[2]), shape))
    if not difference then return nil end
    local low, high, least, most = HOLDS[node.op][1], HOLDS[node.op][2], bounds(difference)
    if (not low or size.at_most(low, least)) and (not high or size.at_most(most, high)) then return tensor.new(true) end
    if low and size.less(most, low) or high and size.less(high, least) then return tensor.new(false) end
end

local function uniform_constant(constant)
    if constant.count > MOST_ELEMENTS or constant:uniform() == nil then return nil end
    return (ops.apply("Gather", { constant:reshape { constant.count }, tensor.new(0) }))
end

---@param node Node
---@return Value? input The one of whose elements all that it gives is made.
local function copied_input(node)
    if not node.traits.moves_elements or node.traits.fills then return nil end
    local only = nil
    for port, role in ipairs(node.roles) do
        if role == "data" and only then return nil end
        if role == "data" then only = node.inputs[port] end
    end
    return only or nil
end

---@param value Value
---@param depth? integer
---@return Tensor? scalar What every element is.
function contents.uniform(value, depth)
    if value.is_constant then return uniform_constant(value.const) end
    local node = (depth or 0) < DEEPEST and views.producer(value)
    if not node then return nil end
    if node.op == "ConstantOfShape" then return (node.attrs.value or tensor.new(0, "float")):reshape {} end
    if HOLDS[node.op] then return decide(node, value.shape) end
    local source = copied_input(node)
    return source and contents.uniform(source, (depth or 0) + 1) or nil
end

return contents
