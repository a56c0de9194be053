-- Operators that copy elements in their order. Where the result has the operand's shape, it is the operand.

local Shapes = require "govsh.tools.prove.abstract.shapes"
local entries = require "govsh.ops"
local numbers = require "govsh.tools.prove.abstract.numbers"

local views = {}

local function is_identity(node) return node.form.traits.identity or node.form.traits.joins and node.count == 1 end

local function is_scalar(node)
    local x = node.operands[1]
    return entries.of(node.op).drops_ones and node.count == 1 and x.is_single
end

---A new node's parameters may not suit its operand, so only one that has none is taken.
---@param node AbstractNode
function views.takes(node)
    if node.output.is_built then return node.form.traits.identity or is_scalar(node) end
    return is_identity(node) or node.form.traits.view or entries.of(node.op).only_repeats
end

---@param meanings Meanings
---@param node AbstractNode
function views.shape(meanings, node)
    local shape = meanings:shape(node.operands[1])
    return is_identity(node) and shape or is_scalar(node) and {} or Shapes.any()
end

---@param meanings Meanings
---@param node AbstractNode
function views.element(meanings, node)
    local x = node.operands[1]
    local is_same = is_scalar(node) or meanings.facts:same(meanings:shape(x), meanings:shape(node.output))
    return is_same and meanings:element(x) or numbers.symbol(node.output.dtype)
end

return views
