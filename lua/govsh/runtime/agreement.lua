-- Verdicts on govsh's own trials, run in onnxruntime: of one model against the interpreter, or of two models there.

local compare = require "govsh.compare"
local core = require "govsh.core.compare"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local runtime = require "govsh.runtime"
local verdict = require "govsh.compare.verdict"

local agreement = {}

---@class Verdict
---@field failure? "load"|"run" Where the runtime gave no results at all.
---@field failed_at? string The operator at which it did.

---@class RuntimeCheck: govsh.CompareOptions, RuntimeOptions
---@field runtime? string

---@param node Node
---@return boolean
local function draws(node)
    if node.traits.random then
        local when = entries.of(format.operator(node)).draws
        return not when or when(node)
    end
    for _, body in ipairs(lists.joined(node.subgraphs, { node.callee })) do
        for _, inner in ipairs(body.nodes) do
            if draws(inner) then return true end
        end
    end
    return false
end

---The runtime draws other random numbers than the interpreter does, so these cannot be compared.
---@param model Model
---@return table<integer, true> ids Of the main graph's values that depend on a draw.
function agreement.random_values(model)
    local random = {}
    for _, node in ipairs(model.graph.nodes) do
        local is_random = draws(node)
        for _, input in ipairs(lists.joined(node.inputs, node.captures)) do
            is_random = is_random or input and random[input.id] and not node.traits.shape_only
        end
        for _, output in ipairs(is_random and node.outputs or {}) do
            if output then random[output.id] = true end
        end
    end
    return random
end

---@param model Model
---@param side "before"|"after"
---@param plan govsh.Plan
---@param trials govsh.TrialFeeds[]
---@param options RuntimeCheck
---@return RuntimeOutcome[]
local function run_side(model, side, plan, trials, options)
    local wanted, feed_sets = {}, {}
    for index, port in ipairs(plan.outputs) do wanted[index] = port[side] end
    for index, trial in ipairs(trials) do
        feed_sets[index] = {}
        for _, feed in ipairs(trial[side]) do feed_sets[index][feed.value.name] = feed.datum end
    end
    return (runtime.run(model, wanted, feed_sets, options))
end

---@param before Model
---@param after Model
---@param plan govsh.Plan
---@return Value? random An output that was taken out of the plan.
local function leave_out_random(before, after, plan)
    local old, new, first = agreement.random_values(before), agreement.random_values(after), nil
    plan.outputs = lists.filter(plan.outputs, function(port)
        local is_random = old[port.before.id] or new[port.after.id]
        first = first or is_random and port.after
        return not is_random
    end)
    return first
end

---@param result Verdict
---@param failure RuntimeFailure
---@return Verdict result
local function blame(result, failure)
    result.failure, result.failed_at = failure.stage, failure.node and failure.node.op
    if failure.node then verdict.locate(result, failure.node) end
    return result
end

---@param random Value
---@return Verdict
local function undecided_by(random)
    local reason = '"%s" depends on random numbers, which each runtime draws in its own way'
    return verdict.undecided(reason:format(random.name))
end

---@param answer govsh.Answer
---@param failures RuntimeFailure[] Those that the trials met.
---@param random? Value
---@return Verdict
local function conclude(answer, failures, random)
    local result = verdict.of_answer(answer)
    result.proved, result.nodes, result.exercised = false, nil, nil
    for _, failure in ipairs(failures) do
        if answer.reason and answer.reason:find(failure.message, 1, true) then return blame(result, failure) end
    end
    return result.ok and random and undecided_by(random) or result
end

---With no result to compare, it can still be seen whether the model loads.
---@param model Model
---@param options RuntimeCheck
---@param random? Value
---@return Verdict
local function without_outputs(model, options, random)
    local _, refusal = runtime.run(model, nil, {}, options)
    if not refusal then return random and undecided_by(random) or verdict.undecided "the model has no outputs" end
    return blame(verdict.different(refusal.message), refusal)
end

---@param model Model
---@param options RuntimeCheck
---@param wanted? Value[] By default its outputs.
---@return Verdict
function agreement.with_interpreter(model, options, wanted)
    runtime.name()
    local plan, failures = compare.plan(model, model, options), {}
    plan.finite = true
    if wanted then plan.outputs = {} end
    for index, value in ipairs(wanted or {}) do plan.outputs[index] = { before = value, after = value } end
    local random = leave_out_random(model, model, plan)
    if not plan.outputs[1] then return without_outputs(model, options, random) end
    local answer = core.elsewhere(model, model, plan, function(trials)
        local returned = {}
        for index, outcome in ipairs(run_side(model, "after", plan, trials, options)) do
            returned[index] = { after = outcome.results, failure = outcome.failure and outcome.failure.message }
            failures[#failures + 1] = outcome.failure
        end
        return returned
    end)
    return conclude(answer, failures, random)
end

---What the first model cannot do in the runtime either is no difference.
---@param old RuntimeOutcome
---@param new RuntimeOutcome
---@return govsh.Returned
local function paired(old, new)
    if old.results and new.failure then return { failure = "the first model runs, but " .. new.failure.message } end
    if new.results and old.failure then return { failure = "the second model runs, but " .. old.failure.message } end
    return old.results and new.results and { before = old.results, after = new.results } or {}
end

---@param before Model
---@param after Model
---@param plan govsh.Plan
---@param options RuntimeCheck
---@return Verdict
function agreement.of_plan(before, after, plan, options)
    runtime.name()
    if #plan.differences > 0 then return verdict.of_differences(plan.differences) end
    local random, failures, shared = leave_out_random(before, after, plan), {}, nil
    if not plan.outputs[1] then
        return random and undecided_by(random) or verdict.undecided "the models have no output in common"
    end
    plan.finite = true
    local answer = core.elsewhere(before, after, plan, function(trials)
        local olds, returned = run_side(before, "before", plan, trials, options), {}
        for index, new in ipairs(run_side(after, "after", plan, trials, options)) do
            returned[index] = paired(olds[index], new)
            local expected, found = returned[index].before, returned[index].after
            if options.observe and expected and found then options.observe(plan, expected, found) end
            shared = shared or new.failure and olds[index].failure
            failures[#failures + 1] = new.failure
        end
        return returned
    end)
    if answer.trials == 0 and shared then return verdict.undecided("for both models, " .. shared.message) end
    return conclude(answer, failures, random)
end

---@param first govsh.Side
---@param second govsh.Side
---@param options RuntimeCheck
---@return Verdict
function agreement.verify(first, second, options)
    if compare.relation(first, second).check then
        return verdict.undecided "a step between them maps a port or frees a size, so no input suits both in a runtime"
    end
    local plan = compare.plan(first.model, second.model, compare.options(first, second, options))
    return agreement.of_plan(first.model, second.model, plan, options)
end

return agreement
