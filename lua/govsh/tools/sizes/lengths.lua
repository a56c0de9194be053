-- Follows sizes that are no batch, such as a height or a sequence, through the graph.
--
-- No run can tell what the model should give at another length. So only what has one sensible reading is mended, and a
-- constant that looks as if it was worked out from the old length is refused.

local Job = require "govsh.tools.sizes.job"
local constants = require "govsh.tools.sizes.constants"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local regroup = require "govsh.tools.sizes.regroup"
local size = require "govsh.core.size"
local surgery = require "govsh.tools.surgery"
local tensor = require "govsh.core.tensor"
local views = require "govsh.rules.shapes.views"

-- Smaller numbers are common in any model: 2, 3 and 6 are in activation functions.
local LEAST_TELLING = 5
-- Where the outer part of a split is this many times the inner, the inner is a block of fixed size.
local CLEAR_SPLIT = 4
local MULTIPLE_TOLERANCE = 1e-3
local MOST_ELEMENTS, LOOKAHEAD = 8, 8

---@class LengthMending: Mending
---@field pieces table<integer, table<integer, Piece[]>> By the id of a value and its axis, where a view joined sizes.
---@field sums table<integer, {count: Size, is_mean: boolean}> By the id of a value: the sum that it comes from.
---@field products table<integer, integer> By the id of a value: how many terms its matrix product had.
---@field reached table<integer, true> The ids of the values that depend on an input with a freed size.
---@field seen table<Size, Size[]> By an old size: what it has become so far, in order.
---@field reads_size? boolean The graph reads a freed size where an optimizer would have put a constant, so none ran.
---@field pads_unevenly? Node The first node that does so before a stride.
---@field changes_remainder? boolean Some stride may leave another remainder at the new sizes.
---@field combining? Node The first node that works along a freed axis.
local Lengths = setmetatable({}, Job)
Lengths.__index = Lengths

---@param draft Model
---@param freed FreedSize[]
---@return LengthMending
function Lengths.start(draft, freed)
    local job = Job.new(Lengths, draft, freed)
    job.pieces = {}
    job.sums = {}
    job.reached = {}
    job.seen = {}
    job.products = {}
    for _, item in ipairs(freed) do
        job.seen[item.old] = lists.joined(job.seen[item.old] or {}, { item.symbol })
        for _, at in ipairs(item.axes) do job.reached[at.input.id] = true end
    end
    return job
end

function Lengths:across(node, port, axes)
    local freed, old = self:freed(node.inputs[port])
    local count = 1 ---@type Size
    for _, axis in ipairs(axes) do
        self.combining = self.combining or freed[axis] and node or nil
        if freed[axis] then count = size.mul(count, old[axis]) end
    end
    -- Working along a freed axis of a second operand is how a product adds up over it, as a Gram matrix does.
    if port == 2 and not node.traits.joins and math.type(count) and count >= LEAST_TELLING and node.outputs[1] then
        self.products[node.outputs[1].id] = count --[[@as integer]]
    end
end

---@return Piece[]
local function pieces_of(job, value, axis)
    local noted, new = job.pieces[value.id], value.shape[axis]
    return noted and noted[axis] or { { old = job:old(new), new = new } }
end

---The axis as a run in which the freed pieces are the middle part.
local function run_of(job, value, axis)
    local outer, middle, inner = 1, 1, 1 ---@type Size, Size, Size
    for _, piece in ipairs(pieces_of(job, value, axis)) do
        if piece.old ~= piece.new then
            middle = size.mul(middle, inner, piece.new)
            inner = 1
        elseif middle == 1 then
            outer = size.mul(outer, piece.new)
        else
            inner = size.mul(inner, piece.new)
        end
    end
    return { outer = outer, old = job:old(middle), inner = inner }, middle
end

