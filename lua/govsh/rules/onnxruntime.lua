-- Spellings that onnxruntime's CPU kernels run faster. `optimize target=onnxruntime` tries each `tactic` in turn.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local HEIGHT = { 2 }

---@param value Value
---@return Value? image The one of height 1 that `value` was squeezed from.
local function image_of(value)
    local squeeze = graph.made_by(value, "Squeeze")
    local image = squeeze and squeeze.inputs[1]
    local axes = squeeze and graph.ints(squeeze, "axes") or {}
    return image and image.rank == 4 and lists.same(axes, HEIGHT) and image or nil
end

---@param m Match
---@param b Builder
local function conv_as_2d(m, b)
    local attrs = m.root.attrs
    local function tall(list) return list and list[1] and { 1, list[1] } end
    local pads = attrs.pads and attrs.pads[1] and { 0, attrs.pads[1], 0, attrs.pads[2] }
    local y = b:copy(m.root, {
        inputs = { image_of(m.x) or b.Unsqueeze(m.x, HEIGHT), b.Unsqueeze(m.w, HEIGHT), m.bias },
        attrs = {
            kernel_shape = tall(attrs.kernel_shape), strides = tall(attrs.strides), dilations = tall(attrs.dilations),
            pads = pads,
        },
    })
    return b.Squeeze(y, HEIGHT)
end

---@param m Match
---@param b Builder
local function stay_2d(m, b)
    local inputs, gains = {}, false
    for port, x in ipairs(m.xs) do
        inputs[port] = image_of(x) or x.rank and x.rank <= 1 and x
        if not inputs[port] then return nil, "an operand is neither squeezed nor a vector" end
        gains = gains or inputs[port] ~= x
    end
    return gains and b.Squeeze(b:copy(m.root, { inputs = inputs }), HEIGHT) or nil
end

---@param m Match
---@param b Builder
local function share_table(m, b)
    local shape = m.w.shape
    for _, gather in ipairs(b.model:nodes_of "Gather") do
        local rows = gather.inputs[1] --[[@as Value]]
        -- Profit: `size.same_shape(rows.shape` spares transposing every weight.
        local fits = rows.const and rows.graph == m.root.graph and size.same_shape(rows.shape, { shape[2], shape[1] })
        if fits and m.w.const:transpose():identical(rows.const) then
            return b:op("com.microsoft.FusedMatMul", m.x, rows, { transB = 1 })
        end
    end
    return nil, "no table of embeddings is its transpose"
end

---@type Rule[]
return {
    {
        name = "conv_as_2d", tactic = "convolutions in two dimensions",
        help = "Gives a Conv over one axis a second, since only that has onnxruntime's blocked kernels.",
        from = "Conv<_...>(x:float, w:const, bias?)",
        where = function(m) return m.w.rank == 3 and m.w.shape[3] > 1 end, to = conv_as_2d,
    },
    {
        name = "stay_2d", tactic = "convolutions in two dimensions",
        help = "Keeps the second axis between such Convs, so that the blocked layout is kept too.",
        from = "(Add|Mul|Div|Relu|LeakyRelu|Tanh|Sigmoid)<_...>(xs...)", to = stay_2d,
    },
    {
        name = "tied_embeddings", tactic = "tied embeddings stored once", saves_space = true,
        help = "Has a product read the table of embeddings, where its weight is a transposed copy of that.",
        from = "MatMul(x:float, w:const)",
        where = function(m) return m.w.rank == 2 and m.w.use_count == 1 end, to = share_table,
    },
}
