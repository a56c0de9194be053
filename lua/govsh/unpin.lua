-- Makes a fixed size of an input symbolic again.

local errors = require "govsh.errors"
local format = require "govsh.format"
local infer = require "govsh.core.infer"
local mend = require "govsh.shapes.mend"
local size = require "govsh.core.size"

local unpin = {}

---@class FreedAxis
---@field input Value
---@field axis integer From 1.
---@field name string

local function set_sizes(model, axes, size_for)
    local ports = {}
    for index, input in ipairs(model.inputs) do
        ports[index] = { value = input, type = input.declared }
        for _, freed in ipairs(axes) do
            if freed.input == input then ports[index].type.shape[freed.axis] = size_for(freed) end
        end
    end
    model:set_inputs(model.graph, ports)
end

---A declared type, with the sizes that have changed as they are now.
local function redeclared(declared, value, before)
    local old, new = before:value(value), value.shape
    for axis in ipairs(declared and declared.shape or {}) do
        local now, was = new and new[axis] or "?", old and old.shape and old.shape[axis]
        if now ~= was and not math.type(now) then declared.shape[axis] = now:find "^%?" and "?" or now end
    end
    return declared
end

local function redeclare_ports(values, before)
    local ports = {}
    for index, value in ipairs(values) do
        ports[index] = { value = value, type = redeclared(value.declared, value, before) }
    end
    return ports
end

local function redeclare(draft, before, nodes)
    for _, node in ipairs(nodes) do
        for _, output in ipairs(node.exists and node.outputs or {}) do
            if output and output.declared and not output.is_output then
                draft:set_info(output, redeclared(output.declared, output, before))
            end
        end
    end
    for _, graph in ipairs(draft.graphs) do
        if graph.role == "subgraph" then draft:set_inputs(graph, redeclare_ports(graph.inputs, before)) end
        if graph.role ~= "function" then draft:set_outputs(graph, redeclare_ports(graph.outputs, before)) end
    end
end

---Inference takes a symbolic size to fit wherever it must, so what still holds the old number shows only at another.
local function first_obstacle(draft, before, axes, factor)
    local probe = draft:fork()
    set_sizes(probe, axes, function(freed) return size.mul(before:value(freed.input).shape[freed.axis], factor) end)
    for _, fault in ipairs(infer.check(probe, before)) do
        if not fault.unchecked and not (fault.value and fault.value.is_output) then return fault.message end
    end
end

---Raises an error that names the node in the way, if there is one. Sizes that went into the numbers of a weight, such as
---a divisor, are not found.
---@param draft Model
---@param axes FreedAxis[]
---@return {mended: integer}
function unpin.unpin(draft, axes)
    local before, names, nodes, mended = draft:snapshot(), {}, draft.nodes, 0
    for _, freed in ipairs(axes) do
        names[freed.name] = true
    end
    local job = { before = before, b = require("govsh.builder").new(draft), joined = {} }
    job.goal = format.list(format.keys(names))
    set_sizes(draft, axes, function(freed) return freed.name end)
    for _, node in ipairs(nodes) do
        if node.exists and node.graph.role ~= "function" and mend(job, node) then mended = mended + 1 end
    end
    redeclare(draft, before, nodes)
    local obstacle = first_obstacle(draft, before, axes, 2)
    if obstacle then errors.raise("cannot make %s symbolic; at twice the size, %s", job.goal, obstacle) end
    return { mended = mended }
end

return unpin
