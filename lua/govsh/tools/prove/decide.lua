-- Decides one case: are the two models the same function, wherever the first is defined?

local array = require "govsh.tools.prove.array"
local Case = require "govsh.tools.prove.case"
local cases = require "govsh.tools.prove.cases"
local claims = require "govsh.tools.prove.claims"
local entries = require "govsh.ops"
local evaluate = require "govsh.tools.prove.evaluate"
local execute = require "govsh.tools.prove.execute"
local numbers = require "govsh.tools.prove.numbers"
local P = require "govsh.tools.prove.polynomial"
local query = require "govsh.tools.prove.query"
local scalar = require "govsh.tools.prove.scalar"
local solver = require "govsh.tools.prove.solver"
local trial = require "govsh.tools.prove.trial"
local undecided = require "govsh.tools.prove.undecided"

---@class Finding
---@field verdict "proved"|"refuted"|"undecided"|"tested"|"open"|"void" Void: its left side was nowhere defined.
---@field case Case
---@field reason? string
---@field kind? "values"|"shape"|"invalid" Of a refutation.
---@field point? Point Of a refutation.
---@field index? integer
---@field left? Tensor
---@field right? Tensor
---@field conditions? table<string, true> Of a proof.
---@field readings? table<string, true>
---@field fixed? string[] The weights that a proof kept as they were drawn.

---@class Goal One element of one output.
---@field output integer
---@field index integer
---@field is_exact boolean It is no float.
---@field left Scalar
---@field right Scalar

local SEARCH_STYLES = { "mixed", "mixed", "fractions", "wide", "huge", "indices" }

-- A few roundings of a float. A smaller difference is no counterexample.
local ROUNDING = 4e-7
-- The solver's numbers are rounded to floats, which may take them back over a threshold.
local NUDGES = { 1, 1 + 1e-6, 1 - 1e-6, 2, 0.5 }

