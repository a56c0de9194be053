-- Builds a small model that a pattern matches, drawing whatever the pattern leaves open.

local builder = require "govsh.graph.builder"
local core = require "govsh.core.model"
local entries = require "govsh.ops"
local Rng = require "govsh.tools.prove.rng"
local forms = require "govsh.graph.builder.forms"
local formula = require "govsh.pattern.formula"
local lists = require "govsh.base.lists"
local numbers = require "govsh.tools.prove.numbers"
local tensor = require "govsh.core.tensor"
local walk = require "govsh.tools.prove.walk"

---@class Choices
---@field rng Rng
---@field dtype string For whatever may have it.
---@field opset integer
---@field admits fun(op: string): boolean Which of a pattern's alternatives may be chosen.
---@field is_written? boolean The pattern is an instance, so its sizes' names stay symbolic and its numbers are scalars.
---@field preferred? string The one to choose where it is among them.
---@field has_tail? boolean The results are no outputs of the graph, but are read by an Identity.
---@field has_weights? boolean Every variable but the first is a constant.
---@field widens? boolean An operand that broadcasts with the first makes it longer.
---@field is_bold? boolean Attributes that no sample plans take other values than their defaults.

---@class Synthesis: Choices
---@field b Builder
---@field weights string[]
---@field bound table<string, any> The variables so far.
---@field defining table<string, Definition>
---@field declared table<string, Term> Where each variable has its constraints.
---@field sizes table<string, integer>
---@field single table<string, true> The variables that are one value, also under `...`.
---@field suffix string Tells the copies of a variable under `...` apart.
---@field widened? boolean A number has become a constant with axes.
local Synthesis = {}
Synthesis.__index = Synthesis

---@class Wish What an operator would like of an operand.
---@field shape? integer[]
---@field dtype? string
---@field style? Style
---@field elements? integer|integer[] Of a parameter, such as axes.

function Synthesis:fresh(name)
    local fresh, count = name == "_" and "any" or name .. self.suffix, 1
    while self.b.model:value(fresh) do fresh, count = name .. count + 1, count + 1 end
    return fresh
end

function Synthesis:constant(held, name)
    return self.b.model:add_constant(held, self:fresh(name), self.b.graph)
end

