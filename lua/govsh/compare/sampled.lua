-- Checks on samples, and the figures of an approximation.
-- Samples add to the proofs and trials of an exact check. A tolerance speaks of ordinary inputs, so there they take the
-- place of made-up ones.

local compare = require "govsh.compare"
local core = require "govsh.core.compare"
local eval = require "govsh.core.eval"
local fidelity = require "govsh.compare.fidelity"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local samples = require "govsh.compare.samples"
local tensor = require "govsh.core.tensor"
local verdict = require "govsh.compare.verdict"

local sampled = {}

local MOST_MADE_UP = 3

---@class Verdict
---@field fidelity? govsh.Fidelity Of an approximation; on the samples, or else on made-up inputs.
---@field sample_count? integer How many samples were run.

---@class govsh.CompareOptions
---@field samples? govsh.Samples By default those that `input` has.
---@field snr? number Accept any error that keeps this signal-to-noise ratio, in dB.
---@field observe? fun(plan: govsh.Plan, expected: Datum[], found: Datum[]) Is told of a runtime's results.

---@class govsh.Pairing Two models, and how they are checked.
---@field before Model
---@field after Model
---@field options govsh.CompareOptions
---@field check? fun(options: govsh.CompareOptions): Verdict
---@field is_elsewhere? boolean The check runs them in a runtime.
---@field trusts_proof? boolean What is proved for any input need not run.

---@param options govsh.CompareOptions
---@param changes table
---@return govsh.CompareOptions
local function with(options, changes)
    return setmetatable(changes, { __index = options })
end

---@param options govsh.CompareOptions
---@return govsh.Samples? set None where one input is asked for.
function sampled.set(options)
    return not options.given and not options.trial and (options.samples or samples.fixed()) or nil
end

---@param options govsh.CompareOptions
---@return boolean
local function is_tolerant(options)
    local is_approximate = options.snr or options.relation and options.relation.approximate
    return (is_approximate or (options.rtol or 0) > 0 or (options.atol or 0) > 0) and true or false
end

---@param pairing govsh.Pairing
---@param set govsh.Samples
---@param index integer
---@return govsh.CompareOptions? options Absent if that sample does not suit both models.
local function on_sample(pairing, set, index)
    local old, new = set:try(index, pairing.before), set:try(index, pairing.after)
    local is_converted = pairing.options.relation and pairing.options.relation.types
    return old and new and with(pairing.options, { given = is_converted and old or new, trials = 1 })
end

---@param plan govsh.Plan
---@param side "before"|"after"
---@param model Model
---@return Datum[]? results Absent if it fails.
local function run_side(plan, side, model)
    local feeds, wanted = {}, {}
    for _, port in ipairs(plan.inputs) do
        local value, datum = port[side], port.data
        if value and value.dtype and type(datum) == "userdata" then
            ---@cast datum Tensor
            datum = value.dtype == datum.dtype and datum or datum:cast(value.dtype)
        end
        if value then feeds[value] = datum end
    end
    for index, port in ipairs(plan.outputs) do wanted[index] = port[side] end
    local results, failure = eval.values(model, feeds, wanted, { seed = plan.seed, partial = true })
    return not failure and results --[[@as Datum[] ]] or nil
end

---@class govsh.Tally
---@field meter? govsh.Meter
---@field count integer
---@field least? number The ratio of the worst output, on the last input.

---@param tally govsh.Tally
---@param plan govsh.Plan
---@param expected Datum[]
---@param found Datum[]
---@return Agreement[] sums Of this input alone.
local function measure(tally, plan, expected, found)
    local values = {}
    for index, port in ipairs(plan.outputs) do values[index] = port.before end
    tally.meter = tally.meter or fidelity.meter(values)
    local all = tally.meter:add(expected, found)
    tally.least = math.huge
    for _, sums in ipairs(all) do tally.least = math.min(tally.least, fidelity.snr(sums)) end
    return all
end

---Whether no look at the noise is needed.
---@param plan govsh.Plan
---@param all Agreement[]
---@return "identical"|"approximate"|nil
local function plain_verdict(plan, all)
    local kind = "identical"
    for index, sums in ipairs(all) do
        local dtype = plan.outputs[index].before.dtype
        local is_float = dtype and tensor.dtype(dtype).kind == "float"
        local is_within = sums.worst <= (plan.atol or 0) + (plan.rtol or 0) * sums.largest
        if sums.lost > 0 or sums.signal == 0 or not (plan.approximate or is_float and is_within) then return nil end
        if sums.equal < sums.count then kind = "approximate" end
    end
    return kind
end

