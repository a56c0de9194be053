-- Chooses and runs the rules that have a `lowers` field, and finds out why a node is left.

local builder = require "govsh.builder"
local driver = require "govsh.driver"
local errors = require "govsh.errors"
local format = require "govsh.format"
local ops = require "govsh.core.ops"
local rulebook = require "govsh.rulebook"
local suggest = require "govsh.suggest"

local lowerer = {}

---@return table<string, Rule> rules By what they lower.
function lowerer.rules()
    local rules = {}
    for _, entry in ipairs(rulebook.all()) do
        if entry.lowers then rules[entry.lowers] = entry end
    end
    return rules
end

---Lowers whatever is unwanted, also among what the lowerings build.
---@param draft Model
---@param is_unwanted fun(op: string): boolean
---@param step? Step
---@return integer count
---@return table<string, string> reasons By operator: why its rule declined a node.
function lowerer.run(draft, is_unwanted, step)
    local all, rules, reasons, present = lowerer.rules(), {}, {}, draft:op_counts()
    for _, op in ipairs(format.keys(all)) do
        local rule = all[op]
        local may_occur = op == "auto_pad" or present[op] or ops.schema(op, draft.opset)
        rules[#rules + 1] = may_occur and is_unwanted(op) and setmetatable({
            to = type(rule.to) == "function" and function(m, b)
                local results = table.pack(pcall(rule.to --[[@as function]], m, b))
                if not results[1] and not builder.is_declined(results[2]) then error(results[2], 0) end
                if results[1] and results[2] then return table.unpack(results, 2, results.n) end
                reasons[op] = results[1] and results[3] or tostring(results[2])
            end or nil,
        }, { __index = rule }) or nil
    end
    if #rules == 0 then return 0, reasons end
    return driver.run(draft, rules, { budget = 1000 + 100 * draft.node_count }, step).count, reasons
end

---@param model Model
---@param names string[] Operators, domains and "auto_pad".
---@return fun(op: string): boolean is_named
function lowerer.named(model, names)
    local known, named = { auto_pad = true, ["com.microsoft"] = true }, {}
    for _, op in ipairs(ops.names()) do known[op] = true end
    for _, list in ipairs { model:op_counts(), model.opsets, lowerer.rules() } do
        for name in pairs(list) do known[name] = true end
    end
    for _, name in ipairs(names) do
        if not known[name] then
            errors.raise("there is no operator or domain '%s'%s", name, suggest.hint(name, known))
        end
        named[name] = true
    end
    -- onnxruntime put one operator of its own in the default domain.
    named.SimplifiedLayerNormalization = named.SimplifiedLayerNormalization or named["com.microsoft"]
    return function(op) return named[op] or named[op:match "^(.*)%." or false] or false end
end

---Runtimes refuse a model that imports a domain which they lack, even if no node is of it.
---@param draft Model
---@param is_unwanted fun(op: string): boolean
function lowerer.drop_unused_imports(draft, is_unwanted)
    local used = { [""] = true }
    for op in pairs(draft:op_counts()) do used[op:match "^(.*)%." or ""] = true end
    for _, body in ipairs(draft.functions) do used[body.domain] = true end
    for _, graph in ipairs { draft.graph, table.unpack(draft.functions) } do
        for _, domain in ipairs(format.keys(graph.opsets)) do
            if not used[domain] and is_unwanted(domain) then draft:set_opset(domain, nil, graph) end
        end
    end
end

return lowerer
