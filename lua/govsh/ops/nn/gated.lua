-- Gated linear units.

local formulas = require "govsh.graph.formulas"
local reals = require "govsh.ops.support.reals"
local weights = require "govsh.graph.weights"

local function lower_swiglu(b, attrs, gate, x)
    return gate * b.Sigmoid(attrs.alpha == 1 and gate or attrs.alpha * gate) * x
end

---Sixteen bits would lose a negative gate's Gelu.
local function lower_geglu(b, attrs, gate, x)
    local wide = weights.wide(b, gate)
    local opened = b:has "Gelu" and b.Gelu(wide, { approximate = attrs.approximate })
        or formulas.gelu(b, wide, attrs.approximate)
    return weights.cast_like(b, opened * weights.cast_like(b, x, wide), x)
end

---@type SampleCall
local function sample(rng, shape)
    return { B = { shape = shape }, approximate = rng:pick { "none", "tanh" } }
end

---@type Mend
local function mend(job, node) job:align(node, { exact = true }) end

local function never() return "never" end

---@type table<string, OperatorEntry>
return {
    SwiGLU = {
        into = "Sigmoid and Mul", lower = lower_swiglu, sample = sample, mend = mend, broadcasts = never,
        instances = { "opset 28: SwiGLU<alpha=2>(gate:[2], x:[2])" },
        meaning = reals.pointwise(function(p, gate, x) return gate * reals.sigmoid(p, p.attrs.alpha * gate) * x end),
    },
    GeGLU = {
        into = "Gelu and Mul", lower = lower_geglu, sample = sample, mend = mend, broadcasts = never,
        choices = { approximate = { "none", "tanh" } },
        instances = { 'opset 29: GeGLU<approximate="tanh">(gate:[2], x:[2])' },
        meaning = function(p, gate, x) return p:as("Gelu", { approximate = p.attrs.approximate }, gate) * x end,
    },
}
