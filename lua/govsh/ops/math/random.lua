-- Operators that draw random numbers.

local decline = require("govsh.graph.builder.forms").decline
local graph = require "govsh.graph.queries"
local tensor = require "govsh.core.tensor"

---@param call OpsetCall
local function forbid_training(call)
    if call.inputs[3] and graph.scalar(call.inputs[3]) ~= false then decline "training mode needs opset 12" end
    call.inputs, call.attrs.seed = { call.inputs[1] }, nil
end

local function dropout(p, x, _, training)
    if training and p.known(training):item() then p.give_up "Dropout is random in training mode" end
    return x, p.constant(tensor.new(true, "bool", x.shape))
end

---@type table<string, OperatorEntry>
return {
    Dropout = {
        changes = { [12] = { down = forbid_training } }, meaning = dropout,
        sample = function() return { ratio = { shape = {}, style = "fractions" }, training_mode = false } end,
    },
}
