-- The primitives, each of which checks its operands and works out the type of its result.

local dimensions = require "govsh.algebra.dimensions"
local expression = require "govsh.algebra.expression"
local format = require "govsh.base.format"
local kind_of = require("govsh.core.model").kind
local suggest = require "govsh.base.suggest"
local tensor = require "govsh.core.tensor"

local primitives = {}

local fail, new, of = dimensions.fail, expression.new, expression.of
local AGGREGATES = { sum = true, product = true, mean = true, count = true, min = true, max = true, median = true }

---@param cell any
---@return string
local function check_cell(cell)
    local traits = type(cell) == "string" and tensor.dtype(cell)
    return traits and traits.kind ~= "string" and traits.kind ~= "complex" and cell
        or fail("%s is not a type of cells, such as \"float\"", tostring(cell))
end

---@param dimension Dimension
---@param label any
---@return integer position From 0.
local function position_of(dimension, label)
    return dimensions.positions(dimension.labels)[label] or fail("the dimension '%s' has no label '%s'%s",
        dimension.name, tostring(label), suggest.hint(tostring(label), dimension.labels))
end

---Reads tables that nest as the dimensions do, by label or in order. Cells of labelled dimensions may be missing.
---@param dims Dimension[]
---@param cells any
---@return any[] flat With `false` for a missing one.
local function flatten(dims, cells)
    local flat = {}
    local function read(item, level)
        local dimension = dims[level]
        if not dimension then
            flat[#flat + 1] = item ~= nil and { item }
            return
        end
        local is_there = item ~= nil
        local is_plain_table = type(item) == "table" and not getmetatable(item)
        if is_there and not (is_plain_table and (dimension.labels or #item == dimension.size)) then
            fail("the cells do not nest as the dimension %s does", dimensions.text(dimension))
        end
        local is_by_label = is_there and dimension.labels and #item == 0
        for label in pairs(is_by_label and item or {}) do position_of(dimension, label) end
        if not math.type(dimension.size) then fail("'%s' needs a fixed size", dimension.name) end
        for i = 1, dimension.size do
            local key = is_by_label and dimension.labels[i] or i
            if is_there then read(item[key], level + 1) else read(nil, level + 1) end
        end
    end
    read(cells, 1)
    return flat
end

local function shape_of(dims)
    local shape = {}
    for i, dimension in ipairs(dims) do shape[i] = dimension.size end
    return shape
end

---@param dims Dimension[]
---@param flat any[]
---@return Tensor? mask Absent if every cell is there.
local function mask_of(dims, flat)
    local present, is_whole = {}, true
    for i, cell in ipairs(flat) do
        present[i] = cell ~= false
        is_whole = is_whole and present[i]
    end
    return not is_whole and tensor.new(present, "bool", shape_of(dims)) or nil
end

---@param specs any[]
---@param cells any A Tensor, or tables that nest as the dimensions do.
---@param cell? string
---@return Expression
function primitives.constant(specs, cells, cell)
    local is_tensor = kind_of(cells) == "tensor"
    local dims = dimensions.parse_all(specs, is_tensor and cells.shape or nil)
    local mask = nil
    if is_tensor then
        cells = cell and cells:cast(check_cell(cell)) or cells
    else
        local flat, elements = flatten(dims, cells), {}
        for i, item in ipairs(flat) do elements[i] = item and (item[1] == true and 1 or item[1] or 0) or 0 end
        cells = tensor.new(elements, check_cell(cell or "float"), shape_of(dims))
        mask = mask_of(dims, flat)
    end
    return new("constant", check_cell(cells.dtype), dims, {}, { cells = cells, mask = mask })
end

---@param name string
---@param specs any[]
---@param cell? string
---@param shape? Size[] For the sizes that `specs` leave out.
---@return Expression
function primitives.parameter(name, specs, cell, shape)
    local parameter = new("parameter", check_cell(cell or "float"), dimensions.parse_all(specs, shape), {}, name)
    for axis, dimension in ipairs(parameter.dims) do
        dimension.terms = { { parameter = parameter, axis = axis - 1 } }
    end
    return parameter
end

---A function may ignore an argument, but its result has that one's dimensions and cells all the same.
---@param scalar function
---@param args Expression[]
---@return Expression
local function over(scalar, args)
    local result = expression.trace(scalar, args)
    local all = { result, table.unpack(args) }
    return new(#args == 1 and "map" or "join", result.cell, expression.joined_dimensions(all), all)
end

---@param a Expression
---@param scalar fun(x: Expression): any
---@return Expression
function primitives.map(a, scalar)
    return over(scalar, { of(a) })
end

---@param a Expression
---@param b Expression
---@param scalar fun(x: Expression, y: Expression): any
---@return Expression
function primitives.join(a, b, scalar)
    return over(scalar, { of(a), of(b) })
end

---@param what string
---@param a Expression
---@param b Expression
local function require_same_names(what, a, b)
    local first, second = dimensions.names(a.dims), dimensions.names(b.dims)
    table.sort(first)
    table.sort(second)
    if table.concat(first, ",") ~= table.concat(second, ",") then
        fail("%s needs the same dimensions on both sides, not (%s) and (%s)", what, format.list(first),
            format.list(second))
    end
end

---@param a Expression
---@param b Expression
---@param scalar fun(x: Expression, y: Expression): any For the cells that both have.
---@return Expression
function primitives.merge(a, b, scalar)
    a = of(a)
    b = of(b)
    require_same_names("merge", a, b)
    local both = primitives.join(a, b, scalar)
    require_same_names("merge", a, both)
    return new("merge", expression.common_cell { a, b, both }, expression.joined_dimensions({ a, b }, true),
        { a, b, both })
end

---@param a Expression
---@param aggregate string
---@param ... string By default all dimensions.
---@return Expression
function primitives.reduce(a, aggregate, ...)
    a = of(a)
    if not AGGREGATES[aggregate] then
        fail("'%s' is none of %s", tostring(aggregate), format.list(format.keys(AGGREGATES)))
    end
    local names = select("#", ...) > 0 and { ... } or dimensions.names(a.dims)
    local reduced = {}
    for _, name in ipairs(names) do
        if reduced[name] then fail("the dimension '%s' occurs twice", name) end
        reduced[name] = dimensions.get(a.dims, name)
    end
    local needs = (aggregate == "mean" or aggregate == "median") and "float" or "number"
    local cell = aggregate == "count" and "int64" or expression.common_cell({ a }, needs)
    return new("reduce", cell, dimensions.without(a.dims, reduced), { a }, { aggregate = aggregate, names = names })
end

---@param a Expression
---@param b Expression
---@param name string A side that lacks this dimension counts as one long.
---@return Expression
function primitives.concat(a, b, name)
    a = of(a)
    b = of(b)
    local single = { name = dimensions.parse(name).name, size = 1 }
    local first = dimensions.find(a.dims, name) or single
    local second = dimensions.find(b.dims, name) or single
    if first.labels or second.labels then fail("concat needs an indexed dimension; for '%s', use merge", name) end
    local both = dimensions.end_to_end(first, second)
    local function with_both(dims)
        local list = {}
        for i, dimension in ipairs(dims) do list[i] = dimension.name == name and both or dimension end
        return list
    end
    local dims = dimensions.join { with_both(a.dims), with_both(b.dims), { both } }
    return new("concat", expression.common_cell { a, b }, dims, { a, b }, { name = name, parts = { first, second } })
end

---@param a Expression
---@param names table<string, string>|string From old names to new ones; or one old name.
---@param new_name? string
---@return Expression
function primitives.rename(a, names, new_name)
    names = type(names) == "table" and names or { [names] = new_name or fail "rename needs a new name" }
    for old in pairs(names) do dimensions.get(a.dims, old) end
    local dims = {}
    for i, dimension in ipairs(a.dims) do
        dims[i] = setmetatable({ name = dimensions.parse(names[dimension.name] or dimension.name).name },
            { __index = dimension })
    end
    return new("rename", a.cell, dimensions.distinct(dims), { a }, names)
end

---@param a Expression
---@param cell string
---@return Expression
function primitives.cast(a, cell)
    return new("cast", check_cell(cell), of(a).dims, { of(a) })
end

---@param specs any[]
---@param cells any Tables that nest as the dimensions do, of numbers and expressions without dimensions.
---@param cell? string
---@return Expression
function primitives.create(specs, cells, cell)
    local dims, args = dimensions.parse_all(specs), {}
    local flat = flatten(dims, cells)
    for i, item in ipairs(flat) do
        args[i] = of(item and item[1] or 0)
        if #args[i].dims > 0 then
            fail("a cell must have no dimensions, but one has %s", dimensions.text(args[i].dims[1]))
        end
    end
    if #args == 0 then return primitives.constant(specs, cells, cell) end
    return new("create", check_cell(cell or expression.common_cell(args, "float")), dims, args, mask_of(dims, flat))
end

---@param specs any[] A dimension of another expression may stand here too: `x:dim "row"`.
---@param scalar fun(...: Expression): any Gets the indices, from 0.
---@param cell? string
---@return Expression
function primitives.lambda(specs, scalar, cell)
    local indices, dims = {}, {}
    for i, spec in ipairs(specs) do
        dims[i] = type(spec) == "table" and spec.name and spec.size and spec or dimensions.parse_all { spec }[1]
        if dims[i].labels then fail("lambda needs indexed dimensions, and %s is labelled", dimensions.text(dims[i])) end
        if not math.type(dims[i].size) and not dims[i].terms then
            fail("nothing gives the size of %s; take the dimension from a parameter, with :dim",
                dimensions.text(dims[i]))
        end
        indices[i] = new("index", "int64", { dims[i] }, {})
    end
    local result = expression.trace(scalar, indices)
    local all = { result, table.unpack(indices) }
    return new("lambda", check_cell(cell or "float"), dimensions.join { dimensions.distinct(dims), result.dims }, all)
end

---@param dimension Dimension
---@param index any
---@return integer|Expression
local function read_index(dimension, index)
    if dimension.labels then return position_of(dimension, index) end
    if type(index) ~= "number" then return of(index) end
    local position = math.tointeger(index)
    if not position or position < 0 or math.type(dimension.size) and position >= dimension.size then
        fail("%s is no index of %s, which counts from 0", index, dimensions.text(dimension))
    end
    return math.type(dimension.size) and position or of(position)
end

---@param a Expression
---@param indices table<string, string|integer|Expression> Where a computed index is out of range, the cell is 0.
---@return Expression
function primitives.peek(a, indices)
    local args = { a }
    local picks = {}
    local lists = { dimensions.without(a.dims, indices) }
    for name in pairs(indices) do dimensions.get(a.dims, name) end
    for _, dimension in ipairs(a.dims) do
        local index = indices[dimension.name] ~= nil and read_index(dimension, indices[dimension.name])
        if index then picks[#picks + 1] = { dimension = dimension, index = index } end
        if type(index) == "table" then
            args[#args + 1] = index
            lists[#lists + 1] = index.dims
        end
    end
    return new("peek", a.cell, dimensions.join(lists), args, picks)
end

---@param condition any Any number but 0 is true.
---@param a any
---@param b any
---@return Expression
function primitives.where(condition, a, b)
    condition = of(condition)
    a = of(a)
    b = of(b)
    local dims = dimensions.join { expression.joined_dimensions({ a, b }, true), condition.dims }
    return new("if", expression.common_cell { a, b }, dims, { condition, a, b })
end

for aggregate in pairs(AGGREGATES) do
    primitives[aggregate] = function(a, ...) return primitives.reduce(a, aggregate, ...) end
end

return primitives
