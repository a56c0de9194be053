-- Models on which the rules of govsh.rules.views fire, for `prove`.

return {
    views_around_transpose = { "Reshape(Transpose<perm=[0,2,1]>(Reshape(x:[2,3,2,2], [6,2,2])), [2,3,2,2])" },
    views_around_elementwise = { "Reshape(Relu(Flatten(x:[2,3,2])), [3,4])",
        "Reshape(Unsqueeze(x:[n,3], [0]) * c:[], [-1])" },
    views_around_gemm = {
        "Reshape(Gemm(Reshape(x:[n,s,3], [-1,3]), w:[3,2], c:[2]), Concat<axis=0>(Slice(Shape(x), [0], [2]), [2]))",
        "Reshape(Gemm<transB=1>(Flatten<axis=2>(x:[2,2,3]), w:const[2,3]), [2,2,2])",
    },
}
