-- `test` on a user's rules: what it passes, and that it fails each kind of fault.

local gov = require "govsh"
local tap = require "tap"

local function load(rule, tests)
    tap.write("mes règles.lua", ("return { { name = 'mine', %s } }"):format(rule))
    tap.write("mes règles.tests", tests)
    gov.use(tap.path "mes règles.lua")
end

local function first_problem(rule, tests, options)
    load(rule, tests)
    for _, point in ipairs(gov.test("mine", options).tests) do
        if not point.ok then return ("%s: %s"):format(point.change, point.problem) end
    end
    return "none"
end

local DROP_ABS = "from = 'y = Relu(x); Abs(y)', to = 'y'"

tap.test("macros, alternatives, comments and continued lines, with CRLF and a byte-order mark", function()
    local lines = { "\239\187\191# Notes", "X = x:{[2]|[n,3]}", "mine:", "+ Abs(", "  Relu($X)) => Relu # so",
        "- Abs($X)" }
    load(DROP_ABS, table.concat(lines, "\r\n"))
    local result = gov.test()
    tap.same({ result.ok, #result.tests }, { true, 4 })
    tap.equal(result.tests[2].text, "Abs( Relu(x:[n,3]))")
    tap.ok(result.tests[1].variations > 20)
end)

for _, row in ipairs {
    { "an instance on which it does not fire", DROP_ABS, "+ Abs(x:[2])", "does not fire" },
    { "a near miss on which it fires", DROP_ABS, "- Abs(Relu(x:[2]))", "fires on it" },
    { "other operators than were named", DROP_ABS, "+ Abs(Relu(x:[2])) => Abs", "leaves Relu" },
    { "a model that is invalid", DROP_ABS, "+ Abs(Relu(x:[2] + y:[3]))", "no valid model" },
    { "other results", "from = 'Abs(x)', to = 'Relu(x)'", "+ Abs(x:[8])", "at element" },
    { "a wider result that only a variation has", "from = 'x * 1', to = 'x'", "+ Neg(x:[2] * 1)", "number = .*, not" },
    { "an error on a variation", "from = 'Neg(Neg(x))', to = 'x', where = function(m) return #m.x.shape > 0 end",
        "+ Neg(Neg(x:[2]))", "unknown rank: the rule raises" },
    { "a near miss in the rule's own field", DROP_ABS .. ", near_misses = { 'Abs(Relu(x:[]))' }", "", "fires on it" },
} do
    tap.test("it fails " .. row[1], function()
        local problem = first_problem(row[2], "mine:\n" .. row[3])
        tap.ok(problem:find(row[4]), problem)
    end)
end

tap.test("vary=false tries only what is written", function()
    tap.equal(first_problem("from = 'x * 1', to = 'x'", "mine:\n+ Neg(x:[2] * 1)", { vary = false }), "none")
end)

for text, wanted in pairs {
    ["+ Abs(x)"] = "tests:1: it belongs to no rule", ["mine:\n+ Abs($X)"] = "tests:2: $X is not defined",
    ["mine:\nAbs(x)"] = "tests:2: expected `RULE:`", ["mien:\n+ Abs(x)"] = "no loaded rule has that name",
    ["mine:\n+ " .. ("{a|b}"):rep(40)] = "more than 1000 spellings", [""] = "no tests are written for mine",
} do
    tap.test("a faulty file is refused: " .. wanted, function()
        load(DROP_ABS, text)
        tap.raises(gov.test, wanted)
    end)
end

tap.done()
