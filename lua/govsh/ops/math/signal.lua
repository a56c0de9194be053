-- Fourier transforms.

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

---@type table<string, OperatorEntry>
return {
    DFT = { changes = { [20] = AXIS_AS_INPUT } },
}
