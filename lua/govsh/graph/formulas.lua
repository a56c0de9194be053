-- Formulas that several lowerings share, arranged to stay accurate near zero and finite where the function is.

local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local weights = require "govsh.graph.weights"

local formulas = {}

---Declines the rule unless this is known.
---@generic T
---@param fact? T|false
---@param what string
---@return T
function formulas.known(fact, what)
    return fact or forms.decline(what .. " is not known")
end

---Inference gives no type to what a node computes that is faulty, or that has a form which govsh does not know.
---@param node Node
---@return boolean
function formulas.is_understood(node)
    for _, output in ipairs(node.outputs) do
        if output and output.type.kind ~= "unknown" then return true end
    end
    return false
end

---Declines the rule unless the value is a constant.
---@param value? Value|false
---@param what string
---@return Tensor
function formulas.constant(value, what)
    return value and value.const or forms.decline(what .. " is computed")
end

---@param b Builder
---@param value Value One that was just built.
---@return Value same As a constant, if it follows from constants and known sizes.
function formulas.folded(b, value)
    local elements = not value.is_constant and b:fold(value)
    if not elements then return value end
    local constant = b:const(elements)
    b.model:prune(value)
    return constant
end

---@param x Value
---@param target Value
---@return integer[]? axes From 1: where the target may hold a zero that the input does not have there.
function formulas.doubtful_zeros(x, target)
    local axes, count = {}, x.shape and size.product(x.shape)
    if math.type(count) and count > 0 then return axes end
    for axis, length in ipairs(target.elements or {}) do
        -- Beside a -1, a zero is a fault.
        if length == -1 then return {} end
        local is_own = x.shape and x.shape[axis] and size.equal(length, x.shape[axis])
        if not (is_own or math.type(length) and length > 0) then table.insert(axes, axis) end
    end
    return target.elements and axes
end

---A Reshape in whose target a zero means zero. Before opset 14 it means "as the input", so the input is given it first.
---@param b Builder
---@param x Value
---@param target Value
---@return Value
function formulas.reshape_exactly(b, x, target)
    if b.opset >= 14 then return b.Reshape(x, target, { allowzero = 1 }) end
    local doubtful = formulas.doubtful_zeros(x, target)
    if doubtful and #doubtful == 0 then return b.Reshape(x, target) end
    local rank = formulas.known(graph.length(target, 0), "the rank of the result")
    local row = b.Reshape(x, lists.joined(lists.repeated(rank - 1, 1), { -1 }))
    local zeros = formulas.folded(b, b.Cast(b.Cast(target, { to = "bool" }), { to = "int64" }))
    return b.Reshape(b.Expand(row, zeros), target)
end

---Max and Min take a number only from opset 8, when they learn to broadcast.
---@param b Builder
---@param x Value
---@param low? Value|number
---@param high? Value|number
---@return Value
function formulas.bounded(b, x, low, high)
    b:need(8, "Max or Min with a number")
    x = low and b.Max(x, low) or x
    return high and b.Min(x, high) or x
end

---@param attrs table<string, any>
---@param names string Separated by spaces.
---@return table<string, any> picked
function formulas.pick(attrs, names)
    local picked = {}
    for name in names:gmatch "%S+" do picked[name] = attrs[name] end
    return picked
end

---@param b Builder
---@param sizes (integer|Value)[] Numbers and int64 scalars.
---@return Value shape
function formulas.shape_of(b, sizes)
    local pieces = {}
    for i, length in ipairs(sizes) do
        local known = not math.type(length) and b:fold(length --[[@as Value]])
        local number = math.type(length) and length or known and known:item()
        pieces[i] = number and b:const { number } or b.Unsqueeze(length, { 0 })
    end
    return b.Concat(pieces, { axis = 0 })
end

---@param b Builder
---@param x Value
---@param axis integer
---@return Value length An int64 scalar.
function formulas.length(b, x, axis)
    local length = graph.length(x, axis)
    return length and b:const(length) or b.Gather(b.Shape(x), b:const(formulas.known(graph.axis(x, axis), "a rank")))
end

