-- Quantization, with one scale for a tensor or for each position on an axis.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

---@type OpsetChange
local PER_AXIS = {
    down = function(call)
        if size.product(formulas.known(call.node.inputs[2].shape, "the scale's shape")) ~= 1 then
            decline "a scale for each channel needs opset 13"
        end
        call.attrs.axis = nil
    end,
}

local function spread(p, parameter, x)
    if (p.attrs.block_size or 0) ~= 0 then p.give_up "the prover does not know quantization by blocks" end
    return parameter and p.along(parameter, p.attrs.axis or 1, #x.shape) or 0
end

local function dequantize(p, x, scale, zero)
    return (x - spread(p, zero, x)) * spread(p, scale, x)
end

local function quantize(p, x, scale, zero)
    local traits = p.traits
    if traits.kind == "float" then p.give_up("the prover does not know quantization to %s", traits.name) end
    local codes = p.map(p.round, x / spread(p, scale, x)) + spread(p, zero, x)
    return p.map(p.clamp, codes, traits.lowest, traits.highest)
end

local function sample(draw, shape)
    local axis = samples.axis_in(draw, #shape)
    local own = draw:chance(0.3) and #shape > 0 and { shape[axis % #shape + 1] } or {}
    local scale, zero = { shape = own, style = "fractions" }, { shape = own }
    return { axis = axis, x_scale = scale, y_scale = scale, x_zero_point = zero, y_zero_point = zero }
end

---Its one scale comes from all the elements.
---@type Mend
local function mend_dynamic(job, node)
    job:across(node, 1, mending.axes_from(node.inputs[1], 1))
end

---@type table<string, OperatorEntry>
return {
    QuantizeLinear = { changes = { [13] = PER_AXIS }, meaning = quantize, sample = sample },
    DequantizeLinear = { changes = { [13] = PER_AXIS }, meaning = dequantize, sample = sample },
    DynamicQuantizeLinear = { mend = mend_dynamic },
}
