-- Each shape rule on a graph where it must fire, and on its near misses. Results are compared by evaluating.
local eval = require "govsh.core.eval"
local gov = require "govsh"
local history = require "govsh.history"
local size = require "govsh.core.size"
local tap = require "tap"
local tensor = require "govsh.core.tensor"

local CONSTANTS = [[<int64 i0 = {0}, int64 i1 = {1}, int64[1] v0 = {0}, int64[1] v1 = {1}, int64[1] v2 = {2},
    int64[1] v3 = {3}, int64[1] open = {-1}, int64[1] last = {9223372036854775807}, float f0 = {0}, float f7 = {7}>]]
local SIZES = { { n = 2, m = 3 }, { n = 1, m = 1 }, { n = 5, m = 4 }, { n = 0, m = 2 }, { n = 2, m = 0 } }

gov.set { verify = "off" }

local function run(model, sizes)
    local feeds = {}
    for _, input in ipairs(model.inputs) do
        local shape, elements = input.shape, {}
        for axis, length in ipairs(shape) do
            shape[axis] = size.substitute(length, sizes)
        end
        for index = 1, size.product(shape) do
            elements[index] = (index * 7 % 11 - 5) / 4
        end
        feeds[input.name] = tensor.new(elements, input.dtype, shape)
    end
    return eval.values(model, feeds, model.outputs)[1]
end

