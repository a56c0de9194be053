-- Operators on quantized tensors, each a plain one between DequantizeLinear and QuantizeLinear.

local coded = require "govsh.ops.support.coded"
local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lanes = require("govsh.ops.math.lanewise").Softmax.lanes --[[@as LaneAxes]]
local lists = require "govsh.base.lists"
local windows = require "govsh.ops.support.windows"

local POOL_ATTRIBUTES = "auto_pad ceil_mode count_include_pad kernel_shape pads strides"

---Without a zero point, the codes have the type of `like`.
local function quantized(b, y, scale, zero, like)
    return b.QuantizeLinear(y, scale, zero or b:const(0, like))
end

---@param op string
---@return Lowering
local function binary(op)
    return function(b, _, x, x_scale, x_zero, y, y_scale, y_zero, scale, zero)
        local result = b:op(op, b.DequantizeLinear(x, x_scale, x_zero), b.DequantizeLinear(y, y_scale, y_zero))
        return quantized(b, result, scale, zero, x)
    end
end

---@param compute fun(b: Builder, attrs: table<string, any>, x: Value): Value
---@return Lowering
local function unary(compute)
    return function(b, attrs, x, x_scale, x_zero, scale, zero)
        return quantized(b, compute(b, attrs, b.DequantizeLinear(x, x_scale, x_zero)), scale, zero, x)
    end
end

---@param pool fun(b: Builder, attrs: table<string, any>, x: Value): Value Takes the channels first.
---@return Lowering
local function pooling(pool)
    return unary(function(b, attrs, x)
        if attrs.channels_last == 0 then return pool(b, attrs, x) end
        local rank = formulas.known(x.rank, "the rank")
        local y = pool(b, attrs, b.Transpose(x, { perm = lists.joined({ 0, rank - 1 }, lists.range(1, rank - 1)) }))
        return b.Transpose(y, { perm = lists.joined({ 0 }, lists.range(2, rank), { 1 }) })
    end)
end

---Where it counts the padding, it also counts what a last window reaches beyond it, as AveragePool does not.
local function average_pool(b, attrs, x)
    local own = formulas.pick(attrs, POOL_ATTRIBUTES)
    if own.ceil_mode == 0 or own.count_include_pad == 0 or own.auto_pad:find "^SAME" then
        return b.AveragePool(x, own)
    end
    own.pads = windows.floor_pads(x, own) or decline "its last window depends on a size that is not known"
    own.auto_pad = nil
    own.ceil_mode = nil
    return b.AveragePool(x, own)
end

---Its attribute says by which opset's Softmax it goes.
local function softmax(b, attrs, x)
    local axes = formulas.known(lanes(attrs.axis, x.rank, attrs.opset), "the rank")
    if lists.same(lanes(attrs.axis, x.rank, b.opset), axes) then return b.Softmax(x, { axis = axes[1] }) end
    local power = b.Exp(x - b.ReduceMax(x, { axes = axes }))
    return power / b.ReduceSum(power, { axes = axes })
end

---QLinearSoftmax does not divide a probability by its scale, but multiplies it by the whole steps that fit into 1.
---@param b Builder
---@param scale Value
---@return Value? steps Absent where that comes to the same.
local function odd_steps(b, scale)
    local steps = b.Floor(1 / scale)
    local covered = b:fold(steps * scale)
    return not (covered and covered:item() == 1) and coded.folded(b, steps) or nil
end

---@type Lowering
local function quantized_softmax(b, attrs, x, x_scale, x_zero, scale, zero)
    local y, steps = softmax(b, attrs, b.DequantizeLinear(x, x_scale, x_zero)), odd_steps(b, scale)
    if not steps then return quantized(b, y, scale, zero, x) end
    return quantized(b, y * steps, b:const(1, scale, scale.shape), zero, x)
end

local function where(b, _, condition, x, x_scale, x_zero, y, y_scale, y_zero, scale, zero)
    local chosen = b.Where(condition, b.DequantizeLinear(x, x_scale, x_zero), b.DequantizeLinear(y, y_scale, y_zero))
    return b.QuantizeLinear(chosen, scale, zero)
