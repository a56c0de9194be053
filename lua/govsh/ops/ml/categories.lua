-- Looking categories up in vocabularies.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local tensor = require "govsh.core.tensor"

local SUFFIXES = { string = "strings", int64 = "int64s", float = "floats" }

---@param name "keys"|"values"
---@return Tensor?
local function listed(attrs, name)
    for _, dtype in ipairs { "string", "int64", "float" } do
        local list = attrs[name .. "_" .. SUFFIXES[dtype]]
        if list and list[1] then return tensor.new(list, dtype) end
    end
    return attrs[name .. "_tensor"]
end

---@param key any
---@return boolean
local function is_nan(key) return key ~= key end

---@param keys any[]
---@param values any[]
---@param wins "first"|"last" Which of equal keys counts.
---@return any[] keys Each once.
---@return any[] values
local function distinct(keys, values, wins)
    local places, own_keys, own_values = {}, {}, {}
    for i, key in ipairs(keys) do
        -- A NaN cannot index a table.
        local name = is_nan(key) and "NaN" or key
        if not places[name] then
            table.insert(own_keys, key)
            places[name] = #own_keys
        end
        if wins == "last" or not own_values[places[name]] then own_values[places[name]] = values[i] end
    end
    return own_keys, own_values
end

---Declines unless all keys are matched as ONNX says, also in onnxruntime.
---@param keys any[]
---@param values any[]
---@param opset integer Of ai.onnx.ml, from 2.
local function require_agreement(keys, values, opset)
    if opset < 4 then
        if lists.filter(keys, is_nan)[1] then decline "a key is NaN, which onnxruntime matches only from opset 4" end
        return
    end
    local _, firsts = distinct(keys, values, "first")
    local _, lasts = distinct(keys, values, "last")
    for i, first in ipairs(firsts) do
        if first ~= lasts[i] and not (is_nan(first) and is_nan(lasts[i])) then
            decline "a key has two values, of which ONNX takes the last and onnxruntime the first"
        end
    end
end

---@param attrs table<string, any> Of version 2.
---@return string keys The name of the attribute.
---@return string values
local function list_names(attrs)
    local function name_of(side)
        return side .. "_" .. SUFFIXES[formulas.known(listed(attrs, side), "the list of " .. side).dtype]
    end
    return name_of "keys", name_of "values"
end

---In version 2, the first of equal keys counts. In the others, the last does.
---@param attrs table<string, any>
local function drop_repeated_keys(attrs)
    local keys, values = list_names(attrs)
    attrs[keys], attrs[values] = distinct(attrs[keys], attrs[values], "first")
end

