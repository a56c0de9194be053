-- Looks for the cheapest graph that rules reach: best first, a region at a time, with more patience in each round.
-- docs/experiments.md describes the method.

local cleanup = require "govsh.core.cleanup"
local costs = require "govsh.tools.costs"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"
local history = require "govsh.history"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local moves = require "govsh.tools.search.moves"
local Queue = require "govsh.tools.search.queue"
local rule = require "govsh.rewrite.rule"
local size = require "govsh.core.size"
local survey = require "govsh.core.survey"
local system = require "govsh.base.system"

local search = {}

local DEFAULT_SECONDS = 5
-- How many graphs of a region are looked into without a gain: in the first round, and before the search gives up.
local FIRST_PATIENCE, LAST_PATIENCE, GROWTH = 2, 128, 4
local UNKNOWN_LENGTH = 64

---@class SearchState
---@field model Model
---@field price Price
---@field order integer
---@field parent? SearchState
---@field rule? string The move that led here.
---@field place? string

---@class Searcher
---@field measure CostMeasure
---@field tiers (Rule|Pass)[][] Each is searched by itself, in turn. The last has all the rules.
---@field best SearchState
---@field gains SearchState[] Each state that was the best when it was found.
---@field tried integer Moves.
---@field most_moves? integer
---@field deadline? number
---@field stopped? string Why.
local Searcher = {}
Searcher.__index = Searcher

function Searcher:is_over()
    if self.tried == self.most_moves then self.stopped = "moves" end
    if self.deadline and system.clock() > self.deadline then self.stopped = "seconds" end
    return self.stopped ~= nil
end

---What a move leaves twice is merged, so that graphs which share a product are found.
---@return Model
function Searcher:settled(draft)
    if self.measure.needs_folding then cleanup.fold(draft, graph.FOLD_GROWTH) end
    cleanup.merge(draft)
    return draft:snapshot()
end

---@return SearchState? state Absent if the move leads nowhere new.
function Searcher:after(state, move, seen)
    local draft = moves.apply(state.model, move)
    self.tried = self.tried + 1
    if not draft then return nil end
    local model = self:settled(draft)
    local hash = survey.hash(model)
    if seen[hash] then return nil end
    seen[hash] = true
    local price = self.measure.of(model, true)
    if price.unknown > state.price.unknown then return nil end
    return { model = model, price = price, order = self.tried, parent = state, rule = rule.label(move.entry),
        place = move.root and move.root.label }
end

---@return boolean is_exhausted Whether every graph that the moves reach there was seen.
function Searcher:explore(entries, region, base, patience)
    local queue, seen, idle = Queue.new(), { [survey.hash(self.best.model)] = true }, 0
    queue:push(self.best)
    while queue[1] and idle < patience do
        local state = queue:pop() --[[@as SearchState]]
        idle = idle + 1
        for _, move in ipairs(moves.list(state.model, entries, moves.neighbourhood(state.model, base, region))) do
            if self:is_over() then return false end
            local reached = self:after(state, move, seen)
            if reached then queue:push(reached) end
            if reached and costs.is_cheaper(self.measure, reached.price, self.best.price) then
                table.insert(self.gains, reached)
                self.best, idle = reached, 0
            end
        end
        message.progress("searching: %s %s after %s; Ctrl-C keeps the best so far", self.measure.name,
            format.si(self.best.price.amount), format.plural(self.tried, "move"))
    end
    return not queue[1] and not queue.is_cut
end

local function key_of(region)
    local ids = {}
    for index, node in ipairs(region) do ids[index] = node.id end
    return table.concat(ids, " ")
end

