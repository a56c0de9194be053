-- The command that rewrites operators into simpler ones.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

---A list may name a file that has the operators, separated by spaces, commas or lines.
---@param items string[]
local function read_target(items)
    local system = require "govsh.base.system"
    if #items ~= 1 or not (items[1]:find "/" or system.stat(items[1]) == "file") then return items end
    local names = {}
    for name in format.clean(system.read_file(items[1])):gsub("#[^\n]*", ""):gmatch "[^%s,]+" do
        names[#names + 1] = name
    end
    if #names == 0 then errors.raise("%s lists no operators", items[1]) end
    return names
end

local function list_left(draft, is_unwanted, reasons)
    local left = {}
    local counts = draft:op_counts()
    local rules = require("govsh.tools.lower").rules()
    counts.auto_pad = reasons.auto_pad and 0
    for _, node in ipairs(reasons.auto_pad and draft.nodes or {}) do
        counts.auto_pad = counts.auto_pad + ((node.attrs.auto_pad or "NOTSET") ~= "NOTSET" and 1 or 0)
    end
    for _, op in ipairs(format.keys(counts)) do
        local reason = reasons[op] or rules[op] and "its rule does not apply" or "there is no rule that lowers it"
        if is_unwanted(op) then left[#left + 1] = { op = op, count = counts[op], reason = reason } end
    end
    return left
end

local function lower(names, options)
    local lowerer = require "govsh.tools.lower"
    local model = history.model()
    if #names == 0 and not options.target then
        errors.raise("lower: name the operators, or give target=. There are rules for %s",
            format.list(format.keys(lowerer.rules())))
    end
    local is_named =
        lowerer.named(model, require("govsh.base.arguments").read({ type = "list" }, table.concat(names, ","), ""))
    local is_allowed = options.target and lowerer.named(model, read_target(options.target))
    local function is_unwanted(op)
        if is_named(op) then return true end
        if not is_allowed or op == "auto_pad" or op == "Constant" then return false end
        return not is_allowed(op)
    end
    return require("govsh.tools.surgery").step(options, nil, function(draft, running)
        local count, reasons = lowerer.run(draft, is_unwanted, running)
        local used_before = lowerer.used_domains(model)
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

local function lowered_operators()
    return format.keys(require("govsh.tools.lower").rules())
end

---@type govsh.CommandFile
return {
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
