-- Sequences whose tensors are known.

local graph = require "govsh.graph.queries"
local parts = require "govsh.graph.parts"
local views = require "govsh.rules.shapes.views"

local MOST_EDITS = 64

---@param position? Value|false
---@param count integer
---@param last integer The last place that is allowed, from 1.
---@return integer? place From 1, and `last` if there is no position. Absent unless it is known and in range.
local function place_of(position, count, last)
    if not position then return last > 0 and last or nil end
    local index = graph.scalar(position)
    local place = index and (index < 0 and index + count + 1 or index + 1)
    return place and place >= 1 and place <= last and place or nil
end

---@param sequence Value
---@param depth integer
---@return Value[]? tensors
local function items_of(sequence, depth)
    local node = depth < MOST_EDITS and views.producer(sequence)
    if not node then return nil end
    if node.op == "SequenceEmpty" or node.op == "SequenceConstruct" then return node.inputs end
    local inserts = node.op == "SequenceInsert"
    local items = (inserts or node.op == "SequenceErase") and items_of(node.inputs[1] --[[@as Value]], depth + 1)
    local place = items and place_of(node.inputs[inserts and 3 or 2], #items, inserts and #items + 1 or #items)
    if not items or not place then return nil end
    if inserts then table.insert(items, place, node.inputs[2]) else table.remove(items, place) end
    return items
end

---@param m Match
local function known_item(m)
    local items = items_of(m.sequence, 0)
    local place = items and place_of(m.position, #items, #items)
    if not items or not place then return nil, "it is not known which tensor stands there" end
    return { items[place] }
end

---@param m Match
---@param b Builder
local function part_of_split(m, b)
    local position, attrs = graph.scalar(m.position), m.parts.producer.attrs
    if not position then return nil, "the position is not known" end
    if not m.lengths then return b.Gather(m.x, attrs.keepdims == 0 and position or { position }, { axis = m.axis }) end
    local lengths = m.lengths.const:list()
    if m.lengths.rank == 0 then
        local total = graph.length(m.x, m.axis)
        position = position >= 0 and position or total and position + (total - 1) // lengths[1] + 1
        return position and parts.take(b, m.x, m.axis, position * lengths[1], lengths[1])
    end
    local place, first = place_of(m.position, #lengths, #lengths), 0
    for index = 1, (place or 0) - 1 do first = first + lengths[index] end
    return place and parts.take(b, m.x, m.axis, first, lengths[place])
end

---@type Rule[]
return {
    {
        name = "concat_known_sequence", stage = "clean",
        help = "Joins the tensors of a sequence directly, where it is known which they are.",
        from = "ConcatFromSequence<axis=axis>(sequence)",
        to = function(m, b)
            local items = items_of(m.sequence, 0)
            if items and items[1] then return b.Concat(items, { axis = m.axis }) end
        end,
    },
    {
        name = "known_sequence_item", stage = "clean",
        help = "Takes a tensor itself, in place of looking it up in a sequence that was built from it.",
        from = "SequenceAt(sequence, position)", to = known_item,
    },
    {
        name = "known_sequence_length", stage = "clean", help = "Counts the tensors of a sequence that was built here.",
        from = "SequenceLength(sequence)",
        to = function(m, b)
            local items = items_of(m.sequence, 0)
            return items and b:const(#items, "int64")
        end,
    },
    {
        name = "split_sequence_item", stage = "clean",
        help = "Cuts one part out of a tensor, in place of looking it up in the sequence of all parts.",
        from = "parts = SplitToSequence<axis=axis, keepdims=_>(x, lengths?); SequenceAt(parts, position)",
        where = function(m) return not m.lengths or m.lengths.is_constant, "the parts' lengths are not known" end,
        to = part_of_split,
    },
}
