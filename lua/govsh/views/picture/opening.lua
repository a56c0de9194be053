-- Chooses which groups are opened, and which stay one box.

local groups = require "govsh.views.picture.groups"

local opening = {}

---@alias Opened table<Group, GroupPart[]>

---@class Candidate
---@field group Group
---@field urgency number The larger opens first, and before that whatever holds a highlight.
---@field likeness string Groups of the same operators open together, or the picture would make them look different.
---@field is_marked boolean

---@param folding Folding
---@param group Group
---@return Candidate
local function candidate(folding, group)
    local MOST_COMPARED = 200
    local skeleton = folding.skeleton
    local marks = folding.options.marks or {}
    local ops = { tostring(#group.members) }
    local is_marked = false
    local products = 0
    for index, item in ipairs(group.members) do
        ops[index + 1] = index <= MOST_COMPARED and (skeleton.op[item] or "") or nil
        is_marked = is_marked or skeleton.op[item] ~= nil and marks[skeleton.id[item]] == "highlighted"
        products = products + (skeleton.kind[item] == "linear" and 1 or 0)
    end
    -- What multiplies nothing, such as a normalization or the making of a mask, is told well enough by its box.
    local urgency = (#group.members + 4 * products) / (products == 0 and 6 or 1) * math.min(group.copies or 1, 3)
    urgency = urgency * (is_marked and 1e6 or 1)
    return { group = group, urgency = urgency, likeness = table.concat(ops, " ") .. tostring(is_marked),
        is_marked = is_marked }
end

---Takes the most urgent candidate from the list, with all like it.
---@param waiting Candidate[]
---@return Candidate[] taken
---@return Candidate[] left
local function take_next(waiting)
    local best, taken, left = waiting[1], {}, {}
    for _, other in ipairs(waiting) do
        if other.urgency > best.urgency then best = other end
    end
    for _, other in ipairs(waiting) do
        table.insert(other.likeness == best.likeness and taken or left, other)
    end
    return taken, left
end

---Cutting a small group into nameless blocks tells nothing, so its nodes are shown all or not at all.
---@param parts GroupPart[]
---@return GroupPart[]
local function without_blocks(parts)
    local plain = {}
    for _, part in ipairs(parts) do
        local inner = type(part) == "table" and part.parts and without_blocks(part.parts) or { part }
        table.move(inner, 1, #inner, #plain + 1, plain)
    end
    return plain
end

---@param parts GroupPart[]
---@return boolean
local function are_all_blocks(parts)
    for _, part in ipairs(parts) do
        if type(part) ~= "table" or not part.parts then return false end
    end
    return true
end

---@param folding Folding
---@param taken Candidate
---@return GroupPart[]
local function parts_of(folding, taken)
    local parts = groups.divide(folding, taken.group)
    local is_small = #taken.group.members <= folding.options.boxes and not taken.is_marked
    if not (is_small and are_all_blocks(parts)) then return parts end
    local plain = without_blocks(parts)
    for _, part in ipairs(plain) do
        if type(part) == "table" then return parts end
    end
    return plain
end

---Opens groups, the most urgent first, while the boxes stay within the budget.
---@param folding Folding
---@param root Group
---@return Opened
function opening.within_budget(folding, root)
    local opened = {}
    local waiting = { candidate(folding, root) }
    local shown = 1
    while #waiting > 0 do
        local divided, more, taken, left = {}, 0, take_next(waiting)
        waiting = left
        for index, one in ipairs(taken) do
            divided[index] = parts_of(folding, one)
            more = more + #divided[index] - 1
        end
        local fits = shown + more <= folding.options.boxes * (taken[1].is_marked and 1.5 or 1)
        fits = fits and not (taken[1].group.kind == "shapes" and more >= folding.options.boxes / 2)
        for index, parts in ipairs((fits or taken[1].group == root) and divided or {}) do
            opened[taken[index].group] = parts
            shown = shown + #parts - 1
            for _, part in ipairs(parts) do
                waiting[#waiting + 1] = type(part) == "table" and candidate(folding, part) or nil
            end
        end
    end
    return opened
end

---With room for every node, only subgraphs need frames.
---@param folding Folding
---@param group Group
---@param opened Opened
---@return Opened
function opening.all(folding, group, opened)
    opened[group] = groups.by_scope(folding, group)
    for _, part in ipairs(opened[group]) do
        if type(part) == "table" then opening.all(folding, part, opened) end
    end
    return opened
end

return opening
