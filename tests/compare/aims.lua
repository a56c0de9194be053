-- Pairs that differ only on inputs that no made-up data would hit, and sound pairs that look like them. Each
-- counterexample is run again with `eval`, and must hold what the fault needs.

local gov = require "govsh"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local HEADER = '<ir_version: 10, opset_import: ["" : 25, "ai.onnx.ml" : 3, "com.microsoft" : 1]> g '

local function list(count, item)
    local items = {}
    for i = 0, count - 1 do items[i + 1] = item(i) end
    return table.concat(items, ", ")
end

---Both models come of one text, in which `$` stands for the part that differs.
local function verify(text, first, second, options)
    local function model(part) return onnx.parse(HEADER .. text:gsub("%$", function() return part end)) end
    return gov.verify(model(first), model(second), options)
end

local function wrong(name, text, first, second, holds)
    tap.test("wrong: " .. name, function()
        local result = verify(text, first, second)
        tap.equal(result.verdict, "different", result.summary)
        local found = result.counterexample
        tap.ok(not found.region and holds(found.inputs, found.sizes), "the counterexample is not the fault's")
        tap.equal(verify(text, first, second, { trial = found.trial }).verdict, "different", "replayed")
    end)
end

local function sound(name, text, first, second)
    tap.test("sound: " .. name, function()
        local result = verify(text, first, second)
        tap.ok(result.ok, result.reason)
    end)
end

local function has(tensor, wanted)
    for _, element in ipairs(tensor:list()) do
        if element == wanted then return true end
    end
    return false
end

tap.open "g (float[1] x) => (float[1] y) { y = Relu(x) }"

-- Tables.
local ROWS = 20000
local function rows(count, changed, scale)
    return list(count, function(i) return ((i == changed and i - 1 or i) % 97 + 1) * (scale or 1) end)
end
local TABLE = ("float[%d] t = {$}"):format(ROWS)

wrong("one row", "(int64[1,2] i) => (float[1,2] y) <" .. TABLE .. "> { y = Gather(t, i) }",
    rows(ROWS), rows(ROWS, 12345), function(x) return has(x.i, 12345) end)
wrong("a row behind an offset and a cast", "(int32[1,2] i) => (float[1,2] y) <int64 k = {700}, " .. TABLE
    .. "> { w = Cast<to=7>(i) j = Add(w, k) y = Gather(t, j) }",
    rows(ROWS), rows(ROWS, 12345), function(x) return has(x.i, 11645) end)
wrong("a row of positions", [[(float[n] x) => (float[n] y) <int64 z = {0}, int64 o = {1}, ]] .. TABLE
    .. "> { n = Size(x) r = Range(z, n, o) p = Gather(t, r) y = Add(x, p) }",
    rows(ROWS), rows(ROWS, 9000), function(_, sizes) return sizes.n > 9000 end)
wrong("a row of a sliced table", "(float[n] x) => (float[n] y) <int64[1] z = {0}, " .. TABLE
    .. "> { n = Shape(x) p = Slice(t, z, n) y = Add(x, p) }",
    rows(ROWS), rows(ROWS, 9000), function(_, sizes) return sizes.n > 9000 end)
wrong("a table cut short", "(float[n] x) => (float[n] y) <int64[1] z = {0}, $>"
    .. " { n = Shape(x) p = Slice(t, z, n) y = Add(x, p) }",
    "float[512] t = {" .. rows(512) .. "}", "float[300] t = {" .. rows(300) .. "}",
    function(_, sizes) return sizes.n > 300 end)
local SCALED = ("(int64[b,2] i) => (float[b,2] y) <float[%d] t = {$ { e = Gather(t, i) y = Mul(e, k) }"):format(ROWS)
sound("a scale folded into a table", SCALED, rows(ROWS) .. "}, float k = {2}>",
    rows(ROWS, nil, 2) .. "}, float k = {1}>")
