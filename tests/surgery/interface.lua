local gov = require "govsh"
local look = require "surgery"
local tap = require "tap"

local BRANCHED = [[g (float[N,2] "in/x", bool c) => (float[N,2] "out/y") <float[N,2] "in/a"> {
    ["in/neg"] "in/a" = Neg("in/x")
    [choice] "out/y" = If<then_branch = t () => (float[N,2] "in/p") { "in/p" = Abs("in/a") },
                          else_branch = e () => (float[N,2] "in/p") { "in/p" = Relu("in/a") }>(c)
}]]

local function text() return require("govsh.core.onnx").text(look.model()) end

tap.test("one value or node is renamed, and subgraphs follow", function()
    tap.open(BRANCHED)
    look.typed "rename in/x x"
    look.typed "rename in/a a"
    look.typed "rename in/neg minus"
    tap.contains(text(), "[minus] a = Neg(x)")
    tap.same(look.result { x = { { 1, -2 } }, c = true }, { 1, 2 })
    tap.equal(gov.rename("in/p", "p").count, 2)
    gov.rename(look.model():node "minus", "less")
    tap.ok(look.model():node "less")
end)

tap.test("patterns rename through subgraphs", function()
    tap.open(BRANCHED)
    tap.equal(look.typed("rename '*/?' '*$?' kind=value").count, 5)
    tap.contains(text(), '["in/neg"] "in$a" = Neg("in$x")')
    look.typed [[rename '^(\w+)\W(\w+)$' '${2}_$1' regex=true]]
    tap.contains(text(), "[neg_in] a_in = Neg(x_in)")
    tap.contains(text(), "p_in = Relu(a_in)")
end)

tap.test("names may trade places in one step", function()
    tap.open "g (float ab, float ba) => (float y) { y = Sub(ab, ba) }"
    look.typed "rename '^(.)(.)$' '$2$1' regex=true"
    tap.contains(text(), "y = Sub(ba, ab)")
end)

tap.test("a dimension is renamed wherever it is declared", function()
    tap.open(BRANCHED)
    look.typed "rename N batch"
    tap.ok(not text():find "N,", text())
    tap.open 'g (float[N] x, float[M] z) => (float["N + M"] y) { y = Concat<axis=0>(x, z) }'
    look.typed "rename N A"
    tap.equal(look.ports "outputs", "y:float[A + M]")
    look.refused("rename A M", "another dimension is already named 'M'")
    look.refused("rename A 3", "try `dim A=3`")
end)

tap.test("bad renamings are refused", function()
    tap.open(BRANCHED)
    look.refused("rename in/x in/a", '"in/a" is already an output of Neg "in/neg"')
    look.refused("rename in/x in/p", "is already an output of")
    look.refused("rename in/neg choice", 'there is already If "choice"')
    look.refused("rename 'in/*' same", 'would both be named "same"')
    look.refused("rename choise x", "did you mean 'choice'")
    look.refused("rename 'z*' x", "has a name like")
    look.refused("rename 'in/*' '**'", "more wildcards")
    look.refused("rename '(' x regex=true", "missing closing parenthesis")
    look.refused("rename 'c$' '$7' regex=true", "in the replacement")
    look.refused("rename c ''", "without a name")
end)

local SIZED = [[g (float[N,M] x, float[N,?] z) => (float[N,out] y) <float[N,M] a> {
    a = Neg(x)  [joined] y = Concat<axis=1>(a, z) }]]

tap.test("named sizes are pinned in inputs, outputs and value_info", function()
    tap.open(SIZED)
    look.typed "dim N=1 M=3"
    tap.equal(look.ports "inputs", "x:float[1,3] z:float[1,?]")
    tap.equal(tostring(look.model():value("a").declared), "float[1,3]")
    look.typed "dim z=[_,2]"
    tap.equal(look.ports "outputs", "y:float[1,5]")
    tap.equal(gov.dim().changed, false)
end)

tap.test("a whole shape is read in each spelling, and pins its names in other inputs", function()
    for _, shape in ipairs { "[2,3]", "2,3", "2x3", "'[2, 3]'" } do
        tap.open(SIZED)
        look.typed("dim x=" .. shape)
        tap.equal(look.ports "inputs", "x:float[2,3] z:float[2,?]")
    end
    tap.open(SIZED)
    gov.dim { z = { "_", "max(M, 2)" } }
    look.typed "dim M=N"
    tap.equal(look.ports "inputs", "x:float[N,N] z:float[N,max(N, 2)]")
    tap.open "g (float[] x) => (float[] y) { y = Neg(x) }"
    look.typed "dim x=[batch,4]"
    tap.equal(look.ports "inputs", "x:float[batch,4]")
end)

tap.test("a fixed size becomes symbolic, or another number", function()
    local baked = "g (float[1,2,2] x) => (float[1,4] y) <int64[2] to = {1, 4}> { y = Reshape(x, to) }"
    tap.open(baked)
    tap.equal(look.typed("dim x=[N,_,_]").mended, 1)
    tap.equal(look.ports "outputs", "y:float[N,4]")
    tap.same(look.result { x = { { { 1, 2 }, { 3, 4 } }, { { 5, 6 }, { 7, 8 } } } }, { 1, 2, 3, 4, 5, 6, 7, 8 })
    tap.open(baked)
    look.typed "dim x=[3,2,2]"
    tap.equal(look.ports "inputs" .. " " .. look.ports "outputs", "x:float[3,2,2] y:float[3,4]")
end)

