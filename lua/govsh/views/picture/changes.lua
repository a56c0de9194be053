-- The scene of a change: a card for each kind of hunk, with before and after side by side or overlaid.

local card = require "govsh.views.picture.card"
local diff = require "govsh.views.diff"
local format = require "govsh.base.format"
local hunks = require "govsh.views.diff.hunk"
local interface = require "govsh.views.diff.interface"
local look = require "govsh.views.picture.look"
local show = require "govsh.views.diff.show"

local changes = {}

local MOST_NODES, MOST_WEIGHED, MOST_ROWS = 2000, 200, 15

---@class ChangeRequest
---@field title? string
---@field details? boolean
---@field overlay? boolean
---@field context? integer Steps around each change.
---@field boxes? integer
---@field nodes? Node[] Only the hunks that touch these, which are the later model's.

---@param change Change
---@param group HunkGroup
---@param wanted? table<Node, true>
---@return Hunk? hunk The first of the group, or the first that touches a wanted node.
local function example_of(change, group, wanted)
    local index = group.first ---@type integer?
    while index do
        local hunk = change.comparison:hunk(index, MOST_NODES)
        if not wanted or card.touches(change, hunk, wanted) then return hunk end
        index = hunk.next
    end
end

local function limited(rows, total)
    if total <= MOST_ROWS then return rows end
    rows = table.move(rows, 1, MOST_ROWS - 1, 1, {})
    rows[MOST_ROWS] = { ("and %s more"):format(format.count(total - #rows)) }
    return rows
end

---@param change Change
---@param with_operators boolean
---@return Card[]
function changes.tables(change, with_operators)
    local cards = {}
    local function add(heading, items, total, row_of)
        local rows = {}
        for index = 1, math.min(#items, MOST_ROWS) do
            rows[index] = row_of(items[index])
        end
        cards[#cards + 1] = #rows > 0 and { heading = heading, framed = true, rows = limited(rows, total or #items) }
            or nil
    end
    local operators = {}
    for _, count in ipairs(with_operators and diff.operators(change) or {}) do
        if count.added ~= count.removed then operators[#operators + 1] = count end
    end
    add("Interface", interface.compare(change), nil, function(entry)
        local mark, subject, how = interface.describe(entry)
        return { { text = look.marks[mark].sign .. subject, mark = mark }, how }
    end)
    add("Operators", operators, nil, function(count)
        local net = count.added - count.removed
        local text = (net < 0 and "−" or "+") .. format.count(math.abs(net))
        local totals = count.after and ("%s → %s"):format(format.count(count.before), format.count(count.after))
        return { count.op, totals or "", { text = text, mark = net < 0 and "removed" or "added" } }
    end)
    add("Weights", change.summary.weights, change.summary.weights.count, function(value)
        local weight = diff.weight(change, value)
        local size = weight.relative and ("changed by %.3g%%"):format(100 * weight.relative)
        return { weight.name, weight.before == weight.after and size or weight.before .. " → " .. weight.after }
    end)
    return cards
end

---The changes that tell most: those to the data's path before upkeep, and one by each rule before a second.
---@param change Change
---@param wanted? table<Node, true>
---@return {group: HunkGroup, hunk: Hunk}[][] ranks
local function in_ranks(change, wanted)
    local weighed = {}
    local ranks = { {}, {}, {}, {}, {} }
    local seen = {}
    for index, group in ipairs(change:groups()) do
        local hunk = #weighed < MOST_WEIGHED and example_of(change, group, wanted)
        if hunk then
            local worth = group.only_weights and 0
                or group.count * math.sqrt(math.min(group.size, look.boxes_in_change))
            weighed[#weighed + 1] = { group = group, hunk = hunk, worth = worth, index = index }
        end
    end
    table.sort(weighed, function(a, b) return a.worth > b.worth or a.worth == b.worth and a.index < b.index end)
    for _, choice in ipairs(weighed) do
        local hunk = choice.hunk
        local cause = change:rules_of(hunk)[1] or hunks.summary(hunk)
        local rank = hunks.only_constants(hunk) and 5
            or (card.is_upkeep(change, hunk) and 2 or 1) + (seen[cause] and 2 or 0)
        table.insert(ranks[rank], choice)
        seen[cause] = rank < 5 or seen[cause]
    end
    return ranks
end

---@param change Change
---@return {group: HunkGroup, hunk: Hunk}[] changes One of each kind, the most telling first.
function changes.ranked(change)
    local all = {}
    for _, candidates in ipairs(in_ranks(change)) do
        table.move(candidates, 1, #candidates, #all + 1, all)
    end
    return all
end

---@param change Change
---@param wanted? table<Node, true>
---@return {group: HunkGroup, hunk: Hunk}[]
local function choose(change, wanted)
    local chosen = {}
    for rank, candidates in ipairs(in_ranks(change, wanted)) do
        local room = (rank == 5 and 1 or rank == 4 and look.cards // 2 or look.cards) - #chosen
        table.move(candidates, 1, math.min(#candidates, room), #chosen + 1, chosen)
    end
    return chosen
end

---@param change Change
---@param request ChangeRequest
---@return Card[] cards
---@return integer omitted Hunks that no card stands for.
local function hunk_cards(change, request)
    local cards = {}
    local omitted = change.summary.hunks
    local wanted = request.nodes and {}
    for _, node in ipairs(request.nodes or {}) do
        wanted[node] = true
    end
    for index, choice in ipairs(choose(change, wanted)) do
        cards[index] = card.of_hunk(change, choice.group, choice.hunk, request)
        omitted = omitted - choice.group.count
    end
    return cards, omitted
end

---@param change Change
---@return string
function changes.subtitle(change)
    local before, after = change.before, change.after
    local counts = table.concat(diff.counts(change.summary), ", ")
    local verdict = after.version and after.version.parent == before.version and after.version.verdict
    return ("%s → %s  ·  %s%s"):format(format.count(before.model.node_count),
        format.plural(after.model.node_count, "node"),
        counts ~= "" and counts or show.conclusion(diff.describe(change)),
        verdict and "  ·  " .. verdict.summary or "")
end

---@param change Change
---@param request ChangeRequest
---@return Scene
function changes.scene(change, request)
    local drawn, omitted = hunk_cards(change, request)
    local scene = {
        title = request.title, subtitle = changes.subtitle(change), cards = drawn, notes = {},
        tables = changes.tables(change, #drawn > 1 or omitted > 0), width = look.change_width,
    }
    if omitted > 0 then
        scene.notes[1] = ("%s not drawn; of=SEL draws those in a part, and `diff` lists them."):format(
            format.plural(omitted, "other change is", "other changes are"))
    end
    return scene
end

return changes
