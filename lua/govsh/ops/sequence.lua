-- Sequences of tensors.

local lists = require "govsh.base.lists"
local tensor = require "govsh.core.tensor"

---@return integer? place From 1.
local function place_in(p, sequence, position)
    local place = position and p.known(position):item(1)
    return place and (place < 0 and place + #sequence or place) + 1 or nil
end

local function item_at(p, sequence, position) return sequence[place_in(p, sequence, position)] end

local function insert(p, sequence, item, position)
    local longer = lists.copy(sequence)
    table.insert(longer, place_in(p, sequence, position) or #sequence + 1, item)
    return longer
end

local function erase(p, sequence, position)
    local shorter = lists.copy(sequence)
    table.remove(shorter, place_in(p, sequence, position) or #sequence)
    return shorter
end

local function concat(p, sequence)
    if p.attrs.new_axis == 0 then return p.concat(sequence, p.attrs.axis) end
    local axis, slabs = p.attrs.axis % #p.result.shape, {}
    for place, item in ipairs(sequence) do
        local shape = lists.copy(item.shape)
        table.insert(shape, axis + 1, 1)
        slabs[place] = p.reshape(item, shape)
    end
    return p.concat(slabs, axis)
end

---The interpreter's parts give the lengths.
local function split(p, x, lengths)
    local axis, first, parts = p.attrs.axis % #x.shape, 0, {}
    if lengths then p.known(lengths) end
    for place, part in ipairs(p.result) do
        local length = #part.shape == #x.shape and part.shape[axis + 1] or 1
        parts[place] = p.reshape(p.slice(x, axis, first, length), part.shape)
        first = first + length
    end
    return parts
end

---@type table<string, OperatorEntry>
return {
    SequenceEmpty = { sequence_meaning = function() return {} end },
    SequenceConstruct = { sequence_meaning = function(_, ...) return { ... } end },
    SequenceInsert = { sequence_meaning = insert },
    SequenceErase = { sequence_meaning = erase },
    SequenceAt = { sequence_meaning = item_at },
    SequenceLength = { sequence_meaning = function(p, sequence) return p.constant(tensor.new(#sequence, "int64")) end },
    ConcatFromSequence = { sequence_meaning = concat },
    SplitToSequence = { sequence_meaning = split },
}
