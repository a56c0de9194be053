-- Arithmetic on weights, built as nodes for constant folding to compute.

local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local statistics = require "govsh.core.statistics"

local weights = {}

local SMALLEST_NORMAL_HALF = 2.0 ^ -14

---Sixteen bits would round at every step, so such weights are worked on as floats and rounded once.
---@param b Builder
---@param value Value
---@return Value
function weights.wide(b, value)
    local traits = graph.traits(value)
    -- Implied: the rules call it only where `traits.kind == "float"`.
    return traits and traits.kind == "float" and traits.bits < 32 and b.Cast(value, { to = "float" }) or value
end

---@param b Builder
---@param value Value
---@param like Value
---@return Value
function weights.cast_like(b, value, like)
    if value.dtype == like.dtype then return value end
    return b.Cast(value, { to = like.dtype or forms.decline "the type is not known" })
end

---Rounds a changed weight to the type of `like` again. Declines the rule if it has left that type's range.
---@param b Builder
---@param wide Value
---@param like Value
---@return Value
function weights.narrow(b, wide, like)
    -- Profit: but for `like.dtype == "float16"`, a large weight would be computed twice.
    local changed = like.dtype == "float16" and b:fold(wide)
    local figures = changed and statistics.of(changed) or {}
    local largest = math.max(-(figures.min or 0), figures.max or 0)
    if largest > graph.traits(like).highest or (largest > 0 and largest < SMALLEST_NORMAL_HALF) then
        forms.decline "a weight would leave the range of float16"
    end
    return weights.cast_like(b, wide, like)
end

---A constant with one element, or one for each channel, as a vector with one for each.
---@param b Builder
---@param constant Value
---@param channels integer
---@return Value
function weights.vector(b, constant, channels)
    local flat = constant.rank == 1 and constant or b.Reshape(constant, { -1 })
    if graph.length(flat, 0) == channels then return weights.wide(b, flat) end
    return b.Tile(weights.wide(b, flat), { channels })
end

---@class Affine `x * scale + shift`, with a vector for each that is present, as wide floats.
---@field scale? Value
---@field shift? Value

---What a node with one constant operand does to each channel of `x`.
---@param b Builder
---@param node Node A Mul, Div, Add or Sub that reads `x`.
---@param x Value
---@param axis integer
---@param channels integer
---@return Affine?
function weights.affine_of(b, node, x, axis, channels)
    local is_first = node.inputs[1] == x
    local constant = node.inputs[is_first and 2 or 1] --[[@as Value]]
    if not x.rank or not graph.is_float(x) or not graph.varies_only_along(constant, x.rank, axis, channels) then
        return nil
    end
    if not graph.covers(x.shape, constant) then return nil end
    -- Implied: no pattern has a Div where `not is_first`.
    if not graph.is_finite(constant, node.op == "Div") or (node.op == "Div" and not is_first) then return nil end
    local vector = weights.vector(b, constant, channels)
    if node.op == "Mul" then return { scale = vector } end
    if node.op == "Div" then return { scale = 1 / vector } end
    if node.op == "Add" then return { shift = vector } end
    if is_first then return { shift = -vector } end
    return { scale = b:const(-1, vector, { channels }), shift = vector }
end

---@param b Builder
---@param node Node A BatchNormalization.
---@return Affine? affine Absent if it is in training mode, or its parameters are no constant vectors.
function weights.affine_of_batchnorm(b, node)
    if (node.attrs.training_mode or 0) ~= 0 or (node.attrs.spatial or 1) ~= 1 then return nil end
    local parts = {}
    local dtype = node.inputs[1].dtype == "double" and "double" or "float"
    for port = 2, 5 do
        local parameter = node.inputs[port] --[[@as Value]]
        if not parameter.is_constant or not graph.is_finite(parameter) or node.outputs[port] then return nil end
        parts[port - 1] = parameter.dtype == dtype and parameter or b.Cast(parameter, { to = dtype })
    end
    local gain, bias, mean, variance = table.unpack(parts)
    local scale = gain / b.Sqrt(variance + node.attrs.epsilon)
    local known = b:fold(scale)
    if not known or statistics.of(known).infinite > 0 then return nil end
    return { scale = scale, shift = bias - mean * scale }
end

---@param b Builder
---@param bias? Value|false
---@param affine Affine
---@param like Value What has the element type that the bias needs.
---@return Value? bias After the affine map.
function weights.bias_after(b, bias, affine, like)
    local result = bias and weights.wide(b, bias) or nil
    if result and affine.scale then result = result * affine.scale end
    if affine.shift then result = result and result + affine.shift or affine.shift end
    return result and weights.narrow(b, result, like)
end

---@param b Builder
---@param weight Value
---@param scale? Value A vector.
---@param axis integer
---@return Value weight Multiplied along that axis.
function weights.scaled(b, weight, scale, axis)
    if not scale then return weight end
    local shape = lists.repeated(weight.rank - axis, 1)
    shape[1] = -1
    return weights.narrow(b, weights.wide(b, weight) * (#shape > 1 and b.Reshape(scale, shape) or scale), weight)
end

return weights
