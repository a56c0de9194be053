-- Ranges are as tight as is promised, hold on whole models, and reach the commands that use them.
local gov = require "govsh"
local graphs = require "graphs"
local history = require "govsh.history"
local inputs = require "govsh.compare.inputs"
local onnx = require "govsh.core.onnx"
local range = require "govsh.core.range"
local ranges = require "ranges"
local tap = require "tap"

local LOWEST = -0x1.fffffep127

local function of(body, options, assumed)
    local model = graphs.model(body, options)
    local found = range.new(model, { finite_inputs = true })
    for name, stated in pairs(assumed or {}) do
        found:assume(model:value(name), stated)
    end
    return found:of(model.outputs[1]), found, model
end

local function between(low, high)
    return { low = low, high = high }
end

local function is_about(got, low, high)
    tap.ok(got.low <= low and got.high >= high, "it holds " .. ranges.text(got))
    tap.ok(got.high - got.low <= 1.02 * (high - low), "it is tight: " .. ranges.text(got))
    tap.ok(not (got.nan or got.minus_infinity or got.plus_infinity), "it is finite: " .. ranges.text(got))
end

tap.test("masks have two values", function()
    local options = { inputs = "int64[2,3] m, bool[2,3] c",
        weights = "float one = {1}, float least = {-3.4028235e38}, float zero = {0}, float never = {-inf}" }
    tap.same(of("f = Cast<to=1>(m)  s = Sub(one, f)  out = Mul(s, least)", options, { m = between(0, 1) }),
        { low = LOWEST, high = 0, whole = true, ends_only = true })
    tap.same(of("out = Where(c, zero, never)", options),
        { low = 0, high = 0, whole = true, ends_only = true, minus_infinity = true })
end)

tap.test("a Softmax is NaN only if a score may not be finite", function()
    tap.same(of "out = Softmax(x)", between(0, 1))
    tap.ok(of("e = Exp(x)  out = Softmax(e)").nan)
    tap.ok(not of("e = Exp(x)  s = Softmax(e)  n = IsNaN(s)  out = Where(n, y, s)").nan)
end)

tap.test("a normalization is bounded by its weights, fused or written out", function()
    local options = { inputs = "float[n,4] x",
        weights = "float[4] g = {1, -3, 2, 1}, float e = {1e-12}, float two = {2}, int64[1] a = {-1}" }
    local wide = { x = between(-1e9, 1e9) }
    is_about(of("out = LayerNormalization(x, g)", options, wide), -6, 6)
    local deviation = "p = Pow(x, two)  v = ReduceMean(p, a)  s = Add(v, e)  r = Sqrt(s)  "
    is_about(of(deviation .. "d = Div(x, r)  out = Mul(d, g)", options, wide), -6, 6)
    is_about(of(deviation .. "i = Reciprocal(r)  out = Mul(x, i)", options, wide), -2, 2)
    tap.ok(of(deviation .. "t = Add(x, two)  out = Div(t, r)", options, wide).high > 1e6, "another numerator")
end)

tap.test("a product is bounded by its weight's columns, and an attention by its values", function()
    local options = { inputs = "float[n,2] x", weights = "float[2,2] k = {1, 5, -2, 1}" }
    is_about(of("out = MatMul(x, k)", options, { x = between(0, 1) }), -2, 6)
    options = { inputs = "float[8,64] s, float[64,4] v" }
    is_about(of("p = Softmax(s)  out = MatMul(p, v)", options, { v = between(-3, 3) }), -3, 3)
end)

tap.test("sizes, comparisons and integers that may wrap", function()
    local options = { inputs = "float[n,3] x, int8[2] i", outputs = "bool[?] out", weights = "int64 none = {-1}" }
    local countdown = "s = Shape(x)  r = ReduceMax<keepdims=0>(s)  q = Range(r, none, none)  out = Greater(q, none)"
    tap.equal(of(countdown, options).low, 1)
    options.outputs = "int8[2] out"
    tap.same(of("out = Add(i, i)", options, { i = between(0, 63) }), { low = 0, high = 126, whole = true })
    tap.same(of("out = Add(i, i)", options, { i = between(0, 64) }), { low = -128, high = 127, whole = true })
    tap.equal(of("out = Abs(i)", options).low, -128)
    options = { inputs = "", outputs = "bool out",
        weights = "int64 a = {9007199254740993}, int64 b = {9007199254740992}" }
    tap.equal(of("c = Max(a, a)  out = Equal(c, b)", options).low, 0)
end)

