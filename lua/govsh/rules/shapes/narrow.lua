-- Puts a smaller tensor in the place of one that merely repeats it, where the nodes after it broadcast it back anyway.

local size = require "govsh.core.size"

local narrow = {}

local MOST_NARROWED = 32

---Some take one operand as it is, and broadcast only the others.
---@param node Node
local function broadcasts_all(node)
    local second = node.roles[2]
    return second ~= "bound" and second ~= "like" and node.op ~= "PRelu"
end

local function broadcast(a, b)
    local result, rank = {}, math.max(#a, #b)
    for axis = 1, rank do
        result[axis] = size.broadcast(a[axis - rank + #a] or 1, b[axis - rank + #b] or 1)
    end
    return result
end

local function elementwise_shape(node, shapes)
    local result = {}
    for _, input in ipairs(node.inputs) do
        local shape = input and (shapes[input] or input.shape)
        -- Implied: after `not shape` no shape is known, so the change would spread to an output, which refuses it.
        if input and not shape then return nil end
        result = shape and broadcast(result, shape) or result
    end
    return result
end

local function matmul_shape(node, shapes)
    local batches, to = {}, node.outputs[1].shape
    for port, input in ipairs(node.inputs) do
        local old = input.shape
        local new = shapes[input] or input.shape
        if not old or #new < 2 then return nil end
        if not size.same_shape({ old[#old - 1], old[#old] }, { new[#new - 1], new[#new] }) then return nil end
        batches[port] = table.move(new, 1, #new - 2, 1, {})
    end
    local result = broadcast(batches[1], batches[2])
    return table.move(to, #to - 1, #to, #result + 1, result)
end

local function unsqueeze_shape(node, shapes)
    local input = node.inputs[1]
    local axes = node.attrs.axes or node.inputs[2].elements
    local new, rank = shapes[input], node.outputs[1].rank
    if not new or #new ~= input.rank or not axes then return nil end
    local result, added, at = {}, {}, 0
    for _, axis in ipairs(axes) do
        if not math.type(axis) then return nil end
        added[axis % rank + 1] = true
    end
    for axis = 1, rank do
        at = added[axis] and at or at + 1
        result[axis] = added[axis] and 1 or new[at]
    end
    return result
end

---The shape that a node gives on narrowed inputs; absent if it would give something else altogether.
local function shape_after(node, shapes)
    if node.domain ~= "" then return nil end
    if node.op == "MatMul" then return matmul_shape(node, shapes) end
    if node.op == "Unsqueeze" then return unsqueeze_shape(node, shapes) end
    if node.op == "Expand" then
        local target = not shapes[node.inputs[2]] and node.inputs[2].elements
        return target and broadcast(shapes[node.inputs[1]], target) or nil
    end
    if not node.traits.elementwise or not broadcasts_all(node) then return nil end
    return elementwise_shape(node, shapes)
end

---@param value Value
---@param shape Size[]
---@return table<Value, Size[]>? shapes Of the values that shrink with it; absent if anything needs one of them whole.
local function spread(value, shape)
    local shapes, pending, visits = { [value] = shape }, { value }, 0
    while #pending > 0 do
        local narrowed = table.remove(pending)
        visits = visits + 1
        if narrowed.is_output or visits > MOST_NARROWED then return nil end
        for _, user in ipairs(narrowed.users) do
            local output = user.outputs[1]
            local new = user.graph == value.graph and shape_after(user, shapes)
            if not new then return nil end
            if not size.same_shape(new, shapes[output] or output.shape) then
                shapes[output] = new
                pending[#pending + 1] = output
            end
        end
    end
    return shapes
end

-- A value that shrinks is made anew, since it no longer means what it did.
local function rebuild(value, replacement, shapes, b)
    local copies = { [value] = replacement }
    local ends = {}
    local listed = {}
    local pending = { value }
    local function inputs_of(node)
        local inputs = node.inputs
        for port, input in ipairs(inputs) do
            if shapes[input] and not copies[input] then
                local copied = inputs_of(input.producer)
                b.near = input.producer
                copies[input] = b:copy(input.producer, { inputs = copied })
            end
            inputs[port] = copies[input] or input
        end
        return inputs
    end
    while #pending > 0 do
        for _, user in ipairs(table.remove(pending).users) do
            local output = user.outputs[1]
            -- Profit: `listed[user]` and `shapes[output]` spare going through nodes twice, or past those that change.
            if not listed[user] and shapes[output] then pending[#pending + 1] = output end
            -- Profit: `listed[user]` spares changing a node twice.
            if not listed[user] and not shapes[output] then ends[#ends + 1] = user end
            listed[user] = true
        end
    end
    for _, node in ipairs(ends) do
        local olds = node.inputs
        b.model:change_node(node, { inputs = inputs_of(node) })
        for _, old in ipairs(olds) do
            if old and old.exists then b.model:prune(old) end
        end
    end
end

---@param value Value
---@param shape? Size[] Of what broadcasts to the value.
---@param make fun(): Value
---@param b Builder
---@return true? done
---@return string? why_not
function narrow.replace(value, shape, make, b)
    -- Profit: a value that fails `value.use_count > 0` is dead, and goes anyway.
    local shapes = shape and value.use_count > 0 and spread(value, shape)
    if not shapes then return nil, "a node after it needs the whole shape" end
    rebuild(value, make(), shapes, b)
    return true
end

return narrow
