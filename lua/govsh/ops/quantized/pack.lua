-- Pack and Unpack. Both regroup digits along the last axis: codes, the numbers of groups, bits, and words.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"

local UINT32 = 12

---@return integer[] powers The first `count`, from 1.
local function powers_of(radix, count)
    local powers = { 1 }
    for i = 2, count do powers[i] = powers[i - 1] * radix end
    return powers
end

---@return integer radix
---@return integer group
---@return integer width The bits of a group's number.
local function grouping(attrs)
    local radix, group, width = attrs.radix or (1 << attrs.bits), attrs.group_size or 1, 0
    local highest = powers_of(radix, group + 1)[group + 1] - 1
    while highest >> width > 0 do width = width + 1 end
    return radix, group, width
end

---Keeps the axes before the last. Sizes are given in full, since beside an empty axis a -1 says nothing.
local function reshaped(b, x, rank, ...)
    return b.Reshape(x, formulas.shape_of(b, lists.joined(lists.repeated(rank - 1, 0), { ... })))
end

---Each element becomes `count` digits.
local function digits_of(b, x, rank, radix, count)
    if count == 1 then return x end
    local digits = b.Mod(b.Unsqueeze(x, { rank }) / b:const(powers_of(radix, count)), radix)
    return reshaped(b, digits, rank, formulas.length(b, x, rank - 1) * count)
end

---Each `count` digits become one element. Zeros fill the last group.
local function numbers_of(b, digits, rank, radix, count)
    if count == 1 then return digits end
    local length = formulas.length(b, digits, rank - 1)
    local groups = (length + (count - 1)) / count
    local pads = formulas.shape_of(b, lists.joined(lists.repeated(2 * rank - 1, 0), { groups * count - length }))
    local rows = reshaped(b, b.Pad(digits, pads), rank, groups, count)
    return b.Squeeze(b.MatMul(rows, b:const(powers_of(radix, count), "int64", { count, 1 })), { rank })
end

---@param regroup fun(x: Value, rank: integer): Value Works on int64, along the last axis.
local function along_axis(b, attrs, x, dtype, regroup)
    local rank = formulas.known(x.rank, "the rank")
    local axis, perm = graph.axis(x, attrs.axis), lists.range(0, rank)
    perm[axis + 1], perm[rank] = rank - 1, axis
    local function swapped(value) return axis == rank - 1 and value or b.Transpose(value, { perm = perm }) end
    return b.Cast(swapped(regroup(swapped(b.Cast(x, { to = "int64" })), rank)), { to = dtype })
end

local function lower_pack(b, attrs, x)
    local radix, group, width = grouping(attrs)
    local word_bits = attrs.output_type == UINT32 and 32 or 8
    return along_axis(b, attrs, x, attrs.output_type, function(codes, rank)
        local bits = digits_of(b, numbers_of(b, codes, rank, radix, group), rank, 2, width)
        return numbers_of(b, bits, rank, 2, word_bits)
    end)
end

local function lower_unpack(b, attrs, x, count)
    local radix, group, width = grouping(attrs)
    local word_bits = formulas.known(graph.traits(x), "the type").bits
    return along_axis(b, attrs, x, "uint8", function(words, rank)
        local numbers = numbers_of(b, digits_of(b, words, rank, 2, word_bits), rank, 2, width)
        return b.Slice(digits_of(b, numbers, rank, radix, group), { 0 }, b.Unsqueeze(count, { 0 }), { rank - 1 })
    end)
end

---@type table<string, OperatorEntry>
return {
    Pack = { into = "Div, Mod and MatMul", lower = lower_pack, mend = mending.along_axis },
    Unpack = { into = "Div, Mod and MatMul", lower = lower_unpack, mend = mending.along_axis },
}
