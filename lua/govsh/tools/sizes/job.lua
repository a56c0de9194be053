-- What the `mend` of an operator's entry works with. The walk through the graph is in unpin.lua; what differs between
-- a batch and other sizes is in batch.lua and lengths.lua.

local arithmetic = require "govsh.rules.shapes.arithmetic"
local builder = require "govsh.graph.builder"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"
local verdict = require "govsh.compare.verdict"
local views = require "govsh.rules.shapes.views"

---@class Obstacle An error value: a node needs the old size.
---@field message string Starts with the node.
---@field mixes? boolean The node combines elements along the axis, which is therefore no batch.

---@class Alignment How the operands of a node go together, axis by axis from the last.
---@field ports? integer[] By default all.
---@field apart? table<integer, true> Axes that need not agree, by their distance from the last.
---@field exact? boolean A size of 1 is not broadcast.

---@class Mending
---@field before Model The graph as it was, with the old sizes.
---@field b Builder
---@field numbers table<string, integer> What each freed size was, by the symbol that stands for it meanwhile.
---@field targets table<string, Size> What each is to be.
---@field assumed string[] The mends that rest on a reading of a constant, for the user to see.
---@field edits integer
---@field batch? {symbol: string, old: integer} Absent where lengths are freed.
---@field private nonzero table<string, boolean>
---@field across fun(job: Mending, node: Node, port: integer, axes: integer[]) Declares the axes, from 1, along which
---the node combines or picks elements. A batch is moved off them.
---@field align fun(job: Mending, node: Node, how?: Alignment) Makes the operands go with those that were freed.
---@field fit fun(job: Mending, node: Node, port: integer, axis: integer, leader: Value, at: integer, exact?: boolean)
---Makes one axis of an operand go with an axis of `leader`, if that was freed.
---@field view fun(job: Mending, node: Node) Mends a node that only gives its input another shape.
---@field follow fun(job: Mending, node: Node) Notes where the freed sizes lie in the outputs of a mended node.
local Job = {}
Job.__index = Job

local EVERYTHING = setmetatable({}, { __index = function() return true end })

---@param class table
---@param draft Model
---@param freed FreedSize[]
---@return any job
function Job.new(class, draft, freed)
    local job = { before = draft:snapshot(), b = builder.new(draft), numbers = {}, targets = {}, nonzero = {} }
    job.assumed, job.edits = {}, 0
    for _, item in ipairs(freed) do
        job.numbers[item.symbol] = item.old
        job.targets[item.symbol] = item.target
        job.nonzero[item.symbol] = item.old > 0
    end
    return setmetatable(job, class)
end

---@param node Node
---@param problem string A format, to follow the node's name.
---@return any never
function Job.refuse(_, node, problem, ...)
    error({ message = verdict.node_text(node) .. " " .. problem:format(...) }, 0)
end

---@param node Node
---@param reading string A format, to follow the node's name.
function Job:assume(node, reading, ...)
    table.insert(self.assumed, verdict.node_text(node) .. " " .. reading:format(...))
end

---@param length Size
---@return Size old What it comes to at the old sizes.
function Job:old(length)
    return math.type(length) and length or size.substitute(length, self.numbers)
end

---@param length Size
---@return boolean
function Job:is_freed(length)
    for _, symbol in ipairs(math.type(length) and {} or size.symbols(length)) do
        if self.numbers[symbol] then return true end
    end
    return false
end

---@param value Value|false|nil
---@return table<integer, true> axes From 1: those whose size depends on a freed one.
---@return Size[] old
---@return Size[] new Both are empty where the rank is not known.
function Job:freed(value)
    local new = value and value.shape or {}
    local old = {}
    local axes = {}
    for axis, length in ipairs(new) do
        axes[axis] = self:is_freed(length) or nil
        old[axis] = axes[axis] and self:old(length) or length
    end
    return axes, old, new
end

---@param value Value
---@return Size[]? shape As it was before the mending, which a node that is yet to be mended may no longer give.
function Job:was(value)
    local old = self.before:value(value)
    return old and old.shape
end

---@param value Value|false|nil
---@return boolean follows Whether the graph computes these integers from a freed size.
function Job:is_computed(value)
    for _, item in ipairs(value and value.elements or {}) do
        if self:is_freed(item) then return true end
    end
    return false
