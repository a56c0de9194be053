-- Stand-ins for attributes and for the elements of constants: whole numbers, floats, text, and lists of integers.

local P = require "govsh.tools.prove.polynomial"
local operations = require "govsh.tools.prove.abstract.operations"
local path = require "govsh.tools.prove.abstract.path"
local scalar = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"

local numbers = {}

local UNKNOWN = operations.UNKNOWN

local function name_of(self) return self.name end

---- Whole numbers ----

---@class Whole Any integer between two bounds, which each comparison with a number narrows.
---@field low integer
---@field high integer
---@field name string
---@field reduces? table<AbstractValue, true> The values that surely have it as an axis.

local Whole = operations.class { type = "number", math_type = "integer", key = name_of }

---@param low? integer
---@return Whole
function numbers.whole(low)
    return setmetatable({ low = low or math.mininteger, high = math.maxinteger, name = path.fresh_name() }, Whole)
end

---@param whole Whole
---@param bound integer
---@return boolean
function numbers.is_below(whole, bound)
    if whole.high < bound or whole.low >= bound then return whole.high < bound end
    local is_below = path.either()
    if is_below then whole.high = bound - 1 else whole.low = bound end
    return is_below
end

local function as_bound(number)
    local bound = type(number) == "number" and math.tointeger(number)
    return bound ~= math.maxinteger and bound
end

function Whole.settled(whole) return whole.low == whole.high and whole.low or nil end

function Whole.equals(whole, other)
    local bound = as_bound(other)
    if bound then return not numbers.is_below(whole, bound) and numbers.is_below(whole, bound + 1) end
    return rawequal(whole, other) or nil
end

function Whole.less(a, b)
    local above, below = as_bound(b), as_bound(a)
    if above then return numbers.is_below(a, above) end
    if below then return not numbers.is_below(b, below + 1) end
end

---- Floats ----

---@class Float Any real number.
---@field scalar Scalar
---@field is_rounded? boolean Lua has computed it, so a comparison says nothing sure of its term.
---@field value? number What it was found to equal.

local Float = operations.class { type = "number", math_type = "float" }

---@param dtype string
---@return Scalar element Any of that type.
function numbers.symbol(dtype)
    local traits = tensor.dtype(dtype)
    local is_whole = traits ~= nil and (traits.kind == "signed" or traits.kind == "unsigned" or traits.kind == "bool")
    return scalar.new(P.atom("symbol", {}, {
        name = path.fresh_name(), traits = traits, is_truth = dtype == "bool", is_whole = is_whole,
        sign = is_whole and traits and traits.lowest == 0 and "nonnegative" or nil,
    }))
end

---@param symbol? Scalar
---@return Float float It is that symbol, which so is the same at every position.
function numbers.float(symbol)
    symbol = symbol or numbers.symbol "float"
    path.facts.uniform[assert(P.lone_atom(symbol.term))] = true
    return setmetatable({ scalar = symbol }, Float)
end

---@param number number
---@return Float float One that is that number but for rounding.
function numbers.near(number) return setmetatable({ scalar = scalar.of(number), is_rounded = true }, Float) end

---@param number any
---@return Scalar? real If it is a plain number or a Float.
function numbers.real(number)
    number = operations.settled(number)
    if getmetatable(number) == Float then return number.value and scalar.of(number.value) or number.scalar end
    return type(number) == "number" and scalar.of(number) or nil
end

---@param float Float
---@param dtype string An integer type, which is taken to hold it from now on.
---@return Scalar
function numbers.assume_whole(float, dtype)
    local whole = numbers.float(numbers.symbol(dtype)).scalar
    table.insert(path.facts.truths, scalar.equal(whole, float.scalar))
    float.scalar = whole
    return whole
end

---Terms read 0.1 and the float nearest to it as one number, which Lua tells apart.
local function is_inexact(number)
    return type(number) == "table" and number.is_rounded or type(number) == "number" and number * 1024 % 1 ~= 0
end

local function compared(relation, a, b)
    local holds, x, y = path.either(), numbers.real(a), numbers.real(b)
    if not x or not y or is_inexact(a) or is_inexact(b) then return holds, false end
    -- A test for an infinity or for NaN has one answer among the reals, yet a constant can give the other.
    if x.infinity or y.infinity or P.sub(x.term, y.term).count == 0 then return holds, false end
    table.insert(path.facts.truths, holds and relation(x, y) or 1 - relation(x, y))
    return holds, true
end

function Float.less(a, b)
    local holds, is_sure = compared(scalar.less, a, b)
    if holds and is_sure and a == 0 then
        -- Normal forms read a symbol's sign, but not the facts.
        local positive = P.atom("symbol", {}, { name = path.fresh_name(), sign = "positive" })
        local same = numbers.float(scalar.new(positive)).scalar
        table.insert(path.facts.truths, scalar.equal(same, b.scalar))
        b.scalar = same
    end
    return holds
end

function Float.equals(float, other)
    local holds, is_sure = compared(scalar.equal, float, other)
    if holds and is_sure and type(other) == "number" then float.value = other end
    return holds
end

function Float.arithmetic(sign, a, b)
    local x, y = numbers.real(a), numbers.real(b)
    if sign == "negate" or sign == "abs" then
        local real = sign == "abs" and scalar.abs(assert(x)) or -x
        return setmetatable({ scalar = real, is_rounded = a.is_rounded }, Float)
    end
    if not (x and y and sign:find "^[-+*/]$") then return nil end
    return setmetatable({ scalar = operations.PLAIN[sign](x, y), is_rounded = true }, Float)
end

---- Text and lists ----

local Text = operations.class { type = "string", key = name_of }

---@return table text Any.
function numbers.text() return setmetatable({ name = path.fresh_name() }, Text) end

---@class Integers Any list of integers.
---@field count Whole
---@field name string
---@field first Whole If it has any.
---@field same_axes? any A list that names the same axes of the value `of`.
---@field from? any The first of a run of axes that goes on to the last, of the value `of` if that is given.
---@field of? AbstractValue

local Integers = operations.class { type = "table" }

---@param fields? table
---@return Integers
function numbers.integers(fields)
    local list = setmetatable(fields or {}, Integers)
    list.count = numbers.whole(list.same_axes and 1 or 0)
    list.first = numbers.whole()
    list.name = path.fresh_name()
    return list
end

function Integers.key(list) return operations.settled(list.count) == 1 and numbers.key { list.first } or list.name end

---@param value any
---@return boolean
function numbers.is_integers(value) return getmetatable(value) == Integers end

function Integers.length(list) return list.count end

function Integers.index(list, place)
    if math.type(place) ~= "integer" then return UNKNOWN end
    if place < 1 or numbers.is_below(list.count, place) then return nil end
    return place == 1 and list.first or numbers.whole()
end

---@param value any
---@return string key The same for two attributes only if they are equal.
function numbers.key(value)
    value = operations.settled(value)
    local class = operations.class_of(value)
    if class == Float then return "real " .. P.intern(assert(numbers.real(value)).term).id end
    if class then return class.key and class.key(value) or operations.refuse "an attribute that is not known" end
    if type(value) ~= "table" then return ("%q"):format(value) end
    local words = {}
    for place = 1, operations.length(value) do words[place] = numbers.key(value[place]) end
    return "[" .. table.concat(words, ",") .. "]"
end

return numbers
