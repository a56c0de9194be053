-- Chooses and runs the rules that have a `lowers` field, and finds out why a node is left.

local builder = require "govsh.graph.builder"
local driver = require "govsh.rewrite.driver"
local entries = require "govsh.ops"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local kernels = require "govsh.runtime.kernels"
local ops = require "govsh.core.ops"
local rulebook = require "govsh.rewrite.rulebook"
local suggest = require "govsh.base.suggest"
local system = require "govsh.base.system"
local within = require "govsh.tools.lower.within"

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
function lowerer.noting_reasons(rule, reasons)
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

---@param all table<string, Rule> By what they lower. Those of operators' entries are replaced.
---@param present table<string, integer>
---@param target LoweringTarget
local function confine(all, present, target)
    for op, entry in pairs(entries.all()) do
        local is_own = not all[op] or all[op].builtin and entry.lower
        if is_own and (present[op] or all[op]) then all[op] = within.rule(op, target) end
    end
end

---What lowering may build in a model. A user's own rule is trusted to lower what it is for.
---@param model Model
---@param is_unwanted fun(op: string): boolean
---@param options {target?: string[], rtol?: number, atol?: number}
---@return LoweringTarget
function lowerer.target(model, is_unwanted, options)
    local rules, must_load = lowerer.rules(), kernels.must_load(model)
    local function objection(node)
        local op = format.operator(node)
        if is_unwanted(op) then
            return not (rules[op] and not rules[op].builtin) and ("that would take %s, which is unwanted"):format(op)
        end
        return must_load and not kernels.admits(node)
            and ("that would take a %s that onnxruntime has no kernel for (see `set loadable`)"):format(op)
    end
    local approximate = (options.rtol or 0) + (options.atol or 0) > 0
    return { objection = objection, is_listed = options.target ~= nil, approximate = approximate }
end

---Lowers whatever is unwanted, also among what the lowerings build.
---@param draft Model
---@param is_unwanted fun(op: string): boolean
---@param step? Step
---@param target? LoweringTarget With one, a node is lowered all the way or not at all.
---@param report? DriverReport One to add to.
---@return integer count
---@return table<string, string> reasons By operator: why its rule declined a node.
function lowerer.run(draft, is_unwanted, step, target, report)
    local all, present = lowerer.rules(), draft:op_counts()
    if target then confine(all, present, target) end
    local rules, reasons = {}, {}
    for _, op in ipairs(format.keys(all)) do
        local may_occur = op == "auto_pad" or present[op] or ops.schema(op, draft.opset)
        if may_occur and is_unwanted(op) then rules[#rules + 1] = lowerer.noting_reasons(all[op], reasons) end
    end
    if #rules == 0 then return 0, reasons end
    if not draft.opset then draft:set_opset("", OPSET_IF_NONE) end
    local earlier = report and report.count or 0
    local options = { budget = 1000 + 100 * draft.node_count, report = report }
    return driver.run(draft, rules, options, step).count - earlier, reasons
end

---Lowers all the way what can be, and the rest as far as the rules go.
---@param draft Model
---@param is_unwanted fun(op: string): boolean
---@param step? Step
---@param options {target?: string[], rtol?: number, atol?: number}
---@return integer count
---@return table<string, string> reasons
function lowerer.as_far_as_possible(draft, is_unwanted, step, options)
    local whole = lowerer.target(draft, is_unwanted, options)
    local partial = lowerer.target(draft, function() return false end, {})
    partial.usual_only = true
    local count, reasons = lowerer.run(draft, is_unwanted, step, whole)
    if not next(reasons) then return count, reasons end
    local further, declined = lowerer.run(draft, is_unwanted, step, partial)
    for op, reason in pairs(declined) do reasons[op] = reason end
    return count + further, reasons
end

---@param model Model
---@param names string[] Operators, domains and "auto_pad".
---@return fun(op: string): boolean is_named
function lowerer.named(model, names)
    local known, named = { auto_pad = true, ["com.microsoft"] = true, ["ai.onnx.ml"] = true }, {}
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

---A list may name a file that has the operators, separated by spaces, commas or lines.
---@param items string[]
---@return string[]
local function read_list(items)
    local is_path = #items == 1 and (items[1]:find "/" or items[1]:find "%.txt$" or system.stat(items[1]) == "file")
    if not is_path then return items end
    local names = {}
    for name in format.clean(system.read_file(items[1])):gsub("#[^\n]*", ""):gmatch "[^%s,]+" do
        names[#names + 1] = name
    end
    if #names == 0 then errors.raise("%s lists no operators", items[1]) end
    return names
end

---@param model Model
---@param items string[] The operators that may stay, or one file that lists them.
---@return fun(op: string): boolean is_outside
function lowerer.outside(model, items)
    local is_listed = lowerer.named(model, read_list(items))
    return function(op) return op ~= "auto_pad" and op ~= "Constant" and not is_listed(op) end
end

---@param draft Model
---@param op string
---@param rules table<string, Rule>
local function usual_reason(draft, op, rules)
    for _, node in ipairs(rules[op] and draft.nodes or {}) do
        if format.operator(node) == op and node.unfamiliar then return node.unfamiliar end
    end
    if entries.of(op).approximations and not rules[op] then return "no exact rule lowers it; rtol= may help" end
    return rules[op] and "its rule does not apply" or "there is no rule that lowers it"
end

---@param draft Model
---@param is_unwanted fun(op: string): boolean
---@param reasons table<string, string>
---@return {op: string, count: integer, reason: string}[] left
function lowerer.left(draft, is_unwanted, reasons)
    local left, counts, rules = {}, draft:op_counts(), lowerer.rules()
    counts.auto_pad = reasons.auto_pad and 0
    for _, node in ipairs(reasons.auto_pad and draft.nodes or {}) do
        counts.auto_pad = counts.auto_pad + ((node.attrs.auto_pad or "NOTSET") ~= "NOTSET" and 1 or 0)
    end
    for _, op in ipairs(format.keys(counts)) do
        if is_unwanted(op) then
            local reason = reasons[op] or usual_reason(draft, op, rules)
            table.insert(left, { op = op, count = counts[op], reason = reason })
        end
    end
    return left
end

---@param left {op: string, count: integer, reason: string}[]
---@param out govsh.Output
function lowerer.show_left(left, out)
    local groups = {}
    for _, row in ipairs(left) do
        groups[row.reason] = groups[row.reason] or {}
        table.insert(groups[row.reason], ("%d %s"):format(row.count, row.op))
    end
    for _, reason in ipairs(format.keys(groups)) do
        out:line("left: %s, since %s", format.list(groups[reason]), reason)
    end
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
