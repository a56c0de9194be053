-- Operators on quantized tensors, each a plain one between DequantizeLinear and QuantizeLinear.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lanes = require("govsh.ops.math.lanewise").Softmax.lanes --[[@as LaneAxes]]
local lists = require "govsh.base.lists"
local windows = require "govsh.ops.support.windows"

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

---@param compute fun(b: Builder, attrs: table<string, any>, x: Value): Value
---@return Lowering
local function unary(compute)
    return function(b, attrs, x, x_scale, x_zero, scale, zero)
        return quantized(b, compute(b, attrs, b.DequantizeLinear(x, x_scale, x_zero)), scale, zero, x)
    end
end

---@param pool fun(b: Builder, attrs: table<string, any>, x: Value): Value Takes the channels first.
---@return Lowering
local function pooling(pool)
    return unary(function(b, attrs, x)
        if attrs.channels_last == 0 then return pool(b, attrs, x) end
        local rank = formulas.known(x.rank, "the rank")
        local y = pool(b, attrs, b.Transpose(x, { perm = lists.joined({ 0, rank - 1 }, lists.range(1, rank - 1)) }))
        return b.Transpose(y, { perm = lists.joined({ 0 }, lists.range(2, rank), { 1 }) })
    end)
end

---Where it counts the padding, it also counts what a last window reaches beyond it, as AveragePool does not.
local function average_pool(b, attrs, x)
    local own = formulas.pick(attrs, "auto_pad ceil_mode count_include_pad kernel_shape pads strides")
    if own.ceil_mode == 0 or own.count_include_pad == 0 or own.auto_pad:find "^SAME" then
        return b.AveragePool(x, own)
    end
    own.pads = windows.floor_pads(x, own) or decline "its last window depends on a size that is not known"
    own.auto_pad = nil
    own.ceil_mode = nil
    return b.AveragePool(x, own)
end

---Its attribute says by which opset's Softmax it goes.
local function softmax(b, attrs, x)
    local axes = formulas.known(lanes(attrs.axis, x.rank, attrs.opset), "the rank")
    if lists.same(lanes(attrs.axis, x.rank, b.opset), axes) then return b.Softmax(x, { axis = axes[1] }) end
    local power = b.Exp(x - b.ReduceMax(x, { axes = axes }))
    return power / b.ReduceSum(power, { axes = axes })
end

local function where(b, _, condition, x, x_scale, x_zero, y, y_scale, y_zero, scale, zero)
    local chosen = b.Where(condition, b.DequantizeLinear(x, x_scale, x_zero), b.DequantizeLinear(y, y_scale, y_zero))
    return b.QuantizeLinear(chosen, scale, zero)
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
    ["com.microsoft.QLinearSigmoid"] = { lower = unary(function(b, _, x) return b.Sigmoid(x) end) },
    ["com.microsoft.QLinearLeakyRelu"] = {
        lower = unary(function(b, attrs, x) return b.LeakyRelu(x, { alpha = attrs.alpha }) end),
    },
    ["com.microsoft.QLinearSoftmax"] = { lower = unary(softmax) },
    ["com.microsoft.QLinearWhere"] = { lower = where },
    ["com.microsoft.QLinearGlobalAveragePool"] = {
        lower = pooling(function(b, _, x) return b.GlobalAveragePool(x) end),
    },
    ["com.microsoft.QLinearAveragePool"] = {
        lower = pooling(average_pool),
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
