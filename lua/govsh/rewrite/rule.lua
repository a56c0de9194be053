-- Checks rules and passes, and compiles a rule into what the matcher looks for.

local conditions = require "govsh.pattern.conditions"
local display = require "govsh.core.display"
local errors = require "govsh.base.errors"
local encode = require "govsh.pattern.encode"
local needs_of = require "govsh.pattern.needs"
local pattern = require "govsh.pattern"
local search = require "govsh.core.search"

local rule = {}

---@class RuleProbe: Probe One of a rule's patterns.
---@field rule Rule
---@field from Pattern
---@field to? Pattern|RuleBuild Absent where it only matches.

local FIELD_TYPES = {
    { "name", "string" }, { "help", "string" }, { "from", "string", "table" }, { "to", "string", "function" },
    { "where", "function" }, { "opset", "number" }, { "exclusive", "boolean" }, { "classes", "table" },
    { "run", "function" },
}

---@type table<Rule, {probes: RuleProbe[], from: any, to: any, where: any}> With what they were made of.
local compiled = setmetatable({}, { __mode = "k" })

---Other fields are allowed, but not one that is a single slip away from a field that it lacks.
local function check_spelling(entry, field)
    for key in pairs(entry) do
        if type(key) == "string" and #key > 3 and display.distance(key, field, 1) <= 1 then
            errors.raise("it has the field '%s'; did you mean '%s'?", key, field)
        end
    end
end

local function check_fields(entry)
    for _, field in ipairs(FIELD_TYPES) do
        local found = type(entry[field[1]])
        if found == "nil" and not entry.builtin then check_spelling(entry, field[1]) end
        if found ~= "nil" and found ~= field[2] and found ~= field[3] then
            errors.raise("`%s` is a %s, but must be a %s", field[1], found, table.concat(field, " or a ", 2))
        end
    end
    for name, test in pairs(entry.classes or {}) do
        if type(test) ~= "function" then errors.raise("the class '%s' must be a function of a node", name) end
    end
    if entry.run and entry.from then errors.raise "it has both `from` and `run`, but must be a rule or a pass" end
    if not entry.run and not entry.from then errors.raise "a rule needs `from` and `to`, and a pass needs `run`" end
end

local function patterns_of(entry)
    return type(entry.from) == "table" and entry.from or { entry.from }
end

local function deep_copy(value)
    if type(value) ~= "table" or getmetatable(value) then return value end
    local copy = {}
    for key, item in pairs(value) do copy[key] = deep_copy(item) end
    return copy
end

---A right side in text is built from what the pattern bound, in C or in Lua, whatever a guard does to its match.
local function guard_of(entry, to)
    local where = entry.where
    if not where or entry.builtin or type(to) ~= "table" then return where end
    return function(m) return where(deep_copy(m)) end
end

local function make_probe(entry, from, to, options)
    if to and entry.to then errors.raise "`from` has a right side after =>, so there can be no `to` as well" end
    to = to or type(entry.to) == "string" and pattern.parse_replacement(entry.to, from, options) or entry.to
    local program = search.compile(encode(from, setmetatable({ to = to }, { __index = entry })))
    return { rule = entry, label = rule.label(entry), from = from, to = to, program = program,
        where = conditions(from, guard_of(entry, to)), classes = entry.classes, is_pure = entry.builtin }
end

local function add_probes(probes, entry, text, model)
    if type(text) ~= "string" then errors.raise("`from` holds a %s, but must hold patterns", type(text)) end
    local options = { model = model, classes = entry.classes }
    for _, sides in ipairs(pattern.parse_all(text, options)) do
        table.insert(probes, make_probe(entry, sides.from, sides.to, options))
    end
end

---Parses a rule's patterns, once.
---@param entry Rule|table Without `to` it only matches.
---@param model? Model Operators that it has count as known.
---@return RuleProbe[]
function rule.probes(entry, model)
    local known = compiled[entry]
    if known and known.from == entry.from and known.to == entry.to and known.where == entry.where then
        return known.probes
    end
    check_fields(entry)
    local probes = {}
    for _, text in ipairs(patterns_of(entry)) do add_probes(probes, entry, text, model) end
    if #probes == 0 then errors.raise "`from` has no pattern" end
    compiled[entry] = { probes = probes, from = entry.from, to = entry.to, where = entry.where }
    return probes
end

---@class DormantProbe Stands for a probe until a model has all that it needs.
---@field rule Rule
---@field place integer Among the rule's probes.
---@field needs string[][]

---@type table<Rule, DormantProbe[]|false>
local dormant = setmetatable({}, { __mode = "k" })

---@param entry Rule
---@return DormantProbe[]?
local function glance_at(entry)
    local probes = {}
    for place, text in ipairs(patterns_of(entry)) do
        local needs = needs_of(text)
        if not needs then return nil end
        probes[place] = { rule = entry, place = place, needs = needs }
    end
    return probes
end

---Most built-in rules are for operators that a given model lacks, and compiling them all takes as long as optimizing.
---@param entry Rule
---@return DormantProbe[]? probes Absent if it is compiled already, or has to be.
function rule.dormant_probes(entry)
    if compiled[entry] or not entry.builtin then return nil end
    if dormant[entry] == nil then dormant[entry] = glance_at(entry) or false end
    return dormant[entry] or nil
end

---Raises unless it is a pass, or a rule with both its sides.
---@param entry Rule|Pass|table
---@param model? Model
function rule.check(entry, model)
    if not entry.from then return check_fields(entry) end
    for _, probe in ipairs(rule.probes(entry, model)) do
        if not probe.to then
            errors.raise("'%s' is only a pattern; a rule is FROM => TO, or in Lua has a `to`", probe.from.text)
        end
    end
end

---@param entry Rule|Pass
---@return string label Its name, or else its text.
function rule.label(entry)
    local from = patterns_of(entry)[1]
    if entry.name or type(from) ~= "string" then return entry.name or "pass" end
    local text = type(entry.to) == "string" and ("%s => %s"):format(from, entry.to) or from
    return text:gsub("%s+", " "):match "^ ?(.-) ?$"
end

return rule
