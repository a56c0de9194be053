-- From the text of a pattern or a rule to checked Patterns: what each name stands for, and which values are results.

local fault = require "govsh.pattern.fault"
local format = require "govsh.base.format"
local grammar = require "govsh.pattern.grammar"
local ops = require "govsh.core.ops"
local signature = require "govsh.pattern.signature"
local suggest = require "govsh.base.suggest"

local pattern = {}

local MATCH_FIELDS = { model = true, root = true, outputs = true, nodes = true, regions = true, exclusive = true }
local KINDS = {
    value = "a value", values = "a list of values", attribute = "an attribute", attributes = "the other attributes",
    size = "a size", sizes = "a list of sizes",
}

---@class PatternOptions
---@field model? Model Operators that it has count as known.
---@field classes? table<string, function> Further classes of regions.

---Calls `visit(term, repeated)` on a term and all inside it; `repeated` is the term with `...` that it is in.
---@param term Term
---@param visit fun(term: Term, repeated?: Term)
---@param repeated? Term
function pattern.walk(term, visit, repeated)
    repeated = repeated or term.many and term or nil
    visit(term, repeated)
    for _, input in ipairs(term.inputs or {}) do pattern.walk(input, visit, repeated) end
end

local function terms_of(statement)
    return statement.term and { statement.term } or statement
end

local function walk_all(statements, visit)
    for _, statement in ipairs(statements) do
        for _, term in ipairs(terms_of(statement)) do pattern.walk(term, visit) end
    end
end

---What both sides must keep to.
local function check_form(text, term, repeated, options)
    if term.many and repeated ~= term then fault.raise(text, term.at, "one ... cannot stand inside another") end
    if term.many and term.optional and not term.inputs then
        fault.raise(text, term.at, "... already allows none, so it takes no ?")
    end
    for _, input in ipairs(term.infix and term.inputs or {}) do
        if input.many or input.optional and not input.inputs then
            fault.raise(text, input.at, "an operand of %s can be neither absent nor repeated", term.infix)
        end
    end
    if term.kind == "op" then signature.check(text, term, options.model) end
end