---@param pairing govsh.Pairing
---@param options govsh.CompareOptions
---@param tally govsh.Tally
---@param wants "figures"|"verdict"|"both"
---@return Verdict?
local function run_sample(pairing, options, tally, wants)
    local function observe(...) measure(tally, ...) end
    if pairing.is_elsewhere then return pairing.check(with(options, { observe = observe })) end
    local plan = compare.plan(pairing.before, pairing.after, options)
    local expected = wants ~= "verdict" and run_side(plan, "before", pairing.before)
    local found = expected and run_side(plan, "after", pairing.after)
    local kind = expected and found and plain_verdict(plan, measure(tally, plan, expected, found))
    if wants == "figures" then return nil end
    if kind then return { verdict = kind, ok = true, summary = kind } end
    return verdict.of_answer(core.outputs(pairing.before, pairing.after, plan))
end

---@param result Verdict
---@param place string
---@return Verdict result
local function found_on(result, place)
    if result.counterexample and not result.counterexample.region then result.counterexample.sample = place end
    return result
end

---Once one sample differs, the rest are only measured.
---@param pairing govsh.Pairing
---@param set govsh.Samples
---@param result Verdict So far.
---@return Verdict
local function run_samples(pairing, set, result)
    local tally, kind = { count = 0 }, result.verdict
    local wants = is_tolerant(pairing.options) and "both" or "verdict"
    for index = 1, set.count do
        message.sample_progress("checking", index, set.count)
        local options, is_different = on_sample(pairing, set, index), result.verdict == "different"
        local own = options and run_sample(pairing, options, tally, is_different and "figures" or wants)
        if options and (is_different or own and own.verdict ~= "undecided") then tally.count = tally.count + 1 end
        if options and own and own.verdict == "different" and not is_different then
            -- The whole check also finds the node at fault.
            local located = pairing.check(options)
            result = found_on(located.verdict == "different" and located or own, set:place(index))
            if wants == "verdict" then return pairing.trusts_proof and result or run_samples(pairing, set, result) end
        elseif own and own.ok then
            kind = verdict.worse(kind, own.verdict)
        end
    end
    result.sample_count = tally.count
    result.fidelity = tally.meter and tally.meter:figures()
    if kind == "same" and pairing.options.snr and not result.proved then kind = "approximate" end
    if result.ok then verdict.add_samples(result, kind, is_tolerant(pairing.options)) end
    return result
end

---@param pairing govsh.Pairing
---@param tally govsh.Tally
---@param trial integer
---@return boolean is_made_up
local function run_made_up(pairing, tally, trial)
    local plan = compare.plan(pairing.before, pairing.after, pairing.options)
    local ports = lists.filter(plan.inputs, function(port) return port.before end)
    local request = { inputs = ports, outputs = plan.outputs, seed = plan.seed, sizes = plan.sizes, trial = trial }
    local is_made_up = false
    for index, datum in pairs((require("govsh.core.inputs").make(pairing.before, request))) do
        is_made_up = is_made_up or not ports[index].data
        ports[index].data = datum
    end
    local expected = run_side(plan, "before", pairing.before)
    local found = expected and run_side(plan, "after", pairing.after)
    if expected and found then measure(tally, plan, expected, found) end
    return is_made_up
end

---The first input is the plainest, and may happen to be computed exactly or to lie at the edge of a domain.
---@param pairing govsh.Pairing
---@return govsh.Fidelity? figures Absent if no input gave any.
local function measure_made_up(pairing)
    for trial = 1, MOST_MADE_UP do
        local tally = { count = 0 }
        local is_made_up = run_made_up(pairing, tally, trial)
        local figures = tally.meter and tally.meter:figures()
        if figures then figures.made_up = is_made_up end
        if not is_made_up or figures and math.abs(figures.snr) < math.huge then return figures end
        if trial == MOST_MADE_UP and pairing.options.snr then return figures end
    end
    return nil
end

---What is undecided because a difference was never reached stays so.
---@param result Verdict
local function lacks_real_inputs(result)
    return result.verdict == "undecided" and (result.trials == 0 or result.reason:find "in every trial" ~= nil)
end

---@param pairing govsh.Pairing
---@return govsh.Samples? set
---@return integer? first The first of them that suits both models.
local function suitable(pairing)
    local options = pairing.options
    local set = sampled.set(options)
    if not set or options.relation and options.relation.check then return nil end
    local plan = compare.plan(pairing.before, pairing.after, options)
    if plan.differences[1] or plan.lost[1] or not plan.outputs[1] then return nil end
    for index = 1, set.count do
        if on_sample(pairing, set, index) then return set, index end
    end
    return nil
end

