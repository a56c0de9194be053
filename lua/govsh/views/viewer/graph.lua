-- The picture of a graph with the groups open that the user has chosen.

local columns = require "govsh.views.picture.columns"
local errors = require "govsh.base.errors"
local fold = require "govsh.views.picture.fold"
local format = require "govsh.base.format"
local groups = require "govsh.views.picture.groups"
local layout = require "govsh.views.viewer.layout"
local opening = require "govsh.views.picture.opening"

local graph = {}

-- The boxes of an overview, which is about a screen, and of what one click opens.
local OVERVIEW_BOXES, UNFOLDED_BOXES = 24, 24

-- A small graph is shown nearly whole, and a box for so few nodes is not worth a click.
local SMALL_GRAPH, SMALL_GRAPH_BOXES, FEW_NODES = 150, 60, 3

-- In rows. A click follows an arrow, so it may be longer than on paper: a whole layer's skip connection.
local LONGEST_ARROW = 24

---@class GraphRequest
---@field graph? integer The id of a function; by default the main graph.
---@field open? string[] The addresses of groups.
---@field closed? string[]
---@field reveal? integer[] The ids of nodes that must have a box of their own.
---@field details? boolean

---@class Prepared
---@field key string
---@field folding Folding
---@field opened Opened
---@field unfolded table<Group, Opened> What a click on each group opens.
---@field item_of table<integer, integer> By node id.
---@field last_id integer

-- Most of the work does not depend on what is open. The latest is kept, and the latest with nodes set apart.
---@type table<"plain"|"apart", Prepared>
local latest = {}

---@param list? any[]
---@return table<any, true>
local function set_of(list)
    local set = {}
    for _, item in ipairs(list or {}) do
        set[item] = true
    end
    return set
end

---@param model Model
---@param request GraphRequest
---@param apart integer[]
---@return Prepared
local function prepare(model, request, apart)
    local key = ("%p %s %s %s"):format(model, request.graph, request.details, table.concat(apart, " "))
    local slot = #apart > 0 and "apart" or "plain"
    if latest[slot] and latest[slot].key == key then return latest[slot] end
    local part = not request.graph and model.graph or model:find_graph(request.graph)
        or errors.raise "this version does not have that function"
    local folding, opened = fold.prepare(model, part, {
        boxes = (request.graph and part or model).node_count <= SMALL_GRAPH and SMALL_GRAPH_BOXES or OVERVIEW_BOXES,
        details = request.details and "show" or "inline", apart = set_of(apart),
    })
    folding.options.boxes = UNFOLDED_BOXES
    local item_of, last_id, ids = {}, 0, folding.skeleton.id
    for item in pairs(folding.skeleton.op) do
        item_of[ids[item]] = item
        if ids[item] > last_id then last_id = ids[item] end
    end
    latest[slot] = {
        key = key, folding = folding, opened = opened, unfolded = {}, item_of = item_of, last_id = last_id,
    }
    return latest[slot]
end

---@param group Group
---@param items table<integer, true>
---@return boolean
local function holds_any(group, items)
    for _, item in ipairs(next(items) and group.members or {}) do
        if items[item] then return true end
    end
    return false
end

---@param prepared Prepared
---@param request GraphRequest
---@return Opened
local function choose_open(prepared, request)
    local folding, open, closed = prepared.folding, set_of(request.open), set_of(request.closed)
    local wanted, chosen = {}, {}
    for _, id in ipairs(request.reveal or {}) do
        wanted[prepared.item_of[id] or 0] = true
    end
    folding.framed = {}
    local function visit(group, usual, prefix)
        chosen[group] = usual[group]
        for part, label in pairs(groups.labels(usual[group])) do
            local address = prefix .. label
            local is_slight = #part.members <= FEW_NODES and not part.copies
            if usual[part] and not closed[address] then
                visit(part, usual, address .. "/")
            elseif not closed[address] and (is_slight or open[address] or holds_any(part, wanted)) then
                prepared.unfolded[part] = prepared.unfolded[part] or opening.within_budget(folding, part)
                folding.framed[part] = part.kind ~= "owner" and not is_slight or nil
                visit(part, prepared.unfolded[part], address .. "/")
            end
        end
    end
    visit(folding.root, prepared.opened, "")
    return chosen
end

---No opening shows a node that is written into another's box, or that an earlier copy of its block stands for.
---@param model Model
---@param request GraphRequest
---@return Prepared
---@return Opened
local function open_as_asked(model, request)
    local prepared = prepare(model, request, {})
    local chosen = choose_open(prepared, request)
    local apart = {}
    for _, id in ipairs(request.reveal or {}) do
        local item = prepared.item_of[id]
        if prepared.folding.hidden[item] or prepared.folding.first_copy[item] then apart[#apart + 1] = id end
    end
    if #apart == 0 then return prepared, chosen end
    prepared = prepare(model, request, apart)
    return prepared, choose_open(prepared, request)
end

---For each node id from 1 on, the part that stands for it or -1, as in "4,7*3" for 4, 7, 7, 7. A node that is written
---into the boxes that read it goes with the first of them.
---@param prepared Prepared
---@param index_of table<Box|Frame, integer>
---@return string
local function homes(prepared, index_of)
    local folding, item_of, readers = prepared.folding, prepared.item_of, {}
    local box_of, first_read, read_item = folding.box_of, folding.skeleton.first_read, folding.skeleton.read_item
    for item = next(folding.hidden) and #folding.skeleton.role or 0, 1, -1 do
        for read = first_read[item], first_read[item + 1] - 1 do
            readers[read_item[read]] = box_of[item] or readers[item]
        end
    end
    local runs, last, first = {}, nil, 1
    for id = 1, prepared.last_id + 1 do
        local home = id <= prepared.last_id and (index_of[box_of[item_of[id]] or readers[item_of[id]]] or -1) or nil
        if home ~= last then
            runs[#runs + 1] = last and (id - first > 1 and last .. "*" .. id - first or last)
            last = home
            first = id
        end
    end
    return table.concat(runs, ",")
end

---Gives each repeat a node in each of its copies, by which the page can have that copy drawn apart.
---@param skeleton Skeleton
---@param parts table[]
---@param index_of table<Box|Frame, integer>
local function add_copies(skeleton, parts, index_of)
    local MOST_COPIES = 128
    for subject, index in pairs(index_of) do
        local group = subject.group
        if group and group.ends then
            local ids = {}
            for copy = 1, math.min(#group.ends, MOST_COPIES) do
                ids[copy] = skeleton.id[group.ends[copy]]
            end
            parts[index + 1].copies = { count = group.copies, nodes = ids }
        end
    end
end

---@param model Model
---@param request GraphRequest
---@return table picture
function graph.picture(model, request)
    local prepared, chosen = open_as_asked(model, request)
    local folding = prepared.folding
    folding.counts.arrows = 0
    fold.draw(folding, chosen)
    local picture, index_of = layout.of(columns.split(folding.diagram, 1, LONGEST_ARROW))
    add_copies(folding.skeleton, picture.panels[1].parts, index_of)
    local thinned = folding.counts.arrows
    return {
        panels = picture.panels, positions = picture.positions, homes = homes(prepared, index_of),
        name = request.graph and folding.graph.name,
        note = thinned > 0 and format.plural(thinned, "arrow") .. " left out, where a way through other boxes remains"
            or nil,
    }
end

return graph
