-- eval, input, stats and profile, on models small enough to work out by hand.

local gov = require "govsh"
local tap = require "tap"

local CHAIN = [[g (float[n] x, float[n] y) => (float[n] out) {
    a = Relu(x)
    b = Mul(a, a)
    out = Add(b, y)
}]]

local LOOP = [[g (float x, int64 n) => (float out) {
    out = Loop<body = body (int64 i, bool go, float v) => (bool again, float next) {
        again = Identity(go)
        next = Add(v, v)
    }>(n, "", x)
}]]

local function run(text, lines, ...)
    return tap.govsh { tap.model_file(text), "-c", lines, ... }
end

tap.test("eval gives outputs and inner values, and needs only what they read", function()
    tap.open(CHAIN)
    tap.same(gov.eval({ inputs = { x = { -1, 3 }, y = { 1, 1 } } }).values.out:list(), { 1, 10 })
    local inner = gov.eval("b", { inputs = { x = { -1, 3 } } })
    tap.same({ inner[1]:list(), inner.made_up }, { { 0, 9 }, {} })
    tap.same(gov.eval({ inputs = { b = gov.tensor { 5.0 }, y = { 1 } } })[1]:list(), { 6 })
end)

tap.test("what is not given is made up from the seed, and said", function()
    tap.open(CHAIN)
    local first = gov.eval { inputs = { x = { 1, 2, 3 } } }
    tap.same({ first.made_up, first[1].shape }, { { "y" }, { 3 } })
    tap.ok(first[1] == gov.eval({ inputs = { x = { 1, 2, 3 } } })[1])
    gov.set { seed = 1 }
    tap.ok(first[1] ~= gov.eval({ inputs = { x = { 1, 2, 3 } } })[1])
    gov.set { seed = 0 }
    tap.contains(run(CHAIN, "eval").stdout, "made up from seed 0: x, y; to choose the sizes: input n=")
    tap.same({ first.sizes, gov.profile().sizes }, { {}, { n = gov.eval()[1].count } })
    tap.contains(run(CHAIN, "input n=4; eval").stdout, "made up from seed 0: x, y\n")
    tap.contains(run(CHAIN, "input n=1; stats", "--json").stdout, '"seed":0,"sizes":{}')
    tap.contains(run(CHAIN, "input length=4").stderr, "it has n, x, y")
end)

tap.test("input takes lists, fills, files, sizes and ranges", function()
    gov.tensor({ 1.0, 2.0 }):save(tap.path "é y.npy")
    tap.contains(run(CHAIN, ("input x [-1,3]; input y '%s'; eval"):format(tap.path "é y.npy")).stdout, "[ 1, 11]")
    tap.contains(run(CHAIN, "input n=3 x=2 y=1; eval").stdout, "[5, 5, 5]")
    tap.open(CHAIN)
    gov.input { n = 50 }
    gov.input("x", { range = { 4, 5 } })
    local x = gov.eval("x")[1]
    tap.ok(x.count == 50 and x:min() >= 4 and x:max() <= 5)
    gov.input("x", { 1, 2 })
    tap.equal(gov.input().inputs[1].source, "given")
    tap.equal(gov.input({ clear = true }).inputs[1].source, "made up")
end)

tap.test("input refuses what does not fit, and then changes nothing", function()
    tap.open(CHAIN)
    tap.raises(function() gov.input { x = { 1, 2 }, y = { 1, 2, 3 } } end, 'and n is 2 in "x"')
    tap.equal(gov.input().inputs[1].source, "made up")
    tap.raises(function() gov.input("x", 1) end, "input n=8")
    tap.raises(function() gov.input("xx", 1) end, "no input or dimension 'xx'")
    tap.raises(function() gov.input("x", "[1,") end, "is not a list")
    tap.open(LOOP)
    tap.raises(function() gov.input("n", 1.5) end, "holds int64")
end)

tap.test("inputs do not outlive their model", function()
    tap.open(CHAIN)
    gov.input("x", { 1, 2 })
    tap.open(CHAIN)
    tap.equal(gov.input().inputs[1].source, "made up")
end)

tap.test("a value in a loop gives all that it held", function()
    tap.open(LOOP)
    local held = gov.eval("next", { inputs = { x = 1, n = 3 } })[1]
    tap.same({ held.kind, held[1]:item(), held[2]:item(), held[3]:item() }, { "sequence", 2, 4, 8 })
    tap.equal(gov.eval("next", { inputs = { x = 1, n = 0 } })[1], false)
    tap.equal(gov.stats("v", { inputs = { x = 1, n = 3 } }).values[1].max, 4)
end)

