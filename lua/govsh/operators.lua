-- Operators that a user defines. A body is built as a small model for each set of input types and attributes, so its
-- shapes come from inference and its results from the interpreter.

local algebra = require "govsh.algebra"
local compile = require "govsh.algebra.compile"
local core = require "govsh.core.operators"
local errors = require "govsh.errors"
local eval = require "govsh.core.eval"
local formulas = require "govsh.rules.support.formulas"
local json = require "govsh.json"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.lists"
local lowering = require "govsh.rules.support.lowering"
local size = require "govsh.core.size"
local suggest = require "govsh.suggest"

local operators = {}

---@class UserOperator
---@field domain string
---@field name string
---@field help? string
---@field class? string For regions and pictures, such as "elementwise".
---@field inputs string[] Each a name, with `?` if optional, and for `body` its dimensions: "x[..., width]".
---@field outputs? string[] The same; by default one, with the dimensions in the order of the body's result.
---@field attributes? table<string, any> A default; or `{ type = "int" }` for one that is required.
---@field body? fun(attrs: table, ...: Expression): ...
---@field build? fun(b: Builder, attrs: table, ...: Value): ...
---@field kernel? fun(attrs: table, ...: Tensor): ...
---@field shape? fun(attrs: table, ...: Type): ... For a kernel; by default each output is like the first input.

local FIELDS = "domain name help class inputs outputs attributes body build kernel shape"
local MOST_BODIES = 64

