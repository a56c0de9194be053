-- The types of arguments, options and settings: how each is checked, and read from a word.

local errors = require "govsh.base.errors"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local suggest = require "govsh.base.suggest"

local arguments = {}

---@class govsh.Parameter
---@field name string
---@field type string a key of `arguments.types`
---@field help string
---@field optional? boolean for an argument; options always are
---@field many? boolean the last argument may repeat; `run` gets a list
---@field default? any
---@field choices? string[] for the type "choice"
---@field of? string the type of a list's items, "string" unless given
---@field min? number
---@field max? number
---@field complete? fun(word: string): string[] words for the Tab key, in place of those of the type

---@class govsh.ArgumentType
---@field expected string for messages
---@field lua string its annotation
---@field read fun(value: any, parameter: govsh.Parameter): any nil for a value that does not fit
---@field owns? fun(value: table): boolean whether a plain table is such an argument, and not the options
---@field phrase? boolean as the last argument at the prompt, it takes all the remaining words

local BOOLEANS = { ["true"] = true, on = true, yes = true, ["1"] = true }
for _, word in ipairs { "false", "off", "no", "0" } do
    BOOLEANS[word] = false
end
local POWERS = { [""] = 0, k = 1, m = 2, g = 3, t = 4 }

local function read_string(value)
    return (type(value) == "string" or type(value) == "number") and tostring(value) or nil
end

local function read_number(value)
    local number = (type(value) == "string" or type(value) == "number") and tonumber(value) or nil
    return number == number and number or nil
end

local function read_integer(value)
    local number = read_number(value)
    return number and math.tointeger(number)
end

local function read_boolean(value)
    if type(value) == "boolean" then return value end
    return BOOLEANS[value]
end

local function read_bytes(value)
    local digits, prefix = tostring(value):lower():match "^([%d.]+) ?([kmgt]?)i?b?$"
    local amount = tonumber(digits or "")
    return amount and math.tointeger(math.floor(amount * 1024 ^ POWERS[prefix]))
end

local function read_path(value)
    return type(value) == "string" and value ~= "" and not value:find "\0" and value or nil
end

local function read_choice(value, parameter)
    local word = value == true and "on" or value == false and "off" or read_string(value)
    for _, choice in ipairs(parameter.choices) do
        if word == choice then return choice end
    end
end

local function read_list(value, parameter)
    local items = {}
    if type(value) == "string" then
        for item in value:gmatch "[^,]+" do
            items[#items + 1] = item:match "^%s*(.-)%s*$"
        end
    else
        items = type(value) == "table" and lists.copy(value) or { value }
    end
    for index, item in ipairs(parameter.of and items or {}) do
        items[index] = arguments.read({ type = parameter.of }, item, parameter.name)
    end
    return items
end

local function read_object(value)
    return (type(value) == "string" or type(value) == "table" or type(value) == "userdata") and value or nil
end

---Where several may be given, they may come as a list.
local function read_name(value, parameter)
    local kind = type(value) == "userdata" and kind_of(value)
    if kind ~= false and kind ~= "value" and kind ~= "node" then return nil end
    return (type(value) ~= "table" or parameter.many) and read_object(value) or nil
end

local function read_version(value)
    return (type(value) ~= "table" or value.passes) and read_object(value) or nil
end

---Options may have the same names, as in `top { count = 1 }`, but hold no lists of nodes or values.
local function is_selection(value)
    return type(value.nodes) == "table" or type(value.values) == "table"
end

local function is_rule(value)
    return value.from ~= nil or value.run ~= nil
end

local function name_of(what)
    return { expected = what, lua = "string", read = read_string }
end

---Versions, selections, patterns and names reach `run` as they were given; their types serve help and completion.
---@type table<string, govsh.ArgumentType>
arguments.types = {
    string = name_of "text",
    integer = { expected = "a whole number", lua = "integer", read = read_integer },
    number = { expected = "a number", lua = "number", read = read_number },
    boolean = { expected = "true or false", lua = "boolean", read = read_boolean },
    bytes = { expected = "a size such as 512M or 4GiB", lua = "integer|string", read = read_bytes },
    file = { expected = "a path", lua = "string", read = read_path },
    choice = { expected = "one of", lua = "string", read = read_choice },
    list = { expected = "a list such as a,b", lua = "string|any[]", read = read_list },
    any = { expected = "a value", lua = "any", read = function(value) return value end },
    tensors = {
        expected = "a path, a number, a list or a tensor", lua = "string|number|boolean|table|userdata",
        read = function(value) return value end,
    },
    pass = { expected = "the name of a pass", lua = "string|table", read = read_object, owns = is_rule },
    operator = name_of "the name of an operator",
    name = { expected = "the name of a node or a value", lua = "string|userdata", read = read_name },
    version = {
        expected = "a version such as @0, or a model file", lua = "string|table|userdata", read = read_version,
    },
    selection = {
        expected = "a selection", lua = "string|table|userdata", read = read_object, owns = is_selection, phrase = true,
    },
    pattern = { expected = "a pattern", lua = "string|table", read = read_object, owns = is_rule, phrase = true },
}

local function expectation(parameter, value)
    local expected = arguments.types[parameter.type].expected
    if parameter.type ~= "choice" then return expected end
    return ("%s %s%s"):format(expected, table.concat(parameter.choices, ", "),
        suggest.hint(tostring(value), parameter.choices))
end

---Checks a Lua value, or converts a word, or raises an error that starts with `label`.
---@param parameter govsh.Parameter|{ type: string }
---@param value any
---@param label string
---@return any
function arguments.read(parameter, value, label)
    local result = arguments.types[parameter.type].read(value, parameter)
    if result == nil then
        local given = type(value) == "string" and "'" .. value .. "'" or read_string(value) or "a " .. type(value)
        errors.raise("%s is %s, but must be %s", label, given, expectation(parameter, value))
    end
    if parameter.min and result < parameter.min then
        errors.raise("%s is %s, but must be at least %s", label, value, parameter.min)
    elseif parameter.max and result > parameter.max then
        errors.raise("%s is %s, but must be at most %s", label, value, parameter.max)
    end
    return result
end

return arguments
