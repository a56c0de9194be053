-- Where onnxruntime rounds more than a model says. It multiplies by quantized weights in integers, and for that first
-- rounds each block of the other operand to 8 bits.

local builder = require "govsh.graph.builder"

local rounding = {}

-- Its optimizer makes a MatMulNBits of a DequantizeLinear and a MatMul, with these blocks for a scale per channel.
local BLOCK_FOR_CHANNELS = 32
local INTEGER_ACCURACY = 4
local ZERO_SIZES_SINCE = 14
local SMALLEST_SCALE = 2.0 ^ -126

---@param node Node
---@return integer? block
---@return integer? length Of the axis that is summed over.
local function rounded_blocks(node)
    if node.op == "MatMulNBits" and node.attrs.accuracy_level == INTEGER_ACCURACY then
        return node.attrs.block_size, node.attrs.K
    end
    local x, maker = node.inputs[1], node.traits.matmul and node.inputs[2].producer
    local levels = maker and maker.traits.dequantizes and maker.inputs[1].const
    if not x or not maker or not levels or levels.rank ~= 2 then return nil end
    if x.producer and x.producer.traits.dequantizes then return nil end
    return (maker.attrs.block_size or 0) > 0 and maker.attrs.block_size or BLOCK_FOR_CHANNELS, levels.shape[1]
end

---@param b Builder
---@param x Value
---@param block integer
---@param length integer
---@return Value
local function round_blocks(b, x, block, length)
    local padding = -length % block
    local rows = b.Reshape(x, { -1, length })
    local blocks = b.Reshape(padding > 0 and b.Pad(rows, { 0, 0, 0, padding }) or rows, { -1, block })
    local scales = b.Max(b.Div(b.ReduceMax(b.Abs(blocks), { axes = { 1 } }), 127), SMALLEST_SCALE)
    rows = b.Reshape(b.Mul(b.Round(b.Div(blocks, scales)), scales), { -1, length + padding })
    return b.Reshape(padding > 0 and b.Slice(rows, { 0 }, { length }, { 1 }) or rows, b.Shape(x),
        { allowzero = b.opset >= ZERO_SIZES_SINCE and 1 or nil })
end

---@param model Model At opset 11 or later.
---@return Model as_run The model with that rounding spelled out, for the interpreter.
---@return integer count The products that it concerns.
function rounding.spelled_out(model)
    local draft, count = model:fork(), 0
    for _, node in ipairs(draft.nodes) do
        local block, length = rounded_blocks(node)
        if block and length then
            draft:set_input(node, 1, round_blocks(builder.new(draft, { near = node }), node.inputs[1], block, length))
            count = count + 1
        end
    end
    return draft, count
end

return rounding
