-- Moves nodes into a local function, and calls it in their place.

local errors = require "govsh.base.errors"
local lists = require "govsh.base.lists"

local outline = {}

local DEFAULT_DOMAIN, FUNCTIONS_SINCE_IR = "local", 8
local MOST_OPS_IN_NAME = 4

local function reads_of(node)
    local reads = node.captures
    for _, input in ipairs(node.inputs) do reads[#reads + 1] = input or nil end
    return reads
end

---Depth first, with a stack of its own.
local function in_running_order(nodes, inside)
    local sorted, state = {}, {}
    for _, start in ipairs(nodes) do
        local stack = { start }
        while #stack > 0 do
            local node = stack[#stack]
            if state[node] then
                stack[#stack] = nil
                if state[node] == "open" then
                    state[node] = "done"
                    sorted[#sorted + 1] = node
                end
            else
                state[node] = "open"
                for _, read in ipairs(reads_of(node)) do
                    local producer = read.producer
                    stack[#stack + 1] = inside[producer] and not state[producer] and producer or nil
                end
            end
        end
    end
    return sorted
end

---The node of `graph` that is, or holds, the user.
local function user_in(graph, use)
    local node = use.node or use.graph.owner
    while node and node.graph ~= graph do node = node.graph.owner end
    return node
end

local function is_used_outside(value, graph, inside)
    for _, use in ipairs(value.uses) do
        if not inside[use.graph ~= graph and user_in(graph, use)] then return true end
    end
    return false
end

local function boundary(nodes, inside)
    local inputs = {}
    local outputs = {}
    local seen = {}
    local graph = nodes[1].graph
    for _, node in ipairs(nodes) do
        for _, read in ipairs(reads_of(node)) do
            if not seen[read] and not inside[read.producer] then
                seen[read] = true
                inputs[#inputs + 1] = read
            end
        end
        for _, output in ipairs(node.outputs) do
            outputs[#outputs + 1] = output and is_used_outside(output, graph, inside) and output or nil
        end
    end
    return inputs, outputs
end

---Searches down from the outputs and up from the inputs in turn, and stops as soon as either has seen all.
local function refuse_detour(inputs, outputs, inside, graph)
    local down, up = lists.copy(outputs), lists.copy(inputs)
    local below, above = {}, {}
    local function refuse(node)
        errors.raise("%s follows from these nodes and also feeds them, so one call cannot replace them; include it",
            tostring(node))
    end
    while #down > 0 and #up > 0 do
        local value = table.remove(down)
        for _, use in ipairs(value.uses) do
            local user = use.graph ~= graph and user_in(graph, use)
            if inside[user] and not inside[value.producer] then refuse(value.producer) end
            if user and not inside[user] and not below[user] then
                below[user] = true
                for _, output in ipairs(user.outputs) do down[#down + 1] = output or nil end
            end
        end
        local producer = table.remove(up).producer
        if producer and not above[producer] then
            above[producer] = true
            for _, read in ipairs(reads_of(producer)) do
                if inside[read.producer] then refuse(producer) end
                up[#up + 1] = read
            end
        end
    end
end

---@type table<Model, table<string, integer>> How often each name has been asked for in a draft.
local counts = setmetatable({}, { __mode = "k" })

local function fresh_name(draft, domain, hint)
    if not counts[draft] then
        counts[draft] = {}
        for _, graph in ipairs(draft.functions) do counts[draft][graph.domain .. "." .. graph.name] = 1 end
    end
    local taken = counts[draft]
    local key, name = domain .. "." .. hint, hint
    while taken[domain .. "." .. name] do
        taken[key] = taken[key] + 1
        name = ("%s_%d"):format(hint, taken[key])
    end
    taken[domain .. "." .. name] = 1
    return name
end

local function name_for(nodes)
    local ops = {}
    for _, node in ipairs(nodes) do
        ops[#ops + 1] = #ops < MOST_OPS_IN_NAME and node.op ~= "Constant" and node.op or nil
    end
    return table.concat(ops)
end

local function make_function(draft, nodes, inputs, outputs, spec)
    local body = draft:add_graph(spec)
    local values = {}
    local ports = {}
    for domain, version in pairs(nodes[1].graph.opsets) do
        if body.opsets[domain] then draft:set_opset(domain, version, body) end
    end
    for index, input in ipairs(inputs) do
        ports[index] = draft:add_value(input.name, body)
        values[input] = ports[index]
    end
    draft:set_inputs(body, ports)
    local copies, results = draft:copy_nodes(nodes, { graph = body, values = values }), {}
    for index, output in ipairs(outputs) do results[index] = copies[output] end
    draft:set_outputs(body, results)
end

local function check_movable(node, graph)
    if node.graph ~= graph then errors.raise("%s lies in another graph than the rest", tostring(node)) end
    for name, spec in pairs(graph.role ~= "main" and node.attr_specs or {}) do
        if spec.reference then errors.raise("%s takes %s from its function's caller", tostring(node), name) end
    end
end

---@param draft Model
---@param given Node[] Of one graph, in any order, with no path that leaves them and comes back.
---@param options? {name?: string, domain?: string, convex?: boolean} `convex` promises that there is no such path.
---@return Node? call Absent if they are all of a function already.
function outline.nodes(draft, given, options)
    options = options or {}
    local nodes, inside = {}, {}
    for _, handle in ipairs(given) do
        local node = draft:node(handle) or errors.raise "a node to outline no longer exists"
        if not inside[node] then
            inside[node] = true
            nodes[#nodes + 1] = node
        end
        check_movable(node, nodes[1].graph)
    end
    if #nodes == 0 then errors.raise "there are no nodes to outline" end
    if options.name == "" then errors.raise "the function's name is empty" end
    local graph = nodes[1].graph
    local domain = options.domain or DEFAULT_DOMAIN
    if graph.role == "function" and #nodes == graph.node_count then return nil end
    nodes = in_running_order(nodes, inside)
    local inputs, outputs = boundary(nodes, inside)
    if #outputs == 0 then errors.raise "nothing uses the results of these nodes" end
    if not options.convex then refuse_detour(inputs, outputs, inside, graph) end
    local name = fresh_name(draft, domain, options.name or name_for(nodes))
    if draft.ir_version < 4 then
        -- From IR version 4 an initializer that is listed as an input would become a default.
        local ports = {}
        for _, input in ipairs(draft.inputs) do ports[#ports + 1] = not input.weight and input or nil end
        draft:set_inputs(draft.graph, ports)
    end
    draft:set_header { ir_version = math.max(draft.ir_version, FUNCTIONS_SINCE_IR) }
    make_function(draft, nodes, inputs, outputs, { name = name, domain = domain })
    for _, holder in ipairs { draft.graph, graph } do
        if not holder.opsets[domain] then draft:set_opset(domain, draft.opsets[domain] or 1, holder) end
    end
    local call = draft:add_node {
        op = name, domain = domain, name = name, inputs = inputs, outputs = 0, near = nodes[#nodes],
    }
    for index = #nodes, 1, -1 do draft:remove_node(nodes[index]) end
    draft:change_node(call, { outputs = outputs })
    return call
end

return outline
