local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"

local MODEL = [[
g (float[2] x) => (float[2] y) <float one = {1}> {
    [first] a = Identity (x)
    [second] b = Mul (a, one)
    [third] c = Neg (b)
    [fourth] d = Neg (c)
    [last] y = Relu (d)
}]]

local function where()
    return history.version().name .. " " .. history.model().node_count
end

tap.test("undo and redo walk the way that was last taken", function()
    tap.open(MODEL)
    tap.raises(gov.undo, "nothing to undo")
    gov.pass "identity"
    gov.pass "times_one"
    gov.undo()
    tap.equal(where(), "@1 4")
    gov.pass "twice_negated"
    gov.undo(2)
    tap.equal(where(), "@0 5")
    gov.redo(2)
    tap.equal(where(), "@3 2")
    tap.raises(gov.redo, "nothing to redo")
    gov.checkout "@2"
    gov.undo(2)
    tap.raises(function() gov.redo(3) end, "only 2 follow")
    tap.equal(where(), "@0 5")
    gov.redo(2)
    tap.equal(where(), "@2 3")
end)

tap.test("the log has each branch with its parent, tags and verdict", function()
    tap.open(MODEL)
    gov.pass "identity"
    gov.tag "tidy"
    gov.undo()
    gov.rewrite("Relu(x) => Sigmoid(x)", { force = true })
    local versions = gov.log().versions
    tap.same({ versions[2].parent, versions[2].tags, versions[2].removed }, { "@0", { "@tidy" }, 1 })
    tap.same({ versions[3].parent, versions[3].verdict, versions[3].forced }, { "@0", "different", true })
    tap.equal(gov.checkout "@tidy".version, "@1")
    tap.raises(function() gov.checkout "@9" end, "there is no version @9")
    tap.raises(function() gov.tag "3" end, "starts with a letter")
end)

tap.test("a step that fails or changes nothing makes no version", function()
    tap.open(MODEL)
    tap.raises(function()
        history.step({}, function(draft)
            draft:remove_node(draft:node "last")
            error "halfway"
        end)
    end, "halfway")
    tap.ok(not pcall(gov.rewrite, "Relu(x) => Sigmoid(x)"))
    tap.equal(gov.pass "fold".changed, false)
    tap.equal(where(), "@0 5")
    tap.equal(#gov.log().versions, 1)
end)

tap.test("a node is traced back to the nodes that were opened", function()
    tap.open "g (float[2] x) => (float[2] y) { [minus] a = Neg (x)\n [plus] y = Add (x, a) }"
    gov.pass "add_negated"
    local node = gov.log { of = "y" }.nodes[1]
    tap.same({ node.op, node.rule, node.version }, { "Sub", "add_negated", "@1" })
    tap.same(node.sources, { { name = "minus", op = "Neg" }, { name = "plus", op = "Add" } })
end)

local function replay(model)
    gov.save(tap.path "direct.onnx")
    gov.record(tap.path "steps.lua")
    for _, request in ipairs { { model, tap.path "steps.lua" }, { tap.path "steps.lua" } } do
        os.remove(tap.path "replayed.onnx")
        table.insert(request, tap.path "replayed.onnx")
        local ran = tap.govsh(request)
        tap.equal(ran.status, 0, ran.stderr)
        tap.ok(tap.read(tap.path "replayed.onnx") == tap.read(tap.path "direct.onnx"), "the same bytes")
    end
end

tap.test("a recorded script gives the same bytes, without the branches that were left", function()
    local model = "share/examples/bert.onnx"
    gov.open(model)
    gov.optimize { skip = "siblings" }
    gov.undo()
    gov.use(tap.write("mine.lua", 'return { { name = "root", from = "Sqrt(x)", to = "Pow(x, 0.5)" } }'))
    gov.pass "root"
    gov.rewrite("Tanh(x) => Sigmoid(x)", { force = true })
    gov.optimize()
    replay(model)
end)

tap.test("a way that leaves a step after one of its passes is recorded so", function()
    local model = "share/examples/resnet.onnx"
    gov.open(model)
    gov.optimize()
    gov.checkout "@1.1"
    gov.rewrite "Relu(x) => Max(x, 0)"
    replay(model)
end)

tap.test("the log gives a pass the hits that optimize reports", function()
    gov.open "share/examples/bert.onnx"
    local reported = {}
    for _, row in ipairs(gov.optimize().rules) do reported[row.name] = row.hits end
    tap.ok(reported.merge > 10)
    tap.same(gov.log().versions[2].rules, reported)
end)

tap.test("names stay text in a recorded script, and handles are found again by name", function()
    local name = '\27[2J"]] os.exit(7) --\n\255'
    local draft = require "govsh.core.onnx".load(tap.model_file(MODEL)):fork()
    draft:rename(draft:value "c", name)
    require "govsh.core.onnx".save(draft, tap.path "odd.onnx")
    gov.open(tap.path "odd.onnx")
    gov.extract { outputs = { history.model():value(name) } }
    replay(tap.path "odd.onnx")
    tap.ok(not tap.read(tap.path "steps.lua"):find "[\27\255]")
end)

tap.test("a step that was made with a Lua function is refused, with what to do", function()
    tap.open(MODEL)
    gov.rewrite { from = "Identity(x)", to = function(m) return m.x end }
    tap.raises(function() gov.record(tap.path "refused.lua") end, "`use` that")
    tap.ok(not io.open(tap.path "refused.lua"))
end)

tap.done()
