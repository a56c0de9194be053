-- Where a length that has become symbolic goes when a view regroups the axes. The old shapes only say where its old
-- number went, so where a view splits it, the outer part is taken to vary.

local size = require "govsh.core.size"

local regroup = {}

---@class Piece A factor of an axis, as it was and as it is.
---@field old Size
---@field new Size
---@field beside? Size Of the outer part of a freed size that was split: the inner part.

local function is_freed(piece)
    return piece.old ~= piece.new
end

---All pieces, the outermost last, without those that are and stay 1.
local function stack_of(from)
    local stack = {}
    for axis = #from, 1, -1 do
        local pieces = from[axis]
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
            taken[#taken + 1] = table.remove(stack)
            wanted = size.exact_div(wanted, piece.old)
        elseif rest then
            local beside = is_freed(piece) and rest or nil
            taken[#taken + 1] = { old = wanted, new = size.div(piece.new, rest), beside = beside }
            stack[#stack] = { old = rest, new = rest }
            wanted = 1
        elseif not is_freed(piece) and stack[#stack - 1] and not is_freed(stack[#stack - 1]) then
            local both = size.mul(table.remove(stack).old, stack[#stack].old)
            stack[#stack] = { old = both, new = both }
        else
            return nil
        end
    end
    return wanted == 1 and taken or nil
end

---@param from Piece[][] The pieces of each axis.
---@param old_to Size[]
---@return Piece[][]? to Absent if the view mixes a freed size with others in a way that has no counterpart.
function regroup.axes(from, old_to)
    local stack, groups = stack_of(from), {}
    for axis, wanted in ipairs(old_to) do
        groups[axis] = take(stack, wanted, old_to[axis + 1])
        if not groups[axis] then return nil end
    end
    return #stack == 0 and groups or nil
end

return regroup
