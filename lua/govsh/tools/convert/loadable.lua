-- Keeps the nodes that onnxruntime could not run in the new type.

local crashes = require "govsh.runtime.crashes"
local kernels = require "govsh.runtime.kernels"

local loadable = {}

---@param survey HazardSurvey
---@param kept table<integer, string> Gains a Transpose or its MatMul, where a Cast must not come between them.
local function keep_together(survey, kept)
    local model, target, grew = survey.model, survey.narrow.target, false
    local function converts(node) return not kept[node.id] and survey.ports(node) end
    local function dtype_of(node) return converts(node) and target or node.inputs[1].dtype end
    for _, product in ipairs(model:nodes_of "MatMul") do
        for _, input in ipairs(product.inputs) do
            local transpose = crashes.transpose_before(product, input)
            local is_fatal = transpose and crashes.is_cast(dtype_of(transpose), dtype_of(product))
            local node = is_fatal and (converts(transpose) and transpose or converts(product) and product)
            if node then
                kept[node.id] = "onnxruntime would crash on this Transpose and MatMul; `set loadable=false` converts it"
                grew = true
            end
        end
    end
    if grew then keep_together(survey, kept) end
end

---@param survey HazardSurvey
---@param kept table<integer, string> Gains the nodes that onnxruntime could not run in the new type.
function loadable.keep(survey, kept)
    local model, target = survey.model, survey.narrow.target
    if not kernels.must_load(model) then return end
    for _, node in ipairs(model.nodes) do
        local ports = {}
        ports.inputs, ports.outputs = survey.ports(node)
        local function retyping(side, port) return ports[side][port] and target end
        if ports.inputs and not kept[node.id] and not kernels.has(node, { retyping = retyping }) then
            kept[node.id] = "onnxruntime has no such CPU kernel; `set loadable=false` converts it"
        end
    end
    keep_together(survey, kept)
end

return loadable
