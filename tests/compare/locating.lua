-- Finding a fault: verify's counterexample, diverge, bisect and reduce.

local compare = require "govsh.compare"
local eval = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local inputs = require "govsh.compare.inputs"
local onnx = require "govsh.core.onnx"
local ops = require "govsh.core.ops"
local tap = require "tap"
local tensor = require "govsh.core.tensor"
local tensor_files = require "govsh.tensor.files"

local BERT = "share/examples/bert.onnx"

local function saved(model, name)
    onnx.save(model, tap.path(name))
    return tap.path(name)
end

local function scaled(item, factor)
    return ops.apply("Mul", { item, tensor.new(factor, item.dtype) })
end

---Opens a copy of BERT with one weight off by 2% and every inner name changed; gives the name at which that starts.
local function open_faulty_bert(which)
    local draft, sites = onnx.load(BERT):fork(), {}
    for _, node in ipairs(draft:nodes_of "MatMul") do sites[#sites + 1] = node.inputs[2].weight and node end
    draft:set_weight(sites[which].inputs[2], scaled(sites[which].inputs[2].weight, 1.02))
    for i, node in ipairs(draft.nodes) do
        draft:change_node(node, { name = "" })
        if not node.outputs[1].is_output then draft:rename(node.outputs[1], "v" .. i) end
    end
    gov.open(saved(draft, ("faulty%d.onnx"):format(which)))
    return sites[which].outputs[1].name
end

tap.test("diverge does not blame the rule of a node that both versions have", function()
    tap.open "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    gov.rewrite "Add(a, b:const) => Sub(a, Neg(b))"
    gov.pass "fold"
    local weight = history.model().outputs[1].producer.inputs[2]
    history.step({ force = true }, function(draft) draft:set_weight(weight, scaled(weight.weight, 2)) end)
    local found = gov.diverge "@-1"
    tap.same({ found.value, found.rule }, { "y" })
end)

tap.test("statuses, and a counterexample that replays from its file and from its trial", function()
    local first = tap.model_file "g (float[n] x) => (float[n] y) { y = Relu(x) }"
    local second = tap.model_file "g (float[n] x) => (float[n] y) <float a = {0}, float b = {6}> { y = Clip(x, a, b) }"
    local function run(line) return tap.govsh { first, "--json", "-c", ("verify %s %s"):format(second, line) } end
    local done = run("save=" .. tap.path "found.npz")
    tap.equal(done.status, 1)
    local trial = done.stdout:match '"trial":%s*(%d+)'
    tap.ok(math.max(table.unpack(tensor_files.read(tap.path "found.npz"):list())) > 6)
    tap.equal(run("inputs=" .. tap.path "found.npz").status, 1)
    tap.equal(run("trial=" .. trial).status, 1)
    tap.equal(run("trial=2").status, 0)
    local idle = tap.model_file "g (float[n] x) => (float[n] y) { y = Sub(x, x) }"
    tap.equal(tap.govsh { idle, "-c", "verify trials=20" }.status, 3)
end)

tap.test("every difference of two interfaces is listed", function()
    tap.open "g (float[n,2] x, int64 k) => (float[n,2] y) { y = Relu(x) }"
    local result = gov.verify(tap.model_file "g (float[1,2] x, int32 k) => (float[1,2] z) { z = Relu(x) }")
    tap.equal(result.verdict, "different")
    tap.same(result.differences, {
        'the input "x" is float[1,2] in the first model and float[n,2] in the second',
        'the input "k" is int32 in the first model and int64 in the second',
        'only the second model has the output "y"', 'only the first model has the output "z"',
    })
end)

tap.test("diverge finds a planted fault with all names changed", function()
    for _, which in ipairs { 3, 11, 24 } do
        local origin = open_faulty_bert(which)
        local found = gov.diverge(BERT)
        tap.equal(found.value, origin)
        tap.close(found.made, 0.02, 1e-4)
        tap.equal(found.inherited, 0)
        tap.equal(#found.faults, 0)
        end
end)

tap.test("diverge looks past sound rewrites", function()
    gov.open(BERT)
    gov.optimize()
    local origin = history.model():nodes_of("Erf")[3]
    local name = origin.outputs[1].name
    gov.rewrite("Erf(x) => Tanh(x)", { of = origin, force = true })
    tap.equal(gov.diverge("@0").value, name)
    gov.open(saved(history.model(), "optimized.onnx"))
    tap.equal(gov.diverge(BERT).value, name)
end)

local CHAIN = "g (float[n,8] x) => (float[n,8] y) { a = Tanh(x) b = Exp(a) c = Sin(b) d = Add(c, a) y = Sigmoid(d) }"

local function dump(spoiled)
    local model = history.model()
    local feeds = inputs.make(model).data
    local entries = { { name = "x", datum = feeds.x }, { name = "stray", datum = feeds.x } }
    for _, name in ipairs { "a", "b", "c", "d", "y" } do
        feeds[name] = eval.values(model, feeds, { model:value(name) }, { widened = true })[1]:cast "float"
        if spoiled[name] then feeds[name] = scaled(feeds[name], 1.001) end
        entries[#entries + 1] = { name = name, datum = feeds[name] }
    end
    tensor_files.write_outputs(tap.path "dump.npz", entries)
    return tap.path "dump.npz", entries
end

tap.test("against dumped values, an error that a node made is told from one that it inherited", function()
    tap.open(CHAIN)
    local clean = gov.diverge((dump {}))
    tap.ok(clean.ok, clean.summary)
    tap.same(clean.unknown, { "stray" })
    local found = gov.diverge((dump { b = true, y = true }))
    tap.equal(found.value, "b")
    tap.same({ #found.faults, found.faults[1].value }, { 1, "y" })
    local after = found.path[3]
    tap.ok(after.value == "c" and after.error > 1e-4 and after.made < 1e-6)
end)

tap.test("a dump may be a folder, and must come with its inputs", function()
    tap.open(CHAIN)
    local _, entries = dump { c = true }
    require("govsh.base.system").make_folder(tap.path "dump")
    for i = 3, #entries do tensor_files.write(tap.path("dump/" .. entries[i].name .. ".npy"), entries[i].datum) end
    tap.raises(function() gov.diverge(tap.path "dump") end, "inputs=")
    tensor_files.write(tap.path "x.npy", entries[1].datum)
    tap.equal(gov.diverge(tap.path "dump", { inputs = tap.path "x.npy" }).value, "c")
end)

tap.test("the error of each inner value", function()
    tap.open(CHAIN)
    gov.rewrite("Exp(x) => Exp(x) * 1.01", { force = true })
    local by_name = {}
    for _, row in ipairs(compare.errors("@0", "@1")) do by_name[row.value.name] = row end
    tap.equal(by_name.a.error, 0)
    tap.close(by_name.b.made, 0.01, 1e-5)
    tap.ok(by_name.c.error > 1e-3 and by_name.c.made == 0)
end)

---A chain of products by 1, of which one is by 1.01, so that dropping them all is wrong in one place.
local function open_products(count, odd)
    local nodes = { "t0 = Identity(x)" }
    for i = 1, count do
        nodes[i + 1] = ("[m%d] p%d = Mul(t%d, %s) t%d = Neg(p%d)"):format(i, i, i - 1, i == odd and "more" or "one", i,
            i)
    end
    tap.open(("g (float[4] x) => (float[4] t%d) <float one = {1}, float more = {1.01}> { %s }"):format(count,
        table.concat(nodes, " ")))
    gov.set { verify = "off" }
    gov.rewrite "Identity(x) => Relu(x) - Relu(Neg(x))"
    tap.equal(gov.rewrite("Mul(x, k:const) => x").count, count)
    gov.rewrite "Relu(x) => Max(x, 0)"
    gov.set { verify = "on" }
end

tap.test("bisect names one wrong application among 200 sound ones", function()
    open_products(201, 137)
    local found = gov.bisect()
    tap.same({ found.step, found.place, found.candidates, found.applications }, { "@2", "m137", 1, 201 })
    tap.ok(found.checks < 15)
    tap.equal(history.version().name, "@3")
    tap.equal(gov.bisect("@2").found, false)
end)

tap.test("and among more than the history keeps a model for", function()
    open_products(1100, 601)
    tensor_files.write(tap.path "four.npy", tensor.new({ 1, 2, 3, 4 }, "float"))
    local found = gov.bisect { inputs = tap.path "four.npy" }
    tap.same({ found.place, found.candidates }, { "m601", 1 })
end)

tap.test("bisect with a function and with a program, into the passes of a step", function()
    gov.open(BERT)
    gov.optimize()
    local by_function = gov.bisect { check = function(model) return #model:nodes_of "Split" == 0 end }
    tap.ok(by_function.pass)
    tap.equal(#by_function.model:nodes_of "Split", 1)
    local by_program = gov.bisect { run = [[sh -c '! grep -q Split "$0"']] }
    tap.same({ by_program.pass, by_program.application }, { by_function.pass, by_function.application })
    tap.raises(function() gov.bisect { check = function() return false end } end, "already fails at @0")
    tap.raises(function() gov.bisect { check = "no_such_function" } end, "must be a Lua function")
end)

tap.test("reduce brings a fault in BERT down to a node, which still fails from its files", function()
    open_faulty_bert(11)
    local folder = tap.path "small"
    local small = gov.reduce(folder, { against = BERT })
    tap.ok(small.nodes_before > 300 and small.nodes == 1 and small.reference_nodes == 1)
    tap.ok(small.model.graph.initializers[1].weight.count <= 4)
    local line = ("verify %s/reference.onnx inputs=%s/test_data_set_0"):format(folder, folder)
    tap.equal(tap.govsh { folder .. "/model.onnx", "-c", "check" }.status, 0)
    tap.equal(tap.govsh { folder .. "/model.onnx", "-c", line }.status, 1)
    tap.raises(function() gov.reduce(folder) end, "nothing to reduce")
end)

tap.test("reduce with a function keeps the nodes that it needs together", function()
    gov.open(BERT)
    local function no_root_of_a_sum(model)
        for _, node in ipairs(model:nodes_of "Sqrt") do
            if node.inputs[1].producer and node.inputs[1].producer.op == "Add" then return false end
        end
        return true
    end
    local counts = gov.reduce(tap.path "pair", { check = no_root_of_a_sum }).model:op_counts()
    tap.same({ counts.Add, counts.Sqrt, counts.ReduceMean }, { 1, 1 })
end)

tap.done()
