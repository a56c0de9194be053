-- What the changes between opsets of several families share.

local decline = require("govsh.graph.builder.forms").decline
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local parts = require "govsh.graph.parts"

local changes = {}

local ALLOWZERO_SINCE = 14

---@param ... string Attributes.
---@return fun(call: OpsetCall)
function changes.dropping(...)
    local names = { ... }
    return function(call)
        for _, name in ipairs(names) do call.attrs[name] = nil end
    end
end

---@param b Builder
---@param x Value
---@param axis integer
---@param rank integer
---@return Value aligned It broadcasts with a tensor of that rank, from that axis on.
function changes.aligned(b, x, axis, rank)
    local own = formulas.known(x.rank, "a rank")
    local missing = rank - (axis < 0 and axis + rank or axis) - own
    if own == 0 or missing <= 0 then return x end
    return formulas.folded(b, b.Unsqueeze(x, lists.range(own, own + missing)))
end

---Before opset 7 the second operand is broadcast only if asked, and may lie along any run of the first's axes.
---@type OpsetChange
changes.BROADCAST_BY_AXIS = {
    up = function(call, b)
        local x, y = table.unpack(call.inputs)
        if call.attrs.axis and (call.attrs.broadcast or 0) ~= 0 then
            call.inputs[2] = changes.aligned(b, y, call.attrs.axis, formulas.known(x.rank, "a rank"))
        end
        call.attrs.axis = nil
        call.attrs.broadcast = nil
    end,
}

---As `formulas.reshape_exactly`, for a target of unknown length too.
---@param b Builder
---@param x Value
---@param target Value
---@return Value
function changes.reshape_exactly(b, x, target)
    if b.opset >= ALLOWZERO_SINCE or graph.length(target, 0) then return formulas.reshape_exactly(b, x, target) end
    local zeros = b.Cast(b.Cast(target, { to = "bool" }), { to = "int64" })
    local longer = b.Concat(zeros * 0 + 1, b:const { -1 }, { axis = 0 })
    local row = b.Reshape(x, parts.slice(b, longer, { { axis = 0, start = 1, stop = math.maxinteger, step = 1 } }))
    return b.Reshape(b.Expand(row, zeros), target)
end

---@param b Builder
---@param x Value Integers.
---@return Value wide As int32 or int64, which every opset and runtime compares.
function changes.wide_integers(b, x)
    local traits = graph.traits(x) --[[@as DTypeTraits]]
    if traits.name == "uint64" then decline "no other type holds uint64" end
    local dtype = traits.highest < 1 << 31 and "int32" or "int64"
    return x.dtype == dtype and x or b.Cast(x, { to = dtype })
end

---For an opset at which the operator takes no integers.
---@param build fun(b: Builder, ...: Value): Value
---@return OpsetChange
function changes.integers_by(build)
    local function down(call, b)
        local x, wide = call.inputs[1], {}
        if not graph.is_integer(x) then return end
        for port, input in ipairs(call.inputs) do wide[port] = changes.wide_integers(b, input) end
        local y = build(b, table.unpack(wide))
        call.results = { y.dtype == x.dtype and y or b.Cast(y, { to = x.dtype }) }
    end
    return { down = down }
end

return changes
