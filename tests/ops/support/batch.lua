-- Evaluates many cases in one process. Each line of standard input is a folder for the outputs, a model, its inputs and
-- perhaps an option of the run, with tabs between. Each gets a line of JSON: the error, if any, and what was inferred
-- of the outputs' types.

local evaluation = require "govsh.core.eval"
local files = require "govsh.tensor.files"
local json = require "dkjson"
local onnx = require "govsh.core.onnx"

local function run(report, outputs, model_path, inputs, option)
    local model = onnx.load(model_path)
    for index, value in ipairs(model.outputs) do
        report.types[index] = { dtype = value.dtype, shape = value.shape }
    end
    local entries = {}
    local results = evaluation.values(model, files.read_inputs(inputs, model), model.outputs, { [option] = true })
    for index, datum in ipairs(results) do
        if option == "widened" then datum = datum:cast(model.outputs[index].dtype or datum.dtype) end
        entries[index] = { name = model.outputs[index].name, datum = datum, type = model.outputs[index].declared }
    end
    files.write_outputs(outputs .. "/", entries)
end

for line in io.lines() do
    local report = { types = {} }
    local passed, problem = pcall(run, report, line:match "^(.-)\t(.-)\t([^\t]*)\t?(.*)$")
    if not passed then report.error = tostring(problem) end
    print(json.encode(report))
    io.stdout:flush()
end