---The first LabelEncoder maps between strings and their positions in one list.
---@type OpsetChange
local KEYS_AND_VALUES = {
    up = function(call)
        local classes = call.attrs.classes_strings or {}
        local is_encoding = formulas.known(call.inputs[1].dtype, "the type") == "string"
        call.attrs.classes_strings = nil
        if is_encoding then
            call.attrs.keys_strings, call.attrs.values_int64s = distinct(classes, lists.range(0, #classes), "last")
        else
            call.attrs.keys_int64s, call.attrs.values_strings = lists.range(0, #classes), classes
        end
    end,
    down = function(call)
        local attrs = call.attrs
        drop_repeated_keys(attrs)
        local classes = attrs.keys_strings or attrs.values_strings
        if not (classes and lists.same(attrs.values_int64s or attrs.keys_int64s, lists.range(0, #classes))) then
            decline "it maps more than strings and their positions"
        end
        call.attrs = {
            classes_strings = classes, default_int64 = attrs.default_int64, default_string = attrs.default_string,
        }
    end,
}

---@param call OpsetCall
local function tensors_as_lists(call)
    for _, name in ipairs { "keys", "values", "default" } do
        local held = call.attrs[name .. "_tensor"]
        if held and not SUFFIXES[held.dtype] then decline(("%s of %s need opset 4"):format(name, held.dtype)) end
        if held and name == "default" then
            call.attrs["default_" .. held.dtype] = held:item()
        elseif held then
            call.attrs[name .. "_" .. SUFFIXES[held.dtype]] = held:list()
        end
        call.attrs[name .. "_tensor"] = nil
    end
end

---Version 4 takes tensors, and says how NaN and repeated keys are matched.
---@type OpsetChange
local TENSORS_AND_MATCHING = {
    up = function(call)
        local keys, values = list_names(call.attrs)
        require_agreement(call.attrs[keys], call.attrs[values], 2)
        drop_repeated_keys(call.attrs)
    end,
    down = function(call)
        tensors_as_lists(call)
        local keys, values = list_names(call.attrs)
        for _, opset in ipairs { 4, 2 } do require_agreement(call.attrs[keys], call.attrs[values], opset) end
    end,
}

---- Lowerings ----

---@param b Builder
---@param x Value
---@param keys Tensor
---@return Value is_key With one more axis than `x`, along the keys.
local function compared(b, x, keys)
    local items = keys:list()
    if #distinct(items, items, "first") < #items then decline "a key is listed twice" end
    if keys.count == 0 then decline "it lists no keys" end
    if keys.dtype == "string" then b:need(19, "comparing strings") end
    local column, row = b.Unsqueeze(x, { formulas.known(x.rank, "the rank") }), b:const(keys)
    if not lists.filter(items, is_nan)[1] then return b.Equal(column, row) end
    return b.Or(b.Equal(column, row), b.And(b.IsNaN(column), formulas.folded(b, b.IsNaN(row))))
end

---@param b Builder
---@param keys Tensor
---@param values Tensor
---@param wins "first"|"last" Which of equal keys counts.
local function mapped(b, attrs, x, keys, values, wins)
    local own_keys, own_values = distinct(keys:list(), values:list(), wins)
    keys = tensor.new(own_keys, keys.dtype)
    local kind = values.dtype == "string" and "string" or values.dtype:find "^int" and "int64" or "float"
    local fallback = attrs.default_tensor and attrs.default_tensor:item() or attrs["default_" .. kind]
    local places = b.Cast(compared(b, x, keys), { to = "int32" }) * b:const(lists.range(1, keys.count + 1), "int32")
    local place = b.ReduceSum(places, { axes = { x.rank }, keepdims = 0 })
    return b.Gather(b:const(lists.joined({ fallback }, own_values), values.dtype), place)
end

---Strings become integers, and integers strings.
local function mapped_either_way(b, attrs, x, strings, integers)
    strings, integers = tensor.new(strings or {}, "string"), tensor.new(integers or {}, "int64")
    if formulas.known(x.dtype, "the type") == "string" then return mapped(b, attrs, x, strings, integers, "last") end
    return mapped(b, attrs, x, integers, strings, "last")
end

local function label_encoder(b, attrs, x)
    local keys, classes = listed(attrs, "keys"), attrs.classes_strings or {}
    if not keys then return mapped_either_way(b, attrs, x, classes, lists.range(0, #classes)) end
    local values = formulas.known(listed(attrs, "values"), "the list of values")
    require_agreement(keys:list(), values:list(), b.graph.opsets["ai.onnx.ml"])
    return mapped(b, attrs, x, keys, values, "first")
end

local function category_mapper(b, attrs, x)
    return mapped_either_way(b, attrs, x, attrs.cats_strings, attrs.cats_int64s)
end

local function one_hot_encoder(b, attrs, x)
    if attrs.zeros == 0 then
        return nil, "it is to fail on an unknown category; after `attr op:OneHotEncoder zeros=1` it gives zeros there"
    end
    local is_text = formulas.known(graph.traits(x), "the type").kind == "string"
    local keys = is_text and tensor.new(attrs.cats_strings, "string") or tensor.new(attrs.cats_int64s, "int64")
    return b.Cast(compared(b, x.dtype == keys.dtype and x or b.Cast(x, { to = "int64" }), keys), { to = "float" })
end

---- Meanings ----

local function looked_up(p, x)
    local attrs = p.attrs
    local keys, values = attrs.keys_int64s or attrs.keys_floats, attrs.values_int64s or attrs.values_floats
    if not (keys and values) then p.give_up "the prover knows only a LabelEncoder with lists of numbers" end
    if #distinct(keys, values, "first") < #keys or lists.filter(keys, is_nan)[1] then
        p.give_up "the prover does not know a key that is repeated, or NaN"
    end
    return p.map(function(item)
        local found = attrs.values_int64s and attrs.default_int64 or attrs.default_float
        for place, key in ipairs(keys) do found = p.choose(p.equal(item, key), values[place], found) end
        return found
    end, x)
end

local function one_hot(p, x)
    local keys = p.attrs.cats_int64s
    local whole = p:in_type("int64"):as("Cast", {}, x)
    return p.array(p.shape, function(index)
        return p.equal(whole[(index - 1) // #keys + 1], keys[(index - 1) % #keys + 1])
    end)
end

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.LabelEncoder"] = {
        into = "Equal and Gather", lower = label_encoder, meaning = looked_up,
        instances = {
            "ai.onnx.ml.LabelEncoder<keys_int64s=[5,-1], values_floats=[0.5,2.0], default_float=7.0>(x:int64[2])",
        },
        changes = { [2] = KEYS_AND_VALUES, [4] = TENSORS_AND_MATCHING },
    },
    ["ai.onnx.ml.CategoryMapper"] = { into = "Equal and Gather", lower = category_mapper },
    ["ai.onnx.ml.OneHotEncoder"] = {
        into = "Equal", lower = one_hot_encoder,
        meaning = one_hot, instances = { "ai.onnx.ml.OneHotEncoder<cats_int64s=[1,-2,0]>(x:int64[2])" },
    },
}
