-- Which rules are proved for all shapes, and above all which are not. The arguments are asked directly, so that a wrong
-- rule does not reach them only after the sampled models have failed to refute it.
local general = require "govsh.tools.prove.general"
local gov = require "govsh"
local tap = require "tap"

for rule, argument in pairs {
    ["Neg(Neg(x)) => x"] = "on every way",
    ["Where(Not(c), a, b) => Where(c, b, a)"] = "on every way",
    ["x * 1:[] => x"] = "on every way",
    ["(a:float[s...] / b:[s...]) * b => a"] = "on every way",
    ["f:(Min|Max)(x, x) => x"] = "on every way",
    ["ReduceSum<axes=a>(x * c:[]) => ReduceSum<axes=a>(x) * c"] = "on every way",
    ["Softmax<axis=a>(x + c:[]) => Softmax<axis=a>(x)"] = "on every way",
    ["MatMul(a, b:[s...] + c:[s...]) => MatMul(a, b) + MatMul(a, c)"] = "on every way",
    ["x / ~sqrt(2):[] * ~sqrt(2):float[] => x"] = "on every way",
    ["Elu<alpha=a>(Transpose<perm=p>(x)) => Transpose<perm=p>(Elu<alpha=a>(x))"] = "move elements",
    ["Neg(Gather<axis=a>(Neg(x), i)) => Gather<axis=a>(x, i)"] = "move elements",
    ["Relu(Concat<axis=a>(xs...)) => Concat<axis=a>(Relu(xs)...)"] = "move elements",
    ["MatMul(MatMul(a:[...,_,_], b:[...,_,_]), c:[...,_,_]) => MatMul(a, MatMul(b, c))"] = "matrices",
    ["MatMul(MatMul(a:[m,k], b:[k,n]), c:[n]) => MatMul(a, MatMul(b, c))"] = "matrices",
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
    "y = LeakyRelu(x:float); Relu(y) => Max(x, y * 0)", "LeakyRelu<alpha=a>(Relu(x) - 1:[]) => LeakyRelu(Relu(x) - 1)",
    "Exp(Pad(x, p)) => Pad(Exp(x), p)", "Relu(Transpose<perm=p>(x)) => Transpose(Relu(x))",
    "Relu(Gather(x, 3)) => Gather(Relu(x), 3)", "Relu(Neg(Transpose(x))) => Transpose(Neg(Relu(x)))",
    "Neg(Concat<axis=a>(x, y)) => Concat<axis=a>(Neg(x), y)", "Neg(Gather<axis=_>(x, i)) => Gather(Neg(x), i)",
    "MatMul(MatMul(a, b), c) => MatMul(a, MatMul(b, c))", "MatMul(a:[n,n], b:[n,n]) => MatMul(b, a)",
    "MatMul(a:[m,k], b:[k,n] + c:[_,n]) => MatMul(a, b) + MatMul(a, c)",
    "Softmax<axis=3>(x) => Softmax<axis=-1>(x)", "Slice(x:float[n], [0], [5000000], [0]) => x",
    "Slice(x:float[n], [0], [5000000000], [0]) => x", "Gather(x:float[n], 3:[]) => Gather(x, -1)",
    "Transpose<perm=[1,0]>(Transpose<perm=[1,0]>(x:float[m,n])) => Reshape(Flatten<axis=0>(x), [m,n])",
    "a:float[m] + b:[n] - b => a", "x * ~1.41:float[] => x * 1.41", "x:float16 + 2049:[] - 2048:[] => x + 1",
    "Relu(ReduceMax<axes=a>(x:float)) => ReduceMax<axes=a>(Relu(x))", "ReduceMean(x:float) * 0:[] => ReduceSum(x) * 0",
    "ReduceSum(x:float) => ReduceSum(x) + 0 * ReduceMax(x)", "ReduceSum(x + c:[]) => ReduceSum(x) + c",
    "ReduceSum(x * y) => ReduceSum(x) * ReduceSum(y)", "ReduceSum(x + y) => ReduceSum(x) + ReduceSum(y)",
    "ReduceSum<axes=[0]>(x) => ReduceSum<axes=[-1]>(x)", "ReduceSum<axes=a>(x) => ReduceSum(x)",
    "x * ReduceSum<axes=a, keepdims=0>(x) => x * ReduceSum<axes=a>(x)",
    "ReduceSum<axes=a>(x * ReduceSum<axes=a, keepdims=0>(x))"
        .. " => ReduceSum<axes=a>(x) * ReduceSum<axes=a, keepdims=0>(x)",
    "ReduceSum<axes=a>(Relu(x:float)) => Relu(ReduceSum<axes=a>(x))", "Softmax<axis=a>(x + c) => Softmax<axis=a>(x)",
    "ReduceSum(x:float) => ReduceSum(x * x / x)", "Softmax(x) => Exp(x) / ReduceSum<axes=[-1]>(Exp(x))",
    "MatMul(a, b) * c => MatMul(a * c, b)", "MatMul(a, b + c) => MatMul(a, b) + MatMul(a, c)",
    "MatMul(a, b) => Gemm(a, b)", "Gemm<transA=t>(a, b) => MatMul(a, b)", "Reshape(x, s) => x",
    "MatMul(MatMul(a:[...,n,n], v:[n]), b:[n,n]) => MatMul(a, MatMul(v, b))",
    "MatMul(MatMul(a:[n,n], b:[...,n,n]), v:[n]) => MatMul(a, MatMul(b, v))",
    "Cast<to=t>(Cast<to=float16>(x:float)) => Cast<to=t>(x)",
    "Neg(Neg(x:float)) => Cast<to=float>(Cast<to=float16>(x))",
    "Mod<fmod=1>(Abs(x:float), 2:[]) => Mod(Abs(x), 2)", "Clip(x:float, a, b) => Min(Max(x, a), b)",
    "MatMul(a:[m,k] + b:[m,j], c:[j,n]) => MatMul(a, c) + MatMul(b, c)",
    "MatMul(c:[m,j], a:[k,n] + b:[j,n]) => MatMul(c, a) + MatMul(c, b)",
    "Cast<to=int64>(Cast<to=int32>(Size(x:float[m,n]))) => Size(x)",
    "Shape(x:float[n]) => Cast<to=int64>(Cast<to=int32>(Shape(x)))",
    "Shape(x:float[n]) * Shape(x) * Shape(x) / Shape(x) => Shape(x) * Shape(x)",
    "Less(x:double, 0.10000000149011612:[]) => Less(x, 0.1)",
    "Less(x:double[n], 0.10000000149011612:[]) => Less(x, 0.1)",
} do
    tap.test("not for all shapes: " .. rule, function() tap.equal(general({ from = rule }, 5), nil) end)
