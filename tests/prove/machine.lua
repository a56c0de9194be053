-- The machine that runs rules on stand-ins computes what Lua does, and refuses what it cannot follow.
local machine = require "govsh.tools.prove.abstract.machine"
local tap = require "tap"
local undecided = require "govsh.tools.prove.undecided"
require "govsh.tools.prove.abstract.standard"

local function run(body, ...)
    machine.reset()
    return machine.call(body, ...)
end

local function spelled(...)
    local words = {}
    for place = 1, select("#", ...) do words[place] = ("%q"):format((select(place, ...))) end
    return table.concat(words, " ")
end

local function expression(depth)
    local leaves = { "a", "b", "3", "-2", "0.5", "1000", "70000", "(a < b and 1 or 2)", "(#{ ... })" }
    if depth == 0 then return leaves[math.random(#leaves)] end
    local forms = {
        "(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s / %s)", "(- %s + %s)", "math.max(%s, %s)", "(%s <= %s and a or b)",
        "(%s > %s and a or b)", "(%s >= %s and a or b)", "(%s ~= %s and a or b)", "(not (%s == %s) and a or b)",
        "(%s // 7 + %s %% 5)", "select(2, %s, %s)", "({ %s, y = %s }).y", "(b << 2 | a & 6 ~ 1 >> 1) + %s ^ 2 - %s",
    }
    return forms[math.random(#forms)]:format(expression(depth - 1), expression(depth - 1))
end

tap.test("random expressions", function()
    math.randomseed(1)
    for _ = 1, 400 do
        local source = "local a, b = ... return " .. expression(3)
        local body, a, b = assert(load(source)), math.random(-3, 3), math.random(-3, 3)
        tap.equal(spelled(run(body, a, b)), spelled(body(a, b)), source)
    end
end)

for _, source in ipairs {
    "local t = {} for i = 5, 1, -2 do t[#t + 1] = function() i = i + 1 return i end end return t[1](), t[1](), t[3]()",
    "local n = 0 for _ = 1, 0 do n = 1 end while n < 9 do n = n + 2 if n == 6 then break end end return n",
    "local s = '' for i, x in ipairs { 'a', 'b', 'c' } do if i ~= 2 then s = s .. i .. x:upper() end end return s",
    "local function f(a, b, ...) return b, select('#', ...), ... end return f(1), f(1, 2, 3, nil)",
    "local function f(n) if n == 0 then return end return n, f(n - 1) end return table.unpack { 9, f(3) }",
    "local a, b, c = nil, false, 0 return a or b, b and c, c or a, not a, a == b, c == 0.0",
    "local t = setmetatable({}, { __index = function(_, k) return k .. '!' end }) return t.x, rawget(t, 'x')",
    "local t = { n = 1 } function t:add(k) self.n = self.n + k return self end return t:add(2):add(3).n",
    "local n = 0 repeat local m = n n = n + 1 until m == 3 goto done do n = -1 end ::done:: return n",
} do
    tap.test(source, function() tap.equal(spelled(run(assert(load(source)))), spelled(load(source)())) end)
end

local calls, shared = 0, {}
for reason, body in pairs {
    ["outlives"] = function() calls = calls + 1 end,
    ["what outlives"] = function() table.insert(shared, 1) end,
    ["math.random"] = function() return math.random(2) end,
    ["pcall"] = function() return pcall(print) end,
    ["order of `pairs`"] = function() return next { a = 1, b = 2 } end,
    ["holes"] = function() return #{ 1, nil, 3 } end,
    ["so long"] = function() repeat until false end,
} do
    tap.test("refused: " .. reason, function()
        tap.contains(select(2, undecided.catch(run, body)), reason)
        tap.equal(calls + #shared, 0)
    end)
end

tap.done()
