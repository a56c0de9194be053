-- What govsh does with its command line.

local attempt = require "govsh.shell.attempt"
local chunks = require "govsh.base.chunks"
local command = require "govsh.command"
local display = require "govsh.core.display"
local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local lines = require "govsh.shell.lines"
local options = require "govsh.cli.options"
local printer = require "govsh.shell.printer"
local system = require "govsh.base.system"

local cli = {}

-- A script that is run by its `#!` line need not end in .lua.
local function is_script(path)
    if path:lower():find "%.lua$" then return true end
    local file <close> = system.stat(path) == "file" and io.open(path, "rb") or nil
    return file ~= nil and file:read(2) == "#!"
end

---@param subject? string The word in a model's place, as in `govsh optimize --help`.
local function print_help(subject)
    if command.table[subject] then return printer.result(command.table.help, command.call("help", subject)) end
    local out = require("govsh.base.output").new "stdout"
    local rows = {}
    for index, row in ipairs(options.FLAGS) do
        rows[index] = { row.flag .. " " .. (row.value or ""), row.help }
    end
    out:text("usage: " .. options.USAGE .. "\n\nA shell for looking into ONNX models and changing them safely.\n\n")
    out:table(rows, { indent = 2, wrap = true })
    out:line()
    out:prose [[
Piped standard input is read like -c. The exit status is 0 when every check said yes, 1 when one said no, 2 after an
error, and 3 when a check could not decide. `govsh -c help` lists the commands.]]
    io.stdout:write(out:result())
end

local function run_lua(text)
    local chunk, problem = chunks.of_text(text, "-e")
    if not chunk then error(problem, 0) end
    chunk()
end

local function run_script(argv, index)
    local path = argv[index]
    _G.arg = table.move(argv, 0, #argv, -index, {})
    package.path = ("%s;%s?.lua"):format(package.path, (system.realpath(path) or path):match "^.*/" or "")
    chunks.of_file(path)(table.unpack(argv, index + 1))
end

local function read_piped_line()
    local line = io.stdin:read "l"
    if system.interrupted() then errors.raise "interrupted" end
    return line and format.clean((line:gsub("\r$", ""))) or nil
end

local function run_input()
    if system.terminal "stdin" then return require("govsh.shell.prompt").run() end
    return lines.run(read_piped_line() or "", read_piped_line, "standard input")
end

-- Scripts print the names in a model, which must not control the terminal. io.write stays as it is.
local function print_as_text(...)
    local texts = table.pack(...)
    for index = 1, texts.n do
        texts[index] = require("govsh.shell.pretty").plain(texts[index]):gsub("[^\t\n]+", display.escape)
    end
    io.stdout:write(table.concat(texts, "\t"), "\n"):flush()
end

---Makes each member of `gov` a global too, or stops doing so.
local function share_globals(shared)
    setmetatable(_G, shared and { __index = require "govsh" } or nil)
end

local function open_model(path, announce)
    local data = command.call("open", path)
    if announce then printer.result(command.table.open, data) end
end

-- What the command line asks for before any input is read, as functions that may return a status.
local function plan(parsed, argv, at_prompt)
    local steps = {}
    if at_prompt then steps[1] = require("govsh.shell.prompt").run_startup_file end
    for _, path in ipairs(parsed.uses) do
        steps[#steps + 1] = function() command.call("use", path) end
    end
    if parsed.model then steps[#steps + 1] = function() open_model(parsed.model, at_prompt) end end
    for _, action in ipairs(parsed.actions) do
        steps[#steps + 1] = function()
            if action.flag == "-c" then return lines.run(format.clean(action.text)) end
            run_lua(action.text)
        end
    end
    if parsed.script then
        steps[#steps + 1] = function()
            share_globals(false)
            run_script(argv, parsed.script)
        end
    end
    return steps
end

-- A model that is to go down a pipe must have it from the start, before any earlier command prints its result.
local function saves_to_output(actions)
    for _, action in ipairs(actions) do
        for words in (" " .. action.text):gmatch "[%s;]save%s([^;\n]*)" do
            for path in words:gmatch "/[%w/]+" do
                if require("govsh.core.door").is_output(path) then return true end
            end
        end
    end
    return false
end

local function run(argv)
    local parsed = options.parse(argv, is_script)
    _G.gov = require "govsh"
    if parsed.flags["--help"] then return print_help(parsed.model) end
    if parsed.flags["--version"] then return print("govsh " .. _G.gov.version) end
    printer.json = parsed.flags["--json"] or false
    if saves_to_output(parsed.actions) then printer.divert() end
    local has_work = #parsed.actions > 0 or parsed.script
    local serve = parsed.flags["--serve"] and require "govsh.cli.serve"
    if serve and (parsed.flags["-i"] or printer.json) then errors.raise "--serve goes with neither -i nor --json" end
    if parsed.scratch and not serve then errors.raise "--scratch goes with --serve" end
    local _ <close> = serve and parsed.scratch and serve.take_scratch(parsed.scratch) or nil
    local reads_input = not serve and (parsed.flags["-i"] or not has_work)
    local at_prompt = reads_input and system.terminal "stdin" ~= nil
    if system.terminal "stdout" then _G.print = print_as_text end
    if serve then serve.take_streams() end
    _G.dofile = chunks.forgetting(dofile)
    _G.loadfile = chunks.forgetting(loadfile)
    share_globals(true)
    for _, step in ipairs(plan(parsed, argv, at_prompt)) do
        local status = attempt.run(step)
        if status ~= 0 and not (at_prompt and parsed.flags["-i"]) then return status end
        if status ~= 0 then break end
    end
    share_globals(true)
    if serve then return serve.run() end
    return reads_input and run_input() or 0
end

---@param argv string[] with the program at 0
---@return integer status
function cli.main(argv)
    return attempt.run(function() return run(argv) end)
end

return cli
