-- The commands that take a quantized model to another form.

local format = require "govsh.base.format"
local history = require "govsh.history"

---@param options table
---@return govsh.Relation? relation That of a step whose results are meant to move, unless a limit was set.
local function approximate(options)
    return not (options.rtol or options.atol) and { approximate = true } or nil
end

---@param options table
---@param body fun(draft: Model, step: Step): Recoding
local function recoded(options, body)
    return require("govsh.tools.surgery").step(options, nil, function(draft, step)
        require("govsh.tools.surgery").allow_unlisted_constants(draft)
        return body(draft, step)
    end)
end

local function qdq(options)
    return recoded(options, require("govsh.tools.recode").to_qdq)
end

local function qlinear(options)
    return recoded(options, function(draft, step)
        local result, rounded = require("govsh.tools.recode").to_qlinear(draft, step, options)
        if rounded > 0 then step.relation = step.relation or approximate(options) end
        return result
    end)
end

local function dequantize(options)
    return recoded(options, function(draft, step)
        step.relation = step.relation or approximate(options)
        return require("govsh.tools.recode").to_floats(draft, step, options.clip)
    end)
end

local function show(data, out)
    require("govsh.tools.lower").show_left(data.left, out)
    out:line(history.describe(data, format.plural(data.count, "rewrite")))
end

local RETURNS = {
    { name = "count", type = "integer", help = "The rewrites that were made." },
    { name = "left", type = "object[]", help = "op, count and reason of the nodes that kept their form." },
}

---@type govsh.CommandFile
return {
    {
        name = "qdq",
        group = "Change",
        summary = "Write QLinear operators as plain ones between DequantizeLinear and QuantizeLinear.",
        help = [[
Takes QLinearConv, QLinearMatMul, and onnxruntime's QGemm, QLinearAdd and their like. A MaxPool, a Reshape or another
operator that only carries their codes is wrapped too. Codes, scales and zero points stay as they are. A scale for each
channel needs opset 13.]],
        example = "qdq",
        changes = true,
        returns = RETURNS,
        run = qdq,
        show = show,
    },
    {
        name = "qlinear",
        group = "Change",
        summary = "Fuse operators between DequantizeLinear and QuantizeLinear into QLinear ones.",
        help = [[
Writes QLinearConv and QLinearMatMul, and with `target=onnxruntime` also QGemm, QLinearAdd and their like. It says which
nodes stay and why. A bias that is not yet in the units of the integer sums is rounded to them, and the step is then
approximate.

x86 without VNNI can saturate where it multiplies uint8 by int8, so such weights become uint8, of the same value.]],
        example = "qlinear target=onnxruntime",
        changes = true,
        options = {
            { name = "target", type = "choice", choices = { "onnxruntime" }, help = "Allow `com.microsoft`." },
            { name = "saturate", type = "boolean", default = false, help = "Keep such weights as int8." },
        },
        returns = RETURNS,
        run = qlinear,
        show = show,
    },
    {
        name = "dequantize",
        group = "Change",
        summary = "Take a quantized model back to floats.",
        help = [[
Weights become the floats that their codes stand for, and activations are no longer rounded. It takes QDQ, the QLinear
operators, dynamic quantization and weights in blocks. Any finite error is accepted and reported, unless `rtol=` or
`atol=` sets a limit.

Quantizers drop a Relu or a Clip whose work the saturation does. So a Clip takes the place of each QuantizeLinear,
unless ranges show that it would cut nothing. `clip=false` keeps only a Relu where the codes start at zero, which is
wrong for a model that had a Relu6 there, or was trained with its limits.]],
        example = "dequantize",
        changes = true,
        options = {
            { name = "clip", type = "boolean", default = true, help = "Keep the limits at which the codes saturate." },
        },
        returns = RETURNS,
        run = dequantize,
        show = show,
    },
}
