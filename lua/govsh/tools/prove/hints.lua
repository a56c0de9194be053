-- For a rule that is refuted: the conditions on a type, a rank or an attribute that would leave out all its failures.

local cases = require "govsh.tools.prove.cases"
local formula = require "govsh.pattern.formula"
local grammar = require "govsh.pattern.grammar"
local lists = require "govsh.base.lists"
local matching = require "govsh.rewrite.matching"
local rules = require "govsh.rewrite.rule"
local trial = require "govsh.tools.prove.trial"

local hints = {}

local LEAST_CASES, MOST_RANK = 3, 6
local TYPE_TESTS = { "in [float16, bfloat16, float, double]", "in [float, double]", "== float", "== double",
    "in [int8, int16, int32, int64]", "== int32", "== int64", "== bool" }

local function for_each(names, format, test)
    local parts = {}
    for index, name in ipairs(names) do parts[index] = format:format(name, test) end
    return table.concat(parts, " and ")
end

local function add_value_tests(tests, names)
    for _, test in ipairs(TYPE_TESTS) do table.insert(tests, for_each(names, "type(%s) %s", test)) end
    for _, sign in ipairs { "==", ">=", "<=" } do
        for rank = 0, MOST_RANK do table.insert(tests, for_each(names, "rank(%s) %s", sign .. " " .. rank)) end
    end
end

local function literal(value)
    if type(value) == "string" then return '"' .. value .. '"' end
    return type(value) == "table" and "[" .. table.concat(value, ", ") .. "]" or tostring(value)
end

local function add_attribute_tests(tests, name, values, passed)
    for _, m in ipairs(passed) do
        local test = m[name] and type(m[name]) ~= "userdata" and ("%s == %s"):format(name, literal(m[name]))
        if test and not lists.position(tests, test) then table.insert(tests, test) end
    end
    for _, test in ipairs { ">= 0", "> 0", "< 0", "<= 1" } do table.insert(tests, name .. " " .. test) end
    table.insert(tests, ("0 <= %s <= 1"):format(name))
    for _, value in ipairs(values) do
        table.insert(tests, ("%s in [-1, rank(%s) - 1]"):format(name, value))
    end
end

---@return string[] tests The simplest first.
local function tests_for(from, passed)
    local tests, values = {}, {}
    for _, variable in ipairs(from.variables) do
        if variable.kind == "value" and not variable.defined then table.insert(values, variable.name) end
    end
    for _, name in ipairs(values) do add_value_tests(tests, { name }) end
    for _, variable in ipairs(from.variables) do
        if variable.kind == "attribute" then add_attribute_tests(tests, variable.name, values, passed) end
    end
    if values[2] then add_value_tests(tests, values) end
    return tests
end

---The matches on which the interpreter sees no fault, and those on which it does.
local function sorted_matches(rule, wanted)
    local found, passed, failed = cases.find(rule, wanted), {}, {}
    for _, case in ipairs(lists.joined(found, (cases.at_edges(rule, found, wanted)))) do
        local finding = trial.compare(case)
        local is_excused = case.widened and finding.kind ~= "values"
        local list = finding.verdict == "tested" and passed
            or finding.verdict == "refuted" and not is_excused and failed
        if list then list[#list + 1] = matching.find(case.model, rule)[1] end
    end
    return passed, failed
end

local function with_condition(text, test)
    local guard = grammar.parse(text).guard
    if not guard then return (text:gsub("%s*=>", function() return " if " .. test .. " =>" end, 1)) end
    local start = text:sub(1, guard.at - 1):match "^.*()%f[%w_]if%f[^%w_]"
    local stop = text:find("=>", start, true) or #text + 1
    local own = text:sub(start + 2, stop - 1):match "^%s*(.-)%s*$"
    return ("%sif %s and (%s) %s"):format(text:sub(1, start - 1), test, own, text:sub(stop))
end

local function admitted(text, matches)
    local ok, probes = pcall(rules.probes, { from = text, name = "narrower" })
    return ok and #lists.filter(matches, function(m) return formula.value(probes[1].from.guard, m) == true end) or nil
end

---@param rule Rule
---@param wanted integer How many models to make up.
---@return string[] rules As text, those that keep most models first. Each has yet to be proved.
function hints.narrower_rules(rule, wanted)
    if type(rule.from) ~= "string" or not cases.is_plain(rule) then return {} end
    local text = (rule.from .. (rule.to and " => " .. rule.to or "")):gsub("%s+", " ")
    local kept, candidates = {}, {}
    local passed, failed = sorted_matches(rule, wanted)
    if #passed < LEAST_CASES or not failed[1] then return {} end
    for index, test in ipairs(tests_for(rules.probes(rule)[1].from, passed)) do
        local candidate = with_condition(text, test)
        local count = admitted(candidate, failed) == 0 and admitted(candidate, passed) or 0
        kept[candidate] = count - index * 1e-6
        if count >= LEAST_CASES then table.insert(candidates, candidate) end
    end
    table.sort(candidates, function(a, b) return kept[a] > kept[b] end)
    return candidates
end

return hints
