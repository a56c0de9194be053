-- Ways to run a case again with other inputs. A case has a `node`, its `inputs`, its `outputs`, and the first as `y`.

local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local cases = {}

function cases.run(node, inputs, seed, outputs)
    local options = { attrs = node.attr_specs, opset = node.graph.opsets[node.domain], seed = seed }
    options.outputs = outputs or #node.outputs
    return { ops.apply(format.operator(node), inputs, options) }
end

function cases.is_float(x)
    return x and tensor.dtype(x.dtype).kind == "float"
end

function cases.close(a, b, tolerance)
    local left, right = a:list(), b:list()
    for i, x in ipairs(left) do
        local y = right[i]
        local is_near = tolerance and math.type(x) == "float" and math.abs(x - y) <= tolerance * (1 + math.abs(x))
        if x ~= y and (x == x or y == y) and not is_near then return false end
    end
    return lists.same(a.shape, b.shape)
end

function cases.changed(case, role, change)
    local inputs = {}
    for port, x in ipairs(case.inputs) do
        inputs[port] = x and (not role or case.node.roles[port] == role) and change(x, port) or x
    end
    return inputs
end

function cases.zeros(x)
    return tensor.new(x.dtype == "string" and "" or 0, x.dtype, x.shape)
end

function cases.filled(x, element)
    return tensor.new(element, x.dtype, x.shape)
end

function cases.mapped(x, change)
    local elements = x:list()
    for i, element in ipairs(elements) do elements[i] = change(element) end
    return tensor.new(elements, x.dtype, x.shape)
end

---The same case on other inputs.
function cases.with(case, inputs)
    local outputs = cases.run(case.node, inputs)
    return { node = case.node, inputs = inputs, outputs = outputs, y = outputs[1] }
end

---The same case with zeros at each input in one of these roles.
function cases.zeroed(case, ...)
    local roles = { ... }
    return cases.with(case, cases.changed(case, nil, function(x, port)
        return lists.position(roles, case.node.roles[port]) and cases.zeros(x) or x
    end))
end

---The first result with another tensor at one port, or none if that is `false`.
function cases.result_with(case, port, x)
    local inputs = lists.copy(case.inputs)
    inputs[port] = x
    return cases.run(case.node, inputs)[1]
end

return cases
