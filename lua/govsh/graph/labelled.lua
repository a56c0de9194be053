-- Values whose axes have labels, arranged and multiplied by label. Einsum and the tensor algebra are built from these.

local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"

local labelled = {}

---@class Labelled
---@field value Value
---@field labels (string|integer)[] One for each axis.
---@field mask? Labelled In the algebra: true where a cell is there.

---An axis is labelled with its letter or, in an ellipsis, with its number from the end of that.
---@param term string
---@param hidden integer How many axes an ellipsis stands for.
---@return (string|integer)[]
function labelled.of_term(term, hidden)
    local labels = {}
    for mark in term:gsub("%.%.%.", "."):gmatch "." do
        for back = mark == "." and hidden or 1, 1, -1 do labels[#labels + 1] = mark == "." and back or mark end
    end
    return labels
end

---Without an arrow, the result has the ellipsis and then the letters that occur once, in the alphabet's order.
---@param terms string
---@return string
function labelled.implied_result(terms)
    local once = {}
    for letter in terms:gmatch "%a" do
        once[#once + 1] = select(2, terms:gsub(letter, "")) == 1 and letter or nil
    end
    table.sort(once, function(a, b) return a:byte() < b:byte() end)
    return "..." .. table.concat(once)
end

---Declines the rule where an ellipsis hides an unknown number of axes.
---@param equation string
---@param operands Value[]
---@return Labelled[] tensors
---@return (string|integer)[] wanted The labels of the result.
function labelled.of_einsum(equation, operands)
    local terms, result = equation:gsub("%s", ""):match "^([^-]*)%-?>?(.*)$"
    local tensors, most_hidden = {}, 0
    for term in (terms .. ","):gmatch "([^,]*)," do
        local value = operands[#tensors + 1]
        local hidden = term:find "%." and formulas.known(value.rank, "a rank") - select(2, term:gsub("%a", "")) or 0
        tensors[#tensors + 1] = { value = value, labels = labelled.of_term(term, hidden) }
        most_hidden = math.max(most_hidden, hidden)
    end
    return tensors, labelled.of_term(equation:find "->" and result or labelled.implied_result(terms), most_hidden)
end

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
        return #inner > 1 and formulas.merged_from(b, value, #batch + 1, #batch + 1 + #inner) or value
    end
    local matrices = #inner == 1 and labelled.arranged(b, right, lists.joined(batch, inner, { column }))
        or b.Transpose(flat(right, column), { perm = lists.joined(lists.range(0, #batch), { #batch + 1, #batch }) })
    local product = b.MatMul(flat(left, row), matrices)
    local spare = lists.joined(#rows == 0 and { #batch } or {}, #columns == 0 and { #batch + 1 } or {})
    local labels = lists.joined(batch, { rows[#rows] }, { columns[#columns] })
    return { value = #spare > 0 and b.Squeeze(product, spare) or product, labels = labels }
end

return labelled
