-- Reductions in the one spelling that the fusions look for.

local entries = require "govsh.ops"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local sensitivity = require "govsh.graph.sensitivity"

---@param node Node
---@return integer[]? axes From the front, if it is a reduction that drops these.
local function dropped_axes(node)
    local x, axes = node.inputs[1] --[[@as Value]], graph.ints(node, "axes")
    if node.attrs.keepdims ~= 0 or axes == false or not x.rank then return nil end
    if node.attrs.axis then return graph.front_axes(x, { node.attrs.axis }) end
    return graph.front_axes(x, axes and axes[1] and axes or lists.range(0, x.rank))
end

---@param m Match
---@param b Builder
local function keep_axes(m, b)
    local node = graph.inner(m.y)
    local axes = node and dropped_axes(node)
    if not node or not axes then return nil, "it does not follow a reduction that drops axes" end
    local x = node.inputs[1] --[[@as Value]]
    if m.outputs[1].rank ~= x.rank or not lists.same(axes, graph.front_axes(x, m.added)) then
        return nil, "it adds other axes than were reduced"
    end
    return b:copy(node, { attrs = { keepdims = false } })
end

---@param m Match
---@param b Builder
local function sum_as_mean(m, b)
    local axes = graph.front_axes(m.x, m.axes)
    local number = graph.scalar(m.c)
    local count = 1
    if not axes or not number or m.x.dtype ~= "float" or not graph.covers(m.y.shape, m.c) then return nil end
    for _, axis in ipairs(axes) do count = count * (graph.length(m.x, axis) or 0) end
    local divisor = m.root.op == "Div" and number or 1 / number
    local is_count = math.abs(divisor / count - 1) < 1e-7
    if not is_count then return nil, "it is not divided by its count" end
    if sensitivity.reaches_step(m.outputs[1]) then return nil, "the result is rounded or compared" end
    return b.ReduceMean(m.x, { axes = m.axes, keepdims = m.keep })
end

---@param m Match
---@param b Builder
local function unshifted_softmax(m, b)
    if not lists.same(graph.front_axes(m.x, m.axes), entries.of(m.root.op).lanes(m.axis, m.x.rank, b.opset)) then
        return nil, "the maximum is taken along other axes"
    end
    return b:copy(m.root, { inputs = { m.x } })
end

local SUM = "y = ReduceSum<axes=axes, keepdims=keep>(x); "

---@type Rule[]
return {
    {
        name = "keep_reduced_axes", stage = "clean",
        help = "Lets a reduction keep the axes that an Unsqueeze puts back.",
        from = "Unsqueeze<axes=added>(y)", to = keep_axes,
    },
    {
        name = "sum_as_mean", stage = "clean", exclusive = true,
        help = "Makes a ReduceMean of a ReduceSum that is divided by its count.",
        from = SUM .. "(Div|Mul)(y, c:const)", to = sum_as_mean,
    },
    {
        name = "unshifted_softmax", stage = "clean", exclusive = true,
        help = "Drops the subtraction of the maximum before a Softmax, which does that itself.",
        from = "(Softmax|LogSoftmax)<axis=axis>(x - ReduceMax<axes=axes>(x))", to = unshifted_softmax,
    },
}
