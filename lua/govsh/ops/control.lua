-- Control flow.

local builder = require "govsh.graph.builder"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local infer = require "govsh.core.infer"

---A value that a loop carries must start at the size that its body gives it.
---@type Mend
local function mend_loop(job, node)
    if not job.batch then (job --[[@as LengthMending]]):refuse_old_sizes(node) end
    local results = node.subgraphs[1].outputs
    for port = 3, #node.inputs do
        local result = results[port - 1]
        for axis in pairs((job:freed(result))) do job:fit(node, port, axis, result, axis, true) end
    end
end

---@param call OpsetCall
local function forbid_two_shapes(call)
    local first, second = table.unpack(call.node.subgraphs)
    for port, output in ipairs(first.outputs) do
        if infer.contradict(output.type, second.outputs[port].type) then
            decline "branches that give different shapes need opset 11"
        end
    end
end

---@param b Builder Of a loop's body.
---@param node Node A SequenceMap.
---@param position Value
---@return Value[] results Of a copy of its body, for the items at that position.
local function map_items(b, node, position)
    local body, copies, results = node.subgraphs[1], {}, {}
    for port, input in ipairs(node.inputs --[=[@as Value[]]=]) do
        if input.type.kind == "unknown" then decline "the type of an input is not known" end
        copies[body.inputs[port]] = input.type.kind == "sequence" and b.SequenceAt(input, position) or input
    end
    for _, weight in ipairs(body.initializers) do
        copies[weight] = copies[weight] or b.model:add_constant(weight.weight, weight.name, b.graph)
    end
    for value, copy in pairs(b.model:copy_nodes(body.nodes, { graph = b.graph, values = copies })) do
        copies[value] = copy
    end
    for port, output in ipairs(body.outputs) do results[port] = copies[output] or output end
    return results
end

---A Loop carries each result as a sequence, which grows by one item in each round.
---@param call OpsetCall
---@param b Builder
local function map_by_loop(call, b)
    b:need(13, "a Loop that carries sequences")
    local draft, node = b.model, b.model:node(call.node) --[[@as Node]]
    local body = draft:add_graph { name = "item", parent = b.graph }
    local inner, starts = builder.new(draft, { graph = body }), {}
    local position, condition = draft:add_value("position", body), draft:add_value("condition", body)
    local flag = { kind = "tensor", dtype = "bool", shape = {} }
    local inputs = {
        { value = position, type = { kind = "tensor", dtype = "int64", shape = {} } },
        { value = condition, type = flag },
    }
    local outputs = { { value = inner.Identity(condition), type = flag } }
    for port, item in ipairs(map_items(inner, node, position)) do
        local dtype = formulas.known(call.node.subgraphs[1].outputs[port].dtype, "the type of a result")
        local type = { kind = "sequence", element = { kind = "tensor", dtype = dtype } }
        local earlier = draft:add_value("earlier", body)
        table.insert(inputs, { value = earlier, type = type })
        table.insert(outputs, { value = inner.SequenceInsert(earlier, item), type = type })
        starts[port] = b.SequenceEmpty { dtype = dtype }
    end
    draft:set_inputs(body, inputs)
    draft:set_outputs(body, outputs)
    builder.activate(b)
    call.results = { b.Loop(b.SequenceLength(call.inputs[1]), false, starts, { body = body, outputs = #starts }) }
end

---@type table<string, OperatorEntry>
return {
    If = { changes = { [11] = { down = forbid_two_shapes } } },
    Loop = { mend = mend_loop },
    SequenceMap = { changes = { [17] = { down = map_by_loop } } },
}
