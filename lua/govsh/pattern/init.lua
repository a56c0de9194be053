-- From the text of a pattern or a rule to checked Patterns: what each name stands for, and which values are results.

local fault = require "govsh.pattern.fault"
local format = require "govsh.base.format"
local formula_names = require "govsh.pattern.formula_names"
local grammar = require "govsh.pattern.grammar"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local signature = require "govsh.pattern.signature"
local suggest = require "govsh.base.suggest"

local pattern = {}

local MATCH_FIELDS = { model = true, root = true, outputs = true, nodes = true, regions = true, exclusive = true }
local KINDS = {
    value = "a value", values = "a list of values", attribute = "an attribute", attributes = "the other attributes",
    size = "a size", sizes = "a list of sizes", operator = "an operator",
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
    for _, item in ipairs(term.items or {}) do
        if item.kind == "text" then fault.raise(text, item.at, "expected a number, found a string") end
    end
    if term.kind == "op" and term.ops[1] then signature.check(text, term, options.model) end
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

---In `f:CLASS(x)` the variable also stands for the attributes. A later `f(y)` is the same operator.
local function declare_operator(scope, term)
    local earlier = scope.operators[term.ops[1] or ""]
    if earlier and not term.operator then term.operator, term.ops = term.ops[1], lists.copy(earlier.ops) end
    if not term.operator then return end
    if term.rest and term.rest ~= term.operator or term.optional then
        fault.raise(scope.text, term.at, "a variable for an operator takes neither attrs... nor ?")
    end
    if term.class then term.ops = signature.of_class(scope.text, term) end
    declare(scope, term.operator, "operator", term.at)
    term.rest = term.operator
    scope.operators[term.operator] = term.operator ~= "_" and term or nil
end

---@param holder Term|AttrTerm
local function note_formula(scope, holder, kind)
    holder.hidden = "#" .. #scope.checks + 1
    table.insert(scope.checks,
        { hidden = holder.hidden, kind = kind, formula = holder.formula, optional = holder.optional })
end

---A name in a list is the attribute or the size of that name if there is one, and otherwise gets the item.
local function declare_items(scope, items)
    local open = false
    for _, item in ipairs(items) do
        if item.many and open then fault.raise(scope.text, item.at, "a list on the left side can have only one ...") end
        open = open or item.many
        local known = scope.by_name[item.name]
        if item.name and not (known and known.kind == "attribute") then
            declare(scope, item.name, item.many and "sizes" or "size", item.at)
            item.binds = item.name ~= "_"
        end
    end
end

local function check_formulas(scope, guard)
    local kinds = {}
    for _, check in ipairs(scope.checks) do
        if check.formula.kind == "items" then declare_items(scope, check.formula.items) end
    end
    for _, variable in ipairs(scope.variables) do kinds[variable.name] = variable.kind end
    for _, check in ipairs(scope.checks) do formula_names.check(scope.text, check.formula, kinds, true) end
    if not guard then return end
    formula_names.check(scope.text, guard, kinds)
    formula_names.check_guard(scope.text, guard)
end

local function declare_term(scope, term, repeated)
    local text = scope.text
    local first = term.inputs and term.inputs[1]
    if term.kind == "op" then declare_operator(scope, term) end
    if term.formula then note_formula(scope, term, repeated and "values" or "value") end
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
        if attr.formula then note_formula(scope, attr, "attribute") end
    end
    if term.rest and not term.operator then declare(scope, term.rest, "attributes", term.at) end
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

---Siblings share the variables that also stand outside them, or else their first.
---@return Term? siblings The operator with `...` that is the pattern's result.
local function find_siblings(scope, statements)
    local last = statements[#statements]
    local term = terms_of(last)[1]
    if not (term.many and term.kind == "op" and not term.optional and #terms_of(last) == 1) then return nil end
    if last.names and not (#last.names == 1 and last.names[1].many) then
        fault.raise(scope.text, last.names[1].at, "siblings are a list, as in ys... = MatMul(x, ws)...")
    end
    local first, shares
    pattern.walk(term, function(inner)
        first = first or inner.name ~= "_" and inner.name or nil
        shares = shares or inner.name ~= "_" and scope.single[inner.name]
    end)
    if not first then fault.raise(scope.text, term.at, "siblings must share a variable, as x in MatMul(x, ws)...") end
    if not shares then scope.single[first] = true end
    return term
end

---@return Pattern
local function left_side(text, statements, guard, options)
    local scope = { text = text, options = options, variables = {}, by_name = {}, single = {}, operators = {},
        checks = {} }
    walk_all(statements, function(term, repeated)
        if term.name and not repeated then scope.single[term.name] = true end
    end)
    for _, statement in ipairs(statements) do
        for _, name in ipairs(statement.names or {}) do scope.single[name.name] = not name.many end
    end
    local siblings = find_siblings(scope, statements)
    for _, statement in ipairs(statements) do
        for _, term in ipairs(terms_of(statement)) do
            if term ~= siblings then check_top(text, term, not statement.names) end
            if term.many and term ~= siblings and not (scope.by_name[term.name] or {}).defined then
                check_top(text, term, false)
            end
            pattern.walk(term, function(inner, repeated) declare_term(scope, inner, repeated) end)
        end
        declare_names(scope, statement.names or {})
    end
    check_formulas(scope, guard)
    local side = assemble(text, statements, scope.variables)
    if siblings and #side.results > 1 then
        fault.raise(text, siblings.at, "siblings must be the only result of their pattern")
    end
    side.checks, side.guard = scope.checks, guard
    return side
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
    local called = term.ops and term.ops[1] or ""
    if scope.kinds[called] == "operator" and #term.ops == 1 and not term.rest then
        term.copied, term.ops = called, {}
    elseif term.copied then
        check_use(scope, term.copied, term.at, { operator = true }, "called")
    end
    if term.kind == "region" or term.operator or term.ops and (#term.ops > 1 or term.optional) then
        fault.raise(text, term.at, "the right side must say which one operator to make; a function in Lua can choose")
    elseif term.const or term.dims or term.dtype and (term.name or term.inputs or term.dtypes[2]) then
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
        if attr.formula then formula_names.check(text, attr.formula, not scope.is_open and scope.kinds or nil) end
    end
    if term.formula then formula_names.check(text, term.formula, not scope.is_open and scope.kinds or nil) end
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
---@return {from: Pattern, to: Pattern?}[] alternatives One for each side of a `|`. Without `=>` they have no `to`.
function pattern.parse_all(text, options)
    text = format.clean(text)
    options = options or {}
    local syntax, alternatives = grammar.parse(text), {}
    for index, left in ipairs(syntax.lefts) do
        local from = left_side(text, left.statements, syntax.guard, options)
        from.alone = left.text .. (syntax.guard and " if " .. syntax.guard.text or "")
        alternatives[index] = { from = from, to = syntax.right and right_side(text, syntax.right, from, options) }
    end
    return alternatives
end

---@param text string
---@param options? PatternOptions
---@return Pattern from Its first alternative.
---@return Pattern? to
function pattern.parse(text, options)
    local first = pattern.parse_all(text, options)[1]
    return first.from, first.to
end

---Reads a rule's right side alone.
---@param text string
---@param from? Pattern The left side, which binds its variables.
---@param options? PatternOptions
---@return Pattern
function pattern.parse_replacement(text, from, options)
    text = format.clean(text)
    local syntax = grammar.parse(text)
    if syntax.arrow then fault.raise(text, syntax.arrow, "this is the right side already") end
    if syntax.guard then fault.raise(text, syntax.guard.at, "a condition belongs after the pattern in `from`") end
    if syntax.lefts[2] then fault.raise(text, syntax.lefts[2].at, "only the left side can have alternatives") end
    return right_side(text, syntax.lefts[1].statements, from, options or {})
end

return pattern
