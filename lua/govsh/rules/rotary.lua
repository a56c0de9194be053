-- RotaryEmbedding.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local parts = require "govsh.graph.parts"
local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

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
    local are_halves = first.first == 0 and first.step == 1 and second.first == first.count
        and second.count == first.count and graph.length(whole, 3) == 2 * first.count
    return are_halves and whole or nil
end

---@param node Node
---@param width integer
---@return boolean keeps Whether each row of its result comes from one row of its first input alone.
local function keeps_rows(node, width)
    local input = node.inputs[1] --[[@as Value]]
    -- Implied: the caller asks `~= width` of the input next.
    if graph.length(input, -1) ~= width then return false end
    if node.op == "Gather" then return graph.axis(input, node.attrs.axis) < input.rank - 1 end
    if node.op == "Slice" then
        local axes = graph.ints(node, "axes")
        return axes and not lists.position(axes, -1) and not lists.position(axes, input.rank - 1) or false
    end
    for port = 2, node.traits.elementwise and #node.inputs or 0 do
        if not graph.scalar(node.inputs[port]) then return false end
    end
    return node.traits.elementwise or node.op == "Unsqueeze" or node.op == "Squeeze" or node.op == "Reshape"
end

---@class Pairing Which elements of a head turn together.
---@field interleaved? integer As RotaryEmbedding has it.
---@field take fun(b: Builder, value: Value, half: integer, which: integer): Value The first of each pair for 0.
---@field doubled fun(b: Builder, value: Value): Value? What the value's own node has written twice, once.

---@type Pairing
local HALVES = {
    take = function(b, value, half, which) return parts.take(b, value, -1, which * half, half) end,
    doubled = function(_, value)
        local concat = graph.made_by(value, "Concat")
        if not concat or #concat.inputs ~= 2 or concat.inputs[1] ~= concat.inputs[2] then return nil end
        return graph.axis(value, concat.attrs.axis) == value.rank - 1 and concat.inputs[1] or nil
    end,
}

