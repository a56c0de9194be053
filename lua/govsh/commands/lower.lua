-- The command that rewrites operators into simpler ones.

local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"

local function lower(names, options)
    local lowerer = require "govsh.tools.lower"
    local model = history.model()
    if #names == 0 and not options.target then
        errors.raise("lower: name the operators, or give target=. There are rules for %s",
            format.list(format.keys(lowerer.rules())))
    end
    local is_named =
        lowerer.named(model, require("govsh.base.arguments").read({ type = "list" }, table.concat(names, ","), ""))
    local is_outside = options.target and lowerer.outside(model, options.target)
    local function is_unwanted(op) return is_named(op) or is_outside and is_outside(op) or false end
    return require("govsh.tools.surgery").step(options, nil, function(draft, running)
        local count, reasons = lowerer.as_far_as_possible(draft, is_unwanted, running, options)
        local used_before = lowerer.used_domains(model)
        lowerer.drop_unused_imports(draft, function(domain) return used_before[domain] or is_unwanted(domain) end)
        require("govsh.runtime.disputes").warn(model, draft)
        return { count = count, left = lowerer.left(draft, is_unwanted, reasons) }
    end)
end

local function show_lower(data, out)
    require("govsh.tools.lower").show_left(data.left, out)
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
rules, whose names start with `lower_`; a rule of your own joins them with the field `lowers = "OPERATOR"`.

A node gets the first of its operator's lowerings that needs nothing unwanted, or else the usual one. With `rtol=` or
`atol=` that may be an approximation, as for Erf. `optimize target=` also tidies up, and adds nothing unwanted.]],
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
