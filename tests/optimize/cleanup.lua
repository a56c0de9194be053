local gov = require "govsh"
local history = require "govsh.history"
local optimized = require "optimized"
local tap = require "tap"

local WITH_FUNCTIONS = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>\n'
local FUNCTION = '<domain: "local", opset_import: ["" : %d, "local" : 1]>\n'

local function constant(name, elements)
    return function(model) tap.same(model:value(name).const:list(), elements) end
end

local function many_fills(count)
    local lines, outputs = {}, {}
    for i = 1, count do
        lines[i] = ("c%d = ConstantOfShape <value = float[1] {%d}> (s)\n y%d = Pow (x, c%d)"):format(i, i + 1, i, i)
        outputs[i] = ("float[4000] y%d"):format(i)
    end
    return ("g (float[4000] x) => (%s) <int64[1] s = {4000}> { %s }"):format(table.concat(outputs, ", "),
        table.concat(lines, "\n"))
end

optimized {
    { "before opset 9 an integer constant is a Cast, and no new input", "Cast Reshape", [[
        <ir_version: 3, opset_import: ["" : 8]>
        g (float[2,3] x, int64[2] s) => (float[1,3,2] y) <int64[2] s = {3, 2}> {
            r = Reshape (x, s)
            y = Unsqueeze <axes = [0]> (r) }]],
        check = function(model)
            tap.equal(#model.graph.inputs, 2)
            tap.same(model:nodes_of("Reshape")[1].inputs[2].const:list(), { 1, 3, 2 })
        end },
    { "a large listed weight leaves the file once it is unused", "Mul", ([[
        <ir_version: 3, opset_import: ["" : 8]>
        g (float[5000] x, float[5000] w) => (float[5000] y) <float[5000] w = {%s1}> {
            n = Neg (w)
            y = Mul (x, n) }]]):format(("2, "):rep(4999)),
        check = function(model) tap.same({ #model.graph.inputs, #model.graph.initializers }, { 1, 0 }) end },
    { "integer division truncates", "", "g () => (int64[2] y) <int64[2] a = {-7, 7}, int64 b = {2}> { y = Div (a, b) }",
        check = constant("y", { -3, 3 }) },
    { "a default that the caller may override is no constant", "Neg",
        "g (float w) => (float y) <float w = {2}> { y = Neg (w) }" },
    { "a fold that would inflate the file is left", "Tile",
        "g () => (float[200000] y) <float[2] w = {1, 2}, int64[1] n = {100000}> { y = Tile (w, n) }" },
    { "a large value that is reduced again is folded", "", [[
        g () => (float y) <float[2] w = {1, 2}, int64[1] n = {100000}> {
            t = Tile (w, n)
            y = ReduceMax <keepdims = 0> (t) }]], check = constant("y", { 2 }) },
    { "packed weights stay so, however few", "DequantizePacked Mul", ([[
        <ir_version: 14, opset_import: ["" : 29]>
        g (float[32] x) => (float[32] y) <uint8[34] q = {0, 60%s}> {
            w = DequantizePacked <format = "gguf:q8_0", shape = [32]> (q)
            y = Mul (x, w) }]]):format((", 1, 2"):rep(16)) },
    { "quantized weights stay so", "DequantizeLinear Mul", [[
        g (float[2] x) => (float[2] y) <int8[2] q = {1, 2}, float s = {0.5}> {
            w = DequantizeLinear (q, s)
            y = Mul (x, w) }]] },
    { "what ONNX leaves undefined is not folded", "Cast",
        "g () => (int32 y) <float w = {1e20}> { y = Cast <to = 6> (w) }" },
    { "random operators are neither folded nor merged", "RandomUniform RandomUniform Sub", [[
        g () => (float[4] y) {
            a = RandomUniform <shape = [4]> ()
            b = RandomUniform <shape = [4]> ()
            y = Sub (a, b) }]] },
    { "equal nodes merge, in either order and with defaults written out", "Mul Softmax Sub", [[
        g (float[3] x, float[3] z) => (float[3] y) {
            a = Mul (x, z)
            b = Mul (z, x)
            c = Softmax (a)
            d = Softmax <axis = -1> (b)
            y = Sub (c, d) }]] },
    { "nodes on different devices do not merge", "Relu Relu Sub", [[
        g (float[3] x) => (float[3] y) {
            a = Relu <__device = 0> (x)
            b = Relu <__device = 1> (x)
            y = Sub (a, b) }]] },
    { "equal outputs keep their names", "Relu Identity",
        "g (float[3] x) => (float[3] a, float[3] b) { a = Relu (x)\n b = Relu (x) }" },
    { "weights merge by contents and shape", "Pow Pow Pow", [[
        g (float[2,2] x) => (float[2,2] y) <float[1,2] a = {2, 3}, float[1,2] b = {2, 3}, float[2,1] c = {2, 3}> {
            p = Pow (x, a)
            q = Pow (p, b)
            y = Pow (q, c) }]], check = function(model) tap.equal(#model.graph.initializers, 2) end },
    { "a branch reuses what the graph around it has, but not what the other branch has", "Exp If Tanh Add Tanh Sub", [[
        g (float[3] x, bool c) => (float[3] y, float[3] e) {
            e = Exp (x)
            y = If (c) <then_branch = t () => (float[3] p) { a = Exp (x)  a2 = Tanh (x)  p = Add (a, a2) },
                        else_branch = f () => (float[3] q) { b = Exp (x)  b2 = Tanh (x)  q = Sub (b, b2) }> }]] },
    { "an If with a known condition becomes its branch", "Neg", [[
        g (float[n,3] x) => (float[n,3] y) <int64 one = {1}, int64 three = {3}> {
            s = Shape (x)
            w = Gather (s, one)
            c = Less (w, three)
            y = If (c) <then_branch = t () => (float[n,3] p) { p = Relu (x) },
                        else_branch = f () => (float[n,3] q) { q = Neg (x) }> }]] },
    { "unused outputs of If and Loop go, with what made them", "If Relu Neg Loop Tanh", [[
        g (float[3] x, bool c) => (float[3] y) <int64 n = {3}> {
            unused, a = If (c) <then_branch = t () => (float[3] p1, float[3] p2) { p1 = Exp (x)  p2 = Relu (x) },
                                else_branch = f () => (float[3] q1, float[3] q2) { q1 = Sin (x)  q2 = Neg (x) }>
            y, rows = Loop (n, , a) <body = b (int64 i, bool go, float[3] v) => (bool on, float[3] w, float[3] row) {
                on = Identity (go)
                w = Tanh (v)
                row = Cos (v) }> }]] },
    { "unused indices of a MaxPool go", "MaxPool",
        "g (float[1,1,4] x) => (float[1,1,3] y) { y, i = MaxPool <kernel_shape = [2]> (x) }",
        check = function(model) tap.equal(#model.nodes[1].outputs, 1) end },
    { "a Dropout goes, and its mask is all true", "Relu", [[
        g (float[2] x) => (float[2] y, bool[2] mask) { d, mask = Dropout (x)  y = Relu (d) }]],
        check = constant("mask", { true, true }) },
    { "nested functions are inlined with their attributes and defaults", "LeakyRelu LeakyRelu", WITH_FUNCTIONS .. [[
        g (float[3] x) => (float[3] y) { y = local.Outer <slope = 0.5> (x) }]] .. FUNCTION:format(18) .. [[
        Outer <slope> (a) => (c) { b = local.Inner <alpha: float = @slope> (a)  c = local.Inner (b) }]]
        .. FUNCTION:format(18)
            .. "Inner <alpha: float = 0.25> (a) => (b) { b = LeakyRelu <alpha: float = @alpha> (a) }",
        check = function(model)
            tap.same({ model.nodes[1].attrs.alpha, model.nodes[2].attrs.alpha, #model.functions }, { 0.5, 0.25, 0 })
        end },
    { "the graph around an unknown operator is optimized", "Mystery Mystery Add", WITH_FUNCTIONS .. [[
        g (float[3] x) => (float[3] y) {
            i = Identity (x)
            a = local.Mystery (i)
            b = local.Mystery (x)
            y = Add (a, b) }]], unchecked = true },
    { "contradictory value_info is dropped, and decides nothing", "Relu Shape", [[
        g (float[n,3] x) => (int64[2] y, float[n,3] z) <float[1,3] a> {
            a = Relu (x)
            z = Identity (a)
            y = Shape (a) }]], unchecked = true, skip = "sizes",
        check = function(model) tap.equal(model:value "y".is_constant, false) end },
}

tap.test("folds that each add a little may not add up to much", function()
    for count, left in pairs { [2] = 0, [8] = 8 } do
        tap.open(many_fills(count))
        gov.pass "fold"
        tap.equal(#history.model():nodes_of "ConstantOfShape", left)
    end
end)

tap.test("a function whose opset means something else stays a call", function()
    tap.open(WITH_FUNCTIONS .. "g (float[2,2,2] x) => (float[2,2,2] y) { y = local.Old (x) }" .. FUNCTION:format(11)
        .. "Old (a) => (b) { b = Softmax (a) }")
    tap.equal(gov.pass "inline".changed, false)
end)

tap.test("inlining that would explode is refused at once", function()
    local text = WITH_FUNCTIONS .. "g (float x) => (float y) { y = local.F30 (x) }" .. FUNCTION:format(18)
        .. "F0 (a) => (b) { b = Relu (a) }"
    for i = 1, 30 do
        text = text .. FUNCTION:format(18) .. ("F%d (a) => (c) { b = local.F%d (a)  c = local.F%d (b) }"):format(i,
            i - 1, i - 1)
    end
    tap.open(text)
    tap.raises(function() gov.pass "inline" end, "more than 20000000 nodes")
end)

tap.test("a fold past the memory limit is refused with its node", function()
    tap.open "g () => (float[4000] y) <int64[1] s = {4000}> { [fill] y = ConstantOfShape (s) }"
    gov.set { memory = 1000 }
    local _, raised = pcall(gov.pass, "fold")
    gov.set { memory = "" }
    tap.contains(raised, '"fill"')
end)

tap.done()
