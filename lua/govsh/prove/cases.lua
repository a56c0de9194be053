-- Finds the models on which a rule is proved: those written for it, and those made up from its patterns.

local Case = require "govsh.prove.case"
local Draw = require "govsh.prove.draw"
local errors = require "govsh.errors"
local execute = require "govsh.prove.execute"
local format = require "govsh.format"
local onnx = require "govsh.core.onnx"
local ops = require "govsh.core.ops"
local pattern = require "govsh.pattern"
local rules = require "govsh.rule"
local synthesize = require "govsh.prove.synthesis"
local tensor = require "govsh.core.tensor"

local cases = {}

local OPSETS, INSTANCE_OPSET, NEWEST_OPSET = { 11, 13, 18, 21, 24 }, 21, 24
local USUAL_TYPES = { "float", "int32", "float", "float", "uint8", "float", "bool" }
local RARE_TYPES = { "int64", "double", "float16", "int8" }
local ATTEMPTS_PER_CASE, PATIENCE = 12, 1500

---@param term Term
---@param visit fun(term: Term)
local function walk(term, visit)
    visit(term)
    for _, input in ipairs(term.inputs or {}) do walk(input, visit) end
end

---@param written Pattern
---@param visit fun(term: Term)
function cases.each_term(written, visit)
    for _, definition in ipairs(written.definitions) do walk(definition.term, visit) end
    for _, term in ipairs(written.results) do walk(term, visit) end
end

---@param rule Rule
---@return string[]
function cases.instances(rule)
    local own = rule.instances
    if own == nil and rule.builtin and package.searchpath("govsh.prove.instances." .. rule.family, package.path) then
        own = require("govsh.prove.instances." .. rule.family)[rule.name]
    end
    if own and type(own) ~= "table" then return { own } end
    return own or {}
end

local function sketch_of_model(text)
    local model, weights = onnx.parse(text), {}
    for _, value in ipairs(model.graph.initializers) do
        weights[#weights + 1] = value.is_constant and tensor.dtype(value.dtype).kind == "float" and value.name or nil
    end
    return { model = model, weights = weights, sizes = {} }
end

local function sketch_of_instance(rule, text, seed)
    if type(text) ~= "string" then errors.raise("it is a %s, but must be text", type(text)) end
    if text:find "^%s*<" then return sketch_of_model(text) end
    local opset, rest = text:match "^%s*opset (%d+):(.*)$"
    local draw = Draw.new(seed)
    draw.length = seed == 2 and 3 or nil
    return synthesize(pattern.parse(rest or text), { draw = draw, dtype = "float", is_written = true,
        opset = math.tointeger(tonumber(opset)) or math.max(rule.opset or 0, INSTANCE_OPSET), admits = function() return true end })
end

local function add_instance(found, rule, text)
    for seed = 1, 2 do
        local sketch = sketch_of_instance(rule, text, seed)
        local fault = Case.fault(sketch.model)
        if fault then errors.raise("%s", fault) end
        local case = Case.new(rule, sketch)
        if not case then
            local miss = require("govsh.matching").explain(sketch.model, rule)[1]
            errors.raise("the rule does not fire on it%s", miss and ": " .. miss.reason or "")
        end
        found[#found + 1] = case
        if not next(sketch.sizes) then break end
    end
    return true
end

local function choices_for(rule, attempt, types, is_guided)
    local draw, opsets = Draw.new(attempt), {}
    for _, opset in ipairs(OPSETS) do opsets[#opsets + 1] = opset >= (rule.opset or 0) and opset or nil end
    draw.length = attempt % 4 == 1 and 2 or nil
    return {
        draw = draw, dtype = types[(attempt - 1) % #types + 1], opset = draw:pick(opsets) or math.max(rule.opset, NEWEST_OPSET),
        has_weights = not cases.is_plain(rule) and draw:chance(0.25),
        admits = function(op) return not is_guided or execute.knows(op) end,
    }
end

---@param rule Rule
---@return boolean is_plain Whether it is only patterns, and so cannot look at what a constant holds.
function cases.is_plain(rule) return not rule.where and type(rule.to) ~= "function" end

local function types_in(from)
    local types = table.move(USUAL_TYPES, 1, #USUAL_TYPES, 1, {})
    cases.each_term(from, function(term) types[#types + 1] = term.dtype end)
    return types
end

---@class Harvest
---@field [integer] Case
---@field problem? string Why a model that was made up could not be used.
---@field miss? Model A valid one on which the rule does not fire.
---@field crash? string An error that the rule raised.

local function make_up(found, rule, from, wanted, types, attempts)
    local seen, goal, is_guided = {}, #found + wanted, cases.instances(rule)[1] ~= nil
    for attempt = 1, attempts do
        local sketch, problem = Case.attempt(synthesize, from, choices_for(rule, attempt, types, is_guided))
        local key = sketch and onnx.text(sketch.model)
        if sketch and not seen[key] then
            seen[key], problem = true, Case.fault(sketch.model)
            local case, crash
            if not problem then case, crash = Case.attempt(Case.new, rule, sketch) end
            found[#found + 1], found.crash = case, found.crash or crash
            found.miss = found.miss or not problem and not case and sketch.model or nil
        end
        found.problem = found.problem or problem
        if #found == goal then return end
    end
end

---@param rule Rule
---@param wanted integer How many to make up, at most.
---@return Harvest cases The smallest first.
function cases.find(rule, wanted)
    local found, probes, instances = {}, rules.probes(rule), cases.instances(rule)
    for index, text in ipairs(instances) do
        local added, problem = Case.attempt(add_instance, found, rule, text)
        if not added then errors.raise("instance %d of %s: %s", index, rules.label(rule), problem) end
    end
    local each = math.max(wanted // #probes, 4)
    for _, probe in ipairs(probes) do
        local before, types = #found, types_in(probe.from)
        make_up(found, rule, probe.from, each, types, each * ATTEMPTS_PER_CASE)
        if #found == before and not instances[1] then
            make_up(found, rule, probe.from, each, table.move(RARE_TYPES, 1, #RARE_TYPES, #types + 1, types), PATIENCE)
        end
    end
    for index, case in ipairs(found) do case.order = case.count * 4096 + index end
    table.sort(found, function(a, b) return a.order < b.order end)
    return found
end

---@param rule Rule
---@return string[] names Of the operators in its patterns that the prover does not know.
function cases.unknown_ops(rule)
    local unknown = {}
    for _, probe in ipairs(rules.probes(rule)) do
        cases.each_term(probe.from, function(term)
            for _, op in ipairs(term.ops or {}) do unknown[op] = not (ops.describe(op) and execute.knows(op)) or nil end
        end)
    end
    return format.keys(unknown)
end

return cases
