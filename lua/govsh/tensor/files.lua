-- Tensors on disk: .npy, .npz, TensorProto .pb, and folders in ONNX's test-data layout.

local data = require "govsh.core.data"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local suggest = require "govsh.base.suggest"
local system = require "govsh.base.system"

local tensor_files = {}

---@class NamedDatum
---@field name string
---@field datum Tensor|table A tensor, or a list with a `kind`.
---@field type? Type Where it is an optional, a bare value is written as one.

---@class StoredValue One value on disk, which is read only once its type is known.
---@field place string For messages.
---@field name? string
---@field position? integer Which value it is where it has no name that fits; without it, a name must fit.
---@field read fun(type?: Type): Tensor|table

local LIST_KINDS = { sequence = true, optional = true, map = true }

---@param path string
---@return string?
local function ending(path)
    return path:lower():match "%.(%w+)$"
end

---An empty list cannot tell its element type, so it gets the declared one.
---@param datum Tensor|table
---@param declared? Type
local function fill_dtypes(datum, declared)
    if type(datum) ~= "table" or not declared or datum.kind == "map" then return end
    local innermost = declared
    while innermost.element do innermost = innermost.element --[[@as Type]] end
    datum.dtype = datum.dtype or innermost.dtype
    for _, item in ipairs(datum) do fill_dtypes(item, declared.element) end
end

---@param path string
---@param position? integer
---@return StoredValue
local function single_file(path, position)
    if ending(path) == "npy" then
        local function read() return data.load_npy(path) end
        return { place = path, name = path:match "([^/]*)%.%w+$", position = position, read = read }
    end
    local name = data.proto_name(path, "tensor") or data.proto_name(path, "sequence")
    local function read(declared)
        local datum = data.load_proto(path, declared and LIST_KINDS[declared.kind] and declared.kind or "tensor")
        fill_dtypes(datum, declared)
        return datum
    end
    return { place = path, name = name, position = position, read = read }
end

---numpy.savez calls the arrays that it was given without names arr_0, arr_1 and so on.
---@param path string
---@return StoredValue[]
local function archive_members(path)
    local members = {}
    for i, array in ipairs(data.load_npz(path)) do
        local index = tonumber(array.name:match "^arr_(%d+)$")
        members[i] = { place = ('"%s" in %s'):format(array.name, path), name = array.name,
            position = index and index + 1, read = function() return array.datum end }
    end
    return members
end

