-- Turns an expression into ordinary nodes, so that the interpreter, the rules and the prover serve it too.

local cells = require "govsh.algebra.cells"
local dimensions = require "govsh.algebra.dimensions"
local graph = require "govsh.rules.support.graph"
local lists = require "govsh.lists"
local reduce = require "govsh.algebra.reduce"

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

local function with_mask(source, mask)
    return { value = source.value, labels = source.labels, mask = mask }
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
    local b, name, operands, mask = compiler.b, node.detail.name, {}, nil
    for i, arg in ipairs(node.args) do
        operands[i] = operand(compiler, arg, node.dims, node.detail.cell)
        mask = cells.both(b, mask, operands[i].mask)
    end
    if name == "mod" and graph.is_float(operands[1].value) then
        local times = cells.combine(b, "Floor", cells.combine(b, "Div", operands[1], operands[2]))
        name, operands[2] = "sub", cells.combine(b, "Mul", times, operands[2])
    end
    local result = cells.combine(b, OPERATORS[name] or name:gsub("^.", string.upper), table.unpack(operands))
    return with_mask(name == "ne" and cells.combine(b, "Not", result) or result, mask)
end

function primitives.map(compiler, node)
    local result = operand(compiler, node.args[1], node.dims, node.cell)
    for i = 2, node.kind == "lambda" and 0 or #node.args do
        local has_mask = compile(compiler, node.args[i]).mask
        result = has_mask
            and with_mask(result, cells.both(compiler.b, result.mask, operand(compiler, node.args[i], node.dims).mask))
            or result
    end
    return result
end

primitives.join, primitives.lambda, primitives.cast = primitives.map, primitives.map, primitives.map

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
    local first, second = operand(compiler, node.args[2], node.dims, node.cell),
        operand(compiler, node.args[3], node.dims, node.cell)
    local always = cells.scalar(b, true, "bool")
    local chosen = (first.mask or second.mask)
        and cells.choose(b, condition, first.mask or always, second.mask or always)
    return with_mask(cells.choose(b, condition, first, second), cells.both(b, condition.mask, chosen))
end

function primitives.reduce(compiler, node)
    local arg, left, right = node.args[1], reduce.factors(node)
    if left and right then
        local a, b = operand(compiler, left, arg.dims, node.cell), operand(compiler, right, arg.dims, node.cell)
        local is_dense = not a.mask and not b.mask and #a.labels == #left.dims and #b.labels == #right.dims
        -- The product itself is left dead, and removed, unless an operand that the join ignores has missing cells.
        if is_dense and not compile(compiler, arg).mask then return reduce.product(compiler, node, a, b) end
    end
    return reduce.compile(compiler, node,
        operand(compiler, arg, arg.dims, node.detail.aggregate ~= "count" and node.cell or nil))
end

function primitives.concat(compiler, node)
    local b, name, pieces, mask = compiler.b, node.detail.name, {}, nil
    local masks, names = {}, dimensions.names(node.dims)
    for i, arg in ipairs(node.args) do
        local side, dims = operand(compiler, arg, node.dims, node.cell), {}
        for k, dimension in ipairs(node.dims) do
            dims[k] = dimension.name == name and node.detail.parts[i] or dimension
        end
        pieces[i], masks[i] = cells.spread(compiler, side, dims).value, side.mask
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

---The axes that computed indices bear on become one, which a Gather picks from.
---@param compiler Compiler
---@param source Labelled
---@param picks {dimension: Dimension, index: Labelled}[]
---@param free Dimension[]
---@return Labelled
local function gather(compiler, source, picks, free)
    local b, picked, flat = compiler.b, {}, nil
    for i, pick in ipairs(picks) do
        local length = { value = cells.length(compiler, pick.dimension), labels = {} }
        picked[i], flat = pick.dimension,
            flat and cells.combine(b, "Add", cells.combine(b, "Mul", flat, length), pick.index) or pick.index
    end
    local rows = cells.spread(compiler, source, lists.joined(picked, free)).value
    rows = #picked > 1 and b.Reshape(rows, cells.shape(compiler, free, -1)) or rows
    return { value = b.Gather(rows, flat.value), labels = lists.joined(flat.labels, dimensions.names(free)) }
end

---@param compiler Compiler
---@param pick {dimension: Dimension, index: Expression}
---@return Labelled index Held in range.
---@return Labelled is_in_range
---@return Labelled? mask
local function checked_index(compiler, pick, dims)
    local b, index = compiler.b, operand(compiler, pick.index, dims, "int64")
    local zero, length = cells.scalar(b, 0, "int64"), { value = cells.length(compiler, pick.dimension), labels = {} }
    local is_inside = cells.both(b, cells.combine(b, "Not", cells.combine(b, "Less", index, zero)),
        cells.combine(b, "Less", index, length)) --[[@as Labelled]]
    return cells.choose(b, is_inside, index, zero), is_inside, index.mask
end

function primitives.peek(compiler, node)
    local b, arg, picks, gone, is_inside, mask = compiler.b, node.args[1], {}, {}, nil, nil
    local source = compile(compiler, arg)
    for _, pick in ipairs(node.detail) do
        local name = pick.dimension.name
        gone[name] = true
        if math.type(pick.index) then
            local position = b:const(pick.index)
            source = with_mask(cells.take(b, source, name, position), cells.take(b, source.mask, name, position))
        else
            local index, fits, own_mask = checked_index(compiler, pick, node.dims)
            picks[#picks + 1] = { dimension = pick.dimension, index = index }
            is_inside, mask = cells.both(b, is_inside, fits), cells.both(b, mask, own_mask)
        end
    end
    local rest, free = dimensions.without(arg.dims, gone), {}
    source = cells.aligned(b, source, rest, node.dims)
    if #picks == 0 then return source end
    local varying = {}
    for _, pick in ipairs(picks) do varying = lists.joined(varying, pick.index.labels) end
    for _, own in ipairs(rest) do
        local dimension = dimensions.find(node.dims, own.name) --[[@as Dimension]]
        local positions = lists.position(varying, own.name) and b.Range(0, cells.length(compiler, dimension), 1)
        table.insert(positions and picks or free,
            positions and { dimension = dimension, index = { value = positions, labels = { own.name } } } or dimension)
    end
    ---@cast is_inside Labelled
    local found = cells.choose(b, is_inside, gather(compiler, source, picks, free), cells.scalar(b, 0, node.cell))
    return with_mask(found, cells.both(b, mask, source.mask and gather(compiler, source.mask, picks, free)))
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
