-- Edits of single nodes and weights. They may change results, which the check of the step then measures.

local cleanup = require "govsh.core.cleanup"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local operators = require "govsh.core.ops"
local selection = require "govsh.selection"
local suggest = require "govsh.base.suggest"
local surgery = require "govsh.tools.surgery"
local tensors = require "govsh.core.tensor"

local nodes = {}

local NO_ATTRIBUTES = { force = true, rtol = true, atol = true, drop = true }

---The type of each attribute that the node may have; nil where its operator is unknown.
---@param node Node
---@return table<string, string>?
local function attribute_types(node)
    local types = {}
    for name, parameter in pairs(node.callee and node.callee.parameters or {}) do types[name] = parameter.kind end
    if node.callee then return types end
    local name = format.operator(node)
    local schema = operators.schema(name, node.graph.opsets[node.domain])
    for _, attribute in ipairs(schema and schema.attributes or {}) do types[attribute.name] = attribute.type end
    return schema and types
end

---A word as ONNX's text syntax reads it; but a string needs no quotes and a list no brackets, and an element type
---stands for its number.
---@param name string
---@param word string
---@param kind? string
---@return AttrValue
local function read_attribute(name, word, kind)
    if kind == "string" or not kind and word:find "^%a[%w_]*$" then return word:match '^"(.*)"$' or word end
    if kind == "tensor" and not word:find "{" then return require("govsh.tensor.files").read(word) end
    if kind == "int" and tensors.dtype(word) then return tensors.dtype(word).number end
    if kind == "int" and (word == "true" or word == "false") then return word == "true" and 1 or 0 end
    local is_list = (kind or ""):find "s$"
    local text = is_list and not word:find "^%s*%[" and "[" .. word .. "]" or word
    if kind == "strings" and not text:find '"' then text = text:gsub("[^%[%],%s]+", '"%0"') end
    local source = ("g () => () { y = Op<%s = %s>() }"):format(kind and "a: " .. kind or "a", text)
    local ok, model = pcall(require("govsh.core.onnx").parse, source)
    if ok and model.node_count == 1 and #model.graphs == 1 then return model.nodes[1].attr_specs.a end
    return errors.raise("attr: %s is '%s', but must be %s", name, word,
        kind and "of the type " .. kind or 'a number, a "string", a [list] or a tensor such as float[2] {1, 2}')
end

---@param draft Model
---@param node Node
---@param options table
local function edit_attributes(draft, node, options)
    local types = attribute_types(node)
    local function require_known(name)
        if not types or types[name] or node.attr_specs[name] or name:find "^__" then return end
        local known = next(types) and "; it has " .. format.list(format.keys(types)) or ""
        errors.raise("%s has no attribute '%s'%s", tostring(node), name, suggest.hint(name, types, known))
    end
    for _, name in ipairs(options.drop or {}) do
        require_known(name)
        draft:set_attr(node, name, nil)
    end
    for _, name in ipairs(format.keys(options)) do
        local given = options[name]
        if not NO_ATTRIBUTES[name] then
            require_known(name)
            local kind = (node.attr_specs[name] or {}).kind or types and types[name]
            local declared = kind ~= "undefined" and kind or nil
            draft:set_attr(node, name, type(given) == "string" and read_attribute(name, given, declared) or given)
        end
    end
end

