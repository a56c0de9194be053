-- Operators on quantized tensors, each a plain one between DequantizeLinear and QuantizeLinear.

local formulas = require "govsh.graph.formulas"

---Without a zero point, the codes have the type of `like`.
local function quantized(b, y, scale, zero, like)
    return b.QuantizeLinear(y, scale, zero or b:const(0, like))
end

---@param op string
---@return Lowering
local function binary(op)
    return function(b, _, x, x_scale, x_zero, y, y_scale, y_zero, scale, zero)
        local result = b:op(op, b.DequantizeLinear(x, x_scale, x_zero), b.DequantizeLinear(y, y_scale, y_zero))
        return quantized(b, result, scale, zero, x)
    end
end

---@param op string
---@param attributes string
---@return Lowering
local function unary(op, attributes)
    return function(b, attrs, x, x_scale, x_zero, scale, zero)
        if (attrs.channels_last or 0) ~= 0 then return nil, "its channels come last" end
        local result = b:op(op, b.DequantizeLinear(x, x_scale, x_zero), formulas.pick(attrs, attributes))
        return quantized(b, result, scale, zero, x)
    end
end

local function concat(b, attrs, scale, zero, ...)
    local triples, parts = { ... }, {}
    for i = 1, #triples, 3 do parts[#parts + 1] = b.DequantizeLinear(table.unpack(triples, i, i + 2)) end
    return b.QuantizeLinear(b.Concat(parts, { axis = attrs.axis }), scale, zero)
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.QLinearAdd"] = { lower = binary "Add" },
    ["com.microsoft.QLinearMul"] = { lower = binary "Mul" },
    ["com.microsoft.QLinearSigmoid"] = { lower = unary("Sigmoid", "") },
    ["com.microsoft.QLinearLeakyRelu"] = { lower = unary("LeakyRelu", "alpha") },
    ["com.microsoft.QLinearGlobalAveragePool"] = { lower = unary("GlobalAveragePool", "") },
    ["com.microsoft.QLinearAveragePool"] = {
        lower = unary("AveragePool", "auto_pad ceil_mode count_include_pad kernel_shape pads strides"),
        instances = {
            "com.microsoft.QLinearAveragePool<kernel_shape=[2], pads=[1,0], count_include_pad=1>"
                .. "(x:uint8[1,2,3], sx:[], zx:uint8[], sy:[], zy:uint8[])",
        },
    },
    ["com.microsoft.QLinearConcat"] = {
        lower = concat,
        instances = {
            "com.microsoft.QLinearConcat<axis=1>(s:[], z:int8[], a:int8[2,1], sa:[], za:int8[], "
                .. "b:int8[2,2], sb:[], zb:int8[])",
        },
    },
}
