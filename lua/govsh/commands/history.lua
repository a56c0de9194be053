local errors = require "govsh.base.errors"
local history = require "govsh.history"
local journal = require "govsh.history.journal"
local record = require "govsh.history.record"

local POSITION = {
    { name = "version", type = "string", help = "The current version afterwards." },
    { name = "label", type = "string", help = "The command that made it." },
}

---@param version Version
local function go_to(version)
    history.checkout(version)
    return { version = version.name, label = version.label }
end

local function show_position(data, out)
    out:line("%s  %s", data.version, data.label)
end

---@param version string|Version
---@return Version
local function version_of(version)
    if type(version) == "table" then return version end
    return history.find(type(version) == "string" and version:find "^@" and version or "@" .. tostring(version))
end

local function undo(steps)
    local target = history.version()
    for done = 0, steps - 1 do
        target = target.parent
            or done == 0 and errors.raise "there is nothing to undo: this is the model as it was opened"
            or errors.raise("cannot undo %d steps, since only %d led here", steps, done)
    end
    return go_to(target)
end

local function redo(steps)
    local target = history.version()
    for done = 0, steps - 1 do
        target = history.redo_target(target)
            or done == 0 and errors.raise "there is nothing to redo"
            or errors.raise("cannot redo %d steps, since only %d follow", steps, done)
    end
    return go_to(target)
end

local function tag(name, version)
    name = name:gsub("^@", "")
    if not name:find "^[%a_\128-\255][%w_.%-\128-\255]*$" then
        errors.raise("a tag starts with a letter, and goes on with letters, digits, '_', '-' and '.'; '%s' does not",
            name)
    end
    version = version and version_of(version) or history.version()
    history.tag(name, version)
    return { tag = "@" .. name, version = version.name }
end

local function forget(versions)
    local lists, found, names = require "govsh.base.lists", {}, {}
    for index, version in ipairs(versions) do found[index] = version_of(version) end
    for _, version in ipairs(found) do
        if not lists.position(names, version.name) then names = lists.joined(names, history.forget(version)) end
    end
    return { dropped = names }
end

local function recover(options)
    history.version()
    local kept = table.remove(journal.kept()) or errors.raise "no unsaved steps were kept for this model"
    if options.discard then journal.forget(kept) else journal.replay(kept) end
    local current = history.version()
    return { steps = kept.steps, discarded = options.discard or false, version = current.name, label = current.label }
end

local function show_recovery(data, out)
    local steps = require("govsh.base.format").plural(data.steps, "step")
    out:line("%s %s", data.discarded and "forgot" or "replayed", steps)
    if not data.discarded then show_position(data, out) end
end

local STEPS = { name = "steps", type = "integer", min = 1, optional = true, default = 1, help = "How many steps." }

