-- Attention. The first rule finds softmax(q k' scale + mask) v; the others hand the new node what stands around it.

local folded = require "govsh.rules.support.folded"
local graph = require "govsh.graph.queries"
local hiding = require "govsh.rules.support.hiding"
local lists = require "govsh.base.lists"
local masks = require "govsh.rules.support.masks"
local parts = require "govsh.graph.parts"
local scores = require "govsh.rules.support.scores"
local size = require "govsh.core.size"

local HEADS_FIRST, PACKED_FIRST = { 0, 2, 1, 3 }, { 2, 0, 3, 1, 4 }

---@return Size[]? shape That of the scores, if the three are heads that Attention takes, and none is empty.
local function scores_shape(q, keys, v)
    local qs, ks, vs = q.shape, keys.shape, v.shape
    if not qs or not ks or not vs or #qs ~= #ks or #qs ~= #vs or #qs < 3 or #qs > 4 then return nil end
    if lists.position(lists.joined(qs, ks, vs), 0) then return nil end
    if not size.equal(qs[1], ks[1]) or not size.equal(qs[1], vs[1]) then return nil end
    if #qs == 4 and not (size.equal(ks[2], vs[2]) and (ks[2] == 1 or size.equal(qs[2], ks[2]))) then return nil end
    return table.move(ks, #ks, #ks, #ks, lists.copy(qs))
end

---@class Operands Those of softmax(q keys scale) v, as MatMuls would take them.
---@field q Value
---@field keys Value
---@field v Value
---@field scale number
---@field finish fun(y: Value): Value Arranges the result as the graph has it.

---@param m Match
---@param b Builder
---@param found Scores
---@return Operands?
local function operands_of(m, b, found)
    local product, v = found.product, m.v
    if #product.inputs ~= 2 then return nil end
    local first, q_factor = scores.without_factor(product.inputs[1] --[[@as Value]])
    local second, k_factor = scores.without_factor(product.inputs[2] --[[@as Value]])
    ---@type Value?, Value?, (fun(y: Value): Value)?
    local q, keys, finish = first, second, function(y) return y end
    if product.op == "Einsum" then q, keys = scores.as_matrices(b, product, first, second) end
    if m.root.op == "Einsum" then v, finish = scores.as_values(b, m.root, m.p) end
    return q and v and { q = q, keys = keys, v = v, scale = found.scale * q_factor * k_factor, finish = finish }
end

---The heads that all three operands fold into the batch, where the result is unfolded again.
local function heads_around(m, operands)
    local heads, user = folded.heads(operands.q), graph.sole_user(m.outputs[1])
    local transpose = graph.made_by(operands.keys, "Transpose")
    if not transpose or not user then return nil end
    for _, value in ipairs { operands.v, transpose.inputs[1], user.outputs[1] } do
        if folded.heads(value) ~= heads then return nil end
    end
    return heads
end

---Gives the operands their heads back, where a product works on folded ones.
---@return boolean done
local function unfold(m, b, operands, heads)
    if operands.q.rank == 3 then
        operands.q, operands.keys = folded.unfold(b, operands.q, heads), folded.unfold(b, operands.keys, heads)
    end
    if (m.weights or m.p).rank == 3 then
        local finish = operands.finish
        operands.v = folded.unfold(b, operands.v, heads)
        function operands.finish(y) return finish(folded.fold(b, y, heads)) end
    end
    return operands.q ~= nil and operands.keys ~= nil and operands.v ~= nil
end

---@param m Match
---@param b Builder
---@param found Scores
---@param operands Operands
local function may_hide_odd_scores(m, b, found, operands)
    local first = found.terms[1]
    if not m.is_nan and not (first and first.node.op == "Where") then return false end
    local unmasked = first and first.node.inputs[first.port] or m.scores
    return not hiding.has_plain_scores(b.model, unmasked, operands.keys, operands.v)
end

---@param m Match
---@param b Builder
---@param found Scores
---@param operands Operands
local function attend(m, b, found, operands)
    local q, v, shape = operands.q, operands.v, scores_shape(operands.q, operands.keys, operands.v)
    if not shape then return nil, "the operands are not matching heads" end
    local k = b.Transpose(operands.keys, { perm = #shape == 4 and { 0, 1, 3, 2 } or { 0, 2, 1 } })
    local mask, reason = masks.sum(b, found, shape, v.shape[#shape - 1])
    if reason then return nil, reason end
    if may_hide_odd_scores(m, b, found, operands) then
        return nil, "a Where may hide a score that is NaN or overflows, which Attention would not"
    end
    mask = mask and masks.with_odd_rows_filled(b, mask, m.is_nan ~= nil)
    local attrs = { scale = operands.scale, softcap = found.softcap }
    if m.p.dtype ~= q.dtype then attrs.softmax_precision = 1 end
    if #shape == 3 then attrs.q_num_heads, attrs.kv_num_heads = 1, 1 end
    return operands.finish(b.Attention(q, k, v, mask and masks.widen(b, mask, q, k), attrs))
end

---@param m Match
---@param b Builder
local function fuse(m, b)
    local found = scores.read(m.scores)
    local operands = found and operands_of(m, b, found)
    if not found or not operands then return nil, "Softmax does not read a scaled and masked product" end
    if graph.axis(m.scores, m.axis) ~= (m.scores.rank or 0) - 1 then return nil, "Softmax is not along the keys" end
    local dtype = operands.q.dtype
    if (dtype ~= "float" and dtype ~= "float16") or m.v.dtype ~= dtype then
        return nil, "it is not float or float16"
    end
    if not (operands.scale > 0 and operands.scale < math.huge) or (found.softcap or 1) <= 0 then
        return nil, "the scale is not positive"
    end
    if m.kept and not size.same_shape(m.kept.shape, m.p.shape) then return nil, "the NaN filter widens the weights" end
    if m.weights and not folded.heads(m.weights) then return nil, "the Reshape does more than fold heads" end
    found.heads = found.heads or folded.heads(m.weights) or heads_around(m, operands)
    if found.heads and not unfold(m, b, operands, found.heads) then return nil, "the heads are not folded alike" end
    return attend(m, b, found, operands)
end

---An earlier `optimize` has made one Gather of the repeating.
---@param gather Node
---@return Value? heads
local function gathered_heads(gather)
    local heads, indices = gather.inputs[1] --[[@as Value]], gather.inputs[2].const
    local count = graph.axis(heads, gather.attrs.axis) == 1 and graph.length(heads, 1)
    if not count or not indices or indices.rank ~= 1 or indices.count % count ~= 0 then return nil end
    for place, index in ipairs(indices:list()) do
        if index ~= (place - 1) // (indices.count // count) then return nil end
    end
    return heads
end

---@param value Value
---@param b Builder
---@return Value? heads Those that `value` repeats, each several times in a row.
local function repeated_heads(b, value)
    local gather = graph.inner(value, "Gather")
    if gather then return gathered_heads(gather) end
    local reshape = graph.inner(value, "Reshape")
    local expand = reshape and graph.inner(reshape.inputs[1], "Expand")
    local single = expand and expand.inputs[1]
    local wide = expand and expand.outputs[1].shape
    local shape = single and single.shape
    if not shape or not wide or shape[3] ~= 1 then return nil end
    local is_repeat = size.same_shape(wide, { shape[1], shape[2], wide[3], shape[4], shape[5] })
        and size.same_shape(value.shape, { shape[1], size.mul(shape[2], wide[3]), shape[4], shape[5] })
    return is_repeat and b.Squeeze(single, { 2 }) or nil
end

---@param m Match
---@param b Builder
local function group_heads(m, b)
    local k, v = repeated_heads(b, m.k), repeated_heads(b, m.v)
    if not k or not v or not size.equal(k.shape[2], v.shape[2]) then
        return nil, "keys and values are not repeated alike"
    end
    return b:copy(m.root, { inputs = { m.q, k, v, m.mask } })
end

---Nothing else may read the longer cache, since the mask might come from it.
---@param value Value
---@param attention Node
local function appended(value, attention)
    local concat = graph.made_by(value, "Concat")
    local is_private = value.use_count == (value.is_output and 2 or 1) and value.graph == attention.graph
    return concat and is_private and #concat.inputs == 2 and value.rank == 4
        and graph.axis(value, concat.attrs.axis) == 2
        and concat.inputs
end

---@param m Match
---@param b Builder
local function take_cache(m, b)
    local k, v = appended(m.k, m.root), appended(m.v, m.root)
    if not k or not v or m.root.attrs.is_causal ~= 0 or #m.root.outputs > 1 then
        return nil, "keys and values are not both appended to a cache"
    end
    if not k[1].shape or not v[1].shape or not size.equal(k[1].shape[3], v[1].shape[3]) then
        return nil, "their caches may differ in length"
    end
    local results = { b:copy(m.root, { inputs = { m.q, k[2], v[2], m.mask or false, k[1], v[1] }, outputs = 3 }) }
    return b.model:replace({ m.root.outputs[1], m.k, m.v }, results)
end

---@param b Builder
---@param value Value [batch, heads, sequence, size]
---@return Value? rows [batch, sequence, heads * size], if `value` was cut from such rows.
local function rows_of(b, value)
    local heads = graph.length(value, 1)
    local width = graph.length(value, 3)
    local part = parts.of(value)
    local rotary = graph.inner(value, "RotaryEmbedding")
    local transpose = graph.made_by(value, "Transpose")
    if not heads or not width or heads * width == 0 then return nil end
    if part and part.axis == 1 and part.step == 1 then
        local all = rows_of(b, part.whole)
        return all and parts.take(b, all, 2, part.first * width, heads * width)
    elseif rotary then
        local rows = rows_of(b, rotary.inputs[1] --[[@as Value]])
        return rows and b:copy(rotary, { inputs = graph.inputs_with(rotary, rows), attrs = { num_heads = heads } })
    end
    return transpose and lists.same(graph.perm(transpose), HEADS_FIRST)
        and b.Reshape(transpose.inputs[1], { 0, 0, heads * width }) or nil
end

---@param m Match
---@param b Builder
local function take_heads(m, b)
    local node, shape = m.y.producer, m.y.shape
    local inputs = lists.copy(node.inputs)
    for port = 1, 3 do
        inputs[port] = rows_of(b, inputs[port])
        if not inputs[port] then return nil, "an operand is not cut into heads by a Transpose" end
    end
    local attrs = { q_num_heads = graph.length(m.y, 1), kv_num_heads = graph.length(node.inputs[2], 1) }
    local results = { b:copy(node, { inputs = inputs, attrs = attrs }) }
    results[1] = b.Reshape(results[1], { 0, 0, shape[2], shape[4] })
    return b.model:replace(table.move(node.outputs, 2, #node.outputs, 2, { m.outputs[1] }), results)
end

---Queries, keys and values that one product made, and one Transpose brought to the front.
---@param m Match
---@param b Builder
local function unpack_heads(m, b)
    local part = parts.of(m.part)
    local index = part and part.axis == 0 and part.first or m.i and m.i.rank == 0
        and graph.scalar(m.i)
    local transpose = index and graph.made_by(m.whole or part and part.whole, "Transpose")
    local packed = transpose and lists.same(graph.perm(transpose), PACKED_FIRST) and transpose.inputs[1]
    local reshape = graph.made_by(packed, "Reshape")
    if not packed or not reshape then return nil, "it does not take one of several packed projections" end
    local x = reshape.inputs[1] --[[@as Value]]
    local count = graph.length(packed, 2)
    local heads = graph.length(packed, 3)
    local width = graph.length(packed, 4)
    if not count or not heads or not width
        or not size.same_shape(x.shape, { packed.shape[1], packed.shape[2], count * heads * width }) then
        return nil, "the Reshape does more than cut the last axis"
    end
    local rows = parts.take(b, x, 2, index % count * heads * width, heads * width)
    return b.Transpose(b.Reshape(rows, { 0, 0, heads, width }), { perm = HEADS_FIRST })
end

local ATTENTION = "y, present... = Attention<_...>(operands...); "
local UNCACHED = "Attention<_...>(q, k, v, mask?)"

---@type Rule[]
return {
    {
        name = "attention", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a scaled, masked and perhaps capped dot-product attention.",
        from = {
            "p = Softmax<axis=axis>(scores); MatMul(p, v)",
            "p = Softmax<axis=axis>(scores); is_nan = IsNaN(p); kept = Where(is_nan, 0, p); MatMul(kept, v)",
            "p = Softmax<axis=axis>(Cast<to=1>(scores)); MatMul(Cast<to=10>(p), v)",
            "p = Softmax<axis=axis>(scores); weights = Reshape<_...>(p, target); MatMul(weights, v)",
            "p = Softmax<axis=axis>(scores); Einsum<equation=_>(p, v)",
            "p = Softmax<axis=axis>(scores); Einsum<equation=_>(v, p)",
        },
        to = fuse,
    },
    {
        name = "attention_groups", stage = "fuse", opset = 23,
        help = "Lets an Attention share each key and value head among several queries, in place of repeating it.",
        from = UNCACHED, where = function(m) return #m.root.outputs == 1 and m.q.rank == 4 end, to = group_heads,
    },
    {
        name = "attention_cache", stage = "fuse", opset = 23, help = "Lets an Attention append to its own cache.",
        from = UNCACHED, to = take_cache,
    },
    {
        name = "attention_heads", stage = "finish", opset = 23,
        help = "Lets an Attention cut its operands into heads and join the result.",
        from = ATTENTION .. "Transpose<perm=[0,2,1,3]>(y)",
        where = function(m) return m.y.use_count == 1 and graph.length(m.y, 3) end,
        to = take_heads,
    },
    {
        name = "unpack_heads", stage = "fuse",
        help = "Cuts packed queries, keys and values apart before they become heads, as the other rules expect.",
        from = { "Gather(whole, i:const)", "Squeeze<axes=[0]>(part)" }, to = unpack_heads,
    },
}
