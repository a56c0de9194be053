-- Follows a batch through the graph, so that each sample goes the way that it went alone.
--
-- A batch of 1 has left no trace in the shapes: a view may have put it anywhere, and an optimizer may have dropped the
-- Transposes that moved it. So it is not searched for but placed. Each view gives it a likely place, and a node that
-- would mix the samples there has it moved.

local Job = require "govsh.tools.sizes.job"
local constants = require "govsh.tools.sizes.constants"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local verdict = require "govsh.compare.verdict"

---@class Place Where the batch lies in a value: on an axis whose size is outer * batch * inner.
---@field axis integer From 1.
---@field outer Size
---@field inner Size

---@class BatchMending: Mending
---@field places table<integer, Place> By the id of a value.
---@field guessed table<integer, boolean> By the id of a value: a view could as well have put the batch elsewhere.
---@field bound? Node The last node that takes the batch on one axis only.
---@field leads boolean The inputs have the batch on their first axis.
local Batch = setmetatable({}, Job)
Batch.__index = Batch

---@param draft Model
---@param freed FreedSize
---@return BatchMending
function Batch.start(draft, freed)
    local job = Job.new(Batch, draft, { freed })
    job.batch, job.places = { symbol = freed.symbol, old = freed.old }, {}
    job.guessed, job.leads = {}, lists.filter(freed.axes, function(at) return at.axis == 1 end)[1] ~= nil
    return job
end

local function is_alone(place)
    return place.outer == 1 and place.inner == 1
end

local function outermost(shape, axis)
    return { axis = axis, outer = 1, inner = shape[axis] }
end

---How many runs of elements come before the batch.
local function position(shape, place)
    return size.mul(size.product(shape, 1, place.axis - 1), place.outer)
end

---@param value Value|false|nil
---@return Place? place Absent if the value is the same for all samples, or its shape is not known.
function Batch:place(value)
    if not value then return nil end
    local freed, _, new = self:freed(value)
    local noted = self.places[value.id]
    if noted and freed[noted.axis] then return noted end
    for axis, length in ipairs(new) do
        local inner = freed[axis] and size.exact_div(length, self.batch.symbol)
        if inner then return { axis = axis, outer = 1, inner = inner } end
    end
end

---Notes where the batch lies in a value that was just made.
---@param value Value
---@param place Place
---@return Value value
function Batch:put(value, place)
    self.places[value.id] = place
    return value
end

---@param node Node The node that is being mended.
---@param place Place
---@param rank integer
---@return Value numbers Of each entry's sample, from 0, to be broadcast with a value that has the batch there.
function Batch:sample_numbers(node, place, rank)
    local symbol = self.batch.symbol
    local shape = constants.spliced(lists.repeated(rank, 1), place.axis, symbol)
    local numbers = self:reshape(node, self:count(node, symbol), shape)
    return is_alone(place) and numbers or constants.repeated(self, node, numbers, place, symbol, symbol)
end

---@param shape Size[] At the old size.
---@param place Place
---@return Size[]
function Batch:shape_with(shape, place)
    return constants.spliced(shape, place.axis, size.mul(place.outer, self.batch.symbol, place.inner))
end

---@param node Node
---@return any never
function Batch.refuse_mixing(_, node)
    error({ message = verdict.node_text(node) .. " mixes the samples of a batch", mixes = true }, 0)
end

---Elements that have `from` runs before the batch, with `to` runs before it.
local function shifted(job, node, value, count, from, to)
    if size.equal(from, to) then return value end
    local later = size.exact_div(to, from)
    local earlier = size.exact_div(from, to)
    local batch = job.batch.symbol
    if not later and not earlier then
        return shifted(job, node, shifted(job, node, value, count, from, 1), count, 1, to)
    end
    local rest = size.exact_div(count, later and to or from) or job:refuse_mixing(node)
    local parts = later and { from, batch, later, rest } or { to, earlier, batch, rest }
    return (job.b.Transpose(job:reshape(node, value, parts), { perm = { 0, 2, 1, 3 } }))
end

