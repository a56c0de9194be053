-- The arrows between the boxes of a diagram.

local arrows = {}

-- Arrows for each box, past which a diagram is a tangle.
local TANGLED = 3

local LONGEST_LABEL = 32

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

---What the arrows into a node must say, since their places say nothing of which input is which.
---@param folding Folding
---@param item integer
---@return table<integer, string> ports By the id of the value that is read, such as "2" or "1,3".
local function input_numbers(folding, item)
    local skeleton, arrives = folding.skeleton, {}
    for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
        arrives[skeleton.read_value[read]] = not folding.hidden[skeleton.read_item[read]]
    end
    local node = assert(folding.model:node(skeleton.id[item]))
    local inputs, numbers, count, last, has_twice = node.inputs, {}, 0, 0, false
    for port, input in ipairs(inputs) do
        local id = input and input.id or 0
        if arrives[id] then
            has_twice = has_twice or numbers[id] ~= nil
            numbers[id] = numbers[id] and (numbers[id] .. "," .. port):sub(1, LONGEST_LABEL + 1) or tostring(port)
            count = count + 1
            last = port
        end
    end
    local is_open_to_doubt = count > 1 or #inputs > 2 and last > 1
    return (has_twice or is_open_to_doubt and not node.traits.commutative) and numbers or {}
end

---@param folding Folding
---@param from Box
---@param value_id integer
---@param input? string
---@return string? label Which output of its node the value is, if that has several, and which input of its reader.
local function label_of(folding, from, value_id, input)
    local output = from.node and folding.model:value(value_id).port
    if not output or output == 1 and not from.has_outputs then return input end
    return "out " .. output .. (input and " → " .. input or "")
end

---@param arrow Arrow
---@param label? string
local function add_label(arrow, label)
    local known = arrow.label
    if not label or known and (known:find "…$" or (", " .. known .. ", "):find(", " .. label .. ", ", 1, true)) then
        return
    end
    label = known and known .. ", " .. label or label
    arrow.label = utf8.len(label) > LONGEST_LABEL and label:match "^(.*)," .. ", …" or label
end

---@param folding Folding
---@param port_boxes table<Value, Box>
---@return fun(item: integer, box: Box, read: integer) join Gives one read of an item its arrow.
local function joiner(folding, port_boxes)
    local skeleton, joined, NONE = folding.skeleton, {}, {}
    local current, numbers, entrances = nil, NONE, NONE
    return function(item, box, read)
        if item ~= current then
            current = item
            numbers = box.node and input_numbers(folding, item) or NONE
            entrances = box.node and not folding.first_copy[item] and loop_entrances(box.node, port_boxes) or NONE
        end
        local from, value_id = folding.box_of[skeleton.read_item[read]], skeleton.read_value[read]
        local to = entrances[value_id] or box
        if from == to then return end
        joined[from] = joined[from] or {}
        if not joined[from][to] then
            joined[from][to] = { from = from, to = to }
            table.insert(folding.diagram.arrows, joined[from][to])
        end
        add_label(joined[from][to], label_of(folding, from, value_id, to == box and numbers[value_id] or nil))
    end
end

---@param folding Folding
function arrows.add(folding)
    local first_read, read_item = folding.skeleton.first_read, folding.skeleton.read_item
    local box_of, repeat_of, port_boxes = folding.box_of, folding.repeat_of, {}
    for _, box in ipairs(folding.diagram.boxes) do
        if box.value and not box.is_sink then port_boxes[box.value] = box end
    end
    local join = joiner(folding, port_boxes)
    for item = 1, #folding.skeleton.role do
        local box, copies = box_of[item], repeat_of[item]
        local reads = box and (box.is_sink or not box.value)
        for read = first_read[item], reads and first_read[item + 1] - 1 or 0 do
            local giver = read_item[read]
            -- What runs within or between the later copies is already told by the first and its count.
            local is_told = copies and copies[giver]
            if box_of[giver] and box_of[giver] ~= box and not is_told then join(item, box, read) end
        end
    end
    thin_out(folding)
end

return arrows
