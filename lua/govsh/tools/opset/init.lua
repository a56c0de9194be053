-- Moves a model to another opset of the default domain.

local adapt = require "govsh.tools.opset.node"
local builder = require "govsh.graph.builder"
local cleanup = require "govsh.core.cleanup"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local infer = require "govsh.core.infer"
local lists = require "govsh.base.lists"
local lowerer = require "govsh.tools.lower"
local ops = require "govsh.core.ops"
local surgery = require "govsh.tools.surgery"

local opset = {}

local PROBLEMS_SHOWN, OPSETS_SINCE_IR = 10, 3
-- The first opset of each IR version from 4 on, by domain.
local FIRST_OPSETS = {
    [""] = { 9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28 },
    ["ai.onnx.ml"] = { 2, 2, 2, 3, 3, 4, 5 },
}

---@param domain string
---@return integer? newest Absent if govsh knows no operator of the domain.
function opset.newest(domain)
    local newest
    for _, name in ipairs(ops.names()) do
        local description = (name:match "^(.*)%." or "") == domain and ops.describe(name)
        if description then newest = math.max(newest or 1, description.since) end
    end
    return newest
end

---Changes the version at which the model and its functions import a domain, and converts no node.
---@param draft Model
---@param domain string
---@param version integer
function opset.import(draft, domain, version)
    for _, root in ipairs { draft.graph, table.unpack(draft.functions) } do
        if root.role == "main" or root.opsets[domain] then draft:set_opset(domain, version, root) end
    end
end

---@param model Model
local function least_ir_version(model)
    local version = #model.functions > 0 and 8 or 4
    for domain, firsts in pairs(FIRST_OPSETS) do
        for i, first in ipairs(firsts) do
            if (model.opsets[domain] or 0) >= first then version = math.max(version, i + 3) end
        end
    end
    for _, body in ipairs(model.functions) do
        if next(body.parameters) then version = math.max(version, 9) end
        if (body.overload or "") ~= "" then version = math.max(version, 10) end
    end
    return version
end

---@class OpsetProblem
---@field node? Node
---@field text string

---@class OpsetRemedies
---@field inlines boolean
---@field folds table<string, boolean> Operators whose computed inputs become constants where they can.
---@field lowers table<string, boolean> Operators to lower although the target has them.

---@param model Model
---@return fun(node: Node): string? fault_of
local function faults_in(model)
    local by_node
    return function(node)
        local first = node.outputs[1]
        if first and first.type.kind ~= "unknown" then return nil end
        if not by_node then
            by_node = {}
            for _, fault in ipairs(infer.check(model)) do
                if fault.node and forms.of(fault.node) then by_node[fault.node.id] = fault.message end
            end
        end
        return by_node[node.id]
    end
end

---A node that is built anew takes a copy of its subgraphs, so what they hold must be converted by then.
---@param nodes Node[] Each before those of its subgraphs.
---@return Node[]
local function owners_last(nodes)
    local ordered, owners = {}, {}
    for _, node in ipairs(nodes) do table.insert(node.subgraphs[1] and owners or ordered, node) end
    for i = #owners, 1, -1 do table.insert(ordered, owners[i]) end
    return ordered
end

