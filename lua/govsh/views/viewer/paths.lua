-- Takes the folders of this machine out of the labels of steps. A node's name may look like a path too, and stays.

local history = require "govsh.history"
local quote = require("govsh.base.words").quote
local system = require "govsh.base.system"

local paths = {}

---Whether it starts in a folder of this machine, though the file itself may be gone.
---@param text string
---@return boolean
local function is_path(text)
    local top = text:match "^(/[^/]+)/"
    return (text:find "^~/" or text:find "^%.%.%.?[^ ]*/" or top and system.stat(top) == "folder") and true or false
end

---@param found table<string, true>
---@param given any An argument or an option of a command.
local function add_files(found, given)
    if type(given) ~= "string" then return end
    local path = given:match "^[^=/]*=(.*)" or given
    if path:find "[^/]/" and (system.stat(path) or is_path(path)) then found[path] = true end
end

---@param versions Version[]
---@return string[] files Those that were named in commands, the longest first.
local function named_files(versions)
    local found, files = { [history.path() or ""] = true }, {}
    for _, version in ipairs(versions) do
        for _, values in ipairs { version.call and version.call.args or {}, version.call and version.call.options } do
            for _, given in pairs(values) do
                add_files(found, given)
            end
        end
    end
    for path in pairs(found) do
        files[#files + 1] = path:find "/" and path or nil
    end
    table.sort(files, function(a, b) return #a > #b end)
    return files
end

---@param path string
---@return string
local function last_part(path)
    return path:match "([^/]*)/*$"
end

---@param word string
---@return string?
local function shortened(word)
    return is_path(word) and last_part(word) or nil
end

---@param versions Version[]
---@return fun(text: string): string
function paths.remover(versions)
    local files = named_files(versions)
    return function(text)
        for _, path in ipairs(text:find "/" and files or {}) do
            for _, spell in ipairs { quote, tostring } do
                text = text:gsub(spell(path):gsub("%p", "%%%0"), function() return spell(last_part(path)) end)
            end
        end
        return (text:gsub("[^%s'\"=,()]+", shortened))
    end
end

return paths
