-- The syntax of patterns: from text to statements of Terms. What the names mean is for govsh.pattern to check.

local fault = require "govsh.pattern.fault"
local FORMULA_FUNCTIONS = require("govsh.pattern.formula").FUNCTIONS
local lpeg = require "lpeg"
local tensor = require "govsh.core.tensor"

local P, R, S, V, C, Cc, Cg, Cp, Ct, Cmt = lpeg.P, lpeg.R, lpeg.S, lpeg.V, lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cp, lpeg.Ct,
    lpeg.Cmt

local grammar = {}

local MAX_BYTES, MAX_NESTING = 4096, 32
local INFIX = {
    ["+"] = "Add", ["-"] = "Sub", ["*"] = "Mul", ["/"] = "Div",
    ["<"] = "Less", ["<="] = "LessOrEqual", [">"] = "Greater", [">="] = "GreaterOrEqual", ["=="] = "Equal",
    ["!="] = "Equal",
}
---@type table<string, fun(a: number, b: number): number>
grammar.ARITHMETIC = {
    ["+"] = function(a, b) return a + b end, ["-"] = function(a, b) return a - b end,
    ["*"] = function(a, b) return a * b end, ["/"] = function(a, b) return a / b end,
}
local NAMED_NUMBERS = { pi = math.pi, e = math.exp(1) }
local FUNCTIONS = { sqrt = math.sqrt, exp = math.exp, log = math.log }

lpeg.setmaxstack(200 * MAX_NESTING)

local space = S " \t\r\n" ^ 0
local digit, letter = R "09", R("az", "AZ") + "_"
local word = letter * (letter + digit) ^ 0
local name = C(word) * space

local function token(text)
    return P(text) * space
end

local function keyword(text)
    return P(text) * -(letter + digit) * space
end

-- What other languages write at a place where the text cannot go on, and what to write here.
local HABITS = {
    { "^&", "to join conditions, write `and`" }, { "^||", "to join conditions, write `or`" },
    { "^![^=]", "to deny a condition, write `not`" }, { "^~=", "to compare, write !=" },
    { "^where%f[%W]", "a condition follows `if`" }, { "^%^", "for a power, write Pow(x, y)" },
    { "^%.%l", "a value has no fields; write rank(x), shape(x), type(x) or uses(x)" },
}

local function habit_at(text, at)
    for _, habit in ipairs(HABITS) do
        if text:find(habit[1], at) then return "; " .. habit[2] end
    end
    return text:sub(at - 1, at) == "**" and "; for a power, write Pow(x, y)" or ""
end

local function expected(what)
    return P(function(text, at)
        local found = text:match("^[%w_]+", at) or text:match("^[\0-\255][\128-\191]*", at)
        fault.raise(text, at, "expected %s, found %s%s", what, found and "'" .. found .. "'" or "the end",
            habit_at(text, at))
    end)
end

local function flag(field, text)
    return Cg(token(text) * Cc(true), field)
end

local function list_of(item, what, closing)
    local required = item + expected(what)
    local rest = (token "," * required) ^ 0 * (token(closing) + expected(("',' or '%s'"):format(closing)))
    return Ct(token(closing) + required * rest)
end

---The text from `at` to before `stop`, with single spaces and none at its end.
local function excerpt(text, at, stop)
    local part = text:sub(at, text:byte(stop - 1) == 32 and stop - 2 or stop - 1)
    if not part:find "[\t\r\n ]" then return part end
    return (part:gsub("%s+", " "):gsub(" $", ""))
end

---Calls `make(text, at, captures...)` as soon as the pattern matches, and gives the result its place and its text.
local function located(pattern, make)
    return Cmt(Cp() * pattern, function(text, stop, at, ...)
        local item = make(text, at, ...)
        item.text = excerpt(text, at, stop)
        item.at = at
        return true, item
    end)
end

local function as_is(_, _, item)
    return item
end

---- Numbers ----

local mantissa = digit ^ 1 * ("." * -P "." * digit ^ 0) ^ -1 + "." * digit ^ 1
local numeral = C(mantissa * (S "eE" * S "+-" ^ -1 * digit ^ 1) ^ -1) * space

