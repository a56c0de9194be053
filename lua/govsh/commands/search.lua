local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local lists = require "govsh.base.lists"

local MOVES_SHOWN = 12
local STOPS = {
    exhausted = "nothing was left to try", patience = "no more was being gained", seconds = "the time ran out",
    moves = "the budget ran out", interrupted = "it was interrupted",
}
local COLUMNS = { "version", "nodes", "arithmetic", "weights", "activations", "unknown", "hash" }

local function search(rules, options)
    local entries
    for _, given in ipairs(rules) do
        entries = lists.joined(entries or {}, require("govsh.tools.pipelines").entries_of(given, history.model()))
    end
    local version, outcome = require("govsh.tools.search").run(entries, options)
    -- A recorded script stops where this search did, however fast its machine is.
    local call = require("govsh.base.calls").innermost()
    if call then call.options.seconds, call.options.moves = nil, outcome.tried end
    return history.report(version, outcome)
end

local function amount_text(cost, amount)
    if cost == "arithmetic" then return format.si(amount, "FLOP") end
    if cost == "memory" then return format.bytes(math.floor(amount)) end
    return cost == "time" and format.seconds(amount) or ("%.7g"):format(amount)
end

local function show_search(data, out)
    local rows = {}
    for index, move in ipairs(lists.part(data.moves, 1, math.min(#data.moves, MOVES_SHOWN))) do
        rows[index] = { data.version .. "." .. index, move.rule, amount_text(data.cost, move.cost), move.place }
    end
    if rows[1] then out:table(rows, { align = "llrl", indent = 2 }) end
    if #data.moves > #rows then out:line("  and %d more; `log %s` lists them", #data.moves - #rows, data.version) end
    out:prose(("Tried %s in %s, until %s."):format(format.plural(data.tried, "move"), format.seconds(data.seconds),
        STOPS[data.stopped]))
    local before, after = amount_text(data.cost, data.before), amount_text(data.cost, data.after)
    if before == after and data.after < data.before then
        after = ("%s (%.2g%% less)"):format(after, 100 * (1 - data.after / data.before))
    end
    out:line("%s", history.describe(data, data.moves[1] and ("%s from %s to %s"):format(data.cost, before, after)
        or "nothing cheaper than " .. before))
end

local function cost(versions, options)
    local costs = require "govsh.tools.costs"
    local data = { versions = {}, sizes = {}, assumed = {} }
    for index, given in ipairs(versions[1] and versions or { false }) do
        local model, name = history.resolve(given or "@")
        model = given and model or history.model()
        local totals = costs.totals(model, costs.size_chooser(options, data))
        data.versions[index] = { version = name, nodes = totals.nodes, arithmetic = math.floor(totals.arithmetic),
            weights = math.floor(totals.weights), activations = math.floor(totals.activations),
            unknown = math.max(totals.uncounted, totals.unsized), hash = require("govsh.core.survey").hash(model) }
    end
    for name in pairs(options) do
        if name ~= "csv" and not data.sizes[name] then
            errors.raise("cost: '%s' is no option, and no size that the inputs leave open%s", name,
                require("govsh.base.suggest").hint(name, data.sizes))
        end
    end
    for _, column in ipairs(COLUMNS) do data[column] = data.versions[#data.versions][column] end
    if options.csv then
        require("govsh.base.system").write_file(options.csv, require("govsh.base.csv").text(data.versions, COLUMNS))
    end
    return data
end

local function show_cost(data, out)
    local rows, sizes = {}, {}
    for index, row in ipairs(data.versions) do
        local over = row.unknown > 0 and "over " or ""
        rows[index] = { row.version, format.count(row.nodes), over .. format.si(row.arithmetic, "FLOP"),
            format.bytes(row.weights), over .. format.bytes(row.activations), row.hash }
    end
    out:table(rows, { header = { "", "nodes", "arithmetic", "weights", "activations", "hash" }, align = "lrrrrl" })
    for index, name in ipairs(format.keys(data.sizes)) do sizes[index] = name .. "=" .. data.sizes[name] end
    if sizes[1] then out:line("at %s", table.concat(sizes, " ")) end
end

local function write_csv(path, rows, columns)
    if type(path) ~= "string" then errors.raise "write_csv takes a path, and then a list of rows" end
    require("govsh.base.system").write_file(path, require("govsh.base.csv").text(rows, columns))
end

local function pipeline(name, fields, summary)
    return { usage = ("%s({ item, ...%s })"):format(name, fields), summary = summary,
        load = function() return require("govsh.tools.pipelines")[name] end }
end

---@type govsh.CommandFile
return {
    {
        name = "search",
        group = "Change",
        summary = "Find the cheapest graph that rules reach, and check it.",
        help = [[
Applies the rules one match at a time, also where that costs more for a while, and keeps the cheapest graph that it
meets. By default the rules are the family `identities`: regrouping and distributing products, moving Transposes, and
merging and splitting siblings. Equal nodes are merged after each move, and constants are folded at the end.

It stops when nothing is left to try, at its budget, or at Ctrl-C, and keeps the best so far. The result is one checked
step, and each move is a version inside it, for `log`, `diff` and `draw`. Sizes are taken as for `top`.]],
        example = "optimize\nsearch moves=50\nsearch 'Mul(Mul(a, b), c) => Mul(a, Mul(b, c))' cost=memory seconds=0.1",
        changes = true,
        args = { { name = "rule", type = "pass", many = true, optional = true,
            help = "FROM => TO, or the name of a rule, a pass or a family." } },
        options = {
            { name = "cost", type = "any",
                help = "arithmetic (the default), nodes, memory, time, or in Lua a function of a model." },
            { name = "seconds", type = "number", min = 0,
                help = "Search for this long. By default it stops when gains do, and after 5 s at the latest." },
            { name = "moves", type = "integer", min = 0, help = "Try this many moves; the same on every machine." },
        },
        returns = {
            { name = "cost", type = "string", help = "What was measured." },
            { name = "before", type = "number", help = "Its amount at the start." },
            { name = "after", type = "number", help = "Its amount now." },
            { name = "moves", type = "object[]", help = "The way there: each `rule`, its `place`, the new `cost`." },
            { name = "tried", type = "integer", help = "How many moves were tried." },
            { name = "seconds", type = "number", help = "How long that took." },
            { name = "stopped", type = "string", help = "exhausted, patience, seconds, moves or interrupted." },
        },
        run = search,
        show = show_search,
    },
    {
        name = "cost",
        group = "Look",
        summary = "Show what versions cost, and a hash of their structure.",
        help = [[
Gives the totals of `top` for each version or file. The hash covers operators, attributes, weights, edges, opsets and
the types of the inputs. It leaves out names and the order of nodes, so two pipelines that end in the same graph get the
same hash, in any run.]],
        example = "optimize\ncost @0 @1 csv=costs.csv",
        args = { { name = "version", type = "version", many = true, optional = true, help = "By default this one." } },
        options = { { name = "csv", type = "file", help = "Write the table here too." } },
        keys = { name = "name", type = "integer", min = 0, help = "A number for a size that the inputs leave open." },
        returns = {
            { name = "version", type = "string", help = "The last of them, whose figures follow." },
            { name = "nodes", type = "integer", help = "In all its graphs." },
            { name = "arithmetic", type = "integer", help = "Multiplications and additions." },
            { name = "weights", type = "integer", help = "The bytes of the weights that nodes read." },
            { name = "activations", type = "integer", help = "The bytes of all the nodes' results." },
            { name = "unknown", type = "integer", help = "How many nodes have a figure that is not known." },
            { name = "hash", type = "string", help = "16 hexadecimal digits." },
            { name = "versions", type = "object[]", help = "The fields above, for each." },
            { name = "sizes", type = "object", help = "The number taken for each open size." },
            { name = "assumed", type = "string[]", help = "The sizes that nobody chose." },
        },
        run = cost,
        show = show_cost,
    },
    exports = {
        in_order = pipeline("in_order", "", "A pass that runs each item in turn: a name, a rule, a pass, a function."),
        to_fixed_point = pipeline("to_fixed_point", ", rounds = ?", "A pass that repeats its items until no change."),
        if_cheaper = pipeline("if_cheaper", ", cost = ?", "A pass that undoes its items unless they lower the cost."),
        write_csv = { usage = "write_csv(path, rows, columns?)", load = function() return write_csv end,
            summary = "Writes a list of tables as CSV, with the columns named or else all their plain fields." },
    },
}
