-- Draws calls that are likely to be valid, from the operators' entries.

local entries = require "govsh.ops"

local recipes = {}

---@type fun(op: string, draw: Draw, shape: integer[], given: table<string, any>): Plan
function recipes.plan(op, draw, shape, given)
    local sample = entries.of(op).sample
    return sample and sample(draw, shape, given) or {}
end

---@type fun(op: string, draw: Draw, given: table<string, any>): integer[]?
function recipes.first_shape(op, draw, given)
    local sample = entries.of(op).sample_input
    return sample and sample(draw, given).shape
end

---@param draw Draw
---@param attribute {name: string, type: string, default: any}
---@return any value For an attribute that no sample has planned.
function recipes.attribute(draw, attribute)
    if attribute.name == "epsilon" then return draw:pick { attribute.default, 0.25 } end
    if attribute.type ~= "float" then return attribute.default end
    return draw:pick { attribute.default or 1.0, 0.25, 0.5, 2.0, -0.5, 1.0 }
end

return recipes