local function exact(digits)
    return { kind = "number", value = tonumber(digits) }
end

local function rounded(digits)
    local decimals, exponent = digits:match "^%d*%.?(%d*)[eE]?(.*)$"
    local tolerance = 0.5 * 10.0 ^ ((tonumber(exponent) or 0) - #decimals)
    return { kind = "number", value = tonumber(digits), approximate = true, tolerance = tolerance }
end

local function negated(number)
    number.value = -number.value
    return number
end

local function calculate(value, sign, operand, ...)
    if not sign then return value + 0.0 end
    return calculate(grammar.ARITHMETIC[sign](value, operand), ...)
end

local function calculated(operand, signs)
    local chain = operand * (C(S(signs)) * space * (operand + expected "a number")) ^ 0
    return Cmt(chain, function(_, _, ...) return true, calculate(...) end)
end

local function named_number(text, _, at, called, argument)
    local value = argument and FUNCTIONS[called] and FUNCTIONS[called](argument)
        or not argument and NAMED_NUMBERS[called]
    if not value then fault.raise(text, at, "a formula knows pi, e, sqrt(), exp() and log(), but not '%s'", called) end
    return true, value
end

local formula = P {
    "factor",
    factor = numeral / function(digits) return tonumber(digits) + 0.0 end + V "bracket"
        + Cmt(Cp() * name * V "bracket" ^ -1, named_number),
    bracket = token "(" * (V "sum" + expected "a number") * (token ")" + expected "')'"),
    signed = token "-" * V "factor" / function(value) return -value end + V "factor",
    sum = calculated(calculated(V "signed", "*/"), "+-"),
}

local function of_formula(text, _, at, value)
    if value ~= value then fault.raise(text, at - 1, "this formula gives no number") end
    return true, { kind = "number", value = value, approximate = true, tolerance = 0 }
end

local function signed(pattern)
    return token "-" * pattern / negated + pattern
end

local infinity = keyword "inf" / function() return { kind = "number", value = math.huge } end
local approximation = token "~"
    * (signed(numeral / rounded + Cmt(Cp() * formula, of_formula)) + expected "a number or a formula")
local number = located(signed(approximation + numeral / exact + infinity), as_is)

---- Formulas on sizes and attributes ----

local quoted = '"' * C((1 - S '"\n') ^ 0) * (token '"' + expected "a closing quote")
local comparator = C(P "<=" + ">=" + "==" + "!=" + S "<>") * space
local reserved = keyword "if" + keyword "and" + keyword "or" + keyword "not" + keyword "in"

local function spelled(text, node, stop)
    node.text = excerpt(text, node.at, stop)
    return node
end

local function call_of(called, ...)
    return { kind = "call", called = called, items = { ... }, at = (...).at }
end

local function fold_calls(text, _, items)
    local node = items[1]
    for index = 2, #items, 3 do
        node = spelled(text, call_of(items[index], node, items[index + 1]), items[index + 2])
    end
    return true, node
end

---`a <= b < c` is both comparisons.
local function fold_comparisons(text, _, items)
    local node, left = nil, items[1]
    for index = 2, #items, 3 do
        local one = spelled(text, call_of(items[index], left, items[index + 1]), items[index + 2])
        node = node and spelled(text, call_of("and", node, one), items[index + 2]) or one
        left = items[index + 1]
    end
    return true, node or left
end

local function calls_of(operand, sign, fold)
    return Cmt(Ct(operand * (sign * (operand + expected "an operand") * Cp()) ^ 0), fold or fold_calls)
end

local function fold_indices(text, _, node, indices)
    for _, index in ipairs(indices) do
        local first, stop = { kind = "number", value = 0 }, { kind = "number", value = math.maxinteger }
        node = index.is_part and call_of("[:]", node, index.first or first, index.stop or stop)
            or call_of("[]", node, index.first or fault.raise(text, index.after - 1, "expected an index"))
        spelled(text, node, index.after)
    end
    return true, node
end

local function make_item(_, _, item, many)
    item.many = many and true or nil
    return item
end

local function formula_grammar(start)
    local single = "=" * -S "=>" * P(function(text, at) fault.raise(text, at - 1, "to compare, write ==") end)
    local function signs(pattern) return C(pattern) * space end
    local function named(pattern) return C(pattern) * -(letter + digit) * space end
    return P {
        start,
        item = located(V "sum" * (C "..." * space) ^ -1, make_item)
            + located(token "...", function() return { kind = "name", name = "_", many = true } end),
        items = located(token "[" * list_of(V "item", "a number or a variable", "]"),
            function(_, _, items) return { kind = "items", items = items } end),
        call = located(name * token "(" * list_of(V "sum", "an operand", ")"),
            function(_, _, called, items) return { kind = "call", called = called, items = items } end),
        atom = number + V "items" + token "(" * (V "any" + expected "a formula") * (token ")" + expected "')'")
            + located(quoted, function(_, _, text) return { kind = "text", value = text } end)
            + -reserved * (V "call" + located(name, function(_, _, text) return { kind = "name", name = text } end)),
        index = Ct(token "[" * Cg(V "sum", "first") ^ -1 * (flag("is_part", ":") * Cg(V "sum", "stop") ^ -1) ^ -1
            * (token "]" + expected "']'") * Cg(Cp(), "after")),
        indexed = Cmt(V "atom" * Ct(V "index" ^ 0), fold_indices),
        signed = V "indexed" + located(token "-" * (V "indexed" + expected "an operand"),
            function(_, _, operand) return call_of("-", { kind = "number", value = 0 }, operand) end),
        sum = calls_of(calls_of(V "signed", signs(P "//" + S "*/%")), signs(S "+-" - "->")),
        comparison = calls_of(V "sum", comparator + named "in" + single, fold_comparisons),
        denial = located(keyword "not" * (V "comparison" + expected "a condition"),
            function(_, _, operand) return call_of("not", operand) end) + V "comparison",
        any = calls_of(calls_of(V "denial", named "and"), named "or"),
    }
end

local guard = keyword "if" * (formula_grammar "any" + expected "a condition")

---@return SizeFormula[]? literals If it is nothing but numbers or strings.
local function literals_of(given)
    for _, item in ipairs(given.kind == "items" and given.items or { given }) do
        if not item.value or item.many then return nil end
    end
    return given.items or { given }
end

---- Attributes and constraints ----

local function make_attr(_, _, attr, given)
    if given.name then return { name = attr, variable = given.name } end
    local literals, values = literals_of(given), {}
    if not literals then return { name = attr, formula = given } end
    for index, item in ipairs(literals) do values[index] = item.value end
    return { name = attr, value = given.value or values, literals = literals }
end

local attr_value = formula_grammar "sum"
local attr = Ct(Cg(Cp(), "at") * Cg(name + Cc "_", "rest") * token "...")
    + located(name * (token ":" * word * space) ^ -1 * (token "=" + expected "'='")
        * (attr_value + expected "a number, a string, a list or a variable"), make_attr)
local attributes = token "<" * list_of(attr, "an attribute", ">")

local function make_dim(text, at, dim)
    if dim.digits then
        dim.size = math.tointeger(tonumber(dim.digits))
        dim.digits = nil
        if not dim.size then fault.raise(text, at, "this size is too large") end
    end
    dim.variable = not dim.size and (dim.variable or "_") or nil
    return dim
end

local dim = located(Ct(Cg(C(digit ^ 1), "digits") * space + Cg(name, "variable") * flag("many", "...") ^ -1
    + flag("many", "...") + token "?"), make_dim)
local computed_dim = #S "+*/%-" * P(function(text, at)
    fault.raise(text, at, "a shape takes no formula; name the size, and compare it after `if`")
end)
local dims = Cg(token "[" * list_of(dim * computed_dim ^ -1, "a size", "]"), "dims")

