-- The places where a rule that holds on small models is likely to stop holding. Models there are too large or too
-- odd for the solver, so they are only run.

local edges = {}

---@class Edge What a model is to have.
---@field rank? integer
---@field long? integer The length of one axis.
---@field length? integer That of every axis.
---@field widens? boolean A further operand is longer than the first, which then broadcasts.
---@field dtype? string
---@field is_named? boolean It lies past a number in the rule.
---@field is_symbolic? boolean Its inputs declare names in place of lengths.
---@field is_bold? boolean Attributes that no sample plans take other values than their defaults.

local MOST_AXES, LONGEST_AXIS = 16, 1 << 20
-- Exporters write "to the end" so, and no tensor is as long.
local ENDLESS = 1 << 62
local TYPES = { "int64", "uint64", "int8", "double", "float16" }

---@param rule Rule
---@param probe RuleProbe
---@return integer[] numbers The whole ones in its text, without their signs, in order.
local function numbers_in(rule, probe)
    local text = probe.from.text .. " " .. (type(rule.to) == "string" and rule.to or "")
    local seen, numbers = {}, {}
    for digits in text:gmatch "%f[%w_.]%d[%d.]*[eE]?%d*" do
        local number = math.tointeger(tonumber(digits))
        if number and number > 1 and number < ENDLESS and not seen[number] then table.insert(numbers, number) end
        seen[number or 0] = true
    end
    table.sort(numbers)
    return numbers
end

---An index n is the last one at length n + 1, so it takes n + 2 to get past it.
---@param rule Rule
---@param probe RuleProbe
---@return Edge[]
---@return integer[] unreached The numbers that no model can get past.
function edges.of(rule, probe)
    local list = { { rank = 0 }, { rank = 5 }, { long = 0 }, { long = 5 }, { is_symbolic = true }, { is_bold = true },
        { rank = 0, widens = true }, { rank = 1, length = 1, widens = true }, { long = 1, widens = true } }
    local unreached = {}
    for _, dtype in ipairs(TYPES) do table.insert(list, { dtype = dtype }) end
    for _, number in ipairs(numbers_in(rule, probe)) do
        if number > 3 and number + 2 <= MOST_AXES then
            table.insert(list, { rank = number + 2, is_named = true })
        end
        if number > LONGEST_AXIS then
            table.insert(unreached, number)
        elseif number > 3 then
            table.insert(list, { long = number + 2, is_named = true })
        end
    end
    return list, unreached
end

---The same model with names for about half the lengths of its inputs. Equal lengths may share one.
---@param sketch Sketch
---@param rng Rng
---@return Sketch
function edges.with_symbols(sketch, rng)
    local draft, inputs, outputs = sketch.model:fork(), {}, {}
    local shares = rng:chance(0.6)
    for port, input in ipairs(draft.inputs) do
        local shape = input.shape or {}
        for axis, length in ipairs(shape) do
            if length == 1 or rng:chance(0.5) then
                shape[axis] = shares and "n" .. length or "m" .. port * MOST_AXES + axis
                sketch.sizes[shape[axis]] = length --[[@as integer]]
            end
        end
        inputs[port] = { value = input, type = { kind = "tensor", dtype = input.dtype, shape = shape } }
    end
    for port, output in ipairs(draft.outputs) do
        outputs[port] = { value = output, type = output.dtype and { kind = "tensor", dtype = output.dtype } }
    end
    draft:set_inputs(draft.graph, inputs)
    draft:set_outputs(draft.graph, outputs)
    sketch.model = draft:snapshot()
    return sketch
end

return edges
