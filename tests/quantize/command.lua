-- `quantize` as a step: what it leaves alone, what it refuses, and what it says.

local files = require "govsh.tensor.files"
local gov = require "govsh"
local history = require "govsh.history"
local look = require "surgery"
local system = require "govsh.base.system"
local tap = require "tap"

math.randomseed(1)

local function numbers(count)
    local list = {}
    for index = 1, count do list[index] = (math.random(-999, 999) + 0.5) / 4000 end
    return list
end

---A model from x, float[n, 32], with a 32 by 32 weight of each name.
local function open(names, outputs, body)
    local weights = {}
    for name in names:gmatch "%S+" do
        table.insert(weights, ("float[32, 32] %s = {%s}"):format(name, table.concat(numbers(1024), ", ")))
    end
    tap.open(("g (float[n, 32] x) => (%s) <%s> { %s }"):format(outputs, table.concat(weights, ", "), body))
end

local function open_chain()
    open("a b", "float[n, 32] y", "h = MatMul(x, a)  t = Tanh(h)  y = MatMul(t, b)")
end

local function samples(name, count, spoil)
    local folder = tap.path(name)
    system.make_folder(folder)
    for index = 1, count do
        local sample = { name = "x", datum = gov.tensor(numbers(20 * 32), "float"):reshape { 20, 32 } }
        if spoil and index == count then spoil(sample) end
        files.write_inputs(("%s/%d.npz"):format(folder, index), { sample })
    end
    return folder
end

local GOOD = samples("good", 6)

local function reasons(report)
    local found = {}
    for _, layer in ipairs(report.layers) do found[layer.name] = layer.reason or false end
    return found
end

local function printed(lines)
    gov.save(tap.path "open.onnx")
    return tap.govsh { tap.path "open.onnx", "-c", lines }
end

tap.test("it is a step, judged on samples that did not calibrate", function()
    open_chain()
    gov.input(nil, { samples = GOOD })
    local report = gov.quantize(nil, { snr = 25 })
    tap.same({ report.verdict, report.inputs, report.judged_on },
        { "approximate", "held-out", { "2.npz", "4.npz", "6.npz" } })
    tap.close(report.layers[1].share + report.layers[2].share, 1)
    tap.equal(gov.verify(nil, nil, { snr = 25 }).verdict, "approximate")
    gov.undo()
    tap.equal(look.ops(), "MatMul Tanh MatMul")
end)

tap.test("a recorded script gives the same bytes", function()
    open_chain()
    local first, second, script = tap.path "first.onnx", tap.path "second.onnx", tap.path "script.lua"
    tap.equal(printed(("quantize samples=%s snr=25 keep=y; save %s; record %s"):format(GOOD, first, script)).status, 0)
    tap.equal(tap.govsh({ tap.path "open.onnx", script, second }).status, 0)
    tap.ok(system.read_file(first) == system.read_file(second))
end)

tap.test("without a budget or samples it says what it did in their place, and calibrates nothing", function()
    open_chain()
    local text = printed("quantize").stdout
    tap.contains(text, "each output keeps 30 dB")
    tap.contains(text, "the figure comes from made-up inputs")
    tap.ok(not text:find "smoothed" and not text:find "corrected" and not text:find "static")
    look.refused("quantize activations=static", "needs samples=")
end)

tap.test("a budget that cannot be met is answered with one that can", function()
    open_chain()
    local raised = look.refused("quantize int8 snr=90 samples=" .. GOOD, "no layer can be quantized within 90 dB")
    local snr = tonumber(require("govsh.base.errors").message(raised):match "all can within ([%d.]+) dB")
    tap.equal(gov.quantize("int8", { snr = snr, samples = GOOD }).count, 2)
end)

tap.test("a bad sample is named, and nothing changes", function()
    open_chain()
    for name, spoil in pairs {
        lacking = function(sample) sample.name = "z" end,
        shape = function(sample) sample.datum = sample.datum:reshape { 40, 16 } end,
        nan = function(sample) sample.datum = sample.datum * (0 / 0) end,
    } do
        look.refused("quantize samples=" .. samples(name, 3, spoil), name .. "/3.npz")
    end
end)

