-- Applying rules: what survives, what stops a rule, fixed points, budgets and checks.
local driver = require "govsh.rewrite.driver"
local gov = require "govsh"
local graphs = require "graphs"
local history = require "govsh.history"
local tap = require "tap"

local function result(model, rules, options)
    return graphs.results((graphs.rewrite(model, rules, options)))
end

local function hits(model, rules, options)
    return select(2, graphs.rewrite(model, rules, options)).count
end

local function chain(op, count)
    local lines = {}
    for index = 1, count do
        lines[index] = ("%s = %s(%s)"):format(index == count and "out" or "v" .. index, op,
            index == 1 and "x" or "v" .. index - 1)
    end
    return graphs.model(table.concat(lines, "\n"))
end

tap.test("each form of the right side", function()
    local cases = {
        { "a = Neg(x) out = Neg(a)", "Neg(Neg(v)) => v", "Identity(x)" },
        { "out = Sub(x, y)", "u - v => u + -v * (1 / 2)", "Add(x, Mul(Neg(y), 0.5))" },
        { "out = Softmax<axis=0>(x)", "Softmax<axis=a>(v) => e = Exp(v); e / ReduceSum<axes=a>(e)",
            "Div(Exp(x), ReduceSum(Exp(x), [0]))" },
        { "out = Softmax<axis=0>(x)", "Softmax<attrs...>(v) => Exp(LogSoftmax<attrs...>(v))",
            "Exp(LogSoftmax<axis=0>(x))" },
        { "out = Relu(x)", "Relu(v) => Clip(v, _, ~sqrt(4))", "Clip(x, _, 2)" },
        { "out = Transpose(x)", "Transpose<perm=p>(v) => Transpose<perm=p>(Abs(v))", "Transpose<perm=[1,0]>(Abs(x))" },
        { "out = Relu(x)", "Relu(v:[dims...]) => Reshape(Reshape(v, [-1]), dims)", "Reshape(Reshape(x, [-1]), [2,3])" },
        { "c = Concat<axis=0>(x, y) out = Relu(c)", "Relu(Concat<axis=a>(vs...)) => Concat<axis=a>(Relu(vs)...)",
            "Concat<axis=0>(Relu(x), Relu(y))" },
        { "a = Relu(x) b = Relu(y) out = Concat<axis=0>(a, b)",
            "Concat<axis=a>(Relu(vs)...) => Relu(Concat<axis=a>(vs...))",
            "Relu(Concat<axis=0>(x, y))" },
        { "c = Concat<axis=0>(x, y) out = Concat<axis=0>(z, c, w)",
            "Concat<axis=a>(us..., Concat<axis=a>(vs...), ws...) => Concat<axis=a>(us..., vs..., ws...)",
            "Concat<axis=0>(z, x, y, w)" },
        { "out = Relu(x)", "s = Relu(v) => Abs(s)", "Abs(Relu(x))" },
        { "a = Sin(x) b = Cos(x) out = Sub(a, b)", "p = Sin(v); q = Cos(v) => q = Exp(v); p = Log(v); p, q",
            "Sub(Log(x), Exp(x))" },
        { "a = Sin(x) b = Cos(x) out = Sub(a, b)", "Sin(v), Cos(v) => _, Exp(v)", "Sub(Sin(x), Exp(x))" },
        { "a = Sin(x) b = Cos(x) out = Sub(a, b)", "Sin(v), Cos(v) => Split<axis=0>(v)",
            "Sub(Split<axis=0, num_outputs=2>(x), Split<axis=0, num_outputs=2>(x).2)" },
        { "a = Sub(x, x) out = Add(a, y)", "v - v => 0", "Add(0, y)" },
    }
    for _, case in ipairs(cases) do tap.equal(result(graphs.model(case[1]), case[2]), case[3]) end
end)

