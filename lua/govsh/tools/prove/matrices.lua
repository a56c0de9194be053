-- Sums and products of matrices, multiplied out. Two sides with the same words are equal in every ring, at every length
-- and with any batch axes.

local generic = require "govsh.tools.prove.generic"
local pattern = require "govsh.pattern"

local need = generic.need

local MOST_WORDS = 1024

---@class MatrixSum
---@field rows any A length: a number, a size variable's name, or a table for one that has no name.
---@field columns any
---@field side? "left"|"right"|"either"|"neither" Of a vector: on which side of a matrix it can stand as a row or a
---column. A product with a vector is one too, and can go on only if it has no batch axes.
---@field is_batched? boolean It may have more than two axes.
---@field words table<string, integer> The coefficient of each product of variables, also where it has cancelled.

local function length_of(dim)
    need(dim and not dim.many)
    return dim.size or dim.variable ~= "_" and dim.variable or dim
end

local function representative(lengths, length)
    while lengths[length] do length = lengths[length] end
    return length
end

---On the left a product shows that two lengths are equal, since the model runs. Anywhere else that must be known.
local function meet(lengths, a, b, is_given)
    a, b = representative(lengths, a), representative(lengths, b)
    if a == b then return end
    need(is_given)
    lengths[a] = b
end

local function product(a, b)
    local words, count = {}, 0
    for first, m in pairs(a.words) do
        for second, n in pairs(b.words) do
            count = count + 1
            need(count < MOST_WORDS)
            words[first .. " " .. second] = (words[first .. " " .. second] or 0) + m * n
        end
    end
    local is_batched = a.is_batched or b.is_batched
    local side = a.side and "left" or b.side and "right" or nil
    need(not (a.side and b.side) and a.side ~= "right" and b.side ~= "left" and (a.side or b.side) ~= "neither")
    return { rows = a.rows, columns = b.columns, words = words, is_batched = is_batched,
        side = side and is_batched and "neither" or side }
end

---@param stage "learn"|"check" While lengths are learnt from the left side's products, a sum may still broadcast.
---@return MatrixSum
local function expanded(term, equation, lengths, stage)
    if term.name then
        local dims = need(need(equation.declared[term.name]).dims)
        return { rows = length_of(dims[math.max(#dims - 1, 1)]), columns = length_of(dims[#dims]),
            words = { [term.name] = 1 }, side = #dims == 1 and "either" or nil, is_batched = #dims > 2 }
    end
    local op = need(term.inputs and #term.inputs == 2 and term.ops[1])
    local a, b = expanded(term.inputs[1], equation, lengths, stage), expanded(term.inputs[2], equation, lengths, stage)
    if op == "MatMul" then
        meet(lengths, a.columns, b.rows, stage == "learn")
        return product(a, b)
    end
    local sign = need(op == "Add" and 1 or op == "Sub" and -1)
    need(not a.side and not b.side)
    a.is_batched = a.is_batched or b.is_batched
    for _, axis in ipairs { "rows", "columns" } do
        if stage == "check" then meet(lengths, a[axis], b[axis], false) end
        -- Either may be the 1 that is broadcast, so a product with the sum shows nothing of them.
        if representative(lengths, a[axis]) ~= representative(lengths, b[axis]) then a[axis] = {} end
    end
    for word, count in pairs(b.words) do a.words[word] = (a.words[word] or 0) + sign * count end
    return a
end

---Gives up unless the two sides are the same sum.
---@param equation Equation
return function(equation)
    local lengths, used = {}, {}
    generic.leaves(equation)
    -- Then the right side exists in each type and at each opset at which the left does.
    pattern.walk(equation.left, function(term) used[term.ops and term.ops[1] or ""] = true end)
    generic.each_operator(equation, function(term) need(used[term.ops[1]]) end)
    expanded(equation.left, equation, lengths, "learn")
    local left = expanded(equation.left, equation, lengths, "check")
    local right = expanded(equation.right, equation, lengths, "check")
    for word, count in pairs(left.words) do need(right.words[word] == count) end
    for word in pairs(right.words) do need(left.words[word]) end
end