tap.test("a loop has one range for all its iterations, and an If that of the arms that it may take", function()
    local options = { inputs = "float[2,3] x, int64 n", weights = "float one = {1}" }
    local loop = "out = Loop(n, , x) <body = b (int64 i, bool go, float[2,3] v) => (bool on, float[2,3] u) "
        .. "{ on = Identity(go)  t = Add(v, one)  u = %s(t) }>"
    is_about(of(loop:format "Sigmoid", options, { x = between(0, 0.5) }), 0, 0.866)
    tap.ok(of(loop:format "Relu", options, { x = between(0, 1) }).high > 1e30)
    local choice = "c = Greater(m, one)  out = If(c) <then_branch = t () => (float[2,3] a) { a = Sigmoid(x) }, "
        .. "else_branch = e () => (float[2,3] b) { b = Tanh(x) }>"
    options.inputs = "float[2,3] x, float m"
    tap.same({ of(choice, options, { m = between(2, 3) }).low, (of(choice, options).low) }, { 0, -1 })
end)

tap.test("every value of the example models stays in its range", function()
    for _, name in ipairs { "bert.onnx", "resnet.onnx" } do
        local model = onnx.load("share/examples/" .. name)
        for trial = 1, 3 do
            local feeds = inputs.make(model, { trial = trial }).data
            tap.same({ ranges.faults(model, ranges.around(model, feeds), feeds) }, { {} })
        end
    end
end)

tap.test("range names the first node of each hazard, under what input states", function()
    tap.open [[g (float[4] x) => (float[4] y) {
        [square] s = Mul(x, x)  [grow] e = Exp(x)  d = Sub(e, s)  [root] y = Sqrt(x) }]]
    local function places(stated)
        gov.input("x", { range = stated })
        local data = gov.range()
        return { data.nan and data.nan.name, data.infinity and data.infinity.name,
            data.overflow and data.overflow.name }
    end
    tap.same(gov.range().open, { "x" })
    tap.same(places { 0, 11 }, {})
    tap.same(places { 0, 12 }, { nil, nil, "grow" })
    tap.same(places { -1, 300 }, { "root", "grow", "square" })
    tap.equal(gov.range "square".infinity, nil)
    tap.equal(gov.range "square".values[1].high, 90000)
    gov.input { clear = true }
end)

tap.test("what follows from an operator without a rule is unchecked, and a function is looked into", function()
    tap.open "g (float[2,2] x) => (float y) { t = Tanh(x)  [det] d = Det(t)  y = Sqrt(d) }"
    tap.same({ gov.range().nan, gov.range().unchecked }, { nil, { { name = "det", op = "Det" } } })
    tap.open [[<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[2] x) => (float[2] y) { y = local.F(x) }
        <domain: "local", opset_import: ["" : 21]> F (a) => (b) { b = Tanh(a) }]]
    tap.equal(gov.range "y".values[1].high, 1)
end)

tap.test("convert keeps what overflows on a rare row, and needs no margin where the range fits", function()
    local rows = ("1, "):rep(4999)
    tap.open(([[g (int64[1] i) => (float[1] y) <float[5000] t = {%s 300}> {
        r = Gather(t, i)  [square] s = Mul(r, r)  [log] y = Log(s) }]]):format(rows))
    tap.same(gov.convert("float16", { force = true }).kept,
        { { name = "square", op = "Mul", reason = "overflow" }, { name = "log", op = "Log", reason = "overflow" } })
    tap.open "g (float[64] x) => (float[64] y) <float k = {30000}> { t = Sigmoid(x)  y = Mul(t, k) }"
    local report = gov.convert "float16"
    tap.same({ report.kept, report.may_overflow }, { {}, {} })
end)

tap.test("an operator of your own declares traits, roles and a range", function()
    gov.use(tap.write("own.lua", [[return { operators = { {
        domain = "acme", name = "Pick", inputs = { "rows", "ids" }, traits = { "moves_elements" },
        roles = { ids = "index(rows, 0)" }, build = function(b, _, rows, ids) return b.Gather(rows, ids) end,
    }, {
        domain = "acme", name = "Half", inputs = { "x" }, build = function(_, _, x) return x * 0.5 end,
        range = function(_, x) return { low = x.low / 2, high = x.high / 2 } end,
    } } }]]))
    tap.open [[<ir_version: 10, opset_import: ["" : 21, "acme" : 1]>
        g (int64[40] i) => (float[40] y) <float[3] t = {2, 8, 4}> { [pick] p = acme.Pick(t, i)  y = acme.Half(p) }]]
    local pick = history.model():node "pick"
    tap.same({ pick.traits, pick.roles }, { { moves_elements = true, exact = true }, { "data", "index" } })
    tap.same({ gov.range "y".values[1].low, gov.range "y".values[1].high }, { 1, 4 })
    tap.equal(inputs.make(history.model()).data.i:max(), 2)
    local bad = [[return { operators = { { domain = "acme", name = "Bad", inputs = { "x" }, %s, kernel = print } } }]]
    tap.raises(function() gov.use(tap.write("a.lua", bad:format 'traits = { "exct" }')) end, 'no trait "exct"')
    tap.raises(function() gov.use(tap.write("b.lua", bad:format 'roles = { z = "shape" }')) end, "was declared")
end)

tap.done()
