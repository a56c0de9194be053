-- Transposes, joined and moved until they cancel.

local entries = require "govsh.ops"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"

local LARGEST_REGION = 32

---The one permutation that does `first` and then `second`.
local function compose(first, second)
    local perm = {}
    for i, axis in ipairs(second) do perm[i] = first[axis + 1] end
    return perm
end

local function is_identity(perm)
    for i, axis in ipairs(perm) do
        if axis ~= i - 1 then return false end
    end
    return true
end

---@param b Builder
---@param x Value
---@param perm integer[]
local function transpose_by(b, x, perm)
    return is_identity(perm) and x or b.Transpose(x, { perm = perm })
end

---@param m Match
---@param b Builder
local function join(m, b)
    local first, second = graph.perm(m.t.producer), graph.perm(m.root)
    if not first or not second then return nil, "the rank is not known" end
    return transpose_by(b, m.x, compose(first, second))
end

---Whether the node works the same on transposed inputs, given its axis anew.
---@param b Builder
---@param node Node
local function commutes(b, node)
    if node.op == "PRelu" or node.roles[2] == "like" then return false end
    local lanes = entries.of(node.op).lanes
    return node.traits.elementwise or node.traits.joins or lanes and #lanes(0, 2, b.opset) == 1
end

---@param value Value
local function is_single(value)
    return graph.covers(lists.repeated(value.rank or 0, 1), value)
end

---How many nodes it saves to have `value` computed already transposed; nil if that cannot be done.
---@param b Builder
---@param value Value
---@param perm integer[]
---@param plan {count: integer, [Value]: boolean} Gets the values whose producers are to be rebuilt.
---@return integer?
local function saving(b, value, perm, plan)
    if is_single(value) or graph.may_change(value) then return 0 end
    if value.rank ~= #perm then return nil end
    local transpose, node = graph.made_by(value, "Transpose"), graph.inner(value)
    if transpose then
        return (node and 1 or 0) - (is_identity(compose(graph.perm(transpose), perm)) and 0 or 1)
    end
    if not node or not commutes(b, node) or plan.count == LARGEST_REGION then return -1 end
    plan.count = plan.count + 1
    local total = 0
    for _, input in ipairs(node.inputs) do
        local saved = not input and 0 or saving(b, input --[[@as Value]], perm, plan)
        if not saved then return -1 end
        total = total + saved
    end
    plan[value] = total >= 0
    return math.max(total, -1)
end

---@param b Builder
---@param value Value
---@param perm integer[]
---@return Value
local function transposed(b, value, perm, plan)
    if is_single(value) then return value end
    local earlier = graph.made_by(value, "Transpose")
    if earlier then return transpose_by(b, earlier.inputs[1] --[[@as Value]], compose(graph.perm(earlier), perm)) end
    if not plan[value] then
        local missing = {}
        for axis = 1, #perm - value.rank do missing[axis] = axis - 1 end
        return b.Transpose(#missing > 0 and b.Unsqueeze(value, missing) or value, { perm = perm })
    end
    local node, inputs = value.producer --[[@as Node]], {}
    for port, input in ipairs(node.inputs) do inputs[port] = input and transposed(b, input, perm, plan) end
    local axis = not node.traits.elementwise and lists.position(perm, graph.axis(value, node.attrs.axis)) or nil
    return b:copy(node, { inputs = inputs, attrs = { axis = axis } })
end

---@param m Match
---@param b Builder
local function lift(m, b)
    local perm, plan = graph.perm(m.root), { count = 0 }
    local saved = perm and saving(b, m.x, perm, plan)
    if not perm or not saved or not plan[m.x] then return nil, "no Transpose above it would cancel" end
    -- One that merely lands on constants or on another Transpose has been saved too.
    return transposed(b, m.x, perm, plan)
end

---@param m Match
---@param b Builder
local function sink(m, b)
    local first = graph.inner(m.root.inputs[1], "Transpose")
    local perm = first and graph.perm(first)
    if not perm then return nil end
    local inputs = {}
    for port, input in ipairs(m.root.inputs) do
        local transpose = graph.inner(input, "Transpose")
        if not transpose or not lists.same(graph.perm(transpose), perm) then return nil, "the perms differ" end
        inputs[port] = transpose.inputs[1]
    end
    local axis = m.root.op == "Concat" and perm[graph.axis(m.outputs[1], m.root.attrs.axis) + 1] or nil
    return b.Transpose(b:copy(m.root, { inputs = inputs, attrs = { axis = axis } }), { perm = perm })
end

---@param m Match
---@param b Builder
local function reduce_untransposed(m, b)
    local perm = graph.perm(m.t.producer)
    local axes = {}
    local reduced = {}
    if not perm or not m.axes or #m.axes == 0 then return nil, "it names no axes" end
    for i, axis in ipairs(m.axes) do
        axes[i] = perm[axis % #perm + 1]
        reduced[axes[i]] = true
    end
    local last = -1
    for _, axis in ipairs(perm) do
        if not reduced[axis] and axis < last then return nil, "the axes that remain change places" end
        last = reduced[axis] and last or axis
    end
    table.sort(axes)
    return b:op(m.root.op, m.x, { axes = axes, keepdims = 0 })
end

---@type Rule[]
return {
    {
        name = "no_transpose", stage = "clean", help = "Removes a Transpose that leaves every axis in its place.",
        from = "Transpose<perm=p>(x)",
        where = function(m) return is_identity(graph.perm(m.root) or { 1 }) end, to = "x",
    },
    {
        name = "two_transposes", stage = "clean", help = "Joins two Transposes.",
        from = "t = Transpose<perm=p>(x); Transpose<perm=q>(t)", to = join,
    },
    {
        name = "lift_transpose", stage = "finish",
        help = "Moves a Transpose up through elementwise operators, Concat and Softmax to where it cancels.",
        from = "Transpose<perm=p>(x)", to = lift,
    },
    {
        name = "sink_transposes", stage = "finish",
        help = "Transposes the result of a Concat or an elementwise operator, in place of each of its inputs.",
        from = "(Add|Sub|Mul|Div|Min|Max|Sum|Where|Concat)<_...>(Transpose<perm=p>(x), y, zs...)", to = sink,
    },
    {
        name = "reduce_untransposed", stage = "finish",
        help = "Drops a Transpose in front of a reduction that removes the axes which it moved.", exclusive = true,
        from = "t = Transpose<perm=p>(x); (ReduceSum|ReduceMean|ReduceMax|ReduceMin)<axes=axes, keepdims=0>(t)",
        to = reduce_untransposed,
    },
}
