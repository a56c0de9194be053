local command = require "govsh.command"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local suggest = require "govsh.base.suggest"

local function overview(reference)
    local page, topics = {}, {}
    for _, group in ipairs(reference.groups()) do
        local rows = {}
        for index, entry in ipairs(group.commands) do
            rows[index] = { ("%-10s"):format(entry.name), entry.summary or "" }
        end
        page[#page + 1] = #rows > 0 and { heading = group.name, rows = rows } or nil
    end
    for index, name in ipairs(format.keys(command.topics)) do
        topics[index] = { ("%-10s"):format(name), command.topics[name].summary }
    end
    page[#page + 1] = { heading = "Topics", rows = topics }
    page[#page + 1] = { prose = "`help NAME` describes one of these, a pass or an operator. Any other line is Lua." }
    return page
end

local function operator_list()
    local by_domain, page = {}, {}
    for _, name in ipairs(require("govsh.core.ops").names()) do
        local domain, op = name:match "^(.-)%.?([^.]*)$"
        by_domain[domain] = by_domain[domain] or {}
        table.insert(by_domain[domain], op)
    end
    for index, domain in ipairs(format.keys(by_domain)) do
        table.sort(by_domain[domain])
        local heading = domain == "" and "The default domain" or domain
        page[index] = { heading = heading, prose = table.concat(by_domain[domain], " ") }
    end
    return page
end

local function topic_page(reference, name)
    local listing = ({ settings = reference.settings, operators = operator_list, lua = reference.exports })[name]
    local blocks = listing and listing() or {}
    table.insert(blocks, 1, { prose = command.topics[name].help })
    return blocks
end

local function pass_page(reference, name)
    local rows = {}
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        if entry.name == name then return reference.pass(entry) end
        if entry.family == name then rows[#rows + 1] = { entry.name, entry.help or "" } end
    end
    if #rows == 0 then return nil end
    return { { heading = "The family " .. name, rows = rows }, { heading = "Example", code = "pass " .. name } }
end

-- An operator is described as it is in the open model.
local function operator_page(reference, name)
    local opset = history.is_open() and history.model().opsets[name:match "^(.*)%." or ""] or nil
    local op = require("govsh.core.ops").describe(name, opset)
    return op and reference.operator(op)
end

local function subjects()
    local names = require("govsh.core.ops").names()
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        names[#names + 1] = entry.name
    end
    for _, map in ipairs { command.table, command.topics } do
        for name in pairs(map) do
            names[#names + 1] = name
        end
    end
    return names
end

---@return govsh.Block[]
local function find_page(reference, name)
    if not name then return overview(reference) end
    local page = command.table[name] and reference.command(command.table[name]) or {}
    -- A command may share its name with a topic, and with a pass.
    for _, more in ipairs { command.topics[name] and topic_page(reference, name) or {}, pass_page(reference, name) } do
        table.move(more, 1, #more, #page + 1, page)
    end
    return #page > 0 and page or operator_page(reference, name)
        or command.exports[name] and topic_page(reference, "lua")
        or require("govsh.base.settings").definitions[name] and topic_page(reference, "settings")
        or errors.raise("no help on '%s'%s", name, suggest.hint(name, subjects(), "; `help` lists the topics"))
end

local function help(name)
    local reference, out = require "govsh.shell.reference", require("govsh.base.output").new()
    local page = find_page(reference, name)
    reference.show(page, out)
    return { topic = name, text = out:result(), blocks = page }
end

local function quit(status)
    if require("govsh.shell.unsaved").may_leave() then os.exit(status, true) end
end

local STATUS = {
    name = "status", type = "integer", optional = true, min = 0, max = 255, default = 0, help = "The exit status.",
}

local function leaving(name, summary)
    return {
        name = name,
        group = "Settings",
        summary = summary,
        help = "At the prompt Ctrl-D does the same. With unsaved changes, govsh leaves only if asked twice.",
        example = name,
        args = { STATUS },
        returns = {},
        run = quit,
    }
end

---@type govsh.CommandFile
return {
    {
        name = "help",
        group = "Look",
        summary = "Describe a command, a topic, a pass or an operator.",
        help = "Without a topic, lists the commands and topics. An operator is described at the open model's opset.",
        example = "help draw\nhelp Conv",
        args = { { name = "topic", type = "string", optional = true, complete = subjects, help = "Its name." } },
        returns = {
            { name = "topic", type = "string", help = "What was asked for." },
            { name = "text", type = "string", help = "The page as plain text." },
            { name = "blocks", type = "object[]", help = "Its parts: prose, code or rows, perhaps with a heading." },
        },
        run = help,
        show = function(data, out) require("govsh.shell.reference").show(data.blocks, out) end,
    },
    leaving("quit", "Leave govsh."),
    leaving("exit", "The same as quit."),
    topics = {
        operators = {
            summary = "The operators that govsh knows.",
            help = "`help Conv` or `help com.microsoft.Gelu` gives an operator's inputs, attributes and types.",
        },
        settings = {
            summary = "What `set` changes.",
            help = "`set KEY=VALUE` changes these, and `set` shows their values.",
        },
        prompt = {
            summary = "How a line is read; keys, history and the start-up file.",
            help = [[
A line whose first word is a command's name is in prompt form, unless `(`, `{` or `=` comes next. It is words, quoted
as in a POSIX shell, up to an unquoted `;`, after which the rest is judged afresh. Balanced parentheses keep a word
together, KEY=VALUE is an option where the `=` is unquoted, and a word that starts with `#` starts a comment. A
selection or a pattern at the end may be several words. Every other line is Lua, and may go on over several lines. These
are one call:

    draw out.svg against=@1
    draw("out.svg", { against = "@1" })

The prompt shows the current version. It is GNU Readline, so ~/.inputrc applies.

    Tab      completes commands, options, files, names, operators,
             passes, versions and Lua fields
    Ctrl-R   searches the lines in $XDG_STATE_HOME/govsh/history
    Ctrl-C   stops the command, and leaves the model as it was
    Ctrl-D   leaves

Before the prompt starts, govsh runs the Lua in $XDG_CONFIG_HOME/govsh/init.lua, if there is such a file. Runs without a
prompt skip it, so that they mean the same for everyone. Nothing is ever run unasked from the current folder or a
model's. The two variables default to ~/.local/state and ~/.config.]],
        },
        lua = {
            summary = "Commands as Lua functions; scripts and JSON.",
            help = [[
Each command is a function of the module `gov`, which is also what `require "govsh"` gives. It takes the command's
arguments and then a table of options, returns data, and prints nothing. At the prompt and under -e the functions are
globals too, and the prompt prints what a line returns.

    local softmax = gov.nodes("op:Softmax")[1]
    print(softmax.inputs[1].producer.op, softmax.outputs[1].type)

A check returns its verdict, with the field `ok`, and leaves the exit status alone. A refused change raises an error,
which is status 1 if nothing catches it. `govsh MODEL SCRIPT.lua ARG...` runs a script with its arguments in `arg` and
`...`, and so does a file that starts with `#!/usr/bin/env govsh`. A script can `require` the modules in its own folder.

With --json each command prints one line: an object with `command` and the fields that its help lists. A failure gives
`error` and `status`. A node or a value is its name, and NaN and the infinities are strings.

On a terminal `print` shows control characters as text, since a model's names may hold any; `io.write` does not.
`man govsh-lua` describes models, nodes, values and tensors.]],
        },
    },
}
