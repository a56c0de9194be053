-- The same mathematics as other exporters write it.

local optimized = require "optimized"
local tap = require "tap"

local CONSTANTS = [[float half = {0.5}, float zero = {0}, float one = {1}, float two = {2}, float four = {4},
    float root = {1.4142135}, float e = {0.01}, float[4] g = {0.3, 0.7, 1.1, 1.9}, int64[1] last = {-1}]]

local function on_rows(body)
    return ("g (float[n,4] x) => (float[n,4] y) <%s> { %s }"):format(CONSTANTS, body)
end

local ERF = "d = Div (x, root)  s = Erf (d)  "
local CENTRED = "m = ReduceMean (x, last)  d = Sub (x, m)  "
local ROOT = "  ve = Add (v, e)  r = Sqrt (ve)  "

local rows = {
    { "Gelu that divides by two", "Gelu", on_rows(ERF .. "a = Add (s, one)  b = Mul (x, a)  y = Div (b, two)") },
    { "Gelu multiplied out", "Gelu", on_rows(ERF .. "h = Mul (x, half)  b = Mul (h, s)  y = Add (h, b)") },
    { "Gelu with another factor", "Gelu Mul", on_rows(ERF .. "a = Add (s, one)  b = Mul (x, a)  y = Mul (b, four)") },
    { "LayerNormalization that applies its gain first", "LayerNormalization",
        on_rows(CENTRED .. "p = Mul (d, d)  v = ReduceMean (p, last)" .. ROOT .. "z = Mul (g, d)  y = Div (z, r)") },
    { "LayerNormalization from the mean square", "LayerNormalization", on_rows(CENTRED .. [[
        p = Mul (x, x)  s = ReduceMean (p, last)  mm = Mul (m, m)  u = Sub (s, mm)  v = Max (zero, u)]] .. ROOT
        .. "f = Div (g, r)  y = Mul (d, f)") },
    { "RMSNormalization from a sum whose axis is put back", "RMSNormalization", on_rows([[
        p = Mul (x, x)  s = ReduceSum <keepdims = 0> (p, last)  u = Unsqueeze (s, last)  v = Div (u, four)]] .. ROOT
        .. "y = Div (x, r)") },
    { "a sum over another number is no mean", "ReduceSum Div Add",
        on_rows "s = ReduceSum (x, last)  m = Div (s, two)  y = Add (x, m)" },
    { "Softmax after its maximum is subtracted", "Softmax",
        on_rows "m = ReduceMax (x, last)  d = Sub (x, m)  y = Softmax (d)" },
    { "but not along another axis", "ReduceMax Sub Softmax",
        on_rows "m = ReduceMax (x, last)  d = Sub (x, m)  y = Softmax <axis = 0> (d)" },
    { "Attention whose mask is subtracted", "Transpose Mul Softmax IsNaN Where Attention", [[
        g (float[n,2,3,4] q, float[n,2,4,3] k, float[n,2,3,4] v, float[3,3] m) => (float[n,2,3,4] y) {
            s = MatMul (q, k)  d = Sub (s, m)  p = Softmax (d)  y = MatMul (p, v) }]] },
}

for _, row in ipairs(rows) do row.opset = 23 end
optimized(rows)
tap.done()
