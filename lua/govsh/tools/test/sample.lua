-- A small model on which a rule is tried, with the inputs at which its results are compared.

local Case = require "govsh.tools.prove.case"
local Rng = require "govsh.tools.prove.rng"
local cleanup = require "govsh.core.cleanup"
local driver = require "govsh.rewrite.driver"
local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"
local tensor = require "govsh.core.tensor"

---@class Sample
---@field model Model
---@field written Written What it is, or was made from.
---@field change? string How it differs from that, if it is a variation.
---@field kind? string Which sort of change that is.
---@field shapes table<string, Size[]> For the inputs whose declared shape does not tell.
---@field sizes table<string, integer> The usual length of some symbolic sizes.
---@field given table<string, Tensor> The usual elements of some inputs.
---@field opaque table<string, Type> The results of operators that nobody knows, which are fed as inputs are.
---@field runs? {feeds: table<string, Tensor>, results: Datum[]}[]
local Sample = {}
Sample.__index = Sample

local MOST_BYTES = 1 << 26
local TOLERANCES = { float16 = 2e-2, bfloat16 = 1e-1, float = 2e-4, double = 1e-6 }

-- How the inputs of each run are drawn. Sizes differ from each other in the first, and agree in the others.
local POINTS = {
    { style = "mixed", is_usual = true }, { style = "mixed", length = 5 }, { style = "fractions", length = 2 },
    { style = "mixed", length = 1, is_usual = true }, { style = "mixed", length = 0, is_usual = true },
}

---@param fields {model: Model, written: Written, [string]: any}
---@return Sample
function Sample.new(fields)
    for _, name in ipairs { "shapes", "sizes", "given", "opaque" } do fields[name] = fields[name] or {} end
    return setmetatable(fields --[[@as Sample]], Sample)
end

---@return string
function Sample:label()
    return self.change and ("%s, with %s"):format(self.written.text, self.change) or self.written.text
end

local function drawn(rng, dtype, shape, style)
    local elements = rng:tensor(dtype, shape, style)
    local is_index = style == "fractions" and dtype == "int64"
    return is_index and tensor.new(Rng.list(elements.count, function() return rng:between(0, 1) end), dtype, shape)
        or elements
end

function Sample:feeds_at(point, seed)
    local rng, feeds, lengths, count = Rng.new(seed), {}, {}, 0
    local function feed(name, dtype, declared)
        if not dtype or not declared then return end
        local shape = {}
        for axis, size in ipairs(declared) do
            if not math.type(size) and not lengths[size] then
                count = count + 1
                lengths[size] = point.length or self.sizes[size] or 2 + count % 3
            end
            shape[axis] = lengths[size] or size
        end
        local usual = point.is_usual and self.given[name]
        feeds[name] = usual or drawn(rng, dtype, shape, point.style)
    end
    for _, input in ipairs(self.model.inputs) do
        feed(input.name, input.dtype, self.shapes[input.name] or input.shape or { 2 })
    end
    for _, name in ipairs(format.keys(self.opaque)) do feed(name, self.opaque[name].dtype, self.opaque[name].shape) end
    return feeds, lengths
end

---A Reshape takes a computed 0 for "as before", so an empty input may give other sizes than the model declares.
local function is_as_declared(model, results, lengths)
    for port, output in ipairs(model.outputs) do
        for axis, size in ipairs(output.shape or {}) do
            if lengths[size] and lengths[size] ~= results[port].shape[axis] then return false end
        end
    end
    return true
end

---Drawn integers stand for sizes and positions, which would not fit an empty tensor.
local function has_indices(feeds)
    for _, elements in pairs(feeds) do
        if elements.dtype == "int64" then return true end
    end
    return false
end

---A value stays opaque only as long as the unknown operator computes it.
function Sample:evaluate(model, feeds)
    local fed, undefined = {}, nil
    for name, elements in pairs(feeds) do
        local value = model:value(name)
        if value and not (value.producer and value.producer.domain == "") then fed[name] = elements end
    end
    local results, problem = Case.attempt(eval.values, model, fed, model.outputs, {
        memory = MOST_BYTES, max_iterations = 64, observe = function(step) undefined = undefined or step.undefined end,
    })
    return not undefined and results or nil, problem or undefined
