-- Recurrent layers.

local changes = require "govsh.ops.support.changes"
local formulas = require "govsh.graph.formulas"

local LENGTHS, FIRST_STATE, LAST_STATE = 5, 6, 7

---@type Mend
local function mend_recurrent(job, node)
    local batch_first = node.attrs.layout == 1
    local batch = batch_first and 1 or 2
    local time = batch_first and 2 or 1
    job:across(node, 1, { time, 3 })
    local x = node.inputs[1] --[[@as Value]]
    local freed, old = job:freed(x)
    local lengths = freed[time] and node.inputs[LENGTHS] and job.b:fold(node.inputs[LENGTHS])
    if lengths and lengths:uniform() == old[time] then job:set_input(node, LENGTHS, false) end
    job:fit(node, LENGTHS, 1, x, batch, true)
    for port = FIRST_STATE, LAST_STATE do job:fit(node, port, batch, x, batch, true) end
end

local BATCH_FIRST = { perm = { 1, 0, 2 } }

---@param call OpsetCall
---@param b Builder
local function sequence_first(call, b)
    local is_batch_first = call.attrs.layout == 1
    call.attrs.layout = nil
    if not is_batch_first then return end
    for _, port in ipairs { 1, 6, 7 } do
        call.inputs[port] = call.inputs[port] and b.Transpose(call.inputs[port], BATCH_FIRST)
    end
    function call.wrap(y, hidden, cell)
        return y and b.Transpose(y, { perm = { 2, 0, 1, 3 } }), hidden and b.Transpose(hidden, BATCH_FIRST),
            cell and b.Transpose(cell, BATCH_FIRST)
    end
end

---Its weights are [directions, depth, gates * hidden], with a scale for each direction or for each column of each.
local function plain_lstm(b, attrs, x, w, r, bias, lengths, h, c, peepholes, w_scale, w_zero, r_scale, r_zero)
    local function real(codes, scale, zero)
        local shape = { formulas.known(codes.shape, "the weights' shape")[1], 1, -1 }
        local centred = b.Cast(codes, { to = "float" }) - b.Reshape(b.Cast(zero, { to = "float" }), shape)
        return formulas.folded(b, b.Transpose(centred * b.Reshape(scale, shape), { perm = { 0, 2, 1 } }))
    end
    local named = { outputs = 3 }
    for name, value in pairs(attrs) do named[name] = value end
    return b.LSTM(x, real(w, w_scale, w_zero), real(r, r_scale, r_zero), bias, lengths, h, c, peepholes, named)
end

local CHANGES = { [7] = { up = changes.dropping "output_sequence" }, [14] = { down = sequence_first } }

---@type table<string, OperatorEntry>
return {
    RNN = { changes = CHANGES, mend = mend_recurrent },
    GRU = { changes = CHANGES, mend = mend_recurrent },
    LSTM = { changes = CHANGES, mend = mend_recurrent },
    ["com.microsoft.DynamicQuantizeLSTM"] = { as_floats = plain_lstm, mend = mend_recurrent },
}
