-- Chains of Clip, Relu, Min and Max.

local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"

---A Clip that lacks a bound still turns an infinity into the largest number.
local function clip_bound(clip, name, limit)
    local bound = forms.operand(clip, name)
    if type(bound) == "userdata" then return graph.scalar(bound) end
    return bound or limit
end

---@param node Node
---@param traits DTypeTraits
---@return Value? x If it only bounds that, by numbers that are known.
---@return any low
---@return any high
local function bounds_of(node, traits)
    ---@type Value|false|nil, number?, number?
    local x, low, high = node.inputs[1], -math.huge, math.huge
    if node.op == "Relu" then
        low = 0
    elseif node.op == "Clip" then
        low = clip_bound(node, "min", traits.lowest)
        high = clip_bound(node, "max", traits.highest)
    elseif (node.op == "Min" or node.op == "Max") and #node.inputs == 2 then
        local other, constant = graph.beside_constant(node)
        local bound = other and constant and graph.covers(other.shape, constant) and graph.scalar(constant) or nil
        x = other
        if node.op == "Max" then low = bound else high = bound end
    else
        x = nil
    end
    return low and high and low <= high and x or nil, low, high
end

---@param b Builder
---@param x Value
---@param traits DTypeTraits
local function bounded(b, x, traits, low, high)
    local min = low ~= traits.lowest and low or nil
    local max = high ~= traits.highest and high or nil
    if traits.kind ~= "float" then
        return b.Clip(x, min and min > -math.huge and min or false, max and max < math.huge and max or false)
    elseif high == math.huge then
        return low == 0 and b.Relu(x) or b.Max(x, low)
    elseif low == -math.huge then
        return b.Min(x, high)
    end
    -- Runtimes have Clip for doubles only from there on.
    if x.dtype == "double" then b:need(12, "a Clip of doubles") end
    return b.Clip(x, { min = min and min + 0.0, max = max and max + 0.0 })
end

---@param m Match
---@param b Builder
local function join_bounds(m, b)
    local traits = graph.traits(m.outputs[1])
    -- Lua's integers do not hold the upper half of uint64.
    if not traits or traits.name == "uint64" then return nil, "its type is not known, or is uint64" end
    local y, low, high = bounds_of(m.root, traits)
    local first = graph.inner(y)
    if not first then return nil end
    local x, first_low, first_high = bounds_of(first, traits)
    if not x then return nil, "it does not follow another bound that is a known number" end
    -- The later bounds have the last word, also where the ranges do not overlap.
    local function clamp(bound) return math.min(math.max(bound, low), high) end
    return bounded(b, x, traits, clamp(first_low), clamp(first_high))
end

---@param m Match
local function limits_join(m)
    return graph.covers(m.a.shape, m.b) or graph.covers(m.b.shape, m.a), "joined, the constants would be larger"
end

---@type Rule[]
return {
    {
        name = "two_bounds", stage = "finish", help = "Joins a chain of Clip, Relu, Min and Max into one of them.",
        from = "(Clip|Relu|Min|Max)<_...>(xs...)", to = join_bounds,
    },
    {
        name = "join_minima", stage = "finish", help = "Takes the Min of two constants beforehand.", exclusive = true,
        from = "Min(Min(x, a:const), b:const)", where = limits_join, to = "Min(x, Min(a, b))",
    },
    {
        name = "join_maxima", stage = "finish", help = "Takes the Max of two constants beforehand.", exclusive = true,
        from = "Max(Max(x, a:const), b:const)", where = limits_join, to = "Max(x, Max(a, b))",
    },
}
