-- Shape arithmetic: the nodes that only work out sizes.

local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

local TO_THE_END = math.maxinteger

---A position on an axis as a number that means the same at every size, counted from the end where need be.
local function fixed_position(position, length, may_pass_end)
    if math.type(position) then return position end
    if not length then return nil end
    if may_pass_end and size.at_most(length, position) then return TO_THE_END end
    local back = size.sub(position, length)
    if math.type(back) and back < 0 and (back == -1 or size.at_most(0, position)) then return back end
end

local function fixed_bounds(bounds, axes, shape, may_pass_end)
    local fixed = not bounds.is_constant and bounds.dtype == "int64" and bounds.elements
    if not fixed then return nil end
    for lane, position in ipairs(fixed) do
        local axis = axes and axes[lane] or lane - 1
        fixed[lane] = fixed_position(position, shape[axis < 0 and axis + #shape + 1 or axis + 1], may_pass_end)
        if not fixed[lane] then return nil end
    end
    return fixed
end

local function goes_forward(steps)
    for _, step in ipairs(steps and (steps.elements or { "?" }) or {}) do
        if not size.less(0, step) then return false end
    end
    return true
end

local function is_computed(value)
    return value and not value.is_constant
end

local function pads_as_same(m)
    local conv, shape, pads = m.root, m.x.shape, m.pads.elements
    if not shape or not pads or m.w.rank ~= #shape then return false end
    if m.fill and not (m.fill.is_constant and m.fill.const:uniform() == 0) then return false, "it pads with no 0" end
    if conv.attrs.auto_pad ~= "NOTSET" and conv.attrs.auto_pad ~= "VALID" then return false, "the Conv pads too" end
    local own = conv.attrs.pads or {}
    local strides = conv.attrs.strides or {}
    local dilations = conv.attrs.dilations or {}
    for axis, length in ipairs(shape) do
        local kernel = axis > 2 and m.w.shape[axis] or 1
        local stride = strides[axis - 2] or 1
        if axis > 2 and ((own[axis - 2] or 0) ~= 0 or (own[#shape + axis - 4] or 0) ~= 0) then return false end
        -- Runtimes differ on SAME_UPPER for a dilated kernel, and for one that is shorter than its stride.
        if (dilations[axis - 2] or 1) ~= 1 or not size.at_most(stride, kernel) then return false end
        local reach = size.add(size.mul(size.sub(size.ceil_div(length, stride), 1), stride), kernel)
        local total = size.sub(reach, length)
        local before, after = pads[axis], pads[#shape + axis]
        if not size.equal(before, size.div(total, 2)) or not size.equal(size.add(before, after), total) then
            return false, "the amounts are not those of SAME_UPPER"
        end
    end
    return true
end

---@type (Rule|Pass)[]
return {
    {
        name = "constant_reshape_target",
        help = "Writes a computed target of Reshape as a constant, with 0 and -1 where they are right at every size.",
        stage = "clean",
        from = "Reshape<attrs...>(x, target)",
        where = function(m) return is_computed(m.target), "the target is a constant already" end,
        to = function(m, b)
            local view = views.constant(m.x.shape, m.outputs[1].shape, views.reshapings(m.nodes), b.opset)
            return view and view(b, m.x), not view and "no constant target is right at every size" or nil
        end,
    },
    {
        name = "constant_slice_bounds",
        help = "Counts a computed bound of Slice from the end of its axis, where that makes it a constant.",
        stage = "clean",
        from = "Slice(x, starts, ends, axes?, steps?)",
        where = function(m)
            -- Profit: `is_computed` spares building where there is nothing to gain.
            return m.x.shape and (is_computed(m.starts) or is_computed(m.ends))
                and (not m.axes or views.all_numbers(m.axes.elements))
        end,
        to = function(m, b)
            local axes = m.axes and m.axes.elements
            -- Going backward, onnxruntime reads the largest end as "to the front".
            local starts = fixed_bounds(m.starts, axes, m.x.shape, true)
            local ends = fixed_bounds(m.ends, axes, m.x.shape, goes_forward(m.steps))
            if not starts and not ends then return nil, "no bound lies at a fixed distance from an end" end
            return b.Slice(m.x, starts or m.starts, ends or m.ends, m.axes or false, m.steps or false)
        end,
    },
    {
        name = "constant_gather_index",
        help = "Counts a computed index of Gather from the end of its axis, where that makes it a constant.",
        stage = "clean",
        opset = 11,
        from = "Gather<axis=axis>(x, index)",
        where = function(m) return is_computed(m.index) and m.index.elements and m.x.shape end,
        to = function(m, b)
            local indices, shape = m.index.elements, m.x.shape
            for lane, index in ipairs(indices) do
                indices[lane] = fixed_position(index, shape[m.axis % #shape + 1], false)
                if not indices[lane] then return nil, "an index lies at no fixed distance from an end" end
            end
            return b.Gather(m.x, b:const(indices, m.index, m.index.shape), { axis = m.axis })
        end,
    },
    {
        name = "same_padding",
        help = "Replaces a Pad that is computed as for TensorFlow's SAME by the auto_pad of the Conv after it.",
        stage = "clean",
        from = 'Conv<attrs...>(Pad<mode="constant">(x, pads, fill?), w, bias?)',
        where = function(m) return is_computed(m.pads) and pads_as_same(m) end,
        to = function(m, b)
            return b:copy(m.root, { inputs = { m.x, m.w, m.bias }, attrs = { auto_pad = "SAME_UPPER", pads = false } })
        end,
    },
    {
        name = "share_sizes",
        help = "Computes each size once, in few nodes, from the shapes of the inputs where it can.",
        stage = "clean",
        run = function(draft, b) return require("govsh.rules.shapes.arithmetic").recompute(draft, b, false) end,
    },
    {
        name = "borrow_shapes",
        help = "Takes each computed size from the shape of any value that has it, where that needs fewer nodes.",
        stage = "finish",
        run = function(draft, b) return require("govsh.rules.shapes.arithmetic").recompute(draft, b, true) end,
    },
}
