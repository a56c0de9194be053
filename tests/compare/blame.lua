-- diverge blames the node that makes an error, not one that only passes it on.

local gov = require "govsh"
local tap = require "tap"

local written = 0

local function diverge(text, first, second)
    written = written + 1
    local other = tap.write(written .. ".onnxtxt", '<ir_version: 10, opset_import: ["" : 21]>' .. text:format(first))
    tap.open(text:format(second))
    return gov.diverge(other)
end

local GELU = [[g (float[4,8] x) => (float[4,8] y)
    <float one = {1}, float half = {0.5}, float a = {0.70710678}, float b = {0.79788456}, float c = {0.044715},
     float small = {0.001}> { %s  s = Add(curve, one)  p = Mul(s, x)  y = Mul(p, half) }]]

tap.test("a Tanh that is nearly Erf", function()
    local result = diverge(GELU, "t = Mul(x, a)  curve = Erf(t)",
        "q = Mul(x, x)  r = Mul(q, x)  u = Mul(r, c)  v = Add(x, u)  w = Mul(v, b)  curve = Tanh(w)")
    tap.equal(result.value, "curve")
end)

tap.test("a Tanh of values so small that the Add after it hides most of the error", function()
    local result = diverge(GELU, "t = Mul(x, small)  curve = Erf(t)", "t = Mul(x, small)  curve = Tanh(t)")
    tap.equal(result.value, "curve")
end)

tap.test("a later shape that is only written in another way is no fault", function()
    local text = [[g (float[n,8] x) => (float[n,2,4] y) <int64[2] rest = {2, 4}, int64[1] any = {-1}>
        { %s  shape = Concat<axis=0>(first, rest)  y = Reshape(curve, shape) }]]
    local result = diverge(text, "curve = Erf(x)  first = Shape<end=1>(x)", "curve = Tanh(x)  first = Identity(any)")
    tap.equal(result.value, "curve")
    tap.same(result.faults, {})
end)

tap.test("a fault that only an aimed trial shows", function()
    local text = [[g (float[1,8] x) => (float[1,1] y) <float k = {%s}>
        { t = ReduceSum(x)  s = Sigmoid(t)  over = Greater(s, k)  y = Cast<to=1>(over) }]]
    tap.equal(diverge(text, "0.9", "0.9001").value, "over")
end)

tap.done()
