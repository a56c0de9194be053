-- Gives each layer its candidates, and lets the budget choose among them.

local budget = require "govsh.tools.budget"
local calibrate = require "govsh.tools.quantize.calibrate"
local emit = require "govsh.tools.quantize.emit"
local forms = require "govsh.tools.quantize.forms"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local trial = require "govsh.tools.quantize.trial"

local plan = {}

-- What all of the layers' time counts for, beside all of their bytes.
local TIME_WITH_TARGET, TIME_WITHOUT = 1, 0.25
-- As much noise as signal.
local WRECKED = 1

plan.UNSEEN = "the inputs do not reach it"

---@class Candidate
---@field recipe? Recipe Absent for the layer as it is.

---@class Planning
---@field options QuantizeOptions
---@field base Model At the highest opset that a form may need.
---@field layers Layer[] Those that may change.
---@field seen table<Layer, Observation>
---@field is_real boolean
---@field prober Prober
---@field judges Judge[] That of the held-out samples, and perhaps one of the others.
---@field candidates Candidate[][]
---@field package in_use Recipe[]
---@field package margins number[] Of the choices so far.

---@param planning Planning
---@return fun(layer: Layer, recipe?: Recipe): number
local function pricer(planning)
    local options, bytes, time = planning.options, 0, 0
    for _, layer in ipairs(planning.layers) do
        bytes = bytes + forms.bytes(layer)
        time = time + forms.time(layer, planning.seen[layer].traffic, nil, options)
    end
    local weight = time > 0 and (options.target and TIME_WITH_TARGET or TIME_WITHOUT) / time or 0
    local is_asked = options.type or options.activations or options.block
    return function(layer, recipe)
        local form, is_smoothed = recipe and recipe.form, recipe and recipe.smoothing ~= nil
        local traffic = planning.seen[layer].traffic
        -- A form that was asked for is wanted even where it is slower.
        local longest = is_asked and forms.time(layer, traffic, nil, options) or math.huge
        return forms.bytes(layer, form, is_smoothed) / bytes
            + math.min(forms.time(layer, traffic, form, options, is_smoothed), longest) * weight
    end
end

---All of a layer's recipes are taken to reach the outputs as the middle one does, which is far above the rounding of
---floats. If that wrecks an output, as by changing its shape, it tells nothing of the finer ones.
---@param planning Planning
---@param recipes Recipe[]
---@return (fun(recipe: Recipe): number)? noise_of Absent if no output shows the layer at all.
local function predictor(planning, recipes)
    local sorted = lists.filter(recipes, function(recipe) return recipe.error > 0 end)
    if not sorted[1] then return function() return 0 end end
    table.sort(sorted, function(a, b) return a.error < b.error end)
    local middle = sorted[(#sorted + 1) // 2]
    local probed, noise = middle, trial.probe(planning.prober, middle)
    if noise == 0 then return nil end
    if noise >= WRECKED and middle ~= sorted[1] then
        probed, noise = sorted[1], trial.probe(planning.prober, sorted[1])
    end
    return function(recipe)
        local predicted = math.min(noise, WRECKED) * recipe.error / probed.error
        return probed ~= middle and recipe.error >= middle.error and math.max(predicted, WRECKED) or predicted
    end
end

---@param planning Planning
---@param layer Layer
---@param grids table<any, Grid>
---@param cost_of fun(layer: Layer, recipe?: Recipe): number
---@return Candidate[]
local function candidates_of(planning, layer, grids, cost_of)
    local seen, options = planning.seen[layer], planning.options
    local is_calibrated = planning.is_real and calibrate.has_enough(seen)
    local candidates = { { cost = cost_of(layer), noise = 0 } }
    local allowed = lists.filter(forms.of(layer, options, is_calibrated), function(form)
        return form.opset <= planning.base.opset
            and cost_of(layer, { layer = layer, form = form, error = 0 }) < candidates[1].cost
    end)
    local bench = { layer = layer, seen = seen, options = options, is_calibrated = is_calibrated, grids = grids }
    local recipes = trial.recipes(bench, allowed)
    local noise_of = predictor(planning, recipes)
    trial.remember(planning.prober, seen)
    seen.captures = {}
    if not noise_of then
        layer.reason = plan.UNSEEN
        return candidates
    end
    for _, recipe in ipairs(recipes) do
        table.insert(candidates, { recipe = recipe, cost = cost_of(layer, recipe), noise = noise_of(recipe) })
    end
    local saving = lists.filter(candidates, function(candidate) return candidate.cost < candidates[1].cost end)
    layer.reason = not saving[1] and "nothing would be gained" or nil
    return candidates
end

---@param planning Planning Gains `candidates`.
function plan.study(planning)
    local grids, cost_of = {}, pricer(planning)
    planning.candidates, planning.in_use, planning.margins = {}, {}, {}
    for index, layer in ipairs(planning.layers) do
        message.progress("trying layer %d of %d", index, #planning.layers)
        planning.candidates[index] = candidates_of(planning, layer, grids, cost_of)
    end
end

---Only these keep their codes, so that the memory does not grow with the choices that are tried.
---@param planning Planning
---@param choice Choice
---@return Recipe[]
function plan.recipes(planning, choice)
    local recipes = {}
    for index, candidates in ipairs(planning.candidates) do
        local recipe, before = candidates[choice[index]].recipe, planning.in_use[index]
        if before and before ~= recipe then before.coded = nil end
        planning.in_use[index] = recipe
        recipes[#recipes + 1] = recipe
    end
    return recipes
end

---The samples that calibrated can only flatter a model, so where they find more error, they are believed.
---@param planning Planning
---@param choice Choice
---@return number snr What other inputs can be expected to keep.
local function assured(planning, choice)
    local model = emit.model(planning.base, plan.recipes(planning, choice))
    local snr, margin = math.huge, 0
    for _, judge in ipairs(planning.judges) do
        local measurement = judge:measure(model)
        snr, margin = math.min(snr, measurement.snr), math.max(margin, measurement.margin)
    end
    -- The scatter belongs to the model. A choice at which it happens to be low must not win by that.
    local margins, mean = planning.margins, 0
    table.insert(margins, margin)
    for _, earlier in ipairs(margins) do mean = mean + earlier / #margins end
    return snr - math.max(margin, mean)
end

---@param planning Planning
---@return Choice
---@return number? gentlest If the budget leaves a layer as it is, the ratio at which it would leave none.
function plan.choose(planning)
    local candidates, snr = planning.candidates, planning.options.snr
    local choice = budget.choose(candidates, snr, function(tried) return assured(planning, tried) end)
    local gentlest, leaves_one = budget.gentlest(candidates), false
    for index, position in ipairs(choice) do leaves_one = leaves_one or position == 1 and gentlest[index] ~= 1 end
    if not leaves_one then return choice end
    local reached = assured(planning, gentlest)
    if reached >= snr and budget.cost(candidates, gentlest) < budget.cost(candidates, choice) then return gentlest end
    return choice, reached
end

return plan
