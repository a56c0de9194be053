-- Operators that change only the shape.

local changes = require "govsh.ops.support.changes"
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"

---Before opset 14 a zero in the target means "as the input".
---@param call OpsetCall
---@param b Builder
local function without_allowzero(call, b)
    local allows, x, target = call.attrs.allowzero == 1, table.unpack(call.inputs)
    call.attrs.allowzero = nil
    local sizes = target.elements
    local doubtful = allows and formulas.doubtful_zeros(x, target)
    if not allows or doubtful and #doubtful == 0 then return end
    if doubtful and #doubtful == 1 then
        sizes[doubtful[1]] = -1
        if not lists.filter(sizes, function(length) return not math.type(length) or length == 0 end)[1] then
            call.inputs[2] = b:const(sizes)
            return
        end
    end
    call.results = { changes.reshape_exactly(b, x, target) }
end

---@param x Value
---@param groups integer[][]
---@return integer[]? target A constant one that holds for all sizes, empty ones too.
local function constant_target(x, groups)
    local target, open, copies = {}, 0, 0
    for place, axes in ipairs(groups) do
        local length = 1 ---@type integer?
        for _, axis in ipairs(axes) do length = length and graph.length(x, axis) and length * graph.length(x, axis) end
        if length and length > 0 then
            target[place] = length
        elseif #axes == 1 and axes[1] == place - 1 then
            target[place], copies = 0, copies + 1
        else
            target[place], open = -1, open + 1
        end
    end
    return (open == 0 or open == 1 and copies == 0) and target or nil
end

---@param b Builder
---@param x Value
---@param groups integer[][] For each axis of the result, the axes of x that it spans.
---@return Value
local function reshaped(b, x, groups)
    local target = constant_target(x, groups)
    if target then return b.Reshape(x, b:const(target, "int64", { #target })) end
    local shape, sizes = b.Shape(x), {}
    for place, axes in ipairs(groups) do
        sizes[place] = axes[1] and b.Gather(shape, { axes[1] }) or b:const { 1 }
        for index = 2, #axes do sizes[place] = sizes[place] * b.Gather(shape, { axes[index] }) end
    end
    return formulas.reshape_exactly(b, x, b.Concat(sizes, { axis = 0 }))
end

---@param axes Value|integer[]
---@return integer[]
local function listed(axes)
    return type(axes) == "table" and axes or formulas.constant(axes --[[@as Value]], "the list of axes"):list()
end

---@param axes integer[]
---@param rank integer
---@return table<integer, true> chosen Counted from the front.
local function axis_set(axes, rank)
    local chosen = {}
    for _, axis in ipairs(axes) do chosen[axis % rank] = true end
    return chosen
end

local function lower_flatten(b, attrs, x)
    local rank = formulas.known(x.rank, "the rank")
    local axis = attrs.axis < 0 and attrs.axis + rank or attrs.axis
    return reshaped(b, x, { lists.range(0, axis), lists.range(axis, rank) })
end

local function lower_squeeze(b, _, x, axes)
    local rank, groups = formulas.known(x.rank, "the rank"), {}
    local dropped = axes and axis_set(listed(axes), rank) or {}
    if axes and not next(dropped) then return nil, "runtimes differ on an empty list of axes" end
    for axis = 0, rank - 1 do
        local is_dropped = dropped[axis] or not axes and formulas.known(graph.length(x, axis), "a size") == 1
        if not is_dropped then table.insert(groups, { axis }) end
    end
    return reshaped(b, x, groups)
end

local function lower_unsqueeze(b, _, x, axes)
    axes = listed(axes)
    local rank, groups, source = formulas.known(x.rank, "the rank") + #axes, {}, 0
    local added = axis_set(axes, rank)
    for axis = 0, rank - 1 do
        groups[axis + 1] = added[axis] and {} or { source }
        source = source + #groups[axis + 1]
    end
    return reshaped(b, x, groups)
end

local function regrouped(rng, shape)
    local target = {}
    for _, length in ipairs(shape) do
        if target[1] and rng:chance(0.4) then target[#target] = target[#target] * length
        else table.insert(target, rng:chance(0.8) and #target + 1 or 1, length) end
    end
    if rng:chance(0.2) then table.insert(target, rng:between(1, #target + 1), 1) end
    for axis, length in ipairs(target) do target[axis] = length == shape[axis] and rng:chance(0.4) and 0 or length end
    if target[1] and rng:chance(0.3) then target[rng:between(1, #target)] = -1 end
    return target
end

---Only an empty tensor shows what `allowzero` does.
local function sample_reshape(rng, shape, given)
    if lists.position(shape, 0) and given.allowzero ~= 0 then return { shape = { 2, 0 }, allowzero = 1 } end
    return { shape = regrouped(rng, shape) }
end

local function sample_squeeze(rng, shape)
    local ones = {}
    for axis, length in ipairs(shape) do ones[#ones + 1] = length == 1 and axis - 1 or nil end
    return { axes = ones[1] and rng:chance(0.8) and { rng:pick(ones) } or false }
end

---@type table<string, OperatorEntry>
return {
    Reshape = {
        changes = { [14] = { down = without_allowzero } },
        sample = sample_reshape,
        mend = mending.view,
    },
    Flatten = { into = "Reshape", lower = lower_flatten, sample = samples.along_axis, mend = mending.view },
    Squeeze = {
        into = "Reshape", lower = lower_squeeze, drops_ones = true, sample = sample_squeeze, mend = mending.view,
    },
    Unsqueeze = {
        axes_of_result = true,
        into = "Reshape", lower = lower_unsqueeze,
        sample = function(rng, shape) return { axes = { samples.axis_in(rng, #shape + 1) } } end,
        mend = mending.view,
    },
}
