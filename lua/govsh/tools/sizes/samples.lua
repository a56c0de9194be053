-- The check of a batch that was freed: in the new model each sample must get the result that it had in the old one.

local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local probes = require "govsh.tools.sizes.probes"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local verdict = require "govsh.compare.verdict"

local samples = {}

-- Outputs can hide a mixing, as a class label does, so some inner values are compared too.
local INNER_VALUES = 24
-- Units in the last place of a result's largest element. Beyond them, the run is repeated in double precision.
local ROUNDING, WIDENED_TOLERANCE = 64, 1e-6
local HALF_ROUNDING = 4

---@class SampledBatch One batch, as the new model takes it and as the old one does.
---@field count integer
---@field whole table<string, Datum>
---@field parts table<string, Datum>[]

---Joins the parts along an axis, and keeps the first `count` entries.
local function joined(parts, axis, count)
    local all = ops.apply("Concat", parts, { attrs = { axis = axis - 1 } })
    return ops.apply("Slice", { all, tensor.new { 0 }, tensor.new { count }, tensor.new { axis - 1 } })
end

---The first part is what `input` has fixed, where it has.
---@return SampledBatch
local function take_samples(before, freed, count, trial)
    local parts = { trial == 1 and inputs.make(before).data or probes.made_up(before, { trial = trial }) }
    local whole = {}
    for name, datum in pairs(parts[1]) do whole[name] = datum end
    for index = 2, (count + freed.old - 1) // freed.old do
        local other = probes.made_up(before, { trial = trial, seed = index, like = parts[1] })
        parts[index] = {}
        for name, datum in pairs(parts[1]) do parts[index][name] = datum end
        for _, at in ipairs(freed.axes) do parts[index][at.input.name] = other[at.input.name] end
    end
    for _, at in ipairs(freed.axes) do
        local name, each = at.input.name, {}
        for index, part in ipairs(parts) do
            part[name] = part[name] or at.input.weight
            each[index] = part[name]
        end
        whole[name] = joined(each, at.axis, count * (at.times or 1))
    end
    return { count = count, whole = whole, parts = parts }
end

