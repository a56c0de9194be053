local gov = require "govsh"
local look = require "surgery"
local tap = require "tap"

local LEAKY = [[g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
    [scale] a = Mul(w, x)
    [leak] b = LeakyRelu<alpha=0.5>(a)
    [last] y = Add(b, x)
}]]
local X = { x = { -2, 3 } }

tap.test("an edit that changes results is refused with the difference, and kept by force", function()
    tap.open(LEAKY)
    tap.equal(look.refused("attr leak alpha=2", "force=true").status, 1)
    local report = look.typed "attr leak alpha=2 force=true"
    tap.same({ report.verdict, report.forced }, { "different", true })
    tap.same(look.result(X), { -6, 9 })
    look.typed "attr leak drop=alpha force=true"
    tap.close(look.result(X), { -2.02, 9 })
end)

tap.test("attributes are read by the operator's types", function()
    tap.open [[g (float[1,1,2] x) => (float[1,1,2] y, float k) {
        [pool] p = MaxPool<kernel_shape=[1]>(x)  [cast] y = Cast<to=1>(p)
        [constant] k = Constant<value=float {1}>() }]]
    look.typed "attr pool kernel_shape=2 auto_pad=SAME_UPPER ceil_mode=false force=true"
    look.typed "attr cast to=int32 force=true"
    look.typed "attr constant value='float[2] {1, 2}' force=true"
    tap.same(look.model():node("pool").attrs.kernel_shape, { 2 })
    tap.equal(look.ports "outputs", "y:int32[1,1,2] k:float[2]")
    tap.same(look.result { x = { { { 1.5, 4.5 } } } }, { 4, 4 })
    gov.attr("pool", { kernel_shape = { 1 }, force = true })
    tap.same(look.result { x = { { { 1.5, 4.5 } } } }, { 1, 4 })
    look.refused("attr pool kernel_shap=2", "did you mean 'kernel_shape'")
    look.refused("attr pool strides=a", "must be of the type ints")
    look.refused("attr pool", "needs NAME=VALUE")
end)

tap.test("a weight is replaced from a file, a list or a number", function()
    tap.open(LEAKY)
    require("govsh.tensor.files").write(tap.path "w.npy", require("govsh.core.tensor").new({ 3, 4 }, "double"))
    gov.weight("w", tap.path "w.npy", { force = true })
    tap.same(look.result(X), { -5, 15 })
    look.typed "weight w 0 force=true"
    tap.same(look.result(X), { -2, 3 })
    look.refused("weight w [1,2,3]", 'Mul "scale"')
    look.refused("weight a 1", 'no weight, but an output of Mul "scale"')
    tap.open "g () => (int64[2] y) { k = Constant<value_ints=[1, 2]>()  y = Neg(k) }"
    look.typed "weight k [5,6] force=true"
    tap.same(look.result {}, { -5, -6 })
    tap.raises(function() gov.weight("k", require("govsh.core.tensor").new { 0.5, 1 }) end, "do not fit")
end)

tap.test("an operator is inserted after an input, an inner value and an output", function()
    for line, want in pairs {
        ["insert Abs after=x"] = { 4, 9 },
        ["insert 'Clip(_, 0, 4)' after=leak"] = { -2, 7 },
        ["insert 'Clip(_, , 4)' after=leak"] = { -3, 7 },
        ["insert 'LeakyRelu<alpha=2>' after=y"] = { -6, 9 },
        ["insert 'Sub(w, _)' after=y"] = { 4, -7 },
    } do
        tap.open(LEAKY)
        look.typed(line .. " force=true")
        tap.same(look.result(X), want, line)
        tap.equal(look.ports "inputs" .. " " .. look.ports "outputs", "x:float[2] y:float[2]")
    end
end)

