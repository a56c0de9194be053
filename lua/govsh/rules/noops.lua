-- Nodes that give back their input.

local graph = require "govsh.graph.queries"
local sensitivity = require "govsh.graph.sensitivity"

---@param m Match
local function keeps_shape(m)
    for _, input in ipairs(m.root.inputs) do
        if input ~= m.x and not graph.covers(m.x.shape, input --[[@as Value]]) then
            return false, "the other operand may widen the shape"
        end
    end
    return true
end

---@param m Match
local function without_zero(m)
    local zero = m.root.inputs[2] --[[@as Value]] -- It is looked at only where it is subtracted.
    if sensitivity.shows_added_zero(m.outputs[1], zero) then return nil, "it turns -0 into 0, and that is read" end
    return m.x
end

---@param m Match
---@param b Builder
local function skip_dropout(m, b)
    local mask, training = m.root.outputs[2], m.root.inputs[3]
    if training and graph.scalar(training) ~= false then return nil, "it may be in training mode" end
    if not mask then return m.x end
    if mask.use_count == 0 then return m.x, false end
    if b.opset < 12 then return nil, "its mask is used, which runtimes fill differently before opset 12" end
    return m.x, b.Expand(b:const(true), b.Shape(m.x))
end

---@type Rule[]
return {
    { name = "identity", stage = "clean", help = "Removes an Identity.", from = "Identity(x)", to = "x" },
    {
        name = "dropout", stage = "clean", help = "Removes a Dropout that is not in training mode.",
        from = "results... = Dropout<_...>(x, ratio?, training?)", to = skip_dropout,
    },
    {
        name = "add_zero", stage = "clean", help = "Removes the addition or subtraction of zero.",
        from = { "Add(x, 0)", "Sub(x, 0)" }, where = keeps_shape, to = without_zero,
    },
    {
        name = "times_one", stage = "clean", help = "Removes a multiplication, division or power by one.",
        from = { "Mul(x, 1)", "(Div|Pow)(x, 1)" }, to = "x",
        where = function(m)
            if m.root.op == "Pow" and m.x.dtype == "int64" then return false, "runtimes round it through double" end
            return keeps_shape(m)
        end,
    },
    {
        name = "one_operand", stage = "clean", help = "Removes a Concat, Sum, Mean, Min or Max of one input.",
        from = { "Concat<axis=_>(x)", "(Sum|Mean|Min|Max)(x)" }, to = "x",
    },
    {
        name = "one_part", stage = "clean", help = "Removes a Split into one part.",
        from = "Split<_...>(x, lengths?)", where = function(m) return #m.root.outputs == 1 end, to = "x",
    },
    {
        name = "with_itself", stage = "clean", help = "Removes the And, Or, Min or Max of a value with itself.",
        from = "(And|Or|Min|Max)(x, x)", to = "x",
    },
    {
        name = "same_where", stage = "clean", help = "Removes a Where that chooses between a value and itself.",
        from = "Where(c, x, x)", where = keeps_shape, to = "x",
    },
    {
        name = "twice_negated", stage = "clean", help = "Removes a Neg of a Neg, and a Not of a Not.",
        from = { "Neg(Neg(x))", "Not(Not(x))" }, to = "x",
    },
    {
        name = "idempotent", stage = "clean",
        help = "Removes a Relu or Abs of what is never negative, and the rounding of whole numbers.",
        from = {
            "y = (Relu|Abs|Sigmoid|Exp)(x); (Relu|Abs)(y)",
            "y = (Floor|Ceil|Round|Sign)(x); (Floor|Ceil|Round)(y)",
        },
        where = function(m)
            local may_be_negative = m.y.producer.op == "Abs" and m.root.op == "Relu" and not graph.is_float(m.y)
            return not may_be_negative, "the Abs of the lowest integer is negative"
        end,
        to = "y",
    },
}
