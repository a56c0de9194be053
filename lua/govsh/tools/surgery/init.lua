-- What the commands of surgery share: finding what a user names, and keeping declared types true.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local kind_of = require("govsh.core.model").kind
local selection = require "govsh.selection"
local suggest = require "govsh.base.suggest"

local surgery = {}

---Makes one checked step, and returns its report with the fields that `body` gives.
---@param options StepOptions The command's own options will do.
---@param relation? table What the step may change of the interface, for its check.
---@param body fun(draft: Model, step: Step): table
---@return StepReport
function surgery.step(options, relation, body)
    local step = { force = options.force, rtol = options.rtol, atol = options.atol, check = options.check }
    step.relation = relation
    return history.report(history.step(step, body))
end

---Says no to a change, with status 1.
---@param reason string A format, whose arguments may hold a model's text.
---@param ... any
function surgery.refuse(reason, ...)
    errors.refuse("refused: " .. format.message(reason, ...))
end

---@class govsh.Relation
---@field part? fun(before: Model, after: Model, options: table): Verdict The command's own share of `check`.

---Makes `check` the one by which `verify` crosses the step. Inside a script's step it covers only the command's own
---part, and must pass beside the check of the whole.
---@param step Step
---@param check fun(before: Model, after: Model, options: table): Verdict
function surgery.bring_check(step, check)
    local relation = assert(step.relation)
    local whole = step.options.check or require("govsh.guard").check
    relation.check, relation.part = check, check
    if whole == check then return end
    relation.check = function(before, after, options)
        local related = setmetatable({ relation = relation }, { __index = options })
        local function of_whole() return whole(before, after, related) end
        local function of_part() return check(before, after, options) end
        return require("govsh.compare.verdict").worst({ of_whole, of_part }, options)
    end
    step.options = setmetatable({ check = relation.check }, { __index = step.options })
end

---The value of a name or a handle. A node stands for its only output.
---@param model Model
---@param what string|Value|Node
---@return Value
function surgery.value(model, what)
    local kind = kind_of(what)
    local value = kind ~= "node" and model:value(what --[[@as Value]])
    local node = not value and kind ~= "value" and model:node(what --[[@as Node]])
    if node and #node.outputs > 1 then errors.raise("%s has several outputs; name one of them", tostring(node)) end
    value = value or node and node.outputs[1]
    if not value then selection.missing(model, tostring(what)) end
    return value --[[@as Value]]
end

---The values that a list of names, handles or selections stands for, in the list's order and each once.
---@param model Model
---@param list any[]
---@return Value[]
function surgery.values(model, list)
    local values, listed = {}, {}
    for _, what in ipairs(list) do
        for _, value in ipairs(selection.resolve(model, what).values) do
            values[#values + 1] = not listed[value] and value or nil
            listed[value] = true
        end
    end
    return values
end

---@param model Model
---@param what any A selection, which must hold some node.
---@return Node[]
function surgery.nodes(model, what)
    local nodes = selection.resolve(model, what).nodes
    return #nodes > 0 and nodes or errors.raise "the selection has no nodes"
end

---One of the model's inputs or outputs.
---@param model Model
---@param what string|Value
---@param side "input"|"output"
---@return Value
function surgery.port(model, what, side)
    local value = model:value(what)
    if value and value["is_" .. side] and value.graph.role == "main" then return value end
    local name = value and value.name or tostring(what)
    local names = surgery.names(model[side .. "s"])
    return errors.raise("the model has no %s '%s'%s", side, name,
        suggest.hint(name, names, "; it has " .. format.list(names, 8)))
end

---@param value Value
---@return Value value The same, unless it lies in a subgraph or a function.
function surgery.in_main_graph(value)
    local graph = value.graph
    if graph.role == "main" then return value end
    if graph.owner then errors.raise('"%s" exists only inside %s', value.name, tostring(graph.owner)) end
    return errors.raise('"%s" exists only inside the function %s; `inline` it first', value.name, graph.name)
end

---@param values Value[]
---@return string[]
function surgery.names(values)
    local names = {}
    for i, value in ipairs(values) do names[i] = value.name end
    return names
end

---@generic T
---@param list T[]
---@return table<T, true>
function surgery.set_of(list)
    local set = {}
    for _, item in ipairs(list) do set[item] = true end
    return set
end

---@param node Node
---@return Value[] reads Its present inputs, then its captures.
function surgery.reads(node)
    local reads, captures = {}, node.captures
    for _, input in ipairs(node.inputs) do reads[#reads + 1] = input or nil end
    return table.move(captures, 1, #captures, #reads + 1, reads)
end

---Makes the declared types of outputs, subgraphs and value_info follow an edit that may have changed them.
---@param draft Model
---@param sharpen? boolean Also declare each size of an output that is now a number.
function surgery.mend_types(draft, sharpen)
    infer.mend(draft, sharpen and "sizes" or "types")
end

---Before IR version 4 each constant is listed as an input, and there are no defaults.
---@param draft Model
function surgery.allow_unlisted_constants(draft)
    if draft.ir_version >= 4 then return end
    for _, graph in ipairs(draft.graphs) do
        local inputs = {}
        for _, input in ipairs(graph.inputs) do inputs[#inputs + 1] = not input.weight and input or nil end
        draft:set_inputs(graph, inputs)
    end
    draft:set_header { ir_version = 4 }
end

return surgery
