-- A rule in text as plain trees, and the most general models of them: one for each choice of operators, element types
-- and opset. Guards and most constraints are left out, which only makes the claim stronger.

local builder = require "govsh.graph.builder"
local Case = require "govsh.tools.prove.case"
local core = require "govsh.core.model"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local pattern = require "govsh.pattern"
local replacement = require "govsh.graph.builder.replacement"
local size = require "govsh.core.size"
local system = require "govsh.base.system"
local tensor = require "govsh.core.tensor"
local undecided = require "govsh.tools.prove.undecided"
local walk = require "govsh.tools.prove.walk"

local generic = {}

generic.FIRST_OPSET = 7
local MOST_CHOICES, MOST_TYPINGS, MOST_TERMS = 32, 200, 256

---@class Equation
---@field left Term Without definitions, and with one operator in each term.
---@field right Term
---@field text string Of both sides.
---@field variables Variable[]
---@field declared table<string, Term> By variable: its `dims` and `dtypes`, from wherever they were written.

---Gives up on an argument unless this holds.
---@generic T
---@param fact? T|false
---@return T
function generic.need(fact)
    return fact or undecided.raise "the argument does not apply"
end

local need = generic.need

---@param term Term
---@return govsh.OperatorDescription
function generic.described(term) return need(ops.describe(term.ops[1])) end

---@param term Term
---@param changes table
---@return Term
function generic.like(term, changes) return setmetatable(changes, { __index = term }) end

---A node that a rule keeps, or binds whole, may have any attribute and any optional input.
local function has_no_options(op)
    for _, opset in ipairs(need(ops.describe(op)).versions) do
        local described = ops.describe(op, opset) or { attributes = {}, inputs = {} }
        local optional = lists.filter(described.inputs, function(port) return port.arity == "optional" end)
        if opset >= generic.FIRST_OPSET - 1 and (described.attributes[1] or optional[1]) then return false end
    end
    return true
end