---The terms that stand alone, and the defined names that no later statement uses.
local function list_results(statements)
    local results, unused = {}, {}
    for _, statement in ipairs(statements) do
        walk_all({ statement }, function(term) unused[term.name or ""] = nil end)
        for _, name in ipairs(statement.names or {}) do unused[name.name] = name.name ~= "_" and name or nil end
    end
    for _, statement in ipairs(statements) do
        for _, term in ipairs(statement.names or statement) do
            if not statement.names or statements[#statements].names and unused[term.name] == term then
                results[#results + 1] = term
            end
        end
    end
    return results
end

local function assemble(text, statements, variables)
    local side = { text = text, definitions = {}, results = list_results(statements), variables = variables }
    for _, statement in ipairs(statements) do
        if statement.names then side.definitions[#side.definitions + 1] = statement end
        local term = statement.term
        if term and (#statement.names > 1 or statement.names[1].many) and not term.many then
            if not term.inputs or term.optional then
                fault.raise(text, term.at, "only an operator or a region that is surely there has several results")
            end
        end
    end
    if #side.results == 0 then
        fault.raise(text, statements[#statements].names[1].at, "the pattern has no result; give one a name")
    end
    return side
end

---- The left side ----

local function declare(scope, name, kind, at)
    if name == "_" then return end
    local variable = scope.by_name[name]
    if MATCH_FIELDS[name] then
        fault.raise(scope.text, at, "'%s' is a field of every match, so a variable needs another name", name)
    elseif variable and variable.kind ~= kind then
        fault.raise(scope.text, at, "'%s' stands for %s here, but for %s elsewhere", name, KINDS[kind],
            KINDS[variable.kind])
    elseif not variable then
        scope.by_name[name] = { name = name, kind = kind }
        table.insert(scope.variables, scope.by_name[name])
    end
end

local function declare_dims(scope, term)
    local open = false
    for _, dim in ipairs(term.dims or {}) do
        if dim.many and open then fault.raise(scope.text, dim.at, "a shape can have only one ...") end
        open = open or dim.many
        if dim.variable then declare(scope, dim.variable, dim.many and "sizes" or "size", dim.at) end
    end
end

local function check_region(text, term, options)
    local classes, repeats = ops.classes(), 0
    for name in pairs(options.classes or {}) do classes[#classes + 1] = name end
    for _, input in ipairs(term.inputs) do
        repeats = repeats + (input.many and 1 or 0)
        if repeats > 1 then fault.raise(text, input.at, "only one of a region's inputs can have ...") end
    end
    for _, class in ipairs(classes) do
        if class == term.class then return end
    end
    fault.raise(text, term.at, "there is no class '%s'%s", term.class,
        suggest.hint(term.class, classes, "; there are " .. format.list(classes)))
end

local function declare_term(scope, term, repeated)
    local text = scope.text
    local first = term.inputs and term.inputs[1]
    check_form(text, term, repeated, scope.options)
    if term.kind == "region" then check_region(text, term, scope.options) end
    if term.optional and term.inputs and (not first or term.kind == "op" and first.many) then
        fault.raise(text, term.at, "what may be missing needs a first input, which then takes its place")
    end
    if term.name then
        local is_list = term.many or repeated and not scope.single[term.name]
        declare(scope, term.name, is_list and "values" or "value", term.at)
    end
    for _, attr in ipairs(term.attrs or {}) do
        if attr.variable then declare(scope, attr.variable, "attribute", attr.at) end
    end
    if term.rest then declare(scope, term.rest, "attributes", term.at) end
    declare_dims(scope, term)
end

local function declare_names(scope, names)
    for _, name in ipairs(names) do
        if scope.by_name[name.name] then
            fault.raise(scope.text, name.at, "'%s' is defined twice, or used before it is defined", name.name)
        end
        declare_term(scope, name, name.many and name or nil)
        if name.name ~= "_" then scope.by_name[name.name].defined = true end
    end
end

local function check_top(text, term, is_statement)
    if is_statement and term.name and term.name:find "^%u" and ops.describe(term.name) then
        fault.raise(text, term.at, "%s alone is a variable; for the operator write %s(_...)", term.name, term.name)
    elseif term.many and not (is_statement and term.name) or term.optional and not term.inputs and not term.name then
        fault.raise(text, term.at, "only the inputs of an operator can be absent or repeated")
    end
end

---@return Pattern
local function left_side(text, statements, options)
    local scope = { text = text, options = options, variables = {}, by_name = {}, single = {} }
    walk_all(statements, function(term, repeated)
        if term.name and not repeated then scope.single[term.name] = true end
    end)
    for _, statement in ipairs(statements) do
        for _, term in ipairs(terms_of(statement)) do
            check_top(text, term, not statement.names)
            if term.many and not (scope.by_name[term.name] or {}).defined then check_top(text, term, false) end
            pattern.walk(term, function(inner, repeated) declare_term(scope, inner, repeated) end)
        end
        for _, name in ipairs(statement.names or {}) do
            scope.single[name.name] = not name.many
        end
        declare_names(scope, statement.names or {})
    end
    return assemble(text, statements, scope.variables)
end

---- The right side ----

local function check_use(scope, name, at, allowed, role)
    local kind = scope.kinds[name]
    if scope.is_open and not kind then return end
    if not kind then
        fault.raise(scope.text, at, "'%s' is not in the left side, so nothing gives it a value%s", name,
            #name > 2 and suggest.hint(name, scope.kinds) or "")
    elseif not allowed[kind] then
        fault.raise(scope.text, at, "'%s' stands for %s, which cannot be %s", name, KINDS[kind], role)
    end
end

local function check_built(scope, term, repeated)
    local text = scope.text
    if term.kind == "region" or term.ops and (#term.ops > 1 or term.optional) then
        fault.raise(text, term.at, "the right side must say which one operator to make; a function in Lua can choose")
    elseif term.const or term.dims or term.dtype and term.kind ~= "number" and term.kind ~= "list" then
        fault.raise(text, term.at, "constraints belong on the left side")
    end
    check_form(text, term, repeated, scope.options)
    if term.name and term.name ~= "_" then
        local single = { value = true, attribute = true, size = true, sizes = true, values = repeated }
        check_use(scope, term.name, term.at, term.many and { values = true, sizes = true } or single,
            term.many and "followed by ..." or "an input as it is")
    end
    for _, attr in ipairs(term.attrs or {}) do
        local allowed = { attribute = true, size = true, sizes = true, value = true }
        if attr.variable then check_use(scope, attr.variable, attr.at, allowed, "an attribute") end
    end
    if term.rest then check_use(scope, term.rest, term.at, { attributes = true }, "followed by ...") end
end

local function check_repeats(scope, term)
    if not term.many or scope.is_open then return end
    local has_list
    pattern.walk(term, function(inner)
        has_list = has_list or scope.kinds[inner.name] == "values" or inner.many and scope.kinds[inner.name] == "sizes"
    end)
    if not has_list then fault.raise(scope.text, term.at, "nothing in this is a list, so it cannot be repeated") end
end

local function count_results(side)
    for _, result in ipairs(side.results) do
        if result.many or result.kind == "region" then return nil end
    end
    return #side.results
end

---@param from? Pattern Without it, any name is taken to be bound.
---@return Pattern
local function right_side(text, statements, from, options)
    local scope = { text = text, options = options, kinds = {}, is_open = not from }
    local defined = {}
    for _, variable in ipairs(from and from.variables or {}) do scope.kinds[variable.name] = variable.kind end
    for _, statement in ipairs(statements) do
        walk_all({ statement }, function(term, repeated) check_built(scope, term, repeated) end)
        walk_all({ statement }, function(term) check_repeats(scope, term) end)
        for _, name in ipairs(statement.names or {}) do
            if (name.many or false) ~= (statement.term.many or false) or name.many and #statement.names > 1 then
                fault.raise(text, name.at, "on the right side, ... names what is repeated, as in ys... = Relu(xs)...")
            end
            if name.name ~= "_" then
                defined[#defined + 1] = { name = name.name, kind = name.many and "values" or "value", defined = true }
                scope.kinds[name.name] = defined[#defined].kind
            end
        end
    end
    local side = assemble(text, statements, defined)
    local wanted = from and count_results(from)
    local given = count_results(side)
    if wanted and given and wanted ~= given and not (given == 1 and side.results[1].kind == "op") then
        fault.raise(text, side.results[1].at, "the left side has %s, but the right side has %d",
            format.plural(wanted, "result"), given)
    end
    return side
end

---Reads a pattern, or a rule with its two sides.
---@param text string
---@param options? PatternOptions
---@return Pattern from
---@return Pattern? to Absent without `=>`.
function pattern.parse(text, options)
    text = format.clean(text)
    options = options or {}
    local left, _, right = grammar.parse(text)
    local from = left_side(text, left, options)
    return from, right and right_side(text, right, from, options)
end

---Reads a rule's right side alone.
---@param text string
---@param from? Pattern The left side, which binds its variables.
---@param options? PatternOptions
---@return Pattern
function pattern.parse_replacement(text, from, options)
    text = format.clean(text)
    local statements, arrow = grammar.parse(text)
    if arrow then fault.raise(text, arrow, "this is the right side already") end
    return right_side(text, statements, from, options or {})
end

return pattern
