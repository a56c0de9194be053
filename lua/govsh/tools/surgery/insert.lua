-- Adding nodes that are written in ONNX's text syntax, as `show` prints them.

local errors = require "govsh.base.errors"
local onnx = require "govsh.core.onnx"
local operators = require "govsh.core.ops"
local selection = require "govsh.selection"
local suggest = require "govsh.base.suggest"
local surgery = require "govsh.tools.surgery"
local tensors = require "govsh.core.tensor"

local insert = {}

---@param name string
local function quoted(name)
    return '"' .. name:gsub('["\\\r]', "\\%0") .. '"'
end

---Parses the text as the body of a graph with these inputs.
---@param text string Perhaps constants in angle brackets, then nodes.
---@param inputs string[]
---@return Model
local function parse(text, inputs)
    local head, body = text:gsub("=%s*{%.%.%.}", ""):match "^(%s*%b<>)(.*)$"
    local source = ("g (%s) => ()\n%s{%s\n}"):format(table.concat(inputs, ", "), head or "", body or text)
    local ok, result = pcall(onnx.parse, source)
    if ok then return result end
    local line, problem = tostring(result):match "^line (%d+), column %d+: (.*)$"
    local place = line and text:find "\n" and ("line %d: "):format(line - 1) or ""
    return errors.raise("insert: %s%s", place, problem or result)
end

---@param piece Model
local function refuse_cycle(piece)
    local is_earlier = {}
    for _, node in ipairs(piece.graph.nodes) do
        for _, value in ipairs(surgery.reads(node)) do
            if value.producer and not is_earlier[value.producer] then
                errors.raise('insert: "%s" is computed from itself', value.name)
            end
        end
        is_earlier[node] = true
    end
end

---A name that the text reads before it assigns it is the model's, so the text is parsed again with those as inputs.
---@param model Model
---@param text string
---@return Model piece
local function read_piece(model, text)
    local names = {}
    for _, node in ipairs(parse(text, {}).graph.nodes) do
        for _, value in ipairs(surgery.reads(node)) do
            names[value.name] = not value.weight and model:value(value.name) or nil
            if not (names[value.name] or value.weight or value.producer) then selection.missing(model, value.name) end
        end
    end
    local inputs = require("govsh.base.format").keys(names)
    for i, name in ipairs(inputs) do inputs[i] = quoted(name) end
    local piece = parse(text, inputs)
    refuse_cycle(piece)
    return piece.node_count > 0 and piece or errors.raise "insert: the text has no node"
end

---@param graph Graph
---@return integer
local function depth_of(graph)
    return graph.role == "main" and 0 or graph.parent and depth_of(graph.parent) + 1 or 1
end

---The innermost of the graphs that the piece reads from or assigns to.
---@param draft Model
---@param piece Model
---@return Graph
local function home_of(draft, piece)
    local home = draft.graph
    for _, node in ipairs(piece.graph.nodes) do
        for _, values in ipairs { node.inputs, node.outputs } do
            for _, value in ipairs(values) do
                local namesake = value and draft:value(value.name)
                if namesake and depth_of(namesake.graph) > depth_of(home) then home = namesake.graph end
            end
        end
    end
    return home
end

---A constant under the name of one of the model's is that one, perhaps with new elements.
---@param draft Model
---@param piece Model
---@param home Graph
---@return table<Value, Value>
local function bind_names(draft, piece, home)
    local values = {}
    for _, input in ipairs(piece.inputs) do values[input] = draft:value(input.name) end
    for _, constant in ipairs(piece.graph.initializers) do
        local namesake, tensor = draft:value(constant.name), assert(constant.weight)
        local is_weight = namesake and namesake.weight
        values[constant] = is_weight and namesake or draft:add_constant(tensor, constant.name, home)
        if is_weight and not tensor:identical(is_weight) then draft:set_weight(values[constant], tensor) end
    end
    return values
end

