-- Finds the nodes that a narrower type would harm, from the ranges, and by trying each node in that type.

local convert = require "govsh.tools.convert"
local eval = require "govsh.core.eval"
local format = require "govsh.base.format"
local inputs = require "govsh.compare.inputs"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local ops = require "govsh.core.ops"
local ranges = require "govsh.tools.ranges"
local settings = require "govsh.base.settings"
local statistics = require "govsh.core.statistics"
local tensor = require "govsh.core.tensor"

local hazards = {}

local RUNS, MOST_SIZES = 3, 64
-- Other inputs may give larger values than those that were tried.
local HEADROOM = 4
-- A node may lose this many times what one rounding does.
local TOLERATED_ROUNDINGS = 32
local SMALLEST_NORMAL = { float16 = 2.0 ^ -14, bfloat16 = 2.0 ^ -126, float = 2.0 ^ -126 }

---@param data Datum
local function magnitude(data)
    local figures = statistics.of(data)
    return math.max(-(figures.min or 0), figures.max or 0)
end

---@param data Datum
---@param value Value
---@param found Ranges
---@return string?
local function range_problem(data, value, target, found)
    local largest = magnitude(data)
    local feared = math.min(largest * HEADROOM, ranges.magnitude(found:of(value)))
    if math.max(largest, feared) > tensor.dtype(target).highest then return "overflow" end
    return largest > 0 and largest < (SMALLEST_NORMAL[target] or 0) and "underflow" or nil
end

