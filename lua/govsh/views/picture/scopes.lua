-- Where each item of a skeleton lies: in which modules of the exporter, and in which subgraphs.

local lists = require "govsh.base.lists"

local scopes = {}

local DEEPEST = 16

---@class Enclosure A step of a path that is no module.
---@field name string
---@field kind "owner"|"subgraph"|"shapes"
---@field graph? Graph

---@alias Path (string|Enclosure)[]

---@param graph Graph
---@return string
function scopes.attribute_holding(graph)
    for name, value in pairs(graph.owner.attrs) do
        if value == graph then return name end
    end
    return graph.name
end

---@param text string
---@return string[]
local function split(text)
    local steps = {}
    for step in text:gmatch "[^/]+" do
        if #steps < DEEPEST then steps[#steps + 1] = step end
    end
    return steps
end

---@param path Path
---@return Path
local function extended(path, ...)
    return table.move({ ... }, 1, select("#", ...), #path + 1, lists.copy(path))
end

---A node in a subgraph repeats the modules around the subgraph's owner, which its path has already.
---@param base Path
---@param scope string
---@return Path
local function under(base, scope)
    local steps, known = split(scope), {}
    for _, step in ipairs(base) do
        known[step] = true
    end
    local first = 1
    while known[steps[first]] do first = first + 1 end
    return extended(base, table.unpack(steps, first))
end

---@param model Model
---@param skeleton Skeleton
---@param use_names boolean Whether to go by the exporter's modules at all.
---@return Path[] paths By item. Items in one place share a table.
function scopes.paths(model, skeleton, use_names)
    local paths = {}
    local bases = {}
    local cache = {}
    local owner_paths = {}
    local item_of = {}
    local base_of, inherited_path

    local function named_path(item)
        local base = base_of(skeleton.graph[item])
        local scope = use_names and skeleton.scope[item]
        if not scope then return nil end
        cache[base] = cache[base] or {}
        cache[base][scope] = cache[base][scope] or under(base, scope)
        return cache[base][scope]
    end

    function base_of(id)
        if bases[id] then return bases[id] end
        local graph = assert(model:find_graph(id))
        local owner = graph.owner
        local item = owner and item_of[owner.id]
        if owner and not owner_paths[owner.id] then
            local around = item and (named_path(item) or inherited_path(item)) or base_of(owner.graph.id)
            owner_paths[owner.id] = extended(around, { name = owner.op, kind = "owner" })
        end
        local step = owner and { name = scopes.attribute_holding(graph), kind = "subgraph", graph = graph }
        bases[id] = owner and extended(owner_paths[owner.id], step) or {}
        return bases[id]
    end

    -- A node that the exporter gave no module goes with what it reads.
    function inherited_path(item)
        for read = skeleton.first_read[item], skeleton.first_read[item + 1] - 1 do
            local giver = skeleton.read_item[read]
            local is_sibling = skeleton.role[giver] == "node" and skeleton.graph[giver] == skeleton.graph[item]
            if is_sibling and not owner_paths[skeleton.id[giver]] then return paths[giver] end
        end
    end

    for item, role in ipairs(skeleton.role) do
        if role == "node" then item_of[skeleton.id[item]] = item end
    end
    for item, role in ipairs(skeleton.role) do
        paths[item] = role == "node" and owner_paths[skeleton.id[item]] or named_path(item)
            or role ~= "sink" and inherited_path(item) or base_of(skeleton.graph[item])
    end
    return paths
end

return scopes
