-- The card of one hunk: its nodes with a little context, before and after.

local boxes = require "govsh.views.picture.boxes"
local columns = require "govsh.views.picture.columns"
local core = require "govsh.core.picture"
local fold = require "govsh.views.picture.fold"
local format = require "govsh.base.format"
local hunks = require "govsh.views.diff.hunk"
local look = require "govsh.views.picture.look"
local moves = require "govsh.views.picture.moves"
local overlay = require "govsh.views.picture.overlay"
local words = require "govsh.views.picture.words"

local card = {}

local MOST_NEIGHBOURS, FEW_USES = 3, 64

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

---A node that merely reads what took the place of its input is told by its arrows.
---@param old Node
---@param new Node
---@param emphasis {attributes: table, ports: table<integer, true>}
---@return boolean
local function is_only_rewired(old, new, emphasis)
    local were, are = old.inputs, new.inputs
    for port in pairs(emphasis.ports) do
        if not (were[port] and are[port]) or words.stored(were[port]) or words.stored(are[port]) then return false end
    end
    return old.op == new.op and #old.outputs == #new.outputs and next(emphasis.attributes) == nil
end

---@param change Change
---@param hunk Hunk
---@return Half before
---@return Half after
local function marked_halves(change, hunk)
    local moved = moves.find(change.comparison, hunk)
    local before = { nodes = {}, marks = {}, emphasis = {}, ports = {} }
    local after = { nodes = {}, marks = {}, emphasis = {}, ports = {} }
    for _, node in ipairs(hunk.removed) do include(before, node, moved[node] and "moved" or "removed") end
    for _, node in ipairs(hunk.added) do include(after, node, moved[node] and "moved" or "added") end
    for _, nodes in ipairs { hunk.changed, hunk.reweighted } do
        for _, node in ipairs(nodes) do
            local old, ports = assert(change.comparison:earlier(node)), change:changed_inputs(node)
            local emphasis = { attributes = change.comparison:changed_attributes(node), ports = ports }
            local is_bystander = #hunk.removed + #hunk.added > 0 and is_only_rewired(old, node, emphasis)
            local has_moved = change.comparison:later(old.graph) ~= node.graph and is_only_rewired(old, node, emphasis)
            local mark = has_moved and "moved" or is_bystander and "context" or "changed"
            include(before, old, mark)
            include(after, node, mark)
            if mark == "changed" then
                before.emphasis[old.id] = emphasis
                after.emphasis[node.id] = emphasis
            end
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
        if producer and producer.op ~= "Constant" then found[#found + 1] = producer end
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
    for step = 1, steps do
        local reach = { [before] = #before.nodes, [after] = #after.nodes }
        for _, half in ipairs { before, after } do
            for index = done[half] + 1, reach[half] do
                local node = half.nodes[index]
                for _, near in ipairs((step > 1 or half.marks[node.id] ~= "context") and neighbours(node) or {}) do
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
        local box = {
            title = "constant", mark = "added", lines = { (words.tensor(value.weight)) }, tooltip = { value.name },
        }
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
        joined[arrow.from] = true
        joined[arrow.to] = true
    end
    for _, box in ipairs(diagram.boxes) do
        if (joined[box] or box.mark ~= "context") then kept[#kept + 1] = box end
    end
    diagram.boxes = kept
end

---@param change Change
---@param hunk Hunk
---@return boolean is_upkeep All that came or went computes shapes or constants.
function card.is_upkeep(change, hunk)
    for _, side in ipairs { { change.before.model, hunk.removed }, { change.after.model, hunk.added } } do
        for _, role in ipairs(core.skeleton(side[1], side[2]).role) do
            if role == "node" then return false end
        end
    end
    return #hunk.removed + #hunk.added > 0
end

---@param model Model
---@param half Half
---@param request ChangeRequest
---@param details "inline"|"gather"|"show"
---@return Diagram diagram
---@return integer unseen The nodes that came or went, and are only written into other boxes.
local function half_diagram(model, half, request, details)
    local folding, unseen = fold.diagram(model, half.nodes, {
        boxes = request.boxes or look.boxes_in_change, details = details, plain = true, marks = half.marks,
        emphasis = half.emphasis, ports = half.ports, brief = true,
    }), 0
    for item in pairs(folding.hidden) do
        local is_marked = half.marks[folding.skeleton.id[item]] ~= "context"
        unseen = unseen + (is_marked and folding.skeleton.op[item] ~= "Constant" and 1 or 0)
    end
    return folding.diagram, unseen
end

---Constant nodes are written into other boxes, and so are left out of a count that the eye will check.
---@param nodes {count: integer, [integer]: Node}
---@return integer
local function operator_count(nodes)
    local count = nodes.count
    for _, node in ipairs(nodes) do
        count = count - (node.op == "Constant" and 1 or 0)
    end
    return count
end

---@param change Change
---@param group HunkGroup
---@param hunk Hunk
---@param rule? string
---@param unseen integer
---@return string[] lines What the rule does, and then what it amounts to and where it is.
local function caption(change, group, hunk, rule, unseen)
    local lines = { rule and change:entry_of(rule).help }
    local before, after = change:nodes_of(hunk)
    local scope = hunks.scope(table.move(after, 1, #after, #before + 1, before)):gsub("/$", "")
    scope = boxes.short_name(scope)
    local removed = operator_count(hunk.removed)
    local added = operator_count(hunk.added)
    local facts = {}
    facts[1] = removed + added > 0 and ("%s → %s"):format(format.count(removed), format.plural(added, "node")) or nil
    facts[#facts + 1] = unseen > 0 and format.count(unseen) .. " for shapes or constants not drawn" or nil
    if group.count > 1 and not group.exact then facts[#facts + 1] = "sizes or attributes vary" end
    facts[#facts + 1] = scope ~= "" and (group.count > 1 and "first in " or "in ") .. scope or nil
    lines[#lines + 1] = #facts > 0 and table.concat(facts, "  ·  ") or nil
    return lines
end

---@param change Change
---@param hunk Hunk
---@return string heading
---@return string? rule The one that did most.
function card.heading(change, hunk)
    local rules = change:rules_of(hunk)
    while #rules > 2 or #rules > 1 and change:entry_of(rules[#rules]).run do rules[#rules] = nil end
    return #rules > 0 and table.concat(rules, " + ") or hunks.summary(hunk), rules[1]
end

---@param change Change
---@param group HunkGroup
---@param hunk Hunk
---@param request ChangeRequest
---@return Card
function card.of_hunk(change, group, hunk, request)
    local before, after = marked_halves(change, hunk)
    add_context(change, before, after, request.context or 1)
    keep_ports(change, hunk, after)
    local details = request.details and "show" or card.is_upkeep(change, hunk) and "gather" or "inline"
    local old, unseen_old = half_diagram(change.before.model, before, request, details)
    local new, unseen_new = half_diagram(change.after.model, after, request, details)
    add_folded_values(change, hunk, new)
    drop_stray_context(old)
    drop_stray_context(new)
    local merged = overlay.compare(change.comparison, old, new)
    local diagrams = {}
    old.heading = #old.boxes > 0 and "before" or "before: nothing"
    new.heading = #new.boxes > 0 and "after" or "after: nothing"
    for index, diagram in ipairs(request.overlay and { merged() } or { old, new }) do
        diagrams[index] = columns.split(diagram, 1)[1]
    end
    local heading, rule = card.heading(change, hunk)
    return {
        heading = heading .. (group.count > 1 and "  ×" .. format.count(group.count) or ""),
        caption = caption(change, group, hunk, rule, unseen_old + unseen_new), framed = true, diagrams = diagrams,
    }
end

---@param change Change
---@param hunk Hunk
---@param wanted table<Node, true> Of the later model.
---@return boolean touches The hunk has one of them, or lies next to one.
function card.touches(change, hunk, wanted)
    local before, after = marked_halves(change, hunk)
    add_context(change, before, after, 1)
    for _, node in ipairs(after.nodes) do
        if wanted[node] then return true end
    end
    return false
end

return card
