-- The normalizations that onnxruntime fuses with a sum.

local formulas = require "govsh.graph.formulas"
local mending = require "govsh.ops.support.mending"

local function normalized(b, x, gain, bias, epsilon, is_centred)
    local op = is_centred and "LayerNormalization" or "RMSNormalization"
    if b:has(op) then return (b:op(op, x, gain, bias, { epsilon = epsilon })) end
    return formulas.affine(formulas.standardize(b, x, formulas.axes_from(b, x, -1), epsilon, is_centred), gain, bias)
end

local function skip_norm(is_centred, b, attrs, x, skip, gain, bias, addend)
    local sum = addend and x + skip + addend or x + skip
    return normalized(b, sum, gain, bias, attrs.epsilon, is_centred), false, false, sum
end

local function embed_norm(b, attrs, ids, segments, words, places, kinds, gain, bias, mask, positions)
    local sum = b.Gather(words, ids) + b.Gather(places, positions or b.Range(0, formulas.length(b, ids, 1), 1))
    sum = segments and sum + b.Gather(kinds, segments) or sum
    local flags = b.Cast(mask and b.Equal(mask, 1) or b.Less(ids, ids), { to = "int32" })
    return normalized(b, sum, gain, bias, attrs.epsilon, true), b.ReduceSum(flags, { axes = { 1 }, keepdims = 0 }), sum
end

---- Meanings ----

local function skip_meaning(op, p, x, skip, gain, bias, addend)
    local sum = x + skip + (addend or 0)
    return p:as(op, { epsilon = p.attrs.epsilon }, sum, gain, bias), nil, nil, sum
end

local function embed_meaning(p, ids, segments, words, places, kinds, gain, bias, mask, positions)
    local function rows(embedding, indices) return p.rows(embedding, p.known(indices)) end
    local sum = rows(words, ids) + (positions and rows(places, positions) or p.slice(places, 0, 0, ids.shape[2]))
        + (segments and rows(kinds, segments) or 0)
    local flags = mask and p.map(p.equal, mask, 1) or ids * 0
    return p:as("LayerNormalization", { epsilon = p.attrs.epsilon }, sum, gain, bias),
        p.reshape(p.reduce(flags, { 1 }, p.sum), { ids.shape[1] }), sum
end

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.SkipLayerNormalization"] = {
        lower = function(...) return skip_norm(true, ...) end,
        meaning = function(...) return skip_meaning("LayerNormalization", ...) end,
        instances = {
            "y, _, _, sum = com.microsoft.SkipLayerNormalization<epsilon=0.5>"
                .. "(x:[2,1,2], skip:[1,2], gain:[2], bias:[2], addend:[2]); y, sum",
        },
        mend = mending.per_sample { 1, 2 },
    },
    ["com.microsoft.SkipSimplifiedLayerNormalization"] = {
        lower = function(b, attrs, x, skip, gain, addend)
            return skip_norm(false, b, attrs, x, skip, gain, nil, addend)
        end,
        meaning = function(p, x, skip, gain, addend)
            return skip_meaning("RMSNormalization", p, x, skip, gain, nil, addend)
        end,
        instances = { "com.microsoft.SkipSimplifiedLayerNormalization(x:[1,2,2], skip:[1,2,2], gain:[2], addend:[2])" },
        mend = mending.per_sample { 1, 2 },
    },
    ["com.microsoft.EmbedLayerNormalization"] = {
        lower = embed_norm, meaning = embed_meaning,
        instances = {
            "y, lengths = com.microsoft.EmbedLayerNormalization(Cast<to=int32>(Unsqueeze([2,0]:int64, [0])), "
                .. "Cast<to=int32>(Unsqueeze([0,1]:int64, [0])), words:[3,2], places:[3,2], kinds:[2,2], "
                .. "gain:[2], bias:[2]); y",
        },
        mend = mending.per_sample { 1, 2, 8 },
    },
}
