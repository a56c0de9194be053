local gov = require "govsh"
local tap = require "tap"

local function faults_of(text, opset)
    tap.open(text, opset)
    local messages = {}
    for index, fault in ipairs(gov.check().faults) do
        messages[index] = fault.message
    end
    return messages
end

local function names(name, text, parts, opset)
    tap.test(name, function()
        local messages = faults_of(text, opset)
        tap.equal(#messages, 1, table.concat(messages, "\n"))
        for _, part in ipairs(parts) do
            tap.contains(messages[1], part)
        end
    end)
end

local function graph(body, inputs)
    return ("g (%s) => (float[] y) { %s }"):format(inputs or "float[2,3] x", body)
end

names("a cycle", graph "a = Add(x, y)  y = Relu(a)", { "cycle", "Add", "Relu" })
names("a node that reads itself", graph "y = Add(x, y)", { "cycle", "itself" })
names("a name assigned twice", graph "y = Relu(x)  y = Neg(x)", { '"y"', "twice", "Relu", "Neg" })
names("an input that is assigned", graph "x = Constant<value_float=1.0>()  y = Neg(x)", { '"x"', "input" })
names("a dangling input", graph "y = Add(x, ghost)", { "Add", "input 1", '"ghost"' })
names("an output that nothing defines", graph "z = Neg(x)", { "output 0", '"y"' })
names("too few inputs", graph "y = Add(x)", { "Add", "B" })
names("too many inputs", graph "y = Relu(x, x)", { "Relu", "2", "1" })
names("a wrong element type", graph("y = Sigmoid(x)", "int64[2] x"), { "Sigmoid", "input 0 (X)", "int64", "float" })
names("types that differ", graph("y = Add(x, i)", "float[2] x, int64[2] i"), { "input 1 (B)", "int64", "float" })
names("a wrong rank", graph "y = Conv(x, x)", { "Conv", "input 0 (X)", "rank" })
names("sizes that do not fit", graph "y = MatMul(x, x)", { "MatMul", "[2,3]" })
tap.test("a misspelt attribute is unchecked, and the right ones are named", function()
    tap.same(faults_of(graph "y = Softmax<axes=1>(x)"), {})
    tap.contains(gov.check().unchecked[1].message, 'no attribute "axes" of Softmax (it has axis)')
end)
names("an attribute of a wrong kind", graph "y = Softmax<axis=1.5>(x)", { "axis", "float", "int" })
names("a missing attribute", graph "y = Concat(x, x)", { "Concat", "axis" })
names("an axis out of range", graph "y = Softmax<axis=2>(x)", { "2", "rank 2" })
names("an operator of a later opset", graph "y = Gelu(x)", { "Gelu", "20", "13" }, 13)
names("a domain that is not imported", graph "y = com.example.Gelu(x)", { "com.example", "import" })
names("an impossible reshape", graph "s = Constant<value_ints=[4,-1]>()  y = Reshape(x, s)", { "6", "[4,-1]" })
names("an output that is not as declared", "g (float[2] x) => (int64[2] y) { y = Neg(x) }", { "int64[2]", "float[2]" })
names("a fault in a branch", graph([[y = If(c) <then_branch = t () => (float[] p) { p = MatMul(x, x) },
    else_branch = e () => (float[] q) { q = Neg(x) }>]], "float[2,3] x, bool c"), { "MatMul" })

local function with_functions(...)
    local header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>\n'
    return '<ir_version: 10, opset_import: ["" : 21, "local" : 1]>\n' .. graph "y = local.f(x)" .. header
        .. table.concat({ ... }, header)
end

names("a function that calls itself", with_functions "f (a) => (b) { b = local.f(a) }", { "local.f", "calls itself" })
names("functions that call each other",
    with_functions("f (a) => (b) { b = local.h(a) }", "h (a) => (b) { b = local.f(a) }"), { "local.f", "local.h" })
names("a fault that only a call shows", with_functions "f (a) => (b) { b = MatMul(a, a) }", { "MatMul", "called by" })

tap.test("nodes that are out of order are sorted", function()
    tap.same(faults_of(graph "y = Relu(a)  a = Neg(x)"), {})
    tap.equal(require("govsh.history").model().nodes[1].op, "Neg")
end)

tap.test("every fault is listed, and none that only follows from another", function()
    tap.equal(#faults_of(graph "a = MatMul(x, x)  b = Relu(a)  c = Softmax<axis=1.5>(b)  y = Add(c, ghost)"), 3)
end)

tap.test("an unknown operator is unchecked, and no fault", function()
    tap.open('<ir_version: 10, opset_import: ["" : 21, "my" : 1]>' .. graph "a = my.Op(x)  y = Relu(a)")
    local report = gov.check()
    tap.ok(report.ok)
    tap.equal(#report.unchecked, 1)
end)

tap.test("a fault is status 1", function()
    local ran = tap.govsh { "--json", tap.model_file(graph "y = Add(x, ghost)"), "-c", "check" }
    tap.equal(ran.status, 1)
    tap.contains(ran.stdout, '"value":"ghost"')
end)

tap.test("only the faults that a change brought are put down to it", function()
    local before = require("govsh.core.onnx").parse('<ir_version: 10, opset_import: ["" : 21]>'
        .. graph "bad = Add(x, ghost)  t = Transpose(x)  y = MatMul(x, t)")
    local draft = before:fork()
    draft:change_node(draft:value("t").producer, { op = "Neg" })
    local faults = require("govsh.core.infer").check(draft, before)
    tap.equal(#faults, 1)
    tap.equal(faults[1].node.op, "MatMul")
end)

tap.done()
