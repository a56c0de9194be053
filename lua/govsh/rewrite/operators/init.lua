-- Reads the operators that a user defines, and registers them.

local core = require "govsh.core.operators"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local lists = require "govsh.base.lists"
local lowering = require "govsh.rewrite.lowering"
local meaning = require "govsh.rewrite.operators.meaning"
local message = require "govsh.base.message"
local suggest = require "govsh.base.suggest"

local operators = {}

---@class UserOperator
---@field domain string
---@field name string
---@field help? string
---@field class? string For regions and pictures, such as "elementwise".
---@field traits? string[] What is true of it, such as "elementwise" or "commutative".
---@field roles? table<string, string> By input, what it is for: "shape", "index(table, 0)".
---@field range? fun(attrs: table, ...: Range|false): ... The range of each output, from those of the inputs.
---@field inputs string[] Each a name, with `?` if optional, and for `body` its dimensions: "x[..., width]".
---@field outputs? string[] The same; by default one, with the dimensions in the order of the body's result.
---@field attributes? table<string, any> A default; or `{ type = "int" }` for one that is required.
---@field body? fun(attrs: table, ...: Expression): ...
---@field build? fun(b: Builder, attrs: table, ...: Value): ...
---@field kernel? fun(attrs: table, ...: Tensor): ...
---@field shape? fun(attrs: table, ...: Type): ... For a kernel; by default each output is like the first input.
---@field arithmetic? fun(attrs: table, ...: Type): number For a kernel: its multiplications and additions.

local FIELDS = "domain name help class traits roles range inputs outputs attributes body build kernel shape arithmetic"

---@class UserPort
---@field name string
---@field optional boolean
---@field dims? string[]

---@param text any
---@return UserPort
local function read_port(text)
    local name, mark, rest = tostring(text):match "^%s*([%a_][%w_]*)(%??)%s*(.-)%s*$"
    local listed = name and rest:match "^%[(.*)%]$"
    if not name or rest ~= "" and not listed then
        errors.raise("'%s' is no port; write \"x\" or \"x[..., width]\"", text)
    end
    local dims = {}
    for dimension in (listed or ""):gmatch "[^,%s]+" do dims[#dims + 1] = dimension end
    return { name = name, optional = mark ~= "", dims = listed and dims }
end

---@param name string
---@param default any
---@return string
local function attribute_text(name, default)
    if type(default) == "table" and default.type then return ("%s:%s"):format(name, default.type) end
    local items = type(default) == "table" and default or { default }
    local kind, texts = "int", {}
    for i, item in ipairs(items) do
        if type(item) == "string" and not item:find '"' then
            kind = "string"
            texts[i] = '"' .. item .. '"'
        elseif type(item) == "number" then
            if math.type(item) == "float" then kind = "float" end
            texts[i] = ("%.9g"):format(item)
        else
            errors.raise("the default of %s must be a number, a string without quotes, or a list of them", name)
        end
    end
    if type(default) ~= "table" then return ("%s:%s=%s"):format(name, kind, texts[1]) end
    return ("%s:%ss=[%s]"):format(name, kind, table.concat(texts, ","))
end

---@param operator UserOperator
---@return string[]
local function fact_clauses(operator)
    local clauses = {}
    if type(operator.traits or {}) ~= "table" then errors.raise '`traits` must be a list, such as { "elementwise" }' end
    if type(operator.roles or {}) ~= "table" then errors.raise '`roles` must be a table, such as { size = "shape" }' end
    for _, trait in ipairs(operator.traits or {}) do
        table.insert(clauses, ("is %s"):format(trait))
    end
    for _, port in ipairs(format.keys(operator.roles or {})) do
        table.insert(clauses, ("role %s:%s"):format(port, operator.roles[port]))
    end
    return clauses
end

---@param operator UserOperator
---@param inputs UserPort[]
---@param outputs UserPort[]
---@return string
local function signature_of(operator, inputs, outputs)
    local clauses, variables, attributes = { "versions 1" }, {}, {}
    for _, side in ipairs { { "in", inputs }, { "out", outputs } } do
        local ports = {}
        for i, port in ipairs(side[2]) do
            variables[#variables + 1] = ("T%d = basic, bfloat16"):format(#variables + 1)
            ports[i] = ("%s%s:T%d"):format(port.name, port.optional and "?" or "", #variables)
        end
        if #ports > 0 then clauses[#clauses + 1] = side[1] .. " " .. table.concat(ports, ", ") end
    end
    for i, name in ipairs(format.keys(operator.attributes or {})) do
        attributes[i] = attribute_text(name, operator.attributes[name])
    end
    if #attributes > 0 then clauses[#clauses + 1] = "attr " .. table.concat(attributes, ", ") end
    return table.concat(lists.joined(clauses, variables, fact_clauses(operator)), "; ") .. ";"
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
---@param callback function
---@return function
local function with_plain_errors(callback)
    return function(...)
        local ok, result = pcall(callback, ...)
        return ok and result or error(errors.message(result), 0)
    end
end

---A rule that fails bounds nothing, so the fault is told here, where it would otherwise go unseen.
---@param operator UserOperator
---@return function?
local function range_rule(operator)
    if not operator.range then return nil end
    if type(operator.range) ~= "function" then errors.raise "`range` must be a function" end
    local function ranges_of(attrs, inputs)
        local outputs = { operator.range(attrs, table.unpack(inputs)) }
        for port, range in pairs(outputs) do
            outputs[port] = require("govsh.core.range").checked(range)
        end
        return outputs
    end
    return function(attrs, inputs)
        local ok, result = pcall(ranges_of, attrs, inputs)
        if ok then return result end
        message.warn("the `range` of %s failed: %s", operator.name, errors.message(result))
        return {}
    end
end

---@param operator UserOperator
---@return Rule? lowering
local function define(operator)
    check_fields(operator)
    local inputs, outputs = {}, {}
    for i, text in ipairs(operator.inputs) do inputs[i] = read_port(text) end
    for i, text in ipairs(operator.outputs or { "y" }) do outputs[i] = read_port(text) end
    local build = operator.build or operator.body and meaning.builder(operator.body, inputs, outputs)
    local shape, kernel, arithmetic
    if build then
        shape, kernel, arithmetic = meaning.of_body(build, inputs, outputs)
    else
        shape, kernel = meaning.of_kernel(operator, outputs)
        arithmetic = meaning.declared_arithmetic(operator)
    end
    core.define {
        domain = operator.domain, name = operator.name, summary = operator.help or "An operator of your own.",
        signature = signature_of(operator, inputs, outputs), class = operator.class or "other",
        shape = with_plain_errors(shape), kernel = with_plain_errors(kernel),
        range = range_rule(operator), arithmetic = arithmetic,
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
