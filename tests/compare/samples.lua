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

tap.done()
