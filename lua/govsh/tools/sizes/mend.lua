-- Mends the nodes that have a size baked into them, once that size has become symbolic.

local arithmetic = require "govsh.rules.shapes.arithmetic"
local contents = require "govsh.rules.shapes.contents"
local errors = require "govsh.base.errors"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local regroup = require "govsh.rules.shapes.regroup"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local views = require "govsh.rules.shapes.views"

---@class Mending
---@field before Model
---@field b Builder
---@field joined Joined
---@field numbers table<string, Size> What each freed size was.
---@field goal string For messages.

local EVERYTHING = setmetatable({}, { __index = function() return true end })

---@param job Mending
---@param node Node
---@param problem string
local function refuse(job, node, problem, ...)
    errors.raise('cannot make %s symbolic: %s "%s" %s', job.goal, node.op, node.label, problem:format(...))
end

local function old_shape(job, value)
    local old = value and job.before:value(value)
    return old and old.shape
end

---The axes, from 1, on which a value's size is no longer what it was; with its old shape and its new.
local function freed_axes(job, value)
    local old, freed = old_shape(job, value), {}
    local new = old and value.shape
    for axis = 1, new and #new == #old and #new or 0 do
        if old[axis] ~= new[axis] and not math.type(new[axis]) then freed[axis] = true end
    end
    return freed, old, new
end

local function vector(job, node, elements)
    return arithmetic.compute(elements, node, job.b) or refuse(job, node, "would need sizes that no input tells")
end

local function set_input(job, node, port, value)
    local old = node.inputs[port]
    job.b.model:set_input(node, port, value)
    job.b.model:prune(old)
    return true
end

local function has_joined_axis(job, freed, shape)
    for axis in pairs(freed) do
        if job.joined[shape[axis]] then return true end
    end
    return false
end

local function follows_by_itself(job, node, freed, new)
    local count_kept = size.equal(size.product(new), size.product(node.outputs[1].shape or { "?" }))
    if node.op == "Unsqueeze" then return not has_joined_axis(job, freed, new) end
    if node.op ~= "Reshape" then return count_kept end
    local target, old = node.inputs[2].elements, job.before:node(node).inputs[2].elements
    return not target or not old or count_kept and table.concat(target, ";") ~= table.concat(old, ";")
end

local function mend_view(job, node)
    local freed, old, new = freed_axes(job, node.inputs[1])
    local old_to = old_shape(job, node.outputs[1])
    if not next(freed) or not old_to then return false end
    local follows = follows_by_itself(job, node, freed, new)
    local to, perm = regroup.shape(old, new, old_to, job.joined)
    if follows or not perm and size.same_shape(to, node.outputs[1].shape) then return false end
    if not to then
        return refuse(job, node, "mixes it with other sizes as it turns %s into %s", tostring(old), tostring(old_to))
    end
    local x, old_target = table.unpack(node.inputs)
    x = perm and job.b.Transpose(x, { perm = perm }) or x
    local target = views.targets(x.shape, to, {}, { opset = job.b.opset, nonzero = EVERYTHING })[1].target
    job.b.model:change_node(node, { op = "Reshape", inputs = { x, vector(job, node, target) }, attrs = {} })
    if old_target then job.b.model:prune(old_target) end
    return true
end

