-- What a stand-in holds: its shape, and a term for its element at any one position. A variable's symbol stands for the
-- element that broadcasting brings to that position.

local Shapes = require "govsh.tools.prove.abstract.shapes"
local handles = require "govsh.tools.prove.abstract.handles"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local path = require "govsh.tools.prove.abstract.path"

---@class Theory What is known of one kind of operator at all shapes.
---@field takes fun(node: AbstractNode): any
---@field shape fun(meanings: Meanings, node: AbstractNode): AnyShape For a new node, it gives up unless that can run.
---@field element fun(meanings: Meanings, node: AbstractNode): Scalar

---@class Meanings
---@field facts ShapeFacts
---@field match AbstractMatch
---@field shapes table<any, AnyShape>
---@field elements table<AbstractValue, Scalar>
---@field frames table[] The theories' own notes on the nodes of the left side.
---@field symbols table<string, Scalar>
local Meanings = {}
Meanings.__index = Meanings

---Of any other node on the left, nothing is known.
---@type Theory
local OPAQUE = {
    takes = function(node) return not node.output.is_built end,
    shape = Shapes.any,
    element = function(_, node) return numbers.symbol(node.output.dtype) end,
}

---@type Theory[]
local THEORIES = {
    require "govsh.tools.prove.abstract.elementwise", require "govsh.tools.prove.abstract.lanes",
    require "govsh.tools.prove.abstract.products", require "govsh.tools.prove.abstract.views", OPAQUE,
}

local function theory_of(node)
    for _, theory in ipairs(THEORIES) do
        if theory.takes(node) then return theory end
    end
    return operations.refuse("the operator " .. node.op)
end

---@param value any A value, or a number that was an attribute.
---@return AnyShape
function Meanings:shape(value)
    if not handles.is_value(value) or value.is_scalar then return {} end
    local key = value.shape_name or value
    if not self.shapes[key] then
        self.shapes[key] = value.node and theory_of(value.node).shape(self, value.node) or Shapes.any()
    end
    return self.shapes[key]
end

---@param value any
---@return Scalar
function Meanings:element(value)
    if not handles.is_value(value) then return numbers.real(value) or operations.refuse "this operand" end
    self.elements[value] = self.elements[value] or value.element or theory_of(value.node).element(self, value.node)
    return self.elements[value]
end

---What a node needs in order to run. The left side runs, so there it is a fact.
---@param node AbstractNode
---@param large AnyShape
---@param small AnyShape
function Meanings:needs_cover(node, large, small)
    if not node.output.is_built then return self.facts:assume(small, large) end
    if not self.facts:covers(large, small) then operations.doubt "a new node's operands fit" end
end

---@param shape AnyShape
---@return boolean exists Whether its parts surely broadcast together.
function Meanings:exists(shape)
    for _, value in ipairs(self.match.values) do
        if self.facts:covers(self:shape(value), shape) then return true end
    end
    return false
end

---@param value AbstractValue
---@return boolean
function Meanings.is_single(value)
    return value.is_single or value.is_scalar or value.count ~= nil and operations.settled(value.count) == 1
end

---@param match AbstractMatch
---@return Meanings
function Meanings.of(match)
    local self = setmetatable({ facts = Shapes.new(), match = match, shapes = {}, elements = {}, frames = {},
        symbols = {} }, Meanings)
    for _, value in ipairs(match.values) do self:shape(value) end
    for _, pair in ipairs(path.facts.covers) do self.facts:assume(self:shape(pair[1]), self:shape(pair[2])) end
    for _, pair in ipairs(path.facts.ranks) do
        if Meanings.is_single(pair[1]) then self.facts:assume(self:shape(pair[1]), self:shape(pair[2])) end
    end
    return self
end

return Meanings
