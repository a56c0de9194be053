local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local function is_same(report)
    tap.ok(report.verdict == "same" or report.verdict == "identical", report.summary)
end

tap.test("Softmax keeps its meaning across opset 13, both ways", function()
    local text = "g (float[n,3,4] x) => (float[n,3,4] y) { [soft] y = Softmax <axis = 1> (x) }"
    tap.open(text, 11)
    is_same(gov.opset(13))
    tap.equal(tap.operators(), "Flatten Softmax Shape Reshape")
    tap.open(text, 13)
    is_same(gov.opset(11))
    tap.equal(tap.operators(), "Transpose Softmax Transpose")
    tap.equal(history.model():node "soft".op, "Softmax", "it keeps its name")
end)

tap.test("before opset 9 an integer Constant becomes an initializer", function()
    tap.open("g (float[2,3] x) => (float[6] y) { s = Constant <value = int64[1] {6}> ()  y = Reshape (x, s) }", 13)
    is_same(gov.opset(8))
    tap.same({ #history.model():nodes_of "Constant", #history.model().graph.initializers }, { 0, 1 })
end)

tap.test("the bounds of a Clip do not cross before opset 11", function()
    tap.open("g (float[2] x) => (float[2] y) <float low = {1}, float high = {-1}> { y = Clip (x, low, high) }", 13)
    is_same(gov.opset(10))
    local attrs = history.model():nodes_of "Clip"[1].attrs
    tap.same({ attrs.min, attrs.max }, { -1, -1 })
end)

tap.test("the axes of a Pad stay int64", function()
    tap.open("g (float[2] x) => (float[4] y) <int64[2] p = {1, 1}, int64[1] a = {0}> { y = Pad (x, p, \"\", a) }", 18)
    gov.convert "int32"
    tap.equal(history.model():nodes_of "Pad"[1].inputs[4].dtype, "int64")
end)

tap.test("the IR version follows the opset", function()
    tap.open("g (float[2] x) => (float[2] y) { y = Relu (x) }", 21)
    for _, pair in ipairs { { 23, 11 }, { 25, 13 }, { 17, 8 }, { 13, 7 }, { 19, 9 }, { 7, 4 } } do
        tap.equal(gov.opset(pair[1]).ir_version, pair[2])
    end
end)

tap.test("subgraphs and functions are converted, and a function is inlined only where it must be", function()
    local text = [[
        <ir_version: 10, opset_import: ["" : 13, "local" : 1]>
        g (float[2,3] x, bool c) => (float[2,1] y) {
            y = If (c) <then_branch = t () => (float[2,1] p) { p = ReduceMax <axes = [1]> (x) },
                        else_branch = e () => (float[2,1] q) { q = local.Mean <over = [1]> (x) }> }
        <domain: "local", opset_import: ["" : 13]>
        Mean <over> (a) => (b) { b = ReduceMean <%s> (a) }]]
    for axes, inlined in pairs { ["axes = [1]"] = false, ["axes: ints = @over"] = true } do
        tap.open(text:format(axes))
        local report = gov.opset(18)
        is_same(report)
        tap.same({ report.adapted, report.inlined, gov.check().ok }, { 2, inlined, true })
    end
end)

tap.test("all that cannot be converted is listed, and nothing changes", function()
    tap.open([[g (float[1,1,2,2] x, float[1,2,2,2] grid, int64[1] axes) => (float[] y) {
        [sample] s = GridSample (x, grid)  g = Gelu (s)  [mean] y = ReduceMax (g, axes) }]], 20)
    local raised = tap.raises(function() gov.opset(13) end, '"sample"')
    tap.contains(raised, '"mean"')
    tap.same({ history.version().name, history.model().opset }, { "@0", 20 })
    tap.raises(function() gov.opset(6) end, "not between 7 and")
end)

tap.test("what cannot be brought into the list is lowered as far as the rules go", function()
    tap.open "g (float[2,3] x) => (float[2,3] y) { y = Softmax (x) }"
    local report = gov.lower { target = { "Add" } }
    is_same(report)
    local counts = gov.model():op_counts()
    tap.same({ counts.Softmax or 0, counts.Exp }, { 0, 1 })
    tap.ok(#report.left > 0)
end)

tap.test("a narrower type inside is an approximation, though the outputs are as narrow already", function()
    tap.open "g (float16[8] x) => (float16[8] y) { d = Cast<to=11>(x)  s = Sin(d)  t = Tanh(s)  y = Cast<to=10>(t) }"
    tap.equal(gov.convert("float16").verdict, "approximate")
end)

tap.test("a target list lowers all else that it can, and says what is left", function()
    tap.open "g (float[2,3] x) => (float[2,3] y) { m = Mish (x)  y = Erf (m) }"
    local list = "\239\187\191# ours\r\nAdd, Sub, Mul, Div\r\nExp Log Abs Neg Relu Where Less Greater\r\n"
    local report = gov.lower { target = tap.write("my target.txt", list) }
    is_same(report)
    tap.same(report.left, { { op = "Erf", count = 1, reason = "no exact rule lowers it; rtol= may help" } })
    tap.raises(function() gov.lower { target = tap.write("none.txt", "# none\n") } end, "lists no operators")
    tap.raises(function() gov.lower { target = "absent.txt" } end, "No such file")
    tap.raises(function() gov.lower "Gelo" end, "Gelu")
end)

tap.test("padding that depends on the image is computed for a Conv, and left for a pool", function()
    tap.open [[g (float[1,1,n] x) => (float[1,1,?] y) <float[1,1,4] w = {1, 2, 3, 4}> {
        c = Conv <auto_pad = "SAME_LOWER", strides = [3]> (x, w)
        y = MaxPool <auto_pad = "SAME_UPPER", strides = [2], kernel_shape = [3]> (c) }]]
    local report = gov.lower "auto_pad"
    is_same(report)
    tap.same({ report.count, report.left[1].count }, { 1, 1 })
    tap.contains(report.left[1].reason, "`dim`")
end)

local function kept(report)
    local reasons = {}
    for _, node in ipairs(report.kept) do reasons[node.name] = node.reason end
    return reasons
end

tap.test("float16 keeps the interface and the names of weights, and reports its error", function()
    tap.open "g (float[n,2] x) => (float[n,2] y) <float[2] w = {0.1, 0.3}> { m = Mul (x, w)  y = Tanh (m) }"
    local report, model = gov.convert "float16", history.model()
    tap.equal(tap.operators(), "Cast Mul Tanh Cast")
    tap.same({ model.inputs[1].dtype, model.outputs[1].name, model.outputs[1].dtype, model:value "w".dtype },
        { "float", "y", "float", "float16" })
    tap.ok(report.error > 1e-5 and report.error < 1e-2, report.error)
    gov.convert "float"
    tap.equal(tap.operators(), "Mul Tanh")
    gov.convert("double", { interface = true })
    tap.same({ tap.operators(), history.model().outputs[1].dtype, gov.check().ok }, { "Mul Tanh", "double", true })
    tap.ok(not pcall(gov.convert, "float16", { rtol = 1e-6 }), "a limit that it misses")
end)

tap.test("nodes that would overflow, underflow or cancel stay wide", function()
    tap.open [[g (float[64] x) => (float[64] a, float[64] b, float[64] c)
        <float big = {1e6}, float tiny = {1e-12}, float far = {2000}> {
        [up] u = Mul (x, big)  [down] d = Div (u, big)  a = Tanh (d)
        s = Abs (x)  [guard] g = Add (s, tiny)  [root] r = Sqrt (g)  [divide] b = Div (x, r)
        [there] t = Add (x, far)  [back] c = Sub (t, far) }]]
    tap.same(kept(gov.convert "float16"), {
        up = "overflow", down = "overflow", guard = "underflow", root = "underflow", divide = "underflow",
        there = "precision", back = "precision",
    })
end)

tap.test("the insides of a Loop are converted, with Casts at its borders", function()
    tap.open [[g (float[3] x) => (float[3] y) <int64 n = {3}> {
        r = Relu (x)
        y = Loop (n, , r) <body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w) {
            on = Identity (go)  s = Add (v, r)  w = Tanh (s) }> }]]
    gov.convert "float16"
    tap.same({ history.model():value "s".dtype, gov.check().ok }, { "float16", true })
end)

tap.test("indices become int32, but not what ONNX wants as int64", function()
    tap.open [[g (int64[n] ids) => (float[?] y) <float[4] rows = {1, 2, 3, 4}, int64[1] one = {1}, int64[1] flat = {-1},
        int64[1] far = {9223372036854775807}> {
        g = Gather (rows, ids)  s = Slice (g, one, far)  y = Reshape (s, flat) }]]
    is_same(gov.convert("int32", { interface = true }))
    local model = history.model()
    tap.same({ tap.operators(), model.inputs[1].dtype, model:value "far".const:item(), model:value "flat".dtype },
        { "Gather Slice Reshape", "int32", 2147483647, "int64" })
end)

tap.done()
