-- Annotations for lua-language-server: reads those of lua/meta for the manual, and writes those of the commands.

local arguments = require "govsh.base.arguments"
local command = require "govsh.command"
local format = require "govsh.base.format"
local lpeg = require "lpeg"
local system = require "govsh.base.system"

local annotations = {}

-- A type ends at a space that is outside brackets and follows no colon or comma.
local TYPE = lpeg.P {
    lpeg.C((lpeg.V "group" + lpeg.S ":," * " " + (1 - lpeg.P " ")) ^ 1) * lpeg.P " " ^ 0 * lpeg.C(lpeg.P(1) ^ 0),
    group = lpeg.S "({<" * (lpeg.V "group" + (1 - lpeg.S ")}>")) ^ 0 * lpeg.S ")}>",
}

local function method_row(name, parameters, notes)
    local text, results, typed = {}, {}, {}
    for _, note in ipairs(notes) do
        local parameter, rest = note:match "^@param ([%w_.]+)%?? (.*)"
        local type, comment = TYPE:match(rest or note:match "^@return (.*)" or "")
        if not note:find "^@" then
            text[#text + 1] = note
        elseif parameter then
            typed[parameter] = note:match "^@param (%S+)" .. ": " .. type
            text[#text + 1] = comment ~= "" and ("`%s`: %s"):format(parameter, comment) or nil
        elseif type then
            results[#results + 1] = type
            text[#text + 1] = comment:find " " and comment:gsub("^(%S+)", "Returns `%1`:") or nil
        end
    end
    local signature = (":%s(%s)"):format(name, (parameters:gsub("[%w_.]+", typed)))
    return { signature, table.concat(results, ", "), table.concat(text, " ") }
end

local function field_row(name, rest)
    local type, comment = TYPE:match(rest)
    local parameters, results = type:match "^fun%(self: %w+,? ?(.*)%):? ?(.*)"
    return parameters and { (":%s(%s)"):format(name, parameters), results, comment } or { name, type, comment }
end

-- A comment's indented lines become a paragraph of their own, which is kept as it is.
local function as_prose(notes)
    local text = ""
    for index, note in ipairs(notes) do
        local starts_code = note:find "^%s" and index > 1 and notes[index - 1]:find "^%S"
        text = text .. (starts_code and "\n" or "") .. note .. "\n"
    end
    return text
end

local function read_file(text, classes)
    local notes, class = {}, nil
    for line in text:gmatch "([^\n]*)\n" do
        local name, base, about = line:match "^%-%-%-@class ([%w_.]+):? ?([%w_]*)(.*)"
        local field, rest = line:match "^%-%-%-@field ([%w_?]+) (.*)"
        local owner, method, parameters = line:match "^function ([%w_]+):([%w_]+)%((.*)%) end"
        if name then
            local inherits = line:find(name .. ":", 1, true) and "It has the fields of " .. base .. " too." or base
            class = { prose = as_prose(notes) .. "\n" .. inherits .. about, rows = {} }
            classes[name] = class
        elseif field then
            table.insert(class.rows, field_row(field, rest))
        elseif classes[owner] then
            table.insert(classes[owner].rows, method_row(method, parameters, notes))
        end
        if line:find "^%-%-%-" and not name and not field then table.insert(notes, line:sub(4)) else notes = {} end
    end
end

---@param folder string
---@return table<string, { prose: string, rows: string[][] }>
function annotations.read_classes(folder)
    local classes = {}
    for _, name in ipairs(system.names(folder)) do
        read_file(system.read_file(folder .. "/" .. name), classes)
    end
    return classes
end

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
        lines[#lines + 1] = ("---@field %s any %s"):format(name, command.exports[name].summary)
    end
    return table.concat(lines, "\n") .. "\ngov = {}\n\n" .. functions .. "return gov\n"
end

return annotations
