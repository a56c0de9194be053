-- For the meanings of operators that make one lane along an axis from another.

local lists = require "govsh.base.lists"

---@param p Prover
---@param x Array
---@param axis integer
---@param length integer Of each new lane.
---@param element fun(lane: Scalar[], place: integer): Scalar With the place in the new lane, from 1.
---@return Array
return function(p, x, axis, length, element)
    axis = axis % #x.shape + 1
    local shape, step = lists.copy(x.shape), p.count(lists.part(x.shape, axis + 1))
    shape[axis] = length
    return p.array(shape, function(index)
        local outer, inner, lane = (index - 1) // (step * length), (index - 1) % step, {}
        for at = 1, x.shape[axis] do lane[at] = x[(outer * x.shape[axis] + at - 1) * step + inner + 1] end
        return element(lane, (index - 1) // step % length + 1)
    end)
end
