-- Frees a size that an earlier version had symbolic, by making the steps since then again without the pin.
--
-- Once sizes are folded, the graph no longer tells all that depended on them: a divisor, a padding, a branch. The
-- earlier version does.

local guard = require "govsh.guard"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local plans = require "govsh.tools.sizes.plan"
local surgery = require "govsh.tools.surgery"
local system = require "govsh.base.system"
local verdict = require "govsh.compare.verdict"
local versions = require "govsh.graph.versions"

local earlier = {}

---@class Source An earlier version that takes sizes which are now fixed.
---@field version Version
---@field steps Version[] Those after it.
---@field plan SizePlan Gives it the wanted sizes, as far as it has them symbolic.
---@field symbolic integer How many of the freed axes it has symbolic.

---@alias Traced table<string, {now: Value, axes: integer[]}> By an input's name then: what it is now, and each axis.

---@param traced Traced
---@param version Version
---@return Traced? before The same for the version's parent.
local function step_back(traced, version)
    local relation = (version.step or version).relation or {}
    local found = {}
    if relation.ports then return nil end
    for name, trace in pairs(traced) do
        local own = assert(version.model:value(name))
        local old = version.parent.model:value(own.id)
        old = old and old.is_input and old or version.parent.model:value(name)
        if not old or not old.is_input then return nil end
        local axes = {}
        local perm = relation.transposed and relation.transposed[name]
        for axis, now in ipairs(trace.axes) do axes[perm and perm[axis] + 1 or axis] = now end
        found[old.name] = { now = trace.now, axes = axes }
    end
    return found
end

---@param version Version
---@param traced Traced
---@param plan SizePlan
---@return Source?
local function as_source(version, traced, plan)
    local request, symbolic = {}, 0
    for name, trace in pairs(traced) do
        local shape = version.model:value(name).shape or {}
        if #shape ~= #trace.axes then return nil end
        for axis, length in ipairs(shape) do
            local wanted = plans.wanted(plan, trace.now, trace.axes[axis])
            local now = trace.now.shape[trace.axes[axis]]
            shape[axis] = math.type(length) and plans.KEEP or wanted
            if not math.type(length) and math.type(now) and wanted ~= now then symbolic = symbolic + 1 end
        end
        request[name] = #shape > 0 and shape or nil
    end
    local fits, its_plan = pcall(plans.read, version.model, request)
    return fits and { version = version, plan = its_plan, symbolic = symbolic } or nil
end

---The latest version that has the most of the freed axes symbolic.
---@param plan SizePlan For the current version.
---@return Source?
function earlier.find(plan)
    local way, best = versions.way_to(), nil
    local traced = {} ---@type Traced?
    for _, input in ipairs(inputs.of(way[#way].model)) do
        traced[input.name] = { now = input, axes = lists.range(1, (input.rank or 0) + 1) }
    end
    for at = #way, 2, -1 do
        traced = traced and step_back(traced, way[at])
        local source = traced and as_source(way[at - 1], traced, plan)
        if source and source.symbolic > (best and best.symbolic or 0) then
            best = source
            source.steps = table.move(way, at, #way, 1, {})
        end
    end
    return best
end

---@param source Source
---@return Model model The source at the wanted sizes.
function earlier.resized(source)
    local model = source.version.model:fork()
    plans.declare(model, source.plan)
    surgery.mend_types(model, true)
    return model:snapshot()
end

---What the source's own sizes rest on: it may have got them from a `dim` that could not be checked.
---@param source Source
---@return Verdict?
function earlier.doubt(source)
    for _, version in ipairs(versions.way_to(source.version)) do
        local result = version.relation and version.relation.freed and version.verdict
        if result and (not result.ok or result.verdict == "unchecked") then
            return verdict.undecided(("the sizes of %s were freed unchecked"):format(version.name))
        end
    end
end

---@param version Version
local function keeps_results(version)
    local step = version.step or version
    local relation = step.relation or {}
    return not (step.forced or step.verdict.verdict == "approximate" or relation.types or relation.transposed)
end

---@param source Source
---@return boolean keeps Whether the source is to give the results that the current version gives.
function earlier.is_reference(source)
    return #lists.filter(source.steps, keeps_results) == #source.steps
end

---The steps to make again, one for each call; none that only set sizes.
---@param source Source
---@return Version[]?
local function repeatable(source)
    local steps, last = {}, nil
    for _, version in ipairs(source.steps) do
        local relation = version.relation or {}
        if version.step or not version.call or last and last.call == version.call then return nil end
        if not relation.sizes or relation.transposed then table.insert(steps, version) end
        last = version
    end
    return steps
end

---@param step Step
---@param version Version
---@param rerun fun(call: govsh.Call)
---@return SizeCheck? check Absent if the step cannot be made at the new sizes.
local function make_again(step, version, rerun)
    local from, step_options = step.model:snapshot(), step.options
    step.relation = nil
    local ok, raised = pcall(rerun, version.call)
    step.options = step_options
    if not ok and system.interrupted() then error(raised, 0) end
    local to = step.model:snapshot()
    if not ok or to:change_counts(from).empty and not keeps_results(version) then return nil end
    local relation = step.relation or version.relation or {}
    local given = version.call.options
    return function(options)
        if version.forced then return verdict.undecided(("%s was forced"):format(version.name)) end
        local own = { rtol = given.rtol or options.rtol, atol = given.atol or options.atol, relation = relation }
        return (relation.part or guard.check)(from, to, own)
    end
end

---Makes the draft the source at the wanted sizes, with the later steps made again; or else leaves it as it is.
---@param step Step
---@param source Source
---@param rerun fun(call: govsh.Call)
---@return SizeCheck[]? checks
---@return string[] commands
function earlier.redo(step, source, rerun)
    local steps = repeatable(source)
    local start = step:savepoint()
    local checks = {}
    local commands = {}
    if not steps then return nil, {} end
    local resized = earlier.resized(source)
    for _, fault in ipairs(require("govsh.core.infer").check(resized, source.version.model)) do
        if not fault.unchecked then surgery.refuse("the graph contradicts those sizes: %s", fault.message) end
    end
    step.model:restore(resized)
    for index, version in ipairs(steps) do
        checks[index] = make_again(step, version, rerun)
        commands[index] = version.call.name
        if not checks[index] then
            step:restore(start)
            return nil, {}
        end
    end
    return checks, commands
end

return earlier
