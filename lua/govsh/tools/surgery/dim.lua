-- Pinning the sizes of inputs, and making them symbolic again.

local format = require "govsh.base.format"
local guard = require "govsh.guard"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local plans = require "govsh.tools.sizes.plan"
local surgery = require "govsh.tools.surgery"
local verdict = require "govsh.compare.verdict"

local dim = {}

local ASSUMPTIONS_SHOWN = 4

---@alias SizeCheck fun(options: table): Verdict

---@class Resizing
---@field checks SizeCheck[] Of equal verdicts, the last gives the words.
---@field mended integer
---@field assumed string[]
---@field freed? boolean
---@field since? Version The version that it was made from, or compared with.
---@field repeated? string[] The commands that were run again.

---@param before Model
---@param after Model
---@return SizeCheck
local function at_common_sizes(before, after)
    return function(options)
        local relation = { sizes = true, names = true }
        return guard.check(before, after, { rtol = options.rtol, atol = options.atol, relation = relation })
    end
end

---@param draft Model
---@param before Model
local function refuse_contradictions(draft, before)
    for _, fault in ipairs(infer.check(draft, before)) do
        if not fault.unchecked then surgery.refuse("the graph contradicts those sizes: %s", fault.message) end
    end
end

---@param check SizeCheck
---@param source Source
---@return SizeCheck
local function against(check, source)
    return function(options)
        local result = check(options)
        if not result.ok then return result end
        result.summary = ("%s, as %s at the new sizes"):format(result.summary, source.version.name)
        return require("govsh.tools.sizes.earlier").doubt(source) or result
    end
end

---@param step Step
---@param plan SizePlan
---@param outcome Resizing
---@param reference? Source
local function resize(step, plan, outcome, reference)
    local draft, before = step.model, step.model:snapshot()
    local free = plan.freed[1] and require "govsh.tools.sizes.free"
    local freeing = free and free.run(step, plan)
    -- Where one number becomes another, no input suits both versions. The model that takes either stands between them.
    local bridge = draft:snapshot()
    for _, item in ipairs(freeing and freeing.sizes or {}) do
        plan.named[item.symbol] = plan.named[item.target] or item.target
    end
    plans.declare(draft, plan)
    surgery.mend_types(draft, true)
    refuse_contradictions(draft, before)
    if free then free.fold_numbers(draft, before) end
    table.insert(outcome.checks, 1, at_common_sizes(bridge, draft:snapshot()))
    if not freeing then return end
    table.insert(outcome.checks, at_common_sizes(before, bridge))
    outcome.mended, outcome.assumed = freeing.mended, freeing.assumed
    if not reference then
        outcome.checks = lists.joined(outcome.checks, freeing.checks)
        return
    end
    local expected = require("govsh.tools.sizes.earlier").resized(reference)
    outcome.since = reference.version
    table.insert(outcome.checks, against(at_common_sizes(expected, draft:snapshot()), reference))
end

---@param plan SizePlan
---@param model Model
---@return table<string, Size[]> request Every input's wanted shape.
local function whole_request(plan, model)
    local request = {}
    for _, input in ipairs(inputs.of(model)) do
        local shape = {}
        for axis = 1, input.rank or 0 do shape[axis] = plans.wanted(plan, input, axis) end
        request[input.name] = shape[1] and shape or plan.shapes[input.name]
    end
    return request
end

---Changes the sizes in a step's draft.
---@param step Step
---@param request table<string, any>
---@param rerun? fun(call: govsh.Call) Runs a command again. Without it, earlier versions are not looked at.
---@return Resizing
function dim.apply(step, request, rerun)
    local plan = plans.read(step.model, request)
    local outcome = { checks = {}, mended = 0, assumed = {} }
    outcome.freed = plan.freed[1] ~= nil
    local is_first_change = step.model:change_counts(step.before).empty
    local earlier = rerun and outcome.freed and is_first_change and require "govsh.tools.sizes.earlier"
    local source = earlier and earlier.find(plan)
    if not rerun or not earlier or not source then
        resize(step, plan, outcome)
        return outcome
    end
    local wanted = whole_request(plan, step.model)
    local checks, repeated = earlier.redo(step, source, rerun)
    if not checks then
        resize(step, plan, outcome, source.symbolic == #plan.freed and earlier.is_reference(source) and source or nil)
        return outcome
    end
    local resized = earlier.resized(source)
    outcome.since, outcome.repeated = source.version, repeated
    outcome.checks = { against(function(options)
        return verdict.worst(lists.joined({ at_common_sizes(source.version.model, resized) }, checks), options)
    end, source) }
    resize(step, plans.read(step.model, wanted), outcome)
    return outcome
end

---@param model Model
---@return table[]
local function describe_inputs(model)
    local list = {}
    for i, input in ipairs(inputs.of(model)) do list[i] = { name = input.name, type = tostring(input.type) } end
    return list
end

---@param request table<string, any>
---@param rerun fun(call: govsh.Call)
---@return StepReport
function dim.run(request, rerun)
    local outcome = { checks = {}, mended = 0, assumed = {} } ---@type Resizing
    local function check(_, _, options) return verdict.worst(outcome.checks, options) end
    return surgery.step({ check = check }, nil, function(draft, step)
        -- Inside a script's step, another `dim` may have gone before.
        local former = step.relation or {}
        if next(request) then outcome = dim.apply(step, request, rerun) end
        local since = outcome.since
        local freed = outcome.freed or former.freed
        step.relation = { sizes = true, freed = freed, since = since }
        if freed then surgery.bring_check(step, check) end
        return {
            inputs = describe_inputs(draft), mended = outcome.mended, assumed = outcome.assumed,
            since = since and since.name, repeated = outcome.repeated,
        }
    end)
end

---@param data table
---@param out govsh.Output
function dim.show(data, out)
    local done = {}
    if data.repeated then
        done[1] = data.repeated[1] and ("%s again from %s"):format(format.list(data.repeated, 4), data.since)
            or "taken from " .. data.since
    end
    if data.mended > 0 then table.insert(done, format.plural(data.mended, "node") .. " mended") end
    if data.changed then out:line(history.describe(data, done[1] and table.concat(done, ", "))) end
    for index = 1, math.min(#data.assumed, ASSUMPTIONS_SHOWN) do out:line("  assumed: %s", data.assumed[index]) end
    if #data.assumed > ASSUMPTIONS_SHOWN then out:line("  and %d more", #data.assumed - ASSUMPTIONS_SHOWN) end
    local rows = {}
    for i, input in ipairs(require("govsh.graph.families").fold(data.inputs)) do
        rows[i] = { input.name, input.type, input.count and format.plural(input.count, "input") }
    end
    out:table(rows)
end

return dim
