-- Scan.

local builder = require "govsh.graph.builder"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"

local function refuse_batch_axis() decline "it would need a batch axis" end

---@param axes? integer[]
---@param ports (Value|false)[] The axes are those of the last ones.
---@return integer[]?
local function from_front(axes, ports)
    if not axes then return nil end
    local counted = {}
    for i, axis in ipairs(axes) do
        local value = ports[#ports - #axes + i]
        counted[i] = axis >= 0 and axis or axis + formulas.known(value and value.rank, "the rank of what it scans")
    end
    return counted
end

---@param call OpsetCall
---@param b Builder
local function count_from_front(call, b)
    local attrs = {
        scan_input_axes = from_front(call.attrs.scan_input_axes, call.node.inputs),
        scan_output_axes = from_front(call.attrs.scan_output_axes, call.node.outputs),
    }
    for name, axes in pairs(attrs) do
        if lists.same(axes, call.attrs[name]) then attrs[name] = nil end
    end
    if not next(attrs) then return end
    if b.opset < 9 then refuse_batch_axis() end
    call.results = { b:copy(b.model:node(call.node) --[[@as Node]], { attrs = attrs }) }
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
                down = refuse_batch_axis,
            },
            [11] = { down = count_from_front },
        },
    },
}
