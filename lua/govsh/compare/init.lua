-- Compares the results of two versions or files.

local core = require "govsh.core.compare"
local errors = require "govsh.base.errors"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local ports = require "govsh.compare.ports"
local settings = require "govsh.base.settings"
local verdict = require "govsh.compare.verdict"
local versions = require "govsh.graph.versions"

local compare = {}

---@class govsh.CompareOptions
---@field relation? govsh.Relation
---@field given? table<string, Datum> Data for inputs, by name.
---@field rtol? number
---@field atol? number
---@field trials? integer
---@field trial? integer
---@field symmetric? boolean
---@field presumed? boolean

---@class govsh.Relation
---@field freed? boolean A size that was a number changed.
---@field transposed? table<string, integer[]> Present if a port was mapped. By an input's name: its axes as they were.
---@field check? fun(before: Model, after: Model, options: table): Verdict The step's own check, where no input suits
---both of its ends.
---@field since? Version An earlier version that the step was made from, and that can be compared with it directly.

---@class govsh.Side
---@field model Model
---@field name string
---@field version? Version

---@param before Model
---@param after Model
---@param options govsh.CompareOptions
---@return govsh.Plan
function compare.plan(before, after, options)
    local plan = ports.plan(before, after, options.relation)
    plan.rtol, plan.atol, plan.trials, plan.trial = options.rtol, options.atol, options.trials, options.trial
    plan.symmetric, plan.presumed, plan.finite = options.symmetric, options.presumed, settings.get "finite"
    plan.approximate = options.snr ~= nil or options.relation and options.relation.approximate
    inputs.apply(plan, options.given)
    return plan
end

---@param what string|Version|Model
---@return govsh.Side
function compare.side(what)
    local model, name, version = versions.resolve(what)
    return { model = model, name = name, version = version }
end

---Reads the data that a command's inputs= names into `given`, and opens its samples=.
---@param options table
---@param model Model
---@return table options
function compare.read_inputs(options, model)
    if options.inputs and options.samples then errors.raise "give inputs= or samples=, not both" end
    local folder = options.samples --[[@as string?]]
    options.samples = folder and require("govsh.compare.samples").open(folder, model)
    options.given = options.inputs and require("govsh.compare.data").feeds(model, options.inputs)
    if options.given then require("govsh.core.eval").check_feeds(model, options.given) end
    return options
end

