-- The normal form of terms: sums of products of atoms, with exact rational coefficients. Truth values are 0 and 1.

local undecided = require "govsh.tools.prove.undecided"

local polynomial = {}

---@class Atom What is no sum or product. Equal atoms are one table.
---@field id integer
---@field kind string "symbol", "number", "sum" (only as a divisor), "positive", "zero", "max", "sqrt", "exp", "log",
---"floor", "round", "wrap" or "call".
---@field operands Polynomial[]
---@field name? string Of a symbol, of the function in a call, or of the type that an integer wraps around in.
---@field traits? DTypeTraits Of a symbol or a wrap.
---@field number? number
---@field frame? table Of a sum along axes of any length: those axes, along which it is constant.
---@field is_truth? boolean
---@field is_whole? boolean
---@field sign? "positive"|"nonnegative"
---@field polynomial Polynomial The atom alone.

---@class Monomial Equal ones are one table.
---@field id integer
---@field atoms Atom[] By id.
---@field powers table<Atom, integer>
---@field products table<Monomial, Polynomial>

---@class Polynomial Never changed once made.
---@field terms table<Monomial, integer> Numerators.
---@field denominator integer
---@field count integer
---@field id? integer Of an interned one.
---@field monomials? Monomial[] Of an interned one, by id.

local MOST_PRODUCTS, LARGEST = 400000, 2.0 ^ 62
local UNIT = { id = 0, atoms = {}, powers = {}, products = {} }

local atoms = {}
local monomials = {}
local interned = {}
local last_id = 0
local products = 0

---Forgets every term, and grants a new budget of work.
function polynomial.reset()
    atoms = {}
    monomials = {}
    interned = {}
    products = 0
end

local function next_id()
    last_id = last_id + 1
    return last_id
end

local function by_id(a, b) return a.id < b.id end

local function gcd(a, b)
    while b ~= 0 do a, b = b, a % b end
    return math.abs(a)
end

local function checked(a, b, addend)
    local estimate = (a + 0.0) * b
    if math.abs(estimate) + math.abs(addend) > LARGEST then undecided.raise "its coefficients grow too large" end
    return a * b + addend
end

