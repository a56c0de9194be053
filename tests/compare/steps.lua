-- The check of a step: what it accepts, what it refuses, and what it does without running the whole model.

local errors = require "govsh.base.errors"
local gov = require "govsh"
local guard = require "govsh.guard"
local history = require "govsh.history"
local onnx = require "govsh.core.onnx"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local BERT, RESNET = "share/examples/bert.onnx", "share/examples/resnet.onnx"

local function open(ports, body)
    local constants, nodes = body:match "^%s*(%b<>)(.*)$"
    tap.open(('<ir_version: 10, opset_import: ["" : 21, "my" : 1]> g %s %s { %s }'):format(ports, constants or "",
        nodes or body))
end

local function verdict_of(edit, options)
    local before = history.model()
    local draft = before:fork()
    draft:because "test"
    edit(draft)
    return guard.check(before, draft:snapshot(), options)
end

local function rewritten(rule)
    gov.set { verify = "off" }
    local before, report = history.model(), gov.rewrite(rule)
    gov.set { verify = "on" }
    tap.ok(report.count > 0, "the rule fires")
    local result = guard.check(before, history.model())
    gov.undo()
    return result
end

local function accepts(result) tap.ok(result.ok, result.reason) end
local function accepts_by_regions(result)
    accepts(result)
    tap.equal(result.nodes, 0, "nodes run as a whole")
end
local function refuses(result) tap.equal(result.verdict, "different", result.summary) end

local X = "(float[n,4] x) => (float[n,4] y)"

tap.test("a refusal is status 1, names the rule, the place and the inputs, and changes nothing", function()
    open(X, "t = Tanh(x) [act] y = Relu(t)")
    local raised = tap.raises(function() gov.rewrite "Relu(x) => Abs(x)" end, "refused")
    tap.equal(errors.status(raised), 1)
    for _, part in ipairs { "Relu(x) => Abs(x)", 'Abs "', "x = float[", "force=true" } do tap.contains(raised.message,
        part) end
    tap.equal(history.version().name, "@0")
    tap.ok(gov.rewrite("Relu(x) => Abs(x)", { force = true }).forced)
end)

tap.test("a refusal names a rule that only removed a node", function()
    open(X, "t = Tanh(x) [act] r = Relu(t) y = Neg(r)")
    tap.raises(function() gov.rewrite "Relu(x) => x" end, 'where "act" was removed, by Relu(x) => x')
end)

tap.test("rtol accepts an approximation, and only one that is near enough", function()
    open(X, "y = Gelu(x)")
    local rule = 'Gelu(x) => Gelu<approximate="tanh">(x)'
    tap.raises(function() gov.rewrite(rule, { rtol = 1e-6 }) end, "refused")
    tap.equal(gov.rewrite(rule, { rtol = 1e-2 }).verdict, "approximate")
    tap.equal(gov.verify().verdict, "different")
    tap.equal(gov.verify { atol = 1e-3 }.verdict, "approximate")
end)

tap.test("a tolerance is not held to the NaNs on which a region differs", function()
    open(X, "<float z = {0}> y = Max(x, z)")
    tap.ok(gov.rewrite("Max(x, z) => Where(Greater(x, z), x, z)", { rtol = 1e-3 }).verdict ~= "undecided")
    tap.equal(gov.verify().verdict, "different")
end)

-- In floats, 41 * (1 / 41) is just below 1.
tap.test("a reciprocal may stand for a division, but not ahead of a step", function()
    local rule = "Div(x, 41) => Mul(x, 0.024390243902)"
    open(X, "<float k = {41}> d = Div(x, k) y = Neg(d)")
    accepts_by_regions(rewritten(rule))
    open(X, "<float k = {41}> d = Div(x, k) t = Identity(d) y = Floor(t)")
    refuses(rewritten(rule))
end)

