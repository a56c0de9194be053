-- The sizes of made-up inputs: that they meet what the operators require, and that no label confines them.

local eval = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local inputs = require "govsh.compare.inputs"
local tap = require "tap"

local function accepted(trial)
    local model = history.model()
    local data = inputs.make(model, { trial = trial }).data
    eval.values(model, data, model.outputs)
    return data
end

local function verdict(first, second)
    tap.open(first)
    return gov.verify(tap.model_file(second)).verdict
end

local function decoder(label, body)
    return ([[g (float[b,s,4] x, float[b,past,4] cache, float[b,"%s"] mask) => (float[?,?,?] y)
        <int64[1] one = {1}> { keys = Concat<axis=1>(cache, x)  %s }]]):format(label, body)
end

local ATTEND = [[t = Transpose<perm=[0,2,1]>(keys)  scores = MatMul(x, t)  row = Unsqueeze(mask, one)
    y = Add(scores, row)]]

for _, label in ipairs { "past + 1", "past + s", "total", "2 * b", "None", "*", "mask length", "7" } do
    tap.test(("a mask labelled %s covers the cache and a whole prompt"):format(label), function()
        tap.open(decoder(label, ATTEND))
        local data = accepted()
        tap.ok(data.x.shape[2] > 1)
        tap.equal(data.mask.shape[2], data.x.shape[2] + data.cache.shape[2])
    end)
end

tap.test("sizes are solved for through a Reshape, a Slice and a function", function()
    tap.open [[<ir_version: 10, opset_import: ["" : 21, "l" : 1]>
        g (float[b,s] x, float[rows,s] z, float[n] long) => (float[?,?] y) <int64[2] r = {13,1}, int64[1] zero = {0}> {
            t = Tile(x, r)  u = l.Plus(t, z)  size = Shape(u)  count = Size(u)  ends = Unsqueeze(count, zero)
            part = Slice(long, zero, ends)  y = Reshape(part, size) }
        <domain: "l", opset_import: ["" : 21]> Plus (p, q) => (o) { o = Add(p, q) }]]
    local data = accepted()
    tap.ok(data.x.shape[1] > 1 and data.x.shape[2] > 1)
    tap.equal(data.z.shape[1], 13 * data.x.shape[1])
end)

tap.test("a decoder whose sizes have no names at all is fed", function()
    tap.open [[g (float[?,?,4] x, float[?,?,4] k, float[?,?,4] v, bool[?,?] attention_mask)
        => (float[?,?,4] keys, float[?,?,4] values, float[?,?] y)
        <int64 zero = {0}, int64 one = {1}, int64[1] rest = {-1}, float low = {-1e9}, float open = {0}> {
        keys = Concat<axis=1>(k, x)  values = Concat<axis=1>(v, x)  size = Shape(keys)  length = Gather(size, one)
        batch = Shape<end=1>(x)  target = Concat<axis=0>(batch, rest)  added = Where(attention_mask, open, low)
        rows = Reshape(added, target)  places = Range(zero, length, one)  y = Gather<axis=1>(rows, places) }]]
    local data = accepted()
    tap.ok(data.x.shape[1] > 1 and data.x.shape[2] > 1)
    tap.same({ table.unpack(data.attention_mask.shape) }, { data.x.shape[1], data.x.shape[2] + data.k.shape[2] })
end)

tap.test("a label guides the first trial where nothing else does", function()
    tap.open [[g (float[n] a, float["2 * n"] b, float["my size"] c, float["my size"] d) => (float[?] y) {
        y = Concat<axis=0>(a, b, c, d) }]]
    local data = accepted()
    tap.equal(data.b.shape[1], 2 * data.a.shape[1])
    tap.equal(data.c.shape[1], data.d.shape[1])
end)

tap.test("what holds only where a label is true is a difference", function()
    local head = 'g (float[n] a, float["%s"] b) => (int64[1] y) <int64[1] one = {1}> '
    tap.equal(verdict(head:format "n + 1" .. "{ y = Shape(b) }",
        head:format "n + 1" .. "{ s = Shape(a)  y = Add(s, one) }"), "different")
    for _, label in ipairs { "None", "*", "?", "-1", "dynamic", "any size" } do
        local image = ('g (float[1,"%s","%s"] x) => (int64[1] y) '):format(label, label)
        tap.equal(verdict(image .. "{ y = Shape<start=1, end=2>(x) }", image .. "{ y = Shape<start=2>(x) }"),
            "different", label)
    end
end)

tap.test("a name is one size wherever it stands", function()
    local square = "g (float[n,n] x) => (int64[1] y) "
    tap.equal(verdict(square .. "{ y = Shape<end=1>(x) }", square .. "{ y = Shape<start=1>(x) }"), "identical")
end)

tap.test("a whole prompt is tried although no operator ties the mask to it", function()
    local sizes = "k = Shape<start=1, end=2>(keys)  m = Shape<start=1>(mask)  n = Shape<start=1, end=2>(x) "
    local only_prompts = "whole = Equal(k, m)  long = Greater(n, one)  both = And(whole, long)  f = Cast<to=1>(both) "
    tap.equal(verdict(decoder("past + 1", "y = Identity(keys)"),
        decoder("past + 1", sizes .. only_prompts .. "y = Add(keys, f)")), "different")
end)

tap.test("the search gives up within its memory on a model that takes no input", function()
    local path = tap.model_file [[g (float[b,s,4] x, int64[b,s] i) => (float y)
        <float[1] none = {0}, int64 nine = {9}> {
        t = Transpose<perm=[0,2,1]>(x)  scores = MatMul(x, t)  top = ReduceMax<keepdims=0>(scores)
        total = Abs(top)  size = Cast<to=7>(total)  far = Add(size, nine)  y = Gather(none, far) }]]
    local script = tap.write("peak.lua", [[
        local verdict = require("govsh").verify("@0", { trials = 1 }).verdict
        local file <close> = assert(io.open "/proc/self/status")
        print(verdict, file:read "a":match "VmHWM:%s*(%d+)")]])
    local word, peak = tap.govsh { path, "-c", ("dofile(%q)"):format(script) }.stdout:match "(%a+)%s+(%d+)"
    tap.equal(word, "undecided")
    tap.ok(tonumber(peak) < 1024 * 1024, peak .. " KiB")
end)

tap.done()
