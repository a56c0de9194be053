-- `search` as a command, and the parts of an experiment.
local gov = require "govsh"
local graphs = require "graphs"
local json = require "dkjson"
local system = require "govsh.base.system"
local tap = require "tap"

local files = 0

local function write(body, options)
    files = files + 1
    return tap.write(files .. ".onnxtxt", graphs.text(body, options))
end

local function open(body, options) gov.open(write(body, options)) end

local CHAIN = { inputs = "float[32,2] a, float[2,32] b, float[32,1] c" }
local function open_chain() open("ab = MatMul(a, b) out = MatMul(ab, c)", CHAIN) end

tap.test("it goes through a dearer graph, and each move is a version", function()
    open("a = Relu(x) b = Abs(a) out = Neg(b)")
    local step = gov.search({ "Abs(Relu(v)) => Relu(Abs(Abs(Relu(v))))", "Relu(Abs(Abs(v))) => v" }, { moves = 50 })
    tap.same({ step.before, step.after, step.verdict }, { 18, 12, "same" })
    tap.same({ step.moves[1].cost, #gov.log "@1".versions, gov.model "@1.1".node_count }, { 30, 3, 5 })
end)

tap.test("a wrong rule's gain is left out, and an earlier one kept", function()
    open("a = Neg(x) b = Neg(a) out = Abs(b)")
    local step = gov.search("Neg(Neg(v)) => v", "Abs(v:float) if uses(v) == 1 => Identity(v)")
    tap.same({ step.proved, graphs.expression(gov.model().outputs[1]) }, { true, "Abs(x)" })
end)

tap.test("a gain that rounding hides is shown as a percentage", function()
    local inputs = "float[100,1] x, float[500,100] w"
    local path = write("a = Neg(x) b = Neg(a) c = Abs(b) out = MatMul(w, c)", { inputs = inputs })
    tap.contains(tap.govsh { path, "-c", "search 'Neg(Neg(v)) => v'" }.stdout, "(0.2% less)")
end)

tap.test("each cost finds the better grouping, and nothing is made of no gain", function()
    for _, cost in ipairs { "arithmetic", "memory", function(model) return model.nodes[1].outputs[1].shape[1] end } do
        open_chain()
        gov.search { cost = cost }
        tap.equal(graphs.expression(gov.model().outputs[1]), "MatMul(a, MatMul(b, c))")
        tap.equal(gov.search { cost = cost }.changed, false)
    end
    open_chain()
    tap.same({ gov.search { cost = "nodes" }.changed, gov.search { moves = 0 }.stopped }, { false, "moves" })
    tap.ok(gov.search { cost = "time", moves = 3 }.before > 0)
    tap.raises(function() gov.search { cost = "arithmetik" } end, "did you mean 'arithmetic'")
    tap.raises(function() gov.search { cost = function() end } end, "must return a number")
end)

tap.test("products of weights are folded, and Transposes move through a product", function()
    open("p = MatMul(x, u) out = MatMul(p, v)",
        { inputs = "float[n,2] x", weights = "float[2,2] u = {1,2,3,4}, float[2,2] v = {0,1,1,0}" })
    gov.search()
    tap.equal(graphs.expression(gov.model().outputs[1]), "MatMul(x, [2,1,4,3])")
    open("p = Transpose(x) q = Transpose(y) r = MatMul(p, q) out = Transpose(r)",
        { inputs = "float[3,2] x, float[4,3] y" })
    gov.search()
    tap.equal(graphs.expression(gov.model().outputs[1]), "MatMul(y, x)")
end)

tap.test("Ctrl-C keeps the best so far", function()
    local script = tap.write("stop.lua", [[
        local gov, calls = require "govsh", 0
        local step = gov.search { cost = function(model)
            calls = calls + 1
            if calls == 4 then
                require("govsh.base.system").run { "sh", "-c", "kill -INT $PPID; sleep 5" }
            end
            return gov.cost(model).arithmetic
        end }
        print(step.stopped, step.after < step.before, step.verdict)]])
    local path = write("ab = MatMul(a, b) abc = MatMul(ab, c) ca = Transpose(c) out = MatMul(abc, ca)", CHAIN)
    tap.contains(tap.govsh { path, script }.stdout, "interrupted\ttrue\tsame")
end)

tap.test("a recorded search has its budget in moves", function()
    open_chain()
    local step = gov.search { seconds = 1 }
    gov.record(tap.path "again.lua")
    tap.contains(tap.read(tap.path "again.lua"), "moves = " .. step.tried)
end)

tap.test("the hash leaves out names, order and defaults, and nothing else", function()
    local function hash(body, options) return gov.cost(write(body, options)).hash end
    local usual = hash "a = Softmax(x) b = Relu(y) out = Add(a, b)"
    tap.equal(hash "q = Relu(y) p = Softmax<axis=-1>(x) out = Add(q, p)", usual)
    local seen = { [usual] = true }
    for _, other in ipairs {
        hash "a = Softmax<axis=0>(x) b = Relu(y) out = Add(a, b)", hash "a = Softmax(y) b = Relu(x) out = Add(a, b)",
        hash "a = Relu(x) out = Sub(a, y)", hash "a = Relu(x) out = Sub(y, a)",
        hash "a = Relu(x) out = Add(a, a)", hash "a = Relu(x) b = Relu(x) out = Add(a, b)",
        hash("out = Add(x, c)", { weights = "float c = {1}" }), hash("out = Add(x, c)", { weights = "float c = {2}" }),
    } do
        tap.ok(not seen[other])
        seen[other] = true
    end
    local path = write "a = Softmax(x) b = Relu(y) out = Add(a, b)"
    tap.equal(json.decode(tap.govsh { "--json", path, "-c", "cost" }.stdout).hash, usual)
end)

tap.test("pipelines run in order, to a fixed point, and only if they pay", function()
    local function result(pipeline)
        open "a = Neg(x) b = Abs(a) c = Neg(b) out = Abs(c)"
        gov.pass(pipeline)
        return graphs.expression(gov.model().outputs[1])
    end
    local drop, join, grow = "Abs(Neg(v)) => Abs(v)", "Abs(Abs(v)) => Abs(v)", "Neg(v) => v * -1"
    tap.equal(result(gov.in_order { join, drop }), "Abs(Abs(x))")
    tap.equal(result(gov.to_fixed_point { join, drop }), "Abs(x)")
    tap.equal(result(gov.in_order { gov.if_cheaper { grow, cost = "nodes" }, gov.if_cheaper { drop } }), "Abs(Abs(x))")
    tap.equal(result(gov.in_order { function() gov.rewrite(drop) end, join }), "Abs(x)")
    tap.raises(function() gov.in_order "fold" end, "takes a list")
    tap.raises(function() gov.if_cheaper { "fold", costs = "nodes" } end, "no field 'costs'")
    tap.raises(function() gov.if_cheaper({ "fold" }, { cost = "nodes" }) end, "takes one table")
    tap.raises(function() gov.in_order { "fold", nil, "dead" } end, "item 2 of in_order is nil")
end)

tap.test("a user's operator costs its body, or what it says, or is unknown", function()
    gov.use(tap.write("operators.lua", [[
        local function copy(_, a) return a end
        return { operators = {
            { domain = "acme", name = "Product", inputs = { "a[i, k]", "b[k, j]" }, outputs = { "y[i, j]" },
              body = function(_, a, b) return (a * b):sum "k" end },
            { domain = "acme", name = "Said", inputs = { "a" }, kernel = copy,
              arithmetic = function(_, a) return 7 * a.shape[1] end },
            { domain = "acme", name = "Silent", inputs = { "a" }, kernel = copy },
        } }]]))
    local ports = { inputs = CHAIN.inputs, domains = '"acme" : 1' }
    open("out = acme.Product(a, b)", ports)
    gov.lower "acme.Product"
    local body = gov.top().total.arithmetic
    tap.ok(body >= 2 * 32 * 2 * 32)
    open("p = acme.Product(a, b) q = acme.Said(p) out = acme.Silent(q)", ports)
    local top = gov.top { count = 1 }
    tap.same({ top.total.arithmetic, top.unknown, #top.nodes }, { body + 7 * 32, 1, 1 })
    tap.equal(gov.cost().arithmetic, top.total.arithmetic)
    tap.equal(gov.profile().arithmetic, top.total.arithmetic)
end)

tap.test("a model's text stays text in a CSV table", function()
    gov.write_csv(tap.path "t.csv", { { name = 'a,"b"', n = 0.1 }, { name = "=f()", n = -3, list = {} }, { n = 1e3 } })
    tap.equal(tap.read(tap.path "t.csv"), 'n,name\r\n0.1,"a,""b"""\r\n-3,\'=f()\r\n1000,\r\n')
    tap.raises(function() gov.write_csv(tap.path "t.csv", { name = "a" }) end, "a list of rows")
end)

tap.test("a dropped branch is gone, and the other versions keep their numbers", function()
    open "out = Relu(x)"
    local function step() return gov.rewrite "Relu(v) => Relu(Relu(v))".version end
    step()
    step()
    gov.tag "far"
    tap.raises(function() gov.forget "@1" end, "`checkout` another first")
    gov.checkout "@0"
    step()
    tap.same(gov.forget "@1".dropped, { "@1", "@2" })
    tap.same({ step(), #gov.log().versions, gov.model "@3".node_count }, { "@4", 3, 2 })
    for _, name in ipairs { "@1", "@2", "@far" } do tap.raises(function() gov.checkout(name) end, "no version") end
    tap.equal(gov.record(tap.path "kept.lua").steps, 2)
end)

tap.test("options in the place of an argument are taken as meant, or refused", function()
    open_chain()
    tap.equal(gov.top { count = 1 }.total.count, 2)
    tap.raises(function() gov.top({ count = 1 }, { by = "weights" }) end, "options come last")
    tap.raises(function() gov.resolve { count = 1 } end, "no selection")
    tap.raises(function() gov.log({ of = "op:Add" }, {}) end, "a version such as @0")
    tap.equal(gov.top(gov.match "Relu(x)").total.count, 0)
end)

tap.test("the example writes its table", function()
    local example = system.realpath "share/examples/search_experiment.lua"
    local path = write("ab = MatMul(a, b) out = MatMul(ab, c)", CHAIN)
    system.run({ system.program "govsh", example, path }, { folder = tap.path "" })
    tap.contains(tap.read(tap.path "search.csv"), ",6144,6144,256,5888,1,")
end)

tap.done()
