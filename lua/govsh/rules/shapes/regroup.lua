-- Where a size that has become symbolic goes when a view regroups the axes. The old shapes only say where its old
-- number went, so within an axis it is taken to vary slowest, unless an earlier view put it elsewhere.

local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local regroup = {}

---@class Piece A factor of an axis, as it was and as it is.
---@field old Size
---@field new Size

---The pieces of each size that a view has made by joining axes, outermost first.
---@alias Joined table<Size, Piece[]>

local function is_freed(piece)
    return piece.old ~= piece.new
end

local function pieces_of(old, new, joined)
    if old == new or size.equal(old, new) then return { { old = old, new = old } } end
    if joined[new] then return joined[new] end
    local terms = size.terms(new)
    local kept = terms and #terms == 1 and terms[1].coefficient
    if not kept or not size.exact_div(old, kept) then return { { old = old, new = new } } end
    return { { old = size.exact_div(old, kept), new = size.exact_div(new, kept) }, { old = kept, new = kept } }
end

---All pieces, the outermost last, without those that are and stay 1.
local function stack_of(old_from, new_from, joined)
    local stack = {}
    for axis = #old_from, 1, -1 do
        local pieces = pieces_of(old_from[axis], new_from[axis], joined)
        for index = #pieces, 1, -1 do
            if pieces[index].old ~= 1 or is_freed(pieces[index]) then stack[#stack + 1] = pieces[index] end
        end
    end
    return stack
end

---Takes from the stack what makes up an axis whose size was `wanted`.
local function take(stack, wanted, next_wanted)
    local taken = {}
    while #stack > 0 do
        local piece = stack[#stack]
        if wanted == 1 and (piece.old ~= 1 or next_wanted == 1) then
            if piece.old == 1 and #taken == 0 then taken[1] = table.remove(stack) end
            break
        end
        local rest = size.exact_div(piece.old, wanted)
        if size.exact_div(wanted, piece.old) then
            taken[#taken + 1], wanted = table.remove(stack), size.exact_div(wanted, piece.old)
        elseif rest then
            taken[#taken + 1] = { old = wanted, new = size.div(piece.new, rest) }
            stack[#stack], wanted = { old = rest, new = rest }, 1
        elseif not is_freed(piece) and stack[#stack - 1] and not is_freed(stack[#stack - 1]) then
            local both = size.mul(table.remove(stack).old, stack[#stack].old)
            stack[#stack] = { old = both, new = both }
        else
            return nil
        end
    end
    return wanted == 1 and taken or nil
end

---@return Piece[][]? groups The pieces of each axis of the result.
local function distribute(old_from, new_from, old_to, joined)
    local stack, groups = stack_of(old_from, new_from, joined), {}
    for axis, wanted in ipairs(old_to) do
        groups[axis] = take(stack, wanted, old_to[axis + 1])
        if not groups[axis] then return nil end
    end
    return #stack == 0 and groups or nil
end

local function buries_a_one(groups)
    for _, pieces in ipairs(groups) do
        for index = 2, #pieces do
            if pieces[index].old == 1 then return true end
        end
    end
    return false
end

local function moved(list, from, to)
    local copy = lists.copy(list)
    table.insert(copy, to, table.remove(copy, from))
    return copy
end

---A Transpose that moved an axis of size 1 may have been joined to the view. That shows where the axis would end up
---inside another, although the result has an axis of size 1 for it.
local function with_hidden_transpose(old_from, new_from, old_to, joined)
    local axes = {}
    for axis = 1, #old_from do
        axes[axis] = axis - 1
    end
    for from = 1, #old_from do
        for to = 1, old_from[from] == 1 and new_from[from] ~= 1 and #old_from or 0 do
            local groups = distribute(moved(old_from, from, to), moved(new_from, from, to), old_to, joined)
            for _, pieces in ipairs(groups or {}) do
                if #pieces == 1 and pieces[1].new == new_from[from] then return groups, moved(axes, from, to) end
            end
        end
    end
end

---@param old_from Size[]
---@param new_from Size[]
---@param old_to Size[]
---@param joined Joined Gets the axes that this view joins.
---@return Size[]? new_to Absent if the view mixes a freed size with others in a way that has no counterpart.
---@return integer[]? perm Of a Transpose that must come first.
function regroup.shape(old_from, new_from, old_to, joined)
    local groups, perm, new_to = distribute(old_from, new_from, old_to, joined), nil, {}
    if not groups then return nil end
    if buries_a_one(groups) then
        local other, its_perm = with_hidden_transpose(old_from, new_from, old_to, joined)
        groups, perm = other or groups, its_perm
    end
    for axis, pieces in ipairs(groups) do
        new_to[axis] = 1
        for _, piece in ipairs(pieces) do
            new_to[axis] = size.mul(new_to[axis], piece.new)
        end
        if #pieces > 1 and new_to[axis] ~= old_to[axis] then joined[new_to[axis]] = pieces end
    end
    return new_to, perm
end

return regroup
