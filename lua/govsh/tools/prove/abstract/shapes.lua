-- Shapes of any rank. A shape is a set of parts, and stands for their broadcast; a scalar's is empty. One shape covers
-- another if that broadcasts to it, which is an order, and broadcasting gives the least shape that covers all operands.

local path = require "govsh.tools.prove.abstract.path"

---@alias AnyShape table<any, true>

---@class ShapeFacts
---@field [integer] {small: AnyShape, large: AnyShape}
local Facts = {}
Facts.__index = Facts

---@return ShapeFacts
function Facts.new() return setmetatable({}, Facts) end

---@param ... AnyShape
---@return AnyShape
function Facts.broadcast(...)
    local all = {}
    for _, shape in ipairs { ... } do
        for part in pairs(shape) do all[part] = true end
    end
    return all
end

---@return AnyShape shape One of which nothing is known.
function Facts.any() return { [path.fresh_name()] = true } end

local function is_subset(small, large)
    for part in pairs(small) do
        if not large[part] then return false end
    end
    return true
end

---@param small AnyShape
---@param large AnyShape
function Facts:assume(small, large) table.insert(self, { small = small, large = large }) end

---@param large AnyShape
---@param small AnyShape
---@return boolean
function Facts:covers(large, small)
    local has_grown = true
    while has_grown and not is_subset(small, large) do
        has_grown = false
        for _, fact in ipairs(self) do
            if is_subset(fact.large, large) and not is_subset(fact.small, large) then
                large = Facts.broadcast(large, fact.small)
                has_grown = true
            end
        end
    end
    return has_grown
end

---@param a AnyShape
---@param b AnyShape
---@return boolean
function Facts:same(a, b) return self:covers(a, b) and self:covers(b, a) end

return Facts
