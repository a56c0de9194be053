-- The command that quantizes to a signal-to-noise ratio.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local lists = require "govsh.base.lists"

local DEFAULT_SNR, LAYERS_SHOWN = 30, 8
local NOUNS = {
    ["held-out"] = "held-out sample", samples = "sample", fixed = "fixed input", ["made-up"] = "made-up input",
}

---@param options QuantizeOptions
---@param has_samples boolean
local function check_options(options, has_samples)
    local block, rounds = options.block, options.activations and options.activations ~= "float"
    if block and block ~= 0 and (block < 16 or block & (block - 1) ~= 0) then
        errors.raise("block= is %d, but must be 0 or a power of 2 from 16 to 256", block)
    elseif rounds and (options.type == "int4" or (block or 0) > 0) then
        errors.raise("activations=%s needs int8 weights with a scale per channel", options.activations)
    elseif options.activations == "static" and not has_samples then
        errors.raise "activations=static needs samples=, two at least: one to calibrate on, and one to judge by"
    end
end

---@param inputs Evidence
---@return string
local function inputs_text(inputs)
    return format.plural(inputs.judging.count, NOUNS[inputs.kind])
end

---@param measurement Measurement
---@param inputs Evidence
---@param snr number
---@return Verdict
local function verdict_of(measurement, inputs, snr)
    local figures = ("%s on %s"):format(require("govsh.compare.fidelity").text(measurement), inputs_text(inputs))
    local is_kept = measurement.snr >= snr
    return {
        verdict = is_kept and "approximate" or "different", ok = is_kept, error = measurement.error,
        summary = ("%s (%s)"):format(is_kept and "approximate" or "too noisy", figures),
        reason = not is_kept and "the result has only " .. figures or nil,
    }
end

---@param model Model
---@return integer
local function weight_bytes(model)
    return math.floor((select(3, require("govsh.core.survey").weights(model))))
end

local function quantize(type, given)
    local before = history.model():snapshot()
    local quantized = require("govsh.tools.quantize.layers").first_quantized(before)
    if quantized then
        require("govsh.tools.surgery").refuse('the model is quantized already: it has the %s "%s"',
            quantized.op, quantized.label)
    end
    local options = setmetatable({ type = type, snr = given.snr or DEFAULT_SNR }, { __index = given })
    local samples = require("govsh.compare.samples").find(before, given.samples)
    check_options(options, samples ~= nil and samples.count > 1)
    local inputs = require("govsh.tools.quantize.evidence").gather(before, samples)
    ---@type Quantization
    local result
    local function check() return verdict_of(result.measurement, inputs, options.snr) end
    local version = history.step({ relation = { approximate = true }, check = check }, function(_, step)
        result = require("govsh.tools.quantize").run(step, options, inputs)
        return result
    end)
    if version then version.layers, version.samples = result.rows, samples end
    local measurement, after = result.measurement, history.model()
    return history.report(version, {
        budget = options.snr, default_budget = not given.snr, snr = measurement.snr, cosine = measurement.cosine,
        top1 = measurement.top1, outputs = measurement.outputs, gentlest = result.gentlest, inputs = inputs.kind,
        judged_on = inputs.judging.names, rounded = measurement.rounded, layers = result.rows,
        count = #lists.filter(result.rows, function(row) return not row.reason end), all = given.all,
        bytes_before = weight_bytes(before), bytes = weight_bytes(after),
        opset = after.opset ~= before.opset and after.opset or nil,
    })
end

---@param row LayerRow
---@return string
local function given_text(row)
    if row.reason then return ("%s (%s)"):format(row.form, row.reason) end
    return row.form .. (row.smoothed and ", smoothed" or "") .. (row.corrected and ", bias corrected" or "")
end

