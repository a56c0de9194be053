-- Weights that are stored in 16 bits behind a Cast. They are quantized as the floats that the Cast gives.

local builder = require "govsh.graph.builder"
local graph = require "govsh.graph.queries"
local layers = require "govsh.tools.quantize.layers"

local storage = {}

---@alias StoredWeights {id: integer, name: string, narrow: Tensor}[] With the id of the wide constant.

---@param node Node
---@return boolean
local function widens_a_weight(node)
    local x, y = node.inputs[1], node.outputs[1]
    if not (node.traits.casts and x and y and x.is_constant) or y.is_output then return false end
    local is_widening = graph.is_float(x) and graph.is_float(y) and graph.traits(x).bits == 16
        and graph.traits(y).bits > 16
    return is_widening and layers.is_large(x.const) and layers.reader(y) ~= nil
end

---Several Casts of one weight give one constant, so that it is still stored once.
---@param draft Model
---@return StoredWeights
function storage.widen(draft)
    local stored, made = {}, {}
    for _, node in ipairs(draft.nodes) do
        if widens_a_weight(node) then
            local x, y = node.inputs[1] --[[@as Value]], node.outputs[1] --[[@as Value]]
            local key = x.id .. " " .. y.dtype
            draft:because("quantize", { node })
            local is_first = not made[key]
            made[key] = made[key] or draft:add_constant(x.const:cast(y.dtype), x.name .. "_wide", x.graph)
            local name, narrow = x.name, x.const
            if is_first and x.graph == y.graph then
                -- The constant takes over the id of y, by which keep= finds it.
                draft:replace(y, made[key])
                made[key] = y
            else
                for _, use in ipairs(y.uses) do draft:set_input(use.node, use.port, made[key]) end
            end
            stored[#stored + 1] = is_first and { id = made[key].id, name = name, narrow = narrow } or nil
        end
    end
    return stored
end

---@param found Layer[]
---@param stored StoredWeights
function storage.mark(found, stored)
    local narrow = {}
    for _, weight in ipairs(stored) do narrow[weight.id] = weight.narrow end
    for _, layer in ipairs(found) do layer.stored = narrow[layer.weight.id] end
end

---Those that got no form go back behind a Cast.
---@param draft Model
---@param stored StoredWeights
function storage.narrow(draft, stored)
    for _, weight in ipairs(stored) do
        local wide = draft:value(weight.id)
        if wide and wide.weight and wide.users[1] then
            draft:because("quantize", wide.users)
            local narrow = draft:add_constant(weight.narrow, weight.name, wide.graph)
            draft:replace(wide, builder.new(draft, { graph = wide.graph }).Cast(narrow, { to = wide.dtype }))
        end
    end
end

return storage
