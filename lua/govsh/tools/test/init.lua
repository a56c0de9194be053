-- Tests a rule on its instances, its near misses, and the variations of its instances. See docs/testing-rules.md.

local Case = require "govsh.tools.prove.case"
local Sample = require "govsh.tools.test.sample"
local cases = require "govsh.tools.prove.cases"
local errors = require "govsh.base.errors"
local instances = require "govsh.rewrite.instances"
local onnx = require "govsh.core.onnx"
local rules = require "govsh.rewrite.rule"
local variations = require "govsh.tools.test.variations"

local test = {}

---@class TestPoint
---@field rule string
---@field text string The instance or the near miss.
---@field fires boolean
---@field place string
---@field ok boolean
---@field variations integer How many were tried.
---@field problem? string
---@field change? string The variation that has the problem.
---@field model? string The model that has it, in ONNX's text syntax.
---@field rewritten? string

---@class TestOptions
---@field every? integer Try only one variation in so many; none if it is 0.
---@field observe? fun(sample: Sample, after: Model?, problem: string?) Called for each model that was tried.

---Raises if what is written is no valid model.
---@param rule Rule
---@param written Written
---@return Sample
function test.sample(rule, written)
    local model = cases.sketch(rule, written.text, 1).model
    local fault = Case.fault(model)
    if fault then errors.raise("%s", fault) end
    return Sample.new { model = model, written = written }
end

local function try(rule, sample, point, options)
    local problem, after = sample:judge(rule)
    if options.observe then options.observe(sample, after, problem) end
    if not problem or point.problem then return end
    point.problem, point.change = problem, sample.change
    point.model, point.rewritten = onnx.text(sample.model), after and onnx.text(after)
end

local function run_point(rule, written, options, turn)
    local point = { rule = rules.label(rule), text = written.text, fires = written.fires, place = written.place }
    local sample, problem = Case.attempt(test.sample, rule, written)
    local every = options.every or 1
    point.variations, point.problem = 0, problem and "it is no valid model: " .. problem
    if sample then try(rule, sample, point, options) end
    if written.fires and not point.problem and every > 0 then
        variations(rule, sample, function(variation)
            point.variations = point.variations + 1
            try(rule, variation, point, options)
        end, function()
            turn = turn + 1
            return turn % every == 0
        end)
    end
    point.ok = not point.problem
    return point
end

---@param rule Rule
---@param options? TestOptions
---@return TestPoint[] points One for each instance and near miss.
function test.rule(rule, options)
    rules.check(rule)
    local points = {}
    for index, written in ipairs(instances.of(rule)) do
        points[index] = run_point(rule, written, options or {}, index)
    end
    return points
end

return test
