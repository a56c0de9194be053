-- Operators that order the elements along an axis.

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

---@type table<string, OperatorEntry>
return {
    TopK = { mend = mend_top },
    ArgMax = { mend = mending.along_axis },
    ArgMin = { mend = mending.along_axis },
}
