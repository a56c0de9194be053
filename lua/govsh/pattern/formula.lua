-- Formulas over a match's sizes, attributes and constants: in lists, in attributes, and after `if`.

local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"

local formula = {}

---@class SizeFormula
---@field kind "number"|"text"|"name"|"items"|"call" An operator is a call of its sign.
---@field at integer
---@field text string
---@field value? number|string
---@field name? string
---@field called? string
---@field items? SizeFormula[] Of a list, or a call's operands.
---@field many? boolean In a list: all the items of another.
---@field binds? boolean In a list on the left side: a name that gets the item, unless it has a value already.
---@field approximate? boolean
---@field tolerance? number

local MOST_ITEMS = 4096

local Unknown = {}

---@return any never
local function give_up(reason, ...)
    error(setmetatable({ reason = reason:format(...) }, Unknown))
end

local function is_list(item) return type(item) == "table" end

local function mapped(list, each)
    local results = {}
    for index, item in ipairs(list) do results[index] = each(item, index) end
    return results
end

---A value counts as the number or the list that it is known to hold.
local function contents(item)
    if is_list(item) then return mapped(item, contents) end
    if kind_of(item) ~= "value" then return item end
    local held = item.const
    if held and held.rank == 0 then return held:item() end
    if held and held.rank == 1 and held.count <= MOST_ITEMS then return held:list() end
    local elements = not held and (item.rank or 2) <= 1 and item.elements
    if not elements then return give_up('"%s" is no known number or list', item.name) end
    return item.rank == 0 and elements[1] or elements
end

local function as_list(item)
    item = contents(item)
    return is_list(item) and item or { item }
end

local function as_integer(item)
    return type(item) == "number" and math.tointeger(item) or give_up("%s is no known whole number", tostring(item))
end

local function as_size(item)
    local ok, normal = pcall(size.parse, type(item) == "string" and item or as_integer(item))
    return ok and normal or give_up('"%s" is no number', item)
end

---- Arithmetic and comparisons, on numbers and symbolic sizes, and item by item on lists ----

local function itemwise(on_numbers, on_sizes)
    local function apply(a, b)
        if is_list(a) and is_list(b) and #a ~= #b then give_up("the lists have %d and %d items", #a, #b) end
        if is_list(a) then return mapped(a, function(item, at) return apply(item, is_list(b) and b[at] or b) end) end
        if is_list(b) then return mapped(b, function(item) return apply(a, item) end) end
        if type(a) == "number" and type(b) == "number" then return on_numbers(a, b) end
        return on_sizes(as_size(a), as_size(b))
    end
    return function(a, b) return apply(contents(a), contents(b)) end
end

local function nonzero(divisor) return divisor ~= 0 and divisor or give_up "it divides by zero" end

local function quotient(a, b)
    local is_exact = math.type(a) == "integer" and math.type(b) == "integer" and a % nonzero(b) == 0
    return is_exact and a // b or a / nonzero(b)
end

local function exact_quotient(a, b)
    return size.exact_div(a, b) or give_up("%s is not known to divide %s; // rounds down", b, a)
end

---True or false only where that holds at every value of the symbols.
local function decided(surely, surely_not)
    return function(a, b)
        if surely(a, b) then return true end
        return not surely_not(a, b) and give_up("it depends on how %s compares with %s", a, b)
    end
end

local function all_hold(test)
    return function(a, b) return not lists.position(as_list(test(a, b)), false) end
end

local less = all_hold(itemwise(function(a, b) return a < b end,
    decided(size.less, function(a, b) return size.at_most(b, a) end)))
local at_most = all_hold(itemwise(function(a, b) return a <= b end,
    decided(size.at_most, function(a, b) return size.less(b, a) end)))

---Floats in a model are mostly single, and those in a rule are read as doubles.
local function same_number(a, b)
    return a == b or math.type(a) == "float" and math.type(b) == "float" and (a == tensor.new(b, "float"):item()
        or b == tensor.new(a, "float"):item())
end

local same_items = all_hold(itemwise(same_number, decided(size.equal, size.differ)))

