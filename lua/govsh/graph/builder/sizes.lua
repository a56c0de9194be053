-- Sizes as values: numbers become constants, and symbolic sizes are read from a value that has them.

local forms = require "govsh.graph.builder.forms"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local sizes = {}

---@param elements any
---@return boolean
function sizes.are_symbolic(elements)
    if type(elements) ~= "table" then return type(elements) == "string" end
    return lists.filter(elements, function(item) return type(item) == "string" end)[1] ~= nil
end

---What the match reads comes before all that it replaces, so reading it again makes no cycle and keeps no node alive.
---@param b Builder
---@return Value[]
local function sources_of(b)
    local match, sources, inner = rawget(b, "match"), {}, {}
    local nodes = match and match.nodes or { rawget(b, "near") }
    for _, node in ipairs(nodes) do
        for _, input in ipairs(node.exists and node.inputs or {}) do
            if input then table.insert(lists.position(nodes, input.producer) and inner or sources, input) end
        end
    end
    local graph = b.graph
    while graph do
        sources = lists.joined(sources, graph.inputs)
        graph = graph.parent
    end
    return lists.joined(sources, lists.filter(inner, function(value)
        return not lists.position(match and match.outputs or {}, value)
    end))
end

---@class SizeReader
---@field b Builder
---@field sources Value[]
---@field shapes table<Value, Value> The Shape of each source that was needed.

---@return Value? source
---@return integer? axis From 0.
local function find(reader, wanted)
    for _, source in ipairs(reader.sources) do
        for axis, length in ipairs(source.shape or {}) do
            if size.equal(length, wanted) then return source, axis - 1 end
        end
    end
end

local function read(reader, source, axes)
    reader.shapes[source] = reader.shapes[source] or reader.b.Shape(source)
    return reader.b.Gather(reader.shapes[source], axes)
end

local function held(reader, wanted)
    for _, source in ipairs(reader.sources) do
        local elements = source.dtype == "int64" and (source.rank or 2) <= 1 and source.elements
        local index = elements and lists.position(elements, wanted)
        if index and source.rank == 0 then return reader.b.Unsqueeze(source, { 0 }) end
        if index then return reader.b.Gather(source, { index }) end
    end
end

local compute

local function factor_of(reader, factor)
    local b = reader.b
    local source, axis = find(reader, factor)
    if source then return read(reader, source, { axis }) end
    local operation, first, second = size.operation(factor)
    if not operation then
        return held(reader, factor) or forms.decline(("no value here has the size %s"):format(factor))
    end
    local x, y = compute(reader, first), compute(reader, second)
    if operation == "div" then return (x - b.Mod(x, y)) / y end
    if operation == "broadcast" then return b.Where(b.Equal(x, 1), y, x) end
    return operation == "min" and b.Min(x, y) or b.Max(x, y)
end

---@return Value vector Of one element.
function compute(reader, wanted)
    if type(wanted) == "number" then return reader.b:const({ wanted }, "int64") end
    local source, axis = find(reader, wanted)
    if source then return read(reader, source, { axis }) end
    local sum
    for _, term in ipairs(size.terms(wanted) or forms.decline "a size is not known") do
        local product = (term.coefficient ~= 1 or #term == 0) and compute(reader, term.coefficient) or nil
        for _, factor in ipairs(term) do
            local value = factor_of(reader, factor)
            product = product and product * value or value
        end
        sum = sum and sum + product or product
    end
    return sum
end

---Numbers that follow each other make one constant, and axes of one value one Gather.
local function runs_of(reader, list)
    local runs = {}
    for _, item in ipairs(list) do
        local source, axis = nil, nil
        if type(item) == "string" then source, axis = find(reader, item) end
        local key = type(item) == "number" and "numbers" or source
        if not key or not runs[1] or runs[#runs].key ~= key then table.insert(runs, { key = key }) end
        table.insert(runs[#runs], axis or item)
    end
    return runs
end

local function normal(item)
    if type(item) == "number" then return item end
    local ok, parsed = pcall(size.parse, item)
    return ok and parsed or forms.decline(("%s is neither a number nor a size"):format(item))
end

---@param b Builder
---@param elements Size|Size[]
---@return Value value An int64 scalar or vector.
function sizes.value(b, elements)
    local reader = { b = b, sources = sources_of(b), shapes = {} }
    local list, pieces = {}, {}
    for index, item in ipairs(type(elements) == "table" and elements or { elements }) do list[index] = normal(item) end
    for index, run in ipairs(runs_of(reader, list)) do
        local items = lists.copy(run)
        pieces[index] = run.key == "numbers" and b:const(items, "int64") or run.key and read(reader, run.key, items)
            or compute(reader, run[1])
    end
    if type(elements) ~= "table" then return (b.Squeeze(pieces[1], { 0 })) end
    return pieces[2] and b.Concat(pieces, { axis = 0 }) or pieces[1]
end

return sizes
