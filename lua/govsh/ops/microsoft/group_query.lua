-- GroupQueryAttention. Its cache may have room to spare, and each sequence of the batch has its own length in it.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local heads = require "govsh.ops.support.heads"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local weights = require "govsh.graph.weights"

---@class CacheLayout Lengths are int64 scalars, or [batch, 1] where each sequence has its own.
---@field recent Value The tokens of this call.
---@field written Value How many of them enter the cache.
---@field is_prompt Value In the first call there is no past, whatever the cache holds.
---@field keys Value Of each sequence, after this call.
---@field past Value Of each sequence.
---@field room Value The length of the cache that comes in.
---@field slots Value 0, 1, 2... along the cache that goes out.
---@field total Value
---@field kept? Value The slots that go out, where those are fewer than the queries may see.

---@return CacheLayout
local function layout_of(b, query, past_key, last_keys, total, counts)
    total = b.Reshape(b.Cast(total, { to = "int64" }), b:const({}, "int64"))
    local recent = formulas.length(b, query, 1)
    local room = past_key and formulas.length(b, past_key, 2) or b:const(0)
    local function column(lengths) return b.Reshape(b.Cast(lengths, { to = "int64" }), { -1, 1 }) end
    local keys = column(last_keys) + 1
    local written = counts and column(counts) or recent
    local is_prompt = counts and b:const(false) or b.Equal(total, recent)
    return {
        recent = recent, written = written, is_prompt = is_prompt, keys = keys, room = room,
        past = b.Where(is_prompt, 0, keys - written),
        slots = b.Range(0, b.Where(b.Less(total, room), room, total), 1), total = total,
    }
end

---A cache that holds only a window drops all that it can once it is full. Slots are counted from its first key.
---@param layout CacheLayout
---@return CacheLayout
local function within_window(b, attrs, layout)
    local stride = layout.room - (attrs.local_window_size - 1)
    local function dropped(tokens)
        return (b.Where(b.Greater(tokens, layout.room), tokens - layout.room, 0) + stride - 1) / stride * stride
    end
    local first = dropped(layout.past)
    return setmetatable({
        past = layout.past - first, keys = layout.keys - first, slots = b.Range(0, layout.room + layout.recent, 1),
        kept = b.Range(0, layout.room, 1) + (dropped(layout.past + layout.written) - first),
    }, { __index = layout })
end

---@return Value q
---@return Value k
---@return Value v
local function as_heads(b, attrs, q, k, v)
    local count, shared = attrs.num_heads, attrs.kv_num_heads
    if not k then
        local depth = formulas.known(graph.length(q, 2), "the width") // (count + 2 * shared)
        q, k, v = b.Split(q, { split = { count * depth, shared * depth, shared * depth }, axis = 2, outputs = 3 })
    end
    return heads.split(b, q, count), heads.split(b, k, shared), heads.split(b, v, shared)
end

---A prompt reads only the first of the positions that are given.
---@param layout CacheLayout
---@return Value positions [batch, recent]
local function positions_of(b, layout, given)
    local steps = b.Range(0, layout.recent, 1)
    if not given then return layout.past + steps end
    return b.Where(layout.is_prompt, b.Gather(b.Reshape(given, { -1 }), b:const(0)) + steps, given)
end

---Each sequence's past, then its recent keys or values, then zeros: one Gather from all tokens of the batch.
---@param layout CacheLayout
local function cache_of(b, layout, past, recent)
    local tokens = b.Transpose(heads.appended(b, past, recent), { perm = { 0, 2, 1, 3 } })
    local width, own = layout.room + layout.recent, layout.slots - layout.past
    local is_written = b.Less(own, layout.written)
    local place = b.Where(b.Less(own, 0), layout.slots, b.Where(is_written, layout.room + own, 0))
    local starts = b.Unsqueeze(b.Range(0, formulas.length(b, recent, 0), 1) * width, { 1 })
    local token_shape = formulas.shape_of(b, { -1, formulas.length(b, recent, 1), formulas.length(b, recent, 3) })
    local cache = b.Gather(b.Reshape(tokens, token_shape), starts + place)
    return b.Transpose(b.Where(b.Unsqueeze(is_written, { 2, 3 }), cache, 0), { perm = { 0, 2, 1, 3 } })
