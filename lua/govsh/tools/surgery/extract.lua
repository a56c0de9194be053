-- Cutting a part out of a model, to be the whole model.

local branches = require "govsh.tools.surgery.branches"
local cleanup = require "govsh.core.cleanup"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local kind_of = require("govsh.core.model").kind
local lists = require "govsh.base.lists"
local operators = require "govsh.core.ops"
local ports = require "govsh.tools.surgery.ports"
local size = require "govsh.core.size"
local surgery = require "govsh.tools.surgery"

local extract = {}

---@class Cut
---@field inputs Value[]
---@field outputs Value[]
---@field whole? Model What it is cut from, if that is the model with some branches taken for granted.

---The values that depend on any of `sources`, and those themselves.
---@param model Model
---@param sources Value[]
---@param is_source? fun(node: Node): boolean
---@return table<Value, true>
local function dependents(model, sources, is_source)
    local reached = surgery.set_of(sources)
    for _, node in ipairs(model.graph.nodes) do
        local depends = is_source and is_source(node)
        for _, value in ipairs(surgery.reads(node)) do depends = depends or reached[value] end
        for _, output in ipairs(depends and node.outputs or {}) do
            if output then reached[output] = true end
        end
    end
    return reached
end

---All but the values that follow from constants alone, which a cut carries along as it does weights.
---@param model Model
---@return table<Value, true>
local function varying_values(model)
    local random = {}
    return dependents(model, require("govsh.compare.inputs").of(model), function(node)
        if random[node.op] == nil then random[node.op] = (operators.describe(node.op) or {}).random or false end
        return random[node.op]
    end)
end

---A node in a subgraph stands for the node of the main graph around it.
---@param node Node
---@return Node? outermost Absent in a function.
local function outermost(node)
    while node.graph.owner do node = node.graph.owner --[[@as Node]] end
    return node.graph.role == "main" and node or nil
end

---@param value Value
---@param inside table<Node, true>
local function is_used_outside(value, inside)
    for _, use in ipairs(value.uses) do
        local user = use.node or use.graph.owner
        if not (user and inside[outermost(user)]) then return true end
    end
    return false
end