tap.test("no form is quantized twice", function()
    for _, options in ipairs { "activations=dynamic", "int4", "int4 target=onnxruntime", "activations=static" } do
        open_chain()
        look.typed(("quantize %s snr=5 samples=%s"):format(options, GOOD))
        look.refused("quantize", "quantized already")
    end
    open("a", "float[n, 32] y", "i = ArgMax<axis = 1, keepdims = 0>(x)  y = Gather(a, i)")
    gov.quantize("int4", { snr = 5 })
    look.refused("quantize", "quantized already")
end)

tap.test("what computes a size or a mask stays exact", function()
    open("a b c d", "float[?] sized, float[n, 32] masked, float[n, 32] leaky", [[
        h = MatMul(x, a)  e = Exp(h)  up = Ceil(e)  total = ReduceSum<keepdims = 0>(up)
        zero = Constant<value = float {0}>()  one = Constant<value = float {1}>()  sized = Range(zero, total, one)
        gate = MatMul(x, b)  on = Greater(gate, zero)  v = MatMul(x, c)  masked = Where(on, v, zero)
        p = MatMul(x, d)  positive = Greater(p, zero)  q = Tanh(p)  leaky = Where(positive, p, q)]])
    tap.same(reasons(gov.quantize("int8", { snr = 20, samples = GOOD })),
        { h = "it computes a size or a position", gate = "it computes a mask or a condition",
            v = false, p = false })
    open("a", "int64[2, ?] y", "h = MatMul(x, a)  r = Relu(h)  y = NonZero(r)")
    look.refused("quantize", "exact=false")
end)

tap.test("a layer whose error the samples cannot show stays as it is", function()
    open("a b c", "float[n, 32] y", [[nothing = Sub(x, x)  fed = MatMul(nothing, a)  muted = MatMul(x, b)
        gone = Mul(muted, nothing)  live = MatMul(x, c)  y = Sum(fed, gone, live)]])
    local unseen = "the inputs do not reach it"
    tap.same(reasons(gov.quantize("int8", { samples = GOOD })), { fed = unseen, muted = unseen, live = false })
end)

tap.test("a label is judged by its scores", function()
    open("a", "int64[n, 1] y", "h = MatMul(x, a)  y = ArgMax<axis = 1>(h)")
    local report = gov.quantize("int8", { snr = 30, samples = GOOD })
    tap.equal(report.outputs[1].name, "h")
    tap.ok(report.snr >= 30 and report.snr < 60 and report.top1 > 0.8)
end)

tap.test("keep= outlasts the optimizer", function()
    open("a b c", "float[n, 32] y", [[h = MatMul(x, a)  two = Constant<value = float {2}>()  t = Mul(h, two)
        u = Tanh(t)  y = MatMul(u, b)]])
    local report = gov.quantize("int8", { snr = 20, target = "onnxruntime", keep = "h" })
    tap.same(reasons(report), { h = "keep=", y = false })
end)

tap.test("options that do not go together, and models without layers", function()
    open_chain()
    look.refused("quantize block=48", "a power of 2")
    look.refused("quantize int4 activations=dynamic", "needs int8 weights")
    tap.open "g (float[n] x) => (float[n] y) { y = Relu(x) }"
    look.refused("quantize", "no product, convolution or table")
end)

tap.test("the picture has each layer's share and form", function()
    open_chain()
    look.refused("draw " .. tap.path "none.dot" .. " color=quantization", "needs a version that `quantize` made")
    local report = gov.quantize(nil, { activations = "dynamic", snr = 20, keep = "y" })
    gov.draw(tap.path "shares.dot", { color = "quantization" })
    local text = system.read_file(tap.path "shares.dot")
    tap.ok(text:find("100%.?0?%%[^<]+" .. report.layers[1].form:gsub("%-", ".-")) and text:find "%%[^<]+float", text)
    tap.ok(history.version().layers)
end)

tap.test("the picture of errors takes the samples that calibrated, or says that it has none", function()
    local function picture()
        gov.draw(tap.path "errors.dot", { color = "error" })
        return system.read_file(tap.path "errors.dot")
    end
    open_chain()
    gov.quantize(nil, { activations = "static", snr = 20, samples = GOOD })
    local unasked = picture()
    gov.input(nil, { samples = GOOD })
    tap.equal(unasked, picture())
    open_chain()
    gov.quantize()
    tap.contains(picture(), "on made-up inputs")
end)

tap.done()
