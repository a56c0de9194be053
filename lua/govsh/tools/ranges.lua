-- The ranges of a model's values under what `input` states, and the first node at which each hazard can arise.

local core = require "govsh.core.range"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local tensor = require "govsh.core.tensor"

local ranges = {}

local FLOAT16_LIMIT = tensor.dtype("float16").highest

---@param value Value
---@return string?
local function kind_of(value)
    return value.dtype and tensor.dtype(value.dtype).kind
end

---@param input Value
---@return Range? stated
local function stated_range(input)
    local spec = inputs.spec(input) or {}
    if spec.low then return { low = spec.low, high = spec.high } end
    local data = spec.data
    return data and not data.kind and core.of_tensor(data --[[@as Tensor]]) or nil
end

---@param found Ranges
---@param input Value
local function assume_sizes(found, input)
    local spec, fixed = inputs.spec(input) or {}, inputs.sizes()
    local given = spec.shape or spec.data and spec.data.shape or {}
    for axis, label in ipairs((input.declared or input.type).shape or {}) do
        local size = math.type(given[axis]) and given[axis] or fixed[label]
        if size then found:assume_size(input, axis - 1, size --[[@as integer]]) end
    end
end

---An input that is not stated may be any finite numbers, in any size but 0.
---@param model Model
---@return Ranges found
---@return Value[] open The inputs of numbers for which no range is stated.
function ranges.of(model)
    local found, open = core.new(model, { finite_inputs = true, filled_inputs = true }), {}
    for _, input in ipairs(inputs.of(model)) do
        local stated = stated_range(input) or input.weight and core.of_tensor(input.weight)
        if stated then
            found:assume(input, stated)
        elseif kind_of(input) ~= "bool" and kind_of(input) ~= "string" then
            table.insert(open, input)
        end
        assume_sizes(found, input)
    end
    return found, open
end

---Ranges do not reach into calls of local functions. The values of the main graph keep their ids.
---@param model Model
---@return Model
function ranges.inlined(model)
    if #model.functions == 0 then return model end
    local draft = model:fork()
    require("govsh.core.cleanup").inline(draft)
    return draft
end

---@param range Range
---@return number magnitude Of the largest finite element.
function ranges.magnitude(range)
    return range.low and math.max(-range.low, range.high) or 0
end

---@param number number
---@param is_whole? boolean
---@return string
local function number_text(number, is_whole)
    if is_whole and math.abs(number) < 1e9 then return ("%d"):format(number) end
    return (("%.3g"):format(number):gsub("e%+?(%-?)0?", "e%1"))
end

---@param range Range
---@param dtype? string
---@return string text Such as "[0, 1]", or "{0, 1}" where there is nothing between.
local function numbers_text(range, dtype)
    if not range.low then return "{}" end
    local traits = tensor.dtype(dtype or "double") --[[@as DTypeTraits]]
    if traits.bits >= 16 and range.low <= traits.lowest and range.high >= traits.highest then return "any" end
    local low, high = number_text(range.low, range.whole), number_text(range.high, range.whole)
    if range.low == range.high then return ("{%s}"):format(low) end
    return (range.ends_only and "{%s, %s}" or "[%s, %s]"):format(low, high)
end

---@param range Range
---@return string text Such as "NaN ±inf"; empty if every element is finite.
local function specials_text(range)
    local sign = range.minus_infinity and (range.plus_infinity and "±" or "-") or range.plus_infinity and "+"
    local words = { range.nan and "NaN" or nil }
    if sign then table.insert(words, sign .. "inf") end
    return table.concat(words, " ")
end

---@param range Range
---@param dtype? string
---@return string
function ranges.text(range, dtype)
    local specials = specials_text(range)
    if specials == "" then return numbers_text(range, dtype) end
    return range.low and numbers_text(range, dtype) .. " or " .. specials or specials
end

---@type { key: string, name: string, can_arise: fun(range: Range): boolean? }[] The gravest first.
ranges.HAZARDS = {
    { key = "nan", name = "NaN", can_arise = function(range) return range.nan end },
    {
        key = "infinity", name = "infinity",
        can_arise = function(range) return range.minus_infinity or range.plus_infinity end,
    },
    {
        key = "overflow", name = "float16 overflow",
        can_arise = function(range) return ranges.magnitude(range) > FLOAT16_LIMIT end,
    },
}

