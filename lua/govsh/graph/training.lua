-- Keeps what a model's training information needs while its graph is rewritten.

local onnx = require "govsh.core.onnx"

local training = {}

---@param ports Value[]
---@param added table<string, true>
---@return Value[]
local function without(ports, added)
    local kept = {}
    for _, port in ipairs(ports) do
        if not added[port.name] then table.insert(kept, port) end
    end
    return kept
end

---A weight that is trained is no constant, and a value that training reads must keep its meaning. Rules know both
---kinds already: while `body` runs, the first is an input with a default, and the second an output.
---@generic T
---@param draft Model
---@param body fun(): T
---@return T
function training.protect(draft, body)
    local values = onnx.training_values(draft)
    if #values == 0 then return body() end
    local inputs, outputs = draft.graph.inputs, draft.graph.outputs
    local added_inputs, added_outputs = {}, {}
    for _, value in ipairs(values) do
        if value.weight and not value.is_input then
            table.insert(inputs, { value = value, type = value.type })
            added_inputs[value.name] = true
        elseif value.producer and not value.is_output then
            table.insert(outputs, { value = value, type = value.type })
            added_outputs[value.name] = true
        end
    end
    draft:set_inputs(draft.graph, inputs)
    draft:set_outputs(draft.graph, outputs)
    local result = body()
    draft:set_inputs(draft.graph, without(draft.graph.inputs, added_inputs))
    draft:set_outputs(draft.graph, without(draft.graph.outputs, added_outputs))
    return result
end

return training
