-- Models on which the rules of govsh.rules.unchanged fire, for `prove`.

return {
    noop_view = {
        "Flatten(x:[2,3])", "Squeeze(x:[2,3])", "Reshape(x:[n,3], [0,-1])", "Expand(x:[n,3], [1,3])",
        "Tile(x:[2,3], [1,1])",
    },
}
