-- The command that changes the element type that a model computes in.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

---@param survey HazardSurvey
---@param plan ConversionPlan
---@return table[]
local function list_kept(survey, plan)
    local list = {}
    for _, node in ipairs(survey.model.nodes) do
        local reason = plan.kept and plan.kept[node.id]
        if reason and survey.ports(node) then
            table.insert(list, { name = node.label, op = node.op, reason = reason })
        end
    end
    return list
end

---@param draft Model
---@param target string
---@param options table
---@param check govsh.CompareOptions
---@return table fields
local function convert_draft(draft, target, options, check)
    local choose, hazards = require "govsh.tools.convert.choose", require "govsh.tools.convert.hazards"
    local surgery, cleanup = require "govsh.tools.surgery", require "govsh.core.cleanup"
    local chosen = options.keep and surgery.nodes(draft, options.keep) or {}
    surgery.allow_unlisted_constants(draft)
    if cleanup.inline(draft) > 0 then cleanup.remove_dead(draft) end
    local survey = hazards.survey(draft:snapshot(), target)
    if options.measure and not options.weights then hazards.find(survey, check.samples) end
    for _, node in ipairs(chosen) do survey.kept[node.id] = "keep=" end
    local plan = choose.all(survey, options)
    if options.snr then plan = choose.within(survey, plan, check) end
    local fields = { type = target, kept = list_kept(survey, plan), may_overflow = {} }
    fields.count, fields.weights = choose.apply(draft, survey, plan)
    for index, node in ipairs(plan.kept and hazards.unproved(survey, plan.kept) or {}) do
        fields.may_overflow[index] = node.label
    end
    return fields
end

local function convert(target, options)
    if (options.snr or options.weights) and (target == "int32" or target == "double") then
        errors.raise("convert: %s= is for a narrower float, and not for %s", options.snr and "snr" or "weights", target)
    end
    if options.weights and options.interface then errors.raise "convert: weights=true leaves the interface as it is" end
    if options.snr and (options.rtol or options.atol) then errors.raise "convert: give snr=, or rtol= and atol=" end
    local is_exact = target == "int32" or options.rtol or options.atol
    local check = {
        force = options.force, rtol = options.rtol, atol = options.atol, snr = options.snr,
        samples = require("govsh.compare.samples").find(history.model(), options.samples),
        relation = { types = true, approximate = not is_exact or nil },
    }
    local version, fields = history.step(check, function(draft) return convert_draft(draft, target, options, check) end)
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
    local parts = { (data.count > 0 or data.weights == 0) and format.plural(data.count, "node") or nil }
    local weights = format.plural(data.weights, parts[1] and "more weight" or "weight")
    if data.weights > 0 then table.insert(parts, weights) end
    out:line(history.describe(data, ("%s in %s"):format(table.concat(parts, " and "), data.type)))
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
That is only as good as the inputs, so give samples= or their range=. Without either, the nodes before the first layer
are also tried on inputs that are large, offset or nearly equal.

Ranges (see `range`) go further than a run. A node whose range fits the type needs no such margin. One that surely
overflows at the end of an input's stated range, on some row of a table, on one side of a mask or in a sum stays wide.
So does a logarithm or a division whose input could be rounded onto its pole.

If onnxruntime can run the model on the CPU, a node that it could not run in the new type stays as it is. For another
runtime, and nearly always for bfloat16, `set loadable=false` first.

Among floats, any finite error is accepted and reported, unless `rtol=` or `atol=` sets a limit. With `snr=`, each layer
is converted, has only its weights narrowed, or stays, so that every output keeps that ratio in the fewest bytes.]],
        example = "convert float16\nundo\nconvert float16 keep=op:Softmax interface=true\nundo\n"
            .. "convert float16 weights=true",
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
            { name = "weights", type = "boolean", help = "Only store the weights in that type, each behind a Cast." },
            { name = "snr", type = "number", help = "The signal-to-noise ratio that every output must keep, in dB." },
            require("govsh.compare.samples").OPTION,
            { name = "measure", type = "boolean", default = true, help = "With false, keep no node wide unasked." },
        },
        returns = {
            { name = "type", type = "string", help = "The new element type." },
            { name = "count", type = "integer", help = "The nodes that were converted." },
            { name = "weights", type = "integer", help = "The weights that were narrowed for nodes that were not." },
            { name = "kept", type = "object[]", help = "name, op and reason of each node that stays wide." },
            { name = "may_overflow", type = "string[]", help = "The converted nodes whose range does not fit." },
            { name = "error", type = "number", help = "The largest error of an output, over its largest magnitude." },
        },
        run = convert,
        show = show_convert,
    },
}
