-- Chains of layout operators that only reorder or repeat the rows within each sample, such as Swin's shifted windows.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local views = require "govsh.rules.shapes.views"

-- Gather copies a row at a time, so it is slower than Transpose on short ones.
local MOST_ROWS, SHORTEST_ROW, MOST_NODES = 4096, 16, 16

local function has_constant_parameters(node)
    for port, input in ipairs(node.inputs) do
        if port > 1 and input and not input.is_constant then return false end
    end
    return true
end

local function spares_ends(axes, rank)
    for _, axis in ipairs(axes or { 0 }) do
        if axis % rank == 0 or axis % rank == rank - 1 then return false end
    end
    return true
end

---The operands that a node takes its rows from, if it leaves the first axis alone and the rows whole.
local function operands(node)
    local rank = node and node.inputs[1] and node.inputs[1].rank
    if not rank or rank < 2 then return nil end
    if node.op == "Concat" then return node.attrs.axis % rank ~= 0 and node.inputs or nil end
    -- Implied: without `node.op == "Transpose"`, another node would get the reversing perm, which moves the first axis.
    local perm = node.op == "Transpose" and graph.perm(node)
    local spares = perm and perm[1] == 0 and perm[rank] == rank - 1 or views.source(node.outputs[1])
        or node.op == "Gather" and has_constant_parameters(node) and spares_ends({ node.attrs.axis }, rank)
        or node.op == "Slice" and has_constant_parameters(node) and spares_ends(graph.ints(node, "axes"), rank)
    return spares and { node.inputs[1] } or nil
end

local function sole_key(set)
    local first = next(set)
    return first and not next(set, first) and first or nil
end

---The longest chain up from a node that has one source, and whose inner values nothing else reads.
---@return Node[] nodes Users before producers.
---@return Value? source
local function find_chain(root)
    local nodes = {}
    local reads = {}
    local ready = { root }
    local source = nil
    local count = 0
    while #ready > 0 and #nodes < MOST_NODES do
        local node = table.remove(ready, 1)
        nodes[#nodes + 1] = node
        reads[node.outputs[1]] = nil
        for _, value in ipairs(operands(node) or {}) do
            reads[value] = (reads[value] or 0) + 1
            local producer = reads[value] == value.use_count and value.graph == root.graph and views.producer(value)
            -- Profit: a producer that fails `operands(producer)` would only end the chain with no source.
            ready[#ready + 1] = operands(producer) and producer or nil
        end
        if sole_key(reads) then
            source = sole_key(reads)
            count = #nodes
        end
    end
    return table.move(nodes, 1, count, 1, {}), source
end

---The shape of one sample's part of a value, counted in rows.
local function in_rows(shape, samples, row)
    local rows = shape and #shape > 1 and lists.copy(shape)
    if not rows then return nil end
    rows[1], rows[#rows] = size.exact_div(rows[1], samples) or "?", size.exact_div(rows[#rows], row) or "?"
    return views.all_numbers(rows) and size.product(rows) <= MOST_ROWS and size.product(rows) > 0 and rows or nil
end

---Runs the chain on the numbers of the rows of one sample.
local function trace_rows(nodes, source, samples, row)
    local shape = in_rows(source.shape, samples, row)
    if not shape then return nil end
    local numbers = ops.apply("Range", { tensor.new(0), tensor.new(size.product(shape)), tensor.new(1) })
    local traced = { [source] = numbers:reshape(shape) }
    for index = #nodes, 1, -1 do
        local node, inputs = nodes[index], {}
        shape = in_rows(node.outputs[1].shape, samples, row)
        if not shape then return nil end
        for port, input in ipairs(node.inputs) do
            inputs[port] = input and (traced[input] or input.const) or false
        end
        local works, result = true, inputs[1]
        if not views.source(node.outputs[1]) then
            local options = { attrs = node.attr_specs, opset = node.graph.opsets[""] }
            works, result = pcall(ops.apply, node.op, inputs, options)
        end
        -- Implied: `works` fails only for an index out of range, with which the model does not run either.
        if not works then return nil end
        traced[node.outputs[1]] = result:reshape(shape)
    end
    return traced[nodes[1].outputs[1]]
end

local function rows_as_gather(m, b)
    local nodes, source = find_chain(m.root)
    local from = source and source.shape
    local to = m.outputs[1].shape
    if not source or #nodes < 3 or not from or not to or #from < 3 then return nil end
    local row = from[#from]
    if not math.type(row) or row < SHORTEST_ROW then return nil, "the rows are short" end
    local samples = from[1]
    for _, node in ipairs(nodes) do
        local first = (node.outputs[1].shape or {})[1]
        samples = first and size.exact_div(samples, first) and first or samples
    end
    local indices = trace_rows(nodes, source, samples, row)
    if not indices then return nil end
    local olds = views.reshapings(nodes)
    local flat = { samples, size.exact_div(size.product(from, 1, #from - 1), samples), row }
    local fits = size.equal(to[1], samples) and to[#to] == row
    local inner = fits and table.move(to, 2, #to - 1, 1, {}) or { indices.count }
    local gathered = table.move(inner, 1, #inner, 2, { samples })
    gathered[#gathered + 1] = row
    local before = views.constant(from, flat, olds, b.opset)
    local after = views.constant(gathered, to, olds, b.opset)
    local needed = 1 + (size.same_shape(from, flat) and 0 or 1) + (size.same_shape(gathered, to) and 0 or 1)
    if not before or not after or needed >= #nodes then return nil, "it would save no node" end
    return after(b, b.Gather(before(b, source), indices:reshape(inner), { axis = 1 }))
end

---Unsqueeze, Expand and Reshape, as exporters write repeat_interleave for the heads of grouped attention.
local function repeats_as_gather(m, b)
    local from = m.x.shape
    local viewed = m.u.shape
    local repeated = m.e.shape
    local to = m.outputs[1].shape
    if not from or not viewed or not repeated then return nil end
    local axis = (views.added_ones(from, viewed) or {})[1]
    if not axis or axis == 0 or axis == #from then return nil, "no inner axis is repeated" end
    local times = repeated[axis + 1]
    if not views.all_numbers { times, from[axis] } then return nil, "the sizes are not fixed" end
    from[axis] = from[axis] * times
    viewed[axis + 1] = times
    if not size.same_shape(from, to) or not size.same_shape(viewed, repeated) then return nil, "it does more" end
    if from[axis] == 0 or from[axis] > MOST_ROWS then return nil end
    local indices = {}
    for place = 0, from[axis] - 1 do
        indices[place + 1] = place // times
    end
    return b.Gather(m.x, indices, { axis = axis - 1 })
end

---@type Rule[]
return {
    {
        name = "repeats_as_gather",
        help = "Makes one Gather of the Unsqueeze, Expand and Reshape that repeat each element of an axis.",
        stage = "last",
        exclusive = true,
        from = "u = Unsqueeze<_...>(x, axes?); e = Expand(u, shape); Reshape<_...>(e, target)",
        to = repeats_as_gather,
    },
    {
        name = "rows_as_gather",
        help = "Makes one Gather of a chain of views, Transposes, Slices and Concats that only reorders whole rows.",
        stage = "last",
        from = "(Reshape|Transpose|Gather|Concat)<attrs...>(xs...)",
        to = rows_as_gather,
    },
}
