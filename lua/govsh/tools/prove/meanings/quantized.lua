-- What quantization means, with one scale for a tensor or for each position on an axis.

local array = require "govsh.tools.prove.array"
local S = require "govsh.tools.prove.scalar"
local undecided = require "govsh.tools.prove.undecided"

---@type table<string, Meaning>
local meanings = {}

local function spread(call, parameter, x)
    if (call.attrs.block_size or 0) ~= 0 then undecided.raise "the prover does not know quantization by blocks" end
    return parameter and array.along(parameter, call.attrs.axis or 1, #x.shape) or 0
end

function meanings.DequantizeLinear(call, x, scale, zero)
    return (x - spread(call, zero, x)) * spread(call, scale, x)
end

function meanings.QuantizeLinear(call, x, scale, zero)
    local traits = call.traits
    if traits.kind == "float" then undecided.raise("the prover does not know quantization to %s", traits.name) end
    local codes = array.map(S.round, x / spread(call, scale, x)) + spread(call, zero, x)
    return array.map(S.clamp, codes, traits.lowest, traits.highest)
end

function meanings.MatMulInteger(call, a, b, a_zero, b_zero)
    local rows = a_zero and #a_zero.shape == 1 and array.along(a_zero, -2, #a.shape) or a_zero
    return call:as("MatMul", {}, a - (rows or 0), b - (b_zero or 0))
end

local function dequantized(call, x, scale, zero) return call:as("DequantizeLinear", {}, x, scale, zero) end

local function quantized(call, y, scale, zero) return call:as("QuantizeLinear", {}, y, scale, zero) end

for op, combine in pairs { Add = function(a, b) return a + b end, Mul = function(a, b) return a * b end } do
    meanings["com.microsoft.QLinear" .. op] = function(call, a, a_scale, a_zero, b, b_scale, b_zero, scale, zero)
        local y = combine(dequantized(call, a, a_scale, a_zero), dequantized(call, b, b_scale, b_zero))
        return quantized(call, y, scale, zero)
    end
end

for _, op in ipairs { "Sigmoid", "LeakyRelu", "GlobalAveragePool", "AveragePool" } do
    meanings["com.microsoft.QLinear" .. op] = function(call, x, x_scale, x_zero, scale, zero)
        if call.attrs.channels_last == 1 then
            undecided.raise "the prover does not know pools with the channels last"
        end
        return quantized(call, call:as(op, call.attrs, dequantized(call, x, x_scale, x_zero)), scale, zero)
    end
end

meanings["com.microsoft.QLinearConcat"] = function(call, scale, zero, ...)
    local triples, parts = { ... }, {}
    for at = 1, #triples, 3 do parts[#parts + 1] = dequantized(call, table.unpack(triples, at, at + 2)) end
    return quantized(call, array.concat(parts, call.attrs.axis), scale, zero)
end

return meanings
