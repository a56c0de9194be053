-- The layers of language models that carry a state of fixed size.

local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local mending = require "govsh.ops.support.mending"

local function lower_causal(b, attrs, x, weight, bias, past)
    local channels = formulas.known(graph.length(weight, 0), "the number of channels")
    local dilation = attrs.dilation or 1
    local kept = (formulas.known(graph.length(weight, 2), "the kernel's size") - 1) * dilation
    local line = past and b.Concat(past, x, { axis = 2 }) or b.Pad(x, { 0, 0, kept, 0, 0, 0 })
    -- A Conv needs a whole window, so a sequence that may be empty gets one more step, which is cut off again.
    local may_be_empty = (graph.length(x, 2) or 0) == 0
    local pads = may_be_empty and { 0, 1 } or nil
    local y = b.Conv(line, weight, bias, { group = channels, dilations = { dilation }, pads = pads })
    if may_be_empty then y = b.Slice(y, { 0 }, { -1 }, { 2 }) end
    local state = b.Slice(line, { -kept }, { kept > 0 and math.maxinteger or 0 }, { 2 })
    return attrs.activation == "none" and y or y * b.Sigmoid(y), state
end

local function causal(p, x, weight, bias, past)
    local channels, length, taps = x.shape[2], x.shape[3], weight.shape[3]
    local dilation = p.attrs.dilation or 1
    local kept = (taps - 1) * dilation
    local function at(row, place)
        if place > kept then return x[row * length + place - kept] end
        return past and past[row * kept + place] or p.real(0)
    end
    local y = p.array(x.shape, function(index)
        local row, place = (index - 1) // length, (index - 1) % length + 1
        local terms = { bias and bias[row % channels + 1] or p.real(0) }
        for tap = 1, taps do
            table.insert(terms, weight[row % channels * taps + tap] * at(row, place + (tap - 1) * dilation))
        end
        return p.sum(terms)
    end)
    local state = p.array({ x.shape[1], channels, kept }, function(index)
        return at((index - 1) // kept, length + (index - 1) % kept + 1)
    end)
    return p.attrs.activation == "none" and y or y * p:as("Sigmoid", {}, y), state
end

---Before opset 29 each head of values has a key of its own, so the shared queries and keys are repeated.
---@param call OpsetCall
---@param b Builder
local function repeat_shared_heads(call, b)
    local wanted, own = call.attrs.v_num_heads or 0, call.attrs.kv_num_heads
    call.attrs.v_num_heads = nil
    if wanted == 0 or wanted == own then return end
    local depth = formulas.known(graph.length(call.inputs[2], 2), "the width of the keys") // own
    local columns = lists.range(0, wanted * depth)
    for i, column in ipairs(columns) do columns[i] = column // depth // (wanted // own) * depth + column % depth end
    for port = 1, 2 do call.inputs[port] = b.Gather(call.inputs[port], columns, { axis = 2 }) end
    call.attrs.q_num_heads = wanted
    call.attrs.kv_num_heads = wanted
end

---@type table<string, OperatorEntry>
return {
    LinearAttention = {
        changes = { [29] = { down = repeat_shared_heads } }, mend = mending.per_sample { 1, 2, 3, 4, 5, 6 },
    },
    CausalConvWithState = {
        into = "Conv", lower = lower_causal, meaning = causal, mend = mending.per_sample { 1, 4 },
        instances = {
            "opset 29: y, state = CausalConvWithState<dilation=2>(x:[1,2,3], w:[2,1,2], bias:[2], past:[1,2,2])",
            'opset 27: y, state = CausalConvWithState<activation="silu">(x:[2,1,1], w:[1,1,3])',
        },
    },
}
