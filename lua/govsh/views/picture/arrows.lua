-- The arrows between the boxes of a diagram.

local arrows = {}

-- Arrows for each box, past which a diagram is a tangle.
local TANGLED = 3

---The first state of a loop is drawn going into its body, which puts the body where it runs.
---@param node Node
---@param port_boxes table<Value, Box>
---@return table<integer, Box>? entrances By the id of the value that the loop reads.
local function loop_entrances(node, port_boxes)
    local body = (node.op == "Loop" or node.op == "Scan") and node.subgraphs[1]
    if not body then return nil end
    local entrances, inner, outer, seen = {}, body.inputs, node.inputs, {}
    for port = node.op == "Loop" and 3 or 1, #inner == #outer and #inner or 0 do
        local id = outer[port] and outer[port].id
        if id then entrances[id], seen[id] = not seen[id] and port_boxes[inner[port]] or nil, true end
    end
    return entrances
end

---Between the folded boxes of a tangled graph nearly all arrows exist, and so say nothing. There, one is left out if a
---way through another box remains.
---@param folding Folding
local function thin_out(folding)
    local diagram, place, targets, kept = folding.diagram, {}, {}, {}
    if #diagram.arrows <= TANGLED * #diagram.boxes then return end
    for index, box in ipairs(diagram.boxes) do
        place[box], targets[box] = index, {}
    end
    for _, arrow in ipairs(diagram.arrows) do
        targets[arrow.from][arrow.to] = true
    end
    local function has_detour(from, to)
        for between in pairs(from.mix and to.mix and targets[from] or {}) do
            if place[from] < place[between] and place[between] < place[to] and targets[between][to] then return true end
        end
    end
    for _, arrow in ipairs(diagram.arrows) do
        kept[#kept + 1] = not has_detour(arrow.from, arrow.to) and arrow or nil
    end
    folding.counts.arrows, diagram.arrows = #diagram.arrows - #kept, kept
end

---@param folding Folding
function arrows.add(folding)
    local skeleton, box_of, first_copy, joined = folding.skeleton, folding.box_of, folding.first_copy, {}
    local repeat_of, port_boxes, NONE = folding.repeat_of, {}, {}
    for _, box in ipairs(folding.diagram.boxes) do
        if box.value and not box.is_sink then port_boxes[box.value] = box end
    end
    for item in ipairs(skeleton.role) do
        local box = box_of[item] ---@type Box?
        if box and box.value and not box.is_sink then box = nil end
        local entrances = box and box.node and not first_copy[item] and loop_entrances(box.node, port_boxes) or NONE
        for read = skeleton.first_read[item], box and skeleton.first_read[item + 1] - 1 or 0 do
            local giver = skeleton.read_item[read]
            local from, to = box_of[giver], entrances[skeleton.read_value[read]] or box
            -- What runs within or between the later copies is already told by the first and its count.
            local is_told = first_copy[item] and repeat_of[item][giver]
            if from and from ~= to and not is_told and not (joined[from] and joined[from][to]) then
                joined[from] = joined[from] or {}
                joined[from][to] = true
                table.insert(folding.diagram.arrows, { from = from, to = to })
            end
        end
    end
    thin_out(folding)
end

return arrows
