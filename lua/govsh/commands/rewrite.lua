local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local rulebook = require "govsh.rewrite.rulebook"
local message = require "govsh.base.message"

local OF = { name = "of", type = "selection", help = "Only where the root, the last operator, is one of these nodes." }
local LIMIT = { name = "limit", type = "integer", min = 1, help = "Stop after this many applications." }
local BUDGET = {
    name = "budget", type = "integer", min = 1,
    help = "More applications than this are an error. By default 1,000 and 10 for each node.",
}
local NODES_SHOWN = 12
local RETURNS = {
    { name = "count", type = "integer", help = "How many applications there were." },
    { name = "rules", type = "object[]", help = "The `name`, `hits` and `seconds` of each rule and pass." },
    { name = "newer", type = "object[]", help = "What needs a newer opset: the `rule`, that `opset` and a `count`." },
    { name = "unmatched", type = "string", help = "The rule, if it was the only one and fired nowhere." },
}

local ANSWERS = { y = "yes", yes = "yes", n = "no", no = "no", a = "all", all = "all", q = "quit", quit = "quit" }

local function text_of(model, nodes)
    local text = require("govsh.core.onnx").text(model, { nodes = table.move(nodes, 1, NODES_SHOWN, 1, {}) })
    local more = #nodes > NODES_SHOWN and ("\nand %d more"):format(#nodes - NODES_SHOWN) or ""
    return (text:gsub("\n$", "") .. more):gsub("[^\n]+", "    %0")
end

