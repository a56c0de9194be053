-- Calls a scalar function, and refuses one that could branch. Lua runs no metamethod for `x == 0` or `if x`, so such a
-- test of an expression would take one side for all cells, unnoticed. Nothing at run time tells which values a test
-- sees, so the function, and each of the user's that it calls, may hold no test at all.

local chunks = require "govsh.base.chunks"
local errors = require "govsh.base.errors"
local lpeg = require "lpeg"
local system = require "govsh.core.system"

local branches = {}

local TESTS = {}
for word in ("if while until and or not == ~="):gmatch "%S+" do TESTS[word] = true end
local NESTING = { ["function"] = 1, ["if"] = 1, ["do"] = 1, ["end"] = -1 }
local INSTRUCTIONS_PER_POLL = 10000

branches.ADVICE = "a scalar function cannot branch, since it is traced once for all cells; "
    .. "write algebra.where(x:gt(0), a, b)"

---@alias Token {text: string, line: integer}

local function token_grammar()
    local P, R, S = lpeg.P, lpeg.R, lpeg.S
    local long = lpeg.Cmt("[" * lpeg.C(P "=" ^ 0) * "[", function(text, at, level)
        return (select(2, text:find("]" .. level .. "]", at, true)) or #text) + 1
    end)
    local function quoted(mark) return mark * ("\\" * P(1) + (1 - P(mark))) ^ 0 * mark end
    local skipped = "--" * (long + (1 - S "\r\n") ^ 0) + long + quoted '"' + quoted "'"
    local word = (R("az", "AZ", "09") + "_") ^ 1 + "==" + "~="
    return lpeg.Ct((skipped + lpeg.Cp() * lpeg.C(word) + 1) ^ 0)
end

local GRAMMAR = token_grammar()

---@param text string Lua.
---@return Token[] tokens Its names, keywords and equality operators.
local function tokens_of(text)
    text = text:gsub("\r\n?", "\n")
    local found = GRAMMAR:match(text)
    local tokens = {}
    local line = 1
    local line_end = text:find("\n", 1, true)
    for index = 1, #found, 2 do
        while line_end and line_end < found[index] do
            line = line + 1
            line_end = text:find("\n", line_end + 1, true)
        end
        table.insert(tokens, { text = found[index + 1], line = line })
    end
    return tokens
end

---@param tokens Token[]
---@param first integer The place of the keyword `function`.
---@return integer line That of its `end`.
---@return Token? test The first in it.
local function scan_function(tokens, first)
    local depth, test = 0, nil
    for index = first, #tokens do
        local token = tokens[index]
        depth = depth + (NESTING[token.text] or 0)
        if depth == 0 then return token.line, test end
        if not test and TESTS[token.text] then test = token end
    end
    return 0
end

-- Of one file at a time, since a file's functions are mostly traced together.
local lexed = { text = "", tokens = {} }

---Functions that begin and end on the same lines cannot be told apart, so a test in any of them counts.
---@param info debuginfo
---@return string? problem
local function problem_of(info)
    local text = chunks.text(info.source) or ""
    if lexed.text ~= text then lexed = { text = text, tokens = tokens_of(text) } end
    local is_found = false
    for index, token in ipairs(lexed.tokens) do
        if token.text == "function" and token.line == info.linedefined then
            local last_line, test = scan_function(lexed.tokens, index)
            if test and last_line == info.lastlinedefined then
                return ("%s:%d: `%s` is a test, and %s, or decide outside the function"):format(info.short_src,
                    test.line, test.text, branches.ADVICE)
            end
            is_found = is_found or last_line == info.lastlinedefined
        end
    end
    if is_found then return nil end
    return ("%s:%d: the text of this scalar function cannot be read, to see that it has no branch"):format(
        info.short_src, info.linedefined)
end

local function locate(raised)
    return type(raised) == "string" and (errors.user_place(raised) or "") .. raised or raised
end

---It runs in a coroutine, whose hook is its own: the main thread's serves Ctrl-C.
---@param scalar function
---@param args Expression[]
---@return any result
function branches.call_without(scalar, args)
    local seen, problem = {}, nil
    local function on_event(event)
        if event == "count" then return system.interrupted() and error("interrupted", 0) end
        local info = debug.getinfo(2, "Sf")
        if info.what ~= "Lua" or seen[info.func] or errors.is_own_source(info.source) then return end
        seen[info.func] = true
        problem = problem or problem_of(info)
        if problem then error(problem, 0) end
    end
    local thread = coroutine.create(xpcall)
    debug.sethook(thread, on_event, "c", INSTRUCTIONS_PER_POLL)
    local _, ok, result = coroutine.resume(thread, scalar, locate, table.unpack(args))
    if coroutine.status(thread) ~= "dead" then error("a scalar function cannot yield", 0) end
    -- The function may have caught the error.
    if problem or not ok then error(problem or result, 0) end
    return result
end

return branches
