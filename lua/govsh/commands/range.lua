-- The command that shows what each value can be, and where a NaN, an infinity or an overflow can first arise.

local format = require "govsh.base.format"
local history = require "govsh.history"
local lists = require "govsh.base.lists"

---@param model Model
---@param what? any A selection.
---@return Value[]
local function chosen_values(model, what)
    local selected = what and require("govsh.selection").resolve(model, what)
    local values = selected and lists.copy(selected.values) or require("govsh.compare.inputs").of(model)
    local seen = {}
    for _, value in ipairs(values) do
        seen[value] = true
    end
    for _, node in ipairs(selected and selected.nodes or model.nodes) do
        for _, output in ipairs(node.outputs) do
            local is_listed = output and not seen[output] and (selected or not output.is_constant)
            if is_listed then table.insert(values, output) end
        end
    end
    return values
end

---@param value Value
---@param found Ranges
---@return table
local function row_of(value, found)
    local row = found:of(value) --[[@as table]]
    row.name = value.name
    row.dtype = value.dtype
    row.op = value.producer and value.producer.op
    return row
end

---@param node? Node
---@param found Ranges
---@return table?
local function place_of(node, found)
    if not node then return nil end
    local operands = {}
    for port, input in ipairs(node.inputs) do
        local role = node:role(port)
        if input and role ~= "shape" and role ~= "axes" then table.insert(operands, row_of(input, found)) end
    end
    return { name = node.label, op = node.op, inputs = operands }
end

local function range(what)
    local ranges = require "govsh.tools.ranges"
    local model = ranges.inlined(history.model())
    local values = {}
    for _, value in ipairs(chosen_values(what and history.model() or model, what)) do
        values[#values + 1] = model:value(value)
    end
    local found, open = ranges.of(model)
    local data = { values = {}, open = {}, unchecked = {} }
    for index, value in ipairs(values) do
        data.values[index] = row_of(value, found)
    end
    local hazards = ranges.hazards(model, found, what and values)
    local places = {}
    for _, hazard in ipairs(ranges.HAZARDS) do
        places[#places + 1] = hazards[hazard.key]
        data[hazard.key] = place_of(hazards[hazard.key], found)
    end
    for index, node in ipairs(hazards.unchecked) do
        data.unchecked[index] = { name = node.label, op = node.op }
    end
    for index, input in ipairs(ranges.resting_on(open, places)) do
        data.open[index] = input.name
    end
    return data
end

---@param row table
---@return string
local function range_text(row)
    return require("govsh.tools.ranges").text(row, row.dtype)
end

---@param place table
---@return string
local function place_text(place)
    local operands = {}
    for index, row in ipairs(place.inputs) do
        operands[index] = range_text(row)
    end
    local of = #operands > 0 and #operands <= 3 and ", of " .. table.concat(operands, " and ") or ""
    return ("can first arise at %s %s%s"):format(place.op, place.name, of)
end

---@param data table
---@param out govsh.Output
local function show_hazards(data, out)
    local rows = {}
    local none = #data.unchecked > 0 and "none found" or out:paint("green", "cannot arise")
    for index, hazard in ipairs(require("govsh.tools.ranges").HAZARDS) do
        local place = data[hazard.key]
        rows[index] = { hazard.name, place and place_text(place) or none }
    end
    out:table(rows, { wrap = true })
    local first = data.unchecked[1]
    if first then
        out:line("unchecked: what follows from %s without a range rule, first %s %s",
            format.plural(#data.unchecked, "node"), first.op, first.name)
    end
    if #data.open > 0 then
        out:line("%s may hold any finite numbers; to narrow that: input %s range=LOW,HIGH", format.list(data.open, 3),
            require("govsh.base.words").quote(data.open[1]))
    end
end

local function show_range(data, out)
    local rows = {}
    for index, row in ipairs(data.values) do
        rows[index] = { row.name, row.op or "", row.dtype or "", row.dtype == "string" and "" or range_text(row) }
    end
    out:table(rows, { header = { "value", "operator", "type", "range" }, clip = 1 })
    out:line()
    show_hazards(data, out)
end

local PLACE = "The first node at which %s can arise: its name, its op and the ranges of its inputs."

---@type govsh.CommandFile
return {
    {
        name = "range",
        group = "Look",
        summary = "Show what each value can be, and where a NaN, an infinity or an overflow can first arise.",
        help = [[
Ranges follow from the weights and from what `input` states; nothing is run. [a, b] is an interval, and {a, b} has
nothing between its ends, as in a mask. A range is never too narrow, but may be far too wide: "cannot arise" is certain,
and "can arise" names the first node at which govsh cannot rule it out.

An input is taken to lie in its range=, or else within the data that it was given or its default. Otherwise it may be
any finite numbers. A size that `input` does not fix may be anything but 0.

In Lua a range has `low` and `high`, which bound the finite elements and are absent if there is none, and those that
hold of `whole`, `ends_only`, `nan`, `minus_infinity` and `plus_infinity`.]],
        example = "input attention_mask range=0,1\nrange op:Softmax",
        args = {
            {
                name = "selection", type = "selection", optional = true,
                help = "By default, every value. Hazards are sought on the way to what is selected.",
            },
        },
        returns = {
            { name = "values", type = "object[]", help = "Each has name, op, dtype and the fields of a range." },
            { name = "nan", type = "object", optional = true, help = PLACE:format "a NaN" },
            { name = "infinity", type = "object", optional = true, help = PLACE:format "an infinity" },
            { name = "overflow", type = "object", optional = true, help = PLACE:format "a float beyond 65504" },
            { name = "unchecked", type = "object[]", help = "name and op of each node that has no range rule." },
            { name = "open", type = "string[]", help = "The inputs on the way to those that have no stated range." },
        },
        run = range,
        show = show_range,
    },
}