---The versions from one to the other, up the tree and then down.
---@param from Version
---@param to Version
---@return Version[] way
---@return govsh.Relation[] relations Between each and the next.
local function way_between(from, to)
    local up, down, shared = versions.way_to(from), versions.way_to(to), 1
    while up[shared + 1] and up[shared + 1] == down[shared + 1] do shared = shared + 1 end
    local way, relations = { from }, {}
    local function cross(step, target)
        local owner = step.name:match "^(@%d+)%.%d+$"
        way[#way + 1], relations[#way] = target, (owner and versions.find(owner) or step).relation or {}
    end
    for i = #up, shared + 1, -1 do cross(up[i], up[i - 1]) end
    for i = shared + 1, #down do cross(down[i], down[i]) end
    return way, relations
end

---All that the steps between two sides were allowed to change of the interface.
---@param first govsh.Side
---@param second govsh.Side
---@return govsh.Relation
function compare.relation(first, second)
    local all = {}
    if not first.version or not second.version then return all end
    for _, relation in ipairs(select(2, way_between(first.version, second.version))) do
        for key, allowed in pairs(relation) do all[key] = all[key] or allowed end
    end
    all.approximate = nil
    return all
end

---@param options govsh.CompareOptions
---@param relation govsh.Relation
---@return govsh.CompareOptions
local function with_relation(options, relation)
    return setmetatable({ relation = relation }, { __index = options })
end

---Where a port is gone by the far end, as an input is that was made constant and then folded, the way is taken in
---stretches, each of which ends at a change of the ports.
---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return Verdict
local function verify_in_stretches(first, second, options)
    local way, relations = way_between(first.version, second.version)
    local start, checks = 1, {}
    for stop = 2, #way do
        if stop == #way or relations[stop - 1].ports or relations[stop].ports then
            local from, to = compare.side(way[start]), compare.side(way[stop])
            local check = relations[stop - 1].ports and core.step or core.models
            table.insert(checks, function()
                local plan = compare.plan(from.model, to.model, with_relation(options, compare.relation(from, to)))
                if #plan.differences > 0 then return verdict.of_differences(plan.differences) end
                return verdict.of_answer(check(from.model, to.model, plan))
            end)
            start = stop
        end
    end
    return verdict.worst(checks, options)
end

---@param side govsh.Side
---@param options govsh.CompareOptions
---@return govsh.CompareOptions options Without the given inputs, unless this side takes them.
local function as_far_as_taken(side, options)
    if not options.given or pcall(require("govsh.core.eval").check_feeds, side.model, options.given) then
        return options
    end
    return setmetatable({ given = false }, { __index = options })
end

---No input suits both ends of a step that maps a port or frees a size. Such a step brings its own check, and the
---stretches between such steps are verified apart.
---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return (fun(): Verdict)[]? checks Absent if no such step lies between them.
local function checks_across(first, second, options)
    if not first.version or not second.version then return nil end
    local way, relations = way_between(first.version, second.version)
    local stretches, own, start = {}, {}, 1
    local function add_stretch(stop)
        local from, to = compare.side(way[start]), compare.side(way[stop])
        if start == stop then return end
        table.insert(stretches, function() return compare.verify(from, to, as_far_as_taken(to, options)) end)
    end
    for at, relation in ipairs(relations) do
        if relation.check and not lists.position(way, relation.since) then
            add_stretch(at)
            start = at + 1
            local older, newer = way[at], way[at + 1]
            if older.parent == newer then older, newer = newer, older end
            table.insert(own, function() return relation.check(older.model, newer.model, options) end)
        end
    end
    add_stretch(#way)
    return own[1] and lists.joined(own, stretches)
end

---The options with which two sides are compared: what lies between versions is followed, and two files must each run
---where the other does.
---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return govsh.CompareOptions
function compare.options(first, second, options)
    local full = with_relation(options, options.relation or compare.relation(first, second))
    full.symmetric = not first.model:related(second.model)
    return full
end

---A proof shows that the later version runs where the earlier does, so a chain of them leads only forward.
---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return Verdict? verdict Absent unless proved steps lead from one to the other, and no trial is asked for.
local function by_chain(first, second, options)
    if not first.version or not second.version or options.given or options.trials or options.trial then return nil end
    local way, steps = way_between(first.version, second.version), {}
    for at = 2, #way do
        if way[at].parent ~= way[at - 1] or not way[at].verdict then return nil end
        table.insert(steps, way[at].verdict)
    end
    return steps[1] and verdict.of_chain(steps)
end

---@param first govsh.Side The original.
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return Verdict
local function verify_against(first, second, options)
    local checks = checks_across(first, second, options)
    if checks then return verdict.worst(checks, options) end
    local plan = compare.plan(first.model, second.model, compare.options(first, second, options))
    if #plan.differences > 0 then return verdict.of_differences(plan.differences) end
    local chain = by_chain(first, second, options)
    if chain then return chain end
    if #plan.lost > 0 and first.version and second.version then return verify_in_stretches(first, second, options) end
    return verdict.of_answer(core.models(first.model, second.model, plan))
end

---A model as it was opened is taken for a file's original, unless data or a tolerance say what is to hold.
---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return boolean
local function is_original_second(first, second, options)
    if first.version or not second.version or second.version.parent then return false end
    return not (options.given or options.rtol or options.atol or options.snr)
end

---To fail on extreme values, or to be hard to pair with the other model, is an original's right.
---@param result Verdict
---@return boolean
local function shows_loss(result)
    local found = result.counterexample
    if not found then return result.doubted == true end
    for _, datum in pairs(found.inputs) do
        if type(datum) ~= "table" and datum.count == 0 then return true end
    end
    return found.value ~= nil
end

---Proves what it can. Unless that is all, it runs both sides whole and looks inside them. A check asks what the copy
---loses, and the open model may be the copy after all, so it is then made both ways.
---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return Verdict
function compare.verify(first, second, options)
    if not is_original_second(first, second, options) then return verify_against(first, second, options) end
    local forward = verify_against(first, second, setmetatable({ presumed = true }, { __index = options }))
    local is_plain = forward.verdict == "different" and (forward.counterexample or { trial = 1 }).trial == 1
    if forward.proved or is_plain then return forward end
    local backward = verify_against(second, first, options)
    if forward.verdict == backward.verdict or (forward.ok and backward.ok) then return forward end
    if not shows_loss(forward) then return backward end
    if not backward.ok then return verdict.is_worse(backward, forward) and backward or forward end
    local reason = "they agree if %s is the original, but if %s is, %s; name the original first, as in `verify %s FILE`"
    return verdict.undecided(reason:format(second.name, first.name, forward.reason, second.name))
end

---@class govsh.InnerError
---@field value Value In the second model.
---@field other Value In the first.
---@field error number The largest error over the largest magnitude; infinite for a NaN, an infinity or another shape.
---@field made number The same, when it is computed from the first model's own earlier values.

---The error of each inner value that pairs, in running order, on one set of inputs.
---@param before Model|Version|string
---@param after Model|Version|string
---@param options? govsh.CompareOptions
---@return govsh.InnerError[]
function compare.errors(before, after, options)
    local first, second = compare.side(before), compare.side(after)
    local anything = { names = true, sizes = true, ports = true, types = true }
    local plan = compare.plan(first.model, second.model, with_relation(options or {}, anything))
    local inside, problem = core.inside(first.model, second.model, plan, "measure")
    if not inside then return errors.raise("%s cannot be run: %s", first.name, problem) end
    local list = {}
    for i, match in ipairs(inside.matches) do
        list[i] = { value = match.after, other = match.before }
        list[i].error, list[i].made = match.total.relative, match.made.relative
    end
    return list
end

return compare
