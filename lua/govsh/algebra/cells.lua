-- Compiled expressions: values with named axes, and a mask where cells may be missing.

local dimensions = require "govsh.algebra.dimensions"
local formulas = require "govsh.graph.formulas"
local labelled = require "govsh.graph.labelled"
local lists = require "govsh.base.lists"

local cells = {}

---Nothing varies along a dimension that it has no axis for. Where its mask is false, what it holds means nothing.
---@alias Cells Labelled

---@class Compiler
---@field b Builder
---@field bound table<Expression, Value> The value of each parameter.
---@field done table<Expression, Cells>

---@param compiler Compiler
---@param dimension Dimension
---@return Value length An int64 scalar.
function cells.length(compiler, dimension)
    if math.type(dimension.size) then return compiler.b:const(dimension.size) end
    ---@type any A number, until a length is added to it.
    local total = (dimension.base or 0) ~= 0 and dimension.base or nil
    for _, term in ipairs(dimension.terms) do
        local length = formulas.length(compiler.b, compiler.bound[term.parameter], term.axis)
        total = total and total + length or length
    end
    return total
end

---@param compiler Compiler
---@param dims Dimension[]
---@param first? integer A size to put in front.
---@return Value shape
function cells.shape(compiler, dims, first)
    ---@type Size[]
    local numbers = { first }
    local pieces = { first and compiler.b:const { first } }
    local b = compiler.b
    for _, dimension in ipairs(dims) do numbers[#numbers + 1] = math.type(dimension.size) and dimension.size or nil end
    if #numbers == #dims + (first and 1 or 0) then return b:const(numbers, "int64", { #numbers }) end
    for _, dimension in ipairs(dims) do pieces[#pieces + 1] = b.Unsqueeze(cells.length(compiler, dimension), { 0 }) end
    return b.Concat(pieces, { axis = 0 })
end

---@param source Labelled
---@param mask? Labelled
---@return Cells
function cells.with_mask(source, mask)
    return { value = source.value, labels = source.labels, mask = mask }
end

---Applies an elementwise operator to operands that broadcast by name.
---@param b Builder
---@param op string
---@param ... Labelled
---@return Labelled
function cells.combine(b, op, ...)
    local order, inputs = {}, {}
    for _, operand in ipairs { ... } do
        order = lists.joined(order, lists.filter(operand.labels, function(name)
            return not lists.position(order, name)
        end))
    end
    for i, operand in ipairs { ... } do
        local own = lists.copy(order)
        while own[1] and not lists.position(operand.labels, own[1]) do table.remove(own, 1) end
        inputs[i] = labelled.arranged(b, operand, own)
    end
    return { value = b:op(op, inputs), labels = order }
end

---@param b Builder
---@param element any
---@param cell string
---@return Labelled
function cells.scalar(b, element, cell)
    if cell == "bool" then element = element ~= 0 and element ~= false end
    return { value = b:const(element, cell), labels = {} }
end

---@param b Builder
---@param a? Labelled
---@param other? Labelled
---@return Labelled? both Absent stands for true everywhere.
function cells.both(b, a, other)
    return a and other and cells.combine(b, "And", a, other) or a or other
end

---Runtimes have no Where for booleans.
---@param b Builder
---@param condition Labelled
---@param a Labelled
---@param other Labelled
---@return Labelled
function cells.choose(b, condition, a, other)
    if a.value.dtype ~= "bool" then return cells.combine(b, "Where", condition, a, other) end
    local otherwise = cells.combine(b, "And", cells.combine(b, "Not", condition), other)
    return cells.combine(b, "Or", cells.combine(b, "And", condition, a), otherwise)
end

---@param b Builder
---@param source Cells
---@param filler any
---@return Labelled filled With that in place of the missing cells.
function cells.filled(b, source, filler)
    return source.mask and cells.choose(b, source.mask, source, cells.scalar(b, filler, source.value.dtype)) or source
end

---@param compiler Compiler
---@param source Labelled
---@param dims Dimension[]
---@return Labelled whole With exactly these axes, in this order.
function cells.spread(compiler, source, dims)
    local names = dimensions.names(dims)
    local value = labelled.arranged(compiler.b, source, names)
    return { value = #source.labels < #dims and compiler.b.Expand(value, cells.shape(compiler, dims)) or value,
        labels = names }
end

---@param b Builder
---@param source? Labelled
---@param name string
---@param indices Value|integer[] A scalar takes the axis away.
---@return Labelled?
function cells.take(b, source, name, indices)
    local axis = source and lists.position(source.labels, name)
    if not source or not axis then return source end
    local value = b.Gather(source.value, indices, { axis = axis })
    local is_gone = type(indices) ~= "table" and indices.rank == 0
    return { value = value, labels = lists.filter(source.labels, function(label)
        return label ~= name or not is_gone
    end) }
end

---@param b Builder
---@param source Cells
---@param own Dimension
---@param wanted Dimension
---@return Cells
local function relabel(b, source, own, wanted)
    local positions = dimensions.positions(own.labels)
    local indices = {}
    local present = {}
    local has_all = true
    for i, label in ipairs(wanted.labels) do
        indices[i] = positions[label] or 0
        present[i] = positions[label] ~= nil
        has_all = has_all and present[i]
    end
    local mask = not has_all and { value = b:const(present), labels = { own.name } } or nil
    if #own.labels == 0 and #wanted.labels > 0 then
        return { value = cells.scalar(b, 0, source.value.dtype).value, labels = {}, mask = mask }
    end
    local picks = b:const(indices, "int64", { #indices })
    local result = cells.take(b, source, own.name, picks) --[[@as Labelled]]
    return { value = result.value, labels = result.labels,
        mask = cells.both(b, cells.take(b, source.mask, own.name, picks), mask) }
end

---@param b Builder
---@param source Cells
---@param own Dimension[]
---@param wanted Dimension[]
---@return Cells aligned With the labels that `wanted` has, in their order.
function cells.aligned(b, source, own, wanted)
    for _, dimension in ipairs(own) do
        local other = dimension.labels and dimensions.find(wanted, dimension.name)
        if other and not lists.same(dimension.labels, other.labels) then
            source = relabel(b, source, dimension, other)
        end
    end
    return source
end

return cells
