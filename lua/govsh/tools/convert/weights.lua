-- Stores weights in a narrower type, while the nodes that read them compute as before.

local limits = require "govsh.tools.convert.limits"
local ranges = require "govsh.tools.ranges"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local weights = {}

-- A smaller one would save less than its Cast takes, and is more likely a setting than something learned.
local LEAST_ELEMENTS = 128
local NUMERIC_ROLES = { data = true, weight = true, bias = true }

---@param value Value|false
---@param narrow Limits
---@return boolean
function weights.is_wide(value, narrow)
    local is_stored = value and value.is_constant and (value.weight or value.producer and not value.producer.inputs[1])
    local traits = value and is_stored and value.dtype and tensor.dtype(value.dtype)
    if not value or not traits or traits.kind ~= "float" or traits.bits <= tensor.dtype(narrow.target).bits then
        return false
    end
    return value.const ~= nil and value.const.count >= LEAST_ELEMENTS
end

---Whole numbers are taken for positions or codes, which must stay exact.
---@param value Value
---@param survey HazardSurvey
---@return boolean
local function fits(value, survey)
    local range, narrow = survey.found:of(value), survey.narrow
    local largest = value.weight and ranges.magnitude(range) or statistics.magnitude(value.const)
    local highest = range.whole and 1 / narrow.rounding or narrow.highest
    return largest <= highest and (largest == 0 or largest >= narrow.smallest)
end

---@param value Value
---@param kept table<integer, string>
---@return boolean
local function is_free_to_round(value, kept)
    for _, use in ipairs(value.uses) do
        local node = use.node
        if not node or kept[node.id] or not NUMERIC_ROLES[node:role(use.port)] then return false end
        if node.traits.steps or limits.class_of(node) == "quantization" then return false end
    end
    return true
end

---@param survey HazardSurvey
---@return Value[] weights Those that can be narrowed, in the order of their first use.
function weights.find(survey)
    local found, seen = {}, {}
    for _, node in ipairs(survey.model.nodes) do
        for _, input in ipairs(node.inputs) do
            if input and not seen[input] then
                seen[input] = true
                local suits = weights.is_wide(input, survey.narrow) and is_free_to_round(input, survey.kept)
                if suits and fits(input, survey) then table.insert(found, input) end
            end
        end
    end
    return found
end

---@param draft Model
---@param old Value Of an earlier version. The narrow weight takes its name.
---@param target string
---@return boolean narrowed False if no node reads it wide any more.
function weights.narrow(draft, old, target)
    local value = draft:value(old)
    if not value or value.use_count == 0 then return false end
    local uses, name, hint = value.uses, value.name, value.name .. "_" .. value.dtype
    draft:because("convert", value.users)
    local stored = draft:add_constant(value.const:cast(target), name .. "_" .. target, value.graph)
    local wide = draft:add_node {
        op = "Cast", name = hint, inputs = { stored }, outputs = { hint }, graph = value.graph,
        attrs = { to = tensor.dtype(value.dtype).number },
    }.outputs[1]
    for _, use in ipairs(uses) do draft:set_input(use.node, use.port, wide) end
    draft:prune(value)
    -- A file may hold the weight twice, and then its name is still taken.
    if not value.exists then pcall(draft.rename, draft, stored, name) end
    return true
end

return weights
