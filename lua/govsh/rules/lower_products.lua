-- Gemm and Einsum as MatMul.

local formulas = require "govsh.graph.formulas"
local labelled = require "govsh.graph.labelled"
local lists = require "govsh.base.lists"
local lowering = require "govsh.rewrite.lowering"

---An axis is labelled with its letter or, in an ellipsis, with its number from the end of that.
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

---@param b Builder
---@param tensor Labelled
---@return Labelled diagonal With each label once.
local function without_repeats(b, tensor)
    for axis, label in ipairs(tensor.labels) do
        local first = lists.position(tensor.labels, label)
        if first and first < axis - 1 then
            local others = {}
            for each = 0, #tensor.labels - 1 do
                others[#others + 1] = each ~= first and each ~= axis - 1 and each or nil
            end
            local labels, length = {}, formulas.length(b, tensor.value, first)
            for i, each in ipairs(others) do labels[i] = tensor.labels[each + 1] end
            local square = b.Transpose(tensor.value, { perm = lists.joined(others, { first, axis - 1 }) })
            local flat = b.Reshape(square, lists.joined(lists.repeated(#others, 0), { -1 }))
            local value = b.Gather(flat, b.Range(0, length, 1) * (length + 1), { axis = #others })
            return without_repeats(b, { value = value, labels = lists.joined(labels, { label }) })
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
        for k = i + 1, #tensors do later = lists.joined(later, tensors[k].labels) end
        product = labelled.contracted(b, product, tensors[i], later)
    end
    return labelled.arranged(b, labelled.summed_over_others(b, product, wanted), wanted)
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