---@param pairing govsh.Pairing
---@param set govsh.Samples
---@param first integer
---@return Verdict
local function with_samples(pairing, set, first)
    local result = not is_tolerant(pairing.options) and pairing.check(pairing.options)
    if not result or lacks_real_inputs(result) then
        result = found_on(pairing.check(assert(on_sample(pairing, set, first))), set:place(first))
        if result.ok and not result.proved then result.trials = 0 end
    end
    if pairing.trusts_proof and (result.proved and not result.limited or result.verdict == "different") then
        return result
    end
    return run_samples(pairing, set, result)
end

---@param result Verdict
---@param snr? number
---@return Verdict
local function held_to(result, snr)
    if not snr or not result.ok or result.proved or result.verdict == "identical" then return result end
    local figures = result.fidelity
    if not figures then return verdict.undecided "the signal-to-noise ratio could not be measured; give samples" end
    if figures.snr >= snr then
        result.summary = ("keeps %g dB: %s"):format(snr, result.summary)
        return result
    end
    local worst = lists.filter(figures.outputs, function(output) return output.snr == figures.snr end)[1]
    local reason = ('"%s" keeps %.1f dB of the %g that were asked for'):format(worst.name, worst.snr, snr)
    local refusal = verdict.different(reason)
    refusal.value, refusal.fidelity, refusal.sample_count = worst.name, figures, result.sample_count
    return refusal
end

---@param pairing govsh.Pairing
---@return Verdict
function sampled.check(pairing)
    local set, first = suitable(pairing)
    if set and first then return held_to(with_samples(pairing, set, first), pairing.options.snr) end
    local options, tally = pairing.options, { count = 0 }
    local function observe(...) measure(tally, ...) end
    local result = pairing.check(pairing.is_elsewhere and with(options, { observe = observe }) or options)
    local is_measured = result.verdict == "approximate" or result.verdict == "same" and options.snr
    if is_measured and tally.meter then
        result.fidelity = tally.meter:figures()
        result.fidelity.made_up = not options.given
    elseif is_measured and not (options.relation or {}).check then
        result.fidelity = measure_made_up(pairing)
    end
    if result.fidelity then
        local origin = result.fidelity.made_up and " on made-up inputs" or ""
        result.summary = ("%s, %s%s"):format(result.summary, fidelity.text(result.fidelity), origin)
    end
    return held_to(result, pairing.options.snr)
end

---Only measures, on the inputs that a check would report on.
---@param before Model
---@param after Model
---@param options govsh.CompareOptions
---@param most? integer Of the samples.
---@return number snr In dB; -inf if a model fails.
---@return number[] ratios That of each input alone.
function sampled.snr(before, after, options, most)
    local pairing = { before = before, after = after, options = options }
    local set, tally, ratios = sampled.set(options), { count = 0 }, {}
    for index = 1, set and math.min(set.count, most or set.count) or 0 do
        ---@cast set -nil
        message.sample_progress("measuring", index, set.count)
        local own = on_sample(pairing, set, index)
        tally.least = nil
        if own then run_sample(pairing, own, tally, "figures") end
        ratios[#ratios + 1] = tally.least
    end
    local figures = tally.meter and tally.meter:figures() or not set and measure_made_up(pairing)
    local snr = figures and figures.snr or -math.huge
    return snr, set and ratios or { snr }
end

---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@param elsewhere? fun(first: govsh.Side, second: govsh.Side, options: table): Verdict A runtime's check.
---@return Verdict
function sampled.verify(first, second, options, elsewhere)
    return sampled.check {
        before = first.model, after = second.model, options = compare.options(first, second, options),
        is_elsewhere = elsewhere ~= nil,
        check = function(own)
            local plain = with(options, { given = own.given, trials = own.trials, observe = own.observe })
            return (elsewhere or compare.verify)(first, second, plain)
        end,
    }
end

---@param result Verdict
---@param options govsh.CompareOptions
function sampled.warn_of_unjudged(result, options)
    local set = sampled.set(options)
    local left = set and set.count - (result.sample_count or 0) or 0
    if set and result.ok and left > 0 then
        message.warn("%d of %s could not be judged on both models", left, format.plural(set.count, "sample"))
    end
end

---Looks for a difference on the samples first, since made-up inputs may show another one than users see.
---@param model Model
---@param options govsh.CompareOptions
---@param find fun(options: table): Verdict
---@return Verdict
function sampled.first_difference(model, options, find)
    local set, count = sampled.set(options), 0
    for index = 1, set and set.count or 0 do
        ---@cast set -nil
        message.sample_progress("comparing", index, set.count)
        local given = set:try(index, model)
        local result = given and find(with(options, { given = given, trials = 1 }))
        if result and result.verdict == "different" then return found_on(result, set:place(index)) end
        if result and result.ok then count = count + 1 end
    end
    local result = find(options)
    result.sample_count = set and count
    if count > 0 and result.ok then result.summary = result.summary .. ", and on " .. format.plural(count, "sample") end
    return result
end

return sampled