local function definitions_of(side)
    local terms = {}
    for _, definition in ipairs(side.definitions) do
        need(#definition.names == 1 and not definition.names[1].many and not definition.names[1].optional)
        terms[definition.names[1].name] = definition.term
    end
    return terms
end

local function inlined(term, scope, is_kept)
    scope.count = scope.count + 1
    need(term.kind ~= "region" and not term.optional and scope.count < MOST_TERMS)
    if scope.own[term.name] then return inlined(scope.own[term.name], scope, is_kept) end
    if scope.kept[term.name] then return inlined(scope.kept[term.name], scope, true) end
    if not term.inputs then return term end
    local op, inputs = scope.chosen[term.copied or term.operator ~= "_" and term.operator or term] or term.ops[1], {}
    local is_open = is_kept or term.copied or term.operator
    need(not is_open or has_no_options(op))
    for port, input in ipairs(term.inputs) do inputs[port] = inlined(input, scope, is_kept) end
    return generic.like(term, { ops = { op }, inputs = inputs, copied = false, rest = not is_open and term.rest })
end

---Each way to pick one item from each list.
local function combinations(choices, most)
    local all = { {} }
    for _, choice in ipairs(choices) do
        local longer = {}
        need(#all * #choice.items <= most)
        for _, earlier in ipairs(all) do
            for _, item in ipairs(choice.items) do
                table.insert(longer, setmetatable({ [choice.key] = item }, { __index = earlier }))
            end
        end
        all = longer
    end
    return all
end

---@param probe RuleProbe
---@return Equation[] equations One for each choice among its operators.
function generic.equations(probe)
    local from, to = probe.from, probe.to
    need(type(to) == "table" and #from.results == 1 and #to.results == 1)
    ---@cast to Pattern
    local declared, choices, seen, equations = {}, {}, {}, {}
    walk(from, function(term)
        local key = term.operator ~= "_" and term.operator or term
        if term.ops and not seen[key] then table.insert(choices, { key = key, items = term.ops }) end
        seen[key] = true
        local known = term.name and term.name ~= "_" and (declared[term.name] or {})
        if known then declared[term.name] = { dims = known.dims or term.dims, dtypes = known.dtypes or term.dtypes } end
    end)
    local left, right = definitions_of(from), definitions_of(to)
    for name in pairs(right) do need(not left[name] and not declared[name]) end
    for index, chosen in ipairs(combinations(choices, MOST_CHOICES)) do
        equations[index] = { declared = declared, variables = from.variables, text = from.text .. " " .. to.text,
            left = inlined(from.results[1], { own = left, kept = {}, chosen = chosen, count = 0 }),
            right = inlined(to.results[1], { own = right, kept = left, chosen = chosen, count = 0 }) }
    end
    return equations
end

---A number matches a constant of any shape, unless it says `:[]` or its port takes nothing else.
local function is_one_number(term, port)
    return term.dims and #term.dims == 0 or port and port.role == "bound"
end

---Gives up unless the left side leaves nothing open but its variables' types, shapes and elements.
---@param equation Equation
---@return string[] leaves The names of those variables.
function generic.leaves(equation)
    local names = {}
    local function visit(term, port)
        need(not (term.many or term.formula or term.rest or term.approximate or term.name == "_"))
        need(term.kind ~= "number" or is_one_number(term, port))
        for _, literal in ipairs(term.items or {}) do need(not literal.approximate) end
        for _, attr in ipairs(term.attrs or {}) do
            for _, literal in ipairs(need(attr.literals)) do need(not literal.approximate) end
        end
        if term.name then names[term.name] = true end
        for index, input in ipairs(term.inputs or {}) do visit(input, generic.described(term).inputs[index]) end
    end
    visit(equation.left)
    return format.keys(names)
end

---- Types and opsets ----

local function types_of_any_version(op, index)
    local names = {}
    for _, opset in ipairs(need(ops.describe(op)).versions) do
        local described = ops.describe(op, opset)
        local port = described and described.inputs[math.min(index, #described.inputs)]
        for _, dtype in ipairs(port and assert(described).types[port.type] or {}) do names[dtype] = true end
    end
    return names
end

---@return table<any, {allowed?: table<string, true>}> classes By variable's name and by constant. Those that must have
---one type have one class.
local function type_classes(equation)
    local classes = {}
    local function join(a, b)
        local gone = classes[b]
        for key, class in pairs(classes) do classes[key] = class == gone and classes[a] or class end
    end
    local function visit(term)
        local key, firsts = term.name or term, {}
        classes[key] = classes[key] or {}
        local described = term.inputs and generic.described(term)
        if described then firsts[described.outputs[1].type] = key end
        for index, input in ipairs(term.inputs or {}) do
            local own, parameter = visit(input), described.inputs[math.min(index, #described.inputs)].type
            if firsts[parameter] then join(firsts[parameter], own) end
            firsts[parameter] = own
        end
        return key
    end
    visit(equation.left)
    return classes
end

---Strings and complex numbers are only moved and compared, unless they are cast, so integers stand for them.
local function is_tried(dtype)
    local traits = tensor.dtype(dtype)
    return traits and traits.kind ~= "string" and traits.kind ~= "complex"
end

---@return table<any, string>[] typings Each has a type for every variable and constant of the left side.
local function typings_of(equation)
    local classes, choices, by_class = type_classes(equation), {}, {}
    pattern.walk(equation.left, function(term)
        for index, input in ipairs(term.inputs or {}) do
            local class, allowed = classes[input.name or input], types_of_any_version(term.ops[1], index)
            local dtypes = input.name and equation.declared[input.name].dtypes or input.dtypes
            if not input.inputs and not by_class[class] then
                by_class[class] = { key = class, items = format.keys(allowed) }
                table.insert(choices, by_class[class])
            end
            local choice = by_class[class] or { items = {} }
            choice.items = lists.filter(choice.items, function(dtype)
                return allowed[dtype] and (not dtypes or lists.position(dtypes, dtype))
            end)
        end
    end)
    for _, choice in ipairs(choices) do
        local tried = lists.filter(choice.items, is_tried)
        need(#tried == #choice.items or lists.position(tried, "int64") and not generic.casts(equation))
        choice.items = tried
    end
    local typings = {}
    for index, chosen in ipairs(combinations(choices, MOST_TYPINGS)) do
        typings[index] = setmetatable({}, { __index = function(_, key) return chosen[classes[key]] end })
    end
    return typings
end

---@param equation Equation
---@param visit fun(term: Term)
function generic.each_operator(equation, visit)
    for _, side in ipairs { equation.left, equation.right } do
        pattern.walk(side, function(term)
            if term.inputs then visit(term) end
        end)
    end
end

---@param equation Equation
---@return boolean
function generic.casts(equation)
    local found = false
    generic.each_operator(equation, function(term) found = found or generic.described(term).traits.casts or false end)
    return found
end

---@return integer[] opsets The first, and each at which one of the operators changes.
local function opsets_of(equation, first)
    local opsets = { first }
    generic.each_operator(equation, function(term)
        local described = generic.described(term)
        for _, opset in ipairs(described.domain == "" and described.versions or {}) do
            if opset > first and not lists.position(opsets, opset) then table.insert(opsets, opset) end
        end
    end)
    table.sort(opsets)
    return opsets
end

---@class Setting
---@field opset integer
---@field types table<any, string>

---@param equation Equation
---@param rule Rule
---@return Setting[]
function generic.settings(equation, rule)
    local settings, typings = {}, typings_of(equation)
    for _, opset in ipairs(opsets_of(equation, math.max(rule.opset or 0, generic.FIRST_OPSET))) do
        for _, types in ipairs(typings) do table.insert(settings, { opset = opset, types = types }) end
    end
    return settings
end

---- Models ----

local function typed(term, types)
    local inputs = {}
    for port, input in ipairs(term.inputs or {}) do inputs[port] = typed(input, types) end
    return term.name and term or generic.like(term, term.inputs and { inputs = inputs } or { dtype = types[term] })
end

---@return Value? result Absent if it cannot be written at this opset or in this type, whatever the shapes.
local function built(b, term, bindings)
    local ok, values = pcall(replacement, b, { text = "", variables = {}, definitions = {}, results = { term } },
        bindings)
    if ok then return values[1] or nil end
    if system.interrupted() then error(values, 0) end
    need(builder.is_declined(values))
    local declined = values --[[@as Declined]]
    need(declined.opset and not declined.message:find "computed" or declined.message:find "is not a number of the type")
    return nil
end

---@param equation Equation
---@param setting Setting
---@param shapes table<string, Size[]> By variable.
---@param sizes? table<string, Size> What the right side's size variables hold.
---@return Model? before Absent if there is no such model, or the rule cannot fire on it.
---@return Model after
function generic.models(equation, setting, shapes, sizes)
    local draft = core.new()
    local bindings = setmetatable({}, { __index = sizes }) --[[@as table<string, any>]]
    draft:set_opset("", setting.opset)
    local b = builder.new(draft)
    -- No `input` of the user's can be meant for these names.
    for _, name in ipairs(format.keys(shapes)) do
        bindings[name] = b:input("variable " .. name, setting.types[name], shapes[name])
    end
    local left = built(b, typed(equation.left, setting.types), bindings)
    if left then b:output(left) end
    if not left or Case.fault(draft) then return nil, draft end
    local before = draft:snapshot()
    draft:because "the rule"
    local right = built(b, equation.right, bindings)
    if not right then return nil, draft end
    need(right.dtype == left.dtype and size.same_shape(right.shape, left.shape))
    draft:replace(left, right)
    need(not Case.fault(draft))
    return before, draft:snapshot()
end

return generic
