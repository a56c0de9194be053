-- LayerNormalization, RMSNormalization and GroupNormalization. One rule finds the statistics and gives the new node a
-- gain of one; others then hand it the gain and the bias, wherever the node came from.

local graph = require "govsh.rules.support.graph"
local size = require "govsh.core.size"
local weights = require "govsh.rules.support.weights"

local TYPES = { float = true, float16 = true, bfloat16 = true }

---The ways to write `d` over its root mean square, after the definitions in `prefix`.
---@param prefix string
---@param d string
local function over_root_mean_square(prefix, d)
    local patterns = {}
    for _, square in ipairs { "Pow(D, 2)", "Mul(D, D)" } do
        for _, quotient in ipairs { "D / Sqrt(V)", "D / Pow(V, 0.5)", "D * Pow(V, -0.5)" } do
            local variance = ("ReduceMean<axes=axes>(%s) + epsilon:const"):format(square)
            patterns[#patterns + 1] = prefix .. quotient:gsub("V", variance):gsub("D", d)
        end
    end
    return patterns
end

---@param x Value
---@param axes? integer[]
---@return integer[] sorted Counted from the front.
local function front_axes(x, axes)
    local sorted = {}
    for i, axis in ipairs(x.rank and axes or {}) do sorted[i] = axis % x.rank end
    table.sort(sorted)
    return sorted
end

---@param op string
---@return RuleBuild
local function normalize_as(op)
    return function(m, b)
        local x, axes, lengths = m.x, front_axes(m.x, m.axes), {}
        if #axes == 0 or (m.mean_axes and not graph.same_list(axes, front_axes(x, m.mean_axes))) then
            return nil, "the axes are not known, or differ"
        end
        if not TYPES[x.dtype] then return nil, "the fused operator would compute it as float" end
        if not graph.scalar(m.epsilon) or m.epsilon.rank > x.rank then return nil, "epsilon is no scalar" end
        for _, node in ipairs(m.nodes) do
            if node.op == "Pow" and not graph.covers(node.inputs[1].shape, node.inputs[2] --[[@as Value]]) then
                return nil, "an exponent may widen the shape"
            end
        end
        for i, axis in ipairs(axes) do
            lengths[i] = graph.length(x, axis)
            if not lengths[i] or lengths[i] == 0 then return nil, "a normalized axis has no fixed length" end
        end
        local attrs = { axis = -#axes, epsilon = graph.scalar(m.epsilon) }
        if axes[1] == x.rank - #axes then return b:op(op, x, b:const(1, x, lengths), attrs) end
        if #axes > 1 then return nil, "the axes are not the last ones" end
        local there, back = {}, {}
        for axis = 0, x.rank - 1 do there[#there + 1] = axis ~= axes[1] and axis or nil end
        there[#there + 1] = axes[1]
        for axis = 0, x.rank - 1 do back[axis + 1] = graph.position(there, axis) end
        return b.Transpose(b:op(op, b.Transpose(x, { perm = there }), b:const(1, x, lengths), attrs), { perm = back })
    end
end

---TensorFlow scales first and shifts afterwards.
---@param m Match
---@param b Builder
local function layernorm_as_affine(m, b)
    local normalized, reason = normalize_as "LayerNormalization" (m, b)
    if not normalized then return nil, reason end
    return normalized * m.gain + m.bias
end

---`operand` as the gain or the bias of a normalization, if it varies along the normalized axes alone.
---@param b Builder
---@param norm Node
---@param operand Value
---@param perm? integer[] Of a Transpose between the two.
---@return Value?
local function as_parameter(b, norm, operand, perm)
    local x, shape = norm.inputs[1] --[[@as Value]], norm.inputs[2].shape
    if not x.rank or not shape or operand.dtype ~= norm.inputs[2].dtype then return nil end
    if norm.op == "GroupNormalization" or norm.op == "InstanceNormalization" or perm then
        local axis = perm and graph.position(perm, x.rank - 1) or 1
        local length = #shape == 1 and graph.length(norm.inputs[2] --[[@as Value]], 0)
        if perm and graph.axis(x, norm.attrs.axis) ~= x.rank - 1 then return nil end
        if not length or not graph.varies_only_along(operand, x.rank, axis, length) then return nil end
        return weights.cast_like(b, weights.vector(b, operand, length), operand)
    end
    local whole = graph.repeated(x.rank - #shape, 1)
    if not graph.covers(table.move(shape, 1, #shape, #whole + 1, whole), operand) then return nil end
    if size.same_shape(operand.shape, shape) then return operand end
    if not operand.is_constant or math.type(size.product(shape)) ~= "integer" then return nil end
    return b.Reshape(b.Expand(operand, shape), shape)
end

---@param m Match
---@param b Builder
local function absorb_parameter(m, b)
    local norm, perm = m.y.producer, m.t and graph.perm(m.t.producer)
    local gain, bias = norm.inputs[2], norm.inputs[3]
    local is_plain = gain.const and gain.const:uniform() == 1 and (not bias or bias.const and bias.const:uniform() == 0)
    local is_open = m.root.op == "Mul" and is_plain or m.root.op == "Add" and norm.op ~= "RMSNormalization"
        and (not bias or bias.const and bias.const:uniform() == 0)
    local parameter = is_open and #norm.outputs == 1 and m.c ~= m.y and as_parameter(b, norm, m.c, perm)
    if not parameter then return nil, "it has that parameter already, or the operand varies along other axes" end
    local fused = b:copy(norm, { inputs = m.root.op == "Mul" and { m.x, parameter, bias } or { m.x, gain, parameter } })
    return perm and b.Transpose(fused, { perm = perm }) or fused
end

---@param m Match
---@param b Builder
local function groupnorm(m, b)
    local shape, grouped = m.x.shape, m.grouped.shape
    local channels, groups = graph.length(m.x, 1), graph.length(m.grouped, 1)
    if not shape or not grouped or not channels or not groups or groups == 0 or channels % groups ~= 0
        or not size.equal(shape[1], grouped[1]) or not size.same_shape(shape, m.outputs[1].shape) then
        return nil, "the Reshapes do not group the channels and put them back"
    end
    if not TYPES[m.x.dtype] or #shape < 3 then return nil, "the fused operator would compute it as float" end
    return b.GroupNormalization(m.x, b:const(1, m.x, { channels }), b:const(0, m.x, { channels }),
        { num_groups = groups, epsilon = m.epsilon })
end

local NORMS = "LayerNormalization|RMSNormalization|GroupNormalization|InstanceNormalization"
local NORM = ("y = (%s)<_...>(x, rest...); "):format(NORMS)
local TRANSPOSED_NORM = "y = (LayerNormalization|RMSNormalization)<_...>(x, rest...); t = Transpose<perm=p>(y); "

---@type Rule[]
return {
    {
        name = "layernorm", stage = "fuse", opset = 17, exclusive = true, help = "Fuses a LayerNormalization.",
        from = over_root_mean_square("d = x - ReduceMean<axes=mean_axes>(x); ", "d"),
        to = normalize_as "LayerNormalization",
    },
    {
        name = "layernorm_as_affine", stage = "fuse", opset = 17, exclusive = true,
        help = "Fuses a LayerNormalization that is written as one scale and one shift.",
        from = "mean = ReduceMean<axes=mean_axes>(x); d = x - mean; "
            .. "scale = gain / Sqrt(ReduceMean<axes=axes>(Mul(d, d)) + epsilon:const); "
            .. "x * scale + (bias - mean * scale)",
        to = layernorm_as_affine,
    },
    {
        name = "rmsnorm", stage = "fuse", opset = 23, exclusive = true, help = "Fuses an RMSNormalization.",
        from = over_root_mean_square("", "x"), to = normalize_as "RMSNormalization",
    },
    {
        name = "groupnorm", stage = "fuse", opset = 21, exclusive = true,
        help = "Fuses an InstanceNormalization of grouped channels into a GroupNormalization.",
        from = "grouped = Reshape<_...>(x, there); "
            .. "Reshape<_...>(InstanceNormalization<epsilon=epsilon>(grouped, 1, 0), back)",
        to = groupnorm,
    },
    {
        name = "parameter_into_norm", stage = "fuse", exclusive = true,
        help = "Gives a normalization the Mul after it as its gain, and the Add as its bias.",
        from = {
            NORM .. "(Mul|Add)(y, c)", NORM .. "(Mul|Add)(c, y)",
            TRANSPOSED_NORM .. "(Mul|Add)(t, c:const)", TRANSPOSED_NORM .. "(Mul|Add)(c:const, t)",
        },
        to = absorb_parameter,
    },
}
