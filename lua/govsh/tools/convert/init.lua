-- Changes the element type that a model computes in. Nodes that are kept get Casts around them.

local entries = require "govsh.ops"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local tensor = require "govsh.core.tensor"

local convert = {}

-- For a model that has only operators of other domains.
local OPSET_FOR_CASTS = 13
local FLOATS = { float16 = true, bfloat16 = true, float = true, double = true }

---@param target string
---@param value? Value|false
---@return boolean is_source Whether it is a tensor of a type that converting to the target replaces.
function convert.is_source(target, value)
    local dtype = value and value.type.kind == "tensor" and value.dtype
    if target == "int32" then return dtype == "int64" end
    return dtype ~= target and FLOATS[dtype] == true
end

---@param ports govsh.OperatorPort[]
---@param port integer
local function variable_at(ports, port)
    return ports[math.min(port, #ports)].type
end

---The ports of a node whose type can become the target.
---@param node Node
---@param target string
---@return table<integer, boolean>? inputs Absent if there is none, in or out.
---@return table<integer, boolean> outputs
function convert.ports(node, target)
    local form = not node.callee and forms.at(format.operator(node), node.graph.opsets[node.domain] or 0)
    if not form or node.unfamiliar or node.subgraphs[1] or form.class == "quantization" then return nil, {} end
    local inputs, outputs, variables = {}, {}, {}
    for _, list in ipairs { node.inputs, node.outputs } do
        for _, value in ipairs(list) do
            if value and value.type.kind ~= "tensor" then return nil, {} end
        end
    end
    local entry = entries.of(form.name)
    local function allows(variable) return lists.position(form.types[variable], target) ~= nil end
    for port, input in ipairs(node.inputs) do
        local variable = variable_at(form.inputs, port)
        local is_fixed = port == entry.fixed_port
        inputs[port] = convert.is_source(target, input) and allows(variable) and not is_fixed or nil
        variables[variable] = variables[variable] or inputs[port]
    end
    for port, output in ipairs(node.outputs) do
        local variable = variable_at(form.outputs, port)
        local is_set = entry.type_attribute and allows(variable)
        if variables[variable] == nil and not is_set and #form.types[variable] > 1 and convert.is_source(target, output)
            and allows(variable) then
            return nil, {} -- Its signature does not say what that output's type follows.
        end
        outputs[port] = (variables[variable] or is_set) and convert.is_source(target, output) or nil
    end
    return (next(inputs) or next(outputs)) and inputs or nil, outputs
end

---@param target string
---@return fun(node: Node): table<integer, boolean>?, table<integer, boolean> ports For the nodes of one model; it
---remembers its answers.
function convert.ports_in(target)
    local known = {}
    return function(node)
        known[node.id] = known[node.id] or { convert.ports(node, target) }
        return known[node.id][1], known[node.id][2]
    end
end

---@class Conversion
---@field draft Model
---@field target string
---@field changed table<integer, boolean> By value id: it now has the target type.
---@field casts table<string, Value>

---A Slice clamps its bounds anyway, so those that mean "to the end" may be clamped first.
---@param constant Tensor
---@param dtype string
---@return Tensor
local function cast_constant(constant, dtype)
    if dtype ~= "int32" then return constant:cast(dtype) end
    local elements = constant:list()
    for i, element in ipairs(elements) do elements[i] = math.max(math.min(element, 0x7fffffff), -0x80000000) end
    return tensor.new(elements, dtype, constant.shape)
end

---@param conversion Conversion
---@param old Value In the model before.
---@param dtype string
---@return Value
local function as_type(conversion, old, dtype)
    local draft, key = conversion.draft, old.id .. dtype
    local value = draft:value(old) --[[@as Value]]
    if (conversion.changed[old.id] and conversion.target or old.dtype) == dtype then return value end
    -- A way out and back changes nothing, and onnxruntime loses such a value where a subgraph reads it.
    local source = value.producer and value.producer.traits.casts and value.producer.inputs[1]
    local was_widened = source and dtype == conversion.target and source.dtype == dtype
        and tensor.dtype(old.dtype).bits > tensor.dtype(dtype).bits
    if source and was_widened and not old.is_output then return source end
    local hint = old.name .. "_" .. dtype
    conversion.casts[key] = conversion.casts[key]
        or old.is_constant and draft:add_constant(cast_constant(old.const, dtype), hint, value.graph)
        or draft:add_node {
            op = "Cast", name = hint, inputs = { value }, outputs = { hint },
            attrs = { to = tensor.dtype(dtype).number },
            graph = value.graph, near = value.producer,
        }.outputs[1]
    return conversion.casts[key]
end

---@param conversion Conversion
---@param old Node
---@param is_kept boolean
---@return boolean converted
local function convert_node(conversion, old, is_kept)
    local draft, target, inputs, outputs = conversion.draft, conversion.target, nil, {}
    if not is_kept then inputs, outputs = convert.ports(old, target) end
    local node = draft:node(old) --[[@as Node]]
    draft:because("convert", { node })
    local present, results = node.inputs, old.outputs
    for port, input in ipairs(old.inputs) do
        local dtype = input and input.dtype
        if inputs and inputs[port] then dtype = target end
        local wanted = input and dtype and as_type(conversion, input, dtype)
        if wanted and wanted ~= present[port] then draft:set_input(node, port, wanted) end
    end
    for port in pairs(outputs) do conversion.changed[results[port].id] = true end
    local attribute = next(outputs) and entries.of(format.operator(old)).type_attribute
    if attribute then
        local fill = attribute == "value" and (old.attrs.value or tensor.new({ 0 }, "float"))
        draft:set_attr(node, attribute, fill and fill:cast(target) or tensor.dtype(target).number)
    end
    return inputs ~= nil
end

local function retyped(value, dtype)
    local declared = value.declared or value.type
    declared.dtype = dtype
    return declared
end

---An output's name goes to the value that has the output's type.
---@param conversion Conversion
---@param old Graph
---@param follows? boolean Its outputs take the target type.
local function convert_outputs(conversion, old, follows)
    local draft, ports, changed = conversion.draft, {}, false
    for i, output in ipairs(old.outputs) do
        local dtype = follows and convert.is_source(conversion.target, output) and conversion.target or output.dtype
        local inner = draft:value(output) --[[@as Value]]
        local value = dtype and as_type(conversion, output, dtype)
        if value and value ~= inner and value.name ~= output.name and not output.is_input then
            local spare = draft:add_value(output.name .. "_inner", inner.graph)
            local name = spare.name
            draft:prune(spare)
            draft:rename(inner, name)
            draft:rename(value, output.name)
        end
        ports[i] = { value = value or inner, type = dtype and retyped(output, dtype) }
        changed = changed or dtype ~= output.dtype or ports[i].value ~= inner
    end
    if changed then draft:set_outputs(old, ports) end
end

---@param conversion Conversion
---@param before Model
local function convert_inputs(conversion, before)
    local draft, ports = conversion.draft, {}
    for i, input in ipairs(before.inputs) do
        local follows = convert.is_source(conversion.target, input)
        ports[i] = { value = draft:value(input), type = follows and retyped(input, conversion.target) or nil }
        conversion.changed[input.id] = follows
        if follows and input.weight then
            draft:set_weight(ports[i].value, cast_constant(input.weight, conversion.target))
        end
    end
    draft:set_inputs(draft.graph, ports)
end

---A weight that only converted nodes read keeps its name.
---@param conversion Conversion
---@param before Model
local function drop_replaced_weights(conversion, before)
    local draft = conversion.draft
    for _, node in ipairs(before.nodes) do
        for _, old in ipairs(node.inputs) do
            local copy = old and old.is_constant and conversion.casts[old.id .. conversion.target]
            local value = old and draft:value(old)
            if old and copy and value and value.use_count == 0 then
                draft:prune(value)
                -- A file may hold the weight twice, and then its name is still taken.
                if not value.exists then pcall(draft.rename, draft, copy, old.name) end
            end
        end
    end
end

---Runs `body`, which may add Casts.
---@param draft Model
---@param body fun()
function convert.with_casts(draft, body)
    local had_opset = draft.opset ~= nil
    if not had_opset then draft:set_opset("", OPSET_FOR_CASTS) end
    if not forms.at("Cast", draft.opset) and draft.opset > entries.OLDEST_OPSET then
        errors.refuse(("opset %d is newer than govsh, so no node can be converted"):format(draft.opset))
    elseif not forms.at("Cast", draft.opset) then
        errors.raise("opset %d is too old to convert; take the model up with `opset` first", draft.opset)
    end
    body()
    if not had_opset and #draft:nodes_of "Cast" == 0 then draft:set_opset("", nil) end
end

---Inside `with_casts`.
---@param draft Model
---@param target string
---@param kept table<integer, string> By node id: why it stays as it is.
---@param interface? boolean The model's inputs and outputs change too.
---@return integer converted
function convert.run(draft, target, kept, interface)
    local before, count = draft:snapshot(), 0
    local conversion = { draft = draft, target = target, changed = {}, casts = {} }
    if interface then convert_inputs(conversion, before) end
    for index, node in ipairs(before.nodes) do
        message.stage("node %d of %d", index, before.node_count)
        if convert_node(conversion, node, kept[node.id] ~= nil) then count = count + 1 end
    end
    for _, body in ipairs(before.graphs) do convert_outputs(conversion, body, interface and body.role == "main") end
    drop_replaced_weights(conversion, before)
    for _, node in ipairs(before:nodes_of "Cast") do
        local value = node.outputs[1] and node.outputs[1].use_count > 0 and draft:value(node.outputs[1])
        if value and value.use_count == 0 then draft:prune(value) end
    end
    for _, node in ipairs(draft:nodes_of "Cast") do
        local x, y = node.inputs[1], node.outputs[1]
        local is_new = x and y and (conversion.changed[y.id] or conversion.changed[x.id] or not before:value(x.id))
        if x and y and is_new and x.dtype == y.dtype then
            draft:because("convert", { node })
            draft:replace(y, x)
        end
    end
    require("govsh.tools.declarations").mend(draft)
    return count
end

return convert
