---@meta govsh.core.range
-- What each value's elements can be, found without running the model.

---@class Range
---@field low? number With `high`, the bounds of the finite elements. Absent if none is finite.
---@field high? number
---@field whole? boolean Each finite element is a whole number.
---@field ends_only? boolean Each finite element is `low` or `high`, as in a mask.
---@field nan? boolean An element may be NaN.
---@field minus_infinity? boolean
---@field plus_infinity? boolean

---@class Ranges
local Ranges = {}

---@param value Value
---@return Range
function Ranges:of(value) end

---@param node Node
---@return boolean bounded If not, its outputs can be anything only because govsh has no rule for it.
function Ranges:has_rule(node) end

---@param value Value
---@param range Range
function Ranges:assume(value, range) end

---@param value Value
---@param axis integer From 0. Every axis with the same name is then that long.
---@param size integer
function Ranges:assume_size(value, axis, size) end

---@class govsh.core.range
local range = {}

---@param model Model
---@param options? { finite_inputs?: boolean, filled_inputs?: boolean } No input is NaN or infinite; none is empty.
---@return Ranges
function range.new(model, options) end

---@param tensor Tensor
---@return Range
function range.of_tensor(tensor) end

---Raises unless it is a range.
---@param given any
---@return Range
function range.checked(given) end

---@param a Range
---@param b Range
---@return Range
function range.union(a, b) end

return range
