-- What the interpreter alone can say of a case. It can refute a rule, but never prove one.

local Case = require "govsh.tools.prove.case"
local kind_of = require("govsh.core.model").kind
local ops = require "govsh.core.ops"
local tensor = require "govsh.core.tensor"

local trial = {}

---@type Style[] Between them they put most operators inside their domains.
trial.STYLES = { "mixed", "fractions", "above one", "indices" }

-- With no terms to say how much was summed, only a gross difference is told from rounding.
local GROSS = 1e-2

---@class Traces
---@field before? table<Value, Datum> Absent if the left side runs at no point that was tried.
---@field after? table<Value, Datum>
---@field point Point
---@field problem? string Why a side did not run.

---@param case Case
---@return Traces
local function traces_of(case)
    local traces = {}
    local fault = nil
    for seed, style in ipairs(trial.STYLES) do
        local point = case:point(seed, style)
        local before, why_not = case:trace(case.model, point)
        fault = fault or why_not
        if before then
            traces.before, traces.point = before, point
            traces.after, traces.problem = case:trace(case.after, point)
        end
        if traces.after then break end
    end
    traces.problem = traces.problem or fault
    return traces
end

local function type_of(datum)
    return kind_of(datum) == "tensor" and datum.dtype .. table.concat(datum.shape, ",") or "other"
end

---What is wrong with the rewritten model whatever its inputs hold.
local function malformation(case, traces)
    local finding = { verdict = "refuted", case = case, point = traces.point }
    for index, output in ipairs(traces.after and case.model.outputs or {}) do
        finding.left, finding.right = traces.before[output], traces.after[case.after.outputs[index]]
        if type_of(finding.left) ~= type_of(finding.right) then
            finding.kind, finding.reason = "shape", "the two sides differ in shape or type"
            return finding
        end
    end
    local fault = Case.fault(case.after)
    if traces.after and not fault then return nil end
    finding.left, finding.right = traces.before[case.model.outputs[1]], nil
    finding.kind = "invalid"
    finding.reason = fault and "the rewritten model is not valid: " .. fault
        or "the rewritten model fails: " .. traces.problem
    return finding
end

---Runs both sides once.
---@param case Case
---@return Finding? finding If the left side does not run, or the right side does not or gives another type.
---@return Traces
function trial.run(case)
    local traces = traces_of(case)
    if not traces.before then return { verdict = "void", case = case, reason = traces.problem }, traces end
    return malformation(case, traces), traces
end

---@return integer? index Of an element that differs beyond doubt.
local function first_difference(left, right)
    if kind_of(left) ~= "tensor" or left:identical(right) then return nil end
    local is_exact = tensor.dtype(left.dtype).kind ~= "float"
    local others = right:list()
    for index, a in ipairs(left:list()) do
        local b = others[index]
        local gap = not is_exact and b and math.abs(a - b)
        if gap and gap < math.huge and gap > GROSS * (math.abs(a) + 1) or is_exact and a ~= b then return index end
    end
end

local function difference_at(case, point, widened)
    local lefts = case:run(case.model, point, nil, widened)
    local rights = lefts and case:run(case.after, point, nil, widened)
    for output, right in ipairs(rights or {}) do
        local left = assert(lefts)[output]
        local index = first_difference(left, right)
        if index then
            return { verdict = "refuted", kind = "values", reason = "the two sides give different results",
                case = case, point = point, left = left, right = right, index = index }
        end
    end
end

local function has_long_integers(case)
    for _, port in ipairs(case.ports) do
        if not port.const and port.dtype:find "int64" then return true end
    end
    return false
end

---Compares results at a few points. A difference that goes away in double precision is only rounding.
---@param case Case
---@return Finding
function trial.compare(case)
    for op in pairs(case.after:op_counts()) do
        if not (ops.describe(op) or {}).evaluable then return { verdict = "void", case = case } end
    end
    local finding = trial.run(case)
    if finding then return finding end
    for seed, style in ipairs { "mixed", "fractions", has_long_integers(case) and "beyond doubles" or nil } do
        local point = case:point(seed, style)
        finding = difference_at(case, point, false)
        if finding and difference_at(case, point, true) then return finding end
    end
    return { verdict = "tested", case = case }
end

return trial
