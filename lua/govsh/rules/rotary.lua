-- RotaryEmbedding.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local parts = require "govsh.graph.parts"
local size = require "govsh.core.size"

local LONGEST_WAY = 12

---@param low Value
---@param high Value
---@return Value? whole Of which the two are the first and the second half of the last axis.
local function whole_of(low, high)
    local first, second = parts.of(low), parts.of(high)
    local whole = first and second and first.whole == second.whole and first.whole
    if not whole or not first or not second or whole.rank ~= 4 or first.axis ~= 3 or second.axis ~= 3 then
        return nil
    end
    local are_halves = first.first == 0 and first.step == 1 and second.step == 1 and second.first == first.count
        and second.count == first.count and graph.length(whole, 3) == 2 * first.count
    return are_halves and whole or nil
end

---@param node Node
---@param width integer
---@return boolean keeps Whether each row of its result comes from one row of its first input alone.
local function keeps_rows(node, width)
    local input = node.inputs[1] --[[@as Value]]
    if graph.length(input, -1) ~= width then return false end
    if node.op == "Gather" then return graph.axis(input, node.attrs.axis) < input.rank - 1 end
    if node.op == "Slice" then
        local axes = graph.ints(node, "axes")
        return axes and not lists.position(axes, -1) and not lists.position(axes, input.rank - 1) or false
    end
    for port = 2, graph.is_elementwise[node.op] and #node.inputs or 0 do
        if not graph.scalar(node.inputs[port]) then return false end
    end
    return graph.is_elementwise[node.op] or node.op == "Unsqueeze" or node.op == "Squeeze" or node.op == "Reshape"
end

---The first half of the last axis, if the second is sure to equal it.
---@param b Builder
---@param value Value
---@param half integer
---@param depth integer
---@return Value?
local function repeated_half(b, value, half, depth)
    if graph.length(value, -1) ~= 2 * half or depth == LONGEST_WAY then return nil end
    if value.is_constant then
        local first = parts.take(b, value, -1, 0, half)
        local second = parts.take(b, value, -1, half, half)
        local low, high = b:fold(first), b:fold(second)
        return low and high and low:identical(high) and first or nil
    end
    local node = value.producer
    if not node or node.domain ~= "" then return nil end
    if node.op == "Concat" then
        local is_twice = #node.inputs == 2 and node.inputs[1] == node.inputs[2]
        return is_twice and graph.axis(value, node.attrs.axis) == value.rank - 1 and node.inputs[1] or nil
    end
    local source = keeps_rows(node, 2 * half) and repeated_half(b, node.inputs[1] --[[@as Value]], half, depth + 1)
    if not source then return nil end
    if node.op == "Reshape" then return parts.take(b, value, -1, 0, half) end
    return (b:copy(node, { inputs = graph.inputs_with(node, source) }))
end

---@param b Builder
---@param angles Value Broadcasts to x but for its last axis, and is the same for every head.
---@param x Value
---@param heads_axis integer
---@return Value cache [batch, sequence, size / 2]
local function as_cache(b, angles, x, heads_axis)
    local missing, sequence_axis = {}, 3 - heads_axis
    for axis = 1, 4 - angles.rank do missing[axis] = axis - 1 end
    local cache = b.Squeeze(#missing > 0 and b.Unsqueeze(angles, missing) or angles, { heads_axis })
    if size.equal(cache.shape[1], x.shape[1]) and size.equal(cache.shape[2], x.shape[sequence_axis + 1]) then
        return cache
    end
    return b.Expand(cache, b.Concat(b.Gather(b.Shape(x), { 0, sequence_axis }), b:const { 1 }, { axis = 0 }))
end

---@param b Builder
---@param x Value
---@param cos? Value
---@param sin? Value
local function rotate(b, x, cos, sin)
    if not cos or not sin then return nil, "the two halves of the angles may differ" end
    if x.dtype ~= "float" and x.dtype ~= "float16" then return nil, "it is not float or float16" end
    local shape = x.shape --[=[@as Size[]]=]
    for heads_axis = 1, 2 do
        local shared = { shape[1], shape[2], shape[3], shape[4] // 2 }
        shared[heads_axis + 1] = 1
        if graph.covers(shared, cos) and graph.covers(shared, sin) and graph.length(cos, -1) == shared[4]
            and graph.length(sin, -1) == shared[4] then
            local heads = heads_axis == 2 and b.Transpose(x, { perm = { 0, 2, 1, 3 } }) or x
            local y = b.RotaryEmbedding(heads, as_cache(b, cos, x, heads_axis), as_cache(b, sin, x, heads_axis))
            return heads_axis == 2 and b.Transpose(y, { perm = { 0, 2, 1, 3 } }) or y
        end
    end
    return nil, "the angles differ by head"
end

---@param m Match
local function rotates_halves(m)
    local whole = whole_of(m.low, m.high)
    return whole and whole == (m.x or whole) and (m.axis == -1 or m.axis == 3), "they are not the halves of each head"
end

---@type Rule[]
return {
    {
        name = "rotary", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a RotaryEmbedding that is written with its halves swapped.",
        from = "x * cos + Concat<axis=axis>(Neg(high), low) * sin", where = rotates_halves,
        to = function(m, b)
            local half = m.x.shape[4] // 2
            return rotate(b, m.x, repeated_half(b, m.cos, half, 0), repeated_half(b, m.sin, half, 0))
        end,
    },
    {
        name = "rotary_by_halves", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a RotaryEmbedding that is written for each half.",
        from = "Concat<axis=axis>(low * cos - high * sin, high * cos + low * sin)", where = rotates_halves,
        to = function(m, b) return rotate(b, whole_of(m.low, m.high) --[[@as Value]], m.cos, m.sin) end,
    },
}
