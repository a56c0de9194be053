-- Types for values that become inputs or outputs. onnx's checker wants an element type and a rank of each.

local errors = require "govsh.base.errors"
local size = require "govsh.core.size"

local ports = {}

---@param type? Type
---@return boolean
local function is_enough(type)
    if not type or type.kind == "unknown" then return false end
    return type.kind ~= "tensor" or type.dtype ~= nil and type.shape ~= nil
end

---One run tells the rank, but not which sizes always hold.
---@param value Value
---@return Type?
local function observed_type(value)
    local evaluation = require "govsh.tools.evaluation"
    local function compute() return evaluation.compute(evaluation.prepare(value, { version = value.model })) end
    local ok, results = pcall(compute)
    if not ok and require("govsh.base.system").interrupted() then error(results, 0) end
    local tensor = ok and results[1]
    if type(tensor) ~= "userdata" then return nil end
    ---@cast tensor Tensor
    local shape = {}
    for axis = 1, tensor.rank do shape[axis] = "?" end
    return { kind = "tensor", dtype = tensor.dtype, shape = shape }
end

---What is inferred, or else declared, or else seen in a run.
---@param value Value
---@return Type
function ports.type_of(value)
    local inferred, declared = value.type, value.declared
    local type = is_enough(inferred) and inferred or is_enough(declared) and declared or observed_type(value)
    if type or inferred.dtype then return type or inferred end
    return errors.raise('the type of "%s" is unknown, since %s or a node before it cannot be run; `check` says why',
        value.name, tostring(value.producer))
end

---@param type Type
---@param change fun(size: Size, axis: integer): Size
---@return Type copy
function ports.with_sizes(type, change)
    local shape = type.shape and {}
    for axis, old in ipairs(type.shape or {}) do shape[axis] = change(old, axis) end
    local element = type.element and ports.with_sizes(type.element, change)
    return { kind = type.kind, dtype = type.dtype, shape = shape, element = element }
end

---Whether it is the name of one dimension.
---@param dimension Size
---@return boolean
function ports.is_name(dimension)
    if type(dimension) ~= "string" or dimension:find "^%?" then return false end
    return size.symbols(dimension)[1] == dimension
end

---The names in the declared sizes of these values, and the expressions that are whole dimensions.
---@param values Value[]
---@return table<string, true>
function ports.dimensions(values)
    local names = {}
    local function note(dimension)
        if type(dimension) ~= "string" or dimension == "?" then return dimension end
        for _, symbol in ipairs(size.symbols(dimension)) do names[symbol] = true end
        names[dimension] = true
        return dimension
    end
    for _, value in ipairs(values) do
        if value.declared then ports.with_sizes(value.declared, note) end
    end
    return names
end

return ports
