"""Pairs of small graphs that are proved the same, and near misses that are not. onnxruntime says which is which.

A pair is the ports, with `y` for the output, and then two bodies.
"""

import itertools

import numpy as np
import onnx
import pairs
import tap
from runtime import agree, attempt

X = "float[n,4] x"
IMAGE = "float[n,4,h,w] x"
WIDE = ", ".join(str((i * 7 % 11 - 5) / 8) for i in range(16))
W = f"float[4,4] w = {{{WIDE}}}"
KERNEL = "float[4,2,2,1] k = {" + WIDE + "}"
HALF_KERNEL = "float[4,2,2,1] k = {" + ", ".join(str((i * 7 % 11 - 5) / 16) for i in range(16)) + "}"
NORM = """m = ReduceMean(x, last) d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, last)
    e = Add(v, eps) s = Sqrt(e) y = Div(d, s)"""


def ints(**lists):
    return ", ".join(f"int64[{len(items)}] {name} = {{{str(items)[1:-1]}}}" for name, items in lists.items())


def reals(**numbers):
    return ", ".join(f"float {name} = {{{number}}}" for name, number in numbers.items())


def reshaped(*targets):
    names = ["x", *(f"r{i}" for i in range(len(targets) - 1)), "y"]
    constants = ints(**{f"t{i}": target for i, target in enumerate(targets)})
    return f"<{constants}> " + " ".join(f"{names[i + 1]} = Reshape({names[i]}, t{i})" for i in range(len(targets)))


def sliced(start, end, step=1, axis=0):
    return f"<{ints(a=[start], b=[end], c=[axis], d=[step])}> y = Slice(x, a, b, c, d)"


def picked(*indices):
    return f"<{ints(i=list(indices))}> y = Gather<axis=1>(x, i)"