---@param folder string
---@param side "input"|"output"
---@param may_be_empty? boolean
---@return StoredValue[]
local function folder_members(folder, side, may_be_empty)
    local numbered, arrays, data_set = {}, {}, nil
    for _, name in ipairs(system.names(folder)) do
        local path, stem = folder:gsub("/*$", "/", 1) .. name, name:match "^(.*)%.pb$" or name:match "^(.*)%.npy$"
        local index = stem and tonumber(stem:match("^" .. side .. "_(%d+)$"))
        if index then
            numbered[#numbered + 1] = single_file(path, index + 1)
        elseif ending(name) == "npy" then
            arrays[#arrays + 1] = single_file(path)
        elseif name:find "^test_data_set_" then
            data_set = data_set or path
        end
    end
    if #numbered + #arrays == 0 and not may_be_empty then
        errors.raise("%s has no %s_0.pb and no .npy file%s", folder, side, data_set and "; try " .. data_set or "")
    end
    return #numbered > 0 and numbered or arrays
end

---@param path string
---@param side "input"|"output"
---@param may_be_empty? boolean
---@return StoredValue[]
local function stored_values(path, side, may_be_empty)
    if system.stat(path) == "folder" then return folder_members(path, side, may_be_empty) end
    return ending(path) == "npz" and archive_members(path) or { single_file(path, 1) }
end

---@param stored StoredValue
---@param by_name table<string, Value>
---@param by_position Value[]
---@param side string
---@return Value
local function value_for(stored, by_name, by_position, side)
    local name = stored.name or ""
    local value = by_name[name] or by_position[stored.position]
    if value then return value end
    if stored.position then
        errors.raise("%s would be %s %d, and the model has only %d", stored.place, side, stored.position, #by_position)
    end
    local known = ("; it has %s"):format(format.list(format.keys(by_name), 8))
    return errors.raise("%s is no %s of the model%s", stored.place, side, suggest.hint(name, by_name, known))
end

---@param path string
---@param ports Value[]
---@param side "input"|"output"
---@return table<string, Tensor|table>
local function read_side(path, ports, side)
    local by_name, by_position, values, places = {}, {}, {}, {}
    for _, port in ipairs(ports) do
        by_name[port.name] = port
        if side == "output" or not port.weight then by_position[#by_position + 1] = port end
    end
    for _, stored in ipairs(stored_values(path, side, #by_position == 0)) do
        local port = value_for(stored, by_name, by_position, side)
        if places[port.name] then
            errors.raise('%s and %s are both the %s "%s"', places[port.name], stored.place, side, port.name)
        end
        places[port.name], values[port.name] = stored.place, stored.read(port.declared)
    end
    return values
end

---Values for a model's inputs, paired by name, otherwise by position among the inputs that have no default.
---@param path string A file or a folder.
---@param model Model
---@return table<string, Tensor|table> values By the input's name. Some inputs may have none.
function tensor_files.read_inputs(path, model)
    return read_side(path, model.inputs, "input")
end

---The same for its outputs.
---@param path string
---@param model Model
---@return table<string, Tensor|table>
function tensor_files.read_outputs(path, model)
    return read_side(path, model.outputs, "output")
end

---A file's name cannot hold a slash, so dumps spell such characters as underscores.
---@param model Model
---@return fun(name: string): Value?
local function value_finder(model)
    local function flatten(name) return (name:gsub("[^%w]", "_")) end
    local flattened
    return function(name)
        if model:value(name) then return model:value(name) end
        if not flattened then
            flattened = {}
            for _, node in ipairs(model.graph.nodes) do
                for _, output in ipairs(node.outputs) do
                    local key = output and flatten(output.name)
                    if key then flattened[key] = flattened[key] == nil and output end
                end
            end
        end
        return flattened[flatten(name)] or nil
    end
end

---Any values of a model, as another runtime dumped them under their names. input_0.pb and output_0.pb go by position.
---@param path string A .npz or .npy file, or a folder of .npy and .pb files.
---@param model Model
---@return table<string, Tensor|table> values By their names in the model.
---@return string[] unknown The names that it lacks.
function tensor_files.read_values(path, model)
    local members, values, unknown, find = {}, {}, {}, value_finder(model)
    if system.stat(path) ~= "folder" then members = stored_values(path, "output") end
    for _, name in ipairs(system.names(path)) do
        local member = (ending(name) == "npy" or ending(name) == "pb") and single_file(path:gsub("/*$", "/", 1) .. name)
        if member and (member.name or "") == "" then member.name = name:match "^(.*)%." end
        members[#members + 1] = member or nil
    end
    for _, member in ipairs(members) do
        local name = member.name or member.place
        local side, index = name:match "^(%l+put)_(%d+)$"
        local ports = side == "input" and model.inputs or side == "output" and model.outputs
        local value = find(name) or ports and ports[tonumber(index) + 1]
        if value then values[value.name] = member.read(value.declared) else unknown[#unknown + 1] = name end
    end
    return values, unknown
end

---One value from a file.
---@param path string
---@param options? {name?: string, type?: Type} Which array of an archive of several; which message a .pb holds.
---@return Tensor|table
function tensor_files.read(path, options)
    local wanted, names = options or {}, {}
    local members = ending(path) == "npz" and archive_members(path) or { single_file(path) }
    for i, member in ipairs(members) do
        if #members == 1 or member.name == wanted.name then return member.read(wanted.type) end
        names[i] = member.name
    end
    local missing = wanted.name and (' and none is called "%s"'):format(wanted.name) or ", not one"
    return errors.raise("%s holds %s (%s)%s", path, format.plural(#members, "array"), format.list(names, 8), missing)
end

---@param entry NamedDatum
---@return Tensor|table
local function as_declared(entry)
    local datum, optional = entry.datum, entry.type and entry.type.kind == "optional"
    local wrapped = type(datum) == "table" and datum.kind == "optional"
    return optional and not wrapped and { datum, kind = "optional" } or datum
end

---Files of an earlier, longer set would be read as part of this one, so they are removed.
---@param folder string
---@param entries NamedDatum[]
---@param side string
local function write_folder(folder, entries, side)
    local made, problem = system.make_folder(folder)
    if not made then errors.raise("cannot make the folder %s: %s", folder, problem) end
    local function path(index) return ("%s%s_%d.pb"):format(folder:gsub("/*$", "/", 1), side, index - 1) end
    for index, entry in ipairs(entries) do data.save_proto(path(index), as_declared(entry), entry.name) end
    local stale = #entries + 1
    while system.stat(path(stale)) == "file" and os.remove(path(stale)) do stale = stale + 1 end
end

---@param path string
---@param entries NamedDatum[]
---@param side string
local function write_side(path, entries, side)
    local kind = ending(path)
    if path:find "/$" or system.stat(path) == "folder" then return write_folder(path, entries, side) end
    if kind ~= "npz" and kind ~= "npy" and kind ~= "pb" then
        errors.raise("%s should end in .npy, .npz or .pb, or in / for a folder", path)
    elseif kind ~= "npz" and #entries ~= 1 then
        errors.raise("%s holds one tensor, and there are %d; use .npz, or a folder ending in /", path, #entries)
    elseif kind == "pb" then
        return data.save_proto(path, as_declared(entries[1]), entries[1].name)
    end
    for _, entry in ipairs(entries) do
        if type(entry.datum) == "table" then
            errors.raise('NumPy files hold only tensors, and "%s" is none; use .pb or a folder', entry.name)
        end
    end
    if kind == "npz" then return data.save_npz(path, entries) end
    data.save_npy(path, entries[1].datum --[[@as Tensor]])
end

---Writes a .npy, .npz or .pb file; or for a path that ends in / or is a folder, output_0.pb and so on.
---@param path string
---@param entries NamedDatum[]
function tensor_files.write_outputs(path, entries)
    write_side(path, entries, "output")
end

---The same, with input_0.pb and so on.
---@param path string
---@param entries NamedDatum[]
function tensor_files.write_inputs(path, entries)
    write_side(path, entries, "input")
end

---One value to a file.
---@param path string
---@param datum Tensor|table
---@param name? string
function tensor_files.write(path, datum, name)
    write_side(path, { { name = name or "arr_0", datum = datum } }, "output")
end

return tensor_files
