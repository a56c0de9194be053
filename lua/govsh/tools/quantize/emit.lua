-- Writes a layer in one of its forms.

local builder = require "govsh.graph.builder"
local codes = require "govsh.core.codes"
local layers = require "govsh.tools.quantize.layers"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local emit = {}

local OPSET_OF_TRIALS = 21
local INT32_LIMIT = 2.0 ^ 31 - 2.0 ^ 8

---@class Grid How an activation is rounded to uint8.
---@field scale Tensor
---@field zero_point Tensor

---@class Recipe All that decides how a layer is written.
---@field layer Layer
---@field form? LayerForm Absent for floats.
---@field coding? govsh.Coding
---@field smoothing? Tensor What each input channel is multiplied by. The weight is divided by it.
---@field correction? Tensor What is added to the bias.
---@field input_grids? table<Site, Grid>
---@field result_grids? table<Site, Grid>
---@field coded? govsh.Coded Kept for as long as the recipe is in use.

---@class Writer Writes one layer into one model.
---@field recipe Recipe
---@field layer Layer
---@field b Builder
---@field constant fun(name: string, make: fun(): Tensor): Value Made once, for all sites.
---@field made table<string, Value> Those constants.

---@param recipe Recipe
---@return govsh.Coded
function emit.coded(recipe)
    recipe.coded = recipe.coded or codes.encode(layers.matrix(recipe.layer), recipe.coding)
    return recipe.coded
end

---@param part Tensor
local function in_bytes(part)
    return part.dtype == "uint4" and part:cast "uint8" or part
end

---@param matrix Tensor
---@return Tensor
local function transposed(matrix)
    return (ops.apply("Transpose", { matrix }))
end

---@param w Writer
---@param arrange fun(part: Tensor): Tensor Of the codes.
---@param arrange_scales fun(part: Tensor): Tensor Of the scales and the zero points.
---@return Value codes
---@return Value scales
---@return Value zero_points
local function parts(w, arrange, arrange_scales)
    local coded = emit.coded(w.recipe)
    return w.constant("codes", function() return arrange(coded.codes) end),
        w.constant("scales", function() return arrange_scales(coded.scales) end),
        w.constant("zeros", function() return arrange_scales(coded.zero_points) end)
end

---@param part Tensor
local function flat(part)
    return part:reshape { part.count }
end

---The shape in which a product or a convolution reads the weight.
---@param layer Layer
---@return fun(matrix: Tensor): Tensor
local function as_operand(layer)
    if layer.kind == "product" then return transposed end
    return function(matrix) return matrix:reshape(layer.weight.const.shape) end
end

---@param w Writer
---@return Value weight
local function dequantized(w)
    local b, block, is_product = w.b, w.recipe.form.block, w.layer.kind == "product"
    if not block then
        local levels, scales, zeros = parts(w, as_operand(w.layer), flat)
        return b.DequantizeLinear(levels, scales, zeros, { axis = is_product and 1 or 0 })
    end
    local arrange = is_product and transposed or function(part) return part end
    local levels, scales, zeros = parts(w, arrange, arrange)
    local matrix = b.DequantizeLinear(levels, scales, zeros, { axis = is_product and 0 or 1, block_size = block })
    return is_product and matrix or b.Reshape(matrix, w.layer.weight.const.shape)
end

