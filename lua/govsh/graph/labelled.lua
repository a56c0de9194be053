-- Values whose axes have labels, arranged and multiplied by label. Einsum and the tensor algebra are built from these.

local lists = require "govsh.base.lists"

local labelled = {}

---@class Labelled
---@field value Value
---@field labels (string|integer)[] One for each axis.
---@field mask? Labelled In the algebra: true where a cell is there.

---The tensor with its axes in this order, and one of length 1 for each label that it lacks.
---@param b Builder
---@param tensor Labelled
---@param order (string|integer)[]
function labelled.arranged(b, tensor, order)
    local perm, missing = {}, {}
    for axis, label in ipairs(order) do
        local at = lists.position(tensor.labels, label)
        if at then perm[#perm + 1] = at else missing[#missing + 1] = axis - 1 end
    end
    local is_in_order = lists.same(perm, lists.range(0, #perm))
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
        axes[#axes + 1] = not lists.position(wanted, label) and axis - 1 or nil
    end
    if #axes == 0 then return tensor end
    local labels = lists.filter(tensor.labels, function(label) return lists.position(wanted, label) end)
    return { value = b.ReduceSum(tensor.value, { axes = axes, keepdims = 0 }), labels = labels }
end

---One free axis of each side goes to the matrices, and MatMul broadcasts over the rest.
---@param b Builder
---@param left Labelled
---@param right Labelled
---@param wanted (string|integer)[]
---@return Labelled
function labelled.contracted(b, left, right, wanted)
    left = labelled.summed_over_others(b, left, lists.joined(wanted, right.labels))
    right = labelled.summed_over_others(b, right, lists.joined(wanted, left.labels))
    local inner = lists.filter(left.labels, function(label) return not lists.position(wanted, label) end)
    local rows = lists.filter(left.labels, function(label) return not lists.position(right.labels, label) end)
    local columns = lists.filter(right.labels, function(label) return not lists.position(left.labels, label) end)
    local all = lists.joined(lists.filter(left.labels, function(label) return lists.position(wanted, label) end),
        columns)
    if #inner == 0 then
        return { value = labelled.arranged(b, left, all) * labelled.arranged(b, right, all), labels = all }
    end
    local row = rows[#rows] or "no row"
    local column = columns[#columns] or "no column"
    local batch = lists.filter(all, function(label) return label ~= row and label ~= column end)
    local function flat(tensor, free)
        local value = labelled.arranged(b, tensor, lists.joined(batch, { free }, inner))
        return #inner > 1 and b.Reshape(value, lists.joined(lists.repeated(#batch + 1, 0), { -1 })) or value
    end
    local matrices = #inner == 1 and labelled.arranged(b, right, lists.joined(batch, inner, { column }))
        or b.Transpose(flat(right, column), { perm = lists.joined(lists.range(0, #batch), { #batch + 1, #batch }) })
    local product = b.MatMul(flat(left, row), matrices)
    local spare = lists.joined(#rows == 0 and { #batch } or {}, #columns == 0 and { #batch + 1 } or {})
    local labels = lists.joined(batch, { rows[#rows] }, { columns[#columns] })
    return { value = #spare > 0 and b.Squeeze(product, spare) or product, labels = labels }
end

return labelled
