-- What attention and rotary embedding mean. Heads are [batch, heads, sequence, size].

local array = require "govsh.tools.prove.array"
local S = require "govsh.tools.prove.scalar"
local undecided = require "govsh.tools.prove.undecided"

---@type table<string, Meaning>
local meanings = {}

local SWAPPED = { 0, 2, 1, 3 }

local function as_heads(x, count)
    return #x.shape == 4 and x or array.transpose(array.reshape(x, { x.shape[1], x.shape[2], count, -1 }), SWAPPED)
end

local function as_rows(heads)
    return array.reshape(array.transpose(heads, SWAPPED), { heads.shape[1], heads.shape[3], -1 })
end

local function after(past, new) return past and array.concat({ past, new }, 2) or new end

local function hiding_future(queries, keys, offset)
    return array.new({ queries, keys }, function(index)
        return S.of((index - 1) % keys > (index - 1) // keys + offset and -math.huge or 0)
    end)
end

---A product in which each head of `shared` serves several of `each` in a row.
local function grouped_product(call, each, shared)
    local batch, groups, rows = each.shape[1], shared.shape[2], each.shape[3]
    local product = call:as("MatMul", {}, array.reshape(each, { batch, groups, -1, each.shape[4] }), shared)
    return array.reshape(product, { batch, each.shape[2], rows, -1 })
end

local function attend(call, q, k, v, bias)
    local scale, cap = call.attrs.scale or 0, call.attrs.softcap or 0
    local scores = grouped_product(call, q, array.transpose(k, { 0, 1, 3, 2 }))
        * (scale ~= 0 and scale or 1 / S.sqrt(q.shape[4]))
    if cap ~= 0 then scores = call:as("Tanh", {}, scores / cap) * cap end
    return grouped_product(call, call:as("Softmax", { axis = 3 }, scores + bias), v)
end

function meanings.Attention(call, q, k, v, mask, past_k, past_v, lengths)
    local attrs, heads = call.attrs, as_heads(q, call.attrs.q_num_heads)
    k, v = after(past_k, as_heads(k, attrs.kv_num_heads)), after(past_v, as_heads(v, attrs.kv_num_heads))
    if lengths or attrs.softmax_precision or mask and mask.shape[#mask.shape] ~= k.shape[3] then
        undecided.raise "the prover does not know Attention with lengths, a short mask or a precision of its own"
    end
    local bias = mask and mask.dtype == "bool" and array.map(S.choose, mask, 0, -math.huge) or mask or 0
    if attrs.is_causal ~= 0 then
        bias = hiding_future(heads.shape[3], k.shape[3], past_k and past_k.shape[3] or 0) + bias
    end
    local y = attend(call, heads, k, v, bias)
    return #q.shape == 3 and as_rows(y) or y, k, v
end

local function attend_as_microsoft(call, q, k, v, mask, addend)
    if mask or call.attrs.do_rotary == 1 then
        undecided.raise "the prover knows onnxruntime's attention only without a mask of keys, and without rotation"
    end
    local queries, keys, bias = q.shape[3], k.shape[3], addend or 0
    if call.attrs.unidirectional ~= 0 then bias = hiding_future(queries, keys, keys - queries) + bias end
    return as_rows(attend(call, q, k, v, bias))
end

meanings["com.microsoft.Attention"] = function(call, x, w, bias, mask, past, addend)
    if past then undecided.raise "the prover knows onnxruntime's Attention only without a cache" end
    local all, parts, first = call:as("MatMul", {}, x, w) + (bias or 0), {}, 0
    for index = 1, 3 do
        local width = (call.attrs.qkv_hidden_sizes or {})[index] or w.shape[2] // 3
        parts[index], first = as_heads(array.slice(all, 2, first, width), call.attrs.num_heads), first + width
    end
    return attend_as_microsoft(call, parts[1], parts[2], parts[3], mask, addend)
end

meanings["com.microsoft.MultiHeadAttention"] = function(call, q, k, v, bias, mask, addend, past_k, past_v)
    if not (k and v and #q.shape == 3 and #k.shape == 3) then
        undecided.raise "the prover knows MultiHeadAttention only with rows of queries, keys and values"
    end
    local parts, first = {}, 0
    for index, x in ipairs { q, k, v } do
        parts[index] = as_heads(bias and x + array.slice(bias, 0, first, x.shape[3]) or x, call.attrs.num_heads)
        first = first + x.shape[3]
    end
    k, v = after(past_k, parts[2]), after(past_v, parts[3])
    return attend_as_microsoft(call, parts[1], k, v, mask, addend), k, v
end

function meanings.RotaryEmbedding(call, x, cos, sin, positions)
    if positions then cos, sin = array.rows(cos, array.known(positions)), array.rows(sin, array.known(positions)) end
    local heads, attrs = as_heads(x, call.attrs.num_heads), call.attrs
    local _, count, length, width = table.unpack(heads.shape)
    local half = (attrs.rotary_embedding_dim > 0 and attrs.rotary_embedding_dim or width) // 2
    local strides, is_interleaved = array.strides(cos.shape), attrs.interleaved ~= 0
    local turned = array.new(heads.shape, function(index)
        local column, row = (index - 1) % width, (index - 1) // width
        if column >= 2 * half then return heads[index] end
        local pair, is_second = column % half, column >= half
        if is_interleaved then pair, is_second = column // 2, column % 2 == 1 end
        local angle = row // length // count * strides[1] + row % length * strides[2] + pair + 1
        local distance = is_interleaved and 1 or half
        local partner = is_second and heads[index - distance] or -heads[index + distance]
        return heads[index] * cos[angle] + partner * sin[angle]
    end)
    return #x.shape == 3 and as_rows(turned) or turned
end

meanings["com.microsoft.RotaryEmbedding"] = function(call, x, positions, cos, sin)
    local attrs = call.attrs
    if #positions.shape ~= 2 or (attrs.scale or 1) ~= 1 or attrs.is_packed_batching == 1 then
        undecided.raise "the prover knows onnxruntime's RotaryEmbedding only with a position for each token"
    end
    local count = (attrs.num_heads or 0) > 0 and attrs.num_heads or x.shape[3] // (2 * cos.shape[2])
    local own = { num_heads = count, interleaved = attrs.interleaved,
        rotary_embedding_dim = attrs.rotary_embedding_dim }
    return call:as("RotaryEmbedding", own, x, cos, sin, positions)
end

return meanings