local function reduced(terms, denominator)
    local common, count = denominator, 0
    for monomial, numerator in pairs(terms) do
        if numerator == 0 then terms[monomial] = nil else count = count + 1 end
        if common ~= 1 then common = gcd(common, numerator) end
    end
    if common ~= 1 then
        for monomial, numerator in pairs(terms) do terms[monomial] = numerator // common end
    end
    return { terms = terms, denominator = denominator // common, count = count }
end

---@param numerator integer
---@param denominator? integer Positive.
---@return Polynomial
function polynomial.rational(numerator, denominator)
    return reduced({ [UNIT] = numerator }, denominator or 1)
end

local ZERO, ONE = polynomial.rational(0), polynomial.rational(1)
polynomial.ZERO, polynomial.ONE = ZERO, ONE

---@param p Polynomial
---@return integer? numerator If it is a rational number.
---@return integer denominator
function polynomial.constant(p)
    return p.count == 0 and 0 or p.count == 1 and p.terms[UNIT] or nil, p.denominator
end

---@param p Polynomial
---@return Atom? atom If that is all of it.
function polynomial.lone_atom(p)
    local monomial, numerator = next(p.terms)
    if not monomial or p.count > 1 or numerator ~= 1 or p.denominator ~= 1 or #monomial.atoms ~= 1 then return nil end
    return monomial.powers[monomial.atoms[1]] == 1 and monomial.atoms[1] or nil
end

---@param parts Polynomial[]
---@param weights? integer[] A factor for each part.
---@param divisor? integer
---@return Polynomial
function polynomial.sum(parts, weights, divisor)
    local terms, denominator = {}, 1
    for _, part in ipairs(parts) do
        local own = part.denominator
        if own ~= 1 then denominator = checked(denominator // gcd(denominator, own), own, 0) end
    end
    for index, part in ipairs(parts) do
        local weight = checked(denominator // part.denominator, weights and weights[index] or 1, 0)
        for monomial, numerator in pairs(part.terms) do
            terms[monomial] = checked(numerator, weight, terms[monomial] or 0)
        end
    end
    return reduced(terms, checked(denominator, divisor or 1, 0))
end

local DIFFERENCE = { 1, -1 }

---@type fun(a: Polynomial, b: Polynomial): Polynomial
function polynomial.add(a, b) return a.count == 0 and b or b.count == 0 and a or polynomial.sum { a, b } end

---@type fun(a: Polynomial, b: Polynomial): Polynomial
function polynomial.sub(a, b) return polynomial.sum({ a, b }, DIFFERENCE) end

---@type fun(p: Polynomial, numerator: integer, denominator?: integer): Polynomial
function polynomial.scale(p, numerator, denominator) return polynomial.sum({ p }, { numerator }, denominator) end

---@param p Polynomial
---@return Polynomial same The one table that stands for all that equal it.
function polynomial.intern(p)
    local sorted, words = p.monomials, { p.denominator }
    if p.id and interned[p] then return p end
    if not sorted then
        sorted = {}
        for monomial in pairs(p.terms) do sorted[#sorted + 1] = monomial end
        table.sort(sorted, by_id)
    end
    for index, monomial in ipairs(sorted) do
        words[2 * index] = monomial.id
        words[2 * index + 1] = p.terms[monomial]
    end
    local key = table.concat(words, " ")
    if not interned[key] then
        interned[key] = p
        interned[p] = true
        p.id = next_id()
        p.monomials = sorted
    end
    return interned[key]
end

local function plain_monomial(powers)
    local sorted, words = {}, {}
    for atom in pairs(powers) do sorted[#sorted + 1] = atom end
    if #sorted == 0 then return ONE end
    table.sort(sorted, by_id)
    for index, atom in ipairs(sorted) do
        words[2 * index - 1] = atom.id
        words[2 * index] = powers[atom]
    end
    local key = table.concat(words, " ")
    monomials[key] = monomials[key] or { id = next_id(), atoms = sorted, powers = powers, products = {} }
    return { terms = { [monomials[key]] = 1 }, denominator = 1, count = 1 }
end

---@param kind string
---@param operands Polynomial[] Interned in place.
---@param fields? table Further fields of the atom, which its kind, name and operands must determine.
---@return Polynomial
function polynomial.atom(kind, operands, fields)
    local atom = fields or {}
    local words = { kind, atom.name or "" } ---@type (string|integer)[]
    for index, operand in ipairs(operands) do operands[index] = polynomial.intern(operand) end
    if kind == "max" then table.sort(operands, by_id) end
    for index, operand in ipairs(operands) do words[index + 2] = operand.id end
    local key = table.concat(words, " ")
    if not atoms[key] then
        atoms[key] = atom
        atom.id = next_id()
        atom.kind = kind
        atom.operands = operands
        atom.polynomial = plain_monomial { [atom] = 1 }
    end
    return atoms[key].polynomial
end

---@param p Polynomial
---@return Polynomial
function polynomial.exp(p)
    return p.count == 0 and ONE or polynomial.atom("exp", { p }, { sign = "positive" })
end

---What an atom's power is, if it is more simply written without that power.
local function expansion(atom, power)
    local kind, operand = atom.kind, atom.operands[1]
    if kind == "sum" and power > 0 then return 0, polynomial.power(operand, power) end
    if kind == "sqrt" and power > 1 then return power % 2, polynomial.power(operand, power // 2) end
    local radicand = kind == "sqrt" and power < 0 and polynomial.constant(operand)
    if radicand then return power % 2, polynomial.power(polynomial.rational(1, radicand), -(power // 2)) end
    return atom.is_truth and (power > 0 and 1 or 0) or power
end

---@param powers table<Atom, integer>
---@return Polynomial product
function polynomial.product(powers)
    local kept = {}
    local factors = {}
    local exponents = {}
    local multiples = {}
    for atom, power in pairs(powers) do
        if atom.kind == "exp" then
            multiples[#exponents + 1] = power
            exponents[#exponents + 1] = atom.operands[1]
        else
            local rest, factor = expansion(atom, power)
            kept[atom] = rest ~= 0 and rest or nil
            factors[#factors + 1] = factor
        end
    end
    local exponential = exponents[1] and polynomial.lone_atom(polynomial.exp(polynomial.sum(exponents, multiples)))
    if exponential then kept[exponential] = 1 end
    local product = plain_monomial(kept)
    for _, factor in ipairs(factors) do product = polynomial.mul(product, factor) end
    return product
end

local function times(a, b)
    if a.id > b.id then a, b = b, a end
    if a == UNIT and b == UNIT then return ONE end
    if not b.products[a] then
        local powers = {}
        for atom, power in pairs(a.powers) do powers[atom] = power end
        for atom, power in pairs(b.powers) do powers[atom] = (powers[atom] or 0) + power end
        b.products[a] = polynomial.product(powers)
    end
    return b.products[a]
end

---@param a Polynomial
---@param b Polynomial
---@return Polynomial
function polynomial.mul(a, b)
    if a == ONE or b == ONE then return a == ONE and b or a end
    products = products + a.count * b.count
    if products > MOST_PRODUCTS then undecided.raise "its terms grow too large" end
    local parts, weights = {}, {}
    for left, first in pairs(a.terms) do
        for right, second in pairs(b.terms) do
            parts[#parts + 1] = times(left, right)
            weights[#parts] = checked(first, second, 0)
        end
    end
    return polynomial.sum(parts, weights, checked(a.denominator, b.denominator, 0))
end

---@param p Polynomial
---@param power integer Not negative.
---@return Polynomial
function polynomial.power(p, power)
    local result = ONE
    for _ = 1, power do result = polynomial.mul(result, p) end
    return result
end

---@param p Polynomial Not zero.
---@return Polynomial primitive With whole coefficients that have no common factor, the first of them positive.
---@return integer numerator Of the factor that makes `p` of it.
---@return integer denominator
function polynomial.primitive(p)
    local common, first, terms = 0, nil, {}
    for monomial, numerator in pairs(p.terms) do
        common = gcd(common, numerator)
        first = first and first.id < monomial.id and first or monomial
    end
    common = p.terms[first] < 0 and -common or common
    for monomial, numerator in pairs(p.terms) do terms[monomial] = numerator // common end
    return { terms = terms, denominator = 1, count = p.count }, common, p.denominator
end

---@param p Polynomial
---@return "positive"|"nonnegative"|nil sign As far as its form shows, wherever it is defined.
function polynomial.sign(p)
    local sign = "nonnegative"
    for monomial, numerator in pairs(p.terms) do
        if numerator < 0 then return nil end
        local is_positive = true
        for atom, power in pairs(monomial.powers) do
            if not atom.sign and power % 2 == 1 then return nil end
            is_positive = is_positive and atom.sign == "positive"
        end
        sign = is_positive and "positive" or sign
    end
    return sign
end

---@param p Polynomial
---@return boolean
function polynomial.is_whole(p)
    for monomial in pairs(p.terms) do
        for atom, power in pairs(monomial.powers) do
            if power < 0 or not atom.is_whole then return false end
        end
    end
    return p.denominator == 1
end

---@param p Polynomial
---@param replacement fun(atom: Atom): Polynomial? For factors with a positive power, but not inside atoms.
---@return Polynomial
function polynomial.substitute(p, replacement)
    local parts, weights = {}, {}
    for monomial, numerator in pairs(p.terms) do
        local kept, product = {}, ONE
        for atom, power in pairs(monomial.powers) do
            local other = power > 0 and replacement(atom)
            if other then product = polynomial.mul(product, polynomial.power(other, power)) else kept[atom] = power end
        end
        weights[#parts + 1] = numerator
        parts[#parts + 1] = polynomial.mul(product, plain_monomial(kept))
    end
    return polynomial.sum(parts, weights, p.denominator)
end

---@param p Polynomial
---@param is_nonzero fun(atom: Atom): boolean
---@return boolean vanishes Whether it is zero once such divisors are multiplied away.
function polynomial.vanishes(p, is_nonzero)
    while p.count > 0 do
        local divisor
        for monomial in pairs(p.terms) do
            for atom, power in pairs(monomial.powers) do
                if power < 0 and (not divisor or atom.id > divisor.id) and is_nonzero(atom) then divisor = atom end
            end
        end
        if not divisor then return false end
        p = polynomial.mul(p, divisor.polynomial)
    end
    return true
end

return polynomial
