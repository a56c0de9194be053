-- Models on which the rules of govsh.rules.products fire, for `prove`.

local GEMM = "Gemm<alpha=2, beta=0.5, transB=1>(x:[2,2], w:const[3,2], addend:const[3])"
local PROJECTION = "(MatMul(x:[2,2], w:const[2,4]) + bias:const[4])"

return {
    transpose_into_gemm = {
        "MatMul(Transpose(a:[3,2]), b:[3,2])",
        "Gemm<transA=1, transB=1>(Transpose(a:[2,3]), Transpose(b:[3,2]), c:[2])",
    },
    batchnorm_into_gemm = {
        ("BatchNormalization<epsilon=4>(%s, gain:const[3], bias:const[3], mean:const[3], variance:const[3])")
            :format(GEMM),
    },
    shift_into_gemm = { GEMM .. " + c:const[3]", GEMM .. " - c:const[]", "c:const[1,3] - " .. GEMM },
    scale_columns = { PROJECTION .. " / c:const[4]", "c:const[3] * " .. GEMM,
        "MatMul(x:[2,1,2], w:const[2,2,3]) * c:const[]" },
    factor_into_weights = {
        ("c:const[] * Transpose(Reshape(%s, [2,2,2]))"):format(PROJECTION),
        ("MatMul(%s, y:[4,2]) / c:const[]"):format(PROJECTION),
        ("q, k = Split<axis=1>(%s); MatMul(q * c:const[], k)"):format(PROJECTION),
    },
    factor_through_transpose = {
        ("Transpose(%s) * c:const[4,1]"):format(PROJECTION),
        "Transpose<perm=[0,2,1]>(MatMul(x:[2,2,2], w:const[2,3])) * c:const[1,3,1]",
    },
    scale_rows = { "MatMul(c:const[3] * x:[2,3], w:const[3,2])", "MatMul(x:[2,1,2] / c:const[], w:const[2,3])" },
}
