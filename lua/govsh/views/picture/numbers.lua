-- Colours the boxes of a picture by a number that is measured for each node.

local format = require "govsh.base.format"
local history = require "govsh.history"
local shares = require "govsh.views.picture.shares"

local numbers = {}

---@class Numbers
---@field summary string
---@field paint fun(folding: Folding): {title: string, labels: string[]} It gives the scale.
---@field distinction? fun(node_id: integer): integer
---@field highlighted? Node[]
---@field figure Figure
---@field amounts table<integer, number> By node id.

---@class Figure `measure` gives an amount for each node id, and perhaps a summary, a node to blame, and
---a function that gives a box's text from the ids of its nodes.
---@field title string
---@field spell fun(amount: number): string
---@field measure fun(model: Model, options: table): table<integer, number>, string?, Node?, function?
---@field adds_up? boolean A folded box has the sum, and not the largest.
---@field decades? number[] The ends of a logarithmic scale, where they do not follow the figures.

local SCALE_STEPS = 4

-- A smaller error is taken for rounding.
local VISIBLE_ERROR = 1e-4
-- The scale of errors is short, since those of quantized layers lie close together. Copies of a block stay folded
-- unless one has an error in its top part.
local ERROR_DECADES, OUTSTANDING_DECADES = 1.5, 0.25

local function prepare(model, options)
    return require("govsh.tools.evaluation").prepare(nil, { version = model, inputs = options.inputs })
end

local function profiled(field)
    return function(model, options)
        local run, amounts = prepare(model, options), {}
        if options.runtime then
            for _, row in ipairs((require("govsh.runtime.profile").measure(run, options))) do
                if row.node then amounts[row.node.id] = row[field] end
            end
            return amounts, "in " .. require("govsh.runtime").name()
        end
        -- The first run also pays for reading the weights.
        for _ = 1, field == "seconds" and 3 or 1 do
            for _, row in ipairs((require("govsh.core.eval").profile(model, run.feeds, run.targets, run.options))) do
                amounts[row.node.id] = math.min(amounts[row.node.id] or math.huge, row[field])
            end
        end
        return amounts
    end
end

local function weight_bytes(model)
    local skeleton = require("govsh.core.picture").skeleton(model, model.graph)
    local amounts = {}
    for item in pairs(skeleton.op) do
        amounts[skeleton.id[item]] = skeleton.bytes[item] > 0 and skeleton.bytes[item] or nil
    end
    return amounts
end

