local gov = require "govsh"
local history = require "govsh.history"
local onnx = require "govsh.core.onnx"
local tap = require "tap"

local CONSTANTS = [[<int64[1] zero = {0}, int64[1] one = {1}, int64[1] open = {-1}, int64 s0 = {0}, int64 s1 = {1},
    float two = {2}>]]

local function model_of(inputs, body, rest)
    return onnx.parse(('<ir_version: 10, opset_import: ["" : 21, "local" : 1]> g (%s) => (float[] y) %s { %s } %s')
        :format(inputs, CONSTANTS, body, rest or ""))
end

local function gives(name, inputs, body, wanted, rest)
    tap.test(name, function()
        tap.equal((tostring(model_of(inputs, body, rest):value("y").type):gsub("%?%d+", "?")), wanted)
    end)
end

gives("sums", "float[b,past] x, float[b,n] z", "y = Concat<axis=1>(x, z)", "float[b,n + past]")
gives("a stride", "float[1,1,h] x, float[1,1,3] w", "y = Conv<strides=[2], pads=[1,1]>(x, w)",
    "float[1,1,(h + 1) // 2]")
gives("a chain of shape arithmetic", "float[b,n,8] x",
    "s = Shape(x)  b = Gather(s, s0)  u = Unsqueeze(b, zero)  t = Concat<axis=0>(u, open)  y = Reshape(x, t)",
    "float[b,8 * n]")
local HALVED = [[s = Shape<start=-1>(x)  f = Cast<to=1>(s)  h = Div(f, two)  c = Ceil(h)  t = Cast<to=7>(c)
    y = ConstantOfShape(t)]]
gives("an image's side passes through a float", "float[b,3,h,w] x", HALVED, "float[(w + 1) // 2]")
gives("also where it has no name", "float[b,3,?,?] x", HALVED, "float[(? + 1) // 2]")
gives("any other size may be rounded there", "float[b,1,n] x", HALVED, "float[?]")
gives("a bounded size is not", "float[64] w, float[n] z", "n = Shape(z)  x = Slice(w, zero, n) " .. HALVED,
    "float[(min(n, 64) + 1) // 2]")
gives("a slice may be cut short", "float[64] w, float[n] x", "s = Shape(x)  y = Slice(w, zero, s)", "float[min(n, 64)]")
gives("what depends on the data stays open", "float[n,3] x", "i = NonZero(x)  y = Cast<to=1>(i)", "float[2,?]")
gives("Squeeze without axes depends on the sizes", "float[n,1] x", "y = Squeeze(x)", "float[]")
gives("a default is no constant", "float[6] x, int64[1] one", "y = Tile(x, one)", "float[?]")
gives("branches keep what they agree on", "float[n,2] x, bool c", [[y = If(c) <
    then_branch = t () => (float[] p) { p = Neg(x) }, else_branch = e () => (float[] q) { q = Concat<axis=1>(x, x) }>]],
    "float[n,?]")
gives("a value that grows in a loop", "float[2,n] x, int64 count", [[y = Loop(count, , x) <
    body = b (int64 i, bool c, float[] v) => (bool d, float[] w) { d = Identity(c)  w = Concat<axis=0>(v, v) }>]],
    "float[?,n]")
gives("each call of a function has its own sizes", "float[n] x", "a = local.twice(x)  y = local.twice(a)",
    "float[4 * n]", '<domain: "local", opset_import: ["" : 21]> twice (a) => (b) { b = Concat<axis=0>(a, a) }')

tap.test("value_info is not trusted, and infer mends it", function()
    tap.open "g (float[n,3] x) => (float[] y) <float[7,7] t> { t = Transpose(x)  u = NonZero(t)  y = Neg(t) }"
    tap.equal(tostring(history.model():value("y").shape), "[3,n]")
    tap.equal(gov.infer().stale, 1)
    gov.save(tap.path "inferred.onnx")
    local saved = onnx.load(tap.path "inferred.onnx")
    tap.equal(tostring(saved:value("t").declared), "float[3,n]")
    tap.equal(tostring(saved:value("u").declared), "int64[2,?]")
    tap.equal(gov.infer().changed, false)
end)

local function shapes_of(model)
    local shapes = {}
    for _, node in ipairs(model.nodes) do
        local value = node.outputs[1]
        shapes[value.name] = (tostring(value.type) .. table.concat(value.elements or {}, ",")):gsub("%?%d*", "?")
    end
    return shapes
end

local function random_node(values)
    local x, z = values[math.random(#values)], values[math.random(#values)]
    local choices = {
        { op = "Neg", inputs = { x }, attrs = {} },
        { op = "Transpose", inputs = { x }, attrs = {} },
        { op = "Add", inputs = { x, z }, attrs = {} },
        { op = "Concat", inputs = { x, z }, attrs = { axis = math.random(0, 1) } },
        { op = "Flatten", inputs = { x }, attrs = { axis = math.random(0, 2) } },
    }
    return choices[math.random(#choices)]
end

tap.test("after edits, shapes are those of the model read afresh, and earlier versions keep theirs", function()
    math.randomseed(3)
    for _ = 1, 30 do
        local draft = model_of("float[m,n] x", "y = Neg(x)"):fork()
        local values = { draft:value "x" }
        for index = 2, 12 do
            values[index] = draft:add_node(random_node(values)).outputs[1]
        end
        local earlier, earlier_shapes = draft:snapshot(), shapes_of(draft)
        for _ = 1, 8 do
            for _ = 1, math.random(3) do
                local index = math.random(2, #values)
                draft:change_node(values[index].producer, random_node(table.move(values, 1, index - 1, 1, {})))
            end
            local _ = values[math.random(#values)].shape
            if math.random(2) == 1 then tap.same(shapes_of(draft), shapes_of(onnx.parse(onnx.text(draft)))) end
        end
        tap.same(shapes_of(earlier), earlier_shapes)
    end
end)

tap.test("a long chain needs no deep stack", function()
    local lines = { "v0 = Neg(x)" }
    for index = 1, 50000 do
        lines[index + 1] = ("v%d = Transpose(v%d)"):format(index, index - 1)
    end
    local model = model_of("float[m,n] x", table.concat(lines, "\n") .. " y = Transpose(v50000)")
    tap.equal(tostring(model:value("y").shape), "[n,m]")
    tap.same(require("govsh.core.infer").check(model), {})
end)

tap.done()
