-- Linear models.

local scores = require "govsh.ops.support.scores"

---@param b Builder
---@param count integer The vectors of coefficients.
---@return Value sums [rows, count]
local function weighted_sums(b, attrs, x, count)
    local rows = scores.reals(b, scores.rows(b, x))
    local features = #attrs.coefficients // count
    local columns = {}
    for i, coefficient in ipairs(attrs.coefficients) do
        columns[(i - 1) % features * count + (i - 1) // features + 1] = coefficient
    end
    local sums = b.MatMul(rows, b:const(columns, rows, { features, count }))
    return scores.as_type(b, (attrs.intercepts or {})[1] and sums + b:const(attrs.intercepts, rows) or sums, "float")
end

local function regressor(b, attrs, x)
    return scores.transformed(b, attrs.post_transform, weighted_sums(b, attrs, x, attrs.targets), attrs.targets)
end

---Two classes may share one vector.
local function classifier(b, attrs, x)
    local labels = (attrs.classlabels_strings or {})[1] and attrs.classlabels_strings or attrs.classlabels_ints
    if #labels == 2 and #(attrs.intercepts or {}) == 1 then
        local margin = weighted_sums(b, attrs, x, 1)
        return b.Gather(b:const(labels), scores.second_if_above(b, margin, 0)),
            scores.of_two(b, attrs.post_transform, margin, true)
    end
    local sums = weighted_sums(b, attrs, x, #labels)
    return b.Gather(b:const(labels), scores.best(b, sums)), scores.transformed(b, attrs.post_transform, sums, #labels)
end

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.LinearRegressor"] = { into = "MatMul and Add", lower = regressor },
    ["ai.onnx.ml.LinearClassifier"] = { into = "MatMul and ArgMax", lower = classifier },
}
