-- The methods of tensors that pick or rearrange elements. Positions and axes count from 1, and from -1 at the end.

local core = require "govsh.core.tensor"
local errors = require "govsh.base.errors"
local ops = require "govsh.core.ops"
local text = require "govsh.tensor.text"

local indexing = { methods = {} }
local methods = indexing.methods

local function from_front(position, size)
    return position < 0 and position + size + 1 or position
end

---@param tensor Tensor
---@param axis any
---@return integer axis As ONNX counts it.
function indexing.axis(tensor, axis)
    local counted = math.type(axis) == "integer" and from_front(axis, tensor.rank) or 0
    if counted < 1 or counted > tensor.rank then
        errors.raise("%s has no axis %s; axes count from 1, and from -1 at the end", text.type(tensor), tostring(axis))
    end
    return counted - 1
end

---@param tensor Tensor
---@return any result Its element if it has no axes, otherwise itself.
function indexing.unwrap(tensor)
    if tensor.rank == 0 then return tensor:item() end
    return tensor
end

local function position_on(tensor, axis, given)
    local size = tensor.shape[axis]
    local position = from_front(type(given) == "number" and math.tointeger(given) or 0, size)
    if position < 1 or position > size then
        errors.raise("%s has no position %s on axis %d, which runs from 1 to %d", text.type(tensor), tostring(given),
            axis, size)
    end
    return position
end

---The start, end and step that ONNX's Slice takes. As in string.sub, both ends are included and may lie outside.
local function bounds_of(range, size)
    local step = range[3] or 1
    if math.type(step) ~= "integer" or step == 0 then errors.raise "a slice's step is a whole number, and not 0" end
    local first = from_front(range[1] or (step > 0 and 1 or -1), size)
    local last = range[2] or (step > 0 and -1 or 1)
    last = from_front(last, size)
    if step > 0 then return math.max(first, 1) - 1, math.max(last, 0), step end
    if first < 1 then return 0, 0, 1 end
    return first - 1, last > 1 and last - 2 or -size - 1, step
end

---@param tensor Tensor
---@param ... integer|integer[] For each axis from the first: a position, or { first, last, step }.
---@return any
function methods.slice(tensor, ...)
    local picks = table.pack(...)
    local starts = {}
    local ends = {}
    local steps = {}
    if picks.n > tensor.rank then errors.raise("%s has too few axes for %d indices", text.type(tensor), picks.n) end
    if picks.n == 0 then return indexing.unwrap(tensor) end
    for axis = 1, picks.n do
        local pick = picks[axis]
        if type(pick) ~= "table" then pick = { position_on(tensor, axis, pick), pick } end
        starts[axis], ends[axis], steps[axis] = bounds_of(pick, tensor.shape[axis])
    end
    local function ints(list) return core.new(list, "int64") end
    local sliced = ops.apply("Slice", { tensor, ints(starts), ints(ends), false, ints(steps) })
    local shape = {}
    for axis, size in ipairs(sliced.shape) do
        if axis > picks.n or type(picks[axis]) == "table" then shape[#shape + 1] = size end
    end
    return indexing.unwrap(sliced:reshape(shape))
end

---What `tensor[key]` gives. Past the end it is nil, as for a list, so that ipairs walks a tensor.
---@param tensor Tensor
---@param key integer|(integer|integer[])[]
---@return any
function methods.index(tensor, key)
    if type(key) == "table" then return methods.slice(tensor, table.unpack(key)) end
    if type(key) == "number" and tensor.rank > 0 and key > tensor.shape[1] then return nil end
    if tensor.rank == 1 then return tensor:item(position_on(tensor, 1, key)) end
    return methods.slice(tensor, key)
end

---@param tensor Tensor
---@param order? integer[] By default the axes are reversed.
---@return Tensor
function methods.transpose(tensor, order)
    local perm = {}
    for index, axis in ipairs(order or {}) do
        perm[index] = indexing.axis(tensor, axis)
    end
    return ops.apply("Transpose", { tensor }, { attrs = order and { perm = perm } })
end

---@param tensor Tensor
---@return any elements In nested lists.
function methods.table(tensor)
    local elements = tensor:list()
    local shape = tensor.shape
    local taken = 0
    local function nest(axis)
        if axis > #shape then
            taken = taken + 1
            return elements[taken]
        end
        local list = {}
        for index = 1, shape[axis] do
            list[index] = nest(axis + 1)
        end
        return list
    end
    return nest(1)
end

return indexing