wrong("one row among rescaled ones", SCALED, rows(ROWS) .. "}, float k = {2}>",
    rows(ROWS, 12345, 2) .. "}, float k = {1}>", function(x) return has(x.i, 12345) or has(x.i, 12345 - ROWS) end)

-- Dictionaries.
local function words(count) return list(count, function(i) return ('"w%d"'):format(i) end) end
local function numbers(count, changed) return list(count, function(i) return i == changed and 0 or i + 1 end) end
wrong("a string's entry", "(string[1] s) => (int64[1] y) { y = ai.onnx.ml.LabelEncoder<keys_strings = ["
    .. words(900) .. "], values_int64s = [$]>(s) }", numbers(900), numbers(900, 777),
    function(x) return has(x.s, "w777") end)
wrong("an integer's entry", "(int64[1] i) => (int64[1] y) { y = ai.onnx.ml.LabelEncoder<keys_int64s = ["
    .. list(900, function(i) return 1001 * i end) .. "], values_int64s = [$]>(i) }", numbers(900), numbers(900, 777),
    function(x) return has(x.i, 777777) end)
wrong("a map's key", "(map(string, float) m) => (float[1,900] y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary"
    .. " = [$]>(m) }", words(900), (words(900):gsub("w777", "w77x")), function() return true end)

-- Trees: a chain of six splits, each on a feature of its own.
local function tree(splits, weights, modes)
    return ([[nodes_treeids = [%s], nodes_nodeids = [%s], nodes_featureids = [0,1,2,3,4,5,0,0,0,0,0,0,0],
        nodes_modes = [%s, %s], nodes_values = [%s,0.,0.,0.,0.,0.,0.,0.],
        nodes_truenodeids = [6,7,8,9,10,11,0,0,0,0,0,0,0], nodes_falsenodeids = [1,2,3,4,5,12,0,0,0,0,0,0,0],
        target_treeids = [0,0,0,0,0,0,0], target_nodeids = [6,7,8,9,10,11,12], target_ids = [0,0,0,0,0,0,0],
        target_weights = [1.,2.,3.,4.,5.,6.,%s], n_targets = 1]]):format(list(13, function() return 0 end),
        list(13, tostring), list(6, function(i) return i == 5 and modes or '"BRANCH_LEQ"' end),
        list(7, function() return '"LEAF"' end), "1e7,2e7,3e7,4e7,5e7," .. splits, weights)
end
local FOREST = "(float[1,6] x) => (float[1,1] y) { y = ai.onnx.ml.TreeEnsembleRegressor<$>(x) }"
local function last_feature(low, high)
    return function(x) return x.x:item(6) >= low and x.x:item(6) <= high end
end
wrong("a deep split", FOREST, tree("17.5", "7."), tree("17.75", "7."), last_feature(17.5, 17.75))
wrong("a split's tie", FOREST, tree("17.5", "7."), tree("17.5", "7.", '"BRANCH_LT"'), last_feature(17.5, 17.5))
wrong("a split behind a scaler", [[(float[1,6] x) => (float[1,1] y) {
    s = ai.onnx.ml.Scaler<offset = [3.], scale = [0.25]>(x) y = ai.onnx.ml.TreeEnsembleRegressor<$>(s) }]],
    tree("17.5", "7."), tree("17.75", "7."), last_feature(73, 74))
wrong("a deep leaf", FOREST, tree("6e7", "7."), tree("6e7", "8."),
    function(x) return not last_feature(-math.huge, 6e7)(x) end)

-- Thresholds and named integers.
local function sum(tensor)
    local total = 0
    for _, element in ipairs(tensor:list()) do total = total + element end
    return total
end
wrong("a score's threshold", [[(float[1,8] x) => (bool[1,1] y) <float k = {$}>
    { t = ReduceSum(x) s = Sigmoid(t) y = Greater(s, k) }]], "0.9", "0.9001",
    function(x) return sum(x.x) > 2.197 and sum(x.x) < 2.199 end)
