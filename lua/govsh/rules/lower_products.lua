-- Gemm and Einsum as MatMul.

local formulas = require "govsh.rules.support.formulas"
local graph = require "govsh.rules.support.graph"
local lowering = require "govsh.rules.support.lowering"

---@class Labelled A tensor with a label for each axis: a letter, or for those of an ellipsis a number from its end.
---@field value Value
---@field labels (string|integer)[]

---@param term string
---@param hidden integer How many axes an ellipsis stands for.
local function labels_of(term, hidden)
    local labels = {}
    for mark in term:gsub("%.%.%.", "."):gmatch "." do
        for back = mark == "." and hidden or 1, 1, -1 do labels[#labels + 1] = mark == "." and back or mark end
    end
    return labels
end

---Without an arrow, the result has the ellipsis and then the letters that occur once, in the alphabet's order.
local function implied_result(terms)
    local once = {}
    for letter in terms:gmatch "%a" do
        once[#once + 1] = select(2, terms:gsub(letter, "")) == 1 and letter or nil
    end
    table.sort(once, function(a, b) return a:byte() < b:byte() end)
    return "..." .. table.concat(once)
end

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

---The tensor with its axes in this order, and one of length 1 for each label that it lacks.
---@param b Builder
---@param tensor Labelled
---@param order (string|integer)[]
local function arranged(b, tensor, order)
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
local function summed_over_others(b, tensor, wanted)
    local axes = {}
    for axis, label in ipairs(tensor.labels) do axes[#axes + 1] = not graph.position(wanted, label) and axis - 1 or nil end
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
local function contracted(b, left, right, wanted)
    left = summed_over_others(b, left, joined(wanted, right.labels))
    right = summed_over_others(b, right, joined(wanted, left.labels))
    local inner = filter(left.labels, function(label) return not graph.position(wanted, label) end)
    local rows = filter(left.labels, function(label) return not graph.position(right.labels, label) end)
    local columns = filter(right.labels, function(label) return not graph.position(left.labels, label) end)
    local all = joined(filter(left.labels, function(label) return graph.position(wanted, label) end), columns)
    if #inner == 0 then return { value = arranged(b, left, all) * arranged(b, right, all), labels = all } end
    local row, column = rows[#rows] or "no row", columns[#columns] or "no column"
    local batch = filter(all, function(label) return label ~= row and label ~= column end)
    local function matrices(tensor, free)
        local value = arranged(b, tensor, joined(batch, { free }, inner))
        return #inner > 1 and b.Reshape(value, joined(graph.repeated(#batch + 1, 0), { -1 })) or value
    end
    local swap = joined(formulas.range(0, #batch), { #batch + 1, #batch })
    local product = b.MatMul(matrices(left, row), b.Transpose(matrices(right, column), { perm = swap }))
    local spare = joined(#rows == 0 and { #batch } or {}, #columns == 0 and { #batch + 1 } or {})
    local labels = joined(batch, { rows[#rows] }, { columns[#columns] })
    return { value = #spare > 0 and b.Squeeze(product, spare) or product, labels = labels }
end

---@param b Builder
---@param tensor Labelled
---@return Labelled diagonal With each label once.
local function without_repeats(b, tensor)
    for axis, label in ipairs(tensor.labels) do
        local first = graph.position(tensor.labels, label)
        if first < axis - 1 then
            local others = {}
            for each = 0, #tensor.labels - 1 do others[#others + 1] = each ~= first and each ~= axis - 1 and each or nil end
            local labels, length = {}, formulas.length(b, tensor.value, first)
            for i, each in ipairs(others) do labels[i] = tensor.labels[each + 1] end
            local square = b.Transpose(tensor.value, { perm = joined(others, { first, axis - 1 }) })
            local flat = b.Reshape(square, joined(graph.repeated(#others, 0), { -1 }))
            local value = b.Gather(flat, b.Range(0, length, 1) * (length + 1), { axis = #others })
            return without_repeats(b, { value = value, labels = joined(labels, { label }) })
        end
    end
    return tensor
end

local function einsum(b, attrs, ...)
    local terms, result = attrs.equation:gsub("%s", ""):match "^([^-]*)%-?>?(.*)$"
    local tensors, most_hidden, operands = {}, 0, { ... }
    for term in (terms .. ","):gmatch "([^,]*)," do
        local value = operands[#tensors + 1]
        local hidden = term:find "%." and formulas.known(value.rank, "a rank") - select(2, term:gsub("%a", "")) or 0
        tensors[#tensors + 1] = without_repeats(b, { value = value, labels = labels_of(term, hidden) })
        most_hidden = math.max(most_hidden, hidden)
    end
    local wanted = labels_of(attrs.equation:find "->" and result or implied_result(terms), most_hidden)
    local product = tensors[1]
    for i = 2, #tensors do
        local later = wanted
        for k = i + 1, #tensors do later = joined(later, tensors[k].labels) end
        product = contracted(b, product, tensors[i], later)
    end
    return arranged(b, summed_over_others(b, product, wanted), wanted)
end

local function gemm(b, attrs, x, w, c)
    local function operand(matrix, flag) return flag ~= 0 and b.Transpose(matrix, { perm = { 1, 0 } }) or matrix end
    local product = b.MatMul(operand(x, attrs.transA), operand(w, attrs.transB))
    product = attrs.alpha == 1 and product or product * attrs.alpha
    return c and attrs.beta ~= 0 and product + (attrs.beta == 1 and c or c * attrs.beta) or product
end

---@type Rule[]
return {
    lowering("Gemm", "Lowers Gemm to MatMul and Add.", gemm),
    lowering("Einsum", "Lowers Einsum to Transpose, MatMul and ReduceSum.", einsum),
}