end

---For a query in the padding, onnxruntime's kernel for plain calls on floats or on a quantized cache moves the window
---on, until it holds no key. Its other kernel stops the window at the last key.
---@param query Value
---@param key_scale? Value
---@param sinks? Value
---@return boolean
local function window_enters_padding(attrs, query, key_scale, sinks)
    return (query.dtype == "float" or key_scale ~= nil)
        and (attrs.softcap or 0) == 0 and attrs.smooth_softmax ~= 1 and not sinks and attrs.qk_output == 0
end

---@param layout CacheLayout
---@param enters_padding boolean
---@return Value is_hidden [batch, 1, recent, slots]
---@return Value? is_blind [batch, 1, recent, 1], if some query may see no key.
local function hidden_keys(b, attrs, layout, enters_padding)
    local own, window = layout.past + b.Range(0, layout.recent, 1) + 1, attrs.local_window_size
    local stop = b.Unsqueeze(b.Where(b.Less(own, layout.keys), own, layout.keys), { 1, 3 })
    local is_late = b.Not(b.Less(layout.slots, attrs.causal ~= 0 and stop or b.Unsqueeze(layout.keys, { 1, 3 })))
    if window < 0 then return is_late end
    local start = (enters_padding and b.Unsqueeze(own, { 1, 3 }) or stop) - window
    local is_blind = (enters_padding or window == 0) and b.Not(b.Less(start, stop)) or nil
    return b.Or(is_late, b.Less(layout.slots, start)), is_blind
end

---The bias is only as long as the keys that count, so the hidden ones take its first column.
---@param layout CacheLayout
local function for_each_slot(b, layout, bias)
    return b.Gather(bias, b.Where(b.Less(layout.slots, formulas.length(b, bias, 3)), layout.slots, 0), { axis = 3 })
end

local function normalized(b, x, gain, epsilon)
    return gain and formulas.standardize(b, x, { 3 }, epsilon, false) * gain or x
end

---@param scale Value One, or one for each channel of each head.
local function by_channel(b, attrs, scale)
    return b.Reshape(scale, size.product(formulas.known(scale.shape, "the shape of a scale")) == 1 and { 1 }
        or { attrs.kv_num_heads, 1, -1 })
end

---@param layout CacheLayout
---@return Value seen
---@return Value kept
local function seen_and_kept(b, layout, past, recent)
    local seen = cache_of(b, layout, past, recent)
    if not layout.kept then return seen, seen end
    return seen, cache_of(b, setmetatable({ slots = layout.kept }, { __index = layout }), past, recent)
end

---An int8 cache is gathered as the whole numbers that it holds.
---@param layout CacheLayout
---@return Value tokens
---@return Value present
local function as_cached(b, attrs, layout, past, recent, scale)
    if not scale then return seen_and_kept(b, layout, past, recent) end
    scale = by_channel(b, attrs, scale)
    local levels = b.Clip(b.Round(weights.wide(b, recent) / scale), -128, 127)
    local seen, kept = seen_and_kept(b, layout, b.Cast(past, { to = "float" }), levels)
    return weights.cast_like(b, seen * scale, recent), b.Cast(kept, { to = "int8" })
end

---@return number cap A negative one is none, as in onnxruntime.
local function cap_of(attrs) return math.max(attrs.softcap or 0.0, 0.0) end