wrong("a threshold that no uniform input reaches", [[(float[1,2] x) => (bool[1,2] y) <float k = {$}>
    { s = Softmax(x) y = Greater(s, k) }]], "0.9", "0.9001",
    function(x) return math.abs(math.abs(x.x:item(1) - x.x:item(2)) - 2.198) < 0.001 end)
sound("a threshold scaled with its value", [[(float[1,8] x) => (bool[1,1] y) <$>
    { t = ReduceSum(x) s = Mul(t, m) y = Greater(s, k) }]], "float m = {1}, float k = {0.9}",
    "float m = {2}, float k = {1.8}")
local SPECIAL = "(int64[1] i) => (float[1] y) <int64 o = {40000}, int64 k = {102}, $, float[1] e = {1}>"
    .. " { j = Sub(i, o) c = Equal(j, k) y = Where(c, z, e) }"
wrong("what is done for one id", SPECIAL, "float z = {0}", "float z = {2}", function(x) return has(x.i, 40102) end)

-- Branches, loops and sizes.
wrong("an arm that needs two comparisons", [[(float[n] x, int64 a) => (float[n] y)
    <int64 p = {777}, int64 q = {3}, int64 r = {15003}> {
    n = Size(x) b = Mul(a, q) c = Equal(n, p) d = Equal(b, r) e = And(c, d)
    y = If(e) <then_branch = t () => (float[n] u) { u = $(x) }, else_branch = f () => (float[n] v) { v = Relu(x) }> }]],
    "Neg", "Abs", function(x, sizes) return sizes.n == 777 and has(x.a, 5001) end)
wrong("a loop's limit", [[(float x) => (float y) <int64 m = {$}, bool t = {1}, float o = {1}, float k = {1e4}> {
    s = Sigmoid(x) f = Mul(s, k) z = Sub(o, o)
    y = Loop(m, t, z) <body = b (int64 i, bool c, float v) => (bool d, float w) { w = Add(v, o) d = Less(w, f) }> }]],
    "300", "299", function(x) return x.x:item() > -3.5 end)
wrong("an empty cache", [[(float[b,p,4] old, float[b,s,4] x) => (float[b,?,4] y) <int64[3] t = {0,0,$}>
    { r = Reshape(old, t) y = Concat<axis=1>(r, x) }]], "4", "-1", function(_, sizes) return sizes.p == 0 end)
sound("an empty batch, which nobody gives", "(float[b,2,2] x) => (float[b,4] y) <int64[2] t = {0,$}>"
    .. " { y = Reshape(x, t) }", "4", "-1")
wrong("an empty batch, where the model allows for it", [[(float[b,2,2] x) => (float[b,4] y) <int64[2] t = {0,$}>
    { s = Shape(x) r = Reshape<allowzero=1>(x, s) y = Reshape(r, t) }]], "4", "-1",
    function(_, sizes) return sizes.b == 0 end)
sound("an empty signal, which no runtime convolves", [[(float[1,1,h] x) => (float[1,?,?] y)
    <float[1,1,1] w = {2}, int64[3] u = {1,0,$}>
    { s = Shape(x) r = Reshape<allowzero=1>(x, s) c = Conv(r, w) t = Transpose<perm=[0,2,1]>(c) y = Reshape(t, u) }]],
    "1", "-1")
wrong("an even size", [[(float[n] x) => (float[n] y) <int64 k = {4}, int64 z = {0}, float one = {1}, float f = {$}>
    { n = Size(x) m = Mod(n, k) e = Equal(m, z) g = Where(e, f, one) y = Mul(x, g) }]], "1", "2",
    function(_, sizes) return sizes.n % 4 == 0 end)
wrong("an integer division in floats", "(int64[8] x) => (int64[8] y) <int64 k = {3}, float f = {3}> { $ }",
    "y = Div(x, k)", "a = Cast<to=1>(x) d = Div(a, f) y = Cast<to=7>(d)", function() return true end)

wrong("a slice that ends far out", "(float[n] x) => (float[m] y) <int64[1] z = {0}, int64[1] k = {100000}> { $ }",
    "y = Neg(x)", "s = Slice(x, z, k) y = Neg(s)", function(_, sizes) return sizes.n > 100000 end)