---What the rule makes of this match alone, tried on a fork.
local function replacement_text(entry, m)
    local fork = m.model:fork()
    local report = require("govsh.rewrite.driver").run(fork, { entry }, { within = { m.root }, once = true, limit = 1 })
    if report.count == 0 then return "stays, since the rule does not fire here; `why` says more" end
    local changes = fork:changes(m.model)
    local is_new = {}
    local nodes = {}
    for _, node in ipairs(#changes.added > 0 and changes.added or changes.changed) do is_new[node] = true end
    for _, node in ipairs(fork.nodes) do
        if is_new[node] then table.insert(nodes, node) end
    end
    if #nodes == 0 then return "goes, and needs no node in its place" end
    return (#changes.added > 0 and "becomes\n" or "goes, and its readers become\n") .. text_of(fork, nodes)
end

local function ask_about(entry, m, number, count)
    local text = text_of(m.model, m.nodes) .. "\n" .. replacement_text(entry, m)
    -- An exporter's names are mostly their module's path, which is said once.
    local scope = m.root.name:match "^.+/"
    if scope then text = text:gsub('"' .. scope:gsub("%p", "%%%0"), '"./') end
    message.note("match %d of %d%s\n%s", number, count, scope and ", in " .. scope or "", format.block(text))
    while true do
        local typed = message.ask "rewrite it? [y]es, [n]o, [a]ll the rest, [q]uit: " or "q"
        local answer = ANSWERS[typed:lower():match "^%s*(.-)%s*$"]
        if answer then return answer end
    end
end

local function ask(entry, matches)
    local chosen, answer = {}, nil
    for number, m in ipairs(matches) do
        answer = answer == "all" and answer or ask_about(entry, m, number, #matches)
        if answer == "quit" then break end
        chosen[#chosen + 1] = answer ~= "no" and number or nil
    end
    -- A recorded script gives the answers, in place of asking again.
    local call = require("govsh.base.calls").innermost()
    if call then call.options.ask, call.options.only = nil, chosen end
    return chosen
end

local function roots_for(model, entry, options)
    local within = options.of and require("govsh.selection").resolve(model, options.of).nodes
    if not options.only and not options.ask then return within end
    local matches = require("govsh.rewrite.matching").find(model, entry, within)
    local roots = {}
    for index, number in ipairs(options.only or ask(entry, matches)) do
        if not matches[number] then errors.raise("there is no match %d; `match` finds %d", number, #matches) end
        roots[index] = matches[number].root
    end
    return roots
end

---Runs each list of entries in turn, as one step.
---@return table report
local function run_step(batches, options, within)
    local driver = require "govsh.rewrite.driver"
    local settings = { once = options.once, within = within, budget = options.budget, hints = true }
    settings.report = require("govsh.rewrite.tally").new()
    local step_options = { force = options.force, rtol = options.rtol, atol = options.atol }
    if history.running_step() then step_options.label = driver.label(batches[1]) end
    local version, report = history.step(step_options, function(draft, step)
        for _, entries in ipairs(batches) do
            settings.limit = options.limit and math.max(0, options.limit - settings.report.count)
            local function run() return driver.run(draft, entries, settings, step) end
            if #batches == 1 then run() else step:pass(driver.label(entries), run) end
        end
        for _, search in ipairs(settings.report.exhausted) do
            errors.raise("%s: %s", search.rule, require("govsh.rewrite.matching").budget_message(search.place))
        end
        return settings.report
    end)
    return history.report(version, { count = report.count, rules = report.rules, newer = report.newer })
end

local function rewrite(given, options)
    local rule = require "govsh.rewrite.rule"
    local model = history.model()
    local entry = rulebook.rule_of(given)
    rule.check(entry, model)
    local report = run_step({ { entry } }, options, roots_for(model, entry, options))
    if report.count == 0 and not (options.only or options.ask) then report.unmatched = rule.label(entry) end
    local needed = report.count == 0 and report.newer[1]
    if needed then
        errors.raise("the rule matches in %s, but needs opset %d and the model has %d; `opset %d` converts it",
            format.plural(needed.count, "place"), needed.opset, model.opset or 0, needed.opset)
    end
    return report
end

local function pass(names, options)
    local entries = {}
    for _, name in ipairs(names) do
        local found = type(name) == "table" and { name } or rulebook.find(tostring(name))
        table.move(found, 1, #found, #entries + 1, entries)
        if type(name) == "table" then require("govsh.rewrite.rule").check(name, history.model()) end
    end
    local within = options.of and require("govsh.selection").resolve(history.model(), options.of).nodes
    for _, entry in ipairs(within and entries or {}) do
        if not entry.from then errors.raise("of= limits rules, but %s is a pass over the whole model", entry.name) end
    end
    local report = run_step(require("govsh.rewrite.driver").batches(entries), options, within)
    if #entries == 1 and entries[1].from and report.count == 0 and #report.newer == 0 then
        report.unmatched = require("govsh.rewrite.rule").label(rulebook.rule_of(entries[1]))
    end
    return report
end

local function show(report, out)
    out:line(history.describe(report, format.plural(report.count, "rewrite")))
    local rows = {}
    for _, row in ipairs(#report.rules > 1 and report.rules or {}) do
        if row.hits > 0 then rows[#rows + 1] = { row.name, format.count(row.hits), format.seconds(row.seconds) } end
    end
    if #rows > 0 then out:table(rows, { align = "lrr", indent = 2 }) end
    for _, newer in ipairs(report.newer) do
        out:line("  %s would fire in %s at opset %d", newer.rule, format.plural(newer.count, "place"), newer.opset)
    end
    if report.unmatched then out:line("%s", require("govsh.rewrite.matching").no_match_message(report.unmatched)) end
end

---@type govsh.CommandFile
return {
    {
        name = "rewrite",
        group = "Change",
        summary = "Replace each match of a pattern, and check the result.",
        help = [[
A rule is FROM => TO (see `help patterns`), the name of a loaded rule, or in Lua a table with `from` and `to`. It is
tried once at each node, producers first. Inner values that something else uses stay. With ask=true it steps through the
matches.]],
        example = "rewrite 'x * (Erf(x / ~1.4142) + 1) * 0.5 => com.microsoft.Gelu(x)' only=1,2",
        changes = true,
        args = { { name = "rule", type = "pattern", help = "FROM => TO, or the name of a rule." } },
        options = {
            OF,
            { name = "only", type = "list", of = "integer", help = "Only these matches, as `match` numbers them." },
            { name = "ask", type = "boolean", help = "Show each match and its replacement, and ask." },
            LIMIT,
            { name = "once", type = "boolean", default = true, help = "With once=false, go on until nothing matches." },
            BUDGET,
        },
        returns = RETURNS,
        run = rewrite,
        show = show,
    },
    {
        name = "pass",
        group = "Change",
        summary = "Run rules and passes by name, and check the result.",
        help = [[
Each name is a rule, a pass or a family, as `passes` lists them. They run in the order given: a pass once, and rules
that follow each other together, until none of them matches. With several, each is a version inside the step.]],
        example = "pass fold dead",
        changes = true,
        args = { { name = "name", type = "pass", many = true, help = "A rule, a pass or a family." } },
        options = {
            OF, LIMIT, { name = "once", type = "boolean", help = "Try the rules only once at each node." }, BUDGET,
        },
        returns = RETURNS,
        run = pass,
        show = show,
    },
}
