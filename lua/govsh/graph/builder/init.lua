-- Makes nodes in a draft. lua/meta/rules.lua describes the Builder.

local constants = require "govsh.graph.builder.constants"
local core = require "govsh.core.model"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local name_near = require("govsh.core.search").name_near
local ops = require "govsh.core.ops"
local sizes = require "govsh.graph.builder.sizes"
local suggest = require "govsh.base.suggest"

local builder = { is_declined = forms.is_declined }

local kind_of = core.kind
local NOTHING = {}

local methods = {}

---The builder that arithmetic on each draft's values goes through.
---@type table<Model, Builder>
local active = setmetatable({}, { __mode = "k" })

local function near_of(b)
    local near = rawget(b, "near")
    return near and near.exists and near or nil
end

local COMPUTED = {
    graph = function(b) return (near_of(b) or b.model).graph end,
    opset = function(b)
        local graph = b.graph
        return graph.role == "main" and b.model.opset or graph.opsets[""] or 0
    end,
}

local function operator_function(b, op)
    if not ops.describe(op, nil, true) then
        error(("there is no operator '%s'%s"):format(op, suggest.hint(op, ops.names())), 3)
    end
    b[op] = function(first, ...)
        if rawequal(first, b) then error(("write b.%s(...), with a dot"):format(op), 2) end
        return b:op(op, first, ...)
    end
    return b[op]
end

local metatable = {
    __index = function(b, key)
        if methods[key] then return methods[key] end
        if COMPUTED[key] then return COMPUTED[key](b) end
        return type(key) == "string" and key:find "^%u" and operator_function(b, key) or nil
    end,
}

---@param anything any
---@return boolean
function builder.is_builder(anything)
    return getmetatable(anything) == metatable
end

---@param draft Model
---@param where? {graph?: Graph, near?: Node} By default new nodes go to the graph of `near`, or else the main graph.
---@return Builder
function builder.new(draft, where)
    local b = setmetatable({ model = draft, graph = where and where.graph, near = where and where.near }, metatable)
    active[draft] = b
    return b
end

---Makes arithmetic on values go through this builder again, after another was made for the same draft.
---@param b Builder
function builder.activate(b)
    active[b.model] = b
end

local function name_for(near, op)
    return near and name_near(near, op) or op
end

local function version_for(b, name, domain)
    local version = domain == "" and b.opset or b.graph.opsets[domain]
    if version and version > 0 then return version end
    local known = ops.describe(name)
    b:import(domain, b.model.opsets[domain] or known and known.since)
    return b.graph.opsets[domain]
end

---A subgraph has one owner. So a node that takes another's starts as a copy of that node.
local function add_like_owner(draft, spec, owner)
    local first, copies = nil, {}
    for _, output in ipairs(owner.outputs) do first = first or output end
    local node = draft:copy_nodes({ owner }, { graph = spec.graph, near = spec.near })[first].producer
    for index, graph in ipairs(owner.subgraphs) do copies[graph] = node.subgraphs[index] end
    for name, value in pairs(spec.attrs) do spec.attrs[name] = copies[value] or value end
    spec.name = nil
    errors.plainly(draft.change_node, draft, node, spec)
    return node
end

local function add_node(draft, spec)
    for _, value in pairs(spec.attrs or NOTHING) do
        if kind_of(value) == "graph" and value.owner then return add_like_owner(draft, spec, value.owner) end
    end
    return errors.plainly(draft.add_node, draft, spec)
end

