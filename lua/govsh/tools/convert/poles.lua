-- Keeps wide the nodes whose input a 16-bit float could round onto a pole, with those that bring it so near.

local limits = require "govsh.tools.convert.limits"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local poles = {}

-- The only poles of ONNX's operators that a float can hit exactly.
local PLACES = { 0, 1, -1 }

---The kernel is asked, since a pole depends on the other operands: a square has none, and a reciprocal root has.
---@param node Node
---@param port integer
---@param place number
---@return boolean
local function has_pole_at(node, port, place)
    if not node.traits.elementwise then return port == 1 and place == 0 end
    for _, other in ipairs { 1, -1 } do
        local data = {}
        for index, input in ipairs(node.inputs) do
            data[index] = input and (input.const or tensor.new(index == port and place or other, input.dtype))
        end
        local result = limits.apply(node, data)
        if result and statistics.of(result).infinite > 0 then return true end
    end
    return false
end

---@param range Range
---@param place number
---@param narrow Limits
---@return boolean
local function comes_near(range, place, narrow)
    -- bfloat16 comes as near to 0 as a float does.
    if place == 0 and narrow.target == "bfloat16" or not range.low then return false end
    local reach = place == 0 and narrow.smallest or narrow.tolerance
    return not range.whole and range.low <= place + reach and range.high >= place - reach
end

---@param node Node
---@param narrow Limits
---@param found Ranges
---@return Value? input One that its range does not keep away from a pole.
local function endangered_input(node, narrow, found)
    for port, input in ipairs(node.inputs) do
        for _, place in ipairs(limits.is_varying_float(input) and PLACES or {}) do
            ---@cast input Value
            if comes_near(found:of(input), place, narrow) and has_pole_at(node, port, place) then return input end
        end
    end
    return nil
end

---Back to where a value gets small: an underflow or the meeting of two values. A layer's result is no smaller than its
---own rounding errors.
---@param value Value
---@return Node[]
local function approach(value)
    local nodes, node = {}, value.producer
    while node and limits.class_of(node) ~= "linear" do
        table.insert(nodes, node)
        local sources = limits.varying_floats(node)
        local goes_on = #sources == 1 and not node.traits.underflows and limits.class_of(node) ~= "normalization"
        node = goes_on and sources[1].producer or nil
    end
    return nodes
end

---@param node Node
---@param input Value
---@param kept table<integer, string>
local function keep_around(node, input, kept)
    local way = approach(input)
    -- An epsilon holds the pole off, and what lies before it matters only if that can vanish.
    if kept[node.id] == "underflow" and not (way[1] and way[#way].traits.underflows) then return end
    table.insert(way, node)
    -- A reciprocal is large until it is multiplied.
    local is_reciprocal = node.traits.arithmetic and #limits.varying_floats(node) == 1
    for _, user in ipairs(is_reciprocal and node.outputs[1].users or {}) do
        if user.traits.multiplies and user.traits.elementwise then table.insert(way, user) end
    end
    for _, other in ipairs(way) do kept[other.id] = kept[other.id] or "pole" end
end

---@param nodes Node[]
---@param narrow Limits
---@param kept table<integer, string>
---@param found Ranges
function poles.keep(nodes, narrow, kept, found)
    for _, node in ipairs(nodes) do
        local input = node.traits.has_pole and kept[node.id] ~= "sizes" and endangered_input(node, narrow, found)
        if input then keep_around(node, input, kept) end
    end
end

return poles
