-- The first value that differs from another model, or from what another runtime computed.

local compare = require "govsh.compare"
local core = require "govsh.core.compare"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local tensor_files = require "govsh.tensor.files"
local verdict = require "govsh.compare.verdict"

local diverge = {}

local NEIGHBOURS, LISTED_FAULTS = 3, 10

---@class govsh.DivergeRow
---@field value string
---@field node string
---@field error number
---@field made number
---@field faulty boolean

---@class govsh.Divergence: Verdict
---@field other? string The name of `value` in the other model.
---@field made? number
---@field inherited? number The largest error among the nearest paired values before it.
---@field path? govsh.DivergeRow[] Those values, it, and some that follow.
---@field faults? govsh.DivergeRow[] Later values whose nodes also make more error than rounding does.
---@field unknown? string[] Dumped names that the model lacks.

---@param match govsh.Match
---@return govsh.DivergeRow
local function row_of(match)
    local value = match.after
    return {
        value = value.name, node = value.producer.op, faulty = match.faulty,
        error = match.total.relative, made = match.made.relative,
    }
end

---The nearest paired values in one direction.
---@param start Value
---@param by_value table<Value, govsh.Match>
---@param next_values fun(value: Value): Value[]
---@return govsh.Match[]
local function nearest(start, by_value, next_values)
    local found, queue, seen = {}, { start }, {}
    for _, value in ipairs(queue) do
        for _, next_value in ipairs(next_values(value)) do
            if next_value and not seen[next_value] then
                seen[next_value] = true
                table.insert(by_value[next_value] and found or queue, by_value[next_value] or next_value)
            end
        end
    end
    return found
end

