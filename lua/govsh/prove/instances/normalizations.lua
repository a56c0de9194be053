-- Models on which the rules of govsh.rules.normalizations fire, for `prove`.

local function layernorm(rest)
    return '<ir_version: 10, opset_import: ["" : 23]> g (float[2,3,2] x) => (y) '
        .. "<float[2] ones = {1, 1}, float[2] c = {2, -3}, float[2,1] column = {2, -3}> { " .. rest .. " }"
end

return {
    parameter_into_norm = {
        layernorm "n = LayerNormalization (x, ones) y = Mul (c, n)",
        layernorm "n = LayerNormalization (x, c) y = Add (n, ones)",
        layernorm "n = RMSNormalization (x, ones) t = Transpose <perm = [0, 2, 1]> (n) y = Mul (column, t)",
        "InstanceNormalization(x:[1,2,3], 1, 0) * c:const[2,1]",
        "GroupNormalization<num_groups=2>(x:[1,4,2], gain:[4], 0) + c:const[4,1]",
    },
}
