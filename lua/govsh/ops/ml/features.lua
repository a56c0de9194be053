-- Preparing numeric features, which lie along the last axis.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local scores = require "govsh.ops.support.scores"

---One item for all features, or one for each.
local function per_feature(b, list, like)
    return b:const(#list == 1 and list[1] or list, like)
end

local function scaler(b, attrs, x)
    x = scores.reals(b, x)
    return scores.as_type(b, (x - per_feature(b, attrs.offset, x)) * per_feature(b, attrs.scale, x), "float")
end

local function imputer(b, attrs, x)
    local is_float = formulas.known(graph.traits(x), "the type").kind == "float"
    local marker = is_float and attrs.replaced_value_float or attrs.replaced_value_int64
    local is_missing = marker ~= marker and b.IsNaN(x) or b.Equal(x, marker)
    local values = is_float and attrs.imputed_value_floats or attrs.imputed_value_int64s
    return b.Where(is_missing, per_feature(b, values, x), x)
end

local function binarizer(b, attrs, x)
    local dtype = formulas.known(x.dtype, "the type")
    -- As a float, a large integer could be rounded to the threshold.
    local reals = graph.is_float(x) and x or b.Cast(x, { to = "double" })
    return b.Cast(b.Greater(reals, attrs.threshold), { to = dtype })
end

---The steps are onnxruntime's, in float, so that a row overflows or vanishes just where it does there.
local function normalizer(b, attrs, x)
    x = scores.as_type(b, x, "float")
    local along = { axes = formulas.axes_from(b, x, -1) }
    if attrs.norm == "L2" then
        local squares = x * x
        local total = b.ReduceSum(squares, along)
        return b.Where(b.Greater(total, 0), b.Sign(x) * b.Sqrt(squares / total), x + total)
    end
    -- The largest feature is that of those which are not missing.
    local lowest = graph.traits(x).lowest
    local norm = attrs.norm == "L1" and b.ReduceL1(x, along)
        or b.ReduceMax(b.Where(b.Greater(x, lowest), x, lowest), along)
    return x / b.Where(b.Greater(b.Abs(norm), 0), norm, norm + 1)
end

local function extractor(b, _, x, positions)
    if formulas.known(x.rank, "the rank") == 1 then x = b.Unsqueeze(x, { 0 }) end
    return b.Gather(x, positions.rank == 1 and positions or b.Reshape(positions, { -1 }), { axis = x.rank - 1 })
end

---Each input is cut or padded to its stated width.
local function vectorizer(b, attrs, ...)
    local columns = {}
    for port, x in ipairs { ... } do
        local rows = scores.as_type(b, scores.rows(b, x), "float")
        local width = attrs.inputdimensions[port]
        local missing = width - formulas.known(graph.length(rows, 1), "the number of features")
        columns[port] = missing == 0 and rows
            or missing > 0 and b.Pad(rows, { pads = { 0, 0, 0, missing } })
            or b.Slice(rows, { starts = { 0 }, ends = { width }, axes = { 1 } })
    end
    return b.Concat(columns, { axis = 1 })
end

---- Meanings ----

---@param p Prover
---@param list number[]
local function features(p, list)
    return p.array(#list == 1 and {} or { #list }, function(index) return p.real(list[index]) end)
end

local function scaled(p, x) return (x - features(p, p.attrs.offset)) * features(p, p.attrs.scale) end

local function imputed(p, x)
    local attrs, is_float = p.attrs, p.traits.kind == "float"
    local is_missing = p.map(p.equal, x, is_float and attrs.replaced_value_float or attrs.replaced_value_int64)
    local values = features(p, is_float and attrs.imputed_value_floats or attrs.imputed_value_int64s)
    return p.map(p.choose, is_missing, values, x)
end

local function binarized(p, x)
    return p.map(p.less, p.attrs.threshold, p:in_type("double"):as("Cast", {}, x))
end

local function normalized(p, x)
    x = p:as("Cast", {}, x)
    local function divided(item, norm)
        local root = p.attrs.norm == "L2" and (p.less(0, item) - p.less(item, 0)) * p.sqrt(item * item / norm)
        return p.choose(p.equal(norm, 0), item, root or item / norm)
    end
    local function counted(item) return p.choose(p.less(p.traits.lowest, item), item, p.traits.lowest) end
    if p.attrs.norm == "MAX" then return p.map(divided, x, p.reduce(p.map(counted, x), { -1 }, p.max)) end
    return p.map(divided, x, p.reduce(p.attrs.norm == "L1" and p.map(p.abs, x) or x * x, { -1 }, p.sum))
end

local function extracted(p, x, positions)
    local rows = #x.shape == 1 and p.reshape(x, { 1, #x }) or x
    return p:as("Gather", { axis = -1 }, rows, p.reshape(positions, { #positions }))
end

local function joined(p, ...)
    local columns = {}
    for port, x in ipairs { ... } do
        local count, width = #x.shape == 1 and 1 or x.shape[1], p.attrs.inputdimensions[port]
        columns[port] = p.array({ count, width }, function(index)
            local row, column = (index - 1) // width, (index - 1) % width
            return column < #x // count and x[row * (#x // count) + column + 1] or p.real(0)
        end)
    end
    return p.concat(columns, 1)
end

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.Scaler"] = {
        into = "Sub and Mul", lower = scaler,
        meaning = scaled, instances = { "ai.onnx.ml.Scaler<offset=[1.0,2.0], scale=[0.5,3.0]>(x:[2,2])" },
    },
    ["ai.onnx.ml.Imputer"] = {
        into = "Where", lower = imputer,
        meaning = imputed,
        instances = { "ai.onnx.ml.Imputer<imputed_value_floats=[1.0,2.0], replaced_value_float=3>(x:[2,2])" },
    },
    ["ai.onnx.ml.Binarizer"] = {
        into = "Greater", lower = binarizer,
        meaning = binarized,
    },
    ["ai.onnx.ml.Normalizer"] = {
        into = "a reduction and Div", lower = normalizer,
        meaning = normalized,
        instances = { 'ai.onnx.ml.Normalizer<norm="L1">(x:[2,2])', 'ai.onnx.ml.Normalizer<norm="L2">(x:[1,2])' },
    },
    ["ai.onnx.ml.ArrayFeatureExtractor"] = {
        into = "Gather", lower = extractor,
        meaning = extracted, instances = { "ai.onnx.ml.ArrayFeatureExtractor(x:[2,3], [2,0])" },
    },
    ["ai.onnx.ml.FeatureVectorizer"] = {
        into = "Concat", lower = vectorizer,
        meaning = joined, instances = { "ai.onnx.ml.FeatureVectorizer<inputdimensions=[3,1]>(x:[2,2], y:[2,2])" },
    },
}