---@param value Value
---@return Value[]
local function sources(value)
    local node, list = value.producer, {}
    for _, group in ipairs(node and { node.inputs, node.captures } or {}) do
        for _, input in ipairs(group) do list[#list + 1] = input or nil end
    end
    return list
end

---@param value Value
---@return Value[]
local function results(value)
    local list = {}
    for _, user in ipairs(value.users) do
        for _, output in ipairs(user.outputs) do list[#list + 1] = output or nil end
    end
    return list
end

---@param inside govsh.Inside
---@param blamed govsh.Match
---@param result govsh.Divergence
local function trace_around(inside, blamed, result)
    local by_value, last = {}, blamed
    for _, match in ipairs(inside.matches) do by_value[match.after] = match end
    result.path = {}
    result.faults = {}
    result.inherited = 0.0
    for i, match in ipairs(nearest(blamed.after, by_value, sources)) do
        result.inherited = math.max(result.inherited, match.total.relative)
        if i <= NEIGHBOURS then table.insert(result.path, row_of(match)) end
    end
    for _ = 0, NEIGHBOURS do
        if last then table.insert(result.path, row_of(last)) end
        last = last and nearest(last.after, by_value, results)[1]
    end
    for _, match in ipairs(inside.matches) do
        if match.faulty and match ~= blamed and #result.faults < LISTED_FAULTS then
            table.insert(result.faults, row_of(match))
        end
    end
end

---@param inside govsh.Inside
---@param blamed govsh.Match
---@param result govsh.Divergence
local function blame(inside, blamed, result)
    local value = blamed.after
    local node = value.producer --[[@as Node]]
    result.verdict = "different"
    result.ok = false
    result.value = value.name
    result.other = blamed.before.name
    verdict.locate(result, node)
    -- The rule that made a node which both versions have is not what set them apart.
    if node.model:related(blamed.before.model) and blamed.before.model:node(node) then result.rule = nil end
    result.error, result.made = blamed.total.relative, blamed.made.relative
    if blamed.expected then
        result.summary = ('first difference at "%s"'):format(value.name)
        result.reason = "it " .. verdict.gap_text(blamed.total, blamed.expected, blamed.found, blamed.noise)
    else
        result.summary = ('no node makes more than rounding error; the most is made at "%s"'):format(value.name)
    end
    trace_around(inside, blamed, result)
end

---@param inside govsh.Inside
---@return govsh.Match?
local function most_made(inside)
    local most
    for _, match in ipairs(inside.matches) do
        if match.made.relative > (most and most.made.relative or 0) then most = match end
    end
    return most
end

---An aimed trial follows from more than its number, so it is replayed from its data.
---@param plan govsh.Plan
---@param found govsh.Counterexample
local function pin_inputs(plan, found)
    plan.trial = found.trial
    if not found.style:find "aimed" then return end
    plan.trial = nil
    for _, port in ipairs(plan.inputs) do
        port.data = port.after and found.inputs[port.after.name] or port.data
    end
end

---@param first govsh.Side
---@param second govsh.Side
---@param options govsh.CompareOptions
---@return govsh.Divergence
function diverge.from_model(first, second, options)
    local result = compare.verify(first, second, options) --[[@as govsh.Divergence]]
    local found = result.counterexample
    if not found or found.region then return result end
    local plan = compare.plan(first.model, second.model, compare.options(first, second, options))
    pin_inputs(plan, found)
    local inside = core.inside(first.model, second.model, plan, "differing")
    if not inside then return result end
    result.values, result.paired = inside.values, #inside.matches
    local blamed = inside.blamed or not inside.failed and most_made(inside)
    if blamed then
        blame(inside, blamed, result)
    elseif inside.failed then
        result.value = (inside.failed.outputs[1] or {}).name
        verdict.locate(result, inside.failed)
    end
    return result
end

---@param model Model
---@param path string
---@param given table<string, Datum> Gains the inputs that the dump holds.
---@return table<Value, Datum> reference
---@return string[] unknown
local function read_dump(model, path, given)
    local dumped, unknown = tensor_files.read_values(path, model)
    local reference = {}
    for name, datum in pairs(dumped) do
        local value = model:value(name) --[[@as Value]]
        if value.is_input then
            given[name] = given[name] or datum
        elseif value.producer and not value.is_constant and value.graph.role == "main" then
            reference[value] = datum
        end
    end
    return reference, unknown
end

---@param path string
---@param plan govsh.Plan
local function require_inputs(path, plan)
    local lacking = {}
    for _, port in ipairs(plan.inputs) do
        if not port.data and not port.after.weight then lacking[#lacking + 1] = '"' .. port.after.name .. '"' end
    end
    if #lacking > 0 then
        errors.raise("%s does not hold the input %s; give what it was computed from with inputs=PATH", path,
            format.list(lacking, 4))
    end
end

---@param inside? govsh.Inside
---@param problem? string
---@param count integer Of dumped values.
---@return govsh.Divergence
local function unblamed(inside, problem, count)
    if count == 0 then problem = "no dumped name is that of a value that the model computes" end
    if not inside or count == 0 or inside.failed then
        local reason = problem or inside and inside.failure
        return { verdict = "undecided", ok = false, reason = reason, summary = "undecided: " .. reason }
    end
    local largest = 0.0
    for _, match in ipairs(inside.matches) do largest = math.max(largest, match.total.relative) end
    local summary = (largest > 0 and "same results (within rounding, %s)" or "identical results (%s)")
    summary = summary:format(format.plural(#inside.matches, "value"))
    return { verdict = largest > 0 and "same" or "identical", ok = true, error = largest, summary = summary }
end

---@param path string A .npz file or a folder, which holds values under their names in the model.
---@param model Model
---@param options govsh.CompareOptions
---@return govsh.Divergence
function diverge.from_dump(path, model, options)
    options.given = options.given or {}
    local reference, unknown = read_dump(model, path, options.given)
    local plan = compare.plan(model, model, options)
    require_inputs(path, plan)
    plan.outputs = {}
    for value in pairs(reference) do table.insert(plan.outputs, { before = value, after = value }) end
    table.sort(plan.outputs, function(a, b) return a.after.id < b.after.id end)
    local inside, problem = core.inside(model, model, plan, reference)
    local result = unblamed(inside, problem, #plan.outputs)
    if inside and inside.blamed then blame(inside, inside.blamed, result) end
    result.values = inside and inside.values
    result.paired = inside and #inside.matches
    result.unknown = unknown
    return result
end

return diverge
