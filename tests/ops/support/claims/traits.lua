-- A check for each trait. It gives whether the claim held, or nil where this case cannot tell.

local cases = require "claims.case"
local eval = require "govsh.core.eval"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local changed, close, is_float, run, zeros = cases.changed, cases.close, cases.is_float, cases.run, cases.zeros

local checks = {}

function checks.moves_elements(case)
    if case.y.dtype ~= "float" then return nil end
    local originals = { [0] = 0 }
    local places = run(case.node, changed(case, "data", function(x)
        local first = #originals + 1
        table.move(x:list(), 1, x.count, first, originals)
        return tensor.new(lists.range(1000 + first, 1000 + first + x.count), "float", x.shape)
    end))
    for port, moved in ipairs(places) do
        local expected = moved:list()
        for i, place in ipairs(expected) do
            local is_fill = case.node.traits.fills and (place == 0 or place == case.node.attrs.value)
            if not is_fill and not originals[place - 1000] then return false end
            expected[i] = is_fill and place or originals[place - 1000]
        end
        if not close(tensor.new(expected, "float", moved.shape), case.outputs[port]) then return false end
    end
    return true
end

function checks.view(case)
    return close(case.inputs[1]:reshape(case.y.shape), case.y)
end

function checks.identity(case)
    return close(case.inputs[1], case.y)
end

function checks.joins(case)
    return close(ops.apply("Concat", case.inputs, { attrs = { axis = case.node.attrs.axis } }), case.y)
end

function checks.elementwise(case)
    for index = 1, math.min(case.y.count, 12) do
        local place = (index * 7919) % case.y.count + 1
        local inputs = changed(case, nil, function(x, port)
            local role = case.node.roles[port]
            if role == "bound" or role == "like" then return x end
            local wide = ops.apply("Expand", { x, tensor.new(case.y.shape, "int64", { case.y.rank }) })
            return tensor.new({ wide:item(place) }, x.dtype, { 1 })
        end)
        local expected = tensor.new({ case.y:item(place) }, case.y.dtype, { 1 })
        if not close(run(case.node, inputs)[1], expected, 2e-3) then return false end
    end
    return #case.outputs == 1
end

function checks.commutative(case)
    local inputs = changed(case, nil, function(_, port) return case.inputs[#case.inputs + 1 - port] end)
    return close(run(case.node, inputs)[1], case.y, #inputs > 2 and 1e-2 or nil)
end

function checks.exact(case)
    if case.y.dtype ~= "float" or not is_float(case.inputs[1]) or case.node.traits.shape_only then return nil end
    local wide = eval.values(case.model, case.feeds, case.model.outputs, { widened = true })
    return close(wide[1]:cast "double", case.y:cast "double")
end

function checks.arithmetic(case)
    if case.y.dtype ~= "float" then return nil end
    local inputs = changed(case, nil, function(x) return is_float(x) and tensor.new(1, x.dtype, x.shape) or x end)
    for _, element in ipairs(run(case.node, inputs)[1]:list()) do
        if element == element and element % 1 ~= 0 then return false end
    end
    return true
end

function checks.adds(case)
    if #case.inputs ~= 2 or case.y.dtype ~= "float" then return nil end
    local a, b = table.unpack(case.inputs)
    return close(a + b, case.y) or close(a - b, case.y)
end

function checks.multiplies(case)
    return close(ops.apply("Mul", case.inputs), case.y)
end

function checks.matmul(case)
    return close(ops.apply("MatMul", case.inputs), case.y)
end

function checks.casts(case)
    if not is_float(case.y) or case.inputs[1].dtype == "string" then return nil end
    return close(case.inputs[1]:cast(case.y.dtype), case.y)
end

function checks.shape_only(case)
    return close(run(case.node, changed(case, nil, zeros))[1], case.y)
end

function checks.dequantizes(case)
    local codes = case.inputs[1]
    return is_float(case.y) and (not is_float(codes) or tensor.dtype(codes.dtype).bits <= 8)
end

function checks.spare_outputs(case)
    if #case.outputs < 2 then return nil end
    local fewer = run(case.node, case.inputs, nil, #case.outputs - 1)
    for port, y in ipairs(fewer) do
        if not close(y, case.outputs[port]) then return false end
    end
    return #fewer == #case.outputs - 1
end

-- Under a map of the data that keeps their order, each output stays or goes through the same map. What also computes
-- with the extremes that it finds follows only a linear one.
function checks.orders(case)
    if case.inputs[1].dtype ~= "float" or case.inputs[5] then return nil end
    local only_orders = case.node.traits.exact or case.node.traits.compares
    local function grown(x) return only_orders and x * x * x or x * 2 end
    for port, y in ipairs(run(case.node, changed(case, "data", grown))) do
        local before = case.outputs[port]
        if not close(before, y) and not (is_float(y) and close(grown(before), y, 1e-6)) then return false end
    end
    return true
end

local function lengthened(x, more)
    local pads = lists.repeated(2 * x.rank, 0)
    pads[#pads] = more
    return ops.apply("Pad", { x, tensor.new(pads, "int64") })
end

-- An input that is longer by one stride gives one more result from the same filters, and the others stay.
function checks.convolves(case)
    local attrs = case.node.attrs
    if (attrs.auto_pad or ""):find "SAME" or case.y.count == 0 then return nil end
    case = cases.zeroed(case, "zero_point")
    local stride = attrs.strides and attrs.strides[#attrs.strides] or 1
    local longer = run(case.node, changed(case, "data", function(x, port)
        return lengthened(x, port == 1 and stride or 1)
    end))[1]
    local front = ops.apply("Slice", { longer, tensor.new { 0 }, tensor.new { -1 }, tensor.new { -1 } })
    return close(front, case.y, 1e-2)
end

local function weighs_its_input(case)
    local x = case.inputs[1]
    if x.dtype ~= "float" or x.count < 2 then return nil end
    local elements = x:list()
    elements[1] = elements[1] - 1e4
    local first = cases.result_with(case, 1, tensor.new(elements, "float", x.shape)):list()[1]
    local is_alone = case.y:list()[1] == 1
    return (first == 0 or is_alone) and close(cases.result_with(case, 1, x + 3), case.y, 1e-4)
end

-- The weights sum to 1, so equal values come out as they went in, but for a query that sees no key.
local function weighs_values(case)
    local roles = case.node.roles
    if case.node.attrs.smooth_softmax == 1 or case.inputs[12] then return nil end
    local projects = lists.position(roles, "weight")
    local given = { data = 1, weight = 0, zero_point = 0, bias = projects and 1 or 0 }
    local inputs = changed(case, nil, function(x, port)
        return given[roles[port]] and cases.filled(x, given[roles[port]]) or x
    end)
    local seen = nil
    for _, element in ipairs(run(case.node, inputs)[1]:list()) do
        if math.abs(element - 1) < 1e-2 then
            seen = true
        elseif element == element and element ~= 0 then
            return false
        end
    end
    return seen
end

function checks.softmax(case)
    if #case.inputs == 1 then return weighs_its_input(case) end
    return weighs_values(case)
end

return checks
