-- Models on which the rules of govsh.rules.slices fire, for `prove`.

return {
    flatten_concat = {
        "Concat<axis=-1>(a:[2,1], Concat<axis=1>(b:[2,2], c:[2,1]), d:[2,2])",
        "Concat<axis=0>(a:[2,3], b:[0,3], c:[1,3])",
    },
    two_slices = {
        "Slice(Slice(x:[9], [1], [8], [0], [2]), [1], [3])",
        "Slice(Slice(x:[2,8], [2], [99], [1]), [1], [5], [-1], [3])",
    },
    slices_as_split = { "Slice(x:[2,5], [0], [2], [1]), Slice(x, [-1], [9], [1]), Slice(x, [2], [4], [-1])" },
    concat_of_parts = {
        "a, b = Split<axis=1>(x:[2,3], [1,2]); Relu(Concat<axis=-1>(a, b))",
        "Concat<axis=0>(Slice(x:[3,2], [0], [1]), Slice(x, [1], [9]))",
    },
    concat_as_gather = { "Concat<axis=0>(Slice(x:[5,16], [3], [5]), Slice(x, [0], [3], [0], [2]))" },
    shuffle_as_gather = { "Reshape(Transpose<perm=[0,2,1,3]>(Reshape(x:[2,6,16], [2,2,3,16])), [2,6,16])" },
}
