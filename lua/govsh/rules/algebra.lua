-- Elementwise arithmetic and logic in fewer nodes.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local sensitivity = require "govsh.graph.sensitivity"
local tensor = require "govsh.core.tensor"

local MOST_REGROUPED_ELEMENTS = 1 << 16

---Regrouping must not lose what the order was chosen for: staying in range, or rounding by a huge addend.
---@param constant Value
---@param least number
---@param most number
local function is_moderate(constant, least, most)
    if constant.const.count > MOST_REGROUPED_ELEMENTS then return false end
    if graph.is_integer(constant) then return true end
    if constant.dtype ~= "float" and constant.dtype ~= "double" then return false end
    for _, element in ipairs(constant.const:list()) do
        if not (math.abs(element) >= least and math.abs(element) <= most) then return false end
    end
    return true
end

---Joined, two constants must be no larger than they were apart; and they must be apart.
---@param m Match
local function can_join(m)
    local a, b = m.a, m.b
    if m.x.is_constant or not lists.position(m.nodes[1].inputs, m.x) then return false end
    if sensitivity.reaches_step(m.outputs[1]) then return false end
    return graph.covers(a.shape, b) or graph.covers(b.shape, a) or a.const.count == 1 or b.const.count == 1
end

---A small addend, such as the epsilon of a division, must not be rounded away by a large one that cancels `x`.
---@param a Value
---@param b Value
local function keeps_digits(a, b)
    if graph.is_integer(a) then return true end
    local least, most = math.huge, 0
    for _, constant in ipairs { a, b } do
        local own = 0
        for _, element in ipairs(constant.const:list()) do own = math.max(own, math.abs(element)) end
        least = math.min(least, own)
        most = math.max(most, own)
    end
    return least * 64 >= most
end

---@param m Match
local function addends_join(m)
    return is_moderate(m.a, 0, 16) and is_moderate(m.b, 0, 16) and can_join(m) and keeps_digits(m.a, m.b),
        "the constants are too large or too far apart to be regrouped, or the result is rounded"
end

---@param m Match
local function factors_join(m)
    if graph.ends_gelu(m.nodes[1].outputs[1]) then return false, "runtimes need the half to fuse a Gelu" end
    return is_moderate(m.a, 1e-6, 1e6) and is_moderate(m.b, 1e-6, 1e6) and can_join(m),
        "the constants are too large or too small to be regrouped, or the result is rounded"
end

---@param m Match
local function float_factors_join(m)
    if not graph.is_float(m.x) then return false, "integer division rounds" end
    return factors_join(m)
end

---Whether every number of one type is one of the other's too.
---@param from DTypeTraits
---@param to DTypeTraits
local function holds_all(from, to)
    -- Implied: by range and precision, hardly a type fits in one with `to.kind == "string"` or `to.bits < 16`, and one
    -- that does is held exactly.
    if from.kind == "string" or to.kind == "string" or (to.kind == "float" and to.bits < 16) then return false end
    if from.lowest < to.lowest or from.highest > to.highest then return false end
    if to.kind ~= "float" then return from.kind ~= "float" end
    if from.kind == "float" then return from.precision <= to.precision and from.bits >= 16 end
    return from.bits <= to.precision
end

---@param m Match
local function first_cast_is_exact(m)
    local from = graph.traits(m.x)
    local middle = tensor.dtype(m.middle)
    local to = tensor.dtype(m.to)
    if not from or not middle or not to or not holds_all(from, middle) then return false, "the first Cast may round" end
    -- Out of range, an integer wraps around and a float does not. As text, 1 and 1.0 differ.
    local changes_kind = from.kind ~= "float" and middle.kind == "float"
    return to.kind ~= "string" and (to.kind ~= "float" or to.bits >= 16)
        and not (changes_kind and to.kind ~= "float" and to.kind ~= "bool" and not holds_all(from, to))
end

---@param m Match
---@param b Builder
local function filled_as_cast(m, b)
    -- Runtimes lack the types that later opsets added.
    local types = require("govsh.core.ops").describe("ConstantOfShape", 9).types.T2
    if not lists.position(types, m.outputs[1].dtype) then return nil, "ConstantOfShape does not give that type" end
    local value, to = m.filled.producer.attrs.value or tensor.new({ 0 }, "float"), assert(tensor.dtype(m.to))
    local number = value:cast "double":item()
    if graph.is_integer(m.outputs[1]) and not (number >= to.lowest and number < to.highest) then
        return nil, "the element may be out of that type's range"
    end
    return b.ConstantOfShape(m.shape, { value = b:fold(b:copy(m.root, { inputs = { b:const(value) } })) })
