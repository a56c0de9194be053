-- What the meanings of several families share.

local reals = {}

---@alias Formula fun(p: Prover, ...: Scalar): Real

---@param formula Formula
---@return Meaning meaning The formula at each position of the broadcast inputs.
function reals.pointwise(formula)
    return function(p, ...)
        return p.map(function(...) return formula(p, ...) end, ...)
    end
end

---The same, where a result that is an integer may wrap around.
---@param formula Formula
---@return Meaning
function reals.wrapping(formula)
    local exact = reals.pointwise(formula)
    return function(p, ...) return p:wrapped(exact(p, ...) --[[@as Array]]) end
end

---@type Formula
function reals.sigmoid(p, x) return p.real(1) / (p.exp(-x) + 1) end

---@type Formula
function reals.tanh(p, x) return 2 * reals.sigmoid(p, x + x) - 1 end

---@param p Prover
---@param x Array
---@param axes integer[]
---@return Array
function reals.mean(p, x, axes)
    return p.reduce(x, axes, function(group) return p.sum(group) / #group end)
end

local SWAPPED = { 0, 2, 1, 3 }

---@param p Prover
---@param x Array Rows of [batch, sequence, heads * size], or heads already.
---@param count integer
---@return Array heads [batch, heads, sequence, size]
function reals.as_heads(p, x, count)
    return #x.shape == 4 and x or p.transpose(p.reshape(x, { x.shape[1], x.shape[2], count, -1 }), SWAPPED)
end

---@param p Prover
---@param split Array
---@return Array rows
function reals.as_rows(p, split)
    return p.reshape(p.transpose(split, SWAPPED), { split.shape[1], split.shape[3], -1 })
end

return reals
