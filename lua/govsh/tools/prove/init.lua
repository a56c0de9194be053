-- Proves or refutes a rule. docs/proving.md says how, and what a proof covers.

local cases = require "govsh.tools.prove.cases"
local decide = require "govsh.tools.prove.decide"
local floats = require "govsh.tools.prove.floats"
local format = require "govsh.base.format"
local message = require "govsh.base.message"
local onnx = require "govsh.core.onnx"
local rules = require "govsh.rewrite.rule"
local trial = require "govsh.tools.prove.trial"
local walk = require "govsh.tools.prove.walk"

local prove = {}

---@class Proof
---@field rule string
---@field verdict "proved"|"bounded"|"refuted"|"undecided"
---@field ok boolean
---@field reason? string If it is refuted or undecided.
---@field case? string One that could not be decided.
---@field arguments? string[] Why it holds for all shapes, if it is proved.
---@field obstacle? string What stood in the way of that, if it is bounded.
---@field holds_as? string Of a refuted rule: the same with a condition under which it holds.
---@field scope? ProofScope
---@field warnings? string[]
---@field counterexample? Counterexample

---@class ProofScope
---@field cases string[] The models that were decided for all elements.
---@field tested string[] Those that were only run.
---@field unreached integer[] Numbers in the rule that no model gets past.
---@field types string[]
---@field opsets integer[]
---@field ranks integer[] The least and the greatest.
---@field shortest integer
---@field longest integer The longest axis.
---@field symbolic boolean Whether some model has a symbolic size.
---@field conditions string[]
---@field readings string[]
---@field fixed string[]
---@field uncovered string[]

---@class Counterexample
---@field case string
---@field model string In ONNX's text syntax.
---@field rewritten string
---@field inputs {name: string, value: Tensor}[] With the weights.
---@field left Tensor
---@field right? Tensor
---@field index? integer Of an element that differs, from 1.

local DEFAULTS = { cases = 48, seconds = 6 }
local CASES_TRIED_ON_FLOATS, HINTS_TRIED = 3, 3
local NO_WIDENING = "no number of the pattern is a constant whose shape widens the result"

local function refutation(finding)
    local case, inputs = finding.case, {}
    local tensors = case:tensors(finding.point)
    for index, port in ipairs(case.ports) do inputs[index] = { name = port.name, value = tensors[port.name] } end
    return { verdict = "refuted", reason = finding.reason, counterexample = {
        case = case:text(), model = onnx.text(case.model), rewritten = onnx.text(case.after), inputs = inputs,
        left = finding.left, right = finding.right, index = finding.index,
    } }
end

