-- Frees sizes where no earlier version helps: tells a batch from a length, has the graph mended, and tries the result.

local core = require "govsh.core.surgery"
local format = require "govsh.base.format"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local padding = require "govsh.tools.sizes.padding"
local plans = require "govsh.tools.sizes.plan"
local ports = require "govsh.tools.surgery.ports"
local probes = require "govsh.tools.sizes.probes"
local samples = require "govsh.tools.sizes.samples"
local size = require "govsh.core.size"
local surgery = require "govsh.tools.surgery"
local unpin = require "govsh.tools.sizes.unpin"
local verdict = require "govsh.compare.verdict"

local free = {}

local BATCH_NAMES = { "batch", "^bs$" }
local LIKELY_BATCH_NAMES = { "^[nb]$" }
local LENGTH_NAMES = { "seq", "len", "time", "step", "frame", "token", "past", "height", "width", "^[hwlst]$" }

---@class Freeing
---@field sizes FreedSize[]
---@field mended integer
---@field assumed string[]
---@field checks SizeCheck[] Of the new sizes.

local function is_named(item, patterns)
    local name = tostring(item.target):lower()
    return lists.filter(patterns, function(pattern) return name:find(pattern) end)[1] ~= nil
end

---Whether no earlier axis of the input could be the batch.
local function comes_first(at)
    for axis = 1, at.axis - 1 do
        local length = at.input.shape[axis]
        if length == 1 or not math.type(length) then return false end
    end
    return true
end

---@param item FreedSize
local function may_be_batch(item)
    if item.old == 0 or is_named(item, LENGTH_NAMES) and not is_named(item, BATCH_NAMES) then return false end
    local seen = {}
    for _, at in ipairs(item.axes) do
        if seen[at.input.id] then return false end
        seen[at.input.id] = true
    end
    if is_named(item, BATCH_NAMES) then return true end
    local may_follow = item.old == 1 or is_named(item, LIKELY_BATCH_NAMES)
    return lists.filter(item.axes, function(at) return at.axis == 1 or may_follow and comes_first(at) end)[1] ~= nil
end

---An input that has the size by name already is pinned for the time being, and freed with the others.
local function add_companions(draft, plan, item)
    local pinned, first = {}, item.axes[1]
    for _, input in ipairs(inputs.of(draft)) do
        for axis, length in ipairs(input.shape or {}) do
            local is_alike = not math.type(item.target) or axis == 1 and first.axis == 1
            if is_alike and plans.is_name(length) and plans.wanted(plan, input, axis) == item.target then
                pinned[length] = item.old
                table.insert(item.axes, { input = input, axis = axis })
            end
        end
    end
    core.substitute_sizes(draft, pinned)
end

