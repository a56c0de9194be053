-- Writes the annotations of `gov` for lua-language-server.

local arguments = require "govsh.base.arguments"
local command = require "govsh.command"
local format = require "govsh.base.format"

local annotations = {}

local JSON_TYPES = { object = "table", array = "table", null = "nil" }

local function lua_type(parameter)
    if parameter.type ~= "choice" then return arguments.types[parameter.type].lua end
    return '"' .. table.concat(parameter.choices, '"|"') .. '"'
end

---@param entry govsh.Command
---@return string
function annotations.command(entry)
    local lines, names = {}, {}
    local function add(text, ...) lines[#lines + 1] = text:format(...):gsub("%s*\n%s*", " ") end
    add("---@class gov.%s.Options", entry.name)
    for _, option in ipairs(entry.options) do
        add('---@field ["%s"]? %s %s', option.name, lua_type(option), option.help)
    end
    if entry.keys then add("---@field [string] any %s", entry.keys.help) end
    add ""
    add("---@class gov.%s.Result", entry.name)
    -- Where the JSON is made apart, its fields say nothing of the Lua result.
    for _, field in ipairs(entry.json and {} or entry.returns) do
        local type = field.type:gsub("%a+", JSON_TYPES):gsub(" or ", "|")
        add('---@field ["%s"] %s %s', field.name, type, field.help)
    end
    add "---@field [any] any"
    add ""
    add("---%s", entry.summary)
    for index, argument in ipairs(entry.args) do
        names[index] = argument.many and "..." or argument.name
        local type = lua_type(argument) .. ((argument.optional or argument.many) and "|table" or "")
        add("---@param %s%s %s %s", names[index], argument.optional and "?" or "", type, argument.help)
    end
    if names[#names] ~= "..." then
        names[#names + 1] = "options"
        add("---@param options? gov.%s.Options", entry.name)
    end
    add("---@return %s", entry.lua_result or ("gov.%s.Result"):format(entry.name))
    add("function gov.%s(%s) end", entry.name, table.concat(names, ", "))
    return table.concat(lines, "\n") .. "\n\n"
end

---@param functions string
---@return string
function annotations.module(functions)
    local lines = { "---@meta govsh", "", "---@class gov", "---@field version string" }
    for _, name in ipairs(format.keys(command.exports)) do
        local export = command.exports[name]
        lines[#lines + 1] = ("---@field %s %s %s"):format(name, export.type or "any", export.summary)
    end
    return table.concat(lines, "\n") .. "\ngov = {}\n\n" .. functions .. "return gov\n"
end

return annotations
