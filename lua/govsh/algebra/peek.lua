-- Compiles `peek`.

local cells = require "govsh.algebra.cells"
local dimensions = require "govsh.algebra.dimensions"
local lists = require "govsh.base.lists"

---@class Pick
---@field dimension Dimension
---@field index Labelled

---The axes that computed indices bear on become one, which a Gather picks from.
---@param compiler Compiler
---@param source Labelled
---@param picks Pick[]
---@param free Dimension[]
---@return Labelled
local function gather(compiler, source, picks, free)
    local b, picked, flat = compiler.b, {}, nil
    for i, pick in ipairs(picks) do
        local length = { value = cells.length(compiler, pick.dimension), labels = {} }
        picked[i] = pick.dimension
        flat = flat and cells.combine(b, "Add", cells.combine(b, "Mul", flat, length), pick.index) or pick.index
    end
    local rows = cells.spread(compiler, source, lists.joined(picked, free)).value
    rows = #picked > 1 and b.Reshape(rows, cells.shape(compiler, free, -1)) or rows
    return { value = b.Gather(rows, flat.value), labels = lists.joined(flat.labels, dimensions.names(free)) }
end

---@param compiler Compiler
---@param dimension Dimension
---@param index Labelled
---@return Labelled index Held in range.
---@return Labelled is_in_range
local function checked_index(compiler, dimension, index)
    local b = compiler.b
    local zero = cells.scalar(b, 0, "int64")
    local length = { value = cells.length(compiler, dimension), labels = {} }
    local is_from_zero = cells.combine(b, "Not", cells.combine(b, "Less", index, zero))
    local is_inside = cells.combine(b, "And", is_from_zero, cells.combine(b, "Less", index, length))
    return cells.choose(b, is_inside, index, zero), is_inside
end

---A dimension that stays, and along which an index varies, is picked too: each position picks itself.
---@param compiler Compiler
---@param node Expression
---@param rest Dimension[] The operand's dimensions that stay.
---@param picks Pick[] It is added to.
---@return Dimension[] free The others that stay.
local function pick_shared(compiler, node, rest, picks)
    local varying, free = {}, {}
    for _, pick in ipairs(picks) do varying = lists.joined(varying, pick.index.labels) end
    for _, own in ipairs(rest) do
        local dimension = dimensions.find(node.dims, own.name) --[[@as Dimension]]
        if lists.position(varying, own.name) then
            local positions = compiler.b.Range(0, cells.length(compiler, dimension), 1)
            picks[#picks + 1] = { dimension = dimension, index = { value = positions, labels = { own.name } } }
        else
            free[#free + 1] = dimension
        end
    end
    return free
end

---@param compiler Compiler
---@param node Expression
---@param source Cells Its operand.
---@param compile_index fun(index: Expression): Cells
---@return Cells
return function(compiler, node, source, compile_index)
    local b, picks, gone = compiler.b, {}, {}
    local is_inside, mask
    for _, pick in ipairs(node.detail) do
        local name = pick.dimension.name
        gone[name] = true
        if math.type(pick.index) then
            local position = b:const(pick.index)
            local taken = cells.take(b, source, name, position) --[[@as Labelled]]
            source = cells.with_mask(taken, cells.take(b, source.mask, name, position))
        else
            local computed = compile_index(pick.index)
            local index, fits = checked_index(compiler, pick.dimension, computed)
            picks[#picks + 1] = { dimension = pick.dimension, index = index }
            is_inside = cells.both(b, is_inside, fits)
            mask = cells.both(b, mask, computed.mask)
        end
    end
    local rest = dimensions.without(node.args[1].dims, gone)
    source = cells.aligned(b, source, rest, node.dims)
    if not is_inside then return source end
    local free = pick_shared(compiler, node, rest, picks)
    local found = cells.choose(b, is_inside, gather(compiler, source, picks, free), cells.scalar(b, 0, node.cell))
    return cells.with_mask(found, cells.both(b, mask, source.mask and gather(compiler, source.mask, picks, free)))
end
