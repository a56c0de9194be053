-- Sizes as values, variables in lists, formulas, guards, variables for operators, alternatives and siblings.
local eval = require "govsh.core.eval"
local gov = require "govsh"
local graphs = require "graphs"
local matching = require "govsh.rewrite.matching"
local tap = require "tap"

local counts = graphs.counts

local function rewritten(body, options, rule)
    return graphs.expression(graphs.rewrite(graphs.model(body, options), rule).outputs[1])
end

counts("variables and _ in lists", "a = Reshape(x, s) out = Transpose<perm=[1,0,2]>(a)",
    { weights = "int64[3] s = {2,-1,1}", outputs = "float[?,?,?] out" }, {
    "Reshape(v, [n, -1, _])", 1, "Reshape(v, [n, _])", 0, "Reshape(v, [n, rest...])", 1, "Reshape(v, [..., 1])", 1,
    "Reshape(v, [n, _, n])", 0, "Reshape(v:[n,_], [n, ...])", 1, "Reshape(v:[_,n], [n, ...])", 0,
    "Reshape(v, [n, _, n - 1])", 1, "Transpose<perm=[1, i, j]>(v)", 1, "Transpose<perm=[i, j, i + j]>(v)", 0,
    "Reshape(v, shape(v))", 0,
})

counts("guards", "a = Softmax<axis=1>(x) out = Pow(a, c)", { inputs = "float[n,4] x", weights = "float c = {2.5}" }, {
    "Softmax<axis=a>(v) if a == rank(v) - 1", 1, "Softmax<axis=a>(v) if a < 0", 0,
    "Softmax<axis=a>(v) if 0 <= a < 1", 0,
    "Pow(v, e) if e > 2 and not e > 3", 1, "Pow(v, e) if v > 2", 0, "Pow(v, e) if not v > 2", 0,
    "Pow(v:[n,k], e) if k % 2 == 0", 1, "Pow(v:[n,k], e) if n == 1", 0, "Pow(v:[n,k], e) if n != 1", 0,
    "Pow(v:[n,k], e) if n == 1 or k == 4", 1, "Pow(v:[n,k], e) if n * k >= n", 1, "Pow(v, e) if shape(v)[-1] == 4", 1,
    "Pow(v, e) if type(v) in [float16, float]", 1, "Pow(v, e) if type(v) == double", 0, "Pow(v, e) if uses(v) == 1", 1,
    "Pow(v, e) if 1 // 0 == 1", 0, "Pow(v, e) => v if e == 2.5", 1, "Pow(v, e) if shape(v)[1:] == [4]", 1,
})

counts("a guard on a string", 'out = Gelu<approximate="tanh">(x)', {}, {
    'Gelu<approximate=a>(v) if a == "tanh"', 1, 'Gelu<approximate=a>(v) if a != "tanh"', 0,
    'Gelu<approximate=a>(v) if a in ["none", "tanh"]', 1,
})

counts("operators by class, alternatives and comparisons",
    "a = Elu<alpha=2.0>(x) b = Elu(y) c = Relu(z) d = Less(a, b) e = Where(d, c, a) out = Softmax(e)", {}, {
    "f:elementwise(v)", 3, "f:(Relu|Softmax)(v)", 2, "f:elementwise(u, v)", 1, "f:elementwise(u) < f(v)", 0,
    "f:elementwise<alpha=p>(u) < g:elementwise(v)", 1, "u < v", 1, "u > v", 0, "u<v", 1, "Where(u < v, _, u)", 1,
    "Relu(v:float16|float)", 1, "Relu(v:(double|int32)[2,3])", 0, "Relu(v) | Softmax(v)", 2,
    "Relu(v:float) | Elu(v)", 3,
})

counts("an attribute variable holds the default that depends on the rank",
    "a = Transpose(x) b = Transpose<perm=[1,0]>(y) out = Add(a, b)", {}, {
    "Transpose<perm=p>(u) + Transpose<perm=p>(v)", 1, "Transpose<perm=[1, i]>(u)", 2,
})

tap.test("a window's attributes have their defaults, but pads has none beside auto_pad", function()
    local model = graphs.model('a = Conv(x, w) out = Conv<auto_pad="SAME_UPPER">(a, w)',
        { inputs = "float[1,2,5] x, float[2,2,3] w", outputs = "float[?,?,?] out" })
    local found = graphs.matches(model, "Conv<pads=p, strides=s, kernel_shape=k>(_, _)")
    tap.same({ found[1].p, found[1].s, found[1].k, found[2].p }, { { 0, 0 }, { 1 }, { 3 } })
end)

