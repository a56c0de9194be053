-- Fourier transforms and windows.

local formulas = require "govsh.graph.formulas"

---@type OpsetChange
local AXIS_AS_INPUT = {
    up = function(call, b)
        call.inputs[2] = call.inputs[2] or false
        call.inputs[3] = b:const(call.node.attrs.axis)
        call.attrs.axis = nil
    end,
    down = function(call)
        call.attrs.axis = call.inputs[3] and formulas.constant(call.inputs[3], "the axis"):item() or -2
        call.inputs[3] = nil
    end,
}

local OLD_ALPHA, OLD_BETA, DOUBLE = 25 / 46, 21 / 46, 11

---Hann's window is the same cosine, from 0 to 1.
local function lower_hamming(b, attrs, length)
    local alpha, beta = attrs.alpha or OLD_ALPHA, attrs.beta or OLD_BETA
    local hann = b.HannWindow(length, { periodic = attrs.periodic, output_datatype = DOUBLE })
    return b.Cast(hann * (2 * beta) + (alpha - beta), { to = attrs.output_datatype })
end

---Opset 29 rounds the coefficients to two digits, unless they are given.
---@type OpsetChange
local COEFFICIENTS = {
    up = function(call)
        call.attrs.alpha = OLD_ALPHA
        call.attrs.beta = OLD_BETA
    end,
    down = function(call, b)
        local attrs = call.node.attrs
        local function is_float_of(own, old) return string.pack("f", own) == string.pack("f", old) end
        call.attrs.alpha = nil
        call.attrs.beta = nil
        if is_float_of(attrs.alpha, OLD_ALPHA) and is_float_of(attrs.beta, OLD_BETA) then return end
        call.results = { lower_hamming(b, attrs, call.inputs[1]) }
    end,
}

---@type table<string, OperatorEntry>
return {
    DFT = { changes = { [20] = AXIS_AS_INPUT } },
    HammingWindow = { changes = { [29] = COEFFICIENTS } },
}
