-- Pools.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"
local reals = require "govsh.ops.support.reals"
local samples = require "govsh.ops.support.samples"
local windows = require "govsh.ops.support.windows"

---@param op string
---@return Lowering
local function over_image(op)
    return function(b, _, x) return b:op(op, x, { axes = formulas.axes_from(b, x, 2) }) end
end

---- Opsets ----

---@param call OpsetCall
local function drop_unit_dilations(call)
    local dilations = call.attrs.dilations or {}
    if lists.same(dilations, lists.repeated(#dilations, 1)) then call.attrs.dilations = nil end
end

---More padding does the work of ceil_mode, unless the padding counts. onnxruntime wants less of it than the kernel.
---@param call OpsetCall
local function round_down_if_possible(call)
    local attrs = call.attrs
    local is_explicit = attrs.ceil_mode == 1 and call.node.attrs.auto_pad == "NOTSET"
    local pads = is_explicit and windows.floor_pads(call.inputs[1], attrs)
    if not pads then return end
    if not lists.same(pads, attrs.pads or lists.repeated(#pads, 0)) then
        if attrs.count_include_pad == 1 then return end
        for i, kernel in ipairs(attrs.kernel_shape) do
            if pads[i + #attrs.kernel_shape] >= kernel then return end
        end
        attrs.pads = pads
    end
    attrs.ceil_mode = nil
end

---@type OpsetChange
local CEIL_MODE = {
    down = function(call)
        drop_unit_dilations(call)
        round_down_if_possible(call)
    end,
}

---Older opsets' shape inference also counts a last window that would start in the padding, which no runtime computes.
---@type OpsetChange
local LAST_WINDOW = {
    down = function(call)
        if call.attrs.ceil_mode == 1 and windows.drops_last(call.inputs[1], call.attrs) then
            round_down_if_possible(call)
        end
    end,
}

---@type OpsetChange
local WHOLE_EXPONENT = {
    up = function(call)
        call.attrs.p = call.attrs.p and (math.tointeger(call.attrs.p) or decline "its p is no whole number")
    end,
}

---- Meanings ----

---For each result along one axis, the positions that its window holds, and how many it has with the padding.
local function windows_along(attrs, axis, length, count)
    local function own(name, default, at) return attrs[name] and attrs[name][at or axis] or default end
    local kernel = attrs.kernel_shape[axis]
    local stride = own("strides", 1)
    local dilation = own("dilations", 1)
    local before = own("pads", 0)
    local after = own("pads", 0, axis + #attrs.kernel_shape)
    local all = {}
    if attrs.auto_pad:find "^SAME" then
        local total = math.max((count - 1) * stride + (kernel - 1) * dilation + 1 - length, 0)
        before = attrs.auto_pad == "SAME_UPPER" and total // 2 or total - total // 2
        after = total - before
    end
    for index = 1, count do
        local window = { padded = 0 }
        for tap = 0, kernel - 1 do
            local at = (index - 1) * stride + tap * dilation - before
            window[#window + 1] = at >= 0 and at < length and at or nil
            window.padded = window.padded + (at < length + after and 1 or 0)
        end
        all[index] = window
    end
    return all
end

---Both kinds of pool can be done one axis after another.
local function pooled(p, x, combine)
    for axis = 3, #x.shape do
        local source = x
        local length = x.shape[axis]
        local run = p.count(lists.part(x.shape, axis + 1))
        local count = p.shape[axis]
        local all, shape = windows_along(p.attrs, axis - 2, length, count), lists.copy(x.shape)
        shape[axis] = count
        x = p.array(shape, function(index)
            local outer = (index - 1) // run // count
            local window = all[(index - 1) // run % count + 1]
            local group = {}
            for tap, at in ipairs(window) do
                group[tap] = source[(outer * length + at) * run + (index - 1) % run + 1]
            end
            return combine(group, window.padded)
        end)
    end
    return x
end

local function max_pool(p, x)
    return pooled(p, x, function(group) return group[1] and p.max(group) or p.real(0) / 0 end)
end

local function average_pool(p, x)
    return pooled(p, x, function(group, padded)
        return p.sum(group) / (p.attrs.count_include_pad == 1 and padded or #group)
    end)
end

local function sample(rng, shape, given)
    local plan = samples.window(rng, shape, given, true)
    plan.ceil_mode = rng:pick { 0, 0, 1 }
    plan.count_include_pad = rng:between(0, 1)
    return plan
end

---@param node Node
local function ignores_dilations(node)
    return node.attrs.auto_pad:find "^SAME" and math.max(1, table.unpack(node.attrs.dilations or {})) > 1
        and "pads for SAME as if there were no dilations"
end

---@type table<string, OperatorEntry>
return {
    MaxPool = {
        changes = { [10] = CEIL_MODE, [22] = LAST_WINDOW }, disputed = ignores_dilations,
        meaning = max_pool, sample = sample, sample_input = samples.image,
        mend = mending.pool "GlobalMaxPool", on_codes = function(node) return not node.outputs[2] and "same" end,
    },
    AveragePool = {
        changes = { [10] = CEIL_MODE, [19] = { down = drop_unit_dilations }, [22] = LAST_WINDOW },
        meaning = average_pool, sample = sample, sample_input = samples.image,
        mend = mending.pool "GlobalAveragePool", disputed = ignores_dilations,
    },
    LpPool = {
        changes = { [2] = WHOLE_EXPONENT, [18] = CEIL_MODE, [22] = LAST_WINDOW },
        sample = sample, sample_input = samples.image,
        mend = mending.windows, disputed = ignores_dilations,
    },
    GlobalMaxPool = {
        into = "ReduceMax", lower = over_image "ReduceMax", sample_input = samples.of_rank(3, 4),
        meaning = function(p, x) return p.reduce(x, p.axes_from(x, 2), p.max) end,
        mend = mending.images,
    },
    GlobalAveragePool = {
        into = "ReduceMean", lower = over_image "ReduceMean", sample_input = samples.of_rank(3, 4),
        meaning = function(p, x) return reals.mean(p, x, p.axes_from(x, 2)) end,
        mend = mending.images,
    },
    GlobalLpPool = { changes = { [2] = WHOLE_EXPONENT }, mend = mending.images },
}