---@param node Node The node that is being mended.
---@param value Value
---@param to Place
---@param shape? Size[] The old shape to view it in, if not its own.
---@return Value moved
function Batch:move(node, value, to, shape)
    local from, old = assert(self:place(value)), select(2, self:freed(value))
    shape = shape or old
    local source, target = position(old, from), position(shape, to)
    local moved
    if not size.equal(source, target) and self.batch.old > 1 then self:refuse_mixing(node) end
    if not size.equal(source, target) and #shape == #old and is_alone(from) and is_alone(to) then
        local perm = lists.range(0, #old)
        perm[from.axis] = to.axis - 1
        perm[to.axis] = from.axis - 1
        moved = self.b.Transpose(value, { perm = perm })
    else
        moved = shifted(self, node, value, size.product(old), source, target)
    end
    return self:put(self:reshape(node, moved, self:shape_with(shape, to)), to)
end

---An axis of size 1 is the best: it is where the batch was.
local function best_axis(shape, is_allowed)
    local allowed = lists.filter(lists.range(1, #shape + 1), is_allowed)
    return lists.filter(allowed, function(axis) return shape[axis] == 1 end)[1] or allowed[1]
end

---A Squeeze without axes leaves each sample a vector. They become the rows of a matrix, and their products are laid
---end to end again.
local function multiply_vectors(job, node, length)
    local output, symbol = node.outputs[1], job.batch.symbol
    local columns = node.inputs[2].shape[2]
    job:set_input(node, 1, job:move(node, node.inputs[1], outermost({ 1 }, 1), { 1, length }))
    job.b.model:because("dim", { node })
    job.b.model:replace(output, job:reshape(node, output, { size.mul(symbol, columns) }))
    job:put(output, outermost({ columns }, 1))
end

function Batch:across(node, port, axes)
    local value = node.inputs[port]
    local place = self:place(value)
    if place and #axes == value.rank - 1 then self.bound = node end
    if not place or not lists.position(axes, place.axis) then return end
    local old = select(2, self:freed(value))
    local is_vector = port == 1 and #old == 1 and self.batch.old == 1
    if is_vector and node.traits.matmul and node.inputs[2].rank == 2 and not self:place(node.inputs[2]) then
        return multiply_vectors(self, node, old[1])
    end
    local axis = self.batch.old == 1 and best_axis(old, function(other) return not lists.position(axes, other) end)
    self:set_input(node, port, self:move(node, value, outermost(old, axis or self:refuse_mixing(node))))
end

local function padded(shape, rank)
    return lists.joined(lists.repeated(rank - #shape, 1), shape)
end

local function spread_samples(job, node, value, place, shape, exact)
    local is_whole = size.equal(shape[place.axis], size.mul(place.outer, job.batch.old, place.inner))
    if is_whole then return job:move(node, value, place, shape) end
    if shape[place.axis] ~= 1 or exact then job:refuse_mixing(node) end
    local alone = job:move(node, value, { axis = place.axis, outer = 1, inner = 1 }, shape)
    return constants.repeated(job, node, alone, place, job.batch.symbol, job.batch.symbol)
end

local function spread_shared(job, node, value, place, shape, exact)
    local run = { axis = place.axis, outer = place.outer, old = job.batch.old, inner = place.inner }
    if not size.equal(shape[run.axis], size.mul(run.outer, run.old, run.inner)) then return value end
    if shape[run.axis] == 1 and not exact then return value end
    local entry = constants.without_repeats(job, node, value, run)
    if not entry then
        return constants.continued(job, node, value, run, job.batch.symbol)
            or job:refuse(node, 'needs it to be %d, to go with "%s", which is %s', run.old, value.name, value.type)
    end
    if is_alone(place) and not exact then return entry end
    return constants.repeated(job, node, entry, run, job.batch.symbol, 1)
end

---Makes an operand have the batch at a place, or else a size of 1 there unless `exact`.
---@param node Node
---@param port integer
---@param place Place Its axis may lie before the operand's first.
---@param exact? boolean
function Batch:spread(node, port, place, exact)
    local value = node.inputs[port]
    if not value or not value.shape then return end
    local has_batch, old = self:place(value), select(2, self:freed(value))
    if place.axis < 1 and not has_batch then return end
    local added = math.max(1 - place.axis, 0)
    place = { axis = place.axis + added, outer = place.outer, inner = place.inner }
    local spreader = has_batch and spread_samples or spread_shared
    local spread = spreader(self, node, value, place, padded(old, #old + added), exact)
    self:set_input(node, port, self:put(spread, place))
end

function Batch:fit(node, port, axis, leader, along, exact)
    local place = self:place(leader)
    if not place or place.axis ~= along then return end
    self:spread(node, port, { axis = axis, outer = place.outer, inner = place.inner }, exact)
end

---The old shapes of the operands, padded to one rank, by port; and what they broadcast to.
local function operand_shapes(job, node, ports)
    local rank, shapes, whole = 0, {}, {}
    for _, port in ipairs(ports) do rank = math.max(rank, node.inputs[port].rank) end
    for _, port in ipairs(ports) do
        shapes[port] = padded(select(2, job:freed(node.inputs[port])), rank)
        for axis, length in ipairs(shapes[port]) do whole[axis] = (whole[axis] or 1) == 1 and length or whole[axis] end
    end
    return shapes, whole
end

---The place that some operand has the batch at already, unless that means repeating another and a better one is free.
local function common_place(job, node, ports, apart)
    local shapes, whole = operand_shapes(job, node, ports)
    local function is_allowed(axis) return not apart[#whole - axis] end
    local chosen
    for _, port in ipairs(ports) do
        local own = job:place(node.inputs[port])
        local axis = own and own.axis + #whole - node.inputs[port].rank
        if own and is_allowed(axis) and shapes[port][axis] == whole[axis] and not (chosen and is_alone(chosen)) then
            chosen = (is_alone(own) or not chosen) and { axis = axis, outer = own.outer, inner = own.inner } or chosen
        end
    end
    local repeats = not chosen
    for _, port in ipairs(chosen and not is_alone(chosen) and ports or {}) do
        repeats = repeats or (shapes[port][chosen.axis] == 1) == (job:place(node.inputs[port]) ~= nil)
    end
    local best = repeats and job.batch.old == 1 and best_axis(whole, is_allowed)
    if best and (whole[best] == 1 or not chosen) then chosen = outermost(whole, best) end
    return chosen or job:refuse_mixing(node), #whole
end

function Batch:align(node, how)
    how = how or {}
    local inputs = node.inputs
    local ports = lists.filter(how.ports or lists.range(1, #inputs + 1), function(port)
        return inputs[port] and inputs[port].shape
    end)
    if not lists.filter(ports, function(port) return self:place(inputs[port]) end)[1] then return end
    local place, rank = common_place(self, node, ports, how.apart or {})
    for _, port in ipairs(ports) do
        local own = { axis = place.axis - rank + inputs[port].rank, outer = place.outer, inner = place.inner }
        self:spread(node, port, own, how.exact)
    end
end

---The places in `shape` that have `runs` runs of elements before them.
local function places_at(job, shape, runs)
    local places = {}
    for axis, length in ipairs(shape) do
        local outer = size.exact_div(runs, size.product(shape, 1, axis - 1))
        local inner = outer and size.exact_div(length, size.mul(outer, job.batch.old))
        if inner then places[#places + 1] = { axis = axis, outer = outer, inner = inner } end
    end
    return places
end

---Between two axes the batch joins the later, as in [sequence, batch * heads, 64], unless that holds the features.
local function likeliest(places, rank, former)
    local alone = lists.filter(places, is_alone)
    local unmoved = lists.filter(alone, function(place) return place.axis == former.axis end)
    local last = places[#places]
    return unmoved[1] or alone[1] or (last.axis == rank and places[#places - 1] or last)
end

function Batch:view(node)
    local value, output = node.inputs[1], node.outputs[1]
    local from, to = self:place(value), self:was(output)
    if not from or not to then return end
    local places = places_at(self, to, position(select(2, self:freed(value)), from))
    local has_own_axis = lists.filter(places, is_alone)[1] and not self:is_computed(node.inputs[2])
    for _, place in ipairs(places) do
        if size.same_shape(self:shape_with(to, place), output.shape) and (is_alone(place) or not has_own_axis) then
            self.places[output.id] = place
            return
        end
    end
    if #to == 0 then self:refuse(node, "makes a scalar, which cannot hold a batch") end
    if #places == 0 and self.batch.old > 1 then self:refuse_mixing(node) end
    local place = places[1] and likeliest(places, #to, from) or outermost(to, best_axis(to, function() return true end))
    self:become_reshape(node, places[1] and value or self:move(node, value, place, to), self:shape_with(to, place))
    self.places[output.id] = place
    self.guessed[output.id] = true
end

local function inherit(job, node, output)
    local own = not job.places[output.id] and job:place(output)
    if not own or is_alone(own) then return end
    for _, input in ipairs(node.inputs) do
        local place = job:place(input)
        if place and input.shape[place.axis] == output.shape[own.axis] then
            job.places[output.id] = { axis = own.axis, outer = place.outer, inner = place.inner }
            return
        end
    end
end

---A caller expects the batch on an axis of its own, or else the samples' results one after the other.
local function settle(job, node, output)
    local place, old = job:place(output), select(2, job:freed(output))
    if not place or job.batch.old > 1 then return end
    if is_alone(place) and not (job.guessed[output.id] and job.leads and old[1] == 1) then return end
    local wanted = outermost(old, best_axis(old, function() return true end))
    if wanted.axis == place.axis and place.outer == 1 then return end
    job.b.model:because("dim", { node })
    job.b.model:replace(output, job:move(node, output, wanted))
    job.places[output.id] = wanted
    job.edits = job.edits + 1
end

function Batch:follow(node)
    local is_guessed = self.bound ~= node and node.inputs[1] and self.guessed[node.inputs[1].id]
    for _, output in ipairs(node.outputs) do
        if output then inherit(self, node, output) end
        if output and is_guessed then self.guessed[output.id] = true end
        if output and output.is_output then settle(self, node, output) end
    end
end

return Batch
