-- The numbers and lists among a new node's inputs, as constants of the types that the operator requires.

local errors = require "govsh.base.errors"
local forms = require "govsh.graph.builder.forms"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local sizes = require "govsh.graph.builder.sizes"
local tensor = require "govsh.core.tensor"

local constants = {}

local function first_misfit(elements, test)
    if type(elements) ~= "table" then return not test(elements) and elements or nil end
    for _, element in ipairs(elements) do
        local misfit = first_misfit(element, test)
        if misfit then return misfit end
    end
end

local function is_integer(element)
    return type(element) == "string" or math.type(element) == "integer"
end

---Declines where an integer type cannot hold an element, since rounding it would change the meaning unseen.
---@param elements any
---@param dtype? string
---@param shape? integer[]
---@return Tensor
function constants.tensor(elements, dtype, shape)
    local traits = dtype and (tensor.dtype(dtype) or error(("'%s' is not an element type"):format(dtype), 0))
    local is_whole = traits and (traits.kind == "signed" or traits.kind == "unsigned")
    local misfit = traits and traits.kind ~= "string" and first_misfit(elements, function(element)
        if type(element) ~= "number" then return type(element) ~= "string" end
        return not is_whole or element % 1 == 0 and element >= traits.lowest and element <= traits.highest
    end)
    if misfit then forms.decline(("%s is not a number of the type %s"):format(misfit, dtype)) end
    return errors.plainly(tensor.new, elements, dtype, shape)
end

local function declared_port(form, port)
    return form.inputs[math.min(port, #form.inputs)]
end

local function allows(allowed, dtype)
    for _, name in ipairs(allowed) do
        if name == dtype then return true end
    end
    return false
end

---An element type, or a value whose type is to be taken, or nil to go by the elements.
local function wanted_type(form, inputs, port)
    local declared = form and declared_port(form, port)
    if not declared or declared.mixed then return nil end
    local allowed, sibling = form.types[declared.type], nil
    if #allowed == 1 then return allowed[1] end
    for other, input in ipairs(inputs) do
        if kind_of(input) and declared_port(form, other).type == declared.type then
            if input.dtype then return input.dtype end
            sibling = sibling or input
        end
    end
    if sibling then return sibling end
    local first = kind_of(inputs[1]) and inputs[1].dtype
    local is_whole = not first_misfit(inputs[port], is_integer)
    local suits = first and allows(allowed, first) and tensor.dtype(first).kind == "float"
    if suits and (form.op == "Pow" or not (is_whole and allows(allowed, "int64"))) then return first end
    if is_whole and not allows(allowed, "int64") and allows(allowed, "float") then return "float" end
    return sizes.are_symbolic(inputs[port]) and not allows(allowed, "string") and "int64" or nil
end

---Turns each input that is not yet a Value into one.
---@param b Builder
---@param form? Form
---@param inputs any[]
function constants.supply(b, form, inputs)
    local given
    for port, input in ipairs(inputs) do
        local kind = kind_of(input)
        if kind and kind ~= "value" and kind ~= "tensor" then
            error(("input %d is a %s, but must be a value; a node has `outputs`"):format(port, kind), 0)
        elseif input and kind ~= "value" then
            given = given or lists.copy(inputs)
            inputs[port] = b:const(input, not kind and wanted_type(form, given, port) or nil)
        end
    end
end

return constants
