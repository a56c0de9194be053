-- Encodes a rule's right side for src/rewrite/template.c, if it is plain enough to be built without Lua.

local ops = require "govsh.core.ops"

local function attribute_kind(op, name)
    for _, attribute in ipairs((ops.describe(op) or {}).attributes or {}) do
        if attribute.name == name then return attribute.type end
    end
end

---A value of another kind than the operator wants is left for the builder to convert or to refuse.
local function is_of_kind(value, kind)
    if (type(value) == "table") ~= (kind:sub(-1) == "s") then return false end
    for _, item in ipairs(type(value) == "table" and value or { value }) do
        local fits = type(item) == "string" and kind:find "^string"
            or math.type(item) and kind:find "^float" or math.type(item) == "integer" and kind:find "^int"
        if not fits then return false end
    end
    return true
end

local function encode_attrs(state, term)
    local attrs = {}
    for index, attr in ipairs(term.attrs) do
        local kind = attribute_kind(term.ops[1], attr.name)
        local is_plain = state.kinds[attr.variable] == "attribute" and not state.defined[attr.variable]
            or attr.value and kind and is_of_kind(attr.value, kind)
        if not is_plain then return nil end
        local spec = { kind = kind, value = attr.value }
        attrs[index] = { name = attr.name, slot = state.slots[attr.variable], value = spec }
    end
    return attrs
end

local function encode_operand(state, term)
    if term.name then
        local is_value = state.kinds[term.name] == (term.many and "values" or "value")
        return state.defined[term.name] or is_value and { slot = state.slots[term.name], many = term.many } or nil
    elseif term.kind == "number" and not term.dtype then
        return { number = term.value }
    elseif term.kind ~= "op" or term.many or term.copied then
        return nil
    end
    local node = { inputs = {}, attrs = encode_attrs(state, term), rest = state.slots[term.rest] }
    node.domain, node.op = term.ops[1]:match "^(.-)%.?([^.]*)$"
    for index, input in ipairs(term.inputs) do
        node.inputs[index] = encode_operand(state, input)
        if not node.inputs[index] then return nil end
    end
    table.insert(state.nodes, node)
    return node.attrs and { node = #state.nodes }
end

---@param from Pattern
---@param to Pattern
---@param slots table<string, integer>
---@param opset? integer
---@return table?
return function(from, to, slots, opset)
    local state, results = { slots = slots, kinds = {}, defined = {}, nodes = {} }, {}
    for _, variable in ipairs(from.variables) do state.kinds[variable.name] = variable.kind end
    for _, definition in ipairs(to.definitions) do
        local operand = #definition.names == 1 and encode_operand(state, definition.term)
        if not operand or definition.names[1].name == "_" then return nil end
        state.defined[definition.names[1].name] = operand
    end
    for index, term in ipairs(to.results) do
        results[index] = encode_operand(state, term)
        if not results[index] or results[index].number then return nil end
    end
    return { nodes = state.nodes, results = results, opset = opset }
end
