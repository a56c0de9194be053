-- The operators that onnxruntime's optimizer and quantizers fuse, taken apart again.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local lowering = require "govsh.rewrite.lowering"

---@param op string
---@param build Lowering
local function microsoft(op, build)
    return lowering("com.microsoft." .. op, ("Lowers onnxruntime's %s."):format(op), build)
end

local function activated(b, y, name, alpha, beta)
    if not name or name == "" then return y end
    if name == "Clip" then return b.Clip(y, { min = alpha, max = beta }) end
    return b:op(name, y, { alpha = alpha, [name == "Selu" and "gamma" or "beta"] = beta })
end

local function pick(attrs, names)
    local picked = {}
    for name in names:gmatch "%S+" do picked[name] = attrs[name] end
    return picked
end

local function fused_conv(b, attrs, x, w, bias, addend)
    local y = b.Conv(x, w, bias, pick(attrs, "auto_pad dilations group kernel_shape pads strides"))
    return activated(b, addend and y + addend or y, attrs.activation, table.unpack(attrs.activation_params or {}))
end

local function fused_gemm(b, attrs, x, w, c)
    local y = b.Gemm(x, w, c or b.opset < 11 and 0 or nil, pick(attrs, "alpha beta transA transB"))
    return activated(b, y, attrs.activation, attrs.activation_alpha, attrs.activation_beta or attrs.activation_gamma)
end