end

-- Each is proved while `slips` says no, and is wrong where it says yes.
for name, case in pairs {
    ["an axis plus another value's rank"] = { "Softmax<axis=a>(x:float) + y",
        slips = function(m) return m.a < -6 and m.y.rank and m.a + m.y.rank < 0 end,
        right = function(m, b) return b.Softmax(m.x, { axis = m.a }) + m.y end },
    ["an infinite constant"] = { "Max(x:float, c:const[])",
        slips = function(m) return math.abs(m.c.const:uniform() or 0) == math.huge end,
        right = function(m, b) return b.Max(m.c, m.x) end },
    ["the float nearest to 0.1"] = { "x:float + c:const[]",
        slips = function(m)
            local number = m.c.const:uniform()
            return number and number > 0.1 and number <= 0.10000000149011612
        end,
        right = function(m) return m.c + m.x end },
    ["a Constant node"] = { "x = Constant<_...>(); Neg(x:float)",
        slips = function(m) return m.x.is_constant end,
        right = function(m) return -m.x end },
    ["a constant that is NaN"] = { "x:float + c:const[]",
        slips = function(m)
            local number = m.c.const:uniform()
            return number and number ~= number
        end,
        right = function(m) return m.c + m.x end },
} do
    tap.test("a way that only this takes is followed: " .. name, function()
        local function to(m, b) return case.slips(m) and m.x or case.right(m, b) end
        tap.ok(general({ from = case[1], to = case.right, opset = 13 }, 30))
        tap.equal(general({ from = case[1], to = to, opset = 13 }, 5), nil)
    end)
