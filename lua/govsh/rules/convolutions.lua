-- What a convolution, a pool or a BatchNormalization can take over from its neighbours.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local weights = require "govsh.graph.weights"

local CONVOLUTION = "y = (Conv|ConvTranspose|DeformConv)<_...>(x, w:const, rest...); "

---@param conv Node
local function output_channels(conv)
    local shape = conv.inputs[2].shape --[=[@as integer[]]=]
    return conv.op == "ConvTranspose" and shape[2] * conv.attrs.group or shape[1]
end

---Multiplies along the channels that a weight holds group by group on its second axis.
---@param b Builder
---@param weight Value
---@param scale Value
---@param groups integer
local function scaled_within_groups(b, weight, scale, groups)
    local shape = weight.shape --[=[@as integer[]]=]
    if groups == 1 then return weights.scaled(b, weight, scale, 1) end
    local grouped = b.Reshape(weights.wide(b, weight), { groups, shape[1] // groups, shape[2], -1 })
    return weights.narrow(b, b.Reshape(grouped * b.Reshape(scale, { groups, 1, -1, 1 }), shape), weight)
end

---@param b Builder
---@param conv Node
---@param affine? Affine
local function conv_then(b, conv, affine)
    if not affine then return nil, "it is no constant for each channel" end
    local inputs, port = lists.copy(conv.inputs), graph.port_in_role(conv, "bias")
    local weight, bias = inputs[2] --[[@as Value]], inputs[port]
    if (affine.scale and not graph.may_change(weight)) or (bias and not graph.may_change(bias)) then
        return nil, "a weight is shared, or is no constant"
    end
    if affine.scale and conv.op == "ConvTranspose" then
        inputs[2] = scaled_within_groups(b, weight, affine.scale, conv.attrs.group)
    else
        inputs[2] = weights.scaled(b, weight, affine.scale, 0)
    end
    inputs[port] = weights.bias_after(b, bias, affine, weight) or bias
    return b:copy(conv, { inputs = inputs })
end

---@param m Match
---@param b Builder
local function scale_before_conv(m, b)
    if graph.ends_gelu(m.y) then return nil, "runtimes need the half to fuse a Gelu" end
    local conv, groups = m.root, m.root.attrs.group
    local affine = weights.affine_of(b, m.y.producer, m.x, 1, m.w.shape[2] * groups)
    if not affine or not graph.may_change(m.w) then return nil end
    return b:copy(conv, { inputs = { m.x, scaled_within_groups(b, m.w, affine.scale, groups), m.bias } })
end

---@param m Match
---@param b Builder
local function batchnorm_then(m, b)
    local norm = m.y.producer
    local channels = m.gain.shape[1]
    local affine = weights.affine_of(b, m.root, m.y, 1, channels)
    if not affine or m.gain.rank ~= 1 or #norm.outputs > 1 then return nil end
    if m.gain.dtype ~= m.y.dtype then return nil, "its parameters have another type" end
    local gain = weights.scaled(b, m.gain, affine.scale, 0)
    local bias = weights.bias_after(b, m.bias, affine, m.bias)
    return b:copy(norm, { inputs = { m.x, gain, bias, m.mean, m.variance } })
end

---@param pad Node
---@param rank integer
---@return integer[]? amounts Before each axis and then after each, if they are known.
local function amounts_of(pad, rank)
    local given, axes = graph.ints(pad, "pads"), graph.ints(pad, "axes")
    if not given or axes == false then return nil end
    local amounts = axes and lists.repeated(2 * rank, 0) or given
    for index, axis in ipairs(axes or {}) do
        amounts[axis % rank + 1] = given[index]
        amounts[axis % rank + 1 + rank] = given[index + #axes]
    end
    return amounts
end

---Runtimes refuse an empty image, which the Pad may have made long enough for a window.
local function may_rescue_empty(image, pads, window)
    for axis, span in ipairs(window) do
        local is_filled = image.shape and size.at_most(1, image.shape[axis + 2])
        if not is_filled and size.at_most(span, pads[axis] + pads[axis + #window]) then return true end
    end
    return false
end

---The pads attribute that does the work of a Pad too.
---@param pad Node
---@param node Node
---@param window Size[] The node's kernel.
---@param neutral any What the node itself pads with.
---@return integer[]?
local function pads_with(pad, node, window, neutral)
    local rank, pads = #window + 2, {}
    local amounts, fill = amounts_of(pad, rank), pad.inputs[3]
    local is_neutral = neutral and neutral == (not fill and (pad.attrs.value or 0) or graph.scalar(fill))
    local auto_pad = node.attrs.auto_pad
    if not amounts or not is_neutral or pad.attrs.mode ~= "constant" then return nil end
    if auto_pad ~= "NOTSET" and auto_pad ~= "VALID" then return nil end
    for i, amount in ipairs(amounts) do
        local is_spatial = (i - 1) % rank >= 2
        if amount < 0 or (amount > 0 and not is_spatial) then return nil end
        if is_spatial then pads[#pads + 1] = amount + ((node.attrs.pads or {})[#pads + 1] or 0) end
    end
    return not may_rescue_empty(pad.inputs[1], pads, window) and pads or nil
end

---@param m Match
---@param b Builder
local function pad_into_conv(m, b)
    local zero_point = m.root.op == "ConvInteger" and m.root.inputs[3]
    local window = m.w.shape and table.move(m.w.shape, 3, m.w.rank, 1, {})
    local pads = window and pads_with(m.y.producer, m.root, window, not zero_point and 0 or graph.scalar(zero_point))
    if not pads then return nil, "it does not add zeros around the image alone" end
    return b:copy(m.root, { inputs = graph.inputs_with(m.root, m.x), attrs = { pads = pads, auto_pad = false } })
end

---@param m Match
---@param b Builder
local function pad_into_pool(m, b)
    local attrs = m.root.attrs
    local pads = pads_with(m.y.producer, m.root, attrs.kernel_shape, 0)
    if not pads or (attrs.ceil_mode or 0) ~= 0 then return nil, "it does not add zeros around the image alone" end
    for i, amount in ipairs(pads) do
        if attrs.count_include_pad == 0 and attrs.pads and attrs.pads[i] ~= 0 then
            return nil, "the pool does not count its own padding"
        end
        if amount >= attrs.kernel_shape[(i - 1) % (#pads // 2) + 1] then return nil, "a window would be all padding" end
    end
    return b:copy(m.root, { inputs = { m.x }, attrs = { pads = pads, auto_pad = false, count_include_pad = 1 } })
end

---@type Rule[]
return {
    {
        name = "batchnorm_into_conv", stage = "clean", exclusive = true,
        help = "Folds a BatchNormalization into the weights of the Conv, ConvTranspose or DeformConv before it.",
        from = CONVOLUTION .. "BatchNormalization<_...>(y, gain, bias, mean, variance)",
        to = function(m, b) return conv_then(b, m.y.producer, weights.affine_of_batchnorm(b, m.root)) end,
    },
    {
        name = "arithmetic_into_conv", stage = "finish", exclusive = true,
        help = "Folds a constant factor or addend for each channel into the convolution before it.",
        from = { CONVOLUTION .. "(Mul|Div|Add|Sub)(y, c:const)", CONVOLUTION .. "Sub(c:const, y)" },
        to = function(m, b)
            local conv = m.y.producer
            return conv_then(b, conv, weights.affine_of(b, m.root, m.y, 1, output_channels(conv)))
        end,
    },
    {
        name = "scale_before_conv", stage = "finish", exclusive = true,
        help = "Folds a constant factor for each channel into the Conv after it.",
        from = "y = (Mul|Div)(x, c:const); Conv<_...>(y, w:const, bias?)",
        to = scale_before_conv,
    },
    {
        name = "arithmetic_into_batchnorm", stage = "finish", exclusive = true,
        help = "Folds a constant factor or addend for each channel into the BatchNormalization before it.",
        from = {
            "y = BatchNormalization<_...>(x, gain:const, bias:const, mean, variance); (Mul|Div|Add|Sub)(y, c:const)",
            "y = BatchNormalization<_...>(x, gain:const, bias:const, mean, variance); Sub(c:const, y)",
        },
        to = batchnorm_then,
    },
    {
        name = "pad_into_conv", stage = "clean", help = "Lets a convolution add the zeros of the Pad before it.",
        from = "y = Pad<_...>(x, rest...); (Conv|ConvInteger)<_...>(y, w, others...)", to = pad_into_conv,
    },
    {
        name = "pad_into_pool", stage = "clean", help = "Lets an AveragePool add the zeros of the Pad before it.",
        from = "y = Pad<_...>(x, rest...); AveragePool<_...>(y)", to = pad_into_pool,
    },
}
