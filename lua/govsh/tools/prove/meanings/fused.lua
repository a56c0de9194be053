-- What onnxruntime's fused operators mean.

local array = require "govsh.tools.prove.array"
local tensor = require "govsh.core.tensor"

---@type table<string, Meaning>
local own = {}

function own.Gelu(call, x) return call:as("Gelu", {}, x) end

function own.BiasGelu(call, x, bias) return call:as("Gelu", {}, x + bias) end

function own.FastGelu(call, x, bias) return call:as("Gelu", { approximate = "tanh" }, x + (bias or 0)) end

function own.QuickGelu(call, x) return call:as("Swish", call.attrs, x) end

local function activated(call, y, first, second)
    local op = call.attrs.activation or ""
    return op == "" and y or call:as(op, { alpha = first, min = first, beta = second, gamma = second, max = second }, y)
end

function own.FusedConv(call, x, w, bias, addend)
    local y = call:as("Conv", call.attrs, x, w, bias) + (addend or 0)
    return activated(call, y, table.unpack(call.attrs.activation_params or {}))
end

function own.FusedGemm(call, a, b, c)
    local attrs = call.attrs
    return activated(call, call:as("Gemm", attrs, a, b, c), attrs.activation_alpha,
        attrs.activation_beta or attrs.activation_gamma)
end

local function turned(x, swaps, moves_batch)
    local rank, perm = #x.shape, {}
    if rank < 2 then return x end
    for axis = 1, rank - 2 do perm[axis] = moves_batch ~= 0 and axis or axis - 1 end
    local rows = moves_batch ~= 0 and 0 or rank - 2
    perm[rank - 1], perm[rank] = swaps ~= 0 and rank - 1 or rows, swaps ~= 0 and rows or rank - 1
    return array.transpose(x, perm)
end

function own.FusedMatMul(call, a, b)
    local attrs = call.attrs
    return call:as("MatMul", {}, turned(a, attrs.transA, attrs.transBatchA), turned(b, attrs.transB, attrs.transBatchB))
        * attrs.alpha
end

function own.SkipLayerNormalization(call, x, skip, gain, bias, addend)
    local sum = x + skip + (addend or 0)
    return call:as("LayerNormalization", call.attrs, sum, gain, bias), nil, nil, sum
end

function own.SkipSimplifiedLayerNormalization(call, x, skip, gain, addend)
    local sum = x + skip + (addend or 0)
    return call:as("RMSNormalization", call.attrs, sum, gain), nil, nil, sum
end

function own.EmbedLayerNormalization(call, ids, segments, words, places, kinds, gain, bias, _, positions)
    local sum = array.rows(words, array.known(ids))
        + (positions and array.rows(places, array.known(positions)) or array.slice(places, 0, 0, ids.shape[2]))
        + (segments and array.rows(kinds, array.known(segments)) or 0)
    return call:as("LayerNormalization", call.attrs, sum, gain, bias), nil, sum
end

function own.MatMulIntegerToFloat(call, a, b, a_scale, b_scale, a_zero, b_zero, bias)
    local whole = setmetatable({ traits = tensor.dtype "int32" }, { __index = call })
    local product = whole:as("MatMulInteger", {}, a, b, a_zero, b_zero)
    local converted = setmetatable({ input_dtype = "int32" }, { __index = call }):as("Cast", {}, product)
    return converted * a_scale * b_scale + (bias or 0)
end

local meanings = {}
for op, meaning in pairs(own) do meanings["com.microsoft." .. op] = meaning end
return meanings
