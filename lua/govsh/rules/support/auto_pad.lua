-- The rule that spells out implicit padding.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"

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
        local dilation = attrs.dilations and attrs.dilations[i] or 1
        local stride = attrs.strides and attrs.strides[i] or 1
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
    local padded = b.Pad(x, { pads = formulas.shape_of(b, table.move(after, 1, #after, #before + 1, before)) })
    return b:copy(node, { inputs = graph.inputs_with(node, padded), attrs = { auto_pad = false } })
end

---@param m Match
---@param b Builder
local function explicit_pads(m, b)
    local node = m.root
    local windows = windows_of(m.root)
    local pads = {}
    if node.attrs.output_shape then return nil, "its output_shape sets the padding" end
    for i, window in ipairs(windows) do
        local total = m.mode == "VALID" and 0 or same_padding(node, window, graph.length(node.inputs[1], i + 1), i)
        if not total and node.op == "Conv" then return padded_by_size(b, node, windows) end
        if not total then return nil, "its padding depends on the size of the image; pin that with `dim`" end
        pads[i] = m.mode == "SAME_UPPER" and total // 2 or total - total // 2
        pads[i + #windows] = total - pads[i]
    end
    local attrs = { auto_pad = false, pads = pads }
    -- With SAME, the number of windows does not depend on ceil_mode.
    if m.mode ~= "VALID" then attrs.ceil_mode = false end
    return b:copy(node, { attrs = attrs })
end

---@type Rule
return {
    name = "lower_auto_pad", family = "lower_layout", lowers = "auto_pad",
    help = "Writes out the padding that auto_pad implies.",
    from = "results... = (Conv|ConvTranspose|ConvInteger|QLinearConv|MaxPool|AveragePool|LpPool)"
        .. "<auto_pad=mode, _...>(operands...)",
    where = function(m) return m.mode ~= "NOTSET" and formulas.is_understood(m.root) end, to = explicit_pads,
    instances = {
        'Conv<auto_pad="SAME_UPPER", strides=[2]>(x:[1,1,n], w:[1,1,2])',
        'Conv<auto_pad="SAME_LOWER", dilations=[1,2]>(x:[1,1,3,4], w:[1,1,2,2])',
        'ConvTranspose<auto_pad="SAME_UPPER", strides=[2]>(x:[1,1,3], w:[1,1,3])',
        'MaxPool<auto_pad="SAME_LOWER", kernel_shape=[2], strides=[2]>(x:[1,1,5])',
        'AveragePool<auto_pad="SAME_UPPER", kernel_shape=[2], count_include_pad=1>(x:[1,1,3])',
    },
}
