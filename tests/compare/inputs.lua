-- Made-up inputs: that models accept them, that they follow from the seed, and that what is fixed stays.

local eval = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local inputs = require "govsh.compare.inputs"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local function accepted(options)
    local model = history.model()
    local made = inputs.make(model, options)
    eval.values(model, made.data, model.outputs)
    return made
end

tap.test("distinct names get distinct sizes above 1", function()
    tap.open "g (float[a,b,c] x) => (float[a,b,c] y) { y = Relu(x) }"
    local a, b, c = table.unpack(accepted().data.x.shape)
    tap.ok(a > 1 and b > 1 and c > 1 and a ~= b and b ~= c and a ~= c)
end)

tap.test("ids stay within their table, and reach both of its ends", function()
    tap.open "g (int64[200] i) => (float[200] y) <float[5] t = {1,2,3,4,5}> { y = Gather(t, i) }"
    local ids = accepted().data.i:list()
    tap.same({ math.min(table.unpack(ids)), math.max(table.unpack(ids)) }, { 0, 4 })
end)

tap.test("each row of a mask hides some positions and not all", function()
    gov.open "share/examples/bert.onnx"
    local mask = accepted().data.attention_mask
    local rows, length = table.unpack(mask.shape)
    for row = 0, rows - 1 do
        local kept = 0
        for i = 1, length do kept = kept + mask:item(row * length + i) end
        tap.ok(kept > 0 and kept < length)
    end
end)

tap.test("a size that must be the sum of two others", function()
    tap.open [[g (float[past] p, float[now] n, float[total] m) => (float[?] y) {
        j = Concat<axis=0>(p, n) y = Mul(j, m) }]]
    local sizes = accepted().sizes
    tap.equal(sizes.total, sizes.past + sizes.now)
end)

tap.test("a pool's least length, and a size that must divide", function()
    tap.open "g (float[1,1,n] x) => (float[1,1,?] y) { y = MaxPool<kernel_shape=[100]>(x) }"
    tap.ok(accepted().sizes.n >= 100)
    tap.open "g (float[b,n] x) => (float[b,?,32] y) <int64[3] s = {0,-1,32}> { y = Reshape(x, s) }"
    tap.equal(accepted().sizes.n % 32, 0)
end)

tap.test("the seed and the trial decide the data", function()
    tap.open "g (float[8] x) => (float[8] y) { y = Relu(x) }"
    local first = accepted({ seed = 1 }).data.x
    tap.ok(first:identical(accepted({ seed = 1 }).data.x))
    tap.ok(not first:identical(accepted({ seed = 2 }).data.x))
    tap.ok(not first:identical(accepted({ seed = 1, trial = 2 }).data.x))
end)

tap.test("what is fixed stays, follows a renaming, and ends with the model", function()
    local text = [[g (float[n,m] x, float[n] z, float k = {2}) => (float[n,m] y, float[n] w) {
        y = Relu(x) w = Mul(z, k) }]]
    tap.open(text)
    inputs.fix(history.model():value "z", { data = tensor.new({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }, "float") })
    inputs.fix(history.model():value "x", { low = 5, high = 6 })
    inputs.fix_size("m", 11)
    gov.rename("x", "v")
    local made = accepted()
    tap.same(made.made_up, { "v" })
    tap.same(made.data.v.shape, { 9, 11 })
    for _, element in ipairs(made.data.v:list()) do tap.ok(element >= 5 and element <= 6) end
    tap.equal(made.data.k, nil)
    tap.open(text)
    tap.same(accepted().made_up, { "x", "z" })
end)

tap.done()
