-- Keeps a DriverReport.

local rule = require "govsh.rewrite.rule"

local tally = {}

---@type table<DriverReport, {rows: table, noted: table<string, any>}>
local indexes = setmetatable({}, { __mode = "k" })

local function index_of(report)
    indexes[report] = indexes[report] or { rows = {}, noted = {} }
    return indexes[report]
end

---@return DriverReport
function tally.new()
    return { count = 0, rules = {}, left_out = {}, newer = {}, exhausted = {} }
end

---@param report DriverReport
---@return DriverReport copy With the same hits, for going on from an earlier point.
function tally.copy(report)
    local run, entries = { report = tally.new() }, {}
    for entry, row in pairs(index_of(report).rows) do entries[row] = entry end
    for _, row in ipairs(report.rules) do tally.add(run --[[@as DriverRun]], entries[row], row.hits, row.seconds) end
    return run.report
end

---@param run DriverRun
---@param entry Rule|Pass
---@param hits integer Negative for hits that were undone.
---@param seconds number
function tally.add(run, entry, hits, seconds)
    local report, rows = run.report, index_of(run.report).rows
    if not rows[entry] then
        rows[entry] = { name = rule.label(entry), hits = 0, seconds = 0 }
        table.insert(report.rules, rows[entry])
    end
    rows[entry].hits = rows[entry].hits + hits
    rows[entry].seconds = rows[entry].seconds + seconds
    report.count = report.count + hits
end

local function key_of(what, entry, root)
    return ("%s %p %s"):format(what, entry, root and root.id or "")
end

---Counts a root once, however many sweeps come by it.
---@param run DriverRun
---@param entry Rule
---@param root Node
---@param opset integer
function tally.newer(run, entry, root, opset)
    local noted, key = index_of(run.report).noted, key_of("opset " .. opset, entry)
    if noted[key_of("newer", entry, root)] then return end
    if not noted[key] then
        noted[key] = { rule = rule.label(entry), opset = opset, count = 0 }
        table.insert(run.report.newer, noted[key])
    end
    noted[key].count = noted[key].count + 1
    noted[key_of("newer", entry, root)] = true
end

---@param run DriverRun
---@param entry Rule|Pass
---@param root? Node
---@param verdict Verdict|{place?: string}
function tally.leave_out(run, entry, root, verdict)
    local place = root and root.exists and root.label or verdict.place
    index_of(run.report).noted[key_of("left out", entry, root)] = true
    table.insert(run.report.left_out, { rule = rule.label(entry), place = place, summary = verdict.summary })
end

---@param run DriverRun
---@param entry Rule|Pass
---@param root? Node
---@return boolean
function tally.is_left_out(run, entry, root)
    return run.report.left_out[1] ~= nil and index_of(run.report).noted[key_of("left out", entry, root)] ~= nil
end

---@param run DriverRun
---@param entry Rule
---@param root Node
function tally.exhausted(run, entry, root)
    local noted, key = index_of(run.report).noted, key_of("exhausted", entry)
    if noted[key] then return end
    noted[key] = true
    run.report.exhausted = run.report.exhausted or {}
    table.insert(run.report.exhausted, { rule = rule.label(entry), place = root.exists and root.label or nil })
end

return tally
