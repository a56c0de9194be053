-- Convolutions.

local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local ops = require "govsh.core.ops"
local samples = require "govsh.ops.support.samples"
local tensor = require "govsh.core.tensor"

---Which position of the image meets each tap of the kernel at each result, from 1, or 0 in the padding. The interpreter
---tells, by convolving the positions' numbers with a kernel for each tap.
local function meetings(p, op, image, kernel)
    local taps = p.count(kernel)
    local numbers = {}
    local picks = {}
    local geometry = {}
    for index = 1, p.count(image) do numbers[index] = index end
    for index = 0, taps * taps - 1 do picks[index + 1] = index % (taps + 1) == 0 and 1 or 0 end
    for name in ("auto_pad dilations pads strides output_padding output_shape"):gmatch "%S+" do
        geometry[name] = p.attrs[name]
    end
    local weight = tensor.new(picks, "double",
        lists.joined(op == "Conv" and { taps, 1 } or { 1, taps }, kernel))
    local met = ops.apply(op, { tensor.new(numbers, "double", lists.joined({ 1, 1 }, image)), weight },
        { attrs = geometry })
    return met:cast "int64":list(), lists.part(met.shape, 3)
end

local function convolution(op)
    return function(p, x, w, bias)
        local met, spatial = meetings(p, op, lists.part(x.shape, 3), lists.part(w.shape, 3))
        local groups = p.attrs.group
        local area = p.count(lists.part(x.shape, 3))
        local places = p.count(spatial)
        local reads = x.shape[2] // groups
        local makes = op == "Conv" and w.shape[1] // groups or w.shape[2]
        local taps, channels = p.count(lists.part(w.shape, 3)), makes * groups
        return p.array(lists.joined({ x.shape[1], channels }, spatial), function(index)
            local place, plane = (index - 1) % places, (index - 1) // places
            local sample, channel = plane // channels, plane % channels
            local addends = { bias and bias[channel + 1] or nil }
            for own = 0, reads - 1 do
                local source = channel // makes * reads + own
                local filter = op == "Conv" and channel * reads + own or source * makes + channel % makes
                for tap = 1, taps do
                    local at = met[(tap - 1) * places + place + 1]
                    addends[#addends + 1] = at > 0
                        and x[(sample * x.shape[2] + source) * area + at] * w[filter * taps + tap]
                        or nil
                end
            end
            return p.sum(addends)
        end)
    end
end

local function sample(is_transposed)
    return function(rng, shape, given)
        local plan = samples.window(rng, shape, given)
        local channels = shape[2] or 1
        local each = rng:between(1, 2)
        plan.group = given.group or rng:pick { 1, 1, channels }
        local first, second = each * plan.group, channels // plan.group
        if is_transposed then first, second = channels, each end
        if is_transposed and plan.strides and plan.auto_pad == "NOTSET" and rng:chance(0.5) then
            plan.output_padding = rng.list(#plan.strides, function(axis) return plan.strides[axis] - 1 end)
        end
        plan.W = samples.data(first, second, table.unpack(plan.kernel_shape))
        plan.B = samples.data(each * plan.group)
        return plan
    end
end

---@type table<string, OperatorEntry>
return {
    Conv = {
        meaning = convolution "Conv", sample = sample(false), sample_input = samples.image,
        mend = mending.windows,
        layer = function(node) return { kind = "convolution", weight = 2, groups = node.attrs.group } end,
    },
    ConvTranspose = {
        meaning = convolution "ConvTranspose", sample = sample(true), sample_input = samples.image,
        mend = mending.images,
    },
}