---@param what any A selection.
---@param options table
---@return StepReport
function nodes.attr(what, options)
    local any = options.drop
    for name in pairs(options) do any = any or not NO_ATTRIBUTES[name] end
    if not any then errors.raise "attr needs NAME=VALUE or drop=NAME; `show` prints a node's attributes" end
    return surgery.step(options, nil, function(draft)
        local selected = surgery.nodes(draft, what)
        for _, node in ipairs(selected) do edit_attributes(draft, node, options) end
        surgery.mend_types(draft)
        return { count = #selected }
    end)
end

---NumPy makes doubles unless it is told otherwise, so floats take the weight's own type.
---@param value Value
---@param given any
---@return Tensor
local function new_weight(value, given)
    local tensor = require("govsh.compare.data").datum(value, given)
    if type(tensor) ~= "userdata" then errors.raise "a weight must be a tensor" end
    ---@cast tensor Tensor
    if tensor.dtype == value.dtype then return tensor end
    local cast = tensor.dtype ~= "string" and value.dtype ~= "string" and tensor:cast(value.dtype)
    local are_floats = tensors.dtype(tensor.dtype).kind == "float" and tensors.dtype(value.dtype).kind == "float"
    if cast and (are_floats or cast:cast(tensor.dtype):identical(tensor)) then return cast end
    return errors.raise('"%s" holds %s, and these %s elements do not fit', value.name, value.dtype, tensor.dtype)
end

---@param name string|Value
---@param given any
---@param options table
---@return StepReport
function nodes.weight(name, given, options)
    return surgery.step(options, nil, function(draft)
        local value = surgery.value(draft, name)
        if not value.is_constant and not value.weight then
            errors.raise('"%s" is no weight, but %s', value.name,
                value.producer and "an output of " .. tostring(value.producer) or "an input; try `freeze`")
        end
        local tensor = new_weight(value, given)
        if value.producer then
            draft:change_node(value.producer, { attrs = { value = tensor } })
        else
            draft:set_weight(value, tensor)
        end
        surgery.mend_types(draft)
        return { name = value.name, type = tostring(value.type) }
    end)
end

---What a node's readers get once it is gone: its first input that is no constant.
---@param node Node
---@return Value?
local function bypass(node)
    for _, input in ipairs(node.inputs) do
        if input and not input.is_constant then return input end
    end
    return node.inputs[1] or nil
end

---@param draft Model
---@param node Node
local function remove_node(draft, node)
    local source, first = bypass(node), node.outputs[1]
    for port, output in ipairs(node.outputs) do
        if output and output.use_count > 0 and (port > 1 or not source) then
            local reader = output.uses[1].node
            errors.raise('cannot remove %s: nothing could stand for "%s", which %s; `reconnect` that first',
                tostring(node), output.name, reader and tostring(reader) .. " reads" or "is an output")
        end
    end
    if first and source and first.use_count > 0 then
        draft:because("remove", { node })
        draft:replace(first, source)
    else
        draft:remove_node(node)
    end
end

---@param what any A selection.
---@param options table
---@return StepReport
function nodes.remove(what, options)
    return surgery.step(options, nil, function(draft)
        local selected = surgery.nodes(draft, what)
        for i = #selected, 1, -1 do
            if selected[i].exists then remove_node(draft, selected[i]) end
        end
        surgery.mend_types(draft)
        return { count = #selected }
    end)
end

---The uses to move. Without a choice of nodes, these are all but those that the new value is made from.
---@param old Value
---@param new Value
---@param options {at?: any, port?: integer}
---@return Use[]
local function uses_to_move(old, new, options)
    local model, uses = old.model, {}
    local subset = require("govsh.core.subset").new(model)
    subset:add(new)
    local upstream = surgery.set_of((subset:walk("up"):members(model)))
    local chosen = options.at and surgery.set_of(selection.resolve(model, options.at).nodes)
    for _, use in ipairs(old.uses) do
        local fits = not options.port or use.node and use.port == options.port + 1
        fits = fits and (not chosen or chosen[use.node])
        if fits and chosen and upstream[use.node] then
            errors.raise('%s cannot read "%s", which is made from it', tostring(use.node), new.name)
        end
        if fits and not upstream[use.node] then uses[#uses + 1] = use end
    end
    return uses
end

---@param from string|Value
---@param to string|Value
---@param options {at?: any, port?: integer}
---@return StepReport
function nodes.reconnect(from, to, options)
    return surgery.step(options, nil, function(draft)
        local old, new = surgery.value(draft, from), surgery.value(draft, to)
        local uses, moved = uses_to_move(old, new, options), 0
        if #uses == old.use_count and #uses > 0 then
            draft:because "reconnect"
            draft:replace(old, new)
            moved = #uses
        end
        for _, use in ipairs(moved == 0 and uses or {}) do
            if use.node then
                draft:set_input(use.node, use.port, new)
                moved = moved + 1
            end
        end
        if moved == 0 then errors.raise('no node there reads "%s"', old.name) end
        surgery.mend_types(draft)
        return { count = moved }
    end)
end

---@param what? any A selection.
---@param options table
---@return StepReport
function nodes.inline(what, options)
    return surgery.step(options, nil, function(draft)
        local count = cleanup.inline(draft, what and surgery.nodes(draft, what))
        if count > 0 then cleanup.remove_dead(draft) end
        return { count = count }
    end)
end

---@param what any A selection.
---@param options {name: string, domain: string}
---@return StepReport
function nodes.outline(what, options)
    return surgery.step(options, nil, function(draft)
        local selected = surgery.nodes(draft, what)
        local naming = { name = options.name, domain = options.domain }
        local call = require("govsh.graph.outline").nodes(draft, selected, naming)
            or errors.raise "those nodes are the whole of a function already"
        return { count = #selected, name = call.domain .. "." .. call.op }
    end)
end

return nodes
