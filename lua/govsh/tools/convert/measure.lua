-- Finds the nodes that a narrower type would harm, by running the model and trying each node in that type.

local eval = require "govsh.core.eval"
local inputs = require "govsh.compare.inputs"
local limits = require "govsh.tools.convert.limits"
local message = require "govsh.base.message"
local ranges = require "govsh.tools.ranges"
local settings = require "govsh.base.settings"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local measure = {}

local MADE_UP_RUNS = 3
-- A cancellation shows as well when only the other operand is rounded, which saves two copies of a large weight.
local MOST_ROUNDED_WEIGHTS = 4096

---@class HazardRun What a run looks for.
---@field headroom? number An overflow, if values grew by this factor.
---@field underflows? boolean
---@field tries? boolean A loss of precision.

---@class Stress: HazardRun
---@field scale number
---@field offset number

-- Nothing says how large an input without a range is, until a layer's weights give it a scale. So the nodes before any
-- layer also get inputs that are large, that share a large offset, and that are nearly equal.
---@type Stress[]
local STRESSES = {
    { scale = 32, offset = 0, headroom = 1, tries = true },
    { scale = 1, offset = 1000, tries = true },
    { scale = 1 / 64, offset = 0, headroom = limits.HEADROOM },
}

---@class Measuring: HazardSurvey
---@field run HazardRun
---@field magnitudes table<Value, number> In this run, and of constants in any.
---@field feared table<Value, number> What a value would come to if its node's input grew.
---@field raw? table<Node, true> Under stress, the nodes before any layer.

---@param survey Measuring
---@param value Value
---@param datum Datum
---@return number
local function magnitude(survey, value, datum)
    local known = survey.magnitudes[value]
    -- A value in a loop differs from one turn to the next.
    if known and (value.is_constant or value.graph.role == "main") then return known end
    known = value.is_constant and value.weight and ranges.magnitude(survey.found:of(value))
        or statistics.magnitude(datum)
    survey.magnitudes[value] = known
    return known
end

---@param survey Measuring
---@param value Value
---@param datum Datum
---@return string?
local function range_problem(survey, value, datum)
    local run, narrow = survey.run, survey.narrow
    local largest = magnitude(survey, value, datum)
    local feared = math.max(largest * (run.headroom or 0), survey.feared[value] or 0)
    if feared > narrow.highest and math.max(largest, ranges.magnitude(survey.found:of(value))) > narrow.highest then
        return "overflow"
    end
    return run.underflows and largest > 0 and largest < narrow.smallest and "underflow" or nil
end

---An exponential or a power outgrows its input, so the headroom is given to that.
---@param survey Measuring
---@param step EvalStep
local function fear_growth(survey, step)
    local node, data = step.node, {}
    local traits = node.traits
    local is_linear = traits.exact or traits.adds or traits.casts
        or traits.multiplies and node.inputs[1] ~= node.inputs[2]
    local divides = traits.has_pole and node:role(2) ~= "exponent"
    if not traits.elementwise or is_linear or divides or not limits.is_varying_float(node.inputs[1]) then return end
    local figures = statistics.of(step.inputs[1] --[[@as Tensor]])
    if not figures.min then return end
    for port, input in ipairs(node.inputs) do
        local ends = { figures.min * limits.HEADROOM, figures.max * limits.HEADROOM }
        data[port] = input and input == node.inputs[1] and tensor.new(ends, input.dtype) or step.inputs[port]
        if input and input ~= node.inputs[1] and (data[port] --[[@as Tensor]]).count ~= 1 then return end
    end
    local result = limits.apply(node, data)
    if not result then return end
    survey.feared[node.outputs[1]] = statistics.of(result).infinite > 0 and math.huge or statistics.magnitude(result)
end

---@param survey Measuring
---@param step EvalStep
---@param ports table<integer, boolean>
---@return boolean
local function loses_too_much(survey, step, ports)
    local node, rounded, exact = step.node, {}, step.outputs[1] --[[@as Tensor?]]
    local traits = node.traits
    local keeps_digits = traits.exact and not traits.steps or traits.elementwise and traits.multiplies
    if traits.random or keeps_digits or not next(ports) then return false end
    if not exact or tensor.dtype(exact.dtype).kind ~= "float" then return false end
    local operands = node.inputs
    for port, data in ipairs(step.inputs) do
        local wide = ports[port] and data --[[@as Tensor?]]
        local is_large = wide and wide.count > MOST_ROUNDED_WEIGHTS and assert(operands[port]).is_constant
        rounded[port] = wide and not is_large and wide:cast(survey.narrow.target):cast(wide.dtype) or data
    end
    local result = limits.apply(node, rounded)
    if not result or result.count ~= exact.count then return not result end
    local sums = statistics.agreement(exact, result)
    if not survey.raw and sums.signal > 0 then
        survey.noise[node.id] = math.max(survey.noise[node.id] or 0, sums.noise / sums.signal)
    end
    return sums.worst > survey.narrow.tolerance * sums.largest
        or sums.lost > 0 and statistics.of(result).infinite > statistics.of(exact).infinite
end