---@type govsh.CommandFile
return {
    {
        name = "log",
        group = "History",
        summary = "List the versions, the passes inside one, or where a node came from.",
        help = [[
Every command that changes the model is one step in a tree of versions. With no argument, `log` lists them all, each
with its verdict, and marks the current one with `*`. A step that does not follow the line above it starts a branch,
and says from where. `-5 +1 ~2` counts the nodes that were removed, added and changed in place. With a version, it lists
the passes inside that step, which are versions too, and the rules that fired in each.

`of=` traces the selected nodes back through the rules that made them, to the nodes of the opened model.]],
        example = "optimize\nlog\nlog @1\nlog of=op:Softmax",
        args = { { name = "version", type = "version", optional = true, help = "The step to look into." } },
        options = { { name = "of", type = "selection", help = "The nodes whose ancestry is wanted." } },
        returns = {
            { name = "current", type = "string", help = "The current version." },
            {
                name = "versions", type = "object[]",
                help = "Each has version, parent, label, tags, removed, added, modified, verdict, summary, forced, "
                    .. "passes (a count) and rules (hits by rule).",
            },
            {
                name = "nodes", type = "object[]",
                help = "With `of=`. Each has name, op, and unless it was opened so: rule, version, and sources, "
                    .. "which are alike.",
            },
        },
        run = function(version, options)
            local log = require "govsh.history.log"
            if options.of then return log.ancestry(options.of) end
            return version and log.passes(version_of(version)) or log.steps()
        end,
        show = function(data, out) require("govsh.history.log").show(data, out) end,
    },
    {
        name = "undo",
        group = "History",
        summary = "Go back to the version before.",
        help = "Nothing is lost: `redo` comes forward again, and a change made now starts a branch.",
        example = "optimize\nundo",
        args = { STEPS },
        returns = POSITION,
        run = undo,
        show = show_position,
    },
    {
        name = "redo",
        group = "History",
        summary = "Go forward to the version that was undone.",
        help = "Where several branches follow, it takes the one that was visited last.",
        example = "optimize\nundo\nredo",
        args = { STEPS },
        returns = POSITION,
        run = redo,
        show = show_position,
    },
    {
        name = "checkout",
        group = "History",
        summary = "Make any version the current one.",
        help = [[
A version is `@0` (as opened), `@3`, `@-1` (one back), a tag such as `@best`, or a pass inside a step such as `@3.2`.
A change made there starts a branch. Looking needs no checkout: `diff`, `draw` and `verify` take versions too.]],
        example = "optimize\ncheckout @1.1\ncheckout @0",
        args = { { name = "version", type = "version", help = "Where to go." } },
        returns = POSITION,
        run = function(version) return go_to(version_of(version)) end,
        show = show_position,
    },
    {
        name = "tag",
        group = "History",
        summary = "Give a version a name.",
        help = "The version can then be called `@NAME`. A name that is in use moves.",
        example = "optimize\ntag small\nundo\ndiff @small",
        args = {
            { name = "name", type = "string", help = "It starts with a letter." },
            { name = "version", type = "version", optional = true, help = "By default the current one." },
        },
        returns = {
            { name = "tag", type = "string", help = "The name, with its `@`." },
            { name = "version", type = "string", help = "The version that has it." },
        },
        run = tag,
        show = function(data, out) out:line("%s is %s", data.tag, data.version) end,
    },
    {
        name = "forget",
        group = "History",
        summary = "Drop versions that are no longer needed.",
        help = [[
Drops each step, all that follow from it and their tags, and frees the weights that only they hold. This cannot be
undone. The other versions keep their numbers. The current version, and those that lead to it, cannot be dropped.]],
        example = "optimize\nundo\nforget @1",
        args = { { name = "version", type = "version", many = true, help = "A step on another branch." } },
        returns = { { name = "dropped", type = "string[]", help = "The steps that went." } },
        run = forget,
        show = function(data, out) out:line("dropped %s", require("govsh.base.format").list(data.dropped)) end,
    },
    {
        name = "record",
        group = "History",
        summary = "Write the way to the current version as a Lua script.",
        help = [[
`govsh MODEL FILE.lua OUT.onnx` takes the same steps on MODEL and saves the result, which for the same model is the same
byte for byte. The script also has the `use`, `input` and `set` commands that came before each step. Undone steps and
other branches are left out, unless a step needs them, as `join @2` does.

A Lua function that was given straight to a command cannot be written down, so such a step is refused: put the rule or
pass in a file, and `use` that.]],
        example = "rewrite 'Sqrt(x) => Pow(x, 0.5)'\noptimize\nrecord steps.lua",
        args = { { name = "file", type = "file", help = "The script to write." } },
        returns = {
            { name = "file", type = "string", help = "The script." },
            { name = "steps", type = "integer", help = "How many steps it takes." },
        },
        run = record.write,
        show = function(data, out)
            out:line("wrote %s: %s", data.file, require("govsh.base.format").plural(data.steps, "step"))
        end,
    },
    {
        name = "recover",
        group = "History",
        summary = "Replay the steps that a crash, a hang-up or a changed file left unsaved.",
        help = [[
At the prompt, every step is also kept as a script in ~/.local/state/govsh/steps, until it is saved or given up. When
the same file is opened again, `recover` takes the steps anew, each with its check, and brings back branches and tags.
If a step fails, as it may on a file that has changed, those before it stay, and so does the script.

Of several sets of steps it takes the latest. A step that was made with a Lua function cannot be kept.]],
        example = "recover",
        example_status = 2,
        options = { { name = "discard", type = "boolean", help = "Forget the steps, and do not replay them." } },
        returns = {
            { name = "steps", type = "integer", help = "How many there were." },
            { name = "discarded", type = "boolean", help = "Whether they were forgotten." },
            table.unpack(POSITION),
        },
        run = recover,
        show = show_recovery,
    },
}
