-- The command that moves a model to another opset.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

local function change_opset(target, options)
    local opset = require "govsh.tools.opset"
    local newest, source = opset.newest(), history.model().opset
    if target < opset.OLDEST or target > newest then
        errors.raise("opset %d is not between %d and %d, which govsh converts among", target, opset.OLDEST, newest)
    elseif source and source < opset.OLDEST then
        errors.raise("the model has opset %d, and govsh knows the operators from opset %d on", source, opset.OLDEST)
    end
    return require("govsh.tools.surgery").step(options, nil, function(draft, running)
        local report = target == source and { adapted = 0, lowered = 0, inlined = false }
            or opset.convert(draft, target, running)
        return {
            opset = target, ir_version = draft.ir_version,
            adapted = report.adapted, lowered = report.lowered, inlined = report.inlined,
        }
    end)
end

local function show_opset(data, out)
    local parts = { ("opset %d, IR %d"):format(data.opset, data.ir_version) }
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
they are. If anything cannot be converted, all of that is listed and nothing changes.

Before opset 14, a zero in the target of a Reshape always means "copy". So a Reshape with `allowzero` and a computed
target keeps its meaning there only for tensors that are not empty.]],
        example = "opset 23\nopset 13",
        changes = true,
        args = { { name = "n", type = "integer", help = "From 7 to the newest." } },
        returns = {
            { name = "opset", type = "integer", help = "The opset afterwards." },
            { name = "ir_version", type = "integer", help = "The IR version afterwards." },
            { name = "adapted", type = "integer", help = "The nodes that were written in another form." },
            { name = "lowered", type = "integer", help = "The nodes that were lowered." },
            { name = "inlined", type = "boolean", help = "Whether functions had to be inlined." },
        },
        run = change_opset,
        show = show_opset,
    },
}
