-- Operators that order the elements along an axis.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local mending = require "govsh.ops.support.mending"

---@type Mend
local function mend_top(job, node)
    mending.along_axis(job, node)
    local axis, freed, old = mending.axis(node), job:freed(node.inputs[1])
    local count = node.inputs[2] and node.inputs[2].elements or { node.attrs.k }
    if freed[axis] and count[1] == old[axis] then
        job:refuse(node, "takes %s elements, which may come from the old size", count[1])
    end
end

---The last of equals is the first from the other end.
---@param call OpsetCall
---@param b Builder
local function search_backward(call, b)
    local x = call.inputs[1]
    local axis = call.node.attrs.axis
    local is_last = (call.attrs.select_last_index or 0) ~= 0
    call.attrs.select_last_index = nil
    if not is_last then return end
    local front = b.opset < 11 and formulas.known(graph.axis(x, axis), "the rank") or axis
    call.inputs[1] = b.Slice(x, { starts = { -1 }, ends = { math.mininteger }, axes = { front }, steps = { -1 } })
    function call.wrap(index) return formulas.length(b, x, axis) - 1 - index end
end

---Before opset 11 it gives the largest, sorted.
---@param call OpsetCall
---@param b Builder
local function largest_only(call, b)
    local wants_smallest = call.attrs.largest == 0
    call.attrs.largest = nil
    call.attrs.sorted = nil
    if not wants_smallest then return end
    call.inputs[1] = b.Neg(call.inputs[1])
    function call.wrap(values) return values and b.Neg(values) or nil end
end

---@type table<string, OperatorEntry>
return {
    TopK = { changes = { [11] = { down = largest_only } }, mend = mend_top },
    ArgMax = { changes = { [12] = { down = search_backward } }, mend = mending.along_axis },
    ArgMin = { changes = { [12] = { down = search_backward } }, mend = mending.along_axis },
}
