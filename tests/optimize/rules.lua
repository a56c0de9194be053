-- What the rules leave. That their results are right on many more graphs is for test_random_graphs.py to show.

local history = require "govsh.history"
local optimized = require "optimized"
local tap = require "tap"

local seed = 0

-- An initializer with distinct positive elements.
local function weight(name, ...)
    local count, elements = 1, {}
    for _, length in ipairs { ... } do count = count * length end
    for i = 1, count do
        seed = seed + 1
        elements[i] = ("%.3f"):format(0.2 + seed * 0.618034 % 1)
    end
    return ("float[%s] %s = {%s}"):format(table.concat({ ... }, ","), name, table.concat(elements, ", "))
end

local function model(ports, constants, body)
    return ("g %s <%s> { %s }"):format(ports, table.concat(constants, ", "), body)
end

local function statistics(channels)
    return table.concat({ weight("g", channels), weight("h", channels), weight("m", channels), weight("v", channels) },
        ", ")
end

local IMAGE = "(float[n,4,5,5] x) => (float[n,?,?,?] y)"
local ROWS = "(float[n,s,4] x) => (float[n,?,?] y)"
local BATCHNORM = "y = BatchNormalization (c, g, h, m, v)"

local LAYERNORM = model(ROWS, { "float two = {2}, float e = {0.01}", weight("g", 4), weight("h", 4) }, [[
    m = ReduceMean <axes = [-1]> (x)  d = Sub (x, m)  p = Pow (d, two)  v = ReduceMean <axes = [-1]> (p)
    ve = Add (v, e)  r = Sqrt (ve)  i = Reciprocal (r)  z = Mul (d, i)  zg = Mul (g, z)  y = Add (zg, h)]])

local function gelu(root)
    return model(ROWS, { ("float r = {%s}, float one = {1}, float half = {0.5}"):format(root) },
        "d = Div (x, r)  e = Erf (d)  p = Add (e, one)  h = Mul (x, half)  y = Mul (h, p)")
end

local HEADS = [[
    x = Tanh (given)
    q = MatMul (x, wq)  qr = Reshape (q, heads)  qt = Transpose <perm = [0, 2, 1, 3]> (qr)
    k = MatMul (x, wk)  kr = Reshape (k, heads)  kt = Transpose <perm = [0, 2, 3, 1]> (kr)
    v = MatMul (x, wv)  vr = Reshape (v, heads)  vt = Transpose <perm = [0, 2, 1, 3]> (vr)
    raw = MatMul (qt, kt)  scaled = Div (raw, root)  %s
    o = MatMul (p, vt)  ot = Transpose <perm = [0, 2, 1, 3]> (o)  y = Reshape (ot, rows)]]

local function attention(middle)
    return model("(float[n,s,4] given, bool[n,1,s,s] open) => (float[n,s,4] y)", {
        weight("wq", 4, 4), weight("wk", 4, 4), weight("wv", 4, 4),
        "float root = {2}, float zero = {0}, float low = {-inf}, float far = {-3.4028235e38}",
        "int64[4] heads = {0, 0, 2, 2}, int64[3] rows = {0, 0, 4}",
    }, HEADS:format(middle))
end

