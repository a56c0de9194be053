-- The windows of pools.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"

local windows = {}

---The padding with which rounding down gives the windows that `ceil_mode` does. None of those starts past the image.
---@param x Value
---@param attrs table<string, any>
---@return integer[]? pads Absent if they depend on a length that is not known.
function windows.floor_pads(x, attrs)
    local spatial = #attrs.kernel_shape
    local pads = lists.copy(attrs.pads or lists.repeated(2 * spatial, 0))
    for i, kernel in ipairs(attrs.kernel_shape) do
        local stride, length = attrs.strides and attrs.strides[i] or 1, graph.length(x, i + 1)
        if stride > 1 and not length then return nil end
        local span = (kernel - 1) * (attrs.dilations and attrs.dilations[i] or 1) + 1
        local spare = stride > 1 and (length + pads[i] + pads[i + spatial] - span) % stride or 0
        local missing = spare > 0 and stride - spare or 0
        if pads[i + spatial] + missing < span then pads[i + spatial] = pads[i + spatial] + missing end
    end
    return pads
end

return windows
