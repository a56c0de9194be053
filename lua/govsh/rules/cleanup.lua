-- Passes that every model gains from, and the removal of what no output needs.

local cleanup = require "govsh.core.cleanup"
local graph = require "govsh.graph.queries"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"

---@param m Match
---@param b Builder
local function take_branch(m, b)
    local condition = graph.scalar(m.root.inputs[1])
    -- Implied: the pattern asks for a constant, so `condition == nil` only in a model that fails its check.
    if condition == nil then return nil, "the condition is not known" end
    cleanup.inline_branch(b.model, m.root, condition and m.root.attrs.then_branch or m.root.attrs.else_branch)
    return true
end

---@param list any[]
---@param dropped table<integer, boolean>
---@param offset integer How many items stand before those that `dropped` counts.
local function without(list, dropped, offset)
    local kept = {}
    for i, item in ipairs(list) do
        if not dropped[i - offset] then kept[#kept + 1] = item end
    end
    return kept
end

---Drops those of a node's outputs from `first` on that nothing uses, here and in its subgraphs.
---@param draft Model
---@param node Node
---@param first integer
---@param offset integer How many more outputs the subgraphs have, in front.
local function drop_results(draft, node, first, offset)
    local unused, outputs = {}, node.outputs
    for port = first, #outputs do
        unused[port] = not outputs[port] or outputs[port].use_count == 0 or nil
    end
    local kept = without(outputs, unused, 0)
    -- Profit: `next(unused)` spares an edit that changes nothing.
    if not next(unused) or #kept == 0 then return nil, "every output is used" end
    for _, body in ipairs(node.subgraphs) do
        draft:set_outputs(body, without(body.outputs, unused, offset))
    end
    draft:change_node(node, { outputs = kept })
    return true
end

---@param m Match
---@param b Builder
local function drop_optional_outputs(m, b)
    local outputs, last = lists.copy(m.root.outputs), #m.root.outputs
    while last > 1 and (not outputs[last] or outputs[last].use_count == 0) do
        outputs[last] = nil
        last = last - 1
    end
    -- Profit: `last == #m.root.outputs` spares an edit that changes nothing.
    if last == #m.root.outputs then return nil, "its last output is used" end
    b.model:change_node(m.root, { outputs = outputs })
    return true
end

---Before opset 9 a Constant holds only floats. An initializer would do, but before IR version 4 it is an input too.
---@param draft Model
---@param value Value
---@return boolean changed
local function cast_from_double(draft, value)
    local tensor = assert(value.const)
    local wide = tensor.dtype ~= "string" and tensor:cast "double"
    if not wide or not wide:cast(tensor.dtype):identical(tensor) then return false end
    local near, to = value.producer, require("govsh.core.tensor").dtype(tensor.dtype).number
    local stored = draft:add_node { op = "Constant", attrs = { value = wide }, near = near }
    local cast = draft:add_node { op = "Cast", inputs = stored.outputs, attrs = { to = to }, near = near }
    draft:replace(value, cast.outputs[1])
    return true
end

---Before IR version 4 each weight is listed as an input, though it cannot be fed. No name is added to that list.
---@param draft Model
local function list_weights(draft)
    if draft.ir_version >= 4 then return 0 end
    local inputs, dropped, hits = {}, {}, 0
    for _, input in ipairs(draft.graph.inputs) do
        local is_waste = input.weight and input.use_count == 0 and input.const.bytes > graph.FOLD_GROWTH
        table.insert(is_waste and dropped or inputs, input)
    end
    if #dropped > 0 then draft:set_inputs(draft.graph, inputs) end
    for _, input in ipairs(dropped) do draft:prune(input) end
    for _, node in ipairs((draft.opset or 9) < 9 and draft:nodes_of "Constant" or {}) do
        local value = node.outputs[1] --[[@as Value]]
        if value.is_constant and not graph.is_float(value) and cast_from_double(draft, value) then hits = hits + 1 end
    end
    return hits + #dropped
end

---@type (Rule|Pass)[]
return {
    {
        name = "inline", stage = "first",
        help = "Puts the body of each local function in the place of its calls.",
        run = function(draft) return cleanup.inline(draft) end,
    },
    {
        name = "stale_info", stage = "first",
        help = "Drops the entries of value_info that the graph contradicts.",
        run = function(draft) return cleanup.remove_stale_info(draft) end,
    },
    {
        name = "dead", stage = "tidy",
        help = "Removes the nodes, weights and functions that no output depends on.",
        run = function(draft) return cleanup.remove_dead(draft) end,
    },
    {
        name = "merge", stage = "tidy",
        help = "Keeps one of each set of equal weights, and of nodes that compute the same.",
        run = function(draft) return cleanup.merge(draft) end,
    },
    {
        name = "fold", stage = "tidy",
        help = "Computes what follows from constants, unless that inflates the file or undoes quantization.",
        run = function(draft) return cleanup.fold(draft, graph.FOLD_GROWTH) end,
    },
    {
        name = "list_weights", stage = "last",
        help = "In IR version 3, takes large unused weights off the list of inputs, and casts integer constants.",
        run = list_weights,
    },
    {
        name = "known_if", stage = "clean",
        help = "Replaces an If whose condition is a constant by the branch that it takes.",
        from = "ys... = If<_...>(c:const)", to = take_branch,
    },
    {
        name = "unused_if_output", stage = "clean",
        help = "Drops the outputs of an If that nothing uses.",
        from = "ys... = If<_...>(c)", to = function(m, b) return drop_results(b.model, m.root, 1, 0) end,
    },
    {
        name = "unused_loop_output", stage = "clean",
        help = "Drops the scan outputs of a Loop that nothing uses.",
        from = "ys... = Loop<_...>(n?, c?, carried...)",
        to = function(m, b) return drop_results(b.model, m.root, #m.carried + 1, 1) end,
    },
    {
        name = "unused_output", stage = "clean",
        help = "Drops unused optional outputs, such as MaxPool's indices, which cost time.",
        from = ("ys... = (%s)<_...>(xs...)"):format(table.concat(ops.having "spare_outputs", "|")),
        to = drop_optional_outputs,
    },
}
