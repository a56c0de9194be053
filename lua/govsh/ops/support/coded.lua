-- Quantized operands: codes with a scale and a zero point, for a whole tensor or for each position on an axis.

local changes = require "govsh.ops.support.changes"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local size = require "govsh.core.size"

local coded = {}

---@class Coded
---@field codes Value Of a result, those that the graph has now.
---@field scale Value
---@field zero? Value
---@field axis? integer From the front. Absent where one scale serves all.

---@alias Dequantizer fun(b: Builder, codes: Value, scale: Value, zero: Value?, axis: integer?): Value

-- A bias's scale is a product of two floats, which tools round in different ways.
local SCALE_TOLERANCE = 1e-6
-- x86 without VNNI adds two products of a uint8 and an int8 in 16 bits, which larger weights can saturate.
local LARGEST_SAFE_WEIGHT = 64

---@param parameter? Value|false
---@return boolean
function coded.is_single(parameter)
    return not parameter or parameter.shape ~= nil and size.product(parameter.shape) == 1
end

---Unlike `formulas.folded` it removes nothing, since what it was made from may be needed again.
---@param b Builder
---@param value Value
---@return Value same As a constant, if it follows from constants.
function coded.folded(b, value)
    local elements = b:fold(value)
    return elements and b:const(elements) or value
end

---@param b Builder
---@param parameter Value
---@param shape integer[]
---@return Value
local function shaped(b, parameter, shape)
    return parameter.rank == #shape and parameter or coded.folded(b, b.Reshape(parameter, b:const(shape, "int64")))
end

---@type Dequantizer
function coded.by_operator(b, codes, scale, zero, axis)
    if coded.is_single(scale) and coded.is_single(zero) then
        return b.DequantizeLinear(codes, shaped(b, scale, {}), zero and shaped(b, zero, {}))
    end
    b:need(13, "a scale for each channel")
    local count = formulas.known(axis and graph.length(codes, axis), "the number of channels")
    local function for_each(parameter)
        local vector = shaped(b, parameter, { -1 })
        return coded.is_single(vector) and coded.folded(b, b.Expand(vector, { count })) or vector
    end
    return b.DequantizeLinear(codes, for_each(scale), zero and for_each(zero), { axis = axis })
end

---Gives a weight as a constant, at any opset.
---@type Dequantizer
function coded.by_folding(b, codes, scale, zero, axis)
    if not (codes.is_constant and scale.is_constant) then return coded.by_operator(b, codes, scale, zero, axis) end
    local function along(parameter)
        local vector = b.Cast(shaped(b, parameter, { -1 }), { to = "float" })
        return changes.aligned(b, vector, axis or -1, codes.rank)
    end
    local reals = b.Cast(codes, { to = "float" })
    reals = (zero and reals - along(zero) or reals) * along(scale)
    return coded.folded(b, b.Cast(b.Reshape(reals, b:const(codes.shape, "int64")), { to = scale.dtype }))
end

---@param b Builder
---@param y Value
---@param scale Value
---@param zero Value
---@return Value
function coded.quantized(b, y, scale, zero)
    return b.QuantizeLinear(y, shaped(b, scale, {}), shaped(b, zero, {}))
end

---@param b Builder
---@param operand Coded
---@return Value scale
---@return Value zero
function coded.parameters(b, operand)
    local scale = operand.axis and operand.scale or shaped(b, operand.scale, {})
    local zero = operand.zero or b:const(0, operand.codes, scale.shape)
    return scale, operand.axis and zero or shaped(b, zero, {})
end

---@param b Builder
---@param operand Coded
---@param axis? integer The only one along which it may have several scales.
---@return Value[] ports Its codes, scale and zero point.
function coded.ports(b, operand, axis)
    if operand.axis and operand.axis ~= axis then
        decline "an operand has a scale for each position on the wrong axis"
    end
    return { operand.codes, coded.parameters(b, operand) }
end

---The same weights as uint8, where as int8 the product would depend on the processor.
---@param b Builder
---@param x Coded
---@param w Coded
---@return Coded
function coded.unsaturating(b, x, w)
    if x.codes.dtype ~= "uint8" or w.codes.dtype ~= "int8" then return w end
    local function wide(value) return b.Cast(value, { to = "int32" }) end
    local largest = b:fold(b.ReduceMax(b.Abs(wide(w.codes))))
    if largest and largest:item() <= LARGEST_SAFE_WEIGHT then return w end
    local function shifted(value) return coded.folded(b, b.Cast(wide(value) + 128, { to = "uint8" })) end
    local scale, zero = coded.parameters(b, w)
    return { codes = shifted(w.codes), scale = scale, zero = shifted(zero), axis = w.axis }
end

---@param b Builder
---@param bias Coded
---@param unit Value
local function is_in_units(b, bias, unit)
    local gap = b:fold(b.ReduceMax(b.Abs(bias.scale / unit - 1)))
    local has_offset = bias.zero and not (bias.zero.const and bias.zero.const:uniform() == 0)
    return bias.codes.dtype == "int32" and not has_offset and gap and gap:item() <= SCALE_TOLERANCE
end

---@param b Builder
---@param call QdqCall
---@param unit Value What one of a product's integer sums stands for.
---@return Value? sums The third operand in such units, if there is one.
function coded.bias(b, call, unit)
    local bias, given = call.node.inputs[3], call.operands[3]
    if not bias then return nil end
    if given and is_in_units(b, given, unit) then return given.codes end
    local sums = b.Cast(b.Round(bias / unit), { to = "int32" })
    local largest = b:fold(b.ReduceMax(b.Abs(bias / unit)))
    formulas.known(largest and largest:item() < 2 ^ 30, "a bias that fits in int32")
    call.is_rounded = true
    return coded.folded(b, sums)
end

return coded
