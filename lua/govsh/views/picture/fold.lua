-- Chooses what to show of a graph or a set of nodes, within a budget of boxes, and makes the diagram.

local arrows = require "govsh.views.picture.arrows"
local boxes = require "govsh.views.picture.boxes"
local core = require "govsh.core.picture"
local format = require "govsh.base.format"
local frames = require "govsh.views.picture.frames"
local groups = require "govsh.views.picture.groups"
local opening = require "govsh.views.picture.opening"
local ports = require "govsh.views.picture.ports"
local quoting = require "govsh.base.words"
local repeats = require "govsh.views.picture.repeats"
local scopes = require "govsh.views.picture.scopes"
local words = require "govsh.views.picture.words"

local fold = {}

---@class FoldOptions
---@field boxes number The budget, which inputs and outputs do not count against.
---@field details "inline"|"gather"|"show" What becomes of shape arithmetic and of what is computed from constants.
---@field plain? boolean Pay no heed to the exporter's modules.
---@field marks? table<integer, string> By node id. Context is never folded.
---@field emphasis? table<integer, {attributes: table, ports: table}> By node id: what changed in it.
---@field inside? string The address of a folded box: only what it holds is drawn.
---@field ports? table<integer, true> By id: values that get a box at the border even where only context touches them.
---@field brief? boolean A value at the border is told only by where it comes from or goes.
---@field apart? table<integer, true> By id: nodes that are neither hidden nor drawn by another copy of their block.
---@field distinction? fun(node_id: integer): integer Copies of a block fold into one only where this agrees.

---@class Folding: Forest
---@field model Model
---@field options FoldOptions
---@field hidden table<integer, true> Items that are written inside the boxes that read them.
---@field box_of table<integer, Box> By item.
---@field diagram Diagram
---@field counts {folded: integer, repeats: integer, shape: integer, constant: integer, arrows: integer}
---@field example? string The name of the largest folded box.
---@field example_size? integer
---@field context integer[] Items that are drawn as they are, outside all groups.
---@field frames_scopes? boolean
---@field root Group
---@field graph? Graph If it is of a whole graph.
---@field framed table<Group, true> Groups that get a frame however small they are.

-- A scope of so few nodes needs no frame to be seen as one.
local LEAST_FRAMED = 4

local SHAPE_ARITHMETIC = { name = "shape arithmetic", kind = "shapes" }

---@param folding Folding
---@param item integer
---@return string? mark
local function mark_of(folding, item)
    local marks = folding.options.marks
    return marks and folding.skeleton.op[item] and marks[folding.skeleton.id[item]] or nil
end

---A detail may be left out only where some other node that is shown reads it, and nothing outside does.
---@param folding Folding
local function choose_hidden(folding)
    local skeleton = folding.skeleton
    local inline = folding.options.details == "inline"
    local read = {}
    local kept = {}
    local apart = folding.options.apart or {}
    for item = #skeleton.role, 1, -1 do
        local role, mark = skeleton.role[item], mark_of(folding, item)
        local is_literal = skeleton.op[item] == "Constant" and role == "constant"
        local is_detail = is_literal or inline and (role == "shape" or role == "constant")
        local stands_out = mark == "highlighted" or mark == "changed" or mark == "moved" or apart[skeleton.id[item]]
        if is_detail and read[item] and not stands_out and (is_literal and mark or not kept[item]) then
            folding.hidden[item] = true
            folding.counts[role] = folding.counts[role] + (is_literal and 0 or 1)
        end
        for index = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            local into = role == "sink" and kept or read
            into[skeleton.read_item[index]] = true
        end
    end
end

