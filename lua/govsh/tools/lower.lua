-- Chooses and runs the rules that have a `lowers` field, and finds out why a node is left.

local builder = require "govsh.graph.builder"
local driver = require "govsh.rewrite.driver"
local entries = require "govsh.ops"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local ops = require "govsh.core.ops"
local rulebook = require "govsh.rewrite.rulebook"
local suggest = require "govsh.base.suggest"

local lowerer = {}

-- For a model that has only operators of other domains. Every lowering of those can be written at it.
local OPSET_IF_NONE = 13

---@param op string
---@return string? domain Absent for the default one.
local function domain_of(op)
    return op:match "^(.*)%."
end

---@param model Model
---@return table<string, boolean> domains Those of its nodes.
function lowerer.used_domains(model)
    local used = {}
    for op in pairs(model:op_counts()) do
        used[entries.foreign_domain(op, model.opset) or domain_of(op) or ""] = true
    end
    return used
end

---@return table<string, Rule> rules By what they lower.
function lowerer.rules()
    local rules = {}
    for _, entry in ipairs(rulebook.all()) do
        local op = (entry --[[@as Rule]]).lowers
        if op then rules[op] = entry end
    end
    return rules
end

---@param rule Rule
---@param reasons table<string, string>
---@return Rule same It also notes why it declines, under the operator that it lowers.
local function noting_reasons(rule, reasons)
    local build = rule.to
    if type(build) ~= "function" then return setmetatable({}, { __index = rule }) end
    local function to(m, b)
        local results = table.pack(pcall(build, m, b))
        local ok, answer, reason = table.unpack(results, 1, 3)
        if ok and answer then return table.unpack(results, 2, results.n) end
        if not ok and not builder.is_declined(answer) then error(answer, 0) end
        reasons[rule.lowers] = ok and reason or tostring(answer)
    end
    return setmetatable({ to = to }, { __index = rule })
end

---Lowers whatever is unwanted, also among what the lowerings build.
---@param draft Model
---@param is_unwanted fun(op: string): boolean
---@param step? Step
---@return integer count
---@return table<string, string> reasons By operator: why its rule declined a node.
function lowerer.run(draft, is_unwanted, step)
    local all, present = lowerer.rules(), draft:op_counts()
    local rules, reasons = {}, {}
    for _, op in ipairs(format.keys(all)) do
        local may_occur = op == "auto_pad" or present[op] or ops.schema(op, draft.opset)
        if may_occur and is_unwanted(op) then rules[#rules + 1] = noting_reasons(all[op], reasons) end
    end
    if #rules == 0 then return 0, reasons end
    if not draft.opset then draft:set_opset("", OPSET_IF_NONE) end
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
    return function(op) return named[op] or named[entries.foreign_domain(op, model.opset) or domain_of(op)] or false end
end

---Runtimes refuse a model that imports a domain which they lack, even if no node is of it.
---@param draft Model
---@param is_unwanted fun(op: string): boolean
function lowerer.drop_unused_imports(draft, is_unwanted)
    local used = lowerer.used_domains(draft)
    used[""] = true
    for _, body in ipairs(draft.functions) do used[body.domain] = true end
    for _, graph in ipairs { draft.graph, table.unpack(draft.functions) } do
        for _, domain in ipairs(format.keys(graph.opsets)) do
            if not used[domain] and is_unwanted(domain) then draft:set_opset(domain, nil, graph) end
        end
    end
end

return lowerer
