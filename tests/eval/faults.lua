-- Bad data and runaway work: an error that names the node, and a shell that goes on.

local gov = require "govsh"
local system = require "govsh.core.system"
local tap = require "tap"

local function refuses(name, text, inputs, ...)
    local parts = { ... }
    tap.test(name, function()
        tap.open(text)
        for _, part in ipairs(parts) do
            tap.raises(function() gov.eval { inputs = inputs } end, part)
        end
    end)
end

refuses("an index out of range", "g (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }",
    { x = 1, i = 3 }, 'Gather -> "y"', "3")
refuses("an impossible reshape", "g (float[6] x, int64[2] s) => (float[?,?] y) { y = Reshape(x, s) }",
    { x = 1, s = { 4, 2 } }, 'Reshape -> "y"', "[4,2]")
refuses("an integer division by zero", "g (int32[2] a, int32[2] b) => (int32[2] y) { y = Div(a, b) }",
    { a = 1, b = { 1, 0 } }, 'Div -> "y"', "zero")
refuses("an input of another shape", "g (float[2,3] x) => (float[2,3] y) { y = Relu(x) }",
    { x = { 1, 2 } }, 'the input "x" was given float[2], but is declared float[2,3]')
refuses("an input of another type", "g (float[1] x) => (float[1] y) { y = Relu(x) }",
    { x = gov.tensor { 1 } }, "given int64[1]")
refuses("an input that the model lacks", "g (float[1] pixels) => (float[1] y) { y = Relu(pixels) }",
    { pixel = { 1 } }, "pixels")
refuses("more memory than the machine has", "g (int64[2] s) => (float[?,?] y) { y = ConstantOfShape(s) }",
    { s = { 1 << 23, 1 << 23 } }, 'ConstantOfShape -> "y"', "256 TiB", "set memory")

tap.test("the memory limit is a setting, and values are freed at their last use", function()
    local nodes = { "v0 = ConstantOfShape(s)" }
    for index = 1, 20 do
        nodes[#nodes + 1] = ("v%d = Transpose(v%d)"):format(index, index - 1)
    end
    tap.open("g (int64[2] s) => (float[?,?] v20) {" .. table.concat(nodes, "\n") .. "}")
    gov.set { memory = "3M", cache = 0 }
    tap.equal(gov.eval({ inputs = { s = { 512, 512 } } })[1].count, 512 * 512)
    tap.raises(function() gov.eval { inputs = { s = { 1024, 512 } } } end, 'Transpose -> "v1"')
    gov.set { memory = "", cache = "" }
end)

tap.test("an unknown operator stops only what depends on it", function()
    local path = tap.model_file [[<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
        g (float[2] x) => (float[2] known, float[2] unknown) { known = Neg(x) m = my.Op(x) unknown = Relu(m) }]]
    tap.equal(tap.govsh({ path, "-c", "eval known" }).status, 0)
    local all = tap.govsh { path, "-c", "input x [1,2]; eval" }
    tap.equal(all.status, 2)
    tap.contains(all.stdout, "[-1, -2]")
    tap.contains(all.stdout, "my.Op is unknown")
    tap.contains(tap.govsh({ path, "-c", "eval unknown" }).stderr, "my.Op is unknown")
    tap.equal(tap.govsh({ path, "-c", "eval save=" .. tap.path "none.npz" }).status, 2)
    tap.equal(system.stat(tap.path "none.npz"), nil)
end)

tap.test("a loop that never ends yields to Ctrl-C", function()
    local path = tap.model_file [[g (float x) => (float out) {
        out = Loop<body = body (int64 i, bool go, float v) => (bool again, float next) {
            again = Identity(go)
            next = Neg(v)
        }>("", "", x)
    }]]
    local govsh = os.getenv "GOVSH" or "build/govsh"
    local ran = system.run({ "timeout", "--preserve-status", "-s", "INT", "1", govsh, path, "-c", "input x 1; eval" },
        { timeout = 30 })
    tap.equal(ran.status, 130)
end)

tap.test("what an observer raises comes through, and frees the run", function()
    tap.open "g (float x) => (float y) { y = Neg(x) }"
    local model = require("govsh.history").model()
    local options = { observe = function() error("seen enough", 0) end }
    tap.raises(function() require("govsh.core.eval").values(model, { x = gov.tensor(1.0) }, model.outputs, options) end,
        "seen enough")
end)

tap.test("a Loop that is stopped between two iterations frees each result once", function()
    tap.open [[g () => (float y) <float x = {1}, bool yes = {1}> {
        y = Loop ("", yes, x) <body = b (int64 i, bool go, float v) => (bool on, float w) {
            w = Add (v, x)  on = Greater (w, v) }> }]]
    local model = require("govsh.history").model()
    tap.raises(function() require("govsh.core.eval").values(model, {}, model.outputs, { max_iterations = 3 }) end,
        "iterations")
end)

tap.done()
