-- Finds the models on which a rule is proved: those written for it, and those made up from its patterns.

local Case = require "govsh.tools.prove.case"
local Rng = require "govsh.tools.prove.rng"
local edges = require "govsh.tools.prove.edges"
local errors = require "govsh.base.errors"
local execute = require "govsh.tools.prove.execute"
local format = require "govsh.base.format"
local instances = require "govsh.rewrite.instances"
local message = require "govsh.base.message"
local onnx = require "govsh.core.onnx"
local ops = require "govsh.core.ops"
local pattern = require "govsh.pattern"
local rules = require "govsh.rewrite.rule"
local synthesize = require "govsh.tools.prove.synthesis"
local tensor = require "govsh.core.tensor"
local walk = require "govsh.tools.prove.walk"

local cases = {}

local OPSETS, INSTANCE_OPSET = { 11, 13, 18, 21, 24 }, 21
local USUAL_TYPES = { "float", "int32", "float", "float", "uint8", "float", "bool" }
local RARE_TYPES = { "int64", "double", "float16", "int8" }
local ATTEMPTS_PER_CASE, PATIENCE, LONGEST_AXIS = 12, 1500, 1024
-- Past this length the other axes have length 1, and few models have to do.
local VERY_LONG = 1 << 14
local FEW_CASES = 8