tap.test("adding 0 may go, but not from a divisor that can be -0", function()
    open(X, "<float z = {0}> a = Neg(x) b = Add(a, z) y = Atan(b)")
    tap.ok(rewritten("Add(x, 0) => x").proved)
    open(X, "<float z = {0}> a = Neg(x) b = Add(a, z) r = Reciprocal(b) y = Atan(r)")
    refuses(rewritten "Add(x, 0) => x")
end)

tap.test("a cast to float8e5m2 may not stop saturating", function()
    open(X, "c = Cast<to=19, saturate=1>(x) y = Cast<to=1>(c)")
    refuses(rewritten "Cast<to=19, saturate=1>(x) => Cast<to=19, saturate=0>(x)")
end)

tap.test("a quantizer rounds a tie to even, and not up", function()
    open(X, "<float s = {0.25}, int8 z = {0}> q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)")
    refuses(rewritten "DequantizeLinear(QuantizeLinear(x, s, z), s, z) => Clip(Floor(x / s + 0.5), -128, 127) * s")
end)

tap.test("a Clip may not get a bound of rank 2, which onnxruntime refuses", function()
    open(X, "<float[1,1] k = {0.5}> y = Max(x, k)")
    refuses(rewritten "Max(x, k) => Clip(x, k)")
end)

tap.test("a mask may not be multiplied out, though nothing says that it is one", function()
    open("(float[n] x, float[n] z) => (float[n] y)",
        "<float one = {1}, float k = {1e6}> a = Sub(z, one) m = Mul(a, k) y = Add(m, x)")
    refuses(rewritten "Add(Mul(Sub(z, 1), k), x) => Sub(Add(x, Mul(z, k)), k)")
end)

tap.test("a new node that nothing reads must run", function()
    open(X, "y = Neg(x)")
    local function with_reshape(width)
        return verdict_of(function(draft)
            local target = draft:add_constant(tensor.new({ -1, width }, "int64"), "target")
            draft:add_node { op = "Reshape", inputs = { draft:value "x", target } }
        end)
    end
    tap.ok(with_reshape(2).proved)
    refuses(with_reshape(8))
end)

tap.test("a region's positions are computed from the sizes, and not made up", function()
    open("(float[n,m] x) => (float[n,m] y)", [[<int64 z = {0}, int64 o = {1}, int64[1] last = {1}, int64[1] all = {-1}>
        s = Shape(x) n = Gather(s, z) m = Gather(s, o) rows = Range(z, n, o) columns = Range(z, m, o)
        u = Unsqueeze(rows, last) starts = Mul(u, m) flat = Reshape(x, all) i = Add(columns, starts)
        y = Gather(flat, i)]])
    tap.ok(rewritten("Gather(f, Add(a, b)) => Gather(f, Add(Abs(a), Abs(b)))").ok)
    refuses(rewritten "Gather(f, Add(a, b)) => Gather(f, Sub(a, b))")
end)

tap.test("a sequence whose items have no declared shape is not fed empty ones", function()
    tap.open [[g (seq(float[]) s, float[1] x) => (float[n] y) {
        t = ConcatFromSequence<axis=0>(s) y = Concat<axis=0>(x, t) }]]
    refuses(rewritten "Concat<axis=0>(a, b) => Concat<axis=0>(b, a)")
end)

tap.test("a rewrite that is sound only after what comes before it", function()
    open(X, "s = Sigmoid(x) t = Transpose(s) r = Relu(t) y = Transpose(r)")
    accepts_by_regions(rewritten "Relu(x) => x")
    open(X, "s = Tanh(x) t = Transpose(s) r = Relu(t) y = Transpose(r)")
    refuses(rewritten "Relu(x) => x")
end)

tap.test("a rewrite that is sound only in the range that the user gave", function()
    open(X, "<float k = {1}> t = Sub(x, k) y = Abs(t)")
    refuses(rewritten "Abs(x) => x")
    gov.input("x", { range = { 2, 3 } })
    accepts(rewritten "Abs(x) => x")
end)

tap.test("a kink that neither a trial nor a range settles is undecided, until data is given", function()
    open(X, "t = Sin(x) y = Abs(t)")
    gov.input("x", { range = { 0, 3 } })
    tap.equal(rewritten("Abs(x) => x").verdict, "undecided")
    gov.input("x", tensor.new(1, "float", { 2, 4 }))
    accepts(rewritten "Abs(x) => x")
end)

