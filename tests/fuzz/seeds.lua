-- govsh seeds.lua CASES FOLDER: makes the first inputs of each fuzz target from ONNX's node cases.

local onnx = require "govsh.core.onnx"
local system = require "govsh.base.system"
local tensor_files = require "govsh.tensor.files"

local LARGEST = 4096
local cases, folder = arg[1], arg[2]

local function seed(target, name, bytes)
    if #bytes <= LARGEST then system.write_file(("%s/%s/%s"):format(folder, target, name), bytes) end
end

-- Shapes, axes and indices must be right for an operator to run at all, so they become constants.
local function with_constants(model, data)
    local draft, inputs = model:fork(), {}
    for _, input in ipairs(draft.inputs) do
        local tensor = data[input.name]
        local is_small = type(tensor) == "userdata" and tensor.count <= (tensor.dtype:find "int" and 16 or 4)
        if is_small then draft:set_weight(input, tensor) else inputs[#inputs + 1] = input end
    end
    draft:set_inputs(draft.graph, inputs)
    draft:set_header { ir_version = math.max(draft.ir_version, 4), producer_name = false }
    return draft
end

local function seed_tensors(name, data, index)
    local _, datum = next(data)
    if type(datum) == "userdata" and datum.bytes < 200 and (index % 20 == 0 or datum.dtype == "string") then
        pcall(tensor_files.write, ("%s/npy/%s.npy"):format(folder, name), datum)
        pcall(tensor_files.write_inputs, ("%s/npz/%s.npz"):format(folder, name),
            { { name = "x", datum = datum }, { name = "a/é", datum = datum } })
    end
end

for target in ("wire text npy npz model"):gmatch "%S+" do assert(system.make_folder(folder .. "/" .. target)) end
for index, name in ipairs(system.names(cases)) do
    local case = cases .. "/" .. name
    local model = onnx.load(case .. "/model.onnx")
    local read, data = pcall(tensor_files.read_inputs, case .. "/test_data_set_0", model)
    local text = onnx.text(with_constants(model, read and data or {}))
    seed("model", name, text)
    if index % 5 == 0 or #model.graphs > 1 then
        seed("text", name, text)
        seed("wire", name, system.read_file(case .. "/model.onnx"))
    end
    if read and name:find "seq" then
        seed("wire", name .. ".pb", system.read_file(case .. "/test_data_set_0/output_0.pb"))
    end
    if read then seed_tensors(name, data, index) end
end
