local gov = require "govsh"
local json = require "dkjson"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

-- The solver's limit is in wall time, which a busy machine must not turn into a failure.
local PATIENT = { seconds = 30, cases = os.getenv "GOVSH_SANITIZED" and 16 or nil }

local function prove(rule) return gov.prove(rule, PATIENT) end

local function results(text, inputs)
    local model, feeds = onnx.parse(text), {}
    for _, input in ipairs(inputs) do
        local value = model:value(input.name)
        feeds[input.name] = value and value.is_input and input.value or nil
    end
    return require("govsh.core.eval").values(model, feeds, model.outputs, { generic = true })[1]
end

for _, rule in ipairs {
    "MatMul(MatMul(a:[m,k], b:[k,n]), c:[n,p]) => MatMul(a, MatMul(b, c))",
    "two_transposes",
    "Transpose<perm=[1,0,2]>(Transpose<perm=[0,2,1]>(x)) => Transpose<perm=[2,0,1]>(x)",
    "Relu(MaxPool<attrs...>(x)) => MaxPool<attrs...>(Relu(x))",
    "batchnorm_into_conv",
    "Relu(Concat<axis=a>(xs...)) => Concat<axis=a>(Relu(xs)...)",
    "x * (Erf(x / ~1.4142) + 1) * 0.5 => Gelu(x)",
    "Log(a) + Log(b) => Log(a * b)",
    "Sigmoid(x) => Tanh(x * 0.5) * 0.5 + 0.5",
    "Greater(a:float - b, 0) => Greater(a, b)",
    "Identity(x) => x",
    "Log(Exp(x)) => x",
    "SpaceToDepth<blocksize=b>(Relu(x)) => Relu(SpaceToDepth<blocksize=b>(x))",
    "parts... = Split<axis=a>(x, _?); Concat<axis=a>(parts...) => x",
} do
    tap.test("holds: " .. rule, function()
        local proof = prove(rule)
        tap.ok(proof.ok, proof.reason)
        tap.ok(#proof.scope.cases > 2)
    end)
end

for _, rule in ipairs {
    "MatMul(a, b) => MatMul(b, a)",
    "MatMul(MatMul(a, b), c) => MatMul(a, MatMul(b, c))",
    "Relu(a * b) => Relu(a) * Relu(b)",
    "(a:int32 / b) * b => a",
    "MaxPool<kernel_shape=[3,3]>(Pad(x, [0,0,1,1,0,0,1,1])) => MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)",
    "Relu(x:float) => Min(Relu(x), 1e6)",
    "Abs(x:float) => Where(Greater(x, 1e6), x + 1, Abs(x))",
    "Abs(x:float) => Where(Equal(x, 12345), 0, Abs(x))",
    "Softplus(x) => Where(Greater(x, 1e6), x * 2, Softplus(x))",
    "Greater(a:int32 - b, 0) => Greater(a, b)",
    "Sqrt(a * b) => Sqrt(a) * Sqrt(b)",
    "Neg(x:float) => Neg(x) * x / x",
    "Cast<to=float>(Cast<to=float16>(x:float)) => x",
    "Cast<to=int64>(Cast<to=float>(x:int64)) => x",
    "Floor(x + 0.5) => Round(x)",
    "Reshape(Reshape(x, s), t) => Reshape(x, t)",
    "Slice(x, [0], [100], [-1]) => x",
    "Softmax<axis=a>(x) => Softmax<axis=-1>(x)",
    "Softmax<axis=3>(x) => Softmax<axis=-1>(x)",
    "Softmax<axis=6>(x) => Softmax<axis=-1>(x)",
    "Gather(x, 3) => Gather(x, -1)",
    "Slice(x, [0], [2048], [0]) => x",
    "ConvTranspose<output_padding=c, a...>(x, w) => ConvTranspose<a...>(x, w)",
    "CastLike(Cast<to=double>(x), x) => x",
    "(Relu|Det)(Relu(x)) => Relu(x)",
    "Reshape<allowzero=z>(x, s) => Reshape(x, s)",
    "Resize<nearest_mode=m, a...>(x:float, r, s) => Resize<a...>(x, r, s)",
} do
    tap.test("refuted: " .. rule, function()
        local options = { seconds = PATIENT.seconds, cases = PATIENT.cases, hint = false }
        local proof = require("govsh.tools.prove").rule({ from = rule }, options)
        tap.equal(proof.verdict, "refuted", proof.reason)
        local example = proof.counterexample
        local left = results(example.model, example.inputs)
        local runs, right = pcall(results, example.rewritten, example.inputs)
        tap.ok(left:identical(example.left) and not (runs and right:identical(left)), "its models, read back, differ")
    end)
end

for rule, reason in pairs {
    ["Hardmax(Hardmax(x)) => Hardmax(x)"] = "does not know Hardmax",
    ["Relu(x:float) => acme.Rectify(x)"] = "does not know acme.Rectify",
    ["MatMul(a:[2,3], b:[2,3]) => a"] = "fires on no model",
    ["Sqrt(Neg(Abs(x)) - 1) => x"] = "defined at no point",
    ["Relu(MaxPool(x)) => MaxPool(Relu(x))"] = "needs the attribute kernel_shape",
    ["Where(IsNaN(x), 0, x) => x"] = "IsNaN",
} do
    tap.test("undecided: " .. rule, function()
        local proof = prove(rule)
        tap.equal(proof.verdict, "undecided")
        tap.contains(proof.reason, reason)
    end)
end

tap.test("a proof states its conditions, and where floats behave otherwise", function()
    local proof = prove "(a:float[n] / b:[n]) * b => a"
    tap.same(proof.scope.conditions, { "no divisor is zero" })
    tap.same({ proof.scope.types, proof.scope.ranks }, { { "float" }, { 1, 1 } })
    tap.contains(table.concat(proof.warnings, "\n"), "where b holds zero, the left side can give NaN")
    tap.same(prove "Neg(Neg(x)) => x".warnings, {})
end)

tap.test("weights are symbols, unless a rule in Lua has read them", function()
    tap.same(prove "batchnorm_into_conv".scope.fixed, {})
    local reads = { from = "x:float * c:const[]", to = function(m) return m.x * m.c.const:list()[1] end }
    tap.same(prove(reads).scope.fixed, { "c" })
    local late = { from = "Min(x:float, c:const[]) * 1", to = function(m, b) return b.Min(m.x, b.Min(m.c, 1e6)) end }
    tap.equal(prove(late).verdict, "refuted")
end)

tap.test("the bounds reach past the rule's numbers, or name those that they do not", function()
    local scope = prove "Slice(Relu(x), [0], [700], [0]) => Relu(Slice(x, [0], [700], [0]))".scope
    tap.ok(scope.longest > 700 and scope.shortest == 0 and scope.ranks[2] > 4 and scope.symbolic)
    local far = prove "Slice(x, [0], [5000000000], [0]) => x"
    tap.same({ far.verdict, far.scope.unreached }, { "bounded", { 5000000000 } })
end)

tap.test("a rule that mistakes a symbolic size for one that is not 1 is refuted", function()
    local function has_no_one(m)
        return m.x.rank == m.s.const.count and not require("govsh.base.lists").position(m.x.shape, 1)
    end
    tap.equal(gov.prove({ from = "Expand(x, s:const)", to = "x", where = has_no_one }).verdict, "refuted")
end)

tap.test("a rule whose condition never holds is not proved", function()
    local proof = prove { from = "Relu(x)", where = function() return false, "never" end, to = "x" }
    tap.equal(proof.verdict, "undecided")
    tap.contains(proof.reason, "never")
end)

tap.test("instances reach what the pattern does not show, and each must fire", function()
    local function skip_inner(m) return m.x.producer and m.x.producer.op == "Abs" and m.x or nil end
    local rule = { from = "Relu(x)", to = skip_inner }
    tap.equal(prove(rule).verdict, "undecided")
    rule.instances = { "Relu(Abs(x:[2,3]))" }
    tap.equal(prove(rule).verdict, "bounded")
    rule.instances = { "Relu(Abs(x:int8[2]))" }
    tap.same(prove(rule).counterexample.inputs[1].value:min(), -128)
    rule.instances = { "Relu(Neg(x:[2]))" }
    tap.raises(function() prove(rule) end, "instance 1 of Relu(x): the rule does not fire")
end)

tap.test("a user's operator means its body", function()
    gov.use "share/examples/custom_operator.lua"
    local pool = "acme.AttentionPool(x:float[n,k], q:float[k])"
    tap.equal(prove(pool .. " => MatMul(Softmax<axis=0>(MatMul(x, q)), x)").verdict, "bounded")
    tap.equal(prove(pool .. " => ReduceMean<axes=[0], keepdims=0>(x)").verdict, "refuted")
end)

tap.test("passes shows a verdict only after a proof, and forgets it on reloading", function()
    local path = tap.write("mine.lua", [[return {
        { name = "right", from = "Neg(Neg(x))", to = "x" }, { name = "wrong", from = "Abs(x)", to = "x" } }]])
    local function proofs(options)
        local listed = gov.passes("mine", options).passes
        return { listed[1].proof, listed[2].proof }
    end
    gov.use(path)
    tap.same(proofs(), {})
    local all = prove "mine"
    tap.same({ all.verdict, all.proved, all.refuted, proofs() }, { "refuted", 1, 1, { "proved", "refuted" } })
    gov.use(path)
    tap.same(proofs(), {})
    tap.same(proofs { prove = true }, { "proved", "refuted" })
end)

tap.test("the exit status and the JSON follow the verdict", function()
    for rule, wanted in pairs {
        ["Neg(Neg(x)) => x"] = { 0, "proved" }, ["x * 1 => x"] = { 0, "bounded" },
        ["Sqrt(a * b) => Sqrt(a) * Sqrt(b)"] = { 1, "refuted" },
        ["Det(x) => Det(Identity(x))"] = { 3, "undecided" },
    } do
        local run = tap.govsh { "--json", "-c", ("prove '%s' cases=8"):format(rule) }
        tap.same({ run.status, json.decode(run.stdout).verdict }, wanted)
    end
end)

tap.test("what is no rule is an error", function()
    tap.raises(function() prove "Relu(x)" end, "only a pattern")
    tap.raises(function() prove "fold" end, "fold is a pass")
    tap.raises(function() prove "two_transpose" end, "two_transposes")
end)

tap.test("a solver that crashes or hangs gives undecided", function()
    local system = require "govsh.base.system"
    local program = system.program
    local _ <close> = setmetatable({}, { __close = function() system.program = program end })
    for script, reason in pairs { ["kill -s SEGV $$"] = "the solver failed", ["exec sleep 60"] = "ran out of time" } do
        local path = tap.write("solver", "#!/bin/sh\n" .. script .. "\n")
        system.run { "chmod", "+x", path }
        system.program = function() return path end
        local proof = gov.prove("Relu(x:float[]) * 7 => Relu(x * 7)", { seconds = 0.2 })
        tap.equal(proof.verdict, "undecided")
        tap.contains(proof.reason, reason)
    end
end)

tap.done()