end

tap.test("a new bound must be a scalar, as onnxruntime wants, and not just have one element", function()
    local function clips(where)
        return general({ from = "Max(x:float, c:const)", to = "Clip(x, c)", where = where, opset = 13 }, 30)
    end
    tap.ok(clips(function(m) return m.c.rank == 0 end))
    local function is_single(m) return m.c.const.count == 1 and m.x.rank and m.c.rank and m.c.rank <= m.x.rank end
    tap.equal(clips(is_single), nil)
end)

tap.test("what a guard does to the match reaches no right side in text", function()
    local function swap(m)
        for _, name in ipairs { "y" } do m[name] = m.x end
        if m.a then m.a[1] = 0 end
        return true
    end
    tap.equal(general({ from = "x:float + y:[] * 0:[]", to = "y", where = swap }, 5), nil)
    tap.open("g (float[3,3] x) => (float[3] y) { y = ReduceSum<axes=[1], keepdims=0>(x) }", 11)
    local sum = "ReduceSum<axes=a, keepdims=0>(x)"
    tap.equal(gov.rewrite({ from = sum, to = ("Identity(%s)"):format(sum), where = swap }).verdict, "identical")
end)

tap.test("what the entries say of broadcasting and of attributes is what inference says", function()
    local forms = require "govsh.graph.builder.forms"
    local function is_valid(form, shapes, attrs)
        local draft, inputs = require("govsh.core.model").new(), {}
        draft:set_opset("", math.max(form.since, 7))
        local b = require("govsh.graph.builder").new(draft)
        for port, shape in ipairs(shapes) do
            local types = form.types[form.inputs[math.min(port, #form.inputs)].type]
            local dtype = require("govsh.base.lists").position(types, "int32") and "int32" or types[1]
            inputs[port] = b:input("x" .. port, dtype, shape)
        end
        local y = b:output(b:make(form.name, inputs, attrs))
        return y.dtype ~= nil and not require("govsh.tools.prove.case").fault(draft)
    end
    local count = 0
    for op, entry in pairs(require("govsh.ops").all()) do
        local known = require("govsh.core.ops").describe(op)
        for _, version in ipairs(known and known.domain == "" and entry.meaning and known.versions or {}) do
            local form = forms.at(op, math.max(version, 7))
            local second = form and (form.repeats and form.inputs[1] or form.inputs[2])
            if second and (form.traits.elementwise or entry.broadcasts) and second.role ~= "bound" then
                local way, third = entry.broadcasts and entry.broadcasts(form.since), form.inputs[3] and { 1 }
                -- A second operand that is too large is tolerated, as runtimes do.
                tap.ok(way or is_valid(form, { { 2, 1 }, { 3 }, third }, {}), op)
                tap.equal(is_valid(form, { { 2, 3 }, { 3 }, third }, {}), way ~= "never", op)
                count = count + 1
            end
            for name, choices in pairs(form and entry.choices or {}) do
                local shapes = { { 2 }, second and { 2 } or nil }
                tap.ok(is_valid(form, shapes, { [name] = choices[#choices] }), op)
                tap.ok(not is_valid(form, shapes, { [name] = math.type(choices[1]) and 3 or "other" }), op)
            end
        end
    end
    tap.ok(count > 40)
end)

tap.test("a right side in Lua is followed, and a guard takes nothing from a proof", function()
    local options = { cases = 8, seconds = 30 }
    tap.equal(gov.prove({ from = "Neg(Neg(x))", to = function(m) return m.x end }, options).verdict, "proved")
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
