-- What `eval` does, shows and gives as JSON.

local errors = require "govsh.base.errors"
local evaluation = require "govsh.tools.evaluation"
local format = require "govsh.base.format"
local system = require "govsh.core.system"

local results = {}

local MOST_IN_FULL = 3
-- How many elements are given.
local IN_A_ROW, IN_JSON = 5, 1024

local function save(path, run, data)
    local list = {}
    for index, value in ipairs(run.values) do
        if not data[index] then errors.raise(data.error or ("\"%s\" was not reached"):format(value.name)) end
        list[index] = { name = value.name, datum = data[index], type = value.declared }
    end
    require("govsh.tensor.files").write_outputs(path, list)
end

---@param run govsh.Run
---@param options table
---@return table results With the `seconds` of the run alone.
local function compute_in_runtime(run, options)
    local runtime = require "govsh.runtime"
    local how = { optimizer = options.optimizer, threads = require("govsh.base.settings").get "threads" }
    local outcome = runtime.run(run.model, run.values, { runtime.feeds_of(run) }, how)[1]
    local data = outcome.results or errors.raise("%s", outcome.failure.message) --[[@as table]]
    data.seconds = outcome.seconds
    return data
end

---@param what? any
---@param options table
---@return table data
function results.run(what, options)
    local run = evaluation.prepare(what, options)
    local started = system.clock()
    local data, failure = (options.runtime and compute_in_runtime or evaluation.compute)(run, options) --[[@as table]]
    data.seconds = data.seconds or system.clock() - started
    data.made_up = run.made_up
    data.sample = run.sample
    data.seed = run.options.seed
    data.sizes = run.sizes
    data.names = {}
    data.values = {}
    data.error = failure and failure.message
    for index, value in ipairs(run.values) do
        data.names[index] = value.name
        data.values[value.name] = data[index] or nil
    end
    if failure and (failure.kind ~= "unsupported" or next(data.values) == nil) then
        local hint = #run.made_up > 0 and failure.kind == "invalid"
            and ("\n%s made up; `input` gives a value, a range or a size"):format(format.list(run.made_up, 6)
                .. (#run.made_up == 1 and " was" or " were"))
        errors.raise(failure.message .. (hint or ""))
    end
    if options.save then save(options.save, run, data) end
    data.saved = options.save
    return data
end

---@param data table
---@param out govsh.Output
function results.show(data, out)
    local text = require "govsh.tensor.text"
    local rows = {}
    evaluation.show_made_up(data, out)
    for index, name in ipairs(data.names) do
        local datum = data[index]
        local about = datum and text.type(datum) or data.error and "not computed" or "not reached"
        if #data.names <= MOST_IN_FULL and not data.saved then
            out:line("%s  %s", out:paint("bold", name), about)
            if datum then out:text(text.elements(datum), 2) end
        else
            local elements = type(datum) == "userdata" and text.first_elements(datum --[[@as Tensor]], IN_A_ROW)
            rows[index] = { name, about, elements or nil }
        end
    end
    out:table(rows)
    if data.error then out:line(out:paint("red", data.error)) end
    if data.saved then out:line("saved %s to %s", format.plural(#data.names, "value"), data.saved) end
end

local function datum_object(datum)
    if not datum then return {} end
    if type(datum) == "table" then
        local items = {}
        for index, item in ipairs(datum) do
            items[index] = datum_object(item)
        end
        return { kind = datum.kind, dtype = datum.dtype, items = items }
    end
    local elements = not datum.dtype:find "^complex" and datum:list(IN_JSON) or nil
    return { kind = "tensor", dtype = datum.dtype, shape = datum.shape, count = datum.count, elements = elements }
end

---@param data table
---@return table
function results.json(data)
    local values = {}
    for index, name in ipairs(data.names) do
        values[index] = datum_object(data[index])
        values[index].name = name
    end
    return {
        values = values, made_up = data.made_up, sizes = data.sizes, seed = data.seed, seconds = data.seconds,
        sample = data.sample, saved = data.saved, error = data.error,
    }
end

return results
