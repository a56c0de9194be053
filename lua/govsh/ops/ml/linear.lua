-- Linear models.

local reals = require "govsh.ops.support.reals"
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

---- Meanings ----

local function margins(p, x, count)
    local attrs, features = p.attrs, #p.attrs.coefficients // count
    return p.array({ #x // features, count }, function(index)
        local row, column = (index - 1) // count, (index - 1) % count
        local addends = { p.real((attrs.intercepts or {})[column + 1] or 0) }
        for at = 1, features do
            table.insert(addends, x[row * features + at] * attrs.coefficients[column * features + at])
        end
        return p.sum(addends)
    end)
end

local function transformed(p, y)
    local transform = p.attrs.post_transform
    if transform == "NONE" or y.shape[2] == 1 then return y end
    local op = ({ LOGISTIC = "Sigmoid", SOFTMAX = "Softmax" })[transform]
    return op and p:as(op, {}, y) or p.give_up("the prover does not know the transform %s", transform)
end

local function classes(p, x)
    local labels = p.attrs.classlabels_ints or {}
    if #labels < 2 or #labels == 2 and #(p.attrs.intercepts or {}) == 1 then
        p.give_up "the prover knows only classes that have a number and a vector each"
    end
    local sums = margins(p, x, #labels)
    return reals.winners(p, sums, labels), transformed(p, sums)
end

---@type table<string, OperatorEntry>
return {
    ["ai.onnx.ml.LinearRegressor"] = {
        into = "MatMul and Add", lower = regressor,
        meaning = function(p, x) return transformed(p, margins(p, x, p.attrs.targets)) end,
        instances = {
            "ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0,3.0,4.0,5.0,6.0], intercepts=[0.5,2.0], targets=2>"
                .. "(x:[2,3])",
            "ai.onnx.ml.LinearRegressor<coefficients=[1.0,-2.0]>(x:[2])",
        },
    },
    ["ai.onnx.ml.LinearClassifier"] = {
        into = "MatMul and ArgMax", lower = classifier, meaning = classes,
        instances = {
            "label, scores = ai.onnx.ml.LinearClassifier<coefficients=[1.0,2.0,-3.0,4.0,0.5,-1.0], "
                .. 'intercepts=[0.5,2.0,0.0], classlabels_ints=[7,3,5], post_transform="SOFTMAX">(x:[2,2])',
        },
    },
}
