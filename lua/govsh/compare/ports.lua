-- How the inputs and outputs of two models correspond, and how their interfaces differ.

local infer = require "govsh.core.infer"
local inputs = require "govsh.compare.inputs"
local tensor = require "govsh.core.tensor"

local ports = {}

---@class govsh.Relation What a step may change of the interface. The ports are followed by id, or else by name.
---@field names? boolean Inputs and outputs were renamed.
---@field sizes? boolean The sizes of inputs were pinned, freed or renamed.
---@field ports? boolean Ports came or went: cuts, joins, inputs made constant and back.
---@field types? boolean The element types of ports changed.
---@field approximate? boolean Any finite error is accepted, and reported.

---@class govsh.Plan: govsh.CheckRequest
---@field differences string[] What the relation does not allow.
---@field lost Value[] Ports that the relation allows, but that the other model has nothing to compare with.

---@class govsh.PortMatcher
---@field before Model
---@field after Model
---@field relation govsh.Relation
---@field by_id boolean
---@field plan govsh.Plan

---@param matcher govsh.PortMatcher
---@param text string
local function differ(matcher, text, ...)
    table.insert(matcher.plan.differences, text:format(...))
end

---A stale shape is no part of the interface.
---@param value Value
---@return Type
local function type_of(value)
    local declared, inferred = value.declared, value.type
    local is_stale = declared and declared.dtype == inferred.dtype and infer.contradict(declared, inferred)
    return not is_stale and declared or inferred
end

