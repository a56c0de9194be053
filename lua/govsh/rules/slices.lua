-- Cutting tensors apart and putting them together.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local parts = require "govsh.graph.parts"
local size = require "govsh.core.size"

local MOST_SIBLINGS, MOST_INDICES, MOST_JOINED = 64, 2048, 256
-- Gather copies one run of elements for each index, so it is quick only where those runs are long.
local SHORTEST_RUN = 16

---@param m Match
---@param b Builder
local function flatten_concat(m, b)
    local axis = graph.axis(m.outputs[1], m.axis)
    local inputs = {}
    local changed = false
    for _, input in ipairs(m.xs) do
        local inner = graph.inner(input, "Concat")
        if inner and axis and graph.axis(input, inner.attrs.axis) == axis and #inputs + #inner.inputs < MOST_JOINED then
            table.move(inner.inputs, 1, #inner.inputs, #inputs + 1, inputs)
            changed = true
        elseif graph.length(input, m.axis) == 0 then
            changed = true
        else
            inputs[#inputs + 1] = input
        end
    end
    if not changed or #inputs == 0 then return nil, "no input is empty, or a Concat along the same axis" end
    return b.Concat(inputs, { axis = m.axis })
end

---One cut that does the work of two along one axis, where neither counts from the end or runs backwards.
---@param first AxisCut
---@param second AxisCut
---@return AxisCut?
local function join_cuts(first, second)
    local FAR = 1 << 31
    for _, cut in ipairs { first, second } do
        if cut.start < 0 or cut.stop < 0 or cut.step < 1 or cut.start >= FAR or cut.step >= FAR then return nil end
    end
    local stop = second.stop >= FAR * FAR // first.step and first.stop
        or math.min(first.stop, first.start + second.stop * first.step)
    local start = first.start + second.start * first.step
    return { axis = first.axis, start = start, stop = stop, step = first.step * second.step }
end

---@param m Match
---@param b Builder
local function join_slices(m, b)
    local cuts, later = parts.cuts(m.y.producer), parts.cuts(m.root)
    if not cuts or not later then return nil, "their bounds are not constant" end
    for _, user in ipairs(m.y.users) do
        if m.y.use_count > MOST_SIBLINGS or user.op ~= "Slice" or m.y.is_output then
            return nil, "the first Slice is needed anyway"
        end
    end
    for _, cut in ipairs(later) do
        local at = #cuts + 1
        for i, earlier in ipairs(cuts) do at = earlier.axis == cut.axis and i or at end
        local joined = not cuts[at] and cut or join_cuts(cuts[at], cut)
        if not joined then return nil, "a bound counts from the end" end
        cuts[at] = joined
    end
    return parts.slice(b, m.x, cuts)
end

---@param m Match
---@param b Builder
local function slices_as_split(m, b)
    local own, by_first = parts.of(m.outputs[1]), {}
    -- Profit: with `own.first ~= 0`, the siblings are gone through once, not once for each.
    if not own or own.first ~= 0 or m.x.use_count > MOST_SIBLINGS then return nil, "it is not the first part" end
    for _, user in ipairs(m.x.users) do
        local part = user.op == "Slice" and user.graph == m.root.graph and parts.of(user.outputs[1])
        if part and part.axis == own.axis and part.step == 1 and part.count > 0 then
            by_first[part.first] = by_first[part.first] or { value = user.outputs[1], count = part.count }
        end
    end
    local olds, lengths, covered = {}, {}, 0
    while by_first[covered] do
        lengths[#olds + 1] = by_first[covered].count
        olds[#olds + 1] = by_first[covered].value
        covered = covered + by_first[covered].count
    end
    if #olds < 2 or covered ~= graph.length(m.x, own.axis) then return nil, "its siblings do not cover the axis" end
    return b.model:replace(olds, { b.Split(m.x, { split = lengths, axis = own.axis, outputs = #olds }) })
end

---The positions that a Concat takes from one whole, if all its inputs are parts of that.
---@param m Match
---@return Value? whole
---@return integer[] indices
local function joined_positions(m)
    local axis = graph.axis(m.outputs[1], m.axis)
    local whole = nil
    local indices = {}
    for _, input in ipairs(m.xs) do
        local part = parts.of(input)
        if not part or part.axis ~= axis or part.whole ~= (whole or part.whole) then return nil, {} end
        if #indices + part.count > MOST_INDICES then return nil, {} end
        whole = part.whole
        for i = 0, part.count - 1 do indices[#indices + 1] = part.first + i * part.step end
    end
    return whole, indices
end

---@param m Match
local function rejoined_whole(m)
    local axis = graph.axis(m.outputs[1], m.axis)
    local whole = nil
    local covered = 0
    local split = graph.made_by(m.xs[1], "Split")
    if split and lists.same(split.outputs, m.xs) and graph.axis(m.xs[1], split.attrs.axis) == axis and axis then
        return split.inputs[1]
    end
    for _, input in ipairs(m.xs) do
        local part = parts.of(input)
        if not part or part.axis ~= axis or part.whole ~= (whole or part.whole) then return nil end
        if part.first ~= covered or part.step ~= 1 then return nil, "the parts are out of order" end
        whole, covered = part.whole, covered + part.count
    end
    return whole and covered == graph.length(whole, m.axis) and whole or nil
end

---@param shape Size[]
---@param axis integer
local function has_long_runs(shape, axis)
    local run = size.product(shape, axis + 2)
    return math.type(run) ~= "integer" or run >= SHORTEST_RUN
end

---@param m Match
---@param b Builder
local function concat_as_gather(m, b)
    local whole, indices = joined_positions(m)
    local axis = whole and graph.axis(whole, m.axis)
    if not whole or not axis or not has_long_runs(whole.shape, axis) then return nil end
    for _, input in ipairs(m.xs) do
        if not graph.sole_user(input) then return nil, "a part is needed anyway" end
    end
    return b.Gather(whole, indices, { axis = axis })
end

---@param m Match
local function joined_input(m)
    local part, first = parts.of(m.outputs[1]), 0
    if not part or part.step ~= 1 or graph.axis(m.y, m.axis) ~= part.axis then return nil end
    for _, input in ipairs(m.xs) do
        local length = graph.length(input, part.axis)
        if not length then return nil end
        if first == part.first and length == part.count then return input end
        first = first + length
    end
    return nil, "it is not exactly one input"
end

---@param m Match
local function joined_inputs(m)
    if #m.xs ~= #m.root.outputs then return nil end
    for port, input in ipairs(m.xs) do
        -- Implied: `m.root.outputs[port]` is absent only in a model that fails its check.
        if not m.root.outputs[port] or not size.same_shape(input.shape, m.root.outputs[port].shape) then return nil end
    end
    return m.xs
end

---@param m Match
---@param b Builder
local function shuffle_as_gather(m, b)
    local shape, grouped = m.x.shape, m.t.producer.inputs[1].shape
    local axis = 0
    while m.p[axis + 1] == axis do axis = axis + 1 end
    local groups = grouped and grouped[axis + 1]
    local members = grouped and grouped[axis + 2]
    if not shape or math.type(groups) ~= "integer" or math.type(members) ~= "integer" then return nil end
    local wanted, swap = lists.copy(shape), {}
    wanted[axis + 1] = groups
    table.insert(wanted, math.min(axis + 2, #wanted + 1), members)
    for i = 1, #wanted do swap[i] = i == axis + 1 and i or i == axis + 2 and axis or i - 1 end
    -- Implied: a Reshape keeps the number of elements, so `groups * members` can differ only in an empty tensor.
    if not (lists.same(m.p, swap) and size.same_shape(grouped, wanted) and shape[axis + 1] == groups * members
            and size.same_shape(m.outputs[1].shape, shape)) then
        return nil, "it does not shuffle one axis"
    end
    if groups * members > MOST_INDICES or not has_long_runs(shape, axis) then return nil, "a Gather would be slow" end
    local indices = {}
    for i = 0, groups * members - 1 do indices[i + 1] = i % groups * members + i // groups end
    return b.Gather(m.x, indices, { axis = axis })
end

---@param m Match
---@param b Builder
local function gather_one(m, b)
    local axis = graph.axis(m.x, m.axis)
    if not axis or m.i.rank ~= 1 or not m.axes or #m.axes ~= 1
        or graph.axis(m.x, m.axes[1]) ~= axis then
        return nil, "it squeezes another axis"
    end
    return b.Gather(m.x, b:const(m.i.const:item(), m.i), { axis = axis })
end

---@param m Match
---@param b Builder
local function gather_keeping_axis(m, b)
    local axis = graph.axis(m.x, m.axis)
    if not axis or m.i.rank ~= 0 or #m.axes ~= 1 or graph.axis(m.x, m.axes[1]) ~= axis then
        return nil, "it adds another axis"
    end
    return b.Gather(m.x, b:const({ m.i.const:item() }, m.i), { axis = axis })
end

---@type Rule[]
return {
    {
        name = "flatten_concat", stage = "clean", help = "Joins nested Concats along one axis, and drops empty inputs.",
        from = "Concat<axis=axis>(xs...)", to = flatten_concat,
    },
    {
        name = "two_slices", stage = "clean", help = "Joins two Slices with constant bounds.",
        from = "y = Slice<_...>(x, first...); Slice<_...>(y, second...)", to = join_slices,
    },
    {
        name = "slices_as_split", stage = "clean", help = "Makes one Split of the Slices that cover an axis.",
        from = "Slice<_...>(x, bounds...)", to = slices_as_split,
    },
    {
        name = "concat_of_parts", stage = "clean", help = "Removes a Concat that puts a tensor back together.",
        from = "Concat<axis=axis>(xs...)", to = rejoined_whole,
    },
    {
        name = "slice_of_concat", stage = "clean",
        help = "Takes the input of a Concat in place of a Slice that finds it.",
        from = "y = Concat<axis=axis>(xs...); Slice<_...>(y, bounds...)", to = joined_input,
    },
    {
        name = "split_of_concat", stage = "clean", help = "Removes a Split that gives back the inputs of a Concat.",
        from = "y = Concat<axis=_>(xs...); parts... = Split<_...>(y, lengths?)", to = joined_inputs,
    },
    {
        name = "concat_as_gather", stage = "finish", help = "Makes one Gather of a Concat of Slices, such as a roll.",
        from = "Concat<axis=axis>(xs...)", to = concat_as_gather,
    },
    {
        name = "shuffle_as_gather", stage = "clean", help = "Makes one Gather of a channel shuffle.", exclusive = true,
        from = "t = Transpose<perm=p>(Reshape<_...>(x, grouped)); Reshape<_...>(t, shape)",
        where = function(m) return m.p end, to = shuffle_as_gather,
    },
    {
        name = "gather_then_squeeze", stage = "clean", help = "Gathers with a scalar index, which needs no Squeeze.",
        exclusive = true, from = "Squeeze<axes=axes>(Gather<axis=axis>(x, i:const))", to = gather_one,
    },
    {
        name = "gather_then_unsqueeze", stage = "clean",
        help = "Gathers with a list of one index, which keeps the axis.",
        exclusive = true, from = "Unsqueeze<axes=axes>(Gather<axis=axis>(x, i:const))", to = gather_keeping_axis,
    },
}
