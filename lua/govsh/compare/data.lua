-- From what the user gives for an input to its data: tensors, files, numbers, and lists or maps of them.

local errors = require "govsh.base.errors"
local fit = require "govsh.tensor.fit"
local format = require "govsh.base.format"
local inputs = require "govsh.compare.inputs"
local kind_of = require("govsh.core.model").kind
local symbolic = require "govsh.core.size"
local tensors = require "govsh.core.tensor"

local data = {}

local NON_FINITE = { nan = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }
-- Lua reads a whole number from here up as a float, which has lost its last digits.
local PAST_INTEGERS = 2 ^ 63

---A number, a boolean, or nested lists in JSON's syntax; nil for any other word.
local function literal(word)
    local scalar = tonumber(word) or NON_FINITE[word]
    if scalar or word == "true" or word == "false" then return scalar or word == "true" end
    if not word:find "^%s*%[" then return nil end
    local list, after = require("dkjson").decode(word)
    if not list or word:find("%S", after) then errors.raise("'%s' is not a list such as [[1,2],[3,4]]", word) end
    return list
end

---The shape that a single number fills.
local function shape_to_fill(input, sizes)
    local shape = {}
    for axis, size in ipairs(input.shape or {}) do
        shape[axis] = sizes[symbolic.label(size)] or symbolic.substitute(size, sizes)
        if not math.type(shape[axis]) then
            errors.raise("one number cannot fill \"%s\", which is %s; fix the size first, as in `input %s=8`",
                input.name, tostring(input.type), size)
        end
    end
    return shape
end

local function refuse_inexact(input, elements)
    for _, item in ipairs(type(elements) == "table" and elements or {}) do
        refuse_inexact(input, item)
    end
    local traits = type(elements) == "number" and input.dtype and tensors.dtype(input.dtype)
    if not traits or traits.kind == "float" or traits.kind == "string" then return end
    if math.type(elements) == "float" and elements >= PAST_INTEGERS and elements <= traits.highest then
        errors.raise("\"%s\" cannot take %s exactly; from 2^63 up, give a tensor or its file", input.name, elements)
    end
    if elements % 1 == 0 and elements >= traits.lowest and elements <= traits.highest then return end
    errors.raise("\"%s\" holds %s, and %s is none", input.name, input.dtype, elements)
end

---A map holds a tensor of keys and one of values. Keys that came through JSON are text.
---@param declared Type
---@param entries table
---@return DatumList
local function map_of(declared, entries)
    local keys, values = {}, {}
    for key in pairs(entries) do table.insert(keys, key) end
    table.sort(keys)
    for index, key in ipairs(keys) do
        keys[index], values[index] = declared.dtype ~= "string" and tonumber(key) or key, entries[key]
    end
    return { kind = "map", errors.plainly(tensors.new, keys, declared.dtype),
        errors.plainly(tensors.new, values, declared.element.dtype) }
end

---@param input Value A sequence or an optional.
---@param items table
---@return DatumList
local function list_of(input, items)
    local element = input.type.element --[[@as Type]]
    local port = { name = input.name, type = element, dtype = element.dtype, shape = element.shape }
    local list = { kind = input.type.kind, dtype = element.dtype }
    for index, item in ipairs(items) do list[index] = data.datum(port --[[@as Value]], item) end
    return list
end

---@param input Value
---@param list table
---@return DatumList
local function checked_list(input, list)
    for _, item in ipairs(list) do
        local kind = kind_of(item) or type(item)
        if kind == "table" then
            checked_list(input, item)
        elseif kind ~= "tensor" then
            errors.raise("the list for \"%s\" must hold tensors alone, and has a %s", input.name, kind)
        end
    end
    return list
end

---@param input Value
---@param what any A datum; numbers, or lists of them; a word that spells those; or the path of a tensor.
---@param sizes? table<string, integer> By default those that `input` has fixed.
---@return Datum
function data.datum(input, what, sizes)
    if type(what) == "string" then
        local spelled = literal(what)
        local wanted = { name = input.name, type = input.type }
        if spelled == nil then return require("govsh.tensor.files").read(what, wanted) end
        what = spelled
    end
    local is_optional = type(what) == "table" and what.kind == "optional"
    if input.type.kind == "optional" and not is_optional then return list_of(input, { what }) end
    if type(what) == "userdata" then return fit.to_type(what, input.type, ('"%s"'):format(input.name)) end
    if type(what) == "table" and type(what.kind) ~= "string" then
        if input.type.kind == "sequence" then return list_of(input, what) end
        if input.type.kind == "map" then return map_of(input.type, what) end
    end
    if type(what) == "table" and (what.kind or type(what[1]) == "userdata") then return checked_list(input, what) end
    refuse_inexact(input, what)
    if type(what) == "table" then return errors.plainly(tensors.new, what, input.dtype) end
    local shape = shape_to_fill(input, sizes or inputs.sizes())
    return errors.plainly(tensors.new, what, input.dtype, shape)
end

---What an `inputs=` option gives.
---@param model Model
---@param source any A path, or a table by name.
---@param may_cut? boolean A name may be that of an inner value.
---@return table<string, Datum>
function data.feeds(model, source, may_cut)
    if type(source) == "string" then return require("govsh.tensor.files").read_inputs(source, model) end
    if type(source) ~= "table" or source[1] ~= nil then
        errors.raise "inputs must be a path, or a table of tensors by name"
    end
    local feeds = {}
    for name, what in pairs(source) do
        local value = model:value(name)
        if not may_cut and not (value and value.is_input) then
            local names = {}
            for index, input in ipairs(model.inputs) do names[index] = input.name end
            errors.raise("the model has no input '%s'; it has %s", tostring(name), format.list(names, 8))
        end
        if not value then require("govsh.selection").missing(model, tostring(name)) end
        ---@cast value -nil
        feeds[value.name] = data.datum(value, what)
    end
    return feeds
end

return data
