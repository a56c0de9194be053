-- Functions of one element.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local reals = require "govsh.ops.support.reals"

local pointwise, wrapping = reals.pointwise, reals.wrapping

---An odd function, from what it gives for magnitudes.
local function with_sign_of(b, x, magnitude)
    return b.Where(b.Less(x, 0), -magnitude, magnitude)
end

---Past this, one is lost beside a number's square, which would soon overflow too.
local function is_large(b, x)
    return b.Greater(x, 2.0 ^ (formulas.known(graph.traits(x), "the type").precision // 2 + 1))
end

---Squaring the root of the power lets the result reach the largest float.
local function cosh(b, _, x)
    local root = b.Exp(b.Abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / root / root
end

local function sinh(b, _, x)
    local magnitude = b.Abs(x)
    local root = b.Exp(magnitude * 0.5)
    return with_sign_of(b, x, root * -0.5 * formulas.expm1(b, magnitude * -2) * root)
end

local function tanh(b, _, x)
    if not x.dtype then b:need(16, "a Where of what may be bfloat16") end
    local below_one = formulas.expm1(b, b.Abs(x) * -2)
    return with_sign_of(b, x, below_one / (-2 - below_one))
end

local function asinh(b, _, x)
    local a = b.Abs(x)
    local small = formulas.log1p(b, a + a * a / (1 + b.Sqrt(1 + a * a)))
    return with_sign_of(b, x, b.Where(is_large(b, a), b.Log(a) + math.log(2), small))
end

local function acosh(b, _, x)
    local small = formulas.log1p(b, x - 1 + b.Sqrt(x - 1) * b.Sqrt(x + 1))
    return b.Where(is_large(b, x), b.Log(x) + math.log(2), small)
end

local function expm1(b, _, x)
    local below = formulas.expm1(b, b.Neg(b.Abs(x)))
    return b.Where(b.Greater(x, 0), b.Neg(below) * b.Exp(x), below)
end

local function log1p(b, _, x)
    return b.Where(b.Greater(x, 1), b.Log(1 + x), formulas.log1p(b, x))
end

local function abs_by_relu(b, _, x)
    if not graph.is_float(x) then return nil, "it is no float" end
    return b.Relu(x) + b.Relu(-x)
end

---A minimax fit, within 3e-6 of Erf. The polynomial goes on growing, so large inputs need no clamp.
local function erf_by_tanh(b, _, x)
    local square = x * x
    local sum = square * 3.2097702e-5 - 4.1408209e-4
    for _, coefficient in ipairs { -4.9904495e-4, 0.10293441, 1.1283579 } do sum = sum * square + coefficient end
    return b.Tanh(x * sum)
end

local function is_infinite(b, attrs, x)
    local highest = formulas.known(graph.traits(x), "the type").highest
    return b.Or(b.Greater(x, attrs.detect_positive ~= 0 and highest or math.huge),
        b.Less(x, attrs.detect_negative ~= 0 and -highest or -math.huge))
end

local function within_one(p, x)
    return p.provided(x, 1 - p.less(1, p.abs(x)), "each sine and cosine is within [-1, 1]")
end

local function sine(p, x) return p.symmetric("Sin", x, "odd") end

local function cosine(p, x) return p.symmetric("Cos", x, "even") end

---@type table<string, OperatorEntry>
return {
    Abs = { alternatives = { abs_by_relu }, meaning = wrapping(function(p, x) return p.abs(x) end) },
    Neg = {
        into = "Mul", lower = function(_, _, x) return x * -1 end,
        meaning = wrapping(function(_, x) return -x end),
    },
    Sign = { meaning = pointwise(function(p, x) return p.less(0, x) - p.less(x, 0) end) },
    Reciprocal = {
        into = "Div", lower = function(_, _, x) return 1 / x end,
        meaning = pointwise(function(_, x) return 1 / x end),
    },
    Sqrt = { meaning = pointwise(function(p, x) return p.sqrt(x) end) },
    Exp = {
        approximations = { function(b, _, x) return b.Sigmoid(x) / b.Sigmoid(-x) end },
        meaning = pointwise(function(p, x) return p.exp(x) end),
    },
    Expm1 = {
        into = "Exp", lower = expm1, meaning = pointwise(function(p, x) return p.exp(x) - 1 end),
        instances = { "opset 29: Expm1(x:[1])" },
    },
    Log1p = {
        into = "Log", lower = log1p, meaning = pointwise(function(p, x) return p.log(1 + x) end),
        instances = { "opset 29: Log1p(x:[1])" },
    },
    Log = { meaning = pointwise(function(p, x) return p.log(x) end) },
    Erf = {
        approximations = { erf_by_tanh }, meaning = pointwise(function(p, x) return p.symmetric("Erf", x, "odd") end),
    },
    Floor = { meaning = pointwise(function(p, x) return p.floor(x) end) },
    Ceil = { meaning = pointwise(function(p, x) return -p.floor(-x) end) },
    Round = { meaning = pointwise(function(p, x) return p.round(x) end) },
    Sin = { meaning = pointwise(sine) },
    Cos = { meaning = pointwise(cosine) },
    Tan = {
        into = "Sin and Cos", lower = function(b, _, x) return b.Sin(x) / b.Cos(x) end,
        meaning = pointwise(function(p, x) return sine(p, x) / cosine(p, x) end),
    },
    Asin = {
        into = "Atan", lower = function(b, _, x) return b.Atan(x / b.Sqrt((1 - x) * (1 + x))) end,
        meaning = pointwise(function(p, x) return p.symmetric("Asin", within_one(p, x), "odd") end),
    },
    Acos = {
        into = "Atan", lower = function(b, _, x) return 2 * b.Atan(b.Sqrt((1 - x) / (1 + x))) end,
        meaning = pointwise(function(p, x) return p.opaque({ name = "Acos" }, within_one(p, x)) end),
    },
    Atan = { meaning = pointwise(function(p, x) return p.symmetric("Atan", x, "odd") end) },
    Sinh = { into = "Exp", lower = sinh, meaning = pointwise(function(p, x) return (p.exp(x) - p.exp(-x)) / 2 end) },
    Cosh = { into = "Exp", lower = cosh, meaning = pointwise(function(p, x) return (p.exp(x) + p.exp(-x)) / 2 end) },
    Tanh = {
        into = "Exp", lower = tanh, approximations = { function(b, _, x) return 2 * b.Sigmoid(2 * x) - 1 end },
        meaning = pointwise(reals.tanh),
    },
    Asinh = {
        into = "Log and Sqrt", lower = asinh,
        meaning = pointwise(function(p, x) return p.log(x + p.sqrt(x * x + 1)) end),
    },
    Acosh = {
        into = "Log and Sqrt", lower = acosh,
        meaning = pointwise(function(p, x) return p.log(x + p.sqrt(x - 1) * p.sqrt(x + 1)) end),
    },
    Atanh = {
        into = "Log", lower = function(b, _, x) return (formulas.log1p(b, x) - formulas.log1p(b, b.Neg(x))) * 0.5 end,
        meaning = pointwise(function(p, x) return (p.log(1 + x) - p.log(1 - x)) / 2 end),
    },
    Not = { meaning = pointwise(function(_, x) return 1 - x end) },
    IsNaN = { meaning = function(p) return p.give_up "IsNaN asks about what is no real number" end },
    IsInf = {
        into = "Greater and Less", lower = is_infinite,
        meaning = function(p) return p.give_up "IsInf asks about what is no real number" end,
    },
}
