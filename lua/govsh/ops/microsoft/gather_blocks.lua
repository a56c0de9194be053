-- A Gather from a table that is quantized by blocks. Only the slices that are picked are dequantized.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local parts = require "govsh.graph.parts"
local tensor = require "govsh.core.tensor"
local reals = require "govsh.ops.support.reals"
local weights = require "govsh.graph.weights"

local function length_of(value, axis)
    return formulas.known(graph.length(value, axis), "the shape of the table")
end

---Gather takes no type narrower than a byte, and no float8.
local function gatherable(b, levels)
    if levels.dtype == "uint8" then return levels end
    local dtype = graph.is_float(levels) and "float" or "int8"
    return levels.is_constant and b:const(levels.const, dtype) or b.Cast(levels, { to = dtype })
end

---The levels in each byte of the last axis, the earliest in its lowest bits.
local function unpacked(b, bytes, bits, like)
    local divisors = {}
    for i = 1, 8 // bits do divisors[i] = 1 << (i - 1) * bits end
    local rank = formulas.known(like.rank, "the rank of what is packed")
    local wide = b.Unsqueeze(b.Cast(bytes, { to = "int32" }), { rank })
    local shape = lists.joined(lists.repeated(rank - 1, 0), { length_of(like, -1) * #divisors })
    return b.Reshape(b.Mod(wide / b:const(divisors, "int32"), 1 << bits), shape)
end

---@return Value rows A vector of positions on an axis of that length: 0 for an index that is out of range.
---@return Value is_inside
local function positions(b, indices, length)
    local flat = b.Reshape(b.Cast(indices, { to = "int64" }), { -1 })
    local is_inside = b.And(b.Greater(flat, -length - 1), b.Less(flat, length))
    return b.Where(is_inside, b.Mod(flat, length), 0), is_inside
end

local function lower(b, attrs, data, indices, scales, zero_points)
    local rank = formulas.known(data.dtype and data.rank, "the type of the table")
    local axis, block_axis = attrs.gather_axis % rank, attrs.quantize_axis % rank
    local bits = data.dtype == "uint8" and attrs.bits or 8
    local shape = lists.range(0, rank)
    for i = 1, rank do shape[i] = length_of(data, i - 1) * (i == rank and 8 // bits or 1) end
    local block = attrs.block_size > 0 and attrs.block_size or shape[block_axis + 1]
    local rows, is_inside = positions(b, indices, shape[axis + 1])
    local function picked(whole, at)
        local levels = b.Gather(gatherable(b, whole), at, { axis = axis })
        return b.Cast(bits < 8 and unpacked(b, levels, bits, whole) or levels, { to = "float" })
    end
    local function for_each_level(of_blocks)
        if axis == block_axis then return of_blocks end
        return b.Gather(of_blocks, b.Range(0, b:const(shape[block_axis + 1]), 1) / block, { axis = block_axis })
    end
    local block_rows = length_of(scales, axis) == 1 and rows * 0 or axis == block_axis and rows / block or rows
    local zero = zero_points and for_each_level(picked(zero_points, block_rows))
        or data.dtype == "uint8" and 1 << bits - 1 or 0
    local scale = for_each_level(weights.wide(b, b.Gather(scales, block_rows, { axis = axis })))
    is_inside = b.Reshape(is_inside, lists.joined({ -1 }, lists.repeated(rank - axis - 1, 1)))
    local y = weights.cast_like(b, b.Where(is_inside, (picked(data, rows) - zero) * scale, 0), scales)
    local sizes = b:const(shape)
    local result = b.Concat(parts.take(b, sizes, 0, 0, axis), b.Shape(indices),
        parts.take(b, sizes, 0, axis + 1, rank - axis - 1), { axis = 0 })
    return formulas.reshape_exactly(b, y, result)
end

local function from_whole_table(b, attrs, data, indices, scales, zero_points)
    local rank = formulas.known(data.rank, "the rank of the table")
    local axis = attrs.gather_axis % rank
    local whole = ops.apply("com.microsoft.GatherBlockQuantized", {
        formulas.constant(data, "its table"), tensor.new(lists.range(0, length_of(data, axis)), "int64"),
        formulas.constant(scales, "its scale"), zero_points and formulas.constant(zero_points, "its zero point"),
    }, { attrs = attrs })
    return b.Gather(b:const(whole), indices, { axis = axis })
end

---The prover knows a table of two axes in bytes, whose rows are picked and have blocks along them.
local function meaning(p, data, indices, scales, zero_points)
    local attrs, bits = p.attrs, p.attrs.bits
    if data.dtype ~= "uint8" or #data.shape ~= 2 or attrs.gather_axis ~= 0 or attrs.quantize_axis % 2 ~= 1 then
        p.give_up "the prover does not know this form of GatherBlockQuantized"
    end
    local width = data.shape[2] * 8 // bits
    local function level_of(bytes, row, place)
        local level = p.array({}, function() return reals.level(p, bytes, row * bytes.shape[2], place, bits) end)
        return p:in_type("float", "int32"):as("Cast", {}, level)[1]
    end
    local whole = p.array({ data.shape[1], width }, function(index)
        local row, column = (index - 1) // width, (index - 1) % width
        local block = column // attrs.block_size
        local zero = zero_points and level_of(zero_points, row, block) or 1 << bits - 1
        return (level_of(data, row, column) - zero) * scales[row * scales.shape[2] + block + 1]
    end)
    return p.rows(whole, p.known(indices))
end

---@type Mend
local function mend(job, node)
    job:across(node, 1, lists.range(1, (node.inputs[1].rank or 0) + 1))
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.GatherBlockQuantized"] = {
        meaning = meaning, sample = function(rng) return { indices = rng:pick { 0, { -1, 0 } } } end,
        instances = {
            "com.microsoft.GatherBlockQuantized<block_size=16>(data:uint8[2,16], [1,-2], s:[2,2], z:uint8[2,1])",
        },
        into = "Gather and arithmetic", lower = lower, as_floats = from_whole_table, mend = mend,
    },
}