local function add_bounds(scope, case, types, opsets)
    opsets[case.model.opset] = true
    scope.symbolic = scope.symbolic or next(case.sizes) ~= nil
    for _, port in ipairs(case.ports) do
        types[port.dtype] = true
        scope.shortest = math.min(scope.shortest, table.unpack(port.shape))
        scope.longest = math.max(scope.longest, table.unpack(port.shape))
        scope.ranks = { math.min(#port.shape, table.unpack(scope.ranks)),
            math.max(#port.shape, table.unpack(scope.ranks)) }
    end
end

---@param outcome Outcome
---@return ProofScope
local function scope_of(outcome)
    local scope = { cases = {}, tested = {}, ranks = {}, shortest = 1, longest = 1, symbolic = false, opsets = {} }
    local types = {}
    local opsets = {}
    local readings = {}
    local fixed = {}
    for index, finding in ipairs(outcome.proved) do
        scope.cases[index] = finding.case:text()
        add_bounds(scope, finding.case, types, opsets)
        for condition in pairs(finding.conditions) do outcome.conditions[condition] = true end
        for reading in pairs(finding.readings) do readings[reading] = true end
        for _, name in ipairs(finding.fixed) do fixed[name] = true end
    end
    for index, finding in ipairs(outcome.tested) do
        scope.tested[index] = finding.case:text()
        add_bounds(scope, finding.case, types, opsets)
    end
    scope.types = format.keys(types)
    scope.conditions = format.keys(outcome.conditions)
    scope.readings = format.keys(readings)
    scope.fixed = format.keys(fixed)
    scope.unreached = outcome.unreached
    for opset in pairs(opsets) do table.insert(scope.opsets, opset) end
    table.sort(scope.opsets)
    return scope
end

---Whether it matches a case on which an earlier pattern fired.
local function is_shadowed(rule, probe, proved)
    local alone = { from = probe.from.alone, where = rule.where, classes = rule.classes }
    for _, finding in ipairs(proved) do
        if require("govsh.rewrite.matching").find(finding.case.model, alone)[1] then return true end
    end
    return false
end

---@return string[] ops The alternatives that no proved case has.
---@return string? pattern One that no proved case matches.
local function gaps(rule, proved)
    local seen, missing = {}, {}
    for _, finding in ipairs(proved) do
        seen[finding.case.probe] = true
        for _, op in ipairs(finding.case.ops) do seen[op] = true end
    end
    for _, probe in ipairs(rules.probes(rule)) do
        if not seen[probe] and not is_shadowed(rule, probe, proved) then return {}, probe.from.alone end
        walk(probe.from, function(term)
            for _, op in ipairs(term.ops or {}) do missing[op] = not seen[op] or nil end
        end)
    end
    return format.keys(missing)
end

local function why_no_case(rule, found, void)
    local miss = found.miss and require("govsh.rewrite.matching").explain(found.miss, rule)[1]
    local cause = void and (void.reason or "the left side is defined at no point that was tried")
        or miss and miss.reason
        or found.problem
    local attribute = cause and cause:match " needs the attribute (%S+)"
    if attribute and not rules.label(rule):find(attribute, 1, true) then
        return cause .. ", so the rule fires nowhere; name it in the pattern, or all attributes as <attrs...>"
    end
    return ("the rule fires on no model that the prover could make up and run%s; its `instances` can give some"):format(
        cause and (" (%s)"):format(cause:match "[^\n]*") or "")
end

local function conclusion(rule, found, outcome)
    local proved = outcome.proved
    local uncovered, unmatched = gaps(rule, proved)
    if #proved == 0 then return { verdict = "undecided", reason = why_no_case(rule, found, outcome.void[1]) } end
    if unmatched or uncovered[1] and not (cases.instances(rule)[1] or cases.has_class(rule)) then
        return { verdict = "undecided", reason = ("no case has %s; the rule's `instances` can give one"):format(
            unmatched and ("the pattern '%s'"):format(unmatched) or format.list(uncovered)) }
    end
    local scope, largest = scope_of(outcome), {}
    scope.uncovered = uncovered
    for index = #proved, 1, -1 do
        local case = proved[index].case
        largest[#largest + 1] = #largest < CASES_TRIED_ON_FLOATS and case.ports[1]
            and case.ports[#case.ports].dtype:find "float"
            and case or nil
    end
    return { verdict = "bounded", scope = scope, warnings = floats(largest) }
end

---The solver comes last, since any case may refute the rule without it.
---@return Finding[] findings Up to the first that gives different results.
local function decide_all(found, may_fix, seconds)
    local findings, is_stuck = {}, false
    for index, case in ipairs(found) do
        message.stage("case %d of %d", index, #found)
        findings[index] = decide(case, may_fix)
        if findings[index].kind == "values" then return { findings[index] } end
    end
    for index, case in ipairs(found) do
        if findings[index].verdict == "open" then
            message.stage("solving case %d of %d", index, #found)
            -- A hard case must leave time for the others.
            local granted = seconds * (is_stuck and 0.25 or 0.75)
            local budget = { seconds = granted }
            findings[index] = decide(case, may_fix, budget)
            if findings[index].kind == "values" then return { findings[index] } end
            seconds = seconds - granted + budget.seconds
            is_stuck = is_stuck or findings[index].verdict == "undecided"
        end
    end
    return findings
end

---@class Outcome The findings on a rule's cases, by their verdicts.
---@field conditions table<string, true>
---@field unreached integer[]
---@field [string] Finding[]

local function note(outcome, finding, is_plain)
    if finding.kind and finding.kind ~= "values" and finding.case.widened and is_plain then
        outcome.conditions[NO_WIDENING] = true
    else
        table.insert(outcome[finding.verdict], finding)
    end
end

---What the terms cannot settle, the interpreter may still refute. An operator of a class is then listed as left out.
local function settled(finding)
    if finding.verdict ~= "undecided" then return finding end
    local tried = trial.compare(finding.case)
    local is_excused = finding.case.is_long and finding.reason:find "too large"
        or cases.has_class(finding.case.rule)
    return (tried.verdict == "refuted" or is_excused) and tried or finding
end

---@return Outcome
local function outcome_of(rule, found, options)
    local outcome = { conditions = {}, proved = {}, refuted = {}, undecided = {}, tested = {}, void = {} }
    local is_plain = cases.is_plain(rule)
    for _, finding in ipairs(decide_all(found, cases.may_read_weights(rule), options.seconds)) do
        note(outcome, outcome.refuted[1] and finding or settled(finding), is_plain)
    end
    if outcome.refuted[1] then return outcome end
    local far
    far, outcome.unreached = cases.at_edges(rule, found, options.cases)
    for index, case in ipairs(far) do
        message.stage("edge case %d of %d", index, #far)
        note(outcome, trial.compare(case), is_plain)
        if outcome.refuted[1] then break end
    end
    return outcome
end

local function examine(rule, options)
    if rule.builtin and rule.defines then
        return { verdict = "undecided", reason = ("it is what %s means to the prover"):format(rule.defines) }
    end
    local found = cases.find(rule, options.cases)
    local outcome = outcome_of(rule, found, options)
    if outcome.refuted[1] then return refutation(outcome.refuted[1]) end
    local unknown = not cases.instances(rule)[1] and cases.unknown_ops(rule) or {}
    if unknown[1] then
        return { verdict = "undecided", reason = "the prover does not know " .. format.list(unknown) }
    end
    if found.crash then return { verdict = "undecided", reason = "the rule raises an error: " .. found.crash } end
    local open = outcome.undecided[1]
    if open then return { verdict = "undecided", reason = open.reason, case = open.case:text() } end
    return conclusion(rule, found, outcome)
end

---@return string? text
local function narrowed(rule, options)
    local candidates = require("govsh.tools.prove.hints").narrower_rules(rule, options.cases)
    options = { cases = math.max(options.cases, DEFAULTS.cases), seconds = options.seconds }
    for index = 1, math.min(#candidates, HINTS_TRIED) do
        local proof = examine({ from = candidates[index], opset = rule.opset, classes = rule.classes }, options)
        if proof.verdict == "bounded" then return candidates[index] end
    end
end

---@param rule Rule
---@param options? {cases?: integer, seconds?: number, hint?: boolean} How many models to make up, the solver's time,
---and whether to look for the condition that a refuted rule lacks.
---@return Proof
function prove.rule(rule, options)
    rules.check(rule)
    options = options or DEFAULTS
    local wants_hint = options.hint ~= false
    options = { cases = options.cases or DEFAULTS.cases, seconds = options.seconds or DEFAULTS.seconds }
    local proof = examine(rule, options)
    if proof.verdict == "refuted" and wants_hint then proof.holds_as = narrowed(rule, options) end
    if proof.verdict == "bounded" then
        proof.arguments, proof.obstacle = require "govsh.tools.prove.general"(rule, options.seconds)
    end
    if proof.arguments then
        proof.verdict = "proved"
        proof.scope.fixed, proof.scope.unreached, proof.scope.uncovered = {}, {}, {}
    end
    require("govsh.tools.prove.polynomial").reset()
    proof.rule = rules.label(rule)
    proof.ok = proof.verdict == "proved" or proof.verdict == "bounded"
    require("govsh.tools.prove.verdicts")[rule] = proof.verdict
    return proof
end

return prove
