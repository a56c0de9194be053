-- Other programs and files on a line: `!PROGRAM`, and `| PROGRAM`, `> FILE` or `>> FILE` after a command.

local arguments = require "govsh.base.arguments"
local command = require "govsh.command"
local door = require "govsh.core.door"
local errors = require "govsh.base.errors"
local history = require "govsh.history"
local message = require "govsh.base.message"
local prompt_form = require "govsh.shell.prompt_form"
local state = require "govsh.base.state"
local system = require "govsh.base.system"

local redirect = {}

local SIGINT_STATUS = 130

---@class govsh.Redirection It has a program or a file.
---@field program? string A line of shell.
---@field file? string
---@field appends? boolean

local function is_program(name)
    if name:find "/" then return system.stat(prompt_form.expand_home(name)) == "file" end
    for folder in (os.getenv "PATH" or ""):gmatch "[^:]+" do
        if system.stat(folder .. "/" .. name) == "file" then return true end
    end
    return false
end

local function is_in_model(name)
    return history.is_open() and (history.model():node(name) or history.model():value(name)) ~= nil
end

---Whether the words before `index` end in a selection.
local function follows_selection(entry, list, index)
    local start = index - 1
    while start > 3 and prompt_form.COMBINERS[list[start - 1].text] do start = start - 2 end
    local key = prompt_form.option(entry, list[start])
    local last = entry.args[#entry.args]
    local parameter = key and command.option(entry, key) or not key and start > 1 and last
    return parameter and arguments.types[parameter.type] == arguments.types.selection
end

---`A | B` also joins selections. There it is a pipe only if B is a program and no name in the model, so that a
---mistyped name is reported and not run.
local function is_union(entry, list, index)
    local operand = list[index + 1]
    if list[index].text ~= "|" or not operand then return false end
    if follows_selection(entry, list, index) then return is_in_model(operand.text) or not is_program(operand.text) end
    if not is_program(operand.text) then errors.raise("%s: no program '%s' to pipe to", entry.name, operand.text) end
    return false
end

---@return govsh.Redirection
local function to_file(entry, list, index)
    local arrows, attached = list[index].text:match "^(>>?)(.*)"
    local last = attached == "" and index + 1 or index
    if last ~= #list then errors.raise("%s: %s needs one file, at the end of the command", entry.name, arrows) end
    local file = prompt_form.expand_home(attached == "" and list[last].text or attached)
    -- A refusal must come before the command, which may make a step.
    door.check(file)
    return { file = file, appends = arrows == ">>" }
end

---Takes a redirection off the end of a command's words.
---@param entry govsh.Command
---@param list govsh.Word[]
---@param text string The line, which tells what was quoted.
---@return govsh.Word[] own
---@return govsh.Redirection?
function redirect.split(entry, list, text)
    local in_attributes = false
    for index = 2, #list do
        local typed = text:sub(list[index].first, list[index].last)
        if typed:find "^>" and not in_attributes then
            return table.move(list, 1, index - 1, 1, {}), to_file(entry, list, index)
        elseif typed:find "^|" and not is_union(entry, list, index) then
            local program = text:sub(list[index].first + 1, list[#list].last)
            if not program:find "%S" then errors.raise("%s: | needs a program after it", entry.name) end
            return table.move(list, 1, index - 1, 1, {}), { program = program }
        end
        -- An unquoted pattern may have spaces between its < and >.
        local bracket = not typed:find "['\"]" and typed:match "([<>])[^<>]*$"
        if bracket then in_attributes = bracket == "<" end
    end
    return list
end

---@param line string
---@param input? string
---@return integer status
local function run(line, input)
    message.end_progress()
    if state.prompt and not input then
        -- Only this gives the program the terminal to read from too.
        io.stdout:flush()
        local _, how, number = os.execute(line)
        return how == "signal" and 128 + number or number --[[@as integer]]
    end
    local ran = system.run({ "sh", "-c", line }, { input = input, on_terminal = not state.client })
    if state.client then state.client.send { event = "output", text = ran.stdout .. ran.stderr } end
    return ran.status
end

---Runs a line of shell, and raises if that fails.
---@param line string
---@param input? string
function redirect.run_program(line, input)
    local status = run(line, input)
    if status == SIGINT_STATUS then errors.interrupt() end
    if status ~= 0 then errors.raise("`%s` ended with status %d", line:match "^%s*(.-)%s*$", status) end
end

---@param target govsh.Redirection
---@param text string
function redirect.deliver(target, text)
    if target.program then return redirect.run_program(target.program, text) end
    local before = target.appends and system.stat(target.file) == "file" and system.read_file(target.file) or ""
    system.write_file(target.file, before .. text)
end

return redirect
