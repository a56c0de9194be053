-- Finds the layers of a model: each large weight, with the nodes that read it.

local entries = require "govsh.ops"
local format = require "govsh.base.format"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local statistics = require "govsh.core.statistics"

local layers = {}

-- Scales and nodes would take as much as a smaller weight saves.
layers.SMALLEST = 256

---@class Site One node that reads a layer's weight. Values are known by their ids, which a change of opset keeps.
---@field node Node
---@field call LayerCall
---@field input? integer
---@field result? integer Its output, or that of the bias or the clamp after it, which is rebuilt with it.
---@field bias? Tensor
---@field clamp? {low?: number, high?: number}

---@class Layer The weight is seen as a matrix, with a row for each channel that it makes.
---@field name string
---@field op string
---@field kind "product"|"convolution"|"table"|"other" What all its sites are. Only the weight of an "other" changes.
---@field weight Value
---@field stored? Tensor The weight in 16 bits, if the file has it so behind a Cast.
---@field is_transposed boolean The weight has a column for each channel.
---@field rows integer
---@field columns integer
---@field sites Site[]
---@field reason? string Why it stays as it is.

local OTHER = { kind = "other" }

---@param value Value|false|nil
---@param rank integer Of what it is added to, as far as it matters.
---@param count integer
---@return Tensor? bias If the value is a constant with one element for each of the last axis.
local function bias_of(value, rank, count)
    local constant = value and value.const
    local fits = constant and constant.count == count and constant.rank <= rank
        and constant.shape[constant.rank] == count
    return constant and fits and constant:reshape { count } or nil
end

