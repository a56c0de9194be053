-- Views: the nodes that give the same elements, in the same order, another shape.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local zeros = require "govsh.rules.shapes.zeros"

local views = {}

views.PATTERN = "(Reshape|Flatten|Squeeze|Unsqueeze)"

---@param sizes? Size[]
---@return boolean
function views.all_numbers(sizes)
    for _, item in ipairs(sizes or { "?" }) do
        if type(item) ~= "number" then return false end
    end
    return true
end

---@param value Value|false|nil
---@return Node? producer If it is an operator of the default domain.
function views.producer(value)
    local node = value and value.producer
    return node and node.domain == "" and node or nil
end

local function moves_only_ones(transpose)
    local shape, last = transpose.inputs[1].shape, -1
    for _, axis in ipairs(shape and graph.perm(transpose) or {}) do
        if shape[axis + 1] ~= 1 then
            if axis < last then return false end
            last = axis
        end
    end
    -- Implied: those who rebuild a view ask for `shape ~= nil` too.
    return shape ~= nil
end

---@param value Value|false|nil
---@return Value? source What it is a view of.
function views.source(value)
    local node = views.producer(value)
    if node and (node.traits.view or node.op == "Transpose" and moves_only_ones(node)) then
        return node.inputs[1] or nil
    end
end

---@param node Node
---@return Reshaping? reshaping If it is a Reshape between known ranks.
function views.reshaping(node)
    -- Implied: the rules give it matched nodes, none of which has `node.domain ~= ""`.
    if node.op ~= "Reshape" or node.domain ~= "" then return nil end
    local from, to = node.inputs[1].shape, node.outputs[1].shape
    if not from or not to then return nil end
    local target = node.inputs[2].elements or {}
    for axis = #target + 1, #to do
        target[axis] = "?"
    end
    return { from = from, to = to, target = target, allowzero = (node.attrs.allowzero or 0) ~= 0 }
end