end

---@param m Match
local function is_ordered(m)
    return graph.is_integer(m.a), "a comparison with NaN is false both ways"
end

---@type Rule[]
return {
    {
        name = "join_addends", stage = "clean", help = "Adds two constant addends beforehand.", exclusive = true,
        from = "x + a:const + b:const", where = addends_join, to = "x + (a + b)",
    },
    {
        name = "join_differences", stage = "clean", help = "Joins a constant addend and a constant subtrahend.",
        exclusive = true, from = { "(x + a:const) - b:const", "(x - b:const) + a:const" },
        where = addends_join, to = "x + (a - b)",
    },
    {
        name = "join_factors", stage = "clean", help = "Multiplies two constant factors beforehand.", exclusive = true,
        from = "x * a:const * b:const", where = factors_join, to = "x * (a * b)",
    },
    {
        name = "join_quotients", stage = "finish", help = "Joins a constant factor and a constant divisor.",
        exclusive = true, from = { "(x * a:const) / b:const", "(x / b:const) * a:const" },
        where = float_factors_join, to = "x * (a / b)",
    },
    {
        name = "join_divisors", stage = "finish", help = "Multiplies two constant divisors beforehand.",
        exclusive = true, from = "(x / a:const) / b:const", where = float_factors_join, to = "x / (a * b)",
    },
    {
        name = "times_reciprocal", stage = "clean", help = "Divides, in place of multiplying by a reciprocal.",
        exclusive = true, from = { "x * Reciprocal(y)", "x * Div(one:const, y)" },
        where = function(m)
            if sensitivity.reaches_step(m.outputs[1]) then return false, "the result is rounded or compared" end
            return graph.is_float(m.y) and (not m.one or m.one.const:uniform() == 1 and graph.covers(m.y.shape, m.one))
        end,
        to = "x / y",
    },
    {
        name = "add_negated", stage = "clean", help = "Subtracts, in place of adding a negation.", exclusive = true,
        from = "Add(x, Neg(y))", to = "x - y",
    },
    {
        name = "subtract_negated", stage = "clean", help = "Adds, in place of subtracting a negation.",
        exclusive = true, from = "x - Neg(y)", to = "x + y",
    },
    {
        name = "where_not", stage = "clean",
        help = "Swaps the operands of a Where, in place of negating its condition.",
        exclusive = true, from = "Where(Not(c), a, b)", to = "Where(c, b, a)",
    },
    {
        name = "neither", stage = "clean", help = "Negates one Or, in place of both operands of an And.",
        exclusive = true, from = "And(Not(a), Not(b))", to = "Not(Or(a, b))",
    },
    {
        name = "not_both", stage = "clean", help = "Negates one And, in place of both operands of an Or.",
        exclusive = true, from = "Or(Not(a), Not(b))", to = "Not(And(a, b))",
    },
    {
        name = "not_less", stage = "clean", help = "Turns Not of Less on integers into GreaterOrEqual.", opset = 12,
        exclusive = true, from = { "Not(Less(a, b))", "Not(Greater(b, a))" },
        where = is_ordered, to = "GreaterOrEqual(a, b)",
    },
    {
        name = "less_or_equal", stage = "clean", help = "Turns Or of Less and Equal into LessOrEqual.", opset = 12,
        exclusive = true,
        from = { "Or(Less(a, b), Equal(a, b))", "Or(Greater(b, a), Equal(b, a))" }, to = "LessOrEqual(a, b)",
        where = function(m) return m.a.dtype and m.a.dtype ~= "bfloat16", "LessOrEqual may not take that type" end,
    },
    {
        name = "two_casts", stage = "clean", help = "Skips a Cast that loses nothing, in front of another.",
        from = "Cast<to=to>(Cast<to=middle>(x))", where = first_cast_is_exact, to = "Cast<to=to>(x)",
    },
    {
        name = "cast_of_filled", stage = "clean", help = "Lets a ConstantOfShape give the type that it is cast to.",
        from = "filled = ConstantOfShape<_...>(shape); Cast<to=to>(filled)", to = filled_as_cast,
    },
}
