-- Attention. Heads are [batch, heads, sequence, size].

local formulas = require "govsh.graph.formulas"
local heads = require "govsh.ops.support.heads"
local mending = require "govsh.ops.support.mending"
local reals = require "govsh.ops.support.reals"
local size = require "govsh.core.size"

---From opset 24, a mask that is shorter than the keys hides the rest.
local function padded(b, bias, k)
    if b.opset < 24 or size.equal(formulas.known(bias.shape, "the mask's shape")[bias.rank], k.shape[3]) then
        return bias
    end
    local missing = b.Unsqueeze(formulas.length(b, k, 2) - formulas.length(b, bias, -1), { 0 })
    return b.Pad(bias, b.Concat(b:const(0, "int64", { 2 * bias.rank - 1 }), missing, { axis = 0 }), -math.huge)
end

local function lower(b, attrs, q, k, v, mask, past_k, past_v, lengths)
    local is_rows = formulas.known(q.rank, "the rank") == 3
    if is_rows then
        q, k, v = heads.split(b, q, attrs.q_num_heads), heads.split(b, k, attrs.kv_num_heads),
            heads.split(b, v, attrs.kv_num_heads)
    end
    k = heads.appended(b, past_k, k)
    v = heads.appended(b, past_v, v)
    local biases = {}
    if mask then
        local is_addend = formulas.known(mask.dtype, "the mask's type") ~= "bool"
        local bias = is_addend and (mask.dtype == q.dtype and mask or b.Cast(mask, { to = q.dtype }))
        biases[1] = padded(b, bias or heads.penalty(b, b.Not(mask), -math.huge, q), k)
    end
    if attrs.is_causal ~= 0 then
        local future = heads.future(b, q, k, past_k and formulas.length(b, past_k, 2))
        biases[#biases + 1] = heads.penalty(b, future, -math.huge, q)
    end
    biases[#biases + 1] = lengths and heads.penalty(b, heads.beyond(b, k, lengths), -math.huge, q)
    local y, stages = heads.attend(b, q, k, v,
        { scale = attrs.scale, softcap = attrs.softcap, biases = biases, precision = attrs.softmax_precision })
    return is_rows and heads.join(b, y) or y, k, v, stages[attrs.qk_matmul_output_mode + 1]
end

local function after(p, past, new) return past and p.concat({ past, new }, 2) or new end

local function hiding_future(p, queries, keys, offset)
    return p.array({ queries, keys }, function(index)
        return p.real((index - 1) % keys > (index - 1) // keys + offset and -math.huge or 0)
    end)
end

---A product in which each head of `shared` serves several of `each` in a row.
local function grouped_product(p, each, shared)
    local batch, groups, rows = each.shape[1], shared.shape[2], each.shape[3]
    local product = p:as("MatMul", {}, p.reshape(each, { batch, groups, -1, each.shape[4] }), shared)
    return p.reshape(product, { batch, each.shape[2], rows, -1 })
end

local function attend(p, q, k, v, bias)
    local scale = p.attrs.scale or 0
    local cap = p.attrs.softcap or 0
    local scores = grouped_product(p, q, p.transpose(k, { 0, 1, 3, 2 }))
        * (scale ~= 0 and scale or 1 / p.sqrt(q.shape[4]))
    if cap ~= 0 then scores = p:as("Tanh", {}, scores / cap) * cap end
    return grouped_product(p, p:as("Softmax", { axis = 3 }, scores + bias), v)
end

local function meaning(p, q, k, v, mask, past_k, past_v, lengths)
    local attrs, queries = p.attrs, reals.as_heads(p, q, p.attrs.q_num_heads)
    k = after(p, past_k, reals.as_heads(p, k, attrs.kv_num_heads))
    v = after(p, past_v, reals.as_heads(p, v, attrs.kv_num_heads))
    if lengths or attrs.softmax_precision or mask and mask.shape[#mask.shape] ~= k.shape[3] then
        p.give_up "the prover does not know Attention with lengths, a short mask or a precision of its own"
    end
    local bias = mask and mask.dtype == "bool" and p.map(p.choose, mask, 0, -math.huge) or mask or 0
    if attrs.is_causal ~= 0 then
        bias = hiding_future(p, queries.shape[3], k.shape[3], past_k and past_k.shape[3] or 0) + bias
    end
    local y = attend(p, queries, k, v, bias)
    return #q.shape == 3 and reals.as_rows(p, y) or y, k, v
end

---@type table<string, OperatorEntry>
return {
    Attention = {
        into = "MatMul and Softmax", lower = lower, meaning = meaning,
        instances = {
            "opset 23: Attention(q:[1,2,2,4], k:[1,1,2,4], v:[1,1,2,2], mask:[2,2])",
            "opset 24: Attention<is_causal=1, scale=0.25, q_num_heads=4, kv_num_heads=2>"
                .. "(q:[1,2,4], k:[1,2,2], v:[1,2,4])",
            "opset 23: y, keys, values = Attention<softcap=2, scale=1, is_causal=1>"
                .. "(q:[1,1,2,1], k:[1,1,2,1], v:[1,1,2,2], none, old_k:[1,1,1,1], old_v:[1,1,1,2])",
        },
        mend = mending.per_sample { 1, 2, 3, 5, 6 },
    },
}
