-- Small copies of a model for `reduce`: a part cut out of it, a size made smaller, a weight made plainer.

local cleanup = require "govsh.core.cleanup"
local ops = require "govsh.core.ops"

local piece = {}

local SHAPE_ELEMENTS = 16

---@param datum Datum
---@param otherwise Type
---@return Type
local function type_of(datum, otherwise)
    if type(datum) == "table" then return otherwise end
    return { kind = "tensor", dtype = datum.dtype, shape = datum.shape }
end

---@param node Node
---@return Value[]
local function reads_of(node)
    local reads = node.captures
    for _, input in ipairs(node.inputs) do reads[#reads + 1] = input or nil end
    return reads
end

---The nodes that compute some values, back to those at which to stop.
---@param roots Value[]
---@param stops fun(value: Value): boolean
---@return table<Node, true> nodes
---@return Value[] edge Where it stopped, and the inputs that it met.
function piece.cone(roots, stops)
    local nodes = {}
    local edge = {}
    local seen = {}
    local stack = table.move(roots, 1, #roots, 1, {})
    for _, root in ipairs(roots) do seen[root] = true end
    while #stack > 0 do
        local node = table.remove(stack).producer
        for _, value in ipairs(node and not nodes[node] and reads_of(node) or {}) do
            local ends = not seen[value] and not value.is_constant and (value.is_input or stops(value))
            if not seen[value] then table.insert(ends and edge or stack, value) end
            seen[value] = true
        end
        if node then nodes[node] = true end
    end
    return nodes, edge
end

---Declares the inputs as the data is, and the outputs as then follows.
---@param draft Model
---@param data table<string, Datum>
---@param ins Value[]
---@param outs Value[]
local function declare(draft, data, ins, outs)
    local ports = {}
    for i, input in ipairs(ins) do
        local datum = data[input.name] or input.weight
        ports[i] = { value = input, type = datum and type_of(datum, input.type) or input.type }
    end
    draft:set_inputs(draft.graph, ports)
    ports = {}
    for i, output in ipairs(outs) do
        local inferred = draft:value(output).type
        for axis, size in ipairs(inferred.shape or {}) do inferred.shape[axis] = math.type(size) and size or "?" end
        ports[i] = { value = output, type = inferred }
    end
    draft:set_outputs(draft.graph, ports)
end

---@class govsh.CutPort
---@field value Value
---@field name string What it is to be called.

---@param draft Model
---@param ports govsh.CutPort[]
---@return Value[]
local function name_ports(draft, ports)
    local values = {}
    for i, port in ipairs(ports) do
        values[i] = draft:value(port.value) or draft:add_value(port.name)
        local holder = draft:value(port.name)
        if holder and holder ~= values[i] then draft:rename(holder, port.name .. "." .. holder.id) end
        if holder ~= values[i] then draft:rename(values[i], port.name) end
    end
    return values
end

---@param model Model
---@param nodes table<Node, true> Those to keep.
---@param ins govsh.CutPort[]
---@param outs govsh.CutPort[]
---@param data table<string, Datum> By the names of `ins`.
---@return Model
function piece.cut(model, nodes, ins, outs, data)
    local draft, kept = model:fork(), {}
    for i, port in ipairs(outs) do kept[i] = port.value end
    draft:set_outputs(draft.graph, kept)
    local all = model.graph.nodes
    for i = #all, 1, -1 do
        for _, output in ipairs(all[i].outputs) do
            if output and draft:value(output) then draft:set_info(output, nil) end
        end
        if not nodes[all[i]] then draft:remove_node(all[i]) end
    end
    local inputs = name_ports(draft, ins)
    -- Before IR version 4, every initializer must be listed as an input too.
    for _, input in ipairs(draft.inputs) do
        if input.is_constant and input.use_count > 0 then inputs[#inputs + 1] = input end
    end
    declare(draft, data, inputs, name_ports(draft, outs))
    cleanup.remove_dead(draft)
    for _, weight in ipairs(draft.graph.initializers) do draft:set_info(weight, nil) end
    return draft:snapshot()
end

---@param model Model
---@return Value[] constants Initializers and Constant nodes of the main graph.
function piece.constants(model)
    local list = model.graph.initializers
    for _, node in ipairs(model:nodes_of "Constant") do
        if node.graph == model.graph then list[#list + 1] = node.outputs[1] end
    end
    return list
end

---A copy with each constant and each input's data replaced by what `change` gives for it.
---@param model Model
---@param data table<string, Datum> The new data.
---@param change fun(tensor: Tensor): Tensor
---@param change_node? fun(draft: Model, node: Node)
---@return Model
function piece.map(model, data, change, change_node)
    local draft = model:fork()
    for _, value in ipairs(piece.constants(model)) do
        local old = value.weight or value.const --[[@as Tensor]]
        local new = change(old)
        if not rawequal(new, old) and value.producer then
            draft:change_node(value.producer, { attrs = { value = new } })
        elseif not rawequal(new, old) then
            draft:set_weight(value, new)
        end
    end
    if change_node then
        for _, node in ipairs(model.graph.nodes) do change_node(draft, node) end
    end
    declare(draft, data, draft.inputs, draft.outputs)
    return draft:snapshot()
end

---@class govsh.Shrinking Every size `from` becomes `to`.
---@field from integer
---@field to integer
---@field start integer The first index that is kept.
---@field in_shapes? boolean Also where it is an element of a small integer tensor.

---@param tensor Tensor
---@param how govsh.Shrinking
---@return Tensor
function piece.shrink(tensor, how)
    local new = require("govsh.core.tensor").new
    if how.in_shapes and tensor.dtype == "int64" and tensor.rank <= 1 and tensor.count <= SHAPE_ELEMENTS then
        local elements = tensor:list()
        for i, element in ipairs(elements) do elements[i] = element == how.from and how.to or element end
        return #elements > 0 and new(elements, "int64", tensor.shape) or tensor
    end
    for axis, size in ipairs(tensor.shape) do
        if size == how.from then
            tensor = ops.apply("Slice", { tensor, new { how.start }, new { how.start + how.to }, new { axis - 1 } })
        end
    end
    return tensor
end

return piece