local function refusal(attrs, past_key, key_scale, bias)
    if key_scale and not (past_key and past_key.dtype == "int8") then return "its cache is quantized, not to int8" end
    if attrs.sliding_window_cache ~= 0 and (bias or attrs.qk_output ~= 0) then
        return "its cache holds only a window, and it takes a bias or gives its scores"
    end
end

local function lower(b, attrs, query, key, value, past_key, past_value, last_keys, total, cos, sin, ...)
    local positions, bias, sinks, key_scale, value_scale, query_gain, key_gain, query_counts = ...
    local reason = refusal(attrs, past_key, key_scale, bias)
    if reason then return nil, reason end
    local layout = layout_of(b, query, past_key, last_keys, total, query_counts)
    local q, k, v = as_heads(b, attrs, query, key, value)
    q = normalized(b, q, query_gain, attrs.q_norm_epsilon or attrs.qk_norm_epsilon)
    k = normalized(b, k, key_gain, attrs.k_norm_epsilon or attrs.qk_norm_epsilon)
    if (attrs.do_rotary or 0) ~= 0 then
        local rotated = 2 * formulas.known(graph.length(cos, 1), "the width of cos_cache")
        local is_interleaved = (attrs.rotary_interleaved or 0) ~= 0
        local at = positions_of(b, layout, positions)
        cos = b.Gather(cos, at)
        sin = b.Gather(sin, at)
        q = heads.rotate(b, q, cos, sin, is_interleaved, rotated)
        k = heads.rotate(b, k, cos, sin, is_interleaved, rotated)
    end
    if attrs.sliding_window_cache ~= 0 then layout = within_window(b, attrs, layout) end
    local keys, present_key = as_cached(b, attrs, layout, past_key, k, key_scale)
    local values, present_value = as_cached(b, attrs, layout, past_value, v, value_scale)
    local is_hidden, is_blind = hidden_keys(b, attrs, layout, window_enters_padding(attrs, query, key_scale, sinks))
    local y, stages = heads.attend(b, q, keys, values, {
        scale = attrs.scale, softcap = cap_of(attrs), biases = { bias and for_each_slot(b, layout, bias) or nil },
        is_hidden = is_hidden, is_blind = is_blind,
        sinks = sinks and b.Reshape(sinks, { -1, 1, 1 }) or attrs.smooth_softmax == 1 and b:const(0, q) or nil,
    })
    local shown = attrs.qk_output == 1 and b.Where(is_hidden, 0, stages[3]) or attrs.qk_output == 2 and stages[4]
    return heads.join(b, y), present_key, present_value,
        shown and b.Slice(shown, { 0 }, b.Unsqueeze(layout.total, { 0 }), { 3 })
end

---The prover knows it where each sequence fills its cache. It is then the standard's Attention.
local function meaning(p, q, k, v, past_k, past_v, last_keys, total, ...)
    local attrs, length = p.attrs, q.shape[2] + (past_k and past_k.shape[3] or 0)
    local is_plain = k and select("#", ...) == 0
        and attrs.local_window_size < 0 and attrs.smooth_softmax ~= 1 and p.known(total):item(1) == length
        and lists.same(p.known(last_keys):list(), lists.repeated(q.shape[1], length - 1))
    if not is_plain then p.give_up "the prover knows only a plain GroupQueryAttention with a full cache" end
    return p:all_of("Attention", {
        q_num_heads = attrs.num_heads, kv_num_heads = attrs.kv_num_heads, is_causal = attrs.causal,
        scale = attrs.scale ~= 0 and attrs.scale or nil, softcap = cap_of(attrs),
    }, q, k, v, nil, past_k, past_v)
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.GroupQueryAttention"] = {
        into = "Gather, MatMul and Softmax", lower = lower,
        meaning = meaning,
        instances = {
            "y, keys, values = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1, scale=0.5>"
                .. "(q:[1,2,16], k:[1,2,8], v:[1,2,8], old_k:[1,1,1,8], old_v:[1,1,1,8], [2]:int32, 3:int32)",
        },
    },
}
