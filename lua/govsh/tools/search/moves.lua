-- The single applications that are open in a graph, and the graph that each leads to.

local batch = require "govsh.rewrite.batch"
local builder = require "govsh.graph.builder"
local driver = require "govsh.rewrite.driver"
local lists = require "govsh.base.lists"
local rule = require "govsh.rewrite.rule"
local search = require "govsh.core.search"

local moves = {}

-- A sum or a product matches in many orders, which mostly lead to the same few graphs.
local MOST_BINDINGS = 8

---@class Leap: Rule A rule that can do several things with one match. Its `to` finds which in `m.choice`.
---@field choices? fun(m: Match): integer, Node[] How many, and the nodes that they take apart.

---@class Move
---@field entry Leap|Pass
---@field probe? RuleProbe Absent for a pass.
---@field root? Node
---@field nodes Node[] Those that it matches.
---@field binding? integer Which of the matches at that root.
---@field choice? integer

---The same pattern, with `accepts` asked after its own conditions.
local function asking(probe, accepts)
    local function where(m) return (not probe.where or probe.where(m)) and accepts(m) end
    return { program = probe.program, label = probe.label, classes = probe.classes, where = where }
end

local function noting(probe, list)
    local counts, choices = {}, probe.rule.choices
    return asking(probe, function(m)
        local binding = (counts[m.root.id] or 0) + 1
        counts[m.root.id] = binding
        if binding > (choices and 1 or MOST_BINDINGS) then return false end
        local count, nodes = 1, m.nodes
        if choices then count, nodes = choices(m) end
        for choice = 1, count do
            table.insert(list,
                { entry = probe.rule, probe = probe, root = m.root, nodes = nodes, binding = binding, choice = choice })
        end
        return false
    end)
end

---@param model Model
---@param entries (Rule|Pass)[]
---@param within? Node[] Where their roots are to be.
---@return Move[]
function moves.list(model, entries, within)
    local list, probes = {}, {}
    for _, entry in ipairs(entries) do
        if not entry.from then table.insert(list, { entry = entry, nodes = within or model.nodes }) end
        for _, probe in ipairs(entry.from and rule.probes(entry --[[@as Rule]], model) or {}) do
            table.insert(probes, noting(probe, list))
        end
    end
    local found <close> = search.start(model, probes, { read_only = true, within = within })
    found:next()
    return list
end

---@param model Model
---@param move Move
---@return Model? draft Absent if the rule declines.
function moves.apply(model, move)
    local draft = model:fork()
    if not move.probe then return driver.run(draft, { move.entry }).count > 0 and draft or nil end
    local count = 0
    local probe = asking(move.probe, function(m)
        count = count + 1
        if move.entry.choices then m.choice = move.choice end
        return count == move.binding
    end)
    local found <close> = search.start(draft, { probe }, { once = true, within = { move.root } })
    local _, m = found:next()
    return m and batch.apply(found, move.probe, m, builder.new(draft)) and draft or nil
end

---Moves that share no node seldom bear on each other, so each group of those that do is searched by itself.
---@param list Move[]
---@return Node[][] regions
function moves.regions(list)
    local leader, order = {}, {}
    local function find(node)
        while leader[node] ~= node do
            leader[node] = leader[leader[node]]
            node = leader[node]
        end
        return node
    end
    for _, move in ipairs(list) do
        for _, node in ipairs(move.nodes) do
            if not leader[node] then table.insert(order, node) end
            leader[node] = leader[node] or node
            leader[find(node)] = find(move.nodes[1])
        end
    end
    local regions, by_leader = {}, {}
    for _, node in ipairs(order) do
        if not by_leader[find(node)] then
            by_leader[find(node)] = {}
            table.insert(regions, by_leader[find(node)])
        end
        table.insert(by_leader[find(node)], node)
    end
    return regions
end

---What a region has become: its nodes that are left, those that have changed since, and their readers.
---@param model Model
---@param base Model
---@param region Node[]
---@return Node[]
function moves.neighbourhood(model, base, region)
    local changes = model:changes(base)
    local nodes = lists.joined(region, changes.added, changes.changed)
    for index = #region + 1, #nodes do
        for _, output in ipairs(nodes[index].outputs) do
            local users = output and output.users or {}
            table.move(users, 1, #users, #nodes + 1, nodes)
        end
    end
    return nodes
end

return moves
