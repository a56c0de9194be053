-- Brings a model into the shape in which it is quantized, by changes that keep its results.

local cleanup = require "govsh.core.cleanup"
local driver = require "govsh.rewrite.driver"
local errors = require "govsh.base.errors"
local kernels = require "govsh.runtime.kernels"
local layers = require "govsh.tools.quantize.layers"
local lists = require "govsh.base.lists"
local onnxruntime = require "govsh.tools.targets.onnxruntime"
local opset = require "govsh.tools.opset"
local optimizer = require "govsh.tools.optimize"
local rulebook = require "govsh.rewrite.rulebook"
local storage = require "govsh.tools.quantize.storage"
local surgery = require "govsh.tools.surgery"

local prepare = {}

-- It would leave a layer with one weight in two roles, neither of which could then take its fastest form.
local SKIPPED_RULES = { "tied_embeddings" }
local FOLDING_RULES = { "batchnorm_into_conv", "arithmetic_into_conv", "fold" }

---Exporters put an Identity, a Cast or a Transpose between a weight and what reads it.
---@param draft Model
---@return StoredWeights
local function expose_weights(draft)
    if cleanup.inline(draft) > 0 then cleanup.remove_dead(draft) end
    for _, node in ipairs(draft.nodes) do
        local x, y = node.inputs[1], node.outputs[1]
        if node.traits.identity and #node.outputs == 1 and x and y and x.is_constant and not y.is_output then
            draft:because("quantize", { node })
            draft:replace(y, x)
        end
    end
    local stored = storage.widen(draft)
    cleanup.fold(draft, 0)
    cleanup.remove_dead(draft)
    return stored
end

---A normalization or a bias after a convolution would keep a runtime from computing the two in integers.
---@param job OptimizerJob
local function fold_into_convolutions(job)
    local rules = {}
    for _, name in ipairs(FOLDING_RULES) do rules = lists.joined(rules, rulebook.find(name)) end
    driver.run(job.step.model, rules, job.options, job.step)
end

---For as long as the optimizer runs, kept weights are defaults of inputs, so that no rule merges them with others.
---@param step Step
---@param kept Value[]
---@param pipeline Pipeline
local function optimize(step, kept, pipeline)
    local draft, own = step.model, step.model.inputs
    local hidden = lists.filter(kept, function(weight) return weight.weight and weight.graph.role == "main" end)
    if hidden[1] then draft:set_inputs(draft.graph, lists.joined(own, hidden)) end
    step:pass("optimize", function() return (optimizer.run({ skip = SKIPPED_RULES }, pipeline)) end)
    if hidden[1] then draft:set_inputs(draft.graph, own) end
end

---@param draft Model
---@param nodes Node[] Of an earlier version.
---@return Value[] weights Those that the nodes read, each once.
local function weights_of(draft, nodes)
    local weights, seen = {}, {}
    for _, old in ipairs(nodes) do
        local node = draft:node(old.id)
        for _, input in ipairs(node and node.inputs or lists.joined(old.inputs, old.outputs)) do
            local value = input and draft:value(input.id)
            local is_weight = value and value.is_constant and value.const.count >= layers.SMALLEST
            if value and is_weight and not seen[value] then
                seen[value] = true
                table.insert(weights, value)
            end
        end
    end
    return weights
end

---@param step Step
---@param options QuantizeOptions
---@return Value[] kept The weights of the nodes in keep=.
---@return StoredWeights
function prepare.run(step, options)
    local draft = step.model
    surgery.allow_unlisted_constants(draft)
    local nodes = options.keep and surgery.nodes(draft:snapshot(), options.keep) or {}
    local inner = lists.filter(nodes, function(node) return node.graph.role == "function" end)[1]
    if inner then errors.raise('keep= names "%s", which is inside a function; name its calls', inner.label) end
    local stored = step:pass("expose weights", function() return expose_weights(draft) end)
    local kept = weights_of(draft, nodes)
    local pipeline = options.target and onnxruntime.pipeline({ skip = SKIPPED_RULES, timed = false }, {})
    if options.optimize ~= false then optimize(step, kept, pipeline or fold_into_convolutions) end
    return kept, stored
end

---@param model Model
---@param version integer
---@return Model? raised The model at that opset or a later one, if onnxruntime still runs it there.
---@return OpsetReport? report Absent if nothing had to change.
function prepare.at_opset(model, version)
    if (model.opset or 0) >= version then return model end
    local draft = model:fork()
    if not model.opset then
        draft:set_opset("", version)
        return draft:snapshot()
    end
    local report = opset.convert(draft, "", version)
    if report and not kernels.lost(model, draft)[1] then return draft:snapshot(), report end
end

---The samples have only some sizes, so a change of opset gets the check that `opset` gives it.
---@param model Model
---@param raised Model
---@param report OpsetReport
function prepare.check_opset(model, raised, report)
    local verdict = opset.check(report, model, raised, {})
    if verdict.verdict == "different" then
        surgery.refuse("going up to opset %d changes the results: %s", raised.opset, verdict.summary)
    end
end

return prepare
