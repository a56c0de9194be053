-- Products of quantized tensors.

local coded = require "govsh.ops.support.coded"
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"

local WINDOW = "auto_pad dilations group kernel_shape pads strides"

local function integer_product(b, _, x, w, x_scale, w_scale, x_zero, w_zero, bias)
    if w.rank == 1 then return nil, "its weights are a vector" end
    return formulas.affine(formulas.integer_product(b, x, w, x_zero, w_zero, w_scale), x_scale * w_scale, bias)
end

local function dynamic_product(b, attrs, x, w, w_scale, w_zero, bias)
    local codes, scale, zero = b.DynamicQuantizeLinear(x)
    return integer_product(b, attrs, codes, w, scale, w_scale, zero, w_zero, bias)
end

local ONLY_A_SCALE = "its result has a scale and no zero point"

local function quantized_gemm(b, attrs, x, x_scale, x_zero, w, w_scale, w_zero, bias, scale, zero)
    if scale and not zero then return nil, ONLY_A_SCALE end
    local function operand(matrix, flag) return flag ~= 0 and b.Transpose(matrix, { perm = { 1, 0 } }) or matrix end
    local sums = b.MatMulInteger(operand(x, attrs.transA), operand(w, attrs.transB), x_zero, w_zero)
    local unit = attrs.alpha == 1 and x_scale * w_scale or attrs.alpha * x_scale * w_scale
    local y = b.Cast(bias and sums + bias or sums, { to = "float" }) * unit
    return scale and b.QuantizeLinear(y, scale, zero) or y
end

local function matmul_integer(p, a, b, a_zero, b_zero)
    local rows = a_zero and #a_zero.shape == 1 and p.along(a_zero, -2, #a.shape) or a_zero
    return p:as("MatMul", {}, a - (rows or 0), b - (b_zero or 0))
end

---- To QDQ and floats ----

---@param real Dequantizer
---@return Lowering
local function plain_matmul(real)
    return function(b, _, x, x_scale, x_zero, w, w_scale, w_zero, scale, zero)
        if not coded.is_single(x_scale) or w_scale.rank ~= 1 and not coded.is_single(w_scale) then
            return nil, "it has a scale for each row, or for each matrix"
        end
        local columns = formulas.known(w.rank, "the rank") - 1
        local y = b.MatMul(real(b, x, x_scale, x_zero), real(b, w, w_scale, w_zero, columns))
        return coded.quantized(b, y, scale, zero)
    end
end

---@param real Dequantizer
---@return Lowering
local function plain_conv(real)
    return function(b, attrs, x, x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias)
        if scale and not zero then return nil, ONLY_A_SCALE end
        bias = bias and real(b, bias, coded.folded(b, x_scale * w_scale), nil, 0)
        w = real(b, w, w_scale, w_zero, 0)
        local y = b.Conv(real(b, x, x_scale, x_zero), w, bias, formulas.pick(attrs, WINDOW))
        return coded.quantized(b, y, scale, zero)
    end
end

---@param real Dequantizer
---@return Lowering
local function plain_gemm(real)
    return function(b, attrs, x, x_scale, x_zero, w, w_scale, w_zero, bias, scale, zero)
        bias = bias and real(b, bias, coded.folded(b, attrs.alpha * x_scale * w_scale), nil, (bias.rank or 0) - 1)
        w = real(b, w, w_scale, w_zero, attrs.transB ~= 0 and 0 or 1)
        local y = b.Gemm(real(b, x, x_scale, x_zero), w, bias, formulas.pick(attrs, "alpha transA transB"))
        return scale and coded.quantized(b, y, scale, zero) or y
    end
end

---- From QDQ ----

---@param b Builder
---@param call QdqCall
---@param axis? integer That of the weight's channels.
---@return Value[] ports The codes, scales and zero points of both factors.
local function factors(b, call, axis)
    local x, w = call.operands[1], call.operands[2]
    formulas.known(x and w, "the scale of a factor")
    return lists.joined(coded.ports(b, x), coded.ports(b, call.may_saturate and w or coded.unsaturating(b, x, w), axis))
end

---@type QdqFusion
local function fused_matmul(b, call)
    local columns = call.node.inputs[2].rank == 2 and 1 or nil
    return b.QLinearMatMul(factors(b, call, columns), coded.parameters(b, call.result))
