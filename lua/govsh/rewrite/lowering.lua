-- Makes the rule that lowers one operator.

local forms = require "govsh.graph.builder.forms"
local formulas = require "govsh.graph.formulas"
local lists = require "govsh.base.lists"

local PREFIXES = { ["com.microsoft."] = "ms_", ["ai.onnx.ml."] = "ml_" }

---@param node Node
---@return string? reason Why no lowering may read it.
local function obstacle(node)
    for _, spec in pairs(node.attr_specs) do
        if spec.reference then return "an attribute comes from the function's caller; `inline` it first" end
    end
    if formulas.is_understood(node) then return nil end
    return "it is faulty, or of a form that is not known; `check` says which"
end

---@param results (Value|false)[]
---@param old Node What they take the place of.
---@return Node? misfit One that was built for them, and that its opset does not allow with such operands.
local function first_misfit(results, old)
    local pending, seen = lists.copy(results), {}
    for _, input in ipairs(old.inputs) do seen[input or false] = true end
    for _, value in ipairs(pending) do
        local node = value and not seen[value] and value.producer or nil
        seen[value or false] = true
        if node and not formulas.is_understood(node) then return node end
        for _, input in ipairs(node and node.inputs or {}) do table.insert(pending, input) end
    end
end

---@param build Lowering
---@return RuleBuild
local function replacing(build)
    return function(m, b)
        local node, inputs, results = m.root, {}, {}
        local reason, operands = obstacle(node), forms.operands(node)
        if reason then return nil, reason end
        for port, operand in ipairs(operands) do inputs[port] = operand or nil end
        local values = table.pack(build(b, node.attrs, table.unpack(inputs, 1, #operands)))
        if not values[1] then return nil, values[2] end
        for port, output in ipairs(node.outputs) do
            results[port] = output and values[port] or false
            if output and not values[port] and output.use_count > 0 then
                return nil, ("its output %d has no lowering"):format(port)
            end
        end
        local misfit = first_misfit(results, node)
        if misfit then return nil, ("%s does not take such operands at opset %d"):format(misfit.op, b.opset) end
        return results
    end
end

---@param op string With its domain.
---@param help string
---@param build Lowering
---@return Rule
return function(op, help, build)
    local to = replacing(build)
    return {
        name = "lower_" .. op:gsub("^.*%.", PREFIXES):gsub("(%l)(%u)", "%1_%2"):gsub("%W", "_"):lower(),
        help = help,
        lowers = op,
        from = ("results... = %s<_...>(operands...)"):format(op),
        to = to,
        lowerings = { [to] = build },
    }
end
