-- Finds the part of a model that only serves to compute sizes, at a cost that follows that part.

local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

local MOST_LANES, MOST_FOLLOWED = 16, 64

---@class SizeSurvey
---@field sizes table<Value, Size[]> The scalars and vectors whose elements are all known as sizes.
---@field spare table<Node, boolean> What would be dead if all of those came for free.
---@field sinks table<Node, boolean> The other nodes that read one of them.
---@field sources table<Node, boolean> The other nodes that a spare one reads from.

local function known_sizes(value)
    local elements = value.dtype == "int64" and value.rank <= 1 and not value.is_output and value.elements
    if not elements or #elements > MOST_LANES then return nil end
    for _, item in ipairs(elements) do
        if item == "?" then return nil end
    end
    return elements
end

local function is_small(value)
    local shape = value and value.shape
    local count = views.all_numbers(shape) and size.product(shape)
    return math.type(count) and count <= MOST_FOLLOWED
end

local function find_sizes(readers)
    local sizes = {}
    local seen = {}
    local pending = lists.copy(readers)
    while #pending > 0 do
        for _, output in ipairs(table.remove(pending).outputs) do
            if not seen[output] and is_small(output) then
                local users = output.users
                seen[output] = true
                sizes[output] = known_sizes(output)
                table.move(users, 1, #users, #pending + 1, pending)
            end
        end
    end
    return sizes
end

local function find_spare(sizes)
    local spare, spare_uses, pending = {}, {}, {}
    local function is_spare(node)
        for _, output in ipairs(node.outputs) do
            if output and not sizes[output] and (spare_uses[output] or 0) < output.use_count then return false end
        end
        return true
    end
    for value in pairs(sizes) do
        pending[#pending + 1] = value.producer
    end
    while #pending > 0 do
        local node = table.remove(pending)
        if not spare[node] and is_spare(node) then
            spare[node] = true
            for _, input in ipairs(node.inputs) do
                if input then
                    spare_uses[input] = (spare_uses[input] or 0) + 1
                    pending[#pending + 1] = input.producer
                end
            end
        end
    end
    return spare, spare_uses
end

---@param model Model
---@return SizeSurvey
return function(model)
    local readers, counters = model:nodes_of "Shape", model:nodes_of "Size"
    table.move(counters, 1, #counters, #readers + 1, readers)
    local sizes = find_sizes(readers)
    local spare, spare_uses = find_spare(sizes)
    local survey = { sizes = sizes, spare = spare, sinks = {}, sources = {} }
    for value in pairs(sizes) do
        for _, user in ipairs(value.users) do
            survey.sinks[user] = not spare[user] or nil
        end
    end
    for value in pairs(spare_uses) do
        local producer = value.producer
        if producer and not spare[producer] then survey.sources[producer] = true end
    end
    return survey
end
