-- Short loops that only work out indices, as exporters write for strided views.

local graph = require "govsh.graph.queries"

local MOST_TURNS = 8
local MOST_BODY_NODES = 64
local MOST_TRIED = 8

local function holds_true(condition)
    return not condition or graph.scalar(condition) == true
end

local function never_stops_early(loop, body)
    local going_on = body.outputs[1]
    local identity = graph.made_by(going_on, "Identity")
    going_on = identity and identity.inputs[1] or going_on
    return holds_true(loop.inputs[2]) and (going_on == body.inputs[2] or holds_true(going_on))
end

local function only_computes_indices(loop)
    for _, output in ipairs(loop.outputs) do
        if output and output.use_count > 0 and output.dtype ~= "int64" then return false end
    end
    return true
end

local function is_unrollable(loop)
    local turns, body = graph.scalar(loop.inputs[1]), loop.subgraphs[1]
    return turns and turns >= 1 and turns <= MOST_TURNS and body.node_count <= MOST_BODY_NODES
        and #body.outputs == #body.inputs - 1 and loop.graph.role == "main"
        and only_computes_indices(loop) and never_stops_early(loop, body)
end

local function run_turn(b, body, turn, carried)
    local values = {}
    for port, input in ipairs(body.inputs) do
        values[input] = port == 1 and b:const(turn, "int64") or port == 2 and b:const(true) or carried[port - 2]
    end
    for _, initializer in ipairs(body.initializers) do
        values[initializer] = values[initializer] or b:const(initializer.weight)
    end
    local copies = b.model:copy_nodes(body.nodes, { graph = b.graph, near = b.near, values = values })
    local outputs = {}
    for port, output in ipairs(body.outputs) do
        if port > 1 then outputs[port - 1] = copies[output] or values[output] or output end
    end
    return outputs
end

local function unroll(draft, loop)
    local b = require("govsh.graph.builder").new(draft, { near = loop })
    draft:because("unroll_index_loops", { loop })
    local carried = table.move(loop.inputs, 3, #loop.inputs, 1, {})
    local olds = {}
    local news = {}
    for turn = 0, graph.scalar(loop.inputs[1]) - 1 do
        carried = run_turn(b, loop.subgraphs[1], turn, carried)
    end
    for port, output in ipairs(loop.outputs) do
        if output then
            olds[#olds + 1] = output
            news[#news + 1] = carried[port]
        end
    end
    draft:replace(olds, news)
    require("govsh.core.cleanup").remove_dead(draft)
end

local function pays(draft, loop)
    local trial, cleaners = draft:fork(), {}
    for _, stage in ipairs { "tidy", "clean" } do
        for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
            if entry.builtin and entry.stage == stage then cleaners[#cleaners + 1] = entry end
        end
    end
    unroll(trial, trial:node(loop))
    require("govsh.rewrite.driver").run(trial, cleaners)
    return trial.node_count < draft.node_count
end

local function unroll_index_loops(draft)
    local tried, hits = 0, 0
    for _, loop in ipairs(draft:nodes_of "Loop") do
        if tried < MOST_TRIED and loop.exists and is_unrollable(loop) then
            tried = tried + 1
            if pays(draft, loop) then
                unroll(draft, loop)
                hits = hits + 1
            end
        end
    end
    return hits
end

---@type Pass[]
return {
    {
        name = "unroll_index_loops",
        help = "Unrolls a short Loop that only works out indices, if it then shrinks to fewer nodes than it had.",
        stage = "finish",
        run = unroll_index_loops,
    },
}