local function case(name, passes, inputs, body, wanted, opset)
    tap.test(name, function()
        body = body:gsub("ints(%b[])", "Constant<value_ints=%1>()")
        tap.open(("g (%s) => (float[] y) %s { %s }"):format(inputs, CONSTANTS, body), opset)
        local before, left, compared = history.model(), {}, 0
        tap.ok(gov.check().ok, "the case is well formed")
        gov.pass(passes)
        for _, node in ipairs(history.model().nodes) do
            left[#left + 1] = node.op ~= "Constant" and node.op or nil
        end
        if wanted then tap.equal(table.concat(left, " "), wanted) else tap.equal(history.version().name, "@0") end
        for _, sizes in ipairs(SIZES) do
            local works, result = pcall(run, before, sizes)
            local got = works and run(history.model(), sizes)
            if got then
                tap.same(got.shape, result.shape)
                tap.close(got:list(), result:list())
                compared = compared + 1
            end
        end
        tap.ok(compared > 0)
    end)
end

local UNCHANGED = false
local N_AND_M = "s = Shape(x)  n = Gather(s, v0)  m = Gather(s, v1)  "

case("sizes that stay in place are copied", "constant_reshape_target", "float[n,m,6] x",
    N_AND_M .. "t = Concat<axis=0>(n, m, v2, v3)  y = Reshape<allowzero=1>(x, t)", "Reshape")
case("one size may be left open", "constant_reshape_target", "float[n,m,6] x",
    N_AND_M .. "nm = Mul(n, m)  t = Concat<axis=0>(nm, v2, v3)  y = Reshape<allowzero=1>(x, t)", "Reshape")
case("a -1 is not put beside a size that may be 0", "constant_reshape_target", "float[n,m,6] x",
    N_AND_M .. "m2 = Mul(m, v2)  t = Concat<axis=0>(n, m2, v3)  y = Reshape<allowzero=1>(x, t)", UNCHANGED)
case("unless there was one already", "constant_reshape_target", "float[n,m,6] x",
    "n = Shape<end=1>(x)  t = Concat<axis=0>(n, open, v3)  y = Reshape<allowzero=1>(x, t)", "Reshape")
case("two sizes that move stay computed", "constant_reshape_target", "float[n,m,6] x",
    N_AND_M .. "t = Concat<axis=0>(v2, v3, m, n)  y = Reshape<allowzero=1>(x, t)", UNCHANGED)

case("a bound one from the end", "constant_slice_bounds", "float[n,m] x",
    "s = Shape(x)  m = Gather(s, v1)  e = Sub(m, v1)  y = Slice(x, v0, e, v1)", "Slice")
case("a bound two from the end wraps at a size of 1", "constant_slice_bounds", "float[n,m] x",
    "s = Shape(x)  m = Gather(s, v1)  e = Sub(m, v2)  y = Slice(x, e, last, v1)", UNCHANGED)
case("the last index", "constant_gather_index", "float[n,m] x",
    "s = Shape(x)  m = Gather(s, i1)  e = Sub(m, i1)  y = Gather<axis=1>(x, e)", "Gather")

local function padded_conv(name, before, after, wanted)
    case(name, "same_padding", "float[1,1,m] x, float[1,1,3] w", [[s = Shape(x)  m = Gather(s, v2)  odd = Mod(m, v2)
        p = Concat<axis=0>(v0, v0, ]] .. before .. ", v0, v0, " .. after .. [[)  z = Pad(x, p)
        y = Conv<strides=[2]>(z, w)]], wanted)
end
padded_conv("computed padding that is SAME_UPPER", "odd", "v1", "Conv")
padded_conv("and that is not", "v1", "odd", UNCHANGED)

case("a size is computed once", "share_sizes", "float[n,m] x", [[r = Relu(x)  s = Shape(r)  a = Gather(s, i0)
    u = Unsqueeze(a, v0)  t = Shape(x)  b = Gather(t, i1)  v = Unsqueeze(b, v0)  w = Concat<axis=0>(u, v)
    y = ConstantOfShape(w)]], "Shape ConstantOfShape")
case("the guard against -1 before Expand", "share_sizes", "float[n,1] x, float[m] z", [[s = Shape(z)
    t = Concat<axis=0>(open, s)  c = Equal(t, open)  w = Where(c, v1, t)  y = Expand(x, w)]], "Shape Expand")
case("a shape is borrowed from an inner value", "borrow_shapes", "float[n,m] x", N_AND_M .. [[k = Add(n, n)
    t = Concat<axis=0>(k, m)  c = Concat<axis=0>(x, x)  e = ConstantOfShape(t)  y = Add(c, e)]],
    "Concat Shape ConstantOfShape Add")

case("views and casts that do nothing", "unchanged", "float[n,m] x", [[s = Shape(x)  a = Reshape(x, s)
    b = Expand(a, v1)  c = Slice(b, v0, last, v1)  d = CastLike(c, x)  p = ints[0,0,0,0]  e = Pad(d, p)
    y = Neg(e)]], "Neg")
case("a reversal keeps the shape", "noop_slice", "float[n,m] x",
    "e = ints[-9223372036854775807]  r = Slice(x, open, e, v1, open)  y = Neg(r)", UNCHANGED)
case("a Pad that shifts keeps the shape", "noop_pad", "float[n,4] x",
    "p = ints[0,1,0,-1]  r = Pad(x, p)  y = Neg(r)", UNCHANGED)
case("an Expand that may stretch", "noop_view", "float[n] x, float[m] z",
    "s = Shape(z)  e = Expand(x, s)  y = Neg(e)", UNCHANGED)

case("a chain of Unsqueeze", "join_views", "float[n,m] x",
    "a = Unsqueeze(x, v0)  b = Unsqueeze(a, open)  y = Unsqueeze(b, v2)", "Unsqueeze")
case("a 0 copies from the value between", "join_views", "float[2,6] x",
    "s = ints[3,2,2]  t = ints[0,-1]  a = Reshape(x, s)  y = Reshape(a, t)", "Reshape")
case("a Squeeze that depends on the sizes", "join_views", "float[n,1,3] x", "a = Squeeze(x)  y = Unsqueeze(a, v0)",
    UNCHANGED)
case("views that only serve a Transpose", "views_around_transpose", "float[n,2,m,3] x",
    [[s = Shape(x)  n = Gather(s, v0)  k = Gather(s, v2)
    t = Concat<axis=0>(open, k, v3)  a = Reshape(x, t)  b = Transpose<perm=[0,2,1]>(a)
    u = Concat<axis=0>(n, v2, v3, k)  y = Reshape<allowzero=1>(b, u)]], "Transpose")
local WINDOWS = "t = ints[0,2,3,16]  u = ints[-1,2,16]  a = Reshape(x, t)  i = ints[2,0,1]  r = Gather<axis=2>(a, i) "
case("rows that are rolled and cut into windows", "rows_as_gather", "float[n,6,16] x",
    WINDOWS .. "b = Transpose<perm=[0,2,1,3]>(r)  y = Reshape(b, u)", "Gather Reshape")
case("rows that change samples", "rows_as_gather", "float[n,6,16] x",
    WINDOWS .. "b = Transpose<perm=[1,0,2,3]>(r)  y = Reshape(b, u)", UNCHANGED)
case("heads that are repeated", "repeats_as_gather", "float[n,2,m] x", [[k = ints[3,1]  t = ints[0,6,-1]
    u = Unsqueeze(x, v2)  e = Expand(u, k)  y = Reshape(e, t)]], "Gather")
case("heads that are tiled", "repeats_as_gather", "float[n,2,m] x", [[k = ints[3,1,1]  t = ints[0,6,-1]
    u = Unsqueeze(x, v1)  e = Expand(u, k)  y = Reshape(e, t)]], UNCHANGED)
case("views around Relu", "views_around_elementwise", "float[n,6] x",
    "t = ints[0,2,3]  u = ints[0,6]  a = Reshape(x, t)  b = Relu(a)  y = Reshape(b, u)", "Relu")
case("views around Gemm", "views_around_gemm", "float[n,2,3] x, float[3,4] w, float[4] c",
    "t = ints[-1,3]  u = ints[-1,2,4]  a = Reshape(x, t)  b = Gemm(a, w, c)  y = Reshape(b, u)", "MatMul Add")

case("an Expand that a later Add makes up for", "needless_expand", "float[n,m] x, float[n,1] z",
    "s = Shape(x)  e = Expand(z, s)  r = Relu(e)  y = Add(x, r)", "Relu Add")
case("an Expand that is summed", "needless_expand", "float[n,m] x, float[n,1] z",
    "s = Shape(x)  e = Expand(z, s)  r = ReduceSum(e)  a = Add(x, e)  y = Add(a, r)", UNCHANGED)
case("two Expands cannot both go", "needless_expand", "float[n,m] x, float[n,1] z",
    "s = Shape(x)  e = Expand(z, s)  f = Expand(f7, s)  y = Add(e, f)", "Shape Expand Add")
case("a filled operand", "uniform_as_scalar", "float[n,m] x", "s = Shape(x)  z = ConstantOfShape(s)  y = Max(x, z)",
    "Max")
local COUNT = "s = Shape(x)  m = Gather(s, i1)  r = Range(i0, m, i1)  "
case("a counter is never negative", "decided_where", "float[n,m] x",
    COUNT .. "c = GreaterOrEqual(r, i0)  w = Where(c, x, f7)  y = Neg(w)", "Neg")
case("but it starts at 0", "decided_where", "float[n,m] x",
    COUNT .. "c = Greater(r, i0)  w = Where(c, x, f7)  y = Neg(w)", UNCHANGED)
case("an And with what always holds", "neutral_condition", "float[n,m] x",
    COUNT .. "c = Less(r, m)  d = Less(x, f0)  e = And(c, d)  y = Where(e, x, f7)", "Less Where")
case("an initial state of 0", "zero_initial_state", "float[3,n,2] x, float[1,2,2] w", [[s = Shape<start=1>(x)
    t = Concat<axis=0>(v1, s)  h = ConstantOfShape(t)  y = RNN<hidden_size=2>(x, w, w, , , h)]], "RNN")

local ROWS = COUNT .. "n = Gather(s, i0)  q = Range(i0, n, i1)  rows = Unsqueeze(q, v1)  "
case("flat indices that count", "counted_gather", "float[n,m] x",
    ROWS .. "a = Mul(rows, m)  i = Add(a, r)  f = Reshape(x, open)  g = Gather(f, i)  y = Neg(g)", "Neg")
case("flat indices that transpose", "counted_gather", "float[n,m] x",
    ROWS .. "a = Mul(r, n)  i = Add(a, rows)  f = Reshape(x, open)  g = Gather(f, i)  y = Neg(g)", UNCHANGED)
local function pairs_of(first, second, shape)
    return ("a = Expand(%s, %s)  b = Expand(%s, %s)  c = Unsqueeze(a, open)  d = Unsqueeze(b, open) "
        .. "i = Concat<axis=-1>(c, d) "):format(first, shape, second, shape)
end
case("coordinates that count", "counted_gather_nd", "float[n,m] x", ROWS .. pairs_of("rows", "r",
    "s") .. "g = GatherND(x, i)  y = Neg(g)", "Neg")
case("coordinates that repeat a column", "counted_gather_nd", "float[n,m] x",
    ROWS .. pairs_of("rows", "v0", "s") .. "y = GatherND(x, i)", UNCHANGED)
case("a column that is overwritten", "scatter_as_where", "float[n,4] x, float[n,1] z", [[s = Shape(z)  n = Gather(s, i0)
    q = Range(i0, n, i1)  rows = Unsqueeze(q, v1) ]] .. pairs_of("rows", "open", "s") .. "y = ScatterND(x, i, z)",
    "Where")
case("positions in a table", { "slice_the_table", "fold" }, "float[n] x", [[s = Shape(x)  p = ints[2,0,1]
    w = Constant<value_floats=[5.0,6.0,7.0]>()  i = Slice(p, v0, s)  y = Gather(w, i)]], "Shape Slice")
case("a counter that is shifted", "shifted_range", "float[n,m] x", COUNT .. [[n = Gather(s, i0)  c = Add(r, n)
    y = Cast<to=1>(c)]], "Shape Gather Gather Add Range Cast")
case("a token in front of each sample", { "constant_prefix_as_pad", "fold" }, "float[n,2] x", [[n = Shape<end=1>(x)
    t = Concat<axis=0>(n, v1)  e = Expand(f7, t)  c = Concat<axis=1>(e, x)  w = Constant<value_floats=[1.0,2.0,3.0]>()
    y = Add(c, w)]], "Pad Add")

local function index_loop(name, going_on, wanted)
    case(name, "unroll_index_loops", "float[9] x, float[m] z", [[three = Constant<value_int=3>()  m = Size(z)
        k = Loop(three, , m) <body = b (int64 i, bool c, int64 v) => (bool d, int64 w) { w = Add(v, i)  d = ]]
        .. going_on .. " }>  y = Gather(x, k)", wanted)
end
index_loop("a loop that counts", "Identity(c)", "Size Add Add Add Gather")
index_loop("a loop that may stop early", "Less(w, i1)", UNCHANGED)

tap.done()