def shuffled(groups):
    constants = ints(a=[0, groups, 6 // groups], b=[0, 6])
    return f"<{constants}> r = Reshape(x, a) t = Transpose<perm=[0,2,1]>(r) y = Reshape(t, b)"


def padded_conv(pads):
    return f"<{KERNEL}, {ints(p=pads)}> t = Pad(x, p) y = Conv<group=2, pads=[1,0,0,0]>(t, k)"


def branch(op):
    arm = f"then_branch = a () => (float[n,4] t) {{ t = {op}(x) }}"
    return f"y = If(c) <{arm}, else_branch = b () => (float[n,4] e) {{ e = Neg(x) }}>"


def guarded(outside, inside):
    arm = f"then_branch = a () => (float[n] t) {{ {inside} t = Add(x, g) }}"
    return f"{outside} y = If(c) <{arm}, else_branch = b () => (float[n] e) {{ e = Neg(x) }}>"


def scaled_back(factor, *between):
    nodes = " ".join(between)
    return f"<int64 k = {{{factor}}}> n = Size(x) m = Mul(n, k) {nodes} y = Div(w, k)"


SAME = "y = Identity(x)"
SIXTH = "i = Constant<value_int=5>() g = Gather(x, i)"
PAIRS = "float[n,2] x"
END = 2**63 - 1

EXACT = {
    **{
        f"{op} twice": (X, f"s = Log(x) t = {op}(s) y = {op}(t)", f"s = Log(x) y = {op}(s)")
        for op in ("Relu", "Abs", "Floor", "Ceil", "Round")
    },
    "two transposes": (IMAGE, "t = Transpose<perm=[0,2,3,1]>(x) y = Transpose<perm=[0,3,1,2]>(t)", SAME),
    "a chain of views": (X, reshaped([-1], [-1, 2], [-1, 2, 2]), reshaped([0, 2, 2])),
    "a transpose through a function": (X, "t = Transpose(x) y = Sin(t)", "s = Sin(x) y = Transpose(s)"),
    "a shuffle as a table": ("float[n,6] x", shuffled(2), picked(0, 3, 1, 4, 2, 5)),
    "a reversal as a table": (X, sliced(-1, -9, -1, 1), picked(3, 2, 1, 0)),
    "a slice to the end": (X, sliced(0, END), SAME),
    "parts joined again": (X, "a, b = Split<axis=1, num_outputs=2>(x) y = Concat<axis=1>(a, b)", SAME),
    "the tail of a join": (
        "float[n,4] x, float[m,4] z",
        f"<{ints(b=[END], c=[0])}> j = Concat<axis=0>(z, x) a = Shape<end=1>(z) y = Slice(j, a, b, c)",
        SAME,
    ),
    "a needless Expand": (
        "float[n,1] x, float[m,4] z",
        "s = Shape(z) e = Expand(x, s) y = Add(e, z)",
        "y = Add(z, x)",
    ),
    "a row that is written": (
        "float[3,n] x, float[1,n] z",
        "<int64[1,1] i = {-2}> y = ScatterND(x, i, z)",
        "<bool[3,1] c = {0, 1, 0}> y = Where(c, z, x)",
    ),
    "the first of many rows that is written": (
        "float[4,n] x, float[1,n] z",
        "<int64[1,1] i = {0}> y = ScatterND(x, i, z)",
        "<bool[4,1] c = {1, 0, 0, 0}> y = Where(c, z, x)",
    ),
    "De Morgan's law": (
        "bool[n] x, bool[n] z",
        "a = Not(x) b = Not(z) y = And(a, b)",
        "o = Or(z, x) y = Not(o)",
    ),
    "a negated order of integers": ("int64[n] x, int64[n] z", "l = Less(x, z) y = Not(l)", "y = GreaterOrEqual(x, z)"),
    "positions that are never negative": (
        "bool[n] x",
        "<int64 a = {0}, int64 b = {1}> n = Size(x) r = Range(a, n, b) g = GreaterOrEqual(r, a) y = And(x, g)",
        SAME,
    ),
    "a bound that cannot be reached": (
        X,
        f"<{reals(k=2)}> i = IsNaN(x) c = Cast<to=1>(i) y = Min(c, k)",
        "i = IsNaN(x) y = Cast<to=1>(i)",
    ),
    "a node that cannot fail, taken out of its arm": (
        "float[n] x, bool c",
        guarded("", "g = Sin(x)"),
        guarded("g = Sin(x)", ""),
    ),
    "a view to another input's shape, moved": (
        "float[n,4] x, float[m,4] z",
        "s = Shape(z) r = Reshape(x, s) y = Sin(r)",
        "s = Shape(z) r = Sin(x) y = Reshape(r, s)",
    ),
    "the same arms": ("float[n,4] x, bool c", branch("Abs"), branch("Abs")),
}

OVER_REALS = {
    "adding zero": (X, f"<{reals(k=0)}> y = Add(x, k)", SAME),
    "two factors": (X, f"<{reals(a=0.1, b=3)}> t = Mul(x, a) y = Mul(t, b)", f"<{reals(a=0.3)}> y = Mul(x, a)"),
    "a factor through a product": (
        X,
        f"<{W}, {reals(k=3)}> t = Mul(x, k) y = MatMul(t, w)",
        f"<{W}, {reals(k=3)}> t = MatMul(x, w) y = Mul(t, k)",
    ),
    "a Gemm": (X, f"<{W}> t = Transpose(w) y = MatMul(x, t)", f"<{W}> y = Gemm<transB=1>(x, w)"),
    "a factor into a grouped Conv": (
        IMAGE,
        f"<{KERNEL}, {reals(a=0.5)}> t = Mul(x, a) y = Conv<group=2, pads=[1,0,1,0]>(t, k)",
        f"<{HALF_KERNEL}> y = Conv<group=2, pads=[1,0,1,0]>(x, k)",
    ),
    "a Pad into a Conv that pads": (
        IMAGE,
        padded_conv([0, 0, 1, 0, 0, 0, 0, 2]),
        f"<{KERNEL}> y = Conv<group=2, pads=[2,0,0,2]>(x, k)",
    ),
    "a Gelu": (
        X,
        f"<{reals(r=1.4142135, one=1, h=0.5)}> a = Div(x, r) e = Erf(a) p = Add(e, one) m = Mul(x, p) y = Mul(m, h)",
        "y = Gelu(x)",
    ),
    "a layer normalization": (
        X,
        f"<{ints(last=[-1])}, {reals(eps=0.01)}> {NORM}",
        "<float[4] g = {1, 1, 1, 1}> y = LayerNormalization<epsilon=0.01>(x, g)",
    ),
    "a Softmax between transposes": (X, "t = Transpose(x) s = Softmax(t) y = Transpose(s)", "y = Softmax<axis=0>(x)"),
    "the magnitude of a Sigmoid": (X, "s = Sigmoid(x) y = Abs(s)", "y = Sigmoid(x)"),
}

WRONG = {
    "Abs of Relu as Abs": (X, "t = Relu(x) y = Abs(t)", "y = Abs(x)"),
    "Sin twice": (X, "t = Sin(x) y = Sin(t)", "y = Sin(x)"),
    "pairs of an odd length": ("float[n] x", SAME, reshaped([-1, 2], [-1])),
    "a length baked in": (X, SAME, sliced(0, 64)),
    "another shuffle": ("float[n,6] x", shuffled(3), picked(0, 3, 1, 4, 2, 5)),
    "one place of a table": (X, sliced(-1, -9, -1, 1), picked(3, 2, 1, 1)),
    "parts in another order": (X, "a, b = Split<axis=1, num_outputs=2>(x) y = Concat<axis=1>(b, a)", SAME),
    "another row written": (
        "float[3,n] x, float[1,n] z",
        "<int64[1,1] i = {-1}> y = ScatterND(x, i, z)",
        "<bool[3,1] c = {0, 1, 0}> y = Where(c, z, x)",
    ),
    "one more row written": (
        "float[4,n] x, float[1,n] z",
        "<int64[1,1] i = {0}> y = ScatterND(x, i, z)",
        "<bool[4,1] c = {1, 0, 0, 1}> y = Where(c, z, x)",
    ),
    "a square transposed": ("float[n,n] x", SAME, "y = Transpose(x)"),
    "two sizes taken for one": (
        "float[n] x, float[m] z",
        SAME,
        f"<{ints(c=[0])}> j = Concat<axis=0>(x, z) b = Shape(z) y = Slice(j, c, b, c)",
    ),
    "a broadcast that the original does not need": (
        "float[n] x, float[m] z",
        SAME,
        f"<{ints(c=[0])}> s = Shape(z) e = Expand(x, s) b = Shape(x) y = Slice(e, c, b, c)",
    ),
    "a row that may not be there": (
        X,
        SAME,
        f"<{ints(i=[5], c=[0], e=[-1])}> g = Gather(x, i) j = Concat<axis=0>(x, g) y = Slice(j, c, e, c)",
    ),
    "an empty cache": (
        "float[past,4] x, float[n,4] z",
        "y = Concat<axis=0>(x, z)",
        f"<{ints(a=[0, -1])}> r = Reshape(x, a) y = Concat<axis=0>(r, z)",
    ),
    "a negated order of floats": ("float[n] x, float[n] z", "l = Less(x, z) y = Not(l)", "y = GreaterOrEqual(x, z)"),
    "a threshold moved": (X, f"<{reals(k=0.9)}> y = Greater(x, k)", f"<{reals(k=0.91)}> y = Greater(x, k)"),
    "a factor off by a thousandth": (
        X,
        f"<{reals(a=0.1, b=3)}> t = Mul(x, a) y = Mul(t, b)",
        f"<{reals(a=0.3003)}> y = Mul(x, a)",
    ),
    "a shift that rounds": (X, SAME, f"<{reals(k=1e7)}> t = Add(x, k) y = Sub(t, k)"),
    "a scale that overflows": (X, SAME, f"<{reals(a=1e37, b=1e-37)}> t = Mul(x, a) y = Mul(t, b)"),
    "a guard that is rounded away": (
        X,
        f"<{reals(a=1, e=1e-9)}> t = Sub(x, a) g = Add(t, e) y = Reciprocal(g)",
        f"<{reals(a=1, e=1e-9)}> t = Add(x, e) g = Sub(t, a) y = Reciprocal(g)",
    ),
    "a Softmax without its shift": (
        X,
        "y = Softmax(x)",
        f"<{ints(last=[-1])}> e = Exp(x) s = ReduceSum(e, last) y = Div(e, s)",
    ),
    "a product transposed": (X, f"<{W}> y = MatMul(x, w)", f"<{W}> y = Gemm<transB=1>(x, w)"),
    "padding on the other side": (IMAGE, padded_conv([0, 0, 1, 0, 0, 0, 0, 2]), padded_conv([0, 0, 1, 2, 0, 0, 0, 0])),
    "a crop undone by padding": (
        IMAGE,
        padded_conv([0, 0, -1, 0, 0, 0, 0, 0]),
        f"<{KERNEL}> y = Conv<group=2>(x, k)",
    ),
    "another epsilon": (
        X,
        f"<{ints(last=[-1])}, {reals(eps=0.01)}> {NORM}",
        "<float[4] g = {1, 1, 1, 1}> y = LayerNormalization<epsilon=0.02>(x, g)",
    ),
    "the magnitude of a Tanh": (X, "s = Tanh(x) y = Abs(s)", "y = Tanh(x)"),
    "a narrow integer that wraps": (
        "int8[n] x",
        "s = Add(x, x) y = Cast<to=7>(s)",
        "c = Cast<to=7>(x) y = Add(c, c)",
    ),
    "a slice of one row, broadcast": (
        "float[n] x, float[n] z, float[m] u",
        f"<{ints(c=[0])}> t = Add(x, x) b = Shape(u) s = Slice(t, c, b, c) y = Add(s, z)",
        f"<{ints(c=[0])}> t = Add(x, x) b = Shape(u) s = Slice(t, c, b, c) y = Add(t, z)",
    ),
    "another arm": ("float[n,4] x, bool c", branch("Abs"), branch("Relu")),
    "a node that can fail, taken out of its arm": ("float[n] x, bool c", guarded("", SIXTH), guarded(SIXTH, "")),
    "a view to another input's shape": ("float[n,4] x, float[m,4] z", SAME, "s = Shape(z) y = Reshape(x, s)"),
    "a multiple of a size that wraps in 32 bits": (
        "float[n] x",
        scaled_back(10**8, "w = Identity(m)"),
        scaled_back(10**8, "h = Cast<to=6>(m)", "w = Cast<to=7>(h)"),
    ),
    "a square of a size that wraps in 32 bits": (
        "float[n] x",
        "<int64 k = {1000}> s = Size(x) n = Mul(s, k) y = Mul(n, n)",
        "<int64 k = {1000}> s = Size(x) n = Mul(s, k) h = Cast<to=6>(n) q = Mul(h, h) y = Cast<to=7>(q)",
    ),
    "a multiple of a size that wraps in 64 bits": (
        "float[n] x",
        "y = Size(x)",
        f"<int64 k = {{{2**31}}}> n = Size(x) a = Mul(n, k) b = Mul(a, k) c = Div(b, k) y = Div(c, k)",
    ),
    "tables that cancel": (
        PAIRS,
        SAME,
        f"<float[2] w = {{200, 100}}, {reals(k=1e6)}> a = Div(x, k) b = Add(a, w) c = Sub(b, w) y = Mul(c, k)",
    ),
    "a node that nothing reads, and that fails": (
        "float[n] x",
        "y = Neg(x)",
        f"<{ints(pairs=[-1, 2])}> d = Reshape(x, pairs) y = Neg(x)",
    ),
    "such a node in an arm": (
        X + ", bool c",
        branch("Abs"),
        f"<{ints(eights=[-1, 8])}> " + branch("Abs").replace("t = ", "d = Reshape(x, eights) t = "),
    ),
    "an empty cache's length that copies another": (
        "float[n,past] x, float[past,n] z",
        f"<{ints(rest=[-1])}> s = Shape<end=1>(z) t = Concat<axis=0>(s, rest) r = Reshape(x, t) y = Shape(r)",
        "y = Shape(z)",
    ),
    "a sum multiplied out by an infinity": (
        X,
        f"<{reals(one=1, k=-2)}> z = Sub(x, one) r = Reciprocal(z) a = Add(x, k) m = Mul(a, r) y = Tanh(m)",
        f"<{reals(one=1, k=-2)}> z = Sub(x, one) r = Reciprocal(z) a = Mul(x, r) b = Mul(r, k) m = Add(a, b)"
        " y = Tanh(m)",
    ),
    "the sign of a zero in a divisor": (
        X,
        f"<{reals(one=1)}> a = Sub(x, one) b = Neg(a) r = Reciprocal(b) y = Atan(r)",
        f"<{reals(one=1)}> b = Sub(one, x) r = Reciprocal(b) y = Atan(r)",
    ),
    "a rounding by a large addend": (X, f"<{reals(k=3 * 2**22)}> a = Add(x, k) y = Sub(a, k)", SAME),
    "a Ceil behind a maximum": (
        "float[n,1] x",
        f"<{ints(last=[-1])}> a = Neg(x) m = ReduceMax(a, last) y = Ceil(m)",
        f"<{ints(last=[-1])}, {reals(k=41, j=-41)}> t = Div(x, k) a = Mul(t, j) m = ReduceMax(a, last) y = Ceil(m)",
    ),
    "a mask multiplied out": (
        X,
        f"<{reals(one=1, k=1e6)}> s = Sign(x) z = Abs(s) a = Sub(z, one) m = Mul(a, k) y = Add(m, x)",
        f"<{reals(k=1e6)}> s = Sign(x) z = Abs(s) a = Mul(z, k) m = Add(x, a) y = Sub(m, k)",
    ),
    "a Floor after a quotient and a product": (
        X,
        "y = Floor(x)",
        f"<{reals(k=41)}> t = Div(x, k) m = Mul(t, k) y = Floor(m)",
    ),
    "one draw for two": (
        X,
        "a = RandomNormalLike(x) b = RandomNormalLike(x) d = Sub(a, b) e = Abs(d) y = Sign(e)",
        "a = RandomNormalLike(x) d = Sub(a, a) e = Abs(d) y = Sign(e)",
    ),
}

# These agree over the reals, but not once they are rounded.
UNPROVED = {
    "a table of guards that is rounded away": (
        PAIRS,
        "<float[2] a = {1, 2}, float[2] e = {1e-9, 2e-9}> t = Sub(x, a) g = Add(t, e) y = Reciprocal(g)",
        "<float[2] a = {1, 2}, float[2] e = {1e-9, 2e-9}> t = Add(x, e) g = Sub(t, a) y = Reciprocal(g)",
    ),
    "three variables regrouped": (
        X,
        f"<{reals(k=30)}> e = Min(x, k) a = Exp(e) b = Abs(a) d = Sub(a, b) y = Add(d, x)",
        f"<{reals(k=30)}> e = Min(x, k) a = Exp(e) b = Abs(a) d = Add(a, x) y = Sub(d, b)",
    ),
}


def made_up(kind, shape, rng, plain):
    if kind.kind != "f":
        return np.asarray(rng.integers(-100, 100, shape) if kind.kind == "i" else rng.random(shape) < 0.5, kind)
    pool = [0.905, 1, 100, -3, np.nan]
    return np.asarray(rng.standard_normal(shape) if plain else rng.choice(pool, shape), kind)


def feeds(graph):
    rng = np.random.default_rng(0)
    for plain, (n, m) in itertools.product([True, False], [(2, 3), (3, 3), (1, 5), (5, 1), (70, 2), (7, 7)]):
        sizes = {"n": n, "m": m, "h": m + 2, "w": n, "past": m - 1}
        yield {
            port.name: made_up(
                np.dtype(onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)),
                [sizes.get(dim.dim_param, dim.dim_value) for dim in port.type.tensor_type.shape.dim],
                rng,
                plain,
            )
            for port in graph.input
        }


def runtime_agrees(first, second, rtol):
    inputs = list(feeds(first.graph))
    runs = [pair for pair in zip(attempt(first, inputs), attempt(second, inputs), strict=True) if pair[0] is not None]
    assert runs, "onnxruntime does not run the first"
    return all(agree(wanted, got, rtol) for wanted, got in runs)


def check(models, wanted, answer):
    is_sound = wanted in ("identical", "same")
    assert runtime_agrees(*models, 0 if wanted == "identical" else 2e-5) == is_sound, "the case is mislabelled"
    assert answer["proved"] == is_sound, answer
    if wanted != "unproved":
        assert answer["verdict"] in ([wanted] if is_sound else ["different", "undecided"]), answer


def main():
    tables = {"identical": EXACT, "same": OVER_REALS, "wrong": WRONG, "unproved": UNPROVED}
    cases = [
        (name, [pairs.model(ports, body) for body in bodies], wanted)
        for wanted, table in tables.items()
        for name, (ports, *bodies) in table.items()
    ]
    for (name, models, wanted), answer in zip(cases, pairs.verdicts([case[1] for case in cases]), strict=True):
        tap.case(f"{wanted}: {name}", check, models, wanted, answer)


main()
tap.done()
