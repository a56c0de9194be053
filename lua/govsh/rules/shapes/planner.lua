-- Finds the cheapest way to compute a size, or a vector of sizes, from the tensors and the sizes that are at hand.

local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

-- Bounds on the search, which keep its cost for each vector constant.
local DEEPEST, MOST_LOOKED_AT, DEAREST = 5, 12, 40

---@class SizeRecipe A node to make, or one that is there.
---@field elements? Size[]
---@field rank? integer 0 or 1.
---@field op? string
---@field inputs SizeRecipe[]
---@field attrs? table
---@field value? Value
---@field constant? boolean
---@field weight number What its own node costs; 0 once it has been chosen.
---@field cost? number
---@field costed? integer
---@field walk? integer
---@field price? number Of a tensor: what a node that reads its shape costs.
---@field graph? Graph Where it can be read, with that graph's subgraphs.

---@class Planner
---@field opset integer
---@field numbers integer[] The constants that vectors are known to need.
---@field visible table<Graph, boolean>
---@field package recipes table<string, SizeRecipe>
---@field package holders table<string, SizeRecipe[]> The vectors that hold each size.
---@field package singles SizeRecipe[][] By rank: the chosen recipes of one size.
---@field package nodes table<string, SizeRecipe>
---@field package found table<string, SizeRecipe|false> In the present plan, as is the next.
---@field package picked table<string, SizeRecipe|false>
local Planner = {}
Planner.__index = Planner

local function key_of(elements, rank)
    return rank .. ":" .. table.concat(elements, ";")
end

local NO_INPUTS = {}

local function constant(elements, rank)
    return { constant = true, elements = elements, rank = rank, inputs = NO_INPUTS, weight = 0 }
end

---The same node is the same recipe, so that it is counted and built once. Absent if an input is.
---@return SizeRecipe?
function Planner:node(op, elements, rank, inputs, attrs)
    local parts = { op, key_of(elements, rank) }
    for index = 1, inputs.n or #inputs do
        local input = inputs[index]
        if not input then return nil end
        parts[index + 2] = input.constant and key_of(input.elements, input.rank) or ("%p"):format(input)
    end
    local key = table.concat(parts, " ")
    local recipe = self.nodes[key]
    if not recipe or recipe.graph and not self.visible[recipe.graph] then
        recipe = { op = op, elements = elements, rank = rank, inputs = inputs, attrs = attrs, weight = 1 }
        self.nodes[key] = recipe
    end
    return recipe
end

function Planner:binary(op, elements, rank, a, b)
    return self:node(op, elements, rank, { a, b, n = 2 })
end

-- A recipe notes the last walk that met it, and its cost with the last time that any weight had changed by then.
local walks, changes = 0, 0

local function add_cost(recipe, total)
    if recipe.weight == 0 or recipe.walk == walks or total > DEAREST then return total end
    recipe.walk = walks
    total = total + recipe.weight
    local inputs = recipe.inputs
    for index = 1, #inputs do
        total = add_cost(inputs[index], total)
    end
    return total
end

---@param recipe? SizeRecipe
---@return number cost Of the nodes in it that nothing chosen so far needs.
local function cost(recipe)
    if not recipe then return math.huge end
    if recipe.costed ~= changes then
        walks = walks + 1
        recipe.cost = add_cost(recipe, 0)
        recipe.costed = changes
    end
    return recipe.cost
end

local function set_weight(recipe, weight)
    if recipe.weight ~= weight and (recipe.costed or recipe.walk) then changes = changes + 1 end
    recipe.weight = weight
end

local function cheaper(best, other)
    return other and cost(other) < cost(best) - 1e-6 and other or best
end

local function map(elements, change)
    local result = {}
    for lane, item in ipairs(elements) do
        result[lane] = change(item, lane)
        if not result[lane] then return nil end
    end
    return result
end

local function first_symbolic(elements)
    for lane, item in ipairs(elements) do
        if type(item) == "string" then return item, lane end
    end
end

local function places_in(vector, elements)
    return map(elements, function(item)
        for place, held in ipairs(vector) do
            if held == item then return place - 1 end
        end
    end)
end

