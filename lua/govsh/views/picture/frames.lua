-- Keeps each box in the frame of the subgraph that holds what it stands for.

local scopes = require "govsh.views.picture.scopes"

local frames = {}

---A value that leaves a part stands for its readers, and so goes where they all are.
---@param box Box
---@return Graph?
local function graph_of(box)
    local part = box.node or box.value
    if not (box.value and box.is_sink) or box.value.is_output then return part and part.graph end
    local common = nil
    for _, user in ipairs(box.value.users) do
        if common and common ~= user.graph then return box.value.graph end
        common = user.graph
    end
    return common or box.value.graph
end

---@param frame? Frame
---@param graph Graph
---@return boolean
local function is_within(frame, graph)
    while frame and frame.graph ~= graph do frame = frame.parent end
    return frame ~= nil
end

---@param diagram Diagram
---@return table<integer, Frame> frames By the id of their subgraph.
function frames.of_subgraphs(diagram)
    local found = {}
    for _, box in ipairs(diagram.boxes) do
        local frame = box.frame
        while frame do
            if frame.graph then found[frame.graph.id] = frame end
            frame = frame.parent
        end
    end
    return found
end

---Folding frames only groups. This adds the boxes that are in none: context, the border, and a body's only node.
---@param diagram Diagram
---@param may_add boolean Whether a subgraph that has no frame yet gets one.
function frames.enclose(diagram, may_add)
    local found = frames.of_subgraphs(diagram)
    local function frame_of(graph)
        if graph.owner and may_add and not found[graph.id] then
            local title = graph.owner.op .. ": " .. scopes.attribute_holding(graph)
            found[graph.id] = { title = title, strong = true, graph = graph, parent = frame_of(graph.parent) }
        end
        return found[graph.id]
    end
    for _, box in ipairs(diagram.boxes) do
        local graph = graph_of(box)
        if graph and graph.owner and not is_within(box.frame, graph) then box.frame = frame_of(graph) or box.frame end
    end
end

return frames
