-- Two versions compared: the list of their changes, and the picture of one.

local card = require "govsh.views.picture.card"
local changes = require "govsh.views.picture.changes"
local details = require "govsh.views.viewer.details"
local errors = require "govsh.base.errors"
local hunks = require "govsh.views.diff.hunk"
local layout = require "govsh.views.viewer.layout"

local comparison = {}

local MOST_NODES, BOXES_A_SIDE = 2000, 40

---@type {before: Version, after: Version, change: Change, ranked: {group: HunkGroup, hunk: Hunk}[]}?
local latest = nil

---@param before Version
---@param after Version
local function compare(before, after)
    if not latest or latest.before ~= before or latest.after ~= after then
        local change = require("govsh.views.diff.change").between(before, after)
        latest = { before = before, after = after, change = change, ranked = changes.ranked(change) }
    end
    return latest.change, latest.ranked
end

---@param nodes Node[]
---@return string
local function ids_of(nodes)
    local ids = {}
    for index, node in ipairs(nodes) do
        ids[index] = node.id
    end
    return table.concat(ids, ",")
end

---@param before Version
---@param after Version
---@return {added: string, changed: string} ids Of the later version's nodes, with commas.
function comparison.touched(before, after)
    local found = after.model:related(before.model) and after.model:changes(before.model) or {}
    return { added = ids_of(found.added or {}), changed = ids_of(found.changed or {}) }
end

---@param before Version
---@param after Version
---@return table
function comparison.list(before, after)
    local change, ranked = compare(before, after)
    local rows, omitted = {}, change.summary.hunks
    for index, choice in ipairs(ranked) do
        local hunk = choice.hunk
        rows[index] = {
            heading = card.heading(change, hunk), count = choice.group.count, removed = hunk.removed.count,
            added = hunk.added.count, changed = hunk.changed.count,
        }
        omitted = omitted - choice.group.count
    end
    return {
        summary = changes.subtitle(change), tables = changes.tables(change, true), changes = rows,
        omitted = math.max(0, omitted),
    }
end

---@param before Version
---@param after Version
---@param index integer Its place in the list, from 0.
---@param instance integer Which of the like changes, from 0.
---@param as_text? boolean Without the picture.
---@return table
function comparison.change(before, after, index, instance, as_text)
    local change, ranked = compare(before, after)
    local choice = ranked[index + 1] or errors.raise "there is no such change"
    local hunk = choice.hunk
    for _ = 1, math.min(instance, choice.group.count - 1) do
        hunk = change.comparison:hunk(hunk.next, MOST_NODES)
    end
    local node = hunk.added[1] or hunk.changed[1] or hunk.reweighted[1]
    local described = { lines = hunks.lines(change, hunk), place = node and details.link(node) }
    if as_text then return described end
    local alone = setmetatable({ count = 1 }, { __index = choice.group })
    local drawn = card.of_hunk(change, alone, hunk, { boxes = BOXES_A_SIDE })
    described.picture = layout.of(drawn.diagrams, true)
    described.caption = drawn.caption
    return described
end

return comparison
