-- Reaching values that lie in the branches of an If.

local builder = require "govsh.graph.builder"
local errors = require "govsh.base.errors"
local lists = require "govsh.base.lists"
local ops = require "govsh.core.ops"
local ports = require "govsh.tools.surgery.ports"
local surgery = require "govsh.tools.surgery"

local branches = {}

local SHAPES_MAY_DIFFER_SINCE = 11

---@param graph Graph
---@return Graph[]? branches From this one outward; absent if a loop's body or a function is on the way.
function branches.around(graph)
    local around = {}
    while graph.role ~= "main" do
        if not (graph.owner and graph.owner.op == "If" and graph.owner.domain == "") then return nil end
        table.insert(around, graph)
        graph = graph.parent --[[@as Graph]]
    end
    return around
end

---@param type Type
---@return string name As a signature has it, such as "seq(float)".
local function signature_name(type)
    if not type.element then return type.dtype or "?" end
    return ("%s(%s)"):format(type.kind == "sequence" and "seq" or type.kind, signature_name(type.element))
end

---@param op string
---@param opset integer
---@param type Type
---@return integer? since The first opset from that one on at which the operator can give the type.
local function first_to_give(op, opset, type)
    for _, version in ipairs(lists.joined({ opset }, assert(ops.describe(op)).versions)) do
        local description = assert(ops.describe(op, version))
        local names = description.types[description.outputs[1].type]
        if version >= opset and lists.position(names, signature_name(type)) then return version end
    end
end

---@param b Builder
---@param value Value
---@return Value copy
local function copy_of(b, value)
    local type = value.type
    local dtype = type.kind == "sequence" and type.element.dtype
    if not dtype or first_to_give("Identity", b.opset, type) == b.opset then return (b.Identity(value)) end
    -- If takes sequences an opset earlier than Identity does.
    return (b.SequenceErase(b.SequenceInsert(value, b:const({}, dtype, { 0 }))))
end

---@param value Value In a branch.
---@param type Type
local function refuse_unless_if_gives(value, type)
    local opset = value.graph.opsets[""]
    local since = first_to_give("If", opset, type)
    if since and since > opset then
        errors.raise('"%s" is %s, which an If gives out only from opset %d; run `opset %d` first', value.name,
            signature_name(type), since, since)
    end
end

---An early If takes a size that one branch states for that of both, and onnxruntime then allocates the result by it.
---So the axes that are not fixed are emptied by a count that inference cannot tell.
---@param b Builder
---@param zeros Value Of length 1 on those axes.
---@param repeats integer[]
---@param condition Value
---@return Value
local function emptied_at_run_time(b, zeros, repeats, condition)
    local flag = b.Cast(b.Reshape(condition, { 1 }), { to = "int64" })
    return b.Tile(zeros, flag - flag + b:const(repeats))
end