---@param nodes Node[]
---@return Reshaping[]
function views.reshapings(nodes)
    local list = {}
    for _, node in ipairs(nodes) do
        list[#list + 1] = views.reshaping(node)
    end
    return list
end

---@param short Size[]
---@param long Size[]
---@return integer[]? axes From 0: where `long` has the further sizes of 1 that are all that sets it apart.
function views.added_ones(short, long)
    local axes, at = {}, 1
    for axis, item in ipairs(long) do
        if short[at] and size.equal(short[at], item) then
            at = at + 1
        elseif item == 1 then
            axes[#axes + 1] = axis - 1
        else
            return nil
        end
    end
    return at > #short and axes or nil
end

local function with_item(list, axis, item)
    local copy = lists.copy(list)
    copy[axis] = item
    return copy
end

local function find_targets(from, to, olds, options)
    local found, copying = {}, {}
    local function offer(target, allowzero)
        if allowzero and options.opset < 14 or options.constant and not views.all_numbers(target) then return end
        -- Implied: with `allowzero`, a 0 that copies its input is tried first without it.
        for axis, item in ipairs(allowzero and {} or target) do
            -- Implied: `zeros.sound` refuses a 0 that fails `size.equal(from[axis], to[axis])`.
            if item == 0 and not (from[axis] and size.equal(from[axis], to[axis])) then return end
        end
        local new = { from = from, to = to, target = target, allowzero = allowzero }
        if zeros.sound(new, olds, options.nonzero) then found[#found + 1] = new end
    end
    local function offer_each(target, allowzero)
        for axis, item in ipairs(target) do
            if type(item) == "string" then offer(with_item(target, axis, -1), allowzero) end
        end
        offer(target, allowzero)
    end
    for axis, item in ipairs(to) do
        -- Implied: `offer` refuses a 0 that fails `size.equal(from[axis], item)`.
        copying[axis] = type(item) == "string" and from[axis] and size.equal(from[axis], item) and 0 or item
    end
    offer_each(copying, false)
    offer_each(to, false)
    offer_each(to, true)
    return found
end

-- The layers of a model ask the same few questions, so the answers are kept for each set of sizes that are not 0.
local NONE, answers = {}, setmetatable({}, { __mode = "k" })

local function spell(from, to, target, flag)
    return ("%s>%s>%s>%s"):format(table.concat(from, ";"), table.concat(to, ";"), table.concat(target, ";"), flag)
end

---Every sound way to write a Reshape's target, those that compute the least first.
---@param from Size[]
---@param to Size[]
---@param olds Reshaping[] The Reshapes that it is to replace.
---@param options {opset: integer, nonzero?: table<string, boolean>, constant?: boolean}
---@return Reshaping[] targets Not to be changed.
function views.targets(from, to, olds, options)
    local parts = { spell(from, to, { options.opset }, options.constant) }
    local scope = options.nonzero or NONE
    for index, old in ipairs(olds) do
        parts[index + 1] = spell(old.from, old.to, old.target, old.allowzero)
    end
    local key = table.concat(parts, "\n")
    local known = answers[scope] or {}
    answers[scope] = known
    known[key] = known[key] or find_targets(from, lists.copy(to), olds, options)
    return known[key]
end

local function flatten_axis(from, to)
    -- Profit: `#to == 2` spares products that cannot be equal.
    for axis = 0, #to == 2 and #from or -1 do
        if size.same_shape(to, { size.product(from, 1, axis), size.product(from, axis + 1) }) then return axis end
    end
end

---A way to view one shape as another in at most one node, with nothing to compute.
---@param from? Size[]
---@param to? Size[]
---@param olds Reshaping[]
---@param opset integer
---@return (fun(b: Builder, x: Value): Value)? build
function views.constant(from, to, olds, opset)
    if not from or not to then return nil end
    if size.same_shape(from, to) then return function(_, x) return x end end
    local added, removed = views.added_ones(from, to), views.added_ones(to, from)
    if added then return function(b, x) return b.Unsqueeze(x, { axes = added }) end end
    if removed then return function(b, x) return b.Squeeze(x, { axes = removed }) end end
    local found = views.targets(from, to, olds, { opset = opset, constant = true })[1]
    if found then
        return function(b, x)
            local target = b:const(table.move(found.target, 1, #to, 1, {}), "int64", { #to })
            return b.Reshape(x, target, { allowzero = found.allowzero and 1 or nil })
        end
    end
    local axis = flatten_axis(from, to)
    return axis and function(b, x) return b.Flatten(x, { axis = axis }) end
end

---The same, or else a way that borrows the computed target of the last of the nodes that it replaces.
---@param from? Size[]
---@param last Node
---@param nodes Node[] All of those nodes.
---@param opset integer
---@return (fun(b: Builder, x: Value): Value)? build
function views.instead_of(from, last, nodes, opset)
    local olds, old = views.reshapings(nodes), views.reshaping(last)
    local build = views.constant(from, last.outputs[1].shape, olds, opset)
    if build or not from or not old then return build end
    local copies, copies_alike = false, true
    for axis, item in ipairs(old.target) do
        if (item == 0 or item == "?") and not old.allowzero then
            copies = true
            copies_alike = copies_alike and from[axis] and old.from[axis] and size.equal(from[axis], old.from[axis])
        end
    end
    -- Implied: without `opset >= 14`, the builder refuses allowzero.
    for _, allowzero in ipairs { old.allowzero, not copies and opset >= 14 or nil } do
        local new = { from = from, to = old.to, target = old.target, allowzero = allowzero }
        if copies_alike and zeros.sound(new, olds) then
            return function(b, x) return b.Reshape(x, last.inputs[2], { allowzero = allowzero and 1 or nil }) end
        end
    end
end

---@class Factoring Two shapes of the same elements, as runs of one list of factors.
---@field sizes Size[]
---@field left integer[][] For each axis of the first shape, its places in `sizes`.
---@field right integer[][]

---@param left Size[]
---@param right Size[]
---@return Factoring?
function views.factor(left, right)
    local factoring = { sizes = {}, left = {}, right = {} }
    local function advance(shape, runs, rest)
        while rest == 1 and #runs < #shape do
            runs[#runs + 1] = {}
            rest = shape[#runs]
        end
        return rest
    end
    local a, b = advance(left, factoring.left, 1), advance(right, factoring.right, 1)
    -- Implied: the shapes have as many elements, so `a ~= 1` and `b ~= 1` fail together, or no factor is common.
    while a ~= 1 and b ~= 1 do
        local common = size.exact_div(a, b) and b or size.exact_div(b, a) and a
        -- Implied: with `a == 0` or `b == 0`, the two do not end together.
        if not common or a == 0 or b == 0 then return nil end
        table.insert(factoring.sizes, common)
        table.insert(factoring.left[#factoring.left], #factoring.sizes)
        table.insert(factoring.right[#factoring.right], #factoring.sizes)
        a = advance(left, factoring.left, size.exact_div(a, common))
        b = advance(right, factoring.right, size.exact_div(b, common))
    end
    -- Implied: shapes of as many elements end with `a == b`.
    return a == b and factoring or nil
end

return views
