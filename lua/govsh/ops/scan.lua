-- Scan.

local builder = require "govsh.graph.builder"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"

---@param call OpsetCall
local function forbid_negative_axes(call)
    for _, name in ipairs { "scan_input_axes", "scan_output_axes" } do
        for _, axis in ipairs(call.attrs[name] or {}) do
            if axis < 0 then decline "an axis that counts from the end needs opset 11" end
        end
    end
end

---@param value Value In the body.
---@param whole Value|false What it is one sample of.
---@return PortSpec
local function sample_port(value, whole)
    local shape = lists.repeated(formulas.known(whole and whole.rank, "a rank") - 1, "?")
    return { value = value, type = { kind = "tensor", dtype = whole and whole.dtype or nil, shape = shape } }
end

---The first Scan has a batch axis before all others. It becomes a Scan over the batch around a Scan over each sample.
---@param call OpsetCall
---@param b Builder
local function scan_each_sample(call, b)
    if call.inputs[1] then decline "its sequence_lens are gone from opset 9" end
    local draft, old = b.model, call.node
    local body = draft:add_graph { name = "sample", parent = b.graph }
    local samples, inputs, results = {}, {}, {}
    for port = 2, #old.inputs do
        samples[port - 1] = draft:add_value("sample", body)
        inputs[port - 1] = sample_port(samples[port - 1], old.inputs[port])
    end
    draft:set_inputs(body, inputs)
    local attrs = { directions = false, scan_input_directions = call.attrs.directions }
    local inner, node = builder.new(draft, { graph = body }), draft:node(old) --[[@as Node]]
    for port, result in ipairs { inner:copy(node, { inputs = samples, attrs = attrs }) } do
        results[port] = sample_port(result, old.outputs[port])
    end
    draft:set_outputs(body, results)
    builder.activate(b)
    call.results = { b:make("Scan", lists.part(call.inputs, 2), { body = body, num_scan_inputs = #samples }, #results) }
end

---@type table<string, OperatorEntry>
return {
    Scan = {
        changes = {
            [9] = {
                up = scan_each_sample,
                down = function() decline "it would need a batch axis" end,
            },
            [11] = { down = forbid_negative_axes },
        },
    },
}
