-- The syntax of patterns: from text to statements of Terms. What the names mean is for govsh.pattern to check.

local fault = require "govsh.pattern.fault"
local lpeg = require "lpeg"
local tensor = require "govsh.core.tensor"

local P, R, S, V, C, Cc, Cg, Cp, Ct, Cmt = lpeg.P, lpeg.R, lpeg.S, lpeg.V, lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cp, lpeg.Ct,
    lpeg.Cmt

local grammar = {}

local MAX_BYTES, MAX_NESTING = 4096, 32
local INFIX = { ["+"] = "Add", ["-"] = "Sub", ["*"] = "Mul", ["/"] = "Div" }
---@type table<string, fun(a: number, b: number): number>
grammar.ARITHMETIC = {
    ["+"] = function(a, b) return a + b end, ["-"] = function(a, b) return a - b end,
    ["*"] = function(a, b) return a * b end, ["/"] = function(a, b) return a / b end,
}
local NAMED_NUMBERS = { pi = math.pi, e = math.exp(1) }
local FUNCTIONS = { sqrt = math.sqrt, exp = math.exp, log = math.log }

lpeg.setmaxstack(100 * MAX_NESTING)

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

local function expected(what)
    return P(function(text, at)
        local found = text:match("^[%w_]+", at) or text:match("^[\0-\255][\128-\191]*", at)
        fault.raise(text, at, "expected %s, found %s", what, found and "'" .. found .. "'" or "the end")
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

---Calls `make(text, at, captures...)` as soon as the pattern matches, and gives the result its place and its text.
local function located(pattern, make)
    return Cmt(Cp() * pattern, function(text, stop, at, ...)
        local item = make(text, at, ...)
        item.text = text:sub(at, stop - 1):gsub("%s+", " "):gsub(" $", "")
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

---- Attributes and constraints ----

local quoted = '"' * C((1 - S '"\n') ^ 0) * (token '"' + expected "a closing quote")
local text_literal = quoted / function(text) return { value = text } end

local function make_attr(_, _, attr, given)
    if type(given) == "string" then return { name = attr, variable = given } end
    local values = {}
    for index, item in ipairs(given) do values[index] = item.value end
    return { name = attr, value = given.value or values, literals = given.value and { given } or given }
end

local attr_value = number + text_literal + name
    + token "[" * list_of(number + text_literal, "a number or a string", "]")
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
local dims = Cg(token "[" * list_of(dim, "a size", "]"), "dims")

local function check_dtype(text, _, at, dtype)
    if tensor.dtype(dtype) then return true, dtype end
    local known = { "const" }
    for index = 1, 64 do known[#known + 1] = (tensor.dtype(index) or {}).name end
    fault.raise(text, at, "'%s' is neither const nor an element type%s", dtype,
        require("govsh.base.suggest").hint(dtype, known))
end

local dtype = Cg(Cmt(Cp() * name, check_dtype), "dtype")
local constraint = token ":" * ((Cg(keyword "const" * Cc(true), "const") * dtype ^ -1 + dtype) * dims ^ -1 + dims
    + expected "const, an element type or a shape")
local suffixes = Ct((constraint + flag("many", "...") + flag("absent", "?")) ^ 0)

---- Terms ----

local function add_suffixes(text, at, term, given)
    if given.absent and (term.kind == "op" or term.kind == "region") then
        fault.raise(text, at, "for an operator that may be missing, put the ? after its name, as in Cast?(x)")
    end
    given.optional, given.absent = given.absent, nil
    for key, item in pairs(given) do term[key] = item end
    return term
end

local function make_op(text, _, term)
    local attrs = {}
    for _, item in ipairs(term.attrs or {}) do
        if item.rest and term.rest then
            fault.raise(text, item.at, "only one variable can take the other attributes")
        end
        if item.rest then term.rest = item.rest else attrs[#attrs + 1] = item end
    end
    term.kind, term.attrs = "op", attrs
    return term
end

local function fold_infix(text, _, items)
    local term = items[1]
    for index = 2, #items, 3 do
        local sign, right, stop = table.unpack(items, index, index + 2)
        local written = text:sub(term.at, stop - 1):gsub("%s+", " "):gsub(" $", "")
        term = { kind = "op", ops = { INFIX[sign] }, infix = sign, inputs = { term, right }, attrs = {}, at = term.at,
            text = written }
    end
    return true, term
end

local wrong_arrow = "->" * P(function(text, at) fault.raise(text, at - 2, "between the sides of a rule, write =>") end)

local function chain_of(operand, signs)
    local further = wrong_arrow + C(S(signs)) * space * (operand + expected "an operand") * Cp()
    return Cmt(Ct(operand * further ^ 0), fold_infix)
end

local function make_negation(_, _, operand)
    return { kind = "op", ops = { "Neg" }, inputs = { operand }, attrs = {} }
end

local op_name = C(word * ("." * (letter + digit) ^ 1) ^ 0) * space + quoted
local alternatives = token "(" * op_name * (token "|" * (op_name + expected "an operator")) ^ 1
    * (token ")" + expected "'|' or ')'")
local missing = flag("optional", "?") ^ -1
local inputs = Cg((token "(" + expected "'('") * list_of(V "term", "an input", ")"), "inputs")
local variable = located(name * -("." * letter), function(_, _, text) return { kind = "variable", name = text } end)
local names = located(variable * suffixes, add_suffixes)

local rules = {
    "text",
    region = Ct(keyword "region" * missing * token "<" * Cg(name + expected "a class, such as elementwise", "class")
        * (token ">" + expected "'>'") * missing * inputs * Cg(Cc "region", "kind")),
    op = located(Ct((Cg(Ct(alternatives), "ops") + Cg(Ct(op_name), "ops") * #(token "?" ^ -1 * S "<("))
        * missing * Cg(attributes, "attrs") ^ -1 * missing * inputs), make_op),
    list = Ct(token "[" * Cg(list_of(number, "a number", "]"), "items") * Cg(Cc "list", "kind")),
    bracket = token "(" * (V "term" + expected "a pattern") * (token ")" + expected "')'"),
    operand = located((number + V "region" + V "op" + variable + V "list" + V "bracket") * suffixes, add_suffixes),
    signed = V "operand" + located(token "-" * (V "operand" + expected "an operand"), make_negation),
    term = chain_of(chain_of(V "signed", "*/"), "+-"),
    definition = Ct(Cg(Ct(names * (token "," * names) ^ 0), "names") * "=" * -P ">" * space
        * Cg(V "term" + expected "a pattern", "term")),
    statement = V "definition" + Ct(V "term" * (token "," * (V "term" + expected "a pattern")) ^ 0),
    side = Ct((V "statement" + expected "a pattern") * (token ";" * V "statement") ^ 0 * token ";" ^ -1),
    text = space * V "side" * (Cp() * token "=>" * V "side") ^ -1 * (-1 + expected "an operator, ';', '=>' or the end"),
}
local parser = P(rules)

local function check_limits(text)
    if #text > MAX_BYTES then fault.raise(text, MAX_BYTES, "a pattern may be at most %d bytes long", MAX_BYTES) end
    local depth = 0
    for at, bracket in text:gsub('"[^"\n]*"', function(inside) return (" "):rep(#inside) end):gmatch "()([()])" do
        depth = depth + (bracket == "(" and 1 or -1)
        if depth > MAX_NESTING then fault.raise(text, at, "a pattern may nest at most %d deep", MAX_NESTING) end
    end
end

---@alias Statement Definition|Term[]

---@param text string
---@return Statement[] left
---@return integer? arrow Where `=>` is.
---@return Statement[]? right
function grammar.parse(text)
    check_limits(text)
    return parser:match(text)
end

return grammar
