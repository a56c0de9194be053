-- Quantization, with one scale for a tensor or for each position on an axis.

local changes = require "govsh.ops.support.changes"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

local UINT8_MAX = 255

---- Opsets ----

---Before opset 13 a scale for each channel takes plain arithmetic.
---@param call OpsetCall
---@param b Builder
local function without_axis(call, b)
    local axis, x, scale, zero = call.attrs.axis or 1, table.unpack(call.inputs)
    call.attrs.axis = nil
    if size.product(formulas.known(scale.shape, "the scale's shape")) == 1 then return end
    local function along(vector) return changes.aligned(b, vector, axis, formulas.known(x.rank, "the rank")) end
    local shift = zero and along(formulas.folded(b, b.Cast(zero, { to = "float" })))
    local traits = formulas.known(graph.traits(call.node.outputs[1] --[[@as Value]]), "the type")
    x = x.dtype == "float" and x or b.Cast(x, { to = "float" })
    if call.op == "DequantizeLinear" then
        scale = scale.dtype == "float" and scale or b.Cast(scale, { to = "float" })
        local y = (shift and x - shift or x) * along(scale)
        call.results = { traits.name == "float" and y or b.Cast(y, { to = traits.name }) }
        return
    end
    if scale.dtype ~= "float" then decline(("it divides in %s, which came with opset 19"):format(scale.dtype)) end
    local codes = b.Round(x / along(scale))
    codes = b.Clip(shift and codes + shift or codes, traits.lowest, traits.highest)
    call.results = { b.Cast(codes, { to = traits.name }) }
end

---Blocks become one axis, with a scale for each element.
---@param call OpsetCall
---@param b Builder
local function without_blocks(call, b)
    local x = call.inputs[1]
    local block = call.attrs.block_size or 0
    local axis = call.node.attrs.axis
    call.attrs.block_size = nil
    if block == 0 then return end
    local blocks = formulas.folded(b, b.Range(0, formulas.length(b, x, axis), 1) / block)
    call.inputs[1] = b.Reshape(x, { -1 })
    for port = 2, #call.inputs do
        call.inputs[port] = b.Reshape(b.Gather(call.inputs[port], blocks, { axis = axis }), { -1 })
    end
    call.attrs.axis = 0
    function call.wrap(y) return formulas.reshape_exactly(b, y, b.Shape(x)) end
end

---Before opset 21 only a zero point gives the type of the codes.
---@param call OpsetCall
---@param b Builder
local function type_by_zero_point(call, b)
    local dtype = (call.attrs.output_dtype or 0) ~= 0 and call.node.outputs[1].dtype
    call.attrs.output_dtype = nil
    if dtype and dtype ~= "uint8" and not call.inputs[3] then
        local zeros = b.Cast(b.ConstantOfShape(b.Shape(call.inputs[2])), { to = dtype })
        call.inputs[3] = formulas.folded(b, zeros)
    end
    without_blocks(call, b)
end

---Constant codes of a few bits are the same in bytes.
---@param call OpsetCall
---@param b Builder
---@param bits integer
local function widen_codes(call, b, bits)
    for port = 1, 3, 2 do
        local codes = call.inputs[port]
        local traits = codes and codes.is_constant and graph.is_integer(codes) and graph.traits(codes)
        if traits and traits.bits == bits then
            call.inputs[port] = b:const(codes.const, traits.kind == "signed" and "int8" or "uint8")
        end
    end
end

---Before opset 23 the type of the scale is that of the arithmetic.
---@param attribute string
---@return OpsetChange
local function precision_by_scale(attribute)
    local function down(call, b)
        local wanted = call.attrs[attribute] or 0
        local scale = call.inputs[2]
        call.attrs[attribute] = nil
        if wanted ~= 0 and wanted ~= formulas.known(graph.traits(scale), "the type").number then
            call.inputs[2] = formulas.folded(b, b.Cast(scale, { to = wanted }))
        end
    end
    return { down = down }
end

local QUANTIZE_CHANGES = {
    [13] = { down = without_axis },
    [19] = { down = changes.dropping "saturate" },
    [21] = { down = type_by_zero_point },
    [23] = precision_by_scale "precision",
}

local DEQUANTIZE_CHANGES = {
    [13] = { down = without_axis },
    [21] = {
        down = function(call, b)
            widen_codes(call, b, 4)
            without_blocks(call, b)
        end,
    },
    [23] = precision_by_scale "output_dtype",
    [25] = { down = function(call, b) widen_codes(call, b, 2) end },
}

---- Meanings ----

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

---The codes span the elements and zero.
local function quantize_dynamically(p, x)
    local all = lists.joined(x, { 0 })
    local least, most = p.min(all), p.max(all)
    local scale = p.choose(p.equal(least, most), 1, (most - least) / UINT8_MAX)
    local zero = p.round(p.clamp(-least / scale, 0, UINT8_MAX))
    local codes = p.map(p.clamp, p.map(p.round, x / scale) + zero, 0, UINT8_MAX)
    return codes, p.array({}, function() return scale end), p.array({}, function() return zero end)
end

local function sample(rng, shape)
    local axis = samples.axis_in(rng, #shape)
    local own = rng:chance(0.3) and #shape > 0 and { shape[axis % #shape + 1] } or {}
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
    QuantizeLinear = { changes = QUANTIZE_CHANGES, meaning = quantize, sample = sample },
    DequantizeLinear = { changes = DEQUANTIZE_CHANGES, meaning = dequantize, sample = sample },
    DynamicQuantizeLinear = { meaning = quantize_dynamically, mend = mend_dynamic },
}
