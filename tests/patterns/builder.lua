-- The builder: each operator in the form of the model's opset, typed constants, names, and what new nodes inherit.
local builder = require "govsh.graph.builder"
local graphs = require "graphs"
local tap = require "tap"

local INPUTS = "float[2,4] x, float16[2,4] h, int32[4] i, int64[1] n, bool[2,4] c, float[1,1,2,2] image"

local function start(opset)
    local draft = graphs.model("out = Relu(x)", { opset = opset, inputs = INPUTS }):fork()
    return builder.new(draft), setmetatable({}, { __index = function(_, name) return draft:value(name) end })
end

local function built(opset, make)
    local b, v = start(opset)
    local value = make(b, v)
    for _, fault in ipairs(require("govsh.core.infer").check(b.model)) do tap.ok(fault.unchecked, fault.message) end
    return graphs.expression(value), value
end

-- The expected forms are those of ONNX's operator changelog.
local FORMS = {
    { function(b, v) return b.Unsqueeze(v.x, { 0 }) end, [11] = "Unsqueeze<axes=[0]>(x)", [13] = "Unsqueeze(x, [0])" },
    { function(b, v) return b.ReduceMean(v.x, { axes = -1, keepdims = false }) end,
        [17] = "ReduceMean<axes=[-1], keepdims=0>(x)", [18] = "ReduceMean<keepdims=0>(x, [-1])" },
    { function(b, v) return b.Clip(v.x, nil, 6) end, [10] = "Clip<max=6>(x)", [11] = "Clip(x, _, 6)" },
    { function(b, v) return b.Slice(v.x, { 0 }, { 1 }, { 1 }) end,
        [9] = "Slice<axes=[1], ends=[1], starts=[0]>(x)", [10] = "Slice(x, [0], [1], [1])" },
    { function(b, v) return b.Pad(v.x, { pads = { 0, 1, 0, 1 }, value = 2 }) end,
        [10] = "Pad<pads=[0,1,0,1], value=2>(x)", [11] = "Pad(x, [0,1,0,1], 2)" },
    { function(b, v) return select(2, b.TopK(v.x, { k = 2 })) end, [9] = "TopK<k=2>(x).2", [11] = "TopK(x, [2]).2" },
    { function(b, v) return select(2, b.Split(v.x, { axis = 1, outputs = 2 })) end,
        [17] = "Split<axis=1>(x).2", [18] = "Split<axis=1, num_outputs=2>(x).2" },
    { function(b, v) return b.Split(v.x, { axis = 1, split = { 1, 3 }, outputs = 2 }) end,
        [11] = "Split<axis=1, split=[1,3]>(x)", [18] = "Split<axis=1>(x, [1,3])" },
    { function(b, v) return b.Reshape(v.x, { 8 }, { allowzero = 0 }) end,
        [13] = "Reshape(x, [8])", [14] = "Reshape<allowzero=0>(x, [8])" },
    { function(b, v) return b.Resize(v.image, nil, { 1, 1, 2, 2 }) end,
        [10] = "Resize(image, [1,1,2,2])", [11] = "Resize(image, [], [1,1,2,2])",
        [13] = "Resize(image, _, [1,1,2,2])" },
    { function(b, v) return b.Cast(v.x, { to = "float16" }) end, [13] = "Cast<to=10>(x)" },
    { function(b, v) return b.Concat({ v.x, v.x }, {}, v.x, { axis = 0 }) end, [13] = "Concat<axis=0>(x, x, x)" },
}

tap.test("an operator is written as the opset wants it", function()
    for _, case in ipairs(FORMS) do
        for opset = 7, 23 do
            if case[opset] then tap.equal(built(opset, case[1]), case[opset]) end
        end
    end
end)

