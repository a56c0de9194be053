-- Makes a fixed size of an input symbolic again.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local infer = require "govsh.core.infer"
local mend = require "govsh.tools.sizes.mend"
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

local function is_old_number(job, number)
    for _, old in pairs(job.numbers) do
        if old == number then return true end
    end
    return false
end

---A declared type, with the sizes that have changed as they are now.
local function redeclared(declared, value, job)
    local old, new = job.before:value(value), value.shape or {}
    for axis, written in ipairs(declared and declared.shape or {}) do
        local now, was = new[axis], old and old.shape and old.shape[axis]
        if not now or tostring(now):find "^%?" then
            declared.shape[axis] = (now and now ~= was or is_old_number(job, written)) and "?" or written
        elseif now ~= was then
            declared.shape[axis] = now
        end
    end
    return declared
end

local function redeclare_ports(values, job)
    local ports = {}
    for index, value in ipairs(values) do
        ports[index] = { value = value, type = redeclared(value.declared, value, job) }
    end
    return ports
end

local function redeclare(draft, job, nodes)
    for _, node in ipairs(nodes) do
        for _, output in ipairs(node.exists and node.outputs or {}) do
            if output and output.declared and not output.is_output then
                draft:set_info(output, redeclared(output.declared, output, job))
            end
        end
    end
    for _, graph in ipairs(draft.graphs) do
        if graph.role == "subgraph" then draft:set_inputs(graph, redeclare_ports(graph.inputs, job)) end
        if graph.role ~= "function" then draft:set_outputs(graph, redeclare_ports(graph.outputs, job)) end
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

---Raises an error that names the node in the way, if there is one. A size that went into arithmetic is not found.
---@param draft Model
---@param axes FreedAxis[]
---@return {mended: integer}
function unpin.unpin(draft, axes)
    -- Constant indices that only count through their data are right for one size, and the view that they spell for all.
    local rulebook = require "govsh.rewrite.rulebook"
    require("govsh.rewrite.driver").run(draft, { rulebook.get "counted_gather", rulebook.get "counted_gather_nd" })
    draft:because "dim"
    local before, nodes, mended = draft:snapshot(), draft.nodes, 0
    local job = { before = before, b = require("govsh.graph.builder").new(draft), joined = {}, numbers = {} }
    for _, freed in ipairs(axes) do
        job.numbers[freed.name] = freed.input.shape[freed.axis]
    end
    job.goal = format.list(format.keys(job.numbers))
    set_sizes(draft, axes, function(freed) return freed.name end)
    for _, node in ipairs(nodes) do
        if node.exists and node.graph.role ~= "function" and mend(job, node) then mended = mended + 1 end
    end
    redeclare(draft, job, nodes)
    local obstacle = first_obstacle(draft, before, axes, 2)
    if obstacle then errors.raise("cannot make %s symbolic; at twice the size, %s", job.goal, obstacle) end
    return { mended = mended }
end

return unpin
