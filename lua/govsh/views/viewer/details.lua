-- What the page's panel says of a node, a value or a model.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local operators = require "govsh.core.ops"
local picture = require "govsh.core.picture"
local quote = require("govsh.base.words").quote
local state = require "govsh.base.state"
local statistics = require "govsh.core.statistics"
local words = require "govsh.views.picture.words"

local details = {}

local MOST_LISTED, LONGEST_TEXT, BINS, FIRST_ELEMENTS = 64, 2000, 40, 8

---@generic T
---@param items T[]
---@param describe fun(item: T, index: integer): table
---@return table[] listed
---@return integer? more How many were left out.
local function listed(items, describe)
    local list = {}
    for index = 1, math.min(#items, MOST_LISTED) do
        list[index] = describe(items[index], index)
    end
    return list, #items > #list and #items - #list or nil
end

---The way to a node: `graph` is the function that it is in, if any.
---@param node Node
---@return {node: integer, op: string, label: string, graph?: integer}
function details.link(node)
    local graph = node.graph
    while graph.parent do graph = graph.parent --[[@as Graph]] end
    return { node = node.id, op = node.op, label = node.label, graph = graph.role == "function" and graph.id or nil }
end

---@param value Value One whose elements inference knows.
---@return string
local function followed_elements(value)
    local text = words.shape(value.elements)
    return value.rank == 0 and text:sub(2, -2) or text
end

---@param value Value|false
---@param with_users? boolean
---@return table
local function describe_value(value, with_users)
    if not value then return { absent = true } end
    local tensor, producer = words.stored(value), value.producer
    local text, written_out = nil, false
    if tensor then text, written_out = words.tensor(tensor, true) end
    local described = {
        value = value.id, name = value.name, type = words.type(value, true), is_stored = tensor and true,
        elements = written_out and text or not tensor and value.elements and followed_elements(value) or nil,
        is_input = value.is_input or nil, is_output = value.is_output or nil,
        producer = producer and not tensor and details.link(producer) or nil,
    }
    if with_users then described.users, described.more_users = listed(value.users, details.link) end
    return described
end

---@param node Node
---@param description? govsh.OperatorDescription
---@return table[]
local function attributes(node, description)
    local list, written = {}, node.attr_specs
    for index, name in ipairs(format.keys(written)) do
        list[index] = { name = name, text = words.attribute(node, name, true):sub(1, LONGEST_TEXT) }
    end
    for _, attribute in ipairs(description and description.attributes or {}) do
        if not written[attribute.name] and attribute.default ~= nil then
            list[#list + 1] = { name = attribute.name, text = words.data(attribute.default, true), is_default = true }
        end
    end
    return list
end

---The step on the way to a version that gave a node its present form.
---@param version Version
---@param node Node
---@return table? origin
local function origin_of(version, node)
    local origin = node.origin
    if not origin then return nil end
    local way = history.way_to(version)
    local low, high = 1, #way
    while low < high do
        local middle = (low + high) // 2
        local earlier = way[middle].model:node(node.id)
        local is_made = earlier and earlier.origin and earlier.origin.application == origin.application
        if is_made then high = middle else low = middle + 1 end
    end
    local rule = require("govsh.rewrite.rulebook").get(origin.rule)
    return { rule = origin.rule, help = rule and rule.help, version = way[low].name }
end

---@param subject Node|Model
---@return {name: string, text: string}[]
local function annotations(subject)
    local metadata = subject.metadata
    local list = listed(format.keys(metadata),
        function(name) return { name = name, text = metadata[name]:sub(1, LONGEST_TEXT) } end)
    list[#list + 1] = subject.doc and { name = "doc", text = subject.doc:sub(1, LONGEST_TEXT) }
    return list
end

---@param version Version
---@param id integer
---@return table
function details.node(version, id)
    local node = version.model:node(id) or errors.raise("%s does not have this node", version.name)
    local description = operators.describe(format.operator(node), node.graph.opsets[node.domain])
    local described = details.link(node) --[[@as table]]
    described.domain = node.domain
    described.kind = node.callee and "control" or picture.operator_kind(node.domain, node.op)
    described.selection = quote(node.label)
    described.help = description and not node.callee and description.summary or nil
    described.since = description and description.since
    described.callee = node.callee and node.callee.id
    described.attributes = attributes(node, description)
    described.origin = origin_of(version, node)
    described.annotations = annotations(node)
    described.inputs, described.more_inputs = listed(node.inputs, function(value, port)
        local input = describe_value(value)
        input.port = picture.input_name(node, port) or tostring(port)
        return input
    end)
    described.captures = listed(node.captures, function(value) return describe_value(value) end)
    described.outputs, described.more_outputs = listed(node.outputs, function(value, port)
        local output = describe_value(value, true)
        local named = description and #description.outputs >= #node.outputs and description.outputs[port]
        output.port = named and named.name or tostring(port)
        return output
    end)
    return described
end

---@param model Model
---@param id integer
---@return table
function details.value(model, id)
    local described = describe_value(model:value(id) or errors.raise "this version does not have this value", true)
    described.selection = quote(described.name)
    return described
end

---@param model Model
---@return table
function details.model(model)
    local counts, opsets = model:op_counts(), model.opsets
    local ops = format.keys(counts)
    table.sort(ops, function(a, b) return counts[a] > counts[b] or counts[a] == counts[b] and a < b end)
    local described = {
        nodes = model.node_count, weights = format.bytes(select(3, require("govsh.core.survey").weights(model)) // 1),
        producer = model.producer_name and model.producer_name .. " " .. (model.producer_version or ""),
        ir_version = model.ir_version, annotations = annotations(model),
        opsets = listed(format.keys(opsets), function(domain) return { domain = domain, version = opsets[domain] } end),
        functions = listed(model.functions, function(callee) return { graph = callee.id, name = callee.name } end),
        operators = listed(ops, function(op)
            return { op = op, count = counts[op], kind = (operators.describe(op) or {}).class }
        end),
    }
    described.inputs, described.more_inputs = listed(model.inputs, function(value) return describe_value(value) end)
    described.outputs, described.more_outputs = listed(model.outputs, function(value) return describe_value(value) end)
    return described
end

---@param value Value
---@param datum Datum
---@return table
local function summary_of(value, datum)
    local text = require "govsh.tensor.text"
    local summary = datum.dtype ~= "string" and statistics.of(datum, BINS) or {} --[[@as table]]
    summary.value = value.id
    summary.type = text.type(datum)
    local is_tensor = type(datum) ~= "table"
    -- What a loop or several calls compute comes as a sequence, though the value is none.
    if not is_tensor and value.type.kind == "tensor" then
        summary.type = ("%s, all %s together,"):format(datum.dtype, format.plural(#datum, "evaluation"))
    end
    summary.first = is_tensor and text.first_elements(datum --[[@as Tensor]], FIRST_ELEMENTS) or nil
    return summary
end

---The elements of values: of a weight as stored, and of any other on the inputs of the last run.
---@param version Version
---@param ids integer[]
---@return table
function details.elements(version, ids)
    local summaries, computed = {}, {}
    for _, id in ipairs(ids) do
        local value = version.model:value(id) or errors.raise("%s does not have this value", version.name)
        local tensor = words.stored(value)
        table.insert(tensor and summaries or computed, tensor and summary_of(value, tensor) or value)
    end
    require("govsh.core.onnx").check_files()
    if #computed == 0 then return { values = summaries } end
    local evaluation, last = require "govsh.tools.evaluation", state.opened.last_run
    local feeds, was_made_up = require("govsh.views.viewer.inputs").of_last_run(version.model)
    local run = evaluation.prepare(computed,
        { version = version, inputs = feeds, widen = last and last.options.widened })
    local results, failure = evaluation.compute(run)
    for index, datum in ipairs(results) do
        summaries[#summaries + 1] = datum and summary_of(run.values[index], datum) or nil
    end
    return {
        values = summaries, failure = failure and failure.message,
        is_made_up = #run.made_up > 0 or was_made_up,
    }
end

return details