---@param draft Model
---@param node Node
local function require_operator(draft, node)
    if node.callee then return end
    if node.domain ~= "" then return draft:set_opset(node.domain, node.graph.opsets[node.domain] or 1, node.graph) end
    local schema, why_not = operators.schema(node.op, node.graph.opsets[""])
    if schema then return end
    local hint = operators.describe(node.op) and "" or suggest.hint(node.op, operators.names())
    errors.raise("insert: %s%s", why_not, hint)
end

---The parser cannot know that `alpha=1` is a float, so plain values are given again for the operator to type.
---@param draft Model
---@param node Node
local function retype_attributes(draft, node)
    for name, spec in pairs(node.attr_specs) do
        if spec.kind == "int" or spec.kind == "ints" then draft:set_attr(node, name, spec.value) end
    end
end

---@param draft Model
---@param text string
---@return integer count
local function insert_text(draft, text)
    local piece = read_piece(draft, text)
    local home = home_of(draft, piece)
    local olds = {}
    local news = {}
    local place = {}
    local earlier, nodes = draft:snapshot(), piece.graph.nodes
    draft:because "insert"
    local copies = draft:copy_nodes(nodes, { graph = home, values = bind_names(draft, piece, home) })
    local labelled = {}
    for _, node in ipairs(nodes) do
        for _, output in ipairs(node.outputs) do
            local old = output and earlier:value(output.name)
            if output then labelled[copies[output].producer] = node.name end
            if old then
                place[old] = place[old] or #olds + 1
                olds[place[old]] = old
                news[place[old]] = copies[output]
            end
        end
    end
    for node in pairs(labelled) do
        require_operator(draft, node)
        retype_attributes(draft, node)
    end
    draft:replace(olds, news)
    for node, name in pairs(labelled) do
        if node.exists and name ~= "" and not draft:node(name) then draft:change_node(node, { name = name }) end
    end
    return #nodes
end

---The inputs of `Clip(_, 0, 6)`, put after `value`.
---@param draft Model
---@param list string
---@param value Value
---@return (Value|false)[]
local function call_inputs(draft, list, value)
    local inputs = {}
    for item in (list .. ","):gmatch "%s*([^,]-)%s*," do
        local name = item:match '^"(.*)"$' or item
        local number = tonumber(item)
        inputs[#inputs + 1] = item == "_" and value
            or number and draft:add_constant(tensors.new(number, value.dtype), "constant", value.graph)
            or name ~= "" and surgery.value(draft, name)
    end
    return inputs
end

---@param draft Model
---@param text string Such as `Relu`, `LeakyRelu<alpha=0.1>` or `Clip(_, 0, 6)`.
---@param values Value[]
---@return integer count
local function insert_after(draft, text, values)
    local call, list = text:match "^(.-)%s*(%b())%s*$"
    local model = parse(("y = %s()"):format(call or text), {}).nodes[1]
    if not model or model.op == "" then errors.raise "insert: name an operator, such as Relu" end
    for _, value in ipairs(values) do
        draft:because "insert"
        local node = draft:add_node {
            op = model.op, domain = model.domain, attrs = model.attr_specs, graph = value.graph,
            inputs = call_inputs(draft, list and list:sub(2, -2) or "_", value),
            outputs = { value.name .. (value.is_input and "_after_" or "_before_") .. model.op },
        }
        require_operator(draft, node)
        retype_attributes(draft, node)
        draft:replace(value, node.outputs[1])
    end
    return #values
end

---@param text string
---@param options {after?: any}
---@return StepReport
function insert.run(text, options)
    if not options.after and not text:gsub("%b<>", ""):find "=" then
        errors.raise("insert: say where with after=VALUE, or name the result, as in 'y = Relu(x)'")
    end
    return surgery.step(options, nil, function(draft)
        local count = options.after and insert_after(draft, text, surgery.values(draft, { options.after }))
            or insert_text(draft, text)
        surgery.mend_types(draft)
        return { count = count }
    end)
end

return insert
