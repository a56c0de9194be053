-- Passes that are made of others: in order, to a fixed point, or kept only if the result is cheaper.

local costs = require "govsh.tools.costs"
local driver = require "govsh.rewrite.driver"
local errors = require "govsh.base.errors"
local rule = require "govsh.rewrite.rule"
local rulebook = require "govsh.rewrite.rulebook"
local survey = require "govsh.core.survey"

local pipelines = {}

local MOST_ROUNDS = 100

---@alias PipelineItem string|Rule|Pass|fun(draft: Model, b: Builder) A name, a rule as text, a table or a function.

---@param item PipelineItem
---@param model Model
---@return (Rule|Pass)[]
function pipelines.entries_of(item, model)
    if type(item) == "function" then return { { name = "function", run = function(...) item(...) end } } end
    if type(item) == "string" and item:find "^[%w_-]+$" then return rulebook.find(item) end
    if type(item) ~= "string" and type(item) ~= "table" then
        errors.raise("expected a rule, a pass, a name or a function, not a %s", type(item))
    end
    local entry = type(item) == "string" and { from = item } or item --[[@as Rule]]
    rule.check(entry, model)
    return { entry }
end

---Names are looked up when it runs, so that a file's pipeline can name that file's rules.
local function run_items(items, draft, step)
    local hits = 0
    for _, item in ipairs(items) do
        local entries = pipelines.entries_of(item, draft)
        local function run() return driver.run(draft, entries, nil, step).count end
        hits = hits + (step and step:pass(driver.label(entries), run) or run())
    end
    return hits
end

local function as_pass(kind, items, option, run, ...)
    if type(items) ~= "table" or items[1] == nil then
        errors.raise('%s takes a list of rules, passes, names or functions, such as { "fold", "dead" }', kind)
    end
    if ... ~= nil then errors.raise("%s takes one table, with its options after its items", kind) end
    for key in pairs(items) do
        if math.type(key) == "integer" and key > 1 and items[key - 1] == nil then
            errors.raise("item %d of %s is nil", key - 1, kind)
        end
        if type(key) == "string" and not (key == "name" or key == "help" or key == "stage" or key == option) then
            errors.raise("%s has no field '%s'", kind, key)
        end
    end
    return { name = items.name or kind, help = items.help, stage = items.stage, run = run }
end

---@param items table
---@param ... nil
---@return Pass
function pipelines.in_order(items, ...)
    return as_pass("in_order", items, nil, function(draft, _, step) return run_items(items, draft, step) end, ...)
end

---@param items table
---@param ... nil
---@return Pass
function pipelines.to_fixed_point(items, ...)
    return as_pass("to_fixed_point", items, "rounds", function(draft, _, step)
        local hits, last = 0, survey.hash(draft)
        for _ = 1, items.rounds or MOST_ROUNDS do
            hits = hits + run_items(items, draft, step)
            local hash = survey.hash(draft)
            if hash == last then return hits end
            last = hash
        end
        return items.rounds and hits or errors.raise("no fixed point after %d rounds; set `rounds`", MOST_ROUNDS)
    end, ...)
end

---@param items table
---@param ... nil
---@return Pass
function pipelines.if_cheaper(items, ...)
    local measure = costs.measure(type(items) == "table" and items.cost or nil)
    return as_pass("if_cheaper", items, "cost", function(draft, _, step)
        local before, savepoint = draft:snapshot(), step and step:savepoint()
        local hits = run_items(items, draft, step)
        if costs.is_cheaper(measure, measure.of(draft:snapshot()), measure.of(before)) then return hits end
        if savepoint then step:restore(savepoint) else draft:restore(before) end
        return 0
    end, ...)
end

return pipelines