---A table that a Slice cut to the old length, or that is read at positions which count, can give more.
local function read_further(job, node, value, run, length)
    local b = job.b
    local slice = graph.made_by(value, "Slice")
    local gather = graph.made_by(value, "Gather")
    if run.outer ~= 1 or run.inner ~= 1 then return nil end
    if slice and slice.inputs[3] and slice.inputs[3].dtype == "int64" then
        local axes = slice.inputs[4] and slice.inputs[4].elements or { 0 }
        local starts, ends = slice.inputs[2].elements, slice.inputs[3].elements
        local is_front = lists.same(starts, { 0 }) and lists.same(ends, { run.old })
        if not is_front or axes[1] % value.rank + 1 ~= run.axis then return nil end
        return (b.Slice(slice.inputs[1], slice.inputs[2], job:vector(node, { length }), table.unpack(slice.inputs, 4)))
    end
    local indices = gather and gather.attrs.axis == 0 and gather.inputs[2]
    if not gather or not indices or (indices.rank or 0) < run.axis then return nil end
    local longer = read_further(job, node, indices, run, length) or constants.continued(job, node, indices, run, length)
    return longer and b.Gather(gather.inputs[1], longer)
end

function Lengths:fit(node, port, axis, leader, along, exact)
    local value, freed, old = node.inputs[port], self:freed(leader)
    if not freed[along] or not value or not value.shape or value.shape[axis] ~= old[along] then return end
    if old[along] == 1 and not exact then return end
    local run, length = run_of(self, leader, along)
    run.axis = axis
    local fitted = math.type(run.old) and read_further(self, node, value, run, length)
    local entry = math.type(run.old) and not fitted and constants.without_repeats(self, node, value, run)
    if entry then
        local is_broadcast = entry.shape[axis] == 1 and not exact
        fitted = is_broadcast and entry or constants.repeated(self, node, entry, run, length, 1)
    end
    fitted = fitted or math.type(run.old) and constants.continued(self, node, value, run, length)
    if not fitted then
        self:refuse(node, 'needs a size of %s, to go with "%s", which is %s', old[along], value.name,
            self.before:value(value) and self.before:value(value).type or "fixed")
    end
    self:set_input(node, port, fitted --[[@as Value]])
end

