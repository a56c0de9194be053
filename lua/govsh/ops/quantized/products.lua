-- Products of quantized tensors.

local formulas = require "govsh.graph.formulas"
local mending = require "govsh.ops.support.mending"

local function integer_product(b, _, x, w, x_scale, w_scale, x_zero, w_zero, bias)
    if w.rank == 1 then return nil, "its weights are a vector" end
    return formulas.affine(formulas.integer_product(b, x, w, x_zero, w_zero, w_scale), x_scale * w_scale, bias)
end

local function dynamic_product(b, attrs, x, w, w_scale, w_zero, bias)
    local codes, scale, zero = b.DynamicQuantizeLinear(x)
    return integer_product(b, attrs, codes, w, scale, w_scale, zero, w_zero, bias)
end

local function quantized_gemm(b, attrs, x, x_scale, x_zero, w, w_scale, w_zero, bias, scale, zero)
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

---@type table<string, OperatorEntry>
return {
    MatMulInteger = { meaning = matmul_integer, mend = mending.product(1, 2) },
    ["com.microsoft.MatMulIntegerToFloat"] = {
        lower = integer_product,
        instances = {
            "com.microsoft.MatMulIntegerToFloat(a:uint8[2,2], b:int8[2,3], sa:[], sb:[3], "
                .. "za:uint8[], zb:int8[3], bias:[3])",
        },
    },
    ["com.microsoft.DynamicQuantizeMatMul"] = { lower = dynamic_product },
    ["com.microsoft.QGemm"] = { into = "MatMulInteger", lower = quantized_gemm },
    QLinearMatMul = { mend = mending.product(1, 4) },
    ConvInteger = { mend = mending.windows },
    QLinearConv = { mend = mending.windows },
}
