-- Faults that show only where a size is broadcast or long, where a body does not run, or on particular text.

local gov = require "govsh"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local HEADER = '<ir_version: 10, opset_import: ["" : 21, "local" : 1]> '

local function open(text) tap.open(HEADER .. text) end

local function refused(name, text, rule, part)
    tap.test(name, function()
        open(text)
        tap.raises(function() gov.rewrite(rule) end, part)
    end)
end

local EXPANDED = "g (float[n,4] x, float[m,4] z) => (float[] y) { s = Shape(z) e = Expand(x, s) y = Neg(e) }"
refused("an Expand that is needed at a size of 1", EXPANDED, "Expand(x, _) => x", "n=1")
refused("a Reshape for an Expand", EXPANDED, "Expand(x, s) => Reshape(x, s)", "fails where the first runs")
refused("an Expand to a number that is needed at a size of 1",
    "g (float[n,4] x) => (float[] y) <int64[2] s = {4, 1}> { e = Expand(x, s) y = Neg(e) }", "Expand(x, _) => x", "n=1")

refused("an Expand that is needed where two sizes are 1 together", [[g (float[n,4] x, float[m,4] z) => (float[] y)
    <int64[2] s = {4, 1}> { j = Concat<axis=1>(x, z) e = Expand(j, s) y = Neg(e) }]], "Expand(x, _) => x", "n=1")

for to, first_lost in pairs { [3] = 128, [5] = 32768, [10] = 2049, [16] = 257 } do
    refused(("a size cast to type %d"):format(to), "g (float[n] x) => (int64 y) { k = Size(x) y = Neg(k) }",
        ("Neg(k) => Neg(Cast<to=7>(Cast<to=%d>(k)))"):format(to), "n=" .. first_lost)
end

local function set_attr(name, value)
    return gov.step({}, function(draft) draft:set_attr(draft.nodes[1], name, value) end)
end

tap.test("another delimiter", function()
    open 'g (string[n] x) => (string[] a, int64[n] y) { a, y = StringSplit<delimiter=";">(x) }'
    tap.raises(function() set_attr("delimiter", "|") end, "refused")
end)

tap.test("a pattern that no made-up text matches is not called tested", function()
    open 'g (string[n] x) => (bool[n] y) { y = RegexFullMatch<pattern="id[0-9]+">(x) }'
    tap.equal(set_attr("pattern", "id[0-8]+").verdict, "undecided")
end)

tap.test("a clamp of indices that the original refuses is not refused", function()
    open "g (float[5] x, int64[n] i) => (float[n] y) <int64 k = {0}> { a = Max(i, k) y = Gather(x, a) }"
    tap.ok(gov.rewrite("Max(a, b) => Min(Max(a, b), 4)").verdict ~= "different")
end)

local function hoist(op)
    open(([[g (float[n] x, bool c) => (float[n] y) <int64 i = {5}> {
        y = If(c) <then_branch = a () => (float[n] t) { g = %s t = Add(x, g) },
                   else_branch = b () => (float[n] e) { e = Neg(x) }> }]]):format(op))
    return gov.step({}, function(draft)
        local inner = draft:value("t").producer.inputs[2]
        local copies = draft:copy_nodes({ inner.producer }, { graph = draft.graph })
        draft:set_input(draft:value("t").producer, 2, copies[inner])
        draft:prune(inner)
    end)
end

tap.test("a step takes a node out of its arm", function()
    tap.equal(hoist("Sin(x)").proved, true)
    tap.raises(function() hoist "Gather(x, i)" end, "fails where the first runs")
end)

tap.test("an attribute of a call counts whatever its name", function()
    local function model(factor)
        return onnx.parse(HEADER .. ([[g (float[2] x) => (float[2] y) { y = local.F<__k=%.1f>(x) }
            <domain: "local", opset_import: ["" : 21]>
            F <__k> (a) => (b) { k = Constant<value_float: float = @__k>() b = Mul(a, k) }]]):format(factor))
    end
    open "g (float[1] x) => (float[1] y) { y = Relu(x) }"
    tap.equal(gov.verify(model(1), model(2)).verdict, "different")
end)

tap.test("calls that multiply past the limit are not run", function()
    local parts = { "g (float[3] x) => (float[3] y) { y = local.F30(x) }" }
    for level = 0, 30 do
        local body = level == 0 and "q = Sin(p)" or ("r = local.F%d(p) q = local.F%d(r)"):format(level - 1, level - 1)
        parts[level + 2] = ('<domain: "local", opset_import: ["" : 21, "local" : 1]> F%d (p) => (q) { %s }')
            :format(level, body)
    end
    open(table.concat(parts, "\n"))
    tap.raises(gov.eval, "more than 20000000 nodes")
    tap.equal(gov.rewrite("Sin(x) => Cos(x)").verdict, "undecided")
end)

tap.test("one wrong part among the many of a Split is found", function()
    local parts, sines, results = {}, {}, {}
    for i = 1, 100 do
        parts[i], results[i] = "p" .. i, "s" .. i
        sines[i] = ("s%d = Sin(p%d)"):format(i, i)
    end
    local function model(edit)
        local body = ("%s = Split<num_outputs=100>(x) %s y = Concat<axis=0>(%s)"):format(table.concat(parts, ", "),
            table.concat(sines, " "), table.concat(results, ", "))
        return onnx.parse(HEADER .. "g (float[100] x) => (float[100] y) { " .. body:gsub("Sin%(p90%)", edit) .. " }")
    end
    tap.equal(gov.verify(model "Sin(p90)", model "Sin(p90)").verdict, "identical")
    tap.equal(gov.verify(model "Sin(p90)", model "Sin(p91)").verdict, "different")
end)

tap.done()
