-- Operators that read an image between its pixels.

local mending = require "govsh.ops.support.mending"
---@param names table<string, string>
---@return fun(call: OpsetCall)
local function renaming_modes(names)
    return function(call) call.attrs.mode = names[call.attrs.mode] or call.attrs.mode end
end

---@type table<string, OperatorEntry>
return {
    GridSample = {
        changes = {
            [20] = {
                up = renaming_modes { bilinear = "linear", bicubic = "cubic" },
                down = renaming_modes { linear = "bilinear", cubic = "bicubic" },
            },
        },
        mend = mending.per_sample { 1, 2 },
    },
    DeformConv = { mend = mending.per_sample { 1, 3, 5 } },
}
