-- Compiles `reduce`.

local cells = require "govsh.algebra.cells"
local dimensions = require "govsh.algebra.dimensions"
local expression = require "govsh.algebra.expression"
local labelled = require "govsh.graph.labelled"
local lists = require "govsh.base.lists"
local tensor = require "govsh.core.tensor"

local reduce = {}

local OPERATORS = { sum = "ReduceSum", product = "ReduceProd", min = "ReduceMin", max = "ReduceMax" }

---@param b Builder
---@param op string
---@param source Labelled
---@param names string[]
---@return Labelled
local function along(b, op, source, names)
    local axes = {}
    for _, name in ipairs(names) do axes[#axes + 1] = lists.position(source.labels, name) end
    if #axes == 0 then return source end
    local labels = lists.filter(source.labels, function(label) return not lists.position(names, label) end)
    return { value = b:op(op, source.value, { axes = axes, keepdims = 0 }), labels = labels }
end

---@param b Builder
---@param source Labelled
---@param cell string
---@return Labelled
local function cast(b, source, cell)
    return source.value.dtype == cell and source
        or { value = b.Cast(source.value, { to = cell }), labels = source.labels }
end

---@param compiler Compiler
---@param mask? Labelled
---@param reduced Dimension[]
---@return Labelled count Of the cells that are there.
local function count_of(compiler, mask, reduced)
    local b = compiler.b
    local count = mask and along(b, "ReduceSum", cast(b, mask, "int64"), dimensions.names(reduced))
    for _, dimension in ipairs(reduced) do
        if not (mask and lists.position(mask.labels, dimension.name)) then
            local length = { value = cells.length(compiler, dimension), labels = {} }
            count = count and cells.combine(b, "Mul", count, length) or length
        end
    end
    return count or cells.scalar(b, 1, "int64")
end

---Missing cells sort to the end. As in NumPy, a NaN anywhere makes the median NaN.
---@param compiler Compiler
---@param source Cells
---@param kept Dimension[]
---@param reduced Dimension[]
---@param count Labelled
local function median(compiler, source, kept, reduced, count)
    local b, names, cell = compiler.b, dimensions.names(kept), source.value.dtype --[[@as string]]
    local all = cells.spread(compiler, cells.filled(b, source, math.huge), lists.joined(kept, reduced))
    local width = b.Unsqueeze(count_of(compiler, nil, reduced).value, { 0 })
    local rows = b.Reshape(all.value, b.Concat(cells.shape(compiler, kept), width, { axis = 0 }))
    local sorted = b.TopK(rows, width, { axis = #kept, largest = 0, outputs = 2 })
    local counts = b.Unsqueeze(cells.spread(compiler, count, kept).value, { #kept })
    local function at(index) return b.GatherElements(sorted, index, { axis = #kept }) * 0.5 end
    local middle = { value = b.Squeeze(at(b.Max(counts - 1, 0) / 2) + at(counts / 2), { #kept }), labels = names }
    local nans = along(b, "ReduceMax", cast(b, cells.combine(b, "IsNaN", all), cell), dimensions.names(reduced))
    return cells.choose(b, cast(b, nans, "bool"), cells.scalar(b, 0 / 0, cell), middle)
end

---@param aggregate string
---@param cell string
---@return number element What leaves the aggregate as it is.
local function identity(aggregate, cell)
    local traits = tensor.dtype(cell) --[[@as DTypeTraits]]
    if aggregate ~= "min" and aggregate ~= "max" then return aggregate == "product" and 1 or 0 end
    if traits.kind == "float" then return aggregate == "min" and math.huge or -math.huge end
    local limit = aggregate == "min" and traits.highest or traits.lowest
    return math.tointeger(limit) or math.maxinteger
end

---@param compiler Compiler
---@param node Expression
---@param source Cells Of the result's cell type, unless it is only counted.
---@param sum? Labelled Its sum, where that is known already.
---@return Cells
function reduce.compile(compiler, node, source, sum)
    local b = compiler.b
    local aggregate = node.detail.aggregate
    local names = node.detail.names
    local reduced = {}
    for i, name in ipairs(names) do reduced[i] = dimensions.find(node.args[1].dims, name) end
    local count = count_of(compiler, source.mask, reduced)
    local result
    local known_count = b:fold(count.value)
    local is_empty = known_count and known_count:uniform() == 0
    if is_empty then
        result = cells.scalar(b, 0, node.cell)
    elseif aggregate == "count" then
        result = count
    elseif aggregate == "median" then
        result = median(compiler, source, node.dims, reduced, count)
    else
        local whole = sum or cells.filled(b, source, identity(aggregate, node.cell))
        for _, dimension in ipairs(sum and {} or reduced) do
            if not lists.position(whole.labels, dimension.name) then
                whole = cells.spread(compiler, whole, node.args[1].dims)
            end
        end
        result = sum or along(b, OPERATORS[aggregate] or "ReduceSum", whole, names)
        if aggregate == "mean" then result = cells.combine(b, "Div", result, cast(b, count, node.cell)) end
    end
    local mask = (source.mask or is_empty) and cells.combine(b, "Greater", count, cells.scalar(b, 0, "int64")) or nil
    return { value = result.value, labels = result.labels, mask = mask }
end

---The factors of a product that is summed, if a matrix product can do both at once.
---@param node Expression
---@return Expression? left
---@return Expression? right
function reduce.factors(node)
    local product, aggregate = node.args[1], node.detail.aggregate
    while (product.kind == "join" or product.kind == "map") and #product.args[1].dims == #product.dims do
        product = product.args[1]
    end
    local is_product = product.kind == "apply" and product.detail.name == "mul" and expression.is_float(node.cell)
    if not is_product or (aggregate ~= "sum" and aggregate ~= "mean") then return nil end
    local left, right = table.unpack(product.args)
    for _, name in ipairs(node.detail.names) do
        if dimensions.find(left.dims, name) and dimensions.find(right.dims, name) then return left, right end
    end
end

---@param compiler Compiler
---@param node Expression
---@param left Labelled
---@param right Labelled
---@return Cells
function reduce.product(compiler, node, left, right)
    local sum = labelled.contracted(compiler.b, left, right, dimensions.names(node.dims))
    return reduce.compile(compiler, node, sum, sum)
end

reduce.cast = cast

return reduce
