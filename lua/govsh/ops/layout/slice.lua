-- Operators that cut, pad or mask a tensor.

local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"
local samples = require "govsh.ops.support.samples"

local function lower_trilu(b, attrs, x, k)
    local rows = b.Unsqueeze(b.Range(0, formulas.length(b, x, -2), 1), { 1 })
    local columns, diagonal = b.Range(0, formulas.length(b, x, -1), 1), k and rows + k or rows
    local is_outside = attrs.upper ~= 0 and b.Less(columns, diagonal) or b.Greater(columns, diagonal)
    if x.dtype == "bool" then return b.And(b.Not(is_outside), x) end
    return b.Where(is_outside, 0, x)
end

---@param call OpsetCall
local function drop_unit_steps(call)
    if call.inputs[5] and formulas.constant(call.inputs[5], "the list of steps"):uniform() == 1 then
        call.inputs[5] = nil
    end
end

---@param call OpsetCall
---@param b Builder
local function pad_all_axes(call, b)
    if not call.inputs[4] then return end
    local rank = formulas.known(call.node.inputs[1].rank, "the rank")
    local axes = formulas.constant(call.inputs[4], "the list of axes"):list()
    local places = lists.repeated(2 * rank, 2 * #axes)
    for i, axis in ipairs(axes) do
        places[axis % rank + 1] = i - 1
        places[axis % rank + rank + 1] = #axes + i - 1
    end
    local pads = b.Gather(b.Concat(call.inputs[2], b:const { 0 }, { axis = 0 }), places)
    local folded = b:fold(pads)
    call.inputs[2], call.inputs[4] = folded and b:const(folded) or pads, nil
    if folded then b.model:prune(pads) end
end

---@type Meaning
local function pad(p)
    if (p.attrs.value or 0) ~= 0 then p.give_up "the prover does not know this form of Pad" end
    return p:moved()
end

local function sample_slice(draw, shape)
    local axes, is_backward = samples.some_axes(draw, #shape), draw:chance(0.2)
    local function each(choices) return draw.list(#axes, function() return draw:pick(choices) end) end
    local low, high = each { 0, 0, 0, 1, -2 }, each { 1, 2, -1, 9, 9 }
    if is_backward then
        return { axes = axes, starts = high, ends = each { 0, -9, -9 }, steps = each { -1, -1, -2 } }
    end
    return { axes = axes, starts = low, ends = high, steps = each { 1, 1, 1, 2 } }
end

local function sample_pad(draw, shape)
    local spared, most = #shape > 2 and draw:chance(0.8) and 2 or 0, draw:pick { 0, 1, 1, 1 }
    local least = draw:chance(0.15) and -1 or 0
    local pads = draw.list(2 * #shape, function(index)
        return (index - 1) % #shape < spared and 0 or draw:between(least, most)
    end)
    local mode = draw:pick { "constant", "constant", "edge", "reflect" }
    return { pads = pads, mode = mode, constant_value = samples.data(), axes = false }
end

---@type table<string, OperatorEntry>
return {
    Slice = { changes = { [10] = { down = drop_unit_steps } }, sample = sample_slice },
    Pad = { changes = { [18] = { down = pad_all_axes } }, meaning = pad, sample = sample_pad },
    Trilu = {
        into = "Range and Where", lower = lower_trilu, sample_input = samples.of_rank(2, 3),
        sample = function(draw) return { upper = draw:between(0, 1), k = draw:between(-2, 2) } end,
    },
}
