-- Sound and wrong rewrites of small graphs, as two files. Each is tried in both directions, at GOVSH_SEEDS seeds.

local gov = require "govsh"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local SEEDS = tonumber(os.getenv "GOVSH_SEEDS") or 1

local function model(ports, body, opset)
    local constants, nodes = body:match "^%s*(%b<>)(.*)$"
    local header = ('<ir_version: 10, opset_import: ["" : %d]>'):format(opset or 21)
    return onnx.parse(("%s g %s %s { %s }"):format(header, ports, constants or "", nodes or body))
end

local function hold(name, ports, first, second, wanted, opsets)
    tap.test(name, function()
        local models = { model(ports, first, opsets and opsets[1]), model(ports, second, opsets and opsets[2]) }
        for seed = 0, SEEDS - 1 do
            gov.set { seed = seed }
            for side = 1, 2 do
                -- A model is proved to be itself, so trials are asked for where they are what is tested.
                local result = gov.verify(models[side], models[3 - side], { trials = first == second and 196 or nil })
                local got = result.ok and "sound" or result.verdict
                tap.equal(got, wanted, ("seed %d, side %d, %s"):format(seed, side, result.reason or result.summary))
            end
        end
    end)
end

local function expecting(kind, wanted)
    return function(name, ports, first, second, opsets)
        hold(kind .. ": " .. name, ports, first, second or first, wanted, opsets)
    end
end

local sound, wrong = expecting("sound", "sound"), expecting("wrong", "different")

---The second overflows on plausible inputs. So it may not stand in for the first, but the first may for it.
local function unstable(name, ports, stable, overflowing)
    tap.test("unstable: " .. name, function()
        tap.equal(gov.verify(model(ports, stable), model(ports, overflowing)).verdict, "different")
        tap.equal(gov.verify(model(ports, overflowing), model(ports, stable)).verdict, "same")
    end)
end

local undecided = expecting("undecided", "undecided")

tap.open "g (float[1] x) => (float[1] y) { y = Relu(x) }"

local X = "(float[n,4] x) => (float[n,4] y)"
local ABC = "(float[3] a, float[3] b, float[3] c) => (float[3] y)"
local SCALARS = "(float a, float b, float c) => (float y)"
local HALF = "(float16[n,4] x) => (float16[n,4] y)"
local INTS = "(int64[4] x) => (int64[4] y)"

-- Rounding and overflow.
sound("a regrouped sum", ABC, "t = Add(a, b) y = Add(t, c)", "t = Add(b, c) y = Add(a, t)")
sound("a regrouped sum of scalars", SCALARS, "t = Add(a, b) y = Add(t, c)", "t = Add(b, c) y = Add(a, t)")
sound("a regrouped product", ABC, "t = Mul(a, b) y = Mul(t, c)", "t = Mul(b, c) y = Mul(a, t)")
sound("a common factor", SCALARS, "s = Mul(a, b) t = Mul(a, c) y = Add(s, t)", "t = Add(b, c) y = Mul(a, t)")
sound("two divisions as one", ABC, "t = Div(a, b) y = Div(t, c)", "t = Mul(b, c) y = Div(a, t)")
sound("a division as a product", X, "<float k = {3}> y = Div(x, k)", "<float k = {0.33333334}> y = Mul(x, k)")
sound("two shifts as one", X, "<float a = {1000.1}, float b = {-1000}> t = Add(x, a) y = Add(t, b)",
    "<float a = {0.099975586}> y = Add(x, a)")
sound("a square", X, "<float k = {2}> y = Pow(x, k)", "y = Mul(x, x)")
sound("Sigmoid spelled out", X, "y = Sigmoid(x)",
    "<float k = {1}> n = Neg(x) e = Exp(n) s = Add(e, k) y = Reciprocal(s)")
unstable("Softplus spelled out", X, "y = Softplus(x)", "<float k = {1}> e = Exp(x) s = Add(e, k) y = Log(s)")
sound("Tanh by Sigmoid", X, "y = Tanh(x)",
    "<float one = {1}, float two = {2}> d = Mul(x, two) s = Sigmoid(d) t = Mul(s, two) y = Sub(t, one)")
