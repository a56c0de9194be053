-- Verdicts as data and in words.

local fidelity = require "govsh.compare.fidelity"
local format = require "govsh.base.format"
local inputs = require "govsh.compare.inputs"
local settings = require "govsh.base.settings"

local verdict = {}

---@class govsh.Counterexample
---@field trial integer
---@field style string
---@field sizes table<string, integer>
---@field region boolean The inputs are inner values, at the edge of the changed region.
---@field inputs table<string, Datum>
---@field sample? string The one that they are from.
---@field value? string
---@field index? integer[] Of the worst element, from 0.
---@field expected? number|string
---@field found? number|string

---@class Verdict
---@field proved? boolean No part of it rests on trials.
---@field limited? boolean The proof holds within the ranges that `input` gave, or for finite inputs.
---@field doubted? boolean It is undecided by a change that is known, and not for want of inputs or of an operator.
---@field reason? string Why it is undecided or different.
---@field differences? string[] Of the interfaces.
---@field error? number Relative to the largest magnitude of the result.
---@field rule? string
---@field place? string
---@field replaced? string The label of the node that is gone from there.
---@field value? string
---@field counterexample? govsh.Counterexample
---@field trials? integer
---@field unjudged? integer
---@field nodes? integer
---@field exercised? integer
---@field values? integer
---@field paired? integer
---@field regions? integer
---@field first? string The version or file that was compared with.
---@field second? string
---@field saved? string Where the counterexample was written.

local SHOWN_ELEMENTS, SHOWN_INPUTS = 8, 4
local LARGE_ERROR = 0.1
local COUNTS = { "trials", "unjudged", "nodes", "exercised", "values", "paired", "regions" }
local RANKS = { identical = 1, same = 2, approximate = 3, undecided = 4, different = 5 }

---@param amount number
---@return string
function verdict.number(amount)
    if amount ~= amount then return "NaN" end
    return (("%.2g"):format(amount):gsub("e([-+])0", "e%1"):gsub("e%+", "e"))
end

---@param node Node
---@return string
function verdict.node_text(node)
    return ('%s "%s"'):format(node.op, node.label)
end

---Names the node at fault.
---@param result Verdict
---@param node Node
function verdict.locate(result, node)
    result.place, result.rule, result.replaced = verdict.node_text(node), node.origin and node.origin.rule, nil
end

