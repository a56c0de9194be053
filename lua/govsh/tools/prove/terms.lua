-- The functions beyond sums and products, each simplified as far as its operands' forms allow.

local P = require "govsh.tools.prove.polynomial"

local terms = {}

local ZERO, ONE = P.ZERO, P.ONE
local LARGEST_FACTORED = 1 << 20

local function negated(p) return P.scale(p, -1) end

---@type fun(truth: Polynomial): Polynomial
function terms.negation(truth) return P.sub(ONE, truth) end

---@type fun(condition: Polynomial, a: Polynomial, b: Polynomial): Polynomial
function terms.choose(condition, a, b) return P.add(P.mul(condition, P.sub(a, b)), b) end

local function truth(kind, p)
    return P.atom(kind, { p }, { is_truth = true, is_whole = true, sign = "nonnegative" })
end

---@param p Polynomial
---@return Polynomial
function terms.is_positive(p)
    if P.sign(p) == "positive" then return ONE end
    if P.sign(negated(p)) then return ZERO end
    local primitive, factor = P.primitive(p)
    return truth("positive", factor < 0 and negated(primitive) or primitive)
end

---@param p Polynomial
---@return Polynomial
function terms.is_zero(p)
    if p.count == 0 then return ONE end
    local primitive = P.primitive(p)
    local atom = P.lone_atom(primitive)
    if P.sign(primitive) == "positive" then return ZERO end
    if atom and atom.kind == "sum" then return terms.is_zero(atom.operands[1]) end
    return atom and atom.is_truth and terms.negation(primitive) or truth("zero", primitive)
end

---@param p Polynomial Not zero.
---@return Polynomial inverse
---@return Atom[] divisors What must not be zero.
function terms.inverse(p)
    local primitive, numerator, denominator = P.primitive(p)
    if p.count > 1 then primitive = P.atom("sum", { primitive }, { sign = P.sign(primitive) }) end
    local monomial, powers = assert(next(primitive.terms)), {}
    for atom, power in pairs(monomial.powers) do powers[atom] = -power end
    return P.scale(P.product(powers), numerator < 0 and -denominator or denominator, math.abs(numerator)),
        monomial.atoms
end

