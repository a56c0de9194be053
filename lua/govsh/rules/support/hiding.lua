-- Whether a Where in an attention can hide a score that the fused node, which only adds its mask, would let through.

local graph = require "govsh.graph.queries"
local range = require "govsh.core.range"
local size = require "govsh.core.size"

local hiding = {}

-- A mask of -1e30 swallows any score below this.
local SWALLOWED = 1e20

---@param value Value
---@return Value? source What it is made of by moving elements, or by adding a bias.
local function source_of(value)
    local node = value.producer
    if graph.made_by(value, "Add") then return (graph.beside_constant(node --[[@as Node]])) end
    return node and node.traits.moves_elements and node.inputs[1] or nil
end

---@param heads Value
---@return Value? past An input of the model, to which it appends for the caller to hand back.
---@return Value new What it appends; without a cache, the heads themselves.
local function split_cache(heads)
    local value = heads
    while value.producer and value.producer.traits.moves_elements do
        local past, new = table.unpack(value.producer.inputs --[=[@as Value[]]=])
        if graph.made_by(value, "Concat") and value.is_output and new and past.is_input then return past, new end
        value = past
    end
    return nil, heads
end

---A NaN in these rows is in every column of the values, and so in every result of either form, even at a weight of 0.
---@param v Value
---@return Value? rows Those that were projected to the values, one to each.
local function projected_rows(v)
    local _, new = split_cache(v)
    local value = new
    while source_of(value) do value = source_of(value) --[[@as Value]] end
    local product = graph.made_by(value, "MatMul") or graph.made_by(value, "Gemm")
    local rows = product and product.inputs[1]
    -- Implied: `new.shape` is known wherever that of the values is.
    if not rows or not rows.shape or not new.shape then return nil end
    local count, keys = size.product { table.unpack(rows.shape, 1, rows.rank - 1) }, new.shape[new.rank - 1]
    return size.equal(count, size.mul(new.shape[1], keys)) and rows or nil
end

---A cache holds what the model gave earlier, so its keys are taken to be like the new ones.
---@param model Model
---@param scores Value What the first mask is applied to.
---@param keys Value
---@param v Value
---@return boolean is_plain Each is a moderate number, wherever the values leave the result a number at all.
function hiding.has_plain_scores(model, scores, keys, v)
    local ranges, rows = range.new(model), projected_rows(v)
    if rows then
        local numbers = ranges:of(rows)
        numbers.nan = nil
        ranges:assume(rows, numbers)
    end
    local past, new = split_cache(keys)
    if past then ranges:assume(past, ranges:of(new)) end
    local found = ranges:of(scores)
    if found.nan or found.minus_infinity or found.plus_infinity then return false end
    return math.max(-(found.low or 0), found.high or 0) < SWALLOWED
end

return hiding
