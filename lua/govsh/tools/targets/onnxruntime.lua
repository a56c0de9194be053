-- `optimize` for onnxruntime: a series of tactics, each of which is timed there against what has been kept so far.

local agreement = require "govsh.runtime.agreement"
local bench = require "govsh.runtime.bench"
local compare = require "govsh.compare"
local driver = require "govsh.rewrite.driver"
local errors = require "govsh.base.errors"
local helper = require "govsh.runtime.helper"
local kernels = require "govsh.runtime.kernels"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local opset = require "govsh.tools.opset"
local optimizer = require "govsh.tools.optimize"
local rulebook = require "govsh.rewrite.rulebook"
local runtime = require "govsh.runtime"
local system = require "govsh.base.system"
local tally = require "govsh.rewrite.tally"
local workload = require "govsh.runtime.workload"

local onnxruntime = {}

-- Later opsets bring nothing that it has a kernel for, and from 25 on it runs Attention as separate nodes.
local HIGHEST_OPSET = 23
-- Where the first race leaves open what would turn the decision, there is a second, longer one.
local RACE_SECONDS = { 1.5, 6 }
local AGREEMENT_TRIALS = 2

---@class Tactic
---@field name string
---@field apply fun(job: OptimizerJob)
---@field saves_space? boolean It is kept unless it is slower. Any other must be faster.

---@class TacticOutcome
---@field name string
---@field kept boolean
---@field outcome string What `bench` said, or why it said nothing.
---@field ratio? number

---@param draft Model
---@param skip string[]
---@return integer? opset The highest at which a rule would fuse more and every node has a kernel.
local function best_opset(draft, skip)
    local best
    for _, row in ipairs(optimizer.waiting_fusions(draft, skip)) do
        if row.opset <= HIGHEST_OPSET and not kernels.lacking(draft.nodes, row.opset)[1] then best = row.opset end
    end
    return best
end

---It starts again from the original, in which more can be fused than in what the last stages have left.
---@param start Savepoint
---@param skip string[]
---@return Tactic
local function newer_opset(start, skip)
    local tactic = { name = "a newer opset" }
    function tactic.apply(job)
        local draft = job.step.model
        local target = (draft.opset or 0) >= require("govsh.ops").OLDEST_OPSET and best_opset(draft, skip)
        if not target or not opset.convert(start.model:fork(), "", target) then return end
        tactic.name = "opset " .. target
        job.options.report = tally.new()
        job.step:pass(tactic.name, function()
            draft:restore(start.model)
            opset.convert(draft, "", target, job.step)
        end)
        job.settle()
    end
    return tactic
end

---The stages would undo some of these rules, so only constants are folded after them.
---@param skip string[]
---@return Tactic[]
local function rule_tactics(skip)
    local tactics, rules_of, skipped = {}, {}, optimizer.skipped(skip)
    local tidying = lists.joined(rulebook.find "fold", rulebook.find "merge", rulebook.find "dead")
    for _, entry in ipairs(rulebook.all()) do
        local name = not skipped[entry] and entry.tactic
        if name and not rules_of[name] then
            rules_of[name] = {}
            local function apply(job)
                local before = job.options.report.count
                driver.run(job.step.model, rules_of[name], job.options, job.step)
                if job.options.report.count > before then driver.run(job.step.model, tidying, job.options, job.step) end
            end
            table.insert(tactics, {
                name = name, saves_space = entry.saves_space,
                apply = function(job) job.step:pass(name, function() apply(job) end) end,
            })
        end
        if name then table.insert(rules_of[name], entry) end
    end
    return tactics
end

---@class Referee Times a draft against the last one that was kept.
---@field folder string
---@field feeds table<string, Datum>
---@field champion Contestant
---@field challenger? Contestant

---@param model Model
---@param folder string
---@return Referee? referee
---@return string? why_not
local function new_referee(model, folder)
    local library, problem = helper.find()
    if not library then return nil, problem or "onnxruntime was not found; `pip install onnxruntime` gets it" end
    local feeds = workload.make(model).data
    local champion = bench.contestant(model, feeds, folder .. "/0-", {})
    local ran, failure = pcall(runtime.must, champion.staged, champion.start)
    if not ran and system.interrupted() then error(failure, 0) end
    if not ran then return nil, errors.message(failure) end
    return { folder = folder, feeds = feeds, champion = champion }