---@param datum Datum
---@return string
local function type_text(datum)
    if type(datum) == "table" then return ("a %s of %d"):format(datum.kind, #datum) end
    return ("%s[%s]"):format(datum.dtype, table.concat(datum.shape, ","))
end

---@param element any
---@param digits integer
---@return string
local function element_text(element, digits)
    if element ~= element then return "NaN" end
    if math.type(element) == "float" then return ("%." .. digits .. "g"):format(element) end
    return type(element) == "string" and ('"%s"'):format(element) or tostring(element)
end

---@param datum Datum
---@param at integer A flat index.
---@return integer[]?
local function index_of(datum, at)
    if type(datum) == "table" then return nil end
    local index = {}
    for axis = datum.rank, 1, -1 do
        index[axis], at = at % datum.shape[axis], at // datum.shape[axis]
    end
    return index
end

---@param gap govsh.Gap
---@param expected Datum
---@param found Datum
---@return any expected
---@return any found
local function worst_elements(gap, expected, found)
    if type(expected) == "table" or not gap.exact then return gap.expected, gap.found end
    return expected:item(gap.at + 1), found:item(gap.at + 1)
end

---How two results differ, to follow the value's name.
---@param gap govsh.Gap
---@param expected Datum
---@param found Datum
---@param noise? govsh.Gap
---@return string
function verdict.gap_text(gap, expected, found, noise)
    if gap.kind == "shape" or gap.kind == "type" then
        return ("is %s, and was %s"):format(type_text(found), type_text(expected))
    end
    local index, old, new = index_of(expected, gap.at), worst_elements(gap, expected, found)
    local digits = element_text(old, 4) == element_text(new, 4) and 9 or 4
    local worst = ("%s for %s"):format(element_text(new, digits), element_text(old, digits))
    if index and #index > 0 then worst = ("%s at [%s]"):format(worst, table.concat(index, ",")) end
    if gap.exact or gap.kind == "non-finite" then
        return ("differs in %s of %s: %s"):format(format.count(gap.differing), format.plural(gap.count, "element"),
            worst)
    end
    local rounding = noise and noise.relative < gap.relative and noise.relative or 0
    return ("differs by %s of its magnitude%s: %s"):format(verdict.number(gap.relative),
        rounding > 0 and (" (rounding explains %s)"):format(verdict.number(rounding)) or "", worst)
end

---@param witness govsh.Witness
---@return govsh.Counterexample
local function counterexample_of(witness)
    local found = { trial = witness.trial, style = witness.style, sizes = witness.sizes, region = witness.in_region }
    found.inputs = {}
    for _, feed in ipairs(#witness.after_feeds > 0 and witness.after_feeds or witness.before_feeds) do
        found.inputs[feed.value.name] = feed.datum
    end
    if witness.after and (witness.gap.kind == "numbers" or witness.gap.kind == "non-finite") then
        found.index = index_of(witness.expected, witness.gap.at)
        found.expected, found.found = worst_elements(witness.gap, witness.expected, witness.found)
    end
    found.value = witness.after and witness.after.name
    return found
end

---@param answer govsh.Answer
---@return string?
local function reason_of(answer)
    local witness = answer.witness
    if answer.reason or not witness then return answer.reason end
    local text = ('"%s" %s'):format(witness.after.name,
        verdict.gap_text(witness.gap, witness.expected, witness.found, witness.noise))
    if witness.noisier then return text .. "; one model rounds far more coarsely" end
    if answer.hidden then return text .. "; the outputs hide this in every trial" end
    return text
end

---@param answer govsh.Answer
---@return boolean
local function is_proved(answer)
    local agrees = answer.verdict == "identical" or answer.verdict == "same"
    return agrees and answer.trials == 0 and answer.proved == answer.regions
end

---@param answer govsh.Answer
---@return string
local function effort_of(answer)
    local trials, tested = format.plural(answer.trials, "trial"), answer.regions - answer.proved
    if answer.regions == 0 then return trials end
    if tested == 0 then return ("%s proved, and %s"):format(format.plural(answer.proved, "region"), trials) end
    if answer.proved == 0 then return ("%s tested in %s"):format(format.plural(tested, "region"), trials) end
    return ("%s proved, %s tested in %s"):format(format.plural(answer.proved, "region"), format.count(tested), trials)
end

---Whether a proof may rest on what the user has said of the inputs.
---@return boolean
local function has_limits()
    return inputs.has_ranges() or settings.get "finite"
end

---@param kind string
---@param effort string Such as "3 regions".
---@param limited? boolean
---@return string
local function proof_text(kind, effort, limited)
    return ("proved (%s; %s, for all sizes%s)"):format(effort, kind == "identical" and "exactly" or "over the reals",
        limited and ", on the inputs given" or "")
end

---The verdict of steps that were each proved for any input.
---@param steps Verdict[]
---@return Verdict?
function verdict.of_chain(steps)
    local kind, regions = "identical", 0
    for _, step in ipairs(steps) do
        if not step.proved or step.limited then return nil end
        if step.verdict == "same" then kind = "same" end
        regions = regions + (step.regions or 0)
    end
    local effort = ("%s in %s"):format(format.plural(regions, "region"), format.plural(#steps, "step"))
    local summary = regions == 0 and "identical results" or proof_text(kind, effort)
    local result = { verdict = kind, ok = true, proved = true, summary = summary, error = 0 }
    for _, count in ipairs(COUNTS) do result[count] = 0 end
    result.regions = regions
    return result
end

---@param amount number
---@param effort string
---@return string
local function approximate_text(amount, effort)
    local what = amount > LARGE_ERROR and "results changed" or "approximately the same results"
    return ("%s (error %s, %s)"):format(what, verdict.number(amount), effort)
end

---@param answer govsh.Answer
---@param reason? string
---@return string
local function summary_of(answer, reason)
    local witness = answer.witness
    if is_proved(answer) then
        if answer.regions == 0 then return "identical results" end
        return proof_text(answer.verdict, format.plural(answer.regions, "region"), has_limits())
    elseif answer.verdict == "identical" then
        return ("identical results (%s)"):format(effort_of(answer))
    elseif answer.verdict == "same" then
        return ("same results (%s)"):format(effort_of(answer))
    elseif answer.verdict == "approximate" then
        return approximate_text(answer.error, effort_of(answer))
    elseif answer.verdict == "undecided" then
        return "undecided: " .. reason
    elseif witness and witness.after and witness.gap.kind == "numbers" then
        return ('different results ("%s" by %s)'):format(witness.after.name, verdict.number(witness.gap.relative))
    end
    if witness and witness.after then return ('different results ("%s")'):format(witness.after.name) end
    return "different: " .. reason
end

---A node that was there before, and only reads another value now, says nothing of the rule.
---@param result Verdict
---@param culprit Node
---@param replaced Node
local function note_replaced(result, culprit, replaced)
    if culprit.model:node(replaced) then return end
    result.replaced = replaced.label
    if not replaced.model:node(culprit) then return end
    result.place, result.rule = ('%s, where "%s" was removed'):format(result.place, replaced.label), nil
end

---@param answer govsh.Answer
---@return Verdict
function verdict.of_answer(answer)
    local reason, witness, culprit = reason_of(answer), answer.witness, answer.culprit
    local result = { verdict = answer.verdict, reason = reason, summary = summary_of(answer, reason) }
    result.ok = answer.verdict ~= "different" and answer.verdict ~= "undecided"
    result.proved = is_proved(answer)
    result.limited = result.proved and has_limits() or nil
    result.doubted = answer.verdict == "undecided" and answer.doubted or nil
    for _, count in ipairs(COUNTS) do result[count] = answer[count] end
    if result.ok then result.error = answer.error end
    if witness then
        result.counterexample = counterexample_of(witness)
        result.value = result.counterexample.value
        result.error = witness.after and witness.gap.kind == "numbers" and witness.gap.relative or nil
    end
    if culprit then verdict.locate(result, culprit) end
    if culprit and answer.replaced then note_replaced(result, culprit, answer.replaced) end
    return result
end

---@param differences string[]
---@return Verdict
function verdict.of_differences(differences)
    local summary = "different interfaces: " .. format.list(differences, 1)
    local reason = "the interfaces differ"
    return { verdict = "different", ok = false, summary = summary, reason = reason, differences = differences }
end

---@param result Verdict
---@param other Verdict
---@return boolean
function verdict.is_worse(result, other)
    return RANKS[result.verdict] > RANKS[other.verdict]
end

---@param reason string
---@return Verdict
function verdict.undecided(reason)
    return { verdict = "undecided", ok = false, proved = false, reason = reason, summary = "undecided: " .. reason }
end

---@param reason string
---@return Verdict
function verdict.different(reason)
    return { verdict = "different", ok = false, proved = false, reason = reason, summary = "different: " .. reason }
end

---@param a string
---@param b string
---@return string kind
function verdict.worse(a, b)
    return RANKS[a] > RANKS[b] and a or b
end

---Takes in what the samples showed, which was no difference.
---@param result Verdict With its `sample_count` and `fidelity`.
---@param kind string The worst of its own and theirs.
---@param is_tolerant boolean
function verdict.add_samples(result, kind, is_tolerant)
    local count, figures = format.plural(result.sample_count, "sample"), result.fidelity
    local stands = result.proved or result.trials > 0 and not is_tolerant
    if kind == "approximate" and figures then
        result.error = figures.error < math.huge and figures.error or result.error
        result.summary = ("%s, %s"):format(approximate_text(result.error or 0, count), fidelity.text(figures))
    elseif stands then
        local summary = kind == "same" and result.summary:gsub("^identical", "same") or result.summary
        result.summary = ("%s, and on %s"):format(summary, count)
    else
        result.summary = ("%s results (%s)"):format(kind, count)
    end
    result.proved = result.proved and kind ~= "approximate"
    result.verdict = kind
end

---Runs checks until one finds a difference. Of equal verdicts the last is given.
---@param checks (fun(options: table): Verdict)[]
---@param options table
---@return Verdict
function verdict.worst(checks, options)
    local worst, proved = nil, true
    for _, check in ipairs(checks) do
        local result = check(options)
        if result.verdict == "different" then return result end
        if not worst or not verdict.is_worse(worst, result) then worst = result end
        proved = proved and result.proved == true
    end
    assert(worst).proved = proved
    return worst
end

---@param name string
---@param datum Datum
---@return string
local function input_text(name, datum)
    local text = ("%s = %s"):format(name, type_text(datum))
    if type(datum) == "table" or datum.count == 0 then return text end
    local elements = datum:list(SHOWN_ELEMENTS)
    for i, element in ipairs(elements) do elements[i] = element_text(element, 4) end
    return ("%s {%s%s}"):format(text, table.concat(elements, ", "), datum.count > SHOWN_ELEMENTS and ", ..." or "")
end

---@param found govsh.Counterexample
---@param lines string[]
local function add_counterexample(found, lines)
    local sizes, names = {}, format.keys(found.inputs)
    for i, name in ipairs(format.keys(found.sizes)) do sizes[i] = ("%s=%d"):format(name, found.sizes[name]) end
    if #names == 0 then return end
    local heading = found.region and "at the edge of the changed region" or "in trial " .. found.trial
    heading = ("%s, with %s%s"):format(heading, found.style, #sizes > 0 and " and " .. table.concat(sizes, " ") or "")
    lines[#lines + 1] = (found.sample and "on the sample " .. found.sample or heading) .. ":"
    for i = 1, math.min(#names, SHOWN_INPUTS) do
        lines[#lines + 1] = "  " .. input_text(names[i], found.inputs[names[i]])
    end
    if #names > SHOWN_INPUTS then lines[#lines + 1] = ("  and %d more"):format(#names - SHOWN_INPUTS) end
end

---What there is to say of a verdict that is "different", a line at a time.
---@param result Verdict
---@return string[]
function verdict.details(result)
    local lines = { result.reason }
    for _, difference in ipairs(result.differences or {}) do lines[#lines + 1] = "  " .. difference end
    if result.place then
        lines[#lines + 1] = ("at %s%s"):format(result.place, result.rule and ", by " .. result.rule or "")
    end
    if result.counterexample then add_counterexample(result.counterexample, lines) end
    if result.fidelity and result.sample_count then
        lines[#lines + 1] = ("on %s: %s"):format(format.plural(result.sample_count, "sample"),
            fidelity.text(result.fidelity))
    end
    return lines
end

---A copy for JSON, in which a counterexample's inputs are given by their types.
---@generic T: Verdict
---@param result T
---@return T
function verdict.plain(result)
    local copy = {}
    for key, item in pairs(result) do copy[key] = item end
    if not copy.counterexample then return copy end
    local found = {}
    for key, item in pairs(copy.counterexample) do found[key] = item end
    found.inputs = {}
    for name, datum in pairs(copy.counterexample.inputs) do found.inputs[name] = type_text(datum) end
    copy.counterexample = found
    return copy
end

return verdict