tap.test("a change that a later one makes up for", function()
    open(X, "<float a = {2}, float b = {3}> s = Mul(x, a) r = Relu(s) t = Mul(r, b) y = Tanh(t)")
    local function scale(a, b)
        return verdict_of(function(draft)
            draft:set_weight(draft:value "a", tensor.new(a, "float"))
            draft:set_weight(draft:value "b", tensor.new(b, "float"))
        end)
    end
    accepts(scale(6, 1))
    refuses(scale(-6, -1))
    refuses(scale(6, 1.001))
end)

tap.test("an unknown operator elsewhere leaves the change checked", function()
    open(X, "u = my.Mystery(x) a = Neg(u) b = Neg(a) c = Relu(b) y = my.Other(c)")
    accepts_by_regions(rewritten "Neg(Neg(x)) => x")
    local result = rewritten "Relu(x) => Sigmoid(x)"
    refuses(result)
    tap.ok(result.counterexample.region)
    gov.rewrite "Neg(Neg(x)) => x"
    tap.equal(gov.verify().verdict, "undecided")
    gov.rewrite("Relu(x) => Sigmoid(x)", { force = true })
    tap.equal(gov.verify().verdict, "different")
end)

tap.test("a change to an unknown operator is undecided", function()
    open(X, "y = Relu(x)")
    local result = rewritten "Relu(x) => my.Mystery(x)"
    tap.equal(result.verdict, "undecided")
    tap.contains(result.reason, "Mystery")
end)

tap.test("a fault that the model's own inputs would not reach is refused", function()
    local weights = "<float[4] g = {1,1,1,1}, float[4,4] w = {1,0,0,0, 0,1,0,0, 0,0,1,0, 0,0,0,1}>"
    open(X, weights .. "n = LayerNormalization(x, g) a = MatMul(n, w) b = MatMul(a, w) c = MatMul(b, w) y = Relu(c)")
    refuses(rewritten "Relu(x) => Clip(x, 0, 6)")
end)

tap.test("changes in an arm of an If, even one that no trial takes", function()
    open("(float[4] x) => (float[4] y)", [[<float k = {2}> s = ReduceMax(x) u = Sin(s) c = Greater(u, k)
        y = If(c) <then_branch = a () => (float[4] t) { n = Neg(x) t = Neg(n) },
            else_branch = b () => (float[4] e) { e = Relu(x) }>]])
    accepts_by_regions(rewritten "Neg(Neg(x)) => Identity(x)")
    refuses(rewritten "Neg(Neg(x)) => Abs(x)")
    refuses(rewritten "Relu(x) => Abs(x)")
end)

tap.test("changes in a Loop and in a function", function()
    tap.open [[<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
        g (float[4] x, int64 k) => (float[4] y) <bool go = {1}> {
        l = Loop(k, go, x) <body = b (int64 i, bool c, float[4] s) => (bool d, float[4] t) {
            d = Identity(c) t = Add(s, x) }>
        y = my.F(l) }
        <domain: "my", opset_import: ["" : 21]> F (a) => (b) { b = Mul(a, a) }]]
    accepts(rewritten "Add(a, b) => Sum(b, a)")
    refuses(rewritten "Add(a, b) => Sub(a, b)")
    accepts(rewritten "Mul(a, a) => Abs(Mul(a, a))")
    refuses(rewritten "Mul(a, a) => Abs(a)")
    refuses(verdict_of(function(draft) draft:remove_graph(draft.functions[1]) end))
end)

tap.test("another opset changes what a node means", function()
    tap.open("g (float[n,3,4] x) => (float[n,3,4] y) { t = Relu(x) y = Softmax<axis=1>(t) }", 12)
    refuses(verdict_of(function(draft) draft:set_opset("", 13) end))
    tap.open("g (float[n,3,4] x) => (float[n,3,4] y) { t = Relu(x) y = Softmax<axis=2>(t) }", 12)
    accepts_by_regions(verdict_of(function(draft) draft:set_opset("", 14) end))
end)

