-- What the elementwise operators mean.

local array = require "govsh.tools.prove.array"
local S = require "govsh.tools.prove.scalar"
local tensor = require "govsh.core.tensor"
local terms = require "govsh.tools.prove.terms"
local undecided = require "govsh.tools.prove.undecided"

local LARGEST_POWER = 8

---@type fun(x: Scalar): Scalar
local function sigmoid(x) return S.of(1) / (S.exp(-x) + 1) end

local function tanh(x) return 2 * sigmoid(x + x) - 1 end

local function softplus(x) return S.log(1 + S.exp(x)) end

local function hard_sigmoid(x, alpha, beta) return S.clamp(alpha * x + beta, 0, 1) end

local function elu(x, alpha) return S.choose(S.less(x, 0), alpha * (S.exp(x) - 1), x) end

local function gelu(call, x)
    if call.attrs.approximate ~= "tanh" then return x * 0.5 * (1 + S.symmetric("Erf", x / S.sqrt(2), "odd")) end
    return x * 0.5 * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
end

local function within_one(x) return S.provided(x, 1 - S.less(1, S.abs(x)), "each sine and cosine is within [-1, 1]") end

local function is_float(call) return call.traits.kind == "float" end

local function power(call, x, y)
    local numerator, denominator = require("govsh.tools.prove.polynomial").constant(y.term)
    numerator = numerator or math.maxinteger
    local is_simple = denominator <= 2 and math.abs(numerator) <= LARGEST_POWER
    if not is_float(call) and not (is_simple and denominator == 1 and numerator >= 0) then
        undecided.raise "the prover knows Pow on integers only with a small constant exponent"
    elseif not is_simple then
        local has_power = S.less(0, S.call({ name = "has_power" }, x, y))
        return S.provided(S.call({ name = "Pow" }, x, y), has_power, "each power is a real number")
    end
    local base = denominator == 2 and S.sqrt(x) or x
    local result = 1 + 0 * y
    for _ = 1, math.abs(numerator) do result = result * base end
    return numerator < 0 and 1 / result or result
end

local function remainder(call, x, y)
    return x - y * (call.attrs.fmod == 1 and S.truncate or S.floor)(x / y)
end

---A Cast that may round is a function of its own, so that no proof takes it for nothing.
local function cast(call, x)
    local from, to = tensor.dtype(call.input_dtype) --[[@as DTypeTraits]], call.traits
    if to.kind == "float" and to.bits < 16 then undecided.raise("the prover does not know Cast to %s", to.name) end
    if terms.fits(from, to) or to.kind ~= "bool" and terms.is_held(x.term, to) then return x end
    if to.kind == "bool" then return 1 - S.equal(x, 0) end
    if to.kind == "float" then return S.call({ name = "as_" .. to.name, traits = to }, x) end
    if from.kind ~= "float" then return S.wrap(x, to) end
    local end_of_range = 2.0 ^ (to.kind == "signed" and to.bits - 1 or to.bits)
    local is_in_range = S.less(S.of(to.lowest) - 1, x) * S.less(x, end_of_range)
    return S.provided(S.truncate(x), is_in_range, "each float fits the integer type that it is cast to")
end

