-- Operators that cut, pad or mask a tensor.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local parts = require "govsh.graph.parts"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

local function lower_trilu(b, attrs, x, k)
    local rows = b.Unsqueeze(b.Range(0, formulas.length(b, x, -2), 1), { 1 })
    local columns = b.Range(0, formulas.length(b, x, -1), 1)
    local diagonal = k and rows + k or rows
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
    call.inputs[2] = formulas.folded(b, pads)
    call.inputs[4] = nil
end

---Wrapping around reads each padded axis at positions that are taken modulo its length.
---@param call OpsetCall
---@param b Builder
local function wrap_by_gather(call, b)
    if call.attrs.mode ~= "wrap" then return end
    local y = call.inputs[1]
    local pads = formulas.constant(call.inputs[2], "the list of pads"):list()
    local axes = call.inputs[4] and formulas.constant(call.inputs[4], "the list of axes"):list() or {}
    for i = 1, #pads // 2 do
        local axis = axes[i] or i - 1
        local before = pads[i]
        local after = pads[i + #pads // 2]
        if before < 0 or after < 0 then decline "it wraps around what it crops" end
        if before + after > 0 then
            local length = formulas.length(b, y, axis)
            local positions = b:has "Range" and b.Range(-before, length + after, 1)
                or formulas.positions(b, length + (before + after)) - before
            y = b.Gather(y, formulas.folded(b, b.Mod(positions, length)), { axis = axis })
        end
    end
    call.results = { y == call.inputs[1] and b.Identity(y) or y }
end

---@param b Builder
---@param x Value
---@param axis integer
---@param amounts integer[] Before and after.
---@param filling Value
---@return Value
local function between_borders(b, x, axis, amounts, filling)
    local function border(amount)
        if amount == 0 then return nil end
        local lengths = {}
        for i = 1, x.rank do lengths[i] = i == axis + 1 and amount or formulas.length(b, x, i - 1) end
        return b.Expand(filling, formulas.folded(b, formulas.shape_of(b, lengths)))
    end
    return b.Concat(lists.joined({ border(amounts[1]) }, { x }, { border(amounts[2]) }), { axis = axis })
end

---The positions along the axis are padded in the tensor's place, as doubles, which every Pad takes.
---@param b Builder
---@param x Value
---@param axis integer
---@param amounts integer[] Before and after.
---@param mode string
---@return Value
local function at_padded_positions(b, x, axis, amounts, mode)
    local positions = b.Cast(formulas.positions(b, formulas.length(b, x, axis)), { to = "double" })
    local padded = b.Cast(b.Pad(positions, amounts, { mode = mode }), { to = "int64" })
    return b.Gather(x, formulas.folded(b, padded), { axis = axis })
end

---@param b Builder
---@param x Value
---@param pads integer[]
---@return Value cropped Without what the negative pads take off.
local function cropped(b, x, pads)
    local cuts, rank = {}, #pads // 2
    for i = 1, rank do
        local start, stop = math.max(-pads[i], 0), pads[i + rank] < 0 and pads[i + rank] or math.maxinteger
        if start > 0 or stop < 0 then table.insert(cuts, { axis = i - 1, start = start, stop = stop, step = 1 }) end
    end
    return cuts[1] and parts.slice(b, x, cuts) or x
end

---@param call OpsetCall
---@param b Builder
local function pad_by_moves(call, b)
    local x, mode = call.inputs[1], call.attrs.mode or "constant"
    local pads = formulas.constant(call.inputs[2], "the list of pads"):list()
    local rank, y = formulas.known(x.rank, "the rank"), cropped(b, x, pads)
    local zero = x.dtype == "string" and "" or x.dtype ~= "bool" and 0
    for axis = 0, rank - 1 do
        local amounts = { math.max(pads[axis + 1], 0), math.max(pads[axis + 1 + rank], 0) }
        if amounts[1] + amounts[2] > 0 then
            y = mode == "constant" and between_borders(b, y, axis, amounts, call.inputs[3] or b:const(zero, x.dtype))
                or at_padded_positions(b, y, axis, amounts, mode)
        end
    end
    call.results = { y == x and b.Identity(x) or y }
end

---@param call OpsetCall
---@param b Builder
local function pad_only_numbers(call, b)
    local dtype = call.inputs[1].dtype
    if dtype == "bool" or dtype == "string" then pad_by_moves(call, b) end
end

---Before opset 11 it pads only floats, and with an attribute, which holds no more than a float.
---@param call OpsetCall
---@param b Builder
local function pad_only_floats(call, b)
    local x, filling = call.inputs[1], call.inputs[3] and call.inputs[3].const
    local lost = filling and x.dtype == "double" and filling.count == 1 and filling:item() - filling:cast "float":item()
    if graph.is_integer(x) or lost and math.abs(lost) > 0 then pad_by_moves(call, b) end
end

---@param call OpsetCall
local function rename_paddings(call)
    call.attrs.pads = call.attrs.paddings or call.attrs.pads
    call.attrs.paddings = nil
end

---@type Meaning
local function pad(p)
    if (p.attrs.value or 0) ~= 0 then p.give_up "the prover does not know this form of Pad" end
    return p:moved()
end

local function sample_slice(rng, shape)
    local axes, is_backward = samples.some_axes(rng, #shape), rng:chance(0.2)
    local function each(choices) return rng.list(#axes, function() return rng:pick(choices) end) end
    local low, high = each { 0, 0, 0, 1, -2 }, each { 1, 2, -1, 9, 9 }
    if is_backward then
        return { axes = axes, starts = high, ends = each { 0, -9, -9 }, steps = each { -1, -1, -2 } }
    end
    return { axes = axes, starts = low, ends = high, steps = each { 1, 1, 1, 2 } }
end

local function sample_pad(rng, shape)
    local spared = #shape > 2 and rng:chance(0.8) and 2 or 0
    local most = rng:pick { 0, 1, 1, 1 }
    local least = rng:chance(0.15) and -1 or 0
    local pads = rng.list(2 * #shape, function(index)
        return (index - 1) % #shape < spared and 0 or rng:between(least, most)
    end)
    local mode = rng:pick { "constant", "constant", "edge", "reflect" }
    return { pads = pads, mode = mode, constant_value = samples.data(), axes = false }
end

---@class SlicedAxis
---@field axis integer From 1.
---@field start Size
---@field stop Size
---@field step Size

---@param node Node
---@return SlicedAxis[]
local function cuts_of(node)
    local function list(attribute, port)
        if node.inputs[port] then return node.inputs[port].elements or {} end
        return node.attrs[attribute]
    end
    local starts = list("starts", 2)
    local stops = list("ends", 3)
    local steps = list("steps", 5)
    local cuts = {}
    for lane, axis in ipairs(mending.counted(node.inputs[1], list("axes", 4) or lists.range(0, #starts))) do
        cuts[lane] = { axis = axis, start = starts[lane] or "?", stop = stops[lane] or "?" }
        cuts[lane].step = steps and (steps[lane] or "?") or 1
    end
    return cuts
end

---@param job Mending
---@param node Node
---@param cut SlicedAxis
---@param old Size
local function refuse_inner_bounds(job, node, cut, old)
    for _, bound in ipairs(lists.filter({ cut.start, cut.stop }, math.type) --[=[@as integer[]]=]) do
        if size.at_most(math.abs(math.max(bound, -math.maxinteger)), old) then
            mending.refuse_inner_position(job, node, bound, old)
        end
    end
end

---@type Mend
local function mend_slice(job, node)
    local cuts = cuts_of(node)
    local picked = {}
    local old = select(2, job:freed(node.inputs[1]))
    for _, cut in ipairs(cuts) do
        local is_whole = cut.start == 0 and cut.step == 1 and size.at_most(old[cut.axis], job:old(cut.stop))
        picked[#picked + 1] = not is_whole and cut.axis or nil
    end
    job:across(node, 1, picked)
    local freed = job:freed(node.inputs[1])
    local stops = {}
    local changed = false
    for lane, cut in ipairs(cuts) do
        local ends_there = cut.stop == old[cut.axis] and cut.step ~= -1
        local holds_batch = job.batch and math.type(cut.stop) and cut.stop < 0x7fffffff
        if freed[cut.axis] and (ends_there or holds_batch) then
            cut.stop = math.maxinteger
            changed = true
        end
        if freed[cut.axis] and not job.batch then refuse_inner_bounds(job, node, cut, old[cut.axis]) end
        stops[lane] = cut.stop
    end
    if changed then job:set_list(node, "ends", 3, stops) end
end

---@type Mend
local function mend_pad(job, node)
    job:across(node, 1, job:resized_axes(node))
    local freed, old = job:freed(node.inputs[1])
    if job.batch or not next(freed) or job:is_computed(node.inputs[2]) then return end
    local lengths = job --[[@as LengthMending]]
    local pads = node.inputs[2] and node.inputs[2].elements or node.attrs.pads
    local axes = graph.ints(node, "axes") or lists.range(0, #old)
    local user = graph.sole_user(node.outputs[1])
    local strides = user and user.attrs.strides or {}
    local is_uneven = not pads and not lengths.reads_size
    for lane, axis in ipairs(pads and mending.counted(node.inputs[1], axes) or {}) do
        local before, after = pads[lane], pads[lane + #axes]
        is_uneven = is_uneven or before ~= after or not math.type(after)
        if freed[axis] and size.less(before, after) and (strides[axis - 2] or 1) == 1 then
            job:refuse(node, "pads the end by an amount that may hold only for a size of %s", old[axis])
        end
    end
    mending.note_strides(lengths, node, strides, is_uneven)
end

---@type Mend
local function mend_trilu(job, node)
    job:across(node, 1, mending.counted(node.inputs[1], { -2, -1 }))
end

---@type table<string, OperatorEntry>
return {
    Slice = { changes = { [10] = { down = drop_unit_steps } }, sample = sample_slice, mend = mend_slice },
    Pad = {
        changes = {
            [2] = { up = rename_paddings }, [11] = { down = pad_only_floats }, [13] = { down = pad_only_numbers },
            [18] = { down = pad_all_axes }, [19] = { down = wrap_by_gather },
        },
        meaning = pad, sample = sample_pad, mend = mend_pad,
        on_codes = function(node) return (node.attrs.mode ~= "constant" or node.inputs[3]) and "same" end,
        -- onnx's shape inference reads the axes only as int64.
        fixed_port = 4,
    },
    Trilu = {
        into = "Range and Where", lower = lower_trilu, sample_input = samples.of_rank(2, 3),
        sample = function(rng) return { upper = rng:between(0, 1), k = rng:between(-2, 2) } end,
        mend = mend_trilu,
    },
}
