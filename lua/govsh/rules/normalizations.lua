-- LayerNormalization, RMSNormalization and GroupNormalization. One rule finds the statistics and gives the new node a
-- gain of one; others then hand it the gain and the bias, wherever the node came from.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local weights = require "govsh.graph.weights"

local TYPES = { float = true, float16 = true, bfloat16 = true }

local CENTRED = "mean = ReduceMean<axes=mean_axes>(x); d = x - mean; "
local MEAN_SQUARES = { "ReduceMean<axes=axes>(Pow(D, 2))", "ReduceMean<axes=axes>(Mul(D, D))" }
-- Flax takes the mean square less the squared mean, and cuts off what rounding makes negative.
local VARIANCES = { MEAN_SQUARES[1], MEAN_SQUARES[2], "Max(ReduceMean<axes=axes>(Mul(x, x)) - Mul(mean, mean), 0)" }
local QUOTIENTS = {
    "D / Sqrt(V)", "D / Pow(V, 0.5)", "D * Pow(V, -0.5)", "Mul(D, gain) / Sqrt(V)", "D * (gain / Sqrt(V))",
}

---Each formula with each variance as V and with `d` as D, after the definitions in `prefix`.
---@param prefix string
---@param d string
---@param variances string[]
---@param formulas string[]
local function spellings(prefix, d, variances, formulas)
    local patterns = {}
    for _, variance in ipairs(variances) do
        for _, formula in ipairs(formulas) do
            local text, uses = formula:gsub("V", variance .. " + epsilon:const"):gsub("%f[%w]D%f[%W]", d)
            -- A definition has to be in the graph, so one that the formula does not read is left out.
            patterns[#patterns + 1] = (uses == 0 and prefix:gsub(d .. " = [^;]*; ", "") or prefix) .. text
        end
    end
    return patterns
end

---@param op string
---@return RuleBuild
local function standardize_as(op)
    return function(m, b)
        local axes = graph.front_axes(m.x, m.axes)
        local x = m.x
        local lengths = {}
        if not axes or (m.mean and not lists.same(axes, graph.front_axes(x, m.mean_axes))) then
            return nil, "the axes are not known, or differ"
        end
        if not TYPES[x.dtype] then return nil, "the fused operator would compute it as float" end
        if not graph.scalar(m.epsilon) or m.epsilon.rank > x.rank then return nil, "epsilon is no scalar" end
        for _, node in ipairs(m.nodes) do
            local operand, number = graph.beside_constant(node)
            if (node.op == "Pow" or node.op == "Max") and operand and number
                and not graph.covers(operand.shape, number) then
                return nil, "a number may widen the shape"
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
        for axis = 0, x.rank - 1 do back[axis + 1] = lists.position(there, axis) end
        return b.Transpose(b:op(op, b.Transpose(x, { perm = there }), b:const(1, x, lengths), attrs), { perm = back })
    end
end

---@param op string
---@return RuleBuild
local function normalize_as(op)
    local standardize = standardize_as(op)
    return function(m, b)
        local y, reason = standardize(m, b)
        if not y then return nil, reason end
        y = m.gain and y * m.gain or y
        return m.bias and y + m.bias or y
    end
end

---`operand` as the gain or the bias of a normalization, if it varies along the normalized axes alone.
---@param b Builder
---@param norm Node
---@param operand Value
---@param perm? integer[] Of a Transpose between the two.
---@return Value?
local function as_parameter(b, norm, operand, perm)
    local x, shape = norm.inputs[1] --[[@as Value]], norm.inputs[2].shape
    if not x.rank or not shape then return nil end
    if norm.op == "GroupNormalization" or norm.op == "InstanceNormalization" or perm then
        local axis = perm and lists.position(perm, x.rank - 1) or 1
        local length = #shape == 1 and graph.length(norm.inputs[2] --[[@as Value]], 0)
        if perm and graph.axis(x, norm.attrs.axis) ~= x.rank - 1 then return nil end
        if not length or not graph.varies_only_along(operand, x.rank, axis, length) then return nil end
        return weights.cast_like(b, weights.vector(b, operand, length), operand)
    end
    local whole = lists.repeated(x.rank - #shape, 1)
    if not graph.covers(table.move(shape, 1, #shape, #whole + 1, whole), operand) then return nil end
    if size.same_shape(operand.shape, shape) then return operand end
    if not operand.is_constant or math.type(size.product(shape)) ~= "integer" then return nil end
    return b.Reshape(b.Expand(operand, shape), shape)
end

---@param m Match
---@param b Builder
local function absorb_parameter(m, b)
    local norm = m.y.producer
    local perm = m.t and graph.perm(m.t.producer)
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
    -- Implied: with `groups == 0` the scale is empty, which the 1 in the pattern does not match.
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
        from = spellings(CENTRED, "d", VARIANCES, QUOTIENTS),
        to = normalize_as "LayerNormalization",
    },
    {
        name = "layernorm_as_affine", stage = "fuse", opset = 17, exclusive = true,
        help = "Fuses a LayerNormalization that is written as one scale and one shift.",
        from = spellings(CENTRED, "d", VARIANCES, { "scale = gain / Sqrt(V); x * scale + (bias - mean * scale)" }),
        to = normalize_as "LayerNormalization",
    },
    {
        name = "rmsnorm", stage = "fuse", opset = 23, exclusive = true, help = "Fuses an RMSNormalization.",
        from = spellings("", "x", MEAN_SQUARES, QUOTIENTS), to = normalize_as "RMSNormalization",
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
            TRANSPOSED_NORM .. "(Mul|Add)(t, c:const)",
        },
        to = absorb_parameter,
    },
}
