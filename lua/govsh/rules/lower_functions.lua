-- Elementwise operators in simpler ones.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lowering = require "govsh.rewrite.lowering"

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

local function elu(b, x, alpha, width)
    local negative = b.Neg(b.Abs(x))
    return b.Where(b.Greater(x, 0), x, alpha * formulas.expm1(b, width and b.Div(negative, width) or negative))
end

local function hard_sigmoid(b, x, alpha, beta)
    return b.Min(b.Relu(alpha * x + beta), 1)
end

local function sum(_, _, first, ...)
    for _, addend in ipairs { ... } do first = first + addend end
    return first
end

---@type Rule[]
return {
    lowering("Gelu", "Lowers Gelu to Erf or Tanh.", function(b, attrs, x)
        return formulas.gelu(b, x, attrs.approximate)
    end),
    lowering("Softplus", "Lowers Softplus to Exp and Log.", function(b, _, x) return formulas.softplus(b, x) end),
    lowering("Mish", "Lowers Mish to Tanh and Softplus.", function(b, _, x) return x * b.Tanh(b.Softplus(x)) end),
    lowering("Swish", "Lowers Swish to Sigmoid.", function(b, attrs, x)
        return x * b.Sigmoid(attrs.alpha == 1 and x or attrs.alpha * x)
    end),
    lowering("HardSwish", "Lowers HardSwish to Relu and Min.", function(b, _, x)
        return x * hard_sigmoid(b, x, 1 / 6, 0.5)
    end),
    lowering("HardSigmoid", "Lowers HardSigmoid to Relu and Min.", function(b, attrs, x)
        return hard_sigmoid(b, x, attrs.alpha, attrs.beta)
    end),
    lowering("Sigmoid", "Lowers Sigmoid to Exp.", function(b, _, x) return 1 / (1 + b.Exp(-x)) end),
    lowering("Softsign", "Lowers Softsign to Abs.", function(b, _, x) return x / (1 + b.Abs(x)) end),
    lowering("Elu", "Lowers Elu to Exp and Where.", function(b, attrs, x) return elu(b, x, attrs.alpha) end),
    lowering("Celu", "Lowers Celu to Exp and Where.", function(b, attrs, x)
        if attrs.alpha <= 0 then return nil, "its alpha is not positive" end
        return elu(b, x, attrs.alpha, attrs.alpha)
    end),
    lowering("Selu", "Lowers Selu to Exp and Where.", function(b, attrs, x)
        return attrs.gamma * elu(b, x, attrs.alpha)
    end),
    lowering("LeakyRelu", "Lowers LeakyRelu to Where.", function(b, attrs, x)
        return b.Where(b.Less(x, 0), attrs.alpha * x, x)
    end),
    lowering("PRelu", "Lowers PRelu to Where.", function(b, _, x, slope)
        return b.Where(b.Less(x, 0), slope * x, x)
    end),
    lowering("ThresholdedRelu", "Lowers ThresholdedRelu to Where.", function(b, attrs, x)
        return b.Where(b.Greater(x, attrs.alpha), x, 0)
    end),
    lowering("Shrink", "Lowers Shrink to Where.", function(b, attrs, x)
        return b.Where(b.Less(x, -attrs.lambd), x + attrs.bias, b.Where(b.Greater(x, attrs.lambd), x - attrs.bias, 0))
    end),
    lowering("Clip", "Lowers Clip to Max and Min.", function(b, attrs, x, low, high)
        low, high = low or rawget(attrs, "min"), high or rawget(attrs, "max")
        x = low and b.Max(x, low) or x
        return high and b.Min(x, high) or x
    end),
    lowering("Reciprocal", "Lowers Reciprocal to Div.", function(_, _, x) return 1 / x end),
    lowering("Cosh", "Lowers Cosh to Exp.", cosh),
    lowering("Sinh", "Lowers Sinh to Exp.", function(b, _, x)
        local magnitude = b.Abs(x)
        local root = b.Exp(magnitude * 0.5)
        return with_sign_of(b, x, root * -0.5 * formulas.expm1(b, magnitude * -2) * root)
    end),
    lowering("Tanh", "Lowers Tanh to Exp.", function(b, _, x)
        local below_one = formulas.expm1(b, b.Abs(x) * -2)
        return with_sign_of(b, x, below_one / (-2 - below_one))
    end),
    lowering("Asinh", "Lowers Asinh to Log and Sqrt.", function(b, _, x)
        local a = b.Abs(x)
        local small = formulas.log1p(b, a + a * a / (1 + b.Sqrt(1 + a * a)))
        return with_sign_of(b, x, b.Where(is_large(b, a), b.Log(a) + math.log(2), small))
    end),
    lowering("Acosh", "Lowers Acosh to Log and Sqrt.", function(b, _, x)
        local small = formulas.log1p(b, x - 1 + b.Sqrt(x - 1) * b.Sqrt(x + 1))
        return b.Where(is_large(b, x), b.Log(x) + math.log(2), small)
    end),
    lowering("Atanh", "Lowers Atanh to Log.", function(b, _, x)
        return (formulas.log1p(b, x) - formulas.log1p(b, b.Neg(x))) * 0.5
    end),
    lowering("Asin", "Lowers Asin to Atan.", function(b, _, x) return b.Atan(x / b.Sqrt((1 - x) * (1 + x))) end),
    lowering("Acos", "Lowers Acos to Atan.", function(b, _, x) return 2 * b.Atan(b.Sqrt((1 - x) / (1 + x))) end),
    lowering("Tan", "Lowers Tan to Sin and Cos.", function(b, _, x) return b.Sin(x) / b.Cos(x) end),
    lowering("Sum", "Lowers Sum to Add.", sum),
    lowering("Mean", "Lowers Mean to Add and Div.", function(b, attrs, ...)
        return sum(b, attrs, ...) / select("#", ...)
    end),
    lowering("GreaterOrEqual", "Lowers GreaterOrEqual to Greater and Equal.", function(b, _, x, y)
        return b.Or(b.Greater(x, y), b.Equal(x, y))
    end),
    lowering("LessOrEqual", "Lowers LessOrEqual to Less and Equal.", function(b, _, x, y)
        return b.Or(b.Less(x, y), b.Equal(x, y))
    end),
    lowering("IsInf", "Lowers IsInf to Greater and Less.", function(b, attrs, x)
        local highest = formulas.known(graph.traits(x), "the type").highest
        return b.Or(b.Greater(x, attrs.detect_positive ~= 0 and highest or math.huge),
            b.Less(x, attrs.detect_negative ~= 0 and -highest or -math.huge))
    end),
    lowering("CastLike", "Lowers CastLike to Cast.", function(b, attrs, x, like)
        return b.Cast(x,
            { to = formulas.known(like.dtype, "the type"), saturate = attrs.saturate, round_mode = attrs.round_mode })
    end),
}
