-- A change as the data that `diff` returns.

local core = require "govsh.core.diff"
local format = require "govsh.base.format"
local hunks = require "govsh.views.diff.hunk"
local interface = require "govsh.views.diff.interface"
local tensors = require "govsh.core.tensor"
local words = require "govsh.views.picture.words"

local diff = {}

local MOST_HUNKS, MOST_NODES, MOST_RENAMES = 40, 30, 3

-- Totals take a look at every node, which a small change to a larger model should not have to pay for.
local MOST_COUNTED = 100000

---@class OperatorCount
---@field op string
---@field removed integer
---@field added integer
---@field before? integer
---@field after? integer

---@param change Change
---@return OperatorCount[] counts The largest net change first.
function diff.operators(change)
    local summary = change.summary
    local model = change.after.model
    local ops = {}
    local counts = {}
    for _, map in ipairs { summary.operators_removed, summary.operators_added } do
        for op in pairs(map) do
            ops[op] = true
        end
    end
    local is_cheap = model.node_count <= MOST_COUNTED + 100 * (summary.removed + summary.added)
    local totals = next(ops) and is_cheap and model:op_counts()
    for op in pairs(ops) do
        local count = {
            op = op, removed = summary.operators_removed[op] or 0, added = summary.operators_added[op] or 0,
        }
        count.after = totals and (totals[op] or 0) or nil
        count.before = totals and count.after - count.added + count.removed or nil
        counts[#counts + 1] = count
    end
    table.sort(counts, function(a, b)
        local first, second = math.abs(a.added - a.removed), math.abs(b.added - b.removed)
        return first > second or first == second and a.op < b.op
    end)
    return counts
end

---@param change Change
---@param value Value Of the later model.
---@return table
function diff.weight(change, value)
    local before, after = assert(change.comparison:earlier(value)).weight, value.weight
    assert(before and after)
    local entry = { name = value.name, before = before.dtype .. words.shape(before.shape), elements = after.count }
    entry.after = after.dtype .. words.shape(after.shape)
    local function is_real(tensor)
        local kind = assert(tensors.dtype(tensor.dtype)).kind
        return kind ~= "string" and kind ~= "complex"
    end
    if words.shape(before.shape) ~= words.shape(after.shape) or not is_real(before) or not is_real(after) then
        return entry
    end
    local measured, differing, largest, relative = pcall(core.weight_change, before, after)
    if require("govsh.base.system").interrupted() then error(differing, 0) end
    if measured then
        entry.differing = differing
        entry.largest = largest
        entry.relative = relative
    else
        entry.problem = tostring(differing)
    end
    return entry
end

---@param change Change
---@param all? boolean
---@return table[] hunks
---@return integer omitted
local function list_hunks(change, all)
    local listed, omitted = {}, 0
    for _, group in ipairs(change:groups()) do
        local index = not group.only_weights and group.first or nil
        if index and not all and #listed == MOST_HUNKS then index, omitted = nil, omitted + group.count end
        while index do
            local hunk = change.comparison:hunk(index, all and math.maxinteger or MOST_NODES)
            local lines, scope = hunks.lines(change, hunk)
            listed[#listed + 1] = {
                count = all and 1 or group.count, exact = all or group.exact, rules = change:rules_of(hunk),
                scope = scope,
                removed = hunk.removed.count, added = hunk.added.count, changed = hunk.changed.count, lines = lines,
            }
            index = all and hunk.next or nil
        end
    end
    return listed, omitted
end

local function list_renames(change, handles, all)
    local renames = {}
    for index = 1, all and #handles or math.min(#handles, MOST_RENAMES) do
        renames[index] = { before = change.comparison:earlier(handles[index]).name, after = handles[index].name }
    end
    return renames
end

---@param change Change
---@param entries InterfaceEntry[]
---@return boolean structural Something differs that may bear on results.
function diff.is_structural(change, entries)
    local summary = change.summary
    for _, entry in ipairs(entries) do
        if not entry.cosmetic then return true end
    end
    return summary.groups + summary.weights.count + summary.weights_removed + summary.weights_added > 0
end

---@param summary {removed: integer, added: integer, changed: integer}
---@return string[] parts Such as "20 removed", "4 added".
function diff.counts(summary)
    local parts = {}
    for _, mark in ipairs { "removed", "added", "changed" } do
        parts[#parts + 1] = summary[mark] > 0 and format.count(summary[mark]) .. " " .. mark or nil
    end
    return parts
end

---@param change Change
---@param all? boolean
---@return table data As `help diff` describes it.
function diff.describe(change, all)
    local summary, entries = change.summary, interface.compare(change)
    local data = {
        before = change.before.name, after = change.after.name,
        paired_by = summary.by_structure and "structure" or "history",
        nodes_before = change.before.model.node_count, nodes_after = change.after.model.node_count,
        removed = summary.removed, added = summary.added, changed = summary.changed, interface = entries,
        operators = diff.operators(change), weights = {}, weights_changed = summary.weights.count,
        weights_removed = summary.weights_removed, weights_added = summary.weights_added,
        renamed_values = summary.renamed_values.count, renamed_nodes = summary.renamed_nodes.count,
        renames = list_renames(change, summary.renamed_values, all), reordered = summary.reordered,
        structural = diff.is_structural(change, entries), all = all or false,
    }
    data.hunks, data.hunks_omitted = list_hunks(change, all)
    for index, value in ipairs(summary.weights) do
        data.weights[index] = diff.weight(change, value)
    end
    data.identical = not (data.structural or summary.other or data.reordered or #summary.graphs > 0)
        and #entries + data.renamed_values + data.renamed_nodes == 0
    return data
end

return diff
