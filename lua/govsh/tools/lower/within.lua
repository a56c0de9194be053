-- Lowers a node all the way into what a target admits, choosing among its operator's lowerings.

local builder = require "govsh.graph.builder"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local lowering = require "govsh.rewrite.lowering"

local within = {}

---@class LoweringTarget
---@field objection fun(node: Node): string? Why the node may not be built.
---@field is_listed? boolean It is a list of what may stay, where the shortest way is wanted and not the usual one.
---@field approximate? boolean Approximations may be used.
---@field usual_only? boolean Only each operator's usual lowering is used. Those lead to simpler operators, never back.

---@param op string
---@param target LoweringTarget
---@return Lowering[]
function within.ways(op, target)
    local entry = entries.of(op)
    if target.usual_only then return { entry.lower } end
    local approximations = target.approximate and entry.approximations
    local first, second = { entry.lower }, entry.alternatives or {}
    if target.is_listed then first, second = second, first end
    return lists.joined(first, second, approximations or {})
end

---@param results (Value|false)[]
---@param added Node[]
---@param home Graph
---@return Node[] needed The added nodes that the results depend on, users first.
local function needed_nodes(results, added, home)
    local is_new, needed, seen, pending = {}, {}, {}, lists.copy(results)
    for _, node in ipairs(added) do
        is_new[node] = true
        if node.graph ~= home then table.insert(needed, node) end
    end
    for _, value in ipairs(pending) do
        local node = value and value.producer
        if node and is_new[node] and not seen[node] then
            seen[node] = true
            table.insert(needed, node)
            for _, input in ipairs(lists.joined(node.inputs, node.captures)) do table.insert(pending, input) end
        end
    end
    table.sort(needed, function(a, b) return a.id > b.id end)
    return needed
end

---Removes what was built on the way and is not needed. Nothing reads the results yet, so pruning would take them too.
---@param draft Model
---@param before Model
---@param results (Value|false)[]
---@param home Graph
local function sweep(draft, before, results, home)
    local changes, is_needed = draft:changes(before), {}
    local needed = lists.joined(needed_nodes(results, changes.added, home), results)
    for _, item in ipairs(needed) do is_needed[item] = true end
    local waste = lists.filter(changes.added, function(node) return not is_needed[node] end)
    local read = {}
    for _, node in ipairs(waste) do
        for _, input in ipairs(node.inputs) do table.insert(read, input) end
        draft:change_node(node, { inputs = {} })
    end
    for _, node in ipairs(waste) do draft:remove_node(node) end
    for _, value in ipairs(read) do
        if value and value.exists and value.weight and not is_needed[value] and not before:value(value) then
            draft:prune(value)
        end
    end
end

---@param draft Model
---@param old Value
---@param new Value
---@param results (Value|false)[]
local function redirect(draft, old, new, results)
    for _, use in ipairs(old.uses) do
        if use.node then draft:set_input(use.node, use.port, new) end
    end
    for port, result in ipairs(results) do
        if result == old then results[port] = new end
    end
end

---@param b Builder
---@param node Node
---@return Value[]? constants
local function as_constants(b, node)
    local constants = {}
    for port, output in ipairs(node.outputs) do
        local elements = output and b:fold(output)
        if not elements then return nil end
        constants[port] = b:const(elements)
    end
    return constants
end

local lower_node

---@param b Builder
---@param node Node
---@param way Lowering
---@param target LoweringTarget
---@param open table<string, true> The operators that are being lowered.
---@return (Value|false)[]? results
---@return string? reason
local function follow(b, node, way, target, open)
    local before = b.model:snapshot()
    b.near, b.graph = node, node.graph
    local build = lowering(format.operator(node), "", way).to --[[@as RuleBuild]]
    ---@type table
    local match = { root = node }
    local built, results, reason = pcall(build, match, b)
    if not built and not builder.is_declined(results) then error(results, 0) end
    if not (built and results) then return nil, built and reason or tostring(results) end
    for _, part in ipairs(needed_nodes(results, b.model:changes(before).added, node.graph)) do
        local objection = target.objection(part)
        b.near, b.graph = part, part.graph
        local lowered = objection and (as_constants(b, part) or lower_node(b, part, target, open))
        if objection and not lowered then return nil, objection end
        for port, value in ipairs(lowered or {}) do
            if value then redirect(b.model, part.outputs[port] --[[@as Value]], value, results) end
        end
    end
    sweep(b.model, before, results, node.graph)
    return results
end

---@param b Builder
---@param node Node
---@param target LoweringTarget
---@param open table<string, true>
---@return (Value|false)[]? results
---@return string? reason That of its usual lowering, if it has one.
function lower_node(b, node, target, open)
    local op, reason = format.operator(node), nil
    if open[op] then return nil end
    local deeper = setmetatable({ [op] = true }, { __index = open })
    for _, way in ipairs(within.ways(op, target)) do
        local before = b.model:snapshot()
        local results, why_not = follow(b, node, way, target, deeper)
        if results then return results end
        b.model:restore(before)
        reason = way == entries.of(op).lower and why_not or reason or why_not
    end
    return nil, reason
end

---@param op string
---@param target LoweringTarget
---@return Rule? rule It builds nothing that the target objects to. Absent if the operator has no way to be lowered.
function within.rule(op, target)
    local first = within.ways(op, target)[1]
    local rule = first and lowering(op, "", first)
    if rule then rule.to = function(m, b) return lower_node(b, m.root, target, {}) end end
    return rule
end

return within
