-- Which rules are proved for all shapes, and above all which are not. The arguments are asked directly, so that a wrong
-- rule does not reach them only after the sampled models have failed to refute it.
local general = require "govsh.tools.prove.general"
local gov = require "govsh"
local tap = require "tap"

for rule, argument in pairs {
    ["Neg(Neg(x)) => x"] = "each element",
    ["Where(Not(c), a, b) => Where(c, b, a)"] = "each element",
    ["x * 1:[] => x"] = "each element",
    ["(a:float[s...] / b:[s...]) * b => a"] = "each element",
    ["f:(Min|Max)(x, x) => x"] = "each element",
    ["Elu<alpha=a>(Transpose<perm=p>(x)) => Transpose<perm=p>(Elu<alpha=a>(x))"] = "move elements",
    ["Neg(Gather<axis=a>(Neg(x), i)) => Gather<axis=a>(x, i)"] = "move elements",
    ["Relu(Concat<axis=a>(xs...)) => Concat<axis=a>(Relu(xs)...)"] = "move elements",
    ["MatMul(MatMul(a:[...,_,_], b:[...,_,_]), c:[...,_,_]) => MatMul(a, MatMul(b, c))"] = "matrices",
    ["MatMul(a:[m,k], b:[k,n] - c:[k,n]) => MatMul(a, b) - MatMul(a, c)"] = "matrices",
    ["Transpose<perm=[1,0]>(Transpose<perm=[1,0]>(x:float)) => x"] = "all lengths",
    ["Flatten<axis=1>(x:float[m,n]) => x"] = "all lengths",
} do
    tap.test("for all shapes: " .. rule, function() tap.contains(general({ from = rule }, 30)[1], argument) end)
end

-- Each is wrong somewhere.
for _, rule in ipairs {
    "x * 1 => x", "(a:float / b) * b => a", "Where(c, x, x) => x", "Abs(Abs(x)) - Abs(y) * 0:[] => Abs(x)",
    "Greater(a - b, 0:[]) => Greater(a, b)", "CastLike(Cast<to=double>(x), x) => x",
    "Relu(Abs(x)) => Abs(x)", "Neg(Neg(x)) | Neg(x) => x", "(Abs|Neg)(Abs(x:float)) => Abs(x)",
    "Where(Less(x:float, 0:[]), x * s, x) => PRelu(x, s)", "Min(Max(x:float, a), b) => Clip(x, a, b)",
    "y = LeakyRelu(x:float); Relu(y) => Max(y, x * 0)", "LeakyRelu<alpha=a>(Relu(x) - 1:[]) => LeakyRelu(Relu(x) - 1)",
    "Exp(Pad(x, p)) => Pad(Exp(x), p)", "Relu(Transpose<perm=p>(x)) => Transpose(Relu(x))",
    "Relu(Gather(x, 3)) => Gather(Relu(x), 3)", "Relu(Neg(Transpose(x))) => Transpose(Neg(Relu(x)))",
    "Neg(Concat<axis=a>(x, y)) => Concat<axis=a>(Neg(x), y)", "Neg(Gather<axis=_>(x, i)) => Gather(Neg(x), i)",
    "MatMul(MatMul(a, b), c) => MatMul(a, MatMul(b, c))", "MatMul(a:[n,n], b:[n,n]) => MatMul(b, a)",
    "MatMul(a:[m,k], b:[k,n] + c:[_,n]) => MatMul(a, b) + MatMul(a, c)",
    "Softmax<axis=3>(x) => Softmax<axis=-1>(x)", "Slice(x:float[n], [0], [5000000], [0]) => x",
    "Slice(x:float[n], [0], [5000000000], [0]) => x", "Gather(x:float[n], 3:[]) => Gather(x, -1)",
    "Transpose<perm=[1,0]>(Transpose<perm=[1,0]>(x:float[m,n])) => Reshape(Flatten<axis=0>(x), [m,n])",
    "a:float[m] + b:[n] - b => a",
} do
    tap.test("not for all shapes: " .. rule, function() tap.equal(general({ from = rule }, 5), nil) end)
end

tap.test("a rule that builds in Lua is at most bounded, and a guard takes nothing from a proof", function()
    local options = { cases = 8, seconds = 30 }
    tap.equal(gov.prove({ from = "Neg(Neg(x))", to = function(m) return m.x end }, options).verdict, "bounded")
    tap.equal(gov.prove("Neg(Neg(x)) if rank(x) == 2 => x", options).verdict, "proved")
end)

for rule, condition in pairs {
    ["Softmax<axis=3>(x) => Softmax<axis=-1>(x)"] = "if rank(x) == 4 =>",
    ["Softmax<axis=a>(x) => Softmax<axis=-1>(x)"] = "if a in [-1, rank(x) - 1] =>",
    ["(a:[n] / b:[n]) * b => a"] = "if type(a) in [float16, bfloat16, float, double] =>",
    ["Relu(Neg(x)) => Neg(Relu(x))"] = false, ["(a:float / b) * b => a"] = false,
} do
    tap.test("the condition that it lacks: " .. rule, function()
        local proof = gov.prove(rule, { cases = 24, seconds = 30 })
        tap.equal(proof.verdict, "refuted")
        if condition then tap.contains(proof.holds_as, condition) end
        tap.ok(condition or not proof.holds_as or proof.holds_as:find "rank%(b%) [<=]= 0", proof.holds_as)
    end)
end

for rule, verdict in pairs {
    ["ArgMax<a...>(Neg(x:float)) => ArgMin<a...>(x)"] = "bounded",
    ["ArgMax<axis=a>(Softmax<axis=a>(x:[_,_])) => ArgMax<axis=a>(x)"] = "bounded",
    ["ArgMax<axis=a>(Relu(x)) => ArgMax<axis=a>(x)"] = "refuted",
    ["TopK<axis=a>(x:float, [1]) => ReduceMax<axes=[a]>(x)"] = "bounded",
    ["CumSum<r...>(Neg(x), a) => Neg(CumSum<r...>(x, a))"] = "bounded",
    ["CumSum<reverse=1>(x, a) => CumSum(x, a)"] = "refuted",
    ["Resize<a...>(Neg(x:float), r, s) => Neg(Resize<a...>(x, r, s))"] = "bounded",
    ["Gather(x:float[3], i:int64[2]) * 2 => Gather(x * 2, i)"] = "bounded",
    ["GatherElements(x:float[3,2], i:int64[2,2]) * 2 => GatherElements(x * 2, i)"] = "bounded",
    ["Gather(x:[3], i:int64[2]) => Gather(x, Abs(i))"] = "refuted",
} do
    tap.test(verdict .. ": " .. rule, function()
        local proof = gov.prove(rule, { cases = 8, seconds = 30 })
        tap.equal(proof.verdict, verdict, proof.reason)
    end)
end

tap.done()
