-- What `log` tells: the steps, the passes inside one, and the ancestry of nodes.

local format = require "govsh.base.format"
local history = require "govsh.history"

local log = {}

local DEEPEST_ANCESTRY = 32

---@param version Version
---@param hits table<string, integer>
local function count_hits(version, hits)
    for _, application in ipairs(version.applications) do
        hits[application.rule] = (hits[application.rule] or 0) + (application.hits or 1)
    end
    for _, pass in ipairs(version.passes) do count_hits(pass, hits) end
    return hits
end

---@param list Version[]
local function entries(list)
    local tags, rows = {}, {}
    for _, name in ipairs(format.keys(history.tags())) do
        local version = history.tags()[name]
        tags[version] = tags[version] or {}
        table.insert(tags[version], "@" .. name)
    end
    for i, version in ipairs(list) do
        local counts = version.counts
        local verdict = version.verdict or {}
        rows[i] = {
            version = version.name, parent = version.parent and version.parent.name, label = version.label,
            tags = tags[version] or {}, removed = counts.removed, added = counts.added, modified = counts.changed,
            verdict = verdict.verdict, summary = verdict.summary, forced = version.forced, passes = #version.passes,
            rules = count_hits(version, require("govsh.base.json").object()),
        }
    end
    return { current = history.version().name, versions = rows }
end

---@param list? Version[] By default, every step.
---@return table data
function log.steps(list)
    return entries(list or history.versions())
end

---@param version Version
---@return table data
function log.passes(version)
    return entries(table.move(version.passes, 1, #version.passes, 2, { version }))
end

---Every state that was kept on the way to the current version, oldest first.
---@return {model: Model, name: string}[]
local function snapshots()
    local list = {}
    local function add(version)
        for _, pass in ipairs(version.passes) do add(pass) end
        for _, application in ipairs(version.applications) do
            list[#list + 1] = application.model and { model = application.model, name = version.name }
        end
        list[#list + 1] = { model = version.model, name = version.name }
    end
    for _, version in ipairs(history.way_to()) do add(version) end
    return list
end

---@param node Node
local function birth(node)
    return node.origin and node.origin.application or 0
end

---The node with this id as it last was before an application, and the version in which it first was so.
local function find(states, id, before)
    local found, name
    for _, state in ipairs(states) do
        local node = state.model:node(id)
        if node and birth(node) < before and (not found or birth(node) > birth(found)) then
            found, name = node, state.name
        end
    end
    return found, name
end

local function trace(states, id, before, seen, depth)
    local node, version = find(states, id, before)
    if not node then return nil end
    local entry = { name = node.label, op = node.op }
    local origin = node.origin
    local key = id .. " " .. birth(node)
    if not origin then return entry end
    entry.rule = origin.rule
    entry.version = version
    entry.sources = {}
    if seen[key] or depth == DEEPEST_ANCESTRY then return entry end
    seen[key] = true
    for _, source in ipairs(#origin.sources > 0 and origin.sources or { id }) do
        entry.sources[#entry.sources + 1] = trace(states, source, origin.application, seen, depth + 1)
    end
    return entry
end

---@param what any A selection.
---@return table data
function log.ancestry(what)
    local states, nodes = snapshots(), {}
    for _, node in ipairs(require("govsh.selection").resolve(history.model(), what).nodes) do
        nodes[#nodes + 1] = trace(states, node.id, math.maxinteger, {}, 0)
    end
    return { current = history.version().name, nodes = nodes }
end

local function show_ancestry(nodes, out, depth)
    for _, node in ipairs(nodes) do
        local made = node.rule and ("by %s in %s"):format(node.rule, node.version) or "as opened"
        out:line("%s%s %s  %s", ("  "):rep(depth), node.op, node.name, out:paint("dim", made))
        show_ancestry(node.sources or {}, out, depth + 1)
    end
end

local function counts_text(entry)
    if entry.removed + entry.added + entry.modified == 0 then return "" end
    return ("-%d +%d%s"):format(entry.removed, entry.added, entry.modified > 0 and " ~" .. entry.modified or "")
end

local VERDICT_STYLES = { different = "red", undecided = "yellow", approximate = "yellow", unchecked = "yellow" }

---On a terminal the room goes to the commands, and not to how much was tried.
local function brief(summary)
    summary = summary:gsub("^approximately the same results", "approximate")
    return (summary:gsub(", [%d,]+ %a+%)$", ")"):gsub(" %([%d,]+ %a+%)$", ""))
end

local function outcome_text(entry, out)
    if entry.summary then
        local summary = out.columns and brief(entry.summary) or entry.summary
        return out:paint(VERDICT_STYLES[entry.verdict] or "green", summary .. (entry.forced and " (forced)" or ""))
    end
    local rules = format.keys(entry.rules)
    for i, rule in ipairs(rules) do rules[i] = ("%s %d"):format(rule, entry.rules[rule]) end
    return table.concat(rules, ", ")
end

---@param data table
---@param out govsh.Output
function log.show(data, out)
    if data.nodes then return show_ancestry(data.nodes, out, 0) end
    local rows = {}
    for i, entry in ipairs(data.versions) do
        local above = data.versions[i - 1]
        local follows = not above or entry.parent == above.version or entry.version == above.version .. ".1"
        local name = table.concat({ entry.version, table.unpack(entry.tags) }, " ")
        rows[i] = {
            entry.version == data.current and out:paint("bold", "* " .. name) or "  " .. name,
            (follows and "" or out:paint("cyan", ("(from %s) "):format(entry.parent))) .. entry.label,
            counts_text(entry),
            outcome_text(entry, out),
        }
    end
    out:table(rows)
end

return log
