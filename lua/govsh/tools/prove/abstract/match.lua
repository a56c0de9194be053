-- The most general match of a pattern: every model that the matcher accepts is an instance of one way through this.
-- Constraints that it does not know are left out, which only lets more in.

local entries = require "govsh.ops"
local handles = require "govsh.tools.prove.abstract.handles"
local lists = require "govsh.base.lists"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local opsets = require "govsh.tools.prove.abstract.opsets"
local P = require "govsh.tools.prove.polynomial"
local path = require "govsh.tools.prove.abstract.path"
local tensor = require "govsh.core.tensor"
local walk = require "govsh.tools.prove.walk"

local refuse, UNKNOWN = operations.refuse, operations.UNKNOWN

---@class AbstractMatch
---@field opset Whole
---@field result AbstractValue
---@field values AbstractValue[] All that the pattern reaches, operands first.
---@field bound table<string, any> By variable.
---@field seen table<string, true> The variables that are bound, also to nothing.
---@field defined table<string, Term>
---@field kept table<Term, true> Nodes that may have attributes and inputs which the pattern does not name.
---@field operators table<string, string> By variable.

local value_of

---- Attributes ----

---`~` may admit no more than the rounding of a number, as `~sqrt(2)` does.
local function exact_value(literal)
    if (literal.tolerance or 0) > math.abs(tonumber(literal.value) or 0) * 2.0 ^ -50 then refuse "a number with ~" end
    return literal.value
end

local function literal_attribute(attr, kind)
    local items = {}
    for place, literal in ipairs(attr.literals or refuse "a formula") do items[place] = exact_value(literal) end
    if kind == "ints" then return items end
    if #items ~= 1 then return UNKNOWN end
    if kind == "int" then return math.tointeger(items[1]) or path.stop() end
    if kind == "string" then return items[1] end
    if kind ~= "float" or type(items[1]) ~= "number" then return UNKNOWN end
    return attr.literals[1].approximate and numbers.near(items[1]) or tensor.new(items[1], "float"):item()
end

local ANY = { float = numbers.float, int = numbers.whole, string = numbers.text, ints = numbers.integers }

local function any_attribute(op, declared)
    local choices = (entries.of(op).choices or {})[declared.name]
    if choices then return path.pick(choices) end
    if not declared.required and declared.default == nil and path.either() then return nil end
    return ANY[declared.type] and ANY[declared.type]() or UNKNOWN
end

local function attribute(match, node, declared, attr)
    local name = attr.variable
    if not name then return literal_attribute(attr, declared.type) end
    if name == "_" then return any_attribute(node.op, declared) end
    if not match.seen[name] then
        match.seen[name] = declared.type
        match.bound[name] = any_attribute(node.op, declared)
    end
    -- Where the model has none, the variable holds a default that depends on the rank.
    local is_implied = match.bound[name] == nil and declared.name ~= "axes"
    if match.seen[name] ~= declared.type or is_implied then refuse("every value of " .. declared.name) end
    return match.bound[name]
end

---A cast's `to` is the type of its result, which is chosen first.
local function target_type(match, attr, dtype)
    local number, name = assert(tensor.dtype(dtype)).number, attr and attr.variable
    if attr and not name and literal_attribute(attr, "int") ~= number then path.stop() end
    if name and name ~= "_" then
        if match.seen[name] and match.seen[name] ~= "type" then refuse("the variable " .. name) end
        if match.seen[name] and match.bound[name] ~= number then path.stop() end
        match.seen[name], match.bound[name] = "type", number
    end
    return number
end

local function set_attribute(match, node, declared, attr, is_open)
    local port = opsets.later_port(node.form, declared.name)
    local value ---@type any
    if attr then
        value = attribute(match, node, declared, attr)
    elseif is_open and not (port and declared.default ~= nil and path.either()) then
        value = any_attribute(node.op, declared)
    elseif not port then
        value = declared.default
    end
    if port then node.operands[port] = value else node.attrs[declared.name] = value end
end