---@param folding Folding
---@return Group root
local function gather_members(folding)
    local skeleton, options, members = folding.skeleton, folding.options, {}
    for item, role in ipairs(skeleton.role) do
        local id, mark = skeleton.id[item], mark_of(folding, item)
        local is_inner_port = role == "source" and #folding.paths[item] > 0 and folding.model:value(id).is_input
        if mark == "context" and not folding.hidden[item] then
            folding.context[#folding.context + 1] = item
        elseif (skeleton.op[item] or is_inner_port) and not folding.hidden[item] then
            members[#members + 1] = item
        end
        local distinction = skeleton.op[item] and options.distinction and options.distinction(id) or 0
        if skeleton.op[item] and options.apart and options.apart[id] then distinction = -id end
        local signature = repeats.combine(skeleton.signature[item], distinction * 256 + (mark or "\0"):byte())
        -- A weight may come through other nodes, as a quantized one does.
        for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            local giver = skeleton.read_item[read]
            if skeleton.role[giver] == "constant" and skeleton.op[giver] ~= "Constant" and giver < item then
                signature = repeats.combine(signature, folding.signatures[giver])
            end
        end
        folding.signatures[item] = signature
        if options.details == "gather" and role == "shape" and mark ~= "changed" and #folding.paths[item] == 0 then
            folding.paths[item] = { SHAPE_ARITHMETIC }
        end
    end
    return { members = members, depth = 0, kind = "scope" }
end

-- ---- Boxes ----

---@param group Group
---@return string
local function group_title(group)
    local name = group.name or "block"
    if not group.copies then return group.name or format.plural(#group.members, "node") end
    local stem, number = name:match "^(.-)(%d+)$"
    local last = group.last_name and group.last_name:match "%d+$"
    if number and last then name = ("%s%s–%s"):format(stem, number, last) end
    return ("%s  ×%s%s"):format(name, format.count(group.copies), group.parallel and " side by side" or "")
end

---@param folding Folding
---@param item integer
---@param box Box
---@param frame? Frame
local function add_box(folding, item, box, frame)
    folding.box_of[item] = box
    box.frame = frame
    table.insert(folding.diagram.boxes, box)
end

---@param folding Folding
---@param item integer
---@return Box
local function item_box(folding, item)
    local skeleton, id = folding.skeleton, folding.skeleton.id[item]
    if not skeleton.op[item] then return ports.of_subgraph(assert(folding.model:value(id))) end
    local node = assert(folding.model:node(id))
    local mark = mark_of(folding, item)
    local arrives = {}
    for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
        arrives[skeleton.read_value[read]] = not folding.hidden[skeleton.read_item[read]]
    end
    local emphasis = (folding.options.emphasis or {})[id] or {}
    local options = { attributes = emphasis.attributes, ports = emphasis.ports }
    function options.is_inside(value) return not arrives[value.id] end
    local box = (mark == "context" and boxes.of_context or boxes.of_node)(node, options)
    box.mark = mark
    box.has_outputs = #node.outputs > 1
    box.kind = skeleton.role[item] == "shape" and "shape" or box.kind
    return box
end

---@param folding Folding
---@param members integer[]
---@param box Box
local function mark_group(folding, members, box)
    local counts = {}
    for _, item in ipairs(members) do
        local mark = mark_of(folding, item)
        if mark then counts[mark] = (counts[mark] or 0) + 1 end
    end
    for _, mark in ipairs(format.keys(counts)) do
        if counts[mark] > (counts[box.mark] or 0) then box.mark = mark end
        if counts[mark] < #members then table.insert(box.lines, { text = counts[mark] .. " " .. mark, mark = mark }) end
    end
end

---@param folding Folding
---@param group Group
---@param address string
---@return Box
local function group_box(folding, group, address)
    local skeleton, members = folding.skeleton, group.members
    local box = boxes.of_group(skeleton, members, group_title(group))
    local last = skeleton.op[members[#members]] and assert(folding.model:node(skeleton.id[members[#members]]))
    box.type = last and group.kind ~= "shapes" and last.outputs[1] and words.type(last.outputs[1]) or nil
    box.tooltip = { format.plural(#members, "node"), "open it with inside=" .. quoting.quote(address) }
    if group.kind == "shapes" then box.lines[1] = format.plural(#members, "node") .. ": " .. box.lines[1] end
    box.address = address
    box.group = group
    mark_group(folding, members, box)
    folding.counts.folded = folding.counts.folded + 1
    if #members > (folding.example_size or 0) then folding.example, folding.example_size = address, #members end
    return box
end

---@param folding Folding
---@param group Group
---@param parent? Frame
---@param around Group
---@param address string
---@return Frame?
local function frame_of(folding, group, parent, around, address)
    local strong = group.copies ~= nil or group.kind == "subgraph"
    local is_named = group.kind == "scope" and #group.members >= LEAST_FRAMED
    local stands_out = is_named and folding.frames_scopes and #group.members < 0.7 * #around.members
    if not (strong or stands_out or folding.framed[group]) then return parent end
    local owner = group.kind == "subgraph" and around.kind == "owner" and around.name .. ": " or ""
    return {
        title = owner .. group_title(group), parent = parent, strong = strong, graph = group.graph, address = address,
        group = group,
    }
end

---@param folding Folding
---@param opened table<Group, GroupPart[]>
---@param group Group
---@param frame? Frame
---@param prefix string
local function add_parts(folding, opened, group, frame, prefix)
    local labels = groups.labels(opened[group])
    for _, part in ipairs(opened[group]) do
        if type(part) ~= "table" then
            ---@cast part integer
            add_box(folding, part, item_box(folding, part), frame)
        else
            local address = prefix .. labels[part]
            folding.counts.repeats = folding.counts.repeats + (part.copies and 1 or 0)
            if opened[part] then
                add_parts(folding, opened, part, frame_of(folding, part, frame, group, address), address .. "/")
            else
                add_box(folding, part.members[1], group_box(folding, part, address), frame)
                local box_of, box = folding.box_of, folding.box_of[part.members[1]]
                for _, item in ipairs(part.members) do
                    box_of[item] = box
                end
            end
        end
    end
end

---Later copies of a repeat are drawn by the boxes of the first.
---@param folding Folding
local function assign_copies(folding)
    for item in pairs(folding.first_copy) do
        local shown = item
        while not folding.box_of[shown] do shown = folding.first_copy[shown] end
        folding.box_of[item] = folding.box_of[shown]
    end
end

---The part of the work that does not depend on which groups are open.
---@param model Model
---@param part Graph|Node[]
---@param options FoldOptions
---@return Folding folding
---@return Opened opened The groups that the budget has room to open.
function fold.prepare(model, part, options)
    local skeleton = core.skeleton(model, part)
    ---@type Folding
    local folding = {
        model = model, skeleton = skeleton, options = options, paths = scopes.paths(model, skeleton, not options.plain),
        signatures = {}, first_copy = {}, repeat_of = {}, hidden = {}, context = {}, framed = {},
        graph = type(part) == "userdata" and part --[[@as Graph]] or nil,
        box_of = {}, diagram = { boxes = {}, arrows = {} }, root = { members = {}, depth = 0, kind = "scope" },
        counts = { folded = 0, repeats = 0, shape = 0, constant = 0, arrows = 0 },
    }
    choose_hidden(folding)
    local root = gather_members(folding)
    if options.inside then root = groups.find(folding, root, options.inside) end
    local fits = #root.members <= options.boxes and (options.details ~= "gather" or #root.members <= options.boxes / 2)
    folding.root = root
    folding.frames_scopes = not fits
    return folding, fits and opening.all(folding, root, {}) or opening.within_budget(folding, root)
end

---Gives a folding its diagram, in place of any that it had.
---@param folding Folding
---@param opened Opened
function fold.draw(folding, opened)
    local inside = folding.options.inside
    folding.box_of = {}
    folding.diagram = { boxes = {}, arrows = {} }
    add_parts(folding, opened, folding.root, nil, inside and inside .. "/" or "")
    for _, item in ipairs(folding.context) do
        add_box(folding, item, item_box(folding, item))
    end
    assign_copies(folding)
    if inside then ports.add_around(folding) else ports.add(folding, folding.graph) end
    frames.enclose(folding.diagram, not inside)
    arrows.add(folding)
end

---@param model Model
---@param part Graph|Node[]
---@param options FoldOptions
---@return Folding
function fold.diagram(model, part, options)
    local folding, opened = fold.prepare(model, part, options)
    fold.draw(folding, opened)
    return folding
end

return fold
