-- The data of `diff` as text.

local diff = require "govsh.views.diff"
local format = require "govsh.base.format"
local interface = require "govsh.views.diff.interface"

local show = {}

local MOST_ROWS = 40

local MARKS = {
    removed = { "- ", "red" }, added = { "+ ", "green" }, changed = { "~ ", "yellow" }, detail = { "      ", "yellow" },
    context = { "  ", "dim" },
}

local function marked(out, mark, text)
    return out:paint(MARKS[mark][2], MARKS[mark][1] .. text)
end

local function section(out, title, rows, layout)
    if #rows == 0 then return end
    out:line()
    out:line(out:paint("bold", title))
    out:table(rows, layout)
end

local function more(out, count, what)
    if count > 0 then out:line("… and %s more %s; all=true lists them", format.count(count), what) end
end

local function show_interface(data, out, all)
    local rows = {}
    for index = 1, all and #data.interface or math.min(#data.interface, MOST_ROWS) do
        local mark, subject, how = interface.describe(data.interface[index])
        rows[index] = { marked(out, mark, subject), how }
    end
    section(out, "interface", rows)
    more(out, #data.interface - #rows, "changes")
end

local function show_operators(data, out)
    local rows = {}
    for index, count in ipairs(data.operators) do
        rows[index] = {
            count.op, count.removed > 0 and out:paint("red", "-" .. format.count(count.removed)) or "",
            count.added > 0 and out:paint("green", "+" .. format.count(count.added)) or "",
            count.after and format.count(count.before) .. " →", count.after and format.count(count.after),
        }
    end
    section(out, "operators", rows, { indent = 2, align = "lrrrr" })
end

local function hunk_heading(hunk)
    local parts = { #hunk.rules > 0 and format.list(hunk.rules, 3) or table.concat(diff.counts(hunk), ", ") }
    if hunk.count > 1 then
        parts[2] = ("×%s%s"):format(format.count(hunk.count), hunk.exact and "" or " (sizes or attributes vary)")
    end
    parts[#parts + 1] = hunk.scope ~= "" and (hunk.count > 1 and "first in " or "in ") .. hunk.scope or nil
    return "@@ " .. table.concat(parts, "  ")
end

local function show_hunks(data, out)
    for _, hunk in ipairs(data.hunks) do
        out:line()
        out:line(out:paint("cyan", hunk_heading(hunk)))
        for _, line in ipairs(hunk.lines) do
            out:line(marked(out, line.mark, line.text))
        end
    end
    more(out, data.hunks_omitted, "hunks")
end

---@param weight table An entry of the data's `weights`.
---@return string
function show.weight_change(weight)
    if not weight.differing then return weight.problem or weight.before == weight.after and "other elements" or "" end
    if weight.differing == 0 then return "equal as numbers" end
    return ("%s of %s differ, by up to %.3g (%.3g%% of the norm)"):format(format.count(weight.differing),
        format.count(weight.elements), weight.largest, 100 * weight.relative)
end

local function show_weights(data, out)
    local rows = {}
    for index, weight in ipairs(data.weights) do
        local type = weight.before == weight.after and weight.after or weight.before .. " → " .. weight.after
        rows[index] = { marked(out, "changed", weight.name), type, show.weight_change(weight) }
    end
    section(out, "weights", rows)
    more(out, data.weights_changed - #rows, "weights")
end

local function show_renames(data, out)
    local rows = {}
    for index, rename in ipairs(data.renames) do
        rows[index] = { rename.before, "→ " .. rename.after }
    end
    section(out, "renamed", rows, { indent = 2 })
    more(out, data.renamed_values - #rows, "values")
end

---@param data table
---@return string line
function show.conclusion(data)
    if data.identical then return "no differences" end
    local parts = { not data.structural and "no structural change" or nil }
    local weights = { removed = data.weights_removed, added = data.weights_added, changed = data.weights_changed }
    for _, kind in ipairs { { "nodes", data }, { "weights", weights } } do
        local counts = diff.counts(kind[2])
        parts[#parts + 1] = #counts > 0 and kind[1] .. ": " .. table.concat(counts, ", ") or nil
    end
    local renamed = { data.renamed_nodes > 0 and format.plural(data.renamed_nodes, "node") or nil }
    renamed[#renamed + 1] = data.renamed_values > 0 and format.plural(data.renamed_values, "value") or nil
    parts[#parts + 1] = #renamed > 0 and table.concat(renamed, " and ") .. " renamed" or nil
    if data.reordered then parts[#parts + 1] = "nodes reordered" end
    if #parts == 0 then return "only the interface differs" end
    if #parts == 1 and not data.structural then parts[2] = "only descriptions, metadata or value_info differ" end
    return table.concat(parts, "; ")
end

---@param data table
---@param out govsh.Output
function show.write(data, out)
    out:line(out:paint("bold", ("--- %s  %s"):format(data.before, format.plural(data.nodes_before, "node"))))
    out:line(out:paint("bold", ("+++ %s  %s"):format(data.after, format.plural(data.nodes_after, "node"))))
    show_interface(data, out, data.all)
    show_operators(data, out)
    show_hunks(data, out)
    show_weights(data, out)
    show_renames(data, out)
    if not data.identical then out:line() end
    out:line(show.conclusion(data))
end

return show
