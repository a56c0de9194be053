-- The command that moves a model to another opset.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

local function check_range(domain, target)
    local newest = require("govsh.tools.opset").newest(domain)
    local oldest = domain == "" and require("govsh.ops").OLDEST_OPSET or 1
    if not newest and not history.model().opsets[domain] then
        errors.raise("the model does not import the domain '%s'", domain)
    elseif target < oldest or target > (newest or target) then
        errors.raise("opset %d is not between %d and %d, which govsh converts among", target, oldest, newest or oldest)
    end
end

---@param before Model
---@param after Model
---@return string[] labels Of the nodes that onnxruntime can no longer load.
local function warn_of_lost_kernels(before, after)
    local kernels = require "govsh.runtime.kernels"
    local labels, named = {}, {}
    for index, node in ipairs(kernels.lost(before, after)) do
        labels[index], named[index] = node.label, ('%s "%s"'):format(node.op, node.label)
    end
    if named[1] then
        require("govsh.base.message").warn("%s will not load this: at opset %d it has no CPU kernel for %s",
            kernels.runtime(), after.opset or 0, format.list(named, 3))
    end
    return labels
end

local function change_opset(target, options)
    local opset = require "govsh.tools.opset"
    local report = { adapted = 0, lowered = 0, inlined = false }
    local domain = options.domain ~= "ai.onnx" and options.domain or ""
    check_range(domain, target)
    function options.check(...) return opset.check(report, ...) end
    return require("govsh.tools.surgery").step(options, nil, function(draft, running)
        local before = draft:snapshot()
        if target ~= draft.opsets[domain] then
            local done, refusal = opset.convert(draft, domain, target, running)
            report = done or errors.raise(refusal --[[@as string]])
        end
        require("govsh.runtime.disputes").warn(before, draft)
        return {
            opset = target, domain = domain ~= "" and domain or nil, ir_version = draft.ir_version,
            adapted = report.adapted, lowered = report.lowered, inlined = report.inlined,
            unloadable = warn_of_lost_kernels(before, draft),
        }
    end)
end

local function show_opset(data, out)
    local of = data.domain and " of " .. data.domain or ""
    local parts = { ("opset %d%s, IR %d"):format(data.opset, of, data.ir_version) }
    parts[#parts + 1] = data.lowered > 0 and format.plural(data.lowered, "node") .. " lowered" or nil
    if data.inlined then parts[#parts + 1] = "functions inlined" end
    out:line(history.describe(data, table.concat(parts, ", ")))
end

---@type govsh.CommandFile
return {
    {
        name = "opset",
        group = "Surgery",
        summary = "Move the model to another opset, up or down.",
        help = [[
Each node is rewritten where its operator's form or meaning has changed, and the IR version is made to fit. On the way
down, an operator that does not exist yet is lowered. Local functions are inlined only if they cannot be converted as
they are. If anything cannot be converted, all of that is listed and nothing changes. It warns of a node for which
onnxruntime has no CPU kernel at the new opset.

A model of opset 1 to 6 can go up. Its old operators cannot be evaluated, so only the part of the way from opset 7 on is
checked, and the verdict is undecided.]],
        example = "opset 23\nopset 13",
        changes = true,
        args = { { name = "n", type = "integer", help = "From 7 to the newest; in another domain from 1." } },
        options = { { name = "domain", type = "string", help = "Such as ai.onnx.ml, in place of the default one." } },
        returns = {
            { name = "opset", type = "integer", help = "The opset afterwards." },
            { name = "domain", type = "string", help = "Unless it is the default one." },
            { name = "ir_version", type = "integer", help = "The IR version afterwards." },
            { name = "adapted", type = "integer", help = "The nodes that were written in another form." },
            { name = "lowered", type = "integer", help = "The nodes that were lowered." },
            { name = "inlined", type = "boolean", help = "Whether functions had to be inlined." },
            { name = "unloadable", type = "string[]", help = "The nodes that onnxruntime can no longer load." },
        },
        run = change_opset,
        show = show_opset,
    },
}