optimized {
    { "BatchNormalization folds into a Conv", "Conv",
        model(IMAGE, { weight("w", 2, 4, 3, 3), statistics(2) }, "c = Conv (x, w)" .. BATCHNORM) },
    { "and into a grouped ConvTranspose", "ConvTranspose",
        model(IMAGE, { weight("w", 4, 3, 2, 2), statistics(6) }, "c = ConvTranspose <group = 2> (x, w)" .. BATCHNORM) },
    { "and into a Gemm with beta", "Gemm", model("(float[n,4] x) => (float[n,2] y)",
        { weight("w", 2, 4), weight("b", 2), statistics(2) }, "c = Gemm <transB = 1, beta = 0.5> (x, w, b)"
            .. BATCHNORM) },
    { "Pad, Mul and Add fold into a Conv", "Conv",
        model(IMAGE, { weight("w", 2, 4, 3, 3), weight("s", 2, 1, 1), "int64[8] pads = {0, 0, 1, 2, 0, 0, 1, 0}" },
            "p = Pad (x, pads)  c = Conv (p, w)  m = Mul (c, s)  y = Add (s, m)") },
    { "a factor along the width does not", "Conv Mul",
        model(IMAGE, { weight("w", 3, 4, 3, 3), weight("s", 3) }, "c = Conv (x, w)  y = Mul (c, s)") },
    { "a product of matrices and its addend become a Gemm, which transposes", "Gemm",
        model("(float[4,n] x) => (float[n,2] y)", { weight("w", 4, 2), weight("b", 2) },
            "t = Transpose (x)  p = MatMul (t, w)  y = Add (b, p)") },
    { "a batched one does not", "MatMul Add", model(ROWS, { weight("w", 4, 2), weight("b", 2), weight("s", 2) },
        "p = MatMul (x, w)  a = Add (p, b)  y = Mul (a, s)") },
    { "Transposes cancel through elementwise operators", "Tanh Mul", model(IMAGE, { weight("s", 4) },
        "a = Transpose <perm = [0, 2, 3, 1]> (x)  b = Tanh (a)  c = Mul (b, s) "
        .. "y = Transpose <perm = [0, 3, 1, 2]> (c)") },
    { "Slices that cover an axis become a Split", "Split Mul",
        model(ROWS, { "int64[1] i0 = {0}, int64[1] i2 = {2}, int64[1] far = {99}" },
            "a = Slice (x, i0, i2, i2)  b = Slice (x, i2, far, i2)  y = Mul (a, b)") },
    { "a Split and a Concat cancel", "Relu", model(ROWS, { "int64[2] parts = {1, 3}" },
        "a, b = Split <axis = 2> (x, parts)  c = Concat <axis = -1> (a, b)  y = Relu (c)") },
    { "and the other way round", "Relu Sub", model(ROWS, { "int64[2] parts = {4, 4}" },
        "r = Relu (x)  c = Concat <axis = 2> (x, r)  a, b = Split <axis = 2> (c, parts)  y = Sub (a, b)") },
    { "Clips with disjoint ranges give the later one's bound", "Clip",
        model(ROWS, { "float a = {0}, float b = {1}, float c = {2}, float d = {3}" },
            "t = Clip (x, a, b)  y = Clip (t, c, d)"),
        check = function(result) tap.equal(result.nodes[1].inputs[3].const:item(), 2) end },
    { "a Cast that loses nothing is skipped, and one that rounds is not", "Cast Cast", model(ROWS, { "float u = {0}" },
        "d = Cast <to = 11> (x)  h = Cast <to = 10> (d)  y = Cast <to = 1> (h)") },
    { "rounding by a huge addend is kept", "Add Sub",
        model(ROWS, { "float big = {12582912}" }, "a = Add (x, big)  y = Sub (a, big)") },
    { "LayerNormalization is fused with its epsilon", "LayerNormalization", LAYERNORM, opset = 17,
        check = function(result) tap.close(result.nodes[1].attrs.epsilon, 0.01) end },
    { "an older opset keeps it apart, and is told", "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add", LAYERNORM,
        opset = 16,
        check = function(_, report) tap.same(report.newer[1], { rule = "layernorm", opset = 17, count = 1 }) end },
    { "so is one written as a scale and a shift", "LayerNormalization", opset = 17,
        model(ROWS, { "float e = {0.01}", weight("g", 4), weight("h", 4) }, [[
            m = ReduceMean <axes = [2]> (x)  d = Sub (x, m)  p = Mul (d, d)  v = ReduceMean <axes = [2]> (p)
            ve = Add (v, e)  r = Sqrt (ve)  i = Reciprocal (r)  f = Mul (i, g)
            xs = Mul (x, f)  ms = Mul (m, f)  t = Sub (h, ms)  y = Add (xs, t)]]) },
    { "Gelu is fused", "Gelu", gelu "1.4142135", opset = 20 },
    { "but not with another constant", "Div Erf Add Mul Mul", gelu "1.414", opset = 20 },
    { "HardSwish is fused", "HardSwish", model(ROWS, { "float three = {3}, float zero = {0}, float six = {6}" },
        "a = Add (x, three)  c = Clip (a, zero, six)  p = Mul (x, c)  y = Div (p, six)") },
    { "three projections become one, which takes the scale",
        "Tanh MatMul Reshape Transpose Split Transpose MatMul Softmax MatMul Transpose Reshape",
        attention "p = Softmax (scaled)" },
    { "at opset 23 they feed an Attention", "Tanh MatMul Split Where Attention", opset = 23,
        attention "masked = Where (open, scaled, far)  p = Softmax (masked)" },
    { "rows that are masked throughout stay NaN",
        "Tanh MatMul Split Where Softmax IsNaN Where Attention",
        opset = 23, attention "masked = Where (open, scaled, low)  p = Softmax (masked)" },
    { "or zero, if they were made so", "Tanh MatMul Split Where Attention", opset = 23,
        attention "m = Where (open, scaled, low)  e = Softmax (m)  bad = IsNaN (e)  p = Where (bad, zero, e)" },
    { "skip= leaves a rule out", "Conv BatchNormalization", skip = "batchnorm_into_conv",
        model(IMAGE, { weight("w", 2, 4, 3, 3), statistics(2) }, "c = Conv (x, w)" .. BATCHNORM) },
}

