-- What a model costs. `top`, `optimize`, `cost` and `search` all count here, so their figures agree.

local errors = require "govsh.base.errors"
local inputs = require "govsh.compare.inputs"
local survey = require "govsh.core.survey"

local costs = {}

local KINDS = { "arithmetic", "nodes", "memory", "time" }
local ASSUMED_BATCH, ASSUMED_SIZE = 1, 64
local TIMED_RUNS = 3

---@alias SizeChooser fun(name: string?, input: Value, axis: integer): integer

---Gives each open size a number: the given one, or that of `input`, or else an assumed one.
---@param given? table<string, any>
---@param notes? {sizes: table<string, integer>, assumed: string[]} Gets each number, and which were assumed.
---@return SizeChooser
function costs.size_chooser(given, notes)
    return function(name, input, axis)
        name = name or ("%s[%d]"):format(input.name, axis)
        local size = given and given[name] or inputs.sizes()[name]
        local is_assumed = math.type(size) ~= "integer"
        if is_assumed then size = axis == 0 and ASSUMED_BATCH or ASSUMED_SIZE end
        if notes and is_assumed and not notes.sizes[name] then table.insert(notes.assumed, name) end
        if notes then notes.sizes[name] = size end
        return size
    end
end

---@param model Model
---@param choose? SizeChooser
---@return CostTotals
function costs.totals(model, choose)
    return survey.totals(model, choose or costs.size_chooser())
end

---The least of a few runs in the interpreter, since whatever else the machine does can only add to one.
local function seconds_of(model)
    local run = require("govsh.tools.evaluation").prepare(nil, { version = model })
    local least = math.huge
    for _ = 1, TIMED_RUNS do
        local seconds = 0
        for _, row in ipairs((require("govsh.core.eval").profile(model, run.feeds, run.targets, run.options))) do
            seconds = seconds + row.seconds
        end
        least = math.min(least, seconds)
    end
    return least
end

local function called(cost, model)
    local amount = cost(model)
    if type(amount) ~= "number" or amount ~= amount then
        errors.raise("a cost function must return a number, but returned %s", tostring(amount))
    end
    return amount
end

---@class Price
---@field amount number
---@field nodes integer Of two that cost the same, the one with fewer is the cheaper.
---@field unknown integer How many nodes the amount leaves out.

---@class CostMeasure
---@field name string
---@field of fun(model: Model, as_folded?: boolean): Price
---@field needs_folding boolean It cannot pass over the nodes that folding would remove.
---@field margin number The share by which an amount must be lower to count as lower.

---@param cost? string|fun(model: Model): number
---@return CostMeasure
function costs.measure(cost)
    cost = cost or "arithmetic"
    if type(cost) ~= "function" and not require("govsh.base.lists").position(KINDS, cost) then
        errors.raise("a cost is %s or a Lua function, not '%s'%s", table.concat(KINDS, ", "), tostring(cost),
            require("govsh.base.suggest").hint(tostring(cost), KINDS))
    end
    local choose, needs_folding = costs.size_chooser(), cost ~= "arithmetic" and cost ~= "nodes"
    local function of(model, as_folded)
        local totals = survey.totals(model, choose, as_folded and not needs_folding)
        local price = { nodes = totals.nodes, unknown = 0 }
        if cost == "arithmetic" then price.amount, price.unknown = totals.arithmetic, totals.uncounted end
        if cost == "memory" then price.amount, price.unknown = totals.weights + totals.activations, totals.unsized end
        price.amount = price.amount or cost == "nodes" and totals.nodes or cost == "time" and seconds_of(model)
            or called(cost, model)
        return price
    end
    return { name = type(cost) == "string" and cost or "cost", of = of, margin = cost == "time" and 0.05 or 0,
        needs_folding = needs_folding }
end

---A graph is never cheaper for having more nodes that cannot be counted.
---@param measure CostMeasure
---@param price Price
---@param other Price
---@return boolean
function costs.is_cheaper(measure, price, other)
    if price.unknown > other.unknown then return false end
    return price.amount < other.amount - measure.margin * math.abs(other.amount)
        or price.amount == other.amount and price.nodes < other.nodes
end

return costs
