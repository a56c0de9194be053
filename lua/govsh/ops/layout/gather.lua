-- Reading and writing at indices.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local samples = require "govsh.ops.support.samples"
local size = require "govsh.core.size"

---@type OpsetChange
local SCATTER = {
    up = function(call) call.op = "ScatterElements" end,
    down = function(call)
        if (call.attrs.reduction or "none") ~= "none" then decline "a reduction needs opset 16" end
        call.op, call.attrs.reduction = "Scatter", nil
    end,
}

---@type Meaning
local function scatter(p)
    if (p.attrs.reduction or "none") ~= "none" then p.give_up "the prover does not know a scatter with a reduction" end
    return p:moved()
end

---The element at an index that depends on the inputs, which is defined only where that is in range.
---@param at fun(position: integer): Scalar From 0.
local function picked(p, index, length, at)
    local result = at(0)
    for position = 1, length - 1 do
        result = p.choose(p.equal(index, position) + p.equal(index, position - length), at(position), result)
    end
    return p.provided(result, p.less(index, length) * p.less(-length - 1, index), "each index is in range")
end

---@type Meaning
local function gather(p, x, indices)
    if indices.known then return p:moved() end
    local axis = p.attrs.axis % #x.shape + 1
    local length, step = x.shape[axis], p.count(lists.part(x.shape, axis + 1))
    return p.array(p.shape, function(place)
        local outer, inner = (place - 1) // (step * #indices), (place - 1) % step
        return picked(p, indices[(place - 1) // step % #indices + 1], length,
            function(position) return x[(outer * length + position) * step + inner + 1] end)
    end)
end

---@type Meaning
local function gather_elements(p, x, indices)
    if indices.known then return p:moved() end
    local axis, strides = p.attrs.axis % #x.shape + 1, p.strides(x.shape)
    local step = strides[axis]
    strides[axis] = 0
    local starts = p.offsets(p.shape, strides)
    return p.array(p.shape, function(place)
        return picked(p, indices[place], x.shape[axis],
            function(position) return x[starts[place] + position * step + 1] end)
    end)
end

local function sample_gather(rng, shape, given)
    local axis = given.axis or samples.axis_in(rng, #shape)
    local function index() return samples.axis_in(rng, shape[axis % math.max(#shape, 1) + 1] or 1) end
    return { axis = axis, indices = rng:chance(0.3) and index() or rng.list(rng:between(1, 3), index) }
end

---@param job BatchMending
---@param node Node
---@return Value indices With the batch, which indices that all samples share get on their first axis.
local function indices_by_sample(job, node)
    if not job:place(node.inputs[2]) then
        job:spread(node, 2, { axis = 1, outer = 1, inner = node.inputs[2].shape[1] }, true)
    end
    return node.inputs[2] --[[@as Value]]
end

---Alone, each sample's rows started at 0. Now they start where those of the sample before end.
---@param job BatchMending
---@param node Node
---@param axis integer
local function gather_own_rows(job, node, axis)
    local b, rows = job.b, select(2, job:freed(node.inputs[1]))[axis]
    job:spread(node, 1, { axis = axis, outer = 1, inner = rows }, true)
    local indices = indices_by_sample(job, node)
    local place, length = assert(job:place(indices)), job:scalar(node, rows)
    if indices.dtype ~= "int64" then indices = b.Cast(indices, { to = "int64" }) end
    local starts = b.Mul(job:sample_numbers(node, place, indices.rank), length)
    job:set_input(node, 2, job:put(b.Add(b.Mod(indices, length), starts), place))
end

---@param job BatchMending
---@param node Node
---@param axis integer
local function gather_from_batch(job, node, axis)
    local data, indices = table.unpack(node.inputs --[=[@as Value[]]=])
    local place, own_indices = job:place(data), job:place(indices)
    if not place or job.batch.old > 1 and own_indices then return end
    if own_indices then return gather_own_rows(job, node, axis) end
    local old, was = select(2, job:freed(data)), job:was(node.outputs[1])
    if place.axis ~= axis then return end
    if old[axis] == 1 and was and size.product(indices.shape or { "?" }) == 1 then return job:view(node) end
    if #old == 1 and job.batch.old == 1 and (indices.rank or 0) > 0 then return gather_own_rows(job, node, axis) end
    job:across(node, 1, { axis })
end

---@param job LengthMending
---@param node Node
---@param axis integer
local function gather_from_length(job, node, axis)
    local freed, old, new = job:freed(node.inputs[1])
    if not freed[axis] then return end
    job:across(node, 1, { axis })
    local indices = job.b:fold(node.inputs[2])
    local pieces = (job.pieces[node.inputs[1].id] or {})[axis]
    local is_joined = pieces and #pieces > 1 or size.terms(new[axis])[1].coefficient > 1
    if indices and indices.count == 1 and not is_joined and indices:item() > 1 and indices:item() + 1 == old[axis] then
        job:assume(node, "takes the last entry")
        return job:set_input(node, 2, job.b:const(-1, indices.dtype, indices.shape))
    end
    if is_joined and (indices or not job.reads_size) or indices and size.at_most(old[axis], indices.count) then
        job:refuse(node, "picks by indices that hold for a size of %s", old[axis])
    end
    for _, position in ipairs(indices and indices:list() or {}) do
        mending.refuse_inner_position(job, node, position, old[axis])
    end
end

---@type Mend
local function mend_gather(job, node)
    local axis = mending.axis(node)
    if not axis then return end
    if job.batch then return gather_from_batch(job --[[@as BatchMending]], node, axis) end
    gather_from_length(job --[[@as LengthMending]], node, axis)
end

---@param job Mending
---@param node Node
local function refuse_fixed_indices(job, node)
    local freed, old = job:freed(node.inputs[1])
    if next(freed) and not next((job:freed(node.inputs[2]))) and not job:is_computed(node.inputs[2]) then
        job:refuse(node, "has indices for a shape of [%s] only", table.concat(old, ","))
    end
end

---For the operators whose indices have an entry for each element that they reach.
---@type Mend
local function mend_elements(job, node)
    local axis = mending.axis(node)
    if not axis then return end
    local apart = { [node.inputs[1].rank - axis] = true }
    if job.batch or not next((job:freed(node.inputs[2]))) then job:align(node, { apart = apart, exact = true }) end
    if job.b:fold(node.inputs[2]) then refuse_fixed_indices(job, node) end
end

---Each coordinate on the axis of the batch was 0, and becomes the number of its sample.
---@param job BatchMending
---@param node Node
local function address_own_sample(job, node)
    local data, b = node.inputs[1] --[[@as Value]], job.b
    local old, depth = select(2, job:freed(data)), node.inputs[2].shape[node.inputs[2].rank]
    ---@cast depth integer
    local axis = assert(job:place(data)).axis
    if not math.type(depth) or axis > depth then return end
    if old[axis] ~= 1 or node.inputs[2].rank == 1 then return job:across(node, 1, lists.range(1, depth + 1)) end
    local indices = indices_by_sample(job, node)
    local place, is_batch = assert(job:place(indices)), lists.repeated(depth, 0)
    is_batch[axis] = 1
    local own = b.Mul(b.Sub(job:sample_numbers(node, place, indices.rank), indices), b:const(is_batch, "int64"))
    job:set_input(node, 2, job:put(b.Add(indices, own), place))
    job:fit(node, 3, place.axis, node.inputs[2] --[[@as Value]], place.axis, true)
end

---@type Mend
local function mend_coordinates(job, node)
    local data, indices = table.unpack(node.inputs --[=[@as Value[]]=])
    if not data.rank or not indices.rank then return end
    local counts_samples = job.batch and job.batch.old > 1 and indices.shape[1] == job.batch.old
    if counts_samples or job.batch and (node.attrs.batch_dims or 0) > 0 then
        return mending.per_sample { 1, 2, 3 } (job, node)
    end
    if not job.batch or job.batch.old > 1 then return job.b:fold(indices) and refuse_fixed_indices(job, node) end
    local batch = job --[[@as BatchMending]]
    local is_scattered = node.inputs[3] and (batch:place(node.inputs[3]) or batch:place(indices))
    if is_scattered and not batch:place(data) then
        batch:spread(node, 1, { axis = 1, outer = 1, inner = data.shape[1] }, true)
    end
    if batch:place(node.inputs[1]) then address_own_sample(batch, node) end
end

---@param call OpsetCall
local function forbid_extremes(call)
    local reduction = call.attrs.reduction
    if reduction == "min" or reduction == "max" then decline(("the reduction %s needs opset 18"):format(reduction)) end
end

---@param call OpsetCall
---@param b Builder
local function widen_indices(call, b)
    if call.inputs[2].dtype ~= "int64" then call.inputs[2] = b.Cast(call.inputs[2], { to = "int64" }) end
end

---A mean is a sum over a count, both scattered in a type that holds the sum.
---@param call OpsetCall
---@param b Builder
local function mean_by_sums(call, b)
    if call.op == "ScatterND" then widen_indices(call, b) end
    if call.attrs.reduction ~= "mean" then return end
    local x, indices, updates = table.unpack(call.inputs)
    local traits = graph.traits(x) or decline "the type is not known"
    if traits.kind ~= "float" and traits.bits == 64 then decline "no type holds a sum of 64-bit integers" end
    local dtype = traits.kind == "float" and "double" or "int64"
    local function summed(start, terms)
        return b:op(call.op, start, indices, terms, { axis = call.attrs.axis, reduction = "add" })
    end
    local function ones(like) return b.Expand(b:const(1, dtype), b.Shape(like)) end
    local sum = summed(b.Cast(x, { to = dtype }), b.Cast(updates, { to = dtype }))
    local count = summed(ones(x), ones(updates))
    call.results = { b.Cast((dtype == "int64" and sum - b.Mod(sum, count) or sum) / count, { to = x.dtype }) }
end

---Before opset 11 nothing is said of negative indices, though runtimes take them. Constant ones need not rely on that.
---@param call OpsetCall
---@param b Builder
local function count_from_front(call, b)
    local x, indices = table.unpack(call.inputs)
    local length = graph.length(x, call.node.attrs.axis)
    if not (length and indices.is_constant) then return end
    local list = indices.const:list()
    for i, index in ipairs(list) do list[i] = index < 0 and index + length or index end
    if not lists.same(list, indices.const:list()) then call.inputs[2] = b:const(list, indices, indices.const.shape) end
end

---Each tuple of indices gets its own position on the batch axes in front.
---@param call OpsetCall
---@param b Builder
local function index_batch_axes(call, b)
    local count, indices = call.attrs.batch_dims or 0, call.inputs[2]
    call.attrs.batch_dims = nil
    if count == 0 then return end
    local rank, lengths, columns = formulas.known(indices.rank, "the rank of the indices"), {}, {}
    for axis = 1, rank - 1 do lengths[axis] = formulas.length(b, indices, axis - 1) end
    local shape = formulas.folded(b, formulas.shape_of(b, lists.joined(lengths, { 1 })))
    for axis = 1, count do
        local positions = b.Unsqueeze(formulas.positions(b, lengths[axis]), lists.range(1, rank - axis + 1))
        columns[axis] = b.Expand(positions, shape)
    end
    call.inputs[2] = b.Concat(columns, indices, { axis = rank - 1 })
end

---@type table<string, OperatorEntry>
return {
    Gather = {
        changes = { [11] = { down = count_from_front } }, meaning = gather, sample = sample_gather, mend = mend_gather,
        layer = function(node)
            local takes_rows = node.inputs[1].rank == 2 and node.attrs.axis % 2 == 0
            return { kind = takes_rows and "table" or "other", weight = 1 }
        end,
    },
    Scatter = { changes = { [11] = SCATTER } },
    ScatterElements = {
        changes = { [11] = SCATTER, [18] = { down = forbid_extremes }, [29] = { down = mean_by_sums } },
        meaning = scatter, mend = mend_elements,
    },
    ScatterND = {
        changes = { [18] = { down = forbid_extremes }, [29] = { down = mean_by_sums } },
        meaning = scatter, mend = mend_coordinates,
    },
    GatherElements = { meaning = gather_elements, mend = mend_elements },
    GatherND = {
        changes = { [12] = { down = index_batch_axes }, [29] = { down = widen_indices } }, mend = mend_coordinates,
    },
}
