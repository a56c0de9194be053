-- The mask of an Attention, made from what the graph adds to its scores or puts in their place.

local folded = require "govsh.rules.support.folded"
local graph = require "govsh.graph.queries"
local range = require "govsh.core.range"
local size = require "govsh.core.size"
local statistics = require "govsh.core.statistics"

local masks = {}

---@class MaskTerm
---@field node Node An Add, a Sub or a Where.
---@field port integer Where it reads the scores.
---@field scale number What its result is multiplied by afterwards.

-- A float this far below zero swallows any score that is added to it.
local SWALLOWING = -1e30
local MOST_SOURCES = 64

---@param value Value
---@return number factor What takes the lowest float of its type to the next one up.
local function step_up(value)
    return 1 - 2.0 ^ -graph.traits(value).precision
end

---onnxruntime takes the lowest float for minus infinity, and gives zeros for a row of them where the graph gives the
---mean of the values. The next float up masks just as well.
---@param b Builder
---@param constant Value
---@return Value
local function above_lowest(b, constant)
    local traits = graph.traits(constant) --[[@as DTypeTraits]]
    if not constant.is_constant or constant.const:uniform() ~= traits.lowest then return constant end
    return b:const(traits.lowest * step_up(constant), constant, constant.shape)
end

---Whether the lowest float may reach a mask, from a constant or from the caller.
---@param mask Value
local function may_hold_lowest(mask)
    local sources = { mask }
    local seen = {}
    local lowest = graph.traits(mask).lowest
    for index, value in ipairs(sources) do
        local node = value.producer
        if value.is_constant then
            if (statistics.of(value.const).min or 0) <= lowest then return true end
        elseif not node or node.domain ~= "" or node.subgraphs[1] or index > MOST_SOURCES then
            return true
        elseif node.op == "ConstantOfShape" then
            if node.attrs.value and node.attrs.value:item() == lowest then return true end
        elseif node.op ~= "MatMul" then
            for _, input in ipairs(node.inputs) do
                -- Profit: `seen[input]` keeps the list short.
                if input and not seen[input] and graph.is_float(input) then
                    sources[#sources + 1] = input
                    seen[input] = true
                end
            end
        end
    end
    return false
end

---@param b Builder
---@param addend Value
---@return Value
local function as_addend(b, addend)
    local node = graph.made_by(addend, "Where") or graph.made_by(addend, "Mul")
    local inputs, changed = {}, false
    for port, input in ipairs(node and node.inputs or {}) do
        inputs[port] = input and above_lowest(b, input) or input
        changed = changed or inputs[port] ~= input
    end
    local mask = node and changed and b:copy(node, { inputs = inputs }) or addend
    -- All that was equally low must stay so, or a row that is masked throughout would favour some positions.
    return may_hold_lowest(mask) and addend * step_up(addend) or mask
end

---@param b Builder
---@param term MaskTerm
---@return Value?
local function addend_of(b, term)
    local inputs = term.node.inputs --[=[@as Value[]]=]
    if term.node.op == "Add" then return as_addend(b, inputs[3 - term.port]) end
    if term.node.op == "Sub" then return inputs[2] * -step_up(inputs[2]) end
    local fill = inputs[5 - term.port]
    if (graph.scalar(fill) or 0) > SWALLOWING then return nil end
    local zero, low = b:const(0, fill), above_lowest(b, fill)
    return term.port == 2 and b.Where(inputs[1], zero, low) or b.Where(inputs[1], low, zero)
end

---A bias such as ALiBi grows with the sequence, until float16 has no fraction left for it. Runtimes keep it wider from
---node to node, but an Attention takes it rounded.
---@param addend Value
local function grows_past_float16(addend)
    local sources, seen = { addend.dtype == "float16" and addend or nil }, {}
    for _, value in ipairs(sources) do
        local node = value.dtype ~= "bool" and value.producer
        local traits = node and node.traits or {}
        if traits.arithmetic and not traits.elementwise then return true end
        for port, input in ipairs(node and (traits.elementwise or traits.moves_elements) and node.inputs or {}) do
            if input and node and node.roles[port] == "data" and not seen[input] then
                sources[#sources + 1] = input
                seen[input] = true
            end
        end
    end
    return false
end

---@param shape Size[] Of the scores.
---@param addend Value
---@param rows Size Of the values.
---@return boolean
local function keeps_shape(shape, addend, rows)
    local allowed = table.move(shape, 1, #shape, 1, {})
    -- The product with the values runs only if the sum is as wide as they are long.
    -- Implied: a scalar, which fails `> 0`, fits any shape.
    if (addend.rank or 0) > 0 and size.equal(shape[#shape], rows) then allowed[#shape] = addend.shape[addend.rank] end
    return graph.covers(allowed, addend)
end

---@param b Builder
---@param scores Scores
---@param shape Size[] Of the scores.
---@param rows Size Of the values.
---@return Value? mask Absent if there are no terms.
---@return string? reason Why they are no mask.
function masks.sum(b, scores, shape, rows)
    local sum
    for _, term in ipairs(scores.terms) do
        local addend = addend_of(b, term)
        if not addend then return nil, "a Where puts something else than minus infinity in place of scores" end
        if grows_past_float16(addend) then return nil, "a bias that counts positions would be rounded to float16" end
        if term.scale <= 0 and term.node.op == "Where" then return nil, "a negative factor follows a Where" end
        if scores.heads and term.node.outputs[1].rank == 3 and addend.rank == 3 and addend.shape[1] ~= 1 then
            addend = folded.unfold(b, addend, scores.heads)
        end
        if not addend or not keeps_shape(shape, addend, rows) then return nil, "a mask may widen the scores" end
        addend = term.scale ~= 1 and addend * term.scale or addend
        sum = sum and sum + addend or addend
    end
    return sum
end

---@param b Builder
---@param heads Value
local function sequence_length(b, heads)
    return b.Shape(heads, { start = -2, ["end"] = -1 })
end

---Runtimes broadcast a mask over batch and heads only, and a later opset pads a short row in place of repeating it.
---@param b Builder
---@param mask Value
---@param q Value
---@param k Value
---@return Value
function masks.widen(b, mask, q, k)
    local shape = mask.shape --[=[@as Size[]]=]
    local has_rows = #shape >= 2 and size.equal(shape[#shape - 1], q.shape[q.rank - 1])
    local has_columns = #shape >= 1 and size.equal(shape[#shape], k.shape[k.rank - 1])
    if not has_rows or not has_columns then
        local one = b:const { 1 }
        mask = b.Expand(mask, b.Concat(has_rows and one or sequence_length(b, q),
            has_columns and one or sequence_length(b, k), { axis = 0 }))
    end
    return q.rank == 3 and mask.rank == 3 and b.Unsqueeze(mask, { 1 }) or mask
end

---Softmax gives NaN for a row that is all hidden, or has plus infinity or NaN, and a NaN filter clears all three.
---Attention clears the first kind only. So where the mask's range allows a row on which they differ, it is filled with
---what makes Attention give the same as the graph.
---@param b Builder
---@param mask Value
---@param is_filtered boolean
---@return Value
function masks.with_odd_rows_filled(b, mask, is_filtered)
    local found = range.new(b.model):of(mask)
    local may_differ = is_filtered and (found.nan or found.plus_infinity) or not is_filtered and found.minus_infinity
    if not may_differ then return mask end
    local rows = mask.rank == 0 and b.Unsqueeze(mask, { 0 }) or mask
    return b.Where(b.IsNaN(b.Softmax(rows, { axis = -1 })), is_filtered and -math.huge or 0 / 0, rows)
end

return masks
