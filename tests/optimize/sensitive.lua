-- `optimize` leaves a last digit and the sign of a zero alone where a later node would show them.
local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local function keeps(op, result, body)
    tap.open(([[g (float[4,4] x, float[4,4] z, bool c) => (%s y)
        <float zero = {0}, float one = {1}, float minus = {-1}, int64[1] axis = {0}, int64[2] twice = {1, 1}> { %s }]])
        :format(result, body), 21)
    gov.optimize { force = true }
    return #history.model():nodes_of(op) > 0
end

local WAYS = {
    "t = Transpose(p)", "t = Flatten(p)", "t = Tile(p, twice)", "t = Trilu(p)", "t = ReduceMax(p, axis)",
    "t = Where(c, p, z)", "s = SequenceConstruct(p, z)  t = ConcatFromSequence<axis=0>(s)",
    "a, t = Split<num_outputs=2>(p)", "n = Neg(p)  t = Cast<to=1>(n)",
    "t = If(c) <then_branch = a () => (float[4,4] u) { u = Transpose(p) }, "
        .. "else_branch = b () => (float[4,4] v) { v = Abs(z) }>",
}

tap.test("a product with a reciprocal stays on its way to a step", function()
    for _, way in ipairs(WAYS) do
        local start = "r = Reciprocal(z)  p = Mul(x, r)  " .. way
        tap.ok(keeps("Reciprocal", "int64[?,?]", start .. "  y = Cast<to=7>(t)"), way)
        tap.ok(not keeps("Reciprocal", "float[?,?]", start .. "  y = Tanh(t)"), way)
    end
    tap.ok(keeps("Reciprocal", "int64[?,?]", "r = Reciprocal(z)  p = Mul(x, r)  y = ArgMax(p)"))
end)

tap.test("an added zero stays on its way to a divisor", function()
    for _, way in ipairs(WAYS) do
        local start = "p = Add(x, zero)  " .. way
        tap.ok(keeps("Add", "float[?,?]", start .. "  y = Div(one, t)"), way)
        tap.ok(not keeps("Add", "float[?,?]", start .. "  y = Div(t, minus)"), way)
    end
    tap.ok(keeps("Add", "float[?,?]", "p = Add(x, zero)  y = Pow(p, minus)"))
    tap.ok(keeps("Add", "string[?,?]", "p = Add(x, zero)  y = Cast<to=8>(p)"))
end)

tap.test("a zero goes where its sign is lost, or is not changed", function()
    tap.ok(not keeps("Add", "float[?,?]", "p = Add(x, zero)  e = Exp(p)  y = Div(z, e)"))
    tap.ok(not keeps("Sub", "float[?,?]", "p = Sub(x, zero)  y = Div(z, p)"))
end)

tap.done()
