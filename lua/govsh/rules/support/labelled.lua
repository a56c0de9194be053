-- Values whose axes have labels, arranged and multiplied by label. Einsum and the tensor algebra are built from these.

local formulas = require "govsh.rules.support.formulas"
local graph = require "govsh.rules.support.graph"

local labelled = {}

---@class Labelled
---@field value Value
---@field labels (string|integer)[] One for each axis.
---@field mask? Labelled In the algebra: true where a cell is there.

local function filter(labels, keep)
    local kept = {}
    for _, label in ipairs(labels) do kept[#kept + 1] = keep(label) and label or nil end
    return kept
end

local function joined(...)
    local all = {}
    for _, list in ipairs { ... } do table.move(list, 1, #list, #all + 1, all) end
    return all
end

labelled.filter, labelled.joined = filter, joined

---The tensor with its axes in this order, and one of length 1 for each label that it lacks.
---@param b Builder
---@param tensor Labelled
---@param order (string|integer)[]
function labelled.arranged(b, tensor, order)
    local perm, missing = {}, {}
    for axis, label in ipairs(order) do
        local at = graph.position(tensor.labels, label)
        if at then perm[#perm + 1] = at else missing[#missing + 1] = axis - 1 end
    end
    local is_in_order = graph.same_list(perm, formulas.range(0, #perm))
    local value = is_in_order and tensor.value or b.Transpose(tensor.value, { perm = perm })
    return #missing > 0 and b.Unsqueeze(value, missing) or value
end

---@param b Builder
---@param tensor Labelled
---@param wanted (string|integer)[]
---@return Labelled
function labelled.summed_over_others(b, tensor, wanted)
    local axes = {}
    for axis, label in ipairs(tensor.labels) do
        axes[#axes + 1] = not graph.position(wanted, label) and axis - 1 or nil
    end
    if #axes == 0 then return tensor end
    local labels = filter(tensor.labels, function(label) return graph.position(wanted, label) end)
    return { value = b.ReduceSum(tensor.value, { axes = axes, keepdims = 0 }), labels = labels }
end

---One free axis of each side goes to the matrices, and MatMul broadcasts over the rest.
---@param b Builder
---@param left Labelled
---@param right Labelled
---@param wanted (string|integer)[]
---@return Labelled
function labelled.contracted(b, left, right, wanted)
    left = labelled.summed_over_others(b, left, joined(wanted, right.labels))
    right = labelled.summed_over_others(b, right, joined(wanted, left.labels))
    local inner = filter(left.labels, function(label) return not graph.position(wanted, label) end)
    local rows = filter(left.labels, function(label) return not graph.position(right.labels, label) end)
    local columns = filter(right.labels, function(label) return not graph.position(left.labels, label) end)
    local all = joined(filter(left.labels, function(label) return graph.position(wanted, label) end), columns)
    if #inner == 0 then
        return { value = labelled.arranged(b, left, all) * labelled.arranged(b, right, all), labels = all }
    end
    local row, column = rows[#rows] or "no row", columns[#columns] or "no column"
    local batch = filter(all, function(label) return label ~= row and label ~= column end)
    local function flat(tensor, free)
        local value = labelled.arranged(b, tensor, joined(batch, { free }, inner))
        return #inner > 1 and b.Reshape(value, joined(graph.repeated(#batch + 1, 0), { -1 })) or value
    end
    local matrices = #inner == 1 and labelled.arranged(b, right, joined(batch, inner, { column }))
        or b.Transpose(flat(right, column), { perm = joined(formulas.range(0, #batch), { #batch + 1, #batch }) })
    local product = b.MatMul(flat(left, row), matrices)
    local spare = joined(#rows == 0 and { #batch } or {}, #columns == 0 and { #batch + 1 } or {})
    local labels = joined(batch, { rows[#rows] }, { columns[#columns] })
    return { value = #spare > 0 and b.Squeeze(product, spare) or product, labels = labels }
end

return labelled
