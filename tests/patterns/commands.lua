-- match, why, rewrite, pass, passes and use, as a user meets them.
local gov = require "govsh"
local graphs = require "graphs"
local history = require "govsh.history"
local json = require "dkjson"
local tap = require "tap"

local BERT, GELU = "share/examples/bert.onnx", "x * (Erf(x / ~1.4142) + 1) * 0.5"
local FUSE = GELU .. " => com.microsoft.Gelu(x)"

local function run(lines, ...)
    return tap.govsh { BERT, "-c", lines, ... }
end

local function fused_layers()
    local layers = {}
    for index, node in ipairs(gov.nodes "op:com.microsoft.Gelu") do layers[index] = node.name:match "layer%.(%d)" end
    return table.concat(layers)
end

tap.test("a match result is a list, a count and a selection", function()
    gov.open(BERT)
    local matches = gov.match(GELU)
    tap.same({ matches.count, #matches, matches[1].x.producer.op }, { 4, 4, "Add" })
    tap.same({ #gov.nodes(matches), #gov.nodes(matches[2]) }, { 20, 5 })
    tap.equal(gov.match(GELU, { of = "/model/encoder/layer.2/*" }).count, 1)
end)

tap.test("match and rewrite give their count in JSON", function()
    local ran = run(("match '%s'; rewrite '%s'"):format(GELU, FUSE), "--json")
    local found, rest = json.decode(ran.stdout)
    tap.same({ found.count, #found.matches[1].nodes, json.decode(ran.stdout, rest).count }, { 4, 5, 4 })
    tap.contains(found.matches[1].bindings.x, "layer.0/intermediate/dense/Add")
end)

tap.test("no match says so and points to why", function()
    for _, line in ipairs { "match 'Relu(x)'", "rewrite 'Relu(x) => x'" } do
        local ran = run(line .. "; why")
        tap.equal(ran.status, 0)
        tap.contains(ran.stdout, "no match; `why 'Relu(x)")
        tap.contains(ran.stdout, "the model has no Relu")
    end
end)

tap.test("why gives the first constraint that the nearest miss failed", function()
    local model = graphs.model("d = Div(h, root) e = Erf(d) t = Transpose<perm=[1,0]>(x) out = MatMul(t, y)", {
        inputs = "float16[2] h, float[2,3] x, float[2,3] y", weights = "float16 root = {15784}",
    })
    for pattern, reason in pairs {
        ["Erf(v / 1.42)"] = "the constant is 1.4140625, not 1.42",
        ["Erf(v * 2)"] = 'found Div -> "d", not Mul',
        ["Erf(2 / v)"] = '"h" is not a constant',
        ["Erf(Relu(v) / _)"] = '"h" is an input, not the result of Relu',
        ["Erf(v:float)"] = '"d" is float16[2], not float',
        ["MatMul(Transpose<perm=[0,1]>(v), _)"] = "perm is [1, 0], not [0,1]",
        ["MatMul(Transpose(v), v)"] = 'v is "y" here, but "x" elsewhere',
        ["MatMul(_:[m,k], _:[m,_])"] = '"y" is float[2,3], but elsewhere m is not known to be the same',
        ["Erf(v) => Gelu(v) * Swish(v)"] = "Swish needs opset 24, but the model has 21; `opset 24` converts it",
    } do
        tap.equal(graphs.why(model, pattern), reason)
    end
    gov.open(BERT)
    local explained = gov.why "x * (Erf(x / ~1.4142) + 1) * 0.6"
    tap.same({ explained.misses[1].reason, #explained.misses[1].roots }, { "the constant is 0.5, not 0.6", 4 })
    tap.same({ gov.why(FUSE).count, history.version().name }, { 4, "@0" })
end)

tap.test("one match, some, or those in a selection", function()
    gov.open(BERT)
    for layers, options in pairs {
        ["0123"] = {}, ["13"] = { only = "2,4" }, ["01"] = { limit = 2 }, ["2"] = { of = "/model/encoder/layer.2/*" },
        ["3"] = { of = gov.match(GELU)[4] },
    } do
        gov.checkout "@0"
        gov.rewrite(FUSE, options)
        tap.equal(fused_layers(), layers)
    end
    tap.raises(function() gov.rewrite(FUSE, { only = 9 }) end, "there is no match 9")
end)

tap.test("ask steps through the matches, and a recorded script has the answers", function()
    local script = tap.path "asked.lua"
    local ran = tap.govsh { BERT, "-c", ("rewrite '%s' ask=true; record %s"):format(FUSE, script),
        input = "n\n?\ny\nn\na\n" }
    tap.contains(ran.stderr, "match 4 of 4")
    tap.ok(ran.stderr:find "Erf[^?]*\nbecomes\n[^\n]*com.microsoft.Gelu", "the replacement comes before the question")
    tap.contains(ran.stdout, "2 rewrites")
    tap.contains(tap.read(script), "{ only = { 2, 4 } }")
end)

tap.test("a wrong rewrite is refused with status 1, and one past the opset says which is needed", function()
    local wrong, early = run "rewrite 'Erf(x) => Tanh(x)'", run(("rewrite '%s => Gelu(x)'"):format(GELU))
    tap.same({ wrong.status, early.status }, { 1, 2 })
    tap.contains(early.stderr, "needs opset 20")
end)

local RULES = 'return { { name = "my_rule", help = "%s", from = "Pow(x, 2)", to = "%s" } }'

tap.test("a user's rules appear like the built-in ones, and load again", function()
    gov.open(BERT)
    local path = tap.write("my rulés.lua", "\239\187\191#!/usr/bin/env govsh\r\n" .. RULES:format("First.", "x * x"))
    tap.same(gov.use(path).names, { "my_rule" })
    tap.same(gov.passes("my rulés").passes,
        { { name = "my_rule", family = "my rulés", kind = "rule", help = "First.", file = path, line = 2 } })
    tap.contains(gov.help("my_rule").text, "Pow(x, 2) => x * x")
    tap.equal(gov.match("my_rule").count, 9)

    local count = gov.passes().count
    tap.write("my rulés.lua", RULES:format("Second.", "Abs(x) * Abs(x)"))
    tap.same({ gov.use(tap.path "./my rulés.lua").reloaded, gov.passes().count }, { true, count })
    tap.write("my rulés.lua", RULES:format("Broken.", "y"))
    tap.raises(function() gov.use(path) end, "'y' is not in the left side")
    tap.equal(gov.pass("my_rule").count, 9)
    tap.equal(#gov.nodes "op:Abs", 18)
end)

tap.test("each name of a pass command is a version inside its step", function()
    gov.open(BERT)
    local report = gov.pass("fold", { name = "square", from = "Pow(x, 2)", to = "x * x" })
    local passes = history.version().passes
    tap.same({ passes[1].label, passes[2].name, passes[2].label, report.rules[2].hits },
        { "fold", "@1.2", "square", 9 })
end)

tap.test("every built-in rule and pass is well formed, under a name of its own", function()
    local seen = {}
    for _, module in ipairs(require("govsh.base.system").modules "govsh.rules") do
        for _, entry in ipairs(require(module)) do
            tap.equal(seen[entry.name], nil, entry.name)
            seen[entry.name] = module
            require("govsh.rewrite.rule").check(entry)
        end
    end
end)

tap.done()
