-- Seeded random choices, apart from Lua's own generator, which is the user's.

local tensor = require "govsh.core.tensor"

---@class Rng
---@field state integer
---@field length? integer Where set, every length is this one, so that most operands fit each other.
---@field long? integer Where set, an axis of the next shape has this length.
---@field long_axis? integer Which one, modulo the rank; by default any.
---@field rank? integer Where set, the next shape that may have three axes has this many.
local Rng = {}
Rng.__index = Rng

---@param seed integer
---@return Rng
function Rng.new(seed) return setmetatable({ state = seed * 0x9E3779B97F4A7C15 }, Rng) end

---@param low integer
---@param high integer
---@return integer
function Rng:between(low, high)
    self.state = self.state * 6364136223846793005 + 1442695040888963407
    return low + (self.state >> 33) % math.max(high - low + 1, 1)
end

---@type fun(self: Rng, probability: number): boolean
function Rng:chance(probability) return self:between(0, 999) < probability * 1000 end

---@generic T
---@param choices T[]
---@return T
function Rng:pick(choices) return choices[self:between(1, #choices)] end

---@param count integer
---@param item fun(index: integer): any
---@return any[]
function Rng.list(count, item)
    local list = {}
    for index = 1, count do list[index] = item(index) end
    return list
end

---@return integer
function Rng:size() return self.length or self:pick { 1, 2, 2, 3, 3 } end

---@param least integer
---@param most integer
---@return integer[] shape Of a rank in that range.
function Rng:shape(least, most)
    local rank = most >= 3 and self.rank
    if rank then
        self.rank = nil
        return Rng.list(rank, function() return self:chance(6 / rank) and (self.length or 2) or 1 end)
    end
    local shape = Rng.list(self:between(least, most), function() return self:size() end)
    if self.long and shape[1] then
        shape[self.long_axis and self.long_axis % #shape + 1 or self:between(1, #shape)] = self.long
        self.long = nil
    end
    return shape
end

---@param count integer
---@return integer[] perm
function Rng:perm(count)
    local perm = {}
    for axis = 0, count - 1 do table.insert(perm, self:between(1, axis + 1), axis) end
    return perm
end

---@param shape integer[]
---@return integer[] smaller One that broadcasts to it.
function Rng:within(shape)
    local rank = self:chance(0.5) and #shape or self:between(0, #shape)
    return Rng.list(rank, function(axis) return self:chance(0.3) and 1 or shape[#shape - rank + axis] end)
end

---@alias Style "mixed"|"fractions"|"above one"|"wide"|"huge"|"beyond doubles"|"indices"

local function element(self, traits, style)
    if traits.kind == "bool" then return self:chance(0.5) end
    if traits.kind == "string" then return "a" end
    local is_signed = traits.lowest < 0 and (style == "mixed" or style == "wide" or style == "huge")
    local sign = is_signed and self:chance(0.5) and -1 or 1
    if traits.kind ~= "float" then
        if style == "indices" then return self:between(math.max(traits.lowest, -1), 0) end
        if style == "beyond doubles" and traits.bits == 64 then return (1 << 60) + 2 * self:between(0, 9) + 1 end
        if style == "huge" and traits.bits >= 8 then
            return sign * ((1 << math.min(traits.bits - 2, 30)) + self:between(1, 9))
        end
        return sign * math.min(self:between(1, style == "wide" and 120 or 7), traits.highest)
    end
    if style == "fractions" then return self:between(1, 15) / 16 end
    if style == "above one" then return 1 + self:between(1, 8) / 4 end
    return sign * self:between(1, 12) / 4 * (style == "wide" and 4 ^ self:between(-3, 5) or 1)
end

---@param dtype string
---@param shape integer[]
---@param style Style
---@return Tensor
function Rng:tensor(dtype, shape, style)
    local traits, count = tensor.dtype(dtype), 1
    for _, length in ipairs(shape) do count = count * length end
    return tensor.new(Rng.list(count, function() return element(self, traits, style) end), dtype, shape)
end

return Rng
