-- What the sample calls of several families share.

local lists = require "govsh.base.lists"

local samples = {}

---@param ... integer
---@return Wish data Of that shape, with any elements.
function samples.data(...) return { shape = { ... } } end

---@type fun(rng: Rng, rank: integer): integer
function samples.axis_in(rng, rank) return rng:between(-rank, rank - 1) end

---@type fun(rng: Rng, rank: integer): integer[]
function samples.some_axes(rng, rank)
    local axes = lists.part(rng:perm(rank), 1, rng:between(1, rank))
    for index, axis in ipairs(axes) do axes[index] = rng:chance(0.3) and axis - rank or axis end
    return axes
end

---@type SampleCall
function samples.along_axis(rng, shape) return { axis = samples.axis_in(rng, #shape), p = rng:between(1, 2) } end

---@param least integer
---@param most integer
---@return SampleInput
function samples.of_rank(least, most)
    return function(rng) return { shape = rng:shape(least, most) } end
end

---@type fun(rng: Rng, shape: integer[], given: table<string, any>, is_pool?: boolean): Plan
function samples.window(rng, shape, given, is_pool)
    local spatial, plan = #shape - 2, { auto_pad = "NOTSET" }
    local function each(high) return rng.list(spatial, function() return rng:between(1, high) end) end
    plan.kernel_shape = given.kernel_shape or rng.list(spatial, function()
        return rng:pick { 1, 2, 2, spatial > 1 and 2 or 3 }
    end)
    plan.strides = rng:chance(0.5) and each(2)
    plan.dilations = rng:chance(0.2) and each(2)
    if not given.pads and (given.auto_pad or rng:chance(0.25)) then
        plan.auto_pad = rng:pick { "SAME_UPPER", "SAME_LOWER", "VALID" }
    elseif rng:chance(0.6) then
        plan.pads = rng.list(2 * spatial, function(index)
            return is_pool and plan.kernel_shape[(index - 1) % spatial + 1] == 1 and 0 or rng:between(0, 1)
        end)
    end
    return plan
end

---An image that the settled attributes of a window fit.
---@type SampleInput
function samples.image(rng, given)
    local per_axis = given.kernel_shape or given.strides or given.dilations
    local spatial = type(per_axis) == "table" and #per_axis or type(given.pads) == "table" and #given.pads // 2
        or rng:pick { 1, 1, 2 }
    local image = rng.list(spatial, function() return rng:between(2, spatial == 1 and 5 or 3) end)
    for axis, span in ipairs(type(given.kernel_shape) == "table" and given.kernel_shape or {}) do
        image[axis] = math.max(image[axis], span + rng:between(-1, 2))
    end
    return { shape = { rng:pick { 1, 1, 2 }, (given.group or 1) * rng:between(1, 2), table.unpack(image) } }
end

return samples
