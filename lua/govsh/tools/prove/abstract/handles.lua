-- Stand-ins for values and nodes, and for what a rule reads from them. Inference may know a type or a rank or not, so
-- both are gone through. A field that is not named here is unknown.

local numbers = require "govsh.tools.prove.abstract.numbers"
local machine = require "govsh.tools.prove.abstract.machine"
local operations = require "govsh.tools.prove.abstract.operations"
local path = require "govsh.tools.prove.abstract.path"
local readings = require "govsh.tools.prove.numbers"
local scalar = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"

local handles = {}

local UNKNOWN = operations.UNKNOWN

---@class AbstractValue A tensor of any shape. It has a `node` or an `element`.
---@field dtype string
---@field node? AbstractNode
---@field element? Scalar
---@field is_built? boolean By the right side.
---@field is_faulty? boolean It follows from a new node that does not take its operands.
---@field is_number? boolean Its element is written in the rule.
---@field is_scalar? boolean
---@field is_constant? boolean Absent until it is asked, as are the next three.
---@field is_typed? boolean Inference knows its type.
---@field is_ranked? boolean
---@field count? Whole Of a constant's elements.
---@field is_single? boolean It has one element, at any rank.
---@field shape_name? string Values that have the same one have the same shape.
---@field rank? integer
---@field axes? Integers What it holds, if it is a list of axes.

---@class AbstractNode
---@field op string
---@field form Form
---@field attrs table<string, any> With their defaults, but without those that the newest opset has as inputs.
---@field operands table<integer, any> By port of the newest opset: values, and numbers and lists that were attributes.
---@field count integer Of the operands, with absent ones.
---@field output AbstractValue
---@field is_regrouped? boolean The model may group its sum or product otherwise.
---@field is_swapped? boolean
---@field frame? any What its theory has noted.
---@field misfits AbstractValue[] Of a new node: the operands of a type that it does not take.

local Value = operations.class { type = "userdata", kind = "value" }
local Node = operations.class { type = "userdata", kind = "node" }
local Constant = operations.class { type = "userdata", kind = "tensor" }
local Attributes = operations.class { type = "table" }
local Shape, Rank = operations.class {}, operations.class {}
local FrontAxis = operations.class { type = "number", math_type = "integer" }

---@param fields table
---@return AbstractValue
function handles.value(fields) return setmetatable(fields, Value) end

---@param fields table
---@param dtype string
---@return AbstractValue output
function handles.node(fields, dtype)
    fields.output = handles.value { node = setmetatable(fields, Node), dtype = dtype }
    return fields.output
end

---@param anything any
---@return boolean
function handles.is_value(anything) return getmetatable(anything) == Value end

---@param anything any
---@return boolean
function handles.is_node(anything) return getmetatable(anything) == Node end

---@param anything any
---@return AbstractValue? value If it is the shape of one.
function handles.shaped(anything) return getmetatable(anything) == Shape and anything.of or nil end

---@param anything any
---@return AbstractValue? value If it is the rank of one.
function handles.ranked(anything) return getmetatable(anything) == Rank and anything.of or nil end

