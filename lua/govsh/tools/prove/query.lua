-- Asks in SMT-LIB whether two scalars can differ. Names count from 1 in each query, so like questions read alike.

local P = require "govsh.tools.prove.polynomial"

-- Facts about pairs and triples of calls are stated only for this many calls of one function.
local MOST_PAIRED, MOST_TRIPLED = 24, 4

---@class Query
---@field lines string[]
---@field names table<Atom|Polynomial, string>
---@field inverses table<Atom, string>
---@field calls table<string, {operand: string, other: string?, result: string, parity: string?}[]>
---@field symbols table<string, Atom>
---@field count integer
local Query = {}
Query.__index = Query

local function numeral(number)
    if number < 0 then return ("(- %s)"):format(numeral(number == math.mininteger and 2.0 ^ 63 or -number)) end
    if math.type(number) == "integer" then return number .. ".0" end
    local denominator = 1.0
    while number % 1 ~= 0 and denominator < 2.0 ^ 1023 do number, denominator = number * 2, denominator * 2 end
    return ("(/ %.1f %.1f)"):format(number, denominator)
end

local function joined(operator, words, neutral)
    return #words > 1 and ("(%s %s)"):format(operator, table.concat(words, " ")) or words[1] or neutral
end

function Query:assert(text, ...)
    self.lines[#self.lines + 1] = "(assert " .. text:format(...) .. ")"
end

function Query:declare(sort, body)
    self.count = self.count + 1
    local name = "v" .. self.count
    self.lines[#self.lines + 1] = body and ("(define-fun %s () %s %s)"):format(name, sort, body)
        or ("(declare-const %s %s)"):format(name, sort)
    return name
end

function Query:whole()
    return ("(to_real %s)"):format(self:declare "Int")
end

function Query:note_call(family, call)
    self.calls[family] = self.calls[family] or {}
    table.insert(self.calls[family], call)
end

local ATOMS = {}

function ATOMS.symbol(query, atom)
    local traits = atom.traits
    local name = query:declare(atom.is_truth and "Bool" or atom.is_whole and "Int" or "Real")
    query.symbols[name] = atom
    if atom.is_truth then
        -- The solver reports only numbers.
        local number = query:declare "Real"
        query.symbols[number] = atom
        query:assert("(= %s (ite %s 1.0 0.0))", number, name)
    end
    if atom.is_truth or not atom.is_whole then return name end
    local real = ("(to_real %s)"):format(name)
    local lowest = traits.kind == "signed" and -2.0 ^ (traits.bits - 1) or 0
    query:assert("(and (<= %s %s) (< %s %s))", numeral(lowest), real, real, numeral(lowest + 2.0 ^ traits.bits))
    return real
end

function ATOMS.number(_, atom) return numeral(atom.number) end

function ATOMS.sum(_, _, x) return x end

function ATOMS.positive(query, _, x) return query:declare("Bool", ("(> %s 0.0)"):format(x)) end

function ATOMS.zero(query, _, x) return query:declare("Bool", ("(= %s 0.0)"):format(x)) end

function ATOMS.max(query, _, largest, ...)
    for _, x in ipairs { ... } do
        largest = query:declare("Real", ("(ite (> %s %s) %s %s)"):format(x, largest, x, largest))
    end
    return largest
end

function ATOMS.sqrt(query, _, x)
    local root = query:declare "Real"
    query:assert("(and (>= %s 0.0) (=> (>= %s 0.0) (= (* %s %s) %s)))", root, x, root, root, x)
    return root
end

local function note_exponential(query, x, power)
    query:assert("(and (> %s 0.0) (>= %s (+ 1.0 %s)))", power, power, x)
    query:assert("(and (= (< %s 0.0) (< %s 1.0)) (= (> %s 0.0) (> %s 1.0)))", x, power, x, power)
    query:note_call("exp", { operand = x, result = power })
end

function ATOMS.exp(query, _, x)
    local power = query:declare "Real"
    note_exponential(query, x, power)
    return power
end

function ATOMS.log(query, _, x)
    local logarithm = query:declare "Real"
    note_exponential(query, logarithm, query:declare("Real", ("(ite (> %s 0.0) %s 1.0)"):format(x, x)))
    return logarithm
end

function ATOMS.floor(query, _, x)
    local floor = query:whole()
    query:assert("(and (<= %s %s) (< %s (+ %s 1.0)))", floor, x, x, floor)
    return floor
end

function ATOMS.round(query, _, x)
    local nearest = query:whole()
    local distance = query:declare("Real", ("(- %s %s)"):format(x, nearest))
    query:assert("(or (< (- 0.5) %s 0.5) (and (<= (- 0.5) %s 0.5) (= %s (* 2.0 %s))))", distance, distance, nearest,
        query:whole())
    return nearest
end

function ATOMS.wrap(query, atom, x)
    local span = 2.0 ^ atom.traits.bits
    local lowest = atom.traits.kind == "signed" and -span / 2 or 0
    local wrapped = query:declare("Real", ("(- %s (* %s %s))"):format(x, numeral(span), query:whole()))
    query:assert("(and (<= %s %s) (< %s %s))", numeral(lowest), wrapped, wrapped, numeral(lowest + span))
    return wrapped
end

function ATOMS.call(query, atom, x, y)
    local result = query:declare "Real"
    query:note_call(atom.name, { operand = x, other = y, result = result, parity = atom.parity })
    if atom.sign then query:assert("(%s %s 0.0)", atom.sign == "positive" and ">" or ">=", result) end
    if atom.name == "Erf" then query:assert("(and (< (- 1.0) %s 1.0) (= (> %s 0.0) (> %s 0.0)))", result, result, x) end
    if atom.name == "Sin" or atom.name == "Cos" then query:assert("(<= (- 1.0) %s 1.0)", result) end
    if atom.parity then
        query:assert("(=> (= %s 0.0) (= %s %s))", x, result, atom.parity == "odd" and "0.0" or "1.0")
    end
    return result
end

function Query:atom(atom)
    if not self.names[atom] then
        local operands = {}
        for index, operand in ipairs(atom.operands) do operands[index] = self:term(operand) end
        self.names[atom] = ATOMS[atom.kind](self, atom, table.unpack(operands))
    end
    return self.names[atom]
end

function Query:inverse(atom)
    if not self.inverses[atom] then
        local x, inverse = self:atom(atom), self:declare "Real"
        self:assert("(or (= %s 0.0) (= (* %s %s) 1.0))", x, x, inverse)
        self.inverses[atom] = inverse
    end
    return self.inverses[atom]
end

---Truth values become conditions, which keeps a piecewise linear term linear.
function Query:monomial(monomial, coefficient)
    local factors, conditions = { coefficient }, {}
    for _, atom in ipairs(monomial.atoms) do
        local power = monomial.powers[atom]
        local list = atom.is_truth and conditions or factors
        for _ = 1, math.abs(power) do list[#list + 1] = power > 0 and self:atom(atom) or self:inverse(atom) end
    end
    local product = joined("*", factors)
    return conditions[1] and ("(ite %s %s 0.0)"):format(joined("and", conditions), product) or product
end

function Query:term(p)
    p = P.intern(p)
    if not self.names[p] then
        local parts = {}
        for index, monomial in ipairs(p.monomials) do
            parts[index] = self:monomial(monomial, numeral(p.terms[monomial]))
        end
        self.names[p] = self:declare("Real", ("(/ %s %d.0)"):format(joined("+", parts, "0.0"), p.denominator))
    end
    return self.names[p]
end

function Query:all_of(needs)
    local sorted, words = {}, {}
    for need in pairs(needs or {}) do sorted[#sorted + 1] = need end
    table.sort(sorted, function(a, b) return a.id < b.id end)
    for index, need in ipairs(sorted) do words[index] = ("(= %s 1.0)"):format(self:term(need)) end
    return joined("and", words, "true")
end

function Query:relate(family, a, b)
    local x = a.operand
    local y = b.operand
    local f = a.result
    local g = b.result
    local rest = a.other and ("(= %s %s)"):format(a.other, b.other) or "true"
    self:assert("(=> (and (= %s %s) %s) (= %s %s))", x, y, rest, f, g)
    if family == "exp" or family == "Erf" or family == "Atan" then
        self:assert("(and (= (< %s %s) (< %s %s)) (= (> %s %s) (> %s %s)))", x, y, f, g, x, y, f, g)
    end
    local mirrored = family == "exp" and "(= (* %s %s) 1.0)"
        or ({ odd = "(= %s (- %s))", even = "(= %s %s)" })[a.parity]
    if mirrored then self:assert("(=> (= %s (- %s)) %s)", x, y, mirrored:format(f, g)) end
end

function Query:relate_sums(calls, a, b)
    for _, c in ipairs(calls) do
        if c ~= a and c ~= b then
            self:assert("(= (= (+ %s %s) %s) (= (* %s %s) %s))", a.operand, b.operand, c.operand, a.result, b.result,
                c.result)
        end
    end
end

function Query:state_identities()
    for _, family in ipairs(require("govsh.base.format").keys(self.calls)) do
        local calls = self.calls[family]
        for first = 1, #calls <= MOST_PAIRED and #calls or 0 do
            for second = first, #calls do
                if second > first then self:relate(family, calls[first], calls[second]) end
                if family == "exp" and #calls <= MOST_TRIPLED then
                    self:relate_sums(calls, calls[first], calls[second])
                end
            end
        end
    end
    for _, sine in ipairs(self.calls.Sin or {}) do
        for _, cosine in ipairs(self.calls.Cos or {}) do
            local s, c = sine.result, cosine.result
            self:assert("(=> (= %s %s) (= (+ (* %s %s) (* %s %s)) 1.0))", sine.operand, cosine.operand, s, s, c, c)
        end
    end
end

local function plainly_apart(query, x, y, margin)
    local function size(z) return ("(ite (< %s 0.0) (- %s) %s)"):format(z, z, z) end
    for name, atom in pairs(query.symbols) do
        if not atom.is_whole then
            query:assert("(< %s %s)", size(name), numeral(math.min(atom.traits.highest, 1e38)))
        end
    end
    return ("(> %s (* %.9f (+ %.9f %s)))"):format(size(("(- %s %s)"):format(x, y)), margin, margin, size(x))
end

---@param left Scalar
---@param right Scalar
---@param margin? number Ask for a difference of this fraction at least, which rounding cannot hide.
---@return string text Satisfiable if, where `left` is defined, `right` can be undefined or another number.
---@return table<string, Atom> symbols By their names in it.
return function(left, right, margin)
    local query = setmetatable({ lines = {}, names = {}, inverses = {}, calls = {}, symbols = {}, count = 0 }, Query)
    query:assert("%s", query:all_of(left.needs))
    local defined, differ = query:all_of(right.needs), "false"
    if margin then
        differ = plainly_apart(query, query:term(left.term), query:term(right.term), margin)
    elseif left.term ~= right.term then
        differ = ("(not (= %s 0.0))"):format(query:term(P.sub(left.term, right.term)))
    end
    query:assert("(or (not %s) %s)", defined, differ)
    query:state_identities()
    return table.concat(query.lines, "\n"), query.symbols
end
