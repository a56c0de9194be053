-- Loads users' Lua so that the text of a function can be found again.

local format = require "govsh.base.format"
local system = require "govsh.base.system"

local chunks = {}

---@type table<string, string> Of files, by path, as each was when it was loaded or first asked for.
local texts = {}

---Lua keeps the text of a chunk that has no name, and shows its start in messages. So the name goes there.
---@param text string
---@param name string What messages are to call it; see chunks.tidy.
---@return function? chunk
---@return string? problem
function chunks.of_text(text, name)
    local chunk, problem = load(("--[=[%s]=]%s"):format(name, text), nil, "t")
    return chunk, problem and chunks.tidy(problem)
end

---@param message string
---@return string message With the names that chunks.of_text was given.
function chunks.tidy(message)
    return (message:gsub('%[string "%-%-%[=%[(.-)%]=%].-"%]:', "%1:"))
end

---@param path string
---@return string
local function read(path)
    return (format.clean(system.read_file(path)):gsub("^#[^\n]*", ""))
end

---Raises if the file cannot be read or compiled.
---@param path string
---@return function chunk
---@return string text
function chunks.of_file(path)
    local text = read(path)
    local chunk, problem = load(text, "@" .. path, "t")
    if not chunk then error(problem, 0) end
    texts[path] = text
    return chunk, text
end

---Wraps `dofile` or `loadfile`, which may load a file anew.
---@param loader function
---@return function
function chunks.forgetting(loader)
    return function(path, ...)
        if path then texts[path] = nil end
        return loader(path, ...)
    end
end

---@param source string As debug.getinfo gives it.
---@return string? text
function chunks.text(source)
    local path = source:match "^@(.*)"
    if not path then return not source:find "^=" and source or nil end
    if not texts[path] and system.stat(path) == "file" then texts[path] = read(path) end
    return texts[path]
end

return chunks
