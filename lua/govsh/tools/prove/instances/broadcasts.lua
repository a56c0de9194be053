-- Models on which the rules of govsh.rules.broadcasts fire, for `prove`.

return {
    constant_prefix_as_pad = {
        "Concat<axis=1>(Expand(token:const[1,1,2], [2,1,2]), x:[2,3,2]) + w:const[1,4,2]",
    },
    needless_expand = { "Expand(x:[1,3], [2,3]) + y:[2,3]", "Relu(Expand(x:[3], [2,3])) * y:[2,1]" },
    uniform_as_scalar = {
        "ConstantOfShape(Shape(x:[n,2])) + x", "Where(Less(Range(0, Gather(Shape(x:[n]), 0), 1), 0), y:[n], x)",
    },
    neutral_condition = { "And(x:bool[2,3], Expand(1:bool, [2,3]))", "Or(0:bool, x:bool[2])" },
    decided_where = { "Where(1:bool, x:[2,3], y:[3])", "Where(Expand(0:bool, [2,3]), x:[3], y:[2,3])" },
}
