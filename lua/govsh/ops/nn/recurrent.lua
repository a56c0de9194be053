-- Recurrent layers.


local LENGTHS, FIRST_STATE, LAST_STATE = 5, 6, 7

---@type Mend
local function mend_recurrent(job, node)
    local batch_first = node.attrs.layout == 1
    local batch, time = batch_first and 1 or 2, batch_first and 2 or 1
    job:across(node, 1, { time, 3 })
    local x = node.inputs[1] --[[@as Value]]
    local freed, old = job:freed(x)
    local lengths = freed[time] and node.inputs[LENGTHS] and job.b:fold(node.inputs[LENGTHS])
    if lengths and lengths:uniform() == old[time] then job:set_input(node, LENGTHS, false) end
    job:fit(node, LENGTHS, 1, x, batch, true)
    for port = FIRST_STATE, LAST_STATE do job:fit(node, port, batch, x, batch, true) end
end

---@type table<string, OperatorEntry>
return {
    RNN = { mend = mend_recurrent },
    GRU = { mend = mend_recurrent },
    LSTM = { mend = mend_recurrent },
    ["com.microsoft.DynamicQuantizeLSTM"] = { mend = mend_recurrent },
}
