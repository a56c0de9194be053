-- The inputs that quantizing learns from and is judged on, and the ratio that a model keeps on them.

local budget = require "govsh.tools.budget"
local errors = require "govsh.base.errors"
local eval = require "govsh.core.eval"
local fidelity = require "govsh.compare.fidelity"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local rounding = require "govsh.runtime.rounding"
local settings = require "govsh.base.settings"

local evidence = {}

local MADE_UP_INPUTS, MOST_HELD_OUT = 8, 32
local MOST_BYTES_KEPT = 256 << 20
local NOTHING = require("govsh.core.tensor").new({}, "float")

---@class MadeSource Inputs that are made up when they are read.
---@field count integer
---@field names? string[]
---@field read fun(self: MadeSource, index: integer, model: Model): table<string, Datum>

---@alias InputSource govsh.Samples|MadeSource

---@class Evidence
---@field kind "held-out"|"samples"|"fixed"|"made-up" What it is judged on. Only with the first may it calibrate.
---@field all InputSource
---@field learning InputSource
---@field judging InputSource

---@param model Model
---@param first integer
---@param count integer
---@return InputSource
local function made_up(model, first, count)
    local seed = settings.get "seed" + first
    return { count = count, read = function(_, index) return inputs.make(model, { seed = seed + index - 1 }).data end }
end

---@param model Model
---@param samples? govsh.Samples
---@return Evidence
function evidence.gather(model, samples)
    if samples and samples.count > 1 then
        local judging, learning = samples:split(math.min(samples.count // 2, MOST_HELD_OUT))
        return { kind = "held-out", all = samples, learning = learning, judging = judging }
    end
    local one = samples or not inputs.make(model).made_up[1] and made_up(model, 0, 1)
    if one then return { kind = samples and "samples" or "fixed", all = one, learning = one, judging = one } end
    local learning, judging = made_up(model, 0, MADE_UP_INPUTS), made_up(model, MADE_UP_INPUTS, MADE_UP_INPUTS)
    return { kind = "made-up", all = judging, learning = learning, judging = judging }
end

---@param model Model
---@param feeds Feeds
---@param values Value[] Of any version.
---@param options? EvalOptions
---@return Datum[]
function evidence.run(model, feeds, values, options)
    local wanted = {}
    for index, value in ipairs(values) do wanted[index] = model:value(value.id) end
    options = options or {}
    options.seed = settings.get "seed"
    local results, failure = eval.values(model, feeds, wanted, options)
    if failure and failure.kind ~= "invalid" then errors.raise("%s", failure.message) end
    for index, result in ipairs(results) do results[index] = result or NOTHING end
    return results
end

---The error of a layer may put an index out of range. That choice is then as bad as one that changes a shape.
---@param model Model
---@param feeds Feeds
---@param values Value[]
---@return Datum[]
function evidence.run_quantized(model, feeds, values)
    return evidence.run(model, feeds, values, { partial = true })
end

---@param datum Datum
---@return integer
function evidence.bytes(datum)
    if type(datum) ~= "table" then return datum.bytes end
    local bytes = 0
    for _, item in ipairs(datum) do bytes = bytes + evidence.bytes(item) end
    return bytes
end

---@class Judge Holds models against the original, on one source.
---@field package original Model
---@field package source InputSource
---@field package measured Value[]
---@field package expected table<integer, Datum[]>
---@field package bytes integer
local Judge = {}
Judge.__index = Judge

---@param original Model
---@param measured Value[]
---@param source InputSource
---@return Judge
function evidence.judge(original, measured, source)
    return setmetatable({ original = original, measured = measured, source = source, expected = {}, bytes = 0 }, Judge)
end

---@param index integer
---@param feeds Feeds
---@param values Value[]
---@return Datum[]
function Judge:expect(index, feeds, values)
    if self.expected[index] then return self.expected[index] end
    local expected = evidence.run(self.original, feeds, values)
    self.bytes = self.bytes + evidence.bytes(expected --[[@as Datum]])
    self.expected[index] = self.bytes <= MOST_BYTES_KEPT and expected or nil
    return expected
end

---@class Measurement : govsh.Fidelity
---@field margin number What the scatter of the samples asks for on top of a ratio, in decibels.
---@field worst string The name of the value that has the ratio.
---@field rounded integer The products at which onnxruntime's own rounding was counted in.

---@param model Model
---@return Measurement measurement Of the model as onnxruntime runs it. Labels count for `top1` only.
function Judge:measure(model)
    local as_run, rounded = rounding.spelled_out(model)
    local function is_label(output) return not lists.position(self.measured, output) end
    local labels = lists.filter(self.original.outputs, is_label)
    local values = lists.joined(self.measured, labels)
    local whole, with_labels, singles = fidelity.meter(self.measured), fidelity.meter(values), {}
    for index = 1, self.source.count do
        message.progress("measuring: input %d of %d", index, self.source.count)
        local feeds, single = self.source:read(index, self.original), fidelity.meter(self.measured)
        local expected, found = self:expect(index, feeds, values), evidence.run_quantized(as_run, feeds, values)
        for _, meter in ipairs { whole, single, labels[1] and with_labels } do meter:add(expected, found) end
        singles[index] = single:figures()
    end
    local figures, ratios = whole:figures() --[[@as Measurement]], {}
    local worst = lists.filter(figures.outputs, function(output) return output.snr == figures.snr end)[1]
    for index, single in ipairs(singles) do
        ratios[index] = worst and single.outputs[lists.position(figures.outputs, worst) + 1].snr
    end
    figures.top1 = labels[1] and with_labels:figures().top1 or figures.top1
    figures.margin, figures.worst, figures.rounded = budget.margin(ratios), worst and worst.name, rounded
    return figures
end

return evidence
