-- Sums over positions, of any length. A sum is linear, so what is the same at all its positions is taken out, and the
-- rest of each product gets a symbol. Only equal normal forms get the same one: that two terms are equal at one
-- position, as the solver may find, says nothing of their sums.

local P = require "govsh.tools.prove.polynomial"
local path = require "govsh.tools.prove.abstract.path"
local terms = require "govsh.tools.prove.terms"

local sums = {}

---@param p Polynomial
---@param frame? table Symbols that belong to it are the same at all the positions too.
---@return boolean
local function is_level(p, frame)
    for monomial in pairs(p.terms) do
        for _, atom in ipairs(monomial.atoms) do
            local is_symbol = atom.kind == "symbol" or atom.kind == "call" and not atom.operands[1]
            if is_symbol and not (path.facts.uniform[atom] or frame and atom.frame == frame) then return false end
            for _, operand in ipairs(atom.operands) do
                if not is_level(operand, frame) then return false end
            end
        end
    end
    return true
end

sums.is_level = is_level

local function parted_exponent(exponent, frame)
    local level = {}
    for monomial, numerator in pairs(exponent.terms) do
        local part = P.scale(P.product(monomial.powers), numerator, exponent.denominator)
        if is_level(part, frame) then table.insert(level, part) end
    end
    return P.sum(level), P.sub(exponent, P.sum(level))
end

---@param p Polynomial
---@param frame? table
---@return {level: Polynomial, varying: Polynomial}[] products Their sum is `p`.
function sums.parted(p, frame)
    local products = {}
    for place, monomial in ipairs(P.intern(p).monomials) do
        local level, varying = P.rational(p.terms[monomial], p.denominator), P.ONE
        for _, atom in ipairs(monomial.atoms) do
            local factor = P.product { [atom] = monomial.powers[atom] }
            if is_level(atom.polynomial, frame) then
                level = P.mul(level, factor)
            elseif atom.kind == "exp" then
                local outside, inside = parted_exponent(assert(P.lone_atom(factor)).operands[1], frame)
                level, varying = P.mul(level, P.exp(outside)), P.mul(varying, P.exp(inside))
            else
                varying = P.mul(varying, factor)
            end
        end
        products[place] = { level = level, varying = P.intern(varying) }
    end
    return products
end

---@param name string
---@param fields? table
---@return Polynomial symbol The same for the same name.
function sums.symbol(name, fields)
    fields = fields or {}
    fields.name = name
    return P.atom("call", {}, fields)
end

---A sum of integers that is wrapped does not mind whether its operand was.
---@param p Polynomial
---@param dtype string
---@return Polynomial
function sums.unwrapped(p, dtype)
    local atom = P.lone_atom(p)
    return atom and atom.kind == "wrap" and atom.name == dtype and atom.operands[1] or p
end

---A sum is defined if its operand is at every position.
---@param needs Needs Which this adds to.
---@param x Scalar
---@param name string Of the positions.
---@param keeps? fun(need: Polynomial): boolean Whether it is the same at all of them, and there are some.
function sums.add_needs(needs, x, name, keeps)
    for need, meaning in pairs(x.needs or {}) do
        local everywhere = keeps and keeps(need) and need
            or terms.is_positive(sums.symbol(("all %s %d"):format(name, P.intern(need).id)))
        needs[P.intern(everywhere)] = meaning
    end
end

return sums