end

---@type QdqFusion
local function fused_conv(b, call)
    local ports = factors(b, call, 0)
    local scale, zero = coded.parameters(b, call.result)
    if ports[6].const and not ports[6].const:uniform() then
        return nil, "onnxruntime wants one zero point for all filters"
    end
    return b.QLinearConv(ports, scale, zero, coded.bias(b, call, ports[2] * ports[5]),
        formulas.pick(call.node.attrs, WINDOW))
end

---@type QdqFusion
local function fused_gemm(b, call)
    local attrs = call.node.attrs
    if attrs.beta ~= 1 and call.node.inputs[3] then return nil, "QGemm has no beta" end
    local ports = factors(b, call, attrs.transB ~= 0 and 0 or 1)
    local scale, zero = coded.parameters(b, call.result)
    local bias = coded.bias(b, call, attrs.alpha * ports[2] * ports[5])
    return (b:op("com.microsoft.QGemm", ports, bias, scale, zero, formulas.pick(attrs, "alpha transA transB")))
end

local function as_floats(p, sums) return p:in_type("float", "int32"):as("Cast", {}, sums) end

local function scaled_product(p, a, b, a_scale, b_scale, a_zero, b_zero, bias)
    local sums = p:in_type("int32"):as("MatMulInteger", {}, a, b, a_zero, b_zero)
    return as_floats(p, sums) * a_scale * b_scale + (bias or 0)
end

local function dynamic_meaning(p, a, b, b_scale, b_zero, bias)
    local codes, scale, zero = p:all_of("DynamicQuantizeLinear", {}, a)
    return scaled_product(p, codes, b, scale, b_scale, zero, b_zero, bias)
end

local function gemm_meaning(p, a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero)
    local function operand(x, flag) return flag ~= 0 and p.transpose(x, { 1, 0 }) or x end
    local whole = p:in_type "int32"
    local sums = whole:as("MatMul", {}, operand(a, p.attrs.transA) - a_zero, operand(b, p.attrs.transB) - b_zero)
    local y = as_floats(p, whole:wrapped(sums + (bias or 0))) * a_scale * b_scale * p.attrs.alpha
    return scale and p:as("QuantizeLinear", {}, y, scale, zero) or y
end

---@type table<string, OperatorEntry>
return {
    MatMulInteger = { meaning = matmul_integer, mend = mending.product(1, 2), integer_form_of = "MatMul" },
    ["com.microsoft.MatMulIntegerToFloat"] = {
        meaning = scaled_product,
        lower = integer_product, as_floats = integer_product,
        instances = {
            "com.microsoft.MatMulIntegerToFloat(a:uint8[2,2], b:int8[2,3], sa:[], sb:[3], "
                .. "za:uint8[], zb:int8[3], bias:[3])",
        },
    },
    ["com.microsoft.DynamicQuantizeMatMul"] = {
        lower = dynamic_product, as_floats = dynamic_product,
        meaning = dynamic_meaning,
        instances = { "com.microsoft.DynamicQuantizeMatMul(a:[1,2], b:int8[2,2], sb:[2], zb:int8[2], bias:[2])" },
    },
    ["com.microsoft.QGemm"] = {
        meaning = gemm_meaning,
        instances = {
            "com.microsoft.QGemm<transB=1, alpha=0.5>(a:uint8[1,2], sa:[], za:uint8[], "
                .. "b:int8[2,2], sb:[2], zb:int8[2], c:int32[2], s:[], z:uint8[])",
        },
        into = "MatMulInteger", lower = quantized_gemm, from_qdq = { op = "Gemm", fuse = fused_gemm },
        as_qdq = plain_gemm(coded.by_operator), as_floats = plain_gemm(coded.by_folding),
    },
    QLinearMatMul = {
        mend = mending.product(1, 4), from_qdq = { op = "MatMul", fuse = fused_matmul },
        as_qdq = plain_matmul(coded.by_operator), as_floats = plain_matmul(coded.by_folding),
    },
    ConvInteger = { mend = mending.windows, integer_form_of = "Conv" },
    QLinearConv = {
        mend = mending.windows, from_qdq = { op = "Conv", fuse = fused_conv },
        as_qdq = plain_conv(coded.by_operator), as_floats = plain_conv(coded.by_folding),
    },
}
