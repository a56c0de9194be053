-- Shrinks a model, its sizes and its weights for as long as a check keeps failing.

local agreement = require "govsh.runtime.agreement"
local compare = require "govsh.compare"
local core = require "govsh.core.compare"
local criterion = require "govsh.tools.criterion"
local departure = require "govsh.runtime.departure"
local errors = require "govsh.base.errors"
local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local infer = require "govsh.core.infer"
local inputs = require "govsh.compare.inputs"
local message = require "govsh.base.message"
local ops = require "govsh.core.ops"
local piece = require "govsh.compare.piece"
local settings = require "govsh.base.settings"
local system = require "govsh.base.system"
local tensor = require "govsh.core.tensor"

local reduce = {}

-- A copy that is far more wrong than the model was has a fault that shrinking put there.
local MOST_GROWTH = 100
local MOST_PLAIN_TRIES = 40

---@class govsh.Case
---@field model Model
---@field reference? Model Where the check is `verify`.
---@field data table<string, Datum>
---@field reason? string Why it fails.

---@class govsh.Reducer
---@field case govsh.Case The smallest so far.
---@field check fun(case: govsh.Case): string?
---@field valid boolean The first model passed `check`, so every copy must.
---@field checks integer

---@param model Model
---@return boolean
local function is_valid(model)
    for _, fault in ipairs(infer.check(model)) do
        if not fault.unchecked then return false end
    end
    return true
end

---Keeps the copy that `make` gives, if there can be one and it still fails.
---@param reducer govsh.Reducer
---@param make fun(): govsh.Case?
---@return boolean
local function attempt(reducer, make)
    local made, case = pcall(make)
    if not made and system.interrupted() then error(case, 0) end
    if not made or not case or (reducer.valid and not is_valid(case.model)) then return false end
    reducer.checks = reducer.checks + 1
    message.progress("%s left, check %d", format.plural(reducer.case.model.node_count, "node"), reducer.checks)
    case.reason = reducer.check(case)
    reducer.case = case.reason and case or reducer.case
    return case.reason ~= nil
end

---@param case govsh.Case One with a reference.
---@param options govsh.CompareOptions
---@param relation? govsh.Relation
---@return govsh.Plan
local function plan_of(case, options, relation)
    local given = { given = case.data, rtol = options.rtol, atol = options.atol, relation = relation }
    return compare.plan(case.reference, case.model, given)
end

-- Nodes. A model is cut only at values whose data is known and, with a reference, that the reference has too.

---@class govsh.Cuts
---@field case govsh.Case
---@field points Value[] In running order.
---@field partners table<Value, Value> From the model's values to the reference's.
---@field blamed? Value

---@param case govsh.Case
---@param options govsh.CompareOptions
---@return govsh.Cuts
local function find_cuts(case, options)
    local cuts = { case = case, points = {}, partners = {} }
    if case.reference then
        local plan = plan_of(case, options, options.relation)
        local inside = core.inside(case.reference, case.model, plan, "differing") or { matches = {} }
        for _, list in ipairs { inside.matches, plan.inputs, plan.outputs } do
            for _, pair in ipairs(list) do
                if pair.after then cuts.partners[pair.after] = pair.before end
            end
        end
        cuts.blamed = inside.blamed and inside.blamed.after
    end
    for _, node in ipairs(case.model.graph.nodes) do
        for _, value in ipairs(node.op ~= "Constant" and node.outputs or {}) do
            local is_point = value and value.use_count > 0 and (not case.reference or cuts.partners[value])
            if is_point then table.insert(cuts.points, value) end
        end
    end
    return cuts
end

