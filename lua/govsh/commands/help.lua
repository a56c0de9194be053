local command = require "govsh.command"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local history = require "govsh.history"
local lists = require "govsh.base.lists"
local suggest = require "govsh.base.suggest"

local function overview(reference)
    local page, topics = {}, {}
    for _, group in ipairs(reference.groups()) do
        local rows = {}
        for index, entry in ipairs(group.commands) do
            rows[index] = { ("%-10s"):format(entry.name), entry.summary or "" }
        end
        if #rows > 0 then page[#page + 1] = { heading = group.name, rows = rows } end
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
    local topic = command.topics[name]
    local blocks = topic.page and require("govsh.shell.manual").sections(topic.page, topic.sections)
        or { { prose = topic.help } }
    return lists.joined(blocks, listing and listing() or {})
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

---@param export govsh.Export
local function export_page(export)
    local page = { { code = "gov." .. export.usage }, { prose = export.summary } }
    return lists.joined(page, export.type and require("govsh.shell.types").page(export.type) or {})
end

local function subjects()
    local names = require("govsh.core.ops").names()
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        names[#names + 1] = entry.name
    end
    for _, map in ipairs { command.table, command.topics, require("govsh.shell.types").public() } do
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
    -- Size is both a type and an operator.
    if #page == 0 then
        page = lists.joined(operator_page(reference, name) or {}, require("govsh.shell.types").page(name))
    end
    return #page > 0 and page
        or command.exports[name] and export_page(command.exports[name])
        or require("govsh.base.settings").definitions[name] and topic_page(reference, "settings")
        or errors.raise("no help on '%s'%s", name, suggest.hint(name, subjects(), "; `help` lists the topics"))
end

local function help(name)
    local reference = require "govsh.shell.reference"
    local out = require("govsh.base.output").new()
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
        summary = "Describe a command, a topic, a pass, an operator or a Lua type.",
        help = "Without a topic, lists the commands and topics. An operator is described at the open model's opset.",
        example = "help draw\nhelp Conv",
        args = { { name = "topic", type = "string", optional = true, complete = subjects, help = "Its name." } },
        returns = {
            { name = "topic", type = "string", help = "What was asked for." },
            { name = "text", type = "string", help = "The page as plain text." },
            { name = "blocks", type = "object[]", help = "Its parts: prose, code, rows or terms, and a heading." },
        },
        run = help,
        show = function(data, out) require("govsh.shell.reference").show(data.blocks, out) end,
    },
    {
        name = "commands",
        group = "Look",
        summary = "Describe all commands, for a program that makes functions of them.",
        help = "With --json or --serve it gives all that `help` knows of each, those from `use` too.",
        example = "commands",
        returns = {
            {
                name = "commands", type = "object[]",
                help = "Each one's `name`, `usage`, `group`, `summary`, `help`, `example`, `changes`, `args`, "
                    .. "`options`, `keys` and `returns`.",
            },
        },
        run = function() return { commands = require("govsh.shell.reference").descriptions() } end,
        show = function(data, out)
            for _, entry in ipairs(data.commands) do out:line(entry.usage) end
        end,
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
            page = "shell.md", sections = { "Lines", "The prompt" },
        },
        lua = {
            summary = "Commands as Lua functions; the rest of `gov`, and its types.",
            page = "shell.md", sections = { "Scripts" },
        },
        serve = {
            summary = "The protocol of --serve, for other programs.",
            page = "serving.md", sections = { "Requests", "Events", "Interrupts", "Tensors and models", "Callbacks" },
        },
        json = { summary = "What --json prints.", page = "shell.md", sections = { "JSON" } },
        status = { summary = "What each exit status means.", page = "shell.md", sections = { "Exit status" } },
    },
}
