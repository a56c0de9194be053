-- The forms that a layer can take, and what each costs in bytes and in time.

local lists = require "govsh.base.lists"

local forms = {}

---@alias FormMethod "dynamic"|"static"|"weights"|"n_bits"|"spelled"|"half"

---@class LayerForm
---@field method FormMethod How it is written; see emit.lua.
---@field bits integer Of a weight.
---@field block? integer Absent for a scale per channel.
---@field opset integer The lowest that has its operators.

---@class QuantizeOptions
---@field type? "int8"|"int4"
---@field snr number
---@field target? "onnxruntime"
---@field activations? "dynamic"|"static"|"float"
---@field block? integer
---@field saturate? boolean
---@field exact? boolean
---@field optimize? boolean
---@field keep? any

local BLOCKS = { 128, 32 }
local OPSET_OF = { dynamic = 11, static = 13, weights = 13, n_bits = 11, spelled = 11, half = 11 }
local OPSET_OF_BLOCKS = 21

---@param layer Layer
---@param options QuantizeOptions
---@return FormMethod method For a weight that is quantized alone.
local function method_for_weights(layer, options, block)
    if layer.kind == "product" and options.target and block then return "n_bits" end
    -- onnxruntime would dequantize a weight at each run if it is shared, or comes from an outer graph.
    local is_own = #layer.sites == 1 and layer.sites[1].node.graph == layer.weight.graph
    if layer.kind == "product" then return is_own and "weights" or "spelled" end
    return layer.kind == "convolution" and not options.target and "weights" or "spelled"
end

---Spelled blocks are an axis of their own, so they must divide the row.
---@param columns integer
---@param block integer
---@return integer?
local function even_divisor(columns, block)
    for length = block, block // 2, -2 do
        if columns % length == 0 then return length end
    end
end

---@param layer Layer
---@param options QuantizeOptions
---@param bits integer
---@param block? integer
---@return LayerForm?
local function weights_form(layer, options, bits, block)
    local method = method_for_weights(layer, options, block)
    if method == "spelled" then block = block and even_divisor(layer.columns, block) end
    if method ~= "n_bits" and block and block >= layer.columns then block = nil end
    if method == "spelled" and bits == 4 and (block or layer.columns) % 2 == 1 then return nil end
    local needs_blocks = method == "weights" and (block or bits == 4)
    return { method = method, bits = bits, block = block, opset = needs_blocks and OPSET_OF_BLOCKS or OPSET_OF[method] }
end

---@param layer Layer
---@param options QuantizeOptions
---@return LayerForm[]
local function weights_forms(layer, options)
    local found, seen = {}, {}
    for _, bits in ipairs(options.type == "int8" and { 8 } or { 8, 4 }) do
        local by_channel = bits == 8 and not (options.target and layer.kind == "product") and { 0 } or {}
        for _, block in ipairs(options.block and { options.block } or lists.joined(by_channel, BLOCKS)) do
            local form = weights_form(layer, options, bits, block > 0 and block or nil)
            if form and not seen[forms.name(form)] then
                seen[forms.name(form)] = true
                table.insert(found, form)
            end
        end
    end
    return found
end

---Products of uint8 by int8 are the fast ones. Without VNNI, x86 adds two of them in 16 bits, which weights of 7 bits
---cannot overflow. Weights of 8 bits are therefore uint8, unless the user accepts that.
---@param method string "dynamic" or "static".
---@param layer Layer
---@return LayerForm[]
local function integer_forms(method, layer)
    local eight = { method = method, bits = 8, opset = OPSET_OF[method] }
    if method == "dynamic" and layer.kind == "convolution" then return { eight } end
    return { eight, { method = method, bits = 7, opset = OPSET_OF[method] } }
end

---@param layer Layer
---@param options QuantizeOptions
---@param is_calibrated boolean
---@return LayerForm[]
function forms.of(layer, options, is_calibrated)
    local has_activations = layer.kind == "product" or layer.kind == "convolution"
    local asked = options.activations or (options.type == "int4" or options.block) and "float"
    if has_activations and asked and asked ~= "float" then return integer_forms(asked, layer) end
    local method = layer.kind == "product" and "dynamic" or is_calibrated and "static"
    local found = has_activations and not asked and method and integer_forms(method, layer) or {}
    local can_halve = not options.type and layer.weight.const.bytes > 2 * layer.weight.const.count
    local half = can_halve and { { method = "half", bits = 16, opset = OPSET_OF.half } } or {}
    return lists.joined(found, weights_forms(layer, options), half)
