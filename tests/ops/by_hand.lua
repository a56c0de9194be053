-- Cases whose results are worked out from the specification: where onnxruntime has no kernel, or departs from it.

local gov = require "govsh"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local ops = require "govsh.core.ops"
local tap = require "tap"
local tensor = require("govsh.core.tensor").new

local function floats(elements)
    return tensor(elements, "float")
end

local function apply(name, inputs, attrs, opset)
    return ops.apply(name, inputs, { attrs = attrs, opset = opset })
end

local function deform(ports, call, opset)
    tap.open(("g (%s) => (float[?,?,?,?] z) { y = DeformConv%s\n z = Relu(y) }"):format(ports, call), opset)
    local faults = infer.check(history.model())
    return faults[1] and faults[1].message or history.model():value("y").shape
end

tap.test("DeformConv takes its kernel's size from the weight, and leaves unknown sizes unknown", function()
    tap.same(deform("float[1,2,8,8] x, float[4,2,2,2] w, float[1,8,7,7] o", "(x, w, o)"), { 1, 4, 7, 7 })
    local spread = "<strides = [2,2], pads = [1,1,1,1], dilations = [2,2]>(x, w, o)"
    tap.same(deform("float[1,2,8,8] x, float[4,2,3,3] w, float[?,?,?,?] o", spread), { 1, 4, 3, 3 })
    local shape = deform("float[?,?,?,?] x, float[4,2,2,2] w, float[?,?,?,?] o", "(x, w, o)")
    tap.equal(#shape, 4)
    tap.equal(shape[2], 4)
    for _, axis in ipairs { 1, 3, 4 } do tap.contains(shape[axis], "?") end
end)

tap.test("DeformConv has groups, and may have a mask without a bias", function()
    local ports = "float[1,4,8,8] x, float[6,2,2,2] w, float[1,16,7,7] o, float[1,8,7,7] m"
    tap.same(deform(ports, '<group = 2, offset_group = 2>(x, w, o, "", m)'), { 1, 6, 7, 7 })
    tap.contains(deform(ports, '<group = 2>(x, w, o, "", m)'), "input 2 (offset)")
    tap.contains(deform(ports, "<offset_group = 2>(x, w, o)"), "channels")
    -- Half a step to the right, each tap reads the mean of two neighbours; the last has zero beyond it.
    local x, w = floats { { { { 2, 4, 8 } } } }, floats { { { { 10 } } } }
    local offsets, mask = floats { { { { 0, 0, 0 } }, { { 0.5, 0.5, 0.5 } } } }, floats { { { { 1, 0.5, 1 } } } }
    tap.same(apply("DeformConv", { x, w, offsets, false, mask }):list(), { 30, 30, 40 })
end)

tap.test("DeformConv's opset, arity, types and ranks are checked", function()
    local ports = "float[1,2,8,8] x, float[4,2,2,2] w, float[1,8,7,7] o"
    tap.contains(deform(ports, "(x, w, o)", 18), "needs opset 19")
    tap.contains(deform(ports, "(x, w)"), "input 2 (offset) is absent")
    tap.contains(deform(ports, '(x, w, o, "", "", x)'), "at most 5")
    tap.contains(deform(ports:gsub("float%[4", "double[4"), "(x, w, o)"), "input 1 (W) is double")
    tap.contains(deform(ports:gsub("4,2,2,2", "4,2,2"), "(x, w, o)"), "rank")
    tap.contains(deform(ports, "<kernel_shape = [3,3]>(x, w, o)"), "kernel_shape")
end)

local BAD_INPUTS = {
    { "Gather(x, i)", "float[3] x, int64[1] i", { x = { 1, 2, 3 }, i = { 3 } }, "input 1 (indices)" },
    { "GatherElements(x, i)", "float[3] x, int64[1] i", { x = { 1, 2, 3 }, i = { -4 } }, "-4" },
    { "ScatterND(x, i, u)", "float[1] x, int64[1,1] i, float[1] u", { x = { 1 }, i = { { 9 } }, u = { 1 } }, "9" },
    { "NegativeLogLikelihoodLoss(x, i)", "float[1,2] x, int64[1] i", { x = { { 1, 2 } }, i = { 2 } }, "2 classes" },
    { "Reshape(x, s)", "float[3] x, int64[2] s", { x = { 1, 2, 3 }, s = { 2, -1 } }, "[2,-1]" },
    { "Div(a, b)", "int32[2] a, int32[2] b", { a = { 1, 2 }, b = { 1, 0 } }, "divided by zero" },
    { "Mod(a, b)", "uint8[1] a, uint8[1] b", { a = { 1 }, b = { 0 } }, "divided by zero" },
    { "Cast<to = 1>(s)", "string[1] s", { s = { "seven" } }, "not a number" },
    { 'RegexFullMatch<pattern = "(">(s)', "string[1] s", { s = { "a" } }, "no regular expression" },
}

for _, case in ipairs(BAD_INPUTS) do
    local call, ports, inputs, expected = table.unpack(case)
    tap.test("a fault in the data names the node: " .. call, function()
        tap.open(("g (%s) => (y) { [culprit] y = %s }"):format(ports, call))
        local fault = tap.raises(function() gov.eval(nil, { inputs = inputs }) end, expected)
        tap.contains(fault, '"culprit"')
    end)
end

tap.test("an input that contradicts its declared shape is refused", function()
    tap.open "g (float[n,2] x, float[n] z) => (y) { y = Add(x, z) }"
    tap.raises(function() gov.eval(nil, { inputs = { x = { { 1, 2, 3 } }, z = { 1 } } }) end, "float[n,2]")
    tap.raises(function() gov.eval(nil, { inputs = { x = { { 1, 2 } }, z = { 1, 2 } } }) end, '"z"')
end)

tap.test("integers are exact, and wrap", function()
    local least, most = tensor { math.mininteger }, tensor { math.maxinteger }
    tap.equal(apply("Add", { most, tensor { 1 } }):item(), math.mininteger)
    tap.equal(apply("Div", { least, tensor { -1 } }):item(), math.mininteger)
    tap.equal(apply("Pow", { tensor { 3 }, tensor { 39 } }):item(), 4052555153018976267)
    tap.equal(apply("ReduceSum", { tensor { 1 << 60, 1 } }):item(), (1 << 60) + 1)
    tap.equal(apply("MatMul", { tensor { (1 << 31) + 1 }, tensor { (1 << 31) - 1 } }):item(), (1 << 62) - 1)
    local levels = { tensor({ { 255, 255 } }, "uint8"), tensor({ { 127 }, { 127 } }, "int8") }
    tap.equal(apply("MatMulInteger", levels):item(), 64770)
end)

tap.test("where onnxruntime departs from the specification, govsh does not", function()
    tap.same(apply("Pad", { floats { 1, 2 }, tensor { 3, 0 } }, { mode = "wrap" }):list(), { 2, 1, 2, 1, 2 })
    tap.same(apply("Gather", { tensor { { "a", "b" }, { "c", "d" } }, tensor(1) }):list(), { "c", "d" })
    tap.same(apply("ReduceSum", { tensor(0, "float", { 2, 0 }), tensor { -1 } }):list(), { 0, 0 })
    local nothing = { tensor(0, "float", { 1, 0 }), tensor(0, "float", { 0, 1 }), floats { 4 } }
    tap.equal(apply("Gemm", nothing, { beta = 0.5 }):item(), 2)
    local spread = { strides = { 2 }, auto_pad = "SAME_UPPER" }
    tap.same(apply("ConvTranspose", { floats { { { 1, 2 } } }, floats { { { 1 } } } }, spread).shape, { 1, 1, 4 })
    local query, keys = floats { { { { 1 } } } }, floats { { { { 3 }, { 5 } } } }
    tap.equal(apply("Attention", { query, keys, keys }, { is_causal = 1 }):item(), 3)
end)

tap.test("Attention hides the keys beyond a short mask and beyond nonpad_kv_seqlen", function()
    local query, values = floats { { { { 0 } } } }, floats { { { { 2 }, { 4 }, { 9 } } } }
    tap.equal(apply("Attention", { query, values, values, tensor { { true, true } } }):item(), 3)
    tap.equal(apply("Attention", { query, values, values, false, false, false, tensor { 1 } }):item(), 2)
end)

local function stump(changes)
    local attrs = {
        n_targets = 2, tree_roots = { 0 }, nodes_modes = tensor({ 0 }, "uint8"), nodes_featureids = { 0 },
        nodes_splits = floats { 0 }, nodes_truenodeids = { 0 }, nodes_trueleafs = { 1 }, nodes_falsenodeids = { 1 },
        nodes_falseleafs = { 1 }, leaf_targetids = { 0, 1 }, leaf_weights = floats { math.log(3), 0.975 },
    }
    for name, value in pairs(changes) do attrs[name] = value end
    return apply("ai.onnx.ml.TreeEnsemble", { floats { { 0 }, { 1 } } }, attrs):list()
end

tap.test("TreeEnsemble numbers its transforms as the specification does", function()
    tap.close({ table.unpack(stump { post_transform = 1 }, 1, 2) }, { 0.75, 0.25 })
    tap.close({ table.unpack(stump { post_transform = 2 }, 1, 2) }, { 0.75, 0.5 })
    tap.close(stump { post_transform = 3 }, { 1, 0, 0, 1 })
    tap.close(stump({ post_transform = 4 })[4], 1.959964, 1e-3) -- by the approximation that onnxruntime uses
end)

tap.test("a tree that is no tree is refused", function()
    tap.raises(function() stump { nodes_trueleafs = { 0 } } end, "circle")
    tap.raises(function() stump { nodes_falsenodeids = { 2 } } end, "nodes_falsenodeids holds 2")
    tap.raises(function() stump { nodes_featureids = { 1 } } end, "test feature 1")
end)

tap.test("maps become rows, and rows maps", function()
    local map = { kind = "map", tensor { 3, 1 }, floats { 8, 4.5 } }
    tap.same(apply("ai.onnx.ml.DictVectorizer", { map }, { int64_vocabulary = { 1, 2, 3 } }):table(), { { 4.5, 0, 8 } })
    tap.same(apply("ai.onnx.ml.CastMap", { map }, { cast_to = "TO_INT64" }):table(), { { 4, 8 } })
    tap.same(apply("ai.onnx.ml.CastMap", { map }, { map_form = "SPARSE", max_map = 4 }):table(), { { 0, 4.5, 0, 8 } })
    local maps = apply("ai.onnx.ml.ZipMap", { floats { { 1, 2 }, { 3, 4 } } }, { classlabels_strings = { "a", "b" } })
    tap.same({ #maps, maps[2].kind, maps[2][1]:list(), maps[2][2]:list() }, { 2, "map", { "a", "b" }, { 3, 4 } })
end)

tap.test("a regular expression does not backtrack", function()
    local texts = tensor { ("a"):rep(200) .. "b", ("a"):rep(200) }
    tap.same(apply("RegexFullMatch", { texts }, { pattern = "(a*)*" }):list(), { false, true })
end)

tap.test("LayerNormalization before opset 17 is known in what onnxruntime's optimizer wrote, and only there", function()
    local graph = "g (float[2] x, float[2] s) => (float[2] y) { y = LayerNormalization<epsilon = 0.0>(x, s) }"
    local options = { inputs = { x = { 1, 3 }, s = { 5, 5 } } }
    tap.open('<ir_version: 8, opset_import: ["" : 14, "com.microsoft" : 1]>\n' .. graph)
    tap.same(gov.eval(nil, options).values.y:list(), { -5, 5 })
    tap.open(graph, 14)
    tap.contains(infer.check(history.model())[1].message, "needs opset 17")
end)

tap.done()
