local core = require "govsh.core.model"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local function parse(text)
    return onnx.parse('<ir_version: 10, opset_import: ["" : 21]>\n' .. text)
end

local MODEL = [[
g (float[n,3] x, bool c) => (float[n,3] y) <float[3] w = {1, 2, 3}> {
    [scale] a = Mul (x, w)
    [clip] b = Clip (a, , )
    y = If (c) <then_branch = t () => (float[n,3] p) { p = Relu (a) },
                else_branch = e () => (float[n,3] q) { q = Softmax (b) }>
}]]

local function names(handles)
    local list = {}
    for i, handle in ipairs(handles) do
        list[i] = handle and (core.kind(handle) == "node" and handle.op or handle.name)
    end
    return list
end

tap.test("a graph can be walked both ways, into subgraphs", function()
    local model = parse(MODEL)
    local a = model:value "a"
    tap.equal(a.producer.name, "scale")
    tap.same(names(a.users), { "Clip", "Relu" })
    tap.same(names(a.producer.inputs), { "x", "w" })
    tap.same(names(model:value "y".producer.captures), { "a", "b" })
    tap.equal(model:value "p".graph.owner.op, "If")
    tap.same(model:value "w".const:list(), { 1, 2, 3 })
    tap.same(a.shape, { "n", 3 })
    tap.equal(model:value "q".producer.attrs.axis, -1, "a default")
    tap.equal(({ [a] = true })[model:node "clip".inputs[1]], true, "handles are table keys")
end)

tap.test("editing a draft leaves the version that it came from as it was", function()
    local model = parse(MODEL)
    local text, draft = onnx.text(model), model:fork()
    draft:because "test"
    draft:replace(draft:value "a", draft:add_node { op = "Neg", inputs = { draft:value "x" } }.outputs[1])
    tap.equal(onnx.text(model), text)
    tap.equal(draft:value "a".producer.op, "Neg", "the value keeps its name")
    tap.same(names(draft:value "a".users), { "Clip", "Relu" })
    tap.equal(draft:value "w", nil, "what only the old node read is gone")
    local changes = draft:changes(model)
    tap.same({ names(changes.removed), names(changes.added), names(changes.changed) }, { { "Mul" }, { "Neg" }, {} })
end)

tap.test("an output keeps its name when an input takes its place", function()
    local draft = parse "g (float[2] x) => (float[2] y) { y = Relu (x) }":fork()
    draft:because "test"
    draft:replace(draft:value "y", draft:value "x")
    tap.same({ names(draft.inputs), names(draft.outputs), names(draft.nodes) }, { { "x" }, { "y" }, { "Identity" } })
end)

tap.test("a stale handle is an error", function()
    local draft = parse(MODEL):fork()
    local node, w = draft:node "scale", draft:value "w"
    draft:because "test"
    draft:replace(draft:value "a", draft:value "x")
    tap.equal(node.exists, false)
    for _, use in ipairs {
        function() return node.op end,
        function() return w.const end,
        function() return draft:add_node { op = "Neg", inputs = { w } } end,
        function() return draft:remove_node(node) end,
    } do
        tap.ok(not pcall(use))
    end
end)

tap.test("a handle outlives the variables that held its model", function()
    local node = parse(MODEL):node "scale"
    collectgarbage()
    collectgarbage()
    tap.equal(node.outputs[1].users[1].name, "clip")
end)

tap.test("edits that would corrupt a model are refused", function()
    local model, other = parse(MODEL), parse(MODEL)
    local draft = model:fork()
    local text = onnx.text(draft)
    for what, edit in pairs {
        frozen = function() model:remove_node(model:node "scale") end,
        foreign = function() draft:set_input(draft:node "scale", 1, other:value "x") end,
        inner = function() draft:set_input(draft:node "scale", 1, draft:value "p") end,
        defined = function() draft:add_node { op = "Neg", inputs = { draft:value "x" },
            outputs = { draft:value "a" } } end,
        collision = function() draft:rename(draft:value "p", "a") end,
        port = function() draft:set_input(draft:node "scale", 0, draft:value "x") end,
    } do
        tap.ok(not pcall(edit), what)
    end
    tap.equal(onnx.text(draft), text)
end)

tap.done()
