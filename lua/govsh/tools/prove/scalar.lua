-- One element of a tensor in a proof: a term, and the conditions under which it is defined.

local P = require "govsh.tools.prove.polynomial"
local numbers = require "govsh.tools.prove.numbers"
local terms = require "govsh.tools.prove.terms"
local undecided = require "govsh.tools.prove.undecided"

local scalar = {}

---@alias Needs table<Polynomial, string> Interned truth values, each with its meaning in words.

---@class Scalar Has + - * / and unary -, also with Lua's numbers. Its functions take those too.
---@field term Polynomial
---@field needs? Needs
---@field infinity? integer The sign of an infinite constant, which has no term.
---@operator add(Scalar|number): Scalar
---@operator sub(Scalar|number): Scalar
---@operator mul(Scalar|number): Scalar
---@operator div(Scalar|number): Scalar
---@operator unm: Scalar
local Scalar = {}

---@alias Real Scalar|number

local NONZERO = "no divisor is zero"

---@type fun(term: Polynomial, needs?: Needs): Scalar
local function new(term, needs) return setmetatable({ term = term, needs = needs }, Scalar) end

local function infinity(sign, needs) return setmetatable({ infinity = sign, needs = needs }, Scalar) end

function Scalar.__index(_, key)
    if key == "term" then undecided.raise "it computes with an infinity, which is no real number" end
end

---@param value Real|boolean
---@return Scalar
local function of(value)
    if type(value) == "table" then return value end
    if type(value) == "boolean" then return new(value and P.ONE or P.ZERO) end
    if type(value) ~= "number" or value ~= value then return undecided.raise "NaN is no real number" end
    return math.abs(value) == math.huge and infinity(value > 0 and 1 or -1) or new(numbers.term(value))
end

scalar.of, scalar.new = of, new

local function union(a, b)
    if not a or not b or a == b then return a or b end
    local all = {}
    for need, meaning in pairs(a) do all[need] = meaning end
    for need, meaning in pairs(b) do all[need] = meaning end
    return all
end

local function needing(needs, truth, meaning)
    if P.constant(truth) == 1 then return needs end
    return union(needs, { [P.intern(truth)] = meaning })
end

---@param list Scalar[]
---@return Scalar
function scalar.sum(list)
    local parts, needs = {}, nil
    for index, item in ipairs(list) do
        parts[index] = item.term
        needs = union(needs, item.needs)
    end
    return new(P.sum(parts), needs)
end

function Scalar.__add(a, b)
    a = of(a)
    b = of(b)
    local sign = a.infinity or b.infinity
    local needs = union(a.needs, b.needs)
    return sign and sign == (b.infinity or sign) and infinity(sign, needs) or new(P.add(a.term, b.term), needs)
end

function Scalar.__unm(a) return a.infinity and infinity(-a.infinity, a.needs) or new(P.scale(a.term, -1), a.needs) end

function Scalar.__sub(a, b) return a + -of(b) end

function Scalar.__mul(a, b)
    a = of(a)
    b = of(b)
    if b.infinity then a, b = b, a end
    local needs = union(a.needs, b.needs)
    return a.infinity and P.sign(b.term) == "positive" and infinity(a.infinity, needs)
        or new(P.mul(a.term, b.term), needs)
end

function Scalar.__div(a, b)
    b = of(b)
    if b.term.count == 0 then return new(P.ZERO, needing(nil, P.ZERO, NONZERO)) end
    local inverse, divisors = terms.inverse(b.term)
    local needs = b.needs
    for _, atom in ipairs(divisors) do
        needs = needing(needs, terms.negation(terms.is_zero(atom.polynomial)), NONZERO)
    end
    return a * new(inverse, needs)
end

---@type fun(a: Real, b: Real): Scalar
function scalar.less(a, b)
    a = of(a)
    b = of(b)
    local needs = union(a.needs, b.needs)
    if a.infinity or b.infinity then return new((a.infinity or 0) < (b.infinity or 0) and P.ONE or P.ZERO, needs) end
    return new(terms.is_positive(terms.order(a.term, b.term)), needs)
