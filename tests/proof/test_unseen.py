"""Changes that are nothing over the reals, or in govsh's own kernels, and that onnxruntime shows."""

import json

import numpy as np
import onnx
import tap
from runtime import agree, attempt
from wrong_pairs import either, model, run, two

V, X, STEPS = "float[n] x", "float[n,4] x", "int64[n] x"
RNG = np.random.default_rng(0)
GREY = np.full((2, 4), 114)
SATURATING = np.linspace(7, 10, 4000)
ANGLE = "p = Cast<to=1>(x) a = Mul(p, #f%) b = Mul(a, #f0.7) y = Sin(b)"
MASKED = "float[1,n] x, int64[1,n] mask"
AS_NUMBERS = "f = Cast<to=1>(mask) o = Sub(#f1, f) m = Mul(o, #f-10000) s = Add(x, m) y = Softmax(s)"
AS_FLAGS = "k = Cast<to=9>(mask) m = Where(k, #f0, #f-10000) s = Add(x, m) y = Softmax(s)"
SCALED = "a = Sub(x, #f[512345,5412345]) y = Div(a, #f[15,15])"
COORDINATES = [[512351.3, 5412352.5], [512340, 5412337]]
GUARDED = "t = Tanh(x) q = Mul(t, t) d = Sub(#f1, q) r = %(d) y = Sqrt(r)"
CROP = "c = Shape(x) d = Sub(c, #i[224]) e = Max(d, #i[0]) % t = Add(s, #i[224]) y = Slice(x, s, t)"


def centred(rest):
    folded = "k = Mul(x, #f0.017124753) b = Add(k, #f-1.952222)"
    return either(X, f"% {rest}", "a = Sub(x, #f114) b = Div(a, #f58.395)", folded, x=GREY)


def emptied(ports, name):
    by_count = f"s = Shape<end=1>({name}) t = Concat<axis=0>(s, #i[-1]) y = Reshape({name}, t)"
    return two(ports, f"y = Flatten({name})", by_count, **{name: np.zeros((0, 2, 2))})


DIFFERENT = {
    "coordinates scaled before a table of means is taken off": two(
        "float[n,2] x", SCALED, "k = Div(x, #f[15,15]) y = Sub(k, #f[34156.332,360823])", x=COORDINATES
    ),
    "a flat patch ahead of a norm": centred("r = ReduceL2(b, #i[1]) d = Max(r, #f1e-12) y = Div(b, d)"),
    "a flat patch ahead of a product and a norm": centred(
        "w = Reshape(#f[0.3,0.2,-0.7,0.1,0.9,0.4,0.6,-0.1], #i[4,2]) m = MatMul(b, w) y = LpNormalization(m)"
    ),
    "a step behind a product that only adds": either(
        X, "a = % m = MatMul(a, #f[1,0,0,0]) y = Floor(m)", "Div(x, #f41)", "Mul(x, #f0.024390243)", x=[[41] * 4]
    ),
    "a flat patch ahead of a layer normalization": centred(
        "m = Mul(b, #f[1,2,3,5]) y = LayerNormalization<epsilon=1e-12>(m, #f[1,1,1,1])"
    ),
    "a letterbox that scales in another order": either(
        V,
        "c = Shape(x) f = Cast<to=1>(c) m = ReduceMax(f) % k = Cast<to=7>(g) y = Resize(x, , , k)",
        "r = Div(#f256, m) g = Mul(f, r)",
        "r = Mul(f, #f256) g = Div(r, m)",
        x=np.zeros(41),
    ),
    "a share of a length that is fed": either(
        V + ", int64[1] length",
        "% u = Slice(x, #i[0], k) y = ReduceMean(u)",
        "m = Mul(length, #i[7]) k = Div(m, #i[10])",
        "f = Cast<to=11>(length) m = Mul(f, #d0.7) k = Cast<to=7>(m)",
        x=np.arange(90),
        length=[90],
    ),
    "a count that is kept from 0 as a float": either(
        V, "c = Shape(x) f = Cast<to=1>(c) m = % s = ReduceSum(x) y = Div(s, m)", "Clip(f, #f1)", "Identity(f)", x=[]
    ),
    "no faces": emptied("float[num_faces,2,2] x", "x"),
    "no boxes, under another name for their count": emptied("float[N,2,2] boxes", "boxes"),
    "a count that is kept from 0": either(
        V, "c = Shape(x) k = % f = Cast<to=1>(k) s = ReduceSum(x) y = Div(s, f)", "Max(c, #i[1])", "Identity(c)", x=[]
    ),
    "the start of a centre crop": either(
        V,
        CROP,
        "f = Cast<to=1>(e) h = Div(f, #f2) r = Round(h) s = Cast<to=7>(r)",
        "s = Div(e, #i[2])",
        x=np.arange(227),
    ),
    "a length after resampling, in float": either(
        V,
        "c = Shape(x) % y = Slice(x, #i[0], k)",
        "m = Mul(c, #i[160]) k = Div(m, #i[441])",
        "f = Cast<to=1>(c) m = Mul(f, #f0.36281179) k = Cast<to=7>(m)",
        x=np.zeros(441 * 3000 + 113),
    ),
    "the mean of the last 200": either(
        V,
        "c = Shape(x) s = % u = Slice(x, s, c) y = ReduceMean(u)",
        "Identity(#i[-200])",
        "Sub(c, #i[200])",
        x=np.arange(150),
    ),
}