---One that is an input at this opset.
local function set_operand(match, node, attr)
    local port = node.form.port[attr.name]
    local role = port and node.form.inputs[port].role
    if role == "axes" then
        node.operands[port] = attribute(match, node, { name = "axes", type = "ints" }, attr)
    elseif role == "bound" and attr.literals and #attr.literals == 1 then
        node.operands[port] = exact_value(attr.literals[1])
    elseif port or attr.variable and attr.variable ~= "_" then
        refuse("the attribute " .. attr.name)
    end
end

local function set_attributes(match, node, term, dtype)
    local named = {}
    for _, attr in ipairs(term.attrs) do
        named[attr.name] = attr
        if not node.form.attribute[attr.name] then set_operand(match, node, attr) end
    end
    for _, declared in ipairs(node.form.attributes) do
        if declared.name == "to" and node.form.traits.casts then
            node.attrs.to = target_type(match, named.to, dtype)
        else
            set_attribute(match, node, declared, named[declared.name], match.kept[term] or term.rest or term.operator)
        end
    end
end

---- Variables and numbers ----

local function note_single(value)
    local atom = P.lone_atom(value.element.term)
    value.is_single = true
    if atom and not value.is_number then path.facts.uniform[atom] = true end
end

local function constrain(value, term)
    local words, is_open = {}, false
    if term.dtypes and not lists.position(term.dtypes, value.dtype) then path.stop() end
    if term.const then value.is_constant = true end
    if not term.dims or value.node then return value end
    for place, dim in ipairs(term.dims) do
        local name = dim.variable == "_" and path.fresh_name() or dim.variable
        words[place] = dim.many and name .. "..." or name or dim.size
        is_open = is_open or dim.many
    end
    value.shape_name = value.shape_name or table.concat(words, ",")
    value.rank = value.rank or not is_open and #words or nil
    value.is_scalar = value.rank == 0
    if value.is_scalar then note_single(value) end
    return value
end

local function leaf(match, dtype, number)
    local value = handles.value { dtype = dtype }
    if number then
        value.element = handles.element_of(dtype, exact_value(number)) or path.stop()
        value.is_number, value.is_constant, value.is_typed = true, true, true
    else
        value.element = numbers.symbol(dtype)
    end
    table.insert(match.values, value)
    return value
end

local function variable(match, term, allowed)
    local name = term.name
    if name == "_" then return leaf(match, path.pick(allowed)) end
    if not match.seen[name] then
        match.seen[name] = "value"
        match.bound[name] = match.defined[name] and value_of(match, match.defined[name], allowed)
            or leaf(match, path.pick(allowed))
    end
    local value = match.bound[name]
    if not handles.is_value(value) then refuse("the variable " .. name) end
    return lists.position(allowed, value.dtype) and value or path.stop()
end

---- Nodes ----

local function note_role(value, role)
    if role == "axes" then value.axes = value.axes or numbers.integers() end
    if role == "bound" and not value.node then note_single(value) end
end

local ANYTHING = { kind = "variable", name = "_" }

