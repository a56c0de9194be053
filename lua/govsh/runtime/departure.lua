-- The node at which onnxruntime departs from the interpreter.
--
-- To make every value an output would switch off the very fusions that are most often at fault. So the model is cut
-- after its first k nodes, and k is found by halves.

local agreement = require "govsh.runtime.agreement"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local runtime = require "govsh.runtime"
local verdict = require "govsh.compare.verdict"

local departure = {}

---@class Departure: Verdict
---@field optimizer? string The lowest level of the runtime's optimizer at which it departs.

---@param options RuntimeCheck
---@param given table<string, Datum>
---@param optimizer? string In place of their own.
---@return RuntimeCheck
local function on_inputs(options, given, optimizer)
    optimizer = optimizer or options.optimizer
    return { given = given, rtol = options.rtol, atol = options.atol, optimizer = optimizer, trials = 1 }
end

---@param nodes Node[]
---@param count integer
---@return Value[] leaving What the first so many nodes give to the rest, or to the outputs.
local function frontier(nodes, count)
    local read, leaving = {}, {}
    for index = count + 1, #nodes do
        for _, input in ipairs(lists.joined(nodes[index].inputs, nodes[index].captures)) do read[input] = true end
    end
    for index = 1, count do
        for _, value in ipairs(nodes[index].outputs) do
            local leaves = value and (read[value] or value.is_output) and not value.is_constant
            if leaves then table.insert(leaving, value) end
        end
    end
    return leaving
end

---@param model Model
---@param whole Verdict
---@param options RuntimeCheck
---@return Node node
---@return Verdict there
local function first_departure(model, whole, options)
    local nodes = model.graph.nodes
    local good, bad, there = 0, #nodes, whole
    while bad - good > 1 do
        local middle = (good + bad) // 2
        local wanted = frontier(nodes, middle)
        message.progress("running the first %d of %d nodes", middle, #nodes)
        local result = wanted[1] and agreement.with_interpreter(model, options, wanted)
        if result and result.verdict == "different" then bad, there = middle, result else good = middle end
    end
    return nodes[bad], there
end

---@param model Model
---@param options RuntimeCheck
---@return string level
local function lowest_level(model, options)
    for _, level in ipairs { "off", "basic", "extended" } do
        if level == options.optimizer then return level end
        local result = agreement.with_interpreter(model, on_inputs(options, options.given, level))
        if result.verdict == "different" then return level end
    end
    return "on"
end

---@param model Model
---@param options RuntimeCheck
---@return Departure
function departure.find(model, options)
    local result = agreement.with_interpreter(model, options) --[[@as Departure]]
    if not result.counterexample then return result end
    local again = on_inputs(options, result.counterexample.inputs)
    result.optimizer = lowest_level(model, again)
    if result.place or not model.graph.nodes[1] then return result end
    local node, there = first_departure(model, result, again)
    verdict.locate(result, node)
    if result.failure then return result end
    result.value, result.error, result.reason = there.value, there.error, there.reason
    result.summary = ('%s departs at %s'):format(runtime.name(), result.place)
    return result
end

---Two models differ in the runtime because they do by the standard, or because it departs from that on one of them.
---@param first govsh.Side
---@param second govsh.Side
---@param options RuntimeCheck
---@return Departure
function departure.between(first, second, options)
    local result = agreement.verify(first, second, options) --[[@as Departure]]
    if not result.counterexample or result.failure then return result end
    local again = on_inputs(options, result.counterexample.inputs)
    local own = require("govsh.compare.diverge").from_model(first, second, again)
    if own.verdict == "different" then return own --[[@as Departure]] end
    for _, side in ipairs { second, first } do
        local found = departure.find(side.model, again)
        if found.verdict == "different" then
            found.reason = ("on %s the runtime departs from the interpreter: %s"):format(side.name, found.reason)
            return found
        end
    end
    return result
end

---For `reduce`: a smaller model counts only if it goes wrong in the same way.
---@param model Model
---@param options RuntimeCheck
---@return govsh.Criterion? criterion Absent if the runtime does not depart.
---@return Verdict first
function departure.criterion(model, options)
    local first = agreement.with_interpreter(model, options)
    return first.verdict == "different" and function(smaller, data)
        local result = agreement.with_interpreter(smaller, on_inputs(options, data))
        local is_alike = result.failure == first.failure and result.failed_at == first.failed_at
        if result.verdict ~= "different" or not is_alike then return nil end
        return result.failure and result.reason or ("in %s, %s"):format(runtime.name(), result.reason)
    end or nil, first
end

return departure
