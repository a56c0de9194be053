-- What `profile` does and shows.

local core = require "govsh.core.eval"
local evaluation = require "govsh.tools.evaluation"
local format = require "govsh.base.format"
local settings = require "govsh.base.settings"

local profile = {}

-- The first run also pays for reading the weights, so it stands alone only where more would be a long wait.
local USUAL_RUNS, LONG_SECONDS = 3, 3

---Each node's shortest time counts, since whatever else the machine does can only add to it.
local function measure(run, runs)
    local rows, peak = core.profile(run.model, run.feeds, run.targets, run.options)
    local seconds = 0
    for _, row in ipairs(rows) do seconds = seconds + row.seconds end
    for _ = 2, runs or seconds < LONG_SECONDS and USUAL_RUNS or 1 do
        for index, row in ipairs((core.profile(run.model, run.feeds, run.targets, run.options))) do
            rows[index].seconds = math.min(rows[index].seconds, row.seconds)
        end
    end
    return rows, peak
end

local function sort_by(rows, figure, name)
    table.sort(rows, function(a, b)
        if a[figure] ~= b[figure] then return a[figure] > b[figure] end
        return a[name] < b[name]
    end)
end

---@param what? any
---@param options table
---@return table data
function profile.run(what, options)
    local run = evaluation.prepare(what, options)
    local rows, peak
    if options.runtime then
        rows, peak = require("govsh.runtime.profile").measure(run, options)
    else
        rows, peak = measure(run, options.runs)
    end
    local data = {
        nodes = {}, operators = {}, seconds = 0, arithmetic = 0, peak_bytes = peak, made_up = run.made_up,
        sizes = run.sizes, seed = run.options.seed, sample = run.sample, node_count = #rows,
        threads = options.runtime and 1 or settings.get "threads",
        runtime = options.runtime and require("govsh.runtime").name(),
    }
    local by_op = {}
    for index, row in ipairs(rows) do
        local op = row.ran_as or format.operator(row.node)
        if not by_op[op] then
            by_op[op] = { op = op, count = 0, seconds = 0, arithmetic = 0, bytes = 0 }
            table.insert(data.operators, by_op[op])
        end
        local sum = by_op[op]
        sum.count, sum.bytes = sum.count + 1, sum.bytes + row.bytes
        for _, total in ipairs { sum, data } do
            total.seconds, total.arithmetic = total.seconds + row.seconds, total.arithmetic + row.arithmetic
        end
        data.nodes[index] = {
            name = row.node and row.node.label or row.name, op = op, runs = row.runs, seconds = row.seconds,
            arithmetic = row.arithmetic, bytes = row.bytes,
        }
    end
    local figure = ({ time = "seconds", arithmetic = "arithmetic", memory = "bytes" })[options.by]
    sort_by(data.nodes, figure, "name")
    sort_by(data.operators, figure, "op")
    data.limit = options.limit
    return data
end

local function show_rows(rows, data, out, titles, first_cells)
    local cells = {}
    for index = 1, math.min(#rows, data.limit) do
        local row = rows[index]
        local first, second = first_cells(row)
        local counted = row.arithmetic > 0
        cells[index] = {
            first, second, format.seconds(row.seconds), format.percent(row.seconds, data.seconds),
            counted and format.si(row.arithmetic, "FLOP") or "",
            counted and row.seconds > 0 and format.si(row.arithmetic / row.seconds, "FLOP/s") or "",
            format.bytes(row.bytes),
        }
    end
    out:line()
    out:table(cells, {
        header = { titles[1], titles[2], "time", "share", "arithmetic", "rate", "outputs" },
        align = titles.align .. "rrrrr",
    })
    if #rows > #cells then out:line(out:paint("dim", ("and %s more"):format(format.count(#rows - #cells)))) end
end

---@param data table
---@param out govsh.Output
function profile.show(data, out)
    evaluation.show_made_up(data, out)
    local work = data.runtime and "%s, at most %s of memory" or "%s, at most %s of tensors at once"
    out:line("%s in %s on %s, " .. work, format.plural(data.node_count, "node"), format.seconds(data.seconds),
        format.plural(data.threads, "thread"), data.runtime or format.si(data.arithmetic, "FLOP"),
        format.bytes(data.peak_bytes))
    show_rows(data.operators, data, out, { "operator", "nodes", align = "lr" }, function(row)
        return row.op, format.count(row.count)
    end)
    show_rows(data.nodes, data, out, { "node", "operator", align = "ll" }, function(row)
        return row.name, row.runs > 1 and ("%s x%s"):format(row.op, format.count(row.runs)) or row.op
    end)
end

return profile
