-- A product with weights that are quantized by blocks.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local mending = require "govsh.ops.support.mending"

---Each byte holds two weights, the earlier in its low half. They are unpacked by nodes, so the file stays small.
local function four_bit_product(b, attrs, x, packed, scales, zeros, groups, bias)
    if attrs.bits ~= 4 or groups or (zeros and zeros.dtype ~= "uint8") then return nil, "it is not plain 4-bit" end
    local blocks = -(-attrs.K // attrs.block_size)
    local function unpacked(bytes, count)
        local codes = b.DequantizeLinear(b.Reshape(bytes, { attrs.N, -1, 1 }), b:const(1.0))
        local high = b.Floor(codes / 16)
        local both = b.Reshape(b.Concat(codes - high * 16, high, { axis = 2 }), { attrs.N, -1 })
        local counted = b.Slice(both, { starts = { 0 }, ends = { count }, axes = { 1 } })
        return b.Cast(counted, { to = formulas.known(scales.dtype, "the type") })
    end
    local codes = b.Reshape(unpacked(packed, blocks * attrs.block_size), { attrs.N, blocks, -1 })
    local centred = codes - (zeros and b.Unsqueeze(unpacked(zeros, blocks), { 2 }) or 8)
    local rows = b.Reshape(centred * b.Reshape(scales, { attrs.N, blocks, 1 }), { attrs.N, -1 })
    rows = graph.length(rows, 1) == attrs.K and rows
        or b.Slice(rows, { starts = { 0 }, ends = { attrs.K }, axes = { 1 } })
    local product = b.MatMul(x, b.Transpose(rows, { perm = { 1, 0 } }))
    return bias and product + bias or product
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.MatMulNBits"] = { lower = four_bit_product, mend = mending.along_last_axis },
}