---@param step EvalStep
---@param ports table<integer, boolean>
local function loses_too_much(step, ports, target)
    local node, rounded = step.node, {}
    local description = ops.describe(format.operator(node)) --[[@as govsh.OperatorDescription]]
    if description.random or description.moves_elements or not next(ports) then return false end
    for port, data in ipairs(step.inputs) do
        rounded[port] = data and ports[port] and data:cast(target):cast(data.dtype) or data
    end
    local options = { attrs = node.attr_specs, opset = node.graph.opsets[node.domain], outputs = #node.outputs }
    local ok, result = pcall(ops.apply, format.operator(node), rounded, options)
    local exact = step.outputs[1] --[[@as Tensor?]]
    if not ok then return true end
    if not exact or tensor.dtype(exact.dtype).kind ~= "float" or result.count ~= exact.count then return false end
    local difference = ops.apply("Sub", { result:cast "double", exact:cast "double" })
    local gained_infinities = statistics.of(result).infinite > statistics.of(exact).infinite
    return gained_infinities
        or magnitude(difference) > TOLERATED_ROUNDINGS * 2.0 ^ -tensor.dtype(target).precision * magnitude(exact)
end

---A slice clamps its bounds, so one that means "to the end" need not fit.
---@param node Node
---@param port integer
local function is_clamped(node, port)
    return node.traits.moves_elements and node.roles[2] == "position" and node.roles[3] == "position" and port > 1
end

---@param step EvalStep
---@param kept table<integer, string>
---@param tries boolean
---@param found Ranges
local function examine(step, target, kept, tries, found)
    local node = step.node
    local ins, outs = convert.ports(node, target)
    if not ins or kept[node.id] then return end
    for port in pairs(ins) do
        local is_bound = is_clamped(node, port) and node.inputs[port].is_constant
        if not is_bound then
            kept[node.id] = kept[node.id] or range_problem(step.inputs[port], node.inputs[port], target, found)
        end
    end
    for port in pairs(outs) do
        local data = step.outputs[port]
        if data then kept[node.id] = kept[node.id] or range_problem(data, node.outputs[port], target, found) end
    end
    if kept[node.id] or not tries or not loses_too_much(step, ins, target) then return end
    -- The digits must be there to begin with.
    kept[node.id] = "precision"
    for port in pairs(ins) do
        local producer = node.inputs[port].producer
        if producer then kept[producer.id] = kept[producer.id] or "precision" end
    end
end

---@param node Node
---@param marked table<Value, boolean>
local function reads_any(node, marked)
    for _, input in ipairs(node.inputs) do
        if marked[input] then return true end
    end
    return false
end

---@param node Node
---@param marked table<Value, boolean>
local function mark_outputs(node, marked)
    for _, output in ipairs(node.outputs) do
        if output then marked[output] = true end
    end
end

---@param node Node
---@param is_size table<Value, boolean>
local function computes_sizes(node, is_size)
    if lists.position(node.roles, "shape") and not node.traits.view then return false end
    for _, input in ipairs(node.inputs) do
        if input and not is_size[input] and not (input.is_constant and input.const.count <= MOST_SIZES) then
            return false
        end
    end
    return reads_any(node, is_size)
end

---Sizes must stay exact, also those larger than any that a run tries.
---@param nodes Node[]
---@param kept table<integer, string>
local function keep_sizes(nodes, kept)
    local is_size = {}
    for _, node in ipairs(nodes) do
        kept[node.id] = computes_sizes(node, is_size) and "sizes" or nil
        if kept[node.id] or node.traits.shape_only and not node.traits.random then mark_outputs(node, is_size) end
    end
end

---@param node Node
---@return string?
local function scalar_problem(node, target, found)
    for port, input in ipairs(node.inputs) do
        local constant = input and not is_clamped(node, port) and convert.is_source(target, input) and input.const
        local problem = input and constant and constant.count == 1 and range_problem(constant, input, target, found)
        if problem then return problem end
    end
end

---Roots, powers and reciprocals: what they give is still on its way to the division.
---@param node Node
local function passes_epsilon(node)
    local traits = node.traits
    return traits.elementwise and traits.arithmetic and (#node.inputs == 1 or node.roles[2] == "exponent")
end

---A tiny addend must reach the division that it protects, although no run may happen to need it.
---@param nodes Node[]
---@param kept table<integer, string>
local function keep_epsilons(nodes, target, kept, found)
    local has_epsilon = {}
    for _, node in ipairs(nodes) do
        local problem, reads_epsilon = scalar_problem(node, target, found), reads_any(node, has_epsilon)
        local passes = reads_epsilon and passes_epsilon(node)
        local needs = reads_epsilon and (node.traits.has_pole or node.traits.multiplies)
        kept[node.id] = kept[node.id] or problem
        if passes or needs then kept[node.id] = kept[node.id] or "underflow" end
        if passes or problem == "underflow" then mark_outputs(node, has_epsilon) end
    end
end

---Whether the ends of its range can really occur, and are no artefact of bounding many terms at once.
---@param node Node
---@param is_sharp table<Value, boolean>
local function keeps_sharp(node, is_sharp)
    local varying = 0
    for port, input in ipairs(node.inputs) do
        local is_read = input and not input.is_constant and (node.traits.elementwise or node.roles[port] == "data")
        if is_read and not is_sharp[input] then return false end
        if is_read and input ~= node.inputs[port - 1] then varying = varying + 1 end
    end
    return node.traits.moves_elements or node.traits.elementwise and varying <= 1
end

---A trial may miss the end of a stated range, a rare row of a table, or the masked side of a mask.
---@param model Model
---@param kept table<integer, string>
---@param found Ranges
---@param open Value[]
local function keep_sure_overflows(model, target, kept, found, open)
    local is_sharp, overflows = {}, {}
    for _, input in ipairs(inputs.of(model)) do
        is_sharp[input] = not lists.position(open, input)
    end
    for _, node in ipairs(model.nodes) do
        local is_kept, sharp = reads_any(node, overflows), keeps_sharp(node, is_sharp)
        for _, output in ipairs(node.outputs) do
            local range = output and not output.is_constant and found:of(output)
            if output and range then
                is_sharp[output] = sharp or range.ends_only
                overflows[output] = is_sharp[output] and convert.is_source(target, output)
                    and ranges.magnitude(range) > tensor.dtype(target).highest
                is_kept = is_kept or overflows[output]
            end
        end
        if is_kept and not kept[node.id] then kept[node.id] = "overflow" end
    end
end

---@param model Model
---@param target string
---@param kept table<integer, string>
---@return Node[] converted Those whose range does not rule out an overflow.
function hazards.unproved(model, target, kept)
    local found, highest, nodes = ranges.of(model), tensor.dtype(target).highest, {}
    for _, node in ipairs(model.nodes) do
        local _, outputs = convert.ports(node, target)
        local may_overflow = false
        for port in pairs(kept[node.id] and {} or outputs) do
            local output = node.outputs[port] --[[@as Value]]
            may_overflow = may_overflow or not output.is_constant and ranges.magnitude(found:of(output)) > highest
        end
        if may_overflow then table.insert(nodes, node) end
    end
    return nodes
end

---@param model Model
---@param target string
---@return table<integer, string> kept By node id: "overflow", "underflow", "precision" or "sizes".
function hazards.find(model, target)
    local kept = {}
    if target == "double" then return kept end
    local found, open = ranges.of(model)
    keep_sizes(model.nodes, kept)
    keep_epsilons(model.nodes, target, kept, found)
    if target ~= "int32" then keep_sure_overflows(model, target, kept, found, open) end
    for run = 1, RUNS do
        local made = inputs.make(model, { seed = settings.get "seed" + run - 1 })
        local _, failure = eval.values(model, made.data, model.outputs, {
            partial = true, discard = true, max_iterations = 1000,
            observe = function(step) examine(step, target, kept, run == 1 and target ~= "int32", found) end,
        })
        if failure then return kept, message.warn("ranges were not measured past this: %s", failure.message) end
        if #made.made_up == 0 then break end
    end
    return kept
end

return hazards
