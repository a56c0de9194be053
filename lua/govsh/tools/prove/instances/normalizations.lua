-- Models on which the rules of govsh.rules.normalizations fire, for `prove`.

local function layernorm(rest)
    return '<ir_version: 10, opset_import: ["" : 23]> g (float[2,3,2] x) => (y) '
        .. "<float[2] ones = {1, 1}, float[2] c = {2, -3}, float[2,1] column = {2, -3}> { " .. rest .. " }"
end

local patterns = {}
for _, rule in ipairs(require "govsh.rules.normalizations") do patterns[rule.name] = rule.from end

---Each of a rule's many spellings, along the last axis.
local function spellings(name)
    local instances = {}
    for index, text in ipairs(patterns[name]) do
        instances[index] = text:gsub("=[%w_]*axes>", "=[-1]>"):gsub("epsilon:const", "0.25"):gsub("%(x%f[%W]",
            "(x:[2,3]", 1)
            :gsub("gain", "gain:[3]", 1)
    end
    return instances
end

return {
    layernorm = spellings "layernorm",
    layernorm_as_affine = spellings "layernorm_as_affine",
    rmsnorm = spellings "rmsnorm",
    parameter_into_norm = {
        layernorm "n = LayerNormalization (x, ones) y = Mul (c, n)",
        layernorm "n = LayerNormalization (x, c) y = Add (n, ones)",
        layernorm "n = RMSNormalization (x, ones) t = Transpose <perm = [0, 2, 1]> (n) y = Mul (column, t)",
        "InstanceNormalization(x:[1,2,3], 1, 0) * c:const[2,1]",
        "GroupNormalization<num_groups=2>(x:[1,4,2], gain:[4], 0) + c:const[4,1]",
    },
}
