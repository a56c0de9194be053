-- Tensors and lists of them as text.

local core = require "govsh.core.tensor"

local text = {}

local MOST_ELEMENTS = 200
local EDGE_ITEMS = 3
local MOST_ITEMS = 6
local LINE_WIDTH = 100

---@param element number|boolean|string
---@param digits? integer
---@return string
function text.element(element, digits)
    if type(element) == "string" then return (("%q"):format(element):gsub("\\\n", "\\n")) end
    if math.type(element) ~= "float" then return tostring(element) end
    return element ~= element and "nan" or ("%." .. (digits or 6) .. "g"):format(element)
end

local function has_no_lua_form(tensor)
    return core.dtype(tensor.dtype).kind == "complex"
end

---"float[2,3]", "seq(float) of 4"
---@param datum Datum
---@return string
function text.type(datum)
    if type(datum) ~= "table" then return ("%s[%s]"):format(datum.dtype, table.concat(datum.shape, ",")) end
    if datum.kind == "optional" then return ("optional(%s)"):format(datum[1] and text.type(datum[1]) or "empty") end
    if datum.kind == "map" then return ("map(%s,%s) of %d"):format(datum[1].dtype, datum[2].dtype, datum[1].count) end
    return ("seq(%s) of %d"):format(datum[1] and type(datum[1]) == "table" and "map" or datum.dtype or "?", #datum)
end

---"{1, 2, 3, ...}"
---@param tensor Tensor
---@param most integer
---@return string
function text.first_elements(tensor, most)
    if has_no_lua_form(tensor) then return "{...}" end
    local words = tensor:list(most)
    for index, element in ipairs(words) do
        words[index] = text.element(element)
    end
    if tensor.count > most then words[#words + 1] = "..." end
    return "{" .. table.concat(words, ", ") .. "}"
end

---The positions along an axis that are shown, from 0, with `false` where some are left out.
local function shown_positions(size, edge)
    local positions = {}
    for position = 0, math.min(size, 2 * edge + 1) - 1 do
        local skips = size > 2 * edge + 1 and position >= edge
        positions[position + 1] = not skips and position or position > edge and size - 2 * edge - 1 + position
    end
    return positions
end

---Nested lists of words; `layout.width` becomes that of the widest.
local function gather(tensor, layout, axis, offset)
    if axis > #layout.shape then
        local word = text.element(tensor:item(offset + 1))
        layout.width = math.max(layout.width, #word)
        return word
    end
    local items, size = {}, layout.shape[axis]
    local edge = tensor.count <= MOST_ELEMENTS and size or axis > #layout.shape - 2 and EDGE_ITEMS or 1
    for index, position in ipairs(shown_positions(size, edge)) do
        items[index] = position and gather(tensor, layout, axis + 1, offset * size + position) or "..."
    end
    return items
end

local function lay_out(items, layout, axis)
    local parts, innermost = {}, axis == #layout.shape
    local per_line = innermost and math.max(1, (LINE_WIDTH - axis) // (layout.width + 2)) or 1
    local line_break = ",\n" .. (axis < #layout.shape - 1 and "\n" or "") .. (" "):rep(axis)
    for index, item in ipairs(items) do
        if index > 1 then parts[#parts + 1] = (index - 1) % per_line == 0 and line_break or ", " end
        parts[#parts + 1] = type(item) == "table" and lay_out(item, layout, axis + 1)
            or item == "..." and item
            or (" "):rep(layout.width - #item) .. item
    end
    return "[" .. table.concat(parts) .. "]"
end

local function map_elements(map)
    local keys, values = map[1]:list(MOST_ELEMENTS), map[2]:list(MOST_ELEMENTS)
    for index, key in ipairs(keys) do
        keys[index] = text.element(key) .. ": " .. text.element(values[index])
    end
    return "{" .. table.concat(keys, ", ") .. (map[1].count > #keys and ", ...}" or "}")
end

---The elements in rows, with the middle of a large tensor left out.
---@param datum Datum
---@return string
function text.elements(datum)
    if type(datum) == "table" then
        if datum.kind == "map" then return map_elements(datum) end
        local parts = {}
        for index = 1, math.min(#datum, MOST_ITEMS) do
            parts[index] = ("%d: %s\n%s"):format(index, text.type(datum[index]), text.elements(datum[index]))
        end
        if #datum > MOST_ITEMS then parts[#parts + 1] = ("and %d more"):format(#datum - MOST_ITEMS) end
        return table.concat(parts, "\n")
    end
    if datum.count == 0 or has_no_lua_form(datum) then return datum.count == 0 and "[]" or "[...]" end
    local layout = { shape = datum.shape, width = 0 }
    local items = gather(datum, layout, 1, 0)
    return type(items) == "string" and items or lay_out(items, layout, 1)
end

return text
