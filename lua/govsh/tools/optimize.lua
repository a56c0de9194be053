-- The pipeline of `optimize`. A rule or a pass takes part by naming one of the stages.

local declarations = require "govsh.tools.declarations"
local driver = require "govsh.rewrite.driver"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local kernels = require "govsh.runtime.kernels"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local rulebook = require "govsh.rewrite.rulebook"
local tally = require "govsh.rewrite.tally"

local optimizer = {}

---After "first", a stage runs only when all before it have nothing left to do. So fusions see a clean graph, and what
---would hide a fusable pattern waits for them.
optimizer.STAGES = { "first", "tidy", "clean", "fuse", "finish", "last" }

local MOST_TURNS, FAULTS_SHOWN = 2000, 5

---@param skip string[] Rules, passes and families.
---@return table<Rule|Pass, true>
function optimizer.skipped(skip)
    local skipped = {}
    for _, name in ipairs(skip) do
        for _, entry in ipairs(rulebook.find(name)) do skipped[entry] = true end
    end
    return skipped
end

---@param skip string[]
---@return table<string, (Rule|Pass)[][]> groups By stage: its rules together, and each of its passes by itself.
local function plan(skip)
    local skipped, groups = optimizer.skipped(skip), {}
    for _, stage in ipairs(optimizer.STAGES) do groups[stage] = { {} } end
    for _, entry in ipairs(rulebook.all(true)) do
        local stage = not skipped[entry] and entry.stage
        if stage and not groups[stage] then
            errors.raise("%s has the stage '%s', which is none of %s", entry.name, stage, format.list(optimizer.STAGES))
        elseif stage and entry.from then
            table.insert(groups[stage][1], entry)
        elseif stage then
            table.insert(groups[stage], { entry })
        end
    end
    return groups
end

---@param settled table<table, integer> By group, the count of all hits when it last had nothing left to do.
---@return boolean changed
local function run_stage(step, stage, groups, options, settled)
    local report = options.report
    local before = report.count
    for _, group in ipairs(groups[stage]) do
        local start = report.count
        if #group > 0 and settled[group] ~= start then
            step:pass(group[1].from and stage .. " rules" or group[1].name, function()
                driver.run(step.model, group, options, step)
            end)
            settled[group] = (group[1].from or report.count == start) and report.count or nil
        end
    end
    return report.count > before
end

---@param step Step
---@param options DriverOptions
---@return DriverReport
local function reach_fixed_point(step, groups, options)
    local at, settled = 2, {}
    -- Inlining only moves nodes, so a target has no say in it.
    run_stage(step, "first", groups, setmetatable({ admits = false }, { __index = options }), settled)
    for _ = 1, MOST_TURNS do
        local stage = optimizer.STAGES[at]
        if not stage then return options.report end
        at = run_stage(step, stage, groups, options, settled) and 2 or at + 1
    end
    return errors.raise("optimize found no fixed point in %d turns: some rules undo each other", MOST_TURNS)
end

