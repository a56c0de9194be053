-- Models on which the rules of govsh.rules.sizes fire, for `prove`.

local LENGTH = "Slice(Shape(x), [2], [3])"
local TOTAL = ("total = (%s + 1) / 2 * 2 + 1 - %s; "):format(LENGTH, LENGTH)

return {
    constant_reshape_target = {
        "Reshape(x:[n,s,4], Concat<axis=0>(Slice(Shape(x), [0], [2]), [2,2]))",
        "Reshape(x:[n,s,2], Concat<axis=0>(Slice(Shape(x), [0], [1]) * Slice(Shape(x), [1], [2]), [2]))",
    },
    constant_slice_bounds = {
        ("Slice(x:[2,1,n], %s - 1, %s, [2])"):format(LENGTH, LENGTH),
        ("Slice(x:[2,1,n], [0], %s - 1, [-1])"):format(LENGTH),
    },
    constant_gather_index = { ("Gather<axis=2>(x:[2,1,n], %s - 1)"):format(LENGTH) },
    same_padding = {
        TOTAL .. "Conv<strides=[2]>(Pad(x:[1,1,n], "
            .. "Concat<axis=0>([0,0], total / 2, [0,0], total - total / 2)), w:[2,1,3])",
    },
}
