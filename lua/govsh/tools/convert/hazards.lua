-- Finds the nodes that a narrower type would harm: first from their traits and ranges, and then by running them.

local convert = require "govsh.tools.convert"
local inputs = require "govsh.compare.inputs"
local limits = require "govsh.tools.convert.limits"
local lists = require "govsh.base.lists"
local measure = require "govsh.tools.convert.measure"
local poles = require "govsh.tools.convert.poles"
local ranges = require "govsh.tools.ranges"
local statistics = require "govsh.core.statistics"

local hazards = {}

local MOST_SIZES = 64

---@class HazardSurvey
---@field model Model
---@field narrow Limits
---@field found Ranges
---@field open Value[] The inputs for which no range is stated.
---@field kept table<integer, string> By node id: "overflow", "underflow", "precision", "pole" or "sizes".
---@field noise table<integer, number> By node id: the share of its result's power that rounding its inputs added.
---@field ports fun(node: Node): table<integer, boolean>?, table<integer, boolean> As `convert.ports`.

---@param node Node
---@param marked table<Value, boolean>
local function reads_any(node, marked)
    for _, input in ipairs(node.inputs) do
        if marked[input] then return true end
    end
    return false
end

---@param node Node
---@param marked table<Value, boolean>
local function mark_outputs(node, marked)
    for _, output in ipairs(node.outputs) do
        if output then marked[output] = true end
    end
end

---@param node Node
---@param is_size table<Value, boolean>
local function computes_sizes(node, is_size)
    if lists.position(node.roles, "shape") and not node.traits.view then return false end
    for _, input in ipairs(node.inputs) do
        if input and not is_size[input] and not (input.is_constant and input.const.count <= MOST_SIZES) then
            return false
        end
    end
    return reads_any(node, is_size)
end

---Sizes must stay exact, also those larger than any that a run tries.
---@param nodes Node[]
---@param kept table<integer, string>
local function keep_sizes(nodes, kept)
    local is_size = {}
    for _, node in ipairs(nodes) do
        kept[node.id] = computes_sizes(node, is_size) and "sizes" or nil
        if kept[node.id] or node.traits.shape_only and not node.traits.random then mark_outputs(node, is_size) end
    end
end

---@param node Node
---@return boolean
local function makes_index(node)
    local output = node.traits.casts and limits.is_varying_float(node.inputs[1]) and node.outputs[1]
    return output and (output.dtype == "int64" or output.dtype == "int32") or false
end

---A float that becomes a count or an index would be off by one after a rounding, so its way from the last layer stays.
---@param nodes Node[]
---@param kept table<integer, string>
local function keep_counts(nodes, kept)
    local pending, seen = lists.filter(nodes, makes_index), {}
    while pending[1] do
        local node = table.remove(pending)
        kept[node.id] = kept[node.id] or "sizes"
        for _, input in ipairs(limits.varying_floats(node)) do
            local producer = input.producer
            local passes = producer and (producer.traits.elementwise or producer.traits.moves_elements
                or limits.class_of(producer) == "reduction")
            if producer and passes and not seen[producer] then
                seen[producer] = true
                table.insert(pending, producer)
            end
        end
    end
end

---@param node Node
---@param narrow Limits
---@return string?
local function scalar_problem(node, narrow)
    for port, input in ipairs(node.inputs) do
        local is_read = input and input.is_constant and not limits.is_clamped(node, port)
        local constant = input and is_read and convert.is_source(narrow.target, input) and input.const
        local size = constant and constant.count == 1 and statistics.magnitude(constant) or 0
        if size > narrow.highest then return "overflow" end
        if size > 0 and size < narrow.smallest then return "underflow" end
    end
end