---@param draft Model
---@param domain string
---@param target integer
---@param remedies OpsetRemedies
---@param reasons table<string, string> Why lowerings declined.
---@return OpsetProblem[] problems
---@return integer adapted
local function adapt_all(draft, domain, target, remedies, reasons)
    local before = draft:snapshot()
    local problems = {}
    local adapted = 0
    local move = {
        b = builder.new(draft), domain = domain, target = target, folds = remedies.folds, fault_of = faults_in(before),
    }
    opset.import(draft, domain, target)
    for _, node in ipairs(owners_last(before.nodes)) do
        local ok, result = true, false
        if node.domain == domain and not node.callee then ok, result = pcall(adapt, move, node) end
        if not ok and not builder.is_declined(result) then error(result, 0) end
        if not ok then
            local place = tostring(node):gsub("%p", "%%%0") .. ": "
            local why = tostring(result):gsub(", but the model has.*", ""):gsub(place, "")
            local reason = reasons[format.operator(node)]
            local lowering = reason and ", and it cannot be lowered: " .. reason or ""
            problems[#problems + 1] = { node = node, text = ("%s: %s%s"):format(node, why, lowering) }
        elseif result then
            adapted = adapted + 1
        end
    end
    for _, fault in ipairs(#problems == 0 and infer.check(draft, before) or {}) do
        if not fault.unchecked then problems[#problems + 1] = { node = fault.node, text = fault.message } end
    end
    return problems, adapted
end

---@param draft Model
---@param domain string
---@param target integer
---@param remedies OpsetRemedies
---@param step? Step
local function attempt(draft, domain, target, remedies, step)
    local source = draft.opsets[domain] or 1
    local lowered, reasons = lowerer.run(draft, function(op)
        if (op:match "^(.*)%." or "") ~= domain or op == "auto_pad" then return false end
        if target < (entries.of(op).withdrawn_before or 0) or remedies.lowers[op] then return true end
        return not forms.at(op, target) and not (entries.foreign_domain(op, source) and not forms.at(op, source))
    end, step)
    local problems, adapted = adapt_all(draft, domain, target, remedies, reasons)
    return problems, { lowered = lowered, adapted = adapted }
end

---@param problems OpsetProblem[]
local function refusal(problems, domain, target)
    local lines = {}
    for i = 1, math.min(#problems, PROBLEMS_SHOWN) do lines[i] = problems[i].text end
    if #problems > PROBLEMS_SHOWN then lines[#lines + 1] = ("and %d more"):format(#problems - PROBLEMS_SHOWN) end
    return ("cannot convert to opset %d%s, so nothing has changed:\n  %s"):format(target,
        domain == "" and "" or " of " .. domain, format.lines(lines))
end

---@param draft Model
---@param is_downward boolean Only then may it get lower.
local function fit_ir_version(draft, is_downward)
    local least, own = least_ir_version(draft), draft.ir_version
    if own < 4 then return end
    if is_downward then
        draft:set_header { ir_version = math.min(least, own) }
    elseif own < least then
        draft:set_header { ir_version = least }
    end
end

---@param node Node
---@return boolean
local function lies_in_function(node)
    local body, parent = node.graph, node.graph.parent
    while parent do body, parent = parent, parent.parent end
    return body.role == "function"
end

---Each operator in the way gets the mildest remedy that it has not had.
---@param problems OpsetProblem[]
---@param remedies OpsetRemedies
---@return boolean added False if none is left to try.
local function add_remedies(problems, remedies)
    local lowerings, helped = lowerer.rules(), {}
    for _, problem in ipairs(problems) do
        if problem.node and not remedies.inlines and lies_in_function(problem.node) then
            remedies.inlines = true
            return true
        end
    end
    for _, problem in ipairs(problems) do
        local op = problem.node and format.operator(problem.node)
        local remedy = op and not helped[op]
            and (not remedies.folds[op] and "folds" or lowerings[op] and not remedies.lowers[op] and "lowers")
        if op and remedy then
            remedies[remedy][op] = true
            helped[op] = true
        end
    end
    return next(helped) ~= nil
end

---Before opset 9 a Constant holds only floats, so the others become initializers.
---@param draft Model
local function store_constants(draft)
    for _, node in ipairs(draft:nodes_of "Constant") do
        local value = node.outputs[1] --[[@as Value]]
        if value.is_constant and not graph.is_float(value) then
            draft:because("opset", { node })
            draft:replace(value, draft:add_constant(value.const, value.name, node.graph))
        end
    end
end

---@class OpsetReport
---@field lowered integer
---@field adapted integer
---@field inlined boolean
---@field checked_from? Model The model at the oldest opset that can be evaluated, if it could not be before.

---What stands in the way may give once it is folded, lowered, or inlined so that its types and attributes are known.
---@param draft Model
---@param domain string
---@param target integer
---@param step? Step
---@return OpsetReport? report
---@return OpsetProblem[]? problems
local function search(draft, domain, target, step)
    local start = step and step:savepoint() or draft:snapshot() ---@type any
    local remedies = { inlines = false, folds = {}, lowers = {} }
    while true do
        if domain ~= "" or target >= 9 then surgery.allow_unlisted_constants(draft) end
        if remedies.inlines then
            cleanup.inline(draft)
            cleanup.remove_dead(draft)
        end
        if domain == "" and target < 9 and draft.ir_version >= 4 then store_constants(draft) end
        local problems, report = attempt(draft, domain, target, remedies, step)
        report.inlined = remedies.inlines
        if #problems == 0 then return report end
        if not add_remedies(problems, remedies) then return nil, problems end
        if step then step:restore(start) else draft:restore(start) end
    end
end

---@param model Model
---@return boolean has Whether a node is of a form from before the oldest opset that can be evaluated.
local function has_legacy_nodes(model)
    for op in pairs((model.opset or 1) < entries.OLDEST_OPSET and model:op_counts() or {}) do
        if not op:find "%." and not forms.at(op, model.opset or 1) then return true end
    end
    return false
end

---onnxruntime needs a shape for each output of a Scan's body, and at an older opset it infers fewer of them.
---@param draft Model
local function declare_scanned_ranks(draft)
    for _, node in ipairs(draft:nodes_of "Scan") do
        local body = node.subgraphs[1]
        local ports, declared = body.outputs --[[@as table]], false
        for index, value in ipairs(body.outputs) do
            if value.rank and value.dtype and not (value.declared or {}).shape then
                local shape = lists.repeated(value.rank, "?")
                ports[index] = { value = value, type = { kind = "tensor", dtype = value.dtype, shape = shape } }
                declared = true
            end
        end
        if declared then draft:set_outputs(body, ports) end
    end
end

---@param draft Model Half converted if there is no way.
---@param domain string
---@param target integer
---@param step? Step
---@return OpsetReport? report
---@return string? refusal
function opset.convert(draft, domain, target, step)
    local source = draft.opsets[domain] or 1
    local first = { adapted = 0, lowered = 0, inlined = false } ---@type OpsetReport?
    local report = nil
    local problems = nil
    -- Only from the oldest opset on are types inferred, which the later changes need.
    if domain == "" and has_legacy_nodes(draft) then
        draft:set_header { ir_version = math.max(draft.ir_version, OPSETS_SINCE_IR) }
        first, problems = search(draft, domain, entries.OLDEST_OPSET, step)
        if first then first.checked_from = draft:snapshot() end
    end
    if first then report, problems = search(draft, domain, target, step) end
    if not (first and report) then return nil, refusal(problems --[=[@as OpsetProblem[]]=], domain, target) end
    report.adapted = report.adapted + first.adapted
    report.inlined = report.inlined or first.inlined or false
    report.checked_from = first.checked_from
    fit_ir_version(draft, target < source)
    if domain == "" and target < source then declare_scanned_ranks(draft) end
    require("govsh.tools.declarations").mend(draft)
    return report
end

---The check of a step that has converted. It says so if that had a part which nothing can check.
---@param report? OpsetReport
---@param before Model
---@param after Model
---@param options table As for `guard.check`.
---@return Verdict
function opset.check(report, before, after, options)
    local start = report and report.checked_from
    local verdict = require("govsh.guard").check(start or before, after, options)
    if not (start and verdict.ok) then return verdict end
    local reason = ("operators from before opset %d cannot be evaluated"):format(entries.OLDEST_OPSET)
    local summary = ("undecided: %s; from there on, %s"):format(reason, verdict.summary)
    return { verdict = "undecided", ok = false, proved = false, reason = reason, summary = summary }
end

return opset
