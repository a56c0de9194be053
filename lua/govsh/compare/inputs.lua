-- What the user has fixed with `input`, and inputs made up from the seed for the rest.

local settings = require "govsh.base.settings"
local state = require "govsh.base.state"

local inputs = {}

---@class govsh.InputSpec
---@field data? Datum
---@field shape? Size[]
---@field low? number With `high`, the range of the elements that are made up.
---@field high? number

---Forgets all that was fixed.
function inputs.clear()
    state.fixed = { inputs = {}, sizes = {} }
end

---@return govsh.Fixed fixed As it is now, for `restore`.
function inputs.snapshot()
    local copy = { inputs = {}, sizes = inputs.sizes(), samples = state.fixed.samples }
    for name, entry in pairs(state.fixed.inputs) do copy.inputs[name] = entry end
    return copy
end

---@param fixed govsh.Fixed
function inputs.restore(fixed)
    state.fixed = fixed
end

-- What is fixed follows an input through a renaming, and applies by name to any other model.
---@param value Value
---@return string?
local function key_of(value)
    for name, entry in pairs(state.fixed.inputs) do
        if entry.value == value then return name end
    end
    return state.fixed.inputs[value.name] and value.name
end

---Data outlives a `dim` or a `port` that it no longer fits, and holds again after `undo`.
---@param data any
---@param value Value
local function fits(data, value)
    local shape = type(data) == "userdata" and value.shape
    if not shape then return true end
    local function is_float(dtype) return require("govsh.core.tensor").dtype(dtype).kind == "float" end
    for axis, length in ipairs(shape) do
        if math.type(length) and length ~= data.shape[axis] then return false end
    end
    local dtype = value.dtype or data.dtype
    return #shape == data.rank and (dtype == data.dtype or is_float(dtype) and is_float(data.dtype))
end

---@param value Value An input.
---@return govsh.InputSpec?
function inputs.spec(value)
    local key = key_of(value)
    local spec = key and state.fixed.inputs[key].spec
    return spec and fits(spec.data, value) and spec or nil
end

---@return boolean
function inputs.has_ranges()
    for _, entry in pairs(state.fixed.inputs) do
        if entry.spec.low then return true end
    end
    return false
end

---@param value Value An input.
---@param spec? govsh.InputSpec Without one, the input is free again.
function inputs.fix(value, spec)
    state.fixed.inputs[key_of(value) or value.name] = spec and { value = value, spec = spec }
end

---@param name string
---@param size? integer Without one, the size is free again.
function inputs.fix_size(name, size)
    state.fixed.sizes[name] = size
end

---@return table<string, integer> sizes A copy of those that are fixed.
function inputs.sizes()
    local copy = {}
    for name, size in pairs(state.fixed.sizes) do copy[name] = size end
    return copy
end

---The inputs that a caller may feed. Before IR version 4 the list also holds constants.
---@param model Model
---@return Value[]
function inputs.of(model)
    local list = {}
    for _, value in ipairs(model.inputs) do
        if not value.is_constant then list[#list + 1] = value end
    end
    return list
end

---@param port govsh.PortPair
---@param shape Size[]
---@param named table<string, integer>
local function impose_shape(port, shape, named)
    local open = port.type or (port.before or port.after).type
    for axis, size in ipairs(open.shape or {}) do
        if type(size) == "string" then named[size] = math.tointeger(shape[axis] or "?") or named[size] end
    end
    port.type = { kind = "tensor", dtype = open.dtype, shape = shape }
end

---Completes a request with the settings, and with what is fixed or given for its inputs.
---@param request govsh.CheckRequest
---@param given? table<string, Datum> Data that goes before what is fixed.
---@return govsh.CheckRequest request
function inputs.apply(request, given)
    request.seed, request.sizes = request.seed or settings.get "seed", inputs.sizes()
    for _, port in ipairs(request.inputs) do
        local value, other = port.after or port.before, port.before or port.after
        ---@cast value -nil
        ---@cast other -nil
        local spec = inputs.spec(value) or inputs.spec(other) or {}
        port.data = port.data or given and (given[value.name] or given[other.name]) or spec.data
        port.low, port.high = spec.low, spec.high
        if spec.shape and not port.data then impose_shape(port, spec.shape, request.sizes) end
    end
    return request
end

---@class govsh.MadeInputs
---@field data table<string, Datum> By name. An input that is left to its default is not there.
---@field made_up string[]
---@field sizes table<string, integer> The named sizes, where anything was made up.

---Data for the model's inputs: what is given, or else fixed, or else made up so that the model accepts it.
---@param model Model
---@param options? {given?: table<string, Datum>, wanted?: Value[], trial?: integer, seed?: integer}
---@return govsh.MadeInputs
function inputs.make(model, options)
    options = options or {}
    local request = { inputs = {}, outputs = {}, trial = options.trial, seed = options.seed }
    for i, value in ipairs(inputs.of(model)) do request.inputs[i] = { before = value } end
    for i, value in ipairs(options.wanted or model.outputs) do request.outputs[i] = { before = value } end
    local made, lacking = { data = {}, made_up = {}, sizes = {} }, false
    for _, port in ipairs(inputs.apply(request, options.given).inputs) do
        made.data[port.before.name] = port.data
        lacking = lacking or not port.data
    end
    if not lacking then return made end
    local data
    data, made.sizes = require("govsh.core.inputs").make(model, request)
    for i, port in ipairs(request.inputs) do
        if data[i] and not port.data then
            made.data[port.before.name] = data[i]
            table.insert(made.made_up, port.before.name)
        end
    end
    return made
end

return inputs