wrong("a size that a float does not hold", "(bool[n] x) => (int64 y) { n = Size(x) $ }",
    "y = Identity(n)", "f = Cast<to=1>(n) y = Cast<to=7>(f)", function(_, sizes) return sizes.n > 1 << 24 end)
wrong("a size whose square 32 bits do not hold", "(bool[n] x) => (int64 y) { n = Size(x) $ }",
    "y = Mul(n, n)", "h = Cast<to=6>(n) q = Mul(h, h) y = Cast<to=7>(q)",
    function(_, sizes) return sizes.n * sizes.n >= 1 << 31 end)
wrong("a bound past what a double holds", "(int64[8] x) => (int64[8] y) <int64 k = {$}> { y = Min(x, k) }",
    tostring(math.maxinteger), tostring(1 << 62), function(x) return math.max(table.unpack(x.x:list())) > 1 << 62 end)

tap.test("a slice's end that is too far to try leaves it undecided", function()
    local result = verify("(float[n] x) => (float[m] y) <int64[1] z = {0}, int64[1] k = {200000000}> { $ }",
        "y = Neg(x)", "s = Slice(x, z, k) y = Neg(s)")
    tap.equal(result.verdict, "undecided")
    tap.contains(result.reason, "a length above 200000000")
end)

tap.test("a row that no input reaches leaves it undecided, and is named", function()
    local result = verify("(int64[1] i) => (float[1] y) <int64 k = {2}, " .. TABLE
        .. "> { j = Mul(i, k) a = Abs(j) y = Gather(t, a) }", rows(ROWS), rows(ROWS, 12345))
    tap.equal(result.verdict, "undecided")
    tap.contains(result.reason, 'row 12345 in the table of Gather -> "y"')
end)

sound("a threshold beyond the value's range", [[(float[4] x) => (float[4] y) <float k = {$}>
    { s = Sigmoid(x) y = Min(s, k) }]], "2", "3")

tap.test("a range keeps trials within it, and a wide one still gets ordinary values", function()
    tap.open "g (float[4] x) => (float[4] y) <float k = {5}> { y = Min(x, k) }"
    gov.input("x", { range = { 0, 4 } })
    tap.ok(gov.rewrite("Min(x, 5) => Min(x, 6)").verdict ~= "undecided")
    tap.open "g (float[4] x) => (float[4] y) { y = Tanh(x) }"
    gov.input("x", { range = { 0, 1e30 } })
    tap.raises(function() gov.rewrite "Tanh(x) => Erf(x)" end, "in trial 1,")
    gov.input { clear = true }
end)

tap.test("an overlap threshold that moved is never passed", function()
    for _, moved in ipairs { "0.495", "0.49999" } do
        local result = verify("(float[1,3,4] boxes, float[1,1,3] scores) => (int64[k,3] y)"
            .. " <int64[1] most = {3}, float[1] overlap = {$}> { y = NonMaxSuppression(boxes, scores, most, overlap) }",
            "0.5", moved)
        tap.ok(not result.ok, result.summary)
    end
end)

tap.test("nor is it inside an If", function()
    local text = [[(float[1,3,4] boxes, float[1,1,3] scores, bool c) => (int64[k,3] y) {
        y = If(c) <
            then_branch = a () => (int64[j,3] p) <int64[1] most = {3}, float[1] overlap = {$}>
                { p = NonMaxSuppression(boxes, scores, most, overlap) },
            else_branch = b () => (int64[i,3] q) { q = NonMaxSuppression(boxes, scores) }> }]]
    tap.ok(not verify(text, "0.5", "0.49999").ok)
end)

