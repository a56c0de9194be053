-- What the lowerings of classic models share: rows of features in, and scores and labels out.

local formulas = require "govsh.graph.formulas"

local scores = {}

-- TreeEnsemble names them by number.
local TRANSFORMS = { [0] = "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT" }
-- Under SOFTMAX_ZERO a smaller score stands for a class that got no vote.
local LEAST_SCORE = 1e-7

---@param b Builder
---@param x Value
---@param dtype string
---@return Value
function scores.as_type(b, x, dtype)
    return x.dtype == dtype and x or b.Cast(x, { to = dtype })
end

---Doubles stay doubles, and all else is worked on as floats.
---@param b Builder
---@param x Value
---@return Value
function scores.reals(b, x)
    return formulas.known(x.dtype, "the type") == "double" and x or scores.as_type(b, x, "float")
end

---@param b Builder
---@param x Value A vector counts as one row.
---@return Value rows
function scores.rows(b, x)
    return x.rank == 2 and x or b.Flatten(x, { axis = formulas.known(x.rank, "the rank") == 1 and 0 or 1 })
end

---Winitzki's approximation, as onnxruntime has it.
---@param b Builder
---@param p Value
---@return Value
local function probit(b, p)
    local a, centred = 0.147, p * 2 - 1
    local logarithm = b.Log((1 - centred) * (1 + centred))
    local v = logarithm / 2 + 2 / (3.14159 * a)
    return b.Sign(centred) * b.Sqrt((b.Sqrt(v * v - logarithm / a) - v) * 2)
end

---@param b Builder
---@param transform string|integer
---@param y Value [rows, columns]
---@param columns integer One score alone is changed only by PROBIT.
---@return Value
function scores.transformed(b, transform, y, columns)
    transform = TRANSFORMS[transform] or transform
    if transform == "PROBIT" then return probit(b, y) end
    if transform == "NONE" or columns == 1 then return y end
    if transform == "LOGISTIC" then return b.Sigmoid(y) end
    if transform == "SOFTMAX_ZERO" then y = b.Where(b.Greater(b.Abs(y), LEAST_SCORE), y, -math.huge) end
    return b.Softmax(y, { axis = 1 })
end

---The scores of two classes, from that of the second.
---@param b Builder
---@param transform string
---@param y Value [rows, 1]
---@param is_probability boolean Otherwise it is a margin.
---@return Value
function scores.of_two(b, transform, y, is_probability)
    local both = b.Concat(is_probability and transform ~= "LOGISTIC" and 1 - y or -y, y, { axis = 1 })
    return transform:find "^SOFTMAX" and both or scores.transformed(b, transform, both, 2)
end

---@param b Builder
---@param y Value [rows, 1]
---@param threshold number
---@return Value classes [rows]
function scores.second_if_above(b, y, threshold)
    return b.Cast(b.Greater(b.Squeeze(y, { 1 }), threshold), { to = "int64" })
end

---@param b Builder
---@param y Value [rows, columns]
---@return Value classes [rows]
function scores.best(b, y)
    return b.ArgMax(y, { axis = 1, keepdims = 0 })
end

return scores
