-- Nodes side by side that do the same to one input, or to the parts of one Split, as one node.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

-- A value with more users than this is left alone, since each of them would look at all the others.
local MOST_SIBLINGS = 64

---@param node Node
local function annotations(node)
    local texts = {}
    for name, value in pairs(node.attrs) do
        texts[#texts + 1] = name:find "^__" and name .. "=" .. tostring(value) or nil
    end
    table.sort(texts)
    return table.concat(texts, ",")
end

---@param product Node
local function has_bias(product)
    local add = graph.sole_user(product.outputs[1])
    if not add or add.op ~= "Add" then return false end
    local _, bias = graph.beside_constant(add)
    return bias and graph.may_change(bias) and bias.rank == 1
end

---@param m Match
---@param b Builder
local function merge_products(m, b)
    if m.x.use_count > MOST_SIBLINGS or not m.x.rank then return nil end
    local weights = {}
    local lengths = {}
    local results = {}
    local are_biased = true
    for _, user in ipairs(m.x.users) do
        local w = user.inputs[2]
        if user.op == "MatMul" and user.domain == "" and user.graph == m.root.graph
            and graph.may_change(w) and w.rank == 2 and w.const.count > 0
            and annotations(user) == annotations(m.root) then
            lengths[#weights + 1] = w.shape[2]
            results[#weights + 1] = user.outputs[1]
            weights[#weights + 1] = w
            are_biased = are_biased and has_bias(user)
        end
    end
    if #weights < (are_biased and 2 or 3) or m.x.is_constant then return nil, "too few products share its input" end
    local product = b.MatMul(m.x, b.Concat(weights, { axis = 1 }))
    return b.model:replace(results, { b.Split(product, { split = lengths, axis = m.x.rank - 1, outputs = #weights }) })
end

---@class Parts A Split whose every part goes to a node of its own.
---@field whole Value
---@field axis integer
---@field lengths integer[]
---@field users Node[]

---@param split Node
---@param op string What each user must be.
---@return Parts?
local function parts_into(split, op)
    local whole = split.inputs[1] --[[@as Value]]
    local parts = { whole = whole, axis = graph.axis(whole, split.attrs.axis), lengths = {}, users = {} }
    for port, part in ipairs(split.outputs) do
        local user = graph.sole_user(part)
        local length = part and graph.length(part, parts.axis)
        if not user or user.op ~= op or not length or length == 0 or annotations(user) ~= annotations(split) then
            return nil
        end
        parts.users[port] = user
        parts.lengths[port] = length
    end
    return #parts.users > 1 and parts or nil
end

---@param b Builder
---@param parts Parts
---@param whole Value What the users compute, for all parts at once.
---@param finish? fun(part: Value, port: integer): Value
local function split_again(b, parts, whole, finish)
    local olds = {}
    local news = { b.Split(whole, { split = parts.lengths, axis = parts.axis, outputs = #parts.lengths }) }
    for port, user in ipairs(parts.users) do
        olds[port] = user.outputs[1]
        news[port] = finish and finish(news[port], port) or news[port]
    end
    return b.model:replace(olds, news)
end

---@param m Match
---@param b Builder
local function hoist_bias(m, b)
    local parts, biases = parts_into(m.root, "Add"), {}
    if not parts or parts.axis ~= parts.whole.rank - 1 then return nil end
    for port, add in ipairs(parts.users) do
        biases[port] = select(2, graph.beside_constant(add))
        if not graph.may_change(biases[port]) or not lists.same(biases[port].shape, { parts.lengths[port] }) then
            return nil, "an addend is no constant vector"
        end
    end
    return split_again(b, parts, parts.whole + b.Concat(biases, { axis = 0 }))
end

---Each part's last axis must be cut into rows of the same length, as a projection is into heads.
---@param m Match
---@param b Builder
local function hoist_reshape(m, b)
    local parts = parts_into(m.root, "Reshape")
    local row = parts and parts.axis == parts.whole.rank - 1 and graph.length(parts.users[1].outputs[1], -1)
    if not parts or not row or row == 0 then return nil end
    local target, rows = lists.repeated(parts.axis, 0), 0
    for port, reshape in ipairs(parts.users) do
        local wanted = table.move(parts.whole.shape, 1, parts.axis, 1, {})
        parts.lengths[port] = parts.lengths[port] // row
        table.insert(wanted, parts.lengths[port])
        table.insert(wanted, row)
        rows = rows + parts.lengths[port]
        if reshape.inputs[1] ~= m.root.outputs[port] or not size.same_shape(reshape.outputs[1].shape, wanted) then
            return nil, "the parts are reshaped in different ways"
        end
    end
    table.insert(target, rows)
    table.insert(target, row)
    return split_again(b, parts, b.Reshape(parts.whole, target))
end

---A part that is transposed otherwise than most gets what is still missing afterwards.
---@param m Match
---@param b Builder
local function hoist_transpose(m, b)
    local parts = parts_into(m.root, "Transpose")
    local votes = {}
    local common = nil
    for _, transpose in ipairs(parts and parts.users or {}) do
        local key = table.concat(graph.perm(transpose) or {}, ",")
        votes[key] = (votes[key] or 0) + 1
        common = common or votes[key] == 2 and graph.perm(transpose) or nil
    end
    if not parts or not common then return nil, "no two parts are transposed alike" end
    parts.axis = lists.position(common, parts.axis) --[[@as integer]]
    return split_again(b, parts, b.Transpose(parts.whole, { perm = common }), function(part, port)
        local perm = graph.perm(parts.users[port]) or {}
        local rest = {}
        for i, axis in ipairs(perm) do rest[i] = lists.position(common, axis) end
        return lists.same(perm, common) and part or b.Transpose(part, { perm = rest })
    end)
end

local SPLIT = "parts... = Split<_...>(x, lengths?)"

---@type Rule[]
return {
    {
        name = "merge_matmuls", stage = "last",
        help = "Merges the MatMuls that multiply one input by constant weights.",
        from = "MatMul(x, w:const)", to = merge_products,
    },
    {
        name = "bias_before_split", stage = "finish", help = "Adds the biases of all parts of a Split at once.",
        from = SPLIT, to = hoist_bias,
    },
    {
        name = "reshape_before_split", stage = "last", help = "Cuts all parts of a Split into heads at once.",
        from = SPLIT, to = hoist_reshape,
    },
    {
        name = "transpose_before_split", stage = "last", help = "Transposes all parts of a Split at once.",
        from = SPLIT, to = hoist_transpose,
    },
}