end

local function concat(b, attrs, scale, zero, ...)
    local triples, parts = { ... }, {}
    for i = 1, #triples, 3 do parts[#parts + 1] = b.DequantizeLinear(table.unpack(triples, i, i + 2)) end
    return b.QuantizeLinear(b.Concat(parts, { axis = attrs.axis }), scale, zero)
end

---- From QDQ ----

---@param b Builder
---@param call QdqCall
---@return Value[] ports Each float operand as its codes, scale and zero point, and any other as it is.
local function operand_ports(b, call)
    local ports = {}
    for port, input in ipairs(call.node.inputs) do
        local is_real = input and graph.is_float(input)
        local operand = is_real and (call.operands[port] or decline "an operand is not quantized")
        ports = lists.joined(ports, operand and coded.ports(b, operand) or { input })
    end
    return ports
end

---@param op string
---@param attributes fun(b: Builder, node: Node): table<string, any>
---@return QdqFusion
local function fusion(op, attributes)
    return function(b, call)
        local scale, zero = coded.parameters(b, call.result)
        return (b:op("com.microsoft.QLinear" .. op, operand_ports(b, call), scale, zero, attributes(b, call.node)))
    end
end

local function own_attributes(_, node) return node.attrs end

---@type QdqFusion
local function fused_softmax(b, call)
    if odd_steps(b, call.result.scale) then
        return nil, "QLinearSoftmax would round the inverse of its result's scale down to a whole number"
    end
    return fusion("Softmax", function(_, node) return { axis = node.attrs.axis, opset = b.opset } end)(b, call)
end

local function pool_attributes(_, node)
    local attrs = node.attrs
    for _, dilation in ipairs(attrs.dilations or {}) do
        if dilation ~= 1 then decline "QLinearAveragePool has no dilations" end
    end
    if (attrs.ceil_mode or 0) ~= 0 and attrs.count_include_pad ~= 0 then
        decline "QLinearAveragePool would count what a last window reaches beyond the padding"
    end
    return formulas.pick(attrs, POOL_ATTRIBUTES)
end

---@type QdqFusion
local function fused_concat(b, call)
    local scale, zero = coded.parameters(b, call.result)
    return (b:op("com.microsoft.QLinearConcat", scale, zero, operand_ports(b, call), call.node.attrs))
end

---@param op string The plain operator.
---@param lower Lowering
---@param more? {attributes?: function, fuse?: QdqFusion, instances?: string[], meaning?: Meaning}
---@return OperatorEntry
local function entry(op, lower, more)
    more = more or {}
    local fuse = more.fuse or fusion(op, more.attributes or own_attributes)
    return { lower = lower, as_qdq = lower, from_qdq = { op = op, fuse = fuse }, meaning = more.meaning,
        instances = more.instances }
end

local function leaky_relu(b, attrs, x) return b.LeakyRelu(x, { alpha = attrs.alpha }) end

---- Meanings ----

local function real(p, codes, scale, zero) return p:as("DequantizeLinear", {}, codes, scale, zero) end

local function codes_of(p, y, scale, zero) return p:as("QuantizeLinear", {}, y, scale, zero) end

---@param combine fun(x: Array, y: Array): Array
---@return Meaning
local function of_two(combine)
    return function(p, x, x_scale, x_zero, y, y_scale, y_zero, scale, zero)
        return codes_of(p, combine(real(p, x, x_scale, x_zero), real(p, y, y_scale, y_zero)), scale, zero)
    end
end

---@param compute fun(p: Prover, x: Array): Array
---@return Meaning
local function of_one(compute)
    return function(p, x, x_scale, x_zero, scale, zero)
        return codes_of(p, compute(p, real(p, x, x_scale, x_zero)), scale, zero)
    end
end

