-- An operator's operands in the form that one opset wants: which are inputs, and which are attributes.

local format = require "govsh.base.format"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local suggest = require "govsh.base.suggest"
local tensor = require "govsh.core.tensor"
local TYPE_ATTRIBUTES = require("govsh.pattern.signature").TYPE_ATTRIBUTES

local forms = {}

-- These were renamed as they turned from attributes into inputs.
local ALIASES = { k = "K", K = "k", value = "constant_value", constant_value = "value" }

---@class Declined An error value: what was asked for cannot be built here, so a rule does not fire.
---@field message string
---@field opset? integer The least that would do.
local Declined = {
    __tostring = function(self) return self.message end,
    __concat = function(left, right) return tostring(left) .. tostring(right) end,
}

---@param message string
---@param opset? integer
---@return any never so that a call can stand after `or`
function forms.decline(message, opset)
    error(setmetatable({ message = message, opset = opset }, Declined))
end

---@param raised any
---@return boolean
function forms.is_declined(raised)
    return getmetatable(raised) == Declined
end

---@param what string
---@param needed integer
---@param opset integer
function forms.need(what, needed, opset)
    local message = "%s needs opset %d, but the model has %d; `opset %d` converts it"
    forms.decline(message:format(what, needed, opset, needed), needed)
end

---@class Form: govsh.OperatorDescription
---@field attribute table<string, {name: string, type: string, required: boolean, default: any}>
---@field port table<string, integer>
---@field repeats boolean Its last input may repeat.
---@field required_outputs integer

local cache = {}

---Users may define operators anew.
function forms.forget()
    cache = {}
end

