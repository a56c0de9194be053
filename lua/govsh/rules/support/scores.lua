-- The two products of an attention, and the scales and masks between them, however they are written.

local folded = require "govsh.rules.support.folded"
local graph = require "govsh.graph.queries"
local labelled = require "govsh.graph.labelled"
local lists = require "govsh.base.lists"
local size = require "govsh.core.size"

local scores = {}

local LONGEST_WAY = 10
-- The inputs of each operator through which the scores may come.
local PORTS = { Add = { 1, 2 }, Sub = { 1 }, Where = { 2, 3 } }

---@param node? Node
---@return Value? operand Of a Mul or a Div by a scalar.
---@return number factor
local function scaled_operand(node)
    if not node or (node.op ~= "Mul" and node.op ~= "Div") then return nil, 1 end
    local operand, constant = graph.beside_constant(node)
    local number = graph.scalar(constant)
    if not number or not operand or not constant or not graph.covers(operand.shape, constant) then return nil, 1 end
    if node.op == "Mul" then return operand, number end
    return node.inputs[1] == operand and operand or nil, 1 / number
end

---@class Scores
---@field product Node A MatMul or an Einsum.
---@field scale number
---@field softcap? number
---@field terms MaskTerm[]
---@field heads? integer Where they are folded into the batch on the way, or taken out of it.

local function with_heads(found, heads)
    if found then found.heads = heads end
    return found
end

local function with_softcap(found, softcap)
    if not found or found.terms[1] or found.softcap then return nil end
    found.softcap = softcap
    return found
end

---@param value Value
---@param scale number The product of the factors between the value and Softmax.
---@param depth integer
---@return Scores?
local function read(value, scale, depth)
    local node = depth < LONGEST_WAY and graph.inner(value)
    if not node then return nil end
    if node.op == "MatMul" or node.op == "Einsum" then return { product = node, scale = scale, terms = {} } end
    local operand, factor = scaled_operand(node)
    if operand then return read(operand, scale * factor, depth + 1) end
    local heads, first = folded.heads(value), node.inputs[1] --[[@as Value]]
    if heads then return with_heads(read(first, scale, depth + 1), heads) end
    if node.op == "Tanh" then return with_softcap(read(first, scale, depth + 1), scale) end
    for _, port in ipairs(PORTS[node.op] or {}) do
        local found = read(node.inputs[port] --[[@as Value]], scale, depth + 1)
        if found and (node.op ~= "Where" or not found.terms[1]) then
            table.insert(found.terms, { node = node, port = port, scale = scale })
            return found
        end
    end
end

---Works back from what Softmax reads to the product of queries and keys.
---@param value Value
---@return Scores?
function scores.read(value) return read(value, 1, 0) end

---@param value Value
---@return Value unscaled
---@return number factor
function scores.without_factor(value)
    local operand, factor = scaled_operand(graph.inner(value))
    return operand or value, operand and factor or 1
end

---Whether two lists have the same labels, each once.
local function is_order_of(labels, order)
    for index, label in ipairs(order) do
        -- Implied: without `lists.position(labels, label)`, the builder refuses the Transpose that lacks an axis.
        if not lists.position(labels, label) or lists.position(order, label) ~= index - 1 then return false end
    end
    return #order == #labels
end

---The tensor with its axes in this order, if those are exactly its labels.
local function permuted(b, tensor, order)
    return is_order_of(tensor.labels, order) and labelled.arranged(b, tensor, order) or nil
end

---The first of a tensor's labels that another list lacks.
local function own_label(tensor, others)
    return lists.filter(tensor.labels, function(label) return not lists.position(others, label) end)[1]
end

---Einsum stretches a summed axis of length 1, and MatMul does not.
local function are_multipliable(left, right)
    local rank = right and right.rank
    return rank and rank > 1 and left.rank == rank and size.equal(left.shape[rank], right.shape[rank - 1])
end

---@param b Builder
---@param einsum Node
---@param first Value
---@param second Value
---@return Value? left With `right`, the operands of a MatMul that gives the same.
---@return Value? right
function scores.as_matrices(b, einsum, first, second)
    local tensors, wanted = labelled.of_einsum(einsum.attrs.equation, { first, second })
    local batch, row, column = table.move(wanted, 1, #wanted - 2, 1, {}), wanted[#wanted - 1], wanted[#wanted]
    if not lists.position(tensors[1].labels, row) then tensors = { tensors[2], tensors[1] } end
    local inner = own_label(tensors[1], wanted)
    local left = inner and permuted(b, tensors[1], lists.joined(batch, { row, inner }))
    local right = left and permuted(b, tensors[2], lists.joined(batch, { inner, column }))
    if are_multipliable(left, right) then return left, right end
end

---@param b Builder
---@param einsum Node Of the weights that Softmax gives and the values.
---@param weights Value
---@return Value? values As a MatMul of the weights would take them.
---@return (fun(product: Value): Value)? finish Puts the axes of that MatMul as the Einsum has them.
function scores.as_values(b, einsum, weights)
    local tensors, wanted = labelled.of_einsum(einsum.attrs.equation, einsum.inputs --[=[@as Value[]]=])
    if einsum.inputs[1] ~= weights then tensors = { tensors[2], tensors[1] } end
    local labels, column = tensors[1].labels, own_label(tensors[2], tensors[1].labels)
    local batch = table.move(labels, 1, #labels - 2, 1, {})
    local own = lists.joined(batch, { labels[#labels - 1], column })
    local values = permuted(b, tensors[2], lists.joined(batch, { labels[#labels], column }))
    if not is_order_of(labels, labels) or not is_order_of(wanted, own) then return nil end
    if not are_multipliable(weights, values) then return nil end
    return values, function(product) return labelled.arranged(b, { value = product, labels = own }, wanted) end
end

return scores