tap.test("what the opset cannot express says which one can", function()
    for opset, make in pairs {
        [20] = function(b, v) return b.Gelu(v.x) end,
        [14] = function(b, v) return b.Reshape(v.x, { 8 }, { allowzero = 1 }) end,
        [13] = function(b, v) return b.Unsqueeze(v.x, v.n) end,
        [17] = function(b) b:need(17, "this trick") end,
    } do
        local raised = tap.raises(function() built(12, make) end, "needs opset " .. opset)
        tap.equal(raised.opset, opset)
    end
    local b = start(12)
    tap.same({ b:has "Relu", b:has "Gelu", b:has "Nothing" }, { true, false, false })
end)

tap.test("mistakes name their cause", function()
    local b, v = start(21)
    tap.raises(function() return b.Rleu end, "did you mean 'Relu'")
    tap.raises(function() b:Relu(v.x) end, "with a dot")
    tap.raises(function() b.Softmax(v.x, { axsi = 1 }) end, "did you mean 'axis'")
    tap.raises(function() b.Concat(v.x, v.x) end, "Concat needs the attribute axis")
    tap.raises(function() b.Relu(v.x, v.x) end, "at most 1 input")
    tap.raises(function() b.Add(v.x) end, "needs its input 2")
    tap.raises(function() b.Relu(v.out.producer) end, "is a node")
    tap.raises(function() return v.i * 0.5 end, "0.5 is not a number of the type int32")
    tap.raises(function() return graphs.model("out = Relu(x)"):value "x" + 1 end, "only in a pass")
end)

tap.test("a number takes the type that its operator and the other inputs require", function()
    local function types(make)
        local list = {}
        for port, input in ipairs(select(2, built(21, make)).producer.inputs) do list[port] = input.dtype end
        return table.concat(list, " ")
    end
    tap.equal(built(21, function(_, v) return -(1 - v.x) / 2 + v.x * v.x end), "Add(Div(Neg(Sub(1, x)), 2), Mul(x, x))")
    tap.equal(types(function(_, v) return 2 * v.h end), "float16 float16")
    tap.equal(types(function(_, v) return (v.i + 1) - 2.0 end), "int32 int32")
    tap.equal(types(function(b, v) return b.Where(v.c, 0, v.h) end), "bool float16 float16")
    tap.equal(types(function(b, v) return b.Pow(v.h, 2) end), "float16 float16")
    tap.equal(types(function(b, v) return b.Gather(v.h, 0) end), "float16 int64")
end)

tap.test("in a function, where types are unknown, a number is cast like its neighbour", function()
    local model = graphs.model("out = my.f(x)", {
        domains = '"my" : 1', functions = '<domain: "my", opset_import: ["" : 21]> f (i) => (o) { o = Relu(i) }',
    })
    local body = graphs.rewrite(model, "Relu(v) => Max(v, 0)").functions[1]
    tap.equal(graphs.expression(body.outputs[1]), "Max(i, CastLike(0, i))")
end)

tap.test("a domain is imported, in a function too", function()
    local model = graphs.model("out = my.f(x)", {
        domains = '"my" : 1', functions = '<domain: "my", opset_import: ["" : 21]> f (i) => (o) { o = Gelu(i) }',
    })
    local draft = graphs.rewrite(model, "Gelu(v) => com.microsoft.Gelu(v)")
    tap.same({ draft.opsets["com.microsoft"], draft.functions[1].opsets["com.microsoft"] }, { 1, 1 })
end)

tap.test("a copy differs only in what is given", function()
    local b, v = start(21)
    local node = b.Gemm(v.x, v.x, { transB = 1, alpha = 2 }).producer
    tap.equal(graphs.expression(b:copy(node)), "Gemm<alpha=2, transB=1>(x, x)")
    tap.equal(graphs.expression(b:copy(node, { inputs = { v.out, v.x, 1 }, attrs = { alpha = false, beta = 3 } })),
        "Gemm<beta=3, transB=1>(Relu(x), x, 1)")
    tap.equal(graphs.expression(b:copy(b.Softmax(v.x, { axis = 0 }).producer, { op = "LogSoftmax" })),
        "LogSoftmax<axis=0>(x)")
    tap.equal(select("#", b:copy(b.Split(v.x, { axis = 1, outputs = 2 }).producer, { outputs = 4 })), 4)
end)

