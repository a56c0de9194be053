-- Finding a pattern's matches, and saying why there are no more.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local rule = require "govsh.rewrite.rule"
local search = require "govsh.core.search"

local matching = {}

---@param place? string
---@return string
function matching.budget_message(place)
    return ("the search%s ran past its budget of %s steps and %d for each node; make the pattern more specific"):format(
        place and (' at "%s"'):format(place) or "", format.count(search.steps), search.steps_per_root)
end

---@param label string A pattern, or a rule's name.
---@return string
function matching.no_match_message(label)
    return ("no match; `why %s` shows the nearest misses"):format(require("govsh.base.words").quote(label))
end

local function refuse_exhausted(found)
    for _, cost in ipairs(found:costs()) do
        if cost.exhausted_at then errors.raise("%s", matching.budget_message(cost.exhausted_at.label)) end
    end
end

---A rule matches where its `where` agrees and it would drop nothing.
---@param model Model
---@param entry Rule|table
---@param within? Node[]
---@return Match[]
function matching.find(model, entry, within)
    local matches = {}
    local found <close> = search.start(model, rule.probes(entry, model), { read_only = true, within = within })
    for _, m in found.next, found do matches[#matches + 1] = m end
    refuse_exhausted(found)
    return matches
end

local function key_of(m)
    local ids = {}
    for index, node in ipairs(m.nodes) do ids[index] = node.id end
    table.sort(ids)
    return table.concat(ids, " ")
end

---Every set of nodes that matches, though it shares a root with another. Each match is refused once it is noted, so
---that the matcher goes on to the next.
---@param model Model
---@param entry Rule|table
---@param within? Node[]
---@return Match[]
function matching.find_overlapping(model, entry, within)
    local matches, seen, probes = {}, {}, {}
    for index, probe in ipairs(rule.probes(entry, model)) do
        probes[index] = { program = probe.program, label = probe.label, classes = probe.classes }
        probes[index].where = function(m)
            if not seen[key_of(m)] and (not probe.where or probe.where(m)) then
                seen[key_of(m)] = true
                table.insert(matches, m)
            end
            return false
        end
    end
    local found <close> = search.start(model, probes, { read_only = true, within = within })
    found:next()
    refuse_exhausted(found)
    return matches
end

---Builds the replacement and takes it back, to hear whether the rule declines.
local function refusal(found, probe, m)
    local before = m.model:snapshot()
    local builder = require("govsh.graph.builder").new(m.model)
    local applied, reason = require("govsh.rewrite.batch").apply(found, probe, m, builder)
    m.model:restore(before)
    return not applied and tostring(reason) or nil
end

local function by_nearness(a, b)
    if a.score ~= b.score then return a.score > b.score end
    return a.order < b.order
end

---@class ExplainedMiss: Miss
---@field pattern string

---@param model Model
---@param entry Rule|table
---@param within? Node[]
---@return ExplainedMiss[] misses One for each root at which it came some way, the nearest first.
---@return integer matches
function matching.explain(model, entry, within)
    local probes = rule.probes(entry, model)
    local by_root = {}
    local matched = {}
    local count = 0
    local order = 0
    local found <close> = search.start(model:fork(), probes, { read_only = true, explain = true, within = within })
    for index, m, miss in found.next, found do
        local reason = m and probes[index].to and refusal(found, probes[index], m)
        if reason then miss = { root = m.root, score = math.maxinteger, matched = #m.nodes, reason = reason } end
        if not miss then
            count = count + 1
            for _, node in ipairs(m.nodes) do matched[node] = true end
        elseif miss.score > (by_root[miss.root] or { score = -1 }).score then
            order = order + 1
            by_root[miss.root] = miss
            miss.order = order
            miss.pattern = probes[index].from.text
        end
    end
    refuse_exhausted(found)
    local misses = {}
    for root, miss in pairs(by_root) do
        misses[#misses + 1] = not matched[root] and miss or nil
        miss.root = model:node(root)
    end
    table.sort(misses, by_nearness)
    return misses, count
end

return matching
