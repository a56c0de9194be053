-- Changes how an input or an output is given, by nodes at the edge of the graph; or corrects its declared shape.

local builder = require "govsh.graph.builder"
local errors = require "govsh.base.errors"
local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local guard = require "govsh.guard"
local history = require "govsh.history"
local infer = require "govsh.core.infer"
local lists = require "govsh.base.lists"
local mapping = require "govsh.tools.surgery.mapping"
local plans = require "govsh.tools.sizes.plan"
local ports = require "govsh.tools.surgery.ports"
local size = require "govsh.core.size"
local suggest = require "govsh.base.suggest"
local surgery = require "govsh.tools.surgery"
local verdict = require "govsh.compare.verdict"

local port = {}

-- The mapping is tried on a small tensor, whose axes differ in size so that a wrong order shows.
local SHORTEST_AXIS = 2

---@param model Model
---@param what string|Value
---@return Value
local function find(model, what)
    local value = model:value(what)
    if value and value.graph.role == "main" and (value.is_input and not value.is_constant or value.is_output) then
        return value
    end
    local name = value and value.name or tostring(what)
    local names = surgery.names(lists.joined(model.inputs, model.outputs))
    return errors.raise("the model has no input or output '%s'%s", name,
        suggest.hint(name, names, "; it has " .. format.list(names, 8)))
end

---@param value Value
---@return Type
local function type_of(value)
    local declared = value.declared
    return declared and declared.shape and declared or ports.type_of(value)
end

---@param shape? Size[]
---@param perm? integer[]
---@return Size[]?
local function permuted(shape, perm)
    if not shape or not perm then return shape end
    local result = {}
    for index, axis in ipairs(perm) do result[index] = shape[axis + 1] end
    return result
end

---Puts `new` in the place of `old` in a list of ports, under its name.
local function substituted(draft, values, old, new, type)
    local name = old.name
    local spare = draft:add_value(name .. "_inner").name
    draft:prune(assert(draft:value(spare)))
    draft:rename(old, spare)
    draft:rename(new, name)
    for index, value in ipairs(values) do
        if value == old then values[index] = { value = new, type = type } end
    end
    return values
end

---The value that was the port keeps its id, and is now an inner one.
---@param draft Model
---@param old Value
---@param type Type
---@param map Mapping
---@return Value new
local function insert(draft, old, type, map)
    if old.is_input and old.is_output then errors.raise('"%s" is both an input and an output', old.name) end
    if old.is_input and old.weight then
        errors.raise('"%s" has a default, which would not fit it any more', old.name)
    end
    local dtype = old.is_input and map.from or map.to
    local outer = { kind = "tensor", dtype = dtype, shape = permuted(type.shape, map.perm) }
    local b = builder.new(draft)
    if not old.is_input then
        local new = mapping.build(map, b, old)
        draft:set_outputs(draft.graph, substituted(draft, draft.outputs, old, new, outer))
        return new
    end
    local new = draft:add_value(old.name)
    draft:set_inputs(draft.graph, substituted(draft, draft.inputs, old, new, outer))
    local last = assert(mapping.build(map, b, new).producer)
    draft:change_node(last, { outputs = { old } })
    return new
end

---@param map Mapping
---@param inner Value
---@return integer[] shape Of what flows in.
local function trial_shape(map, inner)
    local shape, factors = {}, {}
    for _, given in ipairs { map.scale or false, map.offset or false } do
        if given and given.rank > 0 then factors[inner.rank - given.rank + 1] = given.shape[1] end
    end
    for axis = 1, inner.rank or 1 do shape[axis] = factors[axis] or SHORTEST_AXIS + axis % 4 end
    return map.is_input and permuted(shape, map.perm) or shape
end