---@param rule Rule
---@return string[]
function cases.instances(rule)
    local texts = {}
    for _, written in ipairs(instances.of(rule)) do texts[#texts + 1] = written.is_provable and written.text or nil end
    return texts
end

local function sketch_of_model(text)
    local model, weights = onnx.parse(text), {}
    for _, value in ipairs(model.graph.initializers) do
        weights[#weights + 1] = value.is_constant and tensor.dtype(value.dtype).kind == "float" and value.name or nil
    end
    return { model = model, weights = weights, sizes = {} }
end

---@param rule Rule
---@param text string An instance or a near miss.
---@param seed integer
---@param opset? integer In place of its own.
---@return Sketch
function cases.sketch(rule, text, seed, opset)
    if text:find "^%s*<" then return sketch_of_model(text) end
    local own, rest = text:match "^%s*opset (%d+):(.*)$"
    local rng = Rng.new(seed)
    rng.length = seed == 2 and 3 or nil
    return synthesize(pattern.parse(rest or text), { rng = rng, dtype = "float", is_written = true,
        opset = opset or math.tointeger(tonumber(own)) or math.max(rule.opset or 0, INSTANCE_OPSET),
        admits = function() return true end })
end

local function cases_of_instance(rule, text)
    local found = {}
    for seed = 1, 2 do
        local sketch = cases.sketch(rule, text, seed)
        local fault = Case.fault(sketch.model)
        if fault then errors.raise("%s", fault) end
        local case = Case.new(rule, sketch)
        if not case then
            local miss = require("govsh.rewrite.matching").explain(sketch.model, rule)[1]
            errors.raise("the rule does not fire on it%s", miss and ": " .. miss.reason or "")
        end
        found[#found + 1] = case
        if not next(sketch.sizes) then break end
    end
    return found
end

---@param rule Rule
---@return boolean is_plain Whether it is only text.
function cases.is_plain(rule) return not rule.where and type(rule.to) ~= "function" end

---@param rule Rule
---@return boolean
function cases.may_read_weights(rule)
    for _, probe in ipairs(rules.probes(rule)) do
        if probe.where then return true end
    end
    return not cases.is_plain(rule)
end

---@param rule Rule
---@return boolean has_class Whether it names a class of operators, which need not all be tried.
function cases.has_class(rule)
    local found = false
    for _, probe in ipairs(rules.probes(rule)) do
        walk(probe.from, function(term) found = found or term.kind == "op" and term.class ~= nil end)
    end
    return found
end

---@class CaseSearch
---@field wanted integer
---@field attempts integer
---@field types string[]
---@field lengths integer[] For one long axis.
---@field preferred? string An operator that the case must have.
---@field edge? Edge

local function aim_at(edge, choices, attempt)
    local rng = choices.rng
    rng.rank, rng.long, rng.long_axis = edge.rank, edge.long, attempt - 1
    rng.length = (edge.long or 0) > VERY_LONG and 1 or edge.length or rng.length
    choices.widens = edge.widens
    choices.dtype = edge.dtype or choices.dtype
    choices.is_bold, choices.is_symbolic = edge.is_bold, edge.is_symbolic
    return choices
end

local function choices_for(rule, attempt, search)
    local rng, opsets, is_guided = Rng.new(attempt), {}, cases.has_class(rule) or cases.instances(rule)[1] ~= nil
    for _, opset in ipairs(OPSETS) do opsets[#opsets + 1] = opset >= (rule.opset or 0) and opset or nil end
    rng.length = attempt % 4 == 1 and 2 or nil
    rng.long = attempt % 4 == 3 and rng:pick(search.lengths) or nil
    return {
        rng = rng, is_long = rng.long ~= nil, dtype = search.types[(attempt - 1) % #search.types + 1],
        opset = rng:pick(opsets) or rule.opset,
        has_weights = not cases.is_plain(rule) and rng:chance(0.25), has_tail = attempt > 40 and attempt % 8 == 0,
        admits = function(op) return not is_guided or execute.knows(op) end, preferred = search.preferred,
    }
end

---@class Harvest
---@field [integer] Case
---@field seen table<string, true> The text of each model that was made up.
---@field ops table<string, true> Those that a case has matched.
---@field problem? string Why a model that was made up could not be used.
---@field miss? Model A valid one on which the rule does not fire.
---@field crash? string An error that the rule raised.

local function keep(found, case)
    found[#found + 1] = case
    for _, op in ipairs(case and case.ops or {}) do found.ops[op] = true end
end

---@param found Harvest
---@param search CaseSearch
---@return boolean any
local function make_up(found, rule, from, search)
    local before = #found
    for attempt = 1, search.attempts do
        message.stage("making up models, %d so far", #found)
        local choices = choices_for(rule, attempt, search)
        if search.edge then aim_at(search.edge, choices, attempt) end
        local sketch, problem = Case.attempt(synthesize, from, choices)
        if sketch and choices.is_symbolic then sketch = edges.with_symbols(sketch, choices.rng) end
        local key = sketch and onnx.text(sketch.model)
        if sketch and not found.seen[key] then
            found.seen[key], problem = true, Case.fault(sketch.model)
            local case, crash
            if not problem then case, crash = Case.attempt(Case.new, rule, sketch) end
            if case then case.is_long = choices.is_long end
            keep(found, case)
            found.crash, found.miss = found.crash or crash, found.miss or not problem and not case and sketch.model
                or nil
        end
        found.problem = found.problem or problem
        if #found == before + search.wanted then break end
    end
    return #found > before
end

---A rule may hold only up to a bound that it names, or fit only such a length, so those lengths are tried too.
local function lengths_in(from)
    local lengths = { 4 }
    for list in from.text:gmatch "%b[]" do
        for digits in list:gmatch "%d+" do
            local length = math.tointeger(tonumber(digits)) or 0
            if length >= 3 and length <= LONGEST_AXIS then
                table.move({ length, length + 1 }, 1, 2, #lengths + 1, lengths)
            end
        end
    end
    return lengths
end

---A rule without instances has no other cases, so for it the search goes on longer, and to rarer types.
local function make_up_for(found, rule, from, wanted)
    local types, alternatives = table.move(USUAL_TYPES, 1, #USUAL_TYPES, 1, {}), {}
    local patience = cases.instances(rule)[1] and wanted * 4 or PATIENCE
    walk(from, function(term)
        for _, dtype in ipairs(term.dtypes or {}) do types[#types + 1] = dtype end
        for _, op in ipairs(term.ops or {}) do alternatives[#alternatives + 1] = term.ops[2] and op or nil end
    end)
    local search = { wanted = wanted, types = types, lengths = lengths_in(from) }
    search.attempts = wanted * ATTEMPTS_PER_CASE
    if not make_up(found, rule, from, search) and patience == PATIENCE then
        search.attempts, search.types = PATIENCE, table.move(RARE_TYPES, 1, #RARE_TYPES, #types + 1, types)
        make_up(found, rule, from, search)
    end
    for _, op in ipairs(found[1] and alternatives or {}) do
        if not found.ops[op] and execute.knows(op) then
            search.wanted, search.attempts, search.preferred = 2, patience // 2, op
            if cases.has_class(rule) then search.wanted, search.attempts = 1, math.min(wanted, 14) end
            make_up(found, rule, from, search)
        end
    end
end

---@param rule Rule
---@param wanted integer About how many to make up.
---@return Harvest cases The smallest first.
function cases.find(rule, wanted)
    local found, probes = { seen = {}, ops = {} }, rules.probes(rule)
    for index, text in ipairs(cases.instances(rule)) do
        local written, problem = Case.attempt(cases_of_instance, rule, text)
        if not written then errors.raise("instance %d of %s: %s", index, rules.label(rule), problem) end
        for _, case in ipairs(written) do keep(found, case) end
    end
    for _, probe in ipairs(probes) do make_up_for(found, rule, probe.from, math.max(wanted // #probes, 2)) end
    for index, case in ipairs(found) do case.order = case.count * #found + index end
    table.sort(found, function(a, b) return a.order < b.order end)
    return found
end

---Where very few cases are asked for, only some edges get one. Those past the rule's own numbers always do.
local function count_at(edge, wanted, probes, index)
    if (edge.long or 0) > VERY_LONG then return 3 end
    if wanted < FEW_CASES and not edge.is_named and index % 3 ~= 0 then return 0 end
    local share = edge.is_bold and 1 or edge.is_symbolic and 2 or (edge.dtype or edge.widens) and 24 or 8
    return math.max(wanted // share // probes, 1)
end

---@param rule Rule
---@param found Harvest The usual cases, which show what types the rule fires on.
---@param wanted integer How many of those were asked for.
---@return Case[] cases At the rule's edges.
---@return integer[] unreached The numbers in the rule that they do not get past.
function cases.at_edges(rule, found, wanted)
    local far, unreached = { seen = found.seen, ops = {} }, {}
    local types = { found[1] and found[1].ports[1] and found[1].ports[1].dtype or "float" }
    for _, case in ipairs(found) do
        if case.ports[1] and case.ports[1].dtype == "float" then types[1] = "float" end
    end
    for _, probe in ipairs(rules.probes(rule)) do
        local list, numbers = edges.of(rule, probe)
        table.move(numbers, 1, #numbers, #unreached + 1, unreached)
        for index, edge in ipairs(list) do
            local count = count_at(edge, wanted, #rules.probes(rule), index)
            make_up(far, rule, probe.from,
                { wanted = count, attempts = count * 4, types = types, lengths = { 4 }, edge = edge })
        end
    end
    return far, unreached
end

---@param rule Rule
---@return string[] names Of the operators in its patterns that the prover does not know.
function cases.unknown_ops(rule)
    local unknown = {}
    for _, probe in ipairs(rules.probes(rule)) do
        walk(probe.from, function(term)
            for _, op in ipairs(not term.class and term.ops or {}) do
                unknown[op] = not (ops.describe(op) and execute.knows(op)) or nil
            end
        end)
    end
    return format.keys(unknown)
end

return cases
