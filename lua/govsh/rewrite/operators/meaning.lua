-- The shape rule and the kernel of a user's operator. A body is built as a small model for each set of input types and
-- attributes, so its shapes come from inference and its results from the interpreter.

local algebra = require "govsh.algebra"
local compile = require "govsh.algebra.compile"
local errors = require "govsh.base.errors"
local eval = require "govsh.core.eval"
local expression = require "govsh.algebra.expression"
local formulas = require "govsh.graph.formulas"
local infer = require "govsh.core.infer"
local json = require "govsh.base.json"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local meaning = {}

local MOST_BODIES = 64

---An ellipsis stands for the axes that no name is left for, which broadcast from the right as in NumPy.
---@param port UserPort
---@param rank integer
---@return string[]
local function dimension_names(port, rank)
    local names = {}
    local written = port.dims or { "..." }
    for _, name in ipairs(written) do
        if name == "..." then
            for back = rank - #written + 1, 1, -1 do names[#names + 1] = "_" .. back end
        else
            names[#names + 1] = name
        end
    end
    return names
end

---@param body fun(attrs: table, ...: Expression): ...
---@param inputs UserPort[]
---@param outputs UserPort[]
---@return Lowering
function meaning.builder(body, inputs, outputs)
    return function(b, attrs, ...)
        local parameters, bound = {}, {}
        for i, port in ipairs(inputs) do
            local value = select(i, ...)
            local shape = value and formulas.known(value.dtype and value.shape, "the shape of " .. port.name)
            if shape then
                parameters[i] = algebra.parameter(port.name, dimension_names(port, #shape), value.dtype, shape)
                bound[parameters[i]] = value
            end
        end
        local results = { body(attrs, table.unpack(parameters, 1, #inputs)) }
        for i, result in ipairs(results) do
            result = expression.of(result)
            local port = outputs[i] or errors.raise "its body returns more results than it has outputs"
            results[i] = compile(b, result, bound, port.dims and result:ordered(dimension_names(port, #result.dims)))
        end
        return table.unpack(results)
    end
end

---Sizes without a name get one inside the body, since its own unnamed sizes must not be taken for them.
local function build_model(build, attrs, types, inputs)
    local b = algebra.new_builder()
    local values = {}
    local unnamed = {}
    for i, input in ipairs(types) do
        local shape = input and lists.copy(input.shape)
        for axis, length in ipairs(shape or {}) do
            if tostring(length):find "?" then
                shape[axis] = ("unnamed_%d_%d"):format(i, axis)
                unnamed[shape[axis]] = length
            end
        end
        values[i] = input and b:input(inputs[i].name, input.dtype, shape) or nil
    end
    local results = { build(b, attrs, table.unpack(values, 1, #inputs)) }
    for _, fault in ipairs(infer.check(b.model)) do
        if not fault.unchecked then errors.raise("in its body, %s", fault.message) end
    end
    return { model = b.model, inputs = values, results = results, unnamed = unnamed }
end

local function output_types(body)
    local types = {}
    for i, result in ipairs(body.results) do
        types[i] = result.type
        for axis, length in ipairs(types[i].shape or {}) do
            types[i].shape[axis] = tostring(length):find "?" and "?" or size.substitute(length, body.unnamed)
        end
    end
    return types
end

---@param types (Type|false)[]
---@return boolean
local function is_known(types)
    for _, input in ipairs(types) do
        if input and not (input.dtype and input.shape) then return false end
    end
    return true
end

---It is asked for only where every size is a number.
local function arithmetic_of(model)
    local totals = require("govsh.core.survey").totals(model, function() return 1 end)
    return totals.uncounted == 0 and totals.arithmetic or nil
end

---@param build Lowering
---@param inputs UserPort[]
---@param outputs UserPort[]
---@return function shape
---@return function kernel
---@return function arithmetic
function meaning.of_body(build, inputs, outputs)
    local bodies, count = {}, 0
    local function body_for(attrs, types)
        local key = json.encode { attrs, types }
        if not bodies[key] then
            if count == MOST_BODIES then bodies, count = {}, 0 end
            bodies[key] = build_model(build, attrs, types, inputs)
            count = count + 1
        end
        if #bodies[key].results < #outputs then errors.raise "its body returns fewer results than it has outputs" end
        return bodies[key]
    end
    local function shape(attrs, types)
        return is_known(types) and output_types(body_for(attrs, types)) or {}
    end
    local function kernel(attrs, types, data)
        local body = body_for(attrs, types)
        local feeds = {}
        local widened = false
        for i, value in pairs(body.inputs) do
            feeds[value] = data[i]
            if data[i].dtype ~= types[i].dtype then widened = true end
        end
        return (eval.values(body.model, feeds, body.results, { widened = widened }))
    end
    return shape, kernel, function(attrs, types) return arithmetic_of(body_for(attrs, types).model) end
end

---@param operator UserOperator
---@param outputs UserPort[]
---@return function shape
---@return function kernel
function meaning.of_kernel(operator, outputs)
    local function shape(attrs, types)
        if operator.shape then return is_known(types) and { operator.shape(attrs, table.unpack(types)) } or {} end
        return lists.repeated(#outputs, types[1])
    end
    return shape, function(attrs, types, data)
        local results = { operator.kernel(attrs, table.unpack(data)) }
        for i, expected in ipairs(shape(attrs, types)) do
            if kind_of(results[i]) ~= "tensor" then errors.raise("its kernel returns no tensor for output %d", i) end
            if infer.contradict({ kind = "tensor", shape = results[i].shape }, expected) then
                errors.raise("its kernel returns %s, but its shape rule says %s",
                    require("govsh.tensor.text").type(results[i]), expected)
            end
        end
        return results
    end
end

---What a kernel does cannot be seen. So its arithmetic is unknown, unless it says, or its class does.
---@param operator UserOperator
---@return function? arithmetic Absent where the usual count by class is right.
function meaning.declared_arithmetic(operator)
    if operator.arithmetic then
        return function(attrs, types) return operator.arithmetic(attrs, table.unpack(types)) end
    end
    local is_counted = operator.class == "elementwise" or operator.class == "layout" or operator.class == "shape"
    return not is_counted and function() return nil end or nil
end

return meaning
