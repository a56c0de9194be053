-- Lua's operations on values of which some are stand-ins. A stand-in is any value of some kind; its class says what it
-- answers. Whatever is not provided for gives up, so that no question is ever answered by chance.

local path = require "govsh.tools.prove.abstract.path"
local undecided = require "govsh.tools.prove.undecided"

local operations = {}

---@class StandInClass Every field is optional.
---@field type? string As Lua's `type` names it. Without it, the value may be nil or anything else.
---@field math_type? string
---@field kind? string As govsh's `kind` names it.
---@field truth? fun(self: any): boolean
---@field index? fun(self: any, key: any): any
---@field length? fun(self: any): any
---@field settled? fun(self: any): any The plain value, once the answers so far leave only one.
---@field equals? fun(self: any, other: any): boolean? Without an answer here and in the next two, both are taken.
---@field less? fun(a: any, b: any): boolean?
---@field arithmetic? fun(sign: string, a: any, b: any): any
---@field key? fun(self: any): string The same for two that are surely equal.

---@type table<table, true>
local classes = {}

---@type table<table, true> The tables that the rule has made on this way, which alone it may change.
local own = setmetatable({}, { __mode = "k" })

---@param class StandInClass
---@return StandInClass class To be the metatable of stand-ins.
function operations.class(class)
    classes[class] = true
    return class
end

---@param value any
---@return StandInClass?
local function class_of(value)
    local class = getmetatable(value)
    return classes[class] and class or nil
end

---@param what string
---@return any never
local function refuse(what) return undecided.raise("the prover cannot follow %s", what) end

local Unknown = operations.class {}

---Anything that can be read from a model, or computed from that. Nothing is learnt by testing it.
local UNKNOWN = setmetatable({}, Unknown)

---What an unknown is once it has failed a test.
operations.NIL_OR_FALSE = setmetatable({}, operations.class { truth = function() return false end })

---@param what string
---@return any never
function operations.doubt(what) return undecided.raise("the prover cannot show that %s", what) end

operations.class_of, operations.refuse, operations.UNKNOWN = class_of, refuse, UNKNOWN

---@generic T: table
---@param made T
---@return T
function operations.own(made)
    own[made] = true
    return made
end

---@param value any
---@return any plain Or the stand-in, while it may be several things.
local function settled(value)
    local class = class_of(value)
    return class and class.settled and class.settled(value) or value
end

operations.settled = settled

---@param value any
---@return boolean
function operations.truth(value)
    local class = class_of(value)
    if not class then return value and true or false end
    if class.truth then return class.truth(value) end
    return class.type ~= nil or path.either()
end

---@param value any
---@return any value Gives up if it may be nil, since then a table may or may not hold it.
function operations.present(value)
    local class = class_of(value)
    if class and not class.type then refuse "a table with an item that may be nil" end
    return value
end

---@param value any
---@param event string
local function has_metamethod(value, event)
    local metatable = getmetatable(value)
    return type(value) == "userdata" or metatable and (type(metatable) ~= "table" or rawget(metatable, event) ~= nil)
end

---@param key any
---@return any key Two stand-ins may be one value, so none can be a key.
function operations.key(key)
    key = settled(key)
    if class_of(key) then refuse "a key that depends on the model" end
    return key
end

---@param container any
---@param key any
---@param call fun(body: any, ...: any): ...
---@return any
function operations.index(container, key, call)
    local class = class_of(container)
    if class then
        if not class.index or class_of(settled(key)) then return UNKNOWN end
        return class.index(container, settled(key))
    end
    key = operations.key(key)
    if type(container) == "string" then return string[key] end
    if type(container) ~= "table" then refuse("an index into a " .. type(container)) end
    local found = rawget(container, key)
    if not has_metamethod(container, "__index") or operations.present(found) ~= nil then return found end
    local fallback = getmetatable(container).__index
    if type(fallback) == "function" then return (call(fallback, container, key)) end
    return operations.index(fallback, key, call)
end

