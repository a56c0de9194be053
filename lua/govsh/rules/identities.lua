-- Algebraic identities in both directions: the moves of `search`. None is a gain by itself, so none has a stage.

local graph = require "govsh.graph.queries"

local LAST_TWO_SWAPPED = "[range(rank(a) - 2)..., rank(a) - 1, rank(a) - 2]"

---@param m Match
local function leaves_gelu(m)
    for _, node in ipairs(m.nodes) do
        if graph.ends_gelu(node.outputs[1]) then return false, "runtimes need a Gelu as it is written, to fuse it" end
    end
    return true
end

---@param m Match
---@param b Builder
local function split_product(m, b)
    local lengths, products = {}, {}
    for port, part in ipairs(m.parts) do
        -- Implied: `part.shape` is absent only for a faulty Split, since the pattern asks for the ranks.
        lengths[port] = part and part.shape and math.tointeger(part.shape[#part.shape]) or nil
        if not lengths[port] then return nil, "the length of a part is not known" end
    end
    for port, columns in ipairs { b.Split(m.w, { axis = 1, split = lengths, outputs = #lengths }) } do
        products[port] = b.MatMul(m.x, columns)
    end
    return products
end

---@type Rule[]
return {
    {
        name = "group_right", help = "Multiplies the last two of three matrices first.",
        from = "MatMul(MatMul(a:[...,_,_], b:[...,_,_]), c:[...,_,_])", to = "MatMul(a, MatMul(b, c))",
    },
    {
        name = "group_left", help = "Multiplies the first two of three matrices first.",
        from = "MatMul(a:[...,_,_], MatMul(b:[...,_,_], c:[...,_,_]))", to = "MatMul(MatMul(a, b), c)",
    },
    {
        name = "group_vector", help = "Regroups a product of three that starts or ends in a vector.",
        from = {
            "MatMul(MatMul(a:[...,_,_], b:[_,_]), c:[_]) => MatMul(a, MatMul(b, c))",
            "MatMul(a:[...,_,_], MatMul(b:[_,_], c:[_])) => MatMul(MatMul(a, b), c)",
            "MatMul(a:[_], MatMul(b:[_,_], c:[...,_,_])) => MatMul(MatMul(a, b), c)",
            "MatMul(MatMul(a:[_], b:[_,_]), c:[...,_,_]) => MatMul(a, MatMul(b, c))",
        },
    },
    {
        name = "factor_product", help = "Takes a common matrix out of a sum of two products.",
        from = {
            "f:(Add|Sub)(MatMul(a, b:[s...]), MatMul(a, c:[s...])) => MatMul(a, f(b, c))",
            "f:(Add|Sub)(MatMul(a:[s...], c), MatMul(b:[s...], c)) => MatMul(f(a, b), c)",
        },
    },
    {
        name = "distribute_product", help = "Multiplies each term of a sum by a matrix.",
        from = {
            "MatMul(a, f:(Add|Sub)(b:[s...], c:[s...])) => f(MatMul(a, b), MatMul(a, c))",
            "MatMul(f:(Add|Sub)(a:[s...], b:[s...]), c) => f(MatMul(a, c), MatMul(b, c))",
        },
    },
    {
        name = "group_factors", help = "Regroups an elementwise product of three.",
        from = "Mul(Mul(a, b), c)", to = "Mul(a, Mul(b, c))", where = leaves_gelu,
    },
    {
        name = "factor_sum", help = "Takes a common factor out of a sum of two elementwise products.",
        from = { "Add(Mul(a, b), Mul(a, c)) => Mul(a, Add(b, c))", "Sub(Mul(a, b), Mul(a, c)) => Mul(a, Sub(b, c))" },
    },
    {
        name = "distribute_factor", help = "Multiplies each term of a sum by a factor.",
        from = { "Mul(a, Add(b, c)) => Add(Mul(a, b), Mul(a, c))", "Mul(a, Sub(b, c)) => Sub(Mul(a, b), Mul(a, c))" },
        where = leaves_gelu,
    },
    {
        name = "scale_operand", help = "Moves a scalar factor from a matrix product to one of its operands.",
        from = { "Mul(MatMul(a, b), s:[]) => MatMul(a * s, b)", "Mul(MatMul(a, b), s:[]) => MatMul(a, b * s)" },
    },
    {
        name = "scale_result", help = "Moves a scalar factor from an operand to the matrix product.",
        from = "MatMul(Mul(a, s:[]), b) | MatMul(a, Mul(b, s:[]))", to = "MatMul(a, b) * s", where = leaves_gelu,
    },
    {
        -- Implied: the test of p asks for two axes, as `:[...,_,_]` does.
        name = "transpose_operands", help = "Writes a transposed product as the product of the transposes.",
        from = "Transpose<perm=p>(MatMul(a:[...,_,_], b)) if rank(a) == rank(b) and p == " .. LAST_TWO_SWAPPED,
        to = "MatMul(Transpose<perm=p>(b), Transpose<perm=p>(a))",
    },
    {
        -- Implied: the test of p asks for two axes, as `:[...,_,_]` does.
        name = "transpose_result", help = "Writes a product of two transposes as a transposed product.",
        from = "MatMul(Transpose<perm=p>(a:[...,_,_]), Transpose<perm=p>(b)) if p == " .. LAST_TWO_SWAPPED,
        to = "Transpose<perm=p>(MatMul(b, a))",
    },
    {
        name = "transpose_after", help = "Moves Transposes from the inputs of an elementwise operator to its result.",
        from = "f:elementwise(Transpose<perm=p>(xs)...) if len(p) > 1", to = "Transpose<perm=p>(f(xs...))",
    },
    {
        name = "transpose_before", help = "Moves a Transpose from the result of an elementwise operator to its inputs.",
        from = "Transpose<perm=p>(f:elementwise(xs...)) if rank(xs) == len(p) and len(p) > 1",
        to = "f(Transpose<perm=p>(xs)...)",
    },
    {
        name = "merge_siblings", help = "Computes all the products of one value with matrices as one, and splits it.",
        from = "MatMul(x:[...,_,_], ws:[_,_])... if dim(ws, 1) > 0",
        to = "Split<axis=rank(x) - 1, split=dim(ws, 1)>(MatMul(x, Concat<axis=1>(ws...)))",
    },
    {
        name = "split_siblings", help = "Computes each part of a product that is split by itself.",
        from = "parts... = Split<axis=a, _...>(MatMul(x:[...,_,_], w:[_,_]), _?) if a == -1 or a == rank(x) - 1",
        to = split_product,
    },
}
