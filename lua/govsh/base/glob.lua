-- Patterns for names, in which `*` is any text and `?` one character.

local regex = require "govsh.core.regex"

local glob = {}

---@param text string
---@return boolean
function glob.has_wildcards(text)
    return text:find "[*?]" ~= nil
end

---@param pattern string
---@return string expression A regular expression for whole names, with a group for each wildcard.
---@return integer groups
function glob.expression(pattern)
    local groups = 0
    local expression = pattern:gsub("%p", function(symbol)
        if symbol ~= "*" and symbol ~= "?" then return "\\" .. symbol end
        groups = groups + 1
        return symbol == "*" and "(.*?)" or "(.)"
    end)
    return "^" .. expression .. "$", groups
end

---A name that is spelled like a pattern stands for itself alone.
---@param pattern string
---@param names table<string, any>
---@return string[] matching Sorted.
function glob.select(pattern, names)
    if names[pattern] then return { pattern } end
    local matches, matching = regex.substitution(glob.expression(pattern), ""), {}
    for name in pairs(names) do
        if matches(name) then table.insert(matching, name) end
    end
    table.sort(matching)
    return matching
end

return glob
