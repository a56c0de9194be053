-- The real number that a constant stands for: a simple one that rounds to it, or else exactly itself.

local P = require "govsh.tools.prove.polynomial"
local terms = require "govsh.tools.prove.terms"

local numbers = {}

local MOST_DENOMINATOR, MOST_RADICAND, MOST_WHOLE = 1000, 1024, 1 << 32
local NAMED = { ["pi"] = math.pi, ["sqrt(2/pi)"] = math.sqrt(2 / math.pi) }
local GELU_CUBE = 0.044715 * NAMED["sqrt(2/pi)"]

local function as_float(number) return (string.unpack("f", string.pack("f", number))) end

local function exactly(number)
    local name = math.type(number) == "integer" and tostring(number) or ("%a"):format(number)
    return P.atom("number", {}, { name = name, number = number, sign = "positive", is_whole = number % 1 == 0 })
end

---@param fits fun(real: number): boolean
---@return (fun(): Polynomial)? make
---@return string? text
---@return number? real
local function irrational(number, fits)
    for name, real in pairs(NAMED) do
        if fits(real) then return function() return exactly(real) end, name, real end
    end
    if fits(GELU_CUBE) then
        return function() return P.scale(exactly(NAMED["sqrt(2/pi)"]), 44715, 1000000) end, "0.044715*sqrt(2/pi)",
            GELU_CUBE
    end
    if fits(math.log(2)) then return function() return terms.log(P.rational(2)) end, "log(2)", math.log(2) end
    local square = math.floor(math.min(math.max(number, 1 / number) ^ 2, MOST_RADICAND) + 0.5)
    local real = math.sqrt(number > 1 and square or 1 / square)
    if math.sqrt(square) % 1 == 0 or not fits(real) then return nil end
    return function() return terms.sqrt(number > 1 and P.rational(square) or P.rational(1, square)) end,
        (number > 1 and "sqrt(%d)" or "1/sqrt(%d)"):format(square), real
end

local function fraction(number, fits)
    for index = 1, number < 1e6 and MOST_DENOMINATOR + 3 or 0 do
        local denominator = index <= MOST_DENOMINATOR and index or math.tointeger(10 ^ (index - MOST_DENOMINATOR + 3))
        local numerator = math.floor(number * denominator + 0.5)
        if fits(numerator / denominator) then
            local text = 1000000 % denominator ~= 0 and ("%d/%d"):format(numerator, denominator) or nil
            return function() return P.rational(numerator, denominator) end, text
        end
    end
end

local readings = {}

local function reading_of(number)
    local is_float = number < 1e38 and as_float(number) == number
    local function fits(real) return (is_float and as_float(real) or real) == number end
    local make, text = irrational(number, fits)
    if not make then make, text = fraction(number, fits) end
    return { make = make or function() return exactly(number) end, text = text }
end

---@type table<string, true> How constants were read, where that is not as they print. Its reader empties it.
numbers.read = {}

---@param number number Finite.
---@return Polynomial
function numbers.term(number)
    local scaled = math.abs(number + 0.0) <= MOST_WHOLE and math.tointeger(number * 1024)
    if scaled and (number % 1 == 0 or math.abs(number) < 1024) then return P.rational(scaled, 1024) end
    if number < 0 then return P.scale(numbers.term(number == math.mininteger and 2.0 ^ 63 or -number), -1) end
    if number % 1 == 0 then return exactly(number) end
    readings[number] = readings[number] or reading_of(number)
    local reading = readings[number]
    if reading.text then numbers.read[("%.7g as %s"):format(number, reading.text)] = true end
    return reading.make()
end

---In a double, the float nearest to 0.1 is not 0.1, but only itself.
---@param number number
---@return Polynomial? term Absent unless it is a float that `term` would read as a simpler number.
function numbers.widened_float(number)
    if not (math.abs(number) < 1e38 and as_float(number) == number) or number * 1024 % 1 == 0 then return nil end
    return P.scale(exactly(math.abs(number)), number < 0 and -1 or 1)
end

---What a number that was written with `~` stands for: a well-known one, if three decimals or more point to it.
---@param term Term
---@return number
function numbers.meant(term)
    local size = math.abs(term.value)
    local tolerance = term.tolerance or 0
    if not term.approximate or tolerance == 0 or tolerance > size * 1e-3 then return term.value end
    local function fits(real) return math.abs(real - size) <= tolerance end
    local real = select(3, irrational(size, fits))
    for denominator = 12, 1, -1 do
        local near = math.floor(size * denominator + 0.5) / denominator
        real = fits(near) and near or real
    end
    return (real or size) * (term.value < 0 and -1 or 1)
end

return numbers