end

---@type fun(a: Real, b: Real): Scalar
function scalar.equal(a, b)
    a = of(a)
    b = of(b)
    if a.infinity or b.infinity then
        return new(a.infinity == b.infinity and P.ONE or P.ZERO, union(a.needs, b.needs))
    end
    local difference = a - b
    return new(terms.is_zero(difference.term), difference.needs)
end

local function with_branch(needs, condition, branch)
    for need, meaning in pairs(branch.needs or {}) do
        needs = needing(needs, terms.choose(condition, need, P.ONE), meaning)
    end
    return needs
end

---Only the branch that is taken has to be defined.
---@type fun(condition: Scalar, a: Real, b: Real): Scalar
function scalar.choose(condition, a, b)
    local truth, known = condition.term, P.constant(condition.term)
    a = of(a)
    b = of(b)
    if known then return (known == 1 and a or b) + new(P.ZERO, condition.needs) end
    local needs = with_branch(with_branch(condition.needs, truth, a), terms.negation(truth), b)
    return new(terms.choose(truth, a.term, b.term), needs)
end

---@param list Real[]
---@return Scalar
function scalar.max(list)
    local candidates, needs, sign = {}, nil, -1
    for _, item in ipairs(list) do
        local each = of(item)
        needs = union(needs, each.needs)
        sign = math.max(sign, each.infinity or 0)
        candidates[#candidates + 1] = not each.infinity and each.term or nil
    end
    return sign ~= 0 and infinity(sign, needs) or new(terms.max(candidates), needs)
end

---@param list Real[]
---@return Scalar
function scalar.min(list)
    local negated = {}
    for index, item in ipairs(list) do negated[index] = -of(item) end
    return -scalar.max(negated)
end

---@type fun(x: Scalar): Scalar
function scalar.abs(x) return scalar.max { x, -x } end

---@type fun(x: Real, low: Real, high: Real): Scalar
function scalar.clamp(x, low, high) return scalar.min { scalar.max { x, low }, high } end

---@param x Scalar
---@param truth Scalar
---@param meaning string
---@return Scalar x Defined only where `truth` holds.
function scalar.provided(x, truth, meaning) return new(x.term, needing(x.needs, truth.term, meaning)) end

---@type fun(x: Real): Scalar
function scalar.sqrt(x)
    x = of(x)
    return scalar.provided(new(terms.sqrt(x.term), x.needs), 1 - scalar.less(x, 0), "no root is of a negative number")
end

---@type fun(x: Scalar): Scalar
function scalar.exp(x) return new(x.infinity == -1 and P.ZERO or terms.exp(x.term), x.needs) end

---@type fun(x: Scalar): Scalar
function scalar.log(x)
    return scalar.provided(new(terms.log(x.term), x.needs), scalar.less(0, x), "each logarithm is of a positive number")
end

---@type fun(x: Scalar): Scalar
function scalar.floor(x) return new(terms.floor(x.term), x.needs) end

---@type fun(x: Scalar): Scalar
function scalar.round(x) return new(terms.round(x.term), x.needs) end

---@type fun(x: Scalar): Scalar
function scalar.truncate(x)
    return P.is_whole(x.term) and x or scalar.choose(scalar.less(x, 0), -scalar.floor(-x), scalar.floor(x))
end

---@type fun(x: Scalar, traits: DTypeTraits): Scalar
function scalar.wrap(x, traits) return new(terms.wrap(x.term, traits), x.needs) end

---@type fun(op: string, x: Scalar, parity: "odd"|"even"): Scalar
function scalar.symmetric(op, x, parity) return new(terms.symmetric(op, x.term, parity), x.needs) end

---A function of which nothing is known but that equal operands give equal results.
---@param fields table The atom's, with the function's `name`.
---@param ... Scalar
---@return Scalar
function scalar.call(fields, ...)
    local operands, needs = {}, nil
    for index, x in ipairs { ... } do
        operands[index] = x.term
        needs = union(needs, x.needs)
    end
    return new(P.atom("call", operands, fields), needs)
end

return scalar
