-- Steps that quantization makes needless. The codes that the model computes stay exactly as they were.

local graph = require "govsh.graph.queries"

local CODES = { int8 = true, uint8 = true }

---One scale and one zero point for the whole tensor, of which the scale is an ordinary positive float.
---@param m Match
local function is_per_tensor(m)
    local scale = m.scale.dtype == "float" and graph.scalar(m.scale)
    -- Implied: a zero point has the shape of its scale, so `graph.scalar(m.zero)` only asks for a constant.
    return scale and scale > 1e-30 and scale < 1e30 and graph.scalar(m.zero) and CODES[m.zero.dtype],
        "it is not quantized to 8 bits with one float scale"
end

---@param m Match
local function saturates_at_zero(m)
    return is_per_tensor(m) and graph.scalar(m.zero) == graph.traits(m.zero).lowest,
        "the zero point is not the lowest code"
end

local DEQUANTIZED = "DequantizeLinear<axis=_>(x, scale:const, zero:const)"

---@type Rule[]
return {
    {
        name = "requantize", stage = "clean",
        help = "Removes a DequantizeLinear and a QuantizeLinear that undo each other.",
        from = ("QuantizeLinear<axis=_>(%s, scale, zero)"):format(DEQUANTIZED), where = is_per_tensor, to = "x",
    },
    {
        name = "move_codes", stage = "finish", opset = 12, exclusive = true,
        help = "Pools, reshapes or transposes the codes themselves, where both sides are quantized alike.",
        from = ("y = (MaxPool|Reshape|Transpose|Flatten|Squeeze|Unsqueeze)<_...>(%s, rest...); "):format(DEQUANTIZED)
            .. "QuantizeLinear<axis=_>(y, scale, zero)",
        -- onnxruntime turns signed codes into unsigned ones to fuse the operators around them, but only pair by pair.
        where = function(m) return m.zero.dtype == "uint8" and is_per_tensor(m), "the codes are not uint8" end,
        to = function(m, b) return (b:copy(m.y.producer, { inputs = graph.inputs_with(m.y.producer, m.x) })) end,
    },
    {
        name = "relu_before_quantize", stage = "clean",
        help = "Removes a Relu whose work the QuantizeLinear after it does.",
        from = "QuantizeLinear<axis=_>(Relu(x), scale:const, zero:const)",
        where = saturates_at_zero, to = "QuantizeLinear(x, scale, zero)",
    },
}
