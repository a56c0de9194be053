-- What `convert float16` keeps wide without being shown the inputs, its budget, and weights alone.

local files = require "govsh.tensor.files"
local gov = require "govsh"
local system = require "govsh.base.system"
local tap = require "tap"

local function kept(report)
    local reasons = {}
    for _, node in ipairs(report.kept) do reasons[node.name] = node.reason end
    return reasons
end

local function result(inputs)
    return gov.eval({ inputs = inputs })[1]:list()
end

local function close(found, expected, tolerance)
    for index, element in ipairs(expected) do tap.close(found[index], element, tolerance) end
end

tap.test("an input near a pole keeps its distance from it", function()
    for formula, case in pairs {
        ["y = Atanh(x)"] = { 1 - 2 ^ -20, 0.5 * math.log(2 ^ 21 - 1) },
        ["y = Log(x)"] = { 1e-12, math.log(1e-12) },
        ["r = Reciprocal(x)  y = Mul(r, x)"] = { 1e-9, 1 },
        ["s = Sigmoid(x)  y = Log(s)"] = { -30, -30 },
        ["one = Constant<value = float {1}>()  s = Sigmoid(x)  r = Sub(one, s)  y = Log(r)"] = { 10, -10 },
    } do
        tap.open(("g (float[1] x) => (float[1] y) { %s }"):format(formula))
        gov.convert "float16"
        close(result { x = { case[1] } }, { case[2] }, 0.01)
    end
end)

tap.test("what its range keeps off a pole, or has none, is converted", function()
    tap.open [[g (float[4] x) => (float[4] y) <float two = {2}> {
        t = Tanh(x)  square = Pow(t, two)  far = Add(square, two)  half = Div(far, two)  y = Log(half) }]]
    tap.same(kept(gov.convert "float16"), {})
    tap.open "g (float[4] x) => (float[4] y) { y = Log(x) }"
    gov.input("x", { range = { 2, 100 } })
    tap.equal(gov.convert("float16").count, 1)
end)

tap.test("an offset that cancels is not rounded first", function()
    for _, formula in ipairs {
        "r = Identity(x)  m = ReduceMax(r)  s = Sub(r, m)  e = Exp(s)  t = ReduceSum(e)  y = Div(e, t)",
        "y = Softmax(x)",
    } do
        tap.open(("g (float[2] x) => (float[2] y) { %s }"):format(formula))
        gov.convert "float16"
        close(result { x = { 10000, 10001 } }, { 1 / (1 + math.exp(1)), 1 / (1 + math.exp(-1)) }, 0.002)
    end
end)

tap.test("an exponential of an input, and a count, do not overflow", function()
    tap.open "g (float[64] x) => (float[64] y) { e = Exp(x)  y = Sqrt(e) }"
    gov.convert "float16"
    tap.close(result({ x = gov.tensor(20, "float", { 64 }) })[1] / math.exp(10), 1, 0.002)
    tap.open [[g (float[256,256] x) => (float[1,1] y) {
        m = ReduceMax(x)  is = Equal(x, m)  ones = Cast<to = 1>(is)  count = ReduceSum(ones)  y = Sqrt(count) }]]
    gov.convert "float16"
    tap.same(result { x = gov.tensor(0, "float", { 256, 256 }) }, { 256 })
end)

tap.test("a float that becomes a count is not rounded", function()
    tap.open "g (float[1] x) => (int64[1] n) <float k = {0.5}> { d = Div(x, k)  c = Ceil(d)  n = Cast<to = 7>(c) }"
    gov.convert "float16"
    tap.same(result { x = { 100.01 } }, { 201 })
end)

local function numbers(count, seed)
    local list = {}
    for index = 1, count do list[index] = ("%.6f"):format(math.sin(index * index * seed) / 3) end
    return table.concat(list, ", ")
end

local LAYERS = ([[g (float[n,16] x) => (float[n,16] y)
    <float[16,16] u = {%s}, float[16,16] v = {%s}, float[16,16] w = {%s}, float[1] tiny = {1e-9}> {
    a = MatMul(x, u)  b = Tanh(a)  c = MatMul(b, v)  d = Tanh(c)  e = MatMul(d, w)  y = Add(e, tiny)
}]]):format(numbers(256, 1), numbers(256, 2), numbers(256, 3))

local function samples(name, scale)
    system.make_folder(tap.path(name))
    for index = 1, 6 do
        local elements = load("return {" .. numbers(320, index + #name / 7) .. "}")()
        local datum = gov.tensor(elements, "float", { 20, 16 }) * scale
        files.write_inputs(tap.path(("%s/%d.npz"):format(name, index)), { { name = "x", datum = datum } })
    end
    return tap.path(name)
end

tap.test("samples show an overflow that made-up inputs do not", function()
    tap.open(LAYERS)
    tap.equal(kept(gov.convert "float16").a, nil)
    gov.undo()
    local report = gov.convert("float16", { samples = samples("large", 1e6) })
    tap.same({ kept(report).a, report.sample_count }, { "overflow", 6 })
end)

tap.test("weights alone keep their names, and the nodes their type", function()
    tap.open(LAYERS)
    local report, model = gov.convert("float16", { weights = true, keep = "e" }), gov.model()
    tap.same({ report.count, report.weights, report.verdict }, { 0, 2, "approximate" })
    for name, dtype in pairs { u = "float16", v = "float16", w = "float", tiny = "float", a = "float" } do
        tap.equal(model:value(name).dtype, dtype, name)
    end
    gov.convert "float"
    tap.equal(tap.operators(), "MatMul Tanh MatMul Tanh MatMul Add")
    tap.raises(function() gov.convert("int32", { weights = true }) end, "for a narrower float")
end)

tap.test("a budget is kept on other inputs, and a looser one converts more", function()
    tap.open(LAYERS)
    local seen, unseen, counts = samples("seen", 3), samples("unseen", 3), {}
    for _, snr in ipairs { 40, 66, 69 } do
        local report = gov.convert("float16", { samples = seen, snr = snr })
        tap.ok(report.fidelity.snr >= snr, report.summary)
        tap.equal(gov.verify({ samples = unseen, snr = snr - 1 }).verdict, "approximate")
        table.insert(counts, report.count + report.weights)
        gov.undo()
    end
    tap.ok(counts[1] > counts[2] and counts[2] > counts[3], table.concat(counts, " "))
    tap.raises(function() gov.convert("float16", { samples = seen, snr = 120 }) end, "narrows every layer")
end)

tap.test("one sensitive layer does not keep the others wide", function()
    local function weight(name, columns)
        local elements = {}
        for index = 1, 16 * columns do elements[index] = math.sin(index * columns) end
        return ("float[16, %d] %s = {%s}"):format(columns, name, table.concat(elements, ", "))
    end
    tap.open(([[g (float[n, 16] x) => (float[n, 64] y) <%s, %s, float k = {0.001}> {
        p = MatMul(x, loud)  q = MatMul(x, quiet)  r = ReduceMean(q)  s = Mul(r, k)  y = Add(p, s) }]])
        :format(weight("loud", 64), weight("quiet", 32)))
    gov.convert("float16", { weights = true, snr = 85 })
    tap.same({ gov.model():value("loud").dtype, gov.model():value("quiet").dtype }, { "float", "float16" })
end)

tap.done()
