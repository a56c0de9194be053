-- Einsum.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local labelled = require "govsh.graph.labelled"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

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
            local flat = formulas.merged_from(b, square, #others, #tensor.labels)
            local value = b.Gather(flat, b.Range(0, length, 1) * (length + 1), { axis = #others })
            return without_repeats(b, { value = value, labels = lists.joined(labels, { label }) })
        end
    end
    return tensor
end

---Einsum stretches a length of 1 along a label that it sums over, and MatMul does not.
---@param b Builder
---@param tensor Labelled
---@param other Labelled
---@param wanted (string|integer)[]
---@return Labelled
local function stretched_to(b, tensor, other, wanted)
    local own_shape, other_shape = tensor.value.shape, other.value.shape
    local target, may_grow = lists.repeated(#tensor.labels, 1), false
    for axis, label in ipairs(tensor.labels) do
        local at = not lists.position(wanted, label) and lists.position(other.labels, label)
        local is_equal = at and own_shape and other_shape and size.equal(own_shape[axis], other_shape[at + 1])
        if at and not is_equal and (graph.length(tensor.value, axis - 1) or 1) == 1 then
            target[axis] = formulas.length(b, other.value, at)
            may_grow = true
        end
    end
    if not may_grow then return tensor end
    return { value = b.Expand(tensor.value, formulas.shape_of(b, target)), labels = tensor.labels }
end

local function lower(b, attrs, ...)
    local tensors, wanted = labelled.of_einsum(attrs.equation, { ... })
    for index, tensor in ipairs(tensors) do tensors[index] = without_repeats(b, tensor) end
    local product = tensors[1]
    for i = 2, #tensors do
        local later = wanted
        for k = i + 1, #tensors do later = lists.joined(later, tensors[k].labels) end
        local left, right = stretched_to(b, product, tensors[i], later), stretched_to(b, tensors[i], product, later)
        product = labelled.contracted(b, left, right, later)
    end
    return labelled.arranged(b, labelled.summed_over_others(b, product, wanted), wanted)
end

---A view of the operand with an axis for each label, where a repeated label gives a diagonal.
local function over_labels(p, x, labels, axis_of, rank)
    local own = p.strides(x.shape)
    local shape = {}
    local strides = {}
    for axis = 1, rank do
        shape[axis] = 1
        strides[axis] = 0
    end
    for at, label in ipairs(labels) do
        shape[axis_of[label]] = x.shape[at]
        strides[axis_of[label]] = strides[axis_of[label]] + own[at]
    end
    local offsets = p.offsets(shape, strides)
    return p.array(shape, function(index) return x[offsets[index] + 1] end)
end

local function meaning(p, ...)
    local written, arrow, result = p.attrs.equation:gsub("%s", ""):match "^([^-]*)(%-?>?)(.*)$"
    local operands = { ... }
    local terms = {}
    local axis_of = {}
    local rank = 0
    local function labels_for(term, own_rank)
        return labelled.of_term(term, own_rank - select(2, term:gsub("%a", "")))
    end
    terms[0] = labels_for(arrow ~= "" and result or labelled.implied_result(written), #p.shape)
    for term in (written .. ","):gmatch "([^,]*)," do
        terms[#terms + 1] = labels_for(term, #operands[#terms + 1].shape)
    end
    for index = 0, #terms do
        for _, label in ipairs(terms[index]) do
            if not axis_of[label] then
                axis_of[label] = rank + 1
                rank = rank + 1
            end
        end
    end
    local product = over_labels(p, operands[1], terms[1], axis_of, rank)
    for index = 2, #operands do product = product * over_labels(p, operands[index], terms[index], axis_of, rank) end
    return p:wrapped(p.reshape(p.reduce(product, p.axes_from(product, #p.shape), p.sum), p.shape))
end

local function call(equation, operands) return ('Einsum<equation="%s">(%s)'):format(equation, operands) end

---@type Mend
local function mend_einsum(job, node)
    local left, result = node.attrs.equation:gsub(" ", ""):match "^([%a,]*)%->(%a*)$"
    local terms = {}
    for term in (left or ""):gmatch "[^,]+" do table.insert(terms, term) end
    for port, term in ipairs(#terms == #node.inputs and terms or {}) do
        job:across(node, port, lists.filter(lists.range(1, #term + 1), function(axis)
            return not result:find(term:sub(axis, axis), 1, true)
        end))
        for along in pairs((job:freed(node.inputs[port]))) do
            for other, letters in ipairs(terms) do
                local axis = other ~= port and letters:find(term:sub(along, along), 1, true)
                if axis then job:fit(node, other, axis, node.inputs[port] --[[@as Value]], along, true) end
            end
        end
    end
end

---@type table<string, OperatorEntry>
return {
    Einsum = {
        into = "Transpose, MatMul and ReduceSum", lower = lower, meaning = meaning,
        instances = {
            call("ij,jk->ki", "a:[2,3], b:[3,2]"), call("bhqd,bhkd->bhqk", "a:[2,2,3,2], b:[2,2,1,2]"),
            call("...ij,...j", "a:[2,3,2], b:[2,2]"), call("iij->ji", "a:[3,3,2]"), call("i,j", "a:[2], b:[3]"),
            call("ij,jk,kl->il", "a:[2,3], b:[3,2], c:[2,2]"), call("abc,cbd->a", "a:[2,2,3], b:[3,2,2]"),
            call("i,i", "a:int32[n], b:int32[n]"),
        },
        mend = mend_einsum, multiplies = true,
    },
}
