-- What quantizing must not touch, and where its error is measured.

local entries = require "govsh.ops"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local surgery = require "govsh.tools.surgery"

local exact = {}

local SIZE, MASK = "it computes a size or a position", "it computes a mask or a condition"
local REASON_OF_ROLE = { shape = SIZE, count = SIZE, position = SIZE, axes = SIZE, mask = MASK }

---What a value's elements are computed from. For control flow that is all that goes in or comes out.
---@param value Value
---@return Value[]
local function sources_of(value)
    local node = value.producer or value.is_input and value.graph.owner
    if not node or node.traits.shape_only then return {} end
    local sources = surgery.reads(node)
    for _, body in ipairs(node.subgraphs) do sources = lists.joined(sources, body.outputs) end
    return sources
end

---@param start Value[]
---@param passes fun(value: Value): any Whether to go on to what it is computed from.
---@param seen table<Value, any> Gains what is reached.
---@param mark any
local function walk_back(start, passes, seen, mark)
    local waiting = lists.copy(start)
    while waiting[1] do
        local value = table.remove(waiting)
        if not seen[value] then
            seen[value] = mark
            local sources = passes(value) and sources_of(value) or {}
            table.move(sources, 1, #sources, #waiting + 1, waiting)
        end
    end
    return seen
end

---@param values Value[]
---@return table<Value, true> sources These, and what they are elementwise functions of.
local function elementwise_sources(values)
    return walk_back(values, function(value) return value.producer and value.producer.traits.elementwise end, {}, true)
end

---Whether a condition only picks among functions of what was compared, as in Where(x > 0, x, 0.1 * x).
---@param condition Value
---@param compared table<Value, true>
---@param seen table<Value, true>
---@return boolean
local function is_piecewise(condition, compared, seen)
    if seen[condition] then return true end
    seen[condition] = true
    for _, use in ipairs(condition.uses) do
        if not use.node or not use.node.traits.elementwise then return false end
        local operands = lists.filter(surgery.reads(use.node), function(operand)
            return operand ~= condition and graph.is_float(operand) and not operand.is_constant
        end)
        local is_own = not operands[1] and is_piecewise(use.node.outputs[1], compared, seen)
        for source in pairs(elementwise_sources(operands)) do
            is_own = is_own or compared[source] and not source.is_constant
        end
        if not is_own then return false end
    end
    return true
end

---@param node Node
---@return boolean
local function makes_mask(node)
    local output = node.traits.compares and node.traits.elementwise and node.outputs[1]
    if not output or output.dtype ~= "bool" or not graph.is_float(node.inputs[1]) then return false end
    return not is_piecewise(output, elementwise_sources(surgery.reads(node)), {})
end

---@param node Node
---@param port integer
---@return string?
local function reason_at(node, port)
    local role = node:role(port)
    if role == "condition" and not node.traits.elementwise then return SIZE end
    return REASON_OF_ROLE[role]
end

---@param model Model
---@return table<Value, string> reasons For each value that a size, a position or a mask depends on.
function exact.values(model)
    local reasons = {}
    local function always() return true end
    for _, node in ipairs(model.nodes) do
        local of_all = entries.of(format.operator(node)).sized_by_data and SIZE or makes_mask(node) and MASK
        for port, input in ipairs(node.inputs) do
            local reason = of_all or reason_at(node, port)
            if input and reason then walk_back({ input }, always, reasons, reason) end
        end
    end
    return reasons
end

---@param type Type
---@return boolean
local function holds_floats(type)
    if type.element then return holds_floats(type.element) end
    return not type.dtype or require("govsh.core.tensor").dtype(type.dtype).kind == "float"
end

---A label has no signal-to-noise ratio, so the scores that it is picked by stand in for it.
---@param model Model
---@return Value[] values The outputs that hold floats, and the last floats before each other one.
function exact.measured(model)
    local function has_floats(value) return holds_floats(value.type) end
    local function passes(value) return not has_floats(value) end
    local values, reached = lists.filter(model.outputs, has_floats), walk_back(model.outputs, passes, {}, true)
    for _, node in ipairs(model.graph.nodes) do
        for _, output in ipairs(node.outputs) do
            local is_measured = output and reached[output] and has_floats(output) and not output.is_constant
            if output and is_measured and not output.is_output then table.insert(values, output) end
        end
    end
    return values
end

---A softmax shows an error only at the few near ties, too seldom to compare layers by. Its scores show it everywhere.
---@param measured Value[]
---@param base Model
---@return Value[]
function exact.probed(measured, base)
    local values = {}
    for index, value in ipairs(measured) do
        local node = base:value(value.id).producer
        while node and node.traits.view do node = node.inputs[1].producer end
        values[index] = node and node.traits.softmax and #node.inputs == 1 and node.inputs[1] or value
    end
    return values
end

return exact
