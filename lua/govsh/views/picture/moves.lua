-- Finds the nodes of a hunk that only went to another place. A rule removes such a node and makes it anew.

local format = require "govsh.base.format"
local words = require "govsh.views.picture.words"

local moves = {}

---@param node Node
---@return string likeness The same for nodes of one operator, with the same attributes and constants at the same ports.
local function likeness(node)
    local parts = { format.operator(node) }
    for _, name in ipairs(format.keys(node.attr_specs)) do
        parts[#parts + 1] = name
    end
    for _, input in ipairs(node.inputs) do
        parts[#parts + 1] = input and (words.stored(input) and "constant" or "computed") or "absent"
    end
    return table.concat(parts, " ")
end

---@param a any
---@param b any
---@return boolean
local function is_same_data(a, b)
    if type(a) == "userdata" or type(b) == "userdata" then return false end
    if type(a) ~= "table" or type(b) ~= "table" then return a == b end
    for key in pairs(a) do
        if not is_same_data(a[key], b[key]) then return false end
    end
    return #a == #b
end

---Of two nodes that each combine several computed values, the second is another computation and not the first moved,
---unless it reads the same values from another graph.
---@param comparison ModelComparison
---@param old Node
---@param new Node
---@return boolean
local function is_move(comparison, old, new)
    local computed, rewired, new_inputs = 0, 0, new.inputs
    for port, was in ipairs(old.inputs) do
        local stored, is = was and words.stored(was), new_inputs[port] --[[@as Value]]
        if stored and not stored:identical(assert(words.stored(is))) then return false end
        if was and not stored then
            computed = computed + 1
            rewired = rewired + (comparison:later(was) == is and 0 or 1)
        end
    end
    if not is_same_data(old.attr_specs, new.attr_specs) then return false end
    return computed == 1 and rewired == 1 or comparison:later(old.graph) ~= new.graph
end

---@param nodes Node[]
---@return table<string, Node|false> nodes By likeness; `false` where several share it.
local function by_likeness(nodes)
    local found = {}
    for _, node in ipairs(nodes) do
        local key = likeness(node)
        found[key] = found[key] == nil and node.op ~= "Constant" and node
    end
    return found
end

---@param comparison ModelComparison
---@param hunk Hunk
---@return table<Node, true> moved Nodes of both models.
function moves.find(comparison, hunk)
    local moved, added = {}, by_likeness(hunk.added)
    for key, old in pairs(by_likeness(hunk.removed)) do
        local new = added[key]
        if old and new and is_move(comparison, old, new) then
            moved[old] = true
            moved[new] = true
        end
    end
    return moved
end

return moves