---What the new model should give for a value, from what the old one gave for each part.
---@return Tensor? expected Absent if the parts' results make no batch.
local function expected_of(job, value, results, sampling, found)
    local place, first = job:place(value), results[1]
    for _, result in ipairs(results) do
        if not lists.same(result.shape, first.shape) or not place and not result:identical(first) then return nil end
    end
    if not place or first.count == 0 then return first end
    local shape, old, runs = first.shape, job.batch.old, {}
    local outer = math.type(place.outer) and place.outer
        or math.type(place.inner) and shape[place.axis] // old // place.inner
    if not outer then return found end
    outer = size.product(shape, 1, place.axis - 1) * outer
    for index, result in ipairs(results) do runs[index] = result:reshape { outer, old, first.count // outer // old } end
    shape[place.axis] = shape[place.axis] // old * sampling.count
    return joined(runs, 2, sampling.count):reshape(shape)
end

local function agree(expected, found, widened)
    if not expected or not lists.same(expected.shape, found.shape) then return false end
    local traits = assert(tensor.dtype(found.dtype))
    if expected.count == 0 or expected:identical(found) then return true end
    if traits.kind ~= "float" then return false end
    local wide = expected:cast "double":abs()
    local magnitude = ops.apply("Where", { wide:lt(math.huge), wide, tensor.new(0, "double") }):max()
    local rounding = (traits.precision < 24 and HALF_ROUNDING or ROUNDING) * 2.0 ^ -math.min(traits.precision, 24)
    local tolerance = widened and math.max(WIDENED_TOLERANCE, 2.0 ^ (1 - traits.precision)) or rounding
    return found:close(expected, { rtol = 0, atol = tolerance * magnitude })
end

local function run(model, feeds, values, widened)
    local wanted = {}
    for index, value in ipairs(values) do wanted[index] = model:value(value) end
    return eval.values(model, feeds, wanted, { partial = true, widened = widened })
end

---@class SampleResult
---@field differing? Value The first that does.
---@field failure? EvalFailure Of the new model, where the old one ran.
---@field unchecked? string

---@return SampleResult
local function compare(unpinned, values, sampling, widened)
    local olds, outcome = {}, {}
    for index, part in ipairs(sampling.parts) do
        local failure
        olds[index], failure = run(unpinned.job.before, part, values, widened)
        outcome.unchecked = outcome.unchecked or failure and probes.unchecked_part(failure)
    end
    local news, failure = run(unpinned.after, sampling.whole, values, widened)
    if failure and failure.kind == "invalid" and not outcome.unchecked then outcome.failure = failure end
    outcome.unchecked = outcome.unchecked or failure and probes.unchecked_part(failure)
    for at, value in ipairs(values) do
        local results, found = {}, news[at]
        for _, old in ipairs(olds) do results[#results + 1] = old[at] or nil end
        if type(found) == "table" then
            outcome.unchecked = outcome.unchecked or ('"%s" is no tensor, and so is unchecked'):format(value.name)
        elseif found and #results == #olds then
            local expected = expected_of(unpinned.job, value, results, sampling, found)
            if not agree(expected, found, widened) then return { differing = value } end
        end
    end
    return outcome
end

---The floats that both models compute from the samples, in running order.
local function inner_values(unpinned)
    local job, values = unpinned.job, {}
    for _, node in ipairs(unpinned.after.graph.nodes) do
        for _, output in ipairs(node.outputs) do
            local is_shared = output and job.before:value(output) and graph.is_float(output)
            values[#values + 1] = is_shared and job:place(output) and output or nil
        end
    end
    return values
end

local function some_of(values)
    local stride, chosen = #values // INNER_VALUES + 1, {}
    for at = stride, #values, stride do table.insert(chosen, values[at]) end
    return chosen
end

---Halves the values before the one that differs, which keeps few of them in memory at a time.
local function first_differing(unpinned, inner, known, sampling)
    local low = 1
    local high = (lists.position(inner, known) or #inner) + 1
    while low < high do
        local middle = (low + high) // 2
        if compare(unpinned, { inner[middle] }, sampling, true).differing then high = middle else low = middle + 1 end
    end
    return inner[low] or known
end

---A random operator draws other numbers for a batch than for its samples.
local function depends_on_seed(before, value, feeds)
    local function result(seed)
        return eval.values(before, feeds, { before:value(value) }, { partial = true, seed = seed })[1] --[[@as Tensor]]
    end
    local first, second = result(1), result(2)
    return first and second and not first:identical(second)
end

---Raises an Obstacle if a sample gets another result.
---@param unpinned Unpinned
---@param freed FreedSize
---@return Verdict
function samples.check(unpinned, freed)
    local inner = inner_values(unpinned)
    local values = lists.joined(some_of(inner), unpinned.after.outputs)
    local counts = { freed.old == 3 and 2 or 3, freed.old == 1 and 2 or 1, math.max(freed.old + 1, 5) }
    local unchecked = nil
    for trial, count in ipairs(counts) do
        local sampling = take_samples(unpinned.job.before, freed, count, trial)
        local outcome = compare(unpinned, values, sampling, false)
        if outcome.differing then outcome = compare(unpinned, values, sampling, true) end
        if outcome.failure then
            error({ message = ("in a batch of %d, %s"):format(count, outcome.failure.message) }, 0)
        end
        if outcome.differing then
            local value = first_differing(unpinned, inner, outcome.differing, sampling)
            local place = value.producer and verdict.node_text(value.producer) or ('"%s"'):format(value.name)
            if depends_on_seed(unpinned.job.before, value, sampling.parts[1]) then
                return verdict.undecided(("at the new sizes, %s is unchecked, since it is random"):format(place))
            end
            error({ message = ("%s gives a sample another result in a batch of %d"):format(place, count) }, 0)
        end
        unchecked = unchecked or outcome.unchecked
    end
    if unchecked then return verdict.undecided("at the new sizes, " .. unchecked) end
    table.sort(counts)
    local summary = ("same results (each sample as alone, in batches of %s)"):format(format.list(counts))
    return { verdict = "same", ok = true, proved = false, summary = summary, trials = #counts }
end

return samples
