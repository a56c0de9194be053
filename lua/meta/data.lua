---@meta govsh.core.data
-- Tensors and other values in files of their own. They are written through govsh.core.door.

---@alias ProtoKind "tensor"|"sequence"|"optional"|"map"

---@class govsh.core.data
local data = {}

---@param path string
---@param in_place? boolean Spare a copy, since no one will write to the file again.
---@return Tensor
function data.load_npy(path, in_place) end

---@param path string
---@param tensor Tensor
function data.save_npy(path, tensor) end

---@param path string
---@param names? string[] Only these are read, and the others have no `datum`.
---@return {name: string, datum?: Tensor}[] arrays In the archive's order.
function data.load_npz(path, names) end

---@param path string
---@param arrays {name: string, datum: Tensor}[]
function data.save_npz(path, arrays) end

---@param path string
---@param kind? ProtoKind Which message the file holds; a tensor by default.
---@return Tensor|table
function data.load_proto(path, kind) end

---The name that the file has if it holds that kind of message.
---@param path string
---@param kind? ProtoKind
---@return string?
function data.proto_name(path, kind) end

---@param path string
---@param datum Tensor|table
---@param name? string
function data.save_proto(path, datum, name) end

return data
