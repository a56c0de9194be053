local errors = require "govsh.errors"
local format = require "govsh.format"
local history = require "govsh.history"
local message = require "govsh.message"

local OF = { name = "of", type = "selection", help = "Only where the root, the last operator, is one of these nodes." }
local LIMIT = { name = "limit", type = "integer", min = 1, help = "Stop after this many applications." }
local BUDGET = {
    name = "budget", type = "integer", min = 1,
    help = "More applications than this are an error. By default 1,000 and 10 for each node.",
}
local RETURNS = {
    { name = "count", type = "integer", help = "How many applications there were." },
    { name = "rules", type = "object[]", help = "The `name`, `hits` and `seconds` of each rule and pass." },
    { name = "newer", type = "object[]", help = "What needs a newer opset: the `rule`, that `opset` and a `count`." },
}

local function roots_for(model, entry, options)
    local within = options.of and require("govsh.selection").resolve(model, options.of).nodes
    if not options.only then return within end
    local matches, roots = require("govsh.matching").find(model, entry, within), {}
    for index, number in ipairs(options.only) do
        roots[index] = (matches[number] or errors.raise("there is no match %d; `match` finds %d", number, #matches)).root
    end
    return roots
end

---Runs each list of entries in turn, as one step.
local function run_step(stages, options, within)
    local driver = require "govsh.driver"
    local settings = { once = options.once, within = within, budget = options.budget, hints = true }
    settings.report = require("govsh.driver.tally").new()
    local step_options = { force = options.force, rtol = options.rtol, atol = options.atol }
    if history.running_step() then step_options.label = driver.label(stages[1]) end
    local version = history.step(step_options, function(draft, step)
        for _, entries in ipairs(stages) do
            settings.limit = options.limit and math.max(0, options.limit - settings.report.count)
            if #stages == 1 then
                driver.run(draft, entries, settings, step)
            else
                step:pass(driver.label(entries), function() driver.run(draft, entries, settings, step) end)
            end
        end
        for _, search in ipairs(settings.report.exhausted) do
            errors.raise("%s: %s", search.rule, require("govsh.matching").budget_message(search.place))
        end
    end)
    local report = settings.report
    return history.report(version, { count = report.count, rules = report.rules, newer = report.newer })
end

local function rewrite(given, options)
    local rule, model = require "govsh.rule", history.model()
    local entry = rule.of(given)
    rule.check(entry, model)
    local report = run_step({ { entry } }, options, roots_for(model, entry, options))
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
        local found = type(name) == "table" and { name } or require("govsh.rulebook").find(tostring(name))
        table.move(found, 1, #found, #entries + 1, entries)
        if type(name) == "table" then require("govsh.rule").check(name, history.model()) end
    end
    if #entries == 1 and entries[1].from then require("govsh.rule").last = entries[1] end
    local within = options.of and require("govsh.selection").resolve(history.model(), options.of).nodes
    for _, entry in ipairs(within and entries or {}) do
        if not entry.from then errors.raise("of= limits rules, but %s is a pass over the whole model", entry.name) end
    end
    return run_step(require("govsh.driver").stages(entries), options, within)
end

local function show(report, out)
    out:line(history.describe(report, format.plural(report.count, "rewrite")))
    local rows = {}
    for _, row in ipairs(#report.rules > 1 and report.rules or {}) do
        rows[#rows + 1] = row.hits > 0 and { row.name, format.count(row.hits), format.seconds(row.seconds) } or nil
    end
    if #rows > 0 then out:table(rows, { align = "lrr", indent = 2 }) end
    for _, newer in ipairs(report.newer) do
        out:line("  %s would fire in %s at opset %d", newer.rule, format.plural(newer.count, "place"), newer.opset)
    end
    if report.count == 0 and #report.newer == 0 and #report.rules == 1 and require("govsh.rule").last then
        local name = require("govsh.rule").label(require("govsh.rule").last)
        if name == report.rules[1].name then
            out:line("no match; `why %s` shows the nearest misses", require("govsh.words").quote(name))
        end
    end
end

local function summary_of(entry)
    return { name = entry.name, family = entry.family, kind = entry.from and "rule" or "pass", help = entry.help or "",
        opset = entry.opset, file = not entry.builtin and entry.file or nil, line = entry.line }
end

local function passes(name)
    local rulebook, listed = require "govsh.rulebook", {}
    for index, entry in ipairs(name and rulebook.find(name) or rulebook.all()) do listed[index] = summary_of(entry) end
    return { count = #listed, passes = listed }
end

local function show_passes(data, out)
    local rows, family = {}, nil
    for _, entry in ipairs(data.passes) do
        if entry.family ~= family then rows[#rows + 1] = { out:paint("bold", entry.family), entry.file or "" } end
        family = entry.family
        rows[#rows + 1] = { "  " .. entry.name, entry.help .. (entry.opset and (" (opset %d)"):format(entry.opset) or "") }
    end
    out:table(rows, { wrap = true })
end

local function use(path)
    local rulebook, names = require "govsh.rulebook", {}
    local before = {}
    for _, entry in ipairs(rulebook.all()) do before[entry.name] = entry end
    local entries, reloaded = rulebook.use(path)
    for index, entry in ipairs(entries) do
        names[index] = entry.name
        if before[entry.name] and before[entry.name].builtin then
            message.note("%s:%d: %s now takes the place of the built-in one", path, entry.line, entry.name)
        end
    end
    return { file = path, names = names, reloaded = reloaded }
end

---@type govsh.CommandFile
return {
    {
        name = "rewrite",
        group = "Change",
        summary = "Replace each match of a pattern, and check the result.",
        help = [[
A rule is FROM => TO (see `help patterns`), the name of a loaded rule, or in Lua a table with `from` and `to`. It is
tried once at each node, producers first. Inner values that something else uses stay. To step through the matches,
repeat it with limit=1.]],
        example = "rewrite 'x * (Erf(x / ~1.4142) + 1) * 0.5 => com.microsoft.Gelu(x)' only=1,2",
        changes = true,
        args = { { name = "rule", type = "pattern", help = "FROM => TO, or the name of a rule." } },
        options = {
            OF,
            { name = "only", type = "list", of = "integer", help = "Only these matches, as `match RULE` numbers them." },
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
    {
        name = "passes",
        group = "Change",
        summary = "List the rules and passes, by family.",
        help = "Those that `use` has loaded come last. `help NAME` shows a rule's patterns.",
        example = "passes",
        args = { { name = "name", type = "pass", optional = true, help = "Only this family, rule or pass." } },
        returns = {
            { name = "count", type = "integer", help = "How many are listed." },
            { name = "passes", type = "object[]", help = "Each with its `name`, `family`, `kind` (rule or pass) and "
                .. "`help`; its least `opset` if it has one; and a user's with its `file` and `line`." },
        },
        run = passes,
        show = show_passes,
    },
    {
        name = "use",
        group = "Files",
        summary = "Load or reload a Lua file of rules, passes and operators.",
        help = [[
The file returns a list. A rule has a `name`, `from`, `to` and perhaps `where`; a pass has a `name` and `run`. All are
checked as they load, and after an error what the file held before stays. The file's name is their family, so
`pass FAMILY` runs them all. A field `commands` lists commands of your own, as docs/extending.md describes.

    return {
        { name = "double_neg", help = "Drops two negations.", from = "Neg(Neg(x))", to = "x" },
    }]],
        example = "use share/examples/fuse_gelu.lua\npass fuse_gelu",
        args = { { name = "file", type = "file", help = "A Lua file." } },
        returns = {
            { name = "file", type = "string", help = "Its path." },
            { name = "names", type = "string[]", help = "Its rules and passes." },
            { name = "reloaded", type = "boolean", help = "It had been loaded before." },
        },
        run = use,
        show = function(data, out)
            out:line("%s %s: %s", data.reloaded and "reloaded" or "loaded", data.file,
                #data.names > 0 and format.list(data.names, 8) or "no rules or passes")
        end,
    },
}