unstable("LogSoftmax", X, "y = LogSoftmax(x)", "s = Softmax(x) y = Log(s)")
unstable("Softmax spelled out", X, "y = Softmax(x)",
    "<int64[1] a = {-1}> e = Exp(x) s = ReduceSum(e, a) y = Div(e, s)")
sound("a shift before Softmax", X, "<float k = {3}> t = Add(x, k) y = Softmax(t)", "y = Softmax(x)")
sound("Gelu", X, "y = Gelu(x)", [[<float r = {1.4142135}, float one = {1}, float h = {0.5}>
    d = Div(x, r) e = Erf(d) s = Add(e, one) t = Mul(x, s) y = Mul(t, h)]])
sound("HardSwish", X, "y = HardSwish(x)", [[<float a = {3}, float z = {0}, float b = {6}>
    s = Add(x, a) c = Clip(s, z, b) t = Mul(x, c) y = Div(t, b)]])
sound("Relu as Max", X, "y = Relu(x)", "<float z = {0}> y = Max(x, z)")
sound("a mean", "(float[n,m] x) => (float[1,1] y)", "y = ReduceMean(x)",
    "s = ReduceSum(x) k = Size(x) f = Cast<to=1>(k) y = Div(s, f)")
sound("float16 arithmetic regrouped", HALF, "<float16 a = {15500}, float16 b = {16700}> t = Mul(x, a) y = Mul(t, b)",
    "<float16 a = {15500}, float16 b = {16700}> t = Mul(a, b) y = Mul(x, t)")
sound("float16 computed in float", HALF, "t = Mul(x, x) u = Tanh(t) y = Add(u, x)",
    "f = Cast<to=1>(x) t = Mul(f, f) u = Tanh(t) v = Add(u, f) y = Cast<to=10>(v)")
sound("a trip through double", X, "y = Relu(x)", "d = Cast<to=11>(x) r = Relu(d) y = Cast<to=1>(r)")
sound("a scale moved through Relu and MaxPool", "(float[1,2,4] x) => (float[1,2,2] y)",
    "<float k = {3}> t = Mul(x, k) r = Relu(t) p = MaxPool<kernel_shape=[2], strides=[2]>(r) y = Tanh(p)",
    "<float k = {3}> r = Relu(x) p = MaxPool<kernel_shape=[2], strides=[2]>(r) t = Mul(p, k) y = Tanh(t)")
sound("Relu and MaxPool swapped", "(float[1,2,4] x) => (float[1,2,2] y)",
    "r = Relu(x) y = MaxPool<kernel_shape=[2], strides=[2]>(r)",
    "p = MaxPool<kernel_shape=[2], strides=[2]>(x) y = Relu(p)")
sound("ArgMax past Softmax", "(float[n,4] x) => (int64[n,1] y)", "s = Softmax(x) y = ArgMax<axis=1>(s)",
    "y = ArgMax<axis=1>(x)")
sound("ArgMax past a Sigmoid that cannot saturate", "(float[n,4] x) => (int64[n,1] y)",
    "t = Sin(x) s = Sigmoid(t) y = ArgMax<axis=1>(s)", "t = Sin(x) y = ArgMax<axis=1>(t)")
sound("a Sigmoid spelled out before ArgMax", "(float[n,4] x) => (int64[n,1] y)", "s = Sigmoid(x) y = ArgMax<axis=1>(s)",
    "<float one = {1}> m = Neg(x) e = Exp(m) d = Add(e, one) s = Div(one, d) y = ArgMax<axis=1>(s)")
sound("Relu before an unsigned quantizer", "(float[n,4] x) => (uint8[n,4] y)",
    "<float s = {0.1}, uint8 z = {0}> r = Relu(x) y = QuantizeLinear(r, s, z)",
    "<float s = {0.1}, uint8 z = {0}> y = QuantizeLinear(x, s, z)")
sound("a scale folded into a quantizer", "(float[n,64] x) => (int8[n,64] y)",
    "<float k = {3}, float s = {0.1}, int8 z = {0}> t = Mul(x, k) y = QuantizeLinear(t, s, z)",
    "<float s = {0.033333335}, int8 z = {0}> y = QuantizeLinear(x, s, z)")
