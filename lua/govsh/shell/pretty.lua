-- Any Lua value as text for the prompt.

local display = require "govsh.core.display"
local format = require "govsh.base.format"
local kind_of = require("govsh.core.model").kind

local pretty = {}

local DEEPEST, MOST_ITEMS, LINE_WIDTH = 4, 100, 100

local function by_text(a, b)
    return tostring(a) < tostring(b)
end

local describe

local function entries(value, depth)
    local parts, keys, listed = {}, {}, 0
    for index, item in ipairs(value) do
        listed = index
        if index <= MOST_ITEMS then parts[index] = describe(item, depth) end
    end
    for key in pairs(value) do
        if math.type(key) ~= "integer" or key < 1 or key > listed then keys[#keys + 1] = key end
    end
    table.sort(keys, by_text)
    for index = 1, math.min(#keys, MOST_ITEMS) do
        local key = keys[index]
        local name = type(key) == "string" and key:match "^[%a_][%w_]*$" or "[" .. describe(key, DEEPEST) .. "]"
        parts[#parts + 1] = name .. " = " .. describe(value[key], depth)
    end
    if listed + #keys > #parts then parts[#parts + 1] = ("... %d more"):format(listed + #keys - #parts) end
    return parts
end

---As tostring, but a model's own text stays on one line.
---@param value any
---@return string
function pretty.plain(value)
    local text = tostring(value)
    local is_of_model = type(value) == "string" and display.is_name(text) or (kind_of(value) or "tensor") ~= "tensor"
    return is_of_model and format.one_line(text) or text
end

function describe(value, depth)
    if type(value) == "string" then return (("%q"):format(value):gsub("\\\n", "\\n")) end
    local meta = getmetatable(value)
    if type(value) ~= "table" or (type(meta) == "table" and meta.__tostring) then return pretty.plain(value) end
    if depth >= DEEPEST then return "{...}" end
    local parts = entries(value, depth + 1)
    local line = "{ " .. table.concat(parts, ", ") .. " }"
    if #parts == 0 then return "{}" end
    if #line + 2 * depth <= LINE_WIDTH or type(value[1]) == "number" then return line end
    return "{\n  " .. table.concat(parts, ",\n"):gsub("\n", "\n  ") .. ",\n}"
end

---@param value any
---@return string
function pretty.text(value)
    if kind_of(value) == "tensor" then return value:text() end
    return type(value) == "string" and pretty.plain(value) or describe(value, 0)
end

return pretty