---@return {name: string, optional: boolean, dims?: string[]}
local function read_port(text)
    local name, optional, rest = tostring(text):match "^%s*([%a_][%w_]*)(%??)%s*(.-)%s*$"
    local listed, dims = name and rest:match "^%[(.*)%]$", {}
    if not name or rest ~= "" and not listed then
        errors.raise("'%s' is no port; write \"x\" or \"x[..., width]\"", text)
    end
    for dimension in (listed or ""):gmatch "[^,%s]+" do dims[#dims + 1] = dimension end
    return { name = name, optional = optional ~= "", dims = listed and dims }
end

---An ellipsis stands for the axes that no name is left for, which broadcast from the right as in NumPy.
local function dimension_names(port, rank)
    local names, written = {}, port.dims or { "..." }
    for _, name in ipairs(written) do
        for back = name == "..." and rank - #written + 1 or 1, 1, -1 do
            names[#names + 1] = name == "..." and "_" .. back or name
        end
    end
    return names
end

---@return fun(b: Builder, attrs: table, ...: Value): ...
local function builder_of_body(body, inputs, outputs)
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
            result = require("govsh.algebra.expression").of(result)
            local port = outputs[i] or errors.raise "its body returns more results than it has outputs"
            results[i] = compile(b, result, bound, port.dims and result:ordered(dimension_names(port, #result.dims)))
        end
        return table.unpack(results)
    end
end

---Sizes without a name get one inside the body, since its own unnamed sizes must not be taken for them.
local function build_model(build, attrs, types, inputs)
    local b, values, unnamed = algebra.new_builder(), {}, {}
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
    for _, fault in ipairs(require("govsh.core.infer").check(b.model)) do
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

local function is_known(types)
    for _, input in ipairs(types) do
        if input and not (input.dtype and input.shape) then return false end
    end
    return true
end

---@return function shape
---@return function kernel
local function meaning_of_body(build, inputs, outputs)
    local bodies, count = {}, 0
    local function body_for(attrs, types)
        local key = json.encode { attrs, types }
        if not bodies[key] then
            if count == MOST_BODIES then bodies, count = {}, 0 end
            bodies[key], count = build_model(build, attrs, types, inputs), count + 1
        end
        if #bodies[key].results < #outputs then errors.raise "its body returns fewer results than it has outputs" end
        return bodies[key]
    end
    return function(attrs, types) return is_known(types) and output_types(body_for(attrs, types)) or {} end,
        function(attrs, types, data)
            local body, feeds, widened = body_for(attrs, types), {}, false
            for i, value in pairs(body.inputs) do
                feeds[value], widened = data[i], widened or data[i].dtype ~= types[i].dtype
            end
            return (eval.values(body.model, feeds, body.results, { widened = widened }))
        end
end

---@param operator UserOperator
---@return function shape
---@return function kernel
local function meaning_of_kernel(operator, outputs)
    local function shape(attrs, types)
        if operator.shape then return is_known(types) and { operator.shape(attrs, table.unpack(types)) } or {} end
        return lists.repeated(#outputs, types[1])
    end
    return shape, function(attrs, types, data)
        local results = { operator.kernel(attrs, table.unpack(data)) }
        for i, expected in ipairs(shape(attrs, types)) do
            if kind_of(results[i]) ~= "tensor" then errors.raise("its kernel returns no tensor for output %d", i) end
            if require("govsh.core.infer").contradict({ kind = "tensor", shape = results[i].shape }, expected) then
                errors.raise("its kernel returns %s, but its shape rule says %s",
                    require("govsh.tensor.text").type(results[i]), expected)
            end
        end
        return results
    end
end

local function attribute_text(name, default)
    if type(default) == "table" and default.type then return ("%s:%s"):format(name, default.type) end
    local items = type(default) == "table" and default or { default }
    local kind, texts = "int", {}
    for i, item in ipairs(items) do
        if type(item) == "string" and not item:find '"' then
            kind, texts[i] = "string", '"' .. item .. '"'
        elseif type(item) == "number" then
            kind, texts[i] = math.type(item) == "float" and "float" or kind, ("%.9g"):format(item)
        else
            errors.raise("the default of %s must be a number, a string without quotes, or a list of them", name)
        end
    end
    if type(default) ~= "table" then return ("%s:%s=%s"):format(name, kind, texts[1]) end
    return ("%s:%ss=[%s]"):format(name, kind, table.concat(texts, ","))
end

local function signature_of(operator, inputs, outputs)
    local clauses, variables, attributes = { "versions 1" }, {}, {}
    for _, side in ipairs { { "in", inputs }, { "out", outputs } } do
        local ports = {}
        for i, port in ipairs(side[2]) do
            variables[#variables + 1] = ("T%d = basic, bfloat16"):format(#variables + 1)
            ports[i] = ("%s%s:T%d"):format(port.name, port.optional and "?" or "", #variables)
        end
        clauses[#clauses + 1] = #ports > 0 and side[1] .. " " .. table.concat(ports, ", ") or nil
    end
    for i, name in ipairs(require("govsh.format").keys(operator.attributes or {})) do
        attributes[i] = attribute_text(name, operator.attributes[name])
    end
    clauses[#clauses + 1] = #attributes > 0 and "attr " .. table.concat(attributes, ", ") or nil
    return table.concat(clauses, "; ") .. "; " .. table.concat(variables, "; ") .. ";"
end

---@param operator UserOperator
local function check_fields(operator)
    local names = {}
    for name in FIELDS:gmatch "%S+" do names[name] = true end
    for name in pairs(operator) do
        if not names[name] then errors.raise("there is no field '%s'%s", name, suggest.hint(tostring(name), names)) end
    end
    if type(operator.domain) ~= "string" or operator.domain == "" or type(operator.name) ~= "string"
        or type(operator.inputs) ~= "table" then
        errors.raise "it needs a `domain`, a `name` and a list of `inputs`"
    end
    if (operator.body and 1 or 0) + (operator.build and 1 or 0) + (operator.kernel and 1 or 0) ~= 1 then
        errors.raise "it needs exactly one of `body`, `build` and `kernel`"
    end
end

---C takes only strings as errors.
local function with_plain_errors(callback)
    return function(...)
        local ok, result = pcall(callback, ...)
        return ok and result or error(errors.message(result), 0)
    end
end

---@param operator UserOperator
---@return Rule? lowering
local function define(operator)
    check_fields(operator)
    local inputs, outputs = {}, {}
    for i, text in ipairs(operator.inputs) do inputs[i] = read_port(text) end
    for i, text in ipairs(operator.outputs or { "y" }) do outputs[i] = read_port(text) end
    local build = operator.build or operator.body and builder_of_body(operator.body, inputs, outputs)
    local shape, kernel
    if build then
        shape, kernel = meaning_of_body(build, inputs, outputs)
    else
        shape, kernel = meaning_of_kernel(operator, outputs)
    end
    core.define {
        domain = operator.domain, name = operator.name, summary = operator.help or "An operator of your own.",
        signature = signature_of(operator, inputs, outputs), class = operator.class or "other",
        shape = with_plain_errors(shape), kernel = with_plain_errors(kernel),
    }
    local name = operator.domain .. "." .. operator.name
    local rule = build and lowering(name, ("Lowers %s to its body."):format(name), build)
    if rule then rule.defines = name end
    return rule
end

---@param list UserOperator[]
---@param path string
---@return Rule[] lowerings
function operators.define(list, path)
    local lowerings = {}
    if type(list) ~= "table" or list[1] == nil then errors.raise("%s: `operators` must be a list of tables", path) end
    for i, operator in ipairs(list) do
        local ok, rule = pcall(define, operator)
        if not ok then
            errors.raise("%s: operator %s: %s", path, type(operator) == "table" and operator.name or i, rule)
        end
        lowerings[#lowerings + 1] = rule
    end
    return lowerings
end

return operators
