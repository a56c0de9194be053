local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local A = gov.algebra

local function random(...)
    local count, elements = 1, {}
    for _, length in ipairs { ... } do count = count * length end
    for i = 1, count do elements[i] = math.sin(i * 12.9898 + count) * 3 end
    return gov.tensor(elements, "float", { ... })
end

local function agrees(got, op, inputs, attrs)
    tap.close(got:list(), gov.apply(op, inputs, { attrs = attrs, opset = 23 }):list(), 1e-5)
end

local function softmax(scores, name)
    local power = (scores - scores:max(name)):exp()
    return power / power:sum(name)
end

tap.test("softmax, layer normalization and attention agree with the built-in operators", function()
    local data, gain = random(2, 3, 5, 4), random(4)
    local x = A.of(data, "batch", "head", "query", "width")
    agrees(softmax(x, "head"):tensor(), "Softmax", { data }, { axis = 1 })
    local centred = x - x:mean "width"
    local normalized = centred / ((centred ^ 2):mean "width" + 1e-5):sqrt() * A.of(gain, "width")
    agrees(normalized:tensor(), "LayerNormalization", { data, gain })
    local keys, values = random(2, 3, 6, 4), random(2, 3, 6, 2)
    local scores = (x * A.of(keys, "batch", "head", "key", "width")):sum "width" / 2
    local y = (softmax(scores, "key") * A.of(values, "batch", "head", "key", "out")):sum "key"
    agrees(y:tensor("batch", "head", "query", "out"), "Attention", { data, keys, values })
end)

tap.test("a sum over a product is one MatMul, and its scalar function is traced once", function()
    local calls, a, b = 0, A.parameter("a", { "i[512]", "k[512]" }), A.parameter("b", { "k[512]", "j[512]" })
    local product = a:join(b, function(x, y)
        calls = calls + 1
        return x * y
    end):reduce("sum", "k")
    tap.equal(product:type(), "float(i[512], j[512])")
    tap.same(product:model():op_counts(), { MatMul = 1 })
    tap.equal(calls, 1)
    tap.contains(tostring(product), "reduce sum over k  float(i[512], j[512])\n  join ")
    product:draw(tap.path "product.svg")
    tap.contains(tap.read(tap.path "product.svg"), "MatMul")
end)

tap.test("it works on the values of the open model", function()
    tap.open "g () => (float[2,2] y) <float[2,2] w = {1, -2, 3, 4}> { y = Relu (w) }"
    tap.same((A.of("y", "row", "class{cat,dog}") - A.of("w", "row", "class{cat,dog}")):max "row":cells(),
        { cat = 0, dog = 2 })
end)

tap.test("mistakes are reported at the user's line", function()
    for source, message in pairs {
        ['x + A.parameter("y", { "i[4]" })'] = "i[3] and i[4] disagree",
        ['x + A.parameter("y", { "i{a,b,c}" })'] = "i[3] and i{a,b,c} disagree",
        ['x:sum "j"'] = "no dimension 'j'",
        ["x:peek { i = 3 }"] = "no index of i[3]",
        ["x:eval()"] = "'x' is not given",
        ["x:map(function(v) if v > 0 then return v end return 0 end)"] = "cannot branch",
        ["x:map(function(v) return v == 0 and 1 or 1 / v end)"] = "cannot branch",
        ["x:map(function(v) if v:gt(0) then return v end return 0 end)"] = "cannot branch",
        ['A.constant({ "c{a}" }, { b = 1 })'] = "no label 'b'",
    } do
        local path = tap.write("wrong.lua", 'local A = gov.algebra\nlocal x = A.parameter("x", { "i[3]" })\nlocal _ = '
            .. source)
        local ran = tap.govsh { path }
        tap.equal(ran.status, 2, source)
        tap.contains(ran.stderr, "wrong.lua:3:", source)
        tap.contains(ran.stderr, message, source)
    end
end)

local OPERATORS = [[
return { operators = {
    { domain = "mine", name = "Rows", inputs = { "x[..., width]", "bias?[width]" }, outputs = { "y", "total[...]" },
      attributes = { factor = 2.0, unused = { 1, 2 } },
      body = function(attrs, x, bias) return x:concat(x * attrs.factor + (bias or 0), "width"), x:sum "width" end },
    { domain = "mine", name = "Shift", inputs = { "x" }, attributes = { by = { type = "int" } },
      build = function(b, attrs, x) return b.Relu(x + attrs.by) end },
    { domain = "mine", name = "Sort", inputs = { "x" }, kernel = function(_, x)
        local elements = x:list()
        table.sort(elements)
        return gov.tensor(elements, x.dtype, x.shape)
    end },
    { domain = "mine", name = "Broken", inputs = { "x" }, kernel = function() return gov.tensor { 1.0 } end },
} }]]

local function open(graph)
    gov.use(tap.write("mine.lua", OPERATORS))
    tap.open('<ir_version: 10, opset_import: ["" : 13, "mine" : 1]>\n' .. graph)
end

tap.test("an operator in the algebra has shapes, evaluates, matches and lowers", function()
    open "g (float[n,m] x) => (float[] y, float[] t) { a, t = mine.Rows <factor = 3.0> (x)  y = Relu (a) }"
    tap.same({ history.model():value "a".shape, history.model():value "t".shape }, { { "n", "2 * m" }, { "n" } })
    local values = gov.eval { inputs = { x = { { 1, -2 } } } }.values
    tap.same({ values.y:list(), values.t:list() }, { { 1, 0, 3, 0 }, { -1 } })
    tap.equal(gov.match "Relu(mine.Rows<factor=3>(x))".count, 1)
    tap.ok(not pcall(gov.rewrite, "a, t = mine.Rows<factor=3>(x) => a, t = mine.Rows(x)"), "a wrong rewrite is refused")
    tap.ok(gov.lower "mine".verdict ~= "undecided")
    tap.same({ history.model().opsets.mine, gov.verify().ok }, { nil, true })
end)

tap.test("one from the builder and one with a kernel fold", function()
    open "g () => (float[3] y) <float[3] w = {2, -5, 1}> { s = mine.Shift <by = 1> (w)  y = mine.Sort (s) }"
    tap.contains(gov.lower "mine.Sort".left[1].reason, "no rule")
    gov.optimize()
    tap.same(history.model():value "y".const:list(), { 0, 2, 3 })
end)

tap.test("faults in a node or in a definition are named", function()
    open [[g (float[2,3] x, float[4] b) => (float[] y, float[] z) {
        [rows] y, t = mine.Rows (x, b)  [shift] z = mine.Shift (x) }]]
    local faults = require "govsh.base.json".encode(gov.check())
    tap.contains(faults, "mine.lua:4: the dimensions width[3] and width[4] disagree")
    tap.contains(faults, "by")
    open "g (float[2] x) => (float[2] y) { y = mine.Broken (x) }"
    tap.raises(gov.eval, "its kernel returns float[1]")
    local function defines(fields)
        return function() gov.use(tap.write("bad.lua", "return { operators = { { " .. fields .. " } } }")) end
    end
    tap.raises(defines 'domain = "d", name = "A", input = {}', "inputs")
    tap.raises(defines 'domain = "com.microsoft", name = "Gelu", inputs = { "x" }, kernel = print', "built in")
end)

tap.done()
