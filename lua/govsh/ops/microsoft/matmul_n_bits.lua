-- A product with weights that are quantized by blocks.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local mending = require "govsh.ops.support.mending"
local reals = require "govsh.ops.support.reals"

---The levels in each row of bytes, the earliest in the lowest bits.
---@param b Builder
---@param bytes Value
---@param count integer Of each row.
---@return Value levels [N, count], as floats.
local function unpacked(b, attrs, bytes, count)
    local rest, levels = b.DequantizeLinear(b.Reshape(bytes, { attrs.N, -1, 1 }), b:const(1.0)), {}
    for _ = 2, 8 // attrs.bits do
        local high = b.Floor(rest / (1 << attrs.bits))
        table.insert(levels, rest - high * (1 << attrs.bits))
        rest = high
    end
    local all = b.Reshape(levels[1] and b.Concat(levels, rest, { axis = 2 }) or rest, { attrs.N, -1 })
    return b.Slice(all, { starts = { 0 }, ends = { count }, axes = { 1 } })
end

---@return Value weights [K, N]
local function weights_of(b, attrs, packed, scales, zeros)
    local blocks = -(-attrs.K // attrs.block_size)
    local function levels(bytes, count)
        return b.Cast(unpacked(b, attrs, bytes, count), { to = formulas.known(scales.dtype, "the type") })
    end
    local codes = b.Reshape(levels(packed, blocks * attrs.block_size), { attrs.N, blocks, -1 })
    local are_packed = zeros and formulas.known(zeros.dtype, "the type of the zero points") == "uint8"
    zeros = zeros and b.Reshape(are_packed and levels(zeros, blocks) or zeros, { attrs.N, blocks, 1 })
    local centred = codes - (zeros or (1 << (attrs.bits - 1)))
    local rows = b.Reshape(centred * b.Reshape(scales, { attrs.N, blocks, 1 }), { attrs.N, -1 })
    rows = graph.length(rows, 1) == attrs.K and rows
        or b.Slice(rows, { starts = { 0 }, ends = { attrs.K }, axes = { 1 } })
    return b.Transpose(rows, { perm = { 1, 0 } })
end

---@param finish fun(b: Builder, weights: Value): Value
---@return Lowering
local function product(finish)
    return function(b, attrs, x, packed, scales, zeros, groups, bias)
        if groups or (attrs.weight_prepacked or 0) ~= 0 then return nil, "its weights are reordered" end
        local y = b.MatMul(x, finish(b, weights_of(b, attrs, packed, scales, zeros)))
        return bias and y + bias or y
    end
end

local function meaning(p, x, packed, scales, zeros, groups, bias)
    local attrs, bits = p.attrs, p.attrs.bits
    if groups or (attrs.weight_prepacked or 0) ~= 0 then p.give_up "its weights are reordered" end
    local blocks = #scales // attrs.N
    local weights = p.array({ attrs.K, attrs.N }, function(index)
        local row, column = (index - 1) // attrs.N, (index - 1) % attrs.N
        local block = row // attrs.block_size
        local zero = zeros and zeros.dtype == "uint8" and reals.level(p, zeros, column * #zeros // attrs.N, block, bits)
            or zeros and zeros[column * blocks + block + 1] or 1 << attrs.bits - 1
        local level = reals.level(p, packed, column * #packed // attrs.N, row, bits)
        return (level - zero) * scales[column * blocks + block + 1]
    end)
    return p:as("MatMul", {}, x, weights) + (bias or 0)
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.MatMulNBits"] = {
        -- Nodes unpack the weights, so the file stays small.
        lower = product(function(_, weights) return weights end),
        as_floats = product(formulas.folded), mend = mending.along_last_axis, meaning = meaning,
        instances = {
            "com.microsoft.MatMulNBits<K=18, N=2, block_size=16>(x:[1,18], w:uint8[2,2,8], s:[4], z:uint8[2])",
            "com.microsoft.MatMulNBits<K=16, N=1, block_size=16, bits=2>(x:[2,16], w:uint8[1,1,4], s:[1])",
        },
    },
}
