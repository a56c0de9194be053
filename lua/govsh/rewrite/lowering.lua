-- Makes the rule that lowers one operator.

local forms = require "govsh.graph.builder.forms"

local PREFIXES = { ["com.microsoft."] = "ms_", ["ai.onnx.ml."] = "ml_" }

---@param op string With its domain.
---@param help string
---@param build Lowering
---@return Rule
return function(op, help, build)
    return {
        name = "lower_" .. op:gsub("^.*%.", PREFIXES):gsub("(%l)(%u)", "%1_%2"):gsub("%W", "_"):lower(),
        help = help,
        lowers = op,
        from = ("results... = %s<_...>(operands...)"):format(op),
        to = function(m, b)
            local operands, inputs = forms.operands(m.root), {}
            for port, operand in ipairs(operands) do inputs[port] = operand or nil end
            for _, spec in pairs(m.root.attr_specs) do
                if spec.reference then
                    return nil, "an attribute comes from the function's caller; `inline` it first"
                end
            end
            local values = table.pack(build(b, m.root.attrs, table.unpack(inputs, 1, #operands)))
            if not values[1] then return nil, values[2] end
            local results = {}
            for port, output in ipairs(m.root.outputs) do
                results[port] = output and values[port] or false
                if output and not values[port] and output.use_count > 0 then
                    return nil, ("its output %d has no lowering"):format(port)
                end
            end
            return results
        end,
    }
end
