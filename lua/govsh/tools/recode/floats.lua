-- Rules that take the rounding out of a model in QDQ form, and out of its integer products.

local carriers = require "govsh.tools.recode.carriers"
local coded = require "govsh.ops.support.coded"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local range = require "govsh.core.range"
local weights = require "govsh.graph.weights"

local floats = {}

---- Weights ----

---@type Rule
floats.weights = {
    name = "float_weights", from = "y = f:quantization(xs...)",
    where = function(m) return #m.f.outputs == 1 and graph.is_float(m.y) and graph.traits(m.y).bits >= 16 end,
    to = function(m, b)
        local elements = b:fold(m.y)
        return elements and b:const(elements)
    end,
}

---- Integer products ----

---@param codes Value
---@return Value? scale The one that it was quantized by.
local function scale_of(codes)
    local dynamic, static = graph.made_by(codes, "DynamicQuantizeLinear"), graph.made_by(codes, "QuantizeLinear")
    return dynamic and dynamic.outputs[2] or static and static.inputs[2] or nil
end

---@param m Match
---@param b Builder
local function float_product(m, b)
    local node = m.sums.producer
    local op, x, w = entries.of(node.op).integer_form_of, node.inputs[1], node.inputs[2]
    local x_scale = m.x_scale or scale_of(x)
    if not x_scale or (scale_of(x) or x_scale) ~= x_scale or not coded.is_single(x_scale) then return nil end
    local w_scale = m.w_scale or coded.folded(b, m.unit / x_scale)
    local rank = formulas.known(m.sums.rank, "the rank")
    local channels, filters = rank - 1, formulas.known(w.rank, "the rank") - 1
    if node.traits.convolves then channels, filters = 1, 0 end
    local is_single = coded.is_single(w_scale) and w_scale.rank <= rank
    if not (is_single or w.rank > 1 and graph.varies_only_along(w_scale, rank, channels, w.shape[filters + 1])) then
        return nil
    end
    local y = b:op(op --[[@as string]], coded.by_folding(b, x, x_scale, node.inputs[3] or nil),
        coded.by_folding(b, w, w_scale, node.inputs[4] or nil, filters), node.attrs)
    return weights.cast_like(b, y, m.outputs[1])
end

---@return Rule
function floats.products()
    local names = {}
    for _, op in ipairs(format.keys(entries.all())) do
        if entries.of(op).integer_form_of then table.insert(names, op) end
    end
    local sums = ("sums = (%s)<_...>(operands...); reals = Cast<_...>(sums); "):format(table.concat(names, "|"))
    return {
        name = "float_product", to = float_product,
        from = {
            sums .. "Mul(reals, Mul(x_scale, w_scale))", sums .. "Mul(reals, Mul(w_scale, x_scale))",
            sums .. "Mul(Mul(reals, x_scale), w_scale)", sums .. "Mul(Mul(reals, w_scale), x_scale)",
            sums .. "Mul(reals, unit:const)",
        },
    }
end

---- Activations ----

---@type Rule
floats.dynamic = {
    name = "float_dynamic", to = "x",
    from = "codes, scale, zero = DynamicQuantizeLinear(x); DequantizeLinear<_...>(codes, scale, zero)",
}

---@param m Match
---@return number? scale With the zero point, if both nodes have the same one for the whole tensor.
---@return number zero
local function shared_parameters(m)
    local scale, zero = graph.scalar(m.scale), not m.zero and 0 or graph.scalar(m.zero)
    local back_zero = not m.back_zero and 0 or graph.scalar(m.back_zero)
    local is_shared = scale == graph.scalar(m.back_scale) and zero == back_zero
    return is_shared and zero and scale and scale > 0 and scale or nil, zero or 0
end

---A quantizer drops a Relu or a Clip whose work the saturation does, so the limits are part of what the model computes.
---@param model Model As it is before any rounding is taken out.
---@param keeps_limits boolean Otherwise only a lower limit of zero is kept.
---@return Rule
function floats.static(model, keeps_limits)
    local ranges = range.new(model)
    local function unrounded(m, b)
        local scale, zero = shared_parameters(m)
        if not scale then return nil, "its scale is computed, or one for each channel, or not that of its codes" end
        local traits, known = graph.traits(m.codes) --[[@as DTypeTraits]], model:value(m.x)
        local low, high = (traits.lowest - zero) * scale, (traits.highest - zero) * scale
        local found = known and ranges:of(known) or { minus_infinity = true, plus_infinity = true }
        local cuts_low = found.minus_infinity or (found.low or 0) < low - scale / 2
        local cuts_high = found.plus_infinity or (found.high or 0) > high + scale / 2
        local y = m.x
        if keeps_limits and (cuts_high or cuts_low and low ~= 0) then
            y = b.Clip(y, low, high)
        elseif cuts_low and low == 0 then
            y = b.Relu(y)
        end
        return weights.cast_like(b, y, m.outputs[1])
    end
    local from = "codes = %s(x, scale, zero?); %s(codes, back_scale, back_zero?)"
    return { name = "float_static", from = from:format(carriers.QUANTIZE, carriers.DEQUANTIZE), to = unrounded }
end

return floats
