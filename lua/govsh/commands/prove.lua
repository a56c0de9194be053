local errors = require "govsh.base.errors"
local message = require "govsh.base.message"

local STATUSES = { proved = 0, bounded = 0, refuted = errors.NO, undecided = errors.UNDECIDED }

---The loaded rules that are meant, or nothing if it is one rule.
local function several(given)
    local rulebook = require "govsh.rewrite.rulebook"
    local rules = {}
    local is_family = type(given) == "string" and not rulebook.get(given) and rulebook.family(given)[1]
    if given and not is_family then return nil end
    for _, entry in ipairs(given and rulebook.family(given) or rulebook.all()) do
        if entry.from then rules[#rules + 1] = entry end
    end
    return rules[1] and rules or errors.raise("%s has only passes, and only rules can be proved", given)
end

local function prove_all(rules, options)
    local data = { rules = {}, proved = 0, bounded = 0, refuted = 0, undecided = 0 }
    for index, rule in ipairs(rules) do
        message.progress("proving %s (%d of %d)", rule.name, index, #rules)
        local proof = require("govsh.tools.prove").rule(rule, options)
        data.rules[index] = proof
        data[proof.verdict] = data[proof.verdict] + 1
    end
    data.verdict = data.refuted > 0 and "refuted" or data.undecided > 0 and "undecided"
        or data.bounded > 0 and "bounded" or "proved"
    data.ok = STATUSES[data.verdict] == 0
    return data
end

local function run(given, options)
    local rules = several(given)
    if rules then return prove_all(rules, options) end
    local named = type(given) == "string" and require("govsh.rewrite.rulebook").get(given)
    if named and not named.from then errors.raise("%s is a pass, and only rules can be proved", given) end
    local proof = require("govsh.tools.prove").rule(require("govsh.rewrite.rulebook").rule_of(given), options)
    return setmetatable(proof, { lists_cases = options.list })
end

local function show(data, out)
    if data.rules then return require("govsh.tools.prove.show").many(data, out) end
    require("govsh.tools.prove.show").one(data, out, (getmetatable(data) or {}).lists_cases)
end

local function plain(value)
    if require("govsh.core.model").kind(value) == "tensor" then
        return { dtype = value.dtype, shape = value.shape, elements = value:list() }
    end
    if type(value) ~= "table" then return value end
    local copy = {}
    for key, item in pairs(value) do copy[key] = plain(item) end
    return copy
end

---@type govsh.CommandFile
return {
    {
        name = "prove",
        group = "Proof",
        summary = "Prove a rule, or find a counterexample.",
        help = [[
Makes up small models that the rule's left side matches, at several ranks, shapes, types and attribute values,
applies the rule, and asks whether the two graphs can differ for any inputs and weights. Floats are read as real
numbers, integers and booleans exactly. It needs no open model. A rule in Lua may add models of its own as
`instances`; see docs/proving.md.

The verdict is proved (for every rank, length, type and attribute value that the pattern admits), bounded (it holds
within the bounds shown, which reach past each number in the rule), refuted (status 1, with a counterexample that the
interpreter confirms) or undecided (status 3, with the reason).]],
        example = "prove 'MatMul(MatMul(a:[m,k], b:[k,n]), c:[n,p]) => MatMul(a, MatMul(b, c))'",
        args = {
            { name = "rule", type = "pattern", optional = true,
                help = "FROM => TO, or the name of a rule or a family; by default every loaded rule." },
        },
        options = {
            { name = "cases", type = "integer", min = 1, max = 4000,
                help = "How many models to make up; 48 unless given." },
            { name = "seconds", type = "number", min = 0.1, max = 86400,
                help = "The solver's time for each rule; 6 unless given." },
            { name = "list", type = "boolean", help = "Print each model that a proof covers." },
        },
        returns = {
            { name = "verdict", type = "string",
                help = "proved, bounded, refuted or undecided; of several rules, the worst." },
            { name = "ok", type = "boolean", help = "Whether it is proved or bounded." },
            { name = "rule", type = "string", help = "Its name or its text." },
            { name = "reason", type = "string", help = "Why it is refuted or undecided." },
            { name = "arguments", type = "string[]", help = "Why it holds for all shapes, if it is proved." },
            { name = "obstacle", type = "string", help = "What stood in the way of that, if it is bounded." },
            { name = "holds_as", type = "string", help = "A refuted rule with a condition under which it holds." },
            { name = "case", type = "string", help = "A model that could not be decided." },
            { name = "scope", type = "object",
                help = "The `cases` that were decided and those only `tested`, with their `types`, `opsets`, `ranks`, "
                .. "`shortest` and `longest` axis and whether any is `symbolic`; `conditions`; `readings` of "
                .. "constants; weights kept `fixed`; operators `uncovered`; numbers `unreached`." },
            { name = "warnings", type = "string[]", help = "Where floats were seen to behave otherwise." },
            { name = "counterexample", type = "object",
                help = "The `case`; its `model` and the `rewritten` one as text; "
                .. "`inputs`, each a `name` and a `value`; the results `left` and `right`; "
                .. "an `index` at which they differ." },
            { name = "rules", type = "object[]", help = "Of several rules: the fields above for each." },
            { name = "proved", type = "integer", help = "Of several rules: how many are proved." },
            { name = "bounded", type = "integer", help = "How many hold within bounds." },
            { name = "refuted", type = "integer", help = "How many are refuted." },
            { name = "undecided", type = "integer", help = "How many are undecided." },
        },
        run = run, show = show, json = plain, status = function(data) return STATUSES[data.verdict] end,
    },
}