tap.test("an invalid result, another default and another interface are different", function()
    open("(float[2] x, float[2] k = {1, 2}) => (float[2] y)", "t = Mul(x, k) y = Relu(t)")
    local result = verdict_of(function(draft) draft:remove_node(draft:value("t").producer) end)
    tap.contains(result.reason, "not valid")
    refuses(verdict_of(function(draft) draft:set_weight(draft:value "k", tensor.new({ 1, 3 }, "float")) end))
    local function rename(draft) draft:rename(draft:value "x", "z") end
    tap.same(verdict_of(rename).differences,
        { 'only the second model has the input "z"', 'only the first model has the input "x"' })
    accepts_by_regions(verdict_of(rename, { relation = { names = true } }))
end)

tap.test("random nodes are not merged", function()
    open("(float[4] x) => (float[4] y)", "a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, b)")
    refuses(verdict_of(function(draft) draft:replace(draft:value "b", draft:value "a") end))
end)

tap.test("verify follows renames, pins, frozen inputs and cuts, and still sees a fault", function()
    open("(float[n,4] x, float k) => (float[n,4] y)", "j = Neg(k) s = Mul(x, j) t = Tanh(s) u = Relu(t) y = Exp(u)")
    gov.rename("x", "z")
    gov.dim { n = 3 }
    tap.equal(gov.verify().verdict, "identical")
    gov.freeze("k", 2)
    gov.optimize()
    gov.extract { outputs = "u" }
    accepts(gov.verify())
    gov.rewrite("Tanh(x) => Sin(x)", { force = true })
    refuses(gov.verify())
end)

tap.test("one wrong constant among many regions of one shape", function()
    local nodes, constants = {}, {}
    for i = 1, 300 do
        constants[i] = ("float k%d = {%s}"):format(i, i == 250 and "1e-12" or "0")
        nodes[i] = ("a%d = Add(x, k%d) y%d = Sign(a%d)"):format(i, i, i, i)
    end
    local parts = {}
    for i = 1, 300 do parts[i] = "y" .. i end
    open(X, ("<%s> %s y = Sum(%s)"):format(table.concat(constants, ", "), table.concat(nodes, " "),
        table.concat(parts, ", ")))
    refuses(verdict_of(function(draft)
        for _, node in ipairs(draft:nodes_of "Add") do draft:replace(node.outputs[1], node.inputs[1]) end
    end))
end)

local function as_file(model)
    local path = tap.path "copy.onnx"
    onnx.save(model, path)
    return path
end

local function caught_both_ways(edit)
    gov.open(BERT)
    refuses(verdict_of(edit))
    local draft = history.model():fork()
    edit(draft)
    refuses(gov.verify(as_file(draft)))
end

tap.test("BERT without its attention mask", function()
    caught_both_ways(function(draft)
        for _, softmax in ipairs(draft:nodes_of "Softmax") do
            local masked = softmax.inputs[1]
            draft:replace(masked, masked.producer.inputs[1])
        end
    end)
end)

tap.test("BERT with a wrong scale on one layer's scores", function()
    caught_both_ways(function(draft)
        local softmax = draft:nodes_of("Softmax")[2]
        local add = softmax.inputs[1].producer
        local scale = draft:add_constant(tensor.new(1.01, "float"), "scale")
        draft:set_input(add, 1, draft:add_node { op = "Mul", inputs = { add.inputs[1], scale } }.outputs[1])
    end)
end)

