-- A builder of stand-ins. It runs the real builder's code for everything but adding the node itself.

local constants = require "govsh.graph.builder.constants"
local entries = require "govsh.ops"
local forms = require "govsh.graph.builder.forms"
local handles = require "govsh.tools.prove.abstract.handles"
local lists = require "govsh.base.lists"
local machine = require "govsh.tools.prove.abstract.machine"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local opsets = require "govsh.tools.prove.abstract.opsets"
local path = require "govsh.tools.prove.abstract.path"
local real_builder = require "govsh.graph.builder"
local standard = require "govsh.tools.prove.abstract.standard"
local tensor = require "govsh.core.tensor"

local own, refuse = operations.own, operations.refuse

local REAL = real_builder.new {} --[[@as table]]
local OPERATOR_OF_SIGN = { ["+"] = "Add", ["-"] = "Sub", ["*"] = "Mul", ["/"] = "Div", negate = "Neg" }

local methods = { need = REAL.need }

---- Constants ----

---The builder declines a number that an integer type does not hold, but only where it knows the type.
local function element_of(number, dtype, is_checked)
    local traits = tensor.dtype(dtype) or refuse("a constant of the type " .. dtype)
    local cannot = is_checked and path.stop or function() return refuse "a number that is cast to an unknown type" end
    if type(number) == "number" then return handles.element_of(dtype, number) or cannot() end
    local real = numbers.real(number) or refuse "a constant that is not known"
    if traits.kind == "float" and traits.bits >= 16 then return real end
    if not is_checked or traits.kind ~= "signed" and traits.kind ~= "unsigned" then refuse "a cast of a number" end
    return numbers.assume_whole(number, dtype)
end

function methods.const(b, number, like, shape)
    number = operations.settled(number)
    local dtype, is_typed = like, true
    if handles.is_value(like) then dtype, is_typed = like.dtype, handles.is_typed(like) end
    if not is_typed and not opsets.form("CastLike", b.opset) then path.stop() end
    if like == nil and math.type(number) == "integer" then dtype = "int64" end
    if type(dtype) ~= "string" or shape ~= nil then refuse "such a constant" end
    return handles.value { dtype = dtype, element = element_of(number, dtype, is_typed), is_built = true,
        is_number = true, is_scalar = true, is_typed = is_typed }
end

---- Nodes ----

---The real code looks at each item of a list, but only to see that it is a number.
local function arranged(b, form, inputs, named)
    local given, lists_by_token = own {}, {}
    for name, value in pairs(named) do
        given[name] = numbers.is_integers(value) and own { 0 } or value
        lists_by_token[given[name]] = numbers.is_integers(value) and value or nil
        local declared = form.attribute[name]
        if numbers.is_integers(value) and declared and declared.type ~= "ints" then refuse("a list as " .. name) end
    end
    local attrs = standard.call_in_any_order(forms.arrange, form, b.opset.low, inputs, given, 1)
    for _, placed in ipairs { attrs, inputs } do
        for key, value in pairs(placed) do placed[key] = lists_by_token[value] or value end
    end
    return attrs
end

local function set_operands(b, node, inputs)
    local values = own {}
    for port = 1, operations.length(inputs) do
        local declared, input = handles.port(node.form, port), inputs[port]
        local is_list = declared and declared.role == "axes" and input and not handles.is_value(input)
        node.operands[port] = is_list and input or nil
        values[port] = not is_list and input
    end
    standard.call_in_any_order(constants.supply, b, node.form, values)
    for port, value in ipairs(values) do
        if value then node.operands[port] = handles.is_value(value) and value or refuse "an input that is not known" end
    end
end

local function set_attributes(node, attrs)
    for _, declared in ipairs(node.form.attributes) do
        local port, value = opsets.later_port(node.form, declared.name), attrs[declared.name]
        local choices = (entries.of(node.op).choices or {})[declared.name]
        local class = operations.class_of(value)
        local kind = class and (class.math_type or class.type) or math.type(value) or type(value)
        local fits = ({ int = "integer", float = "float", string = "string", ints = "table" })[declared.type] == kind
        if value ~= nil and not (fits or kind == "integer" and declared.type == "float")
            or value ~= nil and choices and not lists.position(choices, value) then
            refuse("the attribute " .. declared.name)
        end
        if math.type(value) and declared.type == "float" then handles.element_of("float", value) end
        if port then node.operands[port] = value else node.attrs[declared.name] = value or declared.default end
    end
end

