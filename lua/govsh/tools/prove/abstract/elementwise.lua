-- Operators whose every element is one function of the elements that broadcasting brings to its position.

local Prover = require "govsh.tools.prove.prover"
local Shapes = require "govsh.tools.prove.abstract.shapes"
local builder = require "govsh.graph.builder"
local core = require "govsh.core.model"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local formulas = require "govsh.graph.formulas"
local handles = require "govsh.tools.prove.abstract.handles"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local scalar = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"

local elementwise = {}

---@param node AbstractNode
function elementwise.takes(node)
    local entry = entries.of(node.op)
    return entry.meaning and (node.form.traits.elementwise or entry.broadcasts)
end

---Runtimes refuse a bound of rank 2, so a new one is a scalar or the left side's. Only the type of a `like` counts.
local function shaped_operands(meanings, node)
    local shapes = {}
    for port = 1, node.count do
        local operand, declared = node.operands[port], handles.port(node.form, port)
        local role, shape = declared and declared.role or "bound", meanings:shape(operand)
        if role == "bound" and node.output.is_built and not (meanings.facts:covers({}, shape) or operand.is_single) then
            operations.doubt "a bound is a scalar"
        end
        if role ~= "bound" and role ~= "like" then table.insert(shapes, shape) end
    end
    return shapes
end

---@type table<string, boolean>
local validity = {}

---A signature does not say which attributes go with which types, as with Mod, so inference is asked about scalars.
local function is_valid(node)
    local attrs, words = {}, { node.op, node.form.since }
    for _, name in ipairs(format.keys(node.attrs)) do
        local value = operations.settled(node.attrs[name])
        attrs[name] = not operations.class_of(value) and value or nil
        table.insert(words, numbers.key(attrs[name]))
    end
    local count = node.form.repeats and node.count or math.min(node.count, #node.form.inputs)
    for port = 1, count do table.insert(words, node.operands[port] and node.operands[port].dtype or "") end
    local key = table.concat(words, " ")
    if validity[key] ~= nil then return validity[key] end
    local draft, inputs = core.new(), {}
    draft:set_opset("", math.max(node.form.since, entries.OLDEST_OPSET))
    local b = builder.new(draft)
    for port = 1, count do
        local dtype = node.operands[port] and node.operands[port].dtype
        inputs[port] = dtype and b:input("x" .. port, dtype, {}) or false
    end
    validity[key] = formulas.is_understood(b:make(node.op, inputs, attrs).producer)
    return validity[key]
end

---@param meanings Meanings
---@param node AbstractNode
function elementwise.shape(meanings, node)
    local shapes, limits = shaped_operands(meanings, node), entries.of(node.op).broadcasts
    local way = limits and limits(node.form.since)
    for _, other in ipairs(way and shapes or {}) do
        -- Runtimes also broadcast the first operand, so the left side shows nothing.
        if way == "never" or node.output.is_built then meanings:needs_cover(node, shapes[1], other) end
        if way == "never" then meanings:needs_cover(node, other, shapes[1]) end
    end
    local shape = Shapes.broadcast(table.unpack(shapes))
    if node.output.is_built and not meanings:exists(shape) then operations.doubt "a new node's operands broadcast" end
    if node.output.is_built and not is_valid(node) then operations.doubt "a new node's attributes suit its types" end
    return shape
end

---A meaning is not run by the machine, so it gets only what it cannot test by mistake: plain values, and real numbers.
---@param node AbstractNode
---@param overrides? table
---@return Prover
function elementwise.prover(node, overrides)
    local attrs = setmetatable({}, { __index = function(_, name)
        local value = operations.settled(node.attrs[name])
        if not operations.class_of(value) then return value end
        return numbers.real(value) or operations.refuse("every value of " .. name)
    end })
    local fields = overrides or {}
    fields.attrs, fields.opset = attrs, node.form.since
    fields.traits, fields.input_dtype = tensor.dtype(node.output.dtype), node.operands[1].dtype
    return setmetatable(fields, Prover)
end

---@param element Scalar
---@return Array
function elementwise.array(element)
    return Prover.array({}, function() return element end)
end

local function is_float(dtype)
    local traits = assert(tensor.dtype(dtype))
    return traits.kind == "float" and traits.bits >= 16
end

---Where all of the left side is computed in one float type, a Cast back to it rounds as each of its operators does.
local function rounds_as_arithmetic(meanings, node)
    local dtype = node.output.dtype
    if not (node.output.is_built and is_float(dtype) and is_float(node.operands[1].dtype)) then return false end
    for _, value in ipairs(meanings.match.values) do
        if value.dtype ~= dtype and not value.axes then return false end
    end
    return true
end

---@return Scalar? element Absent where the Cast's meaning gives it.
local function cast(meanings, node)
    local x, dtype = node.operands[1], node.output.dtype
    if x.dtype == dtype or rounds_as_arithmetic(meanings, node) then return meanings:element(x) end
    local from, to = assert(tensor.dtype(x.dtype)), assert(tensor.dtype(dtype))
    if from.kind ~= "string" and to.kind ~= "string" and (to.kind ~= "float" or to.bits >= 16) then return nil end
    local words = { x.dtype, dtype }
    for _, name in ipairs(format.keys(node.attrs)) do
        if name ~= "to" then table.insert(words, numbers.key(node.attrs[name])) end
    end
    return scalar.call({ name = table.concat(words, " ") }, meanings:element(x))
end

---Before opset 11 a bound that is left out is the largest float, which a double can pass.
local function operand_of(node, port)
    local newest = forms.at(node.op, node.form.versions[#node.form.versions])
    local former = port > #node.form.inputs and newest and newest.inputs[port]
        and node.form.attribute[newest.inputs[port].name]
    return node.operands[port] or former and node.output.dtype == "double" and former.default or nil
end

---@param meanings Meanings
---@param node AbstractNode
function elementwise.element(meanings, node)
    local known = node.form.traits.casts and cast(meanings, node)
    if known then return known end
    local arrays, count = {}, node.form.traits.casts and 1 or math.max(node.count, 3)
    for port = 1, count do
        local operand = operand_of(node, port)
        arrays[port] = operand and elementwise.array(meanings:element(operand)) or false
    end
    while not arrays[count] do count = count - 1 end
    return entries.of(node.op).meaning(elementwise.prover(node), table.unpack(arrays, 1, count))[1]
end

return elementwise
