-- Operators that move elements, and implicit padding, spelled out.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lowering = require "govsh.rewrite.lowering"

---A shape from numbers and int64 scalars.
local function shape_of(b, sizes)
    local pieces = {}
    for i, size in ipairs(sizes) do
        local number = math.type(size) and size or b:fold(size) and b:fold(size):item()
        pieces[i] = number and b:const { number } or b.Unsqueeze(size, { 0 })
    end
    return b.Concat(pieces, { axis = 0 })
end

local function image_sizes(b, x)
    return formulas.length(b, x, 1), formulas.length(b, x, 2), formulas.length(b, x, 3)
end

local function space_to_depth(b, attrs, x)
    local block, channels, height, width = attrs.blocksize, image_sizes(b, x)
    local blocks = b.Reshape(x, shape_of(b, { 0, channels, height / block, block, width / block, block }))
    return b.Reshape(b.Transpose(blocks, { perm = { 0, 3, 5, 1, 2, 4 } }),
        shape_of(b, { 0, channels * (block * block), height / block, width / block }))
end

local function depth_to_space(b, attrs, x)
    local block, channels, height, width = attrs.blocksize, image_sizes(b, x)
    local depth, is_channels_first = channels / (block * block), attrs.mode == "CRD"
    local sizes = is_channels_first and { 0, depth, block, block, height, width }
        or { 0, block, block, depth, height, width }
    local perm = is_channels_first and { 0, 1, 4, 2, 5, 3 } or { 0, 3, 4, 1, 5, 2 }
    return b.Reshape(b.Transpose(b.Reshape(x, shape_of(b, sizes)), { perm = perm }),
        shape_of(b, { 0, depth, height * block, width * block }))
end

local function trilu(b, attrs, x, k)
    local rows = b.Unsqueeze(b.Range(0, formulas.length(b, x, -2), 1), { 1 })
    local columns, diagonal = b.Range(0, formulas.length(b, x, -1), 1), k and rows + k or rows
    local is_outside = attrs.upper ~= 0 and b.Less(columns, diagonal) or b.Greater(columns, diagonal)
    if x.dtype == "bool" then return b.And(b.Not(is_outside), x) end
    return b.Where(is_outside, 0, x)
end

---@class Window What a node does along one spatial axis.
---@field span integer Of the dilated kernel.
---@field stride integer

---@param node Node
---@return Window[]
local function windows_of(node)
    local attrs, windows = node.attrs, {}
    local weight = node.inputs[node.op == "QLinearConv" and 4 or 2] --[[@as Value]]
    for i = 1, attrs.kernel_shape and #attrs.kernel_shape or formulas.known(weight.rank, "the kernel") - 2 do
        local kernel = attrs.kernel_shape and attrs.kernel_shape[i]
            or formulas.known(graph.length(weight, i + 1), "the kernel")
        local dilation, stride = attrs.dilations and attrs.dilations[i] or 1, attrs.strides and attrs.strides[i] or 1
        windows[i] = { span = (kernel - 1) * dilation + 1, stride = stride }
    end
    return windows
end

---@param node Node
---@param window Window
---@param length? integer
---@return integer? total Absent if it depends on a length that is not known.
local function same_padding(node, window, length, axis)
    if node.op == "ConvTranspose" then
        local extra = node.attrs.output_padding and node.attrs.output_padding[axis] or 0
        return window.span + extra >= window.stride and window.span + extra - window.stride or nil
    end
    length = length or window.stride == 1 and 1 or nil
    return length and math.max(window.span - 1 - (length - 1) % window.stride, 0)
end

---Zeros are what a Conv pads with, so where the amounts depend on the image a Pad can compute them.
---@param b Builder
---@param node Node
local function padded_by_size(b, node, windows)
    local x = node.inputs[1] --[[@as Value]]
    ---@type (integer|Value)[], (integer|Value)[]
    local before, after = { 0, 0 }, { 0, 0 }
    for i, window in ipairs(windows) do
        local rest = b.Mod(formulas.length(b, x, i + 1) - 1, window.stride)
        local short = window.span - 1 - rest
        local total = b.Where(b.Less(short, 0), 0, short)
        before[i + 2] = node.attrs.auto_pad == "SAME_UPPER" and total / 2 or total - total / 2
        after[i + 2] = total - before[i + 2]
    end
    local padded = b.Pad(x, { pads = shape_of(b, table.move(after, 1, #after, #before + 1, before)) })
    return b:copy(node, { inputs = graph.inputs_with(node, padded), attrs = { auto_pad = false } })
end

---@param m Match
---@param b Builder
local function explicit_pads(m, b)
    local node, windows, pads = m.root, windows_of(m.root), {}
    if node.attrs.output_shape then return nil, "its output_shape sets the padding" end
    for i, window in ipairs(windows) do
        local total = m.mode == "VALID" and 0 or same_padding(node, window, graph.length(node.inputs[1], i + 1), i)
        if not total and node.op == "Conv" then return padded_by_size(b, node, windows) end
        if not total then return nil, "its padding depends on the size of the image; pin that with `dim`" end
        pads[i] = m.mode == "SAME_UPPER" and total // 2 or total - total // 2
        pads[i + #windows] = total - pads[i]
    end
    -- With auto_pad, the number of windows does not depend on ceil_mode.
    return b:copy(node, { attrs = { auto_pad = false, pads = pads, ceil_mode = false } })
end

---@type Rule[]
return {
    lowering("SpaceToDepth", "Lowers SpaceToDepth to Reshape and Transpose.", space_to_depth),
    lowering("DepthToSpace", "Lowers DepthToSpace to Reshape and Transpose.", depth_to_space),
    lowering("Trilu", "Lowers Trilu to Range and Where.", trilu),
    lowering("ConstantOfShape", "Lowers ConstantOfShape to Expand.", function(b, attrs, shape)
        return b.Expand(attrs.value and b:const(attrs.value, nil, {}) or b:const(0.0), shape)
    end),
    {
        name = "lower_auto_pad", lowers = "auto_pad", help = "Writes out the padding that auto_pad implies.",
        from = "results... = (Conv|ConvTranspose|ConvInteger|QLinearConv|MaxPool|AveragePool|LpPool)"
            .. "<auto_pad=mode, _...>(operands...)",
        where = function(m) return m.mode ~= "NOTSET" end, to = explicit_pads,
    },
}
