-- Folders of real inputs, and the figures that are measured on them.

local fidelity = require "govsh.compare.fidelity"
local files = require "govsh.tensor.files"
local gov = require "govsh"
local samples = require "govsh.compare.samples"
local system = require "govsh.base.system"
local tap = require "tap"

local SUM = "g (float[n] x, float[n] y) => (float[n] out) { out = Add(x, y) }"

local folders = 0

---A folder with these samples by file name, each a table of lists by input.
local function folder_of(by_file)
    folders = folders + 1
    local folder = tap.path("é samples " .. folders)
    system.make_folder(folder)
    for file, sample in pairs(by_file) do
        local entries = {}
        for name, elements in pairs(sample) do
            table.insert(entries, { name = name, datum = gov.tensor(elements, "float") })
        end
        files.write_inputs(folder .. "/" .. file, entries)
    end
    return folder
end

local function firsts(set, name)
    local found = {}
    for index, feeds in set:each(gov.model(), "testing") do found[index] = feeds[name]:item(1) end
    return found
end

tap.test("archives and test-data folders are samples, in the order of their numbers", function()
    tap.open(SUM)
    local folder = folder_of {
        ["s10.npz"] = { x = { 10 }, y = { 0 } },
        ["s2.npz"] = { x = { 2, 0 }, y = { 0, 0 }, label = { 1 } },
        ["test_data_set_0/"] = { x = { 7 }, y = { 0 } },
        ["._s2.npz"] = { z = { 0 } },
    }
    local listed = gov.input { samples = folder }
    tap.same({ listed.samples.count, listed.inputs[1].source }, { 3, "samples" })
    tap.same(firsts(samples.find(gov.model()), "x"), { 2, 10, 7 })
    tap.same(firsts(samples.open(folder .. "/test_data_set_0", gov.model()), "x"), { 7 })
    local chosen, rest = samples.fixed():split(1)
    tap.same({ firsts(chosen, "x"), firsts(rest, "x") }, { { 7 }, { 2, 10 } })
    gov.rename("x", "left")
    tap.same(firsts(samples.find(gov.model()), "left"), { 2, 10, 7 })
    tap.equal(gov.input("samples", { clear = true }).samples, nil)
end)

tap.test("with one input, each loose array is a sample", function()
    tap.open "g (float[n] x) => (float[n] out) { out = Neg(x) }"
    local folder = folder_of { ["cat.npy"] = { a = { 1 } }, ["dog.npy"] = { a = { 2 } } }
    tap.same(firsts(samples.open(folder, gov.model()), "x"), { 1, 2 })
end)

tap.test("a bad sample is named, and nothing changes", function()
    tap.open(SUM)
    local good = { x = { 1 }, y = { 1 } }
    local kept = folder_of { ["a.npz"] = good }
    gov.input { samples = kept }
    for problem, sample in pairs {
        ['it lacks the input "y", and has no use for why'] = { x = { 1 }, why = { 1 } },
        ['the input "x" was given float[1,1]'] = { x = { { 1 } }, y = { 1 } },
        ['the input "y" was given float[2]'] = { x = { 1 }, y = { 1, 2 } },
        ['"y" holds NaN'] = { x = { 1 }, y = { 0 / 0 } },
    } do
        local folder = folder_of { ["a.npz"] = good, ["b.npz"] = sample }
        tap.raises(function() gov.input { samples = folder, n = 5 } end, "b.npz cannot be used: " .. problem)
        tap.same({ gov.input().samples.folder, gov.input().sizes }, { kept, {} })
    end
    tap.raises(function() gov.input { samples = folder_of {} } end, "holds no .npz file")
    tap.raises(function() gov.input { samples = kept .. "/a.npz" } end, "is no folder of samples")
    gov.input { samples = folder_of { ["a.npz"] = { x = { 1 } } }, y = { 4 } }
    tap.same(firsts(samples.fixed(), "y"), { 4 })
end)

tap.test("the figures are those of all inputs together", function()
    tap.open "g (float[n,2] x) => (float[n,2] p, float[n,2] r) { p = Softmax(x)  r = Relu(x) }"
    local meter = fidelity.meter(gov.model().outputs)
    local function add(expected, found)
        expected, found = gov.tensor(expected, "float"), gov.tensor(found, "float16")
        meter:add({ expected, expected }, { found, expected })
    end
    add({ { 3, 4 } }, { { 4, 3 } })
    add({ { 0, 5 }, { 5, -math.huge } }, { { 0, 5 }, { 5, -math.huge } })
    local figures = meter:figures()
    tap.close(figures.snr, 10 * math.log(75 / 2, 10), 1e-9)
    tap.close(figures.cosine, 74 / 75, 1e-9)
    tap.same({ figures.top1, figures.error, figures.outputs[2].snr }, { 2 / 3, 0.2, math.huge })
    tap.equal(figures.outputs[2].top1, nil)
    tap.equal(fidelity.text(figures), "15.7 dB, cosine 0.987, top-1 66.7%")
    add({ { 1, 2 } }, { { 1, math.huge } })
    tap.equal(meter:figures().snr, -math.huge)
end)

