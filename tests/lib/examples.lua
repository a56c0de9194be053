-- Finds the examples in a page of Markdown or roff, and runs them. docs/extending.md describes how they are marked.

local system = require "govsh.base.system"
local tap = require "tap"
local words = require "govsh.base.words"

local examples = {}

local SHARE = system.realpath "share/examples"
-- tests/python runs the Python.
local NOT_RUN = { text = true, json = true, c = true, onnxtxt = true, python = true }
local PROMPTS = { "^@[%w.]+> ?(.*)", "^govsh> ?(.*)", "^%.+> ?(.*)" }

local function each_line(text)
    return (text:gsub("\n$", "") .. "\n"):gmatch "([^\n]*)\n"
end

local function new_block(info, line)
    local block = { language = info:match "^%S*", line = line, lines = {} }
    for key, value in info:gmatch "%s([%w_]+)=?(%S*)" do
        block[key] = value
    end
    return block
end

function examples.in_markdown(text)
    local blocks, open, indent, number = {}, nil, "", 0
    for line in each_line(text) do
        number = number + 1
        if open and line == indent .. "```" then
            open = nil
        elseif open then
            table.insert(open.lines, line:sub(#indent + 1))
        elseif line:find "^ *```[^`]*$" then
            indent, open = line:match "^ *", new_block(line:match "```(.*)", number)
            table.insert(blocks, open)
        end
    end
    return blocks
end

local ROFF_ESCAPES = { e = "\\", ["&"] = "", ["-"] = "-", ["(aq"] = "'", ["(dq"] = '"', ["(ti"] = "~" }

function examples.in_roff(text)
    local blocks, open, info, number = {}, nil, "", 0
    for line in each_line(text) do
        number = number + 1
        if line == ".EE" then
            open = nil
        elseif open then
            table.insert(open.lines, (line:gsub("\\(%(%a%a)", ROFF_ESCAPES):gsub("\\(.)", ROFF_ESCAPES)))
        elseif line == ".EX" then
            open = new_block(info, number)
            table.insert(blocks, open)
        end
        info = line:match '^%.\\" example (.*)' or ""
    end
    return blocks
end

local folders = 0

-- A new folder with the example files, which also stands in for the top of a checkout.
function examples.folder()
    folders = folders + 1
    local folder = tap.path("examples" .. folders)
    local script = 'cp -r "$1" "$2" && cd "$2" && mkdir share scripts; ln -s .. share/examples; ln -s "$3" scripts/run'
    tap.equal(system.run({ "sh", "-c", script, "sh", SHARE, folder, system.program "govsh" }).stderr, "")
    return folder
end

local function typed_part(line)
    for _, prompt in ipairs(PROMPTS) do
        if line:find(prompt) then return line:match(prompt) end
    end
end

-- The shell script that a session stands for, and the output that it shows.
local function read_session(lines)
    local commands, shown = {}, {}
    for _, line in ipairs(lines) do
        local last, typed = commands[#commands], typed_part(line)
        if line:find "^%$ " then
            table.insert(commands, { text = line:sub(3), typed = {}, shown_before = #shown })
        elseif last and last.text:find "\\$" then
            last.text = last.text .. "\n" .. line
        elseif typed then
            -- What stands before the first prompt is the greeting, which piped input does not get.
            if #last.typed == 0 then shown = table.move(shown, 1, last.shown_before, 1, {}) end
            table.insert(last.typed, typed .. "\n")
        elseif line:find "%S" then
            table.insert(shown, line)
        end
    end
    for index, command in ipairs(commands) do
        commands[index] = ("printf %%s %s | {\n%s\n}"):format(words.quote(table.concat(command.typed)), command.text)
    end
    return table.concat(commands, "\n"), shown
end

local function script_for(block, folder)
    local text, start = table.concat(block.lines, "\n"), "govsh " .. (block.model or "bert.onnx")
    if block.language == "sh" then return text, {} end
    if block.language == "console" then return read_session(block.lines) end
    if block.language == "lua" then
        system.write_file(folder .. "/example.lua", text)
        return start .. " example.lua", {}
    end
    assert(block.language == "govsh", ("no language '%s' for examples; `text` is not run"):format(block.language))
    if typed_part(block.lines[1]) then return read_session { "$ " .. start, table.unpack(block.lines) } end
    return ("%s %s -c %s"):format(start, block.flags or "", words.quote(text)), {}
end

-- Spacing, times and the digits of real numbers vary with the machine.
local function comparable(line)
    line = line:gsub("%s+", " "):gsub("%d[%d.,]* [mµ]?s%f[%W]", "TIME"):gsub("%-?%d[%d.]*e[+-]?%d+", "REAL")
    return (line:gsub("%f[%w_.@-]%-?%d+%.%d+", "REAL"):match "^ ?(.-) ?$")
end

local function as_pattern(shown)
    return "^" .. comparable(shown):gsub(" ?%.%.%. ?", "\1"):gsub("%p", "%%%0"):gsub("\1", ".*") .. "$"
end

local function expect_output(printed, shown)
    local next_line = each_line(printed)
    for _, wanted in ipairs(shown) do
        local pattern = as_pattern(wanted)
        while pattern ~= "^.*$" do
            local line = next_line() or error(("this line was not printed:\n%s\nin:\n%s"):format(wanted, printed), 0)
            if comparable(line):find(pattern) then break end
        end
    end
end

function examples.runs(block)
    return block.file ~= nil or not (block.skip or NOT_RUN[block.language])
end

-- Raises unless the block ends as it says. Returns what it printed.
function examples.run(block, folder)
    if block.file then
        local path = folder .. "/" .. block.file
        assert(system.make_folder(path:match "^(.*)/"))
        return system.write_file(path, table.concat(block.lines, "\n") .. "\n")
    end
    local script, shown = script_for(block, folder)
    local prologue = ("exec 2>&1; PATH=%s:$PATH\n"):format(words.quote(system.program("govsh"):match "^(.*)/"))
    local ran = system.run({ "bash", "-eo", "pipefail", "-c", prologue .. script }, { folder = folder, timeout = 300 })
    local status = tonumber(block.status or 0)
    if ran.status ~= status then error(("status %d, not %d, after:\n%s"):format(ran.status, status, ran.stdout), 0) end
    expect_output(ran.stdout, shown)
    return ran.stdout
end

return examples
