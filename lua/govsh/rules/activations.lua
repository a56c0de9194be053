-- Activations and small reductions that have an operator of their own.

local entries = require "govsh.ops"
local graph = require "govsh.graph.queries"
local sensitivity = require "govsh.graph.sensitivity"
local lists = require "govsh.base.lists"

---A number in a pattern matches a constant of any shape, but the fused operator would not broadcast with it. Runtimes
---also lack most of these operators for other types.
---@param m Match
local function is_plain(m)
    if m.x.dtype ~= "float" and m.x.dtype ~= "float16" then return false, "it is not float or float16" end
    return graph.covers_constants(m.x, m.nodes), "a constant may widen the shape"
end

---@param rule Rule
---@return Rule
local function fusion(rule)
    local where = rule.where
    rule.stage, rule.exclusive = "fuse", true
    rule.where = function(m)
        local is_fusable, reason = is_plain(m)
        if not is_fusable then return false, reason end
        return not where or where(m), "a constant is not what this activation needs"
    end
    return rule
end

---@param m Match
local function has_slope(m)
    local slope = graph.scalar(m.slope)
    return slope and slope > 0 and slope < 1
end

---@param m Match
---@param b Builder
local function leaky_relu(m, b)
    return b.LeakyRelu(m.x, { alpha = graph.scalar(m.slope) })
end

---onnxruntime's Sigmoid is right only to an absolute error, and reaches 0 early. A logarithm would show that.
---@param result Value
local function shows_tail(result)
    for _, user in ipairs(result.users) do
        if sensitivity.has_pole_at(user, result) then return true end
    end
    return false
end

---@param op string
---@return RuleBuild
local function reduction(op)
    return function(m, b)
        if sensitivity.reaches_step(m.outputs[1]) then return nil, "the result is rounded or compared" end
        return b:op(op, m.x, { axes = m.axes, keepdims = m.keep })
    end
end

---@param m Match
---@param b Builder
local function softmax(m, b)
    local axis = m.axes and #m.axes == 1 and graph.axis(m.x, m.axes[1])
    if not axis or not lists.same(entries.of "Softmax".lanes(axis, m.x.rank, b.opset), { axis }) then
        return nil, "it is not along one axis that Softmax takes"
    end
    return b.Softmax(m.x, { axis = axis })
end

---The ways to write x (1 + step) / 2.
---@param steps string[]
local function gelu_forms(steps)
    local patterns = {}
    for _, step in ipairs(steps) do
        for _, form in ipairs {
            "x * (S + 1) * 0.5", "x * (S * 0.5 + 0.5)", "(x * (S + 1)) / 2", "x * ((S + 1) / 2)", "(x / 2) * (S + 1)",
            "half = x * 0.5; half + half * S",
        } do
            patterns[#patterns + 1] = form:gsub("S", step)
        end
    end
    return patterns
end

local ROOT = "~0.7978845608028654" -- of 2 / pi
local RELU6 = "Clip<min=0, max=6>(x + 3)"

---@type Rule[]
return {
    fusion {
        name = "gelu", opset = 20, help = "Fuses a Gelu.",
        from = gelu_forms { "Erf(x / ~sqrt(2))", "Erf(x * ~sqrt(0.5))" },
        to = "Gelu(x)",
    },
    fusion {
        name = "scaled_gelu", opset = 20, help = "Fuses a Gelu whose half has been joined with another factor.",
        from = { "x * (Erf(x / ~sqrt(2)) + 1) * c:const", "x * (Erf(x * ~sqrt(0.5)) + 1) * c:const" },
        where = function(m) return m.x.dtype == "float" and math.abs(graph.scalar(m.c) or math.huge) < 1e6 end,
        to = "Gelu(x) * (c * 2)",
    },
    fusion {
        name = "gelu_tanh", opset = 20, help = "Fuses a Gelu that is approximated with Tanh.",
        from = gelu_forms {
            ("Tanh(%s * (x + 0.044715 * Pow(x, 3)))"):format(ROOT),
            ("Tanh(%s * (x + 0.044715 * x * x * x))"):format(ROOT),
            ("Tanh(%s * x * (1 + 0.044715 * x * x))"):format(ROOT),
            ("Tanh(x * (%s + ~0.035677408136300125 * x * x))"):format(ROOT),
        },
        to = 'Gelu<approximate="tanh">(x)',
    },
    fusion {
        name = "hard_sigmoid", help = "Fuses a HardSigmoid.",
        from = { RELU6 .. " / 6", RELU6 .. " * ~0.16666666666666666", "Clip<min=0, max=1>(x / 6 + 0.5)" },
        to = function(m, b) return b.HardSigmoid(m.x, { alpha = 1 / 6, beta = 0.5 }) end,
    },
    fusion {
        name = "times_hard_sigmoid", help = "Fuses the HardSigmoid in a HardSwish that divides last.",
        from = { ("(x * %s) / 6"):format(RELU6), ("x * %s * ~0.16666666666666666"):format(RELU6) },
        to = function(m, b) return m.x * b.HardSigmoid(m.x, { alpha = 1 / 6, beta = 0.5 }) end,
    },
    fusion {
        name = "hard_swish", opset = 14, help = "Fuses a HardSwish.",
        from = "x * HardSigmoid<alpha=~(1 / 6), beta=0.5>(x)", to = "HardSwish(x)",
    },
    fusion { name = "mish", opset = 18, help = "Fuses a Mish.", from = "x * Tanh(Softplus(x))", to = "Mish(x)" },
    fusion { name = "swish", opset = 24, help = "Fuses a Swish.", from = "x * Sigmoid(x)", to = "Swish(x)" },
    fusion { name = "softsign", help = "Fuses a Softsign.", from = "x / (Abs(x) + 1)", to = "Softsign(x)" },
    fusion {
        name = "sigmoid", help = "Fuses a Sigmoid.",
        from = { "1 / (Exp(Neg(x)) + 1)", "Reciprocal(Exp(Neg(x)) + 1)" }, to = "Sigmoid(x)",
        where = function(m) return not shows_tail(m.outputs[1]) end,
    },
    fusion {
        name = "leaky_relu", help = "Fuses a LeakyRelu.",
        from = { "Max(x, x * slope:const)", "Where(Greater(x, 0), x, x * slope:const)",
            "Where(Less(x, 0), x * slope:const, x)" },
        where = has_slope, to = leaky_relu,
    },
    fusion {
        name = "softmax", help = "Fuses a Softmax.",
        from = "e = Exp(x - ReduceMax<axes=axes, keepdims=1>(x)); e / ReduceSum<axes=axes>(e)", to = softmax,
    },
    fusion {
        name = "sum_of_squares", help = "Fuses a ReduceSumSquare.",
        from = { "ReduceSum<axes=axes, keepdims=keep>(Mul(x, x))", "ReduceSum<axes=axes, keepdims=keep>(Pow(x, 2))" },
        to = reduction "ReduceSumSquare",
    },
    fusion {
        name = "euclidean_norm", help = "Fuses a ReduceL2.",
        from = "Sqrt(ReduceSumSquare<axes=axes, keepdims=keep>(x))", to = reduction "ReduceL2",
    },
    fusion {
        name = "sum_of_magnitudes", help = "Fuses a ReduceL1.",
        from = "ReduceSum<axes=axes, keepdims=keep>(Abs(x))", to = reduction "ReduceL1",
    },
}
