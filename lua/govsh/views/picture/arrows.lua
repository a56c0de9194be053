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
    local entrances = {}
    local inner = body.inputs
    local outer = node.inputs
    local seen = {}
    for port = node.op == "Loop" and 3 or 1, #inner == #outer and #inner or 0 do
        local id = outer[port] and outer[port].id
        if id then
            entrances[id] = not seen[id] and port_boxes[inner[port]] or nil
            seen[id] = true
        end
    end
    return entrances
end

---Between the folded boxes of a tangled graph nearly all arrows exist, and so say nothing. There, one is left out if a
---way through another box remains.
---@param folding Folding
local function thin_out(folding)
    local diagram = folding.diagram
    local place = {}
    local targets = {}
    local kept = {}
    if #diagram.arrows <= TANGLED * #diagram.boxes then return end
    for index, box in ipairs(diagram.boxes) do
        place[box] = index
        targets[box] = {}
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
        if not has_detour(arrow.from, arrow.to) then kept[#kept + 1] = arrow end
    end
    folding.counts.arrows, diagram.arrows = #diagram.arrows - #kept, kept
end

---@param folding Folding
function arrows.add(folding)
    local skeleton = folding.skeleton
    local box_of = folding.box_of
    local first_copy = folding.first_copy
    local joined = {}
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
            local from = box_of[giver]
            local to = entrances[skeleton.read_value[read]] or box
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