---What a value repeats along a last axis of 2.
local function single_of(b, doubled)
    if graph.length(doubled, -1) ~= 2 then return nil end
    local node = graph.made_by(doubled, "Expand") or graph.made_by(doubled, "Tile")
    local single = node and node.inputs[1] or HALVES.doubled(b, doubled)
    local shape = doubled.shape
    shape[#shape] = 1
    return single and size.same_shape(single.shape, shape) and single or nil
end

---@type Pairing
local NEIGHBOURS = {
    interleaved = 1,
    take = function(b, value, half, which)
        return parts.slice(b, value, { { axis = -1, start = which, stop = 2 * half, step = 2 } })
    end,
    doubled = function(b, value)
        local source, shape = views.source(value), value.shape --[=[@as Size[]]=]
        local single = source and single_of(b, source)
        shape[#shape] = shape[#shape] // 2
        local view = single and views.constant(single.shape, shape, {}, b.opset)
        return single and view and view(b, single)
    end,
}

---One angle for each pair, if the two of each pair are sure to be equal.
---@param b Builder
---@param pairing Pairing
---@param value Value
---@param half integer
---@param depth integer
---@return Value?
local function undoubled(b, pairing, value, half, depth)
    if graph.length(value, -1) ~= 2 * half or depth == LONGEST_WAY then return nil end
    if value.is_constant then
        local first = pairing.take(b, value, half, 0)
        local low, high = b:fold(first), b:fold(pairing.take(b, value, half, 1))
        return low and high and low:identical(high) and first or nil
    end
    local once, node = pairing.doubled(b, value), views.producer(value)
    if once or not node then return once end
    local source = keeps_rows(node, 2 * half) and undoubled(b, pairing, node.inputs[1] --[[@as Value]], half, depth + 1)
    if not source then return nil end
    -- A copy of these would not keep the last axis as it is.
    if node.op == "Reshape" or node.op == "Squeeze" and half == 1 then return pairing.take(b, value, half, 0) end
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
---@param pairing Pairing
---@param x Value
---@param cos? Value
---@param sin? Value
local function rotate(b, pairing, x, cos, sin)
    if not cos or not sin then return nil, "the two angles of a pair may differ" end
    if x.dtype ~= "float" and x.dtype ~= "float16" then return nil, "it is not float or float16" end
    local shape = x.shape --[=[@as Size[]]=]
    for heads_axis = 1, 2 do
        local shared = { shape[1], shape[2], shape[3], shape[4] // 2 }
        shared[heads_axis + 1] = 1
        if graph.covers(shared, cos) and graph.covers(shared, sin) and graph.length(cos, -1) == shared[4]
            and graph.length(sin, -1) == shared[4] then
            local heads = heads_axis == 2 and b.Transpose(x, { perm = { 0, 2, 1, 3 } }) or x
            local y = b.RotaryEmbedding(heads, as_cache(b, cos, x, heads_axis), as_cache(b, sin, x, heads_axis),
                { interleaved = pairing.interleaved })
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

---@param m Match
---@param b Builder
---@param pairing Pairing
local function rotate_by_doubled(m, b, pairing)
    local half = m.x.shape[4] // 2
    return rotate(b, pairing, m.x, undoubled(b, pairing, m.cos, half, 0), undoubled(b, pairing, m.sin, half, 0))
end

---@param value Value
---@return Value viewed The same elements in the same order, from above all views.
local function unviewed(value)
    local source = views.source(value)
    return source and unviewed(source) or value
end

---@param value Value
---@param which integer 0 or 1.
---@return Value? whole If the value has every second one of its elements, in order, from that one on.
local function alternating(value, which)
    local lane = unviewed(value)
    local gather, part = graph.made_by(lane, "Gather"), parts.of(lane)
    local index = gather and graph.scalar(gather.inputs[2])
    if gather and index then
        local whole = gather.inputs[1] --[[@as Value]]
        local axis = graph.axis(whole, gather.attrs.axis) --[[@as integer]]
        part = { whole = whole, axis = axis, first = index % 2, count = 1, step = 1 }
    end
    -- Implied: with `~= 2 * part.count`, the pairs have too few elements to be put back.
    if not part or part.first ~= which or graph.length(part.whole, -1) ~= 2 * part.count then return nil end
    return part.axis == part.whole.rank - 1 and (part.count == 1 or part.step == 2) and part.whole or nil
end

---@param m Match
local function swaps_neighbours(m)
    local negation, shape = graph.made_by(unviewed(m.negated), "Neg"), m.x.shape
    local odd = negation and alternating(negation.inputs[1] --[[@as Value]], 1)
    local even = alternating(m.even, 0)
    if not odd or not even or unviewed(odd) ~= unviewed(m.x) or unviewed(even) ~= unviewed(m.x) then
        return false, "they are not the odd and the even elements of the operand"
    end
    local is_stacked = graph.length(m.even, -1) == 1 and graph.axis(m.even, m.axis) == m.even.rank - 1
    local is_head = m.x.rank == 4 and graph.length(m.x, 3)
    return is_stacked and is_head and size.same_shape(m.swapped.shape, shape),
        "they are not put back in pairs"
end

---@param m Match
---@param b Builder
local function rotate_neighbours(m, b)
    local whole, shape, half = alternating(m.even, 0), m.even.shape, graph.length(m.even, 3)
    if not whole or whole ~= alternating(m.odd, 1) or not shape or not half then
        return nil, "they are not the even and the odd elements of one value"
    end
    local heads = { shape[1], shape[2], shape[3], 2 * half }
    local view = size.same_shape(m.odd.shape, shape) and views.constant(whole.shape, heads, {}, b.opset)
    for _, axes in ipairs { m.first, m.second, { m.axis } } do
        if not view or not lists.same(graph.front_axes(m.outputs[1], axes), { 4 }) or m.outputs[1].rank ~= 5 then
            return nil, "they are not put back in pairs"
        end
    end
    local y, why_not = rotate(b, NEIGHBOURS, view(b, whole), m.cos, m.sin)
    if not y then return nil, why_not end
    return b.Reshape(y, { 0, 0, 0, half, 2 })
end

---@type Rule[]
return {
    {
        name = "rotary", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a RotaryEmbedding that is written with its halves swapped.",
        from = "x * cos + Concat<axis=axis>(Neg(high), low) * sin", where = rotates_halves,
        to = function(m, b) return rotate_by_doubled(m, b, HALVES) end,
    },
    {
        name = "rotary_by_halves", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a RotaryEmbedding that is written for each half.",
        from = "Concat<axis=axis>(low * cos - high * sin, high * cos + low * sin)", where = rotates_halves,
        to = function(m, b) return rotate(b, HALVES, whole_of(m.low, m.high) --[[@as Value]], m.cos, m.sin) end,
    },
    {
        name = "rotary_interleaved", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a RotaryEmbedding that is written with the neighbours of each pair swapped.",
        from = "swapped = Reshape<_...>(Concat<axis=axis>(negated, even), target); x * cos + swapped * sin",
        where = swaps_neighbours, to = function(m, b) return rotate_by_doubled(m, b, NEIGHBOURS) end,
    },
    {
        name = "rotary_by_neighbours", stage = "fuse", opset = 23, exclusive = true,
        help = "Fuses a RotaryEmbedding that is written for the even and the odd elements.",
        from = "Concat<axis=axis>(Unsqueeze<axes=first>(even * cos - odd * sin), "
            .. "Unsqueeze<axes=second>(odd * cos + even * sin))",
        to = rotate_neighbours,
    },
}
