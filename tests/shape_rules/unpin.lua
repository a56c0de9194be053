-- `dim` frees a batch of 1 or 2. The expected results are the pinned model's own, on each part of a larger batch.
local eval = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local function open(shape, body)
    body = body:gsub("ints(%b[])", "Constant<value_ints=%1>()")
    tap.open(("g (float%s x) => (float[] y) { %s }"):format(shape, body))
    return history.model()
end

local function run(model, elements, shape)
    return eval.values(model, { x = tensor.new(elements, "float", shape) }, model.outputs)[1]
end

local function free()
    return gov.dim { x = "[batch" .. (",_"):rep(history.model().inputs[1].rank - 1) .. "]" }
end

local function frees(name, shape, body, wanted)
    tap.test(name, function()
        local pinned = open(shape, body)
        local part, all, results = pinned.inputs[1].shape, {}, {}
        for turn = 1, 3 do
            local elements = {}
            for index = 1, gov.size.product(part) do
                elements[index], all[#all + 1] = turn * 100 - index, turn * 100 - index
            end
            local result = run(pinned, elements, part):list()
            table.move(result, 1, #result, #results + 1, results)
        end
        free()
        tap.equal(tostring(history.model().outputs[1].shape), wanted)
        part[1] = 3 * part[1]
        tap.close(run(history.model(), all, part):list(), results)
    end)
end

local function refuses(name, shape, body, ...)
    local parts = { ... }
    tap.test(name, function()
        open(shape, body)
        for _, part in ipairs(parts) do
            tap.raises(free, part)
        end
        tap.equal(history.version().name, "@0")
    end)
end

frees("a target of Reshape", "[1,2,3]", "t = ints[1,6]  y = Reshape(x, t)", "[batch,6]")
frees("a target whose -1 would take the batch", "[1,2,3]", "t = ints[1,-1]  y = Reshape(x, t)", "[batch,6]")
frees("a batch that is joined with an axis, and parted again", "[2,2,3]",
    "t = ints[4,3]  u = ints[2,2,3]  a = Reshape(x, t)  b = Softmax(a)  y = Reshape(b, u)", "[batch,2,3]")
frees("a batch that is squeezed away", "[1,2,3]", "k = ints[0]  a = Squeeze(x, k)  b = Neg(a)  y = Unsqueeze(b, k)",
    "[batch,2,3]")
frees("a token in front of each sample", "[1,2]",
    "k = Constant<value=float[1,1] {7}>()  y = Concat<axis=1>(k, x)", "[batch,3]")
frees("a constant that repeats for each sample", "[2,2]",
    "k = Constant<value=float[2,2] {1,2,1,2}>()  y = Add(x, k)", "[batch,2]")
frees("a constant for each window", "[1,2,2]", [[t = ints[2,2]  u = ints[1,4]  a = Reshape(x, t)
    k = Constant<value=float[2,1] {1,2}>()  b = Mul(a, k)  y = Reshape(b, u)]], "[batch,4]")
frees("a Slice and an Expand over the whole batch", "[2,3]",
    "s = ints[0,0]  e = ints[2,1]  t = ints[2,4]  a = Slice(x, s, e)  y = Expand(a, t)", "[batch,4]")
frees("indices that count", "[1,2]", "i = Constant<value=int64[1,2,2] {0,0,0,1}>()  g = GatherND(x, i)  y = Neg(g)",
    "[batch,2]")
frees("a Transpose that was joined to a Reshape", "[1,2,3]", [[t = ints[3,1,2]  a = Transpose<perm=[2,1,0]>(x)
    b = Reshape(a, t)  y = Transpose<perm=[1,0,2]>(b)]], "[batch,3,2]")

frees("indices into the samples", "[1,2]", "i = Constant<value=int64[2,2] {0,1,0,0}>()  y = GatherND(x, i)",
    "[2 * batch]")
frees("attention with the sequence first", "[1,3,4]", [[h = ints[3,2,2]  r = ints[3,4]  u = ints[3,1,4]
    s = Sin(x)  t = Transpose<perm=[1,0,2]>(s)  a = Reshape(t, h)  q = Transpose<perm=[1,0,2]>(a)
    k = Transpose<perm=[1,2,0]>(a)  z = MatMul(q, k)  p = Softmax(z)  o = MatMul(p, q)  b = Transpose<perm=[1,0,2]>(o)
    f = Reshape(b, r)  g = Softmax(f)  c = Reshape(g, u)  y = Transpose<perm=[1,0,2]>(c)]], "[batch,3,4]")
frees("a recurrent layer behind a Reshape that stands for a Transpose", "[1,3,2]", [[t = ints[3,1,2]  u = ints[1,3,1]
    w = Constant<value=float[1,1,2] {0.5,-1}>()  r = Constant<value=float[1,1,1] {0.7}>()
    h = Constant<value=float[1,1,1] {0.2}>()  s = Sin(x)  a = Reshape(s, t)
    b = RNN<hidden_size=1>(a, w, r, , , h)  y = Reshape(b, u)]], "[batch,3,1]")
local BEST_ROW = [[k = ints[2]  s = Sin(x)  m = ReduceMax<keepdims=0>(s, k)  i = ArgMax<axis=1,keepdims=0>(m)
    rows = Flatten<axis=2>(x)  ]]
frees("a row of each sample", "[1,3,2]", BEST_ROW .. "y = Gather(rows, i)", "[batch,2]")
frees("a row of each sample, by offsets", "[2,3,2]", BEST_ROW .. "o = ints[0,3]  j = Add(i, o)  y = Gather(rows, j)",
    "[batch,2]")
frees("a row of each sample, by coordinates", "[1,3,2]", BEST_ROW .. [[z = Constant<value=int64[1,1] {0}>()  e = ints[1]
    j = Unsqueeze(i, e)  c = Concat<axis=1>(z, j)  y = GatherND(x, c)]], "[batch,2]")
frees("coordinates that count the samples", "[2,3]", [[i = Constant<value=int64[2,2] {0,2,1,2}>()
    u = Constant<value=float[2] {7,7}>()  y = ScatterND(x, i, u)]], "[batch,3]")
frees("the first sample", "[1,2,3]", "k = Constant<value_int=0>()  a = Gather(x, k)  y = Softmax<axis=0>(a)",
    "[2 * batch,3]")
frees("a mean over all axes", "[1,2,3]", "m = ReduceMean(x)  y = Sub(x, m)", "[batch,2,3]")
frees("a mask that is broadcast over joined heads", "[1,2,3]", [[t = ints[2,3]  k = ints[1]  u = ints[1,2,3]
    s = Sin(x)  a = Reshape(s, t)  m = ReduceMax<keepdims=0>(s, k)  b = Add(a, m)  y = Reshape(b, u)]], "[batch,2,3]")

refuses("a constant that differs by sample", "[2,2]", "k = Constant<value=float[2,2] {1,2,3,4}>()  y = Add(x, k)",
    'Add "y"', '"k"')
refuses("a weight over the batch", "[2,3]", "w = Constant<value=float[1,2] {1,2}>()  y = MatMul(w, x)",
    'MatMul "y" mixes')
refuses("a sum of everything", "[1,3]", "s = ReduceSum<keepdims=0>(x)  y = Div(x, s)", 'ReduceSum "s" mixes')
refuses("a mixing that only a run shows, behind an output that hides it", "[1,3]",
    "a = MeanVarianceNormalization<axes=[0,1]>(x)  z = Sub(a, a)  y = Add(x, z)",
    'MeanVarianceNormalization "a" gives a sample another result')

local FUNCTIONS = [[<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
    g (float[1,2,3] x) => (float[1,6] y) { a = my.Flat(x)  y = my.Twice(a) }
    <domain: "my", opset_import: ["" : 21]> Flat (a) => (b) { s = Constant<value_ints=[1,-1]>()  b = Reshape(a, s) }
    <domain: "my", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }]]

tap.test("only the function that has the size baked in is inlined", function()
    tap.open(FUNCTIONS)
    tap.equal(free().verdict, "same")
    tap.same({ tostring(history.model().outputs[1].shape), #history.model().functions }, { "[batch,6]", 1 })
end)

tap.test("what lies behind an unknown operator is unchecked", function()
    tap.open [[<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
        g (float[1,2] x) => (float[1,2] y) { a = my.Secret(x)  y = Neg(a) }]]
    local report = free()
    tap.equal(report.verdict, "undecided")
    tap.contains(report.summary, 'behind Secret "a" is unchecked')
    tap.equal(gov.verify().verdict, "undecided")
end)

tap.test("so is what a random operator draws, but not a Dropout that is off", function()
    open("[1,2]", "r = RandomNormalLike(x)  y = Add(x, r)")
    tap.contains(free().summary, 'RandomNormalLike "r" is unchecked')
    open("[1,2]", "y = Dropout(x)")
    tap.equal(free().verdict, "same")
end)

local SQUEEZED = [[w = Constant<value=float[3,2] {1,2,3,4,5,6}>()  b = Constant<value=float[2] {7,8}>()
    s = Squeeze(x)  p = MatMul(s, w)  ]]
frees("a linear layer after a Squeeze without axes", "[1,3,1]", SQUEEZED .. "y = Add(p, b)", "[2 * batch]")
frees("the same with its axis back", "[1,3,1]", SQUEEZED .. "k = ints[0]  y = Unsqueeze(p, k)", "[batch,2]")

tap.test("an input that has the name already is freed with the others", function()
    tap.open "g (float[batch,2] z, float[1,2] x) => (float[?,4] y) { y = Concat<axis=1>(z, x) }"
    tap.equal(free().verdict, "same")
    tap.equal(tostring(history.model().outputs[1].shape), "[batch,4]")
end)

tap.test("an input may hold a multiple of the batch", function()
    tap.open [[g (float[1,2] x, float[2,1] z) => (float[1,2] y) <int64[2] t = {1,2}> {
        a = Reshape(z, t)  y = Add(x, a) }]]
    tap.equal(gov.dim({ x = "[N,_]", z = "[2*N,_]" }).verdict, "same")
    tap.same(gov.eval(nil, { inputs = { x = { { 1, 2 }, { 3, 4 } }, z = { { 5 }, { 6 }, { 7 }, { 8 } } } })[1]:list(),
        { 6, 8, 10, 12 })
end)

tap.test("a batch becomes another number, with constants for its sizes", function()
    open("[1,2]", "k = Constant<value=float[1,1] {7}>()  y = Concat<axis=1>(k, x)")
    tap.equal(gov.dim { x = "[2,_]" }.verdict, "same")
    tap.same(run(history.model(), { 1, 2, 3, 4 }, { 2, 2 }):list(), { 7, 1, 2, 7, 3, 4 })
    tap.same({ #history.model():nodes_of "Shape", gov.verify().verdict }, { 0, "same" })
end)

tap.done()
