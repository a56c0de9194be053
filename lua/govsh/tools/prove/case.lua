-- A small model before and after one application of a rule, and what the interpreter makes of the two.

local Rng = require "govsh.tools.prove.rng"
local errors = require "govsh.base.errors"
local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local infer = require "govsh.core.infer"
local batch = require "govsh.rewrite.batch"
local system = require "govsh.base.system"
local tally = require "govsh.rewrite.tally"

---@alias Point table<string, any[]> The elements of each input and weight, by its name.

---@class Case: Sketch
---@field rule Rule
---@field after Model
---@field probe RuleProbe The pattern that matched.
---@field ops string[] The operators that it matched.
---@field ports {name: string, dtype: string, shape: integer[], const: Tensor?}[] The inputs, then the weights.
---@field count integer Of their elements.
---@field is_long? boolean It has a long axis, and is left out if that makes it too large to decide.
---@field order? integer
local Case = {}
Case.__index = Case

local MOST_BYTES = 1 << 26

---As pcall, but Ctrl-C goes through.
---@param body function
---@param ... any
---@return any result
---@return string? problem
function Case.attempt(body, ...)
    local ok, result = pcall(body, ...)
    if ok then return result end
    if system.interrupted() then error(result, 0) end
    return nil, errors.message(result)
end

---@param model Model
---@return string? fault
function Case.fault(model)
    for _, fault in ipairs(infer.check(model)) do
        if not fault.unchecked then return fault.message end
    end
end

local function ports_of(sketch)
    local ports, count = {}, 0
    for _, input in ipairs(sketch.model.inputs) do
        local shape = input.shape or errors.raise("the input %s needs a shape", input.name)
        for axis, size in ipairs(shape) do shape[axis] = math.type(size) and size or sketch.sizes[size] or 2 end
        ports[#ports + 1] = { name = input.name, dtype = input.dtype, shape = shape }
    end
    for _, name in ipairs(sketch.weights) do
        local const = sketch.model:value(name).const
        ports[#ports + 1] = { name = name, dtype = const.dtype, shape = const.shape, const = const }
    end
    for _, port in ipairs(ports) do count = count + require("govsh.tools.prove.array").count(port.shape) end
    return ports, count
end

---Applies the rule once, as `rewrite` would.
---@param rule Rule
---@param sketch Sketch
---@return Case? case Absent if it does not fire.
function Case.new(rule, sketch)
    local draft, case = sketch.model:fork(), nil
    local run = { draft = draft, options = { once = true, limit = 1 }, report = tally.new(), applied = 0, budget = 1 }
    batch.run(run, { rule }, function(found, probe, m, b)
        local ops = {}
        for index, node in ipairs(m.nodes) do ops[index] = format.operator(node) end
        local applied = batch.apply(found, probe, m, b)
        case = applied and { rule = rule, probe = probe, ops = ops } or nil
        return applied
    end)
    if not case then return nil end
    for _, field in ipairs { "model", "weights", "sizes", "widened" } do case[field] = sketch[field] end
    case.after, case.ports, case.count = draft:snapshot(), ports_of(sketch)
    return setmetatable(case, Case)
end

---@param rule Rule
---@param before Model Without weights.
---@param after Model
---@return Case
function Case.of(rule, before, after)
    local case = { rule = rule, model = before, after = after, weights = {}, sizes = {} }
    case.ports, case.count = ports_of(case)
    return setmetatable(case, Case)
end

---@param seed integer
---@param style Style
---@param varied? table<string, any> The weights that are drawn anew, by name.
---@return Point
function Case:point(seed, style, varied)
    local rng, point = Rng.new(seed), {}
    for _, port in ipairs(self.ports) do
        local is_kept = port.const and not (varied and varied[port.name])
        point[port.name] = (is_kept and port.const or rng:tensor(port.dtype, port.shape, style)):list()
    end
    return point
end

---@param point Point
---@return table<string, Tensor>
function Case:tensors(point)
    local tensors = {}
    for _, port in ipairs(self.ports) do
        tensors[port.name] = require("govsh.core.tensor").new(point[port.name], port.dtype, port.shape)
    end
    return tensors
end

---@param point Point
---@return Case? case What the rule makes of the model with the point's weights.
function Case:with_weights(point)
    local draft = self.model:fork()
    local tensors = self:tensors(point)
    local is_changed = false
    for _, port in ipairs(self.ports) do
        if port.const and not port.const:identical(tensors[port.name]) then
            is_changed = true
            draft:set_weight(draft:value(port.name) --[[@as Value]], tensors[port.name])
        end
    end
    if not is_changed then return self end
    return (Case.attempt(Case.new, self.rule, { model = draft:snapshot(), weights = self.weights, sizes = self.sizes }))
end

---@param model Model Either of the two.
---@param point Point
---@param wanted? Value[] By default the outputs.
---@param widened? boolean
---@return Tensor[]? results
---@return string? problem
function Case:run(model, point, wanted, widened)
    local feeds = self:tensors(point)
    for _, name in ipairs(self.weights) do feeds[name] = nil end
    local options = { generic = true, memory = MOST_BYTES, widened = widened }
    return Case.attempt(eval.values, model, feeds, wanted or model.outputs, options)
end

---@param model Model Either of the two.
---@param point Point
---@return table<Value, Datum>? data Of every value.
---@return string? problem
function Case:trace(model, point)
    local wanted, data = model.inputs, {}
    for _, value in ipairs(model.graph.initializers) do wanted[#wanted + 1] = value end
    for _, node in ipairs(model.graph.nodes) do
        for _, output in ipairs(node.outputs) do wanted[#wanted + 1] = output or nil end
    end
    local results, problem = self:run(model, point, wanted)
    for index, result in ipairs(results or {}) do data[wanted[index]] = result end
    return results and data, problem
end

local function text_of(value)
    if type(value) ~= "table" then return math.type(value) == "float" and ("%g"):format(value) or tostring(value) end
    return "[" .. table.concat(Rng.list(#value, function(index) return text_of(value[index]) end), ",") .. "]"
end

---@return string text The model in one line, in the manner of a pattern.
function Case:text()
    local declared, words = {}, {}
    for _, port in ipairs(self.ports) do declared[port.name] = port end
    local function operand(value)
        local port = value and declared[value.name]
        if not port then
            if not (value and value.const) then return value and "%" .. value.producer.op or "none" end
            return text_of(value.const.count == 1 and value.const.rank == 0 and value.const:item()
                or value.const:list(16))
        end
        return ("%s:%s%s%s"):format(port.name, port.const and "const " or "", port.dtype,
            text_of(value.shape or port.shape))
    end
    local function expression(value, depth)
        local node = value and not value.const and value.producer
        if not node or depth > 8 then return operand(value) end
        local attrs, inputs = {}, {}
        for _, name in ipairs(require("govsh.base.format").keys(node.attrs)) do
            attrs[#attrs + 1] = name .. "=" .. text_of(node.attrs[name])
        end
        for port, input in ipairs(node.inputs) do inputs[port] = expression(input, depth + 1) end
        return ("%s%s(%s)"):format(format.operator(node), attrs[1] and "<" .. table.concat(attrs, ", ") .. ">" or "",
            table.concat(inputs, ", "))
    end
    for _, output in ipairs(self.model.outputs) do
        words[#words + 1] = output.port == 1 and expression(output, 0) or nil
    end
    return ("opset %d: %s"):format(self.model.opset, table.concat(words, ", "))
end

return Case
