-- What `stats` does and shows.

local core = require "govsh.core.eval"
local errors = require "govsh.base.errors"
local evaluation = require "govsh.tools.evaluation"
local format = require "govsh.base.format"
local history = require "govsh.history"
local samples = require "govsh.compare.samples"
local statistics = require "govsh.core.statistics"
local text = require "govsh.tensor.text"

local stats = {}

local BINS = 16
local BARS = { [0] = " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }

local function row_of(value, datum)
    local row = statistics.of(datum, BINS) --[[@as table]]
    row.name = value.name
    row.type = text.type(datum)
    return row
end

---Values of the main graph are handed over as they are made, so that a look at all of them holds only one at a time.
---@param run govsh.Run
---@param see fun(value: Value, datum: Datum)
---@return EvalFailure?
local function each_datum(run, see)
    local watched = {}
    local repeats = {}
    local leaves = {}
    for _, value in ipairs(run.values) do
        local is_leaf = value.is_constant or not value.producer and value.graph.role == "main"
        table.insert(is_leaf and leaves or watched, value)
    end
    run.options.discard = true
    local _, failure = evaluation.watch(run, watched, function(value, datum, step)
        if step.depth == 0 then return see(value, datum) end
        repeats[value] = repeats[value] or { kind = "sequence", dtype = datum.dtype }
        table.insert(repeats[value], datum)
    end)
    for value, all in pairs(repeats) do
        see(value, #all == 1 and all[1] or all)
    end
    for _, value in ipairs(leaves) do
        see(value, core.values(run.model, run.feeds, { value })[1] --[[@as Datum]])
    end
    return failure
end

---@class StatsSurvey
---@field rows table<Value, table>
---@field failure? {message: string}
---@field runs {nan: govsh.Run?, infinite: govsh.Run?} The first in which a value had one.

---@param survey StatsSurvey
---@param run govsh.Run
---@param value Value
---@param datum Datum
local function add_range(survey, run, value, datum)
    local part, kind = statistics.of(datum), text.type(datum)
    local row = survey.rows[value] or { name = value.name, type = kind, count = 0, zeros = 0, nan = 0, infinite = 0 }
    local before, added = row.count - row.nan - row.infinite, part.count - part.nan - part.infinite
    survey.rows[value] = row
    row.type = row.type == kind and kind or tostring(value.type)
    for _, key in ipairs { "count", "zeros", "nan", "infinite" } do row[key] = row[key] + part[key] end
    survey.runs.nan = survey.runs.nan or part.nan > 0 and run or nil
    survey.runs.infinite = survey.runs.infinite or part.infinite > 0 and run or nil
    if not part.min then return end
    row.min, row.max = math.min(row.min or math.huge, part.min), math.max(row.max or -math.huge, part.max)
    row.mean = (row.mean or 0) * (before / (before + added)) + part.mean * (added / (before + added))
end

---@param row table
---@param datum Datum
local function add_spread(row, datum)
    local whole = { min = row.min, max = row.max, mean = row.mean, finite = row.count - row.nan - row.infinite }
    local histogram, variance = statistics.spread(datum, BINS, whole)
    for bin, count in ipairs(row.histogram or {}) do histogram[bin] = histogram[bin] + count end
    row.histogram, row.std = histogram, math.sqrt((row.std or 0) ^ 2 + variance)
end

---The bins follow from the range, so the samples are run twice. A constant counts once.
---@param set govsh.Samples
---@param model Model
---@param prepare fun(feeds: Feeds): govsh.Run
---@return StatsSurvey
local function survey_samples(set, model, prepare)
    local survey = { rows = {}, runs = {} }
    for index, feeds in set:each(model, "finding ranges") do
        local run = prepare(feeds)
        run.sample = set:place(index)
        local failure = each_datum(run, function(value, datum)
            if index == 1 or not value.is_constant then add_range(survey, run, value, datum) end
        end)
        survey.failure = survey.failure or failure and { message = ("on %s, %s"):format(run.sample, failure.message) }
    end
    for index, feeds in set:each(model, "counting") do
        each_datum(prepare(feeds), function(value, datum)
            local row = survey.rows[value]
            if row and row.min and (index == 1 or not value.is_constant) then add_spread(row, datum) end
        end)
    end
    return survey
end

---@param run govsh.Run
---@return StatsSurvey
local function survey_run(run)
    local rows = {}
    local failure = each_datum(run, function(value, datum) rows[value] = row_of(value, datum) end)
    return { rows = rows, failure = failure, runs = { nan = run, infinite = run } }
end

local function first_with(datums, kind)
    for port, datum in ipairs(datums) do
        if datum and statistics.of(datum)[kind] > 0 then return port end
    end
end

local function origin_in(step, kind)
    local port = first_with(step.outputs, kind)
    if not port then return nil end
    local node, inputs = step.node, {}
    local passed_on = first_with(step.inputs, kind)
    if passed_on then return { value = node.inputs[passed_on].name, inputs = inputs } end
    for index, datum in ipairs(step.inputs) do
        inputs[#inputs + 1] = datum and row_of(node.inputs[index], datum) or nil
    end
    return { node = node.label, op = node.op, value = node.outputs[port].name, inputs = inputs }
end

---The first node to give a NaN, or an infinity, among those that `values` need; or the input or weight that had one.
local function find_origin(run, values, kind)
    local origin
    local options = setmetatable({ partial = true, discard = true }, { __index = run.options })
    function options.observe(step)
        origin = origin or origin_in(step, kind)
    end
    core.values(run.model, run.feeds, evaluation.targets(run.model, values), options)
    origin = origin or { value = values[1].name, inputs = {} }
    origin.sample = run.sample
    return origin
end

---@param what? any
---@param options table
---@return table data
function stats.run(what, options)
    if options.inputs and options.samples then errors.raise "give inputs= or samples=, not both" end
    local model = options.version and history.resolve(options.version) or history.model()
    local set = not options.inputs and samples.find(model, options.samples) or nil
    local function prepare(feeds)
        return evaluation.prepare(what, setmetatable({ sample = feeds, version = model }, { __index = options }))
    end
    local run = prepare(set and set:read(1, model))
    local survey = set and survey_samples(set, model, prepare) or survey_run(run)
    local rows, failure = survey.rows, survey.failure
    if failure and next(rows) == nil then errors.raise(failure.message) end
    local data = { values = {}, made_up = run.made_up, sizes = run.sizes, seed = run.options.seed }
    data.error = failure and failure.message
    data.sample_count = set and set.count
    local having = { nan = {}, infinite = {} }
    for index, value in ipairs(run.values) do
        data.values[index] = rows[value] or { name = value.name }
        for kind, values in pairs(having) do
            if rows[value] and rows[value][kind] > 0 then values[#values + 1] = value end
        end
    end
    for kind, values in pairs(having) do
        data["first_" .. kind] = #values > 0 and find_origin(survey.runs[kind], values, kind) or nil
    end
    return data
end

local function sparkline(histogram)
    local bars, tallest = {}, math.max(1, table.unpack(histogram))
    for bin, count in ipairs(histogram) do
        bars[bin] = BARS[math.ceil(count / tallest * #BARS)]
    end
    return table.concat(bars)
end

local function show_rows(rows, out, indent)
    local function number(real) return real and text.element(real, 4) or "" end
    local function alarm(count) return count > 0 and out:paint("red", format.count(count)) or "0" end
    local cells = {}
    for index, row in ipairs(rows) do
        cells[index] = not row.count and { row.name, "not computed" } or {
            row.name, row.type, number(row.min), number(row.max), number(row.mean), number(row.std),
            format.percent(row.zeros, row.count), alarm(row.nan), alarm(row.infinite), sparkline(row.histogram or {}),
        }
    end
    local header = { "value", "type", "min", "max", "mean", "std", "zeros", "NaN", "inf", "histogram" }
    out:table(cells, { header = header, align = "llrrrrrrrl", indent = indent, clip = 1 })
end

local function show_origin(origin, word, out)
    if not origin then return end
    if origin.sample then word = ("%s, on %s,"):format(word, origin.sample) end
    if not origin.node then return out:line("the first %s is in \"%s\", which no node computes", word, origin.value) end
    out:line("the first %s is made by %s \"%s\"%s", word, origin.op, origin.node, #origin.inputs > 0 and ", from" or "")
    if #origin.inputs > 0 then show_rows(origin.inputs, out, 2) end
end

---@param data table
---@param out govsh.Output
function stats.show(data, out)
    evaluation.show_made_up(data, out)
    show_rows(data.values, out)
    show_origin(data.first_infinite, "infinity", out)
    show_origin(data.first_nan, "NaN", out)
    if data.error then out:line(out:paint("red", data.error)) end
end

return stats
