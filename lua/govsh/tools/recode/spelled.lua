-- Weights that a model dequantizes in plain arithmetic, whole or after picking rows of a table.

local builder = require "govsh.graph.builder"
local graph = require "govsh.graph.queries"

local spelled = {}

---@class Derivation How a value follows from constants.
---@field picker? Node A Gather of rows, where it follows from those that the Gather's indices pick.
---@field has_codes? boolean
---@field is_scaled? boolean

---@param value Value A constant.
local function holds_codes(value)
    return graph.is_integer(value) and graph.traits(value).bits <= 8 and value.rank >= 2
end

---@param node Node
local function picks_rows(node)
    local rows = node.inputs[1]
    return graph.made_by(node.outputs[1], "Gather") and rows and rows.is_constant and node.attrs.axis == 0
end

---@param a Node
---@param b Node
local function pick_alike(a, b)
    local first, second = a.inputs[1] --[[@as Value]], b.inputs[1] --[[@as Value]]
    return a.inputs[2] == b.inputs[2] and first.rank == second.rank and first.shape[1] == second.shape[1]
end

---@param node Node
---@param picker Node
---@param known table<Value, Derivation>
local function works_within_rows(node, picker, known)
    for _, input in ipairs(node.inputs) do
        local own = known[input] and known[input].picker
        if not (own and pick_alike(own, picker) or input and not known[input] and input.rank == 0) then return false end
    end
    if not node.traits.joins then return node.traits.elementwise end
    return node.attrs.axis < 0 and -node.attrs.axis < picker.inputs[1].rank
end

---@param node Node
---@param known table<Value, Derivation>
---@return Derivation?
local function derivation_of(node, known)
    if picks_rows(node) then return { picker = node, has_codes = holds_codes(node.inputs[1] --[[@as Value]]) } end
    if #node.outputs ~= 1 or not (node.traits.elementwise or node.traits.moves_elements) then return nil end
    ---@type Derivation
    local all = { is_scaled = graph.made_by(node.outputs[1], "Mul") ~= nil }
    for _, input in ipairs(node.inputs) do
        local own = known[input] or input and input.is_constant and { has_codes = holds_codes(input) }
        if not own then return nil end
        all.picker = all.picker or own.picker
        all.has_codes = all.has_codes or own.has_codes
        all.is_scaled = all.is_scaled or own.is_scaled
    end
    return (not all.picker or works_within_rows(node, all.picker, known)) and all or nil
end

---@param b Builder
---@param value Value
---@param known table<Value, Derivation>
---@return Value whole The same arithmetic on all the rows.
local function for_all_rows(b, value, known)
    local node = known[value] and known[value].picker and value.producer
    if not node then return value end
    if picks_rows(node) then return node.inputs[1] --[[@as Value]] end
    local inputs = {}
    for port, input in ipairs(node.inputs) do inputs[port] = for_all_rows(b, input --[[@as Value]], known) end
    return (b:copy(node, { inputs = inputs }))
end

---@param value Value
---@param known table<Value, Derivation>
local function is_finished_weight(value, known)
    if not (known[value].has_codes and known[value].is_scaled and graph.is_float(value)) then return false end
    for _, use in ipairs(value.uses) do
        if not (use.node and known[use.node.outputs[1]]) then return true end
    end
    return false
end

---@param draft Model
---@param value Value
---@param known table<Value, Derivation>
---@return boolean folded
local function fold_weight(draft, value, known)
    local b, picker = builder.new(draft, { near = value.producer }), known[value].picker
    local whole = for_all_rows(b, value, known)
    local elements = b:fold(whole)
    if picker then draft:prune(whole) end
    if not elements then return false end
    draft:replace(value, picker and b.Gather(b:const(elements), picker.inputs[2]) or b:const(elements))
    return true
end

---@param draft Model
---@return integer count The weights that became floats.
function spelled.fold(draft)
    local known, derived, count = {}, {}, 0
    for _, node in ipairs(draft.nodes) do
        local value = node.outputs[1]
        local derivation = value and derivation_of(node, known)
        if value and derivation then
            known[value] = derivation
            table.insert(derived, value)
        end
    end
    for index = #derived, 1, -1 do
        local value = derived[index]
        if value.exists and is_finished_weight(value, known) and fold_weight(draft, value, known) then
            count = count + 1
        end
    end
    return count
end

return spelled
