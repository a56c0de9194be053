local format = require "govsh.base.format"
local history = require "govsh.history"

local MOST_PORTS, MOST_METADATA_BYTES = 20, 200

local function select_in(model, what)
    return require("govsh.selection").resolve(model, what)
end

---@param values (Value|false)[]
local function names_of(values)
    local names = {}
    for index, value in ipairs(values) do
        names[index] = value and value.name or ""
    end
    return names
end

local function describe_ports(values)
    local ports = {}
    for index, value in ipairs(values) do
        local type = value.declared or value.type
        ports[index] = {
            name = value.name, type = tostring(type), dtype = type.dtype, shape = type.shape,
            has_default = value.is_input and value.weight ~= nil or nil,
        }
    end
    return ports
end

local function as_object(map)
    return setmetatable(map, { __jsontype = "object" })
end

local function info()
    local model, functions = history.model(), {}
    local tensors, parameters, bytes = require("govsh.core.survey").weights(model)
    for index, graph in ipairs(model.functions) do
        functions[index] = graph.domain .. "." .. graph.name
    end
    return {
        path = history.path(), version = history.version().name, ir_version = model.ir_version,
        producer = (("%s %s"):format(model.producer_name or "", model.producer_version or ""):match "^%s*(.-)%s*$"),
        opset = model.opset, opsets = as_object(model.opsets), nodes = model.node_count,
        weights = tensors, parameters = math.floor(parameters), weight_bytes = math.floor(bytes),
        inputs = describe_ports(model.inputs), outputs = describe_ports(model.outputs),
        operators = as_object(model:op_counts()), functions = functions, metadata = as_object(model.metadata),
    }
end

