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
    return b.Cast(b.Greater(scores.reals(b, x), attrs.threshold), { to = formulas.known(x.dtype, "the type") })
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

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.Scaler"] = { into = "Sub and Mul", lower = scaler },
    ["ai.onnx.ml.Imputer"] = { into = "Where", lower = imputer },
    ["ai.onnx.ml.Binarizer"] = { into = "Greater", lower = binarizer },
    ["ai.onnx.ml.Normalizer"] = { into = "a reduction and Div", lower = normalizer },
    ["ai.onnx.ml.ArrayFeatureExtractor"] = { into = "Gather", lower = extractor },
    ["ai.onnx.ml.FeatureVectorizer"] = { into = "Concat", lower = vectorizer },
}