---@param form Form
---@param port integer
---@return govsh.OperatorPort?
function handles.port(form, port) return form.inputs[form.repeats and math.min(port, #form.inputs) or port] end

---Notes that the first shape broadcasts to the second. Inference takes a new node to run, so it shows nothing of those.
---@param small AbstractValue
---@param large? AbstractValue Without it the first is a scalar.
function handles.note_covered(small, large)
    if not (small.is_built or large and large.is_built) then table.insert(path.facts.covers, { small, large }) end
end

---- Values ----

---@param value AbstractValue
---@return boolean is_typed Whether inference knows its type, which it does from any operand that must have the same.
function handles.is_typed(value)
    local node = value.node
    if not node or value.is_faulty or value.is_typed ~= nil then return path.settle(value, "is_typed") end
    local parameter = node.form.outputs[1].type
    for port = 1, node.count do
        local operand = node.operands[port]
        local is_source = handles.is_value(operand) and handles.port(node.form, port).type == parameter
        if is_source and handles.is_typed(operand) then return true end
    end
    local is_stated = #node.form.types[parameter] == 1 or node.form.traits.casts and node.attrs.to ~= nil
    return is_stated or path.settle(value, "is_typed")
end

---Of the nodes, only one without operands can be a Constant.
local function is_constant(value)
    return (not value.node or value.node.count == 0) and path.settle(value, "is_constant")
end

local function dtype_of(value)
    if not tensor.dtype(value.dtype) then return UNKNOWN end
    return handles.is_typed(value) and value.dtype or nil
end

local VALUE_FIELDS = {
    dtype = dtype_of,
    shape = function(value) return setmetatable({ of = value }, Shape) end,
    rank = function(value) return setmetatable({ of = value }, Rank) end,
    producer = function(value) return value.node or UNKNOWN end,
    is_constant = is_constant,
    const = function(value) return is_constant(value) and setmetatable({ of = value }, Constant) or nil end,
}

function Value.index(value, key)
    if not VALUE_FIELDS[key] then return UNKNOWN end
    return VALUE_FIELDS[key](value)
end

---@type fun(sign: string, a: any, b: any): AbstractValue Set by the builder.
handles.arithmetic = nil

function Value.arithmetic(sign, a, b) return handles.arithmetic(sign, a, b) end

---Two variables may be one value.
function Value.equals(value, other)
    if rawequal(value, other) or not handles.is_value(other) then return rawequal(value, other) or nil end
    if value.dtype ~= other.dtype or path.either() then return false end
    handles.note_covered(value, other)
    handles.note_covered(other, value)
    return true
end

---- Constants ----

---A number that the pattern names has been rounded in the model, and Lua does not hold every uint64.
local function sole_element(value)
    local traits = tensor.dtype(value.dtype)
    if value.is_number or not traits or traits.kind ~= "float" then return UNKNOWN end
    return numbers.float(value.element)
end

local item = machine.native(function(constant, place)
    local count = constant.of.count
    return place == nil and count and operations.settled(count) == 1 and sole_element(constant.of) or UNKNOWN
end)

local uniform = machine.native(function(constant) return path.either() and sole_element(constant.of) or nil end)

function Constant.index(constant, key)
    if key == "count" then
        constant.of.count = constant.of.count or numbers.whole(0)
        return constant.of.count
    end
    return key == "item" and item or key == "uniform" and uniform or UNKNOWN
end

---- Shapes and ranks ----

function Shape.truth(shape) return shape.is_known or path.settle(shape.of, "is_ranked") end

Rank.truth = Shape.truth

function Rank.equals(rank, other)
    if other ~= 0 then return nil end
    local is_scalar = path.either()
    if is_scalar then handles.note_covered(rank.of) end
    return is_scalar
end

function Rank.less(a, b)
    local is_less, larger, smaller = path.either(), handles.ranked(a), handles.ranked(b)
    if is_less or not smaller then return is_less end
    if a == 0 then handles.note_covered(smaller) end
    if larger and not (larger.is_built or smaller.is_built) then table.insert(path.facts.ranks, { smaller, larger }) end
    return false
end

---A negative axis plus the rank is the same axis, if the value has it. Otherwise the sum may still be negative.
function Rank.arithmetic(sign, axis, rank)
    local is_negative = operations.class_of(axis) and axis.high and axis.high < 0
    if sign ~= "+" or not is_negative or not handles.ranked(rank) then return nil end
    return setmetatable({ axis = axis, of = rank.of }, FrontAxis)
end

function FrontAxis.less(front, bound)
    if bound == 0 and (front.axis.reduces or {})[front.of] then return false end
end

---@param axis any
---@return any axis As it was before a rank was added.
---@return AbstractValue? value Whose rank that was.
function handles.axis(axis)
    if getmetatable(axis) == FrontAxis then return axis.axis, axis.of end
    return axis, nil
end

---@param value AbstractValue
---@return table rank One that is surely known.
function handles.true_rank(value)
    return setmetatable({ of = value, is_known = true }, Rank)
end

---- Nodes ----

local function inputs_of(node)
    local inputs = operations.own {}
    if node.is_regrouped or node.count < #node.form.inputs then return UNKNOWN end
    for port = 1, node.count do
        if not handles.is_value(node.operands[port]) then return UNKNOWN end
        inputs[port] = node.operands[port]
    end
    if node.form.commutative and #inputs == 2 and path.settle(node, "is_swapped") then
        inputs[1], inputs[2] = inputs[2], inputs[1]
    end
    return inputs
end

local NODE_FIELDS = {
    op = function(node) return node.form.op end,
    domain = function(node) return node.form.domain end,
    inputs = inputs_of,
    outputs = function(node) return operations.own { node.output } end,
    attrs = function(node) return setmetatable({ of = node }, Attributes) end,
}

function Node.index(node, key) return NODE_FIELDS[key] and NODE_FIELDS[key](node) or UNKNOWN end

function Attributes.index(attrs, key)
    local node = attrs.of
    if node.attrs[key] ~= nil then return node.attrs[key] end
    local is_elsewhere = type(key) ~= "string" or key:find "^__" or node.form.attribute[key]
    return is_elsewhere and UNKNOWN or nil
end

---@param dtype string
---@param number any
---@return Scalar? element Absent if the type has no such number. Gives up if it has only one that is far from it.
function handles.element_of(dtype, number)
    local traits = tensor.dtype(dtype)
    if not traits or type(number) ~= "number" then return operations.refuse "a constant that is no number" end
    if traits.kind ~= "float" then
        return traits.lowest and number % 1 == 0 and number >= traits.lowest and number <= traits.highest
            and scalar.of(number) or nil
    end
    local held = tensor.new(number, dtype):item()
    local is_near = number % 1 ~= 0 and traits.bits >= 16
        and math.abs(held - number) <= math.abs(number) * 2.0 ^ -traits.precision
    if held ~= number and not is_near then operations.refuse "a constant that its type does not hold" end
    local exact = dtype == "double" and readings.widened_float(number)
    return exact and scalar.new(exact) or scalar.of(number)
end

return handles
