-- `dim` changes a size that is no batch. The expected results are worked out from what each graph spells.
local eval = require "govsh.core.eval"
local gov = require "govsh"
local look = require "surgery"
local tap = require "tap"

local function open(inputs, body)
    tap.open(("g (%s) => (float[] y) { %s }"):format(inputs, (body:gsub("ints(%b[])", "Constant<value_ints=%1>()"))))
end

local function counting(shape)
    local elements = {}
    for index = 1, gov.size.product(shape) do elements[index] = index end
    return gov.tensor(elements, "float", shape)
end

local function result(shape)
    return eval.values(gov.model(), { x = counting(shape) }, gov.model().outputs)[1]:list()
end

local function mends(name, old, body, request, shape, wanted)
    tap.test(name, function()
        open("float" .. old .. " x", body)
        local report = gov.dim { x = request }
        tap.close(result(shape), wanted)
        tap.equal(report.verdict, "undecided")
        tap.contains(report.summary, "unchecked")
    end)
end

local function refuses(name, old, body, request, part)
    tap.test(name, function()
        open("float" .. old .. " x", body)
        local raised = look.refused("dim x=" .. request, part)
        tap.equal(raised.status, 1)
        tap.ok(not raised.message:find "freed%d", raised.message)
    end)
end

local SUM = "k = ints[1]  s = ReduceSum<keepdims=0>(x, k)  "
mends("a mean that is spelled as a sum", "[1,4]", SUM .. "n = Constant<value_float=0.25>()  y = Mul(s, n)", "[_,n]",
    { 1, 5 }, { 3 })
mends("a sum over the root of its count", "[1,8]", SUM .. "n = Constant<value_float=2.828427>()  y = Div(s, n)",
    "[_,9]",
    { 1, 9 }, { 15 })
mends("Bessel's correction", "[1,6]", "m = ReduceMean(x)  n = Constant<value_float=1.2>()  y = Mul(m, n)", "[_,n]",
    { 1, 3 }, { 3 })
mends("a factor of a mean", "[1,6]", "m = ReduceMean(x)  n = Constant<value_float=3.0>()  y = Mul(m, n)", "[_,n]",
    { 1, 3 }, { 6 })
mends("the last entry", "[1,8]", "i = Constant<value_int=7>()  y = Gather<axis=1>(x, i)", "[_,n]", { 1, 3 }, { 3 })
mends("positions that count", "[1,3]", [[t = Constant<value=float[5] {10,20,30,40,50}>()
    i = Constant<value=int64[1,3] {0,1,2}>()  p = Gather(t, i)  y = Add(x, p)]], "[_,n]", { 1, 4 }, { 11, 22, 33, 44 })
mends("a table that a Slice cuts", "[1,3]", [[t = Constant<value=float[1,5] {10,20,30,40,50}>()
    s = ints[0]  e = ints[3]  k = ints[1]  p = Slice(t, s, e, k)  y = Add(x, p)]], "[_,n]",
    { 1, 4 }, { 11, 22, 33, 44 })
mends("a pool over whole planes", "[1,1,3,3]", "y = AveragePool<kernel_shape=[3,3]>(x)", "[_,_,h,w]",
    { 1, 1, 2, 4 }, { 4.5 })
mends("a Resize to the size of a skip connection", "[1,1,1,8]", [[s = ints[1,1,1,8]
    p = MaxPool<kernel_shape=[1,2], strides=[1,2]>(x)  u = Resize<nearest_mode="floor",
    coordinate_transformation_mode="asymmetric">(p, , , s)  y = Sub(u, x)]], "[_,_,_,w]",
    { 1, 1, 1, 5 }, { 1, 0, -1, 0, -1 })
mends("planes that are joined and parted", "[1,2,3]", [[t = ints[1,6]  u = ints[1,2,3]
    a = Reshape(x, t)  b = Reshape(a, u)  y = Transpose<perm=[0,2,1]>(b)]], "[_,h,w]",
    { 1, 3, 2 }, { 1, 3, 5, 2, 4, 6 })

refuses("a factor that may hold the count", "[1,8]", SUM .. "n = Constant<value_float=0.375>()  y = Mul(s, n)", "[_,n]",
    'Mul "y"')
refuses("the size in other arithmetic", "[1,8]", "n = Constant<value_float=7.0>()  y = Div(x, n)", "[_,n]", 'Div "y"')
refuses("half of the size", "[1,8]", "s = ints[0]  e = ints[4]  k = ints[1]  y = Slice(x, s, e, k)", "[_,n]",
    'Slice "y"')
refuses("a split into like parts", "[1,12]", "t = ints[1,3,4]  y = Reshape(x, t)", "[_,24]", 'Reshape "y"')
refuses("a folded table", "[1,3]", "p = Constant<value=float[1,3] {1,5,2}>()  y = Add(x, p)", "[_,4]", 'Add "y"')
refuses("a size of 1 that a node works along", "[1,1]", "y = Softmax(x)", "[_,seq]", 'Softmax "y"')
local PADDED = "y = MaxPool<kernel_shape=[3], strides=[2], pads=[0,1]>(x)"
refuses("padding that depends on the size", "[1,1,8]", PADDED, "[_,_,w]", "pads unevenly")
refuses("even padding beside it", "[1,1,7,8]", "y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,0,1,1]>(x)",
    "[_,_,h,_]", "pads unevenly")