function Synthesis:shape_for(dims, wished)
    local shape, rng = {}, self.rng
    for index, dim in ipairs(dims) do
        local name = dim.variable
        local size = dim.size or self.bound[name] or dim.many and rng:shape(0, 2)
            or #wished == #dims and not self.is_written and wished[index] or rng:size()
        if name and name ~= "_" then self.bound[name] = size end
        if name and self.is_written and not dim.many then
            self.sizes[name] = self.sizes[name] or size == 1 and 2 or size
            size = name
        end
        for _, length in ipairs(dim.many and size or { size }) do shape[#shape + 1] = length end
    end
    return shape
end

function Synthesis:new_variable(term, wish)
    local rng = self.rng
    local dtype = term.dtypes and term.dtypes[2] and rng:pick(term.dtypes) or term.dtype or wish.dtype or self.dtype
    if wish.elements and not term.dims then return self:constant(tensor.new(wish.elements, dtype), term.name) end
    local shape = wish.shape or rng:shape(rng:chance(0.1) and 0 or 1, rng:chance(0.1) and 4 or 3)
    shape = term.dims and self:shape_for(term.dims, shape) or shape
    if not (term.const or self.has_weights and self.b.model.inputs[1]) then
        return self.b:input(self:fresh(term.name), dtype, shape)
    end
    local constant = self:constant(rng:tensor(dtype, shape, wish.style or rng:pick { "mixed", "fractions" }),
        term.name)
    table.insert(self.weights, constant.name)
    return constant
end

function Synthesis:variable(term, wish)
    local definition, key = self.defining[term.name], term.name .. (self.single[term.name] and "" or self.suffix)
    if definition then
        self:define(definition, wish)
        return self.bound[term.name]
    end
    local known = self.bound[key] or self.bound[term.name] or self:new_variable(self.declared[term.name] or term, wish)
    if term.name ~= "_" then self.bound[key] = known end
    return known
end

function Synthesis:literal(term, wish)
    ---@type any, integer[]?
    local elements, shape = term.items and Rng.list(#term.items, function(at) return term.items[at].value end), nil
    if not elements then
        local is_shaped = wish.is_planned or not self.is_written and self.rng:chance(0.15)
        elements, shape = numbers.meant(term), is_shaped and wish.shape or {}
        if term.dims and self.is_written then shape = self:shape_for(term.dims, {}) end
        if is_shaped and not wish.is_planned and self.rng:chance(0.5) then shape = { 2, table.unpack(shape) } end
        self.widened = self.widened or #shape > 0 and not wish.is_planned
    end
    local dtype = term.dtype or wish.dtype or self.dtype
    local held = require("govsh.graph.builder.constants").tensor(elements, dtype, not term.items and shape or nil)
    if term.items and term.dims then held = held:reshape(self:shape_for(term.dims, {})) end
    return self:constant(held, "number")
end

---Numbers for a formula. A variable that is still free takes what the operator would like there, or a small number.
---@param wished? any
function Synthesis:numbers_for(top, wished)
    local rng, list = self.rng, {}
    wished = type(wished) == "table" and wished or {}
    for _, item in ipairs(top.kind == "items" and top.items or { top }) do
        local function free(offset) return rng:chance(0.7) and wished[#list + offset] or rng:between(0, 3) end
        local count = wished[1] and #wished - #(top.items or {}) + 1 or rng:between(0, 2)
        formula.walk(item, function(node)
            if node.name and not self.bound[node.name] then
                self.bound[node.name] = node.many and Rng.list(count, free) or free(1)
            end
        end)
        local value = formula.value(item, self.bound) or forms.decline(item.text .. " has no value")
        self.bound._ = nil
        if top.kind ~= "items" then return value end
        list = lists.joined(list, item.many and value or { value })
    end
    return list
end

---@return Value
function Synthesis:value(term, wish)
    if term.formula then
        return self:constant(tensor.new(self:numbers_for(term.formula, wish.elements), wish.dtype or "int64"), "list")
    end
    if term.kind == "variable" then return self:variable(term, wish) end
    if term.kind == "region" then forms.decline "no model is made up for a region" end
    if term.kind ~= "op" then return self:literal(term, wish) end
    if term.optional and self.rng:chance(0.5) then return self:value(term.inputs[1], wish) end
    return (self:node(term, wish))
end

local function is_literal(term) return term.kind == "number" or term.kind == "list" end

---The term for each port, with `xs...` spelled out and some optional inputs left away.
function Synthesis:slots(term, form)
    local slots = {}
    for index, input in ipairs(term.inputs) do
        local count, key = 1, "#" .. input.text:gsub("^.-([%w_]+)%W*$", "%1")
        if input.many then
            local room = #form.inputs - #slots - (#term.inputs - index)
            count = self.bound[key] or (form.repeats and self.rng:between(#term.inputs > 1 and 0 or 1, 3))
                or self.rng:chance(0.6) and room or self.rng:between(0, room)
            while (form.inputs[#slots + count + 1] or {}).arity == "required"
                and index == #term.inputs do count = count + 1 end
            self.bound[key] = count
        end
        local parts = input.many and self.defining[input.name] and self:variable(input, {})
        for copy = 1, parts and #parts or count do
            local port = form.inputs[math.min(#slots + 1, #form.inputs)]
            local is_absent = input.optional and input.kind == "variable" and port.arity == "optional"
                and not self.bound[input.name] and self.rng:chance(0.4)
            slots[#slots + 1] = { term = input, port = port, suffix = input.many and tostring(copy),
                is_absent = is_absent, value = parts and parts[copy] }
        end
    end
    return slots
end

function Synthesis:dtype_for(form, port, chosen, wished)
    local allowed = form.types[port.type]
    if chosen[port.type] and not port.mixed then return chosen[port.type] end
    for _, dtype in ipairs { wished or self.dtype, self.dtype, "float", "bool", "int64",
        self.rng:pick { "int8", "uint8" } } do
        if lists.position(allowed, dtype) then return dtype end
    end
    return allowed[1]
end

function Synthesis:operand(slot, wish)
    local outer = self.suffix
    self.suffix = outer .. (slot.suffix or "")
    local value = slot.value or self:value(slot.term, wish)
    self.suffix = outer
    return value
end

function Synthesis:concrete(shape)
    return shape and Rng.list(#shape, function(axis)
        return math.tointeger(shape[axis]) or self.sizes[shape[axis]] or 2
    end)
        or {}
end

---An operand that broadcasts with the first, and now and then widens it.
function Synthesis:companion(shape)
    local rng = self.rng
    if self.widens then
        return Rng.list(math.max(#shape, 1), function(axis) return (shape[axis] or 1) == 1 and 3 or shape[axis] end)
    end
    if rng:chance(0.35) then return shape end
    if rng:chance(0.25) then return {} end
    return rng:chance(0.8) and rng:within(shape) or { rng:size(), table.unpack(shape) }
end

function Synthesis:settled_attrs(term)
    local given = {}
    for name, value in pairs(term.rest and self.bound[term.rest] or {}) do given[name] = value end
    for _, attr in ipairs(term.attrs) do
        given[attr.name] = attr.value or attr.formula and self:numbers_for(attr.formula) or self.bound[attr.variable]
    end
    return given
end

---Most lists have an item or two for each axis of an image.
local function any_integers(rng, rank)
    return Rng.list(rng:pick { rank - 2, rank - 2, 2 * (rank - 2), rank, 1 }, function() return rng:between(0, 2) end)
end

---A value for an attribute that no sample has planned. What does not fit is found out when the model is checked.
function Synthesis:any_attribute(attribute, rank, is_named)
    local rng = self.rng
    if attribute.name == "epsilon" then return rng:pick { attribute.default, 0.25 } end
    if attribute.type == "float" then return rng:pick { attribute.default or 1.0, 0.25, 0.5, 2.0, -0.5, 1.0 } end
    if attribute.type == "int" and attribute.required then return rng:pick { 1, 2, 2 } end
    if not (self.is_bold and rng:chance(is_named and 0.8 or 0.2)) then return attribute.default end
    if attribute.type == "int" then return rng:between(0, 1) end
    return attribute.type == "ints" and any_integers(rng, rank) or attribute.default
end

function Synthesis:attrs_for(term, form, given, plan, rank)
    local attrs, named = {}, {}
    local function drawn(name, is_named)
        local default = form.attribute[name] and form.attribute[name].type == "int" and form.attribute[name].default
        local is_flipped = self.is_bold and is_named and given[name] == nil and (default == 0 or default == 1)
        if is_flipped and self.rng:chance(0.7) then return 1 - default end
        if given[name] ~= nil or plan[name] ~= nil then return given[name] or plan[name] end
        return form.attribute[name] and self:any_attribute(form.attribute[name], rank, is_named)
    end
    for _, attr in ipairs(term.attrs) do
        local value = drawn(attr.name, true)
        if type(value) == "table" and value.shape then value = self.rng:pick { -1.0, 0.0, 2.0 } end
        attrs[attr.name], named[attr.name] = value or nil, true
        if attr.variable and attr.variable ~= "_" then self.bound[attr.variable] = value end
    end
    local others = term.rest and self.bound[term.rest]
    if term.rest and not others then
        others = {}
        for _, attribute in ipairs(form.attributes) do
            local value = not named[attribute.name] and drawn(attribute.name)
            others[attribute.name] = value ~= attribute.default and value or nil
        end
        if term.rest ~= "_" then self.bound[term.rest] = others end
    end
    for name, value in pairs(others or {}) do attrs[name] = value end
    return attrs
end

---What a pattern does not name has its default, and a sample must plan for that.
local function with_defaults(term, form, given)
    local all, named = setmetatable({}, { __index = given }), {}
    for _, attr in ipairs(term.attrs) do named[attr.name] = true end
    for _, attribute in ipairs(term.rest and {} or form.attributes) do
        if not named[attribute.name] and attribute.name ~= "auto_pad" then all[attribute.name] = attribute.default end
    end
    return all
end

---@return string op
---@return Form
function Synthesis:choose_op(term)
    local admitted = {}
    for _, op in ipairs(term.ops) do admitted[#admitted + 1] = self.admits(op) and op or nil end
    local op = lists.position(admitted, self.preferred) and self.preferred or self.rng:pick(admitted)
    if term.operator then
        op = self.bound["op " .. term.operator] or op
        self.bound["op " .. term.operator] = op
    end
    local form = op and forms.at(op, op:find "%." and 1 or self.b.opset)
    if not form then forms.decline(("%s does not exist at opset %d"):format(op or term.ops[1], self.b.opset)) end
    return op, form --[[@as Form]]
end

function Synthesis:wish_for(slot, plan, shape)
    local planned = plan[slot.port.name]
    if type(planned) == "table" and planned.shape then
        return { shape = planned.shape, style = planned.style, is_planned = true }
    end
    return planned and { elements = planned } or { shape = self:companion(shape) }
end

---The shape that is wished for the result is often given to the first input, or is what that input holds.
---@param entry OperatorEntry
---@return Wish
function Synthesis:first_wish(entry, settled, wish)
    local natural = entry.sample_input and entry.sample_input(self.rng, settled) or {}
    if natural.elements then return { elements = wish.shape or natural.elements } end
    return { shape = (not natural.shape or self.rng:chance(0.7)) and wish.shape or natural.shape }
end

---@return Value ...
function Synthesis:node(term, wish, outputs)
    local op, form = self:choose_op(term)
    local slots, given, inputs, chosen = self:slots(term, form), self:settled_attrs(term), {}, {}
    local settled, lead = with_defaults(term, form, given), 1
    local is_uniform = form.class == "elementwise" or form.class == "shape"
    while is_uniform and slots[lead + 1] and is_literal(slots[lead].term) do lead = lead + 1 end
    settled.outputs = outputs
    local function fill(port, own)
        local declared = slots[port].port
        own.dtype = self:dtype_for(form, declared, chosen, declared.type == form.outputs[1].type and wish.dtype)
        inputs[port] = self:operand(slots[port], own)
        chosen[declared.type] = chosen[declared.type] or inputs[port].dtype
    end
    local entry = entries.of(op)
    if slots[1] then fill(lead, self:first_wish(entry, settled, wish)) end
    local shape = self:concrete(inputs[lead] and inputs[lead].shape)
    local plan = entry.sample and entry.sample(self.rng, shape, settled) or {}
    for port, slot in ipairs(slots) do
        local is_unplanned = plan[slot.port.name] == false and (slot.term.many or slot.term.optional)
        if slot.is_absent or is_unplanned or slot.term.name == "none" and self.is_written then inputs[port] = false end
        if inputs[port] == nil then fill(port, self:wish_for(slot, plan, shape)) end
    end
    return self.b:make(op, inputs, self:attrs_for(term, form, given, plan, #shape), outputs or plan.outputs)
end

function Synthesis:siblings(term)
    return Rng.list(self.rng:between(2, 3), function(copy)
        return self:operand({ term = term, suffix = tostring(copy) }, {})
    end)
end

function Synthesis:define(definition, wish)
    local names = definition.names
    if self.bound[definition] then return end
    self.bound[definition] = true
    local count = not names[#names].many and #names or nil
    local values = definition.term.many and self:siblings(definition.term)
        or definition.term.kind == "op" and not definition.term.optional
        and { self:node(definition.term, wish, count) }
        or { self:value(definition.term, wish) }
    for port, name in ipairs(names) do
        self.bound[name.name] = name.many and table.move(values, port, #values, 1, {}) or values[port]
    end
end

function Synthesis:results(pattern)
    local results, seen = {}, {}
    for _, term in ipairs(pattern.results) do
        local made = term.many and term.inputs and self:siblings(term) or self:value(term, {})
        for _, value in ipairs(core.kind(made) and { made } or made) do
            results[#results + 1] = not seen[value] and (self.has_tail and self.b.Identity(value) or value) or nil
            seen[value] = true
        end
    end
    return results
end

---@class Sketch
---@field model Model
---@field weights string[] The constants whose elements were drawn, so that any others would do.
---@field sizes table<string, integer> A length for each size that the model leaves symbolic.
---@field widened? boolean

---Raises where what was drawn does not fit together.
---@param pattern Pattern
---@param choices Choices
---@return Sketch
return function(pattern, choices)
    local draft = core.new()
    draft:set_opset("", choices.opset)
    local self = { b = builder.new(draft), bound = {}, sizes = {}, weights = {}, defining = {}, declared = {},
        single = {}, suffix = "" }
    for _, variable in ipairs(pattern.variables) do self.single[variable.name] = variable.kind == "value" or nil end
    for name, choice in pairs(choices) do self[name] = choice end
    setmetatable(self, Synthesis)
    for _, definition in ipairs(pattern.definitions) do
        for _, name in ipairs(definition.names) do self.defining[name.name] = name.name ~= "_" and definition or nil end
    end
    walk(pattern, function(term)
        local is_declared = term.kind == "variable" and term.name ~= "_" and (term.dims or term.dtype or term.const)
        if is_declared then self.declared[term.name] = self.declared[term.name] or term end
    end)
    draft:set_outputs(draft.graph, self:results(pattern))
    return { model = draft:snapshot(), weights = self.weights, sizes = self.sizes, widened = self.widened }
end