---What the other branch gives in the value's place: an empty tensor of its rank, or zeros where that cannot be.
---@param b Builder
---@param value Value
---@param type Type
---@return Value
local function placeholder(b, value, type)
    if type.kind == "sequence" and type.element.dtype then return (b.SequenceEmpty { dtype = type.element.dtype }) end
    if type.kind ~= "tensor" then errors.raise('"%s" is no tensor, so its branch cannot give it out', value.name) end
    local zero, sizes = type.dtype == "string" and "" or type.dtype ~= "bool" and 0, type.shape or { "?" }
    if b.opset >= SHAPES_MAY_DIFFER_SINCE then
        return (b.Identity(b:const(zero, type.dtype, lists.repeated(#sizes, 0))))
    end
    local shape, repeats = {}, {}
    for axis, length in ipairs(sizes) do
        shape[axis] = math.type(length) and length or 1
        repeats[axis] = math.type(length) and 1 or 0
    end
    local zeros = b:const(zero, type.dtype, shape)
    if not lists.position(repeats, 0) then return (b.Identity(zeros)) end
    return emptied_at_run_time(b, zeros, repeats, value.graph.owner.inputs[1] --[[@as Value]])
end

---@param draft Model
---@param graph Graph
---@param value Value
---@param type Type
local function add_output(draft, graph, value, type)
    draft:set_outputs(graph, lists.joined(graph.outputs, { { value = value, type = type } }))
end

---@param draft Model
---@param value Value In a branch.
---@return Value outer A new output of the If, which takes over the name.
local function given_out(draft, value)
    local branch = value.graph
    local name = value.name
    local type = ports.type_of(value)
    local node = branch.owner --[[@as Node]]
    refuse_unless_if_gives(value, type)
    draft:because("outputs", { node })
    local loose = ports.with_sizes(type, function(length)
        return branch.opsets[""] < SHAPES_MAY_DIFFER_SINCE and length or "?"
    end)
    for _, graph in ipairs(node.subgraphs) do
        local b = builder.new(draft, { graph = graph })
        add_output(draft, graph, graph == branch and copy_of(b, value) or placeholder(b, value, type), loose)
    end
    local outer = draft:add_value(name, node.graph)
    local spare = draft:add_value(name .. "_inner", branch)
    local inner_name = spare.name
    draft:prune(spare)
    draft:rename(value, inner_name)
    draft:change_node(node, { outputs = lists.joined(node.outputs, { outer }) })
    -- The other branch may have a value of this name too, and then the fresh one stays.
    pcall(draft.rename, draft, outer, name)
    return outer
end

---@param draft Model
---@param value Value
---@return Value outer In the main graph. It is the value where its branches are taken, and otherwise a placeholder.
function branches.lift(draft, value)
    if not branches.around(value.graph) then surgery.in_main_graph(value) end
    while value.graph.role ~= "main" do value = given_out(draft, value) end
    return value
end

---Puts a branch in the place of its If.
---@param draft Model
---@param branch Graph
---@return table<Value, Value> copies Of the branch's own values, with their names.
local function take(draft, branch)
    local node, copies, names, results = branch.owner --[[@as Node]], {}, {}, {}
    local b = builder.new(draft, { near = node })
    draft:because("extract", { node })
    for _, weight in ipairs(branch.initializers) do
        copies[weight] = draft:add_constant(weight.weight, weight.name, node.graph)
    end
    for value, copy in pairs(draft:copy_nodes(branch.nodes, { near = node, values = copies })) do
        copies[value] = copy
    end
    for value, copy in pairs(copies) do names[copy] = value.name end
    for port, output in ipairs(branch.outputs) do
        results[port] = node.outputs[port] and copy_of(b, copies[output] or output)
    end
    for value, copy in pairs(copies) do
        if value.producer and value.producer.name ~= "" then names[copy.producer] = value.producer.name end
    end
    draft:replace(node.outputs, results)
    if node.exists then draft:remove_node(node) end
    for copy, name in pairs(names) do
        if copy.op then draft:change_node(copy, { name = name }) else pcall(draft.rename, draft, copy, name) end
    end
    return copies
end

---@param values Value[]
---@return Graph[]? taken The branches that they lie in, the deepest first; absent if two are of one If.
function branches.holding(values)
    local taken, chosen, depth = {}, {}, {}
    for _, value in ipairs(values) do
        local around = branches.around(value.graph) or surgery.in_main_graph(value) and {}
        for i, branch in ipairs(around) do
            if (chosen[branch.owner] or branch) ~= branch then return nil end
            if not chosen[branch.owner] then table.insert(taken, branch) end
            chosen[branch.owner] = branch
            depth[branch] = #around - i
        end
    end
    table.sort(taken, function(a, b) return depth[a] > depth[b] or depth[a] == depth[b] and a.id < b.id end)
    return taken
end

---Makes the model what it is where these branches are taken.
---@param draft Model
---@param taken Graph[] The deepest first.
---@param ... Value[] Lists, whose values are replaced by what they have become.
function branches.assume(draft, taken, ...)
    for _, branch in ipairs(taken) do
        local copies = take(draft, branch)
        for _, values in ipairs { ... } do
            for i, value in ipairs(values) do values[i] = copies[value] or value end
        end
    end
end

return branches
