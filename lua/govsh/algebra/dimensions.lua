-- The types of the algebra: lists of named dimensions.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local suggest = require "govsh.base.suggest"

local dimensions = {}

---@class Dimension
---@field name string
---@field size Size For a labelled one, the number of its labels.
---@field labels? string[]
---@field terms? {parameter: Expression, axis: integer}[] A size that varies is the sum of these axes and `base`.
---@field base? integer

---Raises an error at the user's line.
---@param message string
---@return any never
function dimensions.fail(message, ...)
    message = message:format(...)
    error((errors.user_place(message) or "") .. message, 0)
end

---@param dimension Dimension
---@return string text "row[3]" or "class{cat,dog}"
function dimensions.text(dimension)
    if not dimension.labels then return ("%s[%s]"):format(dimension.name, dimension.size) end
    return ("%s{%s}"):format(dimension.name, (format.list(dimension.labels, 4):gsub(", ", ",")))
end

---@param dims Dimension[]
---@return string[]
function dimensions.names(dims)
    local names = {}
    for i, dimension in ipairs(dims) do names[i] = dimension.name end
    return names
end

---@param dims Dimension[]
---@param name string
---@return Dimension?
function dimensions.find(dims, name)
    for _, dimension in ipairs(dims) do
        if dimension.name == name then return dimension end
    end
end

---@param dims Dimension[]
---@param name any
---@return Dimension
function dimensions.get(dims, name)
    local names = dimensions.names(dims)
    return dimensions.find(dims, name) or dimensions.fail("there is no dimension '%s'%s", tostring(name),
        suggest.hint(tostring(name), names, #names > 0 and "; it has " .. format.list(names) or "; it has none"))
end

---@param dims Dimension[]
---@return Dimension[] dims The same, unless a name repeats.
function dimensions.distinct(dims)
    for _, dimension in ipairs(dims) do
        if dimensions.find(dims, dimension.name) ~= dimension then
            dimensions.fail("the dimension '%s' occurs twice", dimension.name)
        end
    end
    return dims
end

---@param labels string[]
---@return table<string, integer> positions From 0.
function dimensions.positions(labels)
    local positions = {}
    for i, label in ipairs(labels) do positions[label] = i - 1 end
    return positions
end

---@param spec any "name", "name[3]", "name[n]", "name{a,b}", or { name = size } or { name = { labels } }.
---@return Dimension dimension Without a size where none is given.
function dimensions.parse(spec)
    local name, extent
    if type(spec) == "table" then
        name, extent = next(spec)
        if next(spec, name) then
            dimensions.fail "give each dimension a table of its own, so that they have an order"
        end
    elseif type(spec) == "string" then
        local rest
        name, rest = spec:match "^%s*([^][{}%s]+)%s*(.-)%s*$"
        local length = (rest or ""):match "^%[(.+)%]$"
        local labels = (rest or ""):match "^{(.*)}$"
        extent = length and (math.tointeger(length) or size.parse(length)) or labels and {}
        for label in (labels or ""):gmatch "[^,]+" do extent[#extent + 1] = label:match "^%s*(.-)%s*$" end
        name = (extent or rest == "") and name
    end
    if type(name) ~= "string" or type(extent) == "number" and (not math.tointeger(extent) or extent < 0) then
        dimensions.fail("%s is no dimension; write one as \"row\", \"row[3]\" or \"class{cat,dog}\"", tostring(spec))
    end
    if type(extent) ~= "table" then return { name = name, size = math.tointeger(extent) or extent } end
    local positions = dimensions.positions(extent)
    for i, label in ipairs(extent) do
        if type(label) ~= "string" then dimensions.fail("the labels of '%s' must be strings", name) end
        if positions[label] ~= i - 1 then dimensions.fail("the label '%s' occurs twice in '%s'", label, name) end
    end
    return { name = name, size = #extent, labels = lists.copy(extent) }
end

---@param specs any[]
---@param shape? Size[] It gives the sizes that `specs` leave out, and must agree with the others.
---@return Dimension[]
function dimensions.parse_all(specs, shape)
    if shape and #specs ~= #shape then
        dimensions.fail("%s named, but the tensor has %d", format.plural(#specs, "dimension is", "dimensions are"),
            #shape)
    end
    local dims = {}
    for i, spec in ipairs(specs) do
        dims[i] = dimensions.parse(spec)
        if shape and dims[i].size and size.differ(dims[i].size, shape[i]) then
            dimensions.fail("the dimension %s is %s long in the tensor", dimensions.text(dims[i]), shape[i])
        end
        dims[i].size = dims[i].size or shape and shape[i]
            or dimensions.fail("the dimension '%s' needs a size or labels", dims[i].name)
    end
    return dimensions.distinct(dims)
end

---@param a Dimension
---@param b Dimension
---@param keeps_all boolean The labels that either has, in place of those that both have.
---@return Dimension
local function unite(a, b, keeps_all)
    if (a.labels == nil) ~= (b.labels == nil) or not a.labels and size.differ(a.size, b.size) then
        dimensions.fail("the dimensions %s and %s disagree", dimensions.text(a), dimensions.text(b))
    end
    if not a.labels then return math.type(b.size) and b or a end
    local in_a = dimensions.positions(a.labels)
    local in_b = dimensions.positions(b.labels)
    local labels = {}
    for _, label in ipairs(a.labels) do
        if keeps_all or in_b[label] then labels[#labels + 1] = label end
    end
    for _, label in ipairs(b.labels) do
        if keeps_all and not in_a[label] then labels[#labels + 1] = label end
    end
    return { name = a.name, size = #labels, labels = labels }
end

---@param types Dimension[][]
---@param keeps_all? boolean
---@return Dimension[] dims Each name once, in the order in which they first occur.
function dimensions.join(types, keeps_all)
    local dims, places = {}, {}
    for _, list in ipairs(types) do
        for _, dimension in ipairs(list) do
            local place = places[dimension.name] or #dims + 1
            dims[place] = dims[place] and unite(dims[place], dimension, keeps_all or false) or dimension
            places[dimension.name] = place
        end
    end
    return dims
end

---@param dims Dimension[]
---@param dropped table<string, any>
---@return Dimension[]
function dimensions.without(dims, dropped)
    return lists.filter(dims, function(dimension) return dropped[dimension.name] == nil end)
end

---@param a Dimension
---@param b Dimension
---@return Dimension both One after the other.
function dimensions.end_to_end(a, b)
    local both = { name = a.name, size = size.add(a.size, b.size), terms = {}, base = 0 }
    for _, part in ipairs { a, b } do
        both.base = both.base + (math.type(part.size) and part.size or part.base or 0)
        local terms = not math.type(part.size) and part.terms or {}
        table.move(terms, 1, #terms, #both.terms + 1, both.terms)
    end
    return both
end

return dimensions
