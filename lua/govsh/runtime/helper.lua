-- Finds onnxruntime's library, and talks to govsh-runtime. src/runtime/main.c describes the commands.

local errors = require "govsh.base.errors"
local lists = require "govsh.base.lists"
local settings = require "govsh.base.settings"
local system = require "govsh.base.system"

require "govsh.runtime.options"

local helper = {}

local SYSTEM_NAMES = { "libonnxruntime.so.1", "libonnxruntime.so" }
local SIGALRM_STATUS, PYTHON_SECONDS = 128 + 14, 20

-- The current folder is taken off the path, so that a folder there cannot pass for the package.
local FIND_PACKAGE = [[
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util
print(importlib.util.find_spec("onnxruntime").submodule_search_locations[0], end="")]]

---@class RuntimeReply
---@field status "ok"|"failed"|"unable"|"crashed"|"hung"|"skipped" The last for what follows a crash or a hang.
---@field text string The figures; or why not.

---@param done govsh.RunResult
---@return RuntimeReply
local function ending_of(done)
    if done.status == SIGALRM_STATUS then
        local limit = settings.get "runtime_time"
        return { status = "hung", text = ("no end after %d s (`set runtime_time`)"):format(limit) }
    end
    local said = done.stderr:match "([^\n]*%S)%s*$"
    local cause = done.signal or ("status " .. done.status)
    return { status = "crashed", text = cause .. (said and ": " .. said or "") }
end

---@param library string
---@param commands (string|integer)[][]
---@return RuntimeReply[] replies That of opening the library, and then one for each command.
local function converse(library, commands)
    local words, replies = {}, {}
    for _, command in ipairs(commands) do table.insert(words, table.concat(command, "\0") .. "\0") end
    local argv = { system.program "govsh-runtime", library, tostring(settings.get "runtime_time") }
    local done = system.run(argv, { input = table.concat(words) })
    for status, text in done.stdout:gmatch "(%a+) ?([^\n]*)\n" do
        table.insert(replies, { status = status, text = text })
    end
    if #replies <= #commands then table.insert(replies, ending_of(done)) end
    for index = #replies + 1, #commands + 1 do replies[index] = { status = "skipped", text = "" } end
    return replies
end

---@return string? path
local function library_of_python()
    local ran, done = pcall(system.run, { "python3", "-c", FIND_PACKAGE }, { timeout = PYTHON_SECONDS })
    if not ran and system.interrupted() then error(done, 0) end
    local folder = ran and done.status == 0 and done.stdout .. "/capi"
    for _, name in ipairs(folder and system.names(folder) or {}) do
        if name:find "^libonnxruntime%.so" then return folder .. "/" .. name end
    end
end

---@alias RuntimeLibrary {path: string, release: string}

---@param path string
---@return RuntimeLibrary? library
---@return string problem
local function try(path)
    local reply = converse(path, {})[1]
    return reply.status == "ok" and { path = path, release = reply.text } or nil, reply.text
end

---@param given string
---@return RuntimeLibrary
local function open_given(given)
    local path, problem = system.realpath(given)
    local library
    if path then library, problem = try(path) end
    return library or errors.raise("%s cannot serve as onnxruntime's library: %s", given, problem)
end

---@return RuntimeLibrary? library
---@return string? problem With one that is there.
local function search()
    local library, problem, old
    for _, name in ipairs(SYSTEM_NAMES) do
        library, problem = try(name)
        if library then return library end
        old = old or problem:find "too old" and ("%s: %s"):format(name, problem)
    end
    local path = library_of_python()
    if path then library, problem = try(path) end
    return library, path and ("%s: %s"):format(path, problem) or old or nil
end

---@type table<string, RuntimeLibrary> By the setting.
local found = {}

---A library that the user has named must work, so that is an error and not an absence.
---@return RuntimeLibrary? library
---@return string? problem
function helper.find()
    local given, problem = settings.get "onnxruntime" or "", nil
    if not found[given] and given ~= "" then found[given] = open_given(given) end
    if not found[given] then found[given], problem = search() end
    return found[given], problem
end

---@return RuntimeLibrary
function helper.library()
    local library, problem = helper.find()
    return library or errors.raise("onnxruntime was not found%s: `pip install onnxruntime`, or `set onnxruntime=PATH`",
        problem and (" (%s)"):format(problem) or "")
end

---@param commands (string|integer)[][]
---@return RuntimeReply[] replies One for each command.
function helper.ask(commands)
    local library = helper.library()
    local replies = converse(library.path, commands)
    if replies[1].status ~= "ok" then errors.raise("%s no longer opens: %s", library.path, replies[1].text) end
    return lists.part(replies, 2, #replies)
end

return helper
