-- Questions that rules ask of the graph around a match. Axes count from 0, as in ONNX.

local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local size = require "govsh.core.size"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local graph = {}

---One fold may make the file grow by this many bytes.
graph.FOLD_GROWTH = 16384

---@param value? Value|false
---@param op string Of the default domain.
---@return Node? producer If it is that operator.
function graph.made_by(value, op)
    local node = value and value.producer
    return node and node.op == op and node.domain == "" and node or nil
end

---@param value? Value|false
---@return Node? user The one node that reads it, if that lies in the same graph and reads it once.
function graph.sole_user(value)
    if not value or value.use_count ~= 1 then return nil end
    local user = value.users[1]
    return user and user.graph == value.graph and user.domain == "" and user or nil
end

---@param value? Value|false
---@param op? string
---@return Node? producer If it would go away with the value's user, and is that operator.
function graph.inner(value, op)
    local node = graph.sole_user(value) and value and value.producer
    return node and node.domain == "" and (not op or node.op == op) and node or nil
end

---@param value? Value|false
---@return any element Of a constant that has one element.
function graph.scalar(value)
    local constant = value and value.const
    if constant and constant.count == 1 then return constant:item() end
end

---@param node Node A node with two inputs.
---@return Value? other The input beside a constant.
---@return Value? constant
function graph.beside_constant(node)
    local a, b = table.unpack(node.inputs)
    if b and b.is_constant then return a or nil, b end
    if a and a.is_constant then return b or nil, a end
end

---Integers that an operator takes as an attribute in some opsets and as an input in others.
---@param node Node
---@param name string
---@return integer[]|false|nil list `nil` if they are absent, and `false` if they are not constant.
function graph.ints(node, name)
    local operand = forms.operand(node, name)
    if type(operand) ~= "userdata" then return operand end
    return operand.is_constant and operand.const:list()
end

---@param value Value
---@return DTypeTraits?
function graph.traits(value)
    return value.dtype and tensor.dtype(value.dtype)
end

---@param value Value
---@return boolean
function graph.is_float(value)
    local traits = graph.traits(value)
    return traits ~= nil and traits.kind == "float"
end

---@param value Value
---@return boolean
function graph.is_integer(value)
    local traits = graph.traits(value)
    return traits ~= nil and (traits.kind == "signed" or traits.kind == "unsigned")
end

---@param value Value
---@param axis integer
---@return integer? length If it is a number.
function graph.length(value, axis)
    local shape = value.shape
    local length = shape and shape[axis < 0 and #shape + axis + 1 or axis + 1]
    return math.type(length) == "integer" and length --[[@as integer]] or nil
end

---@param value Value
---@param axis integer
---@return integer? axis Counted from the front; nil if that takes a rank which is not known.
function graph.axis(value, axis)
    return axis >= 0 and axis or value.rank and axis + value.rank
end

---@param x Value
---@param axes? integer[]
---@return integer[]? sorted Counted from the front; absent for none, a repeated one, or an unknown rank.
function graph.front_axes(x, axes)
    if not x.rank or not axes or #axes == 0 then return nil end
    local sorted = {}
    for i, axis in ipairs(axes) do sorted[i] = axis % x.rank end
    table.sort(sorted)
    for i = 2, #sorted do
        if sorted[i] == sorted[i - 1] then return nil end
    end
    return sorted
end

---@param shape? Size[]
---@param other Value
---@return boolean fits Whether broadcasting with `other` leaves that shape as it is, at any sizes.
function graph.covers(shape, other)
    local own = other.shape
    if own and #own == 0 then return true end
    if not shape or not own or #own > #shape then return false end
    for back = 0, #own - 1 do
        local length = own[#own - back]
        if length ~= 1 and not size.equal(length, shape[#shape - back]) then return false end
    end
    return true
end

---@param x Value
---@param nodes Node[]
---@return boolean covers Whether broadcasting with each constant of the elementwise ones leaves its shape as it is.
function graph.covers_constants(x, nodes)
    for _, node in ipairs(nodes) do
        for _, input in ipairs(node.traits.elementwise and node.inputs or {}) do
            if input and input.is_constant and input ~= x and not graph.covers(x.shape, input) then return false end
        end
    end
    return true
end

---@param constant Value
---@param rank integer Of what it is broadcast with.
---@param axis integer
---@param length Size The length of that axis.
---@return boolean is_per_channel Whether it is a constant that varies along that axis alone, and adds no size.
function graph.varies_only_along(constant, rank, axis, length)
    local shape = {}
    for i = 1, rank do shape[i] = i == axis + 1 and length or 1 end
    return constant.is_constant and graph.covers(shape, constant)
end

---@param weight? Value|false
---@return boolean is_own Whether it is a constant of which a changed copy would not inflate the file.
function graph.may_change(weight)
    local constant = weight and weight.const
    return weight and constant and (weight.use_count == 1 or constant.bytes <= graph.FOLD_GROWTH) or false
end

---Infinities and NaN do not distribute over a sum, so they are never moved into weights.
---@param constant Value
---@param is_divisor? boolean It may not hold a zero either.
---@return boolean
function graph.is_finite(constant, is_divisor)
    local found = statistics.of(constant.const)
    return found.nan + found.infinite == 0 and not (is_divisor and found.zeros > 0)
end

---@param value Value|false
---@return boolean is_step Whether it is Erf(...) + 1 or Tanh(...) + 1, by its looks.
local function is_gelu_step(value)
    local add = graph.made_by(value, "Add")
    local curve = add and graph.beside_constant(add)
    return (graph.made_by(curve, "Erf") or graph.made_by(curve, "Tanh")) ~= nil
end

---Runtimes fuse x * (Erf(...) + 1) * 0.5 into one kernel, which gains more than folding the half into weights.
---@param value Value
---@return boolean ends Whether it is that last product, or the same with Tanh.
function graph.ends_gelu(value)
    local last = graph.made_by(value, "Mul")
    if not last then return false end
    local operand, half = graph.beside_constant(last)
    local product = graph.scalar(half) == 0.5 and graph.made_by(operand, "Mul")
    return product and (is_gelu_step(product.inputs[1]) or is_gelu_step(product.inputs[2])) or false
end

---@param node Node A Transpose.
---@return integer[]? perm Also where it is left to its default, if the rank is known.
function graph.perm(node)
    local perm, rank = node.attrs.perm, node.inputs[1].rank
    if perm or not rank then return perm end
    perm = {}
    for i = 1, rank do perm[i] = rank - i end
    return perm
end

---@param node Node
---@param first Value
---@return (Value|false)[] inputs The node's, with another first one.
function graph.inputs_with(node, first)
    return table.move(node.inputs, 2, #node.inputs, 2, { first })
end

---@param node Node
---@param role PortRole
---@return integer port The first that has the role, whether or not the node uses it. Raises if there is none.
function graph.port_in_role(node, role)
    local operator = require("govsh.core.ops").describe(format.operator(node), node.graph.opsets[node.domain], true)
    for port, input in ipairs(operator and operator.inputs or {}) do
        if input.role == role then return port end
    end
    error(("%s has no input in the role %s"):format(node.op, role))
end

return graph
