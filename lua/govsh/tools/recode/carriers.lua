-- Rules that put a DequantizeLinear and a QuantizeLinear around the plain operators that a model runs on codes.

local coded = require "govsh.ops.support.coded"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"

local carriers = {}

-- onnxruntime's own take more types at old opsets.
carriers.QUANTIZE = "(QuantizeLinear|com.microsoft.QuantizeLinear)<_...>"
carriers.DEQUANTIZE = "(DequantizeLinear|com.microsoft.DequantizeLinear)<_...>"

---@param node Node
---@return "same"|"near"|false|nil
local function on_codes(node)
    local own = entries.of(format.operator(node)).on_codes
    if own then return own(node) end
    return node.traits.moves_elements and not node.traits.fills and "same"
end

---Only then do the codes survive the way there and back, and keep their order.
---@param m Match
local function has_plain_scale(m)
    local scale = m.scale.dtype == "float" and graph.scalar(m.scale)
    return scale and scale > 1e-30 and scale < 1e30 and (not m.zero or graph.scalar(m.zero))
        and graph.is_integer(m.codes) and graph.traits(m.codes).bits == 8
end

---@param m Match
---@param b Builder
---@param node Node
---@return Value ... Its results, from the numbers that its codes stand for.
local function on_numbers(m, b, node)
    local inputs = {}
    for port, input in ipairs(node.inputs) do
        local is_codes = input and node:role(port) == "data" and input.dtype == m.codes.dtype
        inputs[port] = is_codes and coded.by_operator(b, input --[[@as Value]], m.scale, m.zero) or input
    end
    return b:copy(node, { inputs = inputs })
end

---@param is_approximate boolean
---@return RuleBuild
local function wrapping(is_approximate)
    return function(m, b)
        local node = m.codes.producer
        local effect = node and node.graph == m.root.graph and not node.unfamiliar and on_codes(node)
        if effect ~= "same" and not (effect and is_approximate) then return nil end
        b.near = node
        local old, new, zero = {}, {}, m.zero or b:const(0, m.codes)
        for port, result in ipairs { on_numbers(m, b, node) } do
            if result then
                table.insert(old, node.outputs[port])
                table.insert(new, coded.quantized(b, result, m.scale, zero))
            end
        end
        return b.model:replace(old, new)
    end
end

---@param is_approximate boolean Operators that round on codes, such as a linear Resize, are taken too.
---@return Rule[]
function carriers.rules(is_approximate)
    return {
        {
            name = "wrap_codes", from = carriers.DEQUANTIZE .. "(codes, scale:const, zero?)",
            where = has_plain_scale, to = wrapping(is_approximate),
        },
        {
            name = "rank_numbers",
            from = ("codes = %s(x, scale:const, zero?); (ArgMax|ArgMin)<_...>(codes)"):format(carriers.QUANTIZE),
            where = has_plain_scale, to = function(m, b) return on_numbers(m, b, m.root) end,
        },
    }
end

return carriers