---Only an infinity lies beyond the largest float, so as a bound that does nothing to a real number.
local function extreme(choose, sign)
    return function(call, ...)
        local kept, limit = {}, is_float(call) and S.of(sign * call.traits.highest)
        for _, x in ipairs { ... } do
            local is_limit = limit and not x.infinity and not x.needs and (x - limit).term.count == 0
            kept[#kept + 1] = not is_limit and x or nil
        end
        return choose(kept[1] and kept or { ... })
    end
end

local largest, smallest = extreme(S.max, -1), extreme(S.min, 1)

---@type table<string, fun(call: Call, ...: Scalar): Real>
local OF_SCALARS = {
    Add = function(_, x, y) return x + y end,
    Sub = function(_, x, y) return x - y end,
    Mul = function(_, x, y) return x * y end,
    Div = function(call, x, y) return is_float(call) and x / y or S.truncate(x / y) end,
    Mod = remainder,
    Pow = power,
    Sum = function(_, ...) return S.sum { ... } end,
    Mean = function(_, ...) return S.sum { ... } / select("#", ...) end,
    Max = largest,
    Min = smallest,
    Neg = function(_, x) return -x end,
    Abs = function(_, x) return S.abs(x) end,
    Sign = function(_, x) return S.less(0, x) - S.less(x, 0) end,
    Reciprocal = function(_, x) return 1 / x end,
    Floor = function(_, x) return S.floor(x) end,
    Ceil = function(_, x) return -S.floor(-x) end,
    Round = function(_, x) return S.round(x) end,
    Cast = cast,

    Equal = function(_, x, y) return S.equal(x, y) end,
    Less = function(_, x, y) return S.less(x, y) end,
    Greater = function(_, x, y) return S.less(y, x) end,
    LessOrEqual = function(_, x, y) return 1 - S.less(y, x) end,
    GreaterOrEqual = function(_, x, y) return 1 - S.less(x, y) end,
    Not = function(_, x) return 1 - x end,
    And = function(_, x, y) return x * y end,
    Or = function(_, x, y) return x + y - x * y end,
    Xor = function(_, x, y) return x + y - 2 * x * y end,
    Where = function(_, condition, x, y) return S.choose(condition, x, y) end,

    Sqrt = function(_, x) return S.sqrt(x) end,
    Exp = function(_, x) return S.exp(x) end,
    Log = function(_, x) return S.log(x) end,
    Erf = function(_, x) return S.symmetric("Erf", x, "odd") end,
    Sin = function(_, x) return S.symmetric("Sin", x, "odd") end,
    Cos = function(_, x) return S.symmetric("Cos", x, "even") end,
    Tan = function(_, x) return S.symmetric("Sin", x, "odd") / S.symmetric("Cos", x, "even") end,
    Asin = function(_, x) return S.symmetric("Asin", within_one(x), "odd") end,
    Acos = function(_, x) return S.call({ name = "Acos" }, within_one(x)) end,
    Atan = function(_, x) return S.symmetric("Atan", x, "odd") end,
    Sinh = function(_, x) return (S.exp(x) - S.exp(-x)) / 2 end,
    Cosh = function(_, x) return (S.exp(x) + S.exp(-x)) / 2 end,
    Tanh = function(_, x) return tanh(x) end,
    Asinh = function(_, x) return S.log(x + S.sqrt(x * x + 1)) end,
    Acosh = function(_, x) return S.log(x + S.sqrt(x - 1) * S.sqrt(x + 1)) end,
    Atanh = function(_, x) return (S.log(1 + x) - S.log(1 - x)) / 2 end,

    Relu = function(_, x) return S.max { x, 0 } end,
    LeakyRelu = function(call, x) return S.choose(S.less(x, 0), call.attrs.alpha * x, x) end,
    PRelu = function(call, x, slope)
        return S.choose(S.less(x, 0), is_float(call) and slope * x or S.wrap(slope * x, call.traits), x)
    end,
    ThresholdedRelu = function(call, x) return S.choose(S.less(call.attrs.alpha, x), x, 0) end,
    Sigmoid = function(_, x) return sigmoid(x) end,
    HardSigmoid = function(call, x) return hard_sigmoid(x, call.attrs.alpha, call.attrs.beta) end,
    HardSwish = function(_, x) return x * hard_sigmoid(x, S.of(1) / 6, 0.5) end,
    Swish = function(call, x) return x * sigmoid(call.attrs.alpha * x) end,
    Elu = function(call, x) return elu(x, call.attrs.alpha) end,
    Selu = function(call, x) return call.attrs.gamma * elu(x, call.attrs.alpha) end,
    Celu = function(call, x)
        return S.max { x, 0 } + S.min { 0, call.attrs.alpha * (S.exp(x / call.attrs.alpha) - 1) }
    end,
    Softplus = function(_, x) return softplus(x) end,
    Softsign = function(_, x) return x / (1 + S.abs(x)) end,
    Mish = function(_, x) return x * tanh(softplus(x)) end,
    Gelu = gelu,
    Shrink = function(call, x)
        local bias, limit = call.attrs.bias, call.attrs.lambd
        local shrunk = S.choose(S.less(x, -limit), x + bias, S.choose(S.less(limit, x), x - bias, 0))
        return is_float(call) and shrunk or S.truncate(shrunk)
    end,
}

-- Where their results are integers, these may wrap around.
local WRAPPING = "Add Sub Mul Div Pow Neg Abs Shrink"

---@type table<string, Meaning>
local meanings = {}

for op, of_scalars in pairs(OF_SCALARS) do
    local wraps = WRAPPING:find("%f[%w]" .. op .. "%f[%W]")
    meanings[op] = function(call, ...)
        local result = array.map(function(...) return of_scalars(call, ...) end, ...)
        return wraps and call:wrapped(result) or result
    end
end

function meanings.CastLike(call, x) return meanings.Cast(call, x) end

function meanings.Clip(call, x, low, high)
    local function clip(item, least, most) return smallest(call, largest(call, item, least), most) end
    local function bound(given, attribute, none) return given and given[1] or attribute or none end
    return array.map(clip, x, bound(low, call.attrs.min, -math.huge), bound(high, call.attrs.max, math.huge))
end

function meanings.Dropout(_, x, _, training)
    if training and array.known(training):item() then undecided.raise "Dropout is random in training mode" end
    return x, array.of(tensor.new(true, "bool", x.shape))
end

function meanings.IsNaN() return undecided.raise "IsNaN asks about what is no real number" end

function meanings.IsInf() return undecided.raise "IsInf asks about what is no real number" end

return meanings
