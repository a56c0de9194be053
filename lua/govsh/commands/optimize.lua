local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local message = require "govsh.base.message"

---@param model Model
local function measure(model)
    local totals = require("govsh.tools.costs").totals(model)
    local _, _, bytes = require("govsh.core.survey").weights(model)
    return {
        nodes = model.node_count, bytes = math.floor(bytes), arithmetic = totals.arithmetic,
        uncounted = totals.uncounted, operators = model:op_counts(),
    }
end

---@param options table
---@param outcome table Gains the fields that the target adds to the result.
---@return Pipeline?
local function pipeline_for(options, outcome)
    local target = options.target
    if not target then return nil end
    if #target == 1 and target[1] == "onnxruntime" then
        return require("govsh.tools.targets.onnxruntime").pipeline(options, outcome)
    end
    return require("govsh.tools.targets.operators").pipeline(history.model(), options, outcome)
end

local function optimize(options)
    local outcome = {}
    -- A version itself keeps the types that are inferred on the way, which a snapshot would have to find again.
    local before = history.running_step() and history.model():snapshot() or history.model()
    local version, report = require("govsh.tools.optimize").run(options, pipeline_for(options, outcome))
    local rules = {}
    for _, row in ipairs(report.rules) do rules[#rules + 1] = row.hits > 0 and row or nil end
    table.sort(rules, function(a, b) return a.hits > b.hits or a.hits == b.hits and a.name < b.name end)
    for _, left in ipairs(report.left_out) do
        message.warn("%s was left out%s: %s", left.rule, left.place and (' at "%s"'):format(left.place) or "",
            left.summary)
    end
    for _, search in ipairs(report.exhausted or {}) do
        message.warn("%s was given up, since the search for its pattern ran past its budget", search.rule)
    end
    return history.report(version, {
        count = report.count, rules = rules, left_out = report.left_out, newer = report.newer,
        before = measure(before), after = measure(history.model()), left = outcome.left, tactics = outcome.tactics,
    })
end

local function change_text(before, after)
    local percent = before > 0 and 100 * (after - before) / before or 0
    return math.abs(percent) > 0.5 and ("%+.0f%%"):format(percent) or ""
end

local function figure_rows(before, after)
    local function arithmetic(side)
        return (side.uncounted > 0 and "over " or "") .. format.si(side.arithmetic, "FLOP")
    end
    local is_counted = before.uncounted + after.uncounted == 0
    local rows = {
        { "nodes", format.count(before.nodes), format.count(after.nodes), change_text(before.nodes, after.nodes) },
        { "weights", format.bytes(before.bytes), format.bytes(after.bytes), change_text(before.bytes, after.bytes) },
        { "arithmetic", arithmetic(before), arithmetic(after),
            is_counted and change_text(before.arithmetic, after.arithmetic) or "" },
    }
    local changes = {}
    for _, side in ipairs { before, after } do
        for op in pairs(side.operators) do
            local change = (after.operators[op] or 0) - (before.operators[op] or 0)
            changes[op] = change ~= 0 and change or nil
        end
    end
    local ops = format.keys(changes)
    table.sort(ops, function(a, b) return changes[a] < changes[b] or changes[a] == changes[b] and a < b end)
    for _, op in ipairs(ops) do
        rows[#rows + 1] = { "  " .. op, format.count(before.operators[op] or 0), format.count(after.operators[op] or 0),
            ("%+d"):format(changes[op]) }
    end
    return rows
end

local function show_newer(newer, out)
    local opset, parts = 0, {}
    for i, row in ipairs(newer) do
        opset = math.max(opset, row.opset)
        parts[i] = ("%s from opset %d"):format(row.rule, row.opset)
    end
    if opset == 0 then return end
    out:prose(("A newer opset may fuse more (%s): try `opset %d; optimize`."):format(table.concat(parts, ", "), opset))
end

---@param tactics TacticOutcome[]
local function show_tactics(tactics, out)
    local rows = {}
    for index, row in ipairs(tactics) do
        local ratio = row.ratio and ("%.2f"):format(row.ratio) or ""
        rows[index] = { row.name, row.kept and "kept" or "dropped", ratio, row.outcome }
    end
    out:table(rows, { header = { "for onnxruntime", "", "time", "" }, align = "llrl", wrap = true })
end

local function show(data, out)
    if data.changed then
        local hits = {}
        for i, row in ipairs(data.rules) do hits[i] = row.name .. ":" .. row.hits end
        out:table(figure_rows(data.before, data.after), { header = { "", "before", "after", "" }, align = "lrrr" })
        out:prose("Hits: " .. table.concat(hits, ", "))
    end
    show_newer(data.newer, out)
    if data.tactics and data.tactics[1] then show_tactics(data.tactics, out) end
    if data.left then require("govsh.tools.lower").show_left(data.left, out) end
    out:line(history.describe(data, data.changed and "optimized" or nil))
end

local FIGURES = "nodes, bytes (of weights), operators (counts), arithmetic, and uncounted (nodes whose arithmetic is "
    .. "not known)."

---@type govsh.CommandFile
return {
    {
        name = "optimize",
        group = "Change",
        summary = "Make the model smaller, with the same results.",
        help = [[
Runs the built-in rules and passes, and those of your own that have a `stage`, until nothing changes. `passes` lists
them, and `pass NAME` runs any one. The inputs, the outputs and the opset stay as they are, and no domain is added;
it names the lowest newer opset that would fuse more and that onnxruntime loads. An application that fails its check is
left out with a warning.

`target=onnxruntime` makes the model fast there, and may raise the opset and use com.microsoft. If the runtime is at
hand, each tactic is timed as by `bench`, on what `input` has given, and is dropped unless that confirms it.

With a list of operators as `target=`, it lowers what is outside the list and adds nothing outside it. `rtol=` admits
approximations, as of Erf. The status is 1 if another operator is left; pinning the sizes with `dim` often helps.

The summary counts arithmetic as `top` does: for one sample, with 64 for each other size that is left open.]],
        example = "optimize\nundo\noptimize skip=siblings,fold",
        changes = true,
        options = {
            { name = "skip", type = "list", of = "pass", help = "Rules, passes or whole families to leave out." },
            { name = "target", type = "list", help = "onnxruntime, or a list or a file of the operators to keep to." },
        },
        returns = {
            { name = "count", type = "integer", help = "The hits of all rules and passes." },
            { name = "rules", type = "object[]", help = "name, hits and seconds of each that had a hit." },
            { name = "left_out", type = "object[]", help = "rule, place and summary of each that failed its check." },
            { name = "newer", type = "object[]", help = "rule, opset and count of each that needs a newer opset." },
            { name = "left", type = "object[]", help = "op, count and reason of each operator outside the target." },
            { name = "tactics", type = "object[]", help = "name, kept, outcome and ratio of each that was tried." },
            { name = "before", type = "object", help = FIGURES },
            { name = "after", type = "object", help = "The same for the result." },
        },
        run = optimize,
        show = show,
        status = function(data) return data.left and data.left[1] and errors.NO or 0 end,
    },
}
