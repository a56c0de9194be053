-- Computes the sizes that a model needs anew, from what they are known to be and not from how they were spelled.

local new_planner = require "govsh.shapes.planner"
local size = require "govsh.core.size"
local views = require "govsh.shapes.views"
local zeros = require "govsh.shapes.zeros"

local arithmetic = {}

local MOST_LANES, MOST_NUMBERS = 16, 64
local READS_SHAPE = { Shape = true, Size = true }

---The elements of a scalar or a vector that a node computes, if they are all known as sizes.
local function known_sizes(value)
    local elements = value and value.producer and value.dtype == "int64" and value.elements
    if not elements or value.rank > 1 or #elements > MOST_LANES or value.is_constant or value.is_output then return nil end
    for _, item in ipairs(elements) do
        if item == "?" then return nil end
    end
    return elements
end

---The nodes that would still be needed if every known size came for free.
local function find_needed(model)
    local needed, pending = {}, model.outputs
    while #pending > 0 do
        local value = table.remove(pending)
        local node = value and value.producer
        if node and not needed[node] and not known_sizes(value) then
            needed[node] = true
            local inputs = node.inputs
            table.move(inputs, 1, #inputs, #pending + 1, pending)
            for _, graph in ipairs(node.subgraphs) do
                local outputs = graph.outputs
                table.move(outputs, 1, #outputs, #pending + 1, pending)
            end
        end
    end
    return needed
end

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
        choices[#choices + 1] = { elements = table.move(least, 1, #least, ones + 1, { table.unpack({ 1, 1 }, 1, ones) }), rank = 1 }
    end
    choices[#choices + 1] = #least > #from and { elements = least, rank = 1 } or nil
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
    local inputs, weight = {}, node.op == "Constant" and 0 or job.old_weight
    for _, input in ipairs(node.inputs) do
        inputs[#inputs + 1] = job.present[input]
    end
    if READS_SHAPE[node.op] and not node.inputs[1].is_input then weight = weight * job.inner_weight end
    for _, output in ipairs(node.outputs) do
        if output then
            local elements = known_sizes(output)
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
        if present and present.elements then
            local choices = choices_at(node, port, present.elements, job)
            local recipe, chosen = job.planner:plan(choices, present)
            job.planner:choose(recipe, node.graph)
            if recipe.value ~= input then
                table.insert(job.edits, { node = node, port = port, recipe = recipe, allowzero = choices[chosen].allowzero })
            end
        end
    end
end

-- In order, so that only what comes before a node is on offer to it.
local function plan_graph(graph, job)
    job.planner.visible[graph] = true
    offer_shapes(graph.inputs, job, 1)
    for _, node in ipairs(graph.nodes) do
        if job.needed[node] then
            plan_inputs(node, job)
            for _, subgraph in ipairs(node.subgraphs) do
                plan_graph(subgraph, job)
            end
            offer_shapes(node.outputs, job, job.inner_weight)
        else
            note_present(node, job)
        end
    end
    job.planner.visible[graph] = nil
end

local function build(recipe, b, near)
    if recipe.constant then
        local elements = table.move(recipe.elements, 1, #recipe.elements, 1, {})
        b.graph = near.graph
        return b:const(elements, "int64", recipe.rank == 1 and { #elements } or {})
    end
    if not recipe.value then
        local arguments = {}
        for index, input in ipairs(recipe.inputs) do
            arguments[index] = build(input, b, recipe.graph == near.graph and near or { graph = recipe.graph })
        end
        arguments[#arguments + 1] = recipe.attrs
        b.graph, b.near = recipe.graph, recipe.graph == near.graph and near.id and near or nil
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
    for op in pairs(READS_SHAPE) do
        for _, node in ipairs(draft:nodes_of(op)) do
            if not node.inputs[1].is_input then inner = inner + 1 end
        end
    end
    return draft.node_count - #draft:nodes_of "Constant" + inner / (inner + 1)
end

local function survey_targets(draft, job, whole_model)
    local numbers, seen = { 0, 1, -1 }, { [0] = true, [1] = true, [-1] = true }
    for _, op in ipairs { "Reshape", "Expand", "ConstantOfShape" } do
        for _, node in ipairs(draft:nodes_of(op)) do
            local old = whole_model and job.needed[node] and node.graph.role == "main" and views.reshaping(node)
            if old then zeros.note_required(old, job.nonzero) end
            local inputs = node.inputs
            for _, item in ipairs(job.needed[node] and known_sizes(inputs[#inputs]) and node.outputs[1].shape or {}) do
                if math.type(item) and not seen[item] and #numbers < MOST_NUMBERS then
                    seen[item], numbers[#numbers + 1] = true, item
                end
            end
        end
    end
    return numbers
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
        job.planner.visible[graph], graph = true, graph.parent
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
    local job = { opset = draft.opset, needed = find_needed(draft), present = {}, edits = {}, nonzero = {} }
    job.inner_weight, job.old_weight = final and 1.01 or 2.5, old_weight
    job.planner = new_planner(draft.opset, survey_targets(draft, job, final))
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
    if #draft:nodes_of "Shape" + #draft:nodes_of "Size" == 0 then return 0 end
    local hits = attempt(draft, b, final, 1)
    -- Each choice is greedy, so one that keeps an old node can stand in the way of a better start.
    return final and hits + attempt(draft, b, final, 4) or hits
end

return arithmetic