end

---@param referee Referee
---@param model Model
---@param tactic Tactic
---@return string outcome
---@return number? ratio
local function race(referee, model, tactic)
    -- Two sets of files are all that is ever needed, however large the model.
    local prefix = referee.folder .. (referee.champion.staged.path:find "/0%-[^/]*$" and "/1-" or "/0-")
    referee.challenger = bench.contestant(model, referee.feeds, prefix, {})
    local ratio, outcome
    for _, seconds in ipairs(RACE_SECONDS) do
        local ran, times = pcall(bench.race, { referee.champion, referee.challenger }, { seconds = seconds })
        if not ran and system.interrupted() then error(times, 0) end
        if not ran then return errors.message(times) end
        local found = table.pack(bench.compare(times[1], times[2]))
        ratio, outcome = found[1], found[3]
        local at_stake = tactic.saves_space and ratio - 1 or 1 - ratio
        if outcome ~= "no difference" or at_stake <= bench.LEAST_DIFFERENCE then break end
    end
    return outcome, ratio
end

---@class Checkpoint
---@field savepoint Savepoint
---@field report DriverReport
---@field row? TacticOutcome Of the tactic that followed it, and was kept.

---@param job OptimizerJob
---@param checkpoint Checkpoint
local function go_back(job, checkpoint)
    job.step:restore(checkpoint.savepoint)
    job.options.report = checkpoint.report
end

---@param job OptimizerJob
---@param tactic Tactic
---@param referee? Referee
---@return Checkpoint? before Absent if the tactic changes nothing.
local function try(job, tactic, referee)
    local draft = job.step.model
    local before = { savepoint = job.step:savepoint(), report = tally.copy(job.options.report) }
    tactic.apply(job)
    if draft:change_counts(before.savepoint.model).empty then return nil end
    local row = { name = tactic.name, kept = true, outcome = "not timed" }
    if kernels.lost(before.savepoint.model, draft)[1] then
        row.kept, row.outcome = false, "a node would have no kernel"
    elseif referee then
        row.outcome, row.ratio = race(referee, draft:snapshot(), tactic)
        row.kept = row.outcome == "faster" or tactic.saves_space and row.outcome == "no difference" or false
        referee.champion = row.kept and referee.challenger or referee.champion
    end
    if not row.kept then go_back(job, before) end
    before.row = row
    return before
end

---The step's own check knows only the standard. Here the runtime's kernels and optimizer must agree too.
---@param job OptimizerJob
---@param original Model
---@param tried Checkpoint[]
local function drop_what_disagrees(job, original, tried)
    local options = { trials = AGREEMENT_TRIALS, rtol = job.step.options.rtol, atol = job.step.options.atol }
    for index = #tried, 1, -1 do
        local row, model = tried[index].row --[[@as TacticOutcome]], job.step.model:snapshot()
        local result = row.kept and agreement.of_plan(original, model, compare.plan(original, model, options), options)
        if result and result.verdict ~= "different" then return end
        if result then
            row.kept, row.outcome = false, "other results in the runtime: " .. result.reason
            go_back(job, tried[index])
        end
    end
end

---@param options {skip?: string[], timed?: boolean} Untimed, it keeps each tactic, and so always gives the same.
---@param outcome table Gains `tactics`.
---@return Pipeline
function onnxruntime.pipeline(options, outcome)
    return function(job)
        local scratch <close> = system.scratch_folder()
        local start, skip, tried = job.step:savepoint(), options.skip or {}, {}
        local referee, problem
        if options.timed ~= false then referee, problem = new_referee(start.model, scratch.path) end
        if problem then message.warn("nothing is timed, so each tactic is kept on trust: %s", problem) end
        local usual = { name = "the usual rules", saves_space = true, apply = function() job.settle() end }
        outcome.tactics = {}
        for _, tactic in ipairs(lists.joined({ usual, newer_opset(start, skip) }, rule_tactics(skip))) do
            local before = try(job, tactic, referee)
            tried[#tried + 1] = before
            outcome.tactics[#outcome.tactics + 1] = before and before.row
        end
        if referee and job.step.checked then drop_what_disagrees(job, start.model, tried) end
    end
end

return onnxruntime
