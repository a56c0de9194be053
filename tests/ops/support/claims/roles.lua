-- A check for each role, of one port that has it. It gives whether the claim held, or nil where this case cannot tell.

local cases = require "claims.case"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local close, filled, is_float, result_with = cases.close, cases.filled, cases.is_float, cases.result_with

local checks = {}

local function is_optional(case, port)
    local opset = case.node.graph.opsets[case.node.domain]
    return ops.describe(format.operator(case.node), opset).inputs[port].arity == "optional"
end

local function runs_with(case, port, x)
    return (pcall(result_with, case, port, x))
end

function checks.like(case, port, x)
    return close(result_with(case, port, cases.zeros(x)), case.y)
end

function checks.bound(_, _, x)
    return x.count == 1
end

function checks.condition(_, _, x)
    return x.dtype == "bool"
end

-- An index just past the axis that its role names is refused, and the last one on it is not.
function checks.index(case, port, x)
    local table_port, axis = case.node:indexed(port)
    local rows = case.y.count > 0 and x.count > 0 and case.inputs[table_port]
    if not rows or (x.rank < 2 and not case.node.traits.moves_elements) then return nil end
    local length = rows.shape[axis % rows.rank + 1]
    -- An attention may count on from the first position of a prompt.
    local last = length - (case.node.traits.softmax and x.shape[x.rank] or 1)
    return runs_with(case, port, filled(x, last))
        and (not runs_with(case, port, filled(x, length)) or case.node.attrs.ignore_index == length)
end

function checks.coordinates(case, port, x)
    if case.y.count == 0 or x.count == 0 then return nil end
    local table_port, axis = case.node:indexed(port)
    local lengths, depth = case.inputs[table_port].shape, x.shape[x.rank]
    local corners = {}
    for i = 1, x.count do corners[i] = lengths[axis + (i - 1) % depth + 1] - 1 end
    local corner = tensor.new(corners, x.dtype, x.shape)
    corners[depth] = corners[depth] + 1
    return runs_with(case, port, corner) and not runs_with(case, port, tensor.new(corners, x.dtype, x.shape))
end

-- An axis may be counted from either end.
function checks.axes(case, port, x)
    if x.count == 0 or case.node.graph.opsets[""] < 11 then return nil end
    local rank = math.max(case.inputs[1].rank, case.y.rank)
    local other_way = cases.mapped(x, function(axis) return axis < 0 and axis + rank or axis - rank end)
    return close(result_with(case, port, other_way), case.y)
end

-- 0, -1 and 1 may stand for other sizes, and a kept aspect ratio overrules them all.
function checks.shape(case, _, x)
    local last = x:list()[x.count]
    if not last or last < 2 or (case.node.attrs.keep_aspect_ratio_policy or "stretch") ~= "stretch" then return nil end
    return lists.position(case.y.shape, last) ~= nil
end

-- Only the whole part is read, except by an operator that makes numbers out of nothing else.
function checks.count(case, port, x)
    if not is_float(x) then return math.type(x:list()[1] or 0) == "integer" end
    if not lists.position(case.node.roles, "data") then return nil end
    return close(result_with(case, port, x:cast "int64":cast(x.dtype)), case.y)
end

checks.position = checks.count

-- Successive exponents give a geometric progression.
function checks.exponent(case, port, x)
    if case.y.count == 0 then return nil end
    local results = {}
    for exponent = 0, 2 do
        local inputs = { filled(case.inputs[1], 4) }
        inputs[port] = filled(x, exponent)
        table.insert(results, cases.run(case.node, inputs)[1]:list()[1])
    end
    return results[1] ~= results[2] and results[2] ^ 2 == results[1] * results[3]
end

-- Keys that no list holds are all alike.
function checks.key(case, port, x)
    local function unknown(number)
        local ran, y = pcall(result_with, case, port, filled(x, x.dtype == "string" and "?" .. number or number))
        return ran and y
    end
    if x.kind then return nil end
    local a, b = unknown(30001), unknown(30002)
    if not a or not b then return not a and not b end
    return close(a, b)
end

