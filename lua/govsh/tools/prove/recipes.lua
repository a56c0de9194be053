-- How to call each operator on a first input of a given shape, so that the call is likely to be valid.

local Draw = require "govsh.tools.prove.draw"

local recipes = {}

---@class Plan By the names of attributes and inputs. An input has a list of integers, or `shape` for data, or `false`.
---@field outputs? integer
---@field [string] any

---@alias Recipe fun(draw: Draw, shape: integer[], given: table<string, any>): Plan

local list = Draw.list

local function copy(items, first, last) return table.move(items, first or 1, last or #items, 1, {}) end

local function data(...) return { shape = { ... } } end

local function axis_in(draw, rank) return draw:between(-rank, rank - 1) end

local function some_axes(draw, rank)
    local axes = copy(draw:perm(rank), 1, draw:between(1, rank))
    for index, axis in ipairs(axes) do axes[index] = draw:chance(0.3) and axis - rank or axis end
    return axes
end

local function window(draw, shape, given, is_pool)
    local spatial, plan = #shape - 2, { auto_pad = "NOTSET" }
    local function each(high) return list(spatial, function() return draw:between(1, high) end) end
    plan.kernel_shape = given.kernel_shape or list(spatial, function()
        return draw:pick { 1, 2, 2, spatial > 1 and 2 or 3 }
    end)
    plan.strides, plan.dilations = draw:chance(0.5) and each(2), draw:chance(0.2) and each(2)
    if not given.pads and (given.auto_pad or draw:chance(0.25)) then
        plan.auto_pad = draw:pick { "SAME_UPPER", "SAME_LOWER", "VALID" }
    elseif draw:chance(0.6) then
        plan.pads = list(2 * spatial, function(index)
            return is_pool and plan.kernel_shape[(index - 1) % spatial + 1] == 1 and 0 or draw:between(0, 1)
        end)
    end
    return plan
end

local function convolution(is_transposed)
    return function(draw, shape, given)
        local plan, channels, each = window(draw, shape, given), shape[2] or 1, draw:between(1, 2)
        plan.group = given.group or draw:pick { 1, 1, channels }
        local first, second = each * plan.group, channels // plan.group
        if is_transposed then first, second = channels, each end
        plan.W, plan.B = data(first, second, table.unpack(plan.kernel_shape)), data(each * plan.group)
        return plan
    end
end

local function pool(draw, shape, given)
    local plan = window(draw, shape, given, true)
    plan.ceil_mode, plan.count_include_pad = draw:pick { 0, 0, 1 }, draw:between(0, 1)
    return plan
end

local function reduction(draw, shape)
    return { axes = draw:chance(0.85) and some_axes(draw, #shape), keepdims = draw:between(0, 1),
        noop_with_empty_axes = draw:pick { 0, 0, 1 } }
end

local function along_axis(draw, shape) return { axis = axis_in(draw, #shape), p = draw:between(1, 2) } end

local function by_channel(draw, shape)
    local vector, positive = data(shape[2] or 1), { shape = { shape[2] or 1 }, style = "fractions" }
    return { scale = vector, B = vector, bias = vector, mean = vector, input_mean = vector, var = positive,
        input_var = positive, num_groups = draw:pick { 1, shape[2] } }
end

local function by_row(draw, shape, given)
    local axis = given.axis or draw:pick { -1, -1, math.max(#shape - 2, 0) }
    local row = { shape = copy(shape, axis % math.max(#shape, 1) + 1) }
    return { axis = axis, Scale = row, scale = row, B = row }
end

local function quantization(draw, shape)
    local axis = axis_in(draw, #shape)
    local own = draw:chance(0.3) and #shape > 0 and { shape[axis % #shape + 1] } or {}
    local scale, zero = { shape = own, style = "fractions" }, { shape = own }
    return { axis = axis, x_scale = scale, y_scale = scale, x_zero_point = zero, y_zero_point = zero }
end

local function regrouped(draw, shape)
    local target = {}
    for _, length in ipairs(shape) do
        if target[1] and draw:chance(0.4) then target[#target] = target[#target] * length
        else table.insert(target, draw:chance(0.8) and #target + 1 or 1, length) end
    end
    if draw:chance(0.2) then table.insert(target, draw:between(1, #target + 1), 1) end
    for axis, length in ipairs(target) do target[axis] = length == shape[axis] and draw:chance(0.4) and 0 or length end
    if target[1] and draw:chance(0.3) then target[draw:between(1, #target)] = -1 end
    return target
end

local function slice(draw, shape)
    local axes, is_backward = some_axes(draw, #shape), draw:chance(0.2)
    local function each(choices) return list(#axes, function() return draw:pick(choices) end) end
    local low, high = each { 0, 0, 0, 1, -2 }, each { 1, 2, -1, 9, 9 }
    if is_backward then
        return { axes = axes, starts = high, ends = each { 0, -9, -9 }, steps = each { -1, -1, -2 } }
    end
    return { axes = axes, starts = low, ends = high, steps = each { 1, 1, 1, 2 } }
end

local function pad(draw, shape)
    local spared, most = #shape > 2 and draw:chance(0.8) and 2 or 0, draw:pick { 0, 1, 1, 1 }
    local least = draw:chance(0.15) and -1 or 0
    local pads = list(2 * #shape, function(index)
        return (index - 1) % #shape < spared and 0 or draw:between(least, most)
    end)
    return { pads = pads, mode = draw:pick { "constant", "constant", "edge", "reflect" }, constant_value = data(),
        axes = false }
end

local function split(draw, shape, given)
    local axis = given.axis or axis_in(draw, #shape)
    local left, count = shape[axis % math.max(#shape, 1) + 1] or 1, given.outputs
    count = count or draw:between(1, left)
    local lengths = list(count, function(index)
        local length = index == count and left or draw:between(1, left - count + index)
        left = left - length
        return length
    end)
    return { axis = axis, split = lengths, outputs = count }
end

local function gemm(draw, shape, given)
    local plan = { transA = given.transA or draw:between(0, 1), transB = given.transB or draw:between(0, 1) }
    local rows, inner, columns = shape[1 + plan.transA], shape[2 - plan.transA], draw:size()
    plan.B = plan.transB == 1 and data(columns, inner) or data(inner, columns)
    plan.C = { shape = draw:within { rows or 1, columns } }
    plan.alpha, plan.beta = draw:pick { 1.0, 1.0, 2.0, -3.0 }, draw:pick { 1.0, 1.0, 2.0, 0.0 }
    return plan
end

local function matmul(draw, shape)
    local inner = shape[#shape] or 1
    if draw:chance(0.25) then return { B = data(inner) } end
    local other = draw:chance(0.6) and {} or draw:chance(0.7) and draw:within(copy(shape, 1, #shape - 2))
        or draw:shape(1, 1)
    other[#other + 1], other[#other + 2] = inner, draw:size()
    return { B = { shape = other } }
end

local function cast(draw) return { to = draw:pick { 1, 1, 2, 6, 7, 9, 10, 11 } } end

---@type table<string, Recipe>
local RECIPES = {
    Conv = convolution(false), ConvTranspose = convolution(true), MaxPool = pool, AveragePool = pool, LpPool = pool,
    Softmax = along_axis, LogSoftmax = along_axis, LpNormalization = along_axis, Flatten = along_axis,
    BatchNormalization = by_channel, InstanceNormalization = by_channel, GroupNormalization = by_channel,
    LayerNormalization = by_row, RMSNormalization = by_row, SimplifiedLayerNormalization = by_row,
    QuantizeLinear = quantization, DequantizeLinear = quantization, MeanVarianceNormalization = reduction,
    Slice = slice, Pad = pad, Split = split, Gemm = gemm, MatMul = matmul, Cast = cast,
    Transpose = function(draw, shape) return { perm = #shape > 0 and draw:chance(0.9) and draw:perm(#shape) } end,
    Reshape = function(draw, shape) return { shape = regrouped(draw, shape) } end,
    Unsqueeze = function(draw, shape) return { axes = { axis_in(draw, #shape + 1) } } end,
    Tile = function(draw, shape) return { repeats = list(#shape, function() return draw:pick { 1, 1, 2 } end) } end,
    Clip = function() return { min = data(), max = data() } end,
    Dropout = function() return { ratio = { shape = {}, style = "fractions" }, training_mode = false } end,
    Trilu = function(draw) return { upper = draw:between(0, 1), k = draw:between(-2, 2) } end,
    HardSigmoid = function(draw) return { alpha = draw:pick { 1 / 6, 0.2, 0.5, -1.0 } } end,
    Mod = function(draw) return { fmod = draw:between(0, 1) } end,
    Gelu = function(draw) return { approximate = draw:pick { "none", "tanh" } } end,
    PRelu = function(draw, shape) return { slope = { shape = draw:within(shape) } } end,
}

function RECIPES.Concat(draw, shape, given)
    local axis, other = given.axis or axis_in(draw, #shape), copy(shape)
    if #shape > 0 then other[axis % #shape + 1] = draw:size() end
    return { axis = axis, inputs = { shape = other } }
end

function RECIPES.Squeeze(draw, shape)
    local ones = {}
    for axis, length in ipairs(shape) do ones[#ones + 1] = length == 1 and axis - 1 or nil end
    return { axes = ones[1] and draw:chance(0.8) and { draw:pick(ones) } or false }
end

function RECIPES.Expand(draw, shape)
    local wider = list(#shape, function(axis)
        return shape[axis] == 1 and draw:size() or draw:pick { 1, shape[axis] }
    end)
    if draw:chance(0.3) then table.insert(wider, 1, draw:size()) end
    return { shape = wider }
end

function RECIPES.Gather(draw, shape, given)
    local axis = given.axis or axis_in(draw, #shape)
    local function index() return axis_in(draw, shape[axis % math.max(#shape, 1) + 1] or 1) end
    return { axis = axis, indices = draw:chance(0.3) and index() or list(draw:between(1, 3), index) }
end

---@param op string
---@param draw Draw
---@param shape integer[] Of the first input.
---@param given table<string, any> The attributes that are settled already.
---@return Plan
function recipes.plan(op, draw, shape, given)
    local recipe = RECIPES[op] or op:find "^Reduce" and reduction
    return recipe and recipe(draw, shape, given) or {}
end

local RANKS = { Gemm = { 2, 2 }, MatMul = { 1, 3 }, Trilu = { 2, 3 }, Transpose = { 1, 4 },
    BatchNormalization = { 2, 4 },
    InstanceNormalization = { 3, 4 }, GroupNormalization = { 3, 4 }, GlobalAveragePool = { 3, 4 },
        GlobalMaxPool = { 3, 4 } }

---@param op string
---@param draw Draw
---@param given table<string, any>
---@return integer[]? shape For the first input, if not any will do.
function recipes.first_shape(op, draw, given)
    if op:find "^Conv" or op:find "Pool$" and not op:find "^Global" then
        local per_axis = given.kernel_shape or given.strides or given.dilations
        local spatial = type(per_axis) == "table" and #per_axis or type(given.pads) == "table" and #given.pads // 2
            or draw:pick { 1, 1, 2 }
        local image = list(spatial, function() return draw:between(2, spatial == 1 and 5 or 3) end)
        for axis, span in ipairs(type(given.kernel_shape) == "table" and given.kernel_shape or {}) do
            image[axis] = math.max(image[axis], span + draw:between(-1, 2))
        end
        return { draw:pick { 1, 1, 2 }, (given.group or 1) * draw:between(1, 2), table.unpack(image) }
    end
    local ranks = op == "Transpose" and type(given.perm) == "table" and { #given.perm, #given.perm } or RANKS[op]
    return ranks and draw:shape(ranks[1], ranks[2])
end

---@param draw Draw
---@param attribute {name: string, type: string, default: any}
---@return any value For an attribute that no recipe has planned.
function recipes.attribute(draw, attribute)
    if attribute.name == "epsilon" then return draw:pick { attribute.default, 0.25 } end
    if attribute.type ~= "float" then return attribute.default end
    return draw:pick { attribute.default or 1.0, 0.25, 0.5, 2.0, -0.5, 1.0 }
end

return recipes
