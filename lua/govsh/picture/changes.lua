-- The scene of a change: a card for each kind of hunk, with before and after side by side or overlaid.

local columns = require "govsh.picture.columns"
local diff = require "govsh.diff"
local fold = require "govsh.picture.fold"
local format = require "govsh.format"
local hunks = require "govsh.diff.hunk"
local interface = require "govsh.diff.interface"
local look = require "govsh.picture.look"
local overlay = require "govsh.picture.overlay"
local show = require "govsh.diff.show"
local words = require "govsh.picture.words"

local changes = {}

local MOST_NODES, MOST_NEIGHBOURS, FEW_USES, MOST_ROWS = 2000, 3, 64, 14

---@class ChangeRequest
---@field title? string
---@field names? boolean
---@field overlay? boolean
---@field context? integer Steps around each change.
---@field boxes? integer
---@field nodes? Node[] Only the hunks that touch these, which are the later model's.

---@class Half One side of a hunk.
---@field nodes Node[]
---@field marks table<integer, string>
---@field emphasis table
---@field ports table<integer, true>

---@param half Half
---@param node Node
---@param mark string
local function include(half, node, mark)
    if half.marks[node.id] then return end
    half.marks[node.id] = mark
    table.insert(half.nodes, node)
end

---@param change Change
---@param hunk Hunk
---@return Half before
---@return Half after
local function marked_halves(change, hunk)
    local before = { nodes = {}, marks = {}, emphasis = {}, ports = {} }
    local after = { nodes = {}, marks = {}, emphasis = {}, ports = {} }
    for _, node in ipairs(hunk.removed) do include(before, node, "removed") end
    for _, node in ipairs(hunk.added) do include(after, node, "added") end
    for _, nodes in ipairs { hunk.changed, hunk.reweighted } do
        for _, node in ipairs(nodes) do
            local old = assert(change.comparison:earlier(node))
            local emphasis = { attributes = change.comparison:changed_attributes(node), ports = change:changed_inputs(node) }
            include(before, old, "changed")
            include(after, node, "changed")
            before.emphasis[old.id], after.emphasis[node.id] = emphasis, emphasis
        end
    end
    return before, after
end