sound("a cast that truncates anyway", "(float[4] x) => (int32[4] y)", "t = Cast<to=7>(x) y = Cast<to=6>(t)",
    "y = Cast<to=6>(x)")
sound("integers regrouped", INTS, "<int64 a = {3}, int64 b = {5}> t = Mul(x, a) y = Mul(t, b)",
    "<int64 a = {15}> y = Mul(x, a)")
sound("Softmax across opset 13", "(float[n,3,4] x) => (float[n,3,4] y)", "y = Softmax<axis=1>(x)",
    "s = Shape(x) f = Flatten(x) t = Softmax(f) y = Reshape(t, s)", { 11, 13 })

wrong("a constant off by 1e-4", X, "<float k = {0.7}> y = Mul(x, k)", "<float k = {0.70007}> y = Mul(x, k)")
wrong("Gelu by tanh", X, "y = Gelu(x)", 'y = Gelu<approximate="tanh">(x)')
wrong("a trip through float16", X, "h = Cast<to=10>(x) f = Cast<to=1>(h) y = Relu(f)", "y = Relu(x)")
wrong("a trip through float16, on many elements", "(float[64,256] x) => (float[64,256] y)",
    "t = Tanh(x) h = Cast<to=10>(t) y = Cast<to=1>(h)", "y = Tanh(x)")
wrong("a trip through bfloat16", HALF, "h = Cast<to=16>(x) y = Cast<to=10>(h)", "y = Identity(x)")
wrong("a float16 constant off by 2%", HALF, "<float16 a = {15500}> y = Mul(x, a)",
    "<float16 a = {15524}> y = Mul(x, a)")
wrong("a lost epsilon", X, "<float e = {1e-10}> a = Abs(x) s = Add(a, e) y = Log(s)", "a = Abs(x) y = Log(a)")
wrong("x / x", X, "<float k = {1}> d = Div(x, x) y = Add(d, x)", "<float k = {1}> y = Add(k, x)")
wrong("the root of a square", X, "s = Mul(x, x) y = Sqrt(s)", "y = Identity(x)")
wrong("Exp of Log", X, "l = Log(x) y = Exp(l)", "y = Identity(x)")
wrong("a far bound", X, "y = Relu(x)", "<float z = {0}, float b = {1e9}> y = Clip(x, z, b)")
wrong("a very far bound", X, "y = Relu(x)", "<float z = {0}, float b = {1e20}> y = Clip(x, z, b)")
wrong("a bound at one constant", "(float[3] x) => (bool[3] y)", "<float k = {0.3721}> y = Greater(x, k)",
    "<float k = {0.3721}> y = GreaterOrEqual(x, k)")
wrong("ties broken the other way", "(float[n,4] x) => (int64[n,1] y)", "y = ArgMax<axis=1>(x)",
    "y = ArgMax<axis=1, select_last_index=1>(x)")
wrong("halves rounded up", X, "y = Round(x)", "<float h = {0.5}> s = Add(x, h) y = Floor(s)")
wrong("a product with a mask in place of Where", "(float[4] x, bool[4] m) => (float[4] y)",
    "<float z = {0}> y = Where(m, x, z)", "f = Cast<to=1>(m) y = Mul(x, f)")
wrong("a Max under a negative scale", "(float[n,4] x) => (float[1,1] y)",
    "<float k = {-2}> t = Mul(x, k) y = ReduceMax(t)",
    "<float k = {-2}> t = ReduceMax(x) y = Mul(t, k)")
wrong("LeakyRelu as Max with a slope above 1", X, "y = LeakyRelu<alpha=1.5>(x)",
    "<float k = {1.5}> t = Mul(x, k) y = Max(x, t)")
wrong("a quantizer's zero point", "(float[4] x) => (float[4] y)",
    "<float s = {0.1}, int8 z = {0}> q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)",
    "<float s = {0.1}, int8 z = {1}> q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)")
wrong("a quantizer dropped", X,
    "<float s = {0.001}, int16 z = {0}> q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", "y = Identity(x)")

