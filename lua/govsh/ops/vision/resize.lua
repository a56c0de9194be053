-- Resize, and Upsample, which it came from.

local decline = require("govsh.graph.builder.forms").decline
local forms = require "govsh.graph.builder.forms"
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local ops = require "govsh.core.ops"
local size = require "govsh.core.size"
local tensor = require "govsh.core.tensor"
local weights = require "govsh.graph.weights"

---@param value? Value|false
---@return boolean
local function is_empty(value)
    return not value or graph.length(value, 0) == 0
end

---- The lowering ----

local MOST_WEIGHTS, MOST_WHOLE_SCALE = 1 << 22, 32

---@class Sampling How a Resize reads one axis.
---@field node Node
---@field length integer
---@field scale? number
---@field size? integer

---What the kernel makes of a matrix, resizing only its first axis.
---@param b Builder
---@param sampling Sampling
---@param matrix Tensor
---@return Tensor
local function probe(b, sampling, matrix)
    local attrs, none = sampling.node.attr_specs, tensor.new({}, "float", { 0 })
    attrs.axes = nil
    local scales = sampling.scale and tensor.new({ sampling.scale, 1 }, "float") or none
    local sizes = sampling.size and tensor.new { sampling.size, matrix.shape[2] }
    local inputs = b.opset < 11 and { matrix, scales } or { matrix, none, scales, sizes }
    return (ops.apply("Resize", inputs, { attrs = attrs, opset = b.opset }))
end

