-- onnxruntime's attention.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local heads = require "govsh.ops.support.heads"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local parts = require "govsh.graph.parts"
local reals = require "govsh.ops.support.reals"
local size = require "govsh.core.size"

---Each query sees the past and as many new keys as its own place, but a lone query sees all.
---@param past? Value The past keys, with their sequence on the last axis but one.
local function future_keys(b, q, k, past)
    local offset = past and formulas.length(b, past, -2) or b:const(0)
    local past_shape = past and past.shape
    local past_length = past_shape and past_shape[#past_shape - 1] or not past and 0
    if not (q.shape and k.shape and past_length and size.equal(size.add(past_length, q.shape[3]), k.shape[3])) then
        offset = b.Where(b.Greater(formulas.length(b, q, 2), 1), offset, formulas.length(b, k, 2))
    end
    return heads.future(b, q, k, offset)
end

---@param b Builder
---@param q Value
---@param k Value
---@param mask Value The end of each sequence, and then, if it is just twice as long as the batch, each start.
---@return Value is_outside [batch, 1, 1, keys]
local function outside_bounds(b, q, k, mask)
    if q.shape and size.equal(mask.shape[1], q.shape[1]) then return heads.beyond(b, k, mask) end
    local batch, count = formulas.length(b, q, 0), formulas.length(b, mask, 0)
    local samples = formulas.positions(b, batch)
    local starts = b.Gather(mask, samples + (count - batch)) * b.Cast(b.Equal(count, batch * 2), { to = "int32" })
    return b.Or(heads.beyond(b, k, b.Gather(mask, samples)), b.Not(heads.beyond(b, k, starts)))
end

---onnxruntime's masks hold the bounds of each sequence, or a flag for each key, or one for each query and key.
local function attend(b, attrs, q, k, v, mask, bias, past)
    local biases = { bias }
    if mask then
        local rank = formulas.known(mask.rank, "the mask's rank")
        formulas.known(rank > 0 and rank < 4, "the mask's form")
        local is_hidden = rank == 1 and outside_bounds(b, q, k, mask)
            or b.Unsqueeze(b.Less(mask, 1), rank == 2 and { 1, 2 } or { 1 })
        biases[#biases + 1] = heads.penalty(b, is_hidden, attrs.mask_filter_value or -10000, q)
    end
    if attrs.unidirectional ~= 0 then
        biases[#biases + 1] = heads.penalty(b, future_keys(b, q, k, past), -math.huge, q)
    end
    return heads.join(b, (heads.attend(b, q, k, v, { scale = attrs.scale, biases = biases })))
end

---@param projected Value Queries, keys and values side by side.
local function attend_to_itself(b, attrs, projected, mask, past, addend)
    if (attrs.do_rotary or 0) ~= 0 then return nil, "it rotates" end
    if (attrs.past_present_share_buffer or 0) ~= 0 then return nil, "it shares its cache's buffer" end
    local widths = attrs.qkv_hidden_sizes
        or lists.repeated(3, formulas.known(graph.length(projected, 2), "the width") // 3)
    local q, k, v = b.Split(projected, { split = widths, axis = 2, outputs = 3 })
    local function with_past(new, index)
        return heads.appended(b, past and b.Gather(past, b:const(index)), heads.split(b, new, attrs.num_heads))
    end
    k = with_past(k, 0)
    v = with_past(v, 1)
    local present = widths[2] == widths[3] and b.Concat(b.Unsqueeze(k, { 0 }), b.Unsqueeze(v, { 0 }), { axis = 0 })
        or nil
    return attend(b, attrs, heads.split(b, q, attrs.num_heads), k, v, mask, addend, past), present
end

local function projecting_attention(b, attrs, x, w, bias, mask, past, addend, past_length)
    if past_length then return nil, "it shares its cache's buffer" end
    return attend_to_itself(b, attrs, bias and b.MatMul(x, w) + bias or b.MatMul(x, w), mask, past, addend)
end

local function quantized_attention(b, attrs, x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, past)
    local product = formulas.integer_product(b, x, w, x_zero, w_zero, bias)
    return attend_to_itself(b, attrs, formulas.affine(product, x_scale * w_scale, bias), mask, past)
end

---Keys and values that come as heads are from a cache, and have had their bias.
local function multi_head_attention(b, attrs, q, k, v, bias, mask, addend, past_k, past_v, past_length)
    if not k or not v or q.rank ~= 3 or past_length then return nil, "its operands are packed, or share a buffer" end
    local first = 0
    local function as_heads(x)
        if formulas.known(x.rank, "a rank") == 4 then return x end
        local width = bias and formulas.known(graph.length(x, 2), "a width")
        x = bias and x + parts.take(b, bias, 0, first, width) or x
        first = first + (width or 0)
        return heads.split(b, x, attrs.num_heads)
    end
    q = as_heads(q)
    k = heads.appended(b, past_k, as_heads(k))
    v = heads.appended(b, past_v, as_heads(v))
    return attend(b, attrs, q, k, v, mask, addend, past_k), k, v
end

---- Meanings ----

---@return Array addends For each sample, query and key.
local function penalties(p, q, k, mask, past_length)
    local queries, keys = q.shape[3], k.shape[3]
    if mask and (#mask.shape > 3 or mask.shape[1] ~= q.shape[1]) then
        p.give_up "the prover does not know such a mask"
    end
    return p.array({ q.shape[1], 1, queries, keys }, function(index)
        local key, query, sample = (index - 1) % keys, (index - 1) // keys % queries, (index - 1) // keys // queries
        if p.attrs.unidirectional ~= 0 and queries > 1 and key > past_length + query then return p.real(-math.huge) end
        if not mask then return p.real(0) end
        local is_hidden = #mask.shape == 1 and 1 - p.less(key, mask[sample + 1])
            or p.less(mask[#mask.shape == 2 and sample * keys + key + 1 or index], 1)
        return is_hidden * (p.attrs.mask_filter_value or -10000)
    end)
end

local function attention_meaning(p, q, k, v, mask, addend, past_k, past_v)
    local count, scale = p.attrs.num_heads, p.attrs.scale
    local function with_past(past, new) return past and p.concat({ past, new }, 2) or new end
    q = reals.as_heads(p, q, count)
    k = with_past(past_k, reals.as_heads(p, k, count))
    v = with_past(past_v, reals.as_heads(p, v, count))
    local bias = penalties(p, q, k, mask, past_k and past_k.shape[3] or 0) + (addend or 0)
    return reals.as_rows(p, p:as("Attention", { scale = scale ~= 0 and scale or nil }, q, k, v, bias)), k, v
end

local function self_attention(p, all, mask, past, addend)
    if (p.attrs.do_rotary or 0) ~= 0 or (p.attrs.past_present_share_buffer or 0) ~= 0 then
        p.give_up "the prover does not know an Attention that rotates, or shares its cache's buffer"
    end
    local widths = p.attrs.qkv_hidden_sizes or lists.repeated(3, all.shape[3] // 3)
    local function half(index) return past and p.reshape(p.slice(past, 0, index, 1), lists.part(past.shape, 2)) end
    local y, k, v = attention_meaning(p, p.slice(all, 2, 0, widths[1]), p.slice(all, 2, widths[1], widths[2]),
        p.slice(all, 2, widths[1] + widths[2], widths[3]), mask, addend, half(0), half(1))
    return y, #k == #v and p.reshape(p.concat({ k, v }, 0), lists.joined({ 2 }, k.shape)) or nil
end

local function projecting_meaning(p, x, w, bias, mask, past, addend)
    return self_attention(p, p:as("MatMul", {}, x, w) + (bias or 0), mask, past, addend)
end

local function quantized_meaning(p, x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, past)
    local all = p:as("com.microsoft.MatMulIntegerToFloat", {}, x, w, x_scale, w_scale, x_zero, w_zero, bias)
    return self_attention(p, all, mask, past)
end

local function multi_head_meaning(p, q, k, v, bias, mask, addend, past_k, past_v, past_length)
    if not k or not v or #q.shape ~= 3 or past_length then
        p.give_up "the prover does not know operands that are packed, or share a buffer"
    end
    local operands, first = { q, k, v }, 0
    for place, x in ipairs(operands) do
        if bias and #x.shape == 3 then
            operands[place] = x + p.slice(bias, 0, first, x.shape[3])
            first = first + x.shape[3]
        end
    end
    return attention_meaning(p, operands[1], operands[2], operands[3], mask, addend, past_k, past_v)
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.Attention"] = {
        meaning = projecting_meaning,
        lower = projecting_attention,
        instances = {
            "com.microsoft.Attention<num_heads=2>(x:[1,2,1], w:[1,6], bias:[6])",
            "com.microsoft.Attention<num_heads=1, unidirectional=1, scale=0.5, qkv_hidden_sizes=[1,1,2]>"
                .. "(x:[1,2,2], w:[2,4], bias:[4], none, none, addend:[1,1,2,2])",
        },
        mend = mending.per_sample { 1, 4 },
    },
    ["com.microsoft.QAttention"] = {
        meaning = quantized_meaning,
        instances = {
            "com.microsoft.QAttention<num_heads=1>"
                .. "(x:uint8[1,2,1], w:uint8[1,3], bias:[3], sx:[], sw:[], mask:int32[1,2])",
        },
        lower = quantized_attention, as_floats = quantized_attention, mend = mending.per_sample { 1, 6 },
    },
    ["com.microsoft.MultiHeadAttention"] = {
        meaning = multi_head_meaning,
        lower = multi_head_attention,
        instances = {
            "com.microsoft.MultiHeadAttention<num_heads=2, scale=0.5>(q:[1,2,4], k:[1,3,4], v:[1,3,2], bias:[10])",
            "y, keys, values = com.microsoft.MultiHeadAttention<num_heads=1, unidirectional=1>"
                .. "(q:[1,2,4], k:[1,2,4], v:[1,2,4], none, none, none, old_k:[1,1,1,4], old_v:[1,1,1,4])",
        },
        mend = mending.per_sample { 1, 2, 3, 5, 7, 8 },
    },
}
