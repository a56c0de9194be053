-- Tries each form of a layer by itself, and finds how much of a layer's error reaches the outputs.

local calibrate = require "govsh.tools.quantize.calibrate"
local codes = require "govsh.core.codes"
local emit = require "govsh.tools.quantize.emit"
local evidence = require "govsh.tools.quantize.evidence"
local fidelity = require "govsh.compare.fidelity"
local forms = require "govsh.tools.quantize.forms"
local layers = require "govsh.tools.quantize.layers"
local lists = require "govsh.base.lists"
local observe = require "govsh.tools.quantize.observe"
local rounding = require "govsh.runtime.rounding"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local trial = {}

local STRENGTHS = { 0.5, 0.8 }
-- Smoothing and a corrected bias must each take away this share of the error to be worth their nodes.
local LEAST_GAIN = 0.05

---@class Recipe
---@field error number The sum of squares that it adds to the layer's results, or else to its weight.

---@class Bench One layer on trial.
---@field layer Layer
---@field seen Observation
---@field options QuantizeOptions
---@field is_calibrated boolean
---@field matrix Tensor
---@field grids table<any, Grid> By value id, and shared by all layers, so that a value is rounded only once.

---@param recipe Recipe
---@param captures Capture[]
---@return Tensor[] results
local function run_alone(recipe, captures)
    local models, results = {}, {}
    for index, capture in ipairs(captures) do
        local site = capture.site
        models[site] = models[site] or rounding.spelled_out(emit.alone(recipe, site, capture.x.rank))
        results[index] = evidence.run(models[site], { x = capture.x }, models[site].outputs)[1]
    end
    return results
end

---The mean error is taken away if the two halves of the probes agree on it.
---@param recipe Recipe
---@param halves govsh.Moments[]
local function correct_bias(recipe, halves)
    local first, second, means, gain = halves[1], halves[2], {}, 0
    local count = first.count + second.count
    for channel, sum in ipairs(first.sums) do
        means[channel] = (sum + second.sums[channel]) / count
        gain = gain + count * (2 * sum / first.count * second.sums[channel] / second.count - means[channel] ^ 2)
    end
    if gain > LEAST_GAIN * recipe.error then
        recipe.correction = tensor.new(means, "float")
        recipe.error = math.max(recipe.error - gain, LEAST_GAIN * recipe.error)
    end
end

---@param bench Bench
---@param recipe Recipe
local function measure_results(bench, recipe)
    local captures, halves = bench.seen.captures, {}
    for index, result in ipairs(run_alone(recipe, captures)) do
        local half = captures[index].probe % 2 + 1
        local missing = codes.moments(captures[index].y, observe.channel_axis(bench.layer), result)
        for _, squares in ipairs(missing.squares) do recipe.error = recipe.error + squares end
        halves[half] = observe.merged(halves[half], missing)
    end
    local may_correct = bench.is_calibrated and recipe.form.method ~= "half"
    if may_correct and halves[1] and halves[2] then correct_bias(recipe, halves) end
end

---@param bench Bench
---@param recipe Recipe
---@param smoothing? Smoothing
local function set_grids(bench, recipe, smoothing)
    local seen, grids = bench.seen, bench.grids
    recipe.input_grids, recipe.result_grids = {}, {}
    for _, site in ipairs(bench.layer.sites) do
        local xs, ys, key = {}, {}, smoothing or site.input or site
        for _, capture in ipairs(seen.captures) do
            if capture.site == site or smoothing then table.insert(xs, capture.x) end
            if capture.site == site then table.insert(ys, capture.y) end
        end
        grids[key] = grids[key] or calibrate.grid(xs, calibrate.input_peak(seen, smoothing), recipe.smoothing)
        recipe.input_grids[site] = grids[key]
        if bench.layer.kind == "convolution" then
            grids[site.result] = grids[site.result] or calibrate.grid(ys, seen.result_peak)
            recipe.result_grids[site] = grids[site.result]
        end
    end
end

