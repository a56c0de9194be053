-- Operators that draw random numbers.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local tensor = require "govsh.core.tensor"

---@param call OpsetCall
local function forbid_old_training(call)
    if (call.attrs.is_test or 0) == 0 and call.attrs.ratio ~= 0 then
        decline "it is in training mode; `attr op:Dropout is_test=1` ends that"
    end
    call.attrs.is_test = nil
end

---@param call OpsetCall
---@param b Builder
---@param dtype? string
local function cast_mask(call, b, dtype)
    if call.outputs or not call.node.outputs[2] then return end
    function call.wrap(_, mask) return nil, b.Cast(mask, { to = formulas.known(dtype, "the type") }) end
end

---@type OpsetChange
local MASK_OF_BOOLS = {
    up = function(call, b) cast_mask(call, b, call.inputs[1].dtype) end,
    down = function(call, b) cast_mask(call, b, "bool") end,
}

---Only from opset 12 is the mask said to keep everything.
---@param call OpsetCall
---@param b Builder
local function forbid_training(call, b)
    if call.inputs[3] and graph.scalar(call.inputs[3]) ~= false then decline "training mode needs opset 12" end
    call.inputs = { call.inputs[1] }
    call.attrs.seed = nil
    call.outputs = 1
    local mask = call.node.outputs[2]
    if not mask or mask.use_count == 0 then return end
    function call.wrap(y) return nil, b.ConstantOfShape(b.Shape(y), { value = tensor.new({ true }, "bool") }) end
end

---@param node Node
local function has_blank_mask(node)
    local mask = node.outputs[2]
    return (node.graph.opsets[""] or 0) < 12 and mask and mask.use_count > 0 and "gives a mask that keeps nothing"
end

local function dropout(p, x, _, training)
    if training and p.known(training):item() then p.give_up "Dropout is random in training mode" end
    return x, p.constant(tensor.new(true, "bool", x.shape))
end

---@type table<string, OperatorEntry>
return {
    Bernoulli = { type_attribute = "dtype" },
    RandomNormal = { type_attribute = "dtype" },
    RandomUniform = { type_attribute = "dtype" },
    RandomNormalLike = { type_attribute = "dtype" },
    RandomUniformLike = { type_attribute = "dtype" },
    Dropout = {
        changes = { [7] = { up = forbid_old_training }, [10] = MASK_OF_BOOLS, [12] = { down = forbid_training } },
        draws = function(node) return node.inputs[3] and graph.scalar(node.inputs[3]) ~= false or false end,
        meaning = dropout, disputed = has_blank_mask,
        sample = function() return { ratio = { shape = {}, style = "fractions" }, training_mode = false } end,
    },
}
