-- Attention. Heads are [batch, heads, sequence, size].

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local heads = require "govsh.ops.support.heads"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local range = require "govsh.core.range"
local reals = require "govsh.ops.support.reals"
local size = require "govsh.core.size"

-- Before this opset onnxruntime has a kernel of its own. From there on it runs ONNX's function body.
local FOLLOWS_ONNX_SINCE = 25
local SEES_ALL = "lets a lone query after a past see all new keys, in spite of is_causal"

---@param heads_or_rows Value
---@return Size? length
local function sequence_of(heads_or_rows)
    return heads_or_rows.shape and heads_or_rows.shape[heads_or_rows.rank - 1]
end

---Whether a causal call has one query, a past and several new keys.
---@param node Node
---@return "surely"|"maybe"|nil
local function has_lone_query(node)
    local q, k, _, _, past = table.unpack(node.inputs)
    if node.attrs.is_causal == 0 or not (q and k and past) then return nil end
    local queries, keys, earlier = sequence_of(q), sequence_of(k), sequence_of(past)
    if queries and size.differ(queries, 1) or keys and size.at_most(keys, 1) or earlier == 0
        or queries and keys and size.at_most(keys, queries) then
        return nil
    end
    return queries == 1 and keys and size.less(1, keys) and "surely" or "maybe"
end

---Declines where any other spelling is sure to change what onnxruntime's kernel gives.
---@param node Node
local function require_agreement(node)
    if node.graph.opsets[""] >= FOLLOWS_ONNX_SINCE then return end
    if node.attrs.softcap < 0 then
        decline "its softcap is negative, which ONNX applies and onnxruntime ignores before opset 25"
    end
    if has_lone_query(node) == "surely" then decline("before opset 25, onnxruntime " .. SEES_ALL) end
end

---A mask that is shorter than the keys hides the rest.
---@param b Builder
---@param mask Value
---@param k Value
---@param past_k? Value|false Keys before those.
---@return Value
local function padded(b, mask, k, past_k)
    local width, keys = formulas.known(mask.shape, "the mask's shape")[mask.rank], sequence_of(k)
    if past_k then keys = keys and past_k.shape and size.add(keys, past_k.shape[3]) end
    if not width or keys and size.equal(width, keys) then return mask end
    local count = past_k and formulas.length(b, k, -2) + formulas.length(b, past_k, 2) or formulas.length(b, k, -2)
    local missing = b.Unsqueeze(count - formulas.length(b, mask, -1), { 0 })
    local amounts = b.Concat(b:const(0, "int64", { 2 * mask.rank - 1 }), missing, { axis = 0 })
    return b.Pad(mask, formulas.folded(b, amounts), mask.dtype ~= "bool" and -math.huge or nil)
end

---@return integer? left How many keys a query sees before its own, if not all.
---@return integer? right
local function reach(attrs)
    local left, right = attrs.left_window_size or -1, attrs.is_causal ~= 0 and 0 or attrs.right_window_size or -1
    return left >= 0 and left or nil, right >= 0 and right or nil
end

---In a cache of fixed size, the queries are the last of the keys that count.
---@return Value? is_outside For each query and key.
local function outside_window(b, attrs, q, k, past_k, lengths)
    local left, right = reach(attrs)
    if not (left or right) then return nil end
    local own, keys = b.Unsqueeze(heads.positions(b, q), { 1 }), heads.positions(b, k)
    local offset = past_k and formulas.length(b, past_k, 2)
        or lengths and b.Reshape(lengths, { -1, 1, 1, 1 }) - formulas.length(b, q, 2)
    own = offset and own + offset or own
    local is_late = right and b.Greater(right == 0 and keys or keys - right, own)
    local is_early = left and b.Less(keys, own - left)
    return is_late and is_early and b.Or(is_late, is_early) or is_late or is_early
end

