-- Builds the right side of a rule that is written as a pattern.

local forms = require "govsh.graph.builder.forms"
local formula = require "govsh.pattern.formula"
local grammar = require "govsh.pattern.grammar"
local kind_of = require("govsh.core.model").kind
local walk = require("govsh.pattern").walk

local build

local function is_value_list(item)
    return type(item) == "table" and (not item[1] or kind_of(item[1]) == "value")
end

local function build_repeated(b, term, scope)
    if term.name then return scope[term.name] or {} end
    local lists, count = {}, nil
    walk(term, function(inner)
        local list = inner.name and scope[inner.name]
        if not is_value_list(list) then return end
        if count and #list ~= count then forms.decline(("the lists in %s differ in length"):format(term.text)) end
        lists[inner.name] = list
        count = #list
    end)
    local values, element = {}, setmetatable({}, { __index = scope })
    for index = 1, count or 0 do
        for name, list in pairs(lists) do element[name] = list[index] end
        values[index] = build(b, term, element)
    end
    return values
end

local function known(text, value, reason)
    if value == nil then forms.decline(("%s is not known: %s"):format(text, reason)) end
    return value
end

local function value_of(node, scope) return known(node.text, formula.value(node, scope)) end

local function named_operands(term, scope)
    local named = {}
    for name, value in pairs(term.rest and scope[term.rest] or {}) do named[name] = value end
    for _, attr in ipairs(term.attrs) do
        named[attr.name] = attr.value or attr.formula and value_of(attr.formula, scope) or scope[attr.variable]
    end
    return named
end

local function build_op(b, term, scope, outputs)
    local inputs = {}
    for _, input in ipairs(term.inputs) do
        local items = input.many and build_repeated(b, input, scope) or { build(b, input, scope) or false }
        table.move(items, 1, #items, #inputs + 1, inputs)
    end
    local arithmetic = grammar.ARITHMETIC[term.infix]
    if arithmetic and type(inputs[1]) == "number" and type(inputs[2]) == "number" then
        return arithmetic(inputs[1], inputs[2])
    elseif arithmetic and inputs[1] and inputs[2] and not (kind_of(inputs[1]) or kind_of(inputs[2])) then
        return known(term.text, formula.apply(term.infix, inputs[1], inputs[2]))
    elseif not inputs[1] and #term.inputs > 0 or term.infix and not inputs[2] then
        forms.decline(("an operand of %s is absent here"):format(term.text))
    end
    if term.copied then
        return b:copy(scope[term.copied], { inputs = inputs, attrs = named_operands(term, scope), outputs = outputs })
    end
    return b:make(term.ops[1], inputs, named_operands(term, scope), outputs)
end

function build(b, term, scope, outputs)
    if term.name then return scope[term.name] end
    if term.kind == "op" then return build_op(b, term, scope, outputs) end
    local elements = term.value or term.formula and value_of(term.formula, scope) or {}
    for index, item in ipairs(term.items or {}) do elements[index] = item.value end
    return term.dtype and b:const(elements, term.dtype) or elements
end

local function define(b, definition, scope)
    local names, term = definition.names, definition.term
    local values = term.many and { build_repeated(b, term, scope) }
        or { build(b, term, scope, #names > 1 and #names or nil) }
    for index, name in ipairs(names) do
        if name.name ~= "_" then scope[name.name] = values[index] or false end
    end
end

---@param b Builder
---@param to Pattern
---@param bindings table<string, any>
---@return (Value|false)[] results
return function(b, to, bindings)
    local scope = to.definitions[1] and setmetatable({}, { __index = bindings }) or bindings
    for _, definition in ipairs(to.definitions) do define(b, definition, scope) end
    local results = {}
    local replaced = bindings.outputs or {}
    if #to.results == 1 and #replaced > 1 and to.results[1].kind == "op" and not to.results[1].many then
        return { build(b, to.results[1], scope, #replaced) }
    end
    for _, term in ipairs(to.results) do
        for _, item in ipairs(term.many and build_repeated(b, term, scope) or { build(b, term, scope) or false }) do
            local old = replaced[#results + 1] or nil
            if old and not item and term.name ~= "_" then forms.decline(("%s is absent here"):format(term.text)) end
            results[#results + 1] = item and kind_of(item) ~= "value" and b:const(item, old) or item
        end
    end
    return results
end