local function index_schema(schema)
    local last = schema.inputs[#schema.inputs]
    schema.attribute = {}
    schema.port = {}
    schema.required_outputs = 1
    schema.repeats = last and last.arity ~= "required" and last.arity ~= "optional"
    for _, attribute in ipairs(schema.attributes) do schema.attribute[attribute.name] = attribute end
    for index, port in ipairs(schema.inputs) do schema.port[port.name] = index end
    for index, port in ipairs(schema.outputs) do
        if port.arity == "required" then schema.required_outputs = index end
    end
    return schema
end

---@param op string
---@param opset integer
---@return Form? form Absent if the operator is unknown or does not exist at that opset.
function forms.at(op, opset)
    cache[op] = cache[op] or {}
    if cache[op][opset] == nil then
        local schema = ops.schema(op, opset)
        cache[op][opset] = schema and index_schema(schema) or false
    end
    return cache[op][opset] or nil
end

---@param node Node
---@return Form? form At the opset in force there.
function forms.of(node)
    return forms.at(format.operator(node), node.graph.opsets[node.domain] or 0)
end

---Where one opset has what others may take as an attribute or as an input.
---@param form Form
---@param name string Either of its names.
---@return {name: string, type: string}? attribute
---@return integer? port
local function place_of(form, name)
    local attribute = form.attribute[name] or not form.port[name] and form.attribute[ALIASES[name]] or nil
    return attribute, form.port[name] or form.port[ALIASES[name]]
end

---@param node Node
---@param name string
---@return any operand The attribute as written, or else the input; nil if it has neither.
function forms.operand(node, name)
    local form = forms.of(node)
    if not form then return nil end
    local attribute, port = place_of(form, name)
    if attribute then return rawget(node.attrs, attribute.name) end
    return port and node.inputs[port] or nil
end

---The node's inputs, and after them those attributes that the newest opset takes as further inputs.
---@param node Node
---@return any[] operands `false` where absent.
function forms.operands(node)
    local operands, form = lists.copy(node.inputs), forms.of(node)
    local newest = form and forms.at(form.name, form.versions[#form.versions])
    if not (form and newest) then return operands end
    for port = #form.inputs + 1, #newest.inputs do
        local attribute = forms.operand(node, newest.inputs[port].name)
        for skipped = #operands + 1, attribute and port - 1 or 0 do operands[skipped] = false end
        operands[port] = attribute
    end
    return operands
end

---Declines an operator that govsh knows, but not at this opset.
---@param op string
---@param opset integer
function forms.refuse_missing(op, opset)
    local known = ops.describe(op)
    if not known then return end
    if known.versions[1] <= opset or known.domain ~= "" then
        forms.decline(tostring(select(2, ops.schema(op, opset))))
    end
    forms.need(op, known.versions[1], opset)
end

---The first other version of the operator that passes the test: later ones first, then earlier ones.
local function other_version(form, test)
    for _, is_later in ipairs { true, false } do
        for _, opset in ipairs(form.versions) do
            local other = opset ~= form.since and (opset > form.since) == is_later and forms.at(form.name, opset)
            if other and test(other) then return other end
        end
    end
end

local function is_same(a, b)
    if type(a) == "number" and type(b) == "number" then return string.pack("f", a) == string.pack("f", b) end
    if type(a) ~= "table" or type(b) ~= "table" or #a ~= #b then return a == b end
    for index = 1, #a do
        if not is_same(a[index], b[index]) then return false end
    end
    return #a > 0
end

---Lets it pass only if it says what this opset does anyway.
local function drop_operand(form, name, value, opset)
    local other = other_version(form, function(other) return other.attribute[name] or other.port[name] end)
    if not other then
        local names = format.keys(form.attribute)
        local otherwise = #names > 0 and "; it has " .. format.list(names) or ""
        error(("%s has no attribute '%s'%s"):format(form.name, name, suggest.hint(name, names, otherwise)), 0)
    end
    local default = other.attribute[name] and other.attribute[name].default
    if name == "num_outputs" or is_same(default, value == true and 1 or value) then return end
    if other.since > opset then forms.need(("%s with %s"):format(form.name, name), other.since, opset) end
    forms.decline(("%s no longer has %s at opset %d"):format(form.name, name, opset))
end

local function refuse_computed(form, name, opset)
    local other = other_version(form, function(other) return select(2, place_of(other, name)) end)
    local what = ("%s with a computed %s"):format(form.name, name)
    if other and other.since > opset then forms.need(what, other.since, opset) end
    forms.decline(what .. " cannot be written")
end

local function to_attribute(form, attribute, value, opset)
    local name, wants_list = attribute.name, attribute.type:sub(-1) == "s"
    if TYPE_ATTRIBUTES[name] and type(value) == "string" then
        return (tensor.dtype(value) or error(("'%s' is not an element type"):format(value), 0)).number
    end
    if kind_of(value) == "value" then value = value.const or refuse_computed(form, name, opset) end
    if kind_of(value) == "tensor" and not attribute.type:find "tensor" then value = value:list() end
    if attribute.type == "int" or attribute.type == "ints" then
        for _, item in ipairs(type(value) == "table" and value or { value }) do
            if type(item) == "string" then forms.decline(("%s would be %s, which is no number"):format(name, item)) end
        end
    end
    if type(value) == "number" and wants_list then return { value } end
    if type(value) == "table" and #value == 1 and not wants_list then return value[1] end
    return value
end

local function to_input(form, name, value)
    if type(value) ~= "number" then return value end
    local former = other_version(form, function(other) return other.attribute[name] end)
    return (name == "K" or former and former.attribute[name].type == "ints") and { value } or value
end

local function place(form, name, value, inputs, attrs, opset)
    local attribute, port = place_of(form, name)
    if attribute then
        attrs[attribute.name] = to_attribute(form, attribute, value, opset)
    elseif port then
        for skipped = #inputs + 1, port - 1 do inputs[skipped] = false end
        inputs[port] = to_input(form, form.inputs[port].name, value)
    elseif name:sub(1, 2) == "__" then
        attrs[name] = value
    else
        drop_operand(form, name, value, opset)
    end
end

---More inputs than this version has are taken by the names that a later version gives them.
local function name_surplus(form, inputs, attrs, opset)
    local count = #inputs
    local later = other_version(form, function(other) return other.since > opset and #other.inputs >= count end)
    if not later then
        error(("%s takes at most %s, not %d"):format(form.name, format.plural(#form.inputs, "input"), count), 0)
    end
    local given = table.move(inputs, 1, count, 1, {})
    for port = count, 2, -1 do inputs[port] = nil end
    for port = 2, count do
        local own, name = form.inputs[port], later.inputs[port].name
        if own and not later.port[own.name] then name = own.name end
        if given[port] then place(form, name, given[port], inputs, attrs, opset) end
    end
end

local function supply_missing(form, port, opset)
    -- At opsets 11 and 12, Resize wants an empty tensor for an input that it does not use.
    if form.op == "Resize" and port > 1 and #form.inputs > 2 then return tensor.new({}, "float", { 0 }) end
    local name = form.inputs[port].name
    local later = other_version(form, function(other)
        return other.since > opset and other.inputs[port] and other.inputs[port].arity == "optional"
    end)
    if later then forms.need(("%s without %s"):format(form.name, name), later.since, opset) end
    error(("%s needs its input %d (%s)"):format(form.name, port, name), 0)
end

local function complete(form, inputs, attrs, outputs, opset)
    if form.op == "Split" and form.attribute.num_outputs then
        attrs.num_outputs = not inputs[2] and (attrs.num_outputs or outputs) or nil
    end
    for port, declared in ipairs(form.inputs) do
        if not inputs[port] and (declared.arity == "required" or declared.arity == "one or more") then
            inputs[port] = supply_missing(form, port, opset)
        end
    end
    for _, attribute in ipairs(form.attributes) do
        if attribute.required and attrs[attribute.name] == nil then
            error(("%s needs the attribute %s"):format(form.name, attribute.name), 0)
        end
    end
end

---Sorts what was given by name into `inputs`, which it changes, and the attributes that it returns.
---@param form Form
---@param opset integer
---@param inputs any[] `false` where absent.
---@param named table<string, any>
---@param outputs integer
---@return table<string, any> attrs
function forms.arrange(form, opset, inputs, named, outputs)
    local attrs = {}
    if #inputs > #form.inputs and not form.repeats then name_surplus(form, inputs, attrs, opset) end
    for _, name in ipairs(next(named) and format.keys(named) or named) do
        local value = named[name]
        if value == false and form.attribute[name] and form.attribute[name].type == "int" then value = 0 end
        if value then place(form, name, value, inputs, attrs, opset) end
    end
    complete(form, inputs, attrs, outputs, opset)
    return attrs
end

return forms
