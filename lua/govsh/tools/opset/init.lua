-- Moves a model to another opset of the default domain.

local builder = require "govsh.graph.builder"
local cleanup = require "govsh.core.cleanup"
local entries = require "govsh.ops"
local errors = require "govsh.base.errors"
local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local infer = require "govsh.core.infer"
local lists = require "govsh.base.lists"
local lowerer = require "govsh.tools.lower"
local ops = require "govsh.core.ops"
local surgery = require "govsh.tools.surgery"

local opset = { OLDEST = 7 }

local PROBLEMS_SHOWN = 10
-- The first opset of each IR version from 4 on, by domain.
local FIRST_OPSETS = { [""] = { 9, 10, 11, 12, 15, 19, 21, 23, 24, 25 }, ["ai.onnx.ml"] = { 2, 2, 2, 3, 3, 4, 5 } }

---@return integer
function opset.newest()
    local newest = 0
    for _, name in ipairs(ops.names()) do
        local description = ops.describe(name) --[[@as govsh.OperatorDescription]]
        if description.domain == "" then newest = math.max(newest, description.since) end
    end
    return newest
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

---Axes may count from the end only from opset 11 on.
---@param call OpsetCall
local function count_axes_from_front(call)
    local rank = (call.op == "Unsqueeze" and call.node.outputs[1] or call.node.inputs[1] or {}).rank
    local function from_front(axis)
        return axis >= 0 and axis
            or axis + (rank or forms.decline "an axis counts from the end, and the rank is not known")
    end
    local port = (forms.at(call.node.op, call.node.graph.opsets[""]) or { port = {} }).port.axes
    local axes = call.attrs.axes or port and call.inputs[port] and call.inputs[port].const
        and call.inputs[port].const:list()
    for i, axis in ipairs(axes or {}) do axes[i] = from_front(axis) end
    if axes and port then call.inputs[port] = false end
    call.attrs.axes = axes or nil
    if call.attrs.axis and call.op ~= "OneHot" then call.attrs.axis = from_front(call.attrs.axis) end
end

---Whether the other opset takes the node just as it is written.
---@param call OpsetCall
---@param node Node
---@param form? Form
local function fits(call, node, form)
    if not form or call.wrap or call.op ~= node.op or not lists.same(call.inputs, node.inputs) then
        return false
    end
    if #call.inputs > #form.inputs and not form.repeats then return false end
    for port, declared in ipairs(form.inputs) do
        if declared.arity == "required" and not call.inputs[port] then return false end
    end
    for _, attrs in ipairs { call.attrs, node.attrs } do
        for name in pairs(attrs) do
            local old, new = rawget(node.attrs, name), call.attrs[name]
            local is_same = old == new or type(old) == "table" and type(new) == "table" and lists.same(old, new)
            if not is_same or not (form.attribute[name] or name:find "^__") then return false end
        end
    end
    return not (form.attribute.num_outputs and not call.inputs[2] and not call.attrs.num_outputs)
end

