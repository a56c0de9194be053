-- Versions as a Lua script that makes them again.

local actions = require "govsh.history.actions"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local message = require "govsh.base.message"
local source = require "govsh.history.source"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local record = {}

local PREAMBLE = [[local gov = require "govsh"]]
local REFUSAL = "cannot record %s: it was made with %s.\n"
    .. "Put the rule or pass in a file, `use` that, and run it with `pass NAME`."

---@class govsh.Recording A script in the making. Versions get other numbers when it runs, so it keeps them in a table.
---@field start Version The one that it starts from.
---@field standalone boolean It may run in any folder, and writes no file.
---@field items (string|govsh.Action)[] Lines, and the places after which an action's versions can be named.
---@field made table<govsh.Action, true>
---@field named table<Version, true>
---@field cursor Version The current one at this point of the script.
---@field steps integer
---@field changed table<string, Version> By each file that is no longer as a step read it: that step.
local Recording = {}
Recording.__index = Recording

---@param start Version
---@param standalone boolean
---@return govsh.Recording
local function new_recording(start, standalone)
    local recording = { start = start, standalone = standalone, items = {}, made = {}, named = {}, cursor = start }
    recording.steps = 0
    recording.changed = {}
    return setmetatable(recording, Recording)
end

---@param version Version
---@return boolean
function Recording:has(version)
    return version == self.start or self.made[actions.that_made(version)] or false
end

---@param version Version
---@return string expression
function Recording:name(version)
    if not self:has(version) then errors.raise("%s, which the script does not make", version.name) end
    self.named[version] = true
    return ("at[%s]"):format(source.quote(version.name))
end

---@param version Version
function Recording:go_to(version)
    if version ~= self.cursor then table.insert(self.items, ("gov.checkout(%s)"):format(self:name(version))) end
    self.cursor = version
end

---@param action govsh.Action
---@return string
function Recording:call_source(action)
    local call = action.call or errors.raise "a Lua function"
    local function argument(value)
        if action.versions[value] then return self:name(action.versions[value]) end
        local spell_tensor = self.standalone and state.scratch and state.scratch.spell_tensor or nil
        local given = self.standalone and action.paths[value] or value
        return source.of(given, action.base and action.base.model, spell_tensor)
    end
    local parts, options = {}, {}
    for index = 1, call.args.n do parts[index] = argument(call.args[index]) end
    for _, name in ipairs(format.keys(call.options)) do
        local only_writes = self.standalone and name == "save" and not call.entry.keys
        if not only_writes then table.insert(options, source.field(name, argument(call.options[name]))) end
    end
    if #options > 0 then table.insert(parts, source.braces(options)) end
    return ("gov.%s(%s)"):format(call.name, table.concat(parts, ", "))
end

