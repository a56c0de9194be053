-- Operators that change only the shape.

local decline = require("govsh.graph.builder.forms").decline
local graph = require "govsh.graph.queries"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

---A size that turns out to be zero would be read as "copy", so only empty tensors can tell the two apart.
---@param call OpsetCall
local function forbid_zero(call)
    local x, target = table.unpack(call.node.inputs --[=[@as Value[]]=])
    if call.attrs.allowzero == 1 and not target.elements and x.shape and size.product(x.shape) == 0 then
        decline "it reshapes an empty tensor"
    end
    for axis, length in ipairs(call.attrs.allowzero == 1 and target.elements or {}) do
        if length == 0 and graph.length(x, axis - 1) ~= 0 then decline "it reshapes to a length of zero" end
    end
    call.attrs.allowzero = nil
end

local function regrouped(draw, shape)
    local target = {}
    for _, length in ipairs(shape) do
        if target[1] and draw:chance(0.4) then target[#target] = target[#target] * length
        else table.insert(target, draw:chance(0.8) and #target + 1 or 1, length) end
    end
    if draw:chance(0.2) then table.insert(target, draw:between(1, #target + 1), 1) end
    for axis, length in ipairs(target) do target[axis] = length == shape[axis] and draw:chance(0.4) and 0 or length end
    if target[1] and draw:chance(0.3) then target[draw:between(1, #target)] = -1 end
    return target
end

local function sample_squeeze(draw, shape)
    local ones = {}
    for axis, length in ipairs(shape) do ones[#ones + 1] = length == 1 and axis - 1 or nil end
    return { axes = ones[1] and draw:chance(0.8) and { draw:pick(ones) } or false }
end

---@type table<string, OperatorEntry>
return {
    Reshape = {
        changes = { [14] = { down = forbid_zero } },
        sample = function(draw, shape) return { shape = regrouped(draw, shape) } end,
        mend = mending.view,
    },
    Flatten = { sample = samples.along_axis, mend = mending.view },
    Squeeze = { sample = sample_squeeze, mend = mending.view },
    Unsqueeze = {
        sample = function(draw, shape) return { axes = { samples.axis_in(draw, #shape + 1) } } end,
        mend = mending.view,
    },
}