refuses("a split after a batch was freed", "[1,12]", "t = ints[1,3,4]  y = Reshape(x, t)", "[N,seq]", "[N,12]")
mends("that padding, at sizes for which it holds", "[1,1,8]", PADDED, "[_,_,2*w]", { 1, 1, 4 }, { 3, 4 })

local EVEN = "y = MaxPool<kernel_shape=[3], strides=[2], pads=[1,1]>(x)"
refuses("even padding that \"same\" gives too", "[1,1,7]", EVEN, "[_,_,w]", 'as "same" does')
refuses("that padding as a node", "[1,1,7]", [[p = ints[0,0,1,0,0,1]  a = Pad(x, p)
    w = Constant<value=float[1,1,3] {1,1,1}>()  y = Conv<strides=[2]>(a, w)]], "[_,_,w]", 'as "same" does')
mends("that padding, at odd sizes alone", "[1,1,7]", EVEN, "[_,_,2*w+1]", { 1, 1, 5 }, { 2, 4, 5 })
mends("even padding that \"same\" does not give", "[1,1,8]", EVEN, "[_,_,w]", { 1, 1, 5 }, { 2, 4, 5 })
mends("padding that a later window shows to be fixed", "[1,1,7]",
    EVEN:gsub("^y", "a") .. EVEN:gsub("%(x%)", "(a)"):gsub("^y", "  y"), "[_,_,w]", { 1, 1, 6 }, { 4, 6 })
mends("a window of twice its stride", "[1,1,8]", "y = MaxPool<kernel_shape=[4], strides=[2], pads=[1,1]>(x)", "[_,_,w]",
    { 1, 1, 5 }, { 3, 5 })
local GRAM = "t = Transpose(x)  g = MatMul(x, t)  n = Constant<value_float=%s>()  y = Mul(g, n)"
refuses("a Gram matrix over its count of elements", "[2,8]", GRAM:format(0.0625), "[_,seq]", "from their count")
mends("another factor of a product", "[1,8]", GRAM:format(0.5), "[_,seq]", { 1, 3 }, { 7 })

local CACHE = { "float[1,15] past, float[1,1] x, float[1,16] mask", "a = Concat<axis=1>(past, x)  y = Mul(a, mask)" }

tap.test("sizes that move together are changed together", function()
    for request, wanted in pairs { ["31 32"] = "[1,32]", ["P P+1"] = "[1,P + 1]", ["P T"] = "T" } do
        open(table.unpack(CACHE))
        look.typed(("dim past=[_,%s] mask=[_,%s]"):format(request:match "(%S+) (%S+)"))
        tap.contains(look.ports "outputs" .. look.ports "inputs", wanted)
    end
end)

tap.test("sizes that do not fit each other are refused in the user's own numbers", function()
    for _, line in ipairs { "dim past=[_,31]", "dim past=[_,31] mask=[_,30]" } do
        open(table.unpack(CACHE))
        tap.ok(not look.refused(line, "Mul").message:find "freed%d")
    end
end)

local SCALED = "s = Shape<start=1>(x)  n = Cast<to=1>(s)  c = Cos(n)  y = Mul(x, c)"

tap.test("an earlier version gives back what folding took", function()
    open("float[1,n] x", SCALED)
    for _, line in ipairs { "dim n=3", "rename x z", "optimize", "rename z x" } do look.typed(line) end
    local report = gov.dim { x = "[_,m]" }
    tap.same({ report.since, report.repeated }, { "@0", { "rename", "optimize", "rename" } })
    tap.close(result { 1, 2 }, { math.cos(2), 2 * math.cos(2) })
    tap.ok(gov.verify().ok)
end)

tap.test("where a step cannot be made again, the mended model is compared with the earlier version", function()
    open("float[1,n] x", SCALED)
    gov.dim { n = 3 }
    gov.step({}, function(draft) require("govsh.core.cleanup").fold(draft, 1024) end)
    tap.equal(look.refused("dim x=[_,m]", '"y"').status, 1)
end)

tap.test("a port between the pin and its release is made again too", function()
    open("float[n,2] x", "s = Shape<end=1>(x)  n = Cast<to=1>(s)  y = Mul(x, n)")
    for _, line in ipairs { "dim n=3", "optimize", "port x layout=1,0 scale=2" } do look.typed(line) end
    tap.equal(gov.dim({ x = "[_,m]" }).verdict, "same")
    tap.close(result { 2, 2 }, { 4, 12, 8, 16 })
end)

tap.test("inside a script's step, neither its own check nor that of the whole is lost", function()
    open("float[1,8] x", "y = Softmax(x)")
    gov.step({}, function()
        gov.dim { x = "[_,seq]" }
        gov.dim { x = "[N,_]" }
    end)
    tap.equal(gov.verify().verdict, "undecided")
    open("float[1,8] x", "y = Softmax(x)")
    tap.raises(function()
        gov.step({}, function(draft)
            gov.dim { x = "[N,_]" }
            draft:change_node(draft.nodes[1], { op = "LogSoftmax" })
        end)
    end, "refused")
end)

tap.test("a version whose sizes were freed unchecked vouches for nothing", function()
    open("float[1,8] x", "y = Softmax(x)")
    for _, line in ipairs { "dim x=[_,seq]", "dim seq=4" } do look.typed(line) end
    tap.equal(gov.dim { x = "[_,seq]" }.verdict, "undecided")
end)

tap.done()
