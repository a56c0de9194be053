local format = require "govsh.base.format"
local history = require "govsh.history"
local rulebook = require "govsh.rewrite.rulebook"
local state = require "govsh.base.state"

local PATTERN = { name = "pattern", type = "pattern", help = "A pattern, a rule, or the name of a rule." }
local OF = { name = "of", type = "selection", help = "Only where the root, the last operator, is one of these nodes." }

local function nodes_of(model, selection)
    return selection and require("govsh.selection").resolve(model, selection).nodes
end

---A match result is a list of matches, and a selection of their nodes.
local function matched_nodes(matches, key)
    if key ~= "nodes" then return nil end
    local nodes, seen = {}, {}
    for _, m in ipairs(matches) do
        for _, node in ipairs(m.nodes) do
            if not seen[node] then
                seen[node] = true
                nodes[#nodes + 1] = node
            end
        end
    end
    matches.nodes = nodes
    return nodes
end

local function match(given, options)
    local model = history.model()
    local rule = require "govsh.rewrite.rule"
    local entry = rulebook.rule_of(given)
    local find = require("govsh.rewrite.matching")[options.overlapping and "find_overlapping" or "find"]
    local matches = find(model, entry, nodes_of(model, options.of)) --[[@as table]]
    matches.count = #matches
    matches.pattern = rule.label(entry)
    matches.variables = {}
    local seen = {}
    for _, probe in ipairs(rule.probes(entry)) do
        for _, variable in ipairs(probe.from.variables) do
            if not seen[variable.name] then table.insert(matches.variables, variable.name) end
            seen[variable.name] = true
        end
    end
    return setmetatable(matches, { __index = matched_nodes, shown = options.limit })
end

local function binding_text(item)
    local kind = require("govsh.core.model").kind(item)
    if kind == "value" then return item.name end
    if kind == "node" then return format.operator(item) end
    if type(item) ~= "table" then
        return math.type(item) == "float" and ("%.7g"):format(item) or item and tostring(item) or "-"
    end
    local parts = {}
    for index = 1, math.min(#item, 9) do parts[index] = binding_text(item[index]) end
    if #item > 0 then return "[" .. table.concat(parts, ", ") .. (#item > #parts and ", ...]" or "]") end
    for index, name in ipairs(format.keys(item)) do parts[index] = name .. "=" .. binding_text(item[name]) end
    return #parts > 0 and table.concat(parts, " ") or "-"
end

local function show_matches(matches, out)
    if matches.count == 0 then
        return out:line("%s", require("govsh.rewrite.matching").no_match_message(matches.pattern))
    end
    local rows, limit = {}, getmetatable(matches).shown
    local shown = limit == 0 and #matches or math.min(limit, #matches)
    for index = 1, shown do
        local m = matches[index]
        local size = out:paint("dim", ("(%s)"):format(format.plural(#m.nodes, "node")))
        rows[#rows + 1] = { index, "root", m.root.label .. "  " .. size }
        for _, name in ipairs(matches.variables) do rows[#rows + 1] = { "", name, binding_text(m[name]) } end
    end
    out:line(format.plural(matches.count, "match", "matches"))
    out:table(rows, { align = "rll", indent = 2 })
    if shown < #matches then out:line("  and %s more; limit=0 lists all", format.count(#matches - shown)) end
end

local function matches_json(matches)
    local items = {}
    for index, m in ipairs(matches) do
        local bindings = require("govsh.base.json").object()
        local nodes = {}
        for _, name in ipairs(matches.variables) do
            bindings[name] = require("govsh.core.model").kind(m[name]) == "node" and format.operator(m[name]) or m[name]
        end
        for position, node in ipairs(m.nodes) do nodes[position] = node.label end
        items[index] = { root = m.root.label, nodes = nodes, outputs = m.outputs, bindings = bindings }
    end
    return { count = matches.count, matches = items }
end

local function missing_operators(model, probes)
    local present, missing = model:op_counts(), {}
    local function look(term)
        local is_there = not term.ops or term.optional
        for _, op in ipairs(term.ops or {}) do is_there = is_there or present[op] end
        if is_there then return end
        local name = term.class and term.class .. " operator" or table.concat(term.ops, " or ")
        missing[name .. (name:find "%." and require("govsh.base.suggest").hint(name, present) or "")] = true
    end
    for _, probe in ipairs(probes) do
        for _, definition in ipairs(probe.from.definitions) do require("govsh.pattern").walk(definition.term, look) end
        for _, result in ipairs(probe.from.results) do require("govsh.pattern").walk(result, look) end
    end
    return format.keys(missing)
end

---Misses for the same reason are one entry.
local function why(given, options)
    local model = history.model()
    local rule = require "govsh.rewrite.rule"
    given = given or state.last_rule or require("govsh.base.errors").raise "why: no pattern was given or tried yet"
    local entry = rulebook.rule_of(given)
    local misses, count = require("govsh.rewrite.matching").explain(model, entry, nodes_of(model, options.of))
    local groups, by_reason = {}, {}
    for _, miss in ipairs(misses) do
        local key = ("%d %s %s"):format(miss.score, miss.at, (miss.reason:gsub('"[^"]*"', "")))
        if not by_reason[key] and (options.limit == 0 or #groups < options.limit) then
            by_reason[key] = { reason = miss.reason, root = miss.root.label, roots = {}, matched = miss.matched,
                term = miss.term, caret = miss.at and require("govsh.pattern.fault").caret(miss.pattern, miss.at) }
            groups[#groups + 1] = by_reason[key]
        end
        if by_reason[key] then table.insert(by_reason[key].roots, miss.root.label) end
    end
    return { count = count, misses = groups, missing = missing_operators(model, rule.probes(entry)) }
end

local function show_why(data, out)
    out:line("%s%s", data.count == 0 and "no match" or format.plural(data.count, "match", "matches"),
        #data.misses > 0 and "; the nearest misses:" or ", and no near miss")
    for _, op in ipairs(data.missing) do out:line("the model has no %s", op) end
    for _, miss in ipairs(data.misses) do
        out:line("%s", out:paint("bold", miss.reason))
        if miss.caret then out:text(miss.caret) end
        out:line("    %s", out:paint("dim", ("after %s, at %s"):format(format.plural(miss.matched, "operator"),
            format.list(miss.roots, 1))))
    end
end

---@type govsh.CommandFile
return {
    {
        name = "match",
        group = "Change",
        summary = "Find a pattern in the model.",
        help = [[
Looks in the main graph, in subgraphs and in functions; `help patterns` describes the language. Given a rule, it lists
the matches that pass the rule's conditions. From Lua the result is a list of matches with a `count`, each with its
variables as fields, and is a selection too.]],
        example = "match 'x * (Erf(x / ~1.4142) + 1) * 0.5'",
        args = { PATTERN },
        options = {
            OF, { name = "limit", type = "integer", min = 0, default = 10, help = "Show this many; 0 for all." },
            { name = "overlapping", type = "boolean", help = "Every set of nodes that matches, not one per root." },
        },
        returns = {
            { name = "count", type = "integer", help = "How many matches there are." },
            { name = "matches", type = "object[]", help = "Each with its `root`, `nodes`, `outputs` and `bindings`." },
        },
        run = match,
        show = show_matches,
        json = matches_json,
    },
    {
        name = "why",
        group = "Change",
        summary = "Show where a pattern or a rule nearly matches, and what stops it.",
        help = [[
Gives the nearest misses, each with the first constraint that it failed. For a rule that includes an attribute which it
would drop, its `where`, and an opset that is too old. Without a pattern, it explains the last one that was tried.]],
        example = "why 'x * (Erf(x / 1.5) + 1) * 0.5'",
        args = { { name = "pattern", type = "pattern", optional = true, help = PATTERN.help } },
        options = {
            OF, { name = "limit", type = "integer", min = 0, default = 3, help = "Give this many reasons; 0 for all." },
        },
        returns = {
            { name = "count", type = "integer", help = "How many matches there are." },
            { name = "misses", type = "object[]", help = "The nearest first, each with its `reason`, its `root`, all "
                .. "the `roots` that fail alike, how many operators `matched`, the `term` that failed and a `caret`." },
            { name = "missing", type = "string[]", help = "The pattern's operators that the model does not have." },
        },
        run = why,
        show = show_why,
    },
    topics = {
        patterns = {
            summary = "The language of match, why and rewrite.",
            page = "patterns.md", sections = { "The forms", "Formulas", "Regions", "Rules", "Rules and passes in Lua" },
        },
    },
}