---@param b Builder
---@param node Node In the draft.
---@param call OpsetCall
local function rebuild(b, node, call)
    if node.subgraphs[1] then forms.decline "it has a subgraph, and another form at that opset" end
    for name, spec in pairs(node.attr_specs) do
        if spec.reference then forms.decline(("its %s comes from the function's caller"):format(name)) end
    end
    local results = { b:make(call.op, call.inputs, call.attrs, #node.outputs) }
    local made = results[1].producer --[[@as Node]]
    results[1] = call.wrap and call.wrap(results[1]) or results[1]
    local olds, kept = node.outputs, { name = node.name ~= "" and node.name or nil, doc = node.doc }
    b.model:replace(olds, results)
    if not made.exists then return end
    kept.outputs = made.outputs
    for port, old in ipairs(olds) do kept.outputs[port] = old and kept.outputs[port] end
    b.model:change_node(made, kept)
end

---@param b Builder
---@param old Node
---@param target integer
---@return boolean rebuilt
local function adapt(b, old, target)
    local node, source = b.model:node(old), old.graph.opsets[""]
    local before, after = forms.at(old.op, source), forms.at(old.op, target)
    if not before then return forms.decline "govsh does not know what it means" end
    if not node or (after and after.since == before.since) then return false end
    local call = { op = node.op, node = old, inputs = lists.copy(node.inputs), attrs = {} }
    for name, value in pairs(node.attrs) do call.attrs[name] = value end
    b.near = node
    b.model:because("opset", { node })
    local is_up = target > source
    for version = is_up and source + 1 or source, is_up and target or target + 1, is_up and 1 or -1 do
        local change = (entries.of(call.op).changes or {})[version]
        local edit = change and change[is_up and "up" or "down"]
        if edit then edit(call, b) end
    end
    if target < 11 and source >= 11 then count_axes_from_front(call) end
    if fits(call, node, after) then return false end
    rebuild(b, node, call)
    return true
end

---@class OpsetProblem
---@field node? Node
---@field text string

---@param draft Model
---@param target integer
---@param reasons table<string, string> Why lowerings declined.
---@return OpsetProblem[] problems
---@return integer adapted
local function adapt_all(draft, target, reasons)
    local before, b, problems, adapted = draft:snapshot(), builder.new(draft), {}, 0
    for _, root in ipairs { draft.graph, table.unpack(draft.functions) } do
        if root.role == "main" or root.opsets[""] then draft:set_opset("", target, root) end
    end
    for _, node in ipairs(before.nodes) do
        local ok, result = true, false
        if node.domain == "" and not node.callee then ok, result = pcall(adapt, b, node, target) end
        if not ok and not builder.is_declined(result) then error(result, 0) end
        if not ok then
            local why = tostring(result):gsub(", but the model has.*", "")
            local lowering = reasons[node.op] and ", and it cannot be lowered: " .. reasons[node.op] or ""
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
---@param target integer
---@param also table<string, boolean> Operators to lower although the target has them.
---@param step? Step
local function attempt(draft, target, also, step)
    local lowered, reasons = lowerer.run(draft, function(op)
        if target < (entries.of(op).withdrawn_before or 0) then return true end
        return also[op] or not op:find(".", 1, true) and op ~= "auto_pad" and not forms.at(op, target)
    end, step)
    local problems, adapted = adapt_all(draft, target, reasons)
    return problems, { lowered = lowered, adapted = adapted }
end

---@param problems OpsetProblem[]
local function refuse(problems, target)
    local lines = {}
    for i = 1, math.min(#problems, PROBLEMS_SHOWN) do lines[i] = problems[i].text end
    if #problems > PROBLEMS_SHOWN then lines[#lines + 1] = ("and %d more"):format(#problems - PROBLEMS_SHOWN) end
    errors.raise("cannot convert to opset %d, so nothing has changed:\n  %s", target, table.concat(lines, "\n  "))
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

---@class OpsetRemedies
---@field inlines boolean
---@field lowers table<string, boolean> Operators to lower although the target has them.

---@param problems OpsetProblem[]
---@param remedies OpsetRemedies
---@return boolean added False if none is left to try.
local function add_remedy(problems, remedies)
    local lowerings, added = lowerer.rules(), false
    for _, problem in ipairs(problems) do
        local node = problem.node
        if node and not remedies.inlines and lies_in_function(node) then
            remedies.inlines, added = true, true
        elseif node and not added and lowerings[node.op] and not remedies.lowers[node.op] then
            remedies.lowers[node.op], added = true, true
        end
    end
    return added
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

---What stands in the way may give once it is lowered, or inlined so that its types and attributes are known.
---@param draft Model
---@param target integer
---@param step Step
---@return {lowered: integer, adapted: integer, inlined: boolean}
function opset.convert(draft, target, step)
    local source, start = draft.opset or target, step:savepoint()
    local remedies = { inlines = false, lowers = {} }
    while true do
        if target >= 9 then surgery.allow_unlisted_constants(draft) end
        if remedies.inlines then
            cleanup.inline(draft)
            cleanup.remove_dead(draft)
        end
        if target < 9 and draft.ir_version >= 4 then store_constants(draft) end
        local problems, counts = attempt(draft, target, remedies.lowers, step)
        if #problems == 0 then
            fit_ir_version(draft, target < source)
            require("govsh.tools.declarations").mend(draft)
            counts.inlined = remedies.inlines
            return counts
        end
        if not add_remedy(problems, remedies) then refuse(problems, target) end
        step:restore(start)
    end
end

return opset