local function show_ports(out, title, ports)
    local rows, defaults = {}, 0
    for _, port in ipairs(require("govsh.graph.families").fold(ports)) do
        if port.has_default and #ports > MOST_PORTS then
            defaults = defaults + (port.count or 1)
        else
            local notes = { port.count and format.count(port.count) .. " " .. title }
            notes[#notes + 1] = port.has_default and (port.count and "with defaults" or "has a default") or nil
            rows[#rows + 1] = { port.name, out:paint("cyan", port.type), notes[1] and table.concat(notes, " ") }
        end
    end
    out:line(out:paint("bold", title))
    out:table(rows, { indent = 2 })
    if defaults > 0 then out:line("  and %s that have a default", format.count(defaults)) end
end

local function by_count(counts)
    local names = format.keys(counts)
    table.sort(names, function(a, b) return counts[a] > counts[b] or (counts[a] == counts[b] and a < b) end)
    for index, name in ipairs(names) do
        names[index] = name .. "×" .. counts[name]
    end
    return table.concat(names, " ")
end

local function show_info(data, out)
    local opsets = {}
    for index, domain in ipairs(format.keys(data.opsets)) do
        opsets[index] = (domain == "" and "" or domain .. " ") .. data.opsets[domain]
    end
    out:line("%s  %s", out:paint("bold", data.path or "new model"), data.version)
    local parameters = format.plural(data.parameters, "parameter")
    local tensors = format.plural(data.weights, "tensor")
    local rows = {
        { "opset", ("%s (IR %d)"):format(format.list(opsets), data.ir_version) },
        { "producer", data.producer ~= "" and data.producer or "not given" },
        { "nodes", format.count(data.nodes) },
        { "weights", ("%s, %s in %s"):format(format.bytes(data.weight_bytes), parameters, tensors) },
    }
    if #data.functions > 0 then rows[#rows + 1] = { "functions", format.list(data.functions, 6) } end
    for _, key in ipairs(format.keys(data.metadata)) do
        rows[#rows + 1] = { key, require("govsh.core.display").clip(data.metadata[key], MOST_METADATA_BYTES) }
    end
    out:table(rows, { indent = 2 })
    show_ports(out, "inputs", data.inputs)
    show_ports(out, "outputs", data.outputs)
    out:line(out:paint("bold", "operators"))
    out:prose(require("govsh.core.display").escape(by_count(data.operators)), 2)
end

-- A list that a generic `for` can walk as it is. It keeps no position, so loops over it may nest.
local function walkable(nodes)
    local positions
    return setmetatable(nodes, {
        __call = function(_, _, previous)
            if previous == nil then return nodes[1] end
            if not positions or nodes[positions[previous]] ~= previous then
                positions = {}
                for index, node in ipairs(nodes) do
                    positions[node] = index
                end
            end
            return nodes[positions[previous] + 1]
        end,
        __index = function(_, key) return key == "count" and #nodes or nil end,
    })
end

local function types_of(values)
    local types = {}
    for index, value in ipairs(values) do
        types[index] = value and tostring(value.type) or "-"
    end
    return types
end

local function show_nodes(nodes, out)
    local rows = {}
    for index, node in ipairs(nodes) do
        local depth, graph = 0, node.graph
        while graph and graph.role ~= "main" do
            depth, graph = depth + 1, graph.parent
        end
        local types = out:paint("cyan", format.list(types_of(node.outputs), 3))
        rows[index] = { ("  "):rep(depth) .. format.operator(node), node.label, types }
    end
    out:table(rows)
    out:line(out:paint("dim", format.plural(#nodes, "node")))
end

local function nodes_as_json(nodes)
    local list = {}
    for index, node in ipairs(nodes) do
        list[index] = {
            name = node.name, op = node.op, domain = node.domain, graph = node.graph.name,
            inputs = names_of(node.inputs), outputs = names_of(node.outputs), types = types_of(node.outputs),
        }
    end
    return { count = #nodes, nodes = list }
end

local function describe_value(value, elements)
    local users, weight = {}, value.weight
    for index, user in ipairs(value.users) do
        users[index] = user.label
    end
    local role = value.is_input and "input" or value.is_output and "output" or weight and "initializer" or nil
    return {
        name = value.name, type = tostring(value.type), role = role, users = users,
        elements = weight and weight:list(elements),
    }
end

local function show(what, options)
    local model = history.model()
    local chosen = what and select_in(model, what)
    local data = { values = {}, text = "" }
    if not chosen or #chosen.nodes > 0 then
        local part = { nodes = chosen and chosen.nodes, elements = options.elements }
        data.text = require("govsh.core.onnx").text(model, part)
    end
    for _, value in ipairs(chosen and chosen.values or {}) do
        if #chosen.nodes <= 1 or not value.producer then
            table.insert(data.values, describe_value(value, options.elements))
        end
    end
    return data
end

-- What follows the text is written as comments, so that all of it can be pasted back.
local function show_text(data, out)
    if data.text ~= "" then out:text(data.text) end
    for _, value in ipairs(data.values) do
        local users = #value.users > 0 and ", read by " .. format.list(value.users, 6) or ""
        local role = value.role and " " .. value.role or ""
        out:verbatim(out:paint("dim", ("# %s: %s%s%s"):format(value.name, value.type, role, users)))
        local numbers = {}
        for index, element in ipairs(value.elements or {}) do
            numbers[index] = math.type(element) == "float" and ("%.6g"):format(element) or tostring(element)
        end
        if #numbers > 0 then out:verbatim("#   starts with " .. format.list(numbers)) end
    end
    if data.text == "" and #data.values == 0 then out:line "# nothing is selected" end
end

local SELECTION = { name = "selection", type = "selection", optional = true, help = "By default, the whole model." }

---@type govsh.CommandFile
return {
    {
        name = "info",
        group = "Look",
        summary = "Summarize the model: its interface, size and operators.",
        help = "Reads no weight, so it is instant on a model of any size. Nodes in subgraphs and functions count too.",
        example = "info",
        returns = {
            { name = "path", type = "string", help = "The file that was opened." },
            { name = "version", type = "string", help = "The current version." },
            { name = "ir_version", type = "integer", help = "ONNX's IR version." },
            { name = "producer", type = "string", help = "The exporter and its version." },
            { name = "opset", type = "integer", help = "The opset of the default domain." },
            { name = "opsets", type = "object", help = "The opset of each domain." },
            { name = "nodes", type = "integer", help = "The number of nodes." },
            { name = "weights", type = "integer", help = "The number of initializers and Constant tensors." },
            { name = "parameters", type = "integer", help = "Their elements." },
            { name = "weight_bytes", type = "integer", help = "Their size." },
            { name = "inputs", type = "object[]", help = "Each has name, type, dtype, shape and perhaps has_default." },
            { name = "outputs", type = "object[]", help = "Each has name, type, dtype and shape." },
            { name = "operators", type = "object", help = "The number of nodes of each operator." },
            { name = "functions", type = "string[]", help = "The local functions." },
            { name = "metadata", type = "object", help = "The model's metadata." },
        },
        run = info,
        show = show_info,
    },
    {
        name = "nodes",
        group = "Look",
        summary = "List nodes, with the types of their results.",
        help = [[
Lists the selected nodes in an order in which they can run, with those of subgraphs and functions indented. A node
without a name goes by its first output. In Lua the result is a list of nodes, which `for` also walks directly:

    for n in nodes "op:Softmax" do print(n.name, n.outputs[1].shape) end]],
        example = "nodes op:MatMul & *layer.0*",
        args = { SELECTION },
        returns = {
            { name = "count", type = "integer", help = "The number of nodes." },
            { name = "nodes", type = "object[]", help = "Each has name, op, domain, graph, inputs, outputs, types." },
        },
        run = function(what)
            local model = history.model()
            return walkable(what and select_in(model, what).nodes or model.nodes)
        end,
        lua_result = "Node[]|fun(): Node",
        show = show_nodes,
        json = nodes_as_json,
    },
    {
        name = "show",
        group = "Look",
        summary = "Print nodes, or the whole model, in ONNX's text syntax.",
        help = [[
Prints the selected nodes with their attributes and the constants that they read. For one node, an input or an
initializer, it adds the type and the readers. Large tensors are cut short; `save FILE.onnxtxt` writes them whole.]],
        example = "show around(op:Erf & *layer.0*, 1)",
        args = { SELECTION },
        options = {
            { name = "elements", type = "integer", min = 0, default = 16, help = "The most shown of each tensor." },
        },
        returns = {
            { name = "text", type = "string", help = "The nodes or the model." },
            { name = "values", type = "object[]", help = "Each has name, type, users, and perhaps role and elements." },
        },
        run = show,
        show = show_text,
    },
    topics = {
        selections = {
            summary = "Naming a part of the model.",
            page = "shell.md", sections = { "Selections" },
        },
    },
}