---transBatch moves the first axis behind the batch, and trans then swaps the last two.
local function operand(b, x, swaps, moves_batch)
    if (swaps == 0 and moves_batch == 0) or formulas.known(x.rank, "a rank") < 2 then return x end
    local perm = lists.range(0, x.rank)
    if moves_batch ~= 0 then table.insert(perm, x.rank - 1, table.remove(perm, 1)) end
    if swaps ~= 0 then perm[#perm], perm[#perm - 1] = perm[#perm - 1], perm[#perm] end
    return b.Transpose(x, { perm = perm })
end

local function fused_matmul(b, attrs, x, y)
    local product = b.MatMul(operand(b, x, attrs.transA, attrs.transBatchA),
        operand(b, y, attrs.transB, attrs.transBatchB))
    return attrs.alpha == 1 and product or product * attrs.alpha
end

local function gelu(b, x, approximate)
    return b:has "Gelu" and b.Gelu(x, { approximate = approximate }) or formulas.gelu(b, x, approximate)
end

local function normalized(b, x, gain, bias, epsilon, is_centred)
    local op = is_centred and "LayerNormalization" or "RMSNormalization"
    if b:has(op) then return (b:op(op, x, gain, bias, { epsilon = epsilon })) end
    return formulas.affine(formulas.standardize(b, x, formulas.axes_from(b, x, -1), epsilon, is_centred), gain, bias)
end

local function skip_norm(is_centred, b, attrs, x, skip, gain, bias, addend)
    local sum = addend and x + skip + addend or x + skip
    return normalized(b, sum, gain, bias, attrs.epsilon, is_centred), false, false, sum
end

local function embed_norm(b, attrs, ids, segments, words, places, kinds, gain, bias, mask, positions)
    local sum = b.Gather(words, ids) + b.Gather(places, positions or b.Range(0, formulas.length(b, ids, 1), 1))
    sum = segments and sum + b.Gather(kinds, segments) or sum
    local flags = b.Cast(mask and b.Equal(mask, 1) or b.Less(ids, ids), { to = "int32" })
    return normalized(b, sum, gain, bias, attrs.epsilon, true), b.ReduceSum(flags, { axes = { 1 }, keepdims = 0 }), sum
end

local function integer_product(b, _, x, w, x_scale, w_scale, x_zero, w_zero, bias)
    if w.rank == 1 then return nil, "its weights are a vector" end
    local product = b.Cast(b.MatMulInteger(x, w, x_zero, w_zero), { to = formulas.known(w_scale.dtype, "the type") })
    return formulas.affine(product, x_scale * w_scale, bias)
end

---Without a zero point, the codes have the type of `like`.
local function quantized(b, y, scale, zero, like)
    return b.QuantizeLinear(y, scale, zero or b:const(0, like))
end

local function quantized_binary(op)
    return microsoft("QLinear" .. op, function(b, _, x, x_scale, x_zero, y, y_scale, y_zero, scale, zero)
        local result = b:op(op, b.DequantizeLinear(x, x_scale, x_zero), b.DequantizeLinear(y, y_scale, y_zero))
        return quantized(b, result, scale, zero, x)
    end)
end

local function quantized_unary(op, attributes)
    return microsoft("QLinear" .. op, function(b, attrs, x, x_scale, x_zero, scale, zero)
        if (attrs.channels_last or 0) ~= 0 then return nil, "its channels come last" end
        return quantized(b, b:op(op, b.DequantizeLinear(x, x_scale, x_zero), pick(attrs, attributes)), scale, zero, x)
    end)
end

local function quantized_concat(b, attrs, scale, zero, ...)
    local triples, parts = { ... }, {}
    for i = 1, #triples, 3 do parts[#parts + 1] = b.DequantizeLinear(table.unpack(triples, i, i + 2)) end
    return b.QuantizeLinear(b.Concat(parts, { axis = attrs.axis }), scale, zero)
end

---Each byte holds two weights, the earlier in its low half. They are unpacked by nodes, so the file stays small.
local function four_bit_product(b, attrs, x, packed, scales, zeros, groups, bias)
    if attrs.bits ~= 4 or groups or (zeros and zeros.dtype ~= "uint8") then return nil, "it is not plain 4-bit" end
    local blocks = -(-attrs.K // attrs.block_size)
    local function unpacked(bytes, count)
        local codes = b.DequantizeLinear(b.Reshape(bytes, { attrs.N, -1, 1 }), b:const(1.0))
        local high = b.Floor(codes / 16)
        local both = b.Reshape(b.Concat(codes - high * 16, high, { axis = 2 }), { attrs.N, -1 })
        return b.Cast(b.Slice(both, { starts = { 0 }, ends = { count }, axes = { 1 } }), { to = scales.dtype })
    end
    local codes = b.Reshape(unpacked(packed, blocks * attrs.block_size), { attrs.N, blocks, -1 })
    local centred = codes - (zeros and b.Unsqueeze(unpacked(zeros, blocks), { 2 }) or 8)
    local rows = b.Reshape(centred * b.Reshape(scales, { attrs.N, blocks, 1 }), { attrs.N, -1 })
    rows = graph.length(rows, 1) == attrs.K and rows
        or b.Slice(rows, { starts = { 0 }, ends = { attrs.K }, axes = { 1 } })
    local product = b.MatMul(x, b.Transpose(rows, { perm = { 1, 0 } }))
    return bias and product + bias or product
end

---@type Rule[]
return {
    microsoft("FusedConv", fused_conv),
    microsoft("FusedGemm", fused_gemm),
    microsoft("FusedMatMul", fused_matmul),
    microsoft("Gelu", function(b, _, x) return gelu(b, x) end),
    microsoft("BiasGelu", function(b, _, x, bias) return gelu(b, x + bias) end),
    microsoft("FastGelu", function(b, _, x, bias) return gelu(b, bias and x + bias or x, "tanh") end),
    microsoft("QuickGelu", function(b, attrs, x) return x * b.Sigmoid(attrs.alpha * x) end),
    microsoft("SkipLayerNormalization", function(...) return skip_norm(true, ...) end),
    microsoft("SkipSimplifiedLayerNormalization", function(b, attrs, x, skip, gain, addend)
        return skip_norm(false, b, attrs, x, skip, gain, nil, addend)
    end),
    microsoft("EmbedLayerNormalization", embed_norm),
    microsoft("MatMulIntegerToFloat", integer_product),
    microsoft("DynamicQuantizeMatMul", function(b, attrs, x, w, w_scale, w_zero, bias)
        local codes, scale, zero = b.DynamicQuantizeLinear(x)
        return integer_product(b, attrs, codes, w, scale, w_scale, zero, w_zero, bias)
    end),
    microsoft("MatMulNBits", four_bit_product),
    quantized_binary "Add",
    quantized_binary "Mul",
    quantized_unary("Sigmoid", ""),
    quantized_unary("LeakyRelu", "alpha"),
    quantized_unary("GlobalAveragePool", ""),
    quantized_unary("AveragePool", "auto_pad ceil_mode count_include_pad kernel_shape pads strides"),
    microsoft("QLinearConcat", quantized_concat),
}
