-- Runs a graph over scalars. A run of the interpreter supplies shapes, types, and whatever no symbol has a part in.

local array = require "govsh.tools.prove.array"
local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local kind_of = require("govsh.core.model").kind
local ops = require "govsh.core.ops"
local scalar = require "govsh.tools.prove.scalar"
local system = require "govsh.base.system"
local tensor = require "govsh.core.tensor"
local undecided = require "govsh.tools.prove.undecided"

local execute = {}

---Gets an array for each input, or false for an absent one, and returns one for each output that it knows.
---@alias Meaning fun(call: Call, ...: Array): Array?, ...

---@class Call
---@field attrs table<string, any> With their defaults.
---@field opset integer
---@field shape integer[] Of the first output.
---@field traits DTypeTraits Of the first output.
---@field input_dtype string Of the first input.
local Call = {}
Call.__index = Call

local MOST_ELEMENTS = 4096

---@type table<string, Meaning>
local meanings = {}
for _, module in ipairs(system.modules "govsh.tools.prove.meanings") do
    for op, meaning in pairs(require(module)) do meanings[op] = meaning end
end

---@param x Array
---@return Array x As the output's type holds it.
function Call:wrapped(x)
    if self.traits.kind == "float" then return x end
    return array.map(function(item) return scalar.wrap(item, self.traits) end, x)
end

---The first output of another operator, at its newest opset.
---@param op string
---@param attrs table<string, any>
---@param ... Array
---@return Array
function Call:as(op, attrs, ...)
    local described = meanings[op] and ops.describe(op) or undecided.raise("the prover does not know %s", op)
    local defaults = {}
    for _, attribute in ipairs(described.attributes) do defaults[attribute.name] = attribute.default end
    local all = setmetatable({}, { __index = function(_, name) return attrs[name] or defaults[name] end })
    return (assert(meanings[op](setmetatable({ attrs = all, opset = described.since }, { __index = self }), ...)))
end

---@param number number
---@return number rounded To a float.
function Call.float(number) return tensor.new(number, "float"):item() end

---@return table<string, Rule> rules Those that write out the bodies of the user's operators.
local function definitions()
    local rules = {}
    for _, rule in ipairs(require("govsh.rewrite.rulebook").all()) do
        if rule.defines then rules[rule.defines] = rule end
    end
    return rules
end

---@param model Model
---@return Model expanded With each of the user's operators replaced by its body.
function execute.expanded(model)
    local is_standard, rules = true, {}
    for op in pairs(model:op_counts()) do is_standard = is_standard and not op:find "%." end
    for _, rule in pairs(is_standard and {} or definitions()) do rules[#rules + 1] = rule end
    if #rules == 0 then return model end
    local draft = model:fork()
    require("govsh.rewrite.driver").run(draft, rules)
    return draft:snapshot()
end

---@param op string
---@return boolean
function execute.knows(op)
    local described = ops.describe(op)
    if described and described.domain ~= "" and not meanings[op] then return definitions()[op] ~= nil end
    return meanings[op] ~= nil or described ~= nil and (described.moves_elements or described.class == "shape")
        or op == "ScatterND" or op == "ScatterElements"
end

local function moved(node, op, opset, inputs)
    local form, operands = forms.at(op, opset) --[[@as Form]], {}
    if (node.attrs.reduction or "none") ~= "none" or op == "Pad" and (node.attrs.value or 0) ~= 0 then
        undecided.raise("the prover does not know this form of %s", op)
    end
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
    if described.name == "Shape" or described.name == "Size" then return true end
    local is_copy = described.moves_elements or described.class == "shape"
    for _, input in ipairs(inputs) do
        if input and not (input.known and (is_copy or tensor.dtype(input.dtype).kind ~= "float")) then return false end
    end
    return not described.random and (is_copy or described.name == "Cast" or traits_of(result).kind ~= "float")
end

local function run_node(node, arrays, data)
    local op, opset, inputs, results = format.operator(node), node.graph.opsets[node.domain], {}, {}
    local described, first = forms.at(op, opset), data[node.outputs[1]]
    if not described or node.subgraphs[1] or not first then
        return undecided.raise("the prover does not know %s", op)
    end
    for port, input in ipairs(node.inputs) do inputs[port] = input and arrays[input] end
    if is_exact(described, inputs, first) then
        for port, output in ipairs(node.outputs) do
            results[port] = output and traits_of(data[output]) and array.of(data[output])
        end
        return results
    end
    if not (meanings[op] or described.domain == "" and execute.knows(op)) then
        undecided.raise("the prover does not know %s", op)
    end
    if described.class == "shape" then undecided.raise("what %s makes depends on the inputs", op) end
    if not meanings[op] then return { moved(node, op, opset, inputs) } end
    local call = { attrs = node.attrs, opset = opset, shape = first.shape, traits = traits_of(first) }
    call.input_dtype = inputs[1].dtype
    return { meanings[op](setmetatable(call, Call), table.unpack(inputs)) }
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
        local results = run_node(node, arrays, data)
        for port, output in ipairs(node.outputs) do
            if output and traits_of(data[output]) and is_shaped(results[port], data[output]) then
                arrays[output], results[port].dtype = results[port], data[output].dtype
            end
        end
    end
    local outputs = {}
    for index, output in ipairs(model.outputs) do outputs[index] = arrays[output] end
    return outputs
end

execute.traits_of = traits_of

return execute
