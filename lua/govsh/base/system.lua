-- Files, folders and other programs.

local core = require "govsh.core.system"
local host = require "govsh.core.host"

---@class govsh.system: govsh.core.system
local system = setmetatable({}, { __index = core })

---The path of one of govsh's own programs.
---@param name "govsh"|"govsh-draw"|"govsh-prove"
---@return string
function system.program(name)
    return host.program_folder .. "/" .. name
end

---The sorted names in a folder; none where it cannot be read.
---@param folder string
---@return string[]
function system.names(folder)
    local names = core.list(folder) or {}
    table.sort(names)
    return names
end

---The modules in one of govsh's own folders, sorted: "govsh.rules" gives "govsh.rules.conv" and its siblings.
---@param package_name string
---@return string[]
function system.modules(package_name)
    local modules = {}
    for _, name in ipairs(system.names(host.data_folder .. "/lua/" .. package_name:gsub("%.", "/"))) do
        local stem = name:match "^([%w_]+)%.lua$"
        modules[#modules + 1] = stem and package_name .. "." .. stem
    end
    return modules
end

---Makes a folder and those above it.
---@param path string
---@param mode? integer
---@return true? made
---@return string? problem
function system.make_folder(path, mode)
    if core.stat(path) == "folder" then return true end
    local parent = path:match "^(.+)/[^/]+/*$"
    if parent then system.make_folder(parent, mode) end
    return core.mkdir(path, mode)
end

---@param path string
---@return string
function system.read_file(path)
    local file <close>, problem = io.open(path, "rb")
    if not file then error("cannot read " .. problem, 0) end
    local bytes, failure = file:read "a"
    return bytes or error(("cannot read %s: %s"):format(path, failure), 0)
end

---Writes a whole file, or raises and leaves what was there. A device or a pipe is written in place.
---@param path string
---@param bytes string
function system.write_file(path, bytes)
    local in_place = core.stat(path) == "other"
    local target = in_place and path or core.realpath(path) or path
    local draft = in_place and path or ("%s.%x.tmp"):format(target, math.random(0))
    local file, problem = io.open(draft, "wb")
    if file then
        local _, unwritten = file:write(bytes)
        local _, unclosed = file:close()
        problem = unwritten or unclosed or not in_place and select(2, os.rename(draft, target)) or nil
    end
    if not problem then return end
    if not in_place then os.remove(draft) end
    error(("cannot write %s: %s"):format(path, problem:match ": ([^:]*)$" or problem), 0)
end

return system
