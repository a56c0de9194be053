-- Feeds mutated rules to the parser, and those that parse to the matcher, `why` and the driver. What matches
-- joins the corpus.
local fuzzing = require "fuzzing"
local graphs = require "graphs"
local infer = require "govsh.core.infer"
local tap = require "tap"

local pick, survives = fuzzing.pick, fuzzing.survives

local LARGEST_CORPUS = 400

local BODY = [[
    a = Relu(x) b = Mul(a, two) c = Mul(b, y) d = Add(c, a) s = Softmax<axis=0, __device=1>(d)
    p, q = Split<axis=0>(s) t = Transpose<perm=[1,0]>(p) m = MatMul(t, q) n = MatMul(t, p) k = Clip(m, , two)
    e, mask = Dropout(k) g = Concat<axis=0>(e, n, k) f = my.f<slope=0.5>(g) u = my.Unknown<k=[1]>(f, , x) dead = Neg(u)
    out = If(flag) <then_branch = yes () => (float[9,3] r) { h = Relu(f) r = Neg(h) },
                    else_branch = no () => (float[9,3] j) { j = Add(f, g) }>]]
local MODELS = {}
for index, opset in ipairs { 11, 17 } do
    MODELS[index] = graphs.model(BODY, {
        opset = opset, inputs = "float[2,3] x, float[2,3] y, bool flag", outputs = "float[9,3] out, float[2,3] b",
        weights = "float two = {2}", domains = '"my" : 1',
        functions = ('<domain: "my", opset_import: ["" : %d]> f <slope> (i) => (o) '):format(opset)
            .. "{ r = Relu(i) o = LeakyRelu<alpha: float = @slope>(r) }",
    })
end

local SEEDS = {
    "Relu(x) * 2 * y => x * y", "s = Relu(x); _ + s => s - ~sqrt(2)", "Softmax<axis=a>(x:float[m,k]) => Reshape(x, k)",
    "a, b = Split<attrs...>(x) => Split<attrs...>(Neg(x))", "MatMul(x, a), MatMul(x, b) => MatMul(x, b), _",
    "Concat<axis=0>(xs..., MatMul(a, b), ys...) => Concat<axis=0>(Neg(xs)..., ys...)", "Clip(x, lo?, 2) => Clip(x, lo)",
    "region<elementwise>(xs...) => Sum(xs...)", "ys... = region<layout>(x) => Neg(ys)...", "e, _ = Dropout(x) => x",
    "Softmax<_...>(region?<elementwise>(Relu(x), _...)) => x", "Neg(Cast?((Relu|Tanh)(x))) => e = Exp(x); e / e",
    "LeakyRelu<rest...>(x) => Elu<rest...>(x)", "my.Unknown<k=[1]>(x, _, y:[dims...]) => Expand(x, dims)",
    "Concat(Cast?(xs)...) => Max(xs...)", "t = Transpose<perm=p>(x); MatMul(t, w:const?)", "If<g...>(c) => If<g...>(c)",
}
local PIECES = {
    "(", ")", "<", ">", "[", "]", ",", ";", "=", "=>", "...", "?", ":", "|", "~", "-", "+", "*", "/", '"', ".", "_",
    " ", "\n", "\0", "\255", "é", "%", "0", "1e999", "99999999999999999999", "inf", "const", "int64", "region",
}

local function rewrite(model, text)
    local draft = model:fork()
    require("govsh.rewrite.driver").run(draft, { { from = text } }, { budget = 40, backward = math.random(2) == 1 })
    return draft
end

local corpus, matched = { table.unpack(SEEDS) }, 0

fuzzing.test("rules", "mutated rules are refused in plain words, or apply without harming the graph", 3000, function()
    local text, model = fuzzing.mutate(pick(corpus), pick(corpus), PIECES), pick(MODELS)
    local matches = survives(text, graphs.matches, model, text)
    if matches then survives(text, graphs.why, model, text) end
    if not matches or not matches[1] then return end
    matched = matched + 1
    corpus[#corpus < LARGEST_CORPUS and #corpus + 1 or math.random(#SEEDS + 1, #corpus)] = text
    local draft = survives(text, rewrite, model, text)
    -- A mutated rule may well break types and shapes, but never the structure.
    for _, fault in ipairs(draft and infer.check(draft, model) or {}) do
        local is_structural = fault.message:find "on a cycle" or fault.message:find "defin"
        tap.ok(fault.unchecked or not is_structural, text .. ": " .. fault.message)
    end
end, function(count) tap.ok(matched > count / 50) end)

tap.done()