tap.test("formulas and operator variables on the right side", function()
    tap.equal(rewritten("out = Softmax<axis=1>(x)", {}, "Softmax<axis=a>(v) => Softmax<axis=a - rank(v)>(v)"),
        "Softmax<axis=-1>(x)")
    tap.equal(rewritten("out = Relu(x)", {}, "Relu(v:[m,n]) => Reshape(v, [m * n, -1]) / n"),
        "Div(Reshape(x, [6,-1]), 3)")
    tap.equal(rewritten("a = Neg(x) out = Elu<alpha=2.0>(a)", {}, "f:(Elu|Relu)(Neg(v)) => Neg(f(v))"),
        "Neg(Elu<alpha=2>(x))")
    tap.equal(rewritten("a = Transpose<perm=[1,2,0]>(x) out = Transpose<perm=[0,2,1]>(a)",
        { inputs = "float[2,3,4] x", outputs = "float[?,?,?] out" },
        "Transpose<perm=q>(Transpose<perm=p>(v)) => Transpose<perm=p[q]>(v)"), "Transpose<perm=[1,0,2]>(x)")
end)

tap.test("symbolic sizes are read when the model runs, in text and in the builder", function()
    local model = graphs.model("out = Relu(x)", { inputs = "float[b,?,3] x", outputs = "float[?,?,?] out" })
    local function result(to)
        local after = graphs.rewrite(model, { from = "Relu(v:[i,j,k])", to = to })
        return eval.values(after, { x = gov.tensor(1, "float", { 5, 2, 3 }) }, after.outputs)[1]
    end
    tap.same(result "Reshape(v, [i * j, 1, k])".shape, { 10, 1, 3 })
    tap.same(result "Slice(v, [0], [(i + 1) // 2], [0])".shape, { 3, 2, 3 })
    tap.equal(result "v * (i * j + 1)":item(1), 11)
    tap.equal(result "v / Sqrt(j * 2)":item(1), 0.5)
    tap.same(result(function(m, b) return b.Reshape(m.v, { m.j, m.k, m.i }) end).shape, { 2, 3, 5 })
end)

local FAN = "a = MatMul(x, y) b = MatMul(x, z) c = MatMul(x, w) d = MatMul(a, w) out = Sum(b, c, d)"
local SQUARES = { inputs = "float[2,2] x, float[2,2] y, float[2,2] z, float[2,2] w" }

tap.test("siblings are one match, however many", function()
    local model = graphs.model(FAN, SQUARES)
    local found = graphs.matches(model, "ys... = MatMul(v, ws)...")
    tap.same({ #found, #found[1].ys, found[1].v.name, found[1].ws[3].name }, { 1, 3, "x", "w" })
    found = graphs.matches(model, "k = _; MatMul(vs, k)...")
    tap.same({ #found, #found[1].outputs, found[1].k.name }, { 1, 2, "w" })
    tap.contains(graphs.why(model, "Sum(v, _, _)..."), "has no sibling")
end)

tap.test("siblings are not merged where one follows from another", function()
    local model = graphs.model("a = MatMul(x, y) b = Relu(a) out = MatMul(x, b)", SQUARES)
    local rule = "MatMul(v, ws)... => Split<axis=1, split=dim(ws, 1)>(MatMul(v, Concat<axis=1>(ws...)))"
    tap.contains(graphs.why(model, rule), "cycle")
end)

tap.test("overlapping matches are every set of nodes", function()
    local model, rule = graphs.model(FAN, SQUARES), { from = "MatMul(v, p), MatMul(v, q)" }
    tap.same({ #matching.find(model, rule), #matching.find_overlapping(model, rule) }, { 1, 3 })
end)

for text, wanted in pairs {
    ["Relu(x) if rnak(x) == 2"] = "did you mean 'rank'", ["Relu(x) if y > 2"] = "'y' is not in the left side",
    ["Relu(x) if rank(x) = 2"] = "write ==", ["Relu(x) if rank(x)"] = "must compare",
    ["Relu(x) if dim(x) > 1"] = "dim takes 2 operands", ["f:elementwize(x)"] = "did you mean 'elementwise'",
    ["Reshape(x, [a..., b...])"] = "only one ...", ["Relu(x) => Reshape(x, [n])"] = "'n' is not in the left side",
    ["Relu(x) | Abs(y) => x"] = "'x' is not in the left side", ["Relu(_)..."] = "must share a variable",
    ["Relu(x) if rank(x) > 1 => x if rank(x) < 3"] = "one `if`", ["f:elementwise<a...>(x)"] = "leave this out",
} do
    tap.test("a fault points at its place: " .. text, function()
        local _, message = pcall(graphs.matches, graphs.model "out = Relu(x)", text)
        tap.contains(message, wanted)
        tap.contains(message, "^")
    end)
end

tap.test("the one-line rules of the examples pass their own tests", function()
    gov.use "share/examples/one_line_rules.lua"
    tap.ok(gov.test("one_line_rules").ok)
end)

tap.done()
