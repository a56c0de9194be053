local command = require "govsh.command"
local format = require "govsh.base.format"
local message = require "govsh.base.message"

local function summary_of(entry)
    return { name = entry.name, family = entry.family, kind = entry.from and "rule" or "pass", help = entry.help or "",
        opset = entry.opset, file = not entry.builtin and entry.file or nil, line = entry.line,
        proof = require("govsh.tools.prove.verdicts")[entry] }
end

local function passes(name, options)
    local rulebook = require "govsh.rewrite.rulebook"
    local listed = {}
    for index, entry in ipairs(name and rulebook.find(name) or rulebook.all()) do
        if options.prove and entry.from then
            message.progress("proving %s", entry.name)
            require("govsh.tools.prove").rule(entry --[[@as Rule]])
        end
        listed[index] = summary_of(entry)
    end
    return { count = #listed, passes = listed }
end

local function show_passes(data, out)
    local rows, family, has_proofs = {}, nil, false
    for _, entry in ipairs(data.passes) do has_proofs = has_proofs or entry.proof ~= nil end
    local function row(name, proof, words)
        rows[#rows + 1] = has_proofs and { name, proof, words } or { name, words }
    end
    for _, entry in ipairs(data.passes) do
        if entry.family ~= family then row(out:paint("bold", entry.family), "", entry.file or "") end
        family = entry.family
        local opset = entry.opset and (" (opset %d)"):format(entry.opset) or ""
        row("  " .. entry.name, entry.proof or "", entry.help .. opset)
    end
    out:table(rows, { wrap = true })
end

local function use(path)
    local rulebook = require "govsh.rewrite.rulebook"
    local names = {}
    local before = {}
    for _, entry in ipairs(rulebook.all()) do before[entry.name] = entry end
    local entries, reloaded = rulebook.use(path, command.define)
    for index, entry in ipairs(entries) do
        names[index] = entry.name
        if before[entry.name] and before[entry.name].builtin then
            message.note("%s:%d: %s now takes the place of the built-in one", path, entry.line, entry.name)
        end
    end
    return { file = path, names = names, reloaded = reloaded }
end

---@type govsh.CommandFile
return {
    {
        name = "passes",
        group = "Change",
        summary = "List the rules and passes, by family.",
        help = "Those that `use` has loaded come last. `help NAME` shows a rule's patterns. A rule that `prove` "
            .. "has been given since govsh started, or since its file was reloaded, has its verdict beside it.",
        example = "passes",
        args = { { name = "name", type = "pass", optional = true, help = "Only this family, rule or pass." } },
        options = { { name = "prove", type = "boolean", help = "Prove the listed rules first." } },
        returns = {
            { name = "count", type = "integer", help = "How many are listed." },
            { name = "passes", type = "object[]", help = "Each with its `name`, `family`, `kind` (rule or pass) and "
                .. "`help`; its least `opset` and its `proof` if it has one; "
                .. "and a user's with its `file` and `line`." },
        },
        run = passes,
        show = show_passes,
    },
    {
        name = "use",
        group = "Files",
        summary = "Load or reload a Lua file of rules, passes, operators and commands.",
        help = [[
The file returns a list. A rule has a `name`, `from`, `to` and perhaps `where`; a pass has a `name` and `run`. All are
checked as they load, and after an error what the file held before stays. The file's name is their family, so
`pass FAMILY` runs them all. A field `commands` lists commands of your own, as docs/extending.md shows.

    return {
        { name = "double_neg", help = "Drops two negations.", from = "Neg(Neg(x))", to = "x" },
    }]],
        example = "use share/examples/fuse_gelu.lua\npass fuse_gelu",
        args = { { name = "file", type = "file", help = "A Lua file." } },
        returns = {
            { name = "file", type = "string", help = "Its path." },
            { name = "names", type = "string[]", help = "Its rules and passes." },
            { name = "reloaded", type = "boolean", help = "It had been loaded before." },
        },
        run = use,
        show = function(data, out)
            out:line("%s %s: %s", data.reloaded and "reloaded" or "loaded", data.file,
                #data.names > 0 and format.list(data.names, 8) or "no rules or passes")
        end,
    },
}