---The plainest size of which an axis is to be the same multiple as it is now, as batch * heads is of the batch.
---@return {old: integer, target: Size}
local function unit_of(at, plan)
    local unit = at
    for _, other in ipairs(not math.type(at.target) and plan.freed or {}) do
        local divides = 0 < other.old and other.old < unit.old and at.old % other.old == 0
        if divides and size.mul(other.target, at.old // other.old) == at.target then unit = other end
    end
    return unit
end

---@param draft Model
---@param plan SizePlan
---@return FreedSize[]
local function group(draft, plan)
    local items = {}
    local by_key = {}
    local taken = ports.dimensions(lists.joined(draft.inputs, draft.outputs))
    for _, at in ipairs(plan.freed) do
        local unit = unit_of(at, plan)
        local key = unit.old .. " " .. unit.target
        local times = unit ~= at and at.old // unit.old or nil
        if not by_key[key] then
            local symbol = "freed" .. #items
            while taken[symbol] do symbol = symbol .. "_" end
            by_key[key] = { symbol = symbol, old = unit.old, target = unit.target, axes = {} }
            table.insert(items, by_key[key])
        end
        table.insert(by_key[key].axes, { input = draft:value(at.input), axis = at.axis, times = times })
    end
    for _, item in ipairs(items) do
        if may_be_batch(item) then add_companions(draft, plan, item) end
    end
    return items
end

---@param freed FreedSize[]
---@return string goal Such as "make N symbolic" or "change 15 to 31".
local function goal_of(freed)
    local names, changes = {}, {}
    for _, item in ipairs(freed) do
        local is_number = math.type(item.target)
        table.insert(is_number and changes or names, is_number and item.old .. " to " .. item.target or item.target)
    end
    local parts = { names[1] and ("make %s symbolic"):format(format.list(names)) }
    parts[#parts + 1] = changes[1] and "change " .. format.list(changes)
    return table.concat(parts, " and ")
end

---@return any result
---@return Obstacle?
local function attempt(body, ...)
    local ok, result = pcall(body, ...)
    if ok then return result end
    if type(result) ~= "table" or result.status or not result.message then error(result, 0) end
    return nil, result
end

---@param freed FreedSize[]
---@param obstacle Obstacle
---@param all FreedSize[] With those that were freed before, whose symbols the message may hold.
local function refuse(freed, obstacle, all)
    local targets = {}
    for _, item in ipairs(all) do targets[item.symbol] = item.target end
    surgery.refuse("cannot %s: %s", goal_of(freed), (obstacle.message:gsub("[%w_]+", targets)))
end

local function probe_text(freed, probe)
    local parts = {}
    for index, item in ipairs(freed) do
        local length = probe[item.symbol]
        parts[index] = plans.is_name(item.target) and ("%s=%d"):format(item.target, length)
            or ("%d in place of %d"):format(length, item.old)
    end
    return format.list(parts)
end

---@return OtherSizes probe Other sizes that the graph does not contradict.
local function fitting_probe(unpinned, freed)
    local first
    for _, probe in ipairs(probes.candidates(freed)) do
        local fault = probes.contradiction(unpinned, freed, probe)
        if not fault then return probe end
        first = first or ("with %s, %s"):format(probe_text(freed, probe), fault)
    end
    error({ message = first }, 0)
end

---@param outcome Freeing
---@param unpinned Unpinned
---@param check fun(): Verdict It raises an Obstacle.
---@param now boolean
local function note(outcome, unpinned, check, now)
    local known = now and check()
    outcome.mended = outcome.mended + #unpinned.mended
    outcome.assumed = lists.joined(outcome.assumed, unpinned.job.assumed)
    table.insert(outcome.checks, function()
        if known then return known end
        local result, obstacle = attempt(check)
        return result or verdict.different(assert(obstacle).message)
    end)
end

local function free_batch(step, item, outcome)
    local unpinned = unpin.run(step.model, { item }, true)
    fitting_probe(unpinned, { item })
    note(outcome, unpinned, function() return samples.check(unpinned, item) end, step.checked)
end

---A length of 0 or 1 takes with it all that an optimizer finds idle there: a causal mask, a Concat, a Transpose.
local function refuse_vanished(unpinned, freed)
    local job = unpinned.job --[[@as LengthMending]]
    for _, item in ipairs(freed) do
        local node = unpinned.mended[1] or job.combining or item.old == 0 and unpinned.after.graph.nodes[1]
        if item.old <= 1 and node and (unpinned.mended[1] or not job.reads_size) then
            job:refuse(node, "is made for a size of %d, which does not tell what it should do at another", item.old)
        end
    end
end

---Nothing in the graph can settle this doubt, so the user may, by doing without the check.
local function refuse_same_padding(job, is_checked)
    local node, old = padding.first_in_doubt(job)
    if not node then return end
    if not is_checked then return job:assume(node, "pads alike at any size") end
    job:refuse(node, 'pads a size of %s as "same" does, which may hold only for sizes that leave the same remainders; '
        .. "after `set verify=off` the padding is taken as fixed", old)
end

local function free_lengths(step, freed, outcome)
    local unpinned = unpin.run(step.model, freed, false)
    refuse_vanished(unpinned, freed)
    refuse_same_padding(unpinned.job, step.checked)
    local probe = fitting_probe(unpinned, freed)
    note(outcome, unpinned, function()
        local failure = probes.failure(probes.pinned(unpinned, freed, probe))
        local sizes = probe_text(freed, probe)
        if failure and failure.kind == "invalid" and not probes.failure(unpinned.job.before) then
            error({ message = ("with %s, %s"):format(sizes, failure.message) }, 0)
        end
        if failure then return verdict.undecided("at the new sizes, " .. probes.unchecked_part(failure)) end
        return verdict.undecided(("it runs with %s, but its results there are unchecked: no version has such sizes")
            :format(sizes))
    end, step.checked)
end

---Leaves each freed size under its symbol. A refusal names the node in the way.
---@param step Step
---@param plan SizePlan
---@return Freeing
function free.run(step, plan)
    local outcome = { sizes = group(step.model, plan), mended = 0, assumed = {}, checks = {} }
    local lengths = {}
    local batches = lists.filter(outcome.sizes, may_be_batch)
    for _, item in ipairs(outcome.sizes) do
        local start, is_batch = step:savepoint(), lists.position(batches, item)
        local obstacle = is_batch and select(2, attempt(free_batch, step, item, outcome))
        -- Where the old graph already combines the entries along an axis, they are no samples.
        local is_length = obstacle and obstacle.mixes and item.old > 1 and not is_named(item, BATCH_NAMES)
        if obstacle and not is_length then refuse({ item }, obstacle, outcome.sizes) end
        if is_length then step:restore(start) end
        if is_length or not is_batch then table.insert(lengths, item) end
    end
    local obstacle = lengths[1] and select(2, attempt(free_lengths, step, lengths, outcome))
    if obstacle then refuse(lengths, obstacle, outcome.sizes) end
    return outcome
end

---Where a size became another number, what was added to compute from it becomes a constant.
---@param draft Model
---@param before Model
function free.fold_numbers(draft, before)
    for _, node in ipairs(draft:changes(before).added) do
        local value = node.exists and #node.outputs == 1 and node.outputs[1]
        local elements = value and not value.is_constant and not value.is_output and value.elements
        if value and elements and #lists.filter(elements, math.type) == #elements and size.product(value.shape) > 0 then
            draft:because("dim", { node })
            local numbers = require("govsh.core.tensor").new(lists.copy(elements), value.dtype, value.shape)
            draft:replace(value, draft:add_constant(numbers, value.name, node.graph))
        end
    end
end

return free