---The values that enter and leave a set of nodes.
---@param model Model
---@param selected Node[]
---@return Cut
local function border(model, selected)
    local inside = {}
    local varying = varying_values(model)
    local entering = {}
    local leaving = {}
    local constant = {}
    for _, node in ipairs(selected) do inside[outermost(node) or model] = true end
    for _, node in ipairs(model.graph.nodes) do
        for _, value in ipairs(inside[node] and surgery.reads(node) or {}) do
            if varying[value] and value.producer and not inside[value.producer] then table.insert(entering, value) end
        end
        for _, value in ipairs(inside[node] and node.outputs or {}) do
            local list = varying[value] and leaving or constant
            if value and is_used_outside(value, inside) then table.insert(list, value) end
        end
    end
    if #leaving + #constant == 0 then
        errors.raise "nothing outside the selection reads from it; name its results with outputs="
    end
    return { inputs = surgery.values(model, entering), outputs = #leaving > 0 and leaving or constant }
end

---Walks back from the outputs as far as the inputs.
---@param cut Cut
---@return table<Value, Node|true> needed Each value with a node that reads it, or `true` for an output.
local function needed_values(cut)
    local needed = surgery.set_of(cut.outputs)
    local ends = surgery.set_of(cut.inputs)
    local pending = {}
    table.move(cut.outputs, 1, #cut.outputs, 1, pending)
    while #pending > 0 do
        local value = table.remove(pending)
        local producer = not ends[value] and value.producer
        for _, read in ipairs(producer and surgery.reads(producer) or {}) do
            if not needed[read] then
                needed[read] = producer
                pending[#pending + 1] = read
            end
        end
    end
    return needed
end

---@param lacking Value[]
---@param needed table<Value, Node|true>
local function refuse_lacking(lacking, needed)
    local reader = needed[lacking[1]]
    errors.raise('the cut lacks an input: %s "%s"; add %s to inputs=',
        reader == true and "it has the output" or tostring(reader) .. " needs", lacking[1].name,
        format.list(surgery.names(lacking), 8))
end

---The listed inputs, then those of the model's that are still needed, then the rest of the cut's.
---@param model Model
---@param cut Cut
---@param listed Value[]
---@param complete boolean Whether the listed ones are to be all that have no default.
---@return Value[]
local function needed_inputs(model, cut, listed, complete)
    local needed = needed_values(cut)
    local inputs = {}
    local lacking = {}
    local is_listed = surgery.set_of(listed)
    for i, value in ipairs(listed) do
        if not needed[value] and not value.is_input then errors.raise('no output of the cut needs "%s"', value.name) end
        inputs[i] = value
    end
    for _, candidates in ipairs { model.inputs, cut.inputs } do
        for _, value in ipairs(candidates) do
            if needed[value] and not is_listed[value] then
                table.insert(complete and not value.weight and lacking or inputs, value)
            end
        end
    end
    if #lacking > 0 then refuse_lacking(lacking, needed) end
    return inputs
end

---@param model Model
---@param inputs Value[]
---@return Value[]
local function outputs_after(model, inputs)
    local reached, outputs = dependents(model, inputs), {}
    for _, output in ipairs(model.outputs) do outputs[#outputs + 1] = reached[output] and output or nil end
    return #outputs > 0 and outputs or errors.raise "no output depends on those inputs; name some with outputs="
end

---@param model Model
---@param taken Graph[]
---@param values Value[]
---@return boolean any Whether one of the values follows from the result of an If that has such a branch.
local function any_follows(model, taken, values)
    local results = {}
    for _, branch in ipairs(taken) do results = lists.joined(results, lists.filter(branch.owner.outputs, kind_of)) end
    local reached = dependents(model, results)
    return lists.filter(values, function(value) return reached[value] end)[1] ~= nil
end

---Unless the selection lies wholly on one side of some Ifs, each node stands for the one of the main graph around it.
---@param selected Node[]
---@return Value[] results One of each node.
local function results_of(selected)
    local inner, outer, is_inside = {}, {}, true
    for _, node in ipairs(selected) do
        local around, holder = branches.around(node.graph), outermost(node)
        is_inside = is_inside and around ~= nil and #around > 0
        inner[#inner + 1] = lists.filter(node.outputs, kind_of)[1]
        outer[#outer + 1] = holder and lists.filter(holder.outputs, kind_of)[1]
    end
    return is_inside and branches.holding(inner) and inner or outer
end

---A cut through a branch is made as if that branch were taken. But where the outputs tell the branches apart, the If
---stays and gives them out. The lists are changed to what they become in the main graph.
---@param draft Model
---@param results Value[] Of the selected nodes.
---@param inputs Value[]
---@param outputs Value[]
---@return boolean assumed Whether a branch is now taken for granted.
local function leave_branches(draft, results, inputs, outputs)
    local taken = branches.holding(lists.joined(results, inputs, outputs))
    if not taken or any_follows(draft, taken, outputs) then
        taken = branches.holding(lists.joined(results, inputs))
            or errors.raise "the inputs lie in both branches of an If"
    end
    branches.assume(draft, taken, results, inputs, outputs)
    for i, value in ipairs(outputs) do
        if not value.exists then errors.raise "an output lies in another branch of an If than the rest of the cut" end
        outputs[i] = branches.lift(draft, value)
    end
    return taken[1] ~= nil
end

---@param model Model A draft.
---@param what? any A selection.
---@param options {inputs?: any[], outputs?: any[]}
---@return Cut
local function plan(model, what, options)
    local listed = surgery.values(model, options.inputs or {})
    local outputs = surgery.values(model, options.outputs or {})
    if not what and #listed + #outputs == 0 then errors.raise "extract needs a selection, inputs= or outputs=" end
    local results, selected = results_of(what and surgery.nodes(model, what) or {}), {}
    local assumed = leave_branches(model, results, listed, outputs) and model:snapshot() or nil
    for i, result in ipairs(results) do selected[i] = result.producer end
    local cut = what and border(model, selected) or { inputs = {} }
    cut.whole = assumed
    cut.outputs = #outputs > 0 and outputs or cut.outputs or outputs_after(model, listed)
    table.move(listed, 1, #listed, #cut.inputs + 1, cut.inputs)
    cut.inputs = needed_inputs(model, cut, listed, not what and #listed > 0)
    return cut
end

---A size that no longer follows from the inputs' names gets a name of its own, the same wherever it stands.
---@param cut Cut
---@param types table<Value, Type>
---@return fun(size: Size, new_name?: string): Size
local function size_namer(cut, types)
    local known, named = {}, {}
    for _, input in ipairs(cut.inputs) do
        for _, dimension in ipairs(types[input].shape or {}) do known[dimension] = ports.is_name(dimension) end
    end
    return function(dimension, new_name)
        if math.type(dimension) or dimension == "?" then return dimension end
        for _, symbol in ipairs(size.symbols(dimension)) do
            if not known[symbol] then
                named[dimension] = named[dimension] or new_name
                return named[dimension] or "?"
            end
        end
        return dimension
    end
end

---Leaves the value undefined, while its producer's other outputs may still be in use.
---@param draft Model
---@param value Value
local function detach(draft, value)
    local producer = value.producer
    if not producer then return draft:set_weight(value, nil) end
    local outputs = producer.outputs --[[@as any[] ]]
    outputs[value.port] = value.name .. "_unused"
    draft:change_node(producer, { outputs = outputs })
end

---Inference may now know less than it did before the cut, or say the same in the new inputs' names.
---@param value Value
---@param earlier Type
---@return Type
local function output_type(value, earlier)
    local shape = value.shape or {}
    return ports.with_sizes(earlier, function(dimension, axis) return dimension == "?" and shape[axis] or dimension end)
end

---@param draft Model
---@param cut Cut
local function apply(draft, cut)
    local types = {}
    local outputs = {}
    local former = draft.inputs
    local inputs = {}
    for _, value in ipairs(cut.inputs) do types[value] = value.is_input and value.type or ports.type_of(value) end
    local was_output, name_size = surgery.set_of(draft.outputs), size_namer(cut, types)
    for _, value in ipairs(cut.outputs) do types[value] = was_output[value] and value.type or ports.type_of(value) end
    draft:set_outputs(draft.graph, cut.outputs)
    for i, value in ipairs(cut.inputs) do
        local stem = value.name:gsub("[^%w]+", "_"):gsub("^[_%d]+", ""):gsub("_$", "")
        local function rename(dimension, axis) return name_size(dimension, ("%s_dim%d"):format(stem, axis - 1)) end
        inputs[i] = { value = value, type = not value.is_input and ports.with_sizes(types[value], rename) or nil }
        if not value.is_input then detach(draft, value) end
    end
    draft:set_inputs(draft.graph, inputs)
    for i, value in ipairs(cut.outputs) do
        local earlier = ports.with_sizes(types[value], function(dimension) return name_size(dimension) end)
        outputs[i] = { value = value, type = not was_output[value] and output_type(value, earlier) or nil }
    end
    draft:set_outputs(draft.graph, outputs)
    for value in pairs(types) do draft:set_info(value, nil) end
    cleanup.remove_dead(draft)
    for _, value in ipairs(former) do
        if value.exists then draft:prune(value) end
    end
end

---Runs the whole model, and gives the values at the cut.
---@param draft Model
---@param cut Cut
---@param source? string|table The whole model's inputs.
---@return NamedDatum[] inputs
---@return NamedDatum[] outputs
local function values_at(draft, cut, source)
    local evaluation = require "govsh.tools.evaluation"
    local run = evaluation.prepare({ cut.inputs, cut.outputs }, { inputs = source, version = draft })
    local results, failure = evaluation.compute(run)
    if failure then errors.raise("cannot compute the values at the cut: %s", failure.message) end
    local data = {}
    for i, value in ipairs(run.values) do data[value] = results[i] end
    local function entries(values, skip)
        local list = {}
        for _, value in ipairs(values) do
            if not skip(value) then list[#list + 1] = { name = value.name, datum = data[value], type = value.type } end
        end
        return list
    end
    local function left_to_default(value) return value.is_input and value.weight and not run.feeds[value.name] end
    return entries(cut.inputs, left_to_default), entries(cut.outputs, function() return false end)
end

---@param what? any
---@param options {inputs?: any[], outputs?: any[], save?: string, data?: string|table, check?: function}
---@return StepReport
function extract.run(what, options)
    if options.data and not options.save then errors.raise "extract: data= is for the values that save= writes" end
    local cut
    function options.check(before, after, settings)
        local verdict = require("govsh.guard").check(cut.whole or before, after, settings)
        if cut.whole and verdict.ok then verdict.summary = verdict.summary .. " where the branch is taken" end
        return verdict
    end
    return surgery.step(options, { ports = true }, function(draft)
        cut = plan(draft, what, options)
        if options.save then
            local files = require "govsh.tensor.files"
            local folder = options.save:gsub("/*$", "/", 1)
            local inputs, outputs = values_at(draft, cut, options.data)
            files.write_inputs(folder, inputs)
            files.write_outputs(folder, outputs)
        end
        apply(draft, cut)
        return { inputs = surgery.names(draft.inputs), outputs = surgery.names(draft.outputs), saved = options.save }
    end)
end

---@param data table
---@param out govsh.Output
function extract.show(data, out)
    out:line(history.describe(data))
    out:line("inputs   %s", format.list(data.inputs, 8))
    out:line("outputs  %s", format.list(data.outputs, 8))
    if data.saved then out:line("saved the values at the cut in %s", data.saved) end
end

return extract
