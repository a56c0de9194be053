-- Each line of standard input is a model and the folder of its inputs, with a tab between. Each gets a line of JSON:
-- the ranges of the outputs, and where govsh's own kernels leave them.

local files = require "govsh.tensor.files"
local json = require "dkjson"
local onnx = require "govsh.core.onnx"
local ranges = require "ranges"

for line in io.lines() do
    local path, folder = line:match "^(.-)\t(.*)$"
    local model = onnx.load(path)
    local feeds = files.read_inputs(folder, model)
    local found = ranges.around(model, feeds)
    local report = { outputs = {}, faults = (ranges.faults(model, found, feeds)) }
    for _, fault in ipairs((ranges.faults(model, found, feeds, { generic = true }))) do
        table.insert(report.faults, fault)
    end
    for index, value in ipairs(model.outputs) do
        local known = found:of(value)
        known.low, known.high = ("%a"):format(known.low or 1), ("%a"):format(known.high or 0)
        report.outputs[index] = known
    end
    print(json.encode(report))
end