local function show_layers(data, out)
    local order, cells = lists.range(1, #data.layers + 1), {}
    local function is_before(a, b)
        local first, second = data.layers[a].share, data.layers[b].share
        return first > second or first == second and a < b
    end
    if not data.all then table.sort(order, is_before) end
    for index = 1, data.all and #order or math.min(#order, LAYERS_SHOWN) do
        local row = data.layers[order[index]]
        cells[index] = { row.name, format.percent(row.share, 1), format.bytes(row.bytes), given_text(row) }
    end
    out:table(cells, { header = { "layer", "error", "size", "given" }, align = "lrrl", clip = 1 })
    if #cells < #order then out:line(out:paint("dim", ("and %d more; all=true lists them"):format(#order - #cells))) end
end

local function show_forms(data, out)
    local groups, cells = {}, {}
    for _, row in ipairs(data.layers) do
        local key = row.reason and given_text(row) or row.form
        local group = groups[key] or { count = 0, share = 0, bytes = 0 }
        groups[key] = { count = group.count + 1, share = group.share + row.share, bytes = group.bytes + row.bytes }
    end
    for index, key in ipairs(format.keys(groups)) do
        local group = groups[key]
        cells[index] = { key, format.count(group.count), format.percent(group.share, 1), format.bytes(group.bytes) }
    end
    out:table(cells, { header = { "form", "layers", "error", "size" }, align = "lrrr" })
end

local function show(data, out)
    show_layers(data, out)
    out:line()
    show_forms(data, out)
    out:line()
    if data.default_budget then out:line("no snr= was given, so each output keeps %g dB", data.budget) end
    if data.inputs == "made-up" then
        out:line "there are no samples: nothing is calibrated, and the figure comes from made-up inputs"
    elseif data.inputs ~= "held-out" then
        out:line "nothing is calibrated: that takes two samples, and a product or convolution that sees 32 positions"
    end
    if data.gentlest and data.gentlest < data.budget then
        local what_can = data.gentlest > -math.huge and ("; %.1f dB can"):format(data.gentlest // 0.1 * 0.1) or ""
        out:line("%g dB cannot be met with every layer quantized%s", data.budget, what_can)
    end
    local what = ("%d of %s quantized, weights %s to %s"):format(data.count, format.plural(#data.layers, "layer"),
        format.bytes(data.bytes_before), format.bytes(data.bytes))
    out:line(history.describe(data, what .. (data.opset and ", opset " .. data.opset or "")))
end

---@type govsh.CommandFile
return {
    {
        name = "quantize",
        group = "Surgery",
        summary = "Make the model as small and fast as a signal-to-noise ratio allows.",
        help = [[
Each layer gets the cheapest form with which every output keeps `snr=`: int8 products, with activations scaled as they
come or calibrated; weights alone in 8 or 4 bits, per channel or in blocks; float16 weights; or none. Half of the
samples calibrate, and the others judge. Without samples nothing is calibrated, and the figure is from made-up inputs.

TYPE narrows the choice: `int8` to forms of 8 bits, and `int4` to weights alone in 4 bits or, where it takes that, 8.
What computes a size, a position or a mask stays as it is.

The result has only standard operators, and a later opset if they need it. `target=onnxruntime` optimizes first, allows
com.microsoft, and weighs speed there as much as size.

The table gives each layer's share of the error, and `draw color=quantization` shows it.]],
        example = "quantize snr=40\ndraw layers.svg color=quantization\nundo\nquantize int4 block=32 snr=15",
        steps = true,
        args = {
            { name = "type", type = "choice", choices = { "int8", "int4" }, optional = true,
                help = "The narrowest type." },
        },
        options = {
            { name = "samples", type = "file", help = "A folder of real inputs; by default those that `input` has." },
            { name = "snr", type = "number", min = -100, max = 300,
                help = "The ratio that every output keeps, in dB; by default 30." },
            { name = "target", type = "choice", choices = { "onnxruntime" }, help = "Choose by what is fast there." },
            { name = "keep", type = "selection", help = "Nodes whose weights stay as they are." },
            { name = "activations", type = "choice", choices = { "dynamic", "static", "float" },
                help = "Only int8 scaled at each run, only int8 with calibrated ranges, or only weights." },
            { name = "block", type = "integer", min = 0, max = 256,
                help = "Only weights, with a scale for this many; 0 is one for each channel." },
            { name = "saturate", type = "boolean", help = "Allow products that overflow on x86 without VNNI." },
            { name = "exact", type = "boolean", help = "With false, also quantize what computes sizes and masks." },
            { name = "optimize", type = "boolean", help = "With false, fold and optimize nothing first." },
            { name = "all", type = "boolean", help = "List every layer, in running order." },
        },
        returns = {
            { name = "budget", type = "number", help = "The ratio that was asked for, in dB." },
            { name = "default_budget", type = "boolean", help = "No snr= was given." },
            { name = "snr", type = "number", help = "That of the worst output." },
            { name = "cosine", type = "number", help = "That of the worst output." },
            { name = "top1", type = "number", help = "For scores or labels, the share of decisions that stay." },
            { name = "outputs", type = "object[]", help = "name, snr, cosine and top1 of each output." },
            { name = "inputs", type = "string", help = "What judged: `held-out`, `samples`, `fixed` or `made-up`." },
            { name = "judged_on", type = "string[]", help = "The names of those samples." },
            { name = "gentlest", type = "number", help = "If the budget left a layer, the ratio that leaves none." },
            { name = "rounded", type = "integer", help = "The products whose input onnxruntime rounds by itself." },
            { name = "count", type = "integer", help = "The layers that were quantized." },
            { name = "layers", type = "object[]",
                help = "name, op, form, smoothed, corrected, reason, bytes_before, bytes and share of each." },
            { name = "bytes_before", type = "integer", help = "Of all weights." },
            { name = "bytes", type = "integer", help = "Of all weights afterwards." },
            { name = "opset", type = "integer", help = "The new opset, if it went up." },
            { name = "all", type = "boolean", help = "As given." },
        },
        run = quantize,
        show = show,
    },
}