tap.test("inner values with other users, outputs and captures survive", function()
    local model = graphs.model([[
        a = Neg(x) b = Relu(a) out = Tanh(b)
        i = If(c) <then_branch = yes () => (float[3] t) { t = Abs(a) },
                   else_branch = no () => (float[3] e) { e = Abs(out) }>]],
        { inputs = "float[3] x, bool c", outputs = "float[3] out, float[3] b, float[3] i" })
    local draft = graphs.rewrite(model, "Tanh(Relu(Neg(v))) => Sigmoid(v)")
    tap.equal(graphs.names(draft.outputs), "out b i")
    tap.equal(graphs.expression(draft.outputs[1]) .. graphs.expression(draft.outputs[2]), "Sigmoid(x)Relu(Neg(x))")
    tap.equal(graphs.expression(draft:value "t") .. graphs.expression(draft:value "e"), "Abs(Neg(x))Abs(Sigmoid(x))")
    local exclusive = { from = "Tanh(Relu(v))", to = "v", exclusive = true }
    tap.equal(hits(model, exclusive), 0)
    tap.contains(graphs.why(model, exclusive), '"b" has users outside the match')
end)

tap.test("a rule drops no attribute, input or output silently", function()
    local ports = { inputs = "float[2,3] x, float top" }
    for _, case in ipairs {
        { "out = Softmax<axis=0>(x)", "Softmax(v)", "the attribute axis=0", "Softmax<_...>(v)" },
        { "out = Clip(x, , top)", "Clip(v)", "the input max", "Clip(v, _, _)" },
        { "a, mask = Dropout(x) out = Where(mask, a, a)", "Dropout(v)", 'the used output "mask"', "r, _ = Dropout(v)" },
        { "a = Elu<alpha=2.0>(x) out = Relu(a)", "Relu(Elu(v))", "alpha=2", "Relu(Elu?(v))" },
    } do
        local model = graphs.model(case[1], ports)
        tap.equal(#graphs.matches(model, case[2]), 1)
        for _, to in ipairs { "Abs(v)", function(m, b) return b.Abs(m.v) end } do
            tap.equal(hits(model, { from = case[2], to = to }), 0, case[2])
            tap.contains(graphs.why(model, { from = case[2], to = to }), case[3])
            tap.equal(hits(model, { from = case[4], to = to }), 1, case[4])
        end
    end
    tap.equal(hits(graphs.model 'out = Softmax<axis=-1, __device="gpu">(x)', "Softmax(v) => Abs(v)"), 1)
end)

tap.test("a node that the rule keeps need not be spelled out", function()
    local model = graphs.model "s = Softmax<axis=0>(x) out = Relu(s)"
    local from = "s = Softmax(v); Relu(s)"
    tap.equal(result(model, from .. " => Abs(s)"), "Abs(Softmax<axis=0>(x))")
    tap.equal(result(model, { from = from, to = function(m, b) return b.Abs(m.s) end }), "Abs(Softmax<axis=0>(x))")
    local drops = { from = from, to = function(m, b) return b.Abs(m.v) end }
    tap.ok(graphs.rewrite(model, drops):change_counts(model).empty)
    tap.contains(graphs.why(model, drops), "the attribute axis=0")
end)

tap.test("several roots are not merged where that would make a cycle", function()
    local rule = "u - a, u - b => Split<axis=0>(u - Concat<axis=0>(a, b))"
    local dependent = graphs.model "p = Sub(x, y) r = Relu(p) t = Tanh(r) out = Sub(x, t)"
    tap.equal(hits(dependent, rule), 0)
    tap.contains(graphs.why(dependent, rule), "would make a cycle")
    tap.equal(hits(graphs.model "p = Sub(x, y) r = Relu(y) q = Sub(x, r) out = Add(p, q)",
        "u - a, u - b => u + a, u + b"), 1)
end)

tap.test("where chooses among the bindings, and cannot edit", function()
    local model = graphs.model "out = Add(x, y)"
    local function rule(where) return { from = "a + b", where = where, to = "a - b" } end
    tap.equal(result(model, rule(function(m) return m.a.name == "y" end)), "Sub(y, x)")
    tap.equal(graphs.why(model, rule(function() return false, "not today" end)), "not today")
    tap.raises(function() result(model, rule(function(m) m.model:remove_node(m.root) end)) end, "frozen")
end)

tap.test("a function that declines leaves no trace, whatever it has done", function()
    local model = graphs.model "out = Relu(x)"
    for _, mischief in ipairs {
        function(m, b) return b.Abs(m.v + 1) end,
        function(m, b) b.model:set_input(m.root, 1, b:op("com.microsoft.Gelu", m.v)) end,
        function(m, b) b.model:remove_node(b.Neg(m.v).producer) b.model:remove_node(m.root) end,
    } do
        local rule = { from = "Relu(v)", to = function(m, b) mischief(m, b) return nil, "changed my mind" end }
        tap.ok(graphs.rewrite(model, rule):change_counts(model).empty)
        tap.equal(graphs.why(model, rule), "changed my mind")
    end
end)

tap.test("a function may edit the draft itself", function()
    local rule = { from = "Softmax<axis=-1>(v)",
        to = function(m, b) b.model:set_attr(m.root, "axis", 1) return true end }
    tap.equal(result(graphs.model "out = Softmax(x)", rule, {}), "Softmax<axis=1>(x)")
    tap.equal(hits(graphs.model "out = Relu(x)", { from = "Relu(v)", to = function() return true end }, {}), 0)
end)

tap.test("once, to a fixed point, backward, within and up to a limit", function()
    local model, lower = chain("Relu", 5), { "Relu(v) => Sigmoid(v)", "Sigmoid(v) => Tanh(v)" }
    tap.equal(result(model, lower, { once = true }), "Sigmoid(Sigmoid(Sigmoid(Sigmoid(Sigmoid(x)))))")
    tap.equal(result(model, lower, {}), "Tanh(Tanh(Tanh(Tanh(Tanh(x)))))")
    tap.equal(result(model, "Relu(Relu(v)) => Abs(v)", {}), "Relu(Abs(Abs(x)))")
    tap.equal(result(model, "Relu(Relu(v)) => Abs(v)", { backward = true }), "Abs(Abs(Relu(x)))")
    tap.equal(result(model, lower, { within = { model:value("v2").producer } }), "Relu(Relu(Relu(Tanh(Relu(x)))))")
    tap.equal(result(model, lower, { limit = 3 }), "Relu(Relu(Relu(Sigmoid(Tanh(x)))))")
    local _, report = graphs.rewrite(model, { lower[1], lower[2], "Exp(v) => v" }, {})
    tap.same({ report.count, report.rules[1].hits, report.rules[2].hits, report.rules[3].hits }, { 10, 5, 5, 0 })
    tap.ok(report.rules[1].seconds > 0)
end)

tap.test("a fixed point follows changes against the sweep", function()
    local model = graphs.model "a = Abs(x) b = Abs(a) c = Abs(b) out = Neg(c)"
    tap.equal(result(model, "Neg(Abs(v)) => Abs(Neg(v))", {}), "Abs(Abs(Abs(Neg(x))))")
    local freed = graphs.model "a = Neg(x) b = Relu(a) c = Shape(a) d = Cast<to=1>(c) out = PRelu(b, d)"
    tap.equal(result(freed, { { from = "Relu(Neg(v))", to = "Abs(v)", exclusive = true },
        "PRelu(v, _) => Exp(v)" }, {}),
        "Exp(Abs(x))")
end)

tap.test("rules and passes together go on until neither changes anything", function()
    local pass = { name = "one_abs", run = function(draft, b)
        local node = draft:nodes_of("Abs")[1]
        if node then draft:replace(node.outputs[1], b.Relu(node.inputs[1])) end
    end }
    tap.equal(result(chain("Abs", 3), { "Relu(v) => Tanh(v)", pass }, {}), "Tanh(Tanh(Tanh(x)))")
    tap.equal(hits(chain("Abs", 3), { pass }, {}), 1)
    tap.raises(function() result(chain("Abs", 1), { "Relu(v) => Abs(v)", pass }, {}) end, "one_abs")
end)

tap.test("the budget names the rules that undo each other, and only those", function()
    local rules = {
        { name = "harmless", from = "Neg(v)", to = "Abs(v)" },
        { name = "there", from = "Relu(v)", to = "Max(v, 0)" }, { name = "back", from = "Max(v, 0)", to = "Relu(v)" },
    }
    tap.raises(function() result(graphs.model "a = Neg(x) out = Relu(a)", rules, {}) end, "the rules back, there undo")
    tap.raises(function() result(chain("Relu", 1), "Relu(v) => Relu(Relu(v))", { budget = 9 }) end,
        "after 9 applications")
end)

tap.test("a rule that needs a newer opset is reported, and does not fire", function()
    local model = graphs.model("a = Relu(x) out = Relu(a)", { opset = 13 })
    local rules = { { name = "gated", from = "Relu(v)", to = "Abs(v)", opset = 17 },
        { name = "gelu", from = "Relu(v) => Gelu(v)" } }
    tap.same(select(2, graphs.rewrite(model, rules, {})).newer, { { rule = "gelu", opset = 20, count = 2 } })
    local draft, report = graphs.rewrite(model, rules, { hints = true })
    tap.same(report.newer[1], { rule = "gated", opset = 17, count = 2 })
    tap.ok(draft:change_counts(model).empty)
end)

tap.test("a selective run leaves out only what fails its check", function()
    tap.open(graphs.text("a = Relu(x) b = Abs(a) c = Tanh(b) d = Sub(c, y) e = Abs(d) f = Neg(e) out = Neg(f)",
        { outputs = "float[2,3] out" }))
    local rules = {
        { name = "hasty", from = "Abs(v)", to = "v" },
        { name = "double_neg", from = "Neg(Neg(v))", to = "v" },
        { name = "wrong_pass", run = function(draft, b) draft:replace(draft:value "d", b.Exp(draft:value "c")) end },
    }
    local version, report = history.step({}, function(draft, step)
        return driver.run(draft, rules, { selective = true }, step)
    end)
    tap.equal(graphs.results(version.model), "Abs(Sub(Tanh(Relu(x)), y))")
    tap.same({ report.count, #report.left_out }, { 2, 2 })
    tap.same({ report.left_out[1].rule, report.left_out[1].place, report.left_out[2].rule },
        { "hasty", "e", "wrong_pass" })
    tap.equal(#version.passes[1].applications, 2)
end)

tap.test("a wide fan and a long list cost no stack, and stay within the budget", function()
    local lines, arms = {}, {}
    for index = 1, 20000 do arms[index], lines[index] = "v" .. index, ("v%d = Relu(x)"):format(index) end
    local model = graphs.model(table.concat(lines, "\n")
        .. ("\nout = Concat<axis=0>(%s)"):format(table.concat(arms, ",")))
    tap.equal(#graphs.matches(model, "Concat(Relu(vs)...)")[1].vs, 20000)
    tap.equal(#graphs.matches(model, "Relu(v), Relu(v)"), 10000)
    tap.equal(#graphs.matches(model, "Concat(us..., Neg(_), vs...)"), 0)
end)

tap.test("an error in a rule names it, and leaves the model as it was", function()
    gov.open "share/examples/bert.onnx"
    local count = 0
    local function third_fails(m, b)
        count = count + 1
        return count < 3 and b.Identity(b.Erf(m.x)) or m.missing.field
    end
    local raised = tap.raises(function() gov.rewrite { name = "shaky", from = "Erf(x)", to = third_fails } end,
        "driver.lua:")
    tap.contains(raised, 'in the rule shaky, at "/model/encoder/layer.2/')
    tap.same({ history.version().name, #history.versions(), history.model():op_counts().Erf }, { "@0", 1, 4 })
end)

tap.done()
