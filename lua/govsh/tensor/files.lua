-- Tensors on disk: .npy, .npz, TensorProto .pb, and folders in ONNX's test-data layout.

local data = require "govsh.core.data"
local door = require "govsh.core.door"
local errors = require "govsh.base.errors"
local fit = require "govsh.tensor.fit"
local format = require "govsh.base.format"
local message = require "govsh.base.message"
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
---@field label? string What to call it among the others in its folder or archive. Only with one may it go unused.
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
---@param is_wanted fun(member: StoredValue, count: integer): any The others cannot be read, and may be of any kind.
---@return StoredValue[]
local function archive_members(path, is_wanted)
    local members = {}
    local wanted = {}
    local listed = data.load_npz(path, {})
    local loaded = nil
    for i, array in ipairs(listed) do
        local index = tonumber(array.name:match "^arr_(%d+)$")
        members[i] = {
            place = ('"%s" in %s'):format(array.name, path), name = array.name, label = array.name,
            position = index and index + 1, read = function() return assert(loaded and loaded[i].datum) end,
        }
        if is_wanted(members[i], #listed) then table.insert(wanted, array.name) end
    end
    loaded = data.load_npz(path, wanted)
    return members
end

---macOS adds a ._NAME beside each file that it copies, with its attributes.
---@param name string
---@return boolean
local function is_tensor_file(name)
    return (ending(name) == "npy" or ending(name) == "pb") and not name:find "^%._"
end

---Keras numbers its inputs from 1, so input_1.npy may be meant by name. With an input_0.npy that is no name, it is not.
---@param members StoredValue[]
---@param side string
---@param by_name table<string, Value>
local function settle_numbered_arrays(members, side, by_name)
    local by_position = false
    for _, member in ipairs(members) do
        by_position = by_position or (member.name == side .. "_0" and not by_name[member.name])
    end
    for _, member in ipairs(by_position and members or {}) do
        if member.position and ending(member.place) == "npy" then member.name = nil end
    end
end

---@param folder string
---@param side "input"|"output"
---@param by_name table<string, Value>
---@return StoredValue[] members
---@return string[] others The names of the other files.
local function folder_members(folder, side, by_name)
    local members, others = {}, {}
    for _, name in ipairs(system.names(folder)) do
        local stem = is_tensor_file(name) and name:match "^(.*)%."
        local numbered, index = (stem or ""):match "^(%l+put)_(%d+)$"
        if not stem or (numbered and numbered ~= side and not by_name[stem]) then
            table.insert(others, name)
        else
            local member = single_file(folder:gsub("/*$", "/", 1) .. name, numbered == side and index + 1 or nil)
            if not member.position then member.label = name end
            if not member.position and (by_name[stem] or (member.name or "") == "") then member.name = stem end
            table.insert(members, member)
        end
    end
    settle_numbered_arrays(members, side, by_name)
    return members, others
end

---@class govsh.Ports
---@field side "input"|"output"
---@field by_name table<string, Value>
---@field by_position Value[]

---@param values Value[]
---@param side "input"|"output"
---@return govsh.Ports
local function index_ports(values, side)
    local ports = { side = side, by_name = {}, by_position = {} }
    for _, port in ipairs(values) do
        ports.by_name[port.name] = port
        if side == "output" or not port.weight then table.insert(ports.by_position, port) end
    end
    return ports
end

---@param stored StoredValue
---@param ports govsh.Ports
---@return Value?
local function port_for(stored, ports)
    return ports.by_name[stored.name or ""] or ports.by_position[stored.position]
end

---@param path string
---@param ports govsh.Ports
---@return StoredValue[] members
---@return string[] others
local function stored_values(path, ports)
    if system.stat(path) == "folder" then return folder_members(path, ports.side, ports.by_name) end
    if ending(path) ~= "npz" then return { single_file(path, 1) }, {} end
    return archive_members(path, function(member) return port_for(member, ports) end), {}
end

---@param stored StoredValue
---@param ports govsh.Ports
local function refuse_stranger(stored, ports)
    if stored.position then
        errors.raise("%s would be %s %d, and the model has only %d", stored.place, ports.side, stored.position,
            #ports.by_position)
    end
    local known = ("; it has %s"):format(format.list(format.keys(ports.by_name), 8))
    errors.raise("%s is no %s of the model%s", stored.place, ports.side,
        suggest.hint(stored.name or "", ports.by_name, known))
end

---@param folder string
---@param side string
---@param others string[]
local function refuse_empty(folder, side, others)
    local hint = ""
    for _, name in ipairs(others) do
        if hint == "" and name:find "^test_data_set_" then hint = "; try " .. folder:gsub("/*$", "/", 1) .. name end
    end
    errors.raise("%s has no %s_0.pb and no .npy file%s", folder, side, hint)
end

---Where a port is left without a value, an unused one may be its misspelling.
---@param path string
---@param unused string[]
---@param ports govsh.Ports
---@param values table<string, any>
local function report_unused(path, unused, ports, values)
    if #unused == 0 then return end
    local lacking = {}
    for _, port in ipairs(ports.by_position) do
        if not values[port.name] then table.insert(lacking, port.name) end
    end
    table.sort(unused)
    local text = ("unused in %s: %s"):format(path, format.list(unused))
    if #lacking == 0 then return message.note("%s", text) end
    message.warn("%s; it has nothing for %s", text, format.list(lacking, 8))
end

---@param path string
---@param ports govsh.Ports
---@return table<string, Tensor|table> values
---@return string[] unused
local function read_quietly(path, ports)
    local values, places = {}, {}
    local members, unused = stored_values(path, ports)
    for _, stored in ipairs(members) do
        local port = port_for(stored, ports)
        if not port then
            table.insert(unused, stored.label or refuse_stranger(stored, ports))
        elseif places[port.name] then
            errors.raise('%s and %s are both the %s "%s"', places[port.name], stored.place, ports.side, port.name)
        else
            local datum = stored.read(port.declared)
            places[port.name] = stored.place
            values[port.name] = ports.side == "input" and fit.to_type(datum, port.declared, stored.place) or datum
        end
    end
    if not next(values) and #ports.by_position > 0 then
        if members[1] then refuse_stranger(members[1], ports) else refuse_empty(path, ports.side, unused) end
    end
    return values, unused
end

---@param path string
---@param ports govsh.Ports
---@return table<string, Tensor|table>
local function read_side(path, ports)
    local values, unused = read_quietly(path, ports)
    report_unused(path, unused, ports, values)
    return values
end

---Values for a model's inputs, paired by name, otherwise by position among the inputs that have no default.
---@param path string A file or a folder.
---@param model Model
---@return table<string, Tensor|table> values By the input's name. Some inputs may have none.
function tensor_files.read_inputs(path, model)
    return read_side(path, index_ports(model.inputs, "input"))
end

---The same, with no word about what else is there.
---@param path string
---@param model Model
---@return table<string, Tensor|table> values
---@return string[] unused
function tensor_files.read_some_inputs(path, model)
    return read_quietly(path, index_ports(model.inputs, "input"))
end

---As `read_inputs`, for its outputs.
---@param path string
---@param model Model
---@return table<string, Tensor|table>
function tensor_files.read_outputs(path, model)
    return read_side(path, index_ports(model.outputs, "output"))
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
    local members = {}
    local values = {}
    local unknown = {}
    local find = value_finder(model)
    local function value_named(name)
        local side, index = name:match "^(%l+put)_(%d+)$"
        local ports = side == "input" and model.inputs or side == "output" and model.outputs
        return find(name) or ports and ports[tonumber(index) + 1]
    end
    if system.stat(path) ~= "folder" then
        members = ending(path) == "npz" and archive_members(path, function(member) return value_named(member.name) end)
            or { single_file(path) }
    end
    for _, name in ipairs(system.names(path)) do
        local member = is_tensor_file(name) and single_file(path:gsub("/*$", "/", 1) .. name)
        if member and (member.name or "") == "" then member.name = name:match "^(.*)%." end
        members[#members + 1] = member or nil
    end
    for _, member in ipairs(members) do
        local name = member.name or member.place
        local value = value_named(name)
        if value then values[value.name] = member.read(value.declared) else unknown[#unknown + 1] = name end
    end
    return values, unknown
end

---One value from a file.
---@param path string
---@param options? {name?: string, type?: Type} Which array of an archive of several; which message a .pb holds, and the
---element type to take it for.
---@return Tensor|table
function tensor_files.read(path, options)
    local wanted = options or {}
    local names = {}
    local function is_wanted(member, count) return count == 1 or member.name == wanted.name end
    local members = ending(path) == "npz" and archive_members(path, is_wanted) or { single_file(path) }
    for i, member in ipairs(members) do
        if is_wanted(member, #members) then
            return fit.to_type(member.read(wanted.type), wanted.type, member.place)
        end
        names[i] = member.name
    end
    local missing = wanted.name and (' and none is called "%s"'):format(wanted.name) or ", not one"
    return errors.raise("%s holds %s (%s)%s", path, format.plural(#members, "array"), format.list(names, 8), missing)
end

---@param entry NamedDatum
---@return Tensor|table
local function as_declared(entry)
    local datum = entry.datum
    local optional = entry.type and entry.type.kind == "optional"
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
    while system.stat(path(stale)) == "file" do
        door.remove(path(stale), "tensors")
        stale = stale + 1
    end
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
