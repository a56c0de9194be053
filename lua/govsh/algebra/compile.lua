-- Turns an expression into ordinary nodes, so that the interpreter, the rules and the prover serve it too.

local cells = require "govsh.algebra.cells"
local dimensions = require "govsh.algebra.dimensions"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local peek = require "govsh.algebra.peek"
local reduce = require "govsh.algebra.reduce"

local with_mask = cells.with_mask

local OPERATORS = {
    maximum = "Max", minimum = "Min", lt = "Less", gt = "Greater", eq = "Equal", ne = "Equal", isnan = "IsNaN",
    le = "LessOrEqual", ge = "GreaterOrEqual", both = "And", either = "Or", negate = "Not",
}

---@type table<string, fun(compiler: Compiler, node: Expression): Cells>
local primitives = {}

---A cell can be missing only where there is a label for it to lack; elsewhere it is 0.
---@param compiler Compiler
---@param node Expression
---@return Cells
local function compile(compiler, node)
    if compiler.done[node] then return compiler.done[node] end
    local result, has_labels = primitives[node.kind](compiler, node), false
    for _, dimension in ipairs(node.dims) do has_labels = has_labels or dimension.labels ~= nil end
    compiler.done[node] = result.mask and not has_labels and cells.filled(compiler.b, result, 0) or result
    return compiler.done[node]
end

---An operand with the labels of the result, and in a cell type.
---@param compiler Compiler
---@param arg Expression
---@param dims Dimension[]
---@param cell? string
---@return Cells
local function operand(compiler, arg, dims, cell)
    if arg.kind == "number" then
        return cells.scalar(compiler.b, arg.detail == true and 1 or arg.detail or 0, cell or arg.cell)
    end
    local aligned = cells.aligned(compiler.b, compile(compiler, arg), arg.dims, dims)
    return with_mask(reduce.cast(compiler.b, aligned, cell or arg.cell), aligned.mask)
end

function primitives.number(compiler, node)
    return operand(compiler, node, {})
end

---@param b Builder
---@param node Expression
---@param value Value With an axis for each of its dimensions.
---@param mask? Tensor
---@return Cells
local function stored(b, node, value, mask)
    local names = dimensions.names(node.dims)
    return { value = value, labels = names, mask = mask and { value = b:const(mask), labels = names } }
end

function primitives.constant(compiler, node)
    return stored(compiler.b, node, compiler.b:const(node.detail.cells), node.detail.mask)
end

function primitives.parameter(compiler, node)
    return stored(compiler.b, node, compiler.bound[node])
end

function primitives.index(compiler, node)
    return stored(compiler.b, node, compiler.b.Range(0, cells.length(compiler, node.dims[1]), 1))
end

function primitives.apply(compiler, node)
    local b = compiler.b
    local name = node.detail.name
    local operands = {}
    local mask = nil
    for i, arg in ipairs(node.args) do
        operands[i] = operand(compiler, arg, node.dims, node.detail.cell)
        mask = cells.both(b, mask, operands[i].mask)
    end
    if name == "mod" and graph.is_float(operands[1].value) then
        local times = cells.combine(b, "Floor", cells.combine(b, "Div", operands[1], operands[2]))
        name = "sub"
        operands[2] = cells.combine(b, "Mul", times, operands[2])
    end
    local result = cells.combine(b, OPERATORS[name] or name:gsub("^.", string.upper), table.unpack(operands))
    return with_mask(name == "ne" and cells.combine(b, "Not", result) or result, mask)
end

function primitives.map(compiler, node)
    local result = operand(compiler, node.args[1], node.dims, node.cell)
    if node.kind == "lambda" then return result end
    for i = 2, #node.args do
        if compile(compiler, node.args[i]).mask then
            local mask = operand(compiler, node.args[i], node.dims).mask
            result = with_mask(result, cells.both(compiler.b, result.mask, mask))
        end
    end
    return result
end

primitives.join = primitives.map
primitives.lambda = primitives.map
primitives.cast = primitives.map

