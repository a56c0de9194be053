-- What a narrow type holds, and questions about nodes that the searches for its hazards share.

local format = require "govsh.base.format"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local limits = {}

-- Other inputs may give larger values than those that were tried.
limits.HEADROOM = 4
-- A node may lose this many times what one rounding does.
local TOLERATED_ROUNDINGS = 32
local SMALLEST_NORMAL = { float16 = 2.0 ^ -14, bfloat16 = 2.0 ^ -126, float = 2.0 ^ -126 }

---@class Limits
---@field target string
---@field highest number
---@field smallest number Below this it loses digits; 0 for integers.
---@field rounding number The largest relative error of one rounding.
---@field tolerance number The relative error that a node may make.
---@field is_half boolean It is a float of 16 bits.

---@param target string
---@return Limits
function limits.of(target)
    local traits = tensor.dtype(target) --[[@as DTypeTraits]]
    local rounding = 2.0 ^ -(traits.precision or 0)
    return {
        target = target, highest = traits.highest, smallest = SMALLEST_NORMAL[target] or 0, is_half = traits.bits == 16,
        rounding = rounding, tolerance = TOLERATED_ROUNDINGS * rounding,
    }
end

---A slice clamps its bounds, so one that means "to the end" need not fit.
---@param node Node
---@param port integer
---@return boolean?
function limits.is_clamped(node, port)
    return node.traits.moves_elements and node:role(2) == "position" and node:role(3) == "position" and port > 1
end

local classes = {}

---@param node Node
---@return string
function limits.class_of(node)
    local operator = format.operator(node)
    classes[operator] = classes[operator] or (ops.describe(operator) or {}).class or "other"
    return classes[operator]
end

---@param value? Value|false
---@return boolean
function limits.is_varying_float(value)
    return value and not value.is_constant and value.dtype and tensor.dtype(value.dtype).kind == "float" or false
end

---@param node Node
---@return Value[] inputs The floats among them that are not constant, each once.
function limits.varying_floats(node)
    local found = {}
    for port, input in ipairs(node.traits.shape_only and {} or node.inputs) do
        if limits.is_varying_float(input) and node:role(port) ~= "like" and input ~= found[#found] then
            table.insert(found, input)
        end
    end
    return found
end

---@param node Node
---@param data (Datum|false)[]
---@return Tensor? first Its first result on other data, unless it fails.
function limits.apply(node, data)
    local options = { attrs = node.attr_specs, opset = node.graph.opsets[node.domain], outputs = #node.outputs }
    local ok, result = pcall(ops.apply, format.operator(node), data, options)
    if not ok and require("govsh.base.system").interrupted() then error(result, 0) end
    return ok and result or nil
end

return limits
