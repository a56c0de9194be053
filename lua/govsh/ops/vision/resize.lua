-- How Upsample became Resize, and Resize changed.

local decline = require("govsh.graph.builder.forms").decline
local graph = require "govsh.graph.queries"

---@param value? Value|false
---@return boolean
local function is_empty(value)
    return not value or graph.length(value, 0) == 0
end

---The old operators pick the earlier pixel when they enlarge, and onnxruntime the later one when they shrink.
---@param scales any
local function old_nearest_mode(scales)
    local grows, shrinks = false, false
    for _, scale in ipairs(scales.const and scales.const:list() or {}) do
        grows, shrinks = grows or scale > 1, shrinks or scale < 1
    end
    if grows and shrinks then decline "it enlarges one axis and shrinks another, which round differently" end
    return shrinks and "ceil" or "floor"
end

---@type OpsetChange
local RENAMED = {
    up = function(call, b)
        call.op = "Resize"
        call.inputs[2] = call.inputs[2] or b:const(call.attrs.scales, "float")
        call.attrs.scales = nil
    end,
    down = function(call)
        if old_nearest_mode(call.inputs[2]) == "ceil" then decline "Upsample cannot shrink" end
        call.op = "Upsample"
    end,
}

---@type OpsetChange
local COORDINATES = {
    up = function(call)
        call.inputs[2], call.inputs[3] = false, call.inputs[2]
        call.attrs.coordinate_transformation_mode = "asymmetric"
        call.attrs.nearest_mode = call.attrs.mode ~= "linear" and old_nearest_mode(call.inputs[3]) or nil
    end,
    down = function(call)
        local attrs, scales = call.node.attrs, call.inputs[3]
        if is_empty(scales) then decline "it is given sizes, not scales" end
        if attrs.coordinate_transformation_mode ~= "asymmetric" or attrs.mode == "cubic"
            or attrs.mode == "nearest" and attrs.nearest_mode ~= old_nearest_mode(scales) then
            decline "it places its samples in a way that came with opset 11"
        end
        call.inputs, call.attrs = { call.inputs[1], scales }, { mode = attrs.mode }
    end,
}

---@param call OpsetCall
local function drop_empty_inputs(call)
    if call.attrs.coordinate_transformation_mode == "tf_half_pixel_for_nn" then
        decline "tf_half_pixel_for_nn is gone"
    end
    for port = 2, 3 do call.inputs[port] = not is_empty(call.inputs[port]) and call.inputs[port] end
end

---@param call OpsetCall
local function forbid_symmetric(call)
    if call.attrs.coordinate_transformation_mode == "half_pixel_symmetric" then
        decline "half_pixel_symmetric needs opset 19"
    end
end

---@type table<string, OperatorEntry>
return {
    Upsample = { changes = { [10] = RENAMED } },
    Resize = {
        changes = {
            [10] = RENAMED, [11] = COORDINATES, [13] = { up = drop_empty_inputs }, [19] = { down = forbid_symmetric },
        },
    },
}
