-- Models on which the rules of govsh.rules.rows fire, for `prove`.

return {
    repeats_as_gather = { "Reshape(Expand(Unsqueeze(x:[2,2,3], [2]), [2,2,3,3]), [2,6,3])" },
    rows_as_gather = {
        "Reshape(Transpose<perm=[0,2,1,3]>(Reshape(x:[2,6,16], [2,2,3,16])), [2,6,16])",
        "Concat<axis=1>(Slice(x:[n,3,16], [1], [3], [1]), Slice(x, [0], [1], [1]))",
    },
}