---@return Term? term Absent if the node has no input there.
local function term_at(match, term, node, port)
    local last, declared = term.inputs[#term.inputs], assert(handles.port(node.form, port))
    local written = term.inputs[port]
    if last and last.many and port >= #term.inputs then
        if node.form.repeats or not last.name or match.seen[last.name] then refuse "any number of inputs" end
        written = ANYTHING
    elseif not written and match.kept[term] then
        written = ANYTHING
    end
    local may_lack = written and (written.optional and not written.inputs or written.name == "_")
    if not may_lack or declared.arity ~= "optional" or path.either() then return written end
    if written.name and written.name ~= "_" then
        if match.seen[written.name] then refuse("the variable " .. written.name) end
        match.seen[written.name] = "absent"
    end
end

local function set_inputs(match, node, term, types)
    local form = node.form
    if #term.inputs > #form.inputs and not form.repeats then
        for port = #form.inputs + 1, #term.inputs do
            local input = term.inputs[port]
            if input.kind == "number" and not input.optional then
                node.operands[port] = tensor.new(exact_value(input), "float"):item()
            elseif not input.many then
                return (input.optional or not input.name or input.name == "_") and refuse "a later input" or path.stop()
            end
        end
    end
    for port = 1, form.repeats and math.max(#term.inputs, #form.inputs) or #form.inputs do
        local declared = handles.port(form, port) --[[@as govsh.OperatorPort]]
        local written = node.operands[port] == nil and term_at(match, term, node, port)
        if declared.mixed or form.repeats and port >= #form.inputs and not written then refuse "these inputs" end
        if written then
            local value = value_of(match, written, types[declared.type] or form.types[declared.type])
            types[declared.type] = { value.dtype }
            note_role(value, declared.role)
            node.operands[port] = value
        end
    end
end

---The left side runs, so a reduction's operand has its axes.
local function note_axes(node)
    if not entries.of(node.op).along then return end
    local axes = node.operands[2] ---@type any
    if handles.is_value(axes) then axes = axes.axes end
    if not numbers.is_integers(axes) then return end
    axes.first.reduces = axes.first.reduces or {}
    axes.first.reduces[node.operands[1]] = true
end

local function is_regrouped(term)
    for _, input in ipairs((term.infix == "+" or term.infix == "*") and term.inputs or {}) do
        if input.infix == term.infix then return true end
    end
    return false
end

local function operator_of(match, term)
    local name = term.copied or term.operator
    if not term.ops and not match.operators[name] then refuse "a class of operators" end
    if not name or name == "_" then return path.pick(term.ops) end
    match.operators[name] = match.operators[name] or path.pick(term.ops)
    return match.operators[name]
end

local function result_of(match, term, allowed)
    local op = operator_of(match, term)
    local form = opsets.form(op, match.opset) or path.stop()
    if #form.outputs ~= 1 or form.outputs[1].arity ~= "required" then refuse "several results" end
    local parameter = form.outputs[1].type
    local dtype = path.pick(lists.filter(form.types[parameter], function(each)
        return not allowed or lists.position(allowed, each)
    end))
    local node = { op = op, form = form, attrs = {}, operands = {}, count = 0, is_regrouped = is_regrouped(term) }
    set_attributes(match, node, term, dtype)
    set_inputs(match, node, term, { [parameter] = { dtype } })
    note_axes(node)
    for port in pairs(node.operands) do node.count = math.max(node.count, port) end
    table.insert(match.values, handles.node(node, dtype))
    if term.operator and term.operator ~= "_" and not match.seen[term.operator] then
        match.seen[term.operator], match.bound[term.operator] = "node", node
    end
    return node.output
end

---@param match AbstractMatch
---@param term Term
---@param allowed? string[] Its types; absent for the root.
---@return AbstractValue
function value_of(match, term, allowed)
    if term.formula or term.many and term.inputs or term.optional and term.inputs then refuse(term.text) end
    if term.kind == "op" then return constrain(result_of(match, term, allowed), term) end
    if term.kind == "number" then return constrain(leaf(match, path.pick(allowed or {}), term), term) end
    if not term.name or term.many then refuse(term.text) end
    return constrain(variable(match, term, allowed), term)
end

---The matcher lets a node keep what the pattern does not name, if the right side may read it.
local function kept_terms(probe, defined)
    local kept = {}
    local function keep(term)
        kept[term] = true
        if defined[term.name] then keep(defined[term.name]) end
        for _, input in ipairs(term.inputs or {}) do keep(input) end
    end
    if type(probe.to) == "function" then
        for _, term in pairs(defined) do keep(term) end
    else
        walk(probe.to, function(term)
            if defined[term.name] then keep(defined[term.name]) end
        end)
    end
    return kept
end

---@param probe {from: Pattern, to: Pattern|function}
---@param opset Whole
---@return AbstractMatch
return function(probe, opset)
    local from, defined = probe.from, {}
    for _, definition in ipairs(from.definitions) do
        if #definition.names > 1 then refuse "several results" end
        defined[definition.names[1].name] = definition.term
    end
    local root = #from.results == 1 and from.results[1] or refuse "several results"
    local match = { opset = opset, values = {}, bound = {}, seen = {}, defined = defined, operators = {},
        kept = kept_terms(probe, defined) }
    local term = defined[root.name] or root
    match.result = constrain(value_of(match, term.kind == "op" and term or refuse(term.text)), root)
    if root.name and not root.many then match.seen[root.name], match.bound[root.name] = "value", match.result end
    for _, each in ipairs(from.variables) do
        if not match.seen[each.name] then match.bound[each.name] = UNKNOWN end
    end
    return match
end
