-- Lays the diagram of what was over that of what is.

local frames = require "govsh.views.picture.frames"

local overlay = {}

---@param box Box
---@param translate fun(part: Node|Value): Node|Value|nil
---@return Node|Value|string|nil identity The same for boxes of the two sides that stand for the same.
local function identity(box, translate)
    local part = box.node or box.value
    part = part and translate(part)
    return part and box.is_sink and "sink " .. part.id or part
end

local function link_key(from, to, label)
    return ("%p %p %s"):format(from, to, label)
end

---What was in a subgraph goes into the frame that the later side has for it.
---@param comparison ModelComparison
---@param old Diagram
---@param new Diagram
local function share_frames(comparison, old, new)
    local later_frames = frames.of_subgraphs(new)
    local shared = {}
    local function share(frame)
        if not frame or shared[frame] then return shared[frame] end
        local graph = frame.graph and comparison:later(frame.graph)
        shared[frame] = graph and later_frames[graph.id] or frame
        if shared[frame] == frame then frame.parent = share(frame.parent) end
        return shared[frame]
    end
    for _, box in ipairs(old.boxes) do
        box.frame = share(box.frame)
    end
end

---Marks the arrows that only one side has.
---@param comparison ModelComparison
---@param old Diagram
---@param new Diagram
---@return fun(): Diagram merge Gives both in one, after which they cannot be drawn apart.
function overlay.compare(comparison, old, new)
    local box_named = {}
    local twin = {}
    local in_old = {}
    local in_new = {}
    for _, box in ipairs(new.boxes) do
        box_named[identity(box, function(part) return part end) or box] = box
    end
    for _, box in ipairs(old.boxes) do
        twin[box] = box_named[identity(box, function(part) return comparison:later(part) end) or box] or box
    end
    for _, arrow in ipairs(new.arrows) do
        in_new[link_key(arrow.from, arrow.to, arrow.label)] = true
    end
    for _, arrow in ipairs(old.arrows) do
        local key = link_key(twin[arrow.from], twin[arrow.to], arrow.label)
        in_old[key] = true
        arrow.mark = not in_new[key] and "removed" or nil
    end
    for _, arrow in ipairs(new.arrows) do
        arrow.mark = not in_old[link_key(arrow.from, arrow.to, arrow.label)] and "added" or nil
    end
    return function()
        local merged = { boxes = {}, arrows = {} }
        share_frames(comparison, old, new)
        for _, box in ipairs(old.boxes) do
            merged.boxes[#merged.boxes + 1] = twin[box] == box and box or nil
            for _, line in ipairs(twin[box] ~= box and box.lines or {}) do
                if line.mark then table.insert(twin[box].lines, { text = "was " .. line.text, mark = "removed" }) end
            end
        end
        for _, arrow in ipairs(old.arrows) do
            merged.arrows[#merged.arrows + 1] = arrow.mark
                and { from = twin[arrow.from], to = twin[arrow.to], mark = arrow.mark, label = arrow.label }
        end
        table.move(new.boxes, 1, #new.boxes, #merged.boxes + 1, merged.boxes)
        table.move(new.arrows, 1, #new.arrows, #merged.arrows + 1, merged.arrows)
        return merged
    end
end

return overlay
