-- Operators that change only the shape.

local formulas = require "govsh.graph.formulas"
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
    call.results = { formulas.reshape_exactly(b, x, target) }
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

local function sample_squeeze(rng, shape)
    local ones = {}
    for axis, length in ipairs(shape) do ones[#ones + 1] = length == 1 and axis - 1 or nil end
    return { axes = ones[1] and rng:chance(0.8) and { rng:pick(ones) } or false }
end

---@type table<string, OperatorEntry>
return {
    Reshape = {
        changes = { [14] = { down = without_allowzero } },
        sample = function(rng, shape) return { shape = regrouped(rng, shape) } end,
        mend = mending.view,
    },
    Flatten = { sample = samples.along_axis, mend = mending.view },
    Squeeze = { sample = sample_squeeze, mend = mending.view },
    Unsqueeze = {
        sample = function(rng, shape) return { axes = { samples.axis_in(rng, #shape + 1) } } end,
        mend = mending.view,
    },
}