---@param finished table<string, true> The regions that hold nothing more.
---@return boolean is_open Whether some region is not finished.
function Searcher:round(patience, finished)
    local is_open = false
    for _, region in ipairs(moves.regions(moves.list(self.best.model, self.tiers[#self.tiers]))) do
        local key, start, is_exhausted = key_of(region), self.best, true
        for _, entries in ipairs(finished[key] and {} or self.tiers) do
            is_exhausted = self:explore(entries, region, start.model, patience)
            if self.stopped then return true end
        end
        finished[key] = is_exhausted and self.best == start or nil
        is_open = is_open or not finished[key]
    end
    return is_open
end

---@param is_patient boolean Whether to go on for as long as the budget lasts.
function Searcher:run(is_patient)
    local patience, finished = FIRST_PATIENCE, {}
    while not self.stopped do
        local start = self.best
        local is_open = self:round(patience, finished)
        local is_idle = self.best == start and patience >= LAST_PATIENCE
        self.stopped = self.stopped or not is_open and "exhausted" or is_idle and not is_patient and "patience" or nil
        if is_idle or patience < LAST_PATIENCE then patience = patience * GROWTH end
    end
end

---The numbers that the costs take for symbolic sizes.
local function length_reader(model)
    local choose, numbers = costs.size_chooser(), {}
    for _, input in ipairs(model.inputs) do
        for axis, length in ipairs(input.shape or {}) do
            if type(length) == "string" and not numbers[length] then
                numbers[length] = choose(size.label(length), input, axis - 1)
            end
        end
    end
    return function(length)
        if math.type(length) then return length end
        local ok, number = pcall(size.substitute, length, numbers)
        return numbers[length] or ok and math.type(number) and number or UNKNOWN_LENGTH
    end
end

local function tiers_for(model, entries)
    if entries then return { entries } end
    local rulebook = require "govsh.rewrite.rulebook"
    local leaps = require "govsh.tools.search.products"(length_reader(model))
    return { leaps, lists.joined(leaps, rulebook.family "identities", rulebook.find "two_transposes",
        rulebook.find "no_transpose") }
end

---Ctrl-C ends the search, but not the command.
local function run_until_stopped(searcher, is_patient)
    local ok, problem = pcall(searcher.run, searcher, is_patient)
    if ok then return end
    if system.resume() ~= "interrupted" then error(problem, 0) end
    searcher.stopped = "interrupted"
end

---@return {rule: string, place?: string, cost: number}[] way
local function replay(state, step)
    local way, states = {}, {}
    while state.parent do
        table.insert(states, 1, state)
        state = state.parent
    end
    for index, reached in ipairs(states) do
        way[index] = { rule = reached.rule, place = reached.place, cost = reached.price.amount }
        step:pass(reached.rule, function()
            step.model:restore(reached.model)
            step:note_application(reached.rule, reached.place)
        end)
    end
    step.model:because "fold"
    step:pass("fold", function() return cleanup.fold(step.model, graph.FOLD_GROWTH) end)
    return way
end

---Only the winner is checked. If it fails, or is no cheaper once it is folded, an earlier gain is tried in its place.
local function keep_best(searcher, step, options, outcome)
    local start, index = step:savepoint(), #searcher.gains
    local price = searcher.measure.of(start.model)
    outcome.before, outcome.after, outcome.moves = price.amount, price.amount, {}
    while index > 0 do
        local way = replay(searcher.gains[index], step)
        local model = step.model:snapshot()
        local reached = searcher.measure.of(model)
        local is_cheaper = costs.is_cheaper(searcher.measure, reached, price)
        local verdict = is_cheaper and step.checked and require("govsh.guard").check(start.model, model, options) or nil
        if is_cheaper and not (verdict and verdict.verdict == "different" and not options.force) then
            outcome.after, outcome.moves = reached.amount, way
            return verdict
        end
        if verdict then message.warn("a cheaper graph was left out: %s", verdict.summary) end
        step:restore(start)
        index = index > 4 and index * 3 // 4 or index - 1
    end
end

---@param entries? (Rule|Pass)[] By default the identities.
---@param options {cost?: any, seconds?: number, moves?: integer, force?: boolean, rtol?: number, atol?: number}
---@return Version? version
---@return table outcome
function search.run(entries, options)
    local measure = costs.measure(options.cost)
    local step_options = { force = options.force, rtol = options.rtol, atol = options.atol }
    local verdict
    function step_options.check(before, after, given)
        return verdict or require("govsh.guard").check(before, after, given)
    end
    return history.step(step_options, function(draft, step)
        local started, model = system.clock(), draft:snapshot()
        local searcher = setmetatable({ measure = measure, tiers = tiers_for(model, entries), tried = 0, gains = {},
            most_moves = options.moves }, Searcher)
        if options.seconds or not options.moves then
            searcher.deadline = started + (options.seconds or DEFAULT_SECONDS)
        end
        searcher.best = { model = model, price = measure.of(model, true), order = 0 }
        run_until_stopped(searcher, (options.seconds or options.moves) ~= nil)
        local outcome = { cost = measure.name, tried = searcher.tried, stopped = searcher.stopped,
            seconds = system.clock() - started }
        verdict = keep_best(searcher, step, step_options, outcome)
        return outcome
    end)
end

return search
