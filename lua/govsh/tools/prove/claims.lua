-- What normal forms leave of the claim that, wherever one element is defined, another is defined and equals it.

local P = require "govsh.tools.prove.polynomial"
local scalar = require "govsh.tools.prove.scalar"
local substitute = require "govsh.tools.prove.substitute"
local terms = require "govsh.tools.prove.terms"
local undecided = require "govsh.tools.prove.undecided"

local claims = {}

local function is_implied(needs, given)
    for need in pairs(needs or {}) do
        if not (given and given[need]) then return false end
    end
    return true
end

---@param left Scalar
---@param right Scalar
---@return Scalar? right Absent if the claim holds. Where only definedness is in question, it has the left's term.
local function open(left, right)
    local function is_nonzero(atom)
        local need = P.intern(terms.negation(terms.is_zero(atom.polynomial)))
        return P.constant(need) == 1 or (left.needs or {})[need] ~= nil or (right.needs or {})[need] ~= nil
    end
    local is_equal = left.infinity and left.infinity == right.infinity
        or P.vanishes(P.sub(left.term, right.term), is_nonzero)
    if is_equal and is_implied(right.needs, left.needs) then return nil end
    return is_equal and scalar.new(left.term, right.needs) or right
end

---@return Atom? symbol A real one whose magnitude is taken somewhere in the term.
local function under_magnitude(p, seen)
    for _, monomial in ipairs(P.intern(p).monomials) do
        for _, atom in ipairs(not seen[monomial] and monomial.atoms or {}) do
            local a, b = atom.operands[1], atom.operands[2]
            local found = atom.kind == "max" and b and P.add(a, b).count == 0 and (P.lone_atom(a) or P.lone_atom(b))
            if found and found.kind == "symbol" and not found.is_whole then return found end
            for _, operand in ipairs(atom.operands) do
                found = under_magnitude(operand, seen)
                if found then return found end
            end
        end
        seen[monomial] = true
    end
end

---Formulas that stay accurate branch on a sign, and the solver is slow on branches around exp and log.
local function holds_at_each_sign(left, right)
    local symbol = not right.infinity and under_magnitude(right.term, {})
    if not symbol then return false end
    local magnitude = P.atom("symbol", {}, { name = "magnitude", sign = "positive" })
    for _, value in ipairs { magnitude, P.scale(magnitude, -1), P.ZERO } do
        if open(substitute(left, symbol, value), substitute(right, symbol, value)) then return false end
    end
    return true
end

---@param left Scalar
---@param right Scalar
---@return Scalar? right What the solver must compare with the left. Absent if the claim holds.
function claims.remaining(left, right)
    local rest = open(left, right)
    return rest and not undecided.catch(holds_at_each_sign, left, right) and rest or nil
end

return claims
