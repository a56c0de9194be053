-- Values as Lua source, for scripts that take steps again.

local display = require "govsh.core.display"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local kind_of = require("govsh.core.model").kind

local source = {}

local DEEPEST_TABLE = 16

---A name may hold anything, so all but printable text is escaped.
---@param text string
---@return string
function source.quote(text)
    local unsafe = display.escape(text) == text and '["\\]' or '[%c"\\\127-\255]'
    return '"' .. text:gsub(unsafe, function(byte)
        return (byte == '"' or byte == "\\") and "\\" .. byte or ("\\%03d"):format(byte:byte())
    end) .. '"'
end

local function number_text(number)
    local short = ("%.15g"):format(number):gsub(",", ".")
    local is_exact = math.type(number) == "float" and tonumber(short) == number and short:find "[.e]"
    return is_exact and short or ("%q"):format(number)
end

---@param key string
---@param text string
---@return string
function source.field(key, text)
    local is_name = key:find "^[%a_][%w_]*$" and load("local " .. key)
    return ("%s = %s"):format(is_name and key or "[" .. source.quote(key) .. "]", text)
end

---@param fields string[]
---@return string
function source.braces(fields)
    return #fields == 0 and "{}" or "{ " .. table.concat(fields, ", ") .. " }"
end

local function table_source(value, model, spell_tensor, depth)
    if depth > DEEPEST_TABLE then errors.raise "a table that is nested too deeply" end
    local fields, named = {}, {}
    for index = 1, #value do fields[index] = source.of(value[index], model, spell_tensor, depth + 1) end
    for key in pairs(value) do named[key] = type(key) == "string" or nil end
    for _, key in ipairs(format.keys(named)) do
        table.insert(fields, source.field(key, source.of(value[key], model, spell_tensor, depth + 1)))
    end
    return source.braces(fields)
end

---Ids depend on what other branches did, so parts of a model are written by name.
local function handle_source(handle, model)
    local kind, quote = kind_of(handle), source.quote
    if kind == "tensor" then
        return ("gov.tensor(%s, %s, %s)"):format(source.of(handle:list()), quote(handle.dtype), source.of(handle.shape))
    end
    if kind == "model" then
        return handle == model and "gov.model()" or errors.raise "a model that is no version of this one"
    end
    local value = kind == "value" and model:value(handle.id)
    local node = kind == "node" and model:node(handle.id)
    if value then return ("gov.model():value(%s)"):format(quote(value.name)) end
    if not node then return errors.raise("a %s that was not in the model", kind or "handle") end
    if model:node(node.name) == node then return ("gov.model():node(%s)"):format(quote(node.name)) end
    for _, output in ipairs(node.outputs) do
        if output then return ("gov.model():value(%s).producer"):format(quote(output.name)) end
    end
    return errors.raise "a node that has no name"
end

---Raises what it cannot write, as a phrase such as "a Lua function".
---@param value any
---@param model? Model The version that its nodes and values belong to.
---@param spell_tensor? fun(tensor: Tensor): string In place of listing its elements.
---@param depth? integer
---@return string
function source.of(value, model, spell_tensor, depth)
    if type(value) == "string" then return source.quote(value) end
    if type(value) == "number" then return number_text(value) end
    if type(value) == "table" then return table_source(value, model, spell_tensor, depth or 0) end
    if spell_tensor and kind_of(value) == "tensor" then return spell_tensor(value) end
    if type(value) == "userdata" then return handle_source(value, model) end
    if type(value) == "boolean" or value == nil then return tostring(value) end
    return errors.raise "a Lua function"
end

return source
