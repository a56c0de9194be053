-- Puts a term in a symbol's place throughout an element, and simplifies all that is around it anew.

local P = require "govsh.tools.prove.polynomial"
local scalar = require "govsh.tools.prove.scalar"
local terms = require "govsh.tools.prove.terms"
local undecided = require "govsh.tools.prove.undecided"

local REMAKE = {
    sum = function(p) return p end, positive = terms.is_positive, zero = terms.is_zero, sqrt = terms.sqrt,
    exp = terms.exp, log = terms.log, max = function(...) return terms.max { ... } end,
}

local substituted

local function remade(atom, known)
    if known[atom] then return known[atom] end
    local operands, is_changed = {}, false
    for place, operand in ipairs(atom.operands) do
        operands[place] = P.intern(substituted(operand, known))
        is_changed = is_changed or operands[place] ~= operand
    end
    local remake = is_changed and (REMAKE[atom.kind] or undecided.raise("%s is not made anew", atom.kind))
    known[atom] = remake and remake(table.unpack(operands)) or atom.polynomial
    return known[atom]
end

local function product(monomial, known)
    -- A branch that is not taken may be undefined.
    for _, atom in ipairs(monomial.atoms) do
        if atom.is_truth and remade(atom, known).count == 0 then return P.ZERO end
    end
    local result = P.ONE
    for atom, power in pairs(monomial.powers) do
        local factor = remade(atom, known)
        if power < 0 and factor.count == 0 then undecided.raise "it divides by zero" end
        result = P.mul(result, P.power(power < 0 and terms.inverse(factor) or factor, math.abs(power)))
    end
    return result
end

function substituted(p, known)
    local parts, weights = {}, {}
    for monomial, numerator in pairs(p.terms) do
        table.insert(parts, product(monomial, known))
        table.insert(weights, numerator)
    end
    return P.sum(parts, weights, p.denominator)
end

---@param x Scalar
---@param symbol Atom
---@param value Polynomial
---@return Scalar
return function(x, symbol, value)
    local known = { [symbol] = value }
    local result = scalar.new(substituted(x.term, known))
    for need, meaning in pairs(x.needs or {}) do
        result = scalar.provided(result, scalar.new(substituted(need, known)), meaning)
    end
    return result
end
