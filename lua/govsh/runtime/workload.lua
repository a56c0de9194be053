-- Inputs to time a model on. Trials take small sizes, at which a runtime's overhead is all that would be seen.

local compare = require "govsh.compare"
local inputs = require "govsh.compare.inputs"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local workload = {}

local USUAL_LENGTH = 64

---Sizes that the user has not settled: 1 on a first axis, and else a usual length.
---@param model Model
---@param given table<string, Datum>
---@return table<string, integer>
local function usual_sizes(model, given)
    local sizes, settled = {}, {}
    for _, input in ipairs(inputs.of(model)) do
        local spec = inputs.spec(input)
        for axis, size in ipairs(input.shape or {}) do
            settled[size] = settled[size] or given[input.name] or spec and (spec.data or spec.shape)
            if type(size) == "string" and size:find "^[%a_][%w_.]*$" then
                sizes[size] = axis == 1 and 1 or sizes[size] or USUAL_LENGTH
            end
        end
    end
    for name in pairs(sizes) do sizes[name] = not settled[name] and sizes[name] or nil end
    for name, size in pairs(inputs.sizes()) do sizes[name] = size end
    return sizes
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
        if type(datum) == "userdata" and port.before.dtype then datum = datum:cast(port.before.dtype) end
        if datum then shared[port.before.name] = datum end
    end
    require("govsh.core.eval").check_feeds(first.model, shared)
    return { inputs.make(first.model, { given = shared }).data, made.data }, made
end

return workload
