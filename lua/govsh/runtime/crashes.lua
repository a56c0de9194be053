-- What onnxruntime's optimizer crashes on as it loads a model, though each node has a kernel.
--
-- Release 1.32 does where a MatMul of unequal ranks reads, through a Cast, a Transpose that moves the first axis behind
-- the other batch axes. The Cast may be the runtime's own, since it computes a float16 MatMul in float.

local graph = require "govsh.graph.queries"

local crashes = {}

---@param node? Node
---@return boolean may_lie_between Whether it is a Cast, or something that the runtime removes first.
local function passes_on(node)
    return node ~= nil and (node.op == "Cast" or node.op == "Identity" or node.op == "Dropout")
end

---The runtime joins a chain of Transposes first.
---@param transpose Node
---@return integer[]? perm
local function joined_perm(transpose)
    local perm, earlier = graph.perm(transpose), graph.made_by(transpose.inputs[1], "Transpose")
    local first = earlier and joined_perm(earlier)
    if not (perm and first) then return perm end
    local joined = {}
    for index, axis in ipairs(perm) do joined[index] = first[axis + 1] end
    return joined
end

---@param product Node A MatMul.
---@param operand Value|false
---@return Node? transpose The one behind that operand, if a Cast between it and the product is fatal.
function crashes.transpose_before(product, operand)
    while operand and passes_on(operand.producer) do operand = operand.producer.inputs[1] end
    local transpose, a, b = graph.made_by(operand, "Transpose"), product.inputs[1], product.inputs[2]
    local perm = transpose and joined_perm(transpose)
    if not (perm and a and b) or #perm < 3 or a.rank and a.rank == b.rank then return nil end
    for axis = 1, #perm - 2 do
        if perm[axis] ~= axis then return nil end
    end
    return transpose
end

---@param transposed? string The element type of such a Transpose.
---@param multiplied? string That of its MatMul.
---@return boolean
function crashes.is_cast(transposed, multiplied)
    local computed = multiplied == "float16" and "float" or multiplied
    return transposed ~= nil and computed ~= nil and transposed ~= computed
end

---@param node Node
---@return boolean is_part Whether it is such a MatMul, or leads to one.
function crashes.involve(node)
    if node.op == "MatMul" then
        for _, input in ipairs(node.inputs) do
            local transpose = crashes.transpose_before(node, input)
            if input and transpose and crashes.is_cast(transpose.inputs[1].dtype, input.dtype) then return true end
        end
    elseif node.outputs[1] and (node.op == "Transpose" or passes_on(node)) then
        for _, reader in ipairs(node.outputs[1].users) do
            if (reader.op == "MatMul" or passes_on(reader)) and crashes.involve(reader) then return true end
        end
    end
    return false
end

return crashes
