-- Feeds mutated rules to the parser, and those that parse to the matcher, `why` and the driver. The parser is Lua,
-- where a coverage-guided fuzzer sees nothing, so mutations work on tokens, and what parses joins the corpus.
-- GOVSH_FUZZ_SECONDS makes it go on for that long, and GOVSH_FUZZ_SEED chooses other text.
local graphs = require "graphs"
local infer = require "govsh.core.infer"
local system = require "govsh.base.system"
local tap = require "tap"

local SECONDS, LEAST, LARGEST_CORPUS = tonumber(os.getenv "GOVSH_FUZZ_SECONDS" or 0), 3000, 400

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

local function pick(list)
    return list[math.random(#list)]
end

local function tokens_of(text)
    local tokens = {}
    for word, sign in text:gmatch "([%w_.]*)(=?>?.?)" do
        tokens[#tokens + 1] = word ~= "" and word or nil
        tokens[#tokens + 1] = sign ~= "" and sign or nil
    end
    return tokens
end

local function mutate(text, donor)
    local tokens, others = tokens_of(text), tokens_of(donor)
    for _ = 1, math.random(2) do
        local at, from, choice = math.random(#tokens), math.random(#others), math.random(6)
        local word = pick(others)
        for _ = 1, 8 do word = word:find "^[%w_]" and word or pick(others) end
        tokens[at] = choice == 1 and "" or choice == 2 and tokens[at] .. pick(PIECES)
            or choice == 3 and table.concat(others, "", from, math.min(#others, from + math.random(8)))
            or choice == 4 and tokens[at]:find "^[%l_][%w_]*$" and donor:match "([^;=]*%)) *=>"
            or tokens[at]:find "^[%w_]" and word or tokens[at]
    end
    return table.concat(tokens)
end

-- A refusal is a message of govsh's own; one of Lua's, or of a binding, has a place in the source.
local function survives(text, body, ...)
    local passed, result = pcall(body, ...)
    local problem = not passed and tostring(result):gsub("^[^:]*tests/[%w/]*%.lua:%d+: ", "") or ""
    if problem:find "^[^\n']*%.lua:%d+: " or problem:find "stack" then error(("%q: %s"):format(text, problem)) end
    return passed and result
end

local function rewrite(model, text)
    local draft = model:fork()
    require("govsh.rewrite.driver").run(draft, { { from = text } }, { budget = 40, backward = math.random(2) == 1 })
    return draft
end

tap.test("mutated rules are refused in plain words, or match and apply without harming the graph", function()
    math.randomseed(tonumber(os.getenv "GOVSH_FUZZ_SEED" or 1))
    local corpus, deadline, count, parsed, matched = { table.unpack(SEEDS) }, system.clock() + SECONDS, 0, 0, 0
    while count < LEAST or system.clock() < deadline do
        local text, model = mutate(pick(corpus), pick(corpus)), pick(MODELS)
        local matches = survives(text, graphs.matches, model, text)
        count, parsed = count + 1, parsed + (matches and 1 or 0)
        if matches then survives(text, graphs.why, model, text) end
        if matches and matches[1] then
            matched = matched + 1
            corpus[#corpus < LARGEST_CORPUS and #corpus + 1 or math.random(#SEEDS + 1, #corpus)] = text
            local draft = survives(text, rewrite, model, text)
            -- A mutated rule may well break types and shapes, but never the structure.
            for _, fault in ipairs(draft and infer.check(draft, model) or {}) do
                local is_structural = fault.message:find "on a cycle" or fault.message:find "defin"
                tap.ok(fault.unchecked or not is_structural, text .. ": " .. fault.message)
            end
        end
    end
    print(("# %d attempts, %d parsed, %d matched"):format(count, parsed, matched))
    tap.ok(matched > count / 50)
end)

tap.done()
