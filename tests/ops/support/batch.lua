-- Evaluates many cases in one process. Each line of standard input is a model, its inputs and a folder for its outputs,
-- with tabs between. Each gets a line of JSON: the error, if any, and what was inferred of the outputs' types.

local evaluation = require "govsh.core.eval"
local files = require "govsh.tensor_files"
local json = require "dkjson"
local onnx = require "govsh.core.onnx"

local function run(report, model_path, inputs, outputs)
    local model = onnx.load(model_path)
    for index, value in ipairs(model.outputs) do
        report.types[index] = { dtype = value.dtype, shape = value.shape }
    end
    local entries = {}
    for index, datum in ipairs((evaluation.values(model, files.read_inputs(inputs, model), model.outputs))) do
        entries[index] = { name = model.outputs[index].name, datum = datum, type = model.outputs[index].declared }
    end
    files.write_outputs(outputs .. "/", entries)
end

for line in io.lines() do
    local report = { types = {} }
    local passed, problem = pcall(run, report, line:match "^(.*)\t(.*)\t(.*)$")
    if not passed then report.error = tostring(problem) end
    print(json.encode(report))
    io.stdout:flush()
end