tap.test("widened, a float keeps what a double can", function()
    tap.open "g (float x, float y) => (float out) { s = Add(x, y) out = Sub(s, x) }"
    local inputs = { x = 2 ^ 30, y = 1 }
    tap.equal(gov.eval({ inputs = inputs })[1]:item(), 0)
    local wide = gov.eval({ inputs = inputs, widen = true })[1]
    tap.same({ wide.dtype, wide:item(), (wide + 2 ^ 30):item() }, { "double", 1, 2 ^ 30 + 1 })
end)

tap.test("eval saves, and gives JSON", function()
    local ran = run(CHAIN, ("input n=2 x=2 y=1; eval save=%s"):format(tap.path "out.npy"), "--json")
    tap.same(gov.read_tensor(tap.path "out.npy"):list(), { 5, 5 })
    tap.same(require("dkjson").decode(ran.stdout:match "[^\n]+\n$").values[1].elements, { 5, 5 })
end)

tap.test("stats has the figures of the finite elements", function()
    tap.open(CHAIN)
    local row = gov.stats("x", { inputs = { x = { 0, 0, 4, 4, 0 / 0, math.huge } } }).values[1]
    tap.same({ row.count, row.min, row.max, row.mean, row.std, row.zeros, row.nan, row.infinite },
        { 6, 0, 4, 2, 2, 2, 1, 1 })
    tap.same({ #row.histogram, row.histogram[1], row.histogram[16] }, { 16, 2, 2 })
    local huge = gov.tensor({ -1e308, 1e308 }, "double"):stats()
    tap.same({ huge.mean, huge.std }, { 0, 1e308 })
end)

tap.test("stats names the first node that makes a NaN, among those that the value needs", function()
    tap.open [[g (float[2] x) => (float[2] aside, float[2] out) {
        aside = Log(x)
        e = Exp(x)
        big = Exp(e)
        gap = Sub(big, big)
        out = Relu(gap)
    }]]
    local data = gov.stats("out", { inputs = { x = { -1, 9 } } })
    tap.same({ data.first_nan.op, data.first_nan.value, data.first_nan.inputs[1].infinite }, { "Sub", "gap", 1 })
    tap.equal(gov.stats("big", { inputs = { x = { -1, 9 } } }).first_infinite.value, "big")
    tap.same(gov.stats("out", { inputs = { x = { 0 / 0, 1 } } }).first_nan, { value = "x", inputs = {} })
    tap.equal(gov.stats("out", { inputs = { x = { 1, 1 } } }).first_nan, nil)
end)

tap.test("a size that was made up is named by its label, as `input` takes it", function()
    tap.open 'g (float["batch size",2] x) => (float[] y) { y = Neg(x) }'
    local ran = gov.eval()
    tap.same(ran.sizes, { ["batch size"] = ran[1].shape[1] })
end)

tap.test("a Sum counts an addition for each input after the first", function()
    tap.open "g (float[3,5] x) => (float[3,5] y) { y = Sum(x, x, x, x) }"
    tap.same({ gov.top().total.arithmetic, gov.profile().arithmetic }, { 45, 45 })
end)

tap.test("data of mixed kinds, and a tensor in place of a name, are refused in plain words", function()
    tap.open "g (float[n] x) => (float[n] y) { y = Neg(x) }"
    local x = gov.eval()[1]
    tap.raises(function() gov.eval { inputs = { x = { x, 1 } } } end, "must hold tensors alone")
    tap.raises(function() gov.freeze(x, { 1, 2 }) end, "the name of a node or a value")
    tap.ok(not select(2, pcall(gov.freeze, "x", { "a", true })):find "concat")
end)

tap.test("profile counts arithmetic, bytes and runs", function()
    tap.open "g (float[4,8] a, float[8,16] b) => (float[4,16] out) { p = MatMul(a, b) out = Relu(p) }"
    local data = gov.profile { by = "arithmetic" }
    tap.same({ data.nodes[1].op, data.nodes[1].arithmetic, data.nodes[1].bytes }, { "MatMul", 2 * 4 * 8 * 16, 256 })
    tap.equal(data.arithmetic, 1024 + 64)
    tap.open(LOOP)
    tap.equal(gov.profile({ by = "arithmetic", inputs = { x = 1, n = 5 } }).nodes[1].runs, 5)
end)

tap.done()
