-- Operands that have an old size on one axis, although no input gives it to them.

local contents = require "govsh.rules.shapes.contents"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local views = require "govsh.rules.shapes.views"

local constants = {}

local DEEPEST = 8

---@class SplitAxis: Place One axis as three, of which the middle one is to take a new size.
---@field old integer

---@param shape Size[]
---@param axis integer
---@param ... Size
---@return Size[] shape With these sizes in the place of that axis.
function constants.spliced(shape, axis, ...)
    return lists.joined({ table.unpack(shape, 1, axis - 1) }, { ... }, { table.unpack(shape, axis + 1) })
end

---The value's elements with the axis taken apart, and the first two entries of the middle part.
---@return Tensor? whole
---@return Tensor first
---@return Tensor second
local function entries_of(job, value, run)
    local known = math.type(run.outer) and math.type(run.inner) and run.old > 1 and job.b:fold(value)
    if not known then return nil end ---@diagnostic disable-line: missing-return-value
    local whole = known:reshape(constants.spliced(known.shape, run.axis, run.outer, run.old, run.inner))
    local function entry(index)
        return ops.apply("Gather", { whole, tensor.new { index } }, { attrs = { axis = run.axis } })
    end
    return whole, entry(0), entry(1)
end

local function without_repeats_in_operands(job, node, value, run, depth)
    local inputs = value.producer.inputs
    for port, input in ipairs(inputs) do
        local own = input and input.shape and run.axis - value.rank + input.rank
        if own and own >= 1 and input.shape[own] ~= 1 then
            local within = { axis = own, outer = run.outer, old = run.old, inner = run.inner }
            inputs[port] = constants.without_repeats(job, node, input, within, depth + 1)
            if not inputs[port] then return nil end
        end
    end
    return (job.b:copy(value.producer, { inputs = inputs }))
end

---@param job Mending
---@param node Node The node that is being mended.
---@param value Value
---@param run SplitAxis
---@param depth? integer
---@return Value? entry With one entry in the place of `run.old`, if they are all the same.
function constants.without_repeats(job, node, value, run, depth)
    local shape = constants.spliced(value.shape, run.axis, size.mul(run.outer, run.inner))
    if run.old == 1 then return value end
    local whole, first = entries_of(job, value, run)
    if whole then
        local repeats = ops.apply("Expand", { first, tensor.new(whole.shape) }):identical(whole)
        return repeats and job.b:const(first:reshape(shape)) or nil
    end
    local scalar, producer = contents.uniform(value), views.producer(value)
    if scalar then return (job.b.Expand(job.b:const(scalar), job:vector(node, shape))) end
    local source = graph.made_by(value, "Expand") and value.producer.inputs[1]
    if source and source.shape and (source.shape[source.rank - #shape + run.axis] or 1) == 1 then
        return (job.b.Expand(source, job:vector(node, shape)))
    end
    if not producer or not producer.traits.elementwise or (depth or 0) > DEEPEST then return nil end
    return without_repeats_in_operands(job, node, value, run, depth or 0)
end

---@param job Mending
---@param node Node
---@param value Value
---@param run SplitAxis
---@param length Size
---@return Value? continued With `length` entries, if the value holds integers that go up in equal steps.
function constants.continued(job, node, value, run, length)
    if not graph.is_integer(value) then return nil end
    local whole, first, second = entries_of(job, value, run)
    if not whole then return nil end
    local step = second - first
    -- Steps that differ, as those of coordinates do, are risked only for a batch, whose results are checked.
    if not job.batch and not step:uniform() then return nil end
    local function along(count) return constants.spliced(lists.repeated(whole.rank, 1), run.axis + 1, count) end
    local counted = tensor.new(lists.range(0, run.old), whole.dtype, along(run.old))
    if not (first + counted * step):identical(whole) then return nil end
    -- Two entries are always a progression, so there it must be one that counts.
    if run.old == 2 and (first:min() ~= 0 or step:min() < 0) then return nil end
    local b = job.b
    local places = job:reshape(node, job:count(node, length), along(length))
    if value.dtype ~= "int64" then places = b.Cast(places, { to = value.dtype }) end
    local sum = b.Add(b:const(first), step:uniform() == 1 and places or b.Mul(places, b:const(step)))
    return job:reshape(node, sum, constants.spliced(value.shape, run.axis, size.mul(run.outer, length, run.inner)))
end

---@param job Mending
---@param node Node
---@param value Value Its axis holds the outer and the inner part alone, or else the `length` entries alone.
---@param run Place
---@param length Size
---@param entries Size 1 or `length`: which of the two it is.
---@return Value repeated With `length` entries.
function constants.repeated(job, node, value, run, length, entries)
    local shape, axis = assert(value.shape), run.axis
    local full = size.mul(run.outer, length, run.inner)
    if shape[axis] == 1 then
        return (job.b.Expand(value, job:vector(node, constants.spliced(lists.repeated(#shape, 1), axis, full))))
    end
    local parts = entries == 1 and { run.outer, 1, run.inner } or { 1, length, 1 }
    local apart = job:reshape(node, value, constants.spliced(shape, axis, table.unpack(parts)))
    local target = constants.spliced(lists.repeated(#shape, 1), axis, run.outer, length, run.inner)
    return job:reshape(node, job.b.Expand(apart, job:vector(node, target)), constants.spliced(shape, axis, full))
end

return constants
