-- Each form of the pattern language, with what it must match and what it must not.
local graphs = require "graphs"
local tap = require "tap"

local counts, names = graphs.counts, graphs.names

local function only(model, pattern)
    local matches = graphs.matches(model, pattern)
    tap.equal(#matches, 1, pattern)
    return matches[1]
end

counts("a constraint on a defined name holds where the name is used", "a = Relu(x) out = Neg(a)", {}, {
    "y:float = Relu(_); Neg(y)", 1,
    "y:int64 = Relu(_); Neg(y)", 0,
    "y:[_,_,_,_,_] = Relu(_); Neg(y)", 0,
})

counts("operators and variables", "a = Relu(x) b = Relu(a) c = Sub(b, b) out = Sub(c, y)", {}, {
    "Relu(v)", 2, "Relu(Relu(v))", 1, "Relu(Relu(Relu(v)))", 0, "Sigmoid(v)", 0, "ai.onnx.Relu(v)", 2,
    "Sub(v, v)", 1, "Sub(u, v)", 2, "Sub(_, _)", 2, "Sub(Relu(v), Relu(v))", 1, "Sub(v, Sub(_, _))", 0,
    "Sub(Relu(v), v)", 0,
})

counts("domains", 'a = com.microsoft.Gelu(x) b = Gelu(a) out = my.ops.Thing<k=2>(b, y)',
    { domains = '"com.microsoft" : 1, "my.ops" : 1' }, {
        "com.microsoft.Gelu(v)", 1, "Gelu(v)", 1, "Gelu(Gelu(v))", 0, "Gelu(com.microsoft.Gelu(v))", 1,
        "my.ops.Thing<k=2>(u, v)", 1, '"my.ops.Thing"(u, v)', 1, "my.ops.Thing<k=3>(u, v)", 0, "my.ops.Thing(u)", 0,
        "other.Thing(u, v)", 0,
    })

counts("differences and quotients keep their order", "a = Relu(x) b = Sub(a, y) out = Div(b, z)", {}, {
    "Relu(u) - v", 1, "v - Relu(u)", 0, "(u - v) / t", 1, "t / (u - v)", 0, "u - v / t", 0,
})

counts("precedence and negation", "a = Neg(x) b = Mul(a, y) out = Add(z, b)", {}, {
    "-u * v + t", 1, "t + v * -u", 1, "-(u * v) + t", 0, "u * (v + t)", 0,
})

counts("products in any order and grouping", "a = Relu(x) b = Tanh(y) c = Exp(z) d = Mul(a, b) out = Mul(c, d)", {}, {
    "Relu(_) * Tanh(_) * Exp(_)", 1, "Exp(_) * Relu(_) * Tanh(_)", 1, "Tanh(_) * (Exp(_) * Relu(_))", 1,
    "Tanh(_) * Relu(_)", 1, "Mul(Tanh(_), Relu(_))", 1, "Mul(Mul(Exp(_), Relu(_)), Tanh(_))", 0,
    "Relu(_) + Tanh(_) + Exp(_)", 0, "a * b * c * d", 0,
    -- No factor is left over, and no variable stands for a product that the graph does not compute.
    "Exp(_) * Relu(_)", 0, "Exp(_) * rest", 1, "Relu(_) * rest", 1, "p = Exp(_) * Relu(_); p * Tanh(_)", 0,
})

counts("regrouping does not go through a value with other users",
    "a = Relu(x) b = Tanh(y) c = Exp(z) d = Add(a, b) out = Add(d, c)", { outputs = "float[2,3] out, float[2,3] d" }, {
        "Relu(_) + Exp(_) + Tanh(_)", 0, "Relu(_) + (Tanh(_) + Exp(_))", 0, "Exp(_) + (Tanh(_) + Relu(_))", 1,
    })

tap.test("factors are bound in their order where that fits", function()
    local m = only(graphs.model "a = Mul(x, y) b = Mul(z, w) out = Mul(a, b)", "p * q * r * s")
    tap.equal(names { m.p, m.q, m.r, m.s }, "x y z w")
    tap.equal(names(m.nodes), "a b out")
end)

local CONSTANTS = [[
    half = Constant<value = float {-0.5}>() tiny = Constant<value_float = 1e-5>()
    list = Constant<value_ints = [0, -1]>()
    a = Add(x, ones) b = Mul(a, half) c = Div(b, tiny) d = Sub(c, mixed) e = Pow(d, given) out = Reshape(e, list)]]
counts("constants", CONSTANTS, {
    inputs = "float[2,3] x, float given",
    weights = "float[2,3] ones = {1,1,1,1,1,1}, float[3] mixed = {2,2,3}, float given = {2}",
}, {
    "v + 1", 1, "1.0 + v", 1, "v + 2", 0, "v + 1.000001", 0, "v * -0.5", 1, "v * 0.5", 0, "v / 1e-5", 1, "v / 1e-6", 0,
    "v - 2", 0, "v - [2, 2, 3]", 1, "v - [2, 2]", 0, "v - [2, 3, 2]", 0, "Reshape(v, [0, -1])", 1,
    "Reshape(v, [0, 1])", 0, "Reshape(v, 0)", 0, "Pow(v, 2)", 0, "Pow(v, _:const)", 0, "v + [1]", 0,
})

counts("a number is rounded to a float type, but is never cut to an integer", [[
    a = Mul(h, tenth) b = Mul(i, zero) c = Add(i, big) d = And(t, yes) e = Add(h, top) out = Add(x, none)]], {
    inputs = "float16[2] h, int64[2] i, bool[2] t, float[0] x",
    weights = "float16 tenth = {11878}, int64 zero = {0}, int64 big = {9007199254740993}, bool yes = {1}, "
        .. "float16 top = {31744}, float[0] none = {}",
}, {
    "v * 0.1", 1, "v * 0.1002", 0, "v * 0", 1, "v * 0.4", 0, "v + 9007199254740993", 1, "v + 9007199254740992", 0,
    "And(v, 1)", 1, "And(v, 0)", 0, "v + inf", 1, "v + -inf", 0, "v + 1e9", 0, "v + 0", 0, "v + []", 1,
})

counts("approximate constants", "a = Div(x, root) b = Mul(h, rough) c = Add(d, exact) out = Sub(x, near)", {
    inputs = "float[2,3] x, float16[2] h, double[2] d",
    -- 15784 is 1.4140625 in float16.
    weights = "float root = {1.41421354}, float16 rough = {15784}, double exact = {0.7978845608028654}, "
        .. "float near = {1.4143}",
}, {
    "v / ~1.4142", 1, "v / 1.4142", 0, "v / ~1.41", 1, "v / ~1.41421", 1, "v / ~1.41422", 0, "v / ~1.5", 0,
    "v / ~sqrt(2)", 1, "v / ~sqrt(3)", 0, "v / ~-1.4142", 0, "v / ~14.142e-1", 1,
    "v * ~1.4142", 1, "v * ~sqrt(2)", 1, "v * ~1.416", 0,
    "v + ~sqrt(2 / pi)", 1, "v + ~(1 / sqrt(pi / 2))", 1, "v + ~0.79788", 1, "v + ~0.79789", 0,
    "v - ~1.4142", 0, "v - ~1.414", 1, "v - ~sqrt(2)", 0,
})

counts("constraints", "a = MatMul(x, k) b = MatMul(a, s) c = Cast<to=7>(b) out = Abs(c)", {
    inputs = "float[n,2] x, float[3,3] s", weights = "float[2,3] k = {1,2,3,4,5,6}", outputs = "int64[n,3] out",
}, {
    "MatMul(_, v:const)", 1, "MatMul(v:const, _)", 0, "Abs(v:int64)", 1, "Abs(v:float)", 0, "Abs(v):int64[_,3]", 1,
    "MatMul(u:float[m,k], v:[k,j])", 2, "MatMul(u:[m,k], v:[k,k])", 1, "MatMul(u:[m,k], v:[m,_])", 0,
    "MatMul(_:[_], _)", 0, "MatMul(_:[_,2], _)", 1, "MatMul(_, v:const float[2,3])", 1, "MatMul(_, v:const[3,3])", 0,
    "MatMul(_:[lead...,k], _:[k,_]):[lead...,_]", 2, "MatMul(_:[d...], _:[d...])", 0, "MatMul(_:[_,_,_,d...], _)", 0,
})

tap.test("sizes are bound, and an unknown size equals no other", function()
    local m = only(graphs.model("out = Relu(x)", { inputs = "float[n,4,5] x" }), "Relu(v:[first, rest...])")
    tap.same({ m.first, m.rest }, { "n", { 4, 5 } })
    local model = graphs.model("out = Add(x, y)", { inputs = "float[?] x, float[?] y" })
    tap.equal(#graphs.matches(model, "u:[k] + v:[k]"), 0)
    tap.equal(#graphs.matches(model, "u:[j] + v:[k]"), 1)
end)

counts("attributes and their defaults", [[
    a = Softmax(x) b = Softmax<axis=0>(a) c = Transpose<perm=[1,0]>(b) d = Transpose(c)
    e = LeakyRelu<alpha=0.1>(d) f = Gelu<approximate="tanh">(e) out = Cast<to=10>(f)]], {}, {
    "Softmax(v)", 2, "Softmax<axis=-1>(v)", 1, "Softmax<axis=0>(v)", 1, "Softmax<axis=1>(v)", 0,
    "Softmax<axis: int = 0>(v)", 1, "Softmax<axis=a>(Softmax<axis=a>(v))", 0, "Softmax<axis=b>(Softmax<axis=a>(v))", 1,
    "Transpose<perm=[1,0]>(v)", 2, "Transpose<perm=[0,1]>(v)", 0, "Transpose<perm=[2,1,0]>(v)", 0,
    "LeakyRelu<alpha=0.1>(v)", 1, "LeakyRelu<alpha=0.01>(v)", 0, "LeakyRelu<alpha=~0.10>(v)", 1,
    'Gelu<approximate="tanh">(v)', 1, 'Gelu<approximate="none">(v)', 0,
    "Cast<to=10>(v)", 1, "Cast<to=float16>(v)", 1, "Cast<to=float>(v)", 0,
})

tap.test("what is an attribute at one opset and an input at another matches either way", function()
    local old = graphs.model("a = Unsqueeze<axes=[0]>(x) out = Clip<max=6.0>(a)", { opset = 9 })
    local new = graphs.model("a = Unsqueeze(x, axes) out = Clip(a, , top)",
        { weights = "int64[1] axes = {0}, float top = {6}" })
    for _, model in ipairs { old, new } do
        tap.same(only(model, "Unsqueeze<axes=a>(v)").a, { 0 })
        tap.equal(only(model, "Clip<max=top>(v)").top, 6)
        for _, pattern in ipairs { "Unsqueeze<axes=[0]>(v)", "Unsqueeze(v, [0])", "Clip<max=6>(v)", "Clip(v, _, 6)" } do
            tap.equal(#graphs.matches(model, pattern .. " => v"), 1, pattern)
        end
        for _, pattern in ipairs { "Unsqueeze<axes=[1]>(v)", "Unsqueeze(v, [1])", "Clip<min=0>(v)", "Clip(v, 0, 6)" } do
            tap.equal(#graphs.matches(model, pattern), 0, pattern)
        end
    end
    local computed = graphs.model("out = Unsqueeze(x, axes)", { inputs = "float[2] x, int64[1] axes" })
    tap.equal(#graphs.matches(computed, "Unsqueeze<axes=a>(v)"), 0)
end)

local CONVS = [[
    a = Conv<group=1, pads=[1,1]>(x, k) b = Conv<pads=[1,1]>(a, k, bias) out = Conv<strides=[2]>(b, k)]]
local CONV_PORTS = { inputs = "float[1,1,8] x, float[1,1,3] k, float[1] bias", outputs = "float[1,1,?] out" }

counts("absent inputs and the other attributes", CONVS, CONV_PORTS, {
    "Conv(v, k)", 3, "Conv(v, k, b)", 1, "Conv(v, k, b?)", 3, "Conv(v, k, _)", 3, "Conv(v, k, b?:const)", 2,
    "Conv(v, k, 0?)", 2, "Conv(Conv(v, k, b?), k, b?)", 0, "Conv<attrs...>(Conv<attrs...>(v, _), _)", 1,
    "Conv<strides=[1]>(v, k)", 2, "Conv<strides=[1,1]>(v, k)", 0, "Conv<pads=[0,0]>(v, k)", 1,
})

tap.test("what they are bound to", function()
    local matches = graphs.matches(graphs.model(CONVS, CONV_PORTS), "Conv<group=g, strides=s, attrs...>(v, k, b?)")
    tap.same({ matches[1].g, matches[1].s, matches[1].b, matches[1].attrs }, { 1, { 1 }, nil, { pads = { 1, 1 } } })
    tap.same({ matches[2].b.name, matches[3].s, matches[3].attrs }, { "bias", { 2 }, {} })
end)

local CONCATS = "a = Relu(x) b = Relu(y) c = Concat<axis=0>(a, b) out = Concat<axis=0>(z, c, w, z)"
counts("any number of inputs", CONCATS, {}, {
    "Concat(vs...)", 2, "Concat(u, v)", 1, "Concat(u, v, t)", 0, "Concat(us..., Concat(_...), vs...)", 1,
    "Concat(Concat(_...), vs...)", 0, "Concat(u, _..., u)", 1, "Concat(us..., us...)", 0, "Concat(Relu(vs)...)", 1,
    "Concat(Tanh(vs)...)", 0, "Concat(Relu(_)..., last)", 1, "Concat(vs:const...)", 0, "Concat(vs:[2,3]...)", 1,
    "Concat(a, b, c, d, e, vs...)", 0,
})

tap.test("lists are bound in order, and may be empty", function()
    local model = graphs.model(CONCATS)
    local m = only(model, "Concat(us..., Concat(Relu(inner)...), vs...)")
    tap.same({ names(m.us), names(m.inner), names(m.vs), names(m.nodes) }, { "z", "x y", "w z", "a b c out" })
    tap.same(only(model, "Concat(us..., Relu(_), Relu(_))").us, {})
end)

counts("optional operators and alternatives",
    "a = Relu(x) b = Cast<to=1>(a) c = Neg(b) d = Sigmoid(c) out = Neg(d)", {}, {
        "Neg(Cast?(Relu(v)))", 1, "Neg(Cast?(Sigmoid(v)))", 1, "Neg(Cast?(Tanh(v)))", 0, "Neg(Abs?(Relu(v)))", 0,
        "Neg(Cast?<to=7>(Relu(v)))", 0, "Cast?(Relu(v))", 2, "Abs?(Relu(v))", 1,
        "(Relu|Sigmoid)(v)", 2, "(Tanh|Exp)(v)", 0, "Neg(Cast?((Relu|Sigmoid)(v)))", 2, "Neg((Cast|Abs)?(Relu(v)))", 1,
    })

tap.test("an optional operator is taken where it is there", function()
    local model = graphs.model "a = Cast<to=1>(x) out = Neg(a)"
    tap.equal(only(model, "Neg(Cast?(v))").v.name, "x")
    tap.equal(only(model, "Neg(Abs?(v))").v.name, "a")
    tap.equal(only(model, "Neg(Cast?(v)) ").root.label, "out")
end)

counts("named inner values", "s = Sigmoid(x) a = Mul(x, s) t = Sigmoid(y) b = Mul(x, t) out = Sub(a, b)", {}, {
    "s = Sigmoid(v); v * s", 1, "s = Sigmoid(v); u * s", 2, "s = Sigmoid(v); (v * s) - (v * s)", 0,
    "s = Sigmoid(v); p = s * v; p - _", 1, "s = Sigmoid(v); p = s * v; _ - p", 0,
})

local SPLIT = "p, q = Split<axis=0, num_outputs=2>(x) a = Sub(p, q) b = Neg(q) out = Concat<axis=0>(p, q)"
counts("results by position", SPLIT, {}, {
    "a, b = Split(v); a - b", 1, "a, b = Split(v); b - a", 0, "a, b = Split(v); Neg(a)", 0,
    "_, b = Split(v); Neg(b)", 1,
    "Neg(Split(v))", 0, "Split(v) - _", 1, "a, b = Split(v)", 1, "a, b, c = Split(v)", 0, "a, b, c? = Split(v)", 1,
    "parts... = Split(v); Concat(parts...)", 1, "a, b = Split(v); Concat(b, a)", 0,
})

local SIBLINGS = "q = MatMul(x, y) k = MatMul(x, z) n = Neg(x) v = MatMul(n, w) out = Sum(q, k, v)"
counts("several roots", SIBLINGS, {}, {
    "MatMul(v, a), MatMul(v, b)", 1, "p = MatMul(v, a); q = MatMul(v, b); r = MatMul(v, c)", 0,
    "MatMul(v, a), MatMul(Neg(v), b)", 1, "MatMul(v, a), MatMul(v, b), MatMul(Neg?(v), c)", 1,
    "MatMul(v, a), MatMul(a, b)", 0, "n = Neg(v); MatMul(v, a)", 2, "n = Relu(v); MatMul(v, a)", 0,
})

tap.test("the fields of a match", function()
    local model = graphs.model(SIBLINGS)
    local m = only(model, "p = MatMul(v, a); q = MatMul(v, b)")
    tap.same({ names(m.outputs), names(m.nodes), m.root.label, m.exclusive }, { "q k", "q k", "q", true })
    tap.equal(m.model, model)
    tap.equal(only(graphs.model(SPLIT), "_, b = Split(v); Neg(b)").exclusive, false)
end)

counts("subgraphs and functions", [[
    a = Relu(x)
    b = If(c) <then_branch = yes () => (float[2,3] t) { u = Relu(y) t = Neg(u) },
               else_branch = no () => (float[2,3] e) { e = Neg(a) }>
    out = my.f<slope=0.5>(b)]], {
    inputs = "float[2,3] x, float[2,3] y, bool c", domains = '"my" : 1',
    functions = '<domain: "my", opset_import: ["" : 21]> f <slope> (i) => (o) '
        .. "{ r = Relu(i) n = Neg(r) o = LeakyRelu<alpha: float = @slope>(n) }",
}, {
    "Neg(Relu(v))", 3, "my.f(If(c))", 1, "LeakyRelu(v)", 1, "LeakyRelu<alpha=0.01>(v)", 0, "LeakyRelu<alpha=a>(v)", 0,
})

tap.test("the one GELU pattern finds each grouping and float type, and no other constant", function()
    local spellings = {
        "p = Mul(x, s) out = Mul(p, half)", "p = Mul(half, s) out = Mul(x, p)", "p = Mul(x, half) out = Mul(s, p)",
    }
    local types = {
        float = "1.4142135, 1, 0.5", double = "1.4142135623730951, 1, 0.5", float16 = "15784, 15360, 14336",
        bfloat16 = "16309, 16256, 16128",
    }
    for dtype, numbers in pairs(types) do
        local root, one, half = numbers:match "(.*), (.*), (.*)"
        for _, spelling in ipairs(spellings) do
            local model = graphs.model("d = Div(x, root) e = Erf(d) s = Add(one, e) " .. spelling, {
                inputs = dtype .. "[4] x", outputs = dtype .. "[4] out",
                weights = ("%s root = {%s}, %s one = {%s}, %s half = {%s}")
                    :format(dtype, root, dtype, one, dtype, half),
            })
            tap.equal(only(model, "x * (Erf(x / ~1.4142) + 1) * 0.5").x.name, "x")
            tap.equal(#graphs.matches(model, "x * (Erf(x / 1.5) + 1) * 0.5"), 0)
            tap.equal(#graphs.matches(model, "x * (Erf(x / ~1.5) + 1) * 0.5"), 0)
        end
    end
end)

tap.done()
