-- Scan.

local decline = require("govsh.graph.builder.forms").decline

---@type table<string, OperatorEntry>
return {
    Scan = {
        changes = {
            [9] = {
                up = function() decline "its batch axis is gone from opset 9" end,
                down = function() decline "it would need a batch axis" end,
            },
        },
    },
}
