-- Slice, Split and Gather, read alike: as a choice of positions along one axis of a whole.

local graph = require "govsh.graph.queries"

local parts = {}

---@class Part
---@field whole Value
---@field axis integer From 0.
---@field first integer From 0.
---@field count integer
---@field step integer

---@class AxisCut What a Slice does to one axis, as written.
---@field axis integer From 0.
---@field start integer
---@field stop integer
---@field step integer

---@param slice Node
---@return AxisCut[]? cuts Absent unless all its parameters are constant.
function parts.cuts(slice)
    local starts, stops = graph.ints(slice, "starts"), graph.ints(slice, "ends")
    local axes, steps = graph.ints(slice, "axes"), graph.ints(slice, "steps")
    if not starts or not stops or axes == false or steps == false then return nil end
    local cuts = {}
    for i, start in ipairs(starts) do
        local axis = graph.axis(slice.inputs[1] --[[@as Value]], axes and axes[i] or i - 1)
        if not axis then return nil end
        cuts[i] = { axis = axis, start = start, stop = stops[i], step = steps and steps[i] or 1 }
    end
    return cuts
end

---@param b Builder
---@param x Value
---@param cuts AxisCut[]
---@return Value
function parts.slice(b, x, cuts)
    local starts = {}
    local stops = {}
    local axes = {}
    local steps = {}
    local has_steps = false
    for i, cut in ipairs(cuts) do
        starts[i] = cut.start
        stops[i] = cut.stop
        axes[i] = cut.axis
        steps[i] = cut.step
        has_steps = has_steps or cut.step ~= 1
    end
    return b.Slice(x, { starts = starts, ends = stops, axes = axes, steps = has_steps and steps or nil })
end

---@param b Builder
---@param x Value
---@param axis integer
---@param first integer
---@param count integer
---@return Value
function parts.take(b, x, axis, first, count)
    return parts.slice(b, x, { { axis = axis, start = first, stop = first + count, step = 1 } })
end

---@param slice Node
---@return Part?
local function of_slice(slice)
    local cuts, whole = parts.cuts(slice), slice.inputs[1] --[[@as Value]]
    local cut = cuts and #cuts == 1 and cuts[1]
    local length = cut and cut.step > 0 and graph.length(whole, cut.axis)
    if not cut or not length then return nil end
    local function clamp(index) return math.min(math.max(index < 0 and index + length or index, 0), length) end
    local first, stop = clamp(cut.start), clamp(cut.stop)
    local count = stop > first and (stop - first - 1) // cut.step + 1 or 0
    return { whole = whole, axis = cut.axis, first = first, count = count, step = count > 1 and cut.step or 1 }
end

---@param split Node
---@param port integer
---@return Part?
local function of_split(split, port)
    local whole, first = split.inputs[1] --[[@as Value]], 0
    local axis = graph.axis(whole, split.attrs.axis)
    if not axis then return nil end
    for i = 1, port do
        -- Implied: `split.outputs[i]` is absent only in a model that fails its check.
        local count = split.outputs[i] and graph.length(split.outputs[i] --[[@as Value]], axis)
        if not count then return nil end
        if i == port then return { whole = whole, axis = axis, first = first, count = count, step = 1 } end
        first = first + count
    end
end

---@param value? Value|false
---@return Part? part If it is a known range of one axis of another value.
function parts.of(value)
    local slice, split = graph.made_by(value, "Slice"), graph.made_by(value, "Split")
    return slice and of_slice(slice) or split and value and of_split(split, value.port) or nil
end

return parts