---A Reshape that is right for an empty tensor too, where a 0 or a -1 in the target would be misread.
---@param b Builder
---@param x Value
---@param kept integer How many axes at the front stay as they are.
---@param rest (integer|Value)[] The sizes after those: numbers and int64 scalars.
---@return Value
function formulas.regrouped(b, x, kept, rest)
    local numbers = {}
    for _, length in ipairs(rest) do
        local folded = not math.type(length) and b:fold(length --[[@as Value]])
        local number = math.type(length) and length or folded and folded:item()
        if number and number > 0 then table.insert(numbers, number) end
    end
    if #numbers == #rest then return b.Reshape(x, lists.joined(lists.repeated(kept, 0), numbers)) end
    local front = {}
    for axis = 1, kept do front[axis] = formulas.length(b, x, axis - 1) end
    return formulas.reshape_exactly(b, x, formulas.shape_of(b, lists.joined(front, rest)))
end

---@param b Builder
---@param x Value
---@param first integer
---@param rank integer
---@return Value merged With the axes from `first` on as one.
function formulas.merged_from(b, x, first, rank)
    local count ---@type integer|Value
    for axis = first, rank - 1 do
        local length = graph.length(x, axis) or formulas.length(b, x, axis)
        count = count and count * length or length
    end
    return formulas.regrouped(b, x, first, { count })
end

---Range came only with opset 11.
---@param b Builder
---@param count Value An int64 scalar.
---@return Value positions 0, 1, 2... up to the count.
function formulas.positions(b, count)
    if b:has "Range" then return b.Range(0, count, 1) end
    return b.Squeeze(b.NonZero(b.ConstantOfShape(b.Reshape(count, { 1 })) + 1), { 0 })
end

---log(1 + z), for a z below infinity. The quotient makes up for what rounding 1 + z lost.
---@param b Builder
---@param z Value
---@return Value
function formulas.log1p(b, z)
    local sum = 1 + z
    local kept = sum - 1
    return b.Where(b.Greater(b.Abs(kept), 0), b.Log(sum) * (z / kept), z)
end

---exp(z) - 1, for a z of at most 0, by the same device.
---@param b Builder
---@param z Value
---@return Value
function formulas.expm1(b, z)
    local power = b.Exp(z)
    local near_zero = b.Where(b.Less(power, 1), (power - 1) * (z / b.Log(power)), z)
    return b.Where(b.Less(z, -1), power - 1, near_zero)
end

---@param b Builder
---@param x Value
---@return Value
function formulas.softplus(b, x)
    return b.Relu(x) + formulas.log1p(b, b.Exp(-b.Abs(x)))
end

---@param b Builder
---@param x Value
---@param approximate? string
---@return Value
function formulas.gelu(b, x, approximate)
    local step = approximate == "tanh" and b.Tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * b.Pow(x, 3)))
        or b.Erf(x / math.sqrt(2))
    return x * 0.5 * (step + 1)
end

---Statistics of 16-bit floats are taken as floats, as the fused operators do.
---@param b Builder
---@param x Value
---@param axes integer[]
---@param epsilon number
---@param is_centred boolean
---@return Value normalized
---@return Value? mean
---@return Value inverse_deviation
function formulas.standardize(b, x, axes, epsilon, is_centred)
    local wide = weights.wide(b, x)
    local mean = is_centred and b.ReduceMean(wide, { axes = axes }) or nil
    local centred = mean and wide - mean or wide
    local deviation = b.Sqrt(b.ReduceMean(b.Pow(centred, 2), { axes = axes }) + epsilon)
    return weights.cast_like(b, centred / deviation, x), mean, b.Reciprocal(deviation)
end

---@param b Builder
---@param x Value
---@param axis integer
---@return integer[] axes That one and all after it.
function formulas.axes_from(b, x, axis)
    if axis < 0 and b.opset >= 11 then return lists.range(axis, 0) end
    return lists.range(formulas.known(graph.axis(x, axis), "the rank"), formulas.known(x.rank, "the rank"))
end

---@param x Value
---@param gain Value
---@param bias? Value
---@return Value
function formulas.affine(x, gain, bias)
    return bias and x * gain + bias or x * gain
end

---@param b Builder
---@param x Value
---@param w Value
---@param x_zero? Value
---@param w_zero? Value
---@param like Value
---@return Value product Of the codes less their zero points, in the type of `like`.
function formulas.integer_product(b, x, w, x_zero, w_zero, like)
    return b.Cast(b.MatMulInteger(x, w, x_zero, w_zero), { to = formulas.known(like.dtype, "the type") })
end

return formulas
