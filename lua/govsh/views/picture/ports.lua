-- The boxes at the edge of a diagram: inputs, outputs, and the values that cross the border of a part.

local boxes = require "govsh.views.picture.boxes"
local format = require "govsh.base.format"

local ports = {}

local MOST_BOXES = 10

---@class PortEntry
---@field value Value
---@field item? integer
---@field neighbour? Box A box that it is joined to.

-- Ever coarser ways to share boxes: `past.0.key` with `past.1.key`, then by where they lead, then all in one.
local KEYS = {
    function(entry) return tostring(entry.neighbour) .. entry.value.name:gsub("%f[%w]%d+%f[%W]", "") end,
    function(entry) return tostring(entry.neighbour) end,
    function(_, index) return math.min(index, MOST_BOXES) end,
}

---Where values are not named, those that one node gives or reads are one box.
local function far_end(entry, index, role)
    local value = entry.value
    if role == "source" then return value.producer or index end
    return value.use_count == 1 and value.users[1] or index
end

---@param entries PortEntry[]
---@param role "source"|"sink"
---@param brief? boolean
---@return PortEntry[][]
local function share(entries, role, brief)
    local sets
    for _, key_of in ipairs(brief and { far_end, table.unpack(KEYS) } or KEYS) do
        local found = {}
        sets = {}
        for index, entry in ipairs(entries) do
            local key = #entries <= 3 and not brief and index or key_of(entry, index, role)
            if not found[key] then
                found[key] = {}
                sets[#sets + 1] = found[key]
            end
            table.insert(found[key], entry)
        end
        if #sets <= MOST_BOXES then break end
    end
    return sets
end

---@param value Value
---@param role "source"|"sink"
---@param is_shown fun(node: Node): boolean
---@return string? whereabouts Absent for an input or an output of the graph.
local function whereabouts(value, role, is_shown)
    if role == "source" then return value.producer and "from " .. value.producer.op end
    if value.is_output then return nil end
    local ops = {}
    for _, user in ipairs(value.users) do
        if not is_shown(user) then ops[user.op] = true end
    end
    return "to " .. format.list(format.keys(ops), 3)
end

---@param folding Folding
---@return table<string, PortEntry[]> entries By role. Those that touch only context or hidden items are left out.
local function find_entries(folding)
    local skeleton, entries, reader = folding.skeleton, { source = {}, sink = {} }, {}
    for item = #skeleton.role, 1, -1 do
        local box = folding.box_of[item]
        for read = skeleton.first_read[item],
            box and box.mark ~= "context" and skeleton.first_read[item + 1] - 1 or 0 do
            reader[skeleton.read_item[read]] = box
        end
    end
    for item, role in ipairs(skeleton.role) do
        if entries[role] and not folding.box_of[item] then
            local neighbour = role == "sink" and folding.box_of[skeleton.read_item[skeleton.first_read[item]]]
                or reader[item]
            local value = assert(folding.model:value(skeleton.id[item]))
            local is_wanted = neighbour and neighbour.mark ~= "context" or (folding.options.ports or {})[value.id]
            table.insert(entries[role], is_wanted and { value = value, item = item, neighbour = neighbour } or nil)
        end
    end
    return entries
end

---Adds the inputs that no box reads, and the outputs that none gives.
---@param entries PortEntry[]
---@param values Value[]
local function complete(entries, values)
    local known = {}
    for _, entry in ipairs(entries) do
        known[entry.value] = true
    end
    for _, value in ipairs(values) do
        if not known[value] and not (value.is_input and value.weight) then entries[#entries + 1] = { value = value } end
    end
end

---@param folding Folding
---@param entries table<string, PortEntry[]>
---@param is_shown? fun(node: Node): boolean Absent for a whole graph.
local function add_boxes(folding, entries, is_shown)
    for _, role in ipairs { "source", "sink" } do
        for _, set in ipairs(share(entries[role], role, folding.options.brief)) do
            local values = {}
            for index, entry in ipairs(set) do
                values[index] = entry.value
            end
            local box, joined = boxes.of_ports(values), {}
            local line = is_shown and whereabouts(values[1], role, is_shown)
            if line then
                box.form = "border"
                box.lines = { line, table.unpack(box.lines or {}) }
            end
            if line and folding.options.brief then
                box.title = line:match " (.*)"
                box.lines = nil
                box.type = nil
                box.form = nil
                box.mark = "context"
            end
            -- Ports that share a box are those of the copies of a block.
            box.frame = #set > 1 and not line and set[1].neighbour and set[1].neighbour.frame or nil
            for _, entry in ipairs(set) do
                if entry.item then
                    folding.box_of[entry.item] = box
                elseif entry.neighbour and not joined[entry.neighbour] then
                    joined[entry.neighbour] = true
                    table.insert(folding.diagram.arrows, { from = entry.neighbour, to = box })
                end
            end
            box.is_sink = role == "sink"
            table.insert(folding.diagram.boxes, box)
        end
    end
end

---@param folding Folding
---@return fun(node: Node): boolean
local function shown_nodes(folding)
    local skeleton, shown = folding.skeleton, {}
    for item in pairs(folding.box_of) do
        if skeleton.op[item] then shown[skeleton.id[item]] = true end
    end
    return function(node) return shown[node.id] end
end

---@param value Value An input of a subgraph.
---@return Box
function ports.of_subgraph(value)
    local box, graph = boxes.of_ports { value }, value.graph
    if graph.owner and graph.owner.op == "Loop" then
        local inputs = graph.inputs
        box.lines = { value == inputs[1] and "iteration" or value == inputs[2] and "condition" or "carried round" }
    end
    return box
end

---@param folding Folding
---@param graph? Graph If the diagram is of a whole graph.
function ports.add(folding, graph)
    local entries = find_entries(folding)
    if graph then
        complete(entries.source, graph.inputs)
        complete(entries.sink, graph.outputs)
    end
    add_boxes(folding, entries, not graph and shown_nodes(folding) or nil)
end

---For a diagram of only some items of its skeleton: the values that they exchange with the others.
---@param folding Folding
function ports.add_around(folding)
    local skeleton = folding.skeleton
    local box_of = folding.box_of
    local entries = { source = {}, sink = {} }
    local met = {}
    for item in ipairs(skeleton.role) do
        for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            local giver, id = skeleton.read_item[read], skeleton.read_value[read]
            local crosses = (box_of[giver] == nil) ~= (box_of[item] == nil)
            if crosses and not (met[id] or folding.hidden[giver] or folding.hidden[item]) then
                local entry = { value = folding.model:value(id), neighbour = box_of[item] or box_of[giver] }
                met[id] = true
                entry.item = box_of[item] and giver or nil
                table.insert(entries[box_of[item] and "source" or "sink"], entry)
            end
        end
    end
    add_boxes(folding, entries, shown_nodes(folding))
end

return ports