---@param matcher govsh.PortMatcher
---@param olds Value[]
---@param news Value[]
---@return govsh.PortPair[] pairs Those of `news` in order, and then those that only `olds` has.
local function pair_lists(matcher, olds, news)
    local by_id = {}
    local by_name = {}
    local taken = {}
    local pairs_ = {}
    for index, old in ipairs(olds) do
        by_id[old.id] = index
        by_name[old.name] = index
    end
    local renamed = matcher.by_id and (matcher.relation.names or matcher.relation.ports)
    for index, new in ipairs(news) do
        local place = renamed and not matcher.relation.types and by_id[new.id] or by_name[new.name]
        place = place or renamed and by_id[new.id]
        -- After a join, a port's name may have passed to a new value while the old one lives on inside.
        local lives_on = place and renamed and olds[place].id ~= new.id and matcher.after:value(olds[place].id)
        if lives_on and matcher.relation.ports and not matcher.relation.types then place = nil end
        pairs_[index] = { before = olds[place], after = new }
        if place then taken[olds[place].id] = true end
    end
    for _, old in ipairs(olds) do
        if not taken[old.id] then pairs_[#pairs_ + 1] = { before = old } end
    end
    return pairs_
end

---@param matcher govsh.PortMatcher
---@param what "input"|"output"
---@param olds Value[]
---@param paired govsh.PortPair[]
local function compare_lists(matcher, what, olds, paired)
    if matcher.relation.ports then return end
    local complete, in_order = true, true
    for index, pair in ipairs(paired) do
        local only = not pair.before and pair.after or not pair.after and pair.before
        if only then differ(matcher, 'only the %s model has the %s "%s"', pair.after and "second" or "first", what,
            only.name) end
        complete = complete and not only
        in_order = in_order and pair.before == olds[index]
    end
    if complete and not in_order then differ(matcher, "the %ss are in another order", what) end
end

---@param a Type
---@param b Type
---@return boolean
local function same_fixed_sizes(a, b)
    if not a.shape or not b.shape then return a.shape == b.shape end
    for axis, size in ipairs(a.shape) do
        local fixed = math.type(size) and size >= 0
        local other = math.type(b.shape[axis]) and b.shape[axis] >= 0
        if (fixed or other) and size ~= b.shape[axis] then return false end
    end
    return true
end

---@param matcher govsh.PortMatcher
---@param what "input"|"output"
---@param pair govsh.PortPair
local function compare_types(matcher, what, pair)
    local relation = matcher.relation
    local old = type_of(pair.before)
    local new = type_of(pair.after)
    local seen = relation.types and { kind = new.kind, dtype = old.dtype, shape = new.shape } or new
    -- An exporter may have declared the size that an output had in its sample. The results are compared in any case.
    if what == "output" and relation.sizes then seen = { kind = seen.kind, dtype = seen.dtype,
        element = seen.element } end
    local narrowed = what == "input" and not relation.sizes and not same_fixed_sizes(old, new)
    if narrowed or infer.contradict(old, seen) then
        differ(matcher, 'the %s "%s" is %s in the first model and %s in the second', what, pair.after.name, old, new)
    end
    if what == "input" and not relation.ports and not pair.before.weight ~= not pair.after.weight then
        differ(matcher, 'only the %s model has a default for the input "%s"', pair.after.weight and "second" or "first",
            pair.after.name)
    end
end

---What both models accept: a size that either fixes is fixed, and the narrower element type holds.
---@param pair govsh.PortPair
---@return Type
local function common_type(pair)
    local old, new = pair.before.type, pair.after.type
    if not new.shape then return old.shape and old or new end
    for axis, size in ipairs(old.shape or {}) do
        if math.type(size) and new.shape[axis] then new.shape[axis] = size end
    end
    local old_traits = old.dtype and tensor.dtype(old.dtype)
    local new_traits = new.dtype and tensor.dtype(new.dtype)
    if not new_traits or (old_traits and old_traits.bits < new_traits.bits) then new.dtype = old.dtype end
    return new
end

---An input that only one model has is an inner value or a constant of the other, or else it has nothing to match.
---@param matcher govsh.PortMatcher
---@param pair govsh.PortPair
local function follow_input(matcher, pair)
    local side = pair.after and "after" or "before"
    local other_side = pair.after and "before" or "after"
    local own = pair[side]
    local other = matcher[other_side]:value(matcher.by_id and own.id or own.name) or matcher[other_side]:value(own.name)
    if other and other.is_constant then
        pair.data = other.const
    elseif other and other.graph.role == "main" then
        pair[other_side] = other
    else
        table.insert(matcher.plan.lost, own)
    end
end

---@param matcher govsh.PortMatcher
local function plan_inputs(matcher)
    local olds = inputs.of(matcher.before)
    local paired = pair_lists(matcher, olds, inputs.of(matcher.after))
    compare_lists(matcher, "input", olds, paired)
    for _, pair in ipairs(paired) do
        if pair.before and pair.after then
            compare_types(matcher, "input", pair)
        elseif matcher.relation.ports then
            follow_input(matcher, pair)
        end
        if pair.before and pair.after and pair.before.type ~= pair.after.type then pair.type = common_type(pair) end
    end
    matcher.plan.inputs = paired
end

---@param matcher govsh.PortMatcher
local function plan_outputs(matcher)
    local olds, seen = matcher.before.outputs, {}
    local paired = pair_lists(matcher, olds, matcher.after.outputs)
    compare_lists(matcher, "output", olds, paired)
    for _, pair in ipairs(paired) do
        if pair.before and pair.after then
            compare_types(matcher, "output", pair)
        elseif matcher.relation.ports and matcher.by_id then
            pair.before = pair.before or matcher.before:value(pair.after.id)
            pair.after = pair.after or matcher.after:value(pair.before.id)
            if not pair.before then table.insert(matcher.plan.lost, pair.after) end
        end
        if pair.before and pair.after and not seen[pair.after.id] then
            seen[pair.after.id] = true
            table.insert(matcher.plan.outputs, pair)
        end
    end
end

---@param before Model
---@param after Model
---@param relation? govsh.Relation
---@return govsh.Plan
function ports.plan(before, after, relation)
    relation = relation or {}
    local plan = { inputs = {}, outputs = {}, differences = {}, lost = {}, converted = relation.types }
    local matcher = { before = before, after = after, relation = relation, by_id = before:related(after), plan = plan }
    plan_inputs(matcher)
    plan_outputs(matcher)
    return plan
end

return ports