---@return string dtype Of the result. An operand that does not fit is noted on the node.
local function result_type(node)
    local form, types = node.form, {}
    for port = 1, node.count do
        local value, declared = node.operands[port], handles.port(form, port)
        if handles.is_value(value) and declared then
            local first = types[declared.type] or value
            types[declared.type] = first
            if first.dtype ~= value.dtype then refuse "operands of different types" end
            if not lists.position(form.types[declared.type], value.dtype) then table.insert(node.misfits, value) end
        end
    end
    local parameter = form.outputs[1].type
    if types[parameter] then return types[parameter].dtype end
    local allowed = form.types[parameter]
    local target = form.traits.casts and tensor.dtype(operations.key(node.attrs.to))
    if target and lists.position(allowed, target.name) then return target.name end
    return #allowed == 1 and allowed[1] or refuse("the type of " .. node.op)
end

function methods.make(b, op, inputs, named, outputs)
    local form = opsets.form(operations.key(op), b.opset) or path.stop()
    if (outputs or 1) ~= 1 or #form.outputs ~= 1 then refuse "several results" end
    -- Those of other domains ask more of their operands' shapes than that they broadcast.
    if form.domain ~= "" and operations.length(inputs) > 1 then refuse("the operator " .. op) end
    while inputs[operations.length(inputs)] == false do inputs[#inputs] = nil end
    local node = { op = op, form = form, attrs = {}, operands = {}, count = 0, misfits = {} }
    local attrs = arranged(b, form, inputs, named)
    set_operands(b, node, inputs)
    set_attributes(node, attrs)
    for port in pairs(node.operands) do node.count = math.max(node.count, port) end
    local output = handles.node(node, result_type(node))
    output.is_built = true
    -- Inference gives up on what follows from a faulty node.
    for _, operand in pairs(node.operands) do
        output.is_faulty = output.is_faulty or handles.is_value(operand) and operand.is_faulty
    end
    output.is_faulty = output.is_faulty or node.misfits[1] ~= nil
    return output
end

function methods.op(b, op, ...)
    if type(op) ~= "string" then refuse "an operator that is not known" end
    -- The real `op` would keep the operator's function in the builder.
    b[op] = b[op]
    return standard.call_in_any_order(REAL.op, b, op, ...)
end

---An attribute that is left out and one that has its default are copied alike, if the defaults stay the same.
local function copied_attributes(b, node, op)
    local form, named = opsets.form(op, b.opset) or path.stop(), {}
    for _, declared in ipairs(node.form.attributes) do
        local other = form.attribute[declared.name]
        local port = opsets.later_port(node.form, declared.name)
        if not other or numbers.key(other.default) ~= numbers.key(declared.default) then refuse "a copy" end
        named[declared.name] = port and node.operands[port] or node.attrs[declared.name]
    end
    return named
end

function methods.copy(b, node, changes)
    if not handles.is_node(node) or getmetatable(changes) or changes and changes.outputs then refuse "a copy" end
    changes = changes or {}
    local op, given = changes.op or node.op, changes.inputs or machine.index(node, "inputs")
    if type(op) ~= "string" or getmetatable(given) or getmetatable(changes.attrs) then refuse "a copy" end
    local named, inputs = copied_attributes(b, node, op), own {}
    for name, value in pairs(changes.attrs or {}) do named[name] = value or nil end
    for port = 1, operations.length(given) do
        inputs[port] = (handles.is_value(given[port]) or given[port] == false or refuse "a copy") and given[port]
    end
    return methods.make(b, op, inputs, named)
end

function methods.has(b, op)
    if type(op) ~= "string" or op:find "%." then refuse "which domains a model imports" end
    return opsets.form(op, b.opset) ~= nil
end

for name, method in pairs(methods) do
    if name ~= "need" then machine.native(method) end
end

local Builder = {
    __index = machine.native(function(b, key)
        if methods[key] then return methods[key] end
        if type(key) ~= "string" or not key:find "^%u" then return refuse("the builder's " .. tostring(key)) end
        return machine.native(function(...) return methods.op(b, key, ...) end)
    end),
}

---@param opset Whole
---@return Builder b Arithmetic on values goes through it from now on.
return function(opset)
    local b = setmetatable({ opset = opset }, Builder)
    function handles.arithmetic(sign, left, right)
        if not OPERATOR_OF_SIGN[sign] or sign ~= "negate" and not (left and right) then refuse "this arithmetic" end
        return methods.make(b, OPERATOR_OF_SIGN[sign], own { left, right }, {})
    end
    return b --[[@as Builder]]
end