---The digits must be there to begin with: in the nearest nodes that round, or under stress all the way from the inputs.
---@param survey Measuring
---@param node Node
local function keep_digits(survey, node)
    local pending, seen = { node }, {}
    survey.kept[node.id] = "precision"
    while pending[1] do
        for _, input in ipairs(table.remove(pending).inputs) do
            local producer = input and input.dtype and tensor.dtype(input.dtype).kind == "float" and input.producer
            if producer and not seen[producer] then
                seen[producer] = true
                survey.kept[producer.id] = survey.kept[producer.id] or "precision"
                if producer.traits.exact or survey.raw and survey.raw[producer] then table.insert(pending, producer) end
            end
        end
    end
end

---@param survey Measuring
---@param step EvalStep
local function examine(survey, step)
    local node, kept = step.node, survey.kept
    local ins, outs = survey.ports(node)
    if not ins or kept[node.id] then return end
    local problem
    message.stage("finding ranges, at %s", node.name or node.op)
    if survey.run.underflows and survey.narrow.target == "float16" then fear_growth(survey, step) end
    for port, input in ipairs(node.inputs) do
        if input and ins[port] and not (input.is_constant and limits.is_clamped(node, port)) then
            problem = problem or range_problem(survey, input, step.inputs[port] --[[@as Datum]])
        end
    end
    for port, output in ipairs(node.outputs) do
        local datum = outs[port] and step.outputs[port]
        if output and datum then problem = problem or range_problem(survey, output, datum) end
    end
    kept[node.id] = problem
    if not problem and survey.run.tries and loses_too_much(survey, step, ins) then keep_digits(survey, node) end
end

---@param survey Measuring
---@param feeds Feeds
---@param wanted Value[]
---@param run HazardRun
---@param watch? Node[]
---@return EvalFailure?
local function observe(survey, feeds, wanted, run, watch)
    survey.run, survey.feared = run, {}
    for value in pairs(survey.magnitudes) do
        if not value.is_constant then survey.magnitudes[value] = nil end
    end
    local no_room
    local function examine_if_room(step)
        local ok, problem = pcall(examine, survey, step)
        if ok then return end
        if not tostring(problem):find "`set memory`" then error(problem, 0) end
        no_room = no_room or { message = ("%s: %s"):format(step.node, problem) }
    end
    local _, failure = eval.values(survey.model, feeds, wanted,
        { partial = true, discard = true, max_iterations = 1000, watch = watch, observe = examine_if_room })
    return failure or no_room
end

---@param survey Measuring
---@return Node[] nodes Those that compute on inputs without a range, before any layer.
---@return Value[] outputs
local function raw_nodes(survey)
    local is_raw, nodes, outputs = {}, {}, {}
    for _, input in ipairs(survey.open) do is_raw[input] = limits.is_varying_float(input) or nil end
    for _, node in ipairs(next(is_raw) and survey.model.graph.nodes or {}) do
        local sources = limits.varying_floats(node)
        local follows = sources[1] and limits.class_of(node) ~= "linear" and not node.subgraphs[1]
        for _, source in ipairs(sources) do follows = follows and is_raw[source] end
        if follows then table.insert(nodes, node) end
        -- Nor is a count or a mask that is cast to a float the result of a layer.
        for _, output in ipairs((follows or not sources[1] and node.traits.casts) and node.outputs or {}) do
            if output then is_raw[output] = true end
            outputs[#outputs + 1] = follows and output or nil
        end
    end
    return nodes, outputs
end

---@param survey Measuring
---@param feeds table<string, Datum>
local function put_under_stress(survey, feeds)
    local nodes, outputs = raw_nodes(survey)
    if not nodes[1] then return end
    survey.raw = {}
    for _, node in ipairs(nodes) do survey.raw[node] = true end
    for _, stress in ipairs(STRESSES) do
        local changed = {}
        for name, datum in pairs(feeds) do changed[name] = datum end
        for _, input in ipairs(survey.open) do
            local datum = limits.is_varying_float(input) and feeds[input.name]
            if type(datum) == "userdata" then
                ---@cast datum Tensor
                changed[input.name] = (datum:cast "float" * stress.scale + stress.offset):cast(datum.dtype)
            end
        end
        observe(survey, changed, outputs, stress, nodes)
    end
end

---@param hazards HazardSurvey Its `kept` gains what is found.
---@param samples? govsh.Samples
function measure.keep(hazards, samples)
    local survey = setmetatable({ magnitudes = {} }, { __index = hazards }) --[[@as Measuring]]
    local model, first = survey.model, nil
    for index = 1, samples and samples.count or MADE_UP_RUNS do
        if samples then message.sample_progress("finding ranges", index, samples.count) end
        local made = samples and { data = samples:read(index, model) }
            or inputs.make(model, { seed = settings.get "seed" + index - 1 })
        local tries = survey.narrow.target ~= "int32" and (index == 1 or samples ~= nil)
        local run = { headroom = limits.HEADROOM, underflows = true, tries = tries }
        local failure = observe(survey, made.data, model.outputs, run)
        first = first or made.data
        if failure then message.warn("ranges were not measured past this: %s", failure.message) end
        if failure or not samples and #made.made_up == 0 then break end
    end
    if not samples and survey.narrow.is_half then put_under_stress(survey, first) end
end

return measure