tap.test("a node that takes another's subgraphs gets copies of them", function()
    local model = graphs.model([[
        out = If(c) <then_branch = yes () => (float[3] t) { t = Abs(x) },
                     else_branch = no () => (float[3] e) { e = Neg(x) }>]],
        { inputs = "float[3] x, bool c", outputs = "float[3] out" })
    for _, to in ipairs {
        "If<then_branch=q, else_branch=p>(Not(c))",
        function(m, b)
            return b:copy(m.root, { inputs = { b.Not(m.c) }, attrs = { then_branch = m.q, else_branch = m.p } })
        end,
    } do
        local draft = graphs.rewrite(model, { from = "If<then_branch=p, else_branch=q>(c)", to = to })
        local attrs = draft.outputs[1].producer.attrs
        tap.same({ attrs.then_branch.nodes[1].op, attrs.else_branch.nodes[1].op, #draft.graphs }, { "Neg", "Abs", 3 })
    end
end)

tap.test("shapes and folded constants", function()
    local b, v = start(21)
    tap.same(b:shape(b.Transpose(v.x)), { 4, 2 })
    tap.same(b:fold(b.Shape(v.x)):list(), { 2, 4 })
    tap.same(b:fold(b.Sqrt(b.Cast(b.Size(v.x) * 2, { to = "float" }))):list(), { 4 })
    tap.equal(b:fold(v.x + 1), nil)
    tap.equal(b:fold(b.RandomUniformLike(b:const { 1.5 })), nil)
end)

tap.test("patterns, inputs and outputs", function()
    local b, v = start(21)
    local extra = b:input("extra", "float", { 2, 4 })
    b:output(b:build("s = Sigmoid(a); s * Max(rest..., 2)", { a = extra, rest = { v.x, v.out } }), "second")
    tap.equal(graphs.results(b.model), "Relu(x); Mul(Sigmoid(extra), Max(x, Relu(x), 2))")
    tap.same({ b.model.outputs[2].name, #require("govsh.core.infer").check(b.model) }, { "second", 0 })
end)

-- The first is built in C and the second in Lua, and they must agree.
local REPLACEMENTS = { "Tanh(v * 2)", function(m, b) return b.Tanh(m.v * 2) end }

tap.test("new nodes are named after their place, and keep annotations, metadata and provenance", function()
    local model = graphs.model("a = Neg<__stage=1, __device=\"cpu\">(x) out = Relu<__device=\"gpu\">(a)"):fork()
    local inner, root = model:value("a").producer, model:value("out").producer
    model:change_node(inner, { name = "/block/Neg", metadata = { origin = "inner", line = "7" } })
    model:change_node(root, { name = "/block/Relu", metadata = { origin = "root" } })
    for _, to in ipairs(REPLACEMENTS) do
        local draft = graphs.rewrite(model, { name = "squash", from = "Relu(Neg(v))", to = to })
        tap.equal(graphs.names(draft.nodes), "/block/Mul /block/Tanh")
        tap.equal(graphs.names(draft.nodes[2].inputs), "/block/Mul_out")
        for _, node in ipairs(draft.nodes) do
            tap.same(node.attrs, { __stage = 1, __device = "gpu" })
            tap.same(node.metadata, { origin = "root", line = "7" })
            tap.same({ node.origin.rule, node.origin.sources }, { "squash", { inner.id, root.id } })
        end
    end
end)

tap.test("on a real model, building in C and in Lua gives the same text", function()
    local onnx, texts = require "govsh.core.onnx", {}
    for index, to in ipairs(REPLACEMENTS) do
        texts[index] = onnx.text((graphs.rewrite(onnx.load "share/examples/bert.onnx", { from = "Erf(v)", to = to })))
    end
    tap.contains(texts[1], "intermediate_act_fn/Tanh")
    tap.ok(texts[1] == texts[2])
end)

tap.done()
