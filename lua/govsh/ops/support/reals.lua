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
    return p.reduce(x, axes, p.average)
end

---@param p Prover
---@param bytes Array
---@param first integer How many bytes come before the row.
---@param place integer In the row, from 0. The earliest level of a byte is in its lowest bits.
---@param bits integer
---@return Scalar level
function reals.level(p, bytes, first, place, bits)
    local per_byte, span = 8 // bits, 1 << bits
    local rest = bytes[first + place // per_byte + 1]
    for _ = 1, place % per_byte do rest = p.floor(rest / span) end
    return place % per_byte == per_byte - 1 and rest or rest - p.floor(rest / span) * span
end

---@param p Prover
---@param y Array [rows, classes]
---@param labels integer[]
---@return Array winners For each row, the label of the first of its largest scores.
function reals.winners(p, y, labels)
    local best = p.reduce(y, { 1 }, function(row)
        local label, most = p.real(labels[1]), row[1]
        for at = 2, #row do
            label = p.choose(p.less(most, row[at]), labels[at], label)
            most = p.max { most, row[at] }
        end
        return label
    end)
    return p.reshape(best, { #best })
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
