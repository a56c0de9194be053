-- Attention and RotaryEmbedding, of the default domain and of onnxruntime's.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local heads = require "govsh.rules.support.heads"
local lists = require "govsh.base.lists"
local lowering = require "govsh.rewrite.lowering"
local parts = require "govsh.graph.parts"
local size = require "govsh.core.size"

local function penalty_where(b, condition, penalty, like)
    return b.Where(condition, b:const(penalty, like), b:const(0, like))
end

local function appended(b, past, new)
    return past and b.Concat(past, new, { axis = 2 }) or new
end

---From opset 24, a mask that is shorter than the keys hides the rest.
local function padded(b, bias, k)
    if b.opset < 24 or size.equal(formulas.known(bias.shape, "the mask's shape")[bias.rank], k.shape[3]) then
        return bias
    end
    local missing = b.Unsqueeze(formulas.length(b, k, 2) - formulas.length(b, bias, -1), { 0 })
    return b.Pad(bias, b.Concat(b:const(0, "int64", { 2 * bias.rank - 1 }), missing, { axis = 0 }), -math.huge)
end

local function beyond(b, k, lengths)
    return b.Not(b.Less(heads.positions(b, k), b.Reshape(b.Cast(lengths, { to = "int64" }), { -1, 1, 1, 1 })))
end

local function attention(b, attrs, q, k, v, mask, past_k, past_v, lengths)
    local is_rows = formulas.known(q.rank, "the rank") == 3
    if is_rows then
        q, k, v = heads.split(b, q, attrs.q_num_heads), heads.split(b, k, attrs.kv_num_heads),
            heads.split(b, v, attrs.kv_num_heads)
    end
    k, v = appended(b, past_k, k), appended(b, past_v, v)
    local biases = {}
    if mask then
        local is_addend = formulas.known(mask.dtype, "the mask's type") ~= "bool"
        local bias = is_addend and (mask.dtype == q.dtype and mask or b.Cast(mask, { to = q.dtype }))
        biases[1] = padded(b, bias or penalty_where(b, b.Not(mask), -math.huge, q), k)
    end
    if attrs.is_causal ~= 0 then
        local future = heads.future(b, q, k, past_k and formulas.length(b, past_k, 2))
        biases[#biases + 1] = penalty_where(b, future, -math.huge, q)
    end
    biases[#biases + 1] = lengths and penalty_where(b, beyond(b, k, lengths), -math.huge, q)
    local y, stages = heads.attend(b, q, k, v,
        { scale = attrs.scale, softcap = attrs.softcap, biases = biases, precision = attrs.softmax_precision })
    return is_rows and heads.join(b, y) or y, k, v, stages[attrs.qk_matmul_output_mode + 1]
end

local function rotary(b, attrs, x, cos, sin, positions)
    if positions then cos, sin = b.Gather(cos, positions), b.Gather(sin, positions) end
    local is_rows = formulas.known(x.rank, "the rank") == 3
    local y = heads.rotate(b, is_rows and heads.split(b, x, attrs.num_heads) or x, cos, sin,
        (attrs.interleaved or 0) ~= 0, attrs.rotary_embedding_dim or 0)
    return is_rows and heads.join(b, y) or y
end

---One position stands for the first of a run.
local function microsoft_rotary(b, attrs, x, positions, cos, sin)
    if (attrs.is_packed_batching or 0) ~= 0 or (attrs.scale or 1) ~= 1 then return nil, "it is packed or scaled" end
    local is_rows = formulas.known(x.rank, "the rank") == 3
    if formulas.known(positions.rank, "the rank") < 2 then
        positions = b.Unsqueeze(b.Range(0, formulas.length(b, x, is_rows and 1 or 2), 1) + positions, { 0 })
    end
    local count = is_rows and ((attrs.num_heads or 0) > 0 and attrs.num_heads
        or formulas.known(graph.length(x, 2),
        "the width") // (2 * formulas.known(graph.length(cos, 1), "the head size")))
    local own = { num_heads = count, interleaved = attrs.interleaved,
        rotary_embedding_dim = attrs.rotary_embedding_dim }
    return rotary(b, own, x, cos, sin, positions)
end

---onnxruntime's masks hold the length of each sequence, or a flag for each key, or one for each query and key.
local function microsoft_attend(b, attrs, q, k, v, mask, bias)
    local biases = { bias }
    if mask then
        local rank = formulas.known(mask.rank, "the mask's rank")
        formulas.known(rank > 1 and rank < 4 or size.equal(mask.shape[1], q.shape[1]), "the mask's form")
        local is_hidden = rank == 1 and beyond(b, k, mask)
            or b.Unsqueeze(b.Less(mask, 1), rank == 2 and { 1, 2 } or { 1 })
        biases[#biases + 1] = penalty_where(b, is_hidden, attrs.mask_filter_value or -10000, q)
    end
    if attrs.unidirectional ~= 0 then
        local future = heads.future(b, q, k, formulas.length(b, k, 2) - formulas.length(b, q, 2))
        biases[#biases + 1] = penalty_where(b, future, -math.huge, q)
    end
    return heads.join(b, (heads.attend(b, q, k, v, { scale = attrs.scale, biases = biases })))
end

local function projecting_attention(b, attrs, x, w, bias, mask, past, addend, past_length)
    if (attrs.do_rotary or 0) ~= 0 or past_length then return nil, "it rotates, or shares its cache's buffer" end
    local widths = attrs.qkv_hidden_sizes or lists.repeated(3, formulas.known(graph.length(w, 1), "the width") // 3)
    local q, k, v = b.Split(bias and b.MatMul(x, w) + bias or b.MatMul(x, w), { split = widths, axis = 2, outputs = 3 })
    local function with_past(new, index)
        return appended(b, past and b.Gather(past, b:const(index)), heads.split(b, new, attrs.num_heads))
    end
    k, v = with_past(k, 0), with_past(v, 1)
    local present = widths[2] == widths[3] and b.Concat(b.Unsqueeze(k, { 0 }), b.Unsqueeze(v, { 0 }), { axis = 0 })
        or nil
    return microsoft_attend(b, attrs, heads.split(b, q, attrs.num_heads), k, v, mask, addend), present
end

---Keys and values that come as heads are from a cache, and have had their bias.
local function multi_head_attention(b, attrs, q, k, v, bias, mask, addend, past_k, past_v, past_length)
    if not k or not v or q.rank ~= 3 or past_length then return nil, "its operands are packed, or share a buffer" end
    local first = 0
    local function as_heads(x)
        if formulas.known(x.rank, "a rank") == 4 then return x end
        local width = bias and formulas.known(graph.length(x, 2), "a width")
        x, first = bias and x + parts.take(b, bias, 0, first, width) or x, first + (width or 0)
        return heads.split(b, x, attrs.num_heads)
    end
    q = as_heads(q)
    k = appended(b, past_k, as_heads(k))
    v = appended(b, past_v, as_heads(v))
    return microsoft_attend(b, attrs, q, k, v, mask, addend), k, v
end

---@type Rule[]
return {
    lowering("Attention", "Lowers Attention to MatMul and Softmax.", attention),
    lowering("RotaryEmbedding", "Lowers RotaryEmbedding to Slice, Mul and Concat.", rotary),
    lowering("com.microsoft.RotaryEmbedding", "Lowers onnxruntime's RotaryEmbedding.", microsoft_rotary),
    lowering("com.microsoft.Attention", "Lowers onnxruntime's Attention.", projecting_attention),
    lowering("com.microsoft.MultiHeadAttention", "Lowers onnxruntime's MultiHeadAttention.", multi_head_attention),
}