---Roots, powers and reciprocals: what they give is still on its way to the division.
---@param node Node
local function passes_epsilon(node)
    local traits = node.traits
    return traits.elementwise and traits.arithmetic and (#node.inputs == 1 or node:role(2) == "exponent")
end

---A tiny addend must reach the division that it protects, although no run may happen to need it.
---@param nodes Node[]
---@param narrow Limits
---@param kept table<integer, string>
local function keep_epsilons(nodes, narrow, kept)
    local has_epsilon = {}
    for _, node in ipairs(nodes) do
        local problem, reads_epsilon = scalar_problem(node, narrow), reads_any(node, has_epsilon)
        local passes = reads_epsilon and passes_epsilon(node)
        local needs = reads_epsilon and (node.traits.has_pole or node.traits.multiplies)
        kept[node.id] = kept[node.id] or problem
        if passes or needs then kept[node.id] = kept[node.id] or "underflow" end
        if passes or problem == "underflow" then mark_outputs(node, has_epsilon) end
    end
end

---Whether the ends of its range can really occur, and are no artefact of bounding many terms at once.
---@param node Node
---@param is_sharp table<Value, boolean>
local function keeps_sharp(node, is_sharp)
    local varying = 0
    local is_sum = limits.class_of(node) == "reduction"
    local operands = node.inputs
    for port, input in ipairs(operands) do
        local is_read = input and not input.is_constant and (node.traits.elementwise or node:role(port) == "data")
        if is_read and not is_sharp[input] then return false end
        if is_read and input ~= operands[port - 1] then varying = varying + 1 end
    end
    return node.traits.moves_elements or (node.traits.elementwise or is_sum) and varying <= 1
end

---A trial may miss the end of a stated range, a rare row of a table, the masked side of a mask, or a sum whose terms
---are all at their largest.
---@param survey HazardSurvey
local function keep_sure_overflows(survey)
    local model, narrow, kept, found = survey.model, survey.narrow, survey.kept, survey.found
    local is_sharp, overflows = {}, {}
    for _, input in ipairs(inputs.of(model)) do
        is_sharp[input] = true
    end
    for _, input in ipairs(survey.open) do is_sharp[input] = false end
    for _, node in ipairs(model.nodes) do
        local is_kept, sharp = reads_any(node, overflows), keeps_sharp(node, is_sharp)
        for _, output in ipairs(node.outputs) do
            local range = output and not output.is_constant and found:of(output)
            if output and range then
                is_sharp[output] = sharp or range.ends_only
                overflows[output] = is_sharp[output] and convert.is_source(narrow.target, output)
                    and ranges.magnitude(range) > narrow.highest
                is_kept = is_kept or overflows[output]
            end
        end
        if is_kept and not kept[node.id] then kept[node.id] = "overflow" end
    end
end

---@param model Model
---@param target string
---@return HazardSurvey
function hazards.survey(model, target)
    local found, open = ranges.of(model)
    local survey = { model = model, narrow = limits.of(target), found = found, open = open, kept = {}, noise = {} }
    survey.ports = convert.ports_in(target)
    return survey
end

---@param survey HazardSurvey Its `kept` is filled.
---@param samples? govsh.Samples
function hazards.find(survey, samples)
    local nodes, narrow, kept = survey.model.nodes, survey.narrow, survey.kept
    if narrow.target == "double" then return end
    keep_sizes(nodes, kept)
    keep_epsilons(nodes, narrow, kept)
    if narrow.target ~= "int32" then keep_sure_overflows(survey) end
    if narrow.is_half then keep_counts(nodes, kept) end
    if narrow.is_half then poles.keep(nodes, narrow, kept, survey.found) end
    measure.keep(survey, samples)
end

---@param survey HazardSurvey
---@param kept table<integer, string>
---@return Node[] converted Those whose range does not rule out an overflow.
function hazards.unproved(survey, kept)
    return lists.filter(survey.model.nodes, function(node)
        local outputs = node.outputs
        for port in pairs(kept[node.id] and {} or select(2, survey.ports(node))) do
            local output = outputs[port] --[[@as Value]]
            if not output.is_constant and ranges.magnitude(survey.found:of(output)) > survey.narrow.highest then
                return true
            end
        end
        return false
    end)
end

return hazards