local function softmax_meaning(p, x, x_scale, x_zero, scale, zero)
    local powers = p.map(p.exp, real(p, x, x_scale, x_zero))
    local y = powers / p.reduce(powers, lanes(p.attrs.axis, #x.shape, p.attrs.opset), p.sum)
    return codes_of(p, y * p:in_type("float"):as("Floor", {}, 1 / scale), scale * 0 + 1, zero)
end

local function global_average(p, x)
    return p.reduce(x, p.attrs.channels_last == 0 and p.axes_from(x, 2) or lists.range(1, #x.shape - 1), p.average)
end

local function average(p, x)
    local attrs = p.attrs
    if attrs.channels_last ~= 0 or attrs.ceil_mode ~= 0 and attrs.count_include_pad ~= 0 then
        p.give_up "the prover does not know QLinearAveragePool with channels last, or with what a window overshoots"
    end
    return p:as("AveragePool", attrs, x)
end

local function where_meaning(p, condition, ...)
    return of_two(function(x, y) return p.map(p.choose, condition, x, y) end)(p, ...)
end

local function concat_meaning(p, scale, zero, ...)
    local triples, parts = { ... }, {}
    for i = 1, #triples, 3 do table.insert(parts, real(p, table.unpack(triples, i, i + 2))) end
    return codes_of(p, p.concat(parts, p.attrs.axis), scale, zero)
end

local TWO = "x:uint8[2], sx:[], zx:uint8[], y:uint8[2,1], sy:[], zy:uint8[], s:[], z:uint8[])"
local ONE = "(x:int8[1,2,2], sx:[], zx:int8[], s:[], z:int8[])"

---@type table<string, OperatorEntry>
return {
    ["com.microsoft.QLinearAdd"] = entry("Add", binary "Add", {
        meaning = of_two(function(x, y) return x + y end), instances = { "com.microsoft.QLinearAdd(" .. TWO },
    }),
    ["com.microsoft.QLinearMul"] = entry("Mul", binary "Mul", {
        meaning = of_two(function(x, y) return x * y end), instances = { "com.microsoft.QLinearMul(" .. TWO },
    }),
    ["com.microsoft.QLinearSigmoid"] = entry("Sigmoid", unary(function(b, _, x) return b.Sigmoid(x) end), {
        meaning = of_one(function(p, x) return p:as("Sigmoid", {}, x) end),
        instances = { "com.microsoft.QLinearSigmoid" .. ONE },
    }),
    ["com.microsoft.QLinearLeakyRelu"] = entry("LeakyRelu", unary(leaky_relu), {
        meaning = of_one(function(p, x) return p:as("LeakyRelu", p.attrs, x) end),
        instances = { "com.microsoft.QLinearLeakyRelu<alpha=0.25>" .. ONE },
    }),
    ["com.microsoft.QLinearSoftmax"] = entry("Softmax", quantized_softmax, {
        fuse = fused_softmax, meaning = softmax_meaning,
        instances = { "com.microsoft.QLinearSoftmax<axis=1, opset=13>" .. ONE },
    }),
    ["com.microsoft.QLinearWhere"] = entry("Where", where, {
        meaning = where_meaning, instances = { "com.microsoft.QLinearWhere(c:bool[2], " .. TWO },
    }),
    ["com.microsoft.QLinearGlobalAveragePool"] =
        entry("GlobalAveragePool", pooling(function(b, _, x) return b.GlobalAveragePool(x) end), {
            meaning = of_one(global_average),
            instances = { "com.microsoft.QLinearGlobalAveragePool<channels_last=1>" .. ONE },
        }),
    ["com.microsoft.QLinearAveragePool"] = entry("AveragePool", pooling(average_pool), {
        attributes = pool_attributes, meaning = of_one(average),
        instances = {
            "com.microsoft.QLinearAveragePool<kernel_shape=[2], pads=[1,0], count_include_pad=1>"
                .. "(x:uint8[1,2,3], sx:[], zx:uint8[], sy:[], zy:uint8[])",
        },
    }),
    ["com.microsoft.QLinearConcat"] = entry("Concat", concat, {
        fuse = fused_concat, meaning = concat_meaning,
        instances = {
            "com.microsoft.QLinearConcat<axis=1>(s:[], z:int8[], a:int8[2,1], sa:[], za:int8[], "
                .. "b:int8[2,2], sb:[], zb:int8[])",
        },
    }),
}
