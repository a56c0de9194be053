-- The reference pages on commands, passes and operators. `help` shows them, and the man pages are made of them.

local arguments = require "govsh.base.arguments"
local command = require "govsh.command"
local format = require "govsh.base.format"
local settings = require "govsh.base.settings"

local reference = {}

---A page is a list of these. Each has an optional heading, and one of the other fields.
---@class govsh.Block
---@field heading? string
---@field prose? string
---@field code? string
---@field rows? string[][] the last cell of each is prose
---@field terms? string[][] each a term that may be long, and the prose that goes below it

local GROUP_ORDER = {
    "Files", "Look", "Run", "Compare", "Change", "Surgery", "History", "Pictures", "Proof", "Settings",
}

---The commands by group; groups of a user's own come last.
---@return { name: string, commands: govsh.Command[] }[]
function reference.groups()
    local groups, named = {}, {}
    local function group(name)
        if not named[name] then
            named[name] = { name = name, commands = {} }
            groups[#groups + 1] = named[name]
        end
        return named[name]
    end
    for _, name in ipairs(GROUP_ORDER) do
        group(name)
    end
    for _, name in ipairs(format.keys(command.table)) do
        table.insert(group(command.table[name].group or "Other").commands, command.table[name])
    end
    return groups
end

local PARAMETER_FIELDS = { "name", "type", "help", "optional", "many", "default", "choices", "of", "min", "max" }

local function describe_parameters(parameters)
    local list = {}
    for index, parameter in ipairs(parameters) do
        list[index] = {}
        for _, field in ipairs(PARAMETER_FIELDS) do list[index][field] = parameter[field] end
    end
    return list
end

---The table of commands as plain data.
---@return table[]
function reference.descriptions()
    local list = {}
    for index, name in ipairs(format.keys(command.table)) do
        local entry = command.table[name]
        list[index] = {
            name = name, usage = command.usage(entry), group = entry.group, summary = entry.summary, help = entry.help,
            example = entry.example, changes = entry.changes or entry.steps or false,
            args = describe_parameters(entry.args), options = describe_parameters(entry.options),
            keys = describe_parameters({ entry.keys })[1], returns = describe_parameters(entry.returns or {}),
        }
    end
    return list
end

local function spell(value)
    if type(value) == "table" then return "[" .. table.concat(value, ",") .. "]" end
    return math.type(value) == "float" and ("%g"):format(value) or tostring(value)
end

local function placeholder(parameter)
    if parameter.type == "choice" then return table.concat(parameter.choices, "|") end
    if parameter.type == "list" then return (parameter.of or "item"):upper() .. ",..." end
    return parameter.type == "boolean" and "true|false" or parameter.type:upper()
end

local function explanation(parameter)
    local default = parameter.default_text or parameter.default ~= nil and spell(parameter.default)
    return (parameter.help or "") .. (default and default ~= "" and (" Default: %s."):format(default) or "")
end

---"gov.draw([file], [options])"
---@param entry govsh.Command
---@return string
function reference.lua_usage(entry)
    local parts = {}
    for index, argument in ipairs(entry.args) do
        parts[index] = (argument.optional and "[%s]" or "%s"):format(argument.name .. (argument.many and "..." or ""))
    end
    if #entry.options > 0 or entry.keys then parts[#parts + 1] = "[options]" end
    return ("gov.%s(%s)"):format(entry.name, table.concat(parts, ", "))
end

local function section(page, heading, rows)
    if #rows > 0 then page[#page + 1] = { heading = heading, rows = rows } end
end

---@param entry govsh.Command
---@return govsh.Block[]
function reference.command(entry)
    local page = { { code = command.usage(entry) }, { prose = (entry.summary or "") .. "\n\n" .. (entry.help or "") } }
    local parameters, fields = {}, {}
    for index, argument in ipairs(entry.args) do
        local help = explanation(argument)
        parameters[index] = { argument.name:upper(), help ~= "" and help or arguments.types[argument.type].expected }
    end
    if entry.keys then table.insert(parameters, { entry.keys.name:upper() .. "=...", entry.keys.help }) end
    for _, option in ipairs(entry.options) do
        table.insert(parameters, { option.name .. "=" .. placeholder(option), explanation(option) })
    end
    for index, field in ipairs(entry.returns or {}) do
        fields[index] = { field.name, field.type, field.help }
    end
    section(page, "Arguments", parameters)
    if entry.example then page[#page + 1] = { heading = "Example", code = entry.example } end
    page[#page + 1] = { heading = "In Lua", code = reference.lua_usage(entry) }
    section(page, "JSON", fields)
    return page
end

---@return govsh.Block[]
function reference.settings()
    local rows = {}
    for index, name in ipairs(format.keys(settings.definitions)) do
        local definition = settings.definitions[name]
        rows[index] = { name .. "=" .. placeholder(definition), explanation(definition) }
    end
    return { { rows = rows } }
end

---@return govsh.Block[]
function reference.exports()
    local terms = {}
    for index, name in ipairs(format.keys(command.exports)) do
        local export = command.exports[name]
        terms[index] = { "gov." .. (export.usage or name), export.summary }
    end
    local names = format.keys(require("govsh.shell.types").public())
    return {
        { heading = "Beside the commands", terms = terms },
        { heading = "Types", prose = ("`help NAME` describes each of %s."):format(table.concat(names, ", ")) },
    }
end

---@param entry Rule|Pass
---@return govsh.Block[]
function reference.pass(entry)
    local origin = entry.builtin and "of the family " .. entry.family or "from " .. (entry.file or "Lua")
    local kind = entry.from and "rule" or "pass"
    local page = { { prose = ("%s: a %s %s.\n\n%s"):format(entry.name, kind, origin, entry.help or "") } }
    if entry.from then
        local sides = {}
        local to = type(entry.to) == "string" and entry.to or "(built in Lua)"
        local patterns = type(entry.from) == "table" and entry.from or { entry.from }
        ---@cast patterns string[]
        for index, from in ipairs(patterns) do
            sides[index] = (from .. " => " .. to):gsub("%s*\n%s*", " ")
        end
        local condition = entry.where and ", where a condition in Lua holds" or ""
        local opset = entry.opset and (", from opset %d"):format(entry.opset) or ""
        page[#page + 1] = { heading = "Rewrites" .. opset .. condition, code = table.concat(sides, "\n") }
    end
    page[#page + 1] = { heading = "Example", code = "pass " .. entry.name }
    return page
end

local function port_rows(ports)
    local rows = {}
    for index, port in ipairs(ports) do
        local role = port.role and port.role ~= "data" and "role: " .. port.role or ""
        rows[index] = { port.name, port.type, port.arity ~= "required" and port.arity or "", role }
    end
    return rows
end

local ARITY_MARKS = { required = "", optional = "?", ["one or more"] = "...", ["any number"] = "..." }

---A pattern that matches any node of the operator.
---@param op govsh.OperatorDescription
---@return string
function reference.pattern(op)
    local variables = {}
    for index, port in ipairs(op.inputs) do
        variables[index] = port.name:lower():gsub("[^%w_]", "_") .. ARITY_MARKS[port.arity]
    end
    return ("%s(%s)"):format(op.name, table.concat(variables, ", "))
end

---@param op govsh.OperatorDescription
---@return govsh.Block[]
function reference.operator(op)
    local attributes, types = {}, {}
    local about = ("%s: %s\n\nThis is its form from opset %d."):format(op.name, op.summary, op.since)
    local versions = (" Its versions are those of opsets %s."):format(table.concat(op.versions, ", "))
    local page = { { prose = about .. (#op.versions > 1 and versions or "") } }
    for index, attribute in ipairs(op.attributes) do
        local default = attribute.default ~= nil and "default " .. spell(attribute.default)
        local need = attribute.required and "required" or "optional"
        attributes[index] = { attribute.name, attribute.type, default or need }
    end
    for _, name in ipairs(format.keys(op.types)) do
        if op.types[name][1] ~= name then types[#types + 1] = { name, format.list(op.types[name]) } end
    end
    section(page, "Inputs", port_rows(op.inputs))
    section(page, "Outputs", port_rows(op.outputs))
    section(page, "Attributes", attributes)
    section(page, "Types", types)
    if next(op.traits) then table.insert(page, { heading = "Traits", prose = format.list(format.keys(op.traits)) }) end
    page[#page + 1] = { heading = "Example", code = ("nodes op:%s\nmatch '%s'"):format(op.name, reference.pattern(op)) }
    return page
end

---@param page govsh.Block[]
---@param out govsh.Output
function reference.show(page, out)
    for index, block in ipairs(page) do
        if index > 1 then out:line() end
        if block.heading then out:line(out:paint("bold", block.heading)) end
        local indent = block.heading and 2 or 0
        if block.prose then out:prose(block.prose, indent) end
        if block.code then out:text(block.code, indent) end
        if block.rows then out:table(block.rows, { indent = indent, wrap = true }) end
        for _, term in ipairs(block.terms or {}) do
            out:line("%s%s", (" "):rep(indent), out:paint("bold", term[1]))
            if term[2] ~= "" then out:prose(term[2], indent + 4) end
        end
    end
end

return reference
