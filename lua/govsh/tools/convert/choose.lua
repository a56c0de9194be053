-- Chooses what is converted: all that may be, or what keeps a signal-to-noise ratio in the fewest bytes.

local budget = require "govsh.tools.budget"
local convert = require "govsh.tools.convert"
local errors = require "govsh.base.errors"
local lists = require "govsh.base.lists"
local loadable = require "govsh.tools.convert.loadable"
local sampled = require "govsh.compare.sampled"
local weights = require "govsh.tools.convert.weights"

local choose = {}

-- A layer is converted whole, since nodes of alternating types would each need two Casts.
local MOST_NODES_IN_LAYER = 16
-- What converting a node is worth, in bytes, beside those of its weights.
local WORTH_OF_NODE = 1024
-- A choice that saves less than this share of what all layers would is worth a run for each layer.
local POOR_SHARE = 0.5
-- In decibels: how far a budget may lie above the ratio of an average layer alone, for any to be likely to keep it.
local WIDEST_SPREAD = 20

---@class ConversionPlan
---@field kept? table<integer, string> By node id: why it stays as it is. Absent if every node does.
---@field weights Value[] Those that are narrowed though their nodes are not.
---@field interface? boolean

---@param survey HazardSurvey
---@param options {weights?: boolean, interface?: boolean}
---@return ConversionPlan
function choose.all(survey, options)
    if options.weights then return { weights = weights.find(survey) } end
    local kept = setmetatable({}, { __index = survey.kept })
    loadable.keep(survey, kept)
    return { kept = kept, weights = {}, interface = options.interface }
end

---@param draft Model A fork of the model that was surveyed.
---@param survey HazardSurvey
---@param plan ConversionPlan
---@return integer nodes
---@return integer weights
function choose.apply(draft, survey, plan)
    local target, nodes, narrowed = survey.narrow.target, 0, 0
    convert.with_casts(draft, function()
        if plan.kept then nodes = convert.run(draft, target, plan.kept, plan.interface) end
        for _, weight in ipairs(plan.weights) do
            if weights.narrow(draft, weight, target) then narrowed = narrowed + 1 end
        end
    end)
    return nodes, narrowed
end

---@class ConversionLayer
---@field nodes Node[]
---@field weights Value[]

