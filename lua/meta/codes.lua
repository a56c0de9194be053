---@meta govsh.core.codes
-- Rounding weights to integers, and observing activations.

---@class govsh.Coding
---@field dtype "int8"|"uint8"|"uint4"
---@field low integer The lowest code that may be used.
---@field high integer
---@field symmetric? boolean Zero lies halfway between those.
---@field clips? boolean A range is narrowed for as long as that lessens the error.
---@field block? integer The elements of a row that share a scale; by default all.
---@field factors? Tensor What each column is multiplied by first.
---@field importance? Tensor The weight of each column's squared error.

---@class govsh.Coded
---@field codes Tensor
---@field scales Tensor One for each block of each row.
---@field zero_points Tensor
---@field error number The weighted sum of squares.

---@class govsh.Moments Lists with a number for each channel.
---@field count integer The elements of one channel.
---@field peaks number[] The largest magnitudes.
---@field sums number[]
---@field squares number[]

---@class govsh.core.codes
local codes = {}

---@param matrix Tensor Of finite floats.
---@param coding govsh.Coding
---@return govsh.Coded
function codes.encode(matrix, coding) end

---@param matrix Tensor Of uint4 or uint8.
---@param bytes integer Of each row, which is filled up with zeros. The lowest bits come first.
---@return Tensor
function codes.pack(matrix, bytes) end

---@param tensor Tensor Of floats.
---@param axis integer That of the channels, from 0, or from the end if negative.
---@param minus? Tensor Of the same shape, to be subtracted first.
---@return govsh.Moments
function codes.moments(tensor, axis, minus) end

return codes