---Dequantizes in plain arithmetic, which a runtime folds on loading, and which can follow a Gather at any opset.
---@param w Writer
---@param pick fun(part: Value): Value
---@return Value rows With three further axes: blocks, bytes, and the codes of a byte.
local function spelled_rows(w, pick)
    local b, layer, form = w.b, w.layer, w.recipe.form --[[@as LayerForm]]
    local blocks, bytes = layer.columns // (form.block or layer.columns), layer.columns * form.bits // 8
    local levels, scales, zeros = parts(w,
        function(part) return codes.pack(part, bytes):reshape { layer.rows, blocks, bytes // blocks, 1 } end,
        function(part) return in_bytes(part):reshape { layer.rows, blocks, 1, 1 } end)
    local numbers = b.Cast(pick(levels), { to = "float" })
    if form.bits == 4 then
        local high = b.Floor(b.Mul(numbers, 1 / 16))
        numbers = b.Concat(b.Sub(numbers, b.Mul(high, 16)), high, { axis = -1 })
    end
    return b.Mul(b.Sub(numbers, b.Cast(pick(zeros), { to = "float" })), pick(scales))
end

---@param w Writer
---@param value Value
local function in_own_type(w, value, dtype)
    return dtype == w.layer.weight.dtype and value or w.b.Cast(value, { to = w.layer.weight.dtype })
end

---@param w Writer
---@param as_matrix boolean With a column for each channel, as MatMul reads it.
---@return Value weight
local function widened(w, as_matrix)
    local b, layer, form = w.b, w.layer, w.recipe.form
    local function own()
        return as_matrix and not layer.is_transposed and transposed(layer.weight.const) or layer.weight.const
    end
    if not form then return w.constant("float", own) end
    if form.method == "half" then
        return in_own_type(w, w.constant("half", function() return own():cast "float16" end), "float16")
    end
    local rows = spelled_rows(w, function(part) return part end)
    if as_matrix or layer.is_transposed then rows = b.Transpose(b.Reshape(rows, { layer.rows, layer.columns })) end
    return as_matrix and rows or in_own_type(w, b.Reshape(rows, layer.weight.const.shape), "float")
end

---@param w Writer
---@param indices Value
local function look_up(w, _, indices)
    local b = w.b
    if w.recipe.form.method == "half" then
        local rows = w.constant("half", function() return w.layer.weight.const:cast "float16" end)
        return in_own_type(w, b.Gather(rows, indices), "float16")
    end
    local rows = spelled_rows(w, function(part) return b.Gather(part, indices) end)
    local shape = indices.rank and lists.joined(lists.repeated(indices.rank, 0), { w.layer.columns })
        or b.Concat(b.Shape(indices), b:const({ w.layer.columns }, "int64"), { axis = 0 })
    return in_own_type(w, b.Reshape(rows, shape), "float")
end

---@param b Builder
---@param x Value
---@param grid Grid
local function rounded(b, x, grid)
    local scale, zero_point = b:const(grid.scale), b:const(grid.zero_point)
    return b.DequantizeLinear(b.QuantizeLinear(x, scale, zero_point), scale, zero_point)
end

---@param w Writer
---@param site Site
---@param x Value
local function static_input(w, site, x)
    local is_rounded = x.producer and x.producer.traits.dequantizes
    return is_rounded and x or rounded(w.b, x, w.recipe.input_grids[site])
end

---@param w Writer
---@param x Value
---@param multiply fun(x: Value, weight: Value, x_zero: Value, weight_zero: Value): Value
---@param scale_shape integer[]
local function dynamic(w, x, multiply, scale_shape)
    local b, coded = w.b, emit.coded(w.recipe)
    local levels, scale, zero_point = b.DynamicQuantizeLinear(x)
    local weight = w.constant("codes", function() return as_operand(w.layer)(coded.codes) end)
    local zeros = w.constant("zeros", function()
        local shared = w.recipe.coding.symmetric and coded.zero_points:item(1)
        return shared and tensor.new(shared, coded.zero_points.dtype) or flat(coded.zero_points)
    end)
    local scales = w.constant("scales", function() return coded.scales:reshape(scale_shape) end)
    return b.Mul(b.Cast(multiply(levels, weight, zero_point, zeros), { to = "float" }), b.Mul(scale, scales))
end

---@param w Writer
---@param x Value
local function n_bits(w, x)
    local layer, form, coded = w.layer, w.recipe.form --[[@as LayerForm]], emit.coded(w.recipe)
    local blocks, bytes = coded.scales.shape[2], form.block * form.bits // 8
    local levels = w.constant("codes", function()
        return codes.pack(coded.codes, blocks * bytes):reshape { layer.rows, blocks, bytes }
    end)
    local scales = w.constant("scales", function() return coded.scales end)
    local zeros = w.constant("zeros", function()
        return codes.pack(coded.zero_points, (blocks * form.bits + 7) // 8)
    end)
    return w.b:op("com.microsoft.MatMulNBits", x, levels, scales, zeros,
        { K = layer.columns, N = layer.rows, bits = form.bits, block_size = form.block, accuracy_level = 4 })
end

---@param recipe Recipe
---@param site Site
---@return Tensor?
local function bias_of(recipe, site)
    if not (site.bias and recipe.correction) then return site.bias or recipe.correction end
    return (ops.apply("Add", { site.bias, recipe.correction }))
end

---@param w Writer
---@param site Site
---@param x Value
local function product(w, site, x)
    local b, method, bias = w.b, w.recipe.form and w.recipe.form.method, bias_of(w.recipe, site)
    local y
    if method == "dynamic" then
        y = dynamic(w, x, b.MatMulInteger, { w.layer.rows })
    elseif method == "n_bits" then
        y = n_bits(w, x)
    elseif method == "static" or method == "weights" then
        y = b.MatMul(method == "static" and static_input(w, site, x) or x, dequantized(w))
    else
        y = b.MatMul(x, widened(w, true))
    end
    return bias and b.Add(y, bias) or y
end

---An integer convolution adds its bias to the sums of codes.
---@param w Writer
---@param site Site
---@param bias Tensor
local function integer_bias(w, site, bias)
    local scales = ops.apply("Mul", { flat(emit.coded(w.recipe).scales), w.recipe.input_grids[site].scale })
    local levels = ops.apply("Round", { ops.apply("Div", { bias, scales }) })
    levels = ops.apply("Clip", { levels, tensor.new(-INT32_LIMIT), tensor.new(INT32_LIMIT) })
    return w.b.DequantizeLinear(levels:cast "int32", scales, { axis = 0 })
end

---@param b Builder
---@param y Value
---@param clamp? {low?: number, high?: number}
local function clamped(b, y, clamp)
    if not clamp then return y end
    return clamp.low == 0 and not clamp.high and b.Relu(y) or b.Clip(y, clamp.low or false, clamp.high or false)
end

---@param w Writer
---@param site Site
---@param x Value
local function convolution(w, site, x)
    local b, method, bias = w.b, w.recipe.form and w.recipe.form.method, bias_of(w.recipe, site)
    local function convolve(op, ...) return b:copy(site.node, { op = op, inputs = { ... } }) end
    if method == "dynamic" then
        local shape = lists.joined({ w.layer.rows }, lists.repeated(w.layer.weight.rank - 2, 1))
        local y = dynamic(w, x, function(...) return convolve("ConvInteger", ...) end, shape)
        return clamped(b, bias and b.Add(y, bias:reshape(shape)) or y, site.clamp)
    elseif method == "static" then
        local y = convolve(nil, static_input(w, site, x), dequantized(w), bias and integer_bias(w, site, bias))
        return rounded(b, clamped(b, y, site.clamp), w.recipe.result_grids[site])
    end
    return clamped(b, convolve(nil, x, method == "weights" and dequantized(w) or widened(w, false), bias), site.clamp)
end

local WRITE_SITE = { product = product, convolution = convolution, table = look_up }

---@param recipe Recipe
---@param draft Model
---@param graph Graph Where the constants go.
---@return Writer
local function writer(recipe, draft, graph)
    local made = {}
    local function constant(name, make)
        made[name] = made[name] or draft:add_constant(make(), recipe.layer.weight.name .. "_" .. name, graph)
        return made[name]
    end
    local b = builder.new(draft, { graph = graph })
    return { recipe = recipe, layer = recipe.layer, b = b, constant = constant, made = made }
end

---@param w Writer
---@param site Site
---@param x Value
---@return Value result
local function write_site(w, site, x)
    local smoothing = w.recipe.smoothing
    if smoothing then x = w.b.Mul(x, w.constant("smoothing", function() return smoothing end)) end
    return WRITE_SITE[w.layer.kind](w, site, x)
end

---@param draft Model
---@param recipe Recipe
---@return Writer
local function write_layer(draft, recipe)
    local layer, weight = recipe.layer, draft:value(recipe.layer.weight.id) --[[@as Value]]
    draft:because("quantize", weight.users)
    local w = writer(recipe, draft, weight.graph)
    if layer.kind == "other" then draft:replace(weight, widened(w, false)) end
    for _, site in ipairs(layer.kind ~= "other" and layer.sites or {}) do
        local result = draft:value(site.result) --[[@as Value]]
        local node = draft:node(site.node.id) or result.producer
        draft:because("quantize", { node, node ~= result.producer and result.producer or nil })
        w.b = builder.new(draft, { near = node })
        draft:replace(result, write_site(w, site, draft:value(site.input) --[[@as Value]]))
    end
    return w
end

---A model of one product or convolution by itself, from the input "x".
---@param recipe Recipe
---@param site Site
---@param rank integer Of the input.
---@return Model
function emit.alone(recipe, site, rank)
    local draft = require("govsh.core.model").new()
    draft:set_opset("", OPSET_OF_TRIALS)
    local w = writer(recipe, draft, draft.graph)
    w.b:output(write_site(w, site, w.b:input("x", "float", lists.repeated(rank, "?"))))
    return draft
end

---@param value Value
---@return boolean is_rounded Whether it holds elements of an activation that was dequantized.
local function is_dequantized(value)
    local node = value.producer
    while node and not node.traits.dequantizes do
        node = node.traits.exact and node.inputs[1] and node.inputs[1].producer or nil
    end
    return node ~= nil and not node.inputs[1].is_constant
end

---onnxruntime takes a float layer between rounded activations for one that is meant to be quantized, and does so. A Sum
---of one operand keeps it from that.
---@param draft Model
---@param static table<integer, true> The ids of the weights' codes in the layers that are.
local function fence_float_layers(draft, static)
    for _, node in ipairs(next(static) and draft.nodes or {}) do
        local x, weight = node.inputs[1], node:role(2) == "weight" and node.inputs[2]
        local levels = weight and weight.producer and weight.producer.inputs[1]
        if x and weight and not (levels and static[levels.id]) and is_dequantized(x) then
            draft:because("quantize", { node })
            draft:set_input(node, 1, builder.new(draft, { near = node }).Sum(x))
        end
    end
end

---@param base Model
---@param recipes Recipe[]
---@return Model draft The base with those layers written anew.
function emit.model(base, recipes)
    local draft, static = base:fork(), {}
    for _, recipe in ipairs(recipes) do
        local w = write_layer(draft, recipe)
        if recipe.form.method == "static" then static[w.made.codes.id] = true end
    end
    fence_float_layers(draft, static)
    return draft
end

return emit
