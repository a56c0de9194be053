-- Attention and rotary embedding over heads of [batch, heads, sequence, size], for the lowerings of both domains.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local parts = require "govsh.graph.parts"
local size = require "govsh.core.size"

local heads = {}

local SWAPPED = { perm = { 0, 2, 1, 3 } }

---@param b Builder
---@param rows Value [batch, sequence, heads * size]
---@param count integer
---@return Value
function heads.split(b, rows, count)
    formulas.known(count and count > 0, "the number of heads")
    return b.Transpose(formulas.regrouped(b, rows, 2, { count, formulas.length(b, rows, 2) / count }), SWAPPED)
end

---@param b Builder
---@param value Value
---@return Value rows
function heads.join(b, value)
    return formulas.merged_from(b, b.Transpose(value, SWAPPED), 2, 4)
end

---@param b Builder
---@param value Value
---@param q Value
---@return Value repeated With a head for each of the queries'.
local function for_each_query(b, value, q)
    local own, wanted = graph.length(value, 1), graph.length(q, 1)
    if own == 1 or value.shape and q.shape and size.equal(value.shape[2], q.shape[2]) then return value end
    if not (own and wanted) then
        local count = formulas.length(b, q, 1)
        return b.Gather(value, b.Range(0, count, 1) * formulas.length(b, value, 1) / count, { axis = 1 })
    end
    local indices = lists.range(0, wanted)
    for i, head in ipairs(indices) do indices[i] = head * own // wanted end
    return b.Gather(value, b:const(indices, "int64"), { axis = 1 })
end

---@param b Builder
---@param value Value
---@return Value positions 0, 1, 2... along its sequence.
function heads.positions(b, value)
    return b.Range(0, formulas.length(b, value, 2), 1)
end

---@param b Builder
---@param k Value
---@param lengths Value One for each of the batch.
---@return Value is_beyond [batch, 1, 1, keys]
function heads.beyond(b, k, lengths)
    return b.Not(b.Less(heads.positions(b, k), b.Reshape(b.Cast(lengths, { to = "int64" }), { -1, 1, 1, 1 })))
end

---@param b Builder
---@param is_hidden Value
---@param penalty number
---@param like Value
---@return Value bias The penalty where a key is hidden, and zero elsewhere.
function heads.penalty(b, is_hidden, penalty, like)
    return b.Where(is_hidden, b:const(penalty, like), b:const(0, like))
end

---@param b Builder
---@param past? Value
---@param new Value
---@return Value present
function heads.appended(b, past, new)
    return past and b.Concat(past, new, { axis = 2 }) or new
end

---@param b Builder
---@param q Value
---@param k Value
---@param offset? Value How many keys come before the first query's own.
---@return Value is_future [queries, keys]
function heads.future(b, q, k, offset)
    local queries = b.Unsqueeze(heads.positions(b, q), { 1 })
    return b.Greater(heads.positions(b, k), offset and queries + offset or queries)
end

---A sink is one more score in the denominator, which no value answers to.
---@param b Builder
---@param scores Value
---@param sinks? Value
local function softmax(b, scores, sinks)
    if not sinks then return b.Softmax(scores, { axis = 3 }) end
    local column = b.Expand(sinks, b.Concat(parts.take(b, b.Shape(scores), 0, 0, 3), b:const { 1 }, { axis = 0 }))
    return b.Slice(b.Softmax(b.Concat(scores, column, { axis = 3 }), { axis = 3 }), { 0 }, { -1 }, { 3 })
end

---@class AttendOptions
---@field scale? number As in onnxruntime's operators, 0 stands for the default.
---@field softcap? number
---@field biases Value[]
---@field is_hidden? Value Keys that count for nothing, even if their score is no number.
---@field sinks? Value
---@field is_blind? Value Queries that may see no key, and give zeros.
---@field precision? integer

---@param b Builder
---@param q Value
---@param k Value
---@param v Value
---@param options AttendOptions
---@return Value y
---@return Value[] stages The scores, then capped, then masked, then through Softmax.
function heads.attend(b, q, k, v, options)
    local scale = (options.scale or 0) ~= 0 and options.scale
        or formulas.known(graph.length(q, 3), "the head size") ^ -0.5
    local scores = b.MatMul(q * scale, b.Transpose(for_each_query(b, k, q), { perm = { 0, 1, 3, 2 } }))
    local capped = (options.softcap or 0) ~= 0 and b.Tanh(scores / options.softcap) * options.softcap or scores
    local masked = capped
    for _, bias in ipairs(options.biases) do masked = masked + bias end
    if options.is_hidden then masked = b.Where(options.is_hidden, -math.huge, masked) end
    local p = softmax(b, options.precision and b.Cast(masked, { to = options.precision }) or masked, options.sinks)
    p = options.precision and b.Cast(p, { to = formulas.known(q.dtype, "the type") }) or p
    if options.is_blind then p = b.Where(options.is_blind, 0, p) end
    return b.MatMul(p, for_each_query(b, v, q)), { scores, capped, masked, p }
end

---@param b Builder
---@param x Value
---@param cos Value [batch, sequence, rotated / 2]
---@param sin Value
---@param is_interleaved boolean
---@param rotated integer How much of each head turns; 0 for all.
---@return Value
function heads.rotate(b, x, cos, sin, is_interleaved, rotated)
    local width = formulas.known(graph.length(x, 3), "the head size")
    rotated = rotated > 0 and rotated or width
    local half = rotated // 2
    local step = is_interleaved and 2 or 1
    local function every(first)
        return parts.slice(b, x, { { axis = 3, start = first, stop = first + half * step - step + 1, step = step } })
    end
    local function for_heads(angles)
        return b.Unsqueeze(graph.length(angles, -1) == half and angles or parts.take(b, angles, 2, 0, half), { 1 })
    end
    local low = every(0)
    local high = every(is_interleaved and 1 or half)
    cos = for_heads(cos)
    sin = for_heads(sin)
    low, high = low * cos - high * sin, high * cos + low * sin
    local turned = is_interleaved
        and b.Reshape(b.Concat(b.Unsqueeze(low, { 4 }), b.Unsqueeze(high, { 4 }), { axis = 4 }), { 0, 0, 0, rotated })
        or b.Concat(low, high, { axis = 3 })
    return rotated < width and b.Concat(turned, parts.take(b, x, 3, rotated, width - rotated), { axis = 3 }) or turned
end

return heads
