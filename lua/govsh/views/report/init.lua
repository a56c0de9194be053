-- The history as one HTML file that needs no network.

local changes = require "govsh.views.diff.change"
local diff = require "govsh.views.diff"
local display = require "govsh.core.display"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local graphviz = require "govsh.views.picture.graphviz"
local history = require "govsh.history"
local host = require "govsh.core.host"
local message = require "govsh.base.message"
local picture = require "govsh.views.picture"
local system = require "govsh.base.system"

local report = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }
local LINE_CLASSES = { ["-"] = "removed", ["+"] = "added", ["~"] = "changed", ["@"] = "heading" }
local LONGEST_LINE = 1000

local function escape(text)
    return (display.escape(tostring(text)):gsub('[&<>"]', ENTITIES))
end

---Fills each {NAME} with a field: as it is if the name is in capitals, and otherwise as text.
---@param template string
---@param fields table<string, any>
---@return string
local function fill(template, fields)
    return (template:gsub("{([%w_]+)}", function(name)
        return name:find "^%u" and fields[name] or escape(fields[name])
    end))
end

local function asset(name)
    return system.read_file(host.data_folder .. "/lua/govsh/views/report/" .. name)
end

---A picture that cannot be laid out leaves the rest of the report whole.
---@param title string
---@param make fun(): Scene
---@param theme? string
---@return string html
local function figure(title, make, theme)
    local drawn, svg = pcall(function() return graphviz.render(make(), "svg", { theme = theme }):match "<svg.*" end)
    if system.interrupted() then error(drawn and "interrupted" or svg, 0) end
    if not drawn then message.warn("a picture is left out of the report: %s", errors.message(svg)) end
    return fill('<figure data-title="{title}">{CONTENT}</figure>',
        { title = title, CONTENT = drawn and svg or fill("<p>{problem}</p>", { problem = errors.message(svg) }) })
end

---@param change Change
---@return string html
local function diff_html(change)
    local out = require("govsh.base.output").new()
    local lines = {}
    require("govsh.views.diff.show").write(diff.describe(change), out)
    for index, line in ipairs(out.lines) do
        local class = index > 2 and LINE_CLASSES[line:sub(1, 1)] or "plain"
        lines[index] = fill('<span class="{class}">{line}</span>',
            { class = class, line = display.clip(line, LONGEST_LINE) })
    end
    return '<pre class="diff">' .. table.concat(lines, "\n") .. "</pre>"
end

---@param hits table<string, integer>
---@return string html
local function hits_html(hits)
    local rules = format.keys(hits)
    table.sort(rules, function(a, b) return hits[a] > hits[b] or hits[a] == hits[b] and a < b end)
    for index, rule in ipairs(rules) do
        rules[index] = fill("<li>{rule} <b>×{hits}</b></li>", { rule = rule, hits = format.count(hits[rule]) })
    end
    return #rules > 0 and '<ul class="hits" aria-label="Rule hits">' .. table.concat(rules) .. "</ul>" or ""
end

local LINK = [[<a href="#step{index}"><b>{name}</b> <span class="label">{label}</span>
<small><span class="verdict {verdict}">{verdict}</span> {facts}</small></a>]]

local SECTION = [[<section id="step{index}"><header><h2>{name} <code>{label}</code></h2>
<p><span class="verdict {verdict}">{summary}</span> {facts}</p>{HITS}</header>
<div class="stage">{FIGURES}</div>{DIFF}</section>]]

---@param version Version
---@param entry table Its row of `log`.
---@param theme? string
---@return table fields For LINK and SECTION.
local function step_fields(version, entry, theme)
    local facts = { format.plural(version.model.node_count, "node") }
    local fields = {
        index = version.name:sub(2), name = version.name, label = version.label, verdict = entry.verdict or "",
        summary = (entry.summary or "") .. (entry.forced and " (forced)" or ""), HITS = hits_html(entry.rules),
        DIFF = "",
        FIGURES = "",
    }
    if version.parent then
        local change = changes.between(version.parent, version)
        facts[2] = "from " .. version.parent.name
        fields.DIFF = diff_html(change)
        fields.FIGURES = figure("Change", function()
            return require("govsh.views.picture.changes").scene(change, { names = true })
        end, theme)
    end
    if #version.children == 0 or not version.parent or version == history.version() then
        fields.FIGURES = fields.FIGURES .. figure("Model", function()
            return require("govsh.views.picture.overview").scene(version.model, { names = true })
        end, theme)
    end
    if version == history.version() then facts[#facts + 1] = "current" end
    fields.facts = table.concat(table.move(entry.tags, 1, #entry.tags, #facts + 1, facts), ", ")
    return fields
end

---@param theme Theme
---@return string css
local function colours(theme)
    local markup = require "govsh.views.picture.markup"
    local declarations = {}
    local named = {
        paper = theme.paper, ink = theme.ink, faint = theme.faint, rule = theme.rule, frame = theme.frame,
        removed = theme.marks.removed, added = theme.marks.added, changed = theme.marks.changed,
        found = theme.marks.highlighted, good = theme.kinds.normalization,
    }
    for index, name in ipairs(format.keys(named)) do
        declarations[index] = ("--%s: %s;"):format(name, markup.blend(named[name], named[name], 0))
    end
    return ":root { " .. table.concat(declarations, " ") .. " }\n"
end

---@param options {title?: string, theme?: string}
---@return string html
function report.html(options)
    local versions = history.versions()
    local entries = require("govsh.history.log").steps().versions
    local links, sections = {}, {}
    local style = colours(graphviz.theme(options.theme)) .. asset "page.css"
    for index, version in ipairs(versions) do
        message.progress("drawing step %d of %d", index, #versions)
        local fields = step_fields(version, entries[index], options.theme)
        links[index] = fill(LINK, fields)
        sections[index] = fill(SECTION, fields)
    end
    return fill(asset "page.html", {
        title = options.title or picture.file_name(history.path()), current = history.version().name:sub(2),
        version = host.version, STYLE = style, SCRIPT = asset "page.js", LINKS = table.concat(links, "\n"),
        SECTIONS = table.concat(sections, "\n"),
    })
end

return report