---`p` less a square that takes an atom out of it, if `p` is a parabola in that atom and opens upward.
local function without_square(p, atom)
    local by_power = { [0] = {}, {}, {} }
    for monomial, numerator in pairs(p.terms) do
        local parts = by_power[monomial.powers[atom] or 0]
        local rest = {}
        if not parts then return nil end
        for other, power in pairs(monomial.powers) do rest[other] = other ~= atom and power or nil end
        parts[#parts + 1] = P.scale(P.product(rest), numerator, p.denominator)
    end
    local slope, numerator, denominator = P.sum(by_power[1]), P.constant(P.sum(by_power[2]))
    if not numerator or numerator <= 0 then return nil end
    return P.sub(P.sum(by_power[0]), P.scale(P.mul(slope, slope), denominator, 4 * numerator))
end

---Completing squares shows it of a variance, for one.
local function is_nonnegative(p)
    while p and not P.sign(p) do
        local last
        for monomial in pairs(p.terms) do
            local atom = monomial.atoms[#monomial.atoms]
            last = atom and (not last or atom.id > last.id) and atom or last
        end
        p = last and without_square(p, last)
    end
    return p ~= nil
end

local function gather_candidates(list, candidates, seen)
    for _, p in ipairs(list) do
        local atom = P.lone_atom(p)
        if atom and atom.kind == "max" then
            gather_candidates(atom.operands, candidates, seen)
        elseif not seen[P.intern(p)] then
            seen[P.intern(p)] = true
            candidates[#candidates + 1] = p
        end
    end
    return candidates
end

---@param list Polynomial[] At least one.
---@return Polynomial
function terms.max(list)
    local kept, bound = {}, nil
    for _, p in ipairs(gather_candidates(list, {}, {})) do
        if not P.constant(p) then kept[#kept + 1] = p elseif not bound or P.sign(P.sub(p, bound)) then bound = p end
    end
    local fields = { is_whole = not bound or P.is_whole(bound), sign = bound and P.sign(bound) }
    for _, p in ipairs(kept) do
        fields.is_whole = fields.is_whole and P.is_whole(p)
        fields.sign = fields.sign == "positive" and "positive" or P.sign(p) or fields.sign
        if bound and is_nonnegative(P.sub(p, bound)) then bound = nil end
    end
    if #kept == 2 and P.add(kept[1], kept[2]).count == 0 then
        fields.sign = fields.sign or "nonnegative"
        if not bound and (P.sign(kept[1]) or P.sign(kept[2])) then return P.sign(kept[1]) and kept[1] or kept[2] end
    end
    kept[#kept + 1] = bound
    return #kept == 1 and kept[1] or P.atom("max", kept, fields)
end

---@param p Polynomial
---@return Polynomial
function terms.sqrt(p)
    local numerator, denominator = P.constant(p)
    if numerator == 0 then return ZERO end
    if not numerator or numerator < 0 or numerator > LARGEST_FACTORED // denominator then
        local is_plain = numerator and (numerator < 0 or denominator > 1)
        -- A constant radicand is taken to be whole and positive, so any other hides in an atom.
        local radicand = is_plain and P.atom("max", { p }, { sign = P.sign(p) }) or p
        return P.atom("sqrt", { radicand }, { sign = P.sign(p) or "nonnegative" })
    end
    local inside, outside = numerator * denominator, 1
    for factor = 2, math.floor(math.sqrt(inside)) do
        while inside % (factor * factor) == 0 do inside, outside = inside // (factor * factor), outside * factor end
    end
    local root = inside == 1 and ONE or P.atom("sqrt", { P.rational(inside) }, { sign = "positive" })
    return P.scale(root, outside, denominator)
end

---@param p Polynomial
---@return Polynomial
function terms.exp(p)
    local atom = P.lone_atom(p)
    return atom and atom.kind == "log" and atom.operands[1] or P.exp(p)
end

---The first exponent among the terms, in an order that adding the same to all of them keeps.
local function first_exponent(p)
    local first
    for monomial in pairs(p.terms) do
        local own = ZERO
        for _, atom in ipairs(monomial.atoms) do own = atom.kind == "exp" and atom.operands[1] or own end
        local ahead = first and P.sub(own, first)
        first = (not ahead or ahead.count > 0 and select(2, P.primitive(ahead)) < 0) and own or first
    end
    return first or ZERO
end

---@param a Polynomial
---@param b Polynomial
---@return Polynomial difference With the sign of b - a. Of two powers with one positive factor, it is their exponents'.
function terms.order(a, b)
    if a.count == 1 and b.count == 1 and P.sign(a) == "positive" then
        local gap = P.sub(first_exponent(b), first_exponent(a))
        if gap.count > 0 and P.sub(P.mul(a, P.exp(gap)), b).count == 0 then return gap end
    end
    return P.sub(b, a)
end

---A common exponential is taken out, so that a sum of powers has one logarithm however it was shifted.
---@param p Polynomial
---@return Polynomial
function terms.log(p)
    local exponent = first_exponent(p)
    local rest = P.mul(p, P.exp(negated(exponent)))
    return P.sub(rest, ONE).count == 0 and exponent or P.add(exponent, P.atom("log", { rest }))
end

---@param p Polynomial
---@return Polynomial
function terms.floor(p)
    local numerator, denominator = P.constant(p)
    if numerator then return P.rational(numerator // denominator) end
    return P.is_whole(p) and p or P.atom("floor", { p }, { is_whole = true })
end

---@param p Polynomial
---@return Polynomial nearest The even one of two.
function terms.round(p)
    if P.is_whole(p) then return p end
    local primitive, numerator, denominator = P.primitive(p)
    local atom, rounded = P.lone_atom(primitive), {}
    if not atom or atom.kind ~= "max" or numerator < 0 then return P.atom("round", { p }, { is_whole = true }) end
    -- Rounding keeps the order.
    for index, operand in ipairs(atom.operands) do
        rounded[index] = terms.round(P.scale(operand, numerator, denominator))
    end
    return terms.max(rounded)
end

---@param from DTypeTraits
---@param to DTypeTraits
---@return boolean holds Whether every number of one type is one of the other's.
function terms.fits(from, to)
    if from.kind == "bool" or from.name == to.name then return true end
    if from.lowest < to.lowest or from.highest > to.highest then return false end
    if to.kind ~= "float" then return from.kind ~= "float" end
    return (from.kind == "float" and from.precision or from.bits) <= to.precision
end

---A bound on the magnitude of a term over integers.
local function reach(p)
    local total = p.denominator == 1 and 0.0 or math.huge
    for monomial, numerator in pairs(p.terms) do
        local product = math.abs(numerator + 0.0)
        for atom, power in pairs(monomial.powers) do
            local is_integer = atom.is_whole and atom.traits and power > 0
            product = product * (atom.is_truth and 1 or is_integer and (atom.traits.highest + 1.0) ^ power or math.huge)
        end
        total = total + product
    end
    return total
end

---@param p Polynomial
---@param traits DTypeTraits
---@return boolean is_held Whether its form shows that the type holds it.
function terms.is_held(p, traits)
    local atom, numerator, denominator = P.lone_atom(p), P.constant(p)
    if numerator and traits.kind == "float" then return denominator == 1 and math.abs(numerator) <= 2 end
    if numerator then return denominator == 1 and numerator >= traits.lowest and numerator <= traits.highest end
    if atom and (atom.is_truth or atom.traits and terms.fits(atom.traits, traits)) then return true end
    return traits.kind == "signed" and reach(p) < traits.highest / 2
end

---Sums and products do not mind whether their operands have wrapped around, so only the result does.
---@param p Polynomial Whole.
---@param traits DTypeTraits
---@return Polynomial
function terms.wrap(p, traits)
    if terms.is_held(p, traits) then return p end
    p = P.substitute(p, function(atom)
        return atom.kind == "wrap" and atom.traits.bits >= traits.bits and p.denominator == 1 and atom.operands[1]
            or nil
    end)
    return terms.is_held(p, traits) and p
        or P.atom("wrap", { p }, { name = traits.name, traits = traits, is_whole = true })
end

---A function of which only its symmetry is known.
---@param name string
---@param p Polynomial
---@param parity "odd"|"even"
---@return Polynomial
function terms.symmetric(name, p, parity)
    if p.count == 0 then return parity == "odd" and ZERO or ONE end
    local is_flipped = select(2, P.primitive(p)) < 0
    local call = P.atom("call", { is_flipped and negated(p) or p }, { name = name, parity = parity })
    return is_flipped and parity == "odd" and negated(call) or call
end

return terms
