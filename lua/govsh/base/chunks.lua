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

-- What comes along when code is copied from a page or a terminal, and which Lua reports as a bare byte.
local PASTED = {
    { "\u{a0}", "a no-break space" },
    { "\226\128[\152\153\156\157]", "a curly quote" },
    { "\27%[", "a terminal's colour code" },
}

---@param problem string Why the text does not compile.
---@param text string
---@return string
local function with_cause(problem, text)
    local number = tonumber(problem:match ":(%d+): ")
    for line in (text .. "\n"):gmatch "([^\n]*)\n" do
        number = number and number - 1
        for _, pasted in ipairs(number == 0 and PASTED or {}) do
            if line:find(pasted[1]) then return ("%s; the line has %s"):format(problem, pasted[2]) end
        end
    end
    return problem
end

---Raises if the file cannot be read or compiled.
---@param path string
---@return function chunk
---@return string text
function chunks.of_file(path)
    local text = read(path)
    local chunk, problem = load(text, "@" .. path, "t")
    if not chunk then error(with_cause(tostring(problem), text), 0) end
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
