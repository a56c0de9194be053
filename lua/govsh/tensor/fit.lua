-- NumPy makes float64 and, on Windows, int32 unless told otherwise. Such an array is taken for the type that is wanted,
-- as is a float32 array that stands for a type which NumPy lacks.

local errors = require "govsh.base.errors"
local statistics = require "govsh.core.statistics"
local tensors = require "govsh.core.tensor"

local fit = {}

local INTEGER = { signed = true, unsigned = true }
local NARROWEST_FLOAT = 16

---@param given DTypeTraits
---@param wanted DTypeTraits
---@return boolean
local function may_convert(given, wanted)
    if INTEGER[given.kind] then return INTEGER[wanted.kind] or false end
    return given.name == "double" and wanted.kind == "float" and wanted.bits >= NARROWEST_FLOAT
end

---@param tensor Tensor
---@param converted Tensor
---@return number? element The least or the greatest, if the new type cannot hold it.
local function out_of_range(tensor, converted)
    local found, wanted = statistics.of(tensor), assert(tensors.dtype(converted.dtype))
    if not found.min then return nil end
    if found.min < wanted.lowest then return found.min end
    if found.max > wanted.highest then return found.max end
    -- As doubles, the limits of 64 bits are rounded up.
    local wrapped = INTEGER[wanted.kind] and statistics.of(converted).min < found.min
    return wrapped and found.max or nil
end

---@param datum Tensor
---@param wanted DTypeTraits
---@return Tensor? narrow Absent unless NumPy lacks that type, and it holds each element exactly.
local function stood_for(datum, wanted)
    if datum.dtype ~= "float" or wanted.kind ~= "float" or wanted.bits >= 32 or wanted.name == "float16" then return end
    local narrow = datum:cast(wanted.name)
    local back = narrow:cast "float"
    -- A NaN differs even from itself.
    local changed = back:ne(datum):cast "int64"
    local nans = statistics.of(datum).nan
    return changed:sum() == nans and statistics.of(back).nan == nans and narrow or nil
end

---Anything else is returned as it is, for the check of the feeds to judge.
---@param datum Tensor|table
---@param declared? Type
---@param place string Where it was read from.
---@return Tensor|table
function fit.to_type(datum, declared, place)
    local wanted = declared and declared.kind == "tensor" and declared.dtype and tensors.dtype(declared.dtype)
    if type(datum) == "table" or not wanted then return datum end
    ---@cast datum Tensor
    if datum.dtype == wanted.name then return datum end
    if not may_convert(assert(tensors.dtype(datum.dtype)), wanted) then return stood_for(datum, wanted) or datum end
    local converted = datum:cast(wanted.name)
    local element = out_of_range(datum, converted)
    if not element then return converted end
    return errors.raise("%s is %s and holds %.17g, which is out of range for %s", place, datum.dtype, element,
        wanted.name)
end

return fit
