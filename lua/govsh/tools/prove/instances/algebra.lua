-- Models on which the rules of govsh.rules.algebra fire, for `prove`.

return {
    two_bounds = {
        "Clip(Relu(x:[2]), -1, 6)", "Min(Max(x:[2], 0), 6)", "Max(Min(x:[2], 1), 2)", "Relu(Clip(x:[], -2, 3))",
        "Clip(Clip(x:[2], 0, 1), 2, 3)", "opset 10: Relu(Clip<min=-3, max=-1>(x:[2]))",
    },
}
