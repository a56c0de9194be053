-- What JSON cannot hold, on its way to and from a client: tensors and models go through files, and functions are called
-- back.

local data = require "govsh.core.data"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local onnx = require "govsh.core.onnx"
local source = require "govsh.history.source"
local system = require "govsh.base.system"
local tensor = require "govsh.core.tensor"

local transfer = {}

transfer.NULL = setmetatable({}, { __tostring = function() return "null" end })

local DEEPEST = 32
local NUMBERS = { NaN = 0 / 0, Infinity = math.huge, ["-Infinity"] = -math.huge }

local files_made = 0

---@param folder? string
---@param ending string
---@return string
local function new_path(folder, ending)
    if not folder then errors.raise "the request needs a `folder`, in which to hand over tensors and models" end
    local path
    repeat
        files_made = files_made + 1
        path = ("%s/govsh-%d%s"):format(folder, files_made, ending)
    until not system.stat(path)
    return path
end

---NumPy lacks the narrow types, and a wider one holds them exactly.
---@param given Tensor
---@return Tensor
local function for_numpy(given)
    local traits = tensor.dtype(given.dtype) --[[@as DTypeTraits]]
    if traits.kind == "float" and traits.bits < 32 and given.dtype ~= "float16" then return given:cast "float" end
    if traits.kind ~= "signed" and traits.kind ~= "unsigned" or traits.bits >= 8 then return given end
    return given:cast(traits.kind == "signed" and "int8" or "uint8")
end

---@param given Tensor
---@param folder? string
---@return table
local function write_tensor(given, folder)
    local path = new_path(folder, ".npy")
    data.save_npy(path, for_numpy(given))
    return { ["$tensor"] = path, dtype = given.dtype, shape = given.shape }
end

---A client's arrays may be far too large to spell out in a script.
---@param folder string
---@return fun(tensor: Tensor): string spell Writes a tensor there, once, and gives the Lua that reads it.
function transfer.tensor_speller(folder)
    local spelled = setmetatable({}, { __mode = "k" })
    return function(given)
        spelled[given] = spelled[given] or ("gov.read_tensor(%s):cast(%q)"):format(
            source.quote(write_tensor(given, folder)["$tensor"]), given.dtype)
        return spelled[given]
    end
end

local function sorted_keys(value)
    local keys, named = {}, {}
    for key in pairs(value) do
        if type(key) == "string" then named[key] = true elseif math.type(key) then table.insert(keys, key) end
    end
    table.sort(keys)
    return lists.joined(keys, format.keys(named))
end

---Most results have none, and this is much quicker than finding where they are.
---@param value any
---@param seen table<table, true>
---@return boolean
local function holds_tensor(value, seen)
    if type(value) ~= "table" then return kind_of(value) == "tensor" end
    if seen[value] then return false end
    seen[value] = true
    for _, item in pairs(value) do
        local kind = type(item)
        if (kind == "table" or kind == "userdata") and holds_tensor(item, seen) then return true end
    end
    return false
end

---Writes each tensor in what a command returned, once.
---@param result any
---@param folder string
---@return table[] tensors Each with the keys that lead to it, `at`. Positions count from 0.
function transfer.tensors_in(result, folder)
    local found, written, way = {}, {}, {}
    local is_entered = {}
    local function visit(value)
        if kind_of(value) == "tensor" then
            local key = ("%p"):format(value)
            written[key] = written[key] or write_tensor(value, folder)
            local item = { at = table.move(way, 1, #way, 1, {}) }
            for name, field in pairs(written[key]) do item[name] = field end
            table.insert(found, item)
        elseif type(value) == "table" and not is_entered[value] then
            is_entered[value] = true
            for _, key in ipairs(sorted_keys(value)) do
                table.insert(way, math.type(key) and key - 1 or key)
                visit(value[key])
                table.remove(way)
            end
            is_entered[value] = nil
        end
    end
    if holds_tensor(result, {}) then visit(result) end
    return found
end

---@param value any An argument of a client's function.
---@param folder? string
---@param paths string[] Gets the files that are written.
local function export(value, folder, paths, depth)
    local kind = kind_of(value)
    if kind == "tensor" then
        local written = write_tensor(value, folder)
        table.insert(paths, written["$tensor"])
        return written
    elseif kind == "model" then
        local path = new_path(folder, ".onnx")
        table.insert(paths, path)
        for _, file in ipairs(onnx.save(value, path).data_files) do table.insert(paths, file) end
        return { ["$model"] = path }
    elseif type(value) ~= "table" or depth > DEEPEST then
        return value
    end
    local copy = {}
    for key, item in pairs(value) do copy[key] = export(item, folder, paths, depth + 1) end
    return copy
end

---@param name any What the client knows it by.
---@param client govsh.Client
---@param folder? string
---@return function
local function callback(name, client, folder)
    return function(...)
        local paths = {}
        local _ <close> = setmetatable({}, {
            __close = function()
                for _, path in ipairs(paths) do os.remove(path) end
            end,
        })
        local answer = client.wait { event = "call", ["function"] = name, args = export({ ... }, folder, paths, 0) }
        return table.unpack(answer, 1, answer.n)
    end
end

---Lua is not told of a mapped file's size, and the client's removed files would pile up on the disk.
---@param path string
---@return Tensor
local function map_tensor(path)
    local _, bytes = system.stat(path)
    collectgarbage("step", math.min((bytes or 0) >> 10, 1 << 20))
    return data.load_npy(path, true)
end

local function read_tensor(object)
    local path, dtype = object["$tensor"], object.dtype
    if type(path) ~= "string" then errors.raise "$tensor must be the path of a file" end
    local datum = object.mapped == true and map_tensor(path) or require("govsh.tensor.files").read(path)
    if dtype == nil or kind_of(datum) ~= "tensor" or datum.dtype == dtype then return datum end
    if type(dtype) ~= "string" then errors.raise "the `dtype` of a $tensor must be the name of an element type" end
    return errors.plainly(datum.cast, datum, dtype)
end

---Decoded JSON as the values that a script would give.
---@param value any
---@param client govsh.Client
---@param folder? string
---@param depth? integer
---@return any
function transfer.import(value, client, folder, depth)
    if value == transfer.NULL then return nil end
    if type(value) ~= "table" then return value end
    if depth == DEEPEST then errors.raise("a value may be at most %d deep", DEEPEST) end
    if value["$tensor"] ~= nil then return read_tensor(value) end
    if value["$number"] ~= nil then
        return NUMBERS[value["$number"]] or errors.raise "$number must be NaN, Infinity or -Infinity"
    end
    if value["$function"] ~= nil then return callback(value["$function"], client, folder) end
    local copy = {}
    for key, item in pairs(value) do copy[key] = transfer.import(item, client, folder, (depth or 0) + 1) end
    return copy
end

return transfer
