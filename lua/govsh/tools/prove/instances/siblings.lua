-- Models on which the rules of govsh.rules.siblings fire, for `prove`.

local PARTS = "a, b, c = Split<axis=-1>(x:[2,2,8], [2,4,2]); "

return {
    merge_matmuls = {
        "MatMul(x:[2,3], q:const[3,2]), MatMul(x, k:const[3,1]), MatMul(x, v:const[3,2])",
        "MatMul(x:[2,1,2], q:const[2,2]) + p:const[2], MatMul(x, k:const[2,3]) + r:const[3]",
    },
    bias_before_split = { PARTS .. "a + p:const[2], q:const[4] + b, c + r:const[2]" },
    reshape_before_split = { PARTS .. "Reshape(a, [0,0,1,2]), Reshape(b, [0,0,2,2]), Reshape(c, [2,2,-1,2])" },
    transpose_before_split = {
        PARTS .. "Transpose<perm=[1,2,0]>(a), Transpose<perm=[0,2,1]>(b), Transpose<perm=[1,2,0]>(c)",
    },
}
