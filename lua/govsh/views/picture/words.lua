-- Attributes, constants and types in few words, for pictures and diffs.

local core = require "govsh.core.model"
local display = require "govsh.core.display"
local look = require "govsh.views.picture.look"
local tensors = require "govsh.core.tensor"

local words = {}

---@param number number
---@param exact? boolean With as many digits as tell one float from the next.
---@return string
local function number_text(number, exact)
    if number == math.maxinteger then return "max" end
    if math.type(number) == "integer" then return tostring(number) end
    if number ~= number then return "nan" end
    if not exact then return ("%.5g"):format(number) end
    local single = math.abs(number) < 3.5e38 and string.unpack("f", string.pack("f", number)) == number
    for digits = 6, 16 do
        local text = ("%." .. digits .. "g"):format(number)
        local read = tonumber(text) or number
        if read == number or single and string.pack("f", read) == string.pack("f", number) then return text end
    end
    return ("%.17g"):format(number)
end

---@param size Size
---@return string
local function size_text(size)
    if type(size) == "number" then return number_text(size) end
    local name, added, divisor = size:match "^%(([%w_]+) %+ (%d+)%) // (%d+)$"
    if name and tonumber(added) == tonumber(divisor) - 1 then return ("⌈%s/%s⌉"):format(name, divisor) end
    return (size:gsub("%?%d+", "?"):gsub(" ", ""))
end

---@param shape Size[]
---@param width? integer To fit in it, the longest sizes are left out.
---@return string
function words.shape(shape, width)
    local texts = {}
    for axis, size in ipairs(shape) do
        texts[axis] = size_text(size)
    end
    for _ = 1, width and #texts or 0 do
        if display.width(table.concat(texts, ",")) <= width then break end
        local longest = 1
        for axis, text in ipairs(texts) do
            if #text > #texts[longest] then longest = axis end
        end
        texts[longest] = #texts[longest] > #"…" and "…" or texts[longest]
    end
    return "[" .. table.concat(texts, ",") .. "]"
end

---@param value Value
---@param whole? boolean Even if it is too long for a box.
---@return string? type Absent where nothing is known.
function words.type(value, whole)
    local kind = value.type
    if kind.kind == "unknown" or kind.kind == "tensor" and not kind.shape then kind = value.declared or kind end
    if kind.kind ~= "tensor" then return kind.kind ~= "unknown" and tostring(kind) or nil end
    if not kind.shape then return kind.dtype end
    return (kind.dtype or "?")
        .. (#kind.shape > 0 and words.shape(kind.shape, not whole and look.line_width - 10 or nil) or "")
end

---@param tensor Tensor
---@return any[]? elements If there are few, and they can be read.
local function few_elements(tensor)
    if tensor.count > look.elements then return nil end
    local readable, elements = pcall(tensor.list, tensor)
    return readable and elements or nil
end

---@param tensor Tensor
---@param exact? boolean
---@return string text Its elements if they are few, otherwise its type.
---@return boolean written_out
function words.tensor(tensor, exact)
    local elements = few_elements(tensor)
    local text = elements and words.data(tensor.rank > 0 and elements or elements[1], exact)
    -- A few trained numbers say no more than many do.
    local is_trained = elements and #elements > 1 and math.type(elements[1]) == "float" and #text > 6 * #elements
    if not text or is_trained then return tensor.dtype .. words.shape(tensor.shape), false end
    return text, true
end

---An attribute's value, or anything in it.
---@param data any
---@param exact? boolean
---@return string
function words.data(data, exact)
    local MOST_ITEMS = 16
    if type(data) == "number" then return number_text(data, exact) end
    if type(data) == "string" then return '"' .. data .. '"' end
    if core.kind(data) == "tensor" then return (words.tensor(data, exact)) end
    if core.kind(data) == "graph" then return ("graph of %d"):format(data.node_count) end
    if type(data) ~= "table" or data.kind and not data.reference then return tostring(data) end
    if data.reference then return "@" .. data.reference end
    local items = {}
    for i = 1, math.min(#data, MOST_ITEMS) do
        items[i] = words.data(data[i], exact)
    end
    return ("[%s%s]"):format(table.concat(items, ","), #data > MOST_ITEMS and (",… %d in all"):format(#data) or "")
end

---@param node Node
---@param name string
---@param exact? boolean
---@return string
function words.attribute(node, name, exact)
    local spec = node.attr_specs[name]
    if spec.reference then return "@" .. spec.reference end
    local dtype = (name == "to" or name == "dtype") and spec.kind == "int" and tensors.dtype(spec.value)
    return dtype and dtype.name or words.data(spec.value, exact)
end

---A list that is too long for a box ends early, since a cut in its middle would join halves of two numbers.
---@param text string
---@return string
function words.fitted(text)
    local head = display.width(text) > look.line_width and text:sub(1, look.line_width - 2):match "^.-=%[.*,"
    return head and head .. "…]" or text
end

---@param value Value
---@return Tensor? tensor Of a constant, or of an input's default.
function words.stored(value)
    if value.weight or not value.is_constant then return value.weight end
    local readable, tensor = pcall(function() return value.const end)
    return readable and tensor or nil
end

return words
