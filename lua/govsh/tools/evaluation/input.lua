-- What `input` does and shows.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local given = require "govsh.tools.evaluation.given"
local history = require "govsh.history"
local inputs = require "govsh.compare.inputs"
local samples = require "govsh.compare.samples"
local text = require "govsh.tensor.text"

local input = {}

local OWN_OPTIONS = { inputs = true, range = true, clear = true, samples = true }

local function listing(model)
    local data = { inputs = {}, sizes = {} }
    local set = samples.fixed()
    local sampled = set and set:try(1, model) or {}
    data.samples = set and { folder = set.folder, count = set.count }
    for index, value in ipairs(model.inputs) do
        local spec = inputs.spec(value) or {}
        local datum = spec.data
        local is_sampled = sampled[value.name] and sampled[value.name] ~= datum
        data.inputs[index] = {
            name = value.name, type = tostring(value.declared or value.type), given = datum and text.type(datum),
            source = is_sampled and "samples" or datum and "given" or value.weight and "default" or "made up",
            range = spec.low and { spec.low, spec.high },
        }
    end
    for name, size in pairs(inputs.sizes()) do
        data.sizes[name] = size
    end
    return data
end

---The samples may rely on values that the same call gives, and if one is bad, those are not kept either.
---@param model Model
---@param request table
---@param folder string
local function fix_with_samples(model, request, folder)
    local earlier = inputs.snapshot()
    local ok, problem = pcall(function()
        given.fix(model, request)
        samples.fix(samples.open(folder, model))
    end)
    if ok then return end
    inputs.restore(earlier)
    error(problem, 0)
end

---@param named? string|Value
---@param what any
---@param options table
---@return table data
function input.run(named, what, options)
    local model = history.model()
    local name = type(named) == "userdata" and (named --[[@as Value]]).name or named --[[@as string?]]
    local values = options.inputs and require("govsh.compare.data").feeds(model, options.inputs) or {}
    for key, item in pairs(options) do
        if not OWN_OPTIONS[key] then values[key] = item end
    end
    if name and what == nil and not options.range and not options.clear then
        errors.raise("input: say what '%s' is to be: a file, a number or a list; or give range= or clear=true\n"
            .. "a file that holds several inputs is given as inputs=PATH", name)
    end
    if name then values[name] = what end
    local request = { values = values, name = name, range = options.range, clear = options.clear }
    if name == "samples" and options.clear then
        samples.fix(nil)
        request.name, request.clear = given.names(model).samples and name, given.names(model).samples ~= nil
    end
    if options.samples then fix_with_samples(model, request, options.samples) else given.fix(model, request) end
    return listing(model)
end

---@param data table
---@param out govsh.Output
function input.show(data, out)
    local rows, sizes = {}, format.keys(data.sizes)
    for index, row in ipairs(data.inputs) do
        local range = row.range and (", from %s to %s"):format(text.element(row.range[1]), text.element(row.range[2]))
        local source = row.source == "samples" and row.given and "samples; for one run given" or row.source
        rows[index] = { row.name, row.type, source .. (row.given and ", " .. row.given or range or "") }
    end
    out:table(rows)
    if #rows == 0 then out:line "the model has no inputs" end
    for index, name in ipairs(sizes) do
        sizes[index] = name .. "=" .. data.sizes[name]
    end
    if #sizes > 0 then out:line("sizes: %s", table.concat(sizes, " ")) end
    if data.samples then out:line("%s in %s", format.plural(data.samples.count, "sample"), data.samples.folder) end
end

return input