tap.test("stats are of all samples together, and eval takes the first", function()
    tap.open "g (float[n] x) => (float[n] out) <float[1] w = {2}> { root = Sqrt(x)  out = Mul(root, w) }"
    gov.input { samples = folder_of { ["a.npz"] = { x = { 0, 4 } }, ["b.npz"] = { x = { 16, -1, 4 } } } }
    local data = gov.stats()
    local out, weight = data.values[1], gov.stats("w").values[1]
    tap.same({ out.type, out.count, out.nan, out.zeros, out.min, out.max, out.mean }, { "float[n]", 5, 1, 1, 0, 8, 4 })
    tap.close(out.std, math.sqrt(8), 1e-12)
    tap.same({ out.histogram[1], out.histogram[9], out.histogram[16], weight.count }, { 1, 2, 1, 1 })
    tap.same({ data.sample_count, data.first_nan.op, data.first_nan.sample:match "[^/]*$" }, { 2, "Sqrt", "b.npz" })
    tap.same(gov.eval()[1]:list(), { 0, 4 })
    gov.input("x", { 9 })
    tap.same(gov.eval()[1]:list(), { 6 })
end)

-- The Relu matters only where x is 411.5, which lies outside the range that trials are given.
local NEEDLE = [[g (float[n] x) => (float[n] out) <float a = {411.5}, float c = {0.001}> {
    away = Sub(x, a)
    far = Abs(away)
    gap = Sub(far, c)
    kept = Relu(gap)
    out = Sqrt(kept)
}]]

tap.test("a sample that shows a difference is named by a step, by verify and by diverge", function()
    tap.open(NEEDLE)
    local folder = folder_of { ["a.npz"] = { x = { 1, 2 } }, ["b.npz"] = { x = { 411.5, 1 } } }
    gov.input("x", { range = { 0, 1 } })
    gov.rewrite "Relu(x) => x"
    gov.input { samples = folder }
    for _, result in ipairs { gov.verify(), gov.diverge "@0" } do
        tap.same({ result.verdict, result.counterexample.sample }, { "different", folder .. "/b.npz" })
    end
    gov.undo()
    tap.raises(function() gov.rewrite "Relu(x) => x" end, "on the sample " .. folder .. "/b.npz")
    tap.raises(function() gov.rewrite("Relu(x) => x", { rtol = 0.01 }) end, "on the sample " .. folder .. "/b.npz")
end)

tap.test("samples settle what made-up inputs cannot", function()
    tap.open "g (float[3] x) => (float[3] out) { a = Acosh(x)  b = Acosh(a)  c = Acosh(b)  out = Acosh(c) }"
    local original = gov.model()
    gov.input("x", { range = { 0, 1 } })
    gov.rewrite("Acosh(x) => Log(Add(x, Sqrt(Sub(Mul(x, x), 1))))", { force = true })
    local folder = folder_of { ["a.npz"] = { x = { 2e9, 3e9, 4e9 } }, ["b.npz"] = { x = { 5e9, 6e9, 7e9 } } }
    tap.equal(gov.verify(original).verdict, "undecided")
    tap.equal(gov.verify(original, { samples = folder }).summary, "same results (2 samples)")
end)

tap.test("an approximation is measured on the samples, and held to a ratio", function()
    tap.open "g (float[n] x) => (float[n] out) { out = Abs(x) }"
    local folder = folder_of { ["a.npz"] = { x = { 3 } }, ["b.npz"] = { x = { -4, 0 } } }
    local step = gov.rewrite("Abs(x) => Mul(Abs(x), 1.125)", { rtol = 0.2 })
    local snr = 20 * math.log(8, 10)
    tap.close(step.fidelity.snr, snr, 1e-4)
    tap.contains(step.summary, "18.1 dB, cosine 1.0000000 on made-up inputs")
    local within = gov.verify { samples = folder, snr = 18 }
    tap.same({ within.verdict, within.sample_count, within.error }, { "approximate", 2, 0.125 })
    tap.contains(within.summary, "(error 0.12, 2 samples), 18.1 dB")
    tap.contains(gov.verify({ samples = folder, snr = 19 }).reason, '"out" keeps 18.1 dB of the 19')
    local strict = gov.verify { samples = folder }
    tap.equal(strict.verdict, "different")
    tap.close(strict.fidelity.snr, snr, 1e-9)
end)

tap.test("a recorded script takes the samples again", function()
    local model = tap.model_file "g (float[n] x) => (float[n] out) { out = Abs(x) }"
    gov.open(model)
    gov.input { samples = folder_of { ["a.npz"] = { x = { 3 } } } }
    gov.rewrite("Abs(x) => x", { rtol = 0.01 })
    gov.record(tap.path "again.lua")
    tap.equal(tap.govsh({ model, tap.path "again.lua" }).status, 0)
end)

tap.done()
