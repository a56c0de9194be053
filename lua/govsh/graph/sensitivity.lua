-- Where a change that is nothing over the reals, a last digit or the sign of a zero, would show in a result.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local range = require "govsh.core.range"

local sensitivity = {}

-- Each rounding blurs a last digit further. Moving an element does not, so only the others count.
local MOST_ROUNDINGS = 32
-- The classes of operators that are exact on whole numbers, or nearly so, unlike a product with weights.
local AVERAGING = { reduction = true, pool = true, image = true }

---@param value? Value|false
local function is_sequence(value)
    return value and value.type.element ~= nil
end

---@param use Use
---@return Value[] results Where the elements at this use go on to, if they are only moved.
local function moved_to(use)
    local node = use.node
    if not node then return use.graph.owner and use.graph.owner.outputs or {} end
    if node.subgraphs[1] then return lists.joined(node.outputs, node.subgraphs[1].inputs) end
    if node.callee then return lists.joined(node.outputs, node.callee.inputs) end
    local traits = node.traits
    local moves = traits.moves_elements or traits.identity
        or is_sequence(node.inputs[1]) or is_sequence(node.outputs[1])
    -- Profit: without `node.roles[use.port] == "data"` more is followed, and rules only decline more often.
    return moves and node.roles[use.port] == "data" and node.outputs or {}
end

---Follows a float through all that moves it, and through the nodes that `carries` picks, until one `shows` the change.
---@param start Value
---@param shows fun(node: Node, port: integer): boolean?
---@param carries fun(node: Node, port: integer, depth: integer): boolean?
---@return boolean
local function reaches(start, shows, carries)
    local queue, depths = { graph.is_float(start) and start or nil }, { [start] = 0 }
    local function visit(values, depth)
        for _, value in ipairs(values) do
            -- Profit: `depths[value]` follows each value once.
            if value and not depths[value] and (graph.is_float(value) or not value.dtype) then
                depths[value] = depth
                table.insert(queue, value)
            end
        end
    end
    for _, value in ipairs(queue) do
        for _, use in ipairs(value.uses) do
            local node = use.node
            if node and shows(node, use.port) then return true end
            visit(moved_to(use), depths[value])
            if node and carries(node, use.port, depths[value]) then visit(node.outputs, depths[value] + 1) end
        end
    end
    return false
end

---@param node Node
---@param port integer
local function makes_step(node, port)
    local traits, role, result = node.traits, node.roles[port], node.outputs[1]
    -- Implied: a float that fails `role == "data"` makes the result a float.
    if traits.casts then return role == "data" and result and not graph.is_float(result) end
    return traits.steps or traits.periodic
        or role == "geometry" or role == "count" or role == "position" or role == "key"
end

---A last digit decides there, as when a position is put into its bucket, so the arithmetic must stay as it is written.
---@param value Value
---@return boolean reaches Whether it is a float that is soon rounded to a whole number, compared, or used as an angle.
function sensitivity.reaches_step(value)
    return reaches(value, makes_step, function(node, port, depth)
        local traits = node.traits
        local carries = traits.elementwise or traits.exact or AVERAGING[(ops.describe(node.op) or {}).class or false]
        return carries and node.roles[port] ~= "like" and depth < MOST_ROUNDINGS
    end)
end

---@param node Node
---@param value Value
---@return boolean has_pole Whether it may give an infinity where that input is finite, as a divisor or a logarithm may.
function sensitivity.has_pole_at(node, value)
    if not node.traits.has_pole then return false end
    if node.roles[2] ~= "exponent" then return value == node.inputs[node.traits.elementwise and #node.inputs or 1] end
    local exponent = node.inputs[2] --[[@as Value]]
    return value == node.inputs[1] and not (exponent.is_constant and (range.of_tensor(exponent.const).low or 0) >= 0)
end

---@param constant Value|false
---@return boolean
local function holds_minus_zero(constant)
    for _, element in ipairs(constant and constant.const:list() or {}) do
        if element == 0 and 1 / element < 0 then return true end
    end
    return false
end

---@param node Node
---@param port integer
local function reads_sign(node, port)
    local traits, result = node.traits, node.outputs[1]
    -- Implied: a float that fails `port == 1` makes the result a float.
    if traits.casts then return port == 1 and result and result.dtype == "string" end
    return traits.reads_bits or sensitivity.has_pole_at(node, node.inputs[port] --[[@as Value]])
end

---@param node Node
---@param port integer
local function keeps_sign(node, port)
    local traits = node.traits
    if traits.underflows or node.roles[port] == "like" then return false end
    if not (traits.adds and traits.commutative) then return traits.elementwise or traits.exact end
    -- Only the sum of two negative zeros is one.
    for _, input in ipairs(node.inputs) do
        if input and input.is_constant and not holds_minus_zero(input) then return false end
    end
    return true
end

---Whether it would show if a zero were not added: -0 + 0 is 0, and one over that has the other sign.
---@param value Value The sum or the difference.
---@param zero Value
---@return boolean
function sensitivity.shows_added_zero(value, zero)
    -- Profit: `graph.is_float(value)` spares reading the zero.
    if not graph.is_float(value) then return false end
    local subtracts = not value.producer.traits.commutative
    if subtracts and not holds_minus_zero(zero) then return false end
    return reaches(value, reads_sign, keeps_sign)
end

return sensitivity