tap.test("an output that was declared at one size follows a pin to another", function()
    tap.open "g (float[N] x) => (float[1] y) <float[1] a> { a = Neg(x)  y = Abs(a) }"
    look.typed "dim N=3"
    tap.same({ look.ports "outputs", look.model():value("a").declared }, { "y:float[3]" })
end)

tap.test("a name that a subgraph misuses does not become a wrong number", function()
    tap.open [[g (float[N] x, int64 n) => (float[2] y) <float[2] start = {1, 2}> {
        y = Loop<body = b (int64 i, bool c, float[N] h) => (bool d, float[N] k) { d = Identity(c)  k = Neg(h) }>
            (n, , start) }]]
    look.typed "dim N=5"
    tap.contains(text(), "float[?] h")
    tap.same(look.result { x = 0, n = 1 }, { -1, -2 })
end)

tap.test("bad sizes are refused", function()
    tap.open "g (float[batch,K] x) => (float[batch,rows] y) <float[2,1] w = {1, 2}> { [product] y = MatMul(x, w) }"
    tap.equal(look.refused("dim K=3", 'MatMul "product"').status, 1)
    look.refused("dim bacth=1", "did you mean 'batch'")
    look.refused("dim batch=-1", "a whole number from 0 up")
    look.refused("dim batch=1.5", "a whole number from 0 up")
    look.refused("dim x=[1]", "needs 2 sizes, not 1")
    look.refused("dim x=[1,2] batch=2", "cannot be both")
    look.refused("dim rows=1", "only outputs")
end)

local TWO = "g (float[N] x) => (float[N] p, float[N] q) { a = Neg(x)  p = Abs(a)  q = Relu(x) }"

tap.test("outputs are added, reordered and dropped", function()
    tap.open(TWO)
    look.typed "outputs add=op:Neg"
    tap.equal(look.ports "outputs", "p:float[N] q:float[N] a:float[N]")
    look.typed "outputs a q p"
    tap.equal(look.ports "outputs", "a:float[N] q:float[N] p:float[N]")
    look.typed "outputs drop=a,p"
    tap.equal(look.ops(), "Relu")
    look.refused("outputs drop=q", "at least one output")
    look.refused("outputs drop=x", "no output 'x'")
    look.refused("outputs add=qq", "did you mean 'q'")
end)

local DEFAULTED = "g (float[2] x, float[2] z, float d = {2}) => (float[2] y) { a = Add(x, z)  y = Mul(a, d) }"

tap.test("inputs become constants", function()
    tap.open(DEFAULTED)
    look.refused("freeze z", "has no default")
    look.refused("freeze z [1,2,3]", "float[2]")
    look.refused("freeze a 1", "no input 'a'")
    look.typed "freeze z 1"
    tap.same(look.typed("freeze").names, { "d" })
    tap.equal(look.ports "inputs", "x:float[2]")
    tap.same(look.result { x = { 1, 2 } }, { 4, 6 })
    gov.input("x", { 0, 1 })
    look.typed "freeze x"
    tap.same(look.result {}, { 2, 4 })
end)

tap.test("constants become inputs", function()
    tap.open [[g (float x) => (float y) <float w = {2}> {
        k = Constant<value_float=3.0>()  a = Mul(x, w)  y = Add(a, k) }]]
    look.refused("thaw a", "no constant, but an output of Mul")
    look.typed "thaw k"
    look.typed "thaw w default=false"
    tap.equal(look.ports "inputs", "x:float k:float w:float")
    tap.same(look.result { x = 1, w = 10 }, { 13 })
    tap.equal(look.model():value("w").weight, nil)
end)

tap.test("IR version 3 lists its constants, so either edit raises it", function()
    local old = [[<ir_version: 3, opset_import: ["" : 8]>
        g (float x, float v = {1}, float w = {2}) => (float y) { y = Sum(x, v, w) }]]
    for line, inputs in pairs { freeze = "x:float", ["thaw w"] = "x:float w:float", ["freeze x 1"] = "" } do
        tap.open(old)
        look.typed(line)
        tap.same({ look.ports "inputs", look.model().ir_version }, { inputs, 4 }, line)
    end
end)

tap.test("metadata and the header are set and dropped", function()
    tap.open(TWO)
    look.typed "metadata author=me doc='about it' model_version=3 ir_version=9"
    look.typed "metadata doc 'a key like an option'"
    local listed = gov.metadata()
    tap.same(listed.metadata, { author = "me", doc = "a key like an option" })
    tap.same(listed.header, { doc = "about it", model_version = 3, ir_version = 9 })
    look.refused("metadata drop=autor", "did you mean 'author'")
    look.typed "metadata drop=author,doc,doc"
    tap.same({ look.model().metadata, look.model().doc }, { {} })
end)

tap.done()
