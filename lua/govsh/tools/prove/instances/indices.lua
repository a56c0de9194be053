-- Models on which the rules of govsh.rules.indices fire, for `prove`.

return {
    counted_gather = { "Gather(x:[n,3], Unsqueeze(Range(0, Gather(Shape(x), 0), 1), [0]))" },
    counted_gather_nd = { "GatherND(x:[n,3], Unsqueeze(Range(0, Gather(Shape(x), 0), 1), [1]))" },
    scatter_as_where = {
        '<ir_version: 10, opset_import: ["" : 21]> g (float[2,3] x, float[2] new) => (float[2,3] y) '
            .. "<int64[2,2] places = {0, 1, 1, 1}> { y = ScatterND (x, places, new) }",
    },
}
