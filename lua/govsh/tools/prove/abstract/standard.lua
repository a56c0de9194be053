-- The part of Lua's standard library that the machine follows. Nothing here reads a clock, a file or a random number.

local machine = require "govsh.tools.prove.abstract.machine"
local operations = require "govsh.tools.prove.abstract.operations"

local standard = {}

local class_of, refuse, UNKNOWN = operations.class_of, operations.refuse, operations.UNKNOWN
local summaries = machine.summaries

local MOST_MOVED = 4096

local is_order_free = false

local function restore(before, ok, ...)
    is_order_free = before
    if not ok then error((...), 0) end
    return ...
end

---Calls one of govsh's own functions, whose result does not depend on the order in which `pairs` gives keys.
---@param body function
---@param ... any
---@return any ...
function standard.call_in_any_order(body, ...)
    local before = is_order_free
    is_order_free = true
    return restore(before, pcall(machine.call, body, ...))
end

local function checked(ok, ...)
    if not ok then refuse "a call that fails" end
    return ...
end

---Lets the machine call a function of numbers and text that has no effects. Of a stand-in its result is unknown.
---@param body function
---@param results? integer How many it has at most; one unless given.
function standard.pure(body, results)
    summaries[body] = function(...)
        local arguments = table.pack(...)
        for place = 1, arguments.n do
            arguments[place] = operations.settled(arguments[place])
            if class_of(arguments[place]) then return results and refuse "a search in unknown text" or UNKNOWN end
            local kind = type(arguments[place])
            if kind == "table" or kind == "function" or kind == "userdata" then refuse("a " .. kind .. " as text") end
        end
        return checked(pcall(body, table.unpack(arguments, 1, arguments.n)))
    end
end

for _, name in ipairs { "sqrt", "exp", "log", "floor", "ceil", "max", "min", "tointeger" } do
    standard.pure(math[name])
end
for _, name in ipairs { "format", "sub", "lower", "upper", "pack" } do standard.pure(string[name]) end
standard.pure(string.find, 2)
standard.pure(string.match, 2)
standard.pure(tostring)

local function plain_table(value)
    if type(value) ~= "table" or getmetatable(value) then refuse "a walk through what is not known" end
    return value
end

local function plain_integer(value)
    return math.tointeger(operations.key(value)) or refuse "a position that is no whole number"
end

local function plain_list(value)
    operations.length(plain_table(value))
    return value
end

local next_item = machine.native(function(list, place)
    local item = machine.index(list, place + 1)
    if operations.equal(item, nil) then return nil end
    return place + 1, item
end)

summaries[ipairs] = function(list)
    if class_of(list) then refuse "a walk through what is not known" end
    return next_item, list, 0
end

summaries[next] = function(container, key)
    local first = next(plain_table(container))
    if not is_order_free and first ~= nil and next(container, first) ~= nil then refuse "the order of `pairs`" end
    local following, item = next(container, key)
    return following, operations.present(item)
end

summaries[pairs] = function(container) return next, plain_table(container), nil end

summaries[type] = function(value)
    local class = class_of(value)
    return not class and type(value) or class and class.type or UNKNOWN
end

summaries[math.type] = function(value)
    local class = class_of(value)
    if not class then return math.type(value) end
    return class.math_type or not class.type and UNKNOWN or nil
end

summaries[math.abs] = function(value) return operations.arithmetic("abs", value) end

summaries[select] = function(place, ...) return checked(pcall(select, operations.key(place), ...)) end

summaries[assert] = function(...)
    if not operations.truth((...)) then refuse "an assertion that may fail" end
    return ...
end

summaries[rawget] = function(container, key)
    if type(container) ~= "table" or class_of(container) then refuse "rawget" end
    return rawget(container, operations.key(key))
end

summaries[require] = function(name) return package.loaded[name] or refuse "the loading of a module" end

summaries[setmetatable] = function(made, metatable)
    for event in pairs(plain_table(metatable)) do
        if event ~= "__index" then refuse "a metamethod" end
    end
    return setmetatable(operations.writable(made), metatable)
end

summaries[table.pack] = function(...) return operations.own(table.pack(...)) end

summaries[table.unpack] = function(list, first, last)
    last = last or operations.length(plain_table(list))
    return checked(pcall(table.unpack, plain_table(list), plain_integer(first or 1), plain_integer(last)))
end

summaries[table.insert] = function(list, ...)
    if select("#", ...) > 1 then operations.key((...)) end
    checked(pcall(table.insert, operations.writable(plain_list(list)), ...))
end

summaries[table.move] = function(source, first, last, to, target)
    first, last = plain_integer(first), plain_integer(last)
    if last + 0.0 - first > MOST_MOVED then refuse "so long a list" end
    target = operations.writable(target or source)
    return checked(pcall(table.move, plain_table(source), first, last, plain_integer(to), target))
end

return standard