---As `top` counts it, without a run.
local function arithmetic(model)
    local ASSUMED_BATCH, ASSUMED_SIZE = 1, 64
    local nodes, amounts, has_assumed, unknown = model.nodes, {}, false, 0
    local function choose(name, _, axis)
        local size = require("govsh.compare.inputs").sizes()[name]
        has_assumed = has_assumed or not size
        return size or axis == 0 and ASSUMED_BATCH or ASSUMED_SIZE
    end
    for index, amount in ipairs(select(3, require("govsh.core.survey").costs(model, nodes, choose))) do
        amounts[nodes[index].id] = amount > 0 and amount or nil
        unknown = unknown + (amount ~= amount and 1 or 0)
    end
    local assumption = ("at a batch of %d and other open sizes of %d"):format(ASSUMED_BATCH, ASSUMED_SIZE)
    local notes = { has_assumed and assumption or nil }
    notes[#notes + 1] = unknown > 0 and "without " .. format.plural(unknown, "node") .. " of unknown cost" or nil
    return amounts, notes[1] and table.concat(notes, ", ")
end

local function operations(amount)
    return format.si(amount, "FLOP")
end

local function largest_elements(model, options)
    local run = prepare(model, options)
    local amounts = {}
    local first_bad = nil
    local function observe(step)
        for _, datum in ipairs(step.outputs) do
            local found = datum and datum.dtype ~= "string" and require("govsh.core.statistics").of(datum)
            local amount = found and (found.nan + found.infinite > 0 and math.huge
                or found.max and math.max(found.max, -found.min))
            if amount then amounts[step.node.id] = math.max(amounts[step.node.id] or 0, amount) end
            first_bad = first_bad or found and found.nan > 0 and step.node or nil
        end
    end
    local _, failure = require("govsh.core.eval").values(model, run.feeds, run.targets,
        { seed = run.options.seed, observe = observe, partial = true, discard = true })
    if failure then require("govsh.base.message").warn("not all was evaluated: %s", failure.message) end
    return amounts, first_bad and "of the outputs; the first NaN is at ★", first_bad
end

---@param model Model
---@param options table
---@return boolean
local function has_all_inputs(model, options)
    local inputs = require "govsh.compare.inputs"
    for _, input in ipairs(options.inputs and {} or inputs.of(model)) do
        if not input.weight and not (inputs.spec(input) or {}).data then return false end
    end
    return true
end

local function inferred_ranges(model)
    local ranges = require "govsh.tools.ranges"
    local inlined = ranges.inlined(model)
    local found, amounts, of_node = ranges.of(inlined), {}, {}
    for _, node in ipairs(model.nodes) do
        for _, output in ipairs(node.outputs) do
            local value = output and inlined:value(output)
            if value and require("govsh.graph.queries").is_float(value) then
                local range = require("govsh.core.range").union(found:of(value), of_node[node.id] or {})
                of_node[node.id] = range
                -- A NaN may reach every node after the starred one, so colouring it would hide all magnitudes.
                local is_unbounded = range.minus_infinity or range.plus_infinity
                amounts[node.id] = is_unbounded and math.huge or ranges.magnitude(range)
            end
        end
    end
    local function describe(ids)
        local all = {}
        for _, id in ipairs(ids) do
            all = require("govsh.core.range").union(all, of_node[id])
        end
        return ranges.text(all, "float")
    end
    local hazards = ranges.hazards(inlined, found)
    for _, hazard in ipairs(ranges.HAZARDS) do
        local culprit = hazards[hazard.key] and model:node(hazards[hazard.key].id)
        if culprit then return amounts, ("possible; %s can first arise at ★"):format(hazard.name), culprit, describe end
    end
    return amounts, "possible", nil, describe
end

local function ranges_of(model, options)
    return (has_all_inputs(model, options) and largest_elements or inferred_ranges)(model, options)
end

local function magnitude(amount)
    return amount == math.huge and "not finite" or ("%.2g"):format(amount)
end

---@class Version
---@field samples? govsh.Samples Those that its step was fitted to.

---Made-up inputs would leave the ranges that `quantize` calibrated, and so put the blame on the first layers.
---@param model Model
---@param options table
---@return table<string, Datum>? feeds
local function real_feeds(model, options)
    if options.inputs or require("govsh.compare.samples").fixed() then
        return prepare(model, options).feeds --[[@as table<string, Datum>]]
    end
    if has_all_inputs(model, options) then return nil end
    local _, _, version = history.resolve(options.version or history.version())
    while version and not version.samples do version = version.parent end
    return version and version.samples:try(1, model)
end

---Inherited errors would give all later layers one colour, so a node has that of the error which it makes itself.
local function errors_against(model, options)
    local given = real_feeds(model, options)
    local against = options.against or "@0"
    local amounts, totals = {}, {}
    local culprit = nil
    local most = VISIBLE_ERROR
    local version = options.version or history.version()
    for _, entry in ipairs(require("govsh.compare").errors(against, version, { given = given })) do
        local node = entry.value.producer
        if node then
            amounts[node.id] = math.max(amounts[node.id] or 0, entry.made)
            totals[node.id] = math.max(totals[node.id] or 0, entry.error)
        end
        if node and entry.made > most then
            culprit = model:node(node.id)
            most = entry.made
        end
    end
    local function describe(ids)
        local made, total = 0, 0
        for _, id in ipairs(ids) do made, total = math.max(made, amounts[id]), math.max(total, totals[id]) end
        if total < made or magnitude(total) == magnitude(made) then return magnitude(made) end
        return ("%s (%s in all)"):format(magnitude(made), magnitude(total))
    end
    local name = type(against) == "string" and against:match "^[^@]" and against:match "[^/]*$"
        or select(2, history.resolve(against))
    local source = (given or has_all_inputs(model, options)) and "" or " on made-up inputs"
    local summary = ("against %s%s%s"):format(name, source, culprit and "; it arises most at ★" or "")
    return amounts, summary, culprit, describe
end

---@param amounts table<integer, number>
---@return number[] decades A scale that ends at the largest error, unless all are mere rounding.
local function error_decades(amounts)
    local largest = VISIBLE_ERROR
    for _, amount in pairs(amounts) do largest = amount < math.huge and math.max(largest, amount) or largest end
    return { math.log(largest, 10) - ERROR_DECADES, math.log(largest, 10) }
end

---@type table<string, Figure>
local FIGURES = {
    time = { title = "time", spell = format.seconds, measure = profiled "seconds", adds_up = true },
    arithmetic = { title = "arithmetic", spell = operations, measure = arithmetic, adds_up = true },
    memory = { title = "outputs", spell = format.bytes, measure = profiled "bytes", adds_up = true },
    weights = { title = "weights", spell = format.bytes, measure = weight_bytes, adds_up = true },
    range = { title = "largest magnitude", spell = magnitude, measure = ranges_of, decades = { -2, 6 } },
    error = { title = "relative error made", spell = magnitude, measure = errors_against },
    quantization = { title = "share of the error", spell = shares.spell, measure = shares.measure, adds_up = true },
}

---@param figure Figure
---@param amounts table<integer, number>
---@param folding Folding
---@return table<Box, number> amounts
---@return number largest
---@return table<Box, integer[]> members The ids of the nodes that have an amount.
local function by_box(figure, amounts, folding)
    local skeleton, found, largest, members = folding.skeleton, {}, 0, {}
    for item, box in pairs(folding.box_of) do
        local amount = skeleton.op[item] and amounts[skeleton.id[item]]
        if amount then
            members[box] = members[box] or {}
            table.insert(members[box], skeleton.id[item])
            found[box] = figure.adds_up and (found[box] or 0) + amount or math.max(found[box] or 0, amount)
            largest = math.max(largest, found[box])
        end
    end
    return found, largest, members
end

---Sums go by their square root, so that what is a tenth of the largest can still be seen.
---@return fun(amount: number): number heat_of
---@return fun(heat: number): number amount_of
local function scale(figure, largest)
    if not figure.decades then
        return function(amount) return largest > 0 and math.sqrt(amount / largest) or 0 end,
            function(heat) return largest * heat ^ 2 end
    end
    local low, high = table.unpack(figure.decades)
    return function(amount) return math.max(0, math.min(1, (math.log(amount, 10) - low) / (high - low))) end,
        function(heat) return 10 ^ (low + heat * (high - low)) end
end

---@param name "time"|"arithmetic"|"memory"|"weights"|"range"|"error"|"quantization"
---@param model Model
---@param options {against?: any, inputs?: any, version?: any}
---@return Numbers
function numbers.measure(name, model, options)
    local figure, total = FIGURES[name], 0
    local amounts, summary, culprit, describe = figure.measure(model, options)
    if name == "error" then figure = setmetatable({ decades = error_decades(amounts) }, { __index = figure }) end
    for _, amount in pairs(amounts) do
        total = total + amount
    end
    local function paint(folding)
        local found, largest, members = by_box(figure, amounts, folding)
        local heat_of, amount_of = scale(figure, largest)
        for _, box in ipairs(folding.diagram.boxes) do
            local amount = found[box]
            local share = amount and figure.adds_up and "  " .. format.percent(amount, total) or ""
            box.kind = nil
            box.mix = nil
            box.heat = amount and heat_of(amount)
            box.figure = amount and (describe and describe(members[box]) or figure.spell(amount) .. share)
        end
        local labels = {}
        for step = 0, SCALE_STEPS do
            labels[step + 1] = figure.spell(amount_of(step / SCALE_STEPS))
        end
        return { title = figure.title .. (figure.adds_up and ", all copies together" or ""), labels = labels }
    end
    local function distinction(id)
        local amount = amounts[id] or 0
        local stands_out = name == "error" and amount > 10 ^ (figure.decades[2] - OUTSTANDING_DECADES)
        return (stands_out or amount == math.huge) and 1 or 0
    end
    summary = figure.adds_up and figure.spell(total) .. " in all" .. (summary and ", " .. summary or "") or summary
    return {
        summary = figure.title .. (summary and " " .. summary or ""), paint = paint, distinction = distinction,
        highlighted = culprit and { culprit }, figure = figure, amounts = amounts,
    }
end

return numbers