end

---@param node Node
---@return integer[] axes Those of its first input whose size it changes, from 1.
function Job:resized_axes(node)
    local from = self:was(node.inputs[1]) or select(2, self:freed(node.inputs[1]))
    local to = self:was(node.outputs[1])
    if not to or #to < #from then return {} end
    return lists.filter(lists.range(1, #from + 1), function(axis) return from[axis] ~= to[axis + #to - #from] end)
end

---@param node Node The node that is being mended.
---@param elements Size[]
---@return Value vector
function Job:vector(node, elements)
    if views.all_numbers(elements) then return self.b:const(lists.copy(elements), "int64", { #elements }) end
    local vector = arithmetic.compute(elements, node, self.b)
    self.b.graph, self.b.near = node.graph, node
    return vector or self:refuse(node, "would need sizes that no input tells")
end

---@param node Node
---@param length Size
---@return Value scalar Of int64.
function Job:scalar(node, length)
    if math.type(length) then return self.b:const(length, "int64") end
    return (self.b.Squeeze(self:vector(node, { length }), { axes = { 0 } }))
end

---@param node Node
---@param length Size
---@return Value range The int64 vector of the numbers from 0 up to `length`.
function Job:count(node, length)
    if self.b:has "Range" then
        return (self.b.Range(self:scalar(node, 0), self:scalar(node, length), self:scalar(node, 1)))
    end
    if not self.b:has "NonZero" then self:refuse(node, "would need Range; `opset 11` brings it") end
    local ones = self.b.Expand(self.b:const(1, "int64"), self:vector(node, { length }))
    return self:reshape(node, self.b.NonZero(ones), { length }, true)
end

---@param node Node
---@param from Size[]
---@param to Size[]
---@return Value target For a Reshape, with as little to compute as may be.
function Job:target(node, from, to)
    local found = views.targets(from, to, {}, { opset = math.min(self.b.opset, 13), nonzero = self.nonzero })[1]
    found = found or views.targets(from, to, {}, { opset = self.b.opset, nonzero = EVERYTHING })[1]
    return self:vector(node, found and found.target or to)
end

---@param node Node
---@param value Value
---@param shape Size[]
---@param spelled_out? boolean Inference does not know the value's own shape.
---@return Value
function Job:reshape(node, value, shape, spelled_out)
    if size.same_shape(value.shape, shape) then return value end
    local target = spelled_out and self:vector(node, shape) or self:target(node, value.shape, shape)
    return (self.b.Reshape(value, target))
end

---@param node Node
---@param port integer
---@param value Value|false
function Job:set_input(node, port, value)
    local old = node.inputs[port]
    if old == value then return end
    self.b.model:set_input(node, port, value)
    if old then self.b.model:prune(old) end
    self.edits = self.edits + 1
end

---Sets a list of sizes that is an attribute in some opsets and an input in others.
---@param node Node
---@param attribute string
---@param port integer
---@param list Size[]
function Job:set_list(node, attribute, port, list)
    local old = node.inputs[port]
    if not old and node.attr_specs[attribute] then return self:change(node, { attribute = attribute, value = list }) end
    local narrow = old and old.dtype == "int32"
    if narrow and views.all_numbers(list) then
        for lane, item in ipairs(list) do list[lane] = math.min(item --[[@as integer]], 0x7fffffff) end
        return self:set_input(node, port, self.b:const(list, "int32"))
    end
    local vector = self:vector(node, list)
    self:set_input(node, port, narrow and self.b.Cast(vector, { to = "int32" }) or vector)
end

---@param node Node
---@param change NodeSpec|{attribute: string, value: any}
function Job:change(node, change)
    local model, olds = self.b.model, node.inputs
    if change.attribute then model:set_attr(node, change.attribute, change.value) end
    if change.op then model:change_node(node, change) end
    for _, old in ipairs(olds) do
        if old and old.exists then model:prune(old) end
    end
    self.edits = self.edits + 1
end

---Turns a view into a Reshape of `value`.
---@param node Node
---@param value Value
---@param shape Size[]
function Job:become_reshape(node, value, shape)
    self:change(node, { op = "Reshape", inputs = { value, self:target(node, value.shape, shape) }, attrs = {} })
end

return Job