-- What ONNX leaves undefined.
tap.test("a rewrite may define what the original leaves undefined, but not the reverse", function()
    local ports = "g (float[4] x) => (uint8[4] y) "
    local bare = tap.model_file(ports .. "{ y = Cast<to=2>(x) }")
    local clipped = tap.model_file(ports .. "<float a = {0}, float b = {255}> { c = Clip(x, a, b) y = Cast<to=2>(c) }")
    tap.ok(gov.verify(bare, clipped).ok)
    tap.equal(gov.verify(clipped, bare).verdict, "different")
    gov.open(bare)
    tap.equal(gov.verify(clipped).verdict, "undecided")
    tap.ok(gov.verify("@0", clipped).ok)
    gov.open(clipped)
    tap.equal(gov.verify(bare).verdict, "different")
end)

tap.test("a rewrite may run on extreme values that the original fails on, but not the reverse", function()
    local text = [[g (float[64] x) => (float[?,1] y) <float far = {50}, int64[2] shape = {%d, %d}> {
        a = Abs(x)  near = Less(a, far)  kept = Compress(x, near)  y = Reshape(kept, shape) }]]
    local fails_if_empty, total = tap.model_file(text:format(0, -1)), tap.model_file(text:format(-1, 1))
    gov.open(fails_if_empty)
    tap.ok(gov.verify(total).ok)
    gov.open(total)
    tap.equal(gov.verify(fails_if_empty).verdict, "different")
end)

local function buckets(scale)
    return ([[<float z = {0}, int64 none = {0}, float k = {%s}> r = Relu(x) l = Log(r) i = Cast<to=7>(l)
        p = Greater(r, z) w = Where(p, i, none) f = Cast<to=1>(w) s = Mul(x, k) t = Min(s, z)
        y = Add(f, t)]]):format(scale)
end
wrong("beside an undefined cast that is thrown away", X, buckets(1), buckets(1.01))

-- Integers.
wrong("a trip through int32", INTS, "t = Cast<to=6>(x) y = Cast<to=7>(t)", "y = Identity(x)")
wrong("a trip through float", INTS, "t = Cast<to=1>(x) y = Cast<to=7>(t)", "y = Identity(x)")
wrong("a trip through double", INTS, "t = Cast<to=11>(x) y = Cast<to=7>(t)", "y = Identity(x)")
wrong("the sign of Mod", INTS, "<int64 k = {3}> y = Mod(x, k)", "<int64 k = {3}> y = Mod<fmod=1>(x, k)")
wrong("one integer", "(int64[4] x) => (bool[4] y)", "<int64 k = {50257}> y = Less(x, k)",
    "<int64 k = {50257}> y = LessOrEqual(x, k)")
wrong("uint8 wraps", "(uint8[4] x) => (uint8[4] y)", "<uint8 k = {2}> t = Mul(x, k) y = Div(t, k)", "y = Identity(x)")
wrong("the last row of a table", "(int64[2] i) => (float[2] y)", "<float[9] t = {1,2,3,4,5,6,7,8,9}> y = Gather(t, i)",
    "<float[9] t = {1,2,3,4,5,6,7,8,10}> y = Gather(t, i)")
wrong("a negative index", "(int64[2] i) => (float[2] y)", "<float[3] t = {0,1,2}> y = Gather(t, i)",
    "y = Cast<to=1>(i)")

-- Sizes.
local ANY = "(float[n,m] x) => (float[?,?] y)"
wrong("two sizes taken for equal", ANY, "<int64[2] s = {0,-1}> y = Reshape(x, s)",
    "<int64[2] i = {1,0}> s = Shape(x) t = Gather(s, i) y = Reshape(x, t)")
wrong("a Slice that is idle only on short inputs", ANY,
    "<int64[1] a = {0}, int64[1] b = {512}, int64[1] c = {1}> y = Slice(x, a, b, c)",
    "y = Identity(x)")
sound("a Slice to the end", ANY, "<int64[1] a = {0}, int64[1] b = {9223372036854775807}> y = Slice(x, a, b)",
    "y = Identity(x)")
