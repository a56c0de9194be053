-- The models that differ from an instance in one thing: near misses that nobody has to write.

local Case = require "govsh.tools.prove.case"
local Sample = require "govsh.tools.test.sample"
local cases = require "govsh.tools.prove.cases"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local OPSETS = { 9, 10, 11, 12, 13, 17, 18, 23, 24 }
local TYPES = { "double", "float16", "int32", "int64" }
local LONGEST_LIST, UNKNOWN_DOMAIN = 10, "unknown"
-- By the number of inputs: operators of different kinds, to stand in for a node's own.
local STAND_INS = { { "Neg", "Softmax", "Transpose" }, { "Add", "Sub", "Mul", "Div", "MatMul" }, { "Sum" } }

---@alias Offer fun(kind: string, change: string, edit: fun(draft: Model, sample: Sample))

local function with_item(list, index, item)
    local copy = lists.copy(list)
    copy[index] = item
    return copy
end

local function node_in(draft, node) return assert(draft:node(node)) end

local function value_in(draft, name) return assert(draft:value(name)) end

local function text_of(list) return "[" .. table.concat(list, ",") .. "]" end

local function declare(draft, value, dtype, shape)
    local ports = {}
    for _, input in ipairs(draft.inputs) do ports[#ports + 1] = input ~= value and input or nil end
    ports[#ports + 1] = { value = value, type = { kind = "tensor", dtype = dtype, shape = shape } }
    draft:set_inputs(draft.graph, ports)
end

---@param shape Size[]
---@return Size[][] shapes With an axis more or fewer, or one of another length.
local function other_shapes(shape)
    local shapes = { lists.joined({ 1 }, shape), lists.joined({ 2 }, shape), lists.joined(shape, { 1 }) }
    if shape[1] then table.insert(shapes, table.move(shape, 2, #shape, 1, {})) end
    for axis, length in ipairs(shape) do
        for _, other in ipairs { 0, 1, math.type(length) and 2 * length or 2 } do
            if other ~= length then table.insert(shapes, with_item(shape, axis, other)) end
        end
    end
    return shapes
end

---@param offer Offer
local function vary_input(offer, input)
    local name, dtype, shape = input.name, input.dtype, input.shape
    offer("unknown", name .. " of unknown rank", function(draft, sample)
        declare(draft, value_in(draft, name), dtype, nil)
        sample.shapes[name] = shape
    end)
    offer("unknown", name .. " of unknown type", function(draft, sample)
        local known, unknown = value_in(draft, name), draft:add_value(name .. "_unknown", draft.graph)
        for _, use in ipairs(known.uses) do draft:set_input(use.node, use.port, unknown) end
        draft:set_opset(UNKNOWN_DOMAIN, 1)
        draft:add_node { op = "Op", domain = UNKNOWN_DOMAIN, inputs = { known }, outputs = { unknown } }
        sample.opaque[unknown.name] = input.type
    end)
    for axis, length in ipairs(shape) do
        offer("unknown", ("axis %d of %s symbolic"):format(axis - 1, name), function(draft, sample)
            declare(draft, value_in(draft, name), dtype, with_item(shape, axis, "other"))
            if math.type(length) then sample.sizes.other = length end
        end)
    end
    for _, other in ipairs(other_shapes(shape)) do
        offer("shape", name .. ":" .. text_of(other), function(draft)
            declare(draft, value_in(draft, name), dtype, other)
        end)
    end
end

---@param offer Offer
local function vary_all_inputs(offer, model)
    local function each(kind, change, shape_for)
        offer(kind, "every input " .. change, function(draft, sample)
            for _, input in ipairs(model.inputs) do
                local shape = shape_for(input.shape)
                declare(draft, draft:value(input), input.dtype, shape)
                sample.shapes[input.name] = shape or input.shape
                for axis, size in ipairs(kind == "unknown" and shape or {}) do
                    sample.sizes[size] = math.tointeger(input.shape[axis])
                end
            end
        end)
    end
    each("unknown", "of unknown rank", function() end)
    each("shape", "with another first axis", function(shape) return lists.joined({ 2 }, shape) end)
    each("shape", "with another last axis", function(shape) return lists.joined(shape, { 2 }) end)
    for axis = 1, 4 do
        each("unknown", ("with axis %d symbolic"):format(axis - 1), function(shape)
            return shape[axis] and with_item(shape, axis, "other_" .. shape[axis]) or shape
        end)
    end
end

---@param list integer[]
---@return integer[][] lists With one element changed, dropped, added, or swapped with the next.
local function other_lists(list)
    local others = { lists.joined(list, { 0 }), lists.joined(list, { 1 }), table.move(list, 2, #list, 1, {}) }
    for index, item in ipairs(#list <= LONGEST_LIST and list or {}) do
        local seen = { [item] = true }
        for _, other in ipairs { item + 1, item - 1, 0, -1, -2 } do
            if not seen[other] then table.insert(others, with_item(list, index, other)) end
            seen[other] = true
        end
        local following = list[index + 1] or item
        if following ~= item then
            table.insert(others, with_item(with_item(list, index, following), index + 1, item))
        end
    end
    return others
end

local function cycled(constant, shape)
    local count, elements, list = 1, {}, constant:list()
    for _, length in ipairs(shape) do count = count * length end
    for index = 1, count do elements[index] = list[(index - 1) % #list + 1] end
    return tensor.new(elements, constant.dtype, shape)
end

---@param constant Tensor
---@return Tensor[]
local function other_constants(constant)
    local others, list, kind = {}, constant:list(), tensor.dtype(constant.dtype).kind
    local function add(elements, shape)
        others[#others + 1] = Case.attempt(tensor.new, elements, constant.dtype, shape)
    end
    if not list[1] or kind == "string" then return others end
    if kind == "float" then
        for _, first in ipairs { 0, -list[1], 1.5 * list[1] + 0.25 } do
            add(with_item(list, 1, first), constant.shape)
        end
    elseif kind == "bool" then
        add(with_item(list, 1, not list[1]), constant.shape)
    else
        for _, other in ipairs(other_lists(list)) do add(other, #other == #list and constant.shape or { #other }) end
    end
    if constant.dtype == "int64" and constant.count > 1 then return others end
    for _, shape in ipairs(other_shapes(constant.shape)) do table.insert(others, cycled(constant, shape)) end
    table.insert(others, cycled(constant, lists.joined(lists.repeated(5 - constant.rank, 1), constant.shape)))
    return others
end

---@param offer Offer
local function vary_constant(offer, value)
    local name, constant = value.name, value.const
    offer("unknown", name .. " as an input", function(draft, sample)
        draft:set_weight(value_in(draft, name), nil)
        declare(draft, value_in(draft, name), constant.dtype, constant.shape)
        sample.given[name] = constant
    end)
    for _, other in ipairs(other_constants(constant)) do
        local elements = {}
        for index, element in ipairs(other:list(LONGEST_LIST)) do elements[index] = tostring(element) end
        offer("constant", ("%s = %s:%s"):format(name, text_of(elements), text_of(other.shape)), function(draft)
            draft:set_weight(value_in(draft, name), other)
        end)
    end
end

local function other_attributes(attribute, own)
    if attribute.type == "ints" then return own and other_lists(own) or {} end
    if attribute.type == "float" then return own and { 1.5 * own + 0.25, 0.0 } or {} end
    if attribute.type ~= "int" then return {} end
    local others = attribute.name == "axis" and { 0, 1, 2, -1, -2 } or { 0, 1, (own or 0) > 1 and own + 1 or nil }
    return lists.filter(others, function(other) return other ~= own end)
end

---@param offer Offer
local function vary_attributes(offer, node)
    for _, attribute in ipairs((ops.schema(node.op, node.model.opset) or { attributes = {} }).attributes) do
        local name = attribute.name
        for _, other in ipairs(other_attributes(attribute, node.attrs[name])) do
            local text = type(other) == "table" and text_of(other) or other
            offer("attribute", ("%s=%s on %s"):format(name, text, node.label), function(draft)
                draft:set_attr(node_in(draft, node), name, other)
            end)
        end
        if node.attr_specs[name] then
            offer("attribute", ("no %s on %s"):format(name, node.label), function(draft)
                draft:set_attr(node_in(draft, node), name, nil)
            end)
        end
    end
end

---@param offer Offer
local function vary_operands(offer, node)
    local inputs = node.inputs
    for port, input in ipairs(inputs) do
        local function reads(change, make)
            offer("operand", ("%s at port %d of %s"):format(change, port, node.label), function(draft)
                draft:set_input(node_in(draft, node), port, make(draft))
            end)
        end
        if input and input.shape and (input.producer or input.use_count > 1) then
            reads("another input", function(draft)
                local other = draft:add_value("other", draft.graph)
                declare(draft, other, input.dtype, input.shape)
                return other
            end)
        end
        if input and port > 1 and port == #inputs then reads("nothing", function() return false end) end
    end
    if inputs[2] then
        offer("operand", ("the operands of %s swapped"):format(node.label), function(draft)
            local swapped = with_item(with_item(inputs, 1, inputs[2]), 2, inputs[1])
            draft:change_node(node_in(draft, node), { inputs = swapped })
        end)
    end
end

local function copy_into(draft, body, node, values)
    local copies, results = draft:copy_nodes({ node }, { graph = body, prefix = body.name, values = values }), {}
    for port, output in ipairs(node.outputs) do results[port] = copies[output] end
    draft:set_outputs(body, results)
end

---The branch that is not taken reads none of the node's operands, so each has as many uses as before.
local function move_into_if(draft, node)
    local taken = draft:add_graph { name = "taken", parent = draft.graph }
    local other, results = draft:add_graph { name = "other", parent = draft.graph }, {}
    copy_into(draft, taken, node)
    for port, output in ipairs(node.outputs) do
        local input = draft:add_value("unused", draft.graph)
        declare(draft, input, output.dtype, output.shape)
        results[port] = draft:add_node { op = "Identity", inputs = { input }, graph = other }.outputs[1]
    end
    draft:set_outputs(other, results)
    local condition = draft:add_constant(tensor.new(true), "condition", draft.graph)
    draft:change_node(node, { op = "If", inputs = { condition }, attrs = { then_branch = taken, else_branch = other } })
end

---A function of the same name keeps the node's types and shapes. Its floats are drawn, as if it computed otherwise.
local function move_into_domain(draft, node, sample)
    draft:set_opset(UNKNOWN_DOMAIN, 1)
    local body, parameters, values = draft:add_graph { name = node.op, domain = UNKNOWN_DOMAIN }, {}, {}
    for port, input in ipairs(node.inputs) do
        parameters[port] = draft:add_value("input", body)
        values[input] = parameters[port]
    end
    draft:set_inputs(body, parameters)
    copy_into(draft, body, node, values)
    for _, output in ipairs(node.outputs) do
        local has_plain_sizes = output.shape and not table.concat(output.shape):find "[^%w_]"
        if graph.is_float(output) and has_plain_sizes then sample.opaque[output.name] = output.type end
    end
    draft:change_node(node, { domain = UNKNOWN_DOMAIN, attrs = {} })
end

---@param offer Offer
local function vary_operator(offer, node)
    offer("unknown", node.label .. " in another domain", function(draft, sample)
        move_into_domain(draft, node_in(draft, node), sample)
    end)
    offer("subgraph", node.label .. " inside an If", function(draft) move_into_if(draft, node_in(draft, node)) end)
    for _, op in ipairs(#node.outputs == 1 and STAND_INS[#node.inputs] or {}) do
        if op ~= node.op then
            offer("operator", ("%s for %s"):format(op, node.label), function(draft)
                draft:change_node(node_in(draft, node), { op = op, attrs = {} })
            end)
        end
    end
end

---@param offer Offer
local function share(offer, value)
    offer("shared", value.name .. " an output too", function(draft)
        draft:set_outputs(draft.graph, lists.joined(draft.outputs, { draft:value(value) }))
    end)
    offer("shared", value.name .. " read by another node too", function(draft)
        local reader = draft:add_node { op = "Identity", inputs = { draft:value(value) } }
        draft:set_outputs(draft.graph, lists.joined(draft.outputs, reader.outputs))
    end)
end

local function retype(draft, dtype)
    for _, input in ipairs(draft.inputs) do
        if input.dtype == "float" then declare(draft, input, dtype, input.shape) end
    end
    for _, weight in ipairs(draft.graph.initializers) do
        if weight.dtype == "float" then draft:set_weight(weight, weight.weight:cast(dtype)) end
    end
end

---@param offer Offer
local function vary(offer, model)
    for _, input in ipairs(model.inputs) do
        if input.shape then vary_input(offer, input) end
    end
    vary_all_inputs(offer, model)
    for _, weight in ipairs(model.graph.initializers) do
        if weight.is_constant then vary_constant(offer, weight) end
        if graph.is_float(weight) and weight.rank > 0 then share(offer, weight) end
    end
    for _, node in ipairs(model.graph.nodes) do
        vary_attributes(offer, node)
        vary_operands(offer, node)
        vary_operator(offer, node)
        for _, output in ipairs(node.outputs) do
            if output and not output.is_output then share(offer, output) end
        end
    end
    for _, dtype in ipairs(TYPES) do
        offer("type", dtype .. " for float", function(draft) retype(draft, dtype) end)
    end
end

---The outputs' declared types would contradict most changes, so they are inferred anew.
local function redeclare_outputs(draft)
    for _, is_known in ipairs { false, true } do
        local ports = {}
        for port, output in ipairs(draft.outputs) do
            ports[port] = { value = output, type = is_known and output.type or { kind = "unknown" } }
        end
        draft:set_outputs(draft.graph, ports)
    end
end

local function edited(base, fields, edit)
    local draft = base.model:fork()
    fields.written = base.written
    local sample = Sample.new(fields)
    edit(draft, sample)
    redeclare_outputs(draft)
    sample.model = draft:snapshot()
    return sample
end

---Calls `visit` with each variation. Many are no valid models.
---@param rule Rule
---@param base Sample An instance.
---@param visit fun(sample: Sample)
---@param wants? fun(): boolean Asked before each is made.
return function(rule, base, visit, wants)
    local function try(make, ...)
        local sample = (not wants or wants()) and Case.attempt(make, ...)
        if sample then visit(sample) end
    end
    vary(function(kind, change, edit) try(edited, base, { kind = kind, change = change }, edit) end, base.model)
    for _, opset in ipairs(base.written.text:find "^%s*<" and {} or OPSETS) do
        try(function()
            local model = cases.sketch(rule, base.written.text, 1, opset).model
            return Sample.new { model = model, written = base.written, kind = "opset", change = "opset " .. opset }
        end)
    end
end
