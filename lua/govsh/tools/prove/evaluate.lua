-- The value of a term at a point, in doubles. It finds witnesses and counterexamples, and never proves anything.

local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local LARGEST_EXPONENT, HUGE = 300, 1e30

local function is_finite(number) return number - number == 0 end

local function call(atom, x, y)
    if atom.traits then return tensor.new(x, atom.traits.name):item() end
    if atom.name == "has_power" then return is_finite(x ^ y) and 1 or 0 end
    return ops.apply(atom.name, { tensor.new(x, "double"), y and tensor.new(y, "double") }):item()
end

local ATOMS = {
    number = function(atom) return atom.number end,
    sum = function(_, x) return x end,
    positive = function(_, x) return x > 0 and 1 or 0 end,
    zero = function(_, x) return x == 0 and 1 or 0 end,
    max = function(_, ...) return math.max(...) end,
    sqrt = function(_, x) return math.sqrt(x) end,
    exp = function(_, x) return math.exp(x) end,
    log = function(_, x) return math.log(x) end,
    floor = function(_, x) return x // 1 end,
    round = function(_, x) return x % 2 == 0.5 and x - 0.5 or (x + 0.5) // 1 end,
    wrap = function(atom, x) return x - (x - atom.traits.lowest) // 2.0 ^ atom.traits.bits * 2.0 ^ atom.traits.bits end,
    call = call,
}

---Once an exponential has left the range of doubles, every value is NaN.
---@param point Point
---@return fun(x: Scalar): number?, number? value Nothing where it is undefined; and the size of what was summed for it.
return function(point)
    local known, overflows = {}, false
    local value_of ---@type fun(p: Polynomial): number, number
    local function atom_value(atom)
        if known[atom] then return known[atom] end
        local value
        if atom.kind == "symbol" then
            value = point[atom.tensor][atom.index]
            value = value == true and 1 or value or 0
        else
            local operands = {}
            for index, operand in ipairs(atom.operands) do operands[index] = value_of(operand) end
            overflows = overflows or atom.kind == "exp" and math.abs(operands[1]) > LARGEST_EXPONENT
            value = ATOMS[atom.kind](atom, table.unpack(operands))
        end
        known[atom] = value
        return value
    end
    function value_of(p)
        local sum, huge, size = 0.0, 0.0, 0.0
        for monomial, numerator in pairs(p.terms) do
            local product = numerator + 0.0
            for atom, power in pairs(monomial.powers) do
                local value = atom_value(atom)
                -- A branch that is not taken may be undefined.
                if atom.is_truth and value == 0 then product = 0 break end
                product = product * value ^ power
            end
            -- A choice between a number and the lowest float has that float twice, and it must cancel first.
            if math.abs(product) > HUGE then huge = huge + product else sum = sum + product end
            size = size + math.abs(product)
        end
        return (huge + sum) / p.denominator, size / p.denominator
    end
    return function(x)
        for need in pairs(x.needs or {}) do
            if value_of(need) ~= 1 and not overflows then return nil end
        end
        if x.infinity then return x.infinity * math.huge, 0 end
        local value, size = value_of(x.term)
        return overflows and 0 / 0 or value, size
    end
end