---Changes the numbers in a list of sizes that were the old size of a freed axis.
local function mend_list(job, node, port, axis_of, replace)
    local freed, old, new = freed_axes(job, node.inputs[1])
    local list, changed = next(freed) and node.inputs[port] and node.inputs[port].elements, false
    for lane, item in ipairs(list or {}) do
        local axis = axis_of(lane, #list, #new)
        local replacement = axis and freed[axis] and item == old[axis] and replace(new[axis])
        if replacement and replacement ~= item then list[lane], changed = replacement, true end
    end
    if not changed then return false end
    local dtype = node.inputs[port].dtype
    return set_input(job, node, port, views.all_numbers(list) and job.b:const(list, dtype) or vector(job, node, list))
end

local function listed_axis(axes)
    return function(lane, _, rank)
        local axis = axes and axes[lane] or lane - 1
        return math.type(axis) and axis % rank + 1
    end
end

local function mend_expand(job, node)
    return mend_list(job, node, 2, function(lane, count, rank) return rank - count + lane end, function() return 1 end)
end

local function mend_resize(job, node)
    return mend_list(job, node, 4, listed_axis(node.attrs.axes), function(new) return new end)
end

local function mend_slice(job, node)
    local axes = node.inputs[4] and node.inputs[4].elements
    return mend_list(job, node, 3, listed_axis(axes), function() return math.maxinteger end)
end

local function mend_gather(job, node)
    local freed, old, new = freed_axes(job, node.inputs[1])
    local axis, indices = next(freed) and node.attrs.axis % #new + 1, node.inputs[2]
    if not freed[axis] or next((freed_axes(job, indices))) then return false end
    if job.joined[new[axis]] or indices.is_constant and size.at_most(old[axis], indices.const.count) then
        refuse(job, node, "picks from it by indices that hold for a size of %s", old[axis])
    end
    return false
end

---For the operators whose indices have an entry for each element that they reach.
local function require_freed_indices(job, node)
    if next((freed_axes(job, node.inputs[1]))) and not next((freed_axes(job, node.inputs[2]))) then
        refuse(job, node, "has indices for a shape of %s only", tostring(old_shape(job, node.inputs[1])))
    end
    return false
end

---The first `period` entries on an axis of a tensor that repeats them all along it.
local function without_repeats(job, value, axis, period)
    local shape, node = value.shape, graph.made_by(value, "Expand")
    if shape[axis] == period then return value end
    local scalar, repeats = contents.uniform(value), lists.repeated(#shape, 1)
    shape[axis], repeats[axis] = period, size.exact_div(shape[axis], period)
    if scalar then return job.b.Expand(job.b:const(scalar), vector(job, job.b.near, shape)) end
    if value.is_constant then
        local bounds = { tensor.new { 0 }, tensor.new { period }, tensor.new { axis - 1 } }
        local first = ops.apply("Slice", { value.const, table.unpack(bounds) })
        return ops.apply("Tile", { first, tensor.new(repeats) }):identical(value.const) and job.b:const(first) or nil
    end
    local own = node and node.inputs[1].shape
    if node and own and (own[#own - #shape + axis] or 1) == 1 then
        return job.b.Expand(node.inputs[1], vector(job, job.b.near, shape))
    end
end

---What stays the same within an axis whose outermost part was freed.
local function period_of(job, old, new)
    local first = (job.joined[new] or {})[1]
    return first and first.old ~= first.new and math.type(old) and size.exact_div(old, first.old) or 1
end

---Makes one axis of an operand, counted from the end, go with the freed size that another operand has there.
local function fit(job, node, port, back, old, new, must_equal)
    local value = node.inputs[port]
    local shape = value and value.shape
    local axis = shape and #shape - back
    if not shape or shape[axis] ~= old or old == 1 and not must_equal then return false end
    local period, repeats = period_of(job, old, new), lists.repeated(#shape, 1)
    local fitted = without_repeats(job, value, axis, period)
    if not fitted then
        refuse(job, node, 'needs it to be %s, to go with "%s", which is %s', old, value.name, tostring(value.type))
    end
    repeats[axis] = size.div(new, period)
    if must_equal or period ~= 1 then
        fitted = job.b:op(period == 1 and "Expand" or "Tile", fitted, vector(job, node, repeats))
    end
    return set_input(job, node, port, fitted)
end

local function mend_operands(job, node, skipped, must_equal)
    local mended = false
    for leader = 1, #node.inputs do
        local freed, old, new = freed_axes(job, node.inputs[leader])
        for axis = 1, new and #new or 0 do
            for port = 1, freed[axis] and not skipped(axis, #new) and #node.inputs or 0 do
                mended = fit(job, node, port, #new - axis, old[axis], new[axis], must_equal) or mended
            end
        end
    end
    return mended
end

local function mend_concat(job, node)
    return mend_operands(job, node, function(axis, rank) return axis == node.attrs.axis % rank + 1 end, true)
end

local function mend_matmul(job, node)
    return mend_operands(job, node, function(axis, rank) return axis > rank - 2 end, false)
end

local function mend_recurrent(job, node)
    local freed, old, new = freed_axes(job, node.inputs[1])
    local batch_first = node.attrs.layout == 1
    local axis, mended = batch_first and 1 or 2, false
    for port = 6, freed[axis] and math.min(#node.inputs, 7) or 0 do
        mended = fit(job, node, port, batch_first and 2 or 1, old[axis], new[axis], true) or mended
    end
    return mended
end

---A value that a loop carries must start at the size that its body gives it.
local function mend_loop(job, node)
    local results, mended = node.subgraphs[1].outputs, false
    for port = 3, #node.inputs do
        local shape = results[port - 1] and results[port - 1].shape or {}
        for axis, length in ipairs(shape) do
            local name = size.symbols(length)[1]
            mended = job.numbers[name] and fit(job, node, port, #shape - axis, job.numbers[name], name, true) or mended
        end
    end
    return mended
end

local MENDERS = {
    GatherND = require_freed_indices, GatherElements = require_freed_indices, Loop = mend_loop,
    ScatterND = require_freed_indices, ScatterElements = require_freed_indices,
    Reshape = mend_view, Flatten = mend_view, Squeeze = mend_view, Unsqueeze = mend_view,
    Expand = mend_expand, Resize = mend_resize, Slice = mend_slice, Gather = mend_gather,
    Concat = mend_concat, MatMul = mend_matmul, RNN = mend_recurrent, GRU = mend_recurrent, LSTM = mend_recurrent,
}

---Raises, naming the node, where it is clear that it cannot be mended.
---@param job Mending
---@param node Node
---@return boolean mended
return function(job, node)
    if node.domain ~= "" then return false end
    job.b.graph, job.b.near = node.graph, node
    if MENDERS[node.op] then return MENDERS[node.op](job, node) or false end
    if not graph.is_elementwise[node.op] then return false end
    return mend_operands(job, node, function() return false end, false)
end
