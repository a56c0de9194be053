-- Quantizes a model to a signal-to-noise ratio. docs/quantizing.md tells the method.

local calibrate = require "govsh.tools.quantize.calibrate"
local emit = require "govsh.tools.quantize.emit"
local evidence = require "govsh.tools.quantize.evidence"
local exact = require "govsh.tools.quantize.exact"
local format = require "govsh.base.format"
local layers = require "govsh.tools.quantize.layers"
local lists = require "govsh.base.lists"
local observe = require "govsh.tools.quantize.observe"
local plan = require "govsh.tools.quantize.plan"
local prepare = require "govsh.tools.quantize.prepare"
local report = require "govsh.tools.quantize.report"
local storage = require "govsh.tools.quantize.storage"
local surgery = require "govsh.tools.surgery"
local trial = require "govsh.tools.quantize.trial"

local quantize = {}

local OPSETS = { 21, 13, 11 }

---@param found Layer[]
---@param model Model
local function refuse_all(found, model)
    local reasons = {}
    for _, layer in ipairs(found) do reasons[layer.reason] = (reasons[layer.reason] or 0) + 1 end
    local parts = {}
    for index, reason in ipairs(format.keys(reasons)) do
        parts[index] = ("%s (%s)"):format(format.plural(reasons[reason], "layer"), reason)
    end
    local text = table.concat(parts, ", ")
    local hint = text:find "computes" and "; exact=false lets the budget decide" or ""
    if parts[1] then surgery.refuse("every layer stays as it is: %s%s", text, hint) end
    local function is_default(input) return input.weight and not input.is_constant end
    local has_defaults = lists.filter(model.inputs, is_default)[1]
    surgery.refuse("no product, convolution or table has a float weight of %d elements or more%s", layers.SMALLEST,
        has_defaults and "; `freeze` makes constants of the weights that are inputs" or "")
end

---@param found Layer[]
---@param model Model
---@return Layer[] open Those that no reason keeps as they are, of which there is one at least.
local function still_open(found, model)
    local open = lists.filter(found, function(layer) return not layer.reason end)
    if not open[1] then refuse_all(found, model) end
    return open
end

---@param base Model
---@param options QuantizeOptions
---@param kept Value[]
---@return Layer[]
local function find_layers(base, options, kept)
    local found, reasons = layers.of(base), options.exact ~= false and exact.values(base) or {}
    for _, weight in ipairs(kept) do reasons[base:value(weight.id) or weight] = "keep=" end
    for _, layer in ipairs(found) do layer.reason = reasons[layer.weight] or layer.reason end
    return found
end

---@param layer Layer
---@param seen Observation
---@return string?
local function reason_from_runs(layer, seen)
    local has_activations = layer.kind == "product" or layer.kind == "convolution"
    local is_silent = has_activations and (not seen.captures[1] or calibrate.input_peak(seen) == 0)
    if seen.traffic.runs == 0 or is_silent then return plan.UNSEEN end
    for _, squares in ipairs(seen.input and seen.input.squares or {}) do
        if squares ~= squares or squares == math.huge then return "its input is not finite" end
    end
end

---@param prepared Model
---@return Model
local function highest_base(prepared)
    local base
    for _, version in ipairs(OPSETS) do base = base or prepare.at_opset(prepared, version) end
    if not base then
        surgery.refuse("quantizing needs opset %d, and `opset` cannot take the model there", OPSETS[#OPSETS])
    end
    return base --[[@as Model]]
end

---@param original Model
---@param base Model
---@return Value[]
local function measured_values(original, base)
    local measured = lists.filter(exact.measured(original), function(value) return base:value(value.id) end)
    return measured[1] and measured or surgery.refuse "no output comes from floats, so there is no ratio to keep"
end

---@param original Model
---@param base Model
---@param found Layer[]
---@param options QuantizeOptions
---@param inputs Evidence
---@return Planning
local function study(original, base, found, options, inputs)
    local open, measured = still_open(found, base), measured_values(original, base)
    local probed = exact.probed(measured, base)
    local seen, probes = observe.run(base, open, probed, inputs.learning)
    local is_learned = options.activations == "static"
    for _, layer in ipairs(open) do
        layer.reason = reason_from_runs(layer, seen[layer])
        is_learned = is_learned or calibrate.has_enough(seen[layer])
    end
    -- Where there is too little to calibrate on, no sample is spent on it.
    if inputs.kind == "held-out" and not is_learned then inputs.kind, inputs.judging = "samples", inputs.all end
    local planning = {
        options = options, base = base, layers = still_open(found, base), seen = seen,
        is_real = inputs.kind == "held-out",
        prober = trial.prober(base, probed, probes), judges = { evidence.judge(original, measured, inputs.judging) },
    }
    if inputs.kind == "held-out" then
        local learning = inputs.learning --[[@as govsh.Samples]]
        planning.judges[2] = evidence.judge(original, measured, (learning:split(inputs.judging.count + 1)))
    end
    plan.study(planning)
    still_open(found, base)
    return planning
end

---The opset goes up only as far as the chosen forms need.
---@param step Step
---@param recipes Recipe[]
---@param stored StoredWeights
local function write(step, recipes, stored)
    local prepared, needed = step.model:snapshot(), 0
    for _, recipe in ipairs(recipes) do needed = math.max(needed, recipe.form.opset) end
    local base, opset_report = prepare.at_opset(prepared, needed)
    base = base or highest_base(prepared)
    if opset_report and step.checked then prepare.check_opset(prepared, base, opset_report) end
    step:pass("opset " .. base.opset, function() return step.model:restore(base) end)
    step:pass("quantize", function()
        step.model:restore(emit.model(base, recipes):snapshot())
        storage.narrow(step.model, stored)
        return require("govsh.core.cleanup").remove_stale_info(step.model)
    end)
end

---@class Quantization
---@field rows LayerRow[]
---@field measurement Measurement Of the model as it is written.
---@field gentlest? number Where the budget left layers as they are, the ratio that it would take to quantize all.

---@param step Step
---@param options QuantizeOptions
---@param inputs Evidence
---@return Quantization
function quantize.run(step, options, inputs)
    local original = step.model:snapshot()
    local kept, stored = prepare.run(step, options)
    local base = highest_base(step.model:snapshot())
    local found = find_layers(base, options, kept)
    storage.mark(found, stored)
    local planning = study(original, base, found, options, inputs)
    local choice, gentlest = plan.choose(planning)
    for index, layer in ipairs(planning.layers) do
        layer.reason = layer.reason or choice[index] == 1 and "the budget" or nil
    end
    local recipes = plan.recipes(planning, choice)
    if not recipes[1] then
        local hint = gentlest > -math.huge and ("; all can within %.1f dB"):format(gentlest // 0.1 * 0.1)
            or ": an output changes its shape, or is no longer finite"
        surgery.refuse("no layer can be quantized within %g dB%s", options.snr, hint)
    end
    write(step, recipes, stored)
    return {
        rows = report.rows(found, planning, choice), gentlest = gentlest,
        measurement = planning.judges[1]:measure(step.model:snapshot()),
    }
end

return quantize
