-- Applies each optimizer rule to its instances, breaks what it wrote in several ways, and checks each result as a step.
-- Those that are proved are written into the folder arg[1], with inputs. Prints a line of JSON for each rule.
-- arg[2] is the seed, and arg[3] the number of ways.

local encode = require "govsh.base.json".encode
local files = require "govsh.tensor.files"
local gov = require "govsh"
local onnx = require "govsh.core.onnx"
local rulebook = require "govsh.rewrite.rulebook"
local tensor = require "govsh.core.tensor"
local test = require "govsh.tools.test"

local folder, ways, count = arg[1], tonumber(arg[3]), 0
math.randomseed(math.tointeger(tonumber(arg[2])))

local LOOKALIKES = {
    Add = "Sub", Sub = "Add", Mul = "Div", Div = "Mul", And = "Or", Or = "And", Min = "Max", Max = "Min",
    GreaterOrEqual = "Greater", LessOrEqual = "Less", Relu = "Abs", Gelu = "Relu", Softmax = "LogSoftmax",
    Not = "Identity", Neg = "Identity", Transpose = "Identity", ReduceMean = "ReduceSum", ReduceSum = "ReduceMean",
}

local function pick(list)
    return list[1] and list[math.random(#list)]
end

local function nudged(item)
    if type(item) == "boolean" then return not item end
    if math.type(item) == "integer" then return item + pick { -1, 1 } end
    return math.type(item) and (item == 0 and 0.01 or item * pick { 1.002, -1, 2 }) or item
end

local function nudge_one(items)
    local a, b = math.random(#items), math.random(#items)
    if items[a] ~= items[b] and math.random(2) == 1 then
        items[a], items[b] = items[b], items[a]
    else
        items[a] = nudged(items[a])
    end
    return items
end

local BREAKS = {
    function(draft, node)
        local a, b = math.random(#node.inputs), math.random(#node.inputs)
        local first, second = node.inputs[a], node.inputs[b]
        draft:set_input(node, a, second)
        draft:set_input(node, b, first)
    end,
    function(draft, node) draft:change_node(node, { op = assert(LOOKALIKES[node.op]), attrs = {} }) end,
    function(draft, node)
        local name = pick(require("govsh.base.format").keys(node.attrs))
        local value = node.attrs[name]
        draft:set_attr(node, name, type(value) == "table" and nudge_one(value) or nudged(value))
    end,
    function(draft, node)
        local port = math.random(#node.inputs)
        local old = node.inputs[port].const
        local new = tensor.new(nudge_one(old:list()), old.dtype, old.shape)
        draft:set_input(node, port, draft:add_constant(new, "wrong"))
    end,
    function(draft, node) draft:set_input(node, math.random(#node.inputs), pick(draft.inputs)) end,
    function(draft, node) draft:change_node(node, { inputs = { table.unpack(node.inputs, 1, #node.inputs - 1) } }) end,
    function(draft, node)
        local value = node.outputs[1]
        draft:because "broken"
        draft:replace(value, draft:add_node { op = "Neg", inputs = { value }, outputs = 1 }.outputs[1])
    end,
    function(draft, node)
        draft:because "broken"
        draft:replace(node.outputs[1], pick(node.inputs))
    end,
}

-- A rule that only removes a node leaves none of its own, so then any is broken.
local function broken(before, after)
    local draft, nodes = after:fork(), {}
    for _, node in ipairs(draft.nodes) do
        if node.origin and node.op ~= "Constant" then table.insert(nodes, node) end
    end
    if not pcall(pick(BREAKS), draft, pick(nodes[1] and nodes or draft.nodes)) then return nil end
    local is_valid = #require("govsh.core.infer").check(draft, before) == 0
    return is_valid and not draft:change_counts(after).empty and draft:snapshot() or nil
end

local function write_case(sample, model)
    count = count + 1
    local stem = ("%s/%d"):format(folder, count)
    onnx.save(sample.model, stem .. ".a.onnx")
    onnx.save(model, stem .. ".b.onnx")
    for number, run in ipairs(sample:expected()) do
        local entries, is_empty = {}, false
        for name, datum in pairs(run.feeds) do
            table.insert(entries, { name = name, datum = datum })
            is_empty = is_empty or datum.count == 0
        end
        if entries[1] and not is_empty then files.write_inputs(("%s.%d.npz"):format(stem, number), entries) end
    end
    return stem
end

for _, rule in ipairs(rulebook.all()) do
    local row = { rule = rule.name, broken = 0, sound = 0, sound_proved = 0, proved = {} }
    local function observe(sample, after)
        if not after or next(sample.opaque) then return end
        row.sound = row.sound + 1
        row.sound_proved = row.sound_proved + (gov.check_step(sample.model, after).proved and 1 or 0)
        local made = 0
        for _ = 1, 8 * ways do
            local model = made < ways and broken(sample.model, after)
            made = made + (model and 1 or 0)
            if model and gov.check_step(sample.model, model).proved then
                table.insert(row.proved, write_case(sample, model))
            end
        end
        row.broken = row.broken + made
    end
    if rule.from and rule.stage then
        test.rule(rule, { every = 0, observe = observe })
        print(encode(row))
    end
end
