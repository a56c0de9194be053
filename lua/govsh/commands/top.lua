local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local suggest = require "govsh.base.suggest"

local FIGURES = { "weights", "activations", "arithmetic" }

local function add_figures(sum, row)
    sum.count = (sum.count or 0) + 1
    for _, figure in ipairs(FIGURES) do
        sum[figure] = (sum[figure] or 0) + (row[figure] or 0)
    end
end

local function largest(rows, by, count)
    table.sort(rows, function(a, b)
        if (a[by] or 0) ~= (b[by] or 0) then return (a[by] or 0) > (b[by] or 0) end
        return a.order < b.order
    end)
    local kept = table.move(rows, 1, math.min(count, #rows), 1, {})
    for _, row in ipairs(kept) do
        row.order = nil
    end
    return kept
end

local function top(what, options)
    local model = history.model()
    local nodes = what and require("govsh.selection").resolve(model, what).nodes or model.nodes
    local data = { sizes = {}, assumed = {}, unknown = 0, by = options.by }
    local choose = require("govsh.tools.costs").size_chooser(options, data)
    local columns = { require("govsh.core.survey").costs(model, nodes, choose) }
    for name in pairs(options) do
        if name ~= "by" and name ~= "count" and not data.sizes[name] then
            local hint = suggest.hint(name, data.sizes, suggest.hint(name, { "by", "count" }))
            errors.raise("top: '%s' is no option, and no size that the inputs leave open%s", name, hint)
        end
    end
    local rows, operators, of_op = {}, {}, {}
    data.total = { count = 0, weights = 0, activations = 0, arithmetic = 0 }
    for index, node in ipairs(nodes) do
        local row = { name = node.label, op = node.op, order = index }
        for column, figure in ipairs(FIGURES) do
            local amount = columns[column][index]
            row[figure] = amount == amount and math.floor(amount) or nil
        end
        if not (row.activations and row.arithmetic) then data.unknown = data.unknown + 1 end
        if not of_op[row.op] then
            of_op[row.op] = { op = row.op, order = index }
            operators[#operators + 1] = of_op[row.op]
        end
        add_figures(of_op[row.op], row)
        add_figures(data.total, row)
        rows[index] = row
    end
    data.operators = largest(operators, options.by, options.count)
    data.nodes = largest(rows, options.by, options.count)
    return data
end

local function cells(out, first, second, row, total)
    local list = { first, second }
    for _, figure in ipairs(FIGURES) do
        local amount = row[figure]
        local spell = figure == "arithmetic" and format.si or format.bytes
        local shown = amount and amount > 0
        table.insert(list, not amount and "?" or shown and spell(amount) or "-")
        local share = shown and row ~= total and ("%.0f%%"):format(100 * amount / total[figure])
        table.insert(list, share and out:paint("dim", share) or "")
    end
    return list
end

local function header(first, second)
    return { first, second, "weights", "", "activations", "", "arithmetic" }
end

local function show_top(data, out)
    local operators, nodes, sizes = {}, {}, {}
    for index, row in ipairs(data.operators) do
        operators[index] = cells(out, row.op, format.count(row.count), row, data.total)
    end
    local total = data.total
    table.insert(operators, cells(out, out:paint("bold", "all"), format.count(total.count), total, total))
    for index, row in ipairs(data.nodes) do
        nodes[index] = cells(out, row.name, row.op, row, data.total)
    end
    out:table(operators, { header = header("operator", "nodes"), align = "lrrrrrrr" })
    out:line()
    out:table(nodes, { header = header("node", "operator"), align = "llrrrrrr" })
    for index, name in ipairs(format.keys(data.sizes)) do
        sizes[index] = require("govsh.base.words").quote(name) .. "=" .. data.sizes[name]
    end
    if #sizes > 0 then
        out:line()
        out:line(#data.assumed > 0 and "at assumed sizes; to choose them: top %s" or "at %s", table.concat(sizes, " "))
    end
    if data.unknown > 0 then
        out:line("%s not counted in full: their sizes depend on the data or on a caller, or their operator is unknown",
            format.plural(data.unknown, "node"))
    end
end

---@type govsh.CommandFile
return {
    {
        name = "top",
        group = "Look",
        summary = "Show what takes the bytes and the arithmetic.",
        help = [[
Ranks operators and nodes by the bytes of their weights, the bytes of their results (activations), or their
multiplications and additions. It works from shapes and runs nothing; `profile` measures time.

A weight counts for the first node that reads it, the body of a loop counts once, and the arithmetic of a local function
counts only after `inline`. A size that the inputs leave open is taken from NAME=SIZE, or else from `input`, or else
assumed: 1 on an input's first axis and 64 on any other.]],
        example = "top by=weights count=5",
        args = { { name = "selection", type = "selection", optional = true, help = "By default, the whole model." } },
        options = {
            { name = "by", type = "choice", choices = FIGURES, default = "arithmetic", help = "What to rank by." },
            { name = "count", type = "integer", min = 1, default = 10, help = "How many rows each table has." },
        },
        keys = { name = "name", type = "integer", min = 0, help = "A number for a size that the inputs leave open." },
        returns = {
            { name = "by", type = "string", help = "What the lists are ranked by." },
            { name = "operators", type = "object[]", help = "Each has op, count, weights, activations, arithmetic." },
            { name = "nodes", type = "object[]", help = "Each has name, op, and those of the figures that are known." },
            { name = "total", type = "object", help = "The count and the figures of all the selected nodes." },
            { name = "sizes", type = "object", help = "The number taken for each open size." },
            { name = "assumed", type = "string[]", help = "The sizes that nobody chose." },
            { name = "unknown", type = "integer", help = "How many nodes have a figure that is not known." },
        },
        run = top,
        show = show_top,
    },
}
