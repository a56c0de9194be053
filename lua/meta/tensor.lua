---@meta govsh.core.tensor

---@class Tensor Immutable. One that stands for a weight reads its elements only when they are asked for.
---@field dtype string
---@field shape integer[]
---@field rank integer
---@field count integer
---@field bytes integer As it would be in a file.
---@field [integer|table] any A row, an element or a slice. `help tensors` describes this and what follows.
---@field slice fun(self: Tensor, ...: integer|integer[]): any
---@field table fun(self: Tensor): any
---@field transpose fun(self: Tensor, order?: integer[]): Tensor
---@field matmul fun(self: Tensor, other: any): Tensor
---@field abs fun(self: Tensor): Tensor
---@field sqrt fun(self: Tensor): Tensor
---@field exp fun(self: Tensor): Tensor
---@field log fun(self: Tensor): Tensor
---@field eq fun(self: Tensor, other: any): Tensor
---@field ne fun(self: Tensor, other: any): Tensor
---@field lt fun(self: Tensor, other: any): Tensor
---@field le fun(self: Tensor, other: any): Tensor
---@field gt fun(self: Tensor, other: any): Tensor
---@field ge fun(self: Tensor, other: any): Tensor
---@field sum fun(self: Tensor, axis?: integer): any
---@field mean fun(self: Tensor, axis?: integer): any
---@field min fun(self: Tensor, axis?: integer): any
---@field max fun(self: Tensor, axis?: integer): any
---@field argmax fun(self: Tensor, axis?: integer): any
---@field any fun(self: Tensor, axis?: integer): any
---@field all fun(self: Tensor, axis?: integer): any
---@field close fun(self: Tensor, other: any, tolerance?: { rtol?: number, atol?: number }): boolean
---@field stats fun(self: Tensor, bins?: integer): Statistics
---@field text fun(self: Tensor): string
---@field save fun(self: Tensor, path: string)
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
