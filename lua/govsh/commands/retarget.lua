-- The commands that fit a model to a target: its opset, its element types and its operators.

local errors = require "govsh.errors"
local format = require "govsh.format"
local history = require "govsh.history"

local function step(options, relation, body)
    return require("govsh.surgery").step(options, relation, body)
end

local function change_opset(target, options)
    local opset = require "govsh.opset"
    local newest, source = opset.newest(), history.model().opset
    if target < opset.OLDEST or target > newest then
        errors.raise("opset %d is not between %d and %d, which govsh converts among", target, opset.OLDEST, newest)
    elseif source and source < opset.OLDEST then
        errors.raise("the model has opset %d, and govsh knows the operators from opset %d on", source, opset.OLDEST)
    end
    return step(options, nil, function(draft, running)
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
    parts[#parts + 1] = data.inlined and "functions inlined" or nil
    out:line(history.describe(data, table.concat(parts, ", ")))
end

---A list may name a file that has the operators, separated by spaces, commas or lines.
---@param items string[]
local function read_target(items)
    local system = require "govsh.system"
    if #items ~= 1 or not (items[1]:find "/" or system.stat(items[1]) == "file") then return items end
    local names = {}
    for name in format.clean(system.read_file(items[1])):gsub("#[^\n]*", ""):gmatch "[^%s,]+" do
        names[#names + 1] = name
    end
    if #names == 0 then errors.raise("%s lists no operators", items[1]) end
    return names
end

local function list_left(draft, is_unwanted, reasons)
    local left, counts, rules = {}, draft:op_counts(), require("govsh.lowerer").rules()
    counts.auto_pad = reasons.auto_pad and 0
    for _, node in ipairs(reasons.auto_pad and draft.nodes or {}) do
        counts.auto_pad = counts.auto_pad + ((node.attrs.auto_pad or "NOTSET") ~= "NOTSET" and 1 or 0)
    end
    for _, op in ipairs(format.keys(counts)) do
        local reason = reasons[op] or rules[op] and "its rule does not apply" or "there is no rule that lowers it"
        left[#left + 1] = is_unwanted(op) and { op = op, count = counts[op], reason = reason } or nil
    end
    return left
end

local function lower(names, options)
    local lowerer, model = require "govsh.lowerer", history.model()
    if #names == 0 and not options.target then
        errors.raise("lower: name the operators, or give target=. There are rules for %s",
            format.list(format.keys(lowerer.rules())))
    end
    local is_named =
        lowerer.named(model, require("govsh.arguments").read({ type = "list" }, table.concat(names, ","), ""))
    local is_allowed = options.target and lowerer.named(model, read_target(options.target))
    local function is_unwanted(op)
        return is_named(op) or is_allowed and not is_allowed(op) and op ~= "auto_pad" and op ~= "Constant" or false
    end
    return step(options, nil, function(draft, running)
        local count, reasons = lowerer.run(draft, is_unwanted, running)
        local used_before = {}
        for op in pairs(model:op_counts()) do used_before[op:match "^(.*)%." or ""] = true end
        lowerer.drop_unused_imports(draft, function(domain) return used_before[domain] or is_unwanted(domain) end)
        return { count = count, left = list_left(draft, is_unwanted, reasons) }
    end)
end

local function show_lower(data, out)
    local groups = {}
    for _, left in ipairs(data.left) do
        groups[left.reason] = groups[left.reason] or {}
        table.insert(groups[left.reason], ("%d %s"):format(left.count, left.op))
    end
    for _, reason in ipairs(format.keys(groups)) do
        out:line("left: %s, since %s", format.list(groups[reason]), reason)
    end
    out:line(history.describe(data, format.plural(data.count, "node") .. " lowered"))
end

local function list_kept(model, target, kept)
    local list = {}
    for _, node in ipairs(model.nodes) do
        local could = kept[node.id] and require("govsh.convert").ports(node, target)
        list[#list + 1] = could and { name = node.label, op = node.op, reason = kept[node.id] } or nil
    end
    return list
end

local function convert(target, options)
    local is_exact = target == "int32" or options.rtol or options.atol
    local version, fields = history.step({
        force = options.force, rtol = options.rtol, atol = options.atol,
        relation = { types = true, approximate = not is_exact or nil },
    }, function(draft)
        local chosen = options.keep and require("govsh.surgery").nodes(draft, options.keep) or {}
        local cleanup = require "govsh.core.cleanup"
        require("govsh.surgery").allow_unlisted_constants(draft)
        if cleanup.inline(draft) > 0 then cleanup.remove_dead(draft) end
        local before = draft:snapshot()
        local kept = options.measure and require("govsh.convert.hazards").find(before, target) or {}
        for _, node in ipairs(chosen) do kept[node.id] = "keep=" end
        local count = require("govsh.convert").run(draft, target, kept, options.interface)
        return { type = target, count = count, kept = list_kept(before, target, kept) }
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
    out:line(history.describe(data, ("%s in %s"):format(format.plural(data.count, "node"), data.type)))
end

local function lowered_operators()
    return format.keys(require("govsh.lowerer").rules())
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
    {
        name = "convert",
        group = "Surgery",
        summary = "Compute in another float type, or in int32 in place of int64.",
        help = [[
Weights and nodes take the new type, and Casts join them to what does not. Local functions are inlined first.

The model is run to find the nodes that must stay wide: those whose values come within a factor of 4 of the type's limit
or all fall below its normal range, those that would lose more than 32 roundings' worth, and those that compute sizes.
That is only as good as the inputs, so give real ones with `input` first.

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
            { name = "error", type = "number", help = "The largest error of an output, over its largest magnitude." },
        },
        run = convert,
        show = show_convert,
    },
    {
        name = "lower",
        group = "Change",
        summary = "Rewrite operators into simpler ones.",
        help = [[
Lowers the operators that are named, or with `target=` all that are not in that list, and says what is left and why. A
domain such as `com.microsoft` stands for all its operators, and `auto_pad` for that attribute. `passes` lists the
rules, whose names start with `lower_`; a rule of your own joins them with the field `lowers = "OPERATOR"`.]],
        example = "lower Softmax Gemm\nopset 20; optimize\nlower Gelu,LayerNormalization",
        changes = true,
        args = {
            {
                name = "operator", type = "operator", optional = true, many = true, complete = lowered_operators,
                help = "What to lower.",
            },
        },
        options = {
            { name = "target", type = "list", help = "The operators that may stay, or a text file that lists them." },
        },
        returns = {
            { name = "count", type = "integer", help = "The nodes that were lowered." },
            { name = "left", type = "object[]", help = "op, count and reason of each unwanted operator that is left." },
        },
        run = lower,
        show = show_lower,
    },
}
