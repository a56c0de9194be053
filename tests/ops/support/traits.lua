-- Holds a node's traits and roles against its kernel. Each line of standard input is a model of one node and the folder
-- of its inputs, with a tab between. Each gets a line of JSON: the traits that were tried, and those that failed.

local eval = require "govsh.core.eval"
local files = require "govsh.tensor.files"
local format = require "govsh.base.format"
local json = require "dkjson"
local lists = require "govsh.base.lists"
local onnx = require "govsh.core.onnx"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local function run(node, inputs, seed)
    local options = { attrs = node.attr_specs, opset = node.graph.opsets[node.domain], outputs = #node.outputs }
    options.seed = seed
    return { ops.apply(format.operator(node), inputs, options) }
end

local function is_float(x)
    return x and tensor.dtype(x.dtype).kind == "float"
end

local function close(a, b, tolerance)
    local left, right = a:list(), b:list()
    for i, x in ipairs(left) do
        local y = right[i]
        local is_near = tolerance and math.type(x) == "float" and math.abs(x - y) <= tolerance * (1 + math.abs(x))
        if x ~= y and (x == x or y == y) and not is_near then return false end
    end
    return lists.same(a.shape, b.shape)
end

local function changed(case, role, change)
    local inputs = {}
    for port, x in ipairs(case.inputs) do
        inputs[port] = x and (not role or case.node.roles[port] == role) and change(x, port) or x
    end
    return inputs
end

local function zeros(x)
    return tensor.new(x.dtype == "string" and "" or 0, x.dtype, x.shape)
end

-- Each gives whether the claim held, or nil where this case cannot tell.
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

function checks.like(case)
    return close(run(case.node, changed(case, "like", zeros))[1], case.y)
end

function checks.bound(case)
    for port, x in ipairs(case.inputs) do
        if x and case.node.roles[port] == "bound" and x.count ~= 1 then return false end
    end
    return true
end

-- An index just past the axis that its role names is refused, and the last one on it is not.
function checks.index(case)
    for port, x in ipairs(case.inputs) do
        local table_port, axis = case.node:indexed(port)
        local rows = x and case.node.roles[port] == "index" and case.y.count > 0 and x.count > 0
            and case.inputs[table_port]
        if rows and x.rank > 1 or rows and case.node.traits.moves_elements then
            local length = rows.shape[axis % rows.rank + 1]
            local function runs_with(index)
                local inputs = lists.copy(case.inputs)
                inputs[port] = tensor.new(index, x.dtype, x.shape)
                return (pcall(run, case.node, inputs))
            end
            return runs_with(length - 1) and (not runs_with(length) or case.node.attrs.ignore_index == length)
        end
    end
end

-- What is not said to be random gives the same for any seed.
local function is_determined(case)
    return close(run(case.node, case.inputs, 5)[1], case.y)
end

local function judge(model, feeds)
    local node, report = model.nodes[1], { tried = {}, failed = {} }
    local case = { model = model, feeds = feeds, node = node, inputs = {} }
    for port, input in ipairs(node.inputs) do
        case.inputs[port] = input and (input.const or feeds[input] or feeds[input.name])
    end
    local ran, outputs = pcall(run, node, case.inputs)
    if not ran or outputs[1].kind then return report end
    case.outputs = outputs
    case.y = outputs[1]
    for name, check in pairs(checks) do
        local held = nil
        if node.traits[name] or lists.position(node.roles, name) then held = check(case) end
        if held ~= nil then table.insert(held and report.tried or report.failed, name) end
    end
    if not node.traits.random and not is_determined(case) then table.insert(report.failed, "not random") end
    return report
end

for line in io.lines() do
    local path, folder = line:match "^(.-)\t(.*)$"
    local model = onnx.load(path)
    local ok, report = pcall(judge, model, files.read_inputs(folder, model))
    print(json.encode(ok and report or { tried = {}, failed = { tostring(report) } }))
end
