-- Computes the sizes that a model needs anew, from what they are known to be and not from how they were spelled.

local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local new_planner = require "govsh.rules.shapes.planner"
local size = require "govsh.core.size"
local survey_sizes = require "govsh.rules.shapes.survey"
local views = require "govsh.rules.shapes.views"
local zeros = require "govsh.rules.shapes.zeros"

local arithmetic = {}

local MOST_NUMBERS = 32

local function expand_choices(node, target, choices)
    local from, to = node.inputs[1].shape, node.outputs[1].shape
    if not from or not to then return end
    local least = {}
    for axis, item in ipairs(target) do
        local own = from[#from - #target + axis]
        item = own and size.equal(own, item) and 1 or item
        if item ~= 1 or #least > 0 or #target > #from then least[#least + 1] = item end
    end
    for ones = 0, #least > 0 and math.min(#from - #least, 2) or -1 do
        local padded = table.move(least, 1, #least, ones + 1, { table.unpack({ 1, 1 }, 1, ones) })
        choices[#choices + 1] = { elements = padded, rank = 1 }
    end
    if #least > #from then choices[#choices + 1] = { elements = least, rank = 1 } end
    choices[#choices + 1] = { elements = to, rank = 1 }
end

---What may stand at a port, beginning with what stands there now.
local function choices_at(node, port, elements, job)
    local choices = { { elements = elements, rank = node.inputs[port].rank } }
    local old = port == 2 and views.reshaping(node)
    if old then
        for _, new in ipairs(views.targets(old.from, old.to, { old }, job)) do
            choices[#choices + 1] = { elements = new.target, rank = 1, allowzero = new.allowzero }
        end
    elseif port == 2 and node.op == "Expand" and node.domain == "" then
        expand_choices(node, elements, choices)
    end
    return choices
end

---A recipe for leaving a node that is not needed otherwise as it is.
local function note_present(node, job)
    local inputs = {}
    local weight = node.op == "Constant" and 0 or job.old_weight
    for _, input in ipairs(node.inputs) do
        inputs[#inputs + 1] = job.present[input]
    end
    if node.traits.shape_only and not node.inputs[1].is_input then weight = weight * job.inner_weight end
    for _, output in ipairs(node.outputs) do
        if output then
            local elements = job.survey.sizes[output]
            local recipe = { value = output, inputs = inputs, weight = weight, graph = node.graph, elements = elements }
            job.present[output] = recipe
            if elements and #elements > 0 then
                recipe.rank = output.rank
                job.planner:offer(recipe)
            end
        end
    end
end

local function offer_shapes(values, job, weight)
    for _, value in ipairs(values) do
        local shape = value and value.shape
        if shape and not views.all_numbers(shape) then job.planner:offer_shape(value, shape, weight) end
    end
end

local function plan_inputs(node, job)
    for port, input in ipairs(node.inputs) do
        local present = job.present[input]
        if present and present.elements and present.weight > 0 then
            local choices = choices_at(node, port, present.elements, job)
            local recipe, chosen = job.planner:plan(choices, present)
            job.planner:choose(recipe, node.graph)
            if recipe.value ~= input then
                local allowzero = choices[chosen].allowzero
                table.insert(job.edits, { node = node, port = port, recipe = recipe, allowzero = allowzero })
            end
        end
    end
end

-- In order, so that only what comes before a node is on offer to it.
local function plan_graph(graph, job)
    local survey = job.survey
    job.planner.visible[graph] = true
    offer_shapes(graph.inputs, job, 1)
    for _, node in ipairs(graph.nodes) do
        if survey.spare[node] then
            note_present(node, job)
        else
            if survey.sinks[node] then plan_inputs(node, job) end
            for _, subgraph in ipairs(job.owners[node] and node.subgraphs or {}) do
                plan_graph(subgraph, job)
            end
            if job.final or survey.sources[node] then offer_shapes(node.outputs, job, job.inner_weight) end
        end
    end
    job.planner.visible[graph] = nil
end

local function build(recipe, b, near)
    if recipe.constant then
        local elements = lists.copy(recipe.elements)
        b.graph = near.graph
        return b:const(elements, "int64", recipe.rank == 1 and { #elements } or {})
    end
    if not recipe.value then
        local arguments = {}
        for index, input in ipairs(recipe.inputs) do
            arguments[index] = build(input, b, recipe.graph == near.graph and near or { graph = recipe.graph })
        end
        arguments[#arguments + 1] = recipe.attrs
        b.near = recipe.graph == near.graph and near.id and near or nil
        b.graph = recipe.graph
        recipe.value = b:op(recipe.op, table.unpack(arguments))
    end
    return recipe.value
end

local function apply(edits, draft, b)
    local olds, graph, near = {}, b.graph, b.near
    for index, edit in ipairs(edits) do
        olds[index] = edit.node.inputs[edit.port]
        draft:set_input(edit.node, edit.port, build(edit.recipe, b, edit.node))
        if edit.allowzero ~= nil then draft:set_attr(edit.node, "allowzero", edit.allowzero and 1 or nil) end
    end
    for _, old in ipairs(olds) do
        if old.exists then draft:prune(old) end
    end
    b.graph, b.near = graph, near
end

---Fewer nodes are better, and then fewer inner values whose shape is read, since that keeps them from being fused away.
local function burden(draft)
    local inner = 0
    for _, node in ipairs(lists.joined(draft:nodes_of "Shape", draft:nodes_of "Size")) do
        if not node.inputs[1].is_input then inner = inner + 1 end
    end
    return draft.node_count - #draft:nodes_of "Constant" + inner / (inner + 1)
end

---The numbers that stand beside computed sizes in a shape.
local function list_numbers(survey)
    local seen = {}
    for node in pairs(survey.sinks) do
        for _, item in ipairs(lists.position(node.roles, "shape") and node.outputs[1].shape or {}) do
            seen[item] = math.type(item)
        end
    end
    seen[-1] = true
    seen[0] = true
    seen[1] = true
    return table.move(format.keys(seen), 1, MOST_NUMBERS, 1, {})
end

---The sizes at 0 of which the model fails in any case.
local function find_nonzero(draft)
    local nonzero = {}
    for _, node in ipairs(draft:nodes_of "Reshape") do
        local reshaping = node.graph.role == "main" and views.reshaping(node)
        if reshaping then zeros.note_required(reshaping, nonzero) end
    end
    return nonzero
end

---Builds a vector of sizes in front of a node, from the shapes of the model's inputs and of the node's.
---@param elements Size[]
---@param node Node
---@param b Builder
---@return Value? vector Absent if those shapes do not tell.
function arithmetic.compute(elements, node, b)
    local job = { planner = new_planner(b.opset, { 0, 1, -1 }) }
    local graph = node.graph ---@type Graph?
    while graph do
        job.planner.visible[graph] = true
        graph = graph.parent
    end
    offer_shapes(b.model.inputs, job, 1)
    offer_shapes(node.inputs, job, 1)
    local recipe = job.planner:plan({ { elements = elements, rank = 1 } }, nil)
    if not recipe then return nil end
    job.planner:choose(recipe, node.graph)
    return build(recipe, b, node)
end

---@param old_weight number What keeping a node costs, where making one costs 1.
local function attempt(draft, b, final, old_weight)
    local job = { opset = draft.opset, survey = survey_sizes(draft), final = final, present = {}, edits = {} }
    if not next(job.survey.sinks) then return 0 end
    job.inner_weight = final and 1.01 or 2.5
    job.old_weight = old_weight
    job.owners = {}
    job.planner = new_planner(draft.opset, list_numbers(job.survey))
    job.nonzero = final and find_nonzero(draft) or nil
    for _, graph in ipairs(draft.graphs) do
        job.owners[graph.owner or graph] = true
    end
    plan_graph(draft.graph, job)
    if #job.edits == 0 then return 0 end
    local before, savepoint = burden(draft), draft:snapshot()
    apply(job.edits, draft, b)
    if burden(draft) < before then return #job.edits end
    draft:restore(savepoint)
    return 0
end

---Keeps the result only if it is smaller.
---@param draft Model
---@param b Builder
---@param final boolean No fusion will follow, so the shape of any value may be read.
---@return integer hits
function arithmetic.recompute(draft, b, final)
    local hits = attempt(draft, b, final, 1)
    -- Each choice is greedy, so one that keeps an old node can stand in the way of a better start.
    return final and hits + attempt(draft, b, final, 4) or hits
end

return arithmetic
