-- Arithmetic, comparisons and reductions on tensors, each by the operator that a model would use.

local core = require "govsh.core.tensor"
local errors = require "govsh.base.errors"
local indexing = require "govsh.tensor.indexing"
local kind_of = require("govsh.core.model").kind
local ops = require "govsh.core.ops"

local methods, operators = {}, {}

local DEFAULT_RTOL, DEFAULT_ATOL = 1e-5, 1e-8

local function is_float(dtype)
    return core.dtype(dtype).kind == "float"
end

local function holds(dtype, other)
    local wide, narrow = assert(core.dtype(dtype)), assert(core.dtype(other))
    if wide.kind == "float" and narrow.kind ~= "float" then return wide.bits >= 16 end
    if wide.kind ~= "float" and narrow.kind == "float" then return false end
    return wide.lowest <= narrow.lowest and wide.highest >= narrow.highest and wide.precision >= narrow.precision
end

local function common_dtype(a, b)
    if a == b or holds(a, b) then return a end
    if holds(b, a) then return b end
    return (is_float(a) or is_float(b)) and "double" or "int64"
end

---Lua's numbers take the tensor's type where that can hold them.
local function tensor_beside(tensor, other)
    if kind_of(other) == "tensor" then return other end
    local natural = core.new(other)
    if natural.dtype == "string" or natural.dtype == "bool" then return natural end
    if is_float(tensor.dtype) then return core.new(other, tensor.dtype) end
    if natural.dtype == "float" then return core.new(other, "double") end
    local narrow = natural:cast(tensor.dtype)
    return narrow:cast("int64"):identical(natural) and narrow or natural
end

---Both as tensors of one type, which `adjust` may change.
local function paired(a, b, adjust)
    if kind_of(a) == "tensor" then b = tensor_beside(a, b) else a = tensor_beside(b, a) end
    local dtype = adjust(common_dtype(a.dtype, b.dtype))
    return { a:cast(dtype), b:cast(dtype) }
end

local function as_it_is(dtype)
    return dtype
end

---Operators take no booleans and no types narrower than a byte or, for floats, than two.
local function as_number(dtype)
    local traits = assert(core.dtype(dtype))
    if dtype == "string" then return dtype end
    if traits.kind == "float" then return traits.bits < 16 and "float" or dtype end
    return (traits.kind == "bool" or traits.bits < 8) and "int64" or dtype
end

local function as_real(dtype)
    return is_float(dtype) and as_number(dtype) or "double"
end

local function as_wide(dtype)
    return is_float(dtype) and "double" or dtype == "uint64" and dtype or "int64"
end

local function binary(op, adjust)
    return function(a, b)
        -- A graph's value beside a tensor builds nodes, whichever stands first.
        local build = kind_of(b) == "value" and require("govsh.core.model").value_arithmetic
        if build then return build(op, a, b) end
        return ops.apply(op, paired(a, b, adjust))
    end
end

local function unary(op, adjust)
    return function(tensor) return ops.apply(op, { tensor:cast(adjust(tensor.dtype)) }) end
end

operators.__add = binary("Add", as_number)
operators.__sub = binary("Sub", as_number)
operators.__mul = binary("Mul", as_number)
operators.__div = binary("Div", as_real)
operators.__pow = binary("Pow", as_real)
operators.__mod = binary("Mod", as_number)
operators.__unm = unary("Neg", as_number)
operators.__band = binary("And", as_it_is)
operators.__bor = binary("Or", as_it_is)
operators.__bnot = unary("Not", as_it_is)

function operators.__idiv(a, b)
    local pair = paired(a, b, as_number)
    if is_float(pair[1].dtype) then return ops.apply("Floor", { ops.apply("Div", pair) }) end
    local truncated = ops.apply("Div", pair)
    local remainder = ops.apply("Mod", pair, { attrs = { fmod = 1 } })
    return truncated - methods.ne(remainder, ops.apply("Mod", pair))
end

function operators.__len(tensor)
    return tensor.shape[1] or errors.raise "a tensor without axes has no length"
end

function operators.__eq(a, b)
    if kind_of(a) ~= "tensor" or kind_of(b) ~= "tensor" then return false end
    if table.concat(a.shape, ",") ~= table.concat(b.shape, ",") then return false end
    return (a.dtype == "string") == (b.dtype == "string") and methods.all(methods.eq(a, b))
end

function operators.__lt()
    errors.raise "Lua's < and > give one boolean; to compare element by element use t:lt(x), t:le(x), t:gt(x), t:ge(x)"
end
operators.__le = operators.__lt

methods.abs = unary("Abs", as_number)
methods.sqrt = unary("Sqrt", as_real)
methods.exp = unary("Exp", as_real)
methods.log = unary("Log", as_real)
methods.matmul = binary("MatMul", function(dtype) return is_float(dtype) and as_number(dtype) or as_wide(dtype) end)
methods.eq = binary("Equal", as_number)
methods.lt = binary("Less", as_number)
methods.le = binary("LessOrEqual", as_number)
methods.gt = binary("Greater", as_number)
methods.ge = binary("GreaterOrEqual", as_number)

function methods.ne(a, b)
    return ~methods.eq(a, b)
end

local function reduction(op, adjust)
    return function(tensor, axis)
        local axes = axis and core.new({ indexing.axis(tensor, axis) }, "int64")
        local reduced = ops.apply(op, { tensor:cast(adjust(tensor.dtype)), axes }, { attrs = { keepdims = 0 } })
        return indexing.unwrap(reduced)
    end
end

local function as_boolean()
    return "bool"
end

methods.sum = reduction("ReduceSum", as_wide)
methods.mean = reduction("ReduceMean", as_real)
methods.min = reduction("ReduceMin", as_wide)
methods.max = reduction("ReduceMax", as_wide)
methods.all = reduction("ReduceMin", as_boolean)
methods.any = reduction("ReduceMax", as_boolean)

---Without an axis, the position among all the elements.
function methods.argmax(tensor, axis)
    local attrs = { axis = axis and indexing.axis(tensor, axis) or 0, keepdims = 0 }
    local shaped = axis and tensor or tensor:reshape { tensor.count }
    return indexing.unwrap(ops.apply("ArgMax", { shaped:cast(as_number(tensor.dtype)) }, { attrs = attrs }) + 1)
end

---Whether the shapes are equal and |a - b| <= atol + rtol * |b| everywhere. NaN is close to NaN.
function methods.close(a, b, tolerance)
    a, b = table.unpack(paired(a, b, function() return "double" end))
    if table.concat(a.shape, ",") ~= table.concat(b.shape, ",") then return false end
    local rtol = tolerance and tolerance.rtol or DEFAULT_RTOL
    local atol = tolerance and tolerance.atol or DEFAULT_ATOL
    local gap = (a - b):abs()
    return ((gap:le(atol + rtol * b:abs()) & gap:lt(math.huge)) | a:eq(b) | (a:ne(a) & b:ne(b))):all()
end

function methods.stats(tensor, bins)
    return require("govsh.core.statistics").of(tensor, bins or 16)
end

return { methods = methods, operators = operators }
