-- Nodes that the types and sizes show to do nothing.

local size = require "govsh.core.size"

local function keeps_shape(m)
    return size.same_shape(m.x.shape, m.outputs[1].shape), "the shape is not known to stay the same"
end

local function all_sizes(value, holds)
    local elements = value.elements
    for _, item in ipairs(elements or {}) do
        if not holds(item) then return false end
    end
    return elements ~= nil
end

local function is_positive(item)
    return size.less(0, item)
end

local function is_zero(item)
    return item == 0
end

local function pads_nothing(m)
    local pads = m.root.inputs[2]
    if pads then return all_sizes(pads, is_zero) end
    return all_sizes({ elements = m.root.attrs.pads }, is_zero)
end

---@type Rule[]
return {
    {
        name = "noop_view",
        help = "Drops a Reshape, Flatten, Squeeze, Expand or Tile that keeps the shape.",
        stage = "clean",
        from = "(Reshape|Flatten|Squeeze|Unsqueeze|Expand|Tile)<attrs...>(x, rest...)",
        where = keeps_shape,
        to = "x",
    },
    {
        name = "noop_slice",
        help = "Drops a Slice that takes everything, front to back.",
        stage = "clean",
        from = "Slice<attrs...>(x, rest...)",
        where = function(m)
            local steps = m.root.inputs[5]
            if steps and not all_sizes(steps, is_positive) then return false, "it may step backward" end
            return keeps_shape(m)
        end,
        to = "x",
    },
    {
        name = "noop_pad",
        help = "Drops a Pad whose amounts are all 0.",
        stage = "clean",
        from = "Pad<attrs...>(x, rest...)",
        where = pads_nothing,
        to = "x",
    },
    {
        name = "noop_cast",
        help = "Drops a Cast to the type that its input has.",
        stage = "clean",
        from = "(Cast|CastLike)<attrs...>(x, rest...)",
        -- Between 8-bit floats of one type, saturation still turns an infinity into the largest number.
        where = function(m) return m.x.dtype and m.x.dtype == m.outputs[1].dtype and m.x.dtype ~= "float8e5m2" end,
        to = "x",
    },
    {
        name = "cast_like_to_cast",
        help = "Writes CastLike as Cast, so that it no longer reads its second input.",
        stage = "clean",
        from = "CastLike<attrs...>(x, like)",
        where = function(m) return m.like.dtype, "the type of the second input is not known" end,
        to = function(m, b) return b:copy(m.root, { op = "Cast", inputs = { m.x }, attrs = { to = m.like.dtype } }) end,
    },
}
