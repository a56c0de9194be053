-- Scan.

local decline = require("govsh.graph.builder.forms").decline

---@param call OpsetCall
local function forbid_negative_axes(call)
    for _, name in ipairs { "scan_input_axes", "scan_output_axes" } do
        for _, axis in ipairs(call.attrs[name] or {}) do
            if axis < 0 then decline "an axis that counts from the end needs opset 11" end
        end
    end
end

---@type table<string, OperatorEntry>
return {
    Scan = {
        changes = {
            [9] = {
                up = function() decline "its batch axis is gone from opset 9" end,
                down = function() decline "it would need a batch axis" end,
            },
            [11] = { down = forbid_negative_axes },
        },
    },
}
