-- Models on which the rules of govsh.rules.attention fire, for `prove`.

local PACKED = "Transpose<perm=[2,0,3,1,4]>(Reshape(x:[2,2,12], [0,0,3,2,2]))"

local function repeated(name)
    return ("Reshape(Expand(Unsqueeze(%s:[1,2,2,2], [2]), [1,2,2,2,2]), [1,4,2,2])"):format(name)
end

local function split(name, heads)
    return ("Transpose<perm=[0,2,1,3]>(%s:[1,2,%d,2])"):format(name, heads)
end

return {
    attention = {
        "MatMul(Softmax(MatMul(q:[1,2,2,2], k:[1,2,2,3]) / 2 + mask:[1,1,2,3]), v:[1,2,3,2])",
        "p = Softmax(MatMul(q:[2,2,2], k:[2,2,2])); MatMul(Where(IsNaN(p), 0, p), v:[2,2,2])",
    },
    attention_groups = { ("Attention<scale=0.5>(q:[1,4,1,2], %s, %s)"):format(repeated "k", repeated "v") },
    attention_cache = {
        "Attention(q:[1,2,1,2], Concat<axis=2>(old_k:[1,2,2,2], k:[1,2,1,2]), "
            .. "Concat<axis=2>(old_v:[1,2,2,2], v:[1,2,1,2]))",
        ("Attention(q:[1,2,2,2], Concat<axis=-2>(old_k:[1,2,1,2], k:[1,2,2,2]), %s, mask:[2,3])"):format(
            "Concat<axis=2>(old_v:[1,2,1,2], v:[1,2,2,2])"),
    },
    attention_heads = {
        ("Transpose<perm=[0,2,1,3]>(Attention<is_causal=1>(%s, %s, %s))"):format(split("q", 2), split("k", 1),
            split("v", 1)),
        ("Transpose<perm=[0,2,1,3]>(Attention(%s, %s, %s) * open:[1,1,2,1])"):format(split("q", 2), split("k", 2),
            split("v", 2)),
    },
    unpack_heads = {
        ("Gather(%s, 1)"):format(PACKED), ("Gather(%s, -1)"):format(PACKED),
        ("Squeeze(Slice(%s, [1], [2], [0]), [0])"):format(PACKED),
    },
}
