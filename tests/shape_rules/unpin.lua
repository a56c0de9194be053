-- `dim` frees a batch of 1 or 2. The expected results are the pinned model's own, on each part of a larger batch.
local eval = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local function open(shape, body)
    body = body:gsub("ints(%b[])", "Constant<value_ints=%1>()")
    tap.open(("g (float%s x) => (float[] y) { %s }"):format(shape, body))
    return history.model()
end

local function run(model, elements, shape)
    return eval.values(model, { x = tensor.new(elements, "float", shape) }, model.outputs)[1]
end

local function free()
    return gov.dim { x = "[batch" .. (",_"):rep(history.model().inputs[1].rank - 1) .. "]" }
end

local function frees(name, shape, body, wanted)
    tap.test(name, function()
        local pinned = open(shape, body)
        local part, all, results = pinned.inputs[1].shape, {}, {}
        for turn = 1, 3 do
            local elements = {}
            for index = 1, gov.size.product(part) do
                elements[index], all[#all + 1] = turn * 100 - index, turn * 100 - index
            end
            local result = run(pinned, elements, part):list()
            table.move(result, 1, #result, #results + 1, results)
        end
        free()
        tap.equal(tostring(history.model().outputs[1].shape), wanted)
        part[1] = 3 * part[1]
        tap.close(run(history.model(), all, part):list(), results)
    end)
end

local function refuses(name, shape, body, ...)
    local parts = { ... }
    tap.test(name, function()
        open(shape, body)
        for _, part in ipairs(parts) do
            tap.raises(free, part)
        end
        tap.equal(history.version().name, "@0")
    end)
end

frees("a target of Reshape", "[1,2,3]", "t = ints[1,6]  y = Reshape(x, t)", "[batch,6]")
frees("a target whose -1 would take the batch", "[1,2,3]", "t = ints[1,-1]  y = Reshape(x, t)", "[batch,6]")
frees("a batch that is joined with an axis, and parted again", "[2,2,3]",
    "t = ints[4,3]  u = ints[2,2,3]  a = Reshape(x, t)  b = Softmax(a)  y = Reshape(b, u)", "[batch,2,3]")
frees("a batch that is squeezed away", "[1,2,3]", "k = ints[0]  a = Squeeze(x, k)  b = Neg(a)  y = Unsqueeze(b, k)",
    "[batch,2,3]")
frees("a token in front of each sample", "[1,2]",
    "k = Constant<value=float[1,1] {7}>()  y = Concat<axis=1>(k, x)", "[batch,3]")
frees("a constant that repeats for each sample", "[2,2]",
    "k = Constant<value=float[2,2] {1,2,1,2}>()  y = Add(x, k)", "[batch,2]")
frees("a constant for each window", "[1,2,2]", [[t = ints[2,2]  u = ints[1,4]  a = Reshape(x, t)
    k = Constant<value=float[2,1] {1,2}>()  b = Mul(a, k)  y = Reshape(b, u)]], "[batch,4]")
frees("a Slice and an Expand over the whole batch", "[2,3]",
    "s = ints[0,0]  e = ints[2,1]  t = ints[2,4]  a = Slice(x, s, e)  y = Expand(a, t)", "[batch,4]")
frees("indices that count", "[1,2]", "i = Constant<value=int64[1,2,2] {0,0,0,1}>()  g = GatherND(x, i)  y = Neg(g)",
    "[batch,2]")
frees("a Transpose that was joined to a Reshape", "[1,2,3]", [[t = ints[3,1,2]  a = Transpose<perm=[2,1,0]>(x)
    b = Reshape(a, t)  y = Transpose<perm=[1,0,2]>(b)]], "[batch,3,2]")

refuses("a constant that differs by sample", "[2,2]", "k = Constant<value=float[2,2] {1,2,3,4}>()  y = Add(x, k)",
    'Add "y"', '"k"')
refuses("indices into the samples", "[1,2]", "i = Constant<value=int64[2,2] {0,1,0,0}>()  y = GatherND(x, i)",
    'GatherND "y"')
refuses("a weight over the batch", "[2,3]", "w = Constant<value=float[1,2] {1,2}>()  y = MatMul(w, x)", "MatMul",
    "twice")

tap.done()