tap.test("inserted text assigns to names, in order", function()
    for text, want in pairs {
        ["x = Abs(x)"] = { 4, 9 },
        ["<float ten = {10}> b = Mul(b, ten)"] = { -12, 63 },
        ["t = Neg(y)  y = Add(t, t)  y = Add(y, w)"] = { 7, -16 },
        ["b = LeakyRelu<alpha=3>(a)"] = { -8, 9 },
    } do
        tap.open(LEAKY)
        gov.insert(text, { force = true })
        tap.same(look.result(X), want, text)
    end
end)

tap.test("what show prints can be edited and pasted back", function()
    tap.open(LEAKY)
    local shown = require("govsh.core.onnx").text(look.model(), { nodes = look.model().nodes })
    tap.ok(gov.insert(shown).verdict ~= "different")
    gov.insert(shown:gsub("2%.0}", "5.0}"):gsub("Add", "Sub"), { force = true })
    tap.equal(look.ops(), "Mul LeakyRelu Sub")
    tap.equal(look.model():node("last").op, "Sub")
    tap.same(look.result(X), { 1, 12 })
    gov.insert((require("govsh.core.onnx").text(look.model(), { nodes = look.model().nodes, elements = 0 })))
    tap.same(look.result(X), { 1, 12 })
end)

tap.test("a node is inserted inside a branch", function()
    tap.open [[g (float x, bool c) => (float y) {
        y = If<then_branch = t () => (float p) { p = Neg(x) }, else_branch = e () => (float q) { q = Abs(x) }>(c) }]]
    gov.insert("p = Add(p, x)", { force = true })
    tap.same(look.result { x = 3, c = true }, { 0 })
end)

tap.test("bad insertions are refused", function()
    tap.open(LEAKY)
    look.refused("insert Relu", "say where")
    look.refused([[insert '""' after=a]], "name an operator")
    look.refused("insert 'p = Neg(q) q = Neg(p)'", "computed from itself")
    look.refused("insert Rleu after=a", "did you mean 'Relu'")
    look.refused("insert 'z = Relu(scalee)'", "did you mean 'scale'")
    look.refused("insert 'z = Relu(a'", "expected")
    look.refused("insert Not after=a", "Not")
end)

tap.test("removing closes the gap with the input that is no constant", function()
    tap.open(LEAKY)
    look.typed "remove scale force=true"
    tap.same(look.result(X), { -3, 6 })
    tap.equal(#look.model().graph.initializers, 0)
    look.typed "remove last | leak force=true"
    tap.equal(look.ops(), "Identity")
    tap.open "g (float[2] x) => (float[2] y) { [drop] a = Dropout(x)  y = Neg(a) }"
    tap.equal(look.typed("remove drop").forced, nil)
    tap.open "g (float[4] x) => (float[2] y) { [halve] a, b = Split<num_outputs=2>(x)  [sum] y = Add(a, b) }"
    look.refused("remove halve", 'nothing could stand for "b", which Add "sum" reads')
end)

tap.test("reconnecting moves all uses, or chosen ones, and makes no cycle", function()
    for line, want in pairs {
        ["reconnect b a"] = { -4, 9 },
        ["reconnect x a"] = { -3, 12 },
        ["reconnect y b"] = { -1, 6 },
        ["reconnect x w at=last"] = { 0, 8 },
        ["reconnect x w port=1"] = { 2, 6 },
    } do
        tap.open(LEAKY)
        look.typed(line .. " force=true")
        tap.same(look.result(X), want, line)
    end
    tap.open(LEAKY)
    look.refused("reconnect x b at=scale", "which is made from it")
    look.refused("reconnect x w at=leak", 'no node there reads "x"')
end)

tap.test("a selection is outlined and inlined again", function()
    tap.open(LEAKY)
    tap.equal(look.typed("outline scale | leak name=Both").name, "local.Both")
    tap.equal(look.model().graph.node_count, 2)
    tap.same(look.result(X), { -3, 9 })
    tap.equal(look.typed("inline").count, 1)
    tap.equal(look.ops(), "Mul LeakyRelu Add")
    tap.equal(gov.inline().changed, false)
end)

tap.done()