---@param container any
---@return table container Gives up unless the rule may change it.
function operations.writable(container)
    if not own[container] then refuse "a change to what outlives the rule" end
    return container
end

---@param value any
---@return any length That of a list with holes depends on how it was filled, and is refused.
function operations.length(value)
    local class = class_of(value)
    if class then return class.length and class.length(value) or UNKNOWN end
    if type(value) == "string" then return #value end
    if type(value) ~= "table" or has_metamethod(value, "__len") then refuse("the length of a " .. type(value)) end
    local count, last = 0, 0
    for key, item in next, value do
        if math.type(key) == "integer" and key > 0 then
            operations.present(item)
            count = count + 1
            last = math.max(last, key)
        end
    end
    return count == last and count or refuse "the length of a list with holes"
end

local function answer_of(value, other)
    local class = class_of(value)
    if class and class.equals then return class.equals(value, other) end
end

---@param a any
---@param b any
---@return boolean
function operations.equal(a, b)
    a, b = settled(a), settled(b)
    local first, second = class_of(a), class_of(b)
    if not first and not second then
        if type(a) == type(b) and has_metamethod(a, "__eq") then refuse "a comparison with a metamethod" end
        return rawequal(a, b)
    end
    local type_a, type_b = (first or { type = type(a) }).type, (second or { type = type(b) }).type
    if type_a and type_b and type_a ~= type_b then return false end
    local answer = answer_of(a, b)
    if answer == nil then answer = answer_of(b, a) end
    if answer == nil then return path.either() end
    return answer
end

---@param a any
---@param b any
---@param or_equal? boolean
---@return boolean
function operations.less(a, b, or_equal)
    a, b = settled(a), settled(b)
    local class = class_of(a) or class_of(b)
    if not class then
        if type(a) ~= type(b) or type(a) ~= "number" and type(a) ~= "string" then refuse "an order of unlike things" end
        return or_equal and a <= b or a < b
    end
    -- No order holds of NaN, so only a plain number that is none lets <= be read as the opposite of >.
    if a ~= a or b ~= b then return false end
    if or_equal then a, b = b, a end
    local answer = class.less and class.less(a, b)
    if answer == nil then return path.either() end
    return answer ~= (or_equal or false)
end

local PLAIN = {
    ["+"] = function(a, b) return a + b end, ["-"] = function(a, b) return a - b end,
    ["*"] = function(a, b) return a * b end, ["/"] = function(a, b) return a / b end,
    ["%"] = function(a, b) return a % b end, ["//"] = function(a, b) return a // b end,
    ["^"] = function(a, b) return a ^ b end, ["&"] = function(a, b) return a & b end,
    ["|"] = function(a, b) return a | b end, ["~"] = function(a, b) return a ~ b end,
    ["<<"] = function(a, b) return a << b end, [">>"] = function(a, b) return a >> b end,
    negate = function(a) return -a end, abs = math.abs,
}

operations.PLAIN = PLAIN

local function computed_by(value, sign, a, b)
    local class = class_of(value)
    return class and class.arithmetic and class.arithmetic(sign, a, b)
end

---@param sign string Of a binary operator, or "negate" or "abs".
---@param a any
---@param b? any
---@return any
function operations.arithmetic(sign, a, b)
    a, b = settled(a), settled(b)
    if class_of(a) or class_of(b) then return computed_by(a, sign, a, b) or computed_by(b, sign, a, b) or UNKNOWN end
    if type(a) ~= "number" or b ~= nil and type(b) ~= "number" then refuse "arithmetic on what is no number" end
    local ok, result = pcall(PLAIN[sign], a, b)
    return ok and result or refuse "arithmetic that fails"
end

---@param a any
---@param b any
---@return any
function operations.concatenate(a, b)
    a, b = settled(a), settled(b)
    if class_of(a) or class_of(b) then return UNKNOWN end
    for _, part in ipairs { type(a), type(b) } do
        if part ~= "string" and part ~= "number" then refuse("text made of a " .. part) end
    end
    return a .. b
end

return operations