NOT_THE_SAME = {
    "a mask that holds 2": two(MASKED, AS_NUMBERS, AS_FLAGS, x=[[0, 1, 2]], mask=[[2, 1, 1]]),
    "the last digit of pi, far out": either(STEPS, ANGLE, "3.1415927", "3.141592", x=[48000]),
    "the last digit of a decay": either(STEPS, "p = Cast<to=1>(x) y = Pow(#f%, p)", "0.9998", "0.9998003", x=[10000]),
    "coordinates in a normalization": two(
        "float[n,2] x",
        SCALED,
        "y = BatchNormalization<epsilon=0.0>(x, #f[1,1], #f[0,0], #f[512345,5412345], #f[225,225])",
        x=COORDINATES,
    ),
    "hours no longer wrapped ahead of a sine": either(
        V, "m = % a = Mul(m, #f0.2617994) y = Sin(a)", "Mod<fmod=1>(x, #f24)", "Identity(x)", x=470000 + np.arange(200)
    ),
    "a squared distance multiplied out": two(
        V,
        "a = Sub(x, #f48.125) y = Mul(a, a)",
        "q = Mul(x, x) m = Mul(x, #f96.25) a = Sub(q, m) y = Add(a, #f2316.015625)",
        x=48.125 + np.linspace(-0.03, 0.03, 50),
    ),
    "a float sum of pixels in 32 bits": two(
        "uint8[n] x",
        "a = Cast<to=1>(x) y = ReduceSumSquare(a)",
        "a = Cast<to=6>(x) s = ReduceSumSquare(a) y = Cast<to=1>(s)",
        x=np.full(224 * 224, 250),
    ),
    "a guard after Tanh, as a Where": either(
        V, "t = Tanh(x) g = Greater(t, #f1) r = % y = Acos(r)", "Where(g, #f1, t)", "Identity(t)", x=SATURATING
    ),
    "a guard after Tanh": either(V, GUARDED, "Relu", "Identity", x=SATURATING),
    "an order left open": either(V, "v, y = TopK<sorted=%>(x, #i[8])", "1", "0", x=RNG.standard_normal(64)),
    "squared pixels summed in 32 bits": either(
        "uint8[n] x",
        "a = Cast<to=%>(x) q = Mul(a, a) s = ReduceSum(q) y = Cast<to=7>(s)",
        "7",
        "6",
        x=np.full(224 * 224, 250),
    ),
    "a milder mask under a growing bias": either(
        "float[n] x, bool[n] k",
        "c = Shape(x) e = Squeeze(c) r = Range(#i0, e, #i1) p = Cast<to=1>(r) s = Add(x, p) m = Where(k, #f0, #f%)"
        " t = Add(s, m) y = Softmax(t)",
        "-1e9",
        "-1e4",
        x=np.zeros(30000),
        k=np.arange(30000) < 5000,
    ),
}


def verdict_of(ports, first, second, commands):
    folder = tap.folder()
    onnx.save(model(ports, first), folder / "a.onnx")
    onnx.save(model(ports, second), folder / "b.onnx")
    said = tap.govsh("--json", "-c", commands, cwd=folder, status=None)
    return json.loads(said.stdout.splitlines()[-1])["verdict"]


def is_lifted(name, stated):
    commands = f"open a.onnx; input {stated}; verify b.onnx"
    assert verdict_of(*NOT_THE_SAME[name][:3], commands) in ("same", "identical")


def is_accepted(name):
    assert verdict_of(*NOT_THE_SAME[name][:3], "verify a.onnx b.onnx rtol=0.01") in ("identical", "same", "approximate")


def is_seen_either_way(case):
    for commands in ("open a.onnx; verify b.onnx", "open b.onnx; verify a.onnx"):
        assert verdict_of(*case[:3], commands) in ("different", "undecided"), commands


def is_kept_by_optimize(ports, body, x):
    original, folder = model(ports, body), tap.folder()
    onnx.save(original, folder / "in.onnx")
    tap.govsh("in.onnx", "-c", "optimize; save out.onnx", cwd=folder)
    (wanted,), (got,) = (attempt(each, [{"x": x}]) for each in (original, onnx.load(folder / "out.onnx")))
    assert wanted is not None
    assert agree(wanted, got, 1e-5)


FAR_ANGLE = (
    "p = Cast<to=1>(x) q = Unsqueeze(p, #i[1]) w = Reshape(#f[0.3,0.011], #i[1,2]) m = MatMul(q, w)"
    " a = Mul(m, #f3.1415927) b = Div(a, #f0.7) y = Sin(b)"
)
COUNTING = "a = Div(x, #f41) w = Reshape(#f[1,1], #i[1,1,2]) m = Conv(a, w) y = Floor(m)"
tap.case("optimize keeps a far angle", is_kept_by_optimize, STEPS, FAR_ANGLE, np.arange(130000, 131000))
tap.case(
    "optimize keeps a sum ahead of a step", is_kept_by_optimize, "float[1,1,n] x", COUNTING, np.float32([[[41] * 6]])
)
run(DIFFERENT, ["different"])
run(NOT_THE_SAME, ["different", "undecided"])
tap.case("a mask that is said to hold 0 and 1", is_lifted, "a mask that holds 2", "mask range=0,1")
tap.case("positions that are said to be near", is_lifted, "the last digit of pi, far out", "x range=0,50")
tap.case("pixels that are said to be dark", is_lifted, "squared pixels summed in 32 bits", "x range=0,3")
for name in ("a guard after Tanh", "an order left open", "coordinates in a normalization", "the last digit of a decay"):
    tap.case(f"accepted with a tolerance: {name}", is_accepted, name)
for name in ("coordinates scaled before a table of means is taken off", "a guard after Tanh", "an order left open"):
    tap.case(f"whichever is open: {name}", is_seen_either_way, (DIFFERENT | NOT_THE_SAME)[name])
for name in ("no faces", "no boxes, under another name for their count"):
    tap.case(f"whichever is open: {name}", is_seen_either_way, DIFFERENT[name])
tap.done()
