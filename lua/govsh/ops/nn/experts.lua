-- The product of a mixture of experts.

local formulas = require "govsh.graph.formulas"
local mending = require "govsh.ops.support.mending"

---Every row goes through every group, which takes far less memory than a copy of a matrix for each selection.
local function lower(b, attrs, x, w, groups, bias)
    local all = b.MatMul(b.Unsqueeze(x, { 0 }), attrs.transB ~= 0 and b.Transpose(w, { perm = { 0, 2, 1 } }) or w)
    all = b.Transpose(all, { perm = { 1, 0, 2 } })
    local starts = b.Unsqueeze(b.Range(0, formulas.length(b, x, 0), 1) * formulas.length(b, w, 0), { 1 })
    return b.Gather(b.Flatten(bias and all + bias or all, { axis = 2 }), starts + b.Cast(groups, { to = "int64" }))
end

local function meaning(p, x, w, groups, bias)
    local inner, selected = x.shape[2], groups.shape[2]
    w = p.attrs.transB ~= 0 and p.transpose(w, { 0, 2, 1 }) or w
    local columns = w.shape[3]
    return p.array({ x.shape[1], selected, columns }, function(index)
        local selection, column = (index - 1) // columns, (index - 1) % columns + 1
        local group = p.fraction(groups[selection + 1]) or p.give_up "the groups are not constants"
        local terms = { bias and bias[group * columns + column] or p.real(0) }
        for k = 1, inner do
            table.insert(terms, x[selection // selected * inner + k] * w[(group * inner + k - 1) * columns + column])
        end
        return p.sum(terms)
    end)
end

---@type table<string, OperatorEntry>
return {
    GroupedMatMul = {
        into = "MatMul and Gather", lower = lower, meaning = meaning, mend = mending.per_sample { 1, 3 },
        instances = { "opset 29: GroupedMatMul<transB=1>(x:[2,2], w:[2,1,2], Reshape([1, 0], [2, 1]), bias:[2,1])" },
    },
}
