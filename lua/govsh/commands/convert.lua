-- The command that changes the element type that a model computes in.

local format = require "govsh.base.format"
local history = require "govsh.history"

local function list_kept(model, target, kept)
    local list = {}
    for _, node in ipairs(model.nodes) do
        local could = kept[node.id] and require("govsh.tools.convert").ports(node, target)
        if could then list[#list + 1] = { name = node.label, op = node.op, reason = kept[node.id] } end
    end
    return list
end

---@param model Model
---@param target string
---@param kept table<integer, string> Gains a Transpose or its MatMul, where a Cast must not come between them.
local function keep_together(model, target, kept)
    local crashes, grew = require "govsh.runtime.crashes", false
    local function converts(node) return not kept[node.id] and require("govsh.tools.convert").ports(node, target) end
    local function dtype_of(node) return converts(node) and target or node.inputs[1].dtype end
    for _, product in ipairs(model:nodes_of "MatMul") do
        for _, input in ipairs(product.inputs) do
            local transpose = crashes.transpose_before(product, input)
            local is_fatal = transpose and crashes.is_cast(dtype_of(transpose), dtype_of(product))
            local node = is_fatal and (converts(transpose) and transpose or converts(product) and product)
            if node then
                kept[node.id] = "onnxruntime would crash on this Transpose and MatMul; `set loadable=false` converts it"
                grew = true
            end
        end
    end
    if grew then keep_together(model, target, kept) end
end

---@param model Model
---@param target string
---@param kept table<integer, string> Gains the nodes that onnxruntime could not run in the new type.
local function keep_loadable(model, target, kept)
    local kernels = require "govsh.runtime.kernels"
    if not kernels.must_load(model) then return end
    for _, node in ipairs(model.nodes) do
        local ports = {}
        ports.inputs, ports.outputs = require("govsh.tools.convert").ports(node, target)
        local function retyping(side, port) return ports[side][port] and target end
        if ports.inputs and not kept[node.id] and not kernels.has(node, { retyping = retyping }) then
            kept[node.id] = "onnxruntime has no such CPU kernel; `set loadable=false` converts it"
        end
    end
    keep_together(model, target, kept)
end

local function convert(target, options)
    local is_exact = target == "int32" or options.rtol or options.atol
    local version, fields = history.step({
        force = options.force, rtol = options.rtol, atol = options.atol,
        relation = { types = true, approximate = not is_exact or nil },
    }, function(draft)
        local chosen = options.keep and require("govsh.tools.surgery").nodes(draft, options.keep) or {}
        local cleanup = require "govsh.core.cleanup"
        require("govsh.tools.surgery").allow_unlisted_constants(draft)
        if cleanup.inline(draft) > 0 then cleanup.remove_dead(draft) end
        local before = draft:snapshot()
        local kept = options.measure and require("govsh.tools.convert.hazards").find(before, target) or {}
        for _, node in ipairs(chosen) do kept[node.id] = "keep=" end
        keep_loadable(before, target, kept)
        local count = require("govsh.tools.convert").run(draft, target, kept, options.interface)
        local unproved = {}
        for index, node in ipairs(require("govsh.tools.convert.hazards").unproved(before, target, kept)) do
            unproved[index] = node.label
        end
        return { type = target, count = count, kept = list_kept(before, target, kept), may_overflow = unproved }
    end)
    fields.error = version and version.verdict.error
    return history.report(version, fields)
end

local function show_convert(data, out)
    local groups = {}
    for _, node in ipairs(data.kept) do
        groups[node.reason] = groups[node.reason] or {}
        table.insert(groups[node.reason], node.name)
    end
    for _, reason in ipairs(format.keys(groups)) do
        out:line("kept wide (%s): %s", reason, format.list(groups[reason], 2))
    end
    if #data.may_overflow > 0 and data.type == "float16" then
        out:line("ranges do not rule out an overflow at %s, first %s; see `range`",
            format.plural(#data.may_overflow, "converted node"), data.may_overflow[1])
    end
    out:line(history.describe(data, ("%s in %s"):format(format.plural(data.count, "node"), data.type)))
end

---@type govsh.CommandFile
return {
    {
        name = "convert",
        group = "Surgery",
        summary = "Compute in another float type, or in int32 in place of int64.",
        help = [[
Weights and nodes take the new type, and Casts join them to what does not. Local functions are inlined first.

The model is run to find the nodes that must stay wide: those whose values come within a factor of 4 of the type's limit
or all fall below its normal range, those that would lose more than 32 roundings' worth, and those that compute sizes.
That is only as good as the inputs, so give real ones with `input` first, or their range=.

Ranges (see `range`) go further than a run. A node whose range fits the type needs no such margin. One that surely
overflows at the end of an input's stated range, on some row of a table or on one side of a mask stays wide.

If onnxruntime can run the model on the CPU, a node that it could not run in the new type stays as it is. For another
runtime, and nearly always for bfloat16, `set loadable=false` first.

Among floats, any finite error is accepted and reported, unless `rtol=` or `atol=` sets a limit.]],
        example = "convert float16\nundo\nconvert float16 keep=op:Softmax interface=true",
        changes = true,
        args = {
            {
                name = "type", type = "choice", choices = { "float16", "bfloat16", "float", "double", "int32" },
                help = "The new element type.",
            },
        },
        options = {
            { name = "interface", type = "boolean", default = false, help = "Convert the inputs and outputs too." },
            { name = "keep", type = "selection", help = "Further nodes that stay as they are." },
            { name = "measure", type = "boolean", default = true, help = "With false, keep no node wide unasked." },
        },
        returns = {
            { name = "type", type = "string", help = "The new element type." },
            { name = "count", type = "integer", help = "The nodes that were converted." },
            { name = "kept", type = "object[]", help = "name, op and reason of each node that stays wide." },
            { name = "may_overflow", type = "string[]", help = "The converted nodes whose range does not fit." },
            { name = "error", type = "number", help = "The largest error of an output, over its largest magnitude." },
        },
        run = convert,
        show = show_convert,
    },
}