---@param bench Bench
---@param form LayerForm
---@param smoothing? Smoothing
---@return Recipe
local function try(bench, form, smoothing)
    local layer = bench.layer
    local recipe = { layer = layer, form = form, smoothing = smoothing and smoothing.inverse, error = 0 }
    if form.method ~= "half" then
        recipe.coding = forms.coding(form, layer, bench.options)
        recipe.coding.factors = smoothing and smoothing.factors
        local is_weighed = bench.is_calibrated and recipe.coding.clips and calibrate.has_channels(layer)
        recipe.coding.importance = is_weighed and calibrate.importance(layer, bench.seen, smoothing) or nil
        recipe.coded = codes.encode(bench.matrix, recipe.coding)
    end
    if form.method == "static" then set_grids(bench, recipe, smoothing) end
    if bench.seen.captures[1] then
        measure_results(bench, recipe)
    elseif recipe.coded then
        recipe.error = recipe.coded.error
    else
        local sums = statistics.agreement(bench.matrix, bench.matrix:cast "float16":cast "float")
        recipe.error = sums.lost > 0 and math.huge or sums.noise
    end
    recipe.coded = nil
    return recipe
end

---@param bench Bench
---@param form LayerForm
---@return Smoothing?
local function best_smoothing(bench, form)
    local best, least = nil, math.huge
    for _, smoothing in ipairs(calibrate.smoothings(bench.layer, bench.seen, STRENGTHS)) do
        local error = try(bench, form, smoothing).error
        if error < least then best, least = smoothing, error end
    end
    return best
end

---@param bench Bench
---@param form LayerForm
---@return boolean
local function may_smooth(bench, form)
    local can_gain = forms.rounds_activations(form) or bench.layer.kind == "product" and form.method ~= "half"
    return can_gain and bench.is_calibrated and calibrate.has_channels(bench.layer)
end

---@param bench Bench Without its matrix.
---@param allowed LayerForm[]
---@return Recipe[] recipes Each form plain, and smoothed too where that helps.
function trial.recipes(bench, allowed)
    local recipes, captures = {}, bench.seen.captures
    bench.matrix = layers.matrix(bench.layer)
    for index, y in ipairs(run_alone({ layer = bench.layer, error = 0 }, captures)) do captures[index].y = y end
    local smoothing = allowed[1] and may_smooth(bench, allowed[1]) and best_smoothing(bench, allowed[1])
    for _, form in ipairs(allowed) do
        local plain = try(bench, form)
        local smoothed = smoothing and may_smooth(bench, form) and try(bench, form, smoothing)
        table.insert(recipes, plain)
        recipes[#recipes + 1] = smoothed and smoothed.error < (1 - LEAST_GAIN) * plain.error and smoothed or nil
    end
    return lists.filter(recipes, function(recipe) return recipe.error < math.huge end)
end

---@class Prober Runs a model in which one layer is quantized, from that layer on.
---@field base Model
---@field measured Value[]
---@field probes Probe[]
---@field known {position: integer, probe: integer, value: integer, datum: Tensor}[] The main graph's layers' results.
---@field positions table<integer, integer> By node id: where it, or what holds it, runs in the main graph.

---@param base Model
---@param measured Value[]
---@param probes Probe[]
---@return Prober
function trial.prober(base, measured, probes)
    local positions, position = {}, 0
    for _, node in ipairs(base.nodes) do
        position = position + (node.graph.role == "main" and 1 or 0)
        positions[node.id] = position
    end
    return { base = base, measured = measured, probes = probes, known = {}, positions = positions }
end

---Later probes start from this layer's float results, and need not compute them.
---@param prober Prober
---@param seen Observation
function trial.remember(prober, seen)
    for _, capture in ipairs(seen.captures) do
        local site = capture.site
        local known = { position = prober.positions[site.node.id], probe = capture.probe, value = site.result }
        known.datum = capture.y
        prober.known[#prober.known + 1] = site.node.graph.role == "main" and known or nil
    end
end

---@param prober Prober
---@param recipe Recipe
---@return number noise What the layer alone adds to the output that suffers most, as a share of that output's power.
function trial.probe(prober, recipe)
    local model, start = rounding.spelled_out(emit.model(prober.base, { recipe })), math.huge
    for _, site in ipairs(recipe.layer.sites) do start = math.min(start, prober.positions[site.node.id]) end
    local meter = fidelity.meter(prober.measured)
    for index, probe in ipairs(prober.probes) do
        local feeds = {}
        for name, datum in pairs(probe.feeds) do feeds[name] = datum end
        for _, known in ipairs(prober.known) do
            if known.probe == index and known.position < start then feeds[model:value(known.value)] = known.datum end
        end
        meter:add(probe.expected, evidence.run_quantized(model, feeds, prober.measured))
    end
    recipe.coded = nil
    return 10 ^ (-meter:figures().snr / 10)
end

return trial