-- Tables that operators read besides the first, or without an index.
local ROTARY = "(float[1,1,1,2] x, int64[1,1] p) => (float[1,1,1,2] y) <float[%d,1] c = {%s}, float[%d,1] s = {$}>"
wrong("a row of sines", ROTARY:format(ROWS, rows(ROWS), ROWS) .. " { y = RotaryEmbedding(x, c, s, p) }",
    rows(ROWS), rows(ROWS, 12345), function(x) return has(x.p, 12345) end)
wrong("a row at coordinates", "(int64[1,1] i) => (float[1] y) <" .. TABLE .. "> { y = GatherND(t, i) }",
    rows(ROWS), rows(ROWS, 12345), function(x) return has(x.i, 12345) end)
wrong("a row of positions that a node counts itself", [[(int32[1,n] i) => (float[1,n,2] y)
    <float[2,2] w = {1, 0, 0, 1}, float[2] g = {1, 2}, float[5000,2] t = {$}>
    { y, m = com.microsoft.EmbedLayerNormalization<epsilon=1.0>(i, , w, t, , g, g) }]],
    rows(10000), rows(10000, 9001), function(_, sizes) return sizes.n > 4500 end)

local SCALED_LIMIT = "(float[1] x) => (bool[1] y) <$> { h = Mul(x, k) y = Greater(h, limit) }"
tap.test("wrong: a threshold that is scaled with its data, and a little more", function()
    local result = verify(SCALED_LIMIT, "float k = {1.5}, float limit = {6}", "float k = {3}, float limit = {12.001}")
    tap.equal(result.verdict, "different", result.summary)
end)
sound("a threshold that is scaled with its data", SCALED_LIMIT, "float k = {1.5}, float limit = {6}",
    "float k = {3}, float limit = {12}")

-- Windows.
wrong("a window that is dropped", "(float[1,1,n,1] q) => (float[1,1,n,1] y) { y = Attention<is_causal=1$>(q, q, q) }",
    ", left_window_size=200", "", function(_, sizes) return sizes.n > 201 end)
local WINDOW = [[(float[n] x) => (bool[n,1] y) <int64 z = {0}, int64 o = {1}, int64 w = {5000}, int64[1] a = {1},
    int64[1] zero = {0}> { n = Size(x) r = Range(z, n, o) c = Unsqueeze(r, a) first = Slice(r, zero, a) $ }]]
wrong("a window that holds one key more", WINDOW, "e = Sub(c, w) y = Greater(first, e)",
    "e = Sub(c, w) y = GreaterOrEqual(first, e)", function(_, sizes) return sizes.n > 5000 end)
tap.test("a band that a step drops is tried past its diagonal", function()
    tap.open [[g (float[n,n] x) => (float[n,n] y) <int64 k = {-1023}> { t = Trilu(x, k) y = Neg(t) }]]
    tap.ok(not pcall(gov.rewrite, "Trilu(x, _) => x"))
end)

-- Formulas for sizes.
wrong("a count of frames that is right at most lengths", [[(float[1,1,n] x) => (int64[1] y) <int64[1] k = {$ }]],
    "0}> { p = MaxPool<kernel_shape=[330], strides=[320]>(x) y = Shape<start=2>(p)",
    "320}> { s = Shape<start=2>(x) y = Div(s, k)", function(_, sizes) return sizes.n % 320 < 10 end)
