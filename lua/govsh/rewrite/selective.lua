-- Leaves out what fails its check. A whole batch is checked once, and only after a failure each application.

local batch = require "govsh.rewrite.batch"
local tally = require "govsh.rewrite.tally"

local selective = {}

---@return Verdict? verdict Only if the results differ, or are known to do so somewhere inside.
local function failure_since(run, before)
    if run.draft:change_counts(before).empty then return nil end
    local options = { rtol = run.step.options.rtol, atol = run.step.options.atol }
    local verdict = require("govsh.guard").check(run.options.baseline or before, run.draft:snapshot(), options)
    return (verdict.verdict == "different" or verdict.doubted) and verdict or nil
end

---@param run DriverRun
---@param rules Rule[]
---@return true
function selective.rules(run, rules)
    local savepoint, applied = run.step:savepoint(), run.applied
    local hits = batch.run(run, rules)
    if not next(hits) or not failure_since(run, savepoint.model) then return true end
    run.step:restore(savepoint)
    run.applied = applied
    for entry, count in pairs(hits) do tally.add(run, entry, -count, 0) end
    batch.run(run, rules, function(found, probe, m, b)
        local before = run.draft:snapshot()
        local is_applied, reason, opset = batch.apply(found, probe, m, b)
        local verdict = is_applied and failure_since(run, before)
        if not verdict then return is_applied, reason, opset end
        run.draft:restore(before)
        found:retract()
        tally.leave_out(run, probe.rule, m.root, verdict)
        return false
    end)
    return true
end

---@param run DriverRun
---@param pass Pass
---@param run_pass fun(run: DriverRun, pass: Pass)
function selective.pass(run, pass, run_pass)
    if tally.is_left_out(run, pass) then return end
    local savepoint, count = run.step:savepoint(), run.report.count
    run_pass(run, pass)
    local verdict = failure_since(run, savepoint.model)
    if not verdict then return end
    run.step:restore(savepoint)
    tally.add(run, pass, count - run.report.count, 0)
    tally.leave_out(run, pass, nil, verdict)
end

return selective
