-- Activation functions.

local changes = require "govsh.ops.support.changes"
local formulas = require "govsh.graph.formulas"
local reals = require "govsh.ops.support.reals"
local weights = require "govsh.graph.weights"

local pointwise = reals.pointwise

local function built_elu(b, x, alpha, width)
    local negative = b.Neg(b.Abs(x))
    return b.Where(b.Greater(x, 0), x, alpha * formulas.expm1(b, width and b.Div(negative, width) or negative))
end

local function built_hard_sigmoid(b, x, alpha, beta)
    return formulas.bounded(b, b.Relu(alpha * x + beta), nil, 1)
end

local function lower_celu(b, attrs, x)
    if attrs.alpha <= 0 then return nil, "its alpha is not positive" end
    return built_elu(b, x, attrs.alpha, attrs.alpha)
end

---@param call OpsetCall
---@param b Builder
local function halves_as_floats(call, b)
    local x = call.inputs[1]
    call.inputs[1] = weights.wide(b, x)
    if call.inputs[1] == x then return end
    function call.wrap(y) return b.Cast(y, { to = x.dtype }) end
end

local function lower_shrink(b, attrs, x)
    if not x.dtype then return nil, "its type may be an integer, to which the attributes would be cut" end
    return b.Where(b.Less(x, -attrs.lambd), x + attrs.bias, b.Where(b.Greater(x, attrs.lambd), x - attrs.bias, 0))
end

---The first Selu's defaults have fewer digits.
---@param call OpsetCall
local function state_first_defaults(call)
    call.attrs.alpha = call.attrs.alpha or 1.6732
    call.attrs.gamma = call.attrs.gamma or 1.0507
end

local function softplus(p, x) return p.log(1 + p.exp(x)) end

local function hard_sigmoid(p, x, alpha, beta) return p.clamp(alpha * x + beta, 0, 1) end

local function elu(p, x) return p.choose(p.less(x, 0), p.attrs.alpha * (p.exp(x) - 1), x) end

local function celu(p, x) return p.choose(p.less(x, 0), p.attrs.alpha * (p.exp(x / p.attrs.alpha) - 1), x) end

local function gelu(p, x)
    if p.attrs.approximate ~= "tanh" then return x * 0.5 * (1 + p.symmetric("Erf", x / p.sqrt(2), "odd")) end
    return x * 0.5 * (1 + reals.tanh(p, math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
end

local function shrink(p, x)
    local bias, limit = p.attrs.bias, p.attrs.lambd
    local shrunk = p.choose(p.less(x, -limit), x + bias, p.choose(p.less(limit, x), x - bias, 0))
    return p.traits.kind == "float" and shrunk or p.truncate(shrunk)
end

---@type table<string, OperatorEntry>
return {
    Relu = {
        alternatives = { function(b, _, x) return b.Max(x, 0) end },
        changes = { [14] = changes.integers_by(function(b, x) return b.Where(b.Less(x, 0), 0, x) end) },
        meaning = pointwise(function(p, x) return p.max { x, 0 } end),
        clamp = function() return { low = 0 } end,
    },
    LeakyRelu = {
        into = "Where", lower = function(b, attrs, x) return b.Where(b.Less(x, 0), attrs.alpha * x, x) end,
        alternatives = { function(b, attrs, x) return b.Relu(x) - attrs.alpha * b.Relu(-x) end },
        meaning = pointwise(function(p, x) return p.choose(p.less(x, 0), p.attrs.alpha * x, x) end),
    },
    ThresholdedRelu = {
        into = "Where", lower = function(b, attrs, x) return b.Where(b.Greater(x, attrs.alpha), x, 0) end,
        meaning = pointwise(function(p, x) return p.choose(p.less(p.attrs.alpha, x), x, 0) end),
    },
    Sigmoid = {
        into = "Exp", lower = function(b, _, x) return 1 / (1 + b.Exp(-x)) end,
        approximations = { function(b, _, x) return b.Tanh(x * 0.5) * 0.5 + 0.5 end },
        meaning = pointwise(reals.sigmoid),
    },
    HardSigmoid = {
        into = "Relu and Min",
        lower = function(b, attrs, x) return built_hard_sigmoid(b, x, attrs.alpha, attrs.beta) end,
        alternatives = { function(b, attrs, x) return b.Clip(attrs.alpha * x + attrs.beta, 0, 1) end },
        meaning = pointwise(function(p, x) return hard_sigmoid(p, x, p.attrs.alpha, p.attrs.beta) end),
        sample = function(rng) return { alpha = rng:pick { 1 / 6, 0.2, 0.5, -1.0 } } end,
    },
    HardSwish = {
        into = "Relu and Min", lower = function(b, _, x) return x * built_hard_sigmoid(b, x, 1 / 6, 0.5) end,
        alternatives = { function(b, _, x) return x * b.Clip(1 / 6 * x + 0.5, 0, 1) end },
        meaning = pointwise(function(p, x) return x * hard_sigmoid(p, x, p.real(1) / 6, 0.5) end),
    },
    Swish = {
        into = "Sigmoid",
        lower = function(b, attrs, x) return x * b.Sigmoid(attrs.alpha == 1 and x or attrs.alpha * x) end,
        meaning = pointwise(function(p, x) return x * reals.sigmoid(p, p.attrs.alpha * x) end),
    },
    Elu = {
        into = "Exp and Where", lower = function(b, attrs, x) return built_elu(b, x, attrs.alpha) end,
        meaning = pointwise(elu),
    },
    Selu = {
        into = "Exp and Where", lower = function(b, attrs, x) return attrs.gamma * built_elu(b, x, attrs.alpha) end,
        changes = { [6] = { up = state_first_defaults } },
        meaning = pointwise(function(p, x) return p.attrs.gamma * elu(p, x) end),
    },
    Celu = {
        into = "Exp and Where", lower = lower_celu, meaning = pointwise(celu),
        changes = { [28] = { down = halves_as_floats } },
    },
    Softplus = {
        into = "Exp and Log", lower = function(b, _, x) return formulas.softplus(b, x) end,
        meaning = pointwise(softplus),
    },
    Softsign = {
        into = "Abs", lower = function(b, _, x) return x / (1 + b.Abs(x)) end,
        meaning = pointwise(function(p, x) return x / (1 + p.abs(x)) end),
    },
    Mish = {
        into = "Tanh and Softplus", lower = function(b, _, x) return x * b.Tanh(b.Softplus(x)) end,
        meaning = pointwise(function(p, x) return x * reals.tanh(p, softplus(p, x)) end),
    },
    Shrink = { into = "Where", lower = lower_shrink, meaning = reals.wrapping(shrink) },
    Gelu = {
        into = "Erf or Tanh", lower = function(b, attrs, x) return formulas.gelu(b, x, attrs.approximate) end,
        meaning = pointwise(gelu), choices = { approximate = { "none", "tanh" } },
        sample = function(rng) return { approximate = rng:pick { "none", "tanh" } } end,
    },
}
