-- Operators on regions of an image.

local decline = require("govsh.graph.builder.forms").decline

---@type OpsetChange
local HALF_PIXEL = {
    up = function(call) call.attrs.coordinate_transformation_mode = "output_half_pixel" end,
    down = function(call)
        if call.attrs.coordinate_transformation_mode ~= "output_half_pixel" then decline "half_pixel needs opset 16" end
        call.attrs.coordinate_transformation_mode = nil
    end,
}

---@type table<string, OperatorEntry>
return {
    NonMaxSuppression = { sized_by_data = true },
    RoiAlign = { changes = { [16] = HALF_PIXEL } },
}