wrong("a mode that differs where one element is left", [[(float[1,1,n] x) => (float[1,1,m] y)
    <float[3] s = {1, 1, 0.015625}> { y = Resize<mode="linear", coordinate_transformation_mode="$">(x, , s) }]],
    "pytorch_half_pixel", "half_pixel", function(_, sizes) return sizes.n // 64 == 1 end)

wrong("what stands in for a missing value", [[(float[1,2] x) => (float[1,2] y)
    { y = ai.onnx.ml.Imputer<imputed_value_floats=[1.0, $], replaced_value_float=-999.5>(x) }]],
    "4.0", "5.0", function(x) return has(x.x, -999.5) end)

-- Entries that no trial uses. The second channel is active only where each of 32 inputs is near 1.
local function rare_channel(weight, ending)
    return onnx.parse(HEADER .. ([[(float[1,32] x) => (float[1,2] y) <float[2,32] w = {%s, %s}, float[2] b = {0, -31},
        float three = {3}, float third = {0.33333334}> { t = Tanh(x) g = Gemm<transB=1>(t, w, b) r = Relu(g)
        s = Sin(r) %s }]]):format(list(63, function(i) return i % 2 * 2 - 1 end), weight, ending))
end

for name, ending in pairs { alone = "y = Div(s, three)", ["beside a sound change"] = "y = Mul(s, third)" } do
    tap.test("a weight of a channel that is never active is not the same, " .. name, function()
        local result = gov.verify(rare_channel(1, "y = Div(s, three)"), rare_channel(1.5, ending))
        tap.equal(result.verdict, "undecided")
        tap.ok(result.reason:find "Gemm", result.reason)
    end)
end

tap.test("a vocabulary that made-up data never matches is not the same", function()
    tap.ok(not verify([[(int64[n] x) => (float[2] y) { y = TfIdfVectorizer<mode="TF", min_gram_length=1,
        max_gram_length=2, max_skip_count=$, ngram_counts=[0, 1], ngram_indexes=[0, 1],
        pool_int64s=[1, 91250, 91130]>(x) }]], "0", "1").ok)
end)

local LAYERS = [[g (float[n,2] x) => (float[n,2] y) <float[2,2] u = {1, 2, 3, -4}, float[2,2] v = {5, 6, -7, 8},
    float[2,2] u4 = {1, 8, 3, -16}, float[2,2] v4 = {5, 6, -1.75, 2}, float[2,2] v3 = {5, 6, -1.75, 3}>
    { h = MatMul(x, u) r = Relu(h) y = MatMul(r, v) }]]
for second, accepted in pairs { v4 = true, v3 = false } do
    tap.test("a step moves a scale to the next layer, " .. (accepted and "rightly" or "wrongly"), function()
        tap.open(LAYERS)
        tap.equal(pcall(gov.step, { label = "equalize" }, function(draft)
            draft:because "equalize"
            draft:set_input(draft:value("h").producer, 2, draft:value "u4")
            draft:set_input(draft:value("y").producer, 2, draft:value(second))
        end), accepted)
    end)
end

-- What is no alarm.
sound("one very low number for another in a mask", [[(float[n,3] x) => (float[n,3] y) <float[3] m = {0, 0, $}>
    { t = Tanh(x) a = Add(t, m) y = Softmax(a) }]], "-inf", "-3e38")
sound("two tests for what is not finite", "(float[n,4] x) => (bool[n,4] y) <float z = {0}> { $ }",
    "p = Mul(x, z) y = IsNaN(p)", "a = IsNaN(x) b = IsInf(x) y = Or(a, b)")

for name, text in pairs {
    ["a causal attention"] = "(float[2,2,3,4] q, float[2,2,3,4] k, float[2,2,3,4] v) => (float[2,2,3,4] y)"
        .. " { y = Attention<is_causal=1>(q, k, v) }",
    ["a normalization in float16"] = "(float16[3,4,16] x, float16[16] w) => (float16[3,4,16] y)"
        .. " { y = RMSNormalization(x, w) }",
} do
    tap.test(name .. " is lowered, and verify agrees", function()
        tap.open("g " .. text, 23)
        tap.equal(gov.opset(17).verdict, "same")
        tap.equal(gov.verify().verdict, "same")
    end)
end

tap.test("a conversion may move the edge of a domain", function()
    tap.open "g (float[1,1,1,4] x) => (float[1,1,1,4] y) { y = Acos(x) }"
    tap.equal(gov.convert("float16").verdict, "approximate")
end)

tap.test("the element that is quoted has the largest error", function()
    local result = verify("(float[3] x) => (float[3] y) <float[3] k = {$}> { z = Sub(x, x) y = Add(z, k) }",
        "0.01, 100, 1", "0.02, 101, 1")
    tap.same(result.counterexample.index, { 1 })
end)

tap.done()