end

---@return {feeds: table<string, Tensor>, results: Datum[]}[] runs Those at which the model's results are defined.
function Sample:expected()
    if self.runs then return self.runs end
    self.runs = {}
    for seed, point in ipairs(POINTS) do
        local feeds, lengths = self:feeds_at(point, seed)
        local is_wanted = point.length ~= 0 or self.runs[1] and next(lengths) and not has_indices(feeds)
        local results = is_wanted and self:evaluate(self.model, feeds)
        if results and is_as_declared(self.model, results, lengths) then
            table.insert(self.runs, { feeds = feeds, results = results })
        end
    end
    return self.runs
end

local function type_text(datum) return ("%s[%s]"):format(datum.dtype, table.concat(datum.shape or {}, ",")) end

local function loosest_tolerance(feeds)
    local loosest = 0
    for _, elements in pairs(feeds) do loosest = math.max(loosest, TOLERANCES[elements.dtype] or 0) end
    return loosest
end

local function difference(wanted, got, least_tolerance)
    if type_text(wanted) ~= type_text(got) then return ("%s, not %s"):format(type_text(got), type_text(wanted)) end
    if not wanted.shape or wanted:identical(got) then return nil end
    local olds, news, tolerance, scale = wanted:list(), got:list(), TOLERANCES[wanted.dtype], 1
    tolerance = tolerance and math.max(tolerance, least_tolerance)
    for _, old in ipairs(tolerance and olds or {}) do
        if old - old == 0 then scale = math.max(scale, math.abs(old)) end
    end
    for index, old in ipairs(olds) do
        local new = news[index]
        local is_close = tolerance and (math.abs(new - old) <= tolerance * scale or new ~= new and old ~= old)
        if new ~= old and not is_close then return ("%s at element %d, not %s"):format(new, index - 1, old) end
    end
end

---@param after Model
---@return string? problem How it falls short of the sample's model.
function Sample:compare(after)
    local fault = Case.fault(after)
    if fault then return "the result is invalid: " .. fault end
    for _, run in ipairs(self:expected()) do
        local results, problem = self:evaluate(after, run.feeds)
        if not results then return "the result does not run: " .. problem end
        for port, wanted in ipairs(run.results) do
            local differs = difference(wanted, results[port], loosest_tolerance(run.feeds))
            if differs then return ("output %d is %s"):format(port, differs) end
        end
    end
end

---Applies the rule once at each match, with no check, and folds the constants that this leaves.
---@param rule Rule
---@return Model? after Absent if it does not fire.
function Sample:rewritten(rule)
    local draft = self.model:fork()
    if driver.run(draft, { rule }, { once = true }).count == 0 then return nil end
    if not next(self.opaque) then cleanup.fold(draft, graph.FOLD_GROWTH) end
    cleanup.remove_dead(draft)
    return draft:snapshot()
end

local function operators(model)
    local names = {}
    for _, node in ipairs(model.nodes) do
        if node.op ~= "Constant" then table.insert(names, format.operator(node)) end
    end
    return table.concat(names, " ")
end

function Sample:judge_written(rule, after)
    local written = self.written
    if not written.fires then return after and "the rule fires on it" end
    if not after then
        local miss = require("govsh.rewrite.matching").explain(self.model, rule)[1]
        return "the rule does not fire on it" .. (miss and ": " .. miss.reason or "")
    end
    if not self:expected()[1] then return "it runs on no input that was tried" end
    if written.leaves and operators(after) ~= written.leaves then return "the rule leaves " .. operators(after) end
    return self:compare(after)
end

---On a variation a rule may fire or not, and one that is no valid model, or never runs, asks nothing of it.
---@param rule Rule
---@return string? problem
---@return Model? after What the rule makes of a model that can be run, if it fires.
function Sample:judge(rule)
    local after, raised = Case.attempt(self.rewritten, self, rule)
    if self.change and not after and not raised then return nil end
    if self.change and (Case.fault(self.model) or not self:expected()[1]) then return nil end
    if raised then return "the rule raises an error: " .. raised end
    if self.change then return self:compare(after), after end
    return self:judge_written(rule, after), after
end

return Sample
