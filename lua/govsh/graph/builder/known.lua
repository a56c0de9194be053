-- What a value is, where that follows from constants and known sizes alone.

local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local MOST_NODES = 1000

local function followed(value)
    local elements = value.elements
    for _, element in ipairs(elements or {}) do
        if not math.type(element) then return nil end
    end
    return elements and tensor.new(elements, "int64", value.shape):cast(value.dtype)
end

local function is_foldable(node)
    local op = node and not node.callee and ops.describe(format.operator(node), nil, true)
    return op and not op.random and op.class ~= "control"
end

---@param value Value
---@return Tensor?
return function(value)
    local known = value.const or followed(value)
    if known then return known end
    local feeds = {}
    local pending = { value }
    local seen = {}
    local count = 0
    while #pending > 0 do
        local node = table.remove(pending).producer
        count = count + 1
        if count > MOST_NODES or not is_foldable(node) then return nil end
        for _, input in ipairs(node.inputs) do
            if input and not seen[input] and not input.is_constant then
                seen[input] = true
                feeds[input] = followed(input)
                pending[#pending + 1] = not feeds[input] and input or nil
            end
        end
    end
    return eval.values(value.model, feeds, { value }, { partial = true })[1] --[[@as Tensor]] or nil
end
