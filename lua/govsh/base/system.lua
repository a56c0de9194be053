-- Files, folders and other programs.

local core = require "govsh.core.system"
local door = require "govsh.core.door"
local host = require "govsh.core.host"
local state = require "govsh.base.state"

---@class govsh.system: govsh.core.system
local system = setmetatable({}, { __index = core })

system.PRIVATE_FOLDER = tonumber("700", 8)

local USER_FOLDERS = { config = { "XDG_CONFIG_HOME", ".config" }, state = { "XDG_STATE_HOME", ".local/state" } }

---The XDG specification has a relative path ignored, which also keeps the current folder out of it.
---@param kind "config"|"state"
---@return string? path govsh's own folder of that kind, which may not exist yet.
function system.user_folder(kind)
    local variable, below_home = table.unpack(USER_FOLDERS[kind])
    local base = os.getenv(variable) or ""
    if not base:find "^/" then base = (os.getenv "HOME" or "."):gsub("/*$", "/", 1) .. below_home end
    return base:find "^/" and base .. "/govsh" or nil
end

---The path of one of govsh's own programs.
---@param name "govsh"|"govsh-draw"|"govsh-view"|"govsh-prove"|"govsh-runtime"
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

---The way for a command to write anything but a model or a tensor: see govsh.core.door.
---@type fun(path: string, bytes: string)
system.write_file = door.write

---@param path string
local function remove_tree(path)
    -- A link to a folder is removed at once, and so never entered.
    if os.remove(path) then return end
    for _, name in ipairs(system.names(path)) do remove_tree(path .. "/" .. name) end
    os.remove(path)
end

---Where temporary files go.
---@return string
function system.temporary_folder()
    local given = os.getenv "TMPDIR" or ""
    return state.scratch and state.scratch.path or given ~= "" and given or "/tmp"
end

---@param path string
---@return {path: string} folder Declare it <close>, which removes it with all in it.
function system.doomed_folder(path)
    return setmetatable({ path = path }, { __close = function() remove_tree(path) end })
end

---A new private folder for files that the user never sees. Declare it <close>, which removes it with all in it.
---@return {path: string}
function system.scratch_folder()
    local made = core.run { "mktemp", "--directory", "--tmpdir=" .. system.temporary_folder(), "govsh-XXXXXX" }
    if made.status ~= 0 then error("cannot make a temporary folder: " .. made.stderr:gsub("\n$", ""), 0) end
    return system.doomed_folder((made.stdout:gsub("\n$", "")))
end

return system
