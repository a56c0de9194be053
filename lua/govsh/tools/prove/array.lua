-- Tensors of scalars. Axes count from 0, as in ONNX.

local ops = require "govsh.core.ops"
local scalar = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"
local undecided = require "govsh.tools.prove.undecided"

local array = {}

---@class Array Its elements in row-major order. It has + - * /, which broadcast, also with numbers.
---@field [integer] Scalar
---@field shape integer[]
---@field dtype? string Of a value of the graph.
---@field known? Tensor Its elements, where no symbol has a part in them.
---@operator add(Array|Real): Array
---@operator sub(Array|Real): Array
---@operator mul(Array|Real): Array
---@operator div(Array|Real): Array
local Array = {}

---@param shape integer[]
---@return integer
function array.count(shape)
    local count = 1
    for _, length in ipairs(shape) do count = count * length end
    return count
end

---@param shape integer[]
---@param element fun(index: integer): Scalar From 1.
---@return Array
function array.new(shape, element)
    local made = { shape = shape }
    for index = 1, array.count(shape) do made[index] = element(index) end
    return setmetatable(made, Array)
end

---@param known Tensor
---@return Array
function array.of(known)
    local elements = known:list()
    local made = array.new(known.shape, function(index) return scalar.of(elements[index]) end)
    made.known = known
    return made
end

---@param x Array
---@return Tensor elements Gives up unless they are known.
function array.known(x)
    return x.known or undecided.raise "a size, an axis or an index depends on the inputs"
end

---@param shape integer[]
---@param strides integer[]
---@return integer[] offsets From 0, of each position in the shape.
function array.offsets(shape, strides)
    local offsets = { 0 }
    for axis, length in ipairs(shape) do
        local longer = {}
        for _, offset in ipairs(offsets) do
            for step = 0, length - 1 do longer[#longer + 1] = offset + step * strides[axis] end
        end
        offsets = longer
    end
    return offsets
end

---@param shape integer[]
---@param rank? integer Of what it is broadcast to.
---@return integer[] strides 0 along an axis of length 1.
function array.strides(shape, rank)
    local strides = {}
    local stride = 1
    local missing = (rank or #shape) - #shape
    for axis = missing + #shape, 1, -1 do
        local length = shape[axis - missing] or 1
        strides[axis] = length == 1 and 0 or stride
        stride = stride * length
    end
    return strides
end

---@param shapes integer[][]
---@return integer[]
function array.broadcast(shapes)
    local rank, result = 0, {}
    for _, shape in ipairs(shapes) do rank = math.max(rank, #shape) end
    for axis = 1, rank do
        result[axis] = 1
        for _, shape in ipairs(shapes) do
            local length = shape[axis - rank + #shape] or 1
            result[axis] = length ~= 1 and length or result[axis]
        end
    end
    return result
end

---@param combine fun(...: Scalar): Real
---@param ... Array|Real
---@return Array
function array.map(combine, ...)
    local operands = { ... }
    local shapes = {}
    local offsets = {}
    local items = {}
    for at, operand in ipairs(operands) do
        operands[at] = getmetatable(operand) == Array and operand or { scalar.of(operand --[[@as Real]]), shape = {} }
        shapes[at] = operands[at].shape
    end
    local shape = array.broadcast(shapes)
    for at, own in ipairs(shapes) do offsets[at] = array.offsets(shape, array.strides(own, #shape)) end
    return array.new(shape, function(index)
        for at, operand in ipairs(operands) do items[at] = operand[offsets[at][index] + 1] end
        return scalar.of(combine(table.unpack(items)))
    end)
end

function Array.__add(x, y) return array.map(function(a, b) return a + b end, x, y) end

function Array.__sub(x, y) return array.map(function(a, b) return a - b end, x, y) end

function Array.__mul(x, y) return array.map(function(a, b) return a * b end, x, y) end

function Array.__div(x, y) return array.map(function(a, b) return a / b end, x, y) end

---@param x Array
---@param shape integer[] One length may be -1.
---@return Array
function array.reshape(x, shape)
    local whole, count = {}, array.count(shape)
    for axis, length in ipairs(shape) do whole[axis] = length == -1 and #x // -count or length end
    return array.new(whole, function(index) return x[index] end)
end

---@param x Array
---@param axes integer[]
---@param combine fun(group: Scalar[]): Scalar
---@return Array reduced With those axes at length 1.
function array.reduce(x, axes, combine)
    local rank, strides = #x.shape, array.strides(x.shape)
    local outer, inner = table.move(x.shape, 1, rank, 1, {}), {}
    for axis = 1, rank do inner[axis] = 1 end
    for _, axis in ipairs(axes) do
        outer[axis % rank + 1] = 1
        inner[axis % rank + 1] = x.shape[axis % rank + 1]
    end
    local starts, steps = array.offsets(outer, strides), array.offsets(inner, strides)
    return array.new(outer, function(index)
        local group = {}
        for at, step in ipairs(steps) do group[at] = x[starts[index] + step + 1] end
        return combine(group)
    end)
end

---@param x Array
---@param first integer
---@return integer[] axes That one and all after it.
function array.axes_from(x, first)
    local axes = {}
    for axis = first < 0 and first + #x.shape or first, #x.shape - 1 do axes[#axes + 1] = axis end
    return axes
end

---Runs an operator that only moves elements, in the interpreter, over the numbers of the elements.
---@param op string
---@param inputs (Array|Tensor|false)[] Arrays are the data, and tensors say how to move it.
---@param options? table As for `ops.apply`.
---@return Array ...
function array.move(op, inputs, options)
    local elements, numbered = { [0] = scalar.of(0) }, {}
    for port, input in ipairs(inputs) do
        numbered[port] = input
        if getmetatable(input) == Array then
            local numbers, first = {}, #elements
            ---@cast input Array
            for index, element in ipairs(input) do
                numbers[index] = first + index
                elements[first + index] = element
            end
            numbered[port] = tensor.new(numbers, "int64", input.shape)
        end
    end
    ---@type any[]
    local results = { pcall(ops.apply, op, numbered, options) }
    if not table.remove(results, 1) then undecided.raise("the prover does not know this form of %s", op) end
    for port, result in ipairs(results) do
        local numbers = result:list()
        results[port] = array.new(result.shape, function(index) return elements[numbers[index]] end)
    end
    return table.unpack(results)
end

---@type fun(x: Array, perm: integer[]): Array
function array.transpose(x, perm) return (array.move("Transpose", { x }, { attrs = { perm = perm } })) end

---@type fun(parts: Array[], axis: integer): Array
function array.concat(parts, axis) return (array.move("Concat", parts, { attrs = { axis = axis } })) end

---@type fun(x: Array, axis: integer, first: integer, count: integer): Array
function array.slice(x, axis, first, count)
    return (array.move("Slice", { x, tensor.new { first }, tensor.new { first + count }, tensor.new { axis } }))
end

---@type fun(x: Array, indices: Tensor): Array
function array.rows(x, indices) return (array.move("Gather", { x, indices })) end

---A vector with an element for each position on one axis, shaped to broadcast with a tensor of that rank.
---@type fun(vector: Array, axis: integer, rank: integer): Array
function array.along(vector, axis, rank)
    if #vector == 1 then return array.reshape(vector, {}) end
    local shape = { #vector }
    for at = 2, rank - axis % rank do shape[at] = 1 end
    return array.reshape(vector, shape)
end

return array
