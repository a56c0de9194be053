local completion = require "govsh.shell.completion"
local tap = require "tap"

tap.open [[g (float[batch] x) => (float[batch] y) { ["/a/b c"] p = Neg(x) ["/a/d"] q = Neg(p) y = Relu(q) }]]
gov.infer()
gov.tag "typed"
tap.write("my files/model é.onnx", "")

local function offers(line, ...)
    local expected = { ... }
    tap.test(line, function() tap.same(completion.complete(line, 1), expected) end)
end

offers("optimi", "optimize ")
offers("info; nod", "info; nodes ")
offers("nodes /", "nodes /a/")
offers("nodes /a/", "nodes /a/b\\ c", "nodes /a/d")
offers("nodes '/a/b", "nodes '/a/b c' ")
offers("nodes up(op:N", "nodes up(op:Neg")
offers("nodes x | op:R", "nodes x | op:Relu ")
offers("top by=a", "top by=activations", "top by=arithmetic")
offers("top bat", "top batch=")
offers("set verify=o", "set verify=off", "set verify=on")
offers("checkout @", "checkout @0", "checkout @1", "checkout @typed")
offers("match 'Neg(Softpl", "match 'Neg(Softplus")
offers("match 'Softmax<", "match 'Softmax<axis=")
offers("help selec", "help selections ")
offers("print(gov.optimi", "print(gov.optimize")
offers("string.rev", "string.reverse")
offers("os.exit().")
offers("optimize --h", "optimize --help ")
offers("info > " .. tap.path "my", "info > " .. tap.path "my\\ files/")
offers("return b.LeakyR", "return b.LeakyRelu")
offers("return b:cons", "return b:const")
offers("return m.root.inputs[1].prod", "return m.root.inputs[1].producer")
offers("draft:set_at", "draft:set_attr")
offers("rewrite { to = function(_, make) return make.Softpl", "rewrite { to = function(_, make) return make.Softplus")
offers("b.Transpose(b.Abs(x), { pe", "b.Transpose(b.Abs(x), { perm")
offers("b.ReduceMean(x, { axes = { 1 }, kee", "b.ReduceMean(x, { axes = { 1 }, keepdims")
_G.made = gov.algebra.new_builder()
offers("made.Softpl", "made.Softplus")
offers("open " .. tap.path "my", "open " .. tap.path "my\\ files/")
offers("open " .. tap.path "my\\ files/m", "open " .. tap.path "my\\ files/model\\ é.onnx ")

tap.test("every pass is offered", function()
    local offered = table.concat(completion.complete("pass ", 6), " ") .. " "
    for _, entry in ipairs(require("govsh.rewrite.rulebook").all()) do
        tap.contains(offered, entry.name .. " ")
    end
end)

tap.done()
