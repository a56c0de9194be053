-- Reductions, and operators that are made of them, along any axes. A lane is the positions that differ only there.

local P = require "govsh.tools.prove.polynomial"
local Prover = require "govsh.tools.prove.prover"
local Shapes = require "govsh.tools.prove.abstract.shapes"
local elementwise = require "govsh.tools.prove.abstract.elementwise"
local entries = require "govsh.ops"
local handles = require "govsh.tools.prove.abstract.handles"
local machine = require "govsh.tools.prove.abstract.machine"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local path = require "govsh.tools.prove.abstract.path"
local scalar = require "govsh.tools.prove.scalar"
local sums = require "govsh.tools.prove.abstract.sums"
local tensor = require "govsh.core.tensor"

local lanes = {}

local refuse = operations.refuse

---@class LaneFrame One shape, with one set of its axes.
---@field name string
---@field shape AnyShape
---@field axes string
---@field kept AnyShape With those axes at length 1.
---@field dropped AnyShape Without them.

---@param node AbstractNode
function lanes.takes(node) return entries.of(node.op).along end

---- Axes ----

---@return string? key The same for two lists only if they name the same axes of the shape.
local function key_of(meanings, axes, shape)
    local function fits(value) return not value or meanings.facts:same(meanings:shape(value), shape) end
    if numbers.is_integers(axes) then
        if not fits(axes.of) then return nil end
        if axes.same_axes then return key_of(meanings, axes.same_axes, shape) end
        return axes.from and "from " .. numbers.key(axes.from) or numbers.key(axes)
    end
    if type(axes) ~= "table" or getmetatable(axes) then return nil end
    local written = {}
    for place = 1, operations.length(axes) do
        local axis, counted = handles.axis(axes[place])
        if not fits(counted) then return nil end
        written[place] = axis
    end
    return numbers.key(written)
end

local function are_same(meanings, a, b, shape)
    for _, pair in ipairs(a ~= b and path.facts.lists or {}) do
        local first, second = key_of(meanings, pair[1], shape), key_of(meanings, pair[2], shape)
        if first == a and second == b or first == b and second == a then return true end
    end
    return a == b
end

local function is_set(flag) return flag ~= nil and not operations.equal(flag, 0) end

---@return string? key Absent if the node works on each element alone.
local function axes_of(meanings, node, shape)
    local x, entry, axes = node.operands[1], entries.of(node.op), node.operands[2] or node.attrs.axes
    if node.attrs.axis then
        axes = entry.lanes and machine.call(entry.lanes, node.attrs.axis, handles.true_rank(x), meanings.match.opset)
            or { node.attrs.axis }
    elseif handles.is_value(axes) then
        axes = axes.axes or refuse "axes that are computed"
    end
    -- A run is not empty if it is the left side's, whose axis exists.
    if axes and (axes.from or not operations.equal(operations.length(axes), 0)) then
        return key_of(meanings, axes, shape) or refuse "axes that are not known"
    end
    return not is_set(node.attrs.noop_with_empty_axes) and "all" or nil
end

---A new node's axes are known to exist if the left side has them.
---@return LaneFrame?
local function frame_of(meanings, node)
    local shape = meanings:shape(node.operands[1])
    local axes = axes_of(meanings, node, shape)
    if not axes then return nil end
    for _, frame in ipairs(meanings.frames) do
        if frame.axes and meanings.facts:same(frame.shape, shape) and are_same(meanings, frame.axes, axes, shape) then
            return frame
        end
    end
    if node.output.is_built and axes ~= "all" then operations.doubt "a new node's axes exist" end
    local frame = { name = path.fresh_name(), shape = shape, axes = axes, kept = Shapes.any(), dropped = Shapes.any() }
    meanings.facts:assume(frame.kept, shape)
    table.insert(meanings.frames, frame)
    return frame
end

local function drops_axes(node) return node.attrs.keepdims ~= nil and not is_set(node.attrs.keepdims) end

---@param meanings Meanings
---@param node AbstractNode
function lanes.shape(meanings, node)
    local frame = frame_of(meanings, node)
    node.frame = frame
    if not frame or node.attrs.keepdims == nil then return meanings:shape(node.operands[1]) end
    return drops_axes(node) and frame.dropped or frame.kept
end

---- Elements ----

---@class Reduction
---@field name string Of the positions of its result.
---@field frame? LaneFrame If its result lines up with its operand.
---@field is_filled boolean No lane is empty, or else the rule's result is.

---@param reduction Reduction
---@param x Scalar
local function with_needs(reduction, term, x)
    local needs = {}
    sums.add_needs(needs, x, reduction.name, function(need)
        return reduction.is_filled and sums.is_level(need, reduction.frame)
    end)
    return scalar.new(term, next(needs) and needs or nil)
end

---@param reduction Reduction
---@param varying Polynomial
local function total_of(reduction, varying)
    local sign = P.sign(varying)
    local total = sums.symbol(("sum %s %d"):format(reduction.name, varying.id), { frame = reduction.frame,
        is_whole = P.is_whole(varying), sign = sign and (reduction.is_filled and sign or "nonnegative") })
    if sign and reduction.is_filled and reduction.frame then
        -- The position in question is one of those that are summed.
        table.insert(path.facts.truths, 1 - scalar.less(scalar.new(total), scalar.new(varying)))
    end
    return total
end

local function sum(reduction, x)
    local parts = {}
    for place, product in ipairs(sums.parted(x.term, reduction.frame)) do
        parts[place] = P.mul(product.level, total_of(reduction, product.varying))
    end
    return with_needs(reduction, P.sum(parts), x)
end

---An empty lane has no mean and no largest element among the real numbers.
local function filled(reduction) return reduction.is_filled and reduction or operations.doubt "no lane is empty" end

local function largest(reduction, x)
    local name = ("max %s %d"):format(filled(reduction).name, P.intern(x.term).id)
    return with_needs(reduction, sums.symbol(name, { frame = reduction.frame, is_whole = P.is_whole(x.term) }), x)
end

local COMBINATIONS = {
    [Prover.sum] = sum,
    [Prover.max] = largest,
    [Prover.min] = function(reduction, x) return -largest(reduction, -x) end,
    [Prover.average] = function(reduction, x) return sum(reduction, x) / sum(filled(reduction), scalar.of(1)) end,
}

---@param meanings Meanings
---@param node AbstractNode
function lanes.element(meanings, node)
    local frame, entry, x = node.frame, entries.of(node.op), meanings:element(node.operands[1])
    local is_dropped = drops_axes(node)
    local reduction = frame and {
        name = frame.name .. (is_dropped and " dropped" or " kept"), frame = not is_dropped and frame or nil,
        is_filled = meanings.facts:covers(meanings:shape(meanings.match.result), frame.shape),
    }
    local function reduce(operand, _, combine)
        local combined = COMBINATIONS[combine] or refuse("the operator " .. node.op)
        return reduction and elementwise.array(combined(reduction, operand[1])) or operand
    end
    if entry.is_linear and assert(tensor.dtype(node.output.dtype)).kind ~= "float" then
        x = scalar.new(sums.unwrapped(x.term, node.output.dtype), x.needs)
    end
    return entry.along(elementwise.prover(node, { reduce = reduce }), elementwise.array(x), {})[1]
end

return lanes
