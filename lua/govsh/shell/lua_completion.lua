-- What the Tab key offers in Lua: the fields of what exists, and those of the parameters of a rule in the writing.

local command = require "govsh.command"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local types = require "govsh.shell.types"

local completion = {}

-- The names that the manual gives to the parameters of rules and passes.
local CONVENTIONS = { b = "Builder", m = "Match", draft = "Model" }
local PARAMETERS = { to = { "Match", "Builder" }, where = { "Match" }, run = { "Model", "Builder" } }

local function members(object)
    local found, tables = {}, { object }
    local meta = getmetatable(object)
    if object == _G or object == rawget(_G, "gov") then
        found = lists.joined(format.keys(command.table), format.keys(command.exports))
    end
    for _, key in ipairs(type(meta) == "table" and { "__index", "fields", "methods" } or {}) do
        tables[#tables + 1] = rawget(meta, key)
    end
    for _, source in ipairs(tables) do
        for key in next, type(source) == "table" and source or {} do
            if type(key) == "string" and key:find "^%a[%w_]*$" then found[#found + 1] = key end
        end
    end
    return found
end

---@param name string Of a type.
---@param separator string "." or ":"
---@return string[]
local function members_of_type(name, separator)
    local found = {}
    for _, row in ipairs((types.public()[name] or { rows = {} }).rows) do
        local mark, member = row[1]:match "^(:?)([%w_]*)"
        if (mark == ":") == (separator == ":") then table.insert(found, member) end
    end
    for _, op in ipairs(name == "Builder" and separator == "." and ops.names() or {}) do
        if not op:find(".", 1, true) then table.insert(found, op) end
    end
    return found
end

---@return string? name Of the type of a field, or of its items.
local function type_of_field(name, key)
    if tonumber(key) then return name end
    for _, row in ipairs((types.public()[name] or { rows = {} }).rows) do
        if row[1]:match "^[%w_]*" == key then return row[2]:match "^%(?(%u%a*)" end
    end
    return name == "Match" and "Value" or nil
end

---The type of a variable, where the text declares it as a parameter or no global has its name.
---@return string?
local function type_of_variable(variable, text)
    for field, written in text:gmatch "(%a+)%s*=%s*function%s*%(([^)]*)%)" do
        local place = 0
        for parameter in written:gmatch "[%w_]+" do
            place = place + 1
            if parameter == variable and PARAMETERS[field] then return PARAMETERS[field][place] end
        end
    end
    return rawget(_G, variable) == nil and CONVENTIONS[variable] or nil
end

-- Follows fields and indices only, since a call could change something.
local function members_after(before, text)
    local variable, rest = before:match "^([%w_]*)(.*)"
    local name = type_of_variable(variable, text)
    if name then
        for key in rest:gmatch "[%w_]+" do name = name and type_of_field(name, key) end
        return name and members_of_type(name, before:sub(-1)) or {}
    end
    local object = _G ---@type any
    for key in before:gmatch "[%w_]+" do
        object = object[math.tointeger(tonumber(key)) or key]
        if type(object) ~= "table" and type(object) ~= "userdata" then return {} end
    end
    if require("govsh.graph.builder").is_builder(object) then return members_of_type("Builder", before:sub(-1)) end
    return members(object)
end

---The attributes of the operator, where the text ends at a key of the table in `b.Op(x, { ...`.
---@return string[]?
local function attributes_at(text)
    local open = text:gsub("%b()", ""):gsub("%b{}", "")
    local op, written = open:match "%.(%u%w*)%([^({]*{([^({]*)$"
    local described = op and not written:find "=[^,]*$" and ops.describe(op)
    if not described then return nil end
    local found = {}
    for index, attribute in ipairs(described.attributes) do found[index] = attribute.name end
    for index = 2, #described.inputs do table.insert(found, described.inputs[index].name) end
    return found
end

---@param text string Lua, up to the cursor.
---@return string partial What is being typed.
---@return string[] words Whole ones that could stand there.
function completion.candidates(text)
    local path = text:match "[%a_][%w_.:%[%]]*$" or ""
    if text:find("^[.:]", #text - #path) then return path, {} end
    local before = path:match "^(.*[.:])" or ""
    local found = before == "" and attributes_at(text) or members_after(before, text)
    for index, word in ipairs(found) do found[index] = before .. word end
    return path, found
end

return completion