---`b:op` with its inputs as one list, which it changes.
---@param name string
---@param inputs any[]
---@param named table<string, any> Attributes, and inputs by name.
---@param outputs? integer
---@param given_name? string
---@return Value ...
function methods:make(name, inputs, named, outputs, given_name)
    local domain, op = name:match "^(.*)%.(.*)$"
    if not domain then domain, op = "", name end
    if domain == "ai.onnx" then domain, name = "", op end
    local opset = version_for(self, name, domain)
    local form = forms.at(name, opset)
    if not form then forms.refuse_missing(name, opset) end
    while inputs[#inputs] == false do inputs[#inputs] = nil end
    outputs = outputs or form and form.required_outputs or 1
    local attrs = form and forms.arrange(form, opset, inputs, named, outputs) or named
    constants.supply(self, form, inputs)
    local near = near_of(self)
    local hint = given_name or name_for(near, op)
    local is_named = given_name or not near or near.name ~= ""
    local node = add_node(self.model, {
        op = op, domain = domain, inputs = inputs, attrs = next(attrs) and attrs, near = near, graph = self.graph,
        name = is_named and hint or nil, outputs = not is_named and outputs == 1 and { hint } or outputs,
    })
    return table.unpack(node.outputs)
end

local function is_spliced(b, op, list)
    for _, item in ipairs(list) do
        if kind_of(item) == "value" or item == false then return true end
    end
    return #list == 0 and (forms.at(op, b.opset) or { repeats = true }).repeats
end

local function flatten(b, op, arguments, count)
    local inputs = {}
    for index = 1, count do
        local item = arguments[index] or false
        if type(item) == "table" and is_spliced(b, op, item) then
            table.move(item, 1, #item, #inputs + 1, inputs)
        else
            inputs[#inputs + 1] = item
        end
    end
    return inputs
end

---An empty table at the end is no attributes, unless the operator would then lack an input.
local function is_by_name(b, op, last, position)
    if type(last) ~= "table" or last[1] ~= nil then return false end
    local port = next(last) == nil and (forms.at(op, b.opset) or { inputs = NOTHING }).inputs[position]
    return not port or port.arity ~= "required"
end

function methods:op(op, ...)
    local arguments = { ... }
    local count = select("#", ...)
    local named = NOTHING
    if is_by_name(self, op, arguments[count], count) then named, count = arguments[count], count - 1 end
    if not rawget(self, op) and not op:find(".", 1, true) then operator_function(self, op) end
    local operands = next(named) and {} or NOTHING
    for key, value in pairs(named) do operands[key] = (key ~= "outputs" and key ~= "name" or nil) and value end
    return self:make(op, flatten(self, op, arguments, count), operands, named.outputs, named.name)
end

function methods:copy(node, changes)
    changes = changes or NOTHING
    local op = changes.op or format.operator(node)
    local named = node.attr_specs
    local given = changes.inputs or node.inputs
    for name, spec in pairs(named) do
        if spec.kind == "graph" or spec.value and forms.at(op, self.graph.opsets[node.domain] or 0) then
            named[name] = spec.value
        end
    end
    if changes.outputs then named.num_outputs = nil end
    for name, value in pairs(changes.attrs or NOTHING) do named[name] = value or nil end
    local count = 0
    for index in pairs(given) do count = math.max(count, index) end
    ---@type any[]
    local outputs = { self:make(op, flatten(self, op, given, count), named, changes.outputs or #node.outputs) }
    local copy = outputs[1].producer
    local kept = { metadata = next(node.metadata) and node.metadata or nil }
    if not changes.op then kept.overload = node.overload end
    for port, output in ipairs(changes.outputs and NOTHING or node.outputs) do
        if not output then
            kept.outputs = outputs
            outputs[port] = false
        end
    end
    if next(kept) then self.model:change_node(copy, kept) end
    return table.unpack(outputs)
end

function methods:const(elements, like, shape)
    local dtype = like
    if kind_of(like) then dtype = like.dtype end
    if dtype and dtype ~= "string" and sizes.are_symbolic(elements) then
        local value = sizes.value(self, elements)
        value = shape and self.Reshape(value, shape) or value
        return dtype == "int64" and value or (self.Cast(value, { to = dtype }))
    end
    local held
    if kind_of(elements) == "tensor" then
        held = dtype and elements:cast(dtype) or elements
        held = shape and held:reshape(shape) or held
    else
        held = constants.tensor(elements, dtype or like and "double" or nil, shape)
    end
    local value = self.model:add_constant(held, name_for(near_of(self), "constant"), self.graph)
    if dtype or not like then return value end
    if not self:has "CastLike" then
        forms.decline(('the type of "%s" is unknown, so no constant can be made to fit it'):format(like.name))
    end
    return (self.CastLike(value, like))
end

function methods.shape(_, value)
    return value.shape
end

function methods.fold(_, value)
    return require "govsh.graph.builder.known"(value)
end

function methods:has(op)
    local domain = op:match "^(.*)%." or ""
    return forms.at(op, self.graph.opsets[domain] or 0) ~= nil
end

function methods:need(opset, what)
    if self.opset < opset then forms.need(what or "this", opset, self.opset) end
end

function methods:import(domain, version)
    version = self.model.opsets[domain] or version or 1
    if not self.model.opsets[domain] then self.model:set_opset(domain, version) end
    if not self.graph.opsets[domain] then self.model:set_opset(domain, version, self.graph) end
end

local parsed = {}

function methods:build(pattern, bindings)
    if type(pattern) == "string" then
        parsed[pattern] = parsed[pattern] or require("govsh.pattern").parse_replacement(pattern)
        pattern = parsed[pattern]
    end
    return table.unpack(require "govsh.graph.builder.replacement"(self, pattern, bindings or NOTHING))
end

function methods:outline(nodes, options)
    local match = rawget(self, "match")
    options = setmetatable({ convex = match and nodes == match.regions[1] or nil }, { __index = options })
    return require("govsh.graph.outline").nodes(self.model, nodes, options)
end

function methods:input(name, dtype, shape)
    local graph = self.graph
    local value, ports = self.model:add_value(name, graph), graph.inputs --[[@as table]]
    self.model:rename(value, name)
    ports[#ports + 1] = { value = value, type = { kind = "tensor", dtype = dtype, shape = shape } }
    self.model:set_inputs(graph, ports)
    return value
end

function methods:output(value, name)
    local graph = self.graph
    local keeps_name = value.is_output or name and name ~= value.name and value.is_input
    if keeps_name or value.graph ~= graph then value = self.Identity(value) end
    if name then self.model:rename(value, name) end
    local ports = graph.outputs
    ports[#ports + 1] = value
    self.model:set_outputs(graph, ports)
    return value
end

function core.value_arithmetic(op, left, right)
    local value = kind_of(left) == "value" and left or right
    if not value.model.is_draft then
        error("arithmetic on values builds nodes, so it works only in a pass, or in a rule's `to`", 3)
    end
    local b = active[value.model] or builder.new(value.model)
    if op ~= "Neg" and not (left and right) then error("arithmetic on a value and nil, perhaps an absent input", 3) end
    return (b:make(op, { left, right }, NOTHING))
end

return builder
