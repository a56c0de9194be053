-- Runs rules and passes on a draft. lua/meta/rules.lua describes the options and the report.

local admission = require "govsh.rewrite.admission"
local builder = require "govsh.graph.builder"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local selective = require "govsh.rewrite.selective"
local rule = require "govsh.rewrite.rule"
local batch = require "govsh.rewrite.batch"
local system = require "govsh.base.system"
local tally = require "govsh.rewrite.tally"

local driver = {}

local MOST_ROUNDS = 100

---Rules that follow each other run together, and each pass by itself.
---@param entries (Rule|Pass)[]
---@return (Rule|Pass)[][]
function driver.batches(entries)
    local batches = {}
    for index, entry in ipairs(entries) do
        if not (entry.from and index > 1 and entries[index - 1].from) then batches[#batches + 1] = {} end
        table.insert(batches[#batches], entry)
    end
    return batches
end

local function run_pass(run, pass)
    local draft = run.draft
    local name = rule.label(pass)
    local start = system.clock()
    local before = draft:snapshot()
    draft:because(name)
    local ok, hits = xpcall(pass.run, batch.locate, draft, builder.new(draft), run.step)
    if not ok then batch.blame(pass, nil, hits) end
    if run.options.admits and admission.excess(draft, before, run.options.admits) then draft:restore(before) end
    local changed = not draft:change_counts(before).empty
    hits = changed and math.max(math.tointeger(hits) or 1, 1) or 0
    tally.add(run, pass, hits, system.clock() - start)
    if changed and run.step then run.step:note_application(name, nil, hits) end
end

local function label_of(entries)
    local family, names = entries[1].family, {}
    for index, entry in ipairs(entries) do
        names[index] = rule.label(entry)
        family = entry.family == family and family or nil
    end
    return #names > 3 and family or format.list(names, 3)
end

local function run_batch(run, entries)
    local is_selective = run.options.selective and run.step and run.step.checked
    if entries[1].from then
        return is_selective and selective.rules(run, entries) or batch.run(run, entries)
    end
    if is_selective then return selective.pass(run, entries[1], run_pass) end
    run_pass(run, entries[1])
end

---@class DriverRun
---@field draft Model
---@field options DriverOptions
---@field step? Step
---@field report DriverReport
---@field applied integer By rules, in this run.
---@field budget integer

---@param draft Model
---@param entries (Rule|Pass)[] Rules alone run to a fixed point; with passes, the whole list does. One pass runs once.
---@param options? DriverOptions
---@param step? Step
---@return DriverReport
function driver.run(draft, entries, options, step)
    options = options or {}
    local run = { draft = draft, options = options, step = step, report = options.report or tally.new(), applied = 0 }
    run.budget = options.budget or (1000 + 10 * draft.node_count)
    local batches = driver.batches(entries)
    local quiet = 0
    local busy = {}
    local rounds = (options.once or #batches == 1) and 1 or MOST_ROUNDS
    for turn = 0, rounds * #batches - 1 do
        local entries_now, before = batches[turn % #batches + 1], run.report.count
        if step and #batches > 1 then
            step:pass(label_of(entries_now), function() return run_batch(run, entries_now) end)
        else
            run_batch(run, entries_now)
        end
        -- Rules that have just reached their fixed point need no second turn to show that they are done.
        quiet = run.report.count == before and quiet + 1 or entries_now[1].from and 1 or 0
        if quiet == #batches or options.limit and run.applied >= options.limit then return run.report end
        busy[#busy + 1] = run.report.count > before and turn >= (rounds - 1) * #batches and label_of(entries_now) or nil
    end
    if rounds > 1 then errors.raise("no fixed point after %d rounds; still changing: %s", rounds, format.list(busy)) end
    return run.report
end

driver.label = label_of

return driver