local function check_dtype(text, _, at, dtype)
    if tensor.dtype(dtype) then return true, dtype end
    local known = { "const" }
    for index = 1, 64 do known[#known + 1] = (tensor.dtype(index) or {}).name end
    fault.raise(text, at, "'%s' is neither const nor an element type%s", dtype,
        require("govsh.base.suggest").hint(dtype, known, "; types have ONNX's names, such as float and int64"))
end

local function make_dtypes(...)
    return { ... }
end

local one_dtype = -keyword "if" * Cmt(Cp() * name, check_dtype)
-- Without brackets, a | that no type follows starts another pattern.
local further_dtype = token "|" * Cmt(name, function(_, _, text) return tensor.dtype(text) ~= nil, text end)
local dtype = Cg((one_dtype * further_dtype ^ 0
    + token "(" * one_dtype * (token "|" * (one_dtype + expected "an element type")) ^ 0
    * (token ")" + expected "'|' or ')'")) / make_dtypes, "dtypes")
-- What follows the colon in `f:elementwise(x)` is no constraint.
local called_class = (word + "(" * (1 - S "()") ^ 0 * ")") * space * ("(" + "<" * word * space * ("..." + "=" * -P "="))
local constraint = token ":" * -called_class
    * ((Cg(keyword "const" * Cc(true), "const") * dtype ^ -1 + dtype) * dims ^ -1 + dims
        + expected "const, an element type or a shape")
local suffixes = Ct((constraint + flag("many", "...") + flag("absent", "?")) ^ 0)

---- Terms ----

local function add_suffixes(text, at, term, given)
    if given.absent and (term.kind == "op" or term.kind == "region") then
        fault.raise(text, at, "for an operator that may be missing, put the ? after its name, as in Cast?(x)")
    end
    given.optional, given.absent = given.absent, nil
    given.dtype = given.dtypes and given.dtypes[1]
    for key, item in pairs(given) do term[key] = item end
    return term
end

local function make_op(text, _, term)
    local attrs = {}
    for _, item in ipairs(term.attrs or {}) do
        if item.rest and term.operator then
            fault.raise(text, item.at, "'%s' stands for the other attributes too, so leave this out", term.operator)
        elseif item.rest and term.rest then
            fault.raise(text, item.at, "only one variable can take the other attributes")
        end
        if item.rest then term.rest = item.rest else attrs[#attrs + 1] = item end
    end
    term.kind, term.attrs, term.ops = "op", attrs, term.ops or {}
    return term
end

local function fold_infix(text, _, items)
    local term = items[1]
    for index = 2, #items, 3 do
        local sign, right, stop = table.unpack(items, index, index + 2)
        local written = excerpt(text, term.at, stop)
        term = { kind = "op", ops = { INFIX[sign] }, infix = sign, inputs = { term, right }, attrs = {}, at = term.at,
            text = written }
        if sign == "!=" then
            term = { kind = "op", ops = { "Not" }, inputs = { term }, attrs = {}, at = term.at, text = written }
        end
    end
    return true, term
end

local wrong_arrow = "->" * P(function(text, at) fault.raise(text, at - 2, "between the sides of a rule, write =>") end)

local function chain_of(operand, signs)
    local further = wrong_arrow + signs * (operand + expected "an operand") * Cp()
    return Cmt(Ct(operand * further ^ 0), fold_infix)
end

local function make_negation(_, _, operand)
    return { kind = "op", ops = { "Neg" }, inputs = { operand }, attrs = {} }
end

local function make_literal(_, _, given)
    local items = given.kind == "items" and literals_of(given)
    return items and { kind = "list", items = items } or { kind = "formula", formula = given }
end

local function is_function(_, _, called)
    return FORMULA_FUNCTIONS[called] ~= nil
end

local function follows_operator(text, at)
    return text:sub(math.max(1, at - 80), at - 1):reverse():find '^%??[%w_]*[%u."]' ~= nil
end

-- A < opens attributes if it touches an operator's name, or if an attribute follows. Otherwise it compares.
local opens_attributes = #P "<" * P(follows_operator)
    + token "<" * (">" + word ^ -1 * space * "..." + word * space * (":" * space * word * space) ^ -1 * "=" * -S "=>")
local opens_call = #(token "?" ^ -1 * ("(" + opens_attributes))

local op_name = C(word * ("." * (letter + digit) ^ 1) ^ 0) * space + quoted
local alternatives = token "(" * op_name * (token "|" * (op_name + expected "an operator")) ^ 1
    * (token ")" + expected "'|' or ')'")
local missing = flag("optional", "?") ^ -1
local inputs = Cg((token "(" + expected "'('") * list_of(V "term", "an input", ")"), "inputs")
local variable = located(-keyword "if" * name * -("." * letter),
    function(_, _, text) return { kind = "variable", name = text } end)
local names = located(variable * suffixes, add_suffixes)

local rules = {
    "text",
    region = Ct(keyword "region" * missing * token "<" * Cg(name + expected "a class, such as elementwise", "class")
        * (token ">" + expected "'>'") * missing * inputs * Cg(Cc "region", "kind")),
    op = located(Ct((Cg(Ct(alternatives), "ops") + Cg(Ct(op_name), "ops") * opens_call
            + Cg(name, "operator") * token ":" * (Cg(name, "class") + Cg(Ct(alternatives), "ops")) * opens_call)
        * missing * Cg(attributes, "attrs") ^ -1 * missing * inputs), make_op),
    list = located(formula_grammar "items" + #(Cmt(name, is_function) * "(") * formula_grammar "indexed", make_literal),
    bracket = token "(" * (V "term" + expected "a pattern") * (token ")" + expected "')'"),
    operand = located((number + V "region" + V "list" + V "op" + variable + V "bracket") * suffixes,
        add_suffixes),
    signed = V "operand" + located(token "-" * (V "operand" + expected "an operand"), make_negation),
    term = chain_of(chain_of(chain_of(V "signed", C(S "*/") * space), C(S "+-") * space), comparator),
    definition = Ct(Cg(Ct(names * (token "," * names) ^ 0), "names") * "=" * -S "=>" * space
        * Cg(V "term" + expected "a pattern", "term")),
    statement = V "definition" + Ct(V "term" * (token "," * (V "term" + expected "a pattern")) ^ 0),
    side = Ct((V "statement" + expected "a pattern") * (token ";" * V "statement") ^ 0 * token ";" ^ -1),
    left = located(V "side", function(_, _, statements) return { statements = statements } end),
    text = Ct(space * Cg(Ct(V "left" * (token "|" * V "left") ^ 0), "lefts") * Cg(guard, "guard") ^ -1
        * (Cg(Cp(), "arrow") * token "=>" * Cg(V "side", "right") * Cg(guard, "late_guard") ^ -1) ^ -1)
        * (-1 + expected "an operator, ';', '=>' or the end"),
}
local parser = P(rules)

local function check_limits(text)
    if #text > MAX_BYTES then fault.raise(text, MAX_BYTES, "a pattern may be at most %d bytes long", MAX_BYTES) end
    local depth = 0
    for at, bracket in text:gsub('"[^"\n]*"', function(inside) return (" "):rep(#inside) end):gmatch "()([][()])" do
        depth = depth + ((bracket == "(" or bracket == "[") and 1 or -1)
        if depth > MAX_NESTING then fault.raise(text, at, "a pattern may nest at most %d deep", MAX_NESTING) end
    end
end

---@alias Statement Definition|Term[]

---@class Syntax
---@field lefts {statements: Statement[], text: string, at: integer}[] The alternatives of the left side.
---@field guard? SizeFormula
---@field arrow? integer Where `=>` is.
---@field right? Statement[]

---@param text string
---@return Syntax
function grammar.parse(text)
    check_limits(text)
    local syntax = parser:match(text)
    if syntax.guard and syntax.late_guard then
        fault.raise(text, syntax.late_guard.at, "a rule has one `if`; join its conditions with `and`")
    end
    syntax.guard = syntax.guard or syntax.late_guard
    return syntax
end

return grammar