---Makes a recipe known, unless one that is as cheap gives the same.
---@param recipe SizeRecipe
function Planner:offer(recipe)
    local key = key_of(recipe.elements, recipe.rank)
    local known = self.recipes[key]
    if known and self.visible[known.graph] and known ~= recipe and cost(known) <= cost(recipe) then return end
    self.recipes[key] = recipe
    if recipe.weight == 0 and #recipe.elements == 1 then table.insert(self.singles[recipe.rank], recipe) end
    if recipe.rank == 0 or recipe.weight > 0 and recipe.op ~= "Shape" then return end
    for _, item in ipairs(recipe.elements) do
        local holders = type(item) == "string" and (self.holders[item] or {})
        if holders and holders[#holders] ~= recipe then
            self.holders[item] = holders
            table.insert(holders, recipe)
        end
    end
end

---Offers the shape of a tensor.
---@param tensor Value
---@param shape Size[]
---@param weight number
function Planner:offer_shape(tensor, shape, weight)
    if cost(self:known(shape, 1)) <= weight then return end
    local read = { value = tensor, inputs = {}, weight = 0, price = weight }
    local recipe = self:node("Shape", shape, 1, { read }) --[[@as SizeRecipe]]
    set_weight(recipe, weight)
    recipe.graph = tensor.graph
    self:offer(recipe)
end

---The first few of a list and the last few, where they can be read.
function Planner:some_of(list)
    local some = {}
    for index = 1, math.min(#list, 2 * MOST_LOOKED_AT) do
        local recipe = list[index <= MOST_LOOKED_AT and index or #list + MOST_LOOKED_AT + 1 - index]
        if self.visible[recipe.graph] then some[#some + 1] = recipe end
    end
    return some
end

function Planner:known(elements, rank)
    if views.all_numbers(elements) then return constant(elements, rank) end
    local recipe = self.recipes[key_of(elements, rank)]
    return recipe and self.visible[recipe.graph] and recipe or nil
end

function Planner:part_of_shape(holder, elements)
    for start = 0, #holder.elements - #elements do
        if map(elements, function(item, lane) return holder.elements[start + lane] == item end) then
            local attrs = { start = start > 0 and start or nil, ["end"] = start + #elements }
            local recipe = self:node("Shape", elements, 1, holder.inputs, attrs) --[[@as SizeRecipe]]
            if recipe.weight > 0 then set_weight(recipe, holder.inputs[1].price) end
            return recipe
        end
    end
end

function Planner:pick_anew(elements, rank)
    local best = self:known(elements, rank)
    if best and best.weight == 0 then return best end
    for _, holder in ipairs(self:some_of(self.holders[first_symbolic(elements)] or {})) do
        local places = places_in(holder.elements, elements)
        if places and rank == 1 and holder.op == "Shape" and not holder.attrs and self.opset >= 15 then
            best = cheaper(best, self:part_of_shape(holder, elements))
        end
        best = cheaper(best, places and self:binary("Gather", elements, rank, holder, constant(places, rank)))
    end
    local other = #elements == 1 and self:known(elements, 1 - rank)
    local op = rank == 1 and "Unsqueeze" or "Squeeze"
    return cheaper(best, other and self:node(op, elements, rank, { other }, { axes = { 0 } }))
end

---By picking from one vector.
function Planner:pick(elements, rank)
    local key = key_of(elements, rank)
    if self.picked[key] == nil then self.picked[key] = self:pick_anew(elements, rank) or false end
    return self.picked[key] or nil
end

---By joining parts.
function Planner:join(elements, depth)
    local parts = { [0] = { inputs = {}, weight = 0 } }
    for last = 1, #elements do
        for first = 1, last do
            local piece = parts[first - 1] and last - first + 1 < #elements and table.move(elements, first, last, 1, {})
            local recipe = piece and (#piece == 1 and self:search(piece, 1, depth) or self:pick(piece, 1))
            if recipe then
                local inputs = { table.unpack(parts[first - 1].inputs) }
                inputs[#inputs + 1] = recipe
                parts[last] = cheaper(parts[last], { inputs = inputs, weight = 1 })
            end
        end
    end
    return parts[#elements] and self:node("Concat", elements, 1, parts[#elements].inputs, { axis = 0 })
end

---By picking from a pool of sizes and numbers, which then serves later vectors at one node each.
function Planner:pool(elements, depth)
    local inputs, pooled = {}, {}
    local function add(recipe)
        inputs[#inputs + 1] = recipe
        table.move(recipe.elements, 1, #recipe.elements, #pooled + 1, pooled)
    end
    for _, item in ipairs(elements) do
        if type(item) == "string" and not places_in(pooled, { item }) then
            local best
            for _, holder in ipairs(self:some_of(self.holders[item] or {})) do
                best = cheaper(best, holder)
            end
            best = cheaper(best, self:search({ item }, 1, depth))
            if not best then return nil end
            add(best)
        end
    end
    if not places_in(pooled, elements) then add(constant(self.numbers, 1)) end
    local places = #inputs > 1 and places_in(pooled, elements)
    if not places then return nil end
    local pool = self:node("Concat", pooled, 1, inputs, { axis = 0 })
    return self:binary("Gather", elements, 1, pool, constant(places, 1))
end

local function common_divisor(a, b)
    return b == 0 and math.abs(a) or common_divisor(b, a % b)
end

local function offset_of(item)
    local terms = size.terms(item) or {}
    return terms[1] and #terms[#terms] == 0 and terms[#terms].coefficient or 0
end

local function scale_of(item)
    local terms = size.terms(item) or {}
    local scale = 0
    for _, term in ipairs(terms) do
        scale = common_divisor(scale, term.coefficient)
    end
    return terms[1] and terms[1].coefficient < 0 and -scale or scale
end

local function all_are(elements, wanted)
    return map(elements, function(item) return item == wanted end) ~= nil
end

---An operand may be one size where its lanes are all the same, if the other operand has them all.
function Planner:operand(elements, rank, depth)
    local single = #elements > 1 and all_are(elements, elements[1]) and self:search({ elements[1] }, 0, depth)
    local vector = #elements > 1 and all_are(elements, elements[1]) and self:search({ elements[1] }, 1, depth)
    return cheaper(cheaper(self:search(elements, rank, depth), single), vector)
end

---By adding numbers, or multiplying by them.
function Planner:affine(elements, rank, depth)
    local offsets = assert(map(elements, offset_of))
    if not all_are(offsets, 0) then
        local rest = map(elements, function(item, lane) return size.sub(item, offsets[lane]) end)
        local negated = map(rest, function(item) return size.sub(0, item) end)
        return cheaper(self:binary("Add", elements, rank, self:operand(rest, rank, depth), constant(offsets, rank)),
            self:binary("Sub", elements, rank, constant(offsets, rank), self:operand(negated, rank, depth)))
    end
    local scales, first = assert(map(elements, scale_of)), first_symbolic(elements)
    if all_are(scales, 1) then return nil end
    local units = map(elements, function(item, lane)
        return item == 0 and size.exact_div(first, scale_of(first)) or size.exact_div(item, scales[lane])
    end)
    return units and self:binary("Mul", elements, rank, self:operand(units, rank, depth), constant(scales, rank))
end

local OPERATORS = { div = "Div", min = "Min", max = "Max" }

---One size as an operator on two simpler ones.
local function take_apart(item, opset)
    local terms = type(item) == "string" and size.terms(item)
    if not terms then return nil end
    local head = size.mul(terms[1].coefficient, size.product(terms[1]))
    local rest = size.sub(item, head)
    if #terms > 1 then
        local shared = terms[1][1] and size.exact_div(item, terms[1][1])
        if shared then return "Mul", terms[1][1], shared end
        if terms[2].coefficient < 0 then return "Sub", head, size.sub(0, rest) end
        if terms[1].coefficient < 0 then return "Sub", rest, size.sub(0, head) end
        return "Add", head, rest
    end
    if #terms[1] > 1 then return "Mul", terms[1][1], size.exact_div(item, terms[1][1]) end
    local operation, a, b = size.operation(item)
    -- Div rounds toward zero and must not meet a 0, and Min and Max take integers from opset 12.
    local usable = opset >= 12
    if operation == "div" then usable = size.at_most(0, a) and size.at_most(1, b) end
    return usable and OPERATORS[operation] or nil, a, b
end

---By one operator on all the lanes at once.
function Planner:lanewise(elements, rank, depth)
    local op, left, right = nil, {}, {}
    for lane, item in ipairs(elements) do
        local its_op, a, b = take_apart(item, self.opset)
        if not its_op or op and its_op ~= op then return nil end
        op = its_op
        left[lane] = a
        right[lane] = b
    end
    return self:binary(op, elements, rank, self:search(left, rank, depth), self:search(right, rank, depth))
end

---By one operator on a size that has been computed already.
function Planner:derive(item, rank)
    local best
    local function try(op, known, other)
        local recipe = other and other ~= item and other ~= "?" and self:pick({ other }, rank)
        best = cheaper(best, recipe and self:binary(op, { item }, rank, known, recipe))
    end
    for _, known in ipairs(self:some_of(self.singles[rank])) do
        try("Add", known, size.sub(item, known.elements[1]))
        try("Sub", known, size.sub(known.elements[1], item))
        try("Mul", known, size.exact_div(item, known.elements[1]))
        local quotient = size.exact_div(known.elements[1], item)
        try("Div", known, math.type(quotient) and quotient or nil)
    end
    return best
end

---By reducing a vector: the least or the greatest of two sizes at any opset, and the product of a whole shape.
---A 1 in that shape may be a pinned batch, which `dim` could no longer free.
function Planner:reduce(item, rank, depth)
    local operation, a, b = size.operation(item)
    if operation == "min" or operation == "max" then
        local inputs = { self:search({ a, b }, 1, depth), n = 1 }
        return self:node(operation == "min" and "ReduceMin" or "ReduceMax", { item }, rank, inputs, { keepdims = rank })
    end
    local best, terms = nil, assert(size.terms(item))
    for _, holder in ipairs(self:some_of(self.holders[terms[1][1]] or {})) do
        if size.product(holder.elements) == item and not places_in(holder.elements, { 1 }) then
            local whole = rank == 0 and holder.op == "Shape" and not holder.attrs
            local recipe = assert(whole and self:node("Size", { item }, 0, holder.inputs)
                or self:node("ReduceProd", { item }, rank, { holder }, { keepdims = rank }))
            if whole and recipe.weight > 0 then set_weight(recipe, holder.inputs[1].price) end
            best = cheaper(best, recipe)
        end
    end
    return best
end

function Planner:search(elements, rank, depth)
    local key = key_of(elements, rank)
    if self.found[key] ~= nil then return self.found[key] or nil end
    local best = self:pick(elements, rank)
    if cost(best) > 1 and depth < DEEPEST then
        self.found[key] = best or false
        if #elements == 1 then best = cheaper(best, self:derive(elements[1], rank)) end
        if #elements == 1 then best = cheaper(best, self:reduce(elements[1], rank, depth + 1)) end
        if #elements > 1 then best = cheaper(best, self:join(elements, depth + 1)) end
        if cost(best) > 1 then best = cheaper(best, self:affine(elements, rank, depth + 1)) end
        if cost(best) > 1 then best = cheaper(best, self:lanewise(elements, rank, depth + 1)) end
        if cost(best) > 2 and #elements > 1 then best = cheaper(best, self:pool(elements, depth + 1)) end
        self.found[key] = best or false
    end
    return best
end

---@param choices {elements: Size[], rank: integer}[] Any of these will do.
---@param present? SizeRecipe What computes the first of them now.
---@return SizeRecipe? cheapest
---@return integer choice
function Planner:plan(choices, present)
    local best, chosen = present, 1
    self.found = {}
    self.picked = {}
    for index, choice in ipairs(choices) do
        -- One node that is there is beaten only by none, so that needs no search.
        local find = best == present and cost(best) <= 1 and self.known or self.search
        local recipe = cost(best) > 0 and find(self, choice.elements, choice.rank, 0) or nil
        if recipe and (recipe.constant or cheaper(best, recipe) == recipe) then best, chosen = recipe, index end
    end
    return best, chosen
end

---Marks a recipe as paid for, so that later ones build on it.
---@param recipe SizeRecipe
---@param graph Graph Where its new nodes go.
function Planner:choose(recipe, graph)
    local pending = { recipe }
    while #pending > 0 do
        local next_recipe = table.remove(pending)
        if next_recipe.weight > 0 then
            set_weight(next_recipe, 0)
            next_recipe.graph = next_recipe.graph or graph
            if next_recipe.elements then self:offer(next_recipe) end
            table.move(next_recipe.inputs, 1, #next_recipe.inputs, #pending + 1, pending)
        end
    end
end

---@param opset integer
---@param numbers integer[]
---@return Planner
return function(opset, numbers)
    local planner = { opset = opset, numbers = numbers, visible = {}, recipes = {}, holders = {}, found = {} }
    planner.nodes = setmetatable({}, { __mode = "v" })
    planner.singles = { [0] = {}, {} }
    return setmetatable(planner, Planner)
end