end

---@param form LayerForm
---@return boolean
function forms.rounds_activations(form)
    return form.method == "dynamic" or form.method == "static"
end

---@param form LayerForm
---@param layer Layer
---@param options QuantizeOptions
---@return govsh.Coding
function forms.coding(form, layer, options)
    if form.bits == 7 then return { dtype = "int8", low = -64, high = 64, symmetric = true, clips = true } end
    if form.bits == 4 then return { dtype = "uint4", low = 0, high = 15, block = form.block, clips = true } end
    local is_integer, is_convolution = forms.rounds_activations(form), layer.kind == "convolution"
    if is_integer and options.saturate and not (is_convolution and form.method == "dynamic") then
        return { dtype = "int8", low = -127, high = 127, symmetric = true }
    end
    -- Integer convolutions take one zero point for all channels.
    local symmetric = is_integer and is_convolution
    return { dtype = "uint8", low = symmetric and 1 or 0, high = 255, symmetric = symmetric, block = form.block }
end

---@param form LayerForm
---@return string name Such as "int4 weights, blocks of 32".
function forms.name(form)
    if form.method == "half" then return "float16 weights" end
    if forms.rounds_activations(form) then
        return "int8 " .. form.method .. (form.bits == 7 and ", 7-bit weights" or "")
    end
    return ("int%d weights"):format(form.bits) .. (form.block and ", blocks of " .. form.block or "")
end

local BYTES_OF_A_NODE = 60
local NODES_OF = { dynamic = 7, static = 7, weights = 3, n_bits = 3, spelled = 8, half = 1 }

---@param layer Layer
---@param form? LayerForm Absent for the layer as it is.
---@param is_smoothed? boolean
---@return number bytes
function forms.bytes(layer, form, is_smoothed)
    if not form then return (layer.stored or layer.weight.const).bytes end
    local blocks = form.block and -(-layer.columns // form.block) or 1
    local stored = form.method == "n_bits" and blocks * form.block or layer.columns
    local of_a_code = form.bits == 7 and 1 or form.bits / 8
    local of_scales = form.method == "half" and 0 or blocks * (4 + of_a_code)
    return layer.rows * (stored * of_a_code + of_scales) + (is_smoothed and 4 * layer.columns or 0)
        + NODES_OF[form.method] * BYTES_OF_A_NODE * #layer.sites
end

-- Times are in multiply-adds of floats. They are fitted to onnxruntime 1.32 on one core with AVX-512 and VNNI, and are
-- not measured anew, so that the same input gives the same model.
local TIME = { byte = 2, node = 6e4, smoothing = 10 }

---@return number for_a_product
---@return number for_an_input
---@return number for_an_output
local function rates(layer, form, coding)
    if not form or form.method == "spelled" or form.method == "half" then return 1, 0, 0 end
    local integer = coding.dtype == "int8" and 0.27 or 0.62
    if layer.kind == "product" and forms.rounds_activations(form) then return integer, 10, 15 end
    if layer.kind == "product" then return (form.block or 32) > 32 and 0.62 or 0.78, 10, 90 end
    if form.method == "weights" then return 1.15, 10, 10 end
    return layer.sites[1].call.groups > 1 and 4 or integer + 0.05, 40, 40
end

---@param layer Layer
---@param traffic Traffic
---@param form? LayerForm
---@param options QuantizeOptions
---@param is_smoothed? boolean
---@return number time
function forms.time(layer, traffic, form, options, is_smoothed)
    if layer.kind == "table" or layer.kind == "other" then return 0 end
    local product, input, output = rates(layer, form, form and forms.coding(form, layer, options))
    local is_wide = not form or form.method == "spelled" or form.method == "half"
    local bytes = is_wide and layer.weight.const.bytes or forms.bytes(layer, form)
    local nodes = (is_smoothed and 1 or 0) + (form and form.method == "static" and 2 or 0)
    return traffic.outputs * (layer.columns * product + output)
        + traffic.inputs * (input + (is_smoothed and TIME.smoothing or 0))
        + traffic.runs * (bytes * TIME.byte + nodes * TIME.node)
end

return forms
