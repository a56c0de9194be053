-- `optimize` within a list of operators, as an accelerator has them.

local format = require "govsh.base.format"
local lowerer = require "govsh.tools.lower"

local operators = {}

---@param model Model
---@param options {target: string[], rtol?: number, atol?: number}
---@param outcome table Gains `left`.
---@return Pipeline
function operators.pipeline(model, options, outcome)
    local is_outside = lowerer.outside(model, options.target)
    local target = lowerer.target(model, is_outside, options)
    local function admits(node) return not is_outside(format.operator(node)) end
    return function(job)
        local step, count, reasons = job.step, 0, {}
        local function lower()
            count, reasons = lowerer.run(step.model, is_outside, step, target, job.options.report)
        end
        -- Tidying may make a constant of what kept a node from being lowered. It adds no such node, so this ends.
        repeat
            job.settle(admits)
            step:pass("lower", lower)
        until count == 0
        lowerer.drop_unused_imports(step.model, is_outside)
        outcome.left = lowerer.left(step.model, is_outside, reasons)
    end
end

return operators
