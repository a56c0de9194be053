-- Runs lines as typed: commands in prompt form, and Lua.

local attempt = require "govsh.shell.attempt"
local chunks = require "govsh.base.chunks"
local command = require "govsh.command"
local errors = require "govsh.base.errors"
local printer = require "govsh.shell.printer"
local prompt_form = require "govsh.shell.prompt_form"
local redirect = require "govsh.shell.redirect"
local suggest = require "govsh.base.suggest"
local words = require "govsh.base.words"

local lines = {}

---One thing to run, and where the text goes on after it.
---@class govsh.Statement
---@field run fun(): integer?
---@field rest integer
---@field command? string
---@field unfinished? boolean more lines could complete it; as it is, `run` raises

local STARTS_LUA = {}
for word in ("do false for function goto if local nil not repeat return true while"):gmatch "%S+" do
    STARTS_LUA[word] = true
end

local function failing(problem, rest, unfinished)
    return { run = function() errors.raise(problem) end, rest = rest, unfinished = unfinished }
end

local function keep_result(...)
    if ... ~= nil then rawset(_G, "_", (...)) end
    return ...
end

local function asks_for_help(list, text)
    for _, word in ipairs(list) do
        if text:sub(word.first, word.last) == "--help" then return true end
    end
    return false
end

---@param entry govsh.Command
---@param all govsh.Word[]
---@param text string
---@return integer? status
local function run_command(entry, all, text)
    local list, target = redirect.split(entry, all, text)
    local call
    if asks_for_help(list, text) then
        call = { args = table.pack(entry.name), options = {} }
        entry = command.table.help
    else
        call = prompt_form.call(entry, list)
        call.line = text:sub(list[1].first, list[#list].last)
    end
    local data = keep_result(command.invoke(entry, call))
    if target then redirect.deliver(target, printer.text(entry, data)) else printer.result(entry, data) end
    return entry.status and entry.status(data)
end

local function command_statement(entry, text, at)
    local list, rest = words.split(text, at)
    if not rest then return failing(entry.name .. ": a quote is not closed", #text + 1, true) end
    return { run = function() return run_command(entry, list, text) end, rest = rest, command = entry.name }
end

local function program_statement(text, at)
    local line, rest = text:match("^!([^\n]*)()", at)
    if not line:find "%S" then return failing("! needs a program after it, as in !ls", rest) end
    return { run = function() redirect.run_program(line) end, rest = rest }
end

-- An expression or a statement; or else why it is neither, and whether it merely ends too soon.
local function compile(source)
    local chunk, as_expression = chunks.of_text("return " .. source, "lua")
    if chunk then return chunk end
    local statement, problem = chunks.of_text(source, "lua")
    if statement then return statement end
    if tostring(problem):find "<eof>$" then return nil, problem, true end
    if tostring(as_expression):find "<eof>$" then return nil, as_expression, true end
    local pasted = source:find "\u{a0}" or source:find "\226\128[\152\153\156\157]"
    return nil, problem .. (pasted and "; the line has a no-break space or a curly quote" or ""), false
end

-- Takes as many lines as Lua needs to make a whole statement.
local function lua_statement(text, at, tried)
    local stop = at + tried - 1
    while true do
        stop = text:find("\n", stop + 1, true) or #text + 1
        local chunk, problem, unfinished = compile(text:sub(at, stop - 1))
        if chunk then return { run = function() printer.values(keep_result(chunk())) end, rest = stop + 1 } end
        if not unfinished or stop > #text then return failing(problem, stop + 1, unfinished) end
    end
end

-- A word that Lua does not know either is a mistyped command, unless it is assigned to or tested.
local function is_unknown(word, text, at)
    local following = text:match("^[%w_]+[ \t]*(%S*)", at)
    return not STARTS_LUA[word] and word ~= "_" and _G[word] == nil and not following:find "^[,~]=?"
        and following ~= "and" and following ~= "or"
end

---@param text string
---@param at integer where a statement starts
---@param tried? integer how many bytes from there are known to be too few
---@return govsh.Statement
function lines.parse(text, at, tried)
    if text:find("^!", at) then return program_statement(text, at) end
    local word = prompt_form.first_word(text, at)
    if command.table[word] then return command_statement(command.table[word], text, at) end
    if word and is_unknown(word, text, at) then
        local hint = suggest.hint(word, command.table, "; `help` lists the commands")
        return failing(("no command '%s'%s"):format(word, hint), text:match("^[^\n]*()", at))
    end
    return lua_statement(text, at, tried or 0)
end

-- `#` starts a comment, except where it is Lua's length operator, as in `#list`.
local function skip_blanks(text, at)
    while true do
        at = text:match("^[%s;]*()", at) or at
        if not text:find("^#[%s!#]", at) and not text:find("^#$", at) then return at end
        at = text:match("^[^\n]*()", at)
    end
end

---Whether the text ends in the middle of a statement.
---@param text string
---@return boolean
function lines.is_unfinished(text)
    local at = skip_blanks(text, 1)
    while at <= #text do
        local statement = lines.parse(text, at)
        if statement.unfinished then return true end
        at = skip_blanks(text, statement.rest)
    end
    return false
end

---Runs statements until one fails or the input ends.
---@param text string
---@param more? fun(): string? gives the next line when the text runs out
---@param source? string what to call the input, where failures are to give their line
---@return integer status
function lines.run(text, more, source)
    local at, line, tried = 1, 1, 0
    local function advance(to)
        line = line + select(2, text:sub(at, to - 1):gsub("\n", ""))
        at = to
    end
    while true do
        advance(skip_blanks(text, at))
        local statement = at <= #text and lines.parse(text, at, tried) or nil
        local next_line = more and (not statement or statement.unfinished) and more()
        if next_line then
            tried = statement and #text - at + 2 or 0
            text = text:sub(at) .. "\n" .. next_line
            at = 1
        elseif statement then
            local place = source and ("%s, line %d: "):format(source, line)
            local status = attempt.run(statement.run, { place = place, command = statement.command })
            if status ~= 0 then return status end
            advance(statement.rest)
            tried = 0
        else
            return 0
        end
    end
end

return lines
