-- Draws calls that are likely to be valid, from the operators' entries.

local entries = require "govsh.ops"

local recipes = {}

---@type fun(op: string, rng: Rng, shape: integer[], given: table<string, any>): Plan
function recipes.plan(op, rng, shape, given)
    local sample = entries.of(op).sample
    return sample and sample(rng, shape, given) or {}
end

---@type fun(op: string, rng: Rng, given: table<string, any>): integer[]?
function recipes.first_shape(op, rng, given)
    local sample = entries.of(op).sample_input
    return sample and sample(rng, given).shape
end

---@param rng Rng
---@param attribute {name: string, type: string, default: any}
---@return any value For an attribute that no sample has planned.
function recipes.attribute(rng, attribute)
    if attribute.name == "epsilon" then return rng:pick { attribute.default, 0.25 } end
    if attribute.type ~= "float" then return attribute.default end
    return rng:pick { attribute.default or 1.0, 0.25, 0.5, 2.0, -0.5, 1.0 }
end

return recipes
