-- The calls that made versions or prepared for them, noted so that a script can make them again. What a name such as
-- @-1, a tag or a relative path meant is settled as the call ends, since it may mean something else later.

local calls = require "govsh.base.calls"
local format = require "govsh.base.format"
local history = require "govsh.history"
local lists = require "govsh.base.lists"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local actions = {}

---@class govsh.Action
---@field call? govsh.Call Absent for a step that no command made.
---@field opened? govsh.Opened The model that it belongs to; absent if it holds for any.
---@field base? Version The one that it was made on; absent if that does not matter.
---@field steps Version[] Those that it made.
---@field versions table<any, Version> By the argument that names each.
---@field paths table<string, string> The absolute form of each argument that names a file.
---@field stamps table<string, string> By that form: the state that the file was in.

-- These make no step, but decide what later steps do. `input` speaks of the names in one version.
local PREPARATIONS = { use = "any", set = "any", input = "version" }
local MAY_BE_PATH = { file = true, version = true, tensors = true, any = true }

---@type govsh.Action[]
local noted = {}
---@type table<Version, govsh.Action>
local action_of = setmetatable({}, { __mode = "k" })

---Calls `visit` with each argument and option of a call, and its parameter.
---@param call govsh.Call
---@param visit fun(value: any, parameter: govsh.Parameter)
local function each_argument(call, visit)
    local entry = assert(call.entry)
    local args, options = assert(entry.args), {}
    for index = 1, call.args.n do visit(call.args[index], args[math.min(index, #args)]) end
    for _, option in ipairs(entry.options or {}) do options[option.name] = option end
    for name, value in pairs(call.options) do visit(value, assert(options[name] or entry.keys)) end
end

---@param what any
---@param base Version
---@return Version?
local function version_meant(what, base)
    if type(what) == "table" then return what end
    if type(what) == "userdata" then
        for _, step in ipairs(history.versions()) do
            if step.model == what then return step end
            for _, pass in ipairs(step.passes) do
                if pass.model == what then return pass end
            end
        end
    elseif type(what) == "string" and what:find "^@" then
        local back = what == "@" and 0 or tonumber(what:match "^@%-(%d+)$")
        local way = back and history.way_to(base)
        if way then return way[#way - back] end
        local found, version = pcall(history.find, what)
        return found and version or nil
    end
end

---@param action govsh.Action
local function settle_arguments(action)
    each_argument(action.call, function(value, parameter)
        local version = parameter.type == "version" and action.base and version_meant(value, action.base)
        if version then
            action.versions[value] = version
        elseif MAY_BE_PATH[parameter.type] and type(value) == "string" and system.stat(value) then
            action.paths[value] = value:find "^/" and value or ("%s/%s"):format(system.realpath ".", value)
            local kind, _, stamp = system.stat(value)
            action.stamps[action.paths[value]] = kind == "file" and stamp or nil
        end
    end)
end

---@param call? govsh.Call
---@return govsh.Action
local function note(call)
    local action = { call = call, steps = {}, versions = {}, paths = {}, stamps = {} }
    table.insert(noted, action)
    return action
end

local function note_new_steps()
    local steps = history.is_open() and history.versions() or {}
    local first = #steps + 1
    while first > 2 and not action_of[steps[first - 1]] do first = first - 1 end
    for index = first, #steps do
        local step, action = steps[index], noted[#noted]
        if not (action and step.call and action.call == step.call) then
            action = note(step.call)
            action.opened, action.base = state.opened, step.parent
            if step.call then settle_arguments(action) end
        end
        table.insert(action.steps, step)
        action_of[step] = action
    end
end

local function forget_earlier_models()
    local kept = {}
    for _, action in ipairs(noted) do
        if not action.opened or action.opened == state.opened then table.insert(kept, action) end
    end
    noted = kept
end

calls.observe(function(call)
    if call.name == "open" then forget_earlier_models() end
    note_new_steps()
    if not PREPARATIONS[call.name] or (call.args.n == 0 and not next(call.options)) then return end
    local action = note(call)
    if PREPARATIONS[call.name] == "version" then
        action.opened = state.opened
        action.base = history.version()
    end
    settle_arguments(action)
end)

---@return govsh.Action[] actions In the order in which they were taken.
function actions.list()
    note_new_steps()
    forget_earlier_models()
    return noted
end

---@param action govsh.Action
---@return string[] paths The files that its steps read, and that have been written or removed since.
function actions.changed_files(action)
    return lists.filter(action.steps[1] and format.keys(action.stamps) or {}, function(path)
        return select(3, system.stat(path)) ~= action.stamps[path]
    end)
end

---@param version Version A step or a pass.
---@return govsh.Action? action Absent for @0.
function actions.that_made(version)
    return action_of[version.step or version]
end

return actions
