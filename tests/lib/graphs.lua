-- Small models for the tests of patterns and rules.

local driver = require "govsh.rewrite.driver"
local matching = require "govsh.rewrite.matching"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local graphs = {}

-- `body` is nodes in ONNX's text syntax, over the float[2,3] inputs x, y, z and w. The outputs are `out`, or those of
-- `options.outputs`. Other options are `inputs`, `weights`, `opset`, `domains` and `functions`, as text.
function graphs.text(body, options)
    options = options or {}
    return ('<ir_version: 10, opset_import: ["" : %d%s]>\ng (%s) => (%s) %s {\n%s\n}\n%s'):format(
        options.opset or 21, options.domains and ", " .. options.domains or "",
        options.inputs or "float[2,3] x, float[2,3] y, float[2,3] z, float[2,3] w", options.outputs or "float[?,?] out",
        options.weights and "<" .. options.weights .. ">" or "", body, options.functions or "")
end

function graphs.model(body, options)
    return onnx.parse(graphs.text(body, options))
end

function graphs.rule(rule)
    return type(rule) == "string" and { from = rule } or rule
end

function graphs.matches(model, rule)
    return matching.find(model, graphs.rule(rule))
end

-- The reason for the nearest miss.
function graphs.why(model, rule)
    return (matching.explain(model, graphs.rule(rule))[1] or {}).reason
end

-- Gives the rewritten copy and the driver's report.
function graphs.rewrite(model, rules, options)
    local draft, entries = model:fork(), {}
    for index, rule in ipairs(type(rules) == "table" and rules[1] and rules or { rules }) do
        entries[index] = graphs.rule(rule)
    end
    local report = driver.run(draft, entries, options or { once = true })
    for _, fault in ipairs(require("govsh.core.infer").check(draft, model)) do
        assert(fault.unchecked, fault.message)
    end
    return draft, report
end

local function item_text(item)
    if type(item) ~= "table" then return math.type(item) == "float" and ("%g"):format(item) or tostring(item) end
    local parts = {}
    for index, element in ipairs(item) do parts[index] = item_text(element) end
    return "[" .. table.concat(parts, ",") .. "]"
end

-- How a value is computed, as one line that names only inputs: "Softmax<axis=0>(Add(x, 1))".
function graphs.expression(value)
    if not value then return "_" end
    if value.is_constant then return item_text(value.const.rank == 0 and value.const:item() or value.const:list()) end
    local node = value.producer
    if not node then return value.name end
    local attrs, inputs = {}, {}
    for name, attr in pairs(node.attrs) do attrs[#attrs + 1] = name .. "=" .. item_text(attr) end
    table.sort(attrs)
    for port, input in ipairs(node.inputs) do inputs[port] = graphs.expression(input) end
    return ("%s%s(%s)%s"):format(node.op, #attrs > 0 and "<" .. table.concat(attrs, ", ") .. ">" or "",
        table.concat(inputs, ", "), value.port > 1 and "." .. value.port or "")
end

-- The expressions of a model's outputs.
function graphs.results(model)
    local texts = {}
    for index, output in ipairs(model.outputs) do texts[index] = graphs.expression(output) end
    return table.concat(texts, "; ")
end

function graphs.names(handles)
    local names = {}
    for index, handle in ipairs(handles) do names[index] = handle and (handle.label or handle.name) or "_" end
    return table.concat(names, " ")
end

-- A test in which each case is a pattern and how many matches it has.
function graphs.counts(title, body, options, cases)
    tap.test(title, function()
        local model = graphs.model(body, options)
        for index = 1, #cases, 2 do
            tap.equal(#graphs.matches(model, cases[index]), cases[index + 1], cases[index])
        end
    end)
end

return graphs
