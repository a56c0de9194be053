-- The windows of pools.

local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"

local windows = {}

---@param x Value
---@param attrs table<string, any>
---@param i integer A spatial axis, from 1.
---@return integer? padding At its end, as far as one more window would reach; absent if the length is not known.
---@return boolean is_dropped That window would start past the image, so `ceil_mode` leaves it out.
local function padding_for_last(x, attrs, i)
    local pads = attrs.pads or {}
    local spatial = #attrs.kernel_shape
    local stride = attrs.strides and attrs.strides[i] or 1
    local after = pads[i + spatial] or 0
    local length = stride == 1 and 0 or graph.length(x, i + 1)
    if not length then return nil, false end
    local span = (attrs.kernel_shape[i] - 1) * (attrs.dilations and attrs.dilations[i] or 1) + 1
    local padding = after + (span - length - (pads[i] or 0) - after) % stride
    return padding, padding >= span
end

---The padding with which rounding down gives the windows that `ceil_mode` does.
---@param x Value
---@param attrs table<string, any>
---@return integer[]? pads Absent if they depend on a length that is not known.
function windows.floor_pads(x, attrs)
    local spatial = #attrs.kernel_shape
    local pads = lists.copy(attrs.pads or lists.repeated(2 * spatial, 0))
    for i = 1, spatial do
        local padding, is_dropped = padding_for_last(x, attrs, i)
        if not padding then return nil end
        if not is_dropped then pads[i + spatial] = padding end
    end
    return pads
end

---@param x Value
---@param attrs table<string, any>
---@return boolean drops Whether `ceil_mode` is known to leave out a last window.
function windows.drops_last(x, attrs)
    for i = 1, #attrs.kernel_shape do
        if select(2, padding_for_last(x, attrs, i)) then return true end
    end
    return false
end

return windows