wrong("an Expand that is idle only above 1", "(float[n,4] x, float[m,4] z) => (float[?,4] y)",
    "s = Shape(z) y = Expand(x, s)", "y = Identity(x)")
wrong("ceil_mode on odd sizes", "(float[1,1,n] x) => (float[1,1,?] y)", "y = MaxPool<kernel_shape=[2], strides=[2]>(x)",
    "y = MaxPool<kernel_shape=[2], strides=[2], ceil_mode=1>(x)")
wrong("a product that runs at only one size", "(float[n,3] x) => (float[?,?] y)",
    "<float[3,1] w = {1,2,3}> y = MatMul(x, w)",
    "<float[3,1] w = {1,2,3}, int64[2] s = {3,-1}> r = Reshape(x, s) y = MatMul(r, w)")
sound("sizes that must divide", "(float[n,m] x) => (float[n,?,8] y)",
    "<int64[3] s = {0,-1,8}> r = Reshape(x, s) y = Relu(r)",
    "<int64[3] s = {0,-1,8}> r = Relu(x) y = Reshape(r, s)")
sound("sizes that must add up", "(float[p] a, float[s] b, float[t] c) => (float[t] y)",
    "j = Concat<axis=0>(a, b) y = Mul(j, c)",
    "j = Concat<axis=0>(a, b) y = Mul(c, j)")
wrong("another default", "(float[2] x, float[2] k = {1, 2}) => (float[2] y)", "y = Mul(x, k)",
    "<float[2] c = {1, 2}> y = Mul(x, c)")

-- Control flow and chance.
local function branches(test, rare)
    return ([[<float k = {12345.678}> %s y = If(c) <then_branch = a () => (float[4] t) { t = %s(x) },
        else_branch = b () => (float[4] e) { e = Relu(x) }>]]):format(test, rare)
end
local FOUR = "(float[4] x) => (float[4] y)"
local RARE, NEVER = "s = ReduceSum(x) c = Greater(s, k)", "s = ReduceMax(x) u = Sin(s) c = Greater(u, k)"
wrong("an arm that only large inputs take", FOUR, branches(RARE, "Neg"), branches(RARE, "Abs"))
undecided("an arm that no trial takes", FOUR, branches(NEVER, "Neg"), branches(NEVER, "Abs"))
sound("the same draws", FOUR, "r = RandomNormalLike(x) y = Add(x, r)", "n = RandomNormalLike(x) y = Add(n, x)")
wrong("draws of another spread", FOUR, "r = RandomNormalLike(x) y = Add(x, r)",
    "r = RandomNormalLike<scale=1.1>(x) y = Add(x, r)")
wrong("a sequence in another order", "(float[2] a, float[2] b) => (seq(float[2]) y)", "y = SequenceConstruct(a, b)",
    "y = SequenceConstruct(b, a)")

-- Looking inside.
local function saturated(scale)
    return ([[<float[4] w = {0, 1000, 2000, 3000}, float[4,4] m = {1,2,3,4, 0,1,0,2, 3,1,4,1, 5,9,2,6}, float k = {%s}>
        t = Tanh(x) s = Add(t, w) p = MatMul(s, m) q = Mul(p, k) a = Softmax(q) y = Add(a, x)]]):format(scale)
end
wrong("a scale behind a saturated Softmax", X, saturated(0.5), saturated(0.35))

undecided("outputs that are all NaN", X, "<float k = {-1}> a = Abs(x) s = Sub(k, a) y = Sqrt(s)")
undecided("outputs that no trial moves", X, "<float k = {0}> y = Mul(x, k)")
undecided("no input is accepted", "(float[4] x) => (float[?] y)",
    "<int64[1] k = {9}> c = Cast<to=7>(x) a = Abs(c) i = Add(a, k) y = Gather(x, i)")
sound("outputs that are clamped to one number", X, "<float a = {-1}> r = Relu(x) y = Min(r, a)",
    "<float a = {-1}> y = Clip(x, a, a)")
sound("outputs that follow from a shape", "(float[3,4] x) => (int64 y)", "r = Relu(x) y = Size(r)", "y = Size(x)")

tap.done()