---Runs the new nodes alone, against what the mapping means.
---@param map Mapping
---@param inner Value
---@param outer Value
---@return Verdict
local function check_edge(map, inner, outer)
    local source = map.is_input and outer or inner
    local sink = map.is_input and inner or outer
    local data, model = mapping.trial_data(map, trial_shape(map, inner)), inner.model:fork()
    local any_shape = { kind = "tensor", dtype = map.from }
    if map.is_input then model:set_inputs(model.graph, { { value = outer, type = any_shape } }) end
    source = assert(model:value(source))
    sink = assert(model:value(sink))
    for _, given in ipairs(data) do
        local found = eval.values(model, { [source] = given }, { sink })[1] --[[@as Tensor]]
        local exact, slack = mapping.apply(map, given)
        local is_alike = found.dtype == map.to and lists.same(found.shape, exact.shape)
        found = found:cast "double"
        if not is_alike or not ((found - exact):abs():le(slack) | found:eq(exact) | exact:ne(exact)):all() then
            return verdict.different(('"%s" does not follow the mapping'):format(outer.name))
        end
    end
    local summary = ("same results (through the mapping, %s)"):format(format.plural(#data, "trial"))
    return { verdict = "same", ok = true, proved = false, summary = summary, trials = #data }
end

---With the new nodes cut off again, the model must be what it was.
---@param before Model
---@param after Model
---@param inner Value
---@param outer Value
---@return SizeCheck
local function check_rest(before, after, inner, outer)
    return function(options)
        local cut, old = after:fork(), assert(before:value(inner))
        local side = old.is_input and "inputs" or "outputs"
        local own, edge = assert(cut:value(inner)), assert(cut:value(outer))
        local values, last = cut[side], own.producer
        values[lists.position(values, edge) + 1] = { value = own, type = old.declared }
        if old.is_input then cut:remove_node(assert(last)) end
        cut["set_" .. side](cut, cut.graph, values)
        require("govsh.core.cleanup").remove_dead(cut)
        local renamed = { rtol = options.rtol, atol = options.atol, relation = { names = true } }
        return guard.check(before, cut:snapshot(), renamed)
    end
end

---@param draft Model
---@param before Model
local function refuse_faults(draft, before, value)
    for _, fault in ipairs(infer.check(draft, before)) do
        if not fault.unchecked then surgery.refuse('"%s" cannot be so: %s', value.name, fault.message) end
    end
end

---@param output Value
---@return integer[]? shape In one run.
local function observed_shape(output)
    local model = output.model
    local feeds = require("govsh.compare.inputs").make(model, { wanted = { output } }).data
    local result = eval.values(model, feeds, { output }, { partial = true })[1] ---@type any
    return type(result) == "userdata" and result.shape or nil
end

---A declared size may say less than the graph guarantees, but nothing else.
---@param output Value
---@param shape Size[]
local function refuse_unfounded(output, shape)
    local inferred, given = output.shape, ports.dimensions(output.model.inputs)
    local is_open = not inferred or tostring(inferred):find "?"
    local seen = is_open and observed_shape(output)
    local function refuse(actual)
        local source = output.producer and verdict.node_text(output.producer) or "the model"
        surgery.refuse('%s gives "%s" the shape [%s], not [%s]', source, output.name, table.concat(actual, ","),
            table.concat(shape, ","))
    end
    if #(inferred or seen or shape) ~= #shape then refuse(inferred or seen) end
    for axis, length in ipairs(shape) do
        local known = inferred and not tostring(inferred[axis]):find "?" and inferred[axis]
        local is_claim = math.type(length) or given[size.symbols(length)[1] or false]
        if is_claim and known and known ~= length then refuse(inferred) end
        if math.type(length) and seen and seen[axis] ~= length then refuse(seen) end
    end
end

---@param draft Model
---@param output Value
---@param shape? Size[] Without one, a stale declaration gives way to what is inferred.
local function declare_output(draft, output, shape)
    local type = output.declared or output.type
    if shape then
        for axis, length in ipairs(shape) do
            if length == plans.KEEP then shape[axis] = (type.shape or {})[axis] or "?" end
        end
        refuse_unfounded(output, shape)
        type = { kind = "tensor", dtype = type.dtype, shape = shape }
    elseif infer.contradict(type, output.type) then
        type = output.type
    end
    local outputs = draft.outputs --[[@as any[] ]]
    for index, value in ipairs(outputs) do
        if value == output then outputs[index] = { value = output, type = type } end
    end
    draft:set_outputs(draft.graph, outputs)
end

---An input whose declared shape the graph contradicts is simply declared anew. Any other changes as by `dim`.
---@param step Step
---@param input Value
---@param shape Size[]
---@return SizeCheck[]
---@return boolean? freed
local function declare_input(step, input, shape)
    local draft = step.model
    local function faults() return lists.filter(infer.check(draft), function(fault) return not fault.unchecked end) end
    if not faults()[1] then
        local outcome = require("govsh.tools.surgery.dim").apply(step, { [input.name] = shape })
        return outcome.checks, outcome.freed
    end
    local inputs = draft.inputs --[[@as any[] ]]
    for axis, length in ipairs(shape) do
        if length == plans.KEEP then shape[axis] = (input.shape or {})[axis] or "?" end
    end
    inputs[lists.position(inputs, input) + 1] = { value = input, type = { dtype = input.dtype, shape = shape } }
    draft:set_inputs(draft.graph, inputs)
    surgery.mend_types(draft)
    if faults()[1] then surgery.refuse("the graph contradicts that shape: %s", faults()[1].message) end
    return { function() return verdict.undecided "the model could not run with the shape that it had" end }, true
end

---@param step Step
---@param value Value
---@param options table
---@return SizeCheck[] checks
---@return govsh.Relation relation
local function change(step, value, options)
    local draft = step.model
    local before = step.model:snapshot()
    local checks = {}
    local relation = {}
    local shape = options.shape and plans.read_shape(value.name, options.shape, not value.is_input) ---@type Size[]?
    if shape and value.type.element then errors.raise('"%s" is %s, which has no shape', value.name, value.type) end
    if not value.is_input and not shape then declare_output(draft, value, nil) end
    local perm = options.layout and (mapping.read(value, type_of(value), { layout = options.layout }) or {}).perm
    if shape and perm and #shape ~= #perm then errors.raise("port: shape= needs %d sizes, as layout= has", #perm) end
    shape = permuted(shape, perm and mapping.inverse(perm))
    if shape and value.is_input then
        checks, relation.freed = declare_input(step, value, shape)
    elseif shape then
        declare_output(draft, value, shape)
    end
    local middle = draft:snapshot()
    relation.sizes = not middle:change_counts(before).empty or nil
    if not checks[1] then
        checks[1] = function() return guard.check(before, middle, { relation = { sizes = true } }) end
    end
    local type = type_of(value)
    local map = mapping.read(value, type, options)
    if not map then return checks, relation end
    local outer = insert(draft, value, type, map)
    refuse_faults(draft, middle, outer)
    local after = draft:snapshot()
    local inner, edge = assert(after:value(value)), assert(after:value(outer))
    table.insert(checks, check_rest(middle, after, inner, edge))
    table.insert(checks, function() return check_edge(map, inner, edge) end)
    relation.transposed = { [outer.name] = map.is_input and map.perm or nil }
    return checks, relation
end

---@param what string|Value
---@param options table
---@return StepReport
function port.run(what, options)
    local checks
    local function check(_, _, given) return verdict.worst(checks, given) end
    return surgery.step({ check = check, force = options.force }, nil, function(draft, step)
        local value = find(draft, what)
        local name = value.name
        local side = value.is_input and "input" or "output"
        local ok, result, relation = pcall(change, step, value, options)
        if not ok then error(builder.is_declined(result) and tostring(result) or result, 0) end
        checks, step.relation = result, relation
        if relation.transposed or relation.freed then surgery.bring_check(step, check) end
        local now = assert(draft:value(name))
        return { name = name, side = side, type = tostring(now.declared or now.type) }
    end)
end

---@param data table
---@param out govsh.Output
function port.show(data, out)
    out:line(history.describe(data, ("the %s %s is %s"):format(data.side, data.name, data.type)))
end

return port
