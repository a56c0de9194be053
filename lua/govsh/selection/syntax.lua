-- Parses a selection. Real names hold commas, parentheses and spaces, so the parser asks which names exist.

local display = require "govsh.core.display"
local errors = require "govsh.base.errors"
local suggest = require "govsh.base.suggest"

local syntax = {}

---@class govsh.SelectionTerm
---@field kind "exact"|"word"|"chain"|"up"|"down"|"around"|"between"
---@field text? string of an exact name, or of a word that is none
---@field steps? integer
---@field operators? string[] of a chain: the one before each operand but the first
---@field [integer] govsh.SelectionTerm operands

local DEEPEST = 64
-- How many commas, parentheses and operators an unquoted name may hold inside a larger selection.
local MOST_BREAKS = 16
local FUNCTIONS = { up = true, down = true, around = true, between = true }

local Parser = {}
Parser.__index = Parser

function Parser:fail(problem)
    local before = display.escape(self.text:sub(math.max(1, self.at - 60), self.at - 1))
    local after = display.escape(self.text:sub(self.at, self.at + 40))
    errors.raise("bad selection: %s\n  %s%s\n  %s^", problem, before, after, (" "):rep(display.width(before)))
end

function Parser:take(pattern)
    local found, after = self.text:match("^%s*(" .. pattern .. ")()", self.at)
    self.at = after or self.at
    return found
end

function Parser:expect(character, what)
    if self:take("%" .. character) then return end
    self:take ""
    self:fail(("expected %s"):format(what))
end

-- The next place at or after `from` where a word could end.
function Parser:next_break(from)
    local at = self.text:find("[,)%s]", from)
    while at and self.text:find("^%s", at) do
        local after = self.text:match("^%s*()", at)
        local ends = after > #self.text or self.text:find("^[,)]", after) or self.text:find("^[|&-]%f[%s\0]", after)
        if ends then break end
        at = self.text:find("[,)%s]", after)
    end
    return at or #self.text + 1
end

function Parser:longest_name()
    local stop, longest = self.at, nil
    for _ = 1, MOST_BREAKS do
        if stop > #self.text then break end
        stop = self:next_break(stop + 1)
        if self.exists(self.text:sub(self.at, stop - 1)) then longest = self.text:sub(self.at, stop - 1) end
    end
    return longest
end

function Parser:call(name)
    local term = { kind = name, self:union() }
    if name == "between" then
        self:expect(",", "a comma and a second selection, as in between(A, B)")
        term[2] = self:union()
    elseif self:take "," then
        self:take ""
        term.steps = math.tointeger(tonumber(self.text:match("^%d+", self.at) or ""))
            or self:fail(("expected a number of steps, as in %s(A, 2)"):format(name))
        self:take "%d+"
    end
    self:expect(")", "')'")
    return term
end

function Parser:word()
    local stop = self:next_break(self.at)
    local text = self.text:sub(self.at, stop - 1)
    if text == "" or text:find "^[|&]" then self:fail "expected a name, a glob, op:NAME or a call such as up(...)" end
    self.at = stop
    return { kind = "word", text = text }
end

function Parser:atom()
    self:take ""
    local name = self:longest_name()
    if name then
        self.at = self.at + #name
        return { kind = "exact", text = name }
    end
    local quoted = self:take '"[^"]*"' or self:take "'[^']*'"
    if quoted then return { kind = self.exists(quoted:sub(2, -2)) and "exact" or "word", text = quoted:sub(2, -2) } end
    if self:take "%(" then
        local term = self:union()
        self:expect(")", "')'")
        return term
    end
    name = self.text:match("^(%a+)%(", self.at)
    if name and not FUNCTIONS[name] then
        local hint = suggest.hint(name, FUNCTIONS, "; for an operator, try op:" .. name)
        self:fail(("no function '%s'%s"):format(name, hint))
    end
    return name and self:take "%a+%(" and self:call(name) or self:word()
end

function Parser:chain(operators, operand)
    local term = { kind = "chain", operators = {}, operand(self) }
    while true do
        local operator = self:take(operators .. "%f[%s\0]")
        if not operator then return #term == 1 and term[1] or term end
        term.operators[#term + 1] = operator
        term[#term + 1] = operand(self)
    end
end

function Parser:intersection()
    return self:chain("&", self.atom)
end

function Parser:union()
    self.depth = self.depth + 1
    if self.depth > DEEPEST then self:fail(("it nests more than %d deep"):format(DEEPEST)) end
    local term = self:chain("[|-]", self.intersection)
    self.depth = self.depth - 1
    return term
end

---@param text string
---@param exists fun(name: string): any
---@return govsh.SelectionTerm
function syntax.parse(text, exists)
    if exists(text) then return { kind = "exact", text = text } end
    local parser = setmetatable({ text = text, at = 1, depth = 0, exists = exists }, Parser)
    local term = parser:union()
    parser:take ""
    if parser.at <= #text then parser:fail "expected the end, or | & or - with a space on each side" end
    return term
end

return syntax