---A node with a weight starts a layer, and any other joins that of its latest input.
---@param survey HazardSurvey
---@param all ConversionPlan
---@return ConversionLayer[]
local function layers_of(survey, all)
    local layers, place_of, unowned = {}, {}, {}
    for _, weight in ipairs(weights.find(survey)) do unowned[weight] = true end
    for _, node in ipairs(survey.model.nodes) do
        local place, own = 0, {}
        for _, input in ipairs(node.inputs) do
            place = math.max(place, input and input.producer and place_of[input.producer] or 0)
            if input and unowned[input] then
                table.insert(own, input)
                unowned[input] = nil
            end
        end
        local converts = all.kept and not all.kept[node.id] and survey.ports(node)
        local is_bias = node.traits.elementwise and place > 0
        if own[1] or converts then
            if place == 0 or own[1] and not is_bias or #layers[place].nodes >= MOST_NODES_IN_LAYER then
                table.insert(layers, { nodes = {}, weights = {} })
                place = #layers
            end
            local layer = layers[place]
            layer.nodes[#layer.nodes + 1] = converts and node or nil
            table.move(own, 1, #own, #layer.weights + 1, layer.weights)
            place_of[node] = place
        end
    end
    return layers
end

---@class Candidate
---@field narrows? "weights"|"all"

---A rounding is spread evenly over its interval. How much of it reaches the outputs is left to the measurements.
---@param layer ConversionLayer
---@param survey HazardSurvey
---@return Candidate[]
local function candidates_of(layer, survey)
    local rounding, saved = survey.narrow.rounding ^ 2 / 6, 0
    for _, weight in ipairs(layer.weights) do saved = saved + weight.const.bytes / 2 end
    local candidates, noise = { { cost = 0, noise = 0 } }, rounding * #layer.weights
    if saved > 0 then table.insert(candidates, { narrows = "weights", cost = -saved, noise = noise }) end
    for _, node in ipairs(layer.nodes) do
        noise = noise + (survey.noise[node.id] or 0) + (node.traits.exact and 0 or rounding)
    end
    local whole = { narrows = "all", cost = -saved - WORTH_OF_NODE * #layer.nodes, noise = noise + rounding }
    candidates[#candidates + 1] = layer.nodes[1] and whole or nil
    return candidates
end

---@param survey HazardSurvey
---@param all ConversionPlan
---@param layers ConversionLayer[]
---@param narrows fun(index: integer): string?
---@return ConversionPlan
local function plan_of(survey, all, layers, narrows)
    local plan = { weights = {}, interface = all.interface }
    plan.kept = all.kept and setmetatable({}, { __index = all.kept })
    for index, layer in ipairs(layers) do
        for _, node in ipairs(narrows(index) ~= "all" and layer.nodes or {}) do plan.kept[node.id] = "snr=" end
        if narrows(index) then table.move(layer.weights, 1, #layer.weights, #plan.weights + 1, plan.weights) end
    end
    if plan.kept then loadable.keep(survey, plan.kept) end
    return plan
end

---A few layers may make nearly all of the error, and estimates from roundings cannot tell which.
---@param candidates Candidate[][] Their noise is corrected.
---@param snr_of fun(choice: Choice): number
local function measure_each(candidates, snr_of)
    for index, position in ipairs(budget.gentlest(candidates)) do
        local alone = lists.repeated(#candidates, 1)
        alone[index] = position
        local estimate = candidates[index][position].noise
        local noise = position > 1 and math.min(10 ^ (-snr_of(alone) / 10), 1) or 0
        for _, candidate in ipairs(estimate > 0 and candidates[index] or {}) do
            candidate.noise = candidate.noise * noise / estimate
        end
    end
end

---@param candidates Candidate[][]
---@param snr number
---@param measure fun(choice: Choice, most?: integer): number
---@return Choice
---@return number? possible The ratio with every layer narrowed, if the choice is far from that.
local function search(candidates, snr, measure)
    local choice, gentlest = budget.choose(candidates, snr, measure), budget.gentlest(candidates)
    if budget.cost(candidates, choice) <= POOR_SHARE * budget.cost(candidates, gentlest) then return choice end
    local possible = measure(gentlest)
    if snr > possible + 10 * math.log(#candidates, 10) + WIDEST_SPREAD then return choice, possible end
    measure_each(candidates, function(alone) return measure(alone, 1) end)
    local second = budget.choose(candidates, snr, measure)
    return budget.cost(candidates, second) < budget.cost(candidates, choice) and second or choice, possible
end

---@param survey HazardSurvey
---@param all ConversionPlan All that may be converted.
---@param options govsh.CompareOptions With `snr`.
---@return ConversionPlan
function choose.within(survey, all, options)
    local function measure(plan, most)
        local draft = survey.model:fork()
        choose.apply(draft, survey, plan)
        local snr, ratios = sampled.snr(survey.model, draft:snapshot(), options, most)
        return snr - budget.margin(ratios)
    end
    if measure(all) >= options.snr then return all end
    local layers, candidates = layers_of(survey, all), {}
    for index, layer in ipairs(layers) do candidates[index] = candidates_of(layer, survey) end
    local function plan_for(choice)
        return plan_of(survey, all, layers, function(index) return candidates[index][choice[index]].narrows end)
    end
    local function measure_choice(tried, most) return measure(plan_for(tried), most) end
    local choice, possible = search(candidates, options.snr, measure_choice)
    if possible and lists.same(choice, lists.repeated(#layers, 1)) then
        local hint = math.abs(possible) < math.huge and ("; snr=%d narrows every layer"):format(math.floor(possible))
        errors.refuse(("refused, since nothing was found that can be %s and keep %g dB%s"):format(
            survey.narrow.target, options.snr, hint or ""))
    end
    return plan_for(choice)
end

return choose
