-- Graphs that look like a rule's pattern, but that the rule would break.

local optimized = require "optimized"
local tap = require "tap"

local LOWEST = "-3.4028235e38"

local function masked_attention(inputs, constants, mask)
    return ([[g (float[n,2,2,4] q, float[n,2,4,2] k, float[n,2,2,4] v%s) => (float[n,2,2,4] y) <%s> {
        %s  scores = MatMul (q, k)  masked = Add (scores, mask)  p = Softmax (masked)  y = MatMul (p, v) }]])
        :format(inputs, constants, mask)
end

optimized {
    { "a factor that widens the channels stays before a Conv", "Mul Conv", [[
        g (float[n,1,4,4] x) => (float[n,1,4,4] y) <float[2,1,1] c = {2, 3}, float[1,2,1,1] w = {4, 5}> {
            a = Mul (x, c)  y = Conv (a, w) }]] },
    { "and before a MatMul, also where the size is only perhaps 1", "Mul MatMul", [[
        g (float[n,k] x) => (float[n,1] y) <float[2] c = {2, 3}, float[2,1] w = {4, 5}> {
            a = Mul (x, c)  y = MatMul (a, w) }]] },
    { "a guard is not lost in a vector of addends", "Add Add Log", [[
        g (float[n,2] x) => (float[n,2] y) <float[2] a = {-1, -2}, float e = {1e-9}> {
            s = Add (x, a)  t = Add (s, e)  y = Log (t) }]] },
    { "large addends that cancel keep their rounding", "Add Sub",
        "g (float[n] x) => (float[n] y) <float a = {1000}> { s = Add (x, a)  y = Sub (s, a) }" },
    { "a quotient that is cut to an integer keeps its last digit", "Div Mul Add Cast", [[
        g (float[n] x, float z) => (int64[n] y) <float a = {2.7725887}, float b = {8}> {
            q = Div (x, a)  p = Mul (q, b)  s = Add (p, z)  y = Cast <to = 7> (s) }]] },
    { "so does a product with a reciprocal", "Reciprocal Mul Floor",
        "g (float[n] x, float[n] z) => (float[n] y) { r = Reciprocal (z)  p = Mul (x, r)  y = Floor (p) }" },
    { "a Sigmoid before a logarithm keeps its tail", "Neg Exp Add Reciprocal Log", [[
        g (float[n] x) => (float[n] y) <float one = {1}> {
            g = Neg (x)  e = Exp (g)  a = Add (e, one)  s = Reciprocal (a)  y = Log (s) }]] },
    { "the first power of a long integer may round", "Pow",
        "g (int64[n] x) => (int64[n] y) <float one = {1}> { y = Pow (x, one) }" },
    { "a factor that would overflow a float16 weight stays", "Conv Mul", [[
        g (float16[n,1,2] x) => (float16[n,1,2] y) <float[1,1,1] big = {300}> {
            w = Cast <to = 10> (big)  c = Conv (x, w)  y = Mul (c, w) }]] },
    { "a BatchNormalization that divides by zero stays", "Conv BatchNormalization", [[
        g (float[n,1,2] x) => (float[n,1,2] y) <float[1,1,1] w = {2}, float[1] one = {1}, float[1] zero = {0}> {
            c = Conv (x, w)  y = BatchNormalization <epsilon = 0.0> (c, one, zero, zero, zero) }]] },
    { "a backward Slice does not get the largest end", "Shape Slice", [[
        g (float[n] x) => (float[?] y) <int64[1] back = {-1}, int64[1] axis = {0}> {
            s = Shape (x)  y = Slice (x, back, s, axis, back) }]] },
    { "an exponent that adds axes keeps a normalization apart", "Pow ReduceMean Add Sqrt Div", opset = 23, [[
        g (float[n,4] x) => (float[1,n,4] y) <float[1,1,1] two = {2}, float e = {0.01}, int64[1] last = {-1}> {
            p = Pow (x, two)  v = ReduceMean (p, last)  ve = Add (v, e)  r = Sqrt (ve)  y = Div (x, r) }]] },
    { "the lowest float is kept out of a constant mask", "Transpose Attention", opset = 23,
        masked_attention("", ("float[2,2] mask = {%s, %s, 0, 0}"):format(LOWEST, LOWEST), ""),
        check = function(model)
            local first = model:nodes_of "Attention"[1].inputs[4].const:item(1)
            tap.ok(first > -0x1.fffffep127 and first < -3.4e38)
        end },
    { "and out of one that the caller gives", "Transpose Mul Softmax IsNaN Where Attention", opset = 23,
        masked_attention(", float[2,2] mask", "float unused = {0}", "") },
}

tap.done()
