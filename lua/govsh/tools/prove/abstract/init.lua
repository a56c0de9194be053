-- Proves one of a rule's patterns for all shapes, by running its guard and its right side on stand-ins along every way
-- that they can take. docs/proving.md says why that is a proof.

local Meanings = require "govsh.tools.prove.abstract.meaning"
local P = require "govsh.tools.prove.polynomial"
local claims = require "govsh.tools.prove.claims"
local handles = require "govsh.tools.prove.abstract.handles"
local machine = require "govsh.tools.prove.abstract.machine"
local match_of = require "govsh.tools.prove.abstract.match"
local new_builder = require "govsh.tools.prove.abstract.builder"
local numbers = require "govsh.tools.prove.abstract.numbers"
local operations = require "govsh.tools.prove.abstract.operations"
local path = require "govsh.tools.prove.abstract.path"
local queries = require "govsh.tools.prove.abstract.queries"
local query = require "govsh.tools.prove.query"
local replacement = require "govsh.graph.builder.replacement"
local scalar = require "govsh.tools.prove.scalar"
local solver = require "govsh.tools.prove.solver"
local standard = require "govsh.tools.prove.abstract.standard"
local undecided = require "govsh.tools.prove.undecided"

local refuse, UNKNOWN = operations.refuse, operations.UNKNOWN

local FIRST_OPSET = require("govsh.ops").OLDEST_OPSET

---@param match AbstractMatch
---@return Match
local function as_rule_sees(match)
    local m = operations.own { root = match.result.node, outputs = operations.own { match.result },
        nodes = queries.nodes_of(match.values), model = UNKNOWN, regions = UNKNOWN, exclusive = UNKNOWN }
    for name, value in pairs(match.bound) do m[name] = value end
    return m
end

---Where the right side is text, a guard has a match of its own and can only hold the rule back. So one that cannot be
---followed further may pass.
local function passes(rule, probe, match, m)
    if not rule.where then return true end
    local function holds(given) return operations.truth((machine.call(rule.where, given))) end
    if type(probe.to) == "function" then return holds(m) end
    return undecided.catch(holds, as_rule_sees(match)) ~= false
end

---What surrounds a lowering's own function only declines more often.
local function lowered(lowering, node, b)
    return machine.call(lowering, b, machine.index(node, "attrs"), table.unpack(node.operands, 1, node.count))
end

---@return AbstractValue? result Absent if the rule declines.
local function right_side(probe, lowering, match, m, b)
    local result
    machine.reset()
    if lowering then
        result = lowered(lowering, match.result.node, b)
    elseif type(probe.to) == "function" then
        result = machine.call(probe.to, m, b)
    else
        result = standard.call_in_any_order(replacement, b, probe.to, m)
    end
    if type(result) == "table" and not getmetatable(result) then result = result[1] or refuse "this result" end
    if not operations.truth(result) then return nil end
    return handles.is_value(result) and result or refuse "a result that is not known"
end

---@return boolean is_seen Whether inference surely finds that a new node does not take the type of an operand.
local function is_seen_faulty(value)
    if not (handles.is_value(value) and value.is_faulty) then return false end
    for _, operand in ipairs(value.node.misfits) do
        if not operand.is_faulty and handles.is_typed(operand) then return true end
    end
    for port = 1, value.node.count do
        if is_seen_faulty(value.node.operands[port]) then return true end
    end
    return false
end

---@return Scalar left Defined only where the facts of this way hold.
---@return Scalar right
local function elements_of(match, result)
    local meanings = Meanings.of(match)
    if result.dtype ~= match.result.dtype then operations.doubt "the two sides have one type" end
    if not meanings.facts:same(meanings:shape(match.result), meanings:shape(result)) then
        operations.doubt "the two sides have one shape"
    end
    local left, right = meanings:element(match.result), meanings:element(result)
    for _, truth in ipairs(path.facts.truths) do left = scalar.provided(left, truth, "the guard holds") end
    return left, right
end

---@param open string[] Gets the queries that normal forms leave to the solver.
local function follow(rule, probe, open)
    P.reset()
    machine.reset()
    local match = match_of(probe, numbers.whole(math.max(rule.opset or 0, FIRST_OPSET)))
    local m, lowering = as_rule_sees(match), rule.lowerings and rule.lowerings[probe.to]
    local b = new_builder(match.opset)
    local result = passes(rule, probe, match, m) and right_side(probe, lowering, match, m, b) or path.stop()
    -- A lowering declines where inference finds a fault.
    if lowering and is_seen_faulty(result) then path.stop() end
    if result.is_faulty then operations.doubt "each new node takes the types of its operands" end
    local left, right = elements_of(match, result)
    local rest = claims.remaining(left, right)
    if rest then table.insert(open, (query(left, rest))) end
end

---Gives up unless the two sides are equal on every way.
---@param rule Rule
---@param probe {from: Pattern, to: Pattern|function}
---@param budget {seconds: number} The solver's.
return function(rule, probe, budget)
    local open, count = {}, 0
    path.explore(function()
        follow(rule, probe, open)
        count = count + 1
    end)
    if count == 0 then operations.doubt "the rule fires" end
    if solver.first_solution(open, budget) then operations.doubt "the elements are equal" end
end