-- It picks what is read, and adds no magnitude of its own. A cubic filter overshoots next to what lies outside.
function checks.geometry(case, _, x)
    if case.node.roles[1] ~= "data" or case.y.count == 0 or not is_float(case.y) then return is_float(x) or nil end
    local largest = result_with(case, 1, filled(case.inputs[1], 1)):max()
    return is_float(x) and largest <= math.max(1.01, case.node.attrs.extrapolation_value or 0)
end

local function key_count(case)
    local keys, past = case.inputs[2], case.inputs[5]
    return keys.shape[keys.rank - 1] + (past and past.shape[3] or 0)
end

-- One that hides nothing and favours nothing is as good as none. A list of lengths, or a mask that is shorter than the
-- keys, always hides some.
function checks.mask(case, port, x)
    local open = result_with(case, port, filled(x, x.dtype == "bool" or is_float(x) and 0 or 1))
    if x.rank < 2 or (case.node.domain == "" and x.shape[x.rank] < key_count(case)) then return nil end
    return close(open, result_with(case, port, false), 1e-2)
end

local function zeros_are_as_none(case, port, x)
    return close(result_with(case, port, cases.zeros(x)), result_with(case, port, false), 1e-6)
end

checks.state = zeros_are_as_none

function checks.bias(case, port, x)
    if is_optional(case, port) then return zeros_are_as_none(case, port, x) end
    if case.y.dtype ~= "float" or case.node.traits.softmax then return nil end
    return close(result_with(case, port, x + 1), case.y + (case.node.attrs.beta or 1), 1e-4)
end

-- Weights of zero let nothing of the first input through. Packed ones have a zero point other than 0.
function checks.weight(case)
    if case.node.attrs.bits then return nil end
    case = cases.zeroed(case, "weight", "zero_point")
    return close(result_with(case, 1, cases.zeros(case.inputs[1])), case.y, 1e-6)
end

local function is_byte(x)
    return x and (x.dtype == "int8" or x.dtype == "uint8")
end

---The case with its bytes small enough to be doubled.
local function with_headroom(case)
    return cases.with(case, cases.changed(case, nil, function(x)
        return is_byte(x) and cases.mapped(x, function(element) return element // 4 end) or x
    end))
end

---Whether some operand can be changed so as to give the result `y`.
local function some_operand_gives(case, change, y)
    for port, x in ipairs(case.inputs) do
        local role = case.node.roles[port]
        local is_operand = x and (role == "data" or role == "weight")
        if is_operand and close(result_with(case, port, cases.mapped(x, change)), y, 1e-5) then return true end
    end
    return false
end

---Whether each element of `y` is within `slack` of the case's own after a change, but for those that saturated.
local function result_follows(case, change, y, slack)
    if not is_byte(y) then return false end
    local low = y.dtype == "int8" and -128 or 0
    local after = y:list()
    for i, element in ipairs(case.y:list()) do
        local is_inside = element > low and element < low + 255
        if is_inside and math.abs(change(element) - after[i]) > slack then return false end
    end
    return true
end

local function is_plain_bytes(case)
    local is_quantized = is_byte(case.y) or is_byte(case.inputs[1]) or is_byte(case.inputs[2])
    return is_quantized and not case.node.attrs.bits and case.inputs[1].dtype ~= "float16"
end

-- Raising it by one is lowering an operand by one, or raising the result.
function checks.zero_point(case, port, x)
    if not is_byte(x) or not is_plain_bytes(case) then return nil end
    case = with_headroom(case)
    local function raised(element) return element + 1 end
    local inputs = lists.copy(case.inputs)
    inputs[port] = cases.mapped(inputs[port], raised)
    local moved = cases.with(case, inputs)
    return some_operand_gives(moved, raised, case.y) or result_follows(case, raised, moved.y, 1)
end

-- Doubling it is doubling an operand, or halving the result.
function checks.scale(case, port, x)
    if not is_plain_bytes(case) then return nil end
    case = cases.zeroed(with_headroom(case), "zero_point", "bias")
    local function doubled(element) return element * 2 end
    local y = result_with(case, port, cases.mapped(x, doubled))
    return some_operand_gives(case, doubled, y) or result_follows(case, function(e) return e / 2 end, y, 1)
end

return checks
