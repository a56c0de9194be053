local gov = require "govsh"
local look = require "surgery"
local tap = require "tap"

local CHAIN = [[g (float[N,2] x, float[N,2] z) => (float[N,2] y, float[N,2] other) <float[2] w = {1, 2}> {
    k = Neg(w)
    [first] a = Abs(x)
    [second] b = Mul(a, k)
    [third] y = Add(b, z)
    other = Relu(z)
}]]

tap.test("outputs alone drop what is not needed", function()
    tap.open(CHAIN)
    look.typed "extract outputs=b"
    tap.equal(look.ports "inputs", "x:float[N,2]")
    tap.equal(look.ports "outputs", "b:float[N,2]")
    tap.same(look.result { x = { { -3, 4 } } }, { -3, -8 })
end)

tap.test("inputs alone keep the outputs that depend on them, and give the order", function()
    tap.open(CHAIN)
    look.typed "extract outputs=y inputs=z,a"
    tap.equal(look.ports "inputs", "z:float[N,2] a:float[N,2]")
    tap.open(CHAIN)
    look.typed "extract inputs=z,x outputs=other,y"
    tap.equal(look.ports "outputs", "other:float[N,2] y:float[N,2]")
    tap.open "g (float x, float z) => (float p, float q) { a = Neg(x)  p = Abs(a)  q = Neg(z) }"
    look.typed "extract inputs=a"
    tap.equal(look.ports "outputs", "p:float")
end)

tap.test("a selection carries along what follows from weights", function()
    tap.open(CHAIN)
    look.typed "extract second"
    tap.equal(look.ops(), "Neg Mul")
    tap.equal(look.ports "inputs" .. " " .. look.ports "outputs", "a:float[N,2] b:float[N,2]")
    tap.same(look.result { a = { { 1, 1 } } }, { -1, -2 })
end)

tap.test("a weight can be cut off, and a default is kept", function()
    tap.open "g (float x, float d = {2}) => (float y) <float w = {3}> { a = Mul(x, w)  y = Add(a, d) }"
    look.typed "extract inputs=x,w"
    tap.equal(look.ports "inputs", "x:float w:float d:float")
    tap.same(look.result { x = 1, w = 5 }, { 7 })
end)

tap.test("one output of a node is cut while the other is used", function()
    tap.open "g (float[4] x) => (float[2] y) { a, b = Split<num_outputs=2>(x)  y = Sub(a, b) }"
    look.typed "extract inputs=x,a"
    tap.same(look.result { x = { 0, 0, 1, 2 }, a = { 10, 10 } }, { 9, 8 })
end)

tap.test("captures and functions come along, and unused functions do not", function()
    tap.open [[<ir_version: 10, opset_import: ["" : 21, "l" : 1]>
    g (float x, bool c) => (float y) {
        a = l.Unused(x)
        [choice] b = If<then_branch = t () => (float p) { [inner] p = l.Twice(a) },
                        else_branch = e () => (float q) { q = Neg(a) }>(c)
        y = Abs(b)
    }
    <domain: "l", opset_import: ["" : 21]> Twice (v) => (r) { r = Add(v, v) }
    <domain: "l", opset_import: ["" : 21]> Unused (v) => (r) { r = Neg(v) }]]
    look.typed "extract choice"
    tap.equal(look.ports "inputs", "c:bool a:float")
    tap.equal(#look.model().functions, 1)
    tap.same(look.result { a = 4, c = true }, { 8 })
end)

tap.test("sizes that no longer follow from the inputs get names", function()
    tap.open [[g (float[N,M] x) => (float[?] y) <int64[1] flat = {-1}> {
        a = Reshape(x, flat)  b = Neg(a)  y = Add(a, b) }]]
    look.typed "extract inputs=a,b outputs=y"
    tap.equal(look.ports "inputs", "a:float[a_dim0] b:float[a_dim0]")
end)

tap.test("a rank that cannot be inferred is found by running", function()
    tap.open "g (float[1,N] x) => (float y) { a = Squeeze(x)  y = ReduceSum<keepdims=0>(a) }"
    gov.input { N = 3 }
    look.typed "extract outputs=a"
    tap.equal(look.ports "outputs", "a:float[?]")
end)

tap.test("the values at the cut are saved as test data", function()
    tap.open(CHAIN)
    gov.extract("second", { save = tap.path "cut", data = { x = { { -3, 4 } }, z = { { 0, 0 } } } })
    local files = require "govsh.tensor.files"
    tap.same(files.read_inputs(tap.path "cut", look.model()).a:list(), { 3, 4 })
    tap.same(files.read_outputs(tap.path "cut", look.model()).b:list(), { -3, -8 })
end)

tap.test("bad cuts are refused", function()
    tap.open(CHAIN)
    look.refused("extract inputs=a outputs=y", 'Add "third" needs "z"; add z to inputs=')
    look.refused("extract inputs=z,b outputs=other", 'no output of the cut needs "b"')
    look.refused("extract outputs=othre", "did you mean 'other'")
    look.refused("extract", "needs a selection")
    look.refused("extract op:Conv", "has no nodes")
end)

local BACK = [[g (float[B,2] in, float[B,2] z, float extra) => (float[B,2] y) <float[2] w = {10, 20}> {
    a = Add(in, w)  b = Add(a, z)  y = Mul(b, extra) }]]

tap.test("a join shares inputs, keeps colliding names apart, and unifies sizes", function()
    tap.open(CHAIN)
    gov.join(tap.model_file(BACK), { from = "y", to = "in" })
    tap.equal(look.ports "inputs", "x:float[N,2] z:float[N,2] extra:float")
    tap.equal(look.ports "outputs", "other:float[N,2] y:float[N,2]")
    gov.outputs "y"
    tap.same(look.result { x = { { 1, 1 } }, z = { { 1, 1 } }, extra = 2 }, { 22, 40 })
end)

tap.test("a join pairs by name, or the only output with the only input, and brings functions", function()
    local back = tap.model_file [[<ir_version: 10, opset_import: ["" : 21, "l" : 1]>
        g (float v) => (float r) { r = l.Twice(v) }
        <domain: "l", opset_import: ["" : 21]> Twice (v) => (r) { r = Add(v, v) }]]
    tap.open "g (float x) => (float y) { y = Neg(x) }"
    gov.join(back)
    gov.join(back, { prefix = "again/", keep = true })
    tap.equal(look.ports "outputs", "r:float again/r:float")
    tap.equal(#look.model().functions, 1)
    tap.same(gov.eval("again/r", { inputs = { x = 1 } })[1]:list(), { -4 })
    tap.open "g (float x) => (float u, float v) { u = Abs(x)  v = Neg(x) }"
    tap.same(gov.join(back).links, { { from = "v", to = "v" } })
end)

tap.test("bad joins are refused", function()
    tap.open(CHAIN)
    local back = tap.model_file(BACK)
    look.refused("join " .. back, "say which outputs")
    look.refused("join " .. back .. " from=y to=im", "did you mean 'in'")
    look.refused("join " .. back .. " from=y to=extra", '"y" is float[N,2], but the input "extra"')
end)

tap.done()
