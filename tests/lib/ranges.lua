-- Holds what a model computes against the ranges that were inferred for it.

local eval = require "govsh.core.eval"
local range = require "govsh.core.range"
local tensor = require "govsh.core.tensor"

local ranges = {}

local function holds(known, x)
    if x ~= x then return known.nan end
    if math.abs(x) == math.huge then return x > 0 and known.plus_infinity or x < 0 and known.minus_infinity end
    if not known.low then return false end
    if known.ends_only then return x == known.low or x == known.high end
    return known.low <= x and x <= known.high and (not known.whole or x % 1 == 0)
end

function ranges.text(known)
    local words = { known.low and ("%.9g to %.9g"):format(known.low, known.high) or "no number" }
    for _, flag in ipairs { "whole", "ends_only", "nan", "minus_infinity", "plus_infinity" } do
        words[#words + 1] = known[flag] and flag or nil
    end
    return table.concat(words, " ")
end

---The first element of a tensor or sequence that the range does not hold.
function ranges.stray(known, datum)
    if datum.kind then
        for _, item in ipairs(datum.kind ~= "map" and datum or {}) do
            local stray = ranges.stray(known, item)
            if stray then return stray end
        end
        return nil
    end
    local kind = tensor.dtype(datum.dtype).kind
    if kind == "string" or kind == "complex" then return nil end
    for _, x in ipairs(datum:cast "double":list()) do
        if not holds(known, x) then return x end
    end
end

---Ranges in which each input is assumed to be just what is fed, which leaves a rule the least room.
function ranges.around(model, feeds)
    local found = range.new(model)
    for _, input in ipairs(model.inputs) do
        local fed = feeds[input] or feeds[input.name]
        if fed and not fed.kind then found:assume(input, range.of_tensor(fed)) end
    end
    return found
end

---Runs the model, and describes each value at any depth that leaves its range.
function ranges.faults(model, found, feeds, options)
    local faults = {}
    local function observe(step)
        for port, datum in ipairs(step.outputs) do
            local known = datum and found:of(step.node.outputs[port])
            local stray = known and ranges.stray(known, datum)
            if stray then
                table.insert(faults, ("%s gives %.17g, not in %s"):format(step.node, stray, ranges.text(known)))
            end
        end
    end
    local generic = options and options.generic
    local _, failure = eval.values(model, feeds, model.outputs,
        { partial = true, observe = observe, generic = generic })
    return faults, failure and failure.message
end

return ranges