---@class RangeHazards The first node at which each can arise.
---@field nan? Node
---@field infinity? Node
---@field overflow? Node Of float16.
---@field unchecked Node[] Those without a range rule. What follows from them is not judged.

---@param node Node
---@param marked table<Value, boolean>
local function reads_marked(node, marked)
    for _, values in ipairs { node.traits.shape_only and {} or node.inputs, node.captures } do
        for _, value in ipairs(values) do
            if marked[value] then return true end
        end
    end
    return false
end

---@param node Node
---@return Value[]
local function float_outputs(node)
    local floats = {}
    for _, output in ipairs(node.outputs) do
        local is_float = output and (kind_of(output) == "float" or not output.dtype and not output.type.element)
        if output and is_float and not output.is_constant then table.insert(floats, output) end
    end
    return floats
end

---@class HazardSearch
---@field found Ranges
---@field hazards RangeHazards
---@field unknown table<Value, boolean> It may be anything only for want of a rule.
---@field wanted? table<integer, boolean> By node id.

---@param search HazardSearch
---@param node Node
local function judge(search, node)
    local floats = float_outputs(node)
    local lacks_rule = #floats > 0 and not search.found:has_rule(node)
    local follows_unknown = reads_marked(node, search.unknown)
    if lacks_rule then table.insert(search.hazards.unchecked, node) end
    for _, output in ipairs(floats) do
        local range = search.found:of(output)
        search.unknown[output] = lacks_rule or follows_unknown
        for _, hazard in ipairs(search.unknown[output] and {} or ranges.HAZARDS) do
            if not search.hazards[hazard.key] and hazard.can_arise(range) then search.hazards[hazard.key] = node end
        end
    end
end

---@param search HazardSearch
---@param graph Graph
local function search_graph(search, graph)
    for _, node in ipairs(graph.nodes) do
        if graph.owner or not search.wanted or search.wanted[node.id] then
            for _, inner in ipairs(search.found:has_rule(node) and node.subgraphs or {}) do
                search_graph(search, inner)
            end
            judge(search, node)
        end
    end
end

---@param values Value[]
---@param follows? fun(node: Node, port: integer, input: Value|false): boolean
---@return table<integer, boolean> ids Of the nodes that they depend on.
---@return table<Value, boolean> reached
local function ancestors(values, follows)
    local ids, reached, pending = {}, {}, table.move(values, 1, #values, 1, {})
    local function reach(node)
        if not node or ids[node.id] then return end
        ids[node.id] = true
        for port, input in ipairs(node.inputs) do
            if not follows or follows(node, port, input) then table.insert(pending, input) end
        end
        table.move(node.captures, 1, #node.captures, #pending + 1, pending)
        return reach(node.graph.owner)
    end
    while #pending > 0 do
        local value = table.remove(pending)
        reached[value] = true
        reach(value and (value.producer or value.graph.owner))
    end
    return ids, reached
end

---@param node Node
---@param port integer
---@param input Value|false
---@return boolean counts Whether the size of its elements bears on that of the results.
local function bears_on_range(node, port, input)
    local role = node:role(port)
    if node.traits.moves_elements then return role == "data" end
    return not node.traits.shape_only and role ~= "index" and role ~= "shape" and role ~= "like"
        and input and kind_of(input) ~= "bool"
end

---@param open Value[]
---@param nodes Node[]
---@return Value[] inputs Those of the open ones whose ranges those of the nodes rest on.
function ranges.resting_on(open, nodes)
    local outputs = {}
    for _, node in ipairs(nodes) do
        table.move(node.outputs, 1, #node.outputs, #outputs + 1, outputs)
    end
    local _, reached = ancestors(outputs, bears_on_range)
    return lists.filter(open, function(input) return reached[input] end)
end

---@param model Model
---@param found Ranges
---@param values? Value[] Only on the way to these.
---@return RangeHazards
function ranges.hazards(model, found, values)
    local search = { found = found, hazards = { unchecked = {} }, unknown = {}, wanted = values and ancestors(values) }
    search_graph(search, model.graph)
    return search.hazards
end

return ranges
