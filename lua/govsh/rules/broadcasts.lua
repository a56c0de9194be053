-- Tensors that are repeated up to a shape which broadcasting would give them anyway.

local contents = require "govsh.rules.shapes.contents"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local narrow = require "govsh.rules.shapes.narrow"
local ops = require "govsh.core.ops"
local size = require "govsh.core.size"

local function uniform_element(value)
    local scalar = value and contents.uniform(value)
    if scalar then return scalar:item() end
end

---`kept` in place of the result: as it is if it has the result's shape, and otherwise if broadcasting makes up for it.
local function stand_in(m, b, kept)
    if size.same_shape(kept.shape, m.outputs[1].shape) then return kept end
    return narrow.replace(m.outputs[1], kept.shape, function() return kept end, b)
end

local function uniform_as_scalar(m, b)
    local value = m.outputs[1]
    local scalar = contents.uniform(value)
    if not scalar then return nil, "its elements are not known to be all the same" end
    return narrow.replace(value, {}, function() return b:const(scalar) end, b)
end

local function drop_zero_state(draft, node, port)
    local state = node.exists and node.inputs[port]
    if uniform_element(state) == 0 then
        draft:set_input(node, port, false)
        draft:prune(state)
    end
end

local function drop_zero_states(draft)
    for _, op in ipairs(format.keys(draft:op_counts())) do
        for port, input in ipairs((ops.describe(op, nil, true) or { inputs = {} }).inputs) do
            local may_go = input.role == "state" and input.arity == "optional"
            for _, node in ipairs(may_go and draft:nodes_of(op) or {}) do drop_zero_state(draft, node, port) end
        end
    end
end

---Zeros take the prefix's place, and the addend takes the prefix.
local function prefix_as_pad(m, b)
    local shape, own, rank = m.x.shape, m.e.shape, m.x.rank
    local axis = rank and m.axis % rank + 1
    if not shape or not own or not math.type(own[axis]) or not math.type(shape[axis]) then return nil end
    local small = {}
    local pads = lists.repeated(2 * rank, 0)
    local rest = lists.repeated(2 * rank, 0)
    for index = 1, rank do
        small[index] = index == axis and own[axis] or 1
    end
    pads[axis] = own[axis]
    rest[rank + axis] = shape[axis]
    local spans = m.w.shape[m.w.rank - rank + axis] == own[axis] + shape[axis]
    if not graph.is_float(m.x) or not graph.may_change(m.w) or not spans or m.prefix.const.count > m.w.const.count then
        return nil, "the addend would grow"
    end
    return b.Pad(m.x, { pads = pads }) + (m.w + b.Pad(b.Expand(m.prefix, small), { pads = rest }))
end

---@type (Rule|Pass)[]
return {
    {
        name = "constant_prefix_as_pad",
        help = "Folds a constant that is put in front of each sample, such as a class token, into the addend after it.",
        stage = "finish",
        exclusive = true,
        from = "e = Expand(prefix:const, shape); Add(Concat<axis=axis>(e, x), w:const)",
        to = prefix_as_pad,
    },
    {
        name = "needless_expand",
        help = "Drops an Expand whose result only reaches operators that broadcast it to the same shape.",
        stage = "clean",
        from = "Expand(x, shape)",
        to = function(m, b) return stand_in(m, b, m.x) end,
    },
    {
        name = "uniform_as_scalar",
        help = "Puts a scalar for a tensor of one repeated element, where it only reaches operators that broadcast.",
        stage = "clean",
        from = "(ConstantOfShape|Less|LessOrEqual|Greater|GreaterOrEqual|Equal|Reshape|Slice|Unsqueeze)<_...>(xs...)",
        to = uniform_as_scalar,
    },
    {
        name = "neutral_condition",
        help = "Drops an And with what is true everywhere, and an Or with what is false everywhere.",
        stage = "clean",
        from = "(And|Or)(x, y)",
        to = function(m, b)
            local neutral = m.root.op == "And"
            local kept = uniform_element(m.x) == neutral and m.y or uniform_element(m.y) == neutral and m.x
            if kept then return stand_in(m, b, kept) end
        end,
    },
    {
        name = "decided_where",
        help = "Drops a Where whose condition is the same everywhere.",
        stage = "clean",
        from = "Where(condition, x, y)",
        to = function(m, b)
            local holds = uniform_element(m.condition)
            if holds ~= nil then return stand_in(m, b, holds and m.x or m.y) end
        end,
    },
    {
        name = "zero_initial_state",
        help = "Leaves out the initial state of a recurrent layer if it is all 0, which is its default.",
        stage = "clean",
        run = drop_zero_states,
    },
}