---@param cuts govsh.Cuts
---@param kept Value[]
---@return table<Node, true> nodes
---@return table<Node, true>? reference_nodes
---@return Value[] edge
local function cones_of(cuts, kept)
    local is_point, origins, roots = {}, {}, {}
    for _, value in ipairs(cuts.points) do is_point[value] = true end
    local nodes, edge = piece.cone(kept, function(value) return is_point[value] end)
    if not cuts.case.reference then return nodes, nil, edge end
    for value, partner in pairs(cuts.partners) do origins[partner] = value end
    for i, value in ipairs(kept) do roots[i] = cuts.partners[value] end
    local others, other_edge = piece.cone(roots, function(value) return origins[value] ~= nil end)
    for _, value in ipairs(other_edge) do edge[#edge + 1] = origins[value] end
    return nodes, others, edge
end

---@param value Value
---@param nodes table<Node, true>
---@return boolean
local function leaves(value, nodes)
    for _, user in ipairs(value.users) do
        if user.graph == value.graph and not nodes[user] then return true end
    end
    return value.is_output
end

---@param cuts govsh.Cuts
---@param kept Value[]
---@return govsh.Case?
local function cut_case(cuts, kept)
    local case = cuts.case
    local ins = {}
    local outs = {}
    local wanted = {}
    local seen = {}
    local nodes, others, edge = cones_of(cuts, kept)
    for _, value in ipairs(edge) do
        if not seen[value] and not nodes[value.producer or false] then wanted[#wanted + 1] = value end
        seen[value] = true
    end
    local results = eval.values(case.model, case.data, wanted, { seed = settings.get "seed", reuse = true })
    local data = {}
    for i, value in ipairs(wanted) do
        ins[i] = { value = value, name = value.name }
        data[value.name] = results[i]
    end
    for _, value in ipairs(kept) do
        if leaves(value, nodes) then outs[#outs + 1] = { value = value, name = value.name } end
    end
    local smaller = { model = piece.cut(case.model, nodes, ins, outs, data), data = data }
    for _, ports in ipairs(others and { ins, outs } or {}) do
        for _, port in ipairs(ports) do port.value = cuts.partners[port.value] end
    end
    smaller.reference = others and piece.cut(case.reference, others, ins, outs, data)
    return #outs > 0 and smaller or nil
end

---Delta debugging: tries without ever shorter runs of the values.
---@param reducer govsh.Reducer
---@param cuts govsh.Cuts
local function drop_nodes(reducer, cuts)
    local function keeps_failing(kept) return attempt(reducer, function() return cut_case(cuts, kept) end) end
    if cuts.blamed and keeps_failing { cuts.blamed } then return end
    local kept, length = cuts.points, (#cuts.points + 1) // 2
    keeps_failing(kept)
    while #kept > 1 do
        local start, count = 1, #kept
        while start <= #kept do
            local rest = table.move(kept, start + length, #kept, start, table.move(kept, 1, start - 1, 1, {}))
            if #rest > 0 and keeps_failing(rest) then kept = rest else start = start + length end
        end
        if length == 1 and #kept == count then break end
        length = math.max(1, math.min(length, #kept) // 2)
    end
end

-- Sizes and elements.

---@param case govsh.Case
---@param change fun(tensor: Tensor): Tensor
---@param change_node? fun(draft: Model, node: Node)
---@return govsh.Case
local function map_case(case, change, change_node)
    local data = {}
    for name, datum in pairs(case.data) do
        data[name] = type(datum) == "table" and datum or change(datum --[[@as Tensor]])
    end
    local reference = case.reference and piece.map(case.reference, data, change, change_node)
    return { model = piece.map(case.model, data, change, change_node), reference = reference, data = data }
end

---@param case govsh.Case
---@param model Model
---@return Tensor[]
local function tensors_of(case, model)
    local list = {}
    for _, name in ipairs(format.keys(case.data)) do
        list[#list + 1] = type(case.data[name]) ~= "table" and case.data[name] or nil
    end
    for _, value in ipairs(piece.constants(model)) do list[#list + 1] = value.weight or value.const end
    return list
end

---@param reducer govsh.Reducer
---@param from integer
---@return boolean
local function shrink_size(reducer, from)
    for _, to in ipairs { 1, 2, from // 2 } do
        for variant = 0, to < from and 3 or -1 do
            local how = { from = from, to = to, start = variant % 2 * (from - to), in_shapes = variant >= 2 }
            local function regroup(draft, node)
                if node.attr_specs.group and node.attrs.group == from then draft:set_attr(node, "group", to) end
            end
            local function shrink(item) return piece.shrink(item, how) end
            if attempt(reducer, function() return map_case(reducer.case, shrink, regroup) end) then return true end
        end
    end
    return false
end

---@param reducer govsh.Reducer
local function shrink_sizes(reducer)
    local stuck = { [0] = true, [1] = true }
    while true do
        local largest
        for _, item in ipairs(tensors_of(reducer.case, reducer.case.model)) do
            for _, size in ipairs(item.shape) do
                if not stuck[size] then largest = math.max(largest or 0, size) end
            end
        end
        if not largest then return end
        stuck[largest] = not shrink_size(reducer, largest)
    end
end

local PLAINER = {
    function(item) return tensor.new(1, item.dtype, item.shape) end,
    function(item) return ops.apply("Round", { item }) end,
}

---A weight that only one side has is part of how they differ, or of how they agree, so it stays.
---@param reducer govsh.Reducer
local function simplify_elements(reducer)
    local case, shared = reducer.case, {}
    for _, item in ipairs(tensors_of(case, case.reference or case.model)) do shared[item:hash()] = true end
    for i, item in ipairs(tensors_of(case, case.model)) do
        local eligible = i <= MOST_PLAIN_TRIES and shared[item:hash()] and tensor.dtype(item.dtype).kind == "float"
        for _, plainer in ipairs(eligible and item.count > 1 and PLAINER or {}) do
            local function change(other) return other:identical(item) and plainer(other) or other end
            if attempt(reducer, function() return map_case(reducer.case, change) end) then break end
        end
    end
end

-- The two kinds of check.

---@param case govsh.Case One with a reference.
---@param options RuntimeCheck
---@return Verdict?
local function verify_case(case, options)
    local plan = plan_of(case, options)
    if #plan.differences > 0 then return nil end
    if options.runtime then return agreement.of_plan(case.reference, case.model, plan, options) end
    return require("govsh.compare.verdict").of_answer(core.models(case.reference, case.model, plan))
end

---@param reference govsh.Side
---@param own govsh.Side
---@param options RuntimeCheck
---@return govsh.Case case
---@return fun(case: govsh.Case): string?
local function start_with_verify(reference, own, options)
    local first = (options.runtime and agreement or compare).verify(reference, own, options)
    local found = first.counterexample
    if first.verdict ~= "different" then
        return errors.raise("there is nothing to reduce: against %s, %s", reference.name, first.summary)
    elseif not found or found.region then
        return errors.raise("no inputs of the whole model show this difference: %s", first.reason)
    end
    local limit = first.error and math.max(MOST_GROWTH * first.error, 0.1)
    local whole = { model = own.model, reference = reference.model, data = found.inputs, reason = first.reason }
    return whole, function(case)
        local result = verify_case(case, options)
        if not result or result.verdict ~= "different" then return nil end
        if not result.counterexample or not result.value ~= not first.value then return nil end
        return (not limit or (result.error or math.huge) <= limit) and result.reason or nil
    end
end

---@param model Model
---@param data table<string, Datum>
---@return boolean
local function runs(model, data)
    return select(2, eval.values(model, data, model.outputs, { partial = true, discard = true })) == nil
end

---@param own govsh.Criterion
---@param model Model
---@param given? table<string, Datum>
---@return govsh.Case case
---@return fun(case: govsh.Case): string?
local function start_with_criterion(own, model, given)
    local data = inputs.make(model, { given = given }).data
    local reason, ran = own(model, data), runs(model, data)
    if not reason then errors.raise "there is nothing to reduce: the check passes on this model" end
    return { model = model, data = data, reason = reason }, function(case)
        return (not ran or runs(case.model, case.data)) and own(case.model, case.data) or nil
    end
end

---@param options {check?: function|string, run?: string|string[], against?: any, runtime?: string}|govsh.CompareOptions
---@return govsh.Case smallest
---@return integer checks
function reduce.run(options)
    local own, side = criterion.of(options), compare.side "@"
    local reducer = { valid = is_valid(side.model), checks = 1 }
    if options.runtime and not options.against then
        local check, first = departure.criterion(side.model, options --[[@as RuntimeCheck]])
        own = check or errors.raise("there is nothing to reduce: in the runtime, %s", first.summary)
        options.given = first.counterexample and first.counterexample.inputs or options.given
    end
    if own then
        reducer.case, reducer.check = start_with_criterion(own, side.model, options.given)
    else
        local reference = compare.side(options.against or "@0")
        options.relation = compare.relation(reference, side)
        reducer.case, reducer.check = start_with_verify(reference, side, options --[[@as RuntimeCheck]])
    end
    drop_nodes(reducer, find_cuts(reducer.case, options))
    shrink_sizes(reducer)
    simplify_elements(reducer)
    return reducer.case, reducer.checks
end

return reduce
