-- The products and activations that onnxruntime's optimizer fuses.

local forms = require "govsh.graph.builder.forms"
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"

---Parameters that the activation has no use for are passed over.
local function activated(b, y, name, alpha, beta)
    if not name or name == "" then return y end
    if name == "Clip" then return b.Clip(y, { min = alpha, max = beta }) end
    if name == "Affine" then return y * alpha + beta end
    if name == "ScaledTanh" then return b.Tanh(y * beta) * alpha end
    if name == "ParametricSoftplus" then return b.Softplus(y * beta) * alpha end
    local takes = (forms.at(name, b.opset) or { attribute = {} }).attribute
    return b:op(name, y, { alpha = takes.alpha and alpha, beta = takes.beta and beta, gamma = takes.gamma and beta })
end

local function fused_conv(b, attrs, x, w, bias, addend)
    local y = b.Conv(x, w, bias, formulas.pick(attrs, "auto_pad dilations group kernel_shape pads strides"))
    return activated(b, addend and y + addend or y, attrs.activation, table.unpack(attrs.activation_params or {}))
end

local function fused_gemm(b, attrs, x, w, c)
    local y = b.Gemm(x, w, c or b.opset < 11 and 0 or nil, formulas.pick(attrs, "alpha beta transA transB"))
    local second = attrs[attrs.activation == "Selu" and "activation_gamma" or "activation_beta"]
    return activated(b, y, attrs.activation, attrs.activation_alpha, second)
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

---- Meanings ----

local function activation(p, y, name, alpha, beta)
    if not name or name == "" then return y end
    if name == "Clip" then return p.map(p.clamp, y, alpha, beta) end
    if name == "Affine" then return y * alpha + beta end
    local scaled = ({ ScaledTanh = "Tanh", ParametricSoftplus = "Softplus" })[name]
    if scaled then return p:as(scaled, {}, y * beta) * alpha end
    return p:as(name, { alpha = alpha, beta = beta, gamma = beta }, y)
end

local function conv_meaning(p, x, w, bias, addend)
    local y = p:as("Conv", p.attrs, x, w, bias) + (addend or 0)
    return activation(p, y, p.attrs.activation, table.unpack(p.attrs.activation_params or {}))
end

local function gemm_meaning(p, x, w, c)
    local attrs = p.attrs
    return activation(p, p:as("Gemm", attrs, x, w, c), attrs.activation, attrs.activation_alpha,
        attrs.activation == "Selu" and attrs.activation_gamma or attrs.activation_beta)
end

local function arranged(p, x, swaps, moves_batch)
    local rank = #x.shape
    if rank < 2 then return x end
    local batch, rows = lists.range(0, rank - 2), rank - 2
    if moves_batch ~= 0 then batch, rows = lists.range(1, rank - 1), 0 end
    return p.transpose(x, lists.joined(batch, swaps ~= 0 and { rank - 1, rows } or { rows, rank - 1 }))
end

local function matmul_meaning(p, x, y)
    local attrs = p.attrs
    return p:as("MatMul", {}, arranged(p, x, attrs.transA, attrs.transBatchA),
        arranged(p, y, attrs.transB, attrs.transBatchB)) * attrs.alpha
end

---@param approximate string
---@return Meaning
local function biased_gelu(approximate)
    return function(p, x, bias) return p:as("Gelu", { approximate = approximate }, x + (bias or 0)) end
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.FusedConv"] = {
        lower = fused_conv, meaning = conv_meaning,
        instances = {
            'com.microsoft.FusedConv<activation="Relu", pads=[1,0]>(x:[1,2,3], w:[2,2,2], bias:[2], addend:[1,2,3])',
            'com.microsoft.FusedConv<activation="Clip", activation_params=[0.0, 6.0], group=2>(x:[1,2,3], w:[2,1,2])',
            'com.microsoft.FusedConv<activation="HardSigmoid", activation_params=[0.25, 0.5]>(x:[1,1,3], w:[1,1,2])',
        },
        mend = mending.windows,
    },
    ["com.microsoft.FusedGemm"] = {
        lower = fused_gemm, meaning = gemm_meaning,
        instances = {
            'com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.25, transB=1, beta=2>'
                .. "(a:[2,3], b:[2,3], c:[2])",
            'com.microsoft.FusedGemm<activation="Tanh", transA=1, alpha=0.5>(a:[3,2], b:[3,1])',
        },
        mend = mending.gemm,
    },
    ["com.microsoft.FusedMatMul"] = {
        lower = fused_matmul, meaning = matmul_meaning,
        instances = {
            "com.microsoft.FusedMatMul<transA=1, alpha=0.5>(a:[2,3,2], b:[3,2])",
            "com.microsoft.FusedMatMul<transBatchA=1, transBatchB=1, transB=1>(a:[3,2,2], b:[1,2,2])",
        },
        mend = mending.product(1, 2),
    },
    ["com.microsoft.Gelu"] = { lower = function(b, _, x) return gelu(b, x) end, meaning = biased_gelu "none" },
    ["com.microsoft.BiasGelu"] = {
        lower = function(b, _, x, bias) return gelu(b, x + bias) end, meaning = biased_gelu "none",
    },
    ["com.microsoft.FastGelu"] = {
        lower = function(b, _, x, bias) return gelu(b, bias and x + bias or x, "tanh") end,
        meaning = biased_gelu "tanh",
    },
    ["com.microsoft.QuickGelu"] = {
        lower = function(b, attrs, x) return x * b.Sigmoid(attrs.alpha * x) end,
        meaning = function(p, x) return p:as("Swish", p.attrs, x) end,
    },
}
