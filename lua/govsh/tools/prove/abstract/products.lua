-- MatMul and Gemm, at any ranks. A product is linear in each operand while that operand's shape stays the same.

local P = require "govsh.tools.prove.polynomial"
local Shapes = require "govsh.tools.prove.abstract.shapes"
local entries = require "govsh.ops"
local operations = require "govsh.tools.prove.abstract.operations"
local path = require "govsh.tools.prove.abstract.path"
local numbers = require "govsh.tools.prove.abstract.numbers"
local scalar = require "govsh.tools.prove.scalar"
local sums = require "govsh.tools.prove.abstract.sums"
local tensor = require "govsh.core.tensor"

local products = {}

---@class ProductFrame Two shapes that the left side multiplies.
---@field name string
---@field first AnyShape
---@field second AnyShape
---@field flips string Which of them are transposed.
---@field shape AnyShape
---@field ops table<string, true> Those that are known to take them.

---@param node AbstractNode
function products.takes(node) return entries.of(node.op).is_product end

local function flips_of(node)
    local function mark(flag) return flag and not operations.equal(flag, 0) and "T" or "-" end
    return mark(node.attrs.transA) .. mark(node.attrs.transB)
end

---@return ProductFrame
local function frame_of(meanings, node)
    local first, second, flips = meanings:shape(node.operands[1]), meanings:shape(node.operands[2]), flips_of(node)
    for _, frame in ipairs(meanings.frames) do
        if frame.flips == flips and meanings.facts:same(frame.first, first)
            and meanings.facts:same(frame.second, second) then
            return frame
        end
    end
    if node.output.is_built then operations.doubt "a new product's operands fit" end
    table.insert(meanings.frames,
        { name = path.fresh_name(), first = first, second = second, flips = flips, shape = Shapes.any(), ops = {} })
    return meanings.frames[#meanings.frames]
end

---@param meanings Meanings
---@param node AbstractNode
function products.shape(meanings, node)
    local frame, are_matrices = frame_of(meanings, node), node.operands[1].rank == 2 and node.operands[2].rank == 2
    if node.output.is_built and not (frame.ops[node.op] or are_matrices) then operations.doubt "the ranks fit" end
    frame.ops[node.op] = true
    node.frame = frame
    if node.operands[3] then meanings:needs_cover(node, frame.shape, meanings:shape(node.operands[3])) end
    return frame.shape
end

local function product(frame, a, b, dtype)
    local parts, needs = {}, {}
    for _, left in ipairs(sums.parted(sums.unwrapped(a.term, dtype))) do
        for _, right in ipairs(sums.parted(sums.unwrapped(b.term, dtype))) do
            local symbol = sums.symbol(("product %s %d %d"):format(frame.name, left.varying.id, right.varying.id),
                { is_whole = P.is_whole(left.varying) and P.is_whole(right.varying) })
            table.insert(parts, P.mul(P.mul(left.level, right.level), symbol))
        end
    end
    sums.add_needs(needs, a, frame.name .. " first")
    sums.add_needs(needs, b, frame.name .. " second")
    return scalar.new(P.sum(parts), next(needs) and needs or nil)
end

---@param meanings Meanings
---@param node AbstractNode
function products.element(meanings, node)
    local dtype, a, b, c = node.output.dtype, node.operands[1], node.operands[2], node.operands[3]
    local traits = assert(tensor.dtype(dtype))
    local function factor(name)
        local real = numbers.real(node.attrs[name] or 1) or operations.refuse("every value of " .. name)
        if traits.kind ~= "float" and not P.is_whole(real.term) then operations.doubt "a Gemm does not round" end
        return real
    end
    local result = product(node.frame, meanings:element(a), meanings:element(b), dtype) * factor "alpha"
    if c then result = result + meanings:element(c) * factor "beta" end
    return traits.kind == "float" and result or scalar.wrap(result, traits)
end

return products
