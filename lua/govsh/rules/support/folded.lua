-- Heads that are folded into the batch, as torch.bmm wants them: [batch * heads, rows, columns].

local graph = require "govsh.graph.queries"
local size = require "govsh.core.size"
local views = require "govsh.rules.shapes.views"

local folded = {}

---@param value Value|false|nil
---@return integer? heads If it is a view that only folds so many heads into the batch, or takes them out of it.
function folded.heads(value)
    local source = views.source(value)
    if not value or not source then return nil end
    local flat, tall = value, source
    if value.rank == 4 then flat, tall = source, value end
    local heads, shape = graph.length(tall, 1), tall.shape
    if not heads or not shape or #shape ~= 4 then return nil end
    return size.same_shape(flat.shape, { size.mul(shape[1], heads), shape[3], shape[4] }) and heads or nil
end

---@param b Builder
---@param value Value
---@param heads integer
---@return Value? unfolded Absent unless it has three axes, and the first is sure to hold whole batches.
function folded.unfold(b, value, heads)
    if value.rank ~= 3 then return nil end
    local shape = value.shape --[=[@as Size[]]=]
    local batch = size.exact_div(shape[1], heads)
    if not batch then return nil end
    local view = views.constant(shape, { batch, heads, shape[2], shape[3] }, {}, b.opset)
    if view then return view(b, value) end
    local first, rest = b.Shape(value, { ["end"] = 1 }) / heads, b.Shape(value, { start = 1 })
    return b.Reshape(value, b.Concat(first, b:const { heads }, rest, { axis = 0 }), { allowzero = 1 })
end

---@param b Builder
---@param value Value Of rank 4.
---@param heads integer
---@return Value
function folded.fold(b, value, heads)
    local first, rest = b.Shape(value, { ["end"] = 1 }) * heads, b.Shape(value, { start = 2 })
    return b.Reshape(value, b.Concat(first, rest, { axis = 0 }), { allowzero = 1 })
end

return folded
