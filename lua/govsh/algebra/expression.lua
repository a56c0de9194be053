-- An expression of the algebra: a node of a typed tree, with arithmetic that joins by name.

local branches = require "govsh.algebra.branches"
local dimensions = require "govsh.algebra.dimensions"
local tensor = require "govsh.core.tensor"

local expression = {}

---@class Expression
---@field kind string Its primitive.
---@field cell string The element type.
---@field dims Dimension[]
---@field args Expression[]
---@field detail any What else its primitive needs.
---@field depth integer
---@field [string] any
local Expression = {}
Expression.__index = Expression
expression.methods = Expression

-- Compiling and printing recurse.
local DEEPEST = 2000

---@param kind string
---@param cell string
---@param dims Dimension[]
---@param args Expression[]
---@param detail? any
---@return Expression
function expression.new(kind, cell, dims, args, detail)
    local depth = 1
    for _, arg in ipairs(args) do depth = math.max(depth, arg.depth + 1) end
    if depth > DEEPEST then dimensions.fail("an expression may be at most %d deep", DEEPEST) end
    return setmetatable({ kind = kind, cell = cell, dims = dims, args = args, detail = detail, depth = depth },
        Expression)
end

---@param anything any
---@return Expression expression A number or a boolean is one without dimensions.
function expression.of(anything)
    if getmetatable(anything) == Expression then return anything end
    local cell = type(anything) == "boolean" and "bool" or math.type(anything) == "integer" and "int64" or "float"
    if type(anything) ~= "number" and type(anything) ~= "boolean" then
        local hint = type(anything) == "userdata" and "; name its dimensions with algebra.of" or ""
        dimensions.fail("expected an expression or a number, not %s%s", type(anything), hint)
    end
    return expression.new("number", cell, {}, {}, anything)
end

---@param cell string
---@return boolean
function expression.is_float(cell)
    return tensor.dtype(cell).kind == "float"
end

---Floats go before integers and those before booleans, and more bits before fewer. A plain number takes the others'
---type if that can hold it.
---@param args Expression[]
---@param needs? "float"|"number"
---@return string
function expression.common_cell(args, needs)
    local cell, rank, has_fraction = nil, -1, false
    for _, arg in ipairs(args) do
        local traits = tensor.dtype(arg.cell) --[[@as DTypeTraits]]
        local own = traits.kind == "bool" and 0 or traits.bits + (traits.kind == "float" and 100 or 0)
        if arg.kind == "number" then
            has_fraction = has_fraction or arg.cell == "float"
        elseif own > rank then
            cell, rank = arg.cell, own
        end
    end
    cell = cell or args[1].cell
    local wants_float = needs == "float" or has_fraction or needs == "number" and cell == "bool"
    return wants_float and not expression.is_float(cell) and "float" or cell
end

---@param args Expression[]
---@param keeps_all? boolean
---@return Dimension[]
function expression.joined_dimensions(args, keeps_all)
    local lists = {}
    for i, arg in ipairs(args) do lists[i] = arg.dims end
    return dimensions.join(lists, keeps_all)
end

---What each function of cells works on; "order" compares numbers and gives booleans.
local OPERANDS = {
    add = "number", sub = "number", mul = "number", neg = "number", abs = "number", sign = "number", relu = "number",
    maximum = "number", minimum = "number", mod = "number",
    lt = "order", le = "order", gt = "order", ge = "order", eq = "order", ne = "order", isnan = "order",
    both = "bool", either = "bool", negate = "bool",
}
for name in ("div pow sqrt exp log tanh sigmoid erf sin cos floor ceil round"):gmatch "%S+" do
    OPERANDS[name] = "float"
end

local IS_BINARY = {}
for name in ("add sub mul div pow mod maximum minimum lt le gt ge eq ne both either"):gmatch "%S+" do
    IS_BINARY[name] = true
end

---@type table<string, fun(...): Expression>
expression.functions = {}

for name, operands in pairs(OPERANDS) do
    expression.functions[name] = function(first, second)
        local args = { expression.of(first), IS_BINARY[name] and expression.of(second) or nil }
        local needs = (operands == "float" or name == "isnan") and "float" or "number"
        local cell = operands == "bool" and "bool" or expression.common_cell(args, needs)
        return expression.new("apply", operands == "order" and "bool" or cell,
            expression.joined_dimensions(args), args, { name = name, cell = cell })
    end
    Expression[name] = expression.functions[name]
end

local functions = expression.functions
for event, name in pairs { add = "add", sub = "sub", mul = "mul", div = "div", pow = "pow", mod = "mod", unm = "neg",
    band = "both", bor = "either", bnot = "negate" } do
    Expression["__" .. event] = functions[name]
end

function Expression.__idiv(a, b)
    return functions.floor(functions.div(a, b))
end

function Expression.__lt()
    dimensions.fail(branches.ADVICE)
end

Expression.__le = Expression.__lt

---Calls a scalar function once, with whole expressions in place of cells.
---@param scalar any
---@param args Expression[]
---@return Expression
function expression.trace(scalar, args)
    if type(scalar) ~= "function" then dimensions.fail("expected a function of cells, not %s", type(scalar)) end
    return expression.of(branches.call_without(scalar, args))
end

return expression
