-- Two models side by side, as `diff`, `draw against=` and `report` all see them.

local core = require "govsh.core.diff"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local lists = require "govsh.base.lists"
local operator_kind = require("govsh.core.picture").operator_kind
local words = require "govsh.views.picture.words"

---@class ChangeSide
---@field model Model
---@field name string
---@field version? Version

---@class Change
---@field before ChangeSide
---@field after ChangeSide
---@field comparison ModelComparison
---@field summary DifferenceSummary
---@field inputs table<Node, Value[]> Kept, since one node of many inputs may be the neighbour of as many hunks.
---@field package entries table<string, table>
---@field package moments? Moment[]
local Change = {}
Change.__index = Change

local change = {}

-- Of weights and of renames, so many are listed unless all are asked for.
local MOST_LISTED = 20

-- How much a node of each class says about the rule that made or removed it.
local IMPORTANCE = { linear = 4, layout = 0.25, shape = 0.25 }

---@param what string|Version|Model
---@return ChangeSide
function change.side(what)
    local model, name, version = history.resolve(what)
    return { model = model.is_draft and model:snapshot() or model, name = name, version = version }
end

---With one side named the other is the current version, and with none they are the two ends of the last step.
---@param first? string|Version|Model
---@param second? string|Version|Model
---@param all? boolean
---@return Change
function change.between(first, second, all)
    first = first or history.version().parent
        or errors.raise "nothing has been changed yet; to compare with a file, name it: diff OTHER.onnx"
    local before = change.side(first)
    local after = change.side(second or history.version())
    local comparison = core.compare(before.model, after.model)
    local summary = comparison:summary(all and math.maxinteger or MOST_LISTED)
    local fields = {
        before = before, after = after, comparison = comparison, summary = summary, entries = {}, inputs = {},
    }
    return setmetatable(fields, Change)
end

---@class Moment A model on the way from one version to another.
---@field model Model
---@field rule? string What led to it, if that was one rule.
---@field label string The step or the pass.

---@param version Version
---@param moments Moment[]
local function add_moments(version, moments)
    for _, pass in ipairs(version.passes) do
        add_moments(pass, moments)
    end
    local rule
    for _, application in ipairs(#version.passes == 0 and version.applications or {}) do
        rule = (rule == nil or rule == application.rule) and application.rule
        if application.model then
            moments[#moments + 1] = { model = application.model, rule = rule, label = version.label }
            rule = nil
        end
    end
    moments[#moments + 1] = { model = version.model, rule = rule, label = version.label }
end

---@param first? Version
---@param last? Version
---@return Moment[] moments None unless the one descends from the other.
local function moments_between(first, last)
    local backwards, moments = {}, {}
    while last and last ~= first do
        backwards[#backwards + 1] = last
        last = last.parent
    end
    for index = last and #backwards or 0, 1, -1 do
        add_moments(backwards[index], moments)
    end
    return moments
end

---A node that is gone carries no provenance, so the history is searched for the moment when it went.
---@param node Node
---@return Moment?
function Change:removal_of(node)
    self.moments = self.moments or moments_between(self.before.version, self.after.version)
    local low, high = 1, #self.moments
    while low < high do
        local middle = (low + high) // 2
        if self.moments[middle].model:node(node.id) then low = middle + 1 else high = middle end
    end
    return self.moments[low]
end

---@param rule string
---@return {help?: string, run?: function} entry Empty for what is not in the rulebook.
function Change:entry_of(rule)
    self.entries[rule] = self.entries[rule] or require("govsh.rewrite.rulebook").get(rule) or {}
    return self.entries[rule]
end

---The rules that made a hunk, the most telling first: rules before passes, then by their share of the nodes.
---@param hunk Hunk
---@return string[]
function Change:rules_of(hunk)
    local shares = {}
    local function add(rule, node)
        if rule then shares[rule] = (shares[rule] or 0) + (IMPORTANCE[operator_kind(node.domain, node.op)] or 1) end
    end
    if self.summary.by_structure then return {} end
    for _, nodes in ipairs { hunk.added, hunk.changed } do
        for _, node in ipairs(nodes) do
            add(node.origin and node.origin.rule, node)
        end
    end
    for _, node in ipairs(hunk.removed) do
        local moment = self:removal_of(node)
        add(moment and (moment.rule or not next(shares) and moment.label), node)
    end
    local rules = format.keys(shares)
    table.sort(rules, function(a, b)
        local a_is_pass, b_is_pass = self:entry_of(a).run ~= nil, self:entry_of(b).run ~= nil
        if a_is_pass ~= b_is_pass then return b_is_pass end
        return shares[a] > shares[b] or shares[a] == shares[b] and a < b
    end)
    return rules
end

---The groups of like hunks, the one with the most nodes in all first.
---@return HunkGroup[]
function Change:groups()
    local groups = {}
    for index = 1, self.summary.groups do
        groups[index] = self.comparison:group(index)
    end
    table.sort(groups, function(a, b)
        if a.only_weights ~= b.only_weights then return b.only_weights end
        if a.count * a.size ~= b.count * b.size then return a.count * a.size > b.count * b.size end
        return a.first < b.first
    end)
    return groups
end

---The nodes of a hunk as the earlier and as the later model has them.
---@param hunk Hunk
---@return Node[] before
---@return Node[] after
function Change:nodes_of(hunk)
    local before = lists.copy(hunk.removed)
    local after = lists.copy(hunk.added)
    for _, nodes in ipairs { hunk.changed, hunk.reweighted } do
        for _, node in ipairs(nodes) do
            before[#before + 1] = self.comparison:earlier(node)
            after[#after + 1] = node
        end
    end
    return before, after
end

---@param later Node
---@return table<integer, true> ports The inputs that now read something else, or other elements.
function Change:changed_inputs(later)
    local old = assert(self.comparison:earlier(later)).inputs
    local new = later.inputs
    local ports = {}
    for port = 1, math.max(#old, #new) do
        local was, is = old[port], new[port]
        local partner = was and self.comparison:later(was)
        local same = not was and not is or partner and is and partner.id == is.id
        local old_elements = was and words.stored(was)
        local new_elements = is and words.stored(is)
        if was and is and old_elements and new_elements and (same or not was.is_input and not is.is_input) then
            same = old_elements:identical(new_elements)
        end
        ports[port] = not same or nil
    end
    return ports
end

return change
