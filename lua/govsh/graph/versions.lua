-- Finds versions by name. govsh.history makes them, and has them checked by floors that need to find them first.

local calls = require "govsh.base.calls"
local door = require "govsh.core.door"
local onnx = require "govsh.core.onnx"
local state = require "govsh.base.state"

local versions = {}

---@return boolean
function versions.is_open()
    return state.opened ~= nil
end

---@return Version
function versions.current()
    return state.opened and state.opened.current or error("no model is open; try `open FILE`", 0)
end

---@return Model model The current version's; inside a step, the draft.
function versions.model()
    return state.step and state.step.model or versions.current().model
end

---@param version? Version By default the current one.
---@return Version[] way From @0 to it.
function versions.way_to(version)
    local backwards, way = {}, {}
    version = version or versions.current()
    while version do
        table.insert(backwards, version)
        version = version.parent
    end
    for i = #backwards, 1, -1 do way[#way + 1] = backwards[i] end
    return way
end

---Numbers are in order, but those of dropped steps are missing.
local function numbered(number)
    local steps = state.opened.versions
    for index = number < #steps and number + 1 or #steps, 1, -1 do
        if steps[index].name == "@" .. number then return steps[index] end
    end
end

---@param name string "@3", "@3.2", "@-1" or "@tag".
---@return Version
function versions.find(name)
    local here = versions.current()
    local step, pass = name:match("^@(%d+)%.(%d+)$")
    local back = tonumber(name:match("^@%-(%d+)$"))
    local found
    if back then
        local way = versions.way_to(here)
        found = way[#way - back]
    elseif step then
        found = numbered(tonumber(step))
        found = found and found.passes[tonumber(pass)]
    else
        local number = tonumber(name:match("^@(%d+)$"))
        found = name == "@" and here or number and numbered(number) or state.opened.tags[name:sub(2)]
    end
    return found or error(("there is no version %s; this is %s, and `log` lists the others"):format(name, here.name), 0)
end

---What a changing command reads may become part of the model, and so of all that is written from it.
---@param path string
---@return Model
local function load_file(path)
    local model, call = onnx.load(path), calls.innermost()
    if call and call.entry.changes then door.derive(path) end
    return model
end

---Wherever a version is taken, a model file is too.
---@param what string|Version|Model
---@return Model model
---@return string name
---@return Version? version Absent for a file or a bare model.
function versions.resolve(what)
    if type(what) == "userdata" then return what --[[@as Model]], "the given model", nil end
    if type(what) == "string" and what:sub(1, 1) ~= "@" then
        return load_file(what), what, nil
    end
    local version = type(what) == "string" and versions.find(what) or what --[[@as Version]]
    if not version.model then error("expected a version such as @0, or a model file", 0) end
    return version.model, version.name, version
end

return versions