local function symbols_for(case, is_fixed)
    local left, right, fixed = {}, {}, {}
    for _, port in ipairs(case.ports) do
        if port.const and is_fixed(port) then
            fixed[#fixed + 1] = port.name
        else
            local traits = execute.traits_of(require("govsh.core.tensor").new({}, port.dtype, { 0 }))
            left[port.name] = array.new(port.shape, function(index)
                return scalar.new(P.atom("symbol", {}, {
                    name = index .. " " .. port.name, tensor = port.name, index = index, traits = traits,
                    is_truth = traits.kind == "bool", is_whole = traits.kind ~= "float",
                    sign = traits.lowest == 0 and "nonnegative" or nil,
                }))
            end)
            local later = port.const and case.after:value(port.name)
            local is_same = not port.const or later and later.const and later.const:identical(port.const)
            right[port.name] = is_same and left[port.name] or nil
        end
    end
    return left, right, fixed
end

local function goals_of(lefts, rights)
    local goals = {}
    for output, left in ipairs(lefts) do
        for index, element in ipairs(left) do
            goals[#goals + 1] = { output = output, index = index, left = element, right = rights[output][index],
                is_exact = not (left.dtype:find "float" or left.dtype == "double") }
        end
    end
    return goals
end

local function as_number(element) return element == true and 1 or element or 0 end

local function is_near(a, b, tolerance)
    return a == b or math.abs(a - b) <= tolerance and math.abs(a - b) < math.huge
end

---Whether the terms of one side give what the interpreter does; nil if none of them is defined at the point.
local function agrees(goals, side, value_of, results)
    local seen
    for _, goal in ipairs(goals) do
        local value, size = value_of(goal[side])
        if value and value == value then
            local result = results[goal.output]
            local tolerance = (result.dtype:find "float16" and 3e-2 or 1e-4) * (size + 1)
            if not is_near(value, as_number(result:item(goal.index)), tolerance) then return false end
            seen = true
        end
    end
    return seen
end

---A proof counts only if its terms are seen to be defined somewhere, and to be what the interpreter computes there.
local function is_witnessed(case, goals)
    local disagrees = false
    for seed, style in ipairs(trial.STYLES) do
        local point = case:point(seed, style)
        local value_of = evaluate(point)
        local before = case:run(case.model, point)
        local after = case:run(case.after, point)
        local left = before and after and agrees(goals, "left", value_of, before)
        if left and agrees(goals, "right", value_of, after) then return true end
        disagrees = disagrees or before and after and left ~= nil
    end
    return disagrees and undecided.raise "the prover and the interpreter read an operator differently"
end

---The goals that normal forms do not settle.
local function open_goals(goals)
    local open = {}
    for _, goal in ipairs(goals) do
        local right = claims.remaining(goal.left, goal.right)
        if right then table.insert(open, setmetatable({ right = right }, { __index = goal })) end
    end
    return open
end

local function terms_differ(goal, value_of)
    local left, left_size = value_of(goal.left)
    if not left or left - left ~= 0 then return false end
    local right, right_size = value_of(goal.right)
    return not right or right == right
        and not is_near(left, right, goal.is_exact and 0.5 or ROUNDING / 2 * (left_size + right_size))
end

---Applies the rule anew with the point's weights, and has the interpreter run both models. Where the terms are no sure
---guide, rounding could pass for a fault, so only a gross difference between finite numbers counts.
---@param size? number Of what was summed for the element; absent if the terms have no value at the point.
local function confirmed(case, goal, point, size)
    local again = case:with_weights(point)
    local before = again and again:run(again.model, point)
    if not before then return nil end
    local left, after, problem = before[goal.output], again:run(again.after, point)
    local finding = { verdict = "refuted", case = again, point = point, left = left }
    if not after then
        finding.kind, finding.reason = "invalid", "the rewritten model fails: " .. problem
        return finding
    end
    local a = as_number(left:item(goal.index))
    local b = as_number(after[goal.output]:item(goal.index))
    local is_unguided = not size or again ~= case and not cases.is_plain(case.rule)
    local rounding = (is_unguided or left.dtype:find "float16") and 1e-2 * (math.abs(a) + (size or 0))
        or ROUNDING * math.abs(a)
    if a ~= a or a == b or not goal.is_exact and is_near(a, b, rounding) then return nil end
    if not size and (a - a ~= 0 or b - b ~= 0) then return nil end
    finding.kind = "values"
    finding.right = after[goal.output]
    finding.index = goal.index
    finding.reason = "the two sides give different results"
    return finding
end

---@return Finding? refutation
---@return boolean? terms_differ
local function sample(case, open, symbols)
    local seen
    for seed, style in ipairs(SEARCH_STYLES) do
        local point = case:point(seed, style, symbols)
        local value_of = evaluate(point)
        for _, goal in ipairs(open) do
            if terms_differ(goal, value_of) then
                local finding = confirmed(case, goal, point, select(2, value_of(goal.left)))
                if finding then return finding end
                seen = true
                break
            end
        end
    end
    return nil, seen
end

local function point_of(case, solution, names, nudge)
    local point = case:point(1, "above one")
    for name, atom in pairs(names) do
        local value = solution[name]
        if value and not atom.is_whole then value = value * nudge end
        if value then point[atom.tensor][atom.index] = not atom.is_truth and value or value == 1 end
    end
    for name, held in pairs(case:tensors(point)) do point[name] = held:list() end
    return point
end

local function try_solution(case, goal, solution, names)
    for _, nudge in ipairs(NUDGES) do
        local point = Case.attempt(point_of, case, solution, names, nudge)
        if not point then return nil end
        local value_of = evaluate(point)
        local differ, left, size = terms_differ(goal, value_of), value_of(goal.left)
        local finding = (differ or left ~= left) and confirmed(case, goal, point, differ and size or nil)
        if finding then return finding end
    end
end

---@return Finding? refutation Absent if all is proved.
local function solve(case, open, budget)
    local texts, names = {}, {}
    for index, goal in ipairs(open) do texts[index], names[index] = query(goal.left, goal.right) end
    local index, solution = solver.first_solution(texts, budget)
    if not index then return nil end
    local goal = open[index]
    local finding = try_solution(case, goal, solution, names[index])
    if finding then return finding end
    for _, margin in ipairs { 1e-3, 2 * ROUNDING } do
        local text, own_names = query(goal.left, goal.right, margin)
        index, solution = solver.first_solution({ text }, budget)
        finding = index and try_solution(case, goal, solution, own_names)
        if finding then return finding end
    end
    return undecided.raise(index and "the solver finds a difference that the interpreter does not confirm"
        or "the two sides differ, but by no more than rounding does")
end

local function conditions_of(goals)
    local conditions = {}
    for _, goal in ipairs(goals) do
        for _, meaning in pairs(goal.left.needs or {}) do conditions[meaning] = true end
    end
    return conditions
end

local function executed(case, model, data, point, symbols)
    local lowered = case.rule.lowers or ""
    local expanded = execute.expanded(model, entries.of(lowered).meaning and lowered)
    if expanded ~= model then
        data = case:trace(expanded, point) or undecided.raise "an operator's body cannot be run"
    end
    return execute.run(expanded, data, symbols)
end

local function decide_with(case, traces, is_fixed, budget)
    P.reset()
    numbers.read = {}
    local left, right, fixed = symbols_for(case, is_fixed)
    local goals = goals_of(executed(case, case.model, traces.before, traces.point, left),
        executed(case, case.after, traces.after, traces.point, right))
    local open = open_goals(goals)
    local finding, differs = sample(case, open, left)
    if finding then return finding end
    if not is_witnessed(case, goals) then return { verdict = "void", case = case } end
    if differs and #fixed < #case.weights then undecided.raise "it may differ for other weights" end
    if open[1] and not budget then return { verdict = "open", case = case } end
    return solve(case, open, budget)
        or { verdict = "proved", case = case, conditions = conditions_of(goals), readings = numbers.read,
        fixed = fixed }
end

local function unknown_op(case)
    for _, model in ipairs { case.model, case.after } do
        for op in pairs(model:op_counts()) do
            if not (require("govsh.core.ops").describe(op) or {}).evaluable and not execute.knows(op) then return op end
        end
    end
end

-- A rule in Lua may have read its weights. So if it is not right for all, some are kept as they are.
local FIXINGS = {
    function() return false end, function(port) return port.const.count == 1 end, function() return true end,
}

local function count_fixed(case, is_fixed)
    local count = 0
    for _, port in ipairs(case.ports) do count = count + (port.const and is_fixed(port) and 1 or 0) end
    return count
end

---@param case Case
---@param may_fix boolean
---@param budget? {seconds: number} The solver's. Without it, a case that needs the solver is left open.
---@return Finding
return function(case, may_fix, budget)
    local unknown = unknown_op(case)
    if unknown then return { verdict = "undecided", case = case, reason = "the prover does not know " .. unknown } end
    local finding, traces = trial.run(case)
    local reason = nil
    local fixed = -1
    if finding then return finding end
    for index = 1, may_fix and #FIXINGS or 1 do
        if count_fixed(case, FIXINGS[index]) > fixed then
            fixed = count_fixed(case, FIXINGS[index])
            finding, reason = undecided.catch(decide_with, case, traces, FIXINGS[index], budget)
            if finding then return finding end
        end
    end
    return { verdict = "undecided", case = case, reason = reason }
end
