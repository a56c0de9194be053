local errors = require "govsh.base.errors"
local format = require "govsh.base.format"
local instances = require "govsh.rewrite.instances"
local lists = require "govsh.base.lists"
local message = require "govsh.base.message"
local rulebook = require "govsh.rewrite.rulebook"

local function is_rule(entry) return entry.from ~= nil end

---The rules that are named; by default the user's own, or without any the built-in ones that have tests.
---@return Rule[]
local function chosen(given)
    if type(given) == "table" then return { require("govsh.rewrite.rule").of(given) } end
    local rules = lists.filter(given and rulebook.find(given) or rulebook.all(), is_rule)
    if given then return rules[1] and rules or errors.raise("%s has only passes, and only rules have tests", given) end
    local own = lists.filter(rules, function(rule) return not rule.builtin end)
    if own[1] then return own end
    return lists.filter(rules, function(rule) return instances.of(rule --[[@as Rule]])[1] end)
end

---Tests under a misspelt name would never run.
local function refuse_strays(rules)
    for _, rule in ipairs(rules) do
        for name, list in pairs(rule.file and instances.beside(rule.file) or {}) do
            if list[1] and not rulebook.get(name) then
                errors.raise("%s: these tests are for '%s', but no loaded rule has that name", list[1].place, name)
            end
        end
    end
end

local function run(given, options)
    local rules, data = chosen(given), { tests = {}, untested = {}, failed = 0 }
    refuse_strays(rules)
    for index, rule in ipairs(rules) do
        local label = require("govsh.rewrite.rule").label(rule)
        message.progress("testing %s (%d of %d)", label, index, #rules)
        local points = require("govsh.tools.test").rule(rule, { every = options.vary == false and 0 or 1 })
        if not points[1] then table.insert(data.untested, label) end
        for _, point in ipairs(points) do
            table.insert(data.tests, point)
            data.failed = data.failed + (point.ok and 0 or 1)
        end
    end
    if not data.tests[1] then
        errors.raise("no tests are written for %s; `help test` shows how", format.list(data.untested, 5))
    end
    data.ok = data.failed == 0
    return data
end

local function comment(out, text)
    for line in (text or ""):gmatch "[^\n]+" do out:verbatim("#   " .. line) end
end

local function show_point(out, number, point)
    local what = point.fires and "fires on" or "does not fire on"
    local description = ("%s %s %s"):format(point.rule, what, point.text):gsub("%s+", " "):gsub("[\\#]", "\\%0")
    out:verbatim(("%s %d - %s"):format(point.ok and "ok" or "not ok", number, description))
    if point.ok then return end
    comment(out, ("%s: %s%s"):format(point.place, point.change and ("with %s, "):format(point.change) or "",
        point.problem))
    comment(out, point.model)
    comment(out, point.rewritten and "becomes\n" .. point.rewritten)
end

local function show(data, out)
    out:verbatim("1.." .. #data.tests + #data.untested)
    for number, point in ipairs(data.tests) do show_point(out, number, point) end
    for index, label in ipairs(data.untested) do
        out:verbatim(("ok %d - %s # SKIP it has no tests"):format(#data.tests + index, label))
    end
end

---@type govsh.CommandFile
return {
    {
        name = "test",
        group = "Proof",
        summary = "Run the tests that are written beside rules.",
        help = [[
A rule must fire on each of its instances and keep the results, and must not fire on its near misses. Each instance is
also varied in one thing at a time, such as a shape, a constant, an attribute, a type or the opset; there the rule may
fire or not, but must keep the results. The output is TAP, and the status is 1 if a test fails. It needs no open model.

The tests of the rules in NAME.lua stand in NAME.tests, a model to a line:

  drop_abs:
  + Abs(Relu(x:[2,3]))
  - Abs(Neg(x:[2,3]))

The manual's "Testing rules" describes that file, and the fields `instances` and `near_misses`, which serve in Lua.]],
        example = "test two_transposes",
        args = {
            { name = "rule", type = "pattern", optional = true,
                help = "The name of a rule or a family; by default your own rules, or else the built-in ones." },
        },
        options = { { name = "vary", type = "boolean", help = "With false, try only what is written." } },
        returns = {
            { name = "ok", type = "boolean", help = "Whether every test passes." },
            { name = "failed", type = "integer", help = "How many do not." },
            { name = "untested", type = "string[]", help = "The rules that have no tests." },
            { name = "tests", type = "object[]",
                help = "Each with its `rule`, `text`, `place`, `fires`, `ok` and number of `variations`; if it "
                .. "fails, the `problem`, the `change` that shows it, and the `model` and `rewritten` one as text." },
        },
        run = run, show = show, status = function(data) return data.ok and 0 or errors.NO end,
    },
}