---@param biases Value[]
---@return Value is_blind For each query, whether all keys are hidden from it.
local function sees_no_key(b, biases)
    local total = biases[1]
    for i = 2, #biases do total = total + biases[i] end
    local last = formulas.known(total.rank, "the rank of the mask") - 1
    return b.Equal(b.ReduceMax(total, { axes = { last } }), -math.huge)
end

local function lower(b, attrs, q, k, v, mask, past_k, past_v, lengths)
    require_agreement(b.match.root)
    local is_rows = formulas.known(q.rank, "the rank") == 3
    if is_rows then
        q, k, v = heads.split(b, q, attrs.q_num_heads), heads.split(b, k, attrs.kv_num_heads),
            heads.split(b, v, attrs.kv_num_heads)
    end
    local has_own_keys = q.shape and k.shape and size.at_most(q.shape[3], k.shape[3])
    k = heads.appended(b, past_k, k)
    v = heads.appended(b, past_v, v)
    local biases = {}
    if mask then
        local is_addend = formulas.known(mask.dtype, "the mask's type") ~= "bool"
        local bias = is_addend
            and (mask.dtype == q.dtype and mask or b.Cast(mask, { to = formulas.known(q.dtype, "the type") }))
        bias = bias or heads.penalty(b, b.Not(mask), -math.huge, q)
        biases[1] = b.opset >= 24 and padded(b, bias, k) or bias
    end
    local is_outside = outside_window(b, attrs, q, k, past_k, lengths)
    biases[#biases + 1] = is_outside and heads.penalty(b, is_outside, -math.huge, q)
    local is_unused = lengths and heads.beyond(b, k, lengths) or nil
    biases[#biases + 1] = is_unused and heads.penalty(b, is_unused, -math.huge, q)
    -- A scale of 0 that is written out means what it says.
    local y, stages = heads.attend(b, attrs.scale == 0 and q * 0 or q, k, v, {
        scale = attrs.scale, softcap = attrs.softcap, biases = biases, precision = attrs.softmax_precision,
        is_hidden = is_unused,
        is_blind = (mask or lengths or reach(attrs) and not has_own_keys) and sees_no_key(b, biases) or nil,
    })
    return is_rows and heads.join(b, y) or y, k, v, stages[attrs.qk_matmul_output_mode + 1]
end

local function after(p, past, new) return past and p.concat({ past, new }, 2) or new end

local function hiding_outside(p, queries, keys, offset)
    local left, right = reach(p.attrs)
    if left and queries - 1 + offset - left >= keys then p.give_up "a query sees no key" end
    return p.array({ queries, keys }, function(index)
        local ahead = (index - 1) % keys - (index - 1) // keys - offset
        return p.real((right and ahead > right or left and ahead < -left) and -math.huge or 0)
    end)
end

---A product in which each head of `shared` serves several of `each` in a row.
local function grouped_product(p, each, shared)
    local batch, groups, rows = each.shape[1], shared.shape[2], each.shape[3]
    local product = p:as("MatMul", {}, p.reshape(each, { batch, groups, -1, each.shape[4] }), shared)
    return p.reshape(product, { batch, each.shape[2], rows, -1 })
end

local function attend(p, q, k, v, bias)
    local cap = p.attrs.softcap or 0
    local scores = grouped_product(p, q, p.transpose(k, { 0, 1, 3, 2 }))
        * (p.attrs.scale or (1 / p.sqrt(q.shape[4])))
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
    local left, right = reach(attrs)
    if left or right then
        bias = hiding_outside(p, queries.shape[3], k.shape[3], past_k and past_k.shape[3] or 0) + bias
    end
    local y = attend(p, queries, k, v, bias)
    return #q.shape == 3 and reals.as_rows(p, y) or y, k, v
end

---From opset 25, heads that are split already must not be counted.
---@param call OpsetCall
local function drop_head_counts(call)
    if call.inputs[1].rank ~= 4 then return end
    call.attrs.q_num_heads = nil
    call.attrs.kv_num_heads = nil
end

---@param model Model
---@param mask? Value|false
---@return DTypeTraits? traits Those of its type, if it may hold the lowest float.
local function lowest_in(model, mask)
    local traits = mask and graph.is_float(mask) and graph.traits(mask)
    return traits and (range.new(model):of(mask --[[@as Value]]).low or 0) <= traits.lowest and traits or nil
end

---@param node Node
local function disputed(node)
    if (node.graph.opsets[""] or 0) >= FOLLOWS_ONNX_SINCE then return nil end
    local habits = { has_lone_query(node) and SEES_ALL }
    habits[#habits + 1] = lowest_in(node.model, node.inputs[4])
        and "gives zeros, and not the mean of the values, where a whole row of the mask is the lowest float"
    return habits[1] and table.concat(habits, ", and it ")
end

---onnxruntime's kernel never reads the unused keys of a cache, which may hold anything. The function body does.
---@param call OpsetCall
---@param b Builder
local function clear_unused_keys(call, b)
    local k, lengths = call.inputs[2], call.inputs[7]
    if not lengths or call.node.outputs[2] or call.node.outputs[4] then return end
    local rank = formulas.known(k.rank, "the rank")
    local positions = b.Unsqueeze(formulas.positions(b, formulas.length(b, k, -2)), { 1 })
    local is_used = b.Less(positions, b.Unsqueeze(lengths, lists.range(1, rank)))
    call.inputs[2] = b.Where(is_used, k, 0)
end

---onnxruntime's kernel wants the whole mask, for each query and key, and takes the lowest float for minus infinity.
---@param call OpsetCall
---@param b Builder
local function suit_mask_to_kernel(call, b)
    local q, mask = call.inputs[1], call.inputs[4]
    if not mask then return end
    local traits, rows = lowest_in(b.model, mask), mask.shape and mask.shape[mask.rank - 1]
    if traits then mask = formulas.folded(b, mask * (1 - 2.0 ^ -traits.precision)) end
    if mask.shape then mask = padded(b, mask, call.inputs[2], call.inputs[5]) end
    if not (rows and q.shape and size.equal(rows, q.shape[q.rank - 1])) then
        mask = b.Expand(mask, formulas.shape_of(b, { formulas.length(b, q, -2), 1 }))
    end
    call.inputs[4] = mask
end

---@type OpsetChange
local WITHOUT_KERNEL = {
    up = function(call, b)
        require_agreement(call.node)
        drop_head_counts(call)
        clear_unused_keys(call, b)
    end,
    down = function(call, b)
        if has_lone_query(call.node) then decline("before opset 25, onnxruntime " .. SEES_ALL) end
        if (call.attrs.scale or 1) <= 0 then decline "before opset 25, onnxruntime wants a positive scale" end
        -- The sign of a cap cancels, and the kernel heeds only a positive one.
        call.attrs.softcap = call.attrs.softcap and math.abs(call.attrs.softcap)
        suit_mask_to_kernel(call, b)
    end,
}

---@type table<string, OperatorEntry>
return {
    Attention = {
        into = "MatMul and Softmax", lower = lower, meaning = meaning, disputed = disputed,
        changes = { [25] = WITHOUT_KERNEL },
        instances = {
            "opset 25: Attention<left_window_size=1, right_window_size=0>(q:[1,1,3,1], k:[1,1,3,1], v:[1,1,3,1])",
            "opset 23: Attention(q:[1,2,2,4], k:[1,1,2,4], v:[1,1,2,2], mask:[2,2])",
            "opset 24: Attention<is_causal=1, scale=0.25, q_num_heads=4, kv_num_heads=2>"
                .. "(q:[1,2,4], k:[1,2,2], v:[1,2,4])",
            "opset 23: y, keys, values = Attention<softcap=2, scale=1, is_causal=1>"
                .. "(q:[1,1,2,1], k:[1,1,2,1], v:[1,1,2,2], none, old_k:[1,1,1,1], old_v:[1,1,1,2])",
        },
        mend = mending.per_sample { 1, 2, 3, 5, 6 },
    },
}
