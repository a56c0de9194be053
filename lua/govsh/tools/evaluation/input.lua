-- What `input` does and shows.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local given = require "govsh.tools.evaluation.given"
local history = require "govsh.history"
local inputs = require "govsh.compare.inputs"
local text = require "govsh.tensor.text"

local input = {}

local OWN_OPTIONS = { inputs = true, range = true, clear = true }

local function listing(model)
    local data = { inputs = {}, sizes = {} }
    for index, value in ipairs(model.inputs) do
        local spec = inputs.spec(value) or {}
        local datum = spec.data
        data.inputs[index] = {
            name = value.name, type = tostring(value.declared or value.type), given = datum and text.type(datum),
            source = datum and "given" or value.weight and "default" or "made up",
            range = spec.low and { spec.low, spec.high },
        }
    end
    for name, size in pairs(inputs.sizes()) do
        data.sizes[name] = size
    end
    return data
end

---@param named? string|Value
---@param what any
---@param options table
---@return table data
function input.run(named, what, options)
    local model = history.model()
    local name = type(named) == "userdata" and (named --[[@as Value]]).name or named --[[@as string?]]
    local values = options.inputs and require("govsh.tensor.files").read_inputs(options.inputs, model) or {}
    for key, item in pairs(options) do
        if not OWN_OPTIONS[key] then values[key] = item end
    end
    if name and what == nil and not options.range and not options.clear then
        errors.raise("input: say what '%s' is to be: a file, a number or a list; or give range= or clear=true\n"
            .. "a file that holds several inputs is given as inputs=PATH", name)
    end
    if name then values[name] = what end
    given.fix(model, { values = values, name = name, range = options.range, clear = options.clear })
    return listing(model)
end

---@param data table
---@param out govsh.Output
function input.show(data, out)
    local rows, sizes = {}, format.keys(data.sizes)
    for index, row in ipairs(data.inputs) do
        local range = row.range and (", from %s to %s"):format(text.element(row.range[1]), text.element(row.range[2]))
        rows[index] = { row.name, row.type, row.source .. (row.given and ", " .. row.given or range or "") }
    end
    out:table(rows)
    if #rows == 0 then out:line "the model has no inputs" end
    for index, name in ipairs(sizes) do
        sizes[index] = name .. "=" .. data.sizes[name]
    end
    if #sizes > 0 then out:line("sizes: %s", table.concat(sizes, " ")) end
end

return input
