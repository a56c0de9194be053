-- How close results are to the original's, over many inputs: signal-to-noise ratio, cosine and top-1 agreement.

local format = require "govsh.base.format"
local ops = require "govsh.core.ops"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local fidelity = {}

---@class govsh.OutputFidelity
---@field name string
---@field snr number In dB, of all inputs together. Infinite if nothing differs; -inf for a NaN or another shape.
---@field cosine number
---@field top1? number For scores, the share of rows with the same largest element; for labels, of equal elements.
---@field error number The largest error over the largest magnitude.

---@class govsh.Fidelity Each figure is that of the output where it is worst.
---@field snr number
---@field cosine number
---@field top1? number
---@field error number
---@field outputs govsh.OutputFidelity[]
---@field made_up? boolean Some of the inputs were.

---@param node Node
---@return string?
local function class_of(node)
    return (ops.describe(format.operator(node)) or {}).class
end

---Whether a value holds a score for each class along its last axis: it comes from a softmax, or from a last linear
---layer.
---@param value Value
---@return boolean
local function is_scores(value)
    local node = value.producer
    if not node then return false end
    local traits, first, second = node.traits, node.inputs[1], node.inputs[2]
    local rank = #(value.shape or {})
    if traits.softmax then return not second and (rank <= 2 or (node.attrs.axis or -1) % rank == rank - 1) end
    if class_of(node) == "linear" then return not traits.convolves and second and second.is_constant or false end
    if traits.adds and first and first.is_constant then first, second = second, first end
    local passes = traits.view or traits.casts or class_of(node) == "quantization"
        or traits.adds and second and second.is_constant
    return passes and first and is_scores(first) or false
end

---@class govsh.Meter Sums up the errors of some values, one input after the other.
---@field package values Value[]
---@field package sums Agreement[]
local Meter = {}
Meter.__index = Meter

---@param values Value[] Of the original model, usually its outputs.
---@return govsh.Meter
function fidelity.meter(values)
    return setmetatable({ values = values, sums = {} }, Meter)
end

---@param expected Datum[] One for each of the values.
---@param found Datum[]
---@return Agreement[] sums Of this input alone.
function Meter:add(expected, found)
    local own = {}
    for index in ipairs(self.values) do
        own[index] = statistics.agreement(expected[index], found[index])
        self.sums[index] = statistics.agreement(expected[index], found[index], self.sums[index])
    end
    return own
end

---@param sums Agreement
---@return number dB
function fidelity.snr(sums)
    if sums.lost > 0 then return -math.huge end
    return sums.noise == 0 and math.huge or 10 * math.log(sums.signal / sums.noise, 10)
end

---@param sums Agreement
---@return number
local function cosine(sums)
    if sums.lost == 0 and sums.noise == 0 then return 1.0 end
    local lengths = math.sqrt(sums.signal) * math.sqrt(sums.energy)
    return sums.lost == 0 and lengths > 0 and math.min(sums.product / lengths, 1.0) or 0.0
end

---@param value Value
---@param sums Agreement
---@return number?
local function top1(value, sums)
    local is_label = value.producer and class_of(value.producer) == "search" and value.dtype
        and tensor.dtype(value.dtype).kind ~= "float"
    if is_label and sums.count > 0 then return sums.equal / sums.count end
    return sums.rows > 0 and is_scores(value) and sums.agreeing / sums.rows or nil
end

---@return govsh.Fidelity
function Meter:figures()
    local all = { snr = math.huge, cosine = 1.0, error = 0.0, outputs = {} }
    for index, sums in ipairs(self.sums) do
        local value = self.values[index]
        local own = { name = value.name, snr = fidelity.snr(sums), cosine = cosine(sums), top1 = top1(value, sums) }
        own.error = sums.lost > 0 and math.huge or sums.worst > 0 and sums.worst / sums.largest or 0.0
        all.outputs[index] = own
        all.snr, all.cosine = math.min(all.snr, own.snr), math.min(all.cosine, own.cosine)
        all.error = math.max(all.error, own.error)
        all.top1 = own.top1 and math.min(all.top1 or 1.0, own.top1) or all.top1
    end
    return all
end

---Enough digits to show how far from 1 it is.
---@param cosine_ number
---@return string
local function cosine_text(cosine_)
    local digits = math.max(3, math.min(7, 1 - math.floor(math.log(math.max(1 - cosine_, 1e-9), 10))))
    return ("%%.%df"):format(digits):format(cosine_)
end

---@param figures govsh.Fidelity|govsh.OutputFidelity
---@return string text Such as "31.2 dB, cosine 0.99962, top-1 98.4%".
function fidelity.text(figures)
    if figures.snr == math.huge then return "no error" end
    if figures.error == math.huge then return "an error without bound" end
    local text = ("%.1f dB, cosine %s"):format(figures.snr, cosine_text(figures.cosine))
    return figures.top1 and ("%s, top-1 %s"):format(text, format.percent(figures.top1, 1)) or text
end

return fidelity
