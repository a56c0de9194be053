-- The pipeline of `optimize`. A rule or a pass takes part by naming one of the stages.

local declarations = require "govsh.tools.declarations"
local driver = require "govsh.rewrite.driver"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local rulebook = require "govsh.rewrite.rulebook"

local optimizer = {}

---After "first", a stage runs only when all before it have nothing left to do. So fusions see a clean graph, and what
---would hide a fusable pattern waits for them.
optimizer.STAGES = { "first", "tidy", "clean", "fuse", "finish", "last" }

local MOST_TURNS, FAULTS_SHOWN = 2000, 5

---@param skip string[] Rules, passes and families.
---@return table<string, (Rule|Pass)[][]> groups By stage: its rules together, and each of its passes by itself.
local function plan(skip)
    local skipped, groups = {}, {}
    for _, name in ipairs(skip) do
        for _, entry in ipairs(rulebook.find(name)) do skipped[entry] = true end
    end
    for _, stage in ipairs(optimizer.STAGES) do groups[stage] = { {} } end
    for _, entry in ipairs(rulebook.all()) do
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

---@return boolean changed
local function run_stage(step, stage, groups, options)
    local before = options.report.count
    for _, group in ipairs(groups[stage]) do
        if #group > 0 then
            step:pass(group[1].from and stage .. " rules" or group[1].name, function()
                driver.run(step.model, group, options, step)
            end)
        end
    end
    return options.report.count > before
end

---@param step Step
---@param options DriverOptions
---@return DriverReport
local function reach_fixed_point(step, groups, options)
    local at = 2
    options.report = require("govsh.rewrite.tally").new()
    run_stage(step, "first", groups, options)
    for _ = 1, MOST_TURNS do
        local stage = optimizer.STAGES[at]
        if not stage then return options.report end
        at = run_stage(step, stage, groups, options) and 2 or at + 1
    end
    return errors.raise("optimize found no fixed point in %d turns: some rules undo each other", MOST_TURNS)
end

---@param model Model
local function refuse_if_faulty(model)
    local messages = {}
    for _, fault in ipairs(infer.check(model)) do
        messages[#messages + 1] = not fault.unchecked and fault.message or nil
    end
    if #messages == 0 then return end
    local more = #messages > FAULTS_SHOWN and ("\n  and %d more; `check` lists them"):format(#messages - FAULTS_SHOWN)
    errors.refuse(("the model fails `check`, so it is not optimized:\n  %s%s"):format(
        table.concat(messages, "\n  ", 1, math.min(#messages, FAULTS_SHOWN)), more or ""))
end

---The fusions that only the opset keeps from firing.
---@param draft Model
---@param rules Rule[]
local function newer_fusions(draft, rules)
    local waiting = {}
    for _, rule in ipairs(rules) do waiting[#waiting + 1] = (rule.opset or 0) > (draft.opset or 0) and rule or nil end
    return #waiting > 0 and driver.run(draft:fork(), waiting, { hints = true, once = true }).newer or {}
end

---@param options {skip?: string[], force?: boolean, rtol?: number, atol?: number}
---@return Version? version
---@return DriverReport report
function optimizer.run(options)
    local groups = plan(options.skip or {})
    local verdict = nil
    refuse_if_faulty(history.model())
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
            if report then step:restore(start) end
            report = reach_fixed_point(step, groups, attempt)
            verdict = nil
            if not step.checked or report.count == 0 or options.force then break end
            verdict = require("govsh.guard").check(start.model, draft:snapshot(), step_options)
            if verdict.verdict ~= "different" then break end
        end
        declarations.mend(draft)
        report.newer = newer_fusions(draft, groups.fuse[1])
        return report
    end)
end

return optimizer
