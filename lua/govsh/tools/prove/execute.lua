-- Runs a graph over scalars. A run of the interpreter supplies shapes, types, and whatever no symbol has a part in.

local array = require "govsh.tools.prove.array"
local entries = require "govsh.ops"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local kind_of = require("govsh.core.model").kind
local ops = require "govsh.core.ops"
local Prover = require "govsh.tools.prove.prover"
local tensor = require "govsh.core.tensor"
local undecided = require "govsh.tools.prove.undecided"

local execute = {}

local MOST_ELEMENTS = 4096

---@return table<string, Rule> rules By operator. Outside the default domain they stand for its meaning.
local function definitions()
    local rules = {}
    for _, rule in ipairs(require("govsh.rewrite.rulebook").all()) do
        local op = rule.defines or rule.builtin and rule.lowers
        if op then rules[op] = rule end
    end
    return rules
end

---@param model Model
---@param except? string An operator that stays, since its own lowering is in question.
---@return Model expanded With each operator that a rule defines replaced by what that builds.
function execute.expanded(model, except)
    local draft = model:fork()
    repeat
        local rules = {}
        for _, op in ipairs(format.keys(draft:op_counts())) do
            rules[#rules + 1] = op:find "%." and op ~= except and definitions()[op] or nil
        end
        local count = rules[1] and require("govsh.rewrite.driver").run(draft, rules).count or 0
    until count == 0
    return draft:change_counts(model).empty and model or draft:snapshot()
end

---@param op string
---@return boolean
function execute.knows(op)
    local described = ops.describe(op)
    if not described then return false end
    if entries.of(op).meaning or entries.of(op).sequence_meaning then return true end
    if described.domain ~= "" then return definitions()[op] ~= nil end
    return described.moves_elements or described.class == "shape"
end

local function moved(node, op, opset, inputs)
    local form, operands = forms.at(op, opset) --[[@as Form]], {}
    for port, input in ipairs(inputs) do
        local is_data = form.inputs[math.min(port, #form.inputs)].type == form.outputs[1].type
        operands[port] = input and (is_data and input or array.known(input))
    end
    return array.move(op, operands, { attrs = node.attr_specs, opset = opset, outputs = #node.outputs })
end

---Gives up on what the prover cannot hold.
---@param datum any
---@return DTypeTraits
local function traits_of(datum)
    local traits = kind_of(datum) == "tensor" and tensor.dtype(datum.dtype)
    if not traits or traits.kind == "string" or traits.kind == "complex" then
        undecided.raise "the prover knows only tensors of real numbers, integers and booleans"
    end
    if datum.count > MOST_ELEMENTS then
        undecided.raise("a tensor is too large, with more than %d elements", MOST_ELEMENTS)
    end
    return traits --[[@as DTypeTraits]]
end

---Floats that are computed have been rounded, so the interpreter's are taken only where they are mere copies.
local function is_exact(described, inputs, result)
    if described.traits.shape_only and not described.random then return true end
    local is_copy = described.moves_elements or described.class == "shape"
    for _, input in ipairs(inputs) do
        if input and not (input.known and (is_copy or tensor.dtype(input.dtype).kind ~= "float")) then return false end
    end
    return not described.random and (is_copy or described.traits.casts or traits_of(result).kind ~= "float")
end

---@return any[] operands The inputs, and the attributes that the newest opset takes as inputs.
local function with_attributes(node, inputs)
    local operands = forms.operands(node)
    for port, operand in ipairs(operands) do
        operands[port] = inputs[port] or operand and array.of(tensor.new(operand))
    end
    return operands
end

local function is_sequence(datum) return type(datum) == "table" and datum.kind == "sequence" end

---A sequence is a list of arrays.
local function run_on_sequences(node, op, inputs, first)
    local meaning = entries.of(op).sequence_meaning or undecided.raise("the prover does not know %s", op)
    return { meaning(setmetatable({ attrs = node.attrs, result = first }, Prover), table.unpack(inputs)) }
end

local function run_node(node, arrays, data)
    local op = format.operator(node)
    local opset = node.graph.opsets[node.domain]
    local inputs = {}
    local results = {}
    local described, first = forms.at(op, opset), data[node.outputs[1]]
    if not described or node.subgraphs[1] or not first then
        return undecided.raise("the prover does not know %s", op)
    end
    for port, input in ipairs(node.inputs) do inputs[port] = input and arrays[input] end
    if is_sequence(first) or is_sequence(data[node.inputs[1]]) then return run_on_sequences(node, op, inputs, first) end
    if is_exact(described, inputs, first) then
        for port, output in ipairs(node.outputs) do
            results[port] = output and traits_of(data[output]) and array.of(data[output])
        end
        return results
    end
    local meaning = entries.of(op).meaning
    if not (meaning or described.domain == "" and execute.knows(op)) then
        undecided.raise("the prover does not know %s", op)
    end
    if described.class == "shape" then undecided.raise("what %s makes depends on the inputs", op) end
    if not meaning then return { moved(node, op, opset, inputs) } end
    local prover = setmetatable({
        attrs = node.attrs, opset = opset, shape = first.shape, traits = traits_of(first),
        input_dtype = inputs[1].dtype, moved = function() return moved(node, op, opset, inputs) end,
    }, Prover)
    return { meaning(prover, table.unpack(with_attributes(node, inputs))) }
end

local function is_shaped(x, datum) return x and table.concat(x.shape, " ") == table.concat(datum.shape, " ") end

---@param model Model
---@param data table<Value, Datum> Every value, from the interpreter.
---@param symbols table<string, Array> For the inputs and some constants, by name.
---@return Array[] outputs
function execute.run(model, data, symbols)
    local arrays = setmetatable({}, { __index = function(known, value)
        if value.producer then
            undecided.raise("the prover does not know output %d of %s", value.port, value.producer.op)
        end
        traits_of(data[value])
        known[value] = symbols[value.name] or array.of(data[value] --[[@as Tensor]])
        known[value].dtype = data[value].dtype
        return known[value]
    end })
    for _, node in ipairs(model.graph.nodes) do
        local results = assert(run_node(node, arrays, data))
        for port, output in ipairs(node.outputs) do
            if output and is_sequence(data[output]) then
                arrays[output] = results[port]
            elseif output and traits_of(data[output]) and is_shaped(results[port], data[output]) then
                arrays[output] = results[port]
                results[port].dtype = data[output].dtype
            end
        end
    end
    local outputs = {}
    for index, output in ipairs(model.outputs) do outputs[index] = traits_of(data[output]) and arrays[output] end
    return outputs
end

execute.traits_of = traits_of

return execute
