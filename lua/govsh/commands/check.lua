local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local runtime_options = require "govsh.runtime.options"

local MOST_SHOWN = 10

---@param fault Fault|{message: string, node?: Node}
local function describe(fault)
    local node, value = fault.node, fault.value
    return {
        message = fault.message,
        node = node and node.exists and node.label or nil,
        value = value and value.exists and value.name or nil,
    }
end

---@param options table
---@return {message: string, node?: string}? fault
local function refusal_by_runtime(options)
    local _, refusal = require("govsh.runtime").run(history.model(), nil, {}, options)
    return refusal and describe { message = refusal.message, node = refusal.node }
end

local function run_check(options)
    local infer = require "govsh.core.infer"
    local report = { faults = {}, unchecked = {}, warnings = {} }
    for _, fault in ipairs(infer.check(history.model())) do
        local list = fault.tolerated and report.warnings or fault.unchecked and report.unchecked or report.faults
        table.insert(list, describe(fault))
    end
    for _, fault in ipairs(infer.namesakes(history.model())) do table.insert(report.faults, describe(fault)) end
    local stale = infer.stale(history.model())
    for _, warning in ipairs(stale) do table.insert(report.warnings, describe(warning)) end
    report.stale = #stale
    if options.runtime then
        report.faults[#report.faults + 1] = refusal_by_runtime(options)
        report.runtime = require("govsh.runtime").name()
    end
    report.ok = #report.faults == 0
    return report
end

local function show_check(report, out)
    for _, fault in ipairs(report.faults) do
        out:line("%s %s", out:paint("red", "fault:"), fault.message)
    end
    for _, list in ipairs { { "warning:", report.warnings }, { "unchecked:", report.unchecked } } do
        for index = 1, math.min(#list[2], MOST_SHOWN) do
            out:line("%s %s", out:paint("yellow", list[1]), list[2][index].message)
        end
    end
    local parts = { report.ok and "no faults" or format.plural(#report.faults, "fault") }
    if #report.unchecked > 0 then table.insert(parts, format.plural(#report.unchecked, "node") .. " unchecked") end
    if #report.warnings > report.stale then
        table.insert(parts, format.plural(#report.warnings - report.stale, "warning"))
    end
    if report.stale > 0 then
        table.insert(parts, format.plural(report.stale, "stale shape") .. ", which `infer` corrects")
    end
    if report.ok and report.runtime then table.insert(parts, report.runtime .. " loads it") end
    out:line(table.concat(parts, ", "))
end

local function only_annotated()
    return { verdict = "identical", ok = true, summary = "only declared types changed" }
end

local function show_infer(report, out)
    local what = ("every size known for %s of %s"):format(format.count(report.full),
        format.plural(report.values, "value"))
    if report.ranked > 0 then what = ("%s, the rank for %s more"):format(what, format.count(report.ranked)) end
    if report.stale > 0 then
        what = ("%s, %s mended"):format(what, format.plural(report.stale, "stale shape"))
    end
    out:line(history.describe(report, what))
end

---@type govsh.CommandFile
return {
    {
        name = "check",
        group = "Look",
        summary = "List every fault of the model.",
        help = [[
Holds each node against its operator's definition at the model's opset: the number of inputs and outputs, element
types, attributes, ranks and sizes. Also finds cycles, names assigned twice, inputs that nothing defines, functions that
call themselves, two nodes of one name, a branch that returns an outer value, and outputs of another element type than
is declared. Nothing is run, and value_info is not trusted.

A node whose operator, opset, attribute or element type govsh does not know is no fault, and is listed as unchecked. A
stale shape on an output or in value_info is a warning, since runtimes go on, and so is what only one of ONNX and
onnxruntime refuses. The exit status is 1 if there is a fault.

With runtime= it is also a fault if that runtime refuses to load the model.]],
        example = "check",
        options = { runtime_options.RUNTIME, runtime_options.OPTIMIZER },
        returns = {
            { name = "ok", type = "boolean", help = "Whether there is no fault." },
            { name = "faults", type = "object[]", help = "Each has a `message`, and its `node` and `value` if any." },
            { name = "unchecked", type = "object[]", help = "The same for what could not be checked." },
            { name = "warnings", type = "object[]", help = "The same for what runtimes let pass." },
            { name = "stale", type = "integer", help = "How many of the warnings are of stale shapes." },
            { name = "runtime", type = "string", help = "Its name and release, if one was asked for." },
        },
        run = run_check,
        show = show_check,
        status = function(report) return report.ok and 0 or errors.NO end,
    },
    {
        name = "infer",
        group = "Look",
        summary = "Record the type and sizes of every value, so that `save` writes them as value_info.",
        help = [[
Sizes are numbers or expressions over the dimension names of the inputs, such as `past + sequence`. A size that depends
on the data is left open. Entries that the file had are replaced, except where nothing is known, as behind an unknown
operator. A stale shape of an output is corrected. A size that onnx's checker gets wrong is left open.

govsh itself needs no `infer`: it works shapes out whenever they are asked for. Values that a later change adds have no
entry, so run `infer` last. It makes a version, which `undo` takes back.]],
        example = "infer",
        steps = true,
        returns = {
            { name = "values", type = "integer", help = "The values that nodes compute, outside functions." },
            { name = "full", type = "integer", help = "Those with every size known." },
            { name = "ranked", type = "integer", help = "The others whose rank is known." },
            { name = "stale", type = "integer", help = "Declared shapes that were wrong." },
            { name = "changed", type = "boolean", help = "Whether any entry changed." },
            { name = "version", type = "string", help = "The current version afterwards." },
        },
        run = function()
            return history.report(history.step({ check = only_annotated }, require("govsh.core.infer").record))
        end,
        show = show_infer,
    },
    exports = {
        size = {
            usage = "size.add(a, b)",
            summary = "Arithmetic and provable comparisons on symbolic sizes.",
            type = "Sizes",
            load = function() return (require "govsh.core.size") end,
        },
    },
}
