-- Holds rules and passes to the nodes that a target admits: see `admits` in DriverOptions.

local format = require "govsh.base.format"
local lists = require "govsh.base.lists"

local admission = {}

---Rules leave arithmetic on weights to constant folding, so such a node will not stay.
---@param node Node
---@param folds table<Node, boolean> Has the new nodes, and gains the answer for each.
---@return boolean
local function will_fold(node, folds)
    for _, input in ipairs(node.inputs) do
        local source = input and not input.is_constant and input
        if source and not (source.producer and folds[source.producer] and will_fold(source.producer, folds)) then
            folds[node] = false
            return false
        end
    end
    return not node.traits.random and not node.subgraphs[1]
end

---A change may still tidy what is not admitted, so only more nodes of one operator count.
---@param draft Model
---@param before Model
---@param admits fun(node: Node): boolean
---@return string? op One of which there are now more nodes that are not admitted.
function admission.excess(draft, before, admits)
    local changes, counts, folds = draft:changes(before), {}, {}
    local function count(node, amount)
        local op = format.operator(node)
        counts[op] = (counts[op] or 0) + amount
    end
    for _, node in ipairs(changes.added) do folds[node] = true end
    for _, node in ipairs(lists.joined(changes.added, changes.changed)) do
        if not admits(node) and not will_fold(node, folds) then count(node, 1) end
    end
    for _, node in ipairs(next(counts) and lists.joined(changes.removed, changes.changed) or {}) do
        local old = before:node(node)
        if old and not admits(old) then count(old, -1) end
    end
    for op, excess in pairs(counts) do
        if excess > 0 then return op end
    end
end

---@param run DriverRun
---@param apply Applier
---@return Applier same It takes back an application that adds what is not admitted.
function admission.applier(run, apply)
    return function(found, probe, m, b)
        local before = run.draft:snapshot()
        local applied, reason, opset = apply(found, probe, m, b)
        local op = applied and admission.excess(run.draft, before, run.options.admits)
        if not op then return applied, reason, opset end
        run.draft:restore(before)
        found:retract()
        return false, ("the target does not take the %s that it makes"):format(op)
    end
end

return admission