tap.test("a ResNet with every BatchNormalization folded", function()
    gov.open(RESNET)
    tap.ok(#history.model():nodes_of "BatchNormalization" > 0)
    tap.equal(gov.optimize().verdict, "same")
    tap.equal(#history.model():nodes_of "BatchNormalization", 0)
    tap.equal(history.version().verdict.nodes, 0)
    tap.equal(gov.verify(RESNET, as_file(history.model()), { trials = 6 }).verdict, "same")
end)

-- With one or two rows, a negative position wraps around to the same element.
tap.test("a difference that a larger region hides is still looked for in the whole model", function()
    open("(int64[b,s] ids, int64[b,s] mask) => (bool[b,1,1,s] y)", [[
        <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}, int64[1] all = {-1},
        int64[1] first = {0}, float[3,1] words = {1, 2, 3}>
        x = Gather(words, ids)  x_sizes = Shape(x)  rows = Gather(x_sizes, zero)  m = Cast<to=7>(rows)
        i = Range(zero, m, one)
        on = Cast<to=9>(mask)  sizes = Shape(on)  columns = Gather(sizes, one)
        n = Cast<to=7>(columns)  j = Range(zero, n, one)
        d1 = Unsqueeze(i, last)  d2 = Unsqueeze(d1, last)  down = Unsqueeze(d2, last)
        j1 = Unsqueeze(j, first)  j2 = Unsqueeze(j1, first)  along = Unsqueeze(j2, first)
        again = Shape(on)  width = Gather(again, last)  start = Mul(down, width)
        at = Add(along, start)  flat = Flatten<axis=2>(on)  picked = Gather(flat, at)  line = Reshape(picked, all)
        shape = Shape(at)  wanted = Concat<axis=0>(shape)  y = Reshape(line, wanted)]])
    tap.raises(function() gov.rewrite "Add(a, b) => Sub(a, b)" end, "refused")
end)

-- Too many nodes for the model to be run whole just because it is small.
local function with_long_tail(nodes)
    local tail = {}
    for i = 1, 40 do tail[i] = ("t%d = Neg(t%d)"):format(i, i - 1) end
    return ("%s %s y = Neg(t40)"):format(nodes, table.concat(tail, " "))
end

-- At 30 the first grouping gives 30 in any runtime, and the second 0.
tap.test("terms are regrouped only if the model's own do not cancel", function()
    local rule = "Add(Sub(a, b), c) => Sub(Add(a, c), b)"
    open(X, with_long_tail "<float k = {30}> e = Min(x, k)  a = Exp(e)  b = Abs(a)  d = Sub(a, b)  t0 = Add(d, x)")
    refuses(rewritten(rule))
    open(X, with_long_tail "a = Sin(x)  b = Tanh(x)  c = Erf(x)  d = Sub(a, b)  t0 = Add(d, c)")
    accepts(rewritten(rule))
end)

-- A float of 1.7e9 has a step of 128, so it does not hold another 60.
tap.test("inputs may be as large as timestamps, unless the user rules that out", function()
    local rule = "Add(Sub(a, b), c) => Sub(Add(a, c), b)"
    open("(float[n] x, float[n] z) => (float[n] y)", "<float k = {60}> d = Sub(x, z)  y = Add(d, k)")
    for range, judge in pairs { [{ 0, 255 }] = accepts, [{ 1.7e9, 1.700001e9 }] = refuses } do
        gov.input("x", { range = range })
        gov.input("z", { range = range })
        judge(rewritten(rule))
    end
end)

tap.test("a step goes through every row of a long table that was folded", function()
    local rows = 150000
    local table_of = tensor.new(1.5, "float", { rows, 1 })
    open("(int64[n] x) => (float[n,1] y)", with_long_tail "<float[1,1] w = {1}> g = Gather(w, x)  t0 = Neg(g)")
    gov.step({ label = "table", force = true }, function(draft)
        draft:replace(draft:value "w", draft:add_constant(table_of, "table"))
    end)
    local negated = (-table_of):list()
    negated[101777] = 0
    refuses(verdict_of(function(draft)
        local folded = draft:add_constant(tensor.new(negated, "float", { rows, 1 }), "folded")
        local axis = draft:add_node { op = "Flatten", inputs = { folded } }.outputs[1]
        draft:replace(draft:value "t0", draft:add_node { op = "Gather", inputs = { axis, draft:value "x" } }.outputs[1])
    end))
end)

tap.done()