---@param site Site
---@param output Value
---@param channels integer
local function take_bias_after(site, output, channels)
    local user = graph.sole_user(output)
    if site.bias or not (user and user.traits.adds and user.traits.commutative and #user.inputs == 2) then return end
    site.bias = bias_of(select(2, graph.beside_constant(user)), output.rank or 1, channels)
    site.result = site.bias and user.outputs[1].id or site.result
end

---@param site Site
---@param output Value
local function take_clamp_after(site, output)
    local user = graph.sole_user(output)
    local bounds_of = user and user.inputs[1] == output and entries.of(format.operator(user)).clamp
    site.clamp = user and bounds_of and bounds_of(user) or nil
    site.result = user and site.clamp and user.outputs[1].id or site.result
end

---@param node Node
---@param port integer
---@return LayerCall
local function call_of(node, port)
    local describe = not node.unfamiliar and entries.of(format.operator(node)).layer
    local call = describe and describe(node)
    return call and call.weight == port and call or OTHER
end

---@param node Node
---@param port integer
---@return Site
local function site_of(node, port)
    local call, weight, output = call_of(node, port), node.inputs[port], node.outputs[1]
    if call.kind == "other" or not weight or not output or call.kind ~= "table" and weight.dtype ~= "float" then
        return { node = node, call = OTHER }
    end
    local site = { node = node, call = call, input = node.inputs[3 - port].id, result = output.id }
    local channels = weight.const.shape[call.is_transposed and 2 or 1]
    local bias_port = lists.position(node.roles, "bias")
    local bias = bias_port and node.inputs[bias_port + 1]
    site.bias = bias_of(bias, 2, channels)
    if bias and not site.bias then return { node = node, call = OTHER } end
    if call.kind == "product" then take_bias_after(site, output, channels) end
    if call.kind == "convolution" then take_clamp_after(site, output) end
    return site
end

---A norm's weight is too sensitive for its size. A weight may also be reached through a node that only rearranges it.
---@param use Use
---@return boolean
local function is_weight_use(use)
    local node = use.node
    if not node then return false end
    local is_factor = entries.of(format.operator(node)).multiplies and node:role(use.port) ~= "bias"
    if call_of(node, use.port) ~= OTHER or node.traits.matmul or is_factor then return true end
    if node:role(use.port) == "weight" then return ops.describe(format.operator(node)).class == "linear" end
    local moved = node.traits.moves_elements and use.port == 1 and node.outputs[1]
    return moved and layers.reader(moved) ~= nil or false
end

---@param value Value
---@return Node? reader The first node that reads it as a layer's weight.
function layers.reader(value)
    local use = lists.filter(value.uses, is_weight_use)[1]
    return use and use.node
end

---@param constant? Tensor
---@return boolean
function layers.is_large(constant)
    return constant ~= nil and constant.rank >= 2 and constant.count >= layers.SMALLEST
end

---@param layer Layer
local function set_layout(layer)
    local first, shape = layer.sites[1], layer.weight.const.shape
    for _, site in ipairs(layer.sites) do
        local is_alike = site.call.is_transposed == first.call.is_transposed and site.call.groups == first.call.groups
        if site.call.kind ~= first.call.kind or not is_alike then layer.kind = "other" end
    end
    local is_right_factor = first.node.traits.matmul and first.node.inputs[2] == layer.weight
    layer.is_transposed = first.call.is_transposed or is_right_factor or false
    local rows_first = first.node.traits.convolves or first.call.kind ~= "other" and not layer.is_transposed
    local count = layer.weight.const.count
    layer.rows = layer.is_transposed and shape[#shape] or rows_first and shape[1] or count // shape[#shape]
    layer.columns = count // layer.rows
end

---@param weight Value
---@return Layer?
local function layer_of(weight)
    local is_large = layers.is_large(weight.const)
    if not is_large or not graph.is_float(weight) or graph.traits(weight).bits < 16 or weight.is_output then return end
    local named = layers.reader(weight)
    if not named then return nil end
    local sites = {}
    for _, use in ipairs(weight.uses) do
        if not use.node then return nil end
        table.insert(sites, site_of(use.node, use.port))
    end
    table.sort(sites, function(a, b) return a.node.id < b.node.id end)
    local layer = { name = named.label, op = named.op, kind = sites[1].call.kind, weight = weight }
    layer.sites = sites
    local elements = statistics.of(weight.const)
    layer.reason = elements.nan + elements.infinite > 0 and "the weight is not finite" or nil
    set_layout(layer)
    return layer
end

---@param model Model
---@return Layer[] layers In the order in which they first run.
function layers.of(model)
    local found, seen = {}, {}
    for _, node in ipairs(model.nodes) do
        for _, input in ipairs(node.inputs) do
            if input and not seen[input] and input.is_constant then
                seen[input] = true
                found[#found + 1] = layer_of(input)
            end
        end
    end
    return found
end

---@param layer Layer
---@return Tensor matrix Of floats, with a row for each channel.
function layers.matrix(layer)
    local weight = layer.weight.const:cast "float"
    if not layer.is_transposed then return weight:reshape { layer.rows, layer.columns } end
    return ops.apply("Transpose", { weight:reshape { layer.columns, layer.rows } })
end

---A mask may be stored in bytes too, but has only two values.
---@param node Node
---@return boolean
local function reads_codes(node)
    local codes = (node.traits.casts or call_of(node, 1).kind == "table" or node.traits.moves_elements)
        and node.inputs[1] and node.inputs[1].const
    if not codes or not codes.dtype:find "^u?int[48]$" or codes.count < layers.SMALLEST // 2 then return false end
    return codes.rank >= 2 and statistics.of(codes).max > 1
end

---@param model Model
---@return Node? node The first that shows that the model is quantized.
function layers.first_quantized(model)
    for _, node in ipairs(model.nodes) do
        local description = not node.callee and ops.describe(format.operator(node))
        local has_zero_points = lists.filter(description and description.inputs or {},
            function(port) return port.role == "zero_point" end)[1]
        if has_zero_points or description and description.class == "quantization" or reads_codes(node) then
            return node
        end
    end
end

return layers
