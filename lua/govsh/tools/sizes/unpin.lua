-- Makes fixed sizes of inputs symbolic: walks the graph in order, and has each operator's entry mend its node.

local Batch = require "govsh.tools.sizes.batch"
local Lengths = require "govsh.tools.sizes.lengths"
local cleanup = require "govsh.core.cleanup"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local unpin = {}

---@class FreedSize Axes that are one number now, and are to be one other size.
---@field symbol string Stands for it until all is mended, and is never shown.
---@field old integer
---@field target Size
---@field axes {input: Value, axis: integer, times?: integer}[] With `times`, the axis is a multiple of the size.

---@class Unpinned
---@field job Mending
---@field mended Node[] The nodes that were changed, as they were.
---@field after Model

---@param draft Model
---@param freed FreedSize[]
---@param size_for fun(item: FreedSize): Size
function unpin.set_sizes(draft, freed, size_for)
    local ports, shapes = {}, {}
    for index, input in ipairs(draft.inputs) do
        ports[index] = { value = input, type = input.declared }
        shapes[input.id] = input.declared and ports[index].type.shape
    end
    for _, item in ipairs(freed) do
        for _, at in ipairs(item.axes) do
            local shape = shapes[at.input.id]
            shape[at.axis] = size.mul(size_for(item), at.times or 1)
        end
    end
    draft:set_inputs(draft.graph, ports)
end

local function is_old_number(job, number)
    for _, old in pairs(job.numbers) do
        if old == number then return true end
    end
    return false
end

---A declared type, with the sizes that have changed as they are now.
local function redeclared(declared, value, job)
    local old = job:was(value) or {}
    local new = value.shape or {}
    for axis, written in ipairs(declared and declared.shape or {}) do
        local now, was = new[axis], old[axis]
        if not now or tostring(now):find "^%?" then
            local may_vary = job.batch == nil or now and now ~= was or is_old_number(job, written)
            declared.shape[axis] = may_vary and math.type(written) and "?" or written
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

local function redeclare(draft, job)
    for _, node in ipairs(draft.nodes) do
        for _, output in ipairs(node.outputs) do
            if output and output.declared and not output.is_output then
                draft:set_info(output, redeclared(output.declared, output, job))
            end
        end
    end
    for _, part in ipairs(draft.graphs) do
        if part.role == "subgraph" then draft:set_inputs(part, redeclare_ports(part.inputs, job)) end
        if part.role ~= "function" then draft:set_outputs(part, redeclare_ports(part.outputs, job)) end
    end
end

---@param node Node
local function lies_in_function(node)
    local part = node.graph
    return part.role == "function" or part.owner ~= nil and lies_in_function(part.owner)
end

---@param job Mending
---@param node Node
local function mend_node(job, node)
    job.b.graph, job.b.near = node.graph, node
    local mend = not node.unfamiliar and entries.of(format.operator(node)).mend
    if mend then
        mend(job, node)
    elseif node.traits.elementwise then
        job:align(node)
        if not job.batch then (job --[[@as LengthMending]]):refuse_old_sizes(node) end
    end
    job:follow(node)
end

---@param draft Model
---@param freed FreedSize[]
---@param is_batch boolean
---@return Unpinned
local function mend_all(draft, freed, is_batch)
    draft:because "dim"
    local job = is_batch and Batch.start(draft, freed[1]) or Lengths.start(draft, freed)
    local mended = {}
    unpin.set_sizes(draft, freed, function(item) return item.symbol end)
    for _, node in ipairs(draft.nodes) do
        local edits = job.edits
        if node.exists and not lies_in_function(node) then mend_node(job, node) end
        if job.edits > edits then table.insert(mended, job.before:node(node)) end
    end
    redeclare(draft, job)
    return { job = job, mended = mended, after = draft:snapshot() }
end

local function calls_in(model)
    return lists.filter(model.nodes, function(node) return node.callee and not lies_in_function(node) end)
end

---Inlines these calls, with the calls in them.
---@return table<integer, integer> origins By the id of each new node: the place of its call in `calls`.
local function inline(draft, calls)
    local origins = {}
    for index, call in ipairs(calls) do
        local pending = { draft:node(call) }
        while pending[1] and pending[1].exists do
            local start = draft:snapshot()
            cleanup.inline(draft, pending)
            local added = draft:changes(start).added
            for _, node in ipairs(added) do origins[node.id] = index end
            pending = lists.filter(added, function(node) return node.callee end)
        end
    end
    return origins
end

---@param model Model
---@return table<Graph, true> functions Those that the main graph calls, at any depth.
local function called_functions(model)
    local called = {}
    local function visit(part)
        for _, node in ipairs(part.nodes) do
            for _, subgraph in ipairs(node.subgraphs) do visit(subgraph) end
            if node.callee and not called[node.callee] then
                called[node.callee] = true
                visit(node.callee)
            end
        end
    end
    visit(model.graph)
    return called
end

---A function's body serves all its calls, so those in which something has to be mended are inlined, and no others.
local function inline_where_needed(draft, freed, is_batch)
    local calls = calls_in(draft)
    if #calls == 0 then return end
    local trial, needed = draft:fork(), {}
    local origins = inline(trial, calls)
    for _, node in ipairs(mend_all(trial, freed, is_batch).mended) do
        if origins[node.id] then needed[calls[origins[node.id]]] = true end
    end
    local called = called_functions(draft)
    inline(draft, lists.filter(calls, function(call) return needed[call] end))
    local still_called = called_functions(draft)
    for _, definition in ipairs(draft.functions) do
        if called[definition] and not still_called[definition] then draft:remove_graph(definition) end
    end
end

---Constant indices that only count through their data are right for one size, and the view that they spell for all.
local function spell_out_views(draft)
    local rulebook = require "govsh.rewrite.rulebook"
    require("govsh.rewrite.driver").run(draft, { rulebook.get "counted_gather", rulebook.get "counted_gather_nd" })
end

---Raises an Obstacle where it is clear that a node cannot be mended.
---@param draft Model
---@param freed FreedSize[] One, if it is a batch.
---@param is_batch boolean
---@return Unpinned
function unpin.run(draft, freed, is_batch)
    spell_out_views(draft)
    inline_where_needed(draft, freed, is_batch)
    return mend_all(draft, freed, is_batch)
end

return unpin