function Lengths:align(node, how)
    how = how or {}
    local ports = how.ports or lists.range(1, #node.inputs + 1)
    for _, leading in ipairs(ports) do
        local leader = node.inputs[leading]
        local freed, _, new = self:freed(leader)
        for along = 1, #new do
            for _, port in ipairs(freed[along] and not (how.apart or {})[#new - along] and ports or {}) do
                local rank = node.inputs[port] and node.inputs[port].rank
                if rank then self:fit(node, port, along - #new + rank, leader, along, how.exact) end
            end
        end
    end
end

local function sizes_of(groups)
    local shape = {}
    for axis, pieces in ipairs(groups) do
        shape[axis] = 1
        for _, piece in ipairs(pieces) do shape[axis] = size.mul(shape[axis], piece.new) end
    end
    return shape
end

local function has_unclear_split(groups)
    for _, pieces in ipairs(groups) do
        for _, piece in ipairs(pieces) do
            if piece.beside and not size.at_most(size.mul(piece.beside, CLEAR_SPLIT), piece.old) then return true end
            piece.beside = nil
        end
    end
    return false
end

function Lengths:view(node)
    local value, output = node.inputs[1], node.outputs[1]
    local freed, old, new = self:freed(value)
    local old_to, from = self:was(output), {}
    if not next(freed) or not old_to then return end
    for axis = 1, #new do from[axis] = pieces_of(self, value, axis) end
    local groups = regroup.axes(from, old_to)
    local to = groups and sizes_of(groups)
    local agrees = size.same_shape(to, output.shape)
    local target = node.op == "Reshape" and node.inputs[2]
    local keeps_count = size.equal(size.product(new), size.product(output.shape or { "?" }))
    local is_spelled = target and (not target.elements or self:is_computed(target))
    local follows_by_itself = is_spelled and (keeps_count or not groups) or not target and keeps_count
    if follows_by_itself and not agrees then return end
    if not groups or has_unclear_split(groups) and not agrees then
        self:refuse(node, "turns %s into %s, which does not tell where another size would go",
            "[" .. table.concat(old, ",") .. "]", tostring(old_to))
    end
    if not agrees then self:become_reshape(node, value, to --[[@as Size[] ]]) end
    self.pieces[output.id] = groups
end

---The size of what a value is soon joined with, such as the skip connection of a U-Net.
---@param value Value Yet to be mended.
---@param axis integer
---@return Size?
function Lengths:partner(value, axis)
    local old = self:was(value) or {}
    local queue = { value }
    for at = 1, LOOKAHEAD do
        for _, user in ipairs(queue[at] and queue[at].users or {}) do
            for _, other in ipairs(user.inputs) do
                local freed, its_old, its_new = self:freed(other and self.reached[other.id] and other)
                if freed[axis] and #its_old == #old and its_old[axis] == old[axis] then return its_new[axis] end
            end
            local next_shape = user.outputs[1] and self:was(user.outputs[1]) or {}
            if #next_shape == #old and next_shape[axis] == old[axis] then table.insert(queue, user.outputs[1]) end
        end
    end
end

---@param value Value
---@param axis integer
---@return boolean feeds Whether an output keeps the size that the value has on that axis.
function Lengths:feeds_output(value, axis)
    local old = self:was(value) or {}
    return lists.filter(self.before.outputs, function(output)
        return output.rank == #old and output.shape[axis] == old[axis]
    end)[1] ~= nil
end

---Notes that a node adds up elements along these axes, so that a factor after it can be told for their count.
---@param node Node
---@param axes integer[]
---@param is_mean boolean It divides by the count itself.
function Lengths:note_sum(node, axes, is_mean)
    local shape, count = node.inputs[1].shape or {}, 1 ---@type Size[], Size
    for _, axis in ipairs(axes) do count = size.mul(count, shape[axis] or "?") end
    if not self:is_freed(count) or not math.type(self:old(count)) then return end
    self.sums[node.outputs[1].id] = { count = count, is_mean = is_mean }
end

---@alias SizePowers {[1]: number, [2]: number} The powers of a size and of that less 1, whose product is a number.

---@type SizePowers[] Counts, their reciprocals and roots, and Bessel's correction of a variance.
local FORMULAS = {
    { 1, 0 }, { 0, 1 }, { -1, 0 }, { 0, -1 }, { 0.5, 0 }, { -0.5, 0 }, { 1, -1 }, { -1, 1 }, { 0.5, -0.5 },
}

---@return SizePowers?
local function formula_for(number, dtype, length, scales)
    local traits = assert(tensor.dtype(dtype))
    local tolerance = traits.kind == "float" and 2.0 ^ (2 - math.min(traits.precision, 24)) or 0
    for _, formula in ipairs(FORMULAS) do
        local wanted = length ^ formula[1] * (length - 1) ^ formula[2]
        local fits = math.abs(number - wanted) <= tolerance * wanted and wanted < math.huge
        if fits and number ~= 1 and (scales or formula[1] + formula[2] == 1) then return formula end
    end
end

---@return number[]
local function few_numbers(job, value)
    local shape = value and not job.reached[value.id] and value.shape
    local is_few = shape and views.all_numbers(shape) and size.product(shape) <= MOST_ELEMENTS
    local known = is_few and (graph.is_float(value) or graph.is_integer(value)) and job.b:fold(value)
    return known and known:list() or {}
end

local function build_formula(job, node, formula, count, like)
    local b, product = job.b, nil
    for index, power in ipairs(formula) do
        local factor = power ~= 0 and b.Cast(job:scalar(node, size.sub(count, index - 1)), { to = like.dtype })
        if math.abs(power) == 0.5 then factor = b.Sqrt(factor) end
        if power < 0 then factor = b.Reciprocal(factor) end
        product = product and factor and b.Mul(product, factor) or product or factor
    end
    return job:reshape(node, product, like.shape)
end

---A divisor such as channels * height * width holds the count of terms among other sizes.
local function refuse_multiple(job, node, count, factor)
    for _, number in ipairs(few_numbers(job, factor)) do
        local times = math.max(number, 1 / number) / count
        if 1 <= times + 0.5 and math.abs(times - math.floor(times + 0.5)) < MULTIPLE_TOLERANCE then
            job:refuse(node, "scales a sum of %d terms by %.6g, which may come from their count", count, number)
        end
    end
end

---Mends the factor of a sum or a mean. One of a sum that is no known formula may still hold the count.
---@param node Node It multiplies or divides its two inputs.
function Lengths:rescale(node)
    for port = 1, 2 do
        local sum, factor = self.sums[node.inputs[3 - port].id], node.inputs[port] --[[@as Value]]
        local count = self.products[node.inputs[3 - port].id]
        if count then refuse_multiple(self, node, count, factor) end
        local numbers = sum and few_numbers(self, factor) or {}
        local old = sum and self:old(sum.count)
        local formula = #numbers == 1 and formula_for(numbers[1], factor.dtype, old, true)
        if formula and (not sum.is_mean or old >= LEAST_TELLING) then
            self:assume(node, "has %.6g from the count of %d terms in a sum", numbers[1], old)
            self.sums[node.outputs[1].id] = { count = sum.count, is_mean = true }
            return self:set_input(node, port, build_formula(self, node, formula, sum.count, factor))
        elseif formula or numbers[1] and not sum.is_mean then
            self:refuse(node, "scales a sum of %d terms by %.6g, which may come from their count", old, numbers[1])
        end
    end
    self:refuse_old_sizes(node, true)
end

---The sizes that stay, in what a node reads and in what that was made from; such as a head's, for a scale of attention.
local function fixed_sizes_near(job, node)
    local found = {}
    for _, input in ipairs(node.inputs) do
        local producer = input and job.reached[input.id] and input.producer
        for _, value in ipairs(lists.joined({ input }, producer and producer.inputs or {})) do
            for _, length in ipairs(value and value.shape or {}) do found[#found + 1] = math.type(length) and length end
        end
    end
    return lists.filter(found, function(length) return length end)
end

local function is_root_of_fixed_size(job, node, number, dtype)
    for _, length in ipairs(fixed_sizes_near(job, node)) do
        local formula = formula_for(number, dtype, length, true)
        if formula and math.abs(formula[1]) == 0.5 then return true end
    end
    return false
end

local function telling_sizes(job, node)
    local olds = {}
    for _, old in pairs(job.numbers) do olds[#olds + 1] = old end
    for _, input in ipairs(node.inputs) do
        local freed, old = job:freed(input)
        local area = 1 ---@type Size
        for axis in pairs(freed) do area = size.mul(area, old[axis]) end
        olds[#olds + 1] = math.type(area) and area > 2 * LEAST_TELLING and area or nil
    end
    table.sort(olds)
    return lists.filter(olds, function(old) return old >= LEAST_TELLING end)
end

---Refuses a node that has a constant which may have been worked out from an old size.
---@param node Node
---@param scales? boolean Also look for its reciprocal and its root.
function Lengths:refuse_old_sizes(node, scales)
    if not lists.filter(surgery.reads(node), function(value) return self.reached[value.id] end)[1] then return end
    for _, input in ipairs(node.inputs) do
        ---@cast input Value
        for _, number in ipairs(few_numbers(self, input)) do
            for _, old in ipairs(telling_sizes(self, node)) do
                if formula_for(number, input.dtype, old, scales)
                    and not (scales and is_root_of_fixed_size(self, node, number, input.dtype)) then
                    self:refuse(node, "has the constant %.6g, which may come from the size of %d", number, old)
                end
            end
        end
    end
end

local function inherit(job, node, output)
    local freed, old, new = job:freed(output)
    local pieces = {}
    for axis in pairs(freed) do
        local seen = job.seen[old[axis]] or {}
        job.seen[old[axis]] = lists.position(seen, new[axis]) and seen or lists.joined(seen, { new[axis] })
        for _, input in ipairs(node.inputs) do
            local noted = input and job.pieces[input.id]
            local same = noted and lists.position(input.shape or {}, new[axis])
            pieces[axis] = pieces[axis] or same and noted[same + 1] or nil
        end
    end
    job.pieces[output.id] = job.pieces[output.id] or next(pieces) and pieces or nil
end

function Lengths:follow(node)
    local is_reached = lists.filter(surgery.reads(node), function(value) return self.reached[value.id] end)[1]
    local first = node.inputs[1]
    local passes_on = first and (views.source(node.outputs[1]) or #node.inputs == 1 and node.traits.elementwise)
    for _, output in ipairs(node.outputs) do
        if output then
            inherit(self, node, output)
            self.reached[output.id] = (is_reached or self:is_computed(output)) and true or nil
            self.sums[output.id] = self.sums[output.id] or passes_on and self.sums[first.id] or nil
            self.products[output.id] = self.products[output.id] or passes_on and self.products[first.id] or nil
            local is_foldable = node.traits.shape_only and views.all_numbers(self:was(first))
            self.reads_size = self.reads_size or is_foldable and self:is_computed(output)
        end
    end
end

return Lengths