---@param action govsh.Action
---@return string? problem What it was made with, if that cannot be written down.
function Recording:add(action)
    if action.base and not self:has(action.base) then return action.base.name .. ", which the script does not make" end
    local ok, line = pcall(self.call_source, self, action)
    if not ok then return errors.message(line) end
    if action.base then self:go_to(action.base) end
    table.insert(self.items, line)
    table.insert(self.items, action)
    self.made[action] = true
    for _, path in ipairs(actions.changed_files(action)) do self.changed[path] = action.steps[1] end
    self.cursor = action.steps[#action.steps] or self.cursor
    self.steps = self.steps + #action.steps
    return nil
end

---@param lines string[]
---@param steps Version[] Those of one call, of which the last is the current one.
function Recording:add_names(lines, steps)
    for index, step in ipairs(steps) do
        local back = #steps - index
        local here = back == 0 and "gov.log().current" or ("gov.undo(%d).version"):format(back)
        for _, version in ipairs { step, table.unpack(step.passes) } do
            if self.named[version] then
                local pass = version.step and " .. " .. source.quote(version.name:match "%.%d+$") or ""
                table.insert(lines, ("%s = %s%s"):format(self:name(version), here, pass))
                if back > 0 then table.insert(lines, ("gov.redo(%d)"):format(back)) end
            end
        end
    end
end

---@return string
function Recording:text()
    local lines = {}
    if next(self.named) then table.insert(lines, "local at = {} -- versions, by the names that they first had") end
    if self.named[self.start] then table.insert(lines, self:name(self.start) .. " = gov.log().current") end
    for _, item in ipairs(self.items) do
        if type(item) == "string" then table.insert(lines, item) else self:add_names(lines, item.steps) end
    end
    return table.concat(lines, "\n")
end

---The actions that lead to a version, to those that they name in turn, and the preparations that came before any.
---@param goal Version
---@return govsh.Action[]
local function actions_for(goal)
    local all = actions.list()
    local needed = {}
    local chosen = {}
    local function need(version)
        local action = actions.that_made(version)
        if action then needed[action] = true end
    end
    need(goal)
    for index = #all, 1, -1 do
        local action = all[index]
        if needed[action] or (#action.steps == 0 and #chosen > 0) then
            table.insert(chosen, action)
            if action.base then need(action.base) end
            for _, version in pairs(action.versions) do need(version) end
        end
    end
    local ordered = {}
    for index = #chosen, 1, -1 do table.insert(ordered, chosen[index]) end
    return ordered
end

---@param action govsh.Action
---@return string
local function describe(action)
    local step = action.steps[1]
    return step and ("%s (%s)"):format(step.name, step.label) or ("`%s`"):format(action.call.line)
end

---Writes the way to the current version.
---@param file string
---@return {file: string, steps: integer}
function record.write(file)
    local recording, path = new_recording(history.versions()[1], false), history.path()
    for _, action in ipairs(actions_for(history.version())) do
        local problem = recording:add(action)
        if problem then errors.raise(REFUSAL, describe(action), problem) end
    end
    recording:go_to(history.version())
    local script = { "#!/usr/bin/env govsh", "-- govsh [MODEL] SCRIPT.lua [RESULT.onnx]", PREAMBLE }
    if path then table.insert(script, ("if not gov.is_open() then gov.open(%s) end"):format(source.quote(path))) end
    table.insert(script, "\n" .. recording:text() .. "\n\nif arg and arg[1] then gov.save(arg[1]) end\n")
    system.write_file(file, table.concat(script, "\n"))
    local on_disk = state.opened.on_disk
    if on_disk ~= recording.start then
        message.warn("the script is for the model as it was opened, and %s now holds %s", path, on_disk.name)
    end
    for _, changed in ipairs(format.keys(recording.changed)) do
        local step = recording.changed[changed]
        message.warn("the script reads %s, which has changed since %s read it", changed, step.name)
    end
    return { file = file, steps = recording.steps }
end

---@class govsh.TreeScript
---@field text string
---@field steps integer
---@field left_out table<Version, string> Steps that follow from `start` and cannot be written down, with the reason.
---@field changed table<string, Version> As in a recording.

---All that can be written down of the versions that follow from `start`, with their tags.
---@param start Version
---@return govsh.TreeScript
function record.tree(start)
    local recording, left_out = new_recording(start, true), {}
    for _, action in ipairs(actions.list()) do
        local follows = not action.base or recording:has(action.base)
        local problem = follows and recording:add(action)
        if problem and action.steps[1] then left_out[action.steps[1]] = problem end
    end
    for _, tag in ipairs(format.keys(history.tags())) do
        local version = history.tags()[tag]
        if recording:has(version) then
            table.insert(recording.items, ("gov.tag(%s, %s)"):format(source.quote(tag), recording:name(version)))
        end
    end
    if recording:has(history.version()) then recording:go_to(history.version()) end
    local text = PREAMBLE .. "\n" .. recording:text()
    return { text = text, steps = recording.steps, left_out = left_out, changed = recording.changed }
end

return record