---@param messages string[]
local function refuse(messages)
    local more = #messages > FAULTS_SHOWN and ("\n  and %d more; `check` lists them"):format(#messages - FAULTS_SHOWN)
    errors.refuse(("the model fails `check`, so it is not optimized:\n  %s%s"):format(
        table.concat(messages, "\n  ", 1, math.min(#messages, FAULTS_SHOWN)), more or ""))
end

---A node at fault is left alone, and the rest is optimized. A graph that is not well formed is refused.
---@param model Model
---@return Node[]
local function faulty_nodes(model)
    local messages, nodes = {}, {}
    for _, fault in ipairs(infer.check(model)) do
        if fault.structural and not fault.unchecked then
            table.insert(messages, fault.message)
        elseif fault.node and not fault.unchecked then
            table.insert(nodes, fault.node)
            if #nodes <= FAULTS_SHOWN then message.warn("left as it is: %s", fault.message) end
        end
    end
    if #messages > 0 then refuse(messages) end
    return nodes
end

---@param draft Model
---@param skip string[]
---@return Rule[]
local function newer_fusions(draft, skip)
    return lists.filter(plan(skip).fuse[1], function(rule) return (rule.opset or 0) > (draft.opset or 0) end)
end

---@param draft Model
---@param rules Rule[]
---@param rows? table[] Earlier ones, which the result has too.
local function count_waiting(draft, rules, rows)
    local options = { hints = true, once = true, only_asks = true }
    rows = lists.joined(rows or {}, rules[1] and driver.run(draft:fork(), rules, options).newer or {})
    table.sort(rows, function(a, b) return a.opset < b.opset or a.opset == b.opset and a.rule < b.rule end)
    return rows
end

---The fusions that only the opset keeps from firing.
---@param draft Model
---@param skip string[]
---@return {rule: string, opset: integer, count: integer}[] rows By opset.
function optimizer.waiting_fusions(draft, skip)
    return count_waiting(draft, newer_fusions(draft, skip))
end

---Those of the lowest opset that has any and that onnxruntime loads. The rules of later ones are not even compiled.
---@param draft Model
---@param skip string[]
local function advised_fusions(draft, skip)
    local by_opset, rows = {}, {}
    for _, rule in ipairs(newer_fusions(draft, skip)) do
        by_opset[rule.opset] = by_opset[rule.opset] or {}
        table.insert(by_opset[rule.opset], rule)
    end
    for _, opset in ipairs(format.keys(by_opset)) do
        local earlier = #rows
        rows = count_waiting(draft, by_opset[opset], rows)
        if #rows > earlier and (not kernels.lacking(draft.nodes, opset)[1] or not kernels.must_load(draft)) then
            return rows
        end
    end
    return {}
end

---@class OptimizerJob What a pipeline works with.
---@field step Step
---@field options DriverOptions Its `report` gains all that is run with them.
---@field settle fun(admits?: fun(node: Node): boolean) Runs the stages until nothing changes.

---@alias Pipeline fun(job: OptimizerJob)

---@param step Step
---@param options DriverOptions
---@param skip string[]
---@return OptimizerJob
local function new_job(step, options, skip)
    local function settle(admits)
        local start, groups = step:savepoint(), plan(skip)
        local earlier = tally.copy(options.report)
        options.admits = admits
        reach_fixed_point(step, groups, options)
        -- Few rules ever make a node that onnxruntime lacks, so each application is looked at only after one has.
        if kernels.lost(start.model, step.model)[1] then
            step:restore(start)
            options.report = earlier
            function options.admits(node) return kernels.admits(node) and (not admits or admits(node)) end
            reach_fixed_point(step, groups, options)
        end
        options.admits = nil
    end
    options.report = tally.new()
    return { step = step, options = options, settle = settle }
end

---@param options {skip?: string[], force?: boolean, rtol?: number, atol?: number}
---@param pipeline? Pipeline In place of one run to a fixed point.
---@return Version? version
---@return DriverReport report
function optimizer.run(options, pipeline)
    local verdict = nil
    local faulty = faulty_nodes(history.model())
    local step_options = { force = options.force, rtol = options.rtol, atol = options.atol }
    function step_options.check(before, after, given)
        return verdict or require("govsh.guard").check(before, after, given)
    end
    return history.step(step_options, function(draft, step)
        -- Rules are meant to be right, so one check at the end nearly always does. If it fails, all is done again with
        -- each application checked; and if those pass one by one but not together, each is checked against the start.
        local start = step:savepoint()
        local report
        for _, attempt in ipairs { {}, { selective = true }, { selective = true, baseline = start.model } } do
            attempt.avoid = faulty
            if report then step:restore(start) end
            local job = new_job(step, attempt, options.skip or {})
            if pipeline then pipeline(job) else job.settle() end
            report = attempt.report
            verdict = nil
            if not step.checked or draft:change_counts(start.model).empty or options.force then break end
            verdict = require("govsh.guard").check(start.model, draft:snapshot(), step_options)
            if verdict.verdict ~= "different" and not verdict.doubted then break end
        end
        declarations.mend(draft)
        report.newer = pipeline and {} or advised_fusions(draft, options.skip or {})
        return report
    end)
end

return optimizer
