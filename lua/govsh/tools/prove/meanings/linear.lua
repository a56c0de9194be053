-- What products, convolutions and pools mean.

local array = require "govsh.tools.prove.array"
local ops = require "govsh.core.ops"
local S = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"
local undecided = require "govsh.tools.prove.undecided"

---@type table<string, Meaning>
local meanings = {}

local function part(list, first, last) return table.move(list, first, last or #list, 1, {}) end

local function appended(list, ...) return table.move({ ... }, 1, select("#", ...), #list + 1, list) end

function meanings.MatMul(call, a, b)
    local left = #a.shape == 1 and { 1, #a, 1 } or appended(part(a.shape, 1), 1)
    local right = #b.shape == 1 and { #b, 1 } or part(b.shape, 1)
    table.insert(right, #right - 1, 1)
    local sums = array.reduce(array.reshape(a, left) * array.reshape(b, right), { -2 }, S.sum)
    local shape = part(sums.shape, 1, #sums.shape - 3)
    shape[#shape + 1] = #a.shape > 1 and left[#left - 2] or nil
    shape[#shape + 1] = #b.shape > 1 and right[#right] or nil
    return call:wrapped(array.reshape(sums, shape))
end

function meanings.Gemm(call, a, b, c)
    local attrs = call.attrs
    if call.traits.kind ~= "float" and (attrs.alpha % 1 ~= 0 or attrs.beta % 1 ~= 0) then
        undecided.raise "ONNX does not say how a Gemm of integers rounds"
    end
    local function operand(matrix, flag) return flag ~= 0 and array.transpose(matrix, { 1, 0 }) or matrix end
    local product = meanings.MatMul(call, operand(a, attrs.transA), operand(b, attrs.transB)) * attrs.alpha
    return call:wrapped(c and product + c * attrs.beta or product)
end

---Each axis of an ellipsis is labelled by its distance from the ellipsis's end.
local function labels_of(term, rank)
    local labels, before, after = {}, term:match "^(%a*)%.*(%a*)$"
    for letter in before:gmatch "." do labels[#labels + 1] = letter end
    for back = rank - #before - #after, 1, -1 do labels[#labels + 1] = back end
    for letter in after:gmatch "." do labels[#labels + 1] = letter end
    return labels
end

local function implied_result(written)
    local once = {}
    for letter in written:gmatch "%a" do
        once[#once + 1] = select(2, written:gsub(letter, "")) == 1 and letter or nil
    end
    table.sort(once, function(a, b) return a:byte() < b:byte() end)
    return "..." .. table.concat(once)
end

---A view of the operand with an axis for each label, where a repeated label gives a diagonal.
local function over_labels(x, labels, axis_of, rank)
    local shape, strides, own = {}, {}, array.strides(x.shape)
    for axis = 1, rank do shape[axis], strides[axis] = 1, 0 end
    for at, label in ipairs(labels) do
        shape[axis_of[label]], strides[axis_of[label]] = x.shape[at], strides[axis_of[label]] + own[at]
    end
    local offsets = array.offsets(shape, strides)
    return array.new(shape, function(index) return x[offsets[index] + 1] end)
end

function meanings.Einsum(call, ...)
    local written, arrow, result = call.attrs.equation:gsub("%s", ""):match "^([^-]*)(%-?>?)(.*)$"
    local operands, lists, axis_of, rank = { ... }, {}, {}, 0
    lists[0] = labels_of(arrow ~= "" and result or implied_result(written), #call.shape)
    for term in (written .. ","):gmatch "([^,]*)," do
        lists[#lists + 1] = labels_of(term, #operands[#lists + 1].shape)
    end
    for index = 0, #lists do
        for _, label in ipairs(lists[index]) do
            if not axis_of[label] then rank, axis_of[label] = rank + 1, rank + 1 end
        end
    end
    local product = over_labels(operands[1], lists[1], axis_of, rank)
    for index = 2, #operands do product = product * over_labels(operands[index], lists[index], axis_of, rank) end
    return call:wrapped(array.reshape(array.reduce(product, array.axes_from(product, #call.shape), S.sum), call.shape))
end

---Which position of the image meets each tap of the kernel at each result, from 1, or 0 in the padding. The interpreter
---tells, by convolving the positions' numbers with a kernel for each tap.
local function meetings(op, attrs, image, kernel)
    local taps, numbers, picks, geometry = array.count(kernel), {}, {}, {}
    for index = 1, array.count(image) do numbers[index] = index end
    for index = 0, taps * taps - 1 do picks[index + 1] = index % (taps + 1) == 0 and 1 or 0 end
    for name in ("auto_pad dilations pads strides output_padding output_shape"):gmatch "%S+" do
        geometry[name] = attrs[name]
    end
    local weight = tensor.new(picks, "double",
        appended(op == "Conv" and { taps, 1 } or { 1, taps }, table.unpack(kernel)))
    local met = ops.apply(op, { tensor.new(numbers, "double", appended({ 1, 1 }, table.unpack(image))), weight },
        { attrs = geometry })
    return met:cast "int64":list(), part(met.shape, 3)
end

local function convolution(op)
    meanings[op] = function(call, x, w, bias)
        local met, spatial = meetings(op, call.attrs, part(x.shape, 3), part(w.shape, 3))
        local groups, area, places = call.attrs.group, array.count(part(x.shape, 3)), array.count(spatial)
        local reads, makes = x.shape[2] // groups, op == "Conv" and w.shape[1] // groups or w.shape[2]
        local taps, channels = array.count(part(w.shape, 3)), makes * groups
        return array.new(appended({ x.shape[1], channels }, table.unpack(spatial)), function(index)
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
            return S.sum(addends)
        end)
    end
end

convolution "Conv"
convolution "ConvTranspose"

---For each result along one axis, the positions that its window holds, and how many it has with the padding.
local function windows(attrs, axis, length, count)
    local function own(name, default, at) return attrs[name] and attrs[name][at or axis] or default end
    local kernel, stride, dilation = attrs.kernel_shape[axis], own("strides", 1), own("dilations", 1)
    local before, after, all = own("pads", 0), own("pads", 0, axis + #attrs.kernel_shape), {}
    if attrs.auto_pad:find "^SAME" then
        local total = math.max((count - 1) * stride + (kernel - 1) * dilation + 1 - length, 0)
        before = attrs.auto_pad == "SAME_UPPER" and total // 2 or total - total // 2
        after = total - before
    end
    for index = 1, count do
        local window = { padded = 0 }
        for tap = 0, kernel - 1 do
            local at = (index - 1) * stride + tap * dilation - before
            window[#window + 1] = at >= 0 and at < length and at or nil
            window.padded = window.padded + (at < length + after and 1 or 0)
        end
        all[index] = window
    end
    return all
end

---Both kinds of pool can be done one axis after another.
local function pooled(call, x, combine)
    for axis = 3, #x.shape do
        local source, length, count, run = x, x.shape[axis], call.shape[axis], array.count(part(x.shape, axis + 1))
        local all, shape = windows(call.attrs, axis - 2, length, count), part(x.shape, 1)
        shape[axis] = count
        x = array.new(shape, function(index)
            local outer, window, group = (index - 1) // run // count, all[(index - 1) // run % count + 1], {}
            for tap, at in ipairs(window) do
                group[tap] = source[(outer * length + at) * run + (index - 1) % run + 1]
            end
            return combine(group, window.padded)
        end)
    end
    return x
end

function meanings.MaxPool(call, x)
    return pooled(call, x, function(group) return group[1] and S.max(group) or S.of(0) / 0 end)
end

function meanings.AveragePool(call, x)
    return pooled(call, x, function(group, padded)
        return S.sum(group) / (call.attrs.count_include_pad == 1 and padded or #group)
    end)
end

return meanings
