-- Matrix products.

local changes = require "govsh.ops.support.changes"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"

local ANY_RANK_SINCE = 29

---@return integer[] perm It swaps the last two axes.
local function swap_of(rank) return lists.joined(lists.range(0, rank - 2), { rank - 1, rank - 2 }) end

local function lower_gemm(b, attrs, x, w, c)
    local function operand(matrix, flag)
        if flag == 0 or matrix.rank == 1 then return matrix end
        local rank = matrix.rank or b.opset < ANY_RANK_SINCE and 2
        return b.Transpose(matrix, { perm = swap_of(formulas.known(rank, "the rank")) })
    end
    local product = b.MatMul(operand(x, attrs.transA), operand(w, attrs.transB))
    product = attrs.alpha == 1 and product or product * attrs.alpha
    return c and attrs.beta ~= 0 and product + (attrs.beta == 1 and c or c * attrs.beta) or product
end

local function matmul(p, a, b)
    local left = #a.shape == 1 and { 1, #a, 1 } or lists.joined(a.shape, { 1 })
    local right = #b.shape == 1 and { #b, 1 } or lists.copy(b.shape)
    table.insert(right, #right - 1, 1)
    local sums = p.reduce(p.reshape(a, left) * p.reshape(b, right), { -2 }, p.sum)
    local shape = lists.part(sums.shape, 1, #sums.shape - 3)
    shape[#shape + 1] = #a.shape > 1 and left[#left - 2] or nil
    shape[#shape + 1] = #b.shape > 1 and right[#right] or nil
    return p:wrapped(p.reshape(sums, shape))
end

local function gemm(p, a, b, c)
    local attrs = p.attrs
    if p.traits.kind ~= "float" and (attrs.alpha % 1 ~= 0 or attrs.beta % 1 ~= 0) then
        p.give_up "ONNX does not say how a Gemm of integers rounds"
    end
    local function operand(x, flag) return flag ~= 0 and #x.shape > 1 and p.transpose(x, swap_of(#x.shape)) or x end
    local product = matmul(p, operand(a, attrs.transA), operand(b, attrs.transB)) * attrs.alpha
    return p:wrapped(c and product + c * attrs.beta or product)
end

local function sample_gemm(rng, shape, given)
    local plan = { transA = given.transA or rng:between(0, 1), transB = given.transB or rng:between(0, 1) }
    local rows = shape[1 + plan.transA]
    local inner = shape[2 - plan.transA]
    local columns = rng:size()
    plan.B = plan.transB == 1 and samples.data(columns, inner) or samples.data(inner, columns)
    plan.C = { shape = rng:within { rows or 1, columns } }
    plan.alpha = rng:pick { 1.0, 1.0, 2.0, -3.0 }
    plan.beta = rng:pick { 1.0, 1.0, 2.0, 0.0 }
    return plan
end

local function sample_matmul(rng, shape)
    local inner = shape[#shape] or 1
    if rng:chance(0.25) then return { B = samples.data(inner) } end
    local other = rng:chance(0.6) and {} or rng:chance(0.7) and rng:within(lists.part(shape, 1, #shape - 2))
        or rng:shape(1, 1)
    other[#other + 1], other[#other + 2] = inner, rng:size()
    return { B = { shape = other } }
end

---@param node Node
---@return LayerCall?
local function as_layer(node)
    local attrs = node.attrs
    local is_plain = (attrs.alpha or 1) == 1 and (attrs.beta or 1) == 1 and (attrs.transA or 0) == 0
    local call = { kind = "product", weight = 2, is_transposed = (attrs.transB or 0) == 0 }
    return is_plain and node.inputs[2].rank == 2 and call or nil
end

---@type table<string, OperatorEntry>
return {
    MatMul = {
        meaning = matmul, is_product = true, sample = sample_matmul, sample_input = samples.of_rank(1, 3),
        mend = mending.product(1, 2), layer = as_layer,
    },
    Gemm = {
        into = "MatMul and Add", lower = lower_gemm,
        changes = {
            [7] = { up = changes.dropping "broadcast" },
            [11] = { down = function(call) call.inputs[3] = call.inputs[3] or 0 end },
            [ANY_RANK_SINCE] = {
                down = function(call)
                    if call.inputs[1].rank ~= 2 then decline "an input that is no matrix needs opset 29" end
                end,
            },
        },
        meaning = gemm, is_product = true, sample = sample_gemm, sample_input = samples.of_rank(2, 2),
        mend = mending.gemm, layer = as_layer, multiplies = true,
    },
}
