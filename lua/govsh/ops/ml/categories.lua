-- Looking categories up in vocabularies.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"

local SUFFIXES = { string = "strings", int64 = "int64s", float = "floats" }

---The first LabelEncoder maps between strings and their positions in one list.
---@type OpsetChange
local KEYS_AND_VALUES = {
    up = function(call)
        local classes = call.attrs.classes_strings or {}
        local is_encoding = formulas.known(call.inputs[1].dtype, "the type") == "string"
        call.attrs.classes_strings = nil
        call.attrs[is_encoding and "keys_strings" or "values_strings"] = classes
        call.attrs[is_encoding and "values_int64s" or "keys_int64s"] = lists.range(0, #classes)
    end,
    down = function(call)
        local attrs = call.attrs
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

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.LabelEncoder"] = { changes = { [2] = KEYS_AND_VALUES, [4] = { down = tensors_as_lists } } },
}