local function equal(a, b)
    a, b = contents(a), contents(b)
    return not (is_list(a) and is_list(b) and #a ~= #b) and same_items(a, b)
end

local function folded(combine, start)
    return function(...)
        local result = start
        for _, item in ipairs(lists.joined(table.unpack(mapped({ ... }, as_list)))) do
            result = result == nil and item or combine(result, item)
        end
        return result or give_up "the list is empty"
    end
end

---- Lists and shapes ----

local function item_at(list, index)
    if is_list(index) then return mapped(index, function(each) return item_at(list, each) end) end
    index = as_integer(index)
    return list[index < 0 and #list + index + 1 or index + 1] or give_up("there is no item %d of %d", index, #list)
end

local function part(list, first, stop)
    list = as_list(list)
    local function place(index) return math.max(0, math.min(#list, index < 0 and #list + index or index)) end
    return lists.part(list, place(as_integer(contents(first))) + 1, place(as_integer(contents(stop))))
end

local function range(first, stop)
    first, stop = as_integer(stop and contents(first) or 0), as_integer(contents(stop or first))
    if stop - first > MOST_ITEMS then give_up("a range has at most %d items", MOST_ITEMS) end
    return lists.range(first, stop)
end

local function inverse(perm)
    perm = as_list(perm)
    return mapped(perm, function(_, place) return lists.position(perm, place - 1) or give_up "it is no permutation" end)
end

---@param fact fun(value: Value, ...): any
local function of_each_value(what, fact)
    local function apply(value, ...)
        local rest = { ... }
        if is_list(value) then return mapped(value, function(each) return apply(each, table.unpack(rest)) end) end
        if kind_of(value) ~= "value" then give_up("%s is no value, and so has no %s", tostring(value), what) end
        return fact(value, ...) or give_up('the %s of "%s" is unknown', what, value.name)
    end
    return apply
end

local add = itemwise(function(a, b) return a + b end, size.add)
local multiply = itemwise(function(a, b) return a * b end, size.mul)
local maximum = itemwise(math.max, size.max)

---@type table<string, fun(a: any, b: any, c: any): any>
formula.OPERATORS = {
    ["+"] = add, ["*"] = multiply,
    ["-"] = itemwise(function(a, b) return a - b end, size.sub),
    ["/"] = itemwise(quotient, exact_quotient),
    ["//"] = itemwise(function(a, b) return a // nonzero(b) end, size.div),
    ["%"] = itemwise(function(a, b) return a % nonzero(b) end, size.mod),
    ["<"] = less, ["<="] = at_most, ["=="] = equal,
    [">"] = function(a, b) return less(b, a) end,
    [">="] = function(a, b) return at_most(b, a) end,
    ["!="] = function(a, b) return not equal(a, b) end,
    ["in"] = function(a, list) return lists.filter(as_list(list), function(b) return equal(a, b) end)[1] ~= nil end,
    ["[]"] = function(list, index) return item_at(as_list(list), contents(index)) end,
    ["[:]"] = part,
}

---@type table<string, {[1]: integer, [2]: number, [3]: function}> The least and the most operands, and the function.
formula.FUNCTIONS = {
    rank = { 1, 1, of_each_value("rank", function(value) return value.rank end) },
    shape = { 1, 1, of_each_value("shape", function(value) return value.shape end) },
    dim = { 2, 2, of_each_value("shape", function(value, axis)
        return value.shape and item_at(value.shape, contents(axis))
    end) },
    type = { 1, 1, of_each_value("type", function(value) return value.dtype and tensor.dtype(value.dtype).number end) },
    uses = { 1, 1, of_each_value("uses", function(value) return value.use_count end) },
    len = { 1, 1, function(list) return #(is_list(list) and list or as_list(list)) end },
    sum = { 1, math.huge, folded(add, 0) },
    product = { 1, math.huge, folded(multiply, 1) },
    min = { 1, math.huge, folded(itemwise(math.min, size.min)) },
    max = { 1, math.huge, folded(maximum) },
    abs = { 1, 1, function(a) return maximum(a, multiply(a, -1)) end },
    range = { 1, 2, range },
    inverse = { 1, 1, inverse },
}

---- Evaluation ----

local evaluate

---@return any result Nil if it is not known.
---@return string? reason
local function attempt(body, ...)
    local ok, result = pcall(body, ...)
    if ok then return result end
    if getmetatable(result) ~= Unknown then error(result, 0) end
    return nil, result.reason
end

local function truth_of(node, scope)
    local truth = evaluate(node, scope)
    if type(truth) ~= "boolean" then give_up("%s is neither true nor false", node.text) end
    return truth
end

---One operand may settle `and` or `or` though another is not known.
local function connective(node, scope, decisive)
    local doubt
    for _, operand in ipairs(node.items) do
        local truth, reason = attempt(truth_of, operand, scope)
        if truth == decisive then return decisive end
        doubt = doubt or reason
    end
    return doubt and give_up("%s", doubt) or not decisive
end

local function evaluate_list(node, scope)
    local list = {}
    for _, item in ipairs(node.items) do
        local value = contents(evaluate(item, scope))
        if is_list(value) and not item.many then give_up("%s is a list; write %s...", item.text, item.text) end
        list = lists.joined(list, as_list(value))
    end
    return list
end

local function is_text(node) return node.kind == "text" end

function evaluate(node, scope)
    if node.value then return node.value end
    if node.name then return scope[node.name] or give_up("%s has no value here", node.name) end
    if node.kind == "items" then return evaluate_list(node, scope) end
    if node.called == "not" then return not truth_of(node.items[1], scope) end
    if node.called == "and" or node.called == "or" then return connective(node, scope, node.called == "or") end
    local operands = mapped(node.items, function(item) return evaluate(item, scope) end)
    -- A string is a symbolic size, unless it is compared with one in quotes.
    if lists.filter(lists.joined(node.items, node.items[#node.items].items or {}), is_text)[1] then
        local is_among = lists.position(as_list(operands[2] or {}), operands[1]) ~= nil or operands[1] == operands[2]
        if node.called == "==" or node.called == "in" then return is_among end
        if node.called == "!=" then return not is_among end
    end
    return (formula.OPERATORS[node.called] or formula.FUNCTIONS[node.called][3])(table.unpack(operands))
end

---@param node SizeFormula
---@param scope table<string, any>
---@return any value A number, a size, a list or a truth; nil if it is not known.
---@return string? reason
function formula.value(node, scope)
    return attempt(function() return contents(evaluate(node, scope)) end)
end

---@param sign string
---@param a any
---@param b any
---@return any value
---@return string? reason
function formula.apply(sign, a, b)
    return attempt(formula.OPERATORS[sign], a, b)
end

---@param item any A value, or what stands for itself.
---@return any contents Nil if they are not known.
---@return string? reason
function formula.contents(item)
    return attempt(contents, item)
end

---@param node SizeFormula
---@param visit fun(node: SizeFormula)
function formula.walk(node, visit)
    visit(node)
    for _, item in ipairs(node.items or {}) do formula.walk(item, visit) end
end

return formula
