---@meta govsh.core.tensor

---@class Tensor Immutable. One that stands for a weight reads its elements only when they are asked for.
---@field dtype string
---@field shape integer[]
---@field rank integer
---@field count integer
---@field bytes integer As it would be in a file.
local Tensor = {}

---The elements in row-major order: integers, floats, booleans or strings.
---@param limit? integer At most this many.
---@return any[]
function Tensor:list(limit) end

---@param index? integer In row-major order, from 1. Without it the tensor must have one element.
---@return any
function Tensor:item(index) end

---@return any element The one that every element equals; nil if they differ or there is none.
function Tensor:uniform() end

---@param dtype string
---@return Tensor
function Tensor:cast(dtype) end

---@param shape integer[]
---@return Tensor
function Tensor:reshape(shape) end

---@param other Tensor
---@return boolean identical The same type, shape and bits.
function Tensor:identical(other) end

---@return integer hash Of the type, shape and bits.
function Tensor:hash() end

---@class DTypeTraits
---@field name string
---@field number integer As in TensorProto.DataType, and so in Cast's `to`.
---@field kind "float"|"signed"|"unsigned"|"bool"|"string"|"complex"
---@field bits integer
---@field precision integer Of a float: its significant bits.
---@field lowest number
---@field highest number

---@class govsh.core.tensor
---@field methods table<string, function> Further methods of tensors may be added here.
---@field metatable table And further operators here. Keys other than strings go to `methods.index`.
local core = {}

---@param elements any A number, boolean or string, or lists of them nested evenly.
---@param dtype? string By default int64, float, bool or string, as the elements are.
---@param shape? integer[] By default as the lists nest. A single element is repeated to fill it.
---@return Tensor
function core.new(elements, dtype, shape) end

---@param dtype string|integer A name or a number.
---@return DTypeTraits?
function core.dtype(dtype) end

return core
