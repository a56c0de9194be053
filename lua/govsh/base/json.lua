-- A command's data as JSON: valid whatever it holds, and the same text for the same data.

local display = require "govsh.core.display"
local dkjson = require "dkjson"
local format = require "govsh.base.format"

local json = {}

local DEEPEST = 100

-- dkjson would write only 14 digits.
local Exact = { __tojson = function(self) return self.text end }

local function plain_number(number, marks)
    if math.type(number) == "integer" then return number end
    local word = number ~= number and "NaN" or number == math.huge and "Infinity"
        or number == -math.huge and "-Infinity"
    if word then return marks and { ["$number"] = word } or word end
    local text = ("%.15g"):format(number)
    return setmetatable({ text = tonumber(text) == number and text or ("%.17g"):format(number) }, Exact)
end

local plain

-- A list stays one, and so does an empty table. Beside named fields, the list is the field `items`.
local function plain_table(value, depth, marks)
    local fields, items = {}, {}
    for index, item in ipairs(value) do
        items[index] = plain(item, depth, marks)
    end
    for key, item in pairs(value) do
        if items[key] == nil then
            fields[display.valid(tostring(key))] = plain(item, depth, marks)
        end
    end
    local meta = getmetatable(value)
    if next(fields) == nil and not (type(meta) == "table" and meta.__jsontype == "object") then return items end
    if #items > 0 then fields.items = items end
    -- dkjson takes a number under the key "n" for the length of a list.
    if math.type(fields.n) then fields.n = setmetatable({ text = tostring(fields.n) }, Exact) end
    return setmetatable(fields, { __jsontype = "object", __jsonorder = format.keys(fields) })
end

function plain(value, depth, marks)
    local kind = type(value)
    if kind == "number" then return plain_number(value, marks) end
    if kind == "boolean" or value == nil then return value end
    if kind == "function" then return nil end
    if kind == "table" then
        if depth > DEEPEST then error("the data nests too deeply for JSON, or holds itself", 0) end
        return plain_table(value, depth + 1, marks)
    end
    if kind == "userdata" then
        local named, name = pcall(function() return value.name end)
        if named and type(name) == "string" and name ~= "" then value = name end
    end
    return display.valid(tostring(value))
end

---A new table that is written as an object even while it is empty.
---@return table
function json.object()
    return setmetatable({}, { __jsontype = "object" })
end

---One line of JSON. A handle is its name; NaN and the infinities are strings; functions are left out.
---@param value any
---@param marks? boolean Write those numbers as {"$number": STRING}, which no text can be taken for.
---@return string
function json.encode(value, marks)
    return dkjson.encode(plain(value, 0, marks)) --[[@as string]]
end

return json
