-- What govsh's own helpers mean, where their code is in C or loops over axes. The machine takes these on trust, and
-- follows every other function. docs/proving.md lists them.

local format = require "govsh.base.format"
local forms = require "govsh.graph.builder.forms"
local graph = require "govsh.graph.queries"
local handles = require "govsh.tools.prove.abstract.handles"
local lists = require "govsh.base.lists"
local machine = require "govsh.tools.prove.abstract.machine"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local opsets = require "govsh.tools.prove.abstract.opsets"
local path = require "govsh.tools.prove.abstract.path"
local sensitivity = require "govsh.graph.sensitivity"
local size = require "govsh.core.size"
local standard = require "govsh.tools.prove.abstract.standard"
local tensor = require "govsh.core.tensor"

local queries = {}

local class_of, summaries, UNKNOWN = operations.class_of, machine.summaries, operations.UNKNOWN

---- The builder's ----

summaries[forms.decline] = path.stop
summaries[forms.need] = path.stop
summaries[require("govsh.core.model").kind] = function(value)
    local class = class_of(value)
    if class and not class.type or type(value) == "userdata" then operations.refuse "what is not known" end
    return class and class.kind
end
summaries[forms.at] = function(op, opset)
    if not class_of(opset) then return forms.at(operations.key(op), opset) end
    if not opset.low or op:find "%." then operations.refuse "the form of this operator" end
    return opsets.form(op, opset)
end
summaries[format.keys] = function(map)
    if getmetatable(map) then operations.refuse "keys that are not known" end
    for _, item in pairs(map) do operations.present(item) end
    return operations.own(format.keys(map))
end

summaries[tensor.dtype] = function(name) return tensor.dtype(operations.key(name)) end
standard.pure(require("govsh.ops").of)

-- These read the graph around a match, and change nothing.
for _, query in ipairs {
    sensitivity.reaches_step, sensitivity.shows_added_zero, graph.ends_gelu, graph.may_change, graph.is_finite,
} do
    summaries[query] = function() return UNKNOWN end
end

---- Shapes ----

summaries[graph.covers] = function(shape, other)
    local covers, shaped = path.either(), handles.shaped(shape)
    if covers and shaped and handles.is_value(other) then handles.note_covered(other, shaped) end
    return covers
end

summaries[size.same_shape] = function(first, second)
    local is_same, a, b = path.either(), handles.shaped(first), handles.shaped(second)
    if is_same and a and b then
        handles.note_covered(a, b)
        handles.note_covered(b, a)
    end
    return is_same
end

local Nodes = operations.class { type = "table" }

---@param values AbstractValue[]
---@return table nodes What made them. Their order, and the grouping of sums and products, are not known.
function queries.nodes_of(values) return setmetatable({ values = values }, Nodes) end

local function cover_constants(node, x)
    for _, operand in pairs(node and node.form.traits.elementwise and node.operands or {}) do
        if handles.is_value(operand) and operand.is_constant then handles.note_covered(operand, x) end
    end
end

summaries[graph.covers_constants] = function(x, nodes)
    local covers = path.either()
    if covers and handles.is_value(x) and getmetatable(nodes) == Nodes then
        for _, value in ipairs(nodes.values) do cover_constants(value.node, x) end
    end
    return covers
end

---- Axes ----

summaries[graph.length] = function(value, axis)
    if not (handles.is_value(value) and value.axes and axis == 0) then return UNKNOWN end
    return path.either() and value.axes.count or nil
end

summaries[graph.front_axes] = function(x, axes)
    if not (handles.is_value(x) and numbers.is_integers(axes)) then return axes ~= nil and UNKNOWN or nil end
    if numbers.is_below(axes.count, 1) or path.either() then return nil end
    return numbers.integers { same_axes = axes, of = x }
end

summaries[lists.range] = function(first, stop)
    local ranked, axis, counted = handles.ranked(stop), handles.axis(first)
    if not class_of(axis) or not axis.low then return machine.follow(lists.range, first, stop) end
    if stop == 0 and not counted and axis.high < 0 then return numbers.integers { from = axis } end
    local is_run = ranked and (counted == ranked or not counted and axis.low >= 0)
    return is_run and numbers.integers { from = axis, of = ranked } or UNKNOWN
end

local function is_open(list)
    return numbers.is_integers(list) or type(list) == "table" and not getmetatable(list) and class_of(list[1])
end

---The rule may change its list later.
local function frozen(list) return class_of(list) and list or lists.part(list, 1, operations.length(list)) end

summaries[lists.same] = function(a, b)
    if not (operations.truth(a) and operations.truth(b)) then return false end
    if not (is_open(a) or is_open(b)) then return machine.follow(lists.same, a, b) end
    local is_same = path.either()
    if is_same then table.insert(path.facts.lists, { frozen(a), frozen(b) }) end
    return is_same
end

return queries
