-- How Upsample became Resize, and Resize changed.

local decline = require("govsh.graph.builder.forms").decline
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local size = require "govsh.core.size"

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

---@param from Size[]
---@param to Size[]
---@return boolean keeps Whether the last two axes might be scaled alike.
local function keeps_proportions(from, to)
    local numbers = lists.filter({ from[#from - 1] or "?", from[#from], to[#to - 1] or "?", to[#to] }, math.type)
    local height, width, new_height, new_width = table.unpack(numbers --[=[@as integer[]]=])
    if #numbers < 4 then return true end
    return math.abs(new_height * width - new_width * height) <= math.max(height, width)
end

---The size that an axis is resized to: that of what it is joined with, or one that the graph had before, or a multiple.
---@param job LengthMending
---@param node Node
---@param axis integer
---@param target integer
---@return Size
local function resized_length(job, node, axis, target)
    local freed, old, new = job:freed(node.inputs[1])
    local partner = job:partner(node.outputs[1], axis)
    if partner or not freed[axis] or not math.type(old[axis]) then return partner or target end
    if target == old[axis] then return new[axis] end
    local is_input_size = job.numbers[new[axis]] and not job:feeds_output(node.outputs[1], axis)
    if is_input_size and not keeps_proportions(old, job:was(node.outputs[1]) or {}) then
        job:assume(node, "resizes every input to %d on axis %d", target, axis - 1)
        return target
    end
    for _, seen in ipairs(not is_input_size and job.seen[target] or {}) do
        if lists.same(size.symbols(seen), size.symbols(new[axis])) then return seen end
    end
    if target % old[axis] == 0 and not is_input_size then return size.mul(new[axis], target // old[axis]) end
    return job:refuse(node, "resizes %d to %d, which does not tell what another size should become", old[axis], target)
end

---@param job Mending
---@param node Node
---@param axes integer[]
local function refuse_worked_out_scales(job, node, axes)
    local given, freed, old = node.inputs[3] or node.inputs[2], job:freed(node.inputs[1])
    local scales = given and job.b:fold(given)
    for lane, scale in ipairs(scales and scales.count == #axes and scales:list() or {}) do
        if freed[axes[lane]] and scale * 8 % 1 ~= 0 then
            job:refuse(node, "has the scale %.6g, which may come from the size of %s", scale, old[axes[lane]])
        end
    end
end

---@type Mend
local function mend_resize(job, node)
    job:across(node, 1, job:resized_axes(node))
    local freed, old, new = job:freed(node.inputs[1])
    local axes = mending.counted(node.inputs[1], node.attrs.axes or lists.range(0, #old))
    local sizes, changed = node.inputs[4] and node.inputs[4].elements or {}, false
    if not job.batch and not sizes[1] then refuse_worked_out_scales(job, node, axes) end
    for lane, target in ipairs(#sizes == #axes and sizes or {}) do
        local axis = axes[lane]
        if job.batch then
            sizes[lane] = freed[axis] and new[axis] or job:old(target) == old[axis] and old[axis] or target
        elseif math.type(target) then
            sizes[lane] = resized_length(job --[[@as LengthMending]], node, axis, target --[[@as integer]])
        end
        changed = changed or sizes[lane] ~= target
    end
    if changed then job:set_list(node, "sizes", 4, sizes) end
end

---@type table<string, OperatorEntry>
return {
    Upsample = { changes = { [10] = RENAMED } },
    Resize = {
        changes = {
            [10] = RENAMED, [11] = COORDINATES, [13] = { up = drop_empty_inputs }, [19] = { down = forbid_symmetric },
        },
        mend = mend_resize,
    },
}