---@param b Builder
---@param sampling Sampling
---@return {positions: integer[], weights: number[]}[] taps Each with a position and a weight for every result.
local function taps_of(b, sampling)
    local length = sampling.length
    if length * math.max(length, sampling.size or length * sampling.scale) > MOST_WEIGHTS then
        decline "an axis is too long"
    end
    local ones = lists.repeated(length * length, 0)
    local rows = {}
    local taps = {}
    for i = 1, length * length, length + 1 do ones[i] = 1 end
    for i, weight in ipairs(probe(b, sampling, tensor.new(ones, "double", { length, length })):list()) do
        if (i - 1) % length == 0 then table.insert(rows, {}) end
        if weight ~= 0 then table.insert(rows[#rows], { position = (i - 1) % length, weight = weight }) end
    end
    for _, row in ipairs(rows) do
        for tap = #taps + 1, #row do taps[tap] = { positions = {}, weights = {} } end
    end
    for tap, own in ipairs(taps) do
        for i, row in ipairs(rows) do
            own.positions[i] = (row[tap] or row[1] or { position = 0 }).position
            own.weights[i] = row[tap] and row[tap].weight or 0
        end
    end
    return taps
end

---@param b Builder
---@param x Value
---@param axis integer
---@param sampling Sampling
local function resampled(b, x, axis, sampling)
    if sampling.node.attrs.mode == "nearest" then
        local numbers = tensor.new(lists.range(0, sampling.length), "double", { sampling.length, 1 })
        return b.Gather(x, b:const(probe(b, sampling, numbers):list(), "int64"), { axis = axis })
    end
    local sum
    for _, tap in ipairs(taps_of(b, sampling)) do
        local shape = lists.joined({ #tap.weights }, lists.repeated(x.rank - axis - 1, 1))
        local term = b.Gather(x, tap.positions, { axis = axis }) * b:const(tap.weights, x, shape)
        sum = sum and sum + term or term
    end
    return sum or decline "its result is empty"
end

---Whether enlarging by a whole factor repeats each element that often, whatever the length.
local function repeats_elements(attrs)
    local mapping, rounding = attrs.coordinate_transformation_mode, attrs.nearest_mode
    if attrs.mode ~= "nearest" then return false end
    if not mapping or mapping == "asymmetric" then return not rounding or rounding == "floor" end
    return mapping:find "half_pixel$" and rounding:find "^round"
end

---@param b Builder
---@param x Value
---@param axis integer
---@param factor integer
local function repeated(b, x, axis, factor)
    return b.Gather(x, formulas.positions(b, formulas.length(b, x, axis) * factor) / factor, { axis = axis })
end

---Each axis is resized by itself, so the kernel can be asked which elements each result is made of.
local function lower(b, attrs, x)
    local node = b.match.root
    local scales, sizes = forms.operand(node, "scales"), forms.operand(node, "sizes")
    if attrs.coordinate_transformation_mode == "tf_crop_and_resize" then return nil, "it crops" end
    if attrs.mode ~= "nearest" and not graph.is_float(x) then return nil, "it interpolates integers" end
    if not is_empty(sizes) and (attrs.keep_aspect_ratio_policy or "stretch") ~= "stretch" then
        return nil, "it keeps the aspect ratio"
    end
    sizes = not is_empty(sizes) and formulas.known(sizes.elements, "the list of sizes")
    scales = not sizes and formulas.known(b:fold(scales), "the list of scales"):list()
    if scales and size.same_shape(x.shape, node.outputs[1].shape) and math.max(table.unpack(scales)) > 1 then
        return nil, "its scales leave every length as it is, and runtimes differ on whether it then resamples"
    end
    local y = attrs.mode == "nearest" and x or weights.wide(b, x)
    for i, axis in ipairs(attrs.axes or lists.range(0, formulas.known(x.rank, "the rank"))) do
        axis = formulas.known(x.rank and graph.axis(x, axis), "the rank")
        local factor = scales and scales[i] > 1 and math.tointeger(scales[i])
        if factor and not graph.length(x, axis) and repeats_elements(attrs) then
            y = repeated(b, y, axis, factor)
        elseif not (sizes and size.equal(sizes[i], x.shape[axis + 1]) or scales and scales[i] == 1) then
            y = resampled(b, y, axis, {
                node = node, length = formulas.known(graph.length(x, axis), "a length that it resizes"),
                scale = scales and scales[i] or nil,
                size = sizes and formulas.known(math.type(sizes[i]) and sizes[i], "a size") or nil,
            })
        end
    end
    return y == x and b.Identity(x) or weights.cast_like(b, y, x)
end

---- Opsets ----

---@param call OpsetCall
local function scales_as_list(call)
    local attrs = call.attrs
    attrs.scales = attrs.scales or { 1.0, 1.0, attrs.height_scale, attrs.width_scale }
    attrs.height_scale = nil
    attrs.width_scale = nil
    if attrs.mode == "bilinear" then attrs.mode = "linear" end
end

---The old operators pick the earlier pixel when they enlarge, and onnxruntime the later one when they shrink.
---@param scales Value
---@return string? mode Absent if it may do both.
local function old_nearest_mode(scales)
    local grows, shrinks = not scales.is_constant, not scales.is_constant
    for _, scale in ipairs(scales.const and scales.const:list() or {}) do
        grows = grows or scale > 1
        shrinks = shrinks or scale < 1
    end
    return not shrinks and "floor" or not grows and "ceil" or nil
end

---@type OpsetChange
local RENAMED = {
    up = function(call, b)
        call.op = "Resize"
        call.inputs[2] = call.inputs[2] or b:const(call.attrs.scales, "float")
        call.attrs.scales = nil
    end,
    down = function(call)
        formulas.constant(call.inputs[2], "the list of scales")
        if old_nearest_mode(call.inputs[2]) ~= "floor" then decline "Upsample cannot shrink" end
        call.op = "Upsample"
    end,
}

---Where the scales do not tell how to round, one Resize shrinks and another enlarges.
---@param call OpsetCall
---@param b Builder
local function state_coordinates(call, b)
    local x, scales = table.unpack(call.inputs)
    call.attrs.coordinate_transformation_mode = "asymmetric"
    call.inputs = { x, false, scales }
    if call.attrs.mode == "linear" then return end
    call.attrs.nearest_mode = call.node.op == "Upsample" and "floor" or old_nearest_mode(scales)
    if call.attrs.nearest_mode then return end
    call.inputs[1] = b.Resize(x, {
        scales = formulas.folded(b, b.Min(scales, 1)), coordinate_transformation_mode = "asymmetric",
        nearest_mode = "ceil",
    })
    call.inputs[3] = formulas.folded(b, b.Max(scales, 1))
    call.attrs.nearest_mode = "floor"
end

---@param from Size
---@param to Size
---@return number? scale One that gives that size, and places the samples as that size does.
local function scale_between(from, to)
    if size.equal(from, to) then return 1 end
    for factor = 2, MOST_WHOLE_SCALE do
        if size.equal(size.mul(from, factor), to) then return factor end
    end
    if not (math.type(from) and math.type(to)) or from == 0 then return nil end
    local scale = tensor.new(to / from, "float"):item()
    return math.floor(scale * from) == to and scale or nil
end

---@param call OpsetCall
---@param b Builder
---@return Value scales
local function scales_for_sizes(call, b)
    local from = formulas.known(call.node.inputs[1].shape, "the shape")
    local to, scales = formulas.known(call.node.outputs[1].shape, "the result's shape"), {}
    for axis, length in ipairs(from) do
        scales[axis] = scale_between(length, to[axis]) or decline "no scales give its sizes"
    end
    return b:const(scales, "float")
end

---@param call OpsetCall
---@param b Builder
local function forbid_new_coordinates(call, b)
    local attrs = setmetatable(call.attrs, { __index = call.node.attrs })
    local scales = is_empty(call.inputs[4]) and call.inputs[3] or scales_for_sizes(call, b)
    if attrs.coordinate_transformation_mode ~= "asymmetric" or attrs.mode == "cubic"
        or attrs.mode == "nearest" and attrs.nearest_mode ~= old_nearest_mode(scales) then
        decline "it places its samples in a way that came with opset 11"
    end
    call.inputs = { call.inputs[1], scales }
    call.attrs = { mode = attrs.mode }
end

---tf_half_pixel_for_nn lies half a pixel beyond half_pixel.
---@param call OpsetCall
local function drop_empty_inputs(call)
    local attrs = call.attrs
    if attrs.coordinate_transformation_mode == "tf_half_pixel_for_nn" then
        if call.node.attrs.mode ~= "nearest" or attrs.nearest_mode ~= "floor" then
            decline "tf_half_pixel_for_nn is gone"
        end
        attrs.coordinate_transformation_mode = "half_pixel"
        attrs.nearest_mode = "round_prefer_ceil"
    end
    for port = 2, 3 do call.inputs[port] = not is_empty(call.inputs[port]) and call.inputs[port] end
end

---Keeping the aspect ratio is stretching, where the sizes that it comes to have that ratio exactly.
---@param call OpsetCall
---@param b Builder
---@param axes integer[]
local function state_sizes(call, b, axes)
    local sizes, x, y = {}, call.node.inputs[1] --[[@as Value]], call.node.outputs[1] --[[@as Value]]
    for i, axis in ipairs(axes) do
        sizes[i] = formulas.known(graph.length(x, axis) and graph.length(y, axis), "a length that it resizes")
        if sizes[i] * graph.length(x, axes[1]) ~= sizes[1] * graph.length(x, axis) then
            decline "keep_aspect_ratio_policy needs opset 18"
        end
    end
    call.inputs[4] = b:const(sizes)
end

---@param b Builder
---@param given Value For the listed axes; a region has their starts and then their ends.
---@param others Value The same for all axes.
---@param axes integer[] Counted from the front.
---@param rank integer
---@return Value all
local function for_all_axes(b, given, others, axes, rank)
    local count = graph.length(others, 0) --[[@as integer]]
    local places = lists.range(0, count)
    for half = 0, count // rank - 1 do
        for i, axis in ipairs(axes) do places[half * rank + axis + 1] = count + half * #axes + i - 1 end
    end
    return formulas.folded(b, b.Gather(b.Concat(others, given, { axis = 0 }), places))
end

---@param call OpsetCall
---@param b Builder
local function resize_all_axes(call, b)
    local attrs, x = call.attrs, call.inputs[1]
    local listed = attrs.axes
    local keeps_ratio = (attrs.keep_aspect_ratio_policy or "stretch") ~= "stretch"
    if call.node.attrs.mode == "nearest" then attrs.antialias = nil end
    attrs.axes = nil
    attrs.keep_aspect_ratio_policy = nil
    if not (listed or keeps_ratio) then return end
    local rank = formulas.known(x.rank, "the rank")
    local axes = listed or lists.range(0, rank)
    for i, axis in ipairs(axes) do axes[i] = axis % rank end
    if keeps_ratio and not is_empty(call.inputs[4]) then state_sizes(call, b, axes) end
    local roi, scales, sizes = table.unpack(call.inputs, 2, 4)
    if not is_empty(roi) then
        local whole = b:const(lists.joined(lists.repeated(rank, 0), lists.repeated(rank, 1)), roi)
        call.inputs[2] = for_all_axes(b, roi, whole, axes, rank)
    end
    if not is_empty(sizes) then
        call.inputs[4] = for_all_axes(b, sizes, b.Shape(x), axes, rank)
    else
        call.inputs[3] = for_all_axes(b, scales, b:const(1, "float", { rank }), axes, rank)
    end
end

---The two ways differ only where a scale gives a fraction of a pixel.
---@param call OpsetCall
local function forbid_symmetric(call)
    if call.attrs.coordinate_transformation_mode ~= "half_pixel_symmetric" then return end
    local scales = is_empty(call.inputs[4]) and formulas.constant(call.inputs[3], "the list of scales"):list() or {}
    for i, scale in ipairs(scales) do
        local length = graph.length(call.inputs[1], call.attrs.axes and call.attrs.axes[i] or i - 1) or 1
        if scale * length % 1 ~= 0 then decline "half_pixel_symmetric needs opset 19" end
    end
    call.attrs.coordinate_transformation_mode = "half_pixel"
end

---- New sizes ----

---@param from Size[]
---@param to Size[]
---@return boolean keeps Whether the last two axes might be scaled alike.
local function keeps_proportions(from, to)
    local numbers = lists.filter({ from[#from - 1] or "?", from[#from], to[#to - 1] or "?", to[#to] }, math.type)
    local height, width, new_height, new_width = table.unpack(numbers --[=[@as integer[]]=])
    if #numbers < 4 then return true end
    return math.abs(new_height * width - new_width * height) <= math.max(height, width)
end

---The size that an axis is resized to: that of what it is joined with, or one that the graph had before, or a multiple.
---@param job LengthMending
---@param node Node
---@param axis integer
---@param target integer
---@return Size
local function resized_length(job, node, axis, target)
    local freed, old, new = job:freed(node.inputs[1])
    local partner = job:partner(node.outputs[1], axis)
    if partner or not freed[axis] or not math.type(old[axis]) then return partner or target end
    if target == old[axis] then return new[axis] end
    local is_input_size = job.numbers[new[axis]] and not job:feeds_output(node.outputs[1], axis)
    if is_input_size and not keeps_proportions(old, job:was(node.outputs[1]) or {}) then
        job:assume(node, "resizes every input to %d on axis %d", target, axis - 1)
        return target
    end
    for _, seen in ipairs(not is_input_size and job.seen[target] or {}) do
        if lists.same(size.symbols(seen), size.symbols(new[axis])) then return seen end
    end
    if target % old[axis] == 0 and not is_input_size then
        job:assume(node, "scales axis %d by %d at any size", axis - 1, target // old[axis])
        return size.mul(new[axis], target // old[axis])
    end
    return job:refuse(node, "resizes %d to %d, which does not tell what another size should become", old[axis], target)
end

---@param job Mending
---@param node Node
---@param axes integer[]
local function refuse_worked_out_scales(job, node, axes)
    local given, freed, old = node.inputs[3] or node.inputs[2], job:freed(node.inputs[1])
    local scales = given and job.b:fold(given)
    for lane, scale in ipairs(scales and scales.count == #axes and scales:list() or {}) do
        if freed[axes[lane]] and scale * 8 % 1 ~= 0 then
            job:refuse(node, "has the scale %.6g, which may come from the size of %s", scale, old[axes[lane]])
        end
    end
end

---@type Mend
local function mend_resize(job, node)
    job:across(node, 1, job:resized_axes(node))
    local freed, old, new = job:freed(node.inputs[1])
    local axes = mending.counted(node.inputs[1], node.attrs.axes or lists.range(0, #old))
    local sizes = node.inputs[4] and node.inputs[4].elements or {}
    local changed = false
    if not job.batch and not sizes[1] then refuse_worked_out_scales(job, node, axes) end
    for lane, target in ipairs(#sizes == #axes and sizes or {}) do
        local axis = axes[lane]
        if job.batch then
            sizes[lane] = freed[axis] and new[axis] or job:old(target) == old[axis] and old[axis] or target
        elseif math.type(target) then
            sizes[lane] = resized_length(job --[[@as LengthMending]], node, axis, target --[[@as integer]])
        end
        changed = changed or sizes[lane] ~= target
    end
    if changed then job:set_list(node, "sizes", 4, sizes) end
end

---With its scales or sizes known, each result is a sum of inputs with weights, and perhaps a constant. The interpreter
---tells them, by resizing zeros and then each input alone.
---@type Meaning
local function meaning(p, x, ...)
    if p.traits.kind ~= "float" and p.attrs.mode ~= "nearest" then p.give_up "an interpolation of integers rounds" end
    local operands, attrs = {}, {}
    for port, operand in ipairs { ... } do operands[port + 1] = operand and p.known(operand) end
    for name, value in pairs(p.attrs) do attrs[name] = value end
    local function resized(place)
        local elements = lists.repeated(#x, 0)
        if place then elements[place] = 1 end
        operands[1] = tensor.new(elements, "double", x.shape)
        return ops.apply("Resize", operands, { attrs = attrs, opset = p.opset }):list()
    end
    local constants, addends = resized(nil), {}
    for index, constant in ipairs(constants) do addends[index] = { p.real(constant) } end
    for place = 1, #x do
        for index, weight in ipairs(resized(place)) do
            if weight ~= constants[index] then table.insert(addends[index], x[place] * p.float(weight)) end
        end
    end
    return p.array(p.shape, function(index) return p.sum(addends[index]) end)
end

---@type SampleCall
local function sample(rng, shape)
    local scales, sizes = {}, {}
    for axis, length in ipairs(shape) do
        scales[axis] = axis > #shape - 2 and rng:pick { 1.0, 1.5, 2.0, length > 1 and 0.5 or 1.0 } or 1.0
        sizes[axis] = math.floor(length * scales[axis])
    end
    local by_sizes = rng:chance(0.3)
    return {
        mode = rng:pick { "nearest", "nearest", "linear" }, roi = {}, scales = by_sizes and {} or scales,
        sizes = by_sizes and sizes,
        coordinate_transformation_mode = rng:pick { "half_pixel", "asymmetric", "align_corners" },
        nearest_mode = rng:pick { "round_prefer_floor", "round_prefer_ceil", "floor", "ceil" },
    }
end

---@type table<string, OperatorEntry>
return {
    Upsample = { changes = { [7] = { up = scales_as_list }, [10] = RENAMED } },
    Resize = {
        into = "Gather, Mul and Add", lower = lower, meaning = meaning, sample = sample,
        on_codes = function(node)
            local extrapolates = node.attrs.coordinate_transformation_mode == "tf_crop_and_resize"
            return not extrapolates and (node.attrs.mode == "nearest" and "same" or "near")
        end,
        changes = {
            [10] = RENAMED,
            [11] = { up = state_coordinates, down = forbid_new_coordinates },
            [13] = { up = drop_empty_inputs },
            [18] = { down = resize_all_axes },
            [19] = { down = forbid_symmetric },
        },
        mend = mend_resize,
    },
}