function primitives.merge(compiler, node)
    local b, sides = compiler.b, {}
    for i, arg in ipairs(node.args) do sides[i] = operand(compiler, arg, node.dims, node.cell) end
    local first, second, both = table.unpack(sides)
    if not both.mask then return both end
    local result = cells.choose(b, both.mask, both, first.mask and cells.choose(b, first.mask, first, second) or first)
    return with_mask(result, first.mask and second.mask and cells.combine(b, "Or", first.mask, second.mask))
end

primitives["if"] = function(compiler, node)
    local b, condition = compiler.b, operand(compiler, node.args[1], node.dims, "bool")
    local first = operand(compiler, node.args[2], node.dims, node.cell)
    local second = operand(compiler, node.args[3], node.dims, node.cell)
    local always = cells.scalar(b, true, "bool")
    local chosen = (first.mask or second.mask)
        and cells.choose(b, condition, first.mask or always, second.mask or always)
    return with_mask(cells.choose(b, condition, first, second), cells.both(b, condition.mask, chosen))
end

function primitives.reduce(compiler, node)
    local arg, left, right = node.args[1], reduce.factors(node)
    if left and right then
        local a = operand(compiler, left, arg.dims, node.cell)
        local b = operand(compiler, right, arg.dims, node.cell)
        local is_dense = not a.mask and not b.mask and #a.labels == #left.dims and #b.labels == #right.dims
        -- The product itself is left dead, and removed, unless an operand that the join ignores has missing cells.
        if is_dense and not compile(compiler, arg).mask then return reduce.product(compiler, node, a, b) end
    end
    return reduce.compile(compiler, node,
        operand(compiler, arg, arg.dims, node.detail.aggregate ~= "count" and node.cell or nil))
end

function primitives.concat(compiler, node)
    local b = compiler.b
    local name = node.detail.name
    local pieces = {}
    local mask = nil
    local masks, names = {}, dimensions.names(node.dims)
    for i, arg in ipairs(node.args) do
        local side, dims = operand(compiler, arg, node.dims, node.cell), {}
        for k, dimension in ipairs(node.dims) do
            dims[k] = dimension.name == name and node.detail.parts[i] or dimension
        end
        pieces[i] = cells.spread(compiler, side, dims).value
        masks[i] = side.mask
    end
    for i = 1, 2 do
        local own = masks[i]
        if own and lists.position(own.labels, name) then own = cells.take(b, own, name, b:const(0)) end
        mask = cells.both(b, mask, own)
    end
    return { value = b.Concat(pieces, { axis = lists.position(names, name) }), labels = names, mask = mask }
end

function primitives.rename(compiler, node)
    local function renamed(source)
        local labels = {}
        for i, label in ipairs(source.labels) do labels[i] = node.detail[label] or label end
        return { value = source.value, labels = labels }
    end
    local source = compile(compiler, node.args[1])
    return with_mask(renamed(source), source.mask and renamed(source.mask))
end

function primitives.create(compiler, node)
    local b, pieces = compiler.b, {}
    for i, arg in ipairs(node.args) do pieces[i] = b.Unsqueeze(operand(compiler, arg, {}, node.cell).value, { 0 }) end
    return stored(b, node, b.Reshape(b.Concat(pieces, { axis = 0 }), cells.shape(compiler, node.dims)), node.detail)
end

function primitives.peek(compiler, node)
    return peek(compiler, node, compile(compiler, node.args[1]), function(index)
        return operand(compiler, index, node.dims, "int64")
    end)
end

---@param b Builder
---@param node Expression
---@param bound table<Expression, Value> The value of each parameter.
---@param order? Dimension[] Of the result's axes; by default that of its type.
---@return Value value With 0 in the cells that are missing.
---@return Value? mask Of the same shape, if any may be.
return function(b, node, bound, order)
    local compiler = { b = b, bound = bound, done = {} }
    local result = compile(compiler, node)
    return cells.spread(compiler, cells.filled(b, result, 0), order or node.dims).value,
        result.mask and cells.spread(compiler, result.mask, order or node.dims).value
end
