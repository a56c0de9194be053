-- Takes a quantized model to another form: QDQ, the QLinear operators, or floats.

local carriers = require "govsh.tools.recode.carriers"
local driver = require "govsh.rewrite.driver"
local entries = require "govsh.ops"
local floats = require "govsh.tools.recode.floats"
local format = require "govsh.base.format"
local kernels = require "govsh.runtime.kernels"
local lowerer = require "govsh.tools.lower"
local lowering = require "govsh.rewrite.lowering"
local operators = require "govsh.tools.recode.operators"
local ops = require "govsh.core.ops"
local rulebook = require "govsh.rewrite.rulebook"
local spelled = require "govsh.tools.recode.spelled"

local recode = {}

---@class Recoding
---@field count integer The rewrites.
---@field left {op: string, count: integer, reason: string}[]

---The nodes by which the rules worked out constants are removed afterwards.
---@param draft Model
---@param rules Rule[]
---@param step Step
---@return integer count
local function run(draft, rules, step)
    local before = draft:snapshot()
    local count = driver.run(draft, rules, { budget = 1000 + 100 * draft.node_count }, step).count
    for _, node in ipairs(draft:changes(before).added) do
        if node.exists and node.outputs[1] then draft:prune(node.outputs[1]) end
    end
    return count
end

---@param way_of fun(entry: OperatorEntry): Lowering?
---@param reasons table<string, string> Gains, by operator, why a node was declined.
---@return Rule[]
local function rules_of_entries(way_of, reasons)
    local rules = {}
    for _, op in ipairs(format.keys(entries.all())) do
        local way = way_of(entries.of(op))
        if way then table.insert(rules, lowerer.noting_reasons(lowering(op, "", way), reasons)) end
    end
    return rules
end

---@param draft Model
---@param reason_of fun(node: Node): string? Absent for a node that is as it should be.
---@return {op: string, count: integer, reason: string}[]
local function left_over(draft, reason_of)
    local left, rows = {}, {}
    for _, node in ipairs(draft.nodes) do
        local reason, op = reason_of(node), format.operator(node)
        if reason and not rows[op .. reason] then
            rows[op .. reason] = { op = op, count = 0, reason = reason }
            table.insert(left, rows[op .. reason])
        end
        if reason then rows[op .. reason].count = rows[op .. reason].count + 1 end
    end
    return left
end

---@param draft Model
---@param step Step
local function drop_emptied_domains(draft, step)
    local used = lowerer.used_domains(step.before)
    lowerer.drop_unused_imports(draft, function(domain) return used[domain] end)
end

---@param node Node
---@return boolean
local function is_quantized(node)
    local described = not node.callee and ops.describe(format.operator(node))
    if not described then return false end
    local entry = entries.of(format.operator(node))
    return described.class == "quantization" or (entry.as_qdq or entry.as_floats or entry.integer_form_of) ~= nil
end

---@param draft Model
---@param step Step
---@return Recoding
function recode.to_qdq(draft, step)
    local reasons = {}
    local count = run(draft, rules_of_entries(function(entry) return entry.as_qdq end, reasons), step)
    count = count + run(draft, carriers.rules(false), step)
    drop_emptied_domains(draft, step)
    local function reason_of(node)
        local op = format.operator(node)
        local entry = entries.of(op)
        if entry.as_qdq then return node.unfamiliar or reasons[op] end
        return (entry.as_floats or entry.integer_form_of) and "it is no QLinear operator" or nil
    end
    return { count = count, left = left_over(draft, reason_of) }
end

---@param draft Model
---@param step Step
---@param options {target?: string, saturate?: boolean}
---@return Recoding
---@return integer rounded The biases that had to be rounded.
function recode.to_qlinear(draft, step, options)
    ---@type FusionJob
    local job = {
        target = options.target, may_saturate = options.saturate, must_load = kernels.must_load(draft),
        reasons = {}, rounded = 0,
    }
    local rules = operators.rules(job)
    table.insert(rules, rulebook.get "relu_before_quantize")
    table.insert(rules, rulebook.get "move_codes")
    local count = run(draft, rules, step)
    drop_emptied_domains(draft, step)
    return { count = count, left = left_over(draft, function(node) return job.reasons[node.id] end) }, job.rounded
end

---@param node Node
---@param reasons table<string, string>
local function why_still_quantized(node, reasons)
    if not is_quantized(node) then return nil end
    local first, result = node.inputs[1], node.outputs[1]
    local is_at_edge = first and first.is_input and node.op:find "^Dequantize" or result and result.is_output
        and node.op:find "^Quantize"
    return node.unfamiliar or reasons[format.operator(node)] or is_at_edge and "the model takes or gives codes"
        or "its codes or its scale are used in a way that has no float form"
end

---@param draft Model
---@param step Step
---@param keeps_limits boolean
---@return Recoding
function recode.to_floats(draft, step, keeps_limits)
    local reasons = {}
    local plain = rules_of_entries(function(entry) return entry.as_floats or entry.as_qdq end, reasons)
    local count = run(draft, plain, step)
    count = count + run(draft, { floats.products(), table.unpack(carriers.rules(true)) }, step)
    count = count + run(draft, { floats.weights, floats.dynamic }, step) + spelled.fold(draft)
    count = count + run(draft, { floats.static(draft:snapshot(), keeps_limits) }, step)
    drop_emptied_domains(draft, step)
    return { count = count, left = left_over(draft, function(node) return why_still_quantized(node, reasons) end) }
end

return recode
