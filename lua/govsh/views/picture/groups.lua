-- Divides a group of items into parts, one level at a time: by scope, by what repeats, and failing those by structure.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local repeats = require "govsh.views.picture.repeats"
local suggest = require "govsh.base.suggest"

local groups = {}

---@class Group
---@field members integer[] Items, in order. Of a repeat, those of its first copy.
---@field depth integer How many steps of their paths they share.
---@field kind "scope"|"block"|"owner"|"subgraph"|"shapes"
---@field name? string
---@field last_name? string Of a repeated scope: its last copy's.
---@field copies? integer
---@field parts? GroupPart[] Of a block that was made from parts.
---@field graph? Graph Of a subgraph.
---@field ends? integer[] Of a repeat: the last item of each copy.
---@field divided? GroupPart[] What `divide` gave.
---@field parallel? boolean The copies lie side by side, not in a row.

---@alias GroupPart integer|Group

---@class Forest What all the groups of one diagram share.
---@field skeleton Skeleton
---@field paths Path[]
---@field signatures integer[] By item.
---@field first_copy table<integer, integer> From an item in a later copy of a repeat to the same in the first.
---@field repeat_of table<integer, table<integer, true>> From such an item to the items of all the copies.

-- More parts than this are gathered into blocks.
local MOST_PARTS, BLOCK_PARTS, MOST_BLOCKS = 24, 12, 8

-- Fewer nodes than this, in all, are easier to read than a repeat or a block that stands for them.
local LEAST_REPEATED, LEAST_GATHERED = 8, 4

-- A few branches that look alike, such as query, key and value, usually lead to different places.
local LEAST_PARALLEL = 5

---@param part GroupPart
---@return integer[]
local function members_of(part)
    return type(part) == "table" and part.members or { part }
end

