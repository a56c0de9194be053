-- Inputs to time a model on. Trials take small sizes, at which a runtime's overhead is all that would be seen.

local compare = require "govsh.compare"
local inputs = require "govsh.compare.inputs"
local size = require "govsh.core.size"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local workload = {}

local USUAL_LENGTH, CACHE_LENGTH = 64, 256

---A decoder gives back a cache that is longer by its new tokens, and spends most of its time on one token at a time.
---@param model Model
---@param sizes table<string, integer>
---@return table<string, integer>? step The lengths of the cache and of the new tokens, if it is such a model.
local function decoding_step(model, sizes)
    for _, input in ipairs(inputs.of(model)) do
        local past = (input.rank or 0) >= 3 and input.shape[input.rank - 1]
        for _, output in ipairs(sizes[past] and model.outputs or {}) do
            local grown = output.rank == input.rank and output.shape[output.rank - 1]
            local recent = grown and grown ~= past and size.sub(grown, past --[[@as Size]])
            if sizes[recent] then return { [past] = CACHE_LENGTH, [recent] = 1 } end
        end
    end
end

---Sizes that the user has not settled: 1 on a first axis, and else a usual length.
---@param model Model
---@param given table<string, Datum>
---@return table<string, integer>
local function usual_sizes(model, given)
    local sizes, settled = {}, {}
    for _, input in ipairs(inputs.of(model)) do
        local spec = inputs.spec(input)
        for axis, name in ipairs(input.shape or {}) do
            settled[name] = settled[name] or given[input.name] or spec and (spec.data or spec.shape)
            if size.label(name) then sizes[name] = axis == 1 and 1 or sizes[name] or USUAL_LENGTH end
        end
    end
    local step, chosen = decoding_step(model, sizes), {}
    for name, length in pairs(sizes) do
        -- A decoder's other lengths, such as its mask's, must follow from those two.
        if step then length = step[name] or length == 1 and 1 end
        chosen[size.label(name)] = not settled[name] and length or nil
    end
    for name, length in pairs(inputs.sizes()) do chosen[name] = length end
    return chosen
end

---@param model Model
---@param given table<string, Datum>
---@return govsh.MadeInputs? made Absent if the model does not run at the usual sizes.
local function at_usual_sizes(model, given)
    local fixed = state.fixed.sizes
    state.fixed.sizes = usual_sizes(model, given)
    local ok, made = pcall(inputs.make, model, { given = given })
    state.fixed.sizes = fixed
    if not ok and system.interrupted() then error(made, 0) end
    if not ok or not made.made_up[1] then return ok and made or nil end
    local options = { partial = true, discard = true }
    local _, failure = require("govsh.core.eval").values(model, made.data, model.outputs, options)
    return (not failure or failure.kind == "unsupported") and made or nil
end

---@param model Model
---@param given? table<string, Datum>
---@return govsh.MadeInputs
function workload.make(model, given)
    return at_usual_sizes(model, given or {}) or inputs.make(model, { given = given })
end

---The same data for the first side as for the last, as far as their inputs correspond.
---@param sides govsh.Side[]
---@param path? string Of real inputs.
---@return table<string, Datum>[] feeds For each side.
---@return govsh.MadeInputs made
function workload.of(sides, path)
    local first, last = sides[1], sides[#sides]
    local made = workload.make(last.model, compare.read_inputs({ inputs = path }, last.model).given)
    if first == last then return { made.data }, made end
    local plan, shared = compare.plan(first.model, last.model, compare.options(first, last, {})), {}
    for _, port in ipairs(plan.inputs) do
        local datum = port.before and port.after and made.data[port.after.name]
        if type(datum) == "userdata" and port.before.dtype then
            datum = (datum --[[@as Tensor]]):cast(port.before.dtype)
        end
        if datum then shared[port.before.name] = datum end
    end
    require("govsh.core.eval").check_feeds(first.model, shared)
    return { inputs.make(first.model, { given = shared }).data, made.data }, made
end

return workload