local gov = require "govsh"

tap.test("the same model gives the same bytes", function()
    for _, name in ipairs { "a.onnx", "b.onnx" } do
        tap.equal(tap.govsh { "share/examples/bert.onnx", "-c", "optimize; save " .. tap.path(name) }.status, 0)
    end
    tap.ok(tap.read(tap.path "a.onnx") == tap.read(tap.path "b.onnx"))
end)

tap.test("a mask of a width of its own fuses, and a row that two masks hide stays the mean", function()
    tap.open([[g (float[1,1,s,2] q, float[1,1,k,2] keys, float[1,1,k,2] v, bool[1,1,1,total] pad, bool[s,total] late)
        => (float[1,1,s,2] y) <float low = {-3.4028235e38}, float zero = {0}> {
        t = Transpose <perm = [0,1,3,2]> (keys)  scores = MatMul (q, t)  causal = Where (late, low, zero)
        mask = Where (pad, low, causal)  sum = Add (scores, mask)  p = Softmax (sum)  y = MatMul (p, v) }]], 23)
    gov.optimize()
    tap.contains(tap.operators(), "Attention")
    local rows = { { { { 1, 2 }, { 3, 6 } } } }
    local inputs = { q = { { { { 1, 1 } } } }, keys = rows, v = rows, pad = { { { { true, false } } } },
        late = { { false, true } } }
    tap.same(gov.eval(nil, { inputs = inputs })[1]:list(), { 2, 4 })
end)

tap.test("a model that fails its check gets that message", function()
    local ran = tap.govsh { tap.model_file "g (float[2] x, float[3] z) => (float[2] y) { [sum] y = Add (x, z) }", "-c",
        "optimize" }
    tap.equal(ran.status, 0)
    tap.contains(ran.stderr, 'left as it is: Add "sum"')
    ran = tap.govsh { tap.model_file "g (float[2] x) => (float[2] y) { y = Add (x, ghost) }", "-c", "optimize" }
    tap.equal(ran.status, 1)
    tap.contains(ran.stderr, '"ghost"')
end)

tap.test("an unknown name in skip= suggests the nearest", function()
    tap.open(gelu "1.4142135")
    tap.raises(function() gov.optimize { skip = "gelo" } end, "gelu")
end)

tap.test("only the application that fails its check is left out", function()
    tap.open [[g (float[n] x) => (float[n] y) {
        a = Tanh (x)  b = Sign (a)  c = Mul (b, a)  d = Sign (x)  [bad] y = Mul (d, c) }]]
    gov.use(tap.write("mine.lua", [[
        return { { name = "magnitude", stage = "clean", from = "Mul(Sign(x), y)", to = "Abs(y)" } }]]))
    local report = gov.optimize()
    tap.same({ #report.left_out, report.left_out[1].rule, report.left_out[1].place }, { 1, "magnitude", "bad" })
    tap.equal(history.model():value "c".producer.op, "Abs")
    tap.ok(gov.verify().ok)
end)

tap.test("of applications that pass one by one and not together, the last is left out", function()
    tap.open [[g (float[n] x) => (float[n] y) <float k = {1.01}> {
        a = Mul (x, k)  b = Abs (a)  c = Mul (b, k)  y = Relu (c) }]]
    gov.use(tap.write("near.lua", [[return { { name = "near", stage = "first", from = "Mul(x, 1.01)", to = "x" } }]]))
    local report = gov.optimize { rtol = 0.015 }
    tap.same({ report.verdict, #report.left_out, #history.model():nodes_of "Mul" }, { "approximate", 1, 1 })
end)

tap.done()