---@param parts GroupPart[]
---@return integer[]
local function members_between(parts, first, last)
    local members = {}
    for i = first, last do
        local part = parts[i]
        if type(part) == "table" then
            table.move(part.members, 1, #part.members, #members + 1, members)
        else
            members[#members + 1] = part
        end
    end
    table.sort(members)
    return members
end

---@param forest Forest
---@param group Group
---@return GroupPart[]
function groups.by_scope(forest, group)
    local parts, found, depth = {}, {}, group.depth + 1
    for _, item in ipairs(group.members) do
        local step = forest.paths[item][depth]
        if step and not found[step] then
            found[step] = { members = {}, depth = depth, kind = step.kind or "scope", name = step.name or step }
            found[step].graph = step.graph
            parts[#parts + 1] = found[step]
        end
        table.insert(step and found[step].members or parts, item)
    end
    for i, part in ipairs(parts) do
        if type(part) == "table" and #part.members == 1 and part.kind ~= "subgraph" then parts[i] = part.members[1] end
    end
    return parts
end

---@param forest Forest
---@param parts GroupPart[]
---@return integer[] crossing How many items are read across the cut after each part.
local function crossings(forest, parts)
    local skeleton = forest.skeleton
    local place = {}
    local last_reader = {}
    local crossing = {}
    for index, part in ipairs(parts) do
        crossing[index] = 0
        for _, item in ipairs(members_of(part)) do
            place[item] = index
            for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
                last_reader[skeleton.read_item[read]] = index
            end
        end
    end
    for item, index in pairs(last_reader) do
        local from = place[item]
        if from and from < index then
            crossing[from] = crossing[from] + 1
            crossing[index] = crossing[index] - 1
        end
    end
    for index = 2, #parts do
        crossing[index] = crossing[index] + crossing[index - 1]
    end
    return crossing
end

---@return integer cut The one that the fewest arrows cross, and of those the nearest to `wanted`.
local function narrowest(crossing, first, last, wanted)
    local best = first
    for cut = first, last do
        local here = crossing[cut] or 0
        local there = crossing[best] or 0
        if here < there or here == there and math.abs(cut - wanted) < math.abs(best - wanted) then best = cut end
    end
    return best
end

-- ---- Repeats ----

---@param forest Forest
---@param members integer[]
---@return integer hash Of its operators, attributes and weight types, and of how they are wired to each other.
local function signature(forest, members)
    local skeleton, rank, hash = forest.skeleton, {}, 0
    for index, item in ipairs(members) do
        rank[item] = index
        hash = repeats.combine(hash, forest.signatures[item])
        for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            local giver = rank[skeleton.read_item[read]]
            if giver then hash = repeats.combine(hash, giver << 16 | read - skeleton.first_read[item]) end
        end
    end
    return hash
end

---Scopes repeat only under one name with other numbers: `query` and `key` are alike, but are not copies.
local function part_key(forest, part)
    if type(part) ~= "table" then return forest.signatures[part] end
    local hash = signature(forest, part.members)
    for _, byte in ipairs { part.name:gsub("%d+", ""):byte(1, 64) } do
        hash = repeats.combine(hash, byte)
    end
    return hash
end

local function reads_from(forest, members, earlier)
    local skeleton, is_earlier = forest.skeleton, {}
    for _, item in ipairs(earlier) do
        is_earlier[item] = true
    end
    for _, item in ipairs(members) do
        for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            if is_earlier[skeleton.read_item[read]] then return true end
        end
    end
    return false
end

---The copies from `first` on that are wired alike, within themselves and from one to the next.
---@return integer[][] copies
---@return boolean chained
local function like_copies(forest, parts, first, run)
    local copies = { members_between(parts, first, first + run.period - 1) }
    local wanted, chained = signature(forest, copies[1]), false
    for start = first + run.period, run.last - run.period + 1, run.period do
        local copy = members_between(parts, start, start + run.period - 1)
        local follows = reads_from(forest, copy, copies[#copies])
        if signature(forest, copy) ~= wanted or (#copies > 1 and follows ~= chained) then break end
        copies[#copies + 1] = copy
        chained = follows
    end
    return copies, chained
end

---@return Group
local function repeat_of(forest, parts, first, run, copies, depth)
    local all, ends = {}, {}
    for copy, members in ipairs(copies) do
        ends[copy] = members[#members]
        for rank, item in ipairs(members) do
            all[item] = true
            if copy > 1 then
                forest.first_copy[item] = copies[1][rank]
                forest.repeat_of[item] = all
            end
        end
    end
    local part = parts[first]
    if run.period > 1 or type(part) ~= "table" then
        return { members = copies[1], depth = depth, kind = "block", copies = #copies, ends = ends }
    end
    part.copies, part.last_name = #copies, parts[first + #copies - 1].name
    part.ends = ends
    return part
end

---@param forest Forest
---@param parts GroupPart[]
---@param depth integer
---@return GroupPart[]
local function fold_repeats(forest, parts, depth)
    local keys, folded, done = {}, {}, 0
    for i, part in ipairs(parts) do
        keys[i] = part_key(forest, part)
    end
    local runs = repeats.find(keys)
    local crossing = #runs > 0 and crossings(forest, parts) or {}
    for _, run in ipairs(runs) do
        local slack = (run.last - run.first + 1) % run.period
        local first = narrowest(crossing, run.first - 1, run.first - 1 + slack, run.first - 1) + 1
        while first + 2 * run.period - 1 <= run.last do
            local copies, chained = like_copies(forest, parts, first, run)
            if #copies >= (chained and 2 or LEAST_PARALLEL) and #copies * #copies[1] >= LEAST_REPEATED then
                table.move(parts, done + 1, first - 1, #folded + 1, folded)
                folded[#folded + 1] = repeat_of(forest, parts, first, run, copies, depth)
                folded[#folded].parallel = not chained
                done = first + #copies * run.period - 1
            end
            first = first + #copies * run.period
        end
    end
    return table.move(parts, done + 1, #parts, #folded + 1, folded)
end

-- ---- Blocks ----

---@return GroupPart
local function block_of(parts, first, last, depth)
    if first == last then return parts[first] end
    local members = members_between(parts, first, last)
    return { parts = table.move(parts, first, last, 1, {}), members = members, depth = depth, kind = "block" }
end

---The items between `first` and `last`, in sets that are wired together. Too many sets are taken as one.
---@return integer[][]
local function components(forest, parts, first, last)
    local skeleton = forest.skeleton
    local leader = {}
    local sets = {}
    local set_of = {}
    local function find(item)
        while leader[item] ~= item do
            leader[item] = leader[leader[item]]
            item = leader[item]
        end
        return item
    end
    for index = first, last do
        local item = parts[index]
        leader[item] = item
        for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            if leader[skeleton.read_item[read]] then leader[find(skeleton.read_item[read])] = find(item) end
        end
    end
    for index = first, last do
        local root = find(parts[index])
        if not set_of[root] then
            set_of[root] = #sets + 1
            sets[#sets + 1] = {}
        end
        table.insert(sets[set_of[root]], parts[index])
    end
    return #sets <= MOST_BLOCKS and sets or { table.move(parts, first, last, 1, {}) }
end

---Gathers the single nodes between groups.
local function gather_loose(forest, parts, depth)
    local gathered, first = {}, 1
    while first <= #parts do
        local last = first
        while type(parts[first]) ~= "table" and math.type(parts[last + 1]) do last = last + 1 end
        if last - first + 1 == #parts then return parts end
        for _, set in ipairs(last > first and components(forest, parts, first, last) or { { parts[first] } }) do
            set = #set >= LEAST_GATHERED and { block_of(set, 1, #set, depth) } or set
            table.move(set, 1, #set, #gathered + 1, gathered)
        end
        first = last + 1
    end
    return gathered
end

---Cuts the parts into blocks of about equal length, where the graph is narrow.
local function cut_into_blocks(forest, parts, depth)
    local count = math.min(MOST_BLOCKS, math.ceil(#parts / BLOCK_PARTS))
    local crossing = crossings(forest, parts)
    local reach = #parts // count // 3
    local blocks = {}
    local first = 1
    for index = 1, count do
        local wanted = #parts * index // count
        local last = index == count and #parts or narrowest(crossing, wanted - reach, wanted + reach, wanted)
        blocks[index] = block_of(parts, first, last, depth)
        first = last + 1
    end
    return blocks
end

---Its parts. A scope that holds nothing but one other scope is passed over.
---@param forest Forest
---@param group Group
---@return GroupPart[]
function groups.divide(forest, group)
    if group.divided then return group.divided end
    local parts = group.parts
    if not parts then
        parts = groups.by_scope(forest, group)
        while #parts == 1 and type(parts[1]) == "table" and parts[1].kind == "scope" do
            group.depth = parts[1].depth
            parts = groups.by_scope(forest, group)
        end
        parts = fold_repeats(forest, parts, group.depth)
    end
    if #parts > MOST_PARTS then parts = gather_loose(forest, parts, group.depth) end
    group.divided = #parts > MOST_PARTS and cut_into_blocks(forest, parts, group.depth) or parts
    return group.divided
end

---For each group among these parts, its step of the address by which `inside=` finds it. A second Loop is "Loop~2".
---@param parts GroupPart[]
---@return table<Group, string>
function groups.labels(parts)
    local labels, uses = {}, {}
    for index, part in ipairs(parts) do
        if type(part) == "table" then
            local name = part.name or ("part" .. index)
            uses[name] = (uses[name] or 0) + 1
            labels[part] = uses[name] > 1 and name .. "~" .. uses[name] or name
        end
    end
    return labels
end

---The group at an address such as "encoder/layer.0/part3". A later copy of a repeated scope is found by its own name.
---@param forest Forest
---@param group Group
---@param address string
---@return Group
function groups.find(forest, group, address)
    local reached = "the model"
    for step in address:gmatch "[^/]+" do
        local known = {}
        for _, parts in ipairs { groups.by_scope(forest, group), groups.divide(forest, group) } do
            for part, label in pairs(groups.labels(parts)) do
                known[label] = part
            end
        end
        group = known[step] or errors.raise("%s has no part '%s'%s", reached, step, suggest.hint(step, known,
            next(known) and "; it has " .. format.list(format.keys(known), 8) or ""))
        reached = "'" .. step .. "'"
    end
    forest.first_copy, forest.repeat_of = {}, {}
    return group
end

return groups
