-- Five rewrites from compilers, each as one rule in text.
--
--     govsh bert.onnx -l one_line_rules.lua -c "pass merge_parallel_matmuls fold; pass batched_gemm"
--     govsh -l one_line_rules.lua -c "test one_line_rules; prove one_line_rules"

return {
    {
        name = "conv_pads_itself",
        help = "Moves the zeros that a Pad puts around an image into the pads of a Conv.",
        from = [[Conv<auto_pad="NOTSET", pads=p, attrs...>(Pad(x, [0,0,t,l,0,0,b,r], 0?), w, bias?)
                 if min(t, l, b, r) >= 0 => Conv<pads=p + [t,l,b,r], attrs...>(x, w, bias)]],
        instances = {
            "Conv(Pad(x:[1,2,3,3], [0,0,1,0,0,0,2,1]), w:[2,2,2,2])",
            "Conv<pads=[1,0,0,1], strides=[2,1]>(Pad(x:[n,1,3,3], [0,0,1,1,0,0,1,1]), w:[2,1,3,3], bias:[2])",
        },
        near_misses = {
            "Conv(Pad(x:[1,1,3,3], [0,1,1,1,0,0,1,1]), w:[2,2,2,2])",
            "Conv(Pad(x:[1,2,4,4], [0,0,-1,0,0,0,0,0]), w:[2,2,2,2])",
            'Conv(Pad<mode="reflect">(x:[1,2,3,3], [0,0,1,1,0,0,1,1]), w:[2,2,2,2])',
        },
    },
    {
        name = "join_neighbouring_slices",
        help = "Takes two slices that touch as one.",
        from = [[Concat<axis=a>(Slice(x, [i], [j], [a], [1]?), Slice(x, [j], [k], [a], [1]?))
                 if 0 <= i <= j <= k => Slice(x, [i], [k], [a])]],
        instances = { "Concat<axis=1>(Slice(x:[2,6], [1], [3], [1]), Slice(x, [3], [5], [1]))" },
        near_misses = {
            "Concat<axis=1>(Slice(x:[2,6], [1], [3], [1]), Slice(x, [4], [5], [1]))",
            "Concat<axis=1>(Slice(x:[2,6], [4], [2], [1]), Slice(x, [2], [5], [1]))",
        },
    },
    {
        name = "transpose_through",
        help = "Moves a Transpose past any elementwise operator.",
        from = "f:elementwise(Transpose<perm=p>(xs)...) => Transpose<perm=p>(f(xs...))",
        instances = { "Elu<alpha=0.5>(Transpose(x:[2,3]))", "Transpose(x:[2,3]) - Transpose<perm=[1,0]>(y:[2,1])" },
        near_misses = { "Softmax(Transpose(x:[2,3]))", "Transpose(x:[2,2]) - y:[2,2]" },
    },
    {
        name = "merge_parallel_matmuls",
        help = "Computes any number of projections of one value as a single MatMul and a Split.",
        from = "MatMul(x, ws:const[_,_])... => Split<axis=-1, split=dim(ws, 1)>(MatMul(x, Concat<axis=1>(ws...)))",
        instances = { "MatMul(x:[n,3], u:const[3,2]), MatMul(x, v:const[3,1]), MatMul(x, w:const[3,3])" },
        near_misses = { "MatMul(x:[2,3], u:const[3,2]), MatMul(x, v:[3,1])" },
    },
    {
        name = "batched_gemm",
        help = "Writes the product of a batch of sequences and a matrix as one Gemm.",
        from = "MatMul(x:float[b,s,k], w:[k,n]) => Reshape<allowzero=1>(Gemm(Flatten<axis=2>(x), w), [b,s,n])",
        instances = { "MatMul(x:[batch,length,3], w:[3,2])", "MatMul(x:[2,1,3], w:[3,2])" },
        near_misses = { "MatMul(x:[2,3], w:[3,2])" },
    },
}
