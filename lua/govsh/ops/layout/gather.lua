-- Reading and writing at indices.

local decline = require("govsh.graph.builder.forms").decline
local samples = require "govsh.ops.support.samples"

---@type OpsetChange
local SCATTER = {
    up = function(call) call.op = "ScatterElements" end,
    down = function(call)
        if (call.attrs.reduction or "none") ~= "none" then decline "a reduction needs opset 16" end
        call.op, call.attrs.reduction = "Scatter", nil
    end,
}

---@type Meaning
local function scatter(p)
    if (p.attrs.reduction or "none") ~= "none" then p.give_up "the prover does not know a scatter with a reduction" end
    return p:moved()
end

local function sample_gather(draw, shape, given)
    local axis = given.axis or samples.axis_in(draw, #shape)
    local function index() return samples.axis_in(draw, shape[axis % math.max(#shape, 1) + 1] or 1) end
    return { axis = axis, indices = draw:chance(0.3) and index() or draw.list(draw:between(1, 3), index) }
end

---@type table<string, OperatorEntry>
return {
    Gather = { sample = sample_gather },
    Scatter = { changes = { [11] = SCATTER } },
    ScatterElements = { changes = { [11] = SCATTER }, meaning = scatter },
    ScatterND = { meaning = scatter },
}
