-- Tensors with named dimensions; `help algebra` describes them.

local builder = require "govsh.graph.builder"
local cleanup = require "govsh.core.cleanup"
local compile = require "govsh.algebra.compile"
local core = require "govsh.core.model"
local dimensions = require "govsh.algebra.dimensions"
local eval = require "govsh.core.eval"
local expression = require "govsh.algebra.expression"
local primitives = require "govsh.algebra.primitives"
local tensor = require "govsh.core.tensor"
local text = require "govsh.algebra.text"

local algebra, methods = {}, expression.methods

local OPSET, IR_VERSION = 21, 10
local TAKES_NO_OPERAND = { constant = true, parameter = true, create = true, lambda = true }

for _, functions in ipairs { primitives, expression.functions } do
    for name, each in pairs(functions) do algebra[name] = each end
end
for name, each in pairs(primitives) do
    if not TAKES_NO_OPERAND[name] then methods[name] = each end
end
algebra["if"] = primitives.where
methods.type = text.type
methods.__tostring = text.of

---@return Builder b Of a new, empty model.
function algebra.new_builder()
    local draft = core.new()
    draft:set_opset("", OPSET)
    draft:set_header { ir_version = IR_VERSION }
    return builder.new(draft)
end

---@param data any A Tensor, or nested lists of numbers.
---@param ... any A dimension for each axis.
---@return Expression
function algebra.of(data, ...)
    return primitives.constant({ ... }, type(data) == "table" and tensor.new(data, "float") or data)
end

---@param name string
---@return Dimension
function methods:dim(name)
    return dimensions.get(self.dims, name)
end

---@param names string[]
---@return Dimension[]
function methods:ordered(names)
    local dims = {}
    for i, name in ipairs(names) do dims[i] = self:dim(name) end
    if #dimensions.distinct(dims) ~= #self.dims then
        dimensions.fail("the order (%s) must name each dimension of %s", table.concat(names, ", "), self:type())
    end
    return dims
end

---A size that varies is read from a parameter, which may lie outside the tree.
---@param node Expression
---@param found Expression[]
---@param seen table<Expression, boolean>
---@return Expression[] found
local function find_parameters(node, found, seen)
    if seen[node] then return found end
    seen[node] = true
    if node.kind == "parameter" then found[#found + 1] = node end
    for _, arg in ipairs(node.args) do find_parameters(arg, found, seen) end
    for _, term in ipairs(node.kind == "index" and not math.type(node.dims[1].size) and node.dims[1].terms or {}) do
        find_parameters(term.parameter, found, seen)
    end
    return found
end

---A model whose inputs are the parameters. Its output `result` has the cells, and `present` says which are there.
---@param order? string[] Of the result's dimensions.
---@return Model
function methods:model(order)
    local b = algebra.new_builder()
    local bound = {}
    local by_name = {}
    for _, parameter in ipairs(find_parameters(self, {}, {})) do
        local earlier, shape = by_name[parameter.detail], {}
        if earlier and earlier:type() ~= parameter:type() then
            dimensions.fail("the parameter '%s' is both %s and %s", parameter.detail, earlier:type(), parameter:type())
        end
        for axis, dimension in ipairs(parameter.dims) do shape[axis] = dimension.size end
        bound[parameter] = bound[earlier] or b:input(parameter.detail, parameter.cell, shape)
        by_name[parameter.detail] = parameter
    end
    local value, mask = compile(b, self, bound, order and self:ordered(order))
    b:output(value, "result")
    if mask then b:output(mask, "present") end
    cleanup.remove_dead(b.model)
    return b.model:snapshot()
end

---@param arguments? table<string, any> A Tensor, or nested lists, for each parameter.
---@param order? string[]
---@return Expression constant
function methods:eval(arguments, order)
    local model, feeds = self:model(order), {}
    for _, input in ipairs(model.inputs) do
        local given = (arguments or {})[input.name] or dimensions.fail("the parameter '%s' is not given", input.name)
        feeds[input.name] = core.kind(given) == "tensor" and given or tensor.new(given, input.dtype)
    end
    local ok, results = pcall(function()
        eval.check_feeds(model, feeds)
        return (eval.values(model, feeds, model.outputs))
    end)
    if not ok then dimensions.fail("%s", tostring(results):gsub("^.-%.lua:%d+: ", "")) end
    local dims = {}
    for axis, dimension in ipairs(order and self:ordered(order) or self.dims) do
        dims[axis] = { name = dimension.name, size = results[1].shape[axis], labels = dimension.labels }
    end
    return expression.new("constant", self.cell, dims, {}, { cells = results[1], mask = results[2] })
end

---@param ... string The order of the axes; by default that of its type.
---@return Tensor elements With 0 in the cells that are missing.
function methods:tensor(...)
    return self:eval(nil, ... and { ... }).detail.cells
end

---@return any cells Tables that nest as the dimensions do, by label or as lists; a number if there is no dimension.
function methods:cells()
    local root = {}
    text.each_cell(self.kind == "constant" and self or self:eval(), function(address, element)
        local place, key = root, 1
        for _, part in ipairs(address) do
            place[key] = place[key] or {}
            place = place[key]
            key = math.type(part) and part + 1 or part
        end
        place[key] = element
    end)
    if root[1] == nil then return {} end
    return root[1]
end

return algebra
