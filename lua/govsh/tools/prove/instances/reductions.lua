-- Models on which the rules of govsh.rules.reductions fire, for `prove`.

return {
    keep_reduced_axes = { "Unsqueeze(ReduceSum<axes=[1], keepdims=0>(x:[2,3]), [-1])" },
    sum_as_mean = { "ReduceSum<axes=[-1]>(x:[2,4]) / 4", "ReduceSum<axes=[0], keepdims=0>(x:[2,3]) * 0.5" },
    unshifted_softmax = { "Softmax(x:[2,2] - ReduceMax<axes=[1]>(x))" },
}
