-- Control flow.

local decline = require("govsh.graph.builder.forms").decline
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

---@type table<string, OperatorEntry>
return {
    If = { changes = { [11] = { down = forbid_two_shapes } } },
    Loop = { mend = mend_loop },
}
