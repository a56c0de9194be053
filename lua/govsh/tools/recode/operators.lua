-- Rules that make one quantized operator of a plain one between DequantizeLinear and QuantizeLinear.

local builder = require "govsh.graph.builder"
local carriers = require "govsh.tools.recode.carriers"
local coded = require "govsh.ops.support.coded"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local formulas = require "govsh.graph.formulas"
local graph = require "govsh.graph.queries"
local kernels = require "govsh.runtime.kernels"

local operators = {}

---@class FusionJob
---@field target? string
---@field may_saturate? boolean
---@field must_load boolean
---@field reasons table<integer, string> By the id of a plain node: why it stays.
---@field rounded integer The biases that had to be rounded.

---@param node? Node A QuantizeLinear or a DequantizeLinear.
---@param codes Value
---@return Coded?
local function coded_by(node, codes)
    if not node or (node.attrs.block_size or 0) ~= 0 then return nil end
    local scale = node.inputs[2] --[[@as Value]]
    local axis = not coded.is_single(scale) and graph.axis(codes, node.attrs.axis or 1) or nil
    if not (axis or coded.is_single(scale)) then return nil end
    return { codes = codes, scale = scale, zero = node.inputs[3] or nil, axis = axis }
end

---@param value Value|false
---@return Node?
local function dequantizer_of(value)
    local node = value and value.producer
    return node and node.op == "DequantizeLinear" and node.traits.dequantizes and not node.unfamiliar and node or nil
end

---@param call QdqCall
---@return string types Of its operands' codes, as "uint8, int4".
local function types_of(call)
    local types = {}
    for port in ipairs(call.node.inputs) do
        if call.operands[port] then table.insert(types, call.operands[port].codes.dtype) end
    end
    return table.concat(types, ", ")
end

---@param m Match
---@param job FusionJob
---@return QdqCall? call Absent unless its first float operand is dequantized.
local function call_of(m, job)
    local node, operands = m.y.producer, {}
    for port, input in ipairs(node.inputs) do
        local source = dequantizer_of(input)
        operands[port] = source and coded_by(source, source.inputs[1] --[[@as Value]])
    end
    local result = coded_by(m.root, m.outputs[1] --[[@as Value]])
    if not (next(operands) and result) then return nil end
    return { node = node, operands = operands, result = result, may_saturate = job.may_saturate }
end

---@param op string The quantized operator.
---@param b Builder
---@param call QdqCall
---@param job FusionJob
---@return Value?
---@return string? reason
local function fused(op, b, call, job)
    if op:find "^com%.microsoft%." and not job.target then return nil, "that takes target=onnxruntime" end
    if call.node.outputs[1].use_count > 1 then return nil, "its float result is read too" end
    if call.result.axis then return nil, "its result has a scale for each channel" end
    b.near = call.node
    local codes, reason = entries.of(op).from_qdq.fuse(b, call)
    if not codes then return nil, reason end
    local made = codes.producer --[[@as Node]]
    if not formulas.is_understood(made) or codes.dtype ~= call.result.codes.dtype then
        return nil, ("%s does not make %s of %s"):format(made.op, call.result.codes.dtype, types_of(call))
    end
    if job.must_load and not kernels.admits(made) then
        return nil, ("onnxruntime has no %s for those types (see `set loadable`)"):format(made.op)
    end
    return codes
end

---@param op string
---@param job FusionJob
---@return Rule
local function rule_of(op, job)
    local function to(m, b)
        local call = call_of(m, job)
        if not call then return nil end
        local id = call.node.id
        local ok, codes, reason = pcall(fused, op, b, call, job)
        if not ok and not builder.is_declined(codes) then error(codes, 0) end
        if not (ok and codes) then
            job.reasons[id] = ok and reason or tostring(codes)
            return nil
        end
        job.rounded = job.rounded + (call.is_rounded and 1 or 0)
        return codes
    end
    local plain = entries.of(op).from_qdq.op
    local from = ("y = %s<_...>(operands...); %s(y, scale, zero?)"):format(plain, carriers.QUANTIZE)
    return { name = "qlinear_" .. plain:lower(), from = from, to = to }
end

-- Less than half a code, by more than a rounding.
local UNSEEN = 0.49

---@param m Match
local function saturates_anyway(m)
    local scale, zero, traits = graph.scalar(m.scale), graph.scalar(m.zero), graph.traits(m.zero)
    return scale and scale > 0 and zero and traits and graph.is_integer(m.zero)
        and (m.low or -math.huge) / scale + zero < traits.lowest + UNSEEN
        and (m.high or math.huge) / scale + zero > traits.highest - UNSEEN
end

---@type Rule
local CLIP_BEFORE_QUANTIZE = {
    name = "clip_before_quantize", where = saturates_anyway,
    from = carriers.QUANTIZE .. "(Clip<min=low, max=high>(x), scale:const, zero:const)",
    to = function(m, b) return b:copy(m.root, { inputs = graph.inputs_with(m.root, m.x) }) end,
}

---@param job FusionJob
---@return Rule[]
function operators.rules(job)
    local rules = { CLIP_BEFORE_QUANTIZE }
    for _, op in ipairs(format.keys(entries.all())) do
        if entries.of(op).from_qdq then table.insert(rules, rule_of(op, job)) end
    end
    return rules
end

return operators