---@param node Node
---@return Node[] neighbours A few on each side, without those that only hold a constant.
local function neighbours(node)
    local found = {}
    for port, input in ipairs(node.inputs) do
        if port > 2 * MOST_NEIGHBOURS then break end
        local producer = input and input.producer
        found[#found + 1] = producer and producer.op ~= "Constant" and producer or nil
    end
    for port, output in ipairs(node.outputs) do
        if port > MOST_NEIGHBOURS then break end
        local users = output and output.use_count <= FEW_USES and output.users or {}
        if #users <= MOST_NEIGHBOURS then table.move(users, 1, #users, #found + 1, found) end
    end
    return found
end

---Context is what both models have, so that the two sides can be told to be the same place.
---@param change Change
---@param before Half
---@param after Half
---@param steps integer
local function add_context(change, before, after, steps)
    local comparison, done = change.comparison, { [before] = 0, [after] = 0 }
    for _ = 1, steps do
        local reach = { [before] = #before.nodes, [after] = #after.nodes }
        for _, half in ipairs { before, after } do
            for index = done[half] + 1, reach[half] do
                for _, near in ipairs(neighbours(half.nodes[index])) do
                    local old = half == before and near or comparison:earlier(near)
                    local new = half == after and near or comparison:later(near)
                    if old and new then
                        include(before, old, "context")
                        include(after, new, "context")
                    end
                end
            end
        end
        done = reach
    end
end

---An input or an output that removed nodes touched keeps its box on both sides, even where only context touches it.
---@param change Change
---@param hunk Hunk
---@param after Half
local function keep_ports(change, hunk, after)
    for _, node in ipairs(#hunk.added == 0 and hunk.removed or {}) do
        for _, values in ipairs { node.inputs, node.outputs } do
            for _, value in ipairs(values) do
                local later = value and change.comparison:later(value)
                if later and (later.is_input or later.is_output) then after.ports[later.id] = true end
            end
        end
    end
end

---A value that was folded is a box of its own, so that it can be seen what took the place of the nodes.
---@param change Change
---@param hunk Hunk
---@param diagram Diagram Of the later side.
local function add_folded_values(change, hunk, diagram)
    for index, value in ipairs(hunks.folded_values(change, hunk)) do
        if index > MOST_NEIGHBOURS then break end
        local box = { title = "constant", mark = "added", lines = { (words.tensor(value.weight)) }, tooltip = { value.name } }
        local users = {}
        for _, user in ipairs(value.use_count <= FEW_USES and value.users or {}) do
            users[user] = true
        end
        for _, other in ipairs(diagram.boxes) do
            if users[other.node] then table.insert(diagram.arrows, { from = box, to = other }) end
        end
        table.insert(diagram.boxes, box)
    end
end

---@param diagram Diagram
local function drop_stray_context(diagram)
    local joined, kept = {}, {}
    for _, arrow in ipairs(diagram.arrows) do
        joined[arrow.from], joined[arrow.to] = true, true
    end
    for _, box in ipairs(diagram.boxes) do
        kept[#kept + 1] = (joined[box] or box.mark ~= "context") and box or nil
    end
    diagram.boxes = kept
end

---@param model Model
---@param half Half
---@param request ChangeRequest
---@return Diagram
local function half_diagram(model, half, request)
    local options = {
        boxes = request.boxes or look.boxes_in_change, details = "gather", plain = true, marks = half.marks,
        emphasis = half.emphasis, ports = half.ports, brief = true, names = request.names,
    }
    return fold.diagram(model, half.nodes, options).diagram
end

---@param change Change
---@param group HunkGroup
---@param hunk Hunk
---@return string heading
---@return string caption
local function describe(change, group, hunk)
    local before, after = change:nodes_of(hunk)
    local scope = hunks.scope(table.move(after, 1, #after, #before + 1, before)):gsub("/$", "")
    local counts = table.concat(diff.counts {
        removed = hunk.removed.count, added = hunk.added.count, changed = hunk.changed.count + hunk.reweighted.count,
    }, ", ")
    local rules = change:rules_of(hunk)
    local heading = #rules > 0 and format.list(rules, 2) or hunks.summary(hunk)
    local caption = counts .. (group.count > 1 and " each time" or "")
    if scope ~= "" then caption = ("%s; %s %s"):format(caption, group.count > 1 and "first in" or "in", scope) end
    return heading .. (group.count > 1 and "  ×" .. format.count(group.count) or ""), caption
end

---@param change Change
---@param group HunkGroup
---@param hunk Hunk
---@param request ChangeRequest
---@return Card
local function hunk_card(change, group, hunk, request)
    local before, after = marked_halves(change, hunk)
    add_context(change, before, after, request.context or 1)
    keep_ports(change, hunk, after)
    local old, new = half_diagram(change.before.model, before, request), half_diagram(change.after.model, after, request)
    add_folded_values(change, hunk, new)
    drop_stray_context(old)
    drop_stray_context(new)
    local merged, card = overlay.compare(change.comparison, old, new), { framed = true, diagrams = {} }
    card.heading, card.caption = describe(change, group, hunk)
    old.heading, new.heading = "before", #new.boxes > 0 and "after" or "after: nothing"
    for _, diagram in ipairs(request.overlay and { merged() } or { old, new }) do
        table.insert(card.diagrams, columns.split(diagram, false)[1])
    end
    return card
end

---@param change Change
---@param group HunkGroup
---@param wanted? table<Node, true>
---@return Hunk? hunk The first of the group, or the first that touches a wanted node.
local function example_of(change, group, wanted)
    local index = group.first ---@type integer?
    while index do
        local hunk = change.comparison:hunk(index, MOST_NODES)
        if not wanted then return hunk end
        local before, after = marked_halves(change, hunk)
        add_context(change, before, after, 1)
        for _, node in ipairs(after.nodes) do
            if wanted[node] then return hunk end
        end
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
---@param cards Card[]
---@param with_operators boolean
local function add_tables(change, cards, with_operators)
    local function add(heading, items, total, row_of)
        local rows = {}
        for index = 1, math.min(#items, MOST_ROWS) do
            rows[index] = row_of(items[index])
        end
        cards[#cards + 1] = #rows > 0 and { heading = heading, framed = true, rows = limited(rows, total or #items) } or nil
    end
    add("Interface", interface.compare(change), nil, function(entry)
        local mark, subject, how = interface.describe(entry)
        return { { text = look.marks[mark].sign .. subject, mark = mark }, how }
    end)
    add("Operators", with_operators and diff.operators(change) or {}, nil, function(count)
        local net = count.added - count.removed
        local text = net == 0 and "" or (net < 0 and "−" or "+") .. format.count(math.abs(net))
        local totals = count.after and ("%s → %s"):format(format.count(count.before), format.count(count.after))
        return { count.op, totals or "", { text = text, mark = net < 0 and "removed" or "added" } }
    end)
    add("Weights", change.summary.weights, change.summary.weights.count, function(value)
        local weight = diff.weight(change, value)
        local size = weight.relative and ("changed by %.3g%%"):format(100 * weight.relative)
        return { weight.name, weight.before == weight.after and size or weight.before .. " → " .. weight.after }
    end)
end

---@param change Change
---@param groups HunkGroup[]
---@param request ChangeRequest
---@return Card[] cards
---@return integer omitted Hunks that no card stands for.
local function hunk_cards(change, groups, request)
    local cards, omitted, wanted = {}, 0, request.nodes and {}
    for _, node in ipairs(request.nodes or {}) do
        wanted[node] = true
    end
    for _, group in ipairs(groups) do
        local hunk = #cards < look.cards and example_of(change, group, wanted)
        local is_dull = hunk and #groups > 1 and hunks.only_constants(hunk)
        if hunk and not is_dull then
            cards[#cards + 1] = hunk_card(change, group, hunk, request)
        else
            omitted = omitted + group.count
        end
    end
    return cards, omitted
end

---@param change Change
---@param request ChangeRequest
---@return Scene
function changes.scene(change, request)
    local summary, before, after = change.summary, change.before, change.after
    local drawn, omitted = hunk_cards(change, change:groups(), request)
    local scene = { title = request.title, cards = {}, notes = {} }
    add_tables(change, scene.cards, summary.groups > 2)
    table.move(drawn, 1, #drawn, #scene.cards + 1, scene.cards)
    local counts = table.concat(diff.counts(summary), ", ")
    scene.subtitle = ("%s → %s  ·  %s"):format(format.count(before.model.node_count),
        format.plural(after.model.node_count, "node"), counts ~= "" and counts or show.conclusion(diff.describe(change)))
    if after.version and after.version.verdict and after.version.parent == before.version then
        scene.subtitle = scene.subtitle .. "  ·  " .. after.version.verdict.summary
    end
    if omitted > 0 then
        scene.notes[1] = ("%s not drawn; of=SEL draws those in a part, and `diff` lists them."):format(
            format.plural(omitted, "other change is", "other changes are"))
    end
    return scene
end

return changes
