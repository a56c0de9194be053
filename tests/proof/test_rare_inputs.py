"""Pairs that differ only on inputs that ordinary trials miss. Each has such an input, on which onnxruntime tells them
apart, and govsh must do so without it."""

import numpy as np
import tap
from wrong_pairs import either, run, two

V, X, TWO = "float[n] x", "float[n,4] x", "float[n] x, float[n] z"
IDS, TEXT = "int64[n] x", "string[n] x"
LOWEST = np.finfo(np.float32).min
RNG = np.random.default_rng(0)
NEAR = RNG.standard_normal((20, 64))
WEEK = "#f[1,2,3,4,5,6,7]"
VARIANCE = "m = ReduceMean(x, #i[1]) {} y = Sqrt(v)"
BOXES = np.arange(2000)[:, None] * [10, 0, 10, 0] + [0, 0, 5, 5]
POSITIONS = "s = Shape(x) c = Squeeze(s) r = Range(#i0, c, #i1) p = Cast<to=1>(r)"
# Made-up inputs give a cosine near 0, and only one that is like the weights gives 1.
SIGNS = np.random.default_rng(1).choice([-1, 1], (1, 256))
COSINE = f"u = LpNormalization(x) w = Unsqueeze(#f{(SIGNS[0] / 16).tolist()}, #i[1]) c = MatMul(u, w)"
WIDE = "float[n,256] x"


def rounded_before(rest, ports=V, x=(41,)):
    return either(ports, f"d = % {rest}", "Div(x, #f41)", "Mul(x, #f0.024390243)", x=x)


def subgraph(op, inputs, body):
    return f"y = {op}({inputs}) <{body}>"


DIFFERENT = {
    "a minute added to a timestamp": two(
        TWO, "d = Sub(x, z) y = Add(d, #f60)", "d = Add(x, #f60) y = Sub(d, z)", x=[1.7e9], z=[1.7e9]
    ),
    "the same, with the difference as a sum": two(
        TWO, "m = Neg(z) d = Add(x, m) y = Add(d, #f9)", "m = Neg(z) d = Add(x, #f9) y = Add(d, m)", x=[2e9], z=[2e9]
    ),
    "timestamps scaled before their difference": two(
        TWO,
        "d = Sub(x, z) y = Div(d, #f3600)",
        "a = Div(x, #f3600) b = Div(z, #f3600) y = Sub(a, b)",
        x=[1.7e9 + 128],
        z=[1.7e9],
    ),
    "an epoch taken off after scaling": two(
        V,
        "d = Sub(x, #f1700000000) y = Div(d, #f3600)",
        "d = Mul(x, #f0.00027777778) y = Sub(d, #f472222.22)",
        x=[1.7e9 + 128],
    ),
    "ties of a saturated Sigmoid": either(V, "s = %(x) y = ArgMax(s)", "Sigmoid", "Identity", x=[20, 30]),
    "ties of a saturated Tanh": either(V, "s = %(x) m = ReduceMax(s) y = Equal(s, m)", "Tanh", "Identity", x=[20, 30]),
    "ties of a Sigmoid in percent": either(
        V, "s = %(x) p = Mul(s, #f100) y = ArgMax(p)", "Sigmoid", "Identity", x=[20, 30]
    ),
    "ties of a Softmax that underflows": either(
        V, "s = %(x) v, y = TopK(s, #i[2])", "Softmax", "Identity", x=[0, 10, 300]
    ),
    "ties in the indices of a pool": either(
        "float[1,1,2] x", "s = %(x) v, y = MaxPool<kernel_shape=[2]>(s)", "Sigmoid", "Identity", x=[[[20, 30]]]
    ),
    "a latitude scaled before it is centred": two(
        V,
        "d = Sub(x, #f48.8566) y = Div(d, #f0.0003)",
        "d = Mul(x, #f3333.3333) y = Sub(d, #f162855.33)",
        x=48.8566 + np.arange(9) * 4e-6,
    ),
    "a signal cut before its maximum": either(
        V, "c = % y = ReduceMax(c)", "Identity(x)", "Slice(x, #i[0], #i[512])", x=np.arange(600)
    ),
    "a scale that steps up at a far position": either(
        V,
        POSITIONS + " d = Div(p, #f8192) f = Floor(d) k = Add(f, #f1) y = %",
        "Mul(x, k)",
        "Identity(x)",
        x=[1] * 9000,
    ),
    "a penalty from a far position on": either(
        V, POSITIONS + " d = Sub(p, #f5000) k = Relu(d) y = %", "Sub(x, k)", "Identity(x)", x=[1] * 9000
    ),
    "a mask that numbers packed sequences": either(
        "float[1,n,n] s, int64[1,n] mask",
        "on = % row = Unsqueeze(on, #i[2]) e = Equal(row, on) t = Where(e, s, #f-1e9) y = Softmax(t)",
        "Identity(mask)",
        "Sign(mask)",
        s=np.zeros((1, 2, 2)),
        mask=[[1, 2]],
    ),
    "an all that skips the last flag": either(
        "bool[32] x",
        "k = Cast<to=6>(x) h = % y = ReduceMin(h)",
        "Identity(k)",
        "Slice(k, #i[0], #i[-1])",
        x=[1] * 31 + [0],
    ),
    "a mask that is dilated less": either(
        "bool[1,1,32,32] x",
        "k = Cast<to=1>(x) y = MaxPool<%>(k)",
        "kernel_shape=[15,15], pads=[7,7,7,7]",
        "kernel_shape=[11,11], pads=[5,5,5,5]",
        x=np.arange(1024).reshape(1, 1, 32, 32) == 0,
    ),
    "a first hit that comes late": either(
        IDS, "h = % y = ArgMax(h)", "Identity(x)", "Slice(x, #i[0], #i[512])", x=np.arange(600) == 599
    ),
    "a counter that no longer wraps": either(
        "int64 x",
        "y = Loop(x, , #i0) <body = b (int64 i, bool c, int64 s) => (bool d, int64 t) {"
        " d = Identity(c) k = % t = Add(s, k) }>",
        "Mod(i, #i4096)",
        "Identity(i)",
        x=5000,
    ),
    "no boxes": two(
        "float[num_boxes,2,2] x",
        "y = Flatten(x)",
        "n = Shape<end=1>(x) s = Concat<axis=0>(n, #i[-1]) y = Reshape(x, s)",
        x=np.zeros((0, 2, 2)),
    ),
    "items of a sequence that share a size's name": either(
        "seq(float[n]) x",
        "a = SequenceAt(x, %) y = Shape(a)",
        "#i-1",
        "#i0",
        x=[np.zeros(4, np.float32), np.zeros(2, np.float32)],
    ),
    "a step before an inexact node": rounded_before("f = Floor(d) y = Sin(f)"),
    "a step after the second part of a Split": rounded_before(
        "p, q = Split<num_outputs=2>(d) y = Floor(q)", "float[2] x", (41, 41)
    ),
    "a step after a running sum": rounded_before("s = CumSum(d, #i0) y = Floor(s)"),
    "a step inside a Scan": rounded_before(
        subgraph("Scan", "d", "num_scan_inputs=1, body = b (float r) => (float o) { o = Floor(r) }")
    ),
    "a rounding taken out before a step": two(
        V, "d = Div(x, #f41) m = Mul(d, #f41) y = Floor(m)", "y = Floor(x)", x=[1]
    ),
    "a scale of Resize that is rounded otherwise": either(
        "float[n] x, float[1] s",
        "% y = Resize(x, , q)",
        "q = Abs(s)",
        "a = Abs(s) d = Div(a, #f41) q = Mul(d, #f41)",
        x=[1, 2, 3],
        s=[1],
    ),
    "a root of minus infinity": two(V, "y = Pow(x, #f0.5)", "y = Sqrt(x)", x=[-np.inf]),
    "a Clip of an infinity": two(V, "e = Exp(x) y = Clip(e, #f0)", "y = Exp(x)", x=[100]),
    "terms that cancel, regrouped": either(
        V,
        "e = Min(x, #f30) a = Exp(e) b = Abs(a) %",
        "d = Sub(a, b) y = Add(d, x)",
        "d = Add(a, x) y = Sub(d, b)",
        x=[30],
    ),
    "an epsilon moved across a difference": either(
        TWO, "% y = Log(r)", "a = Sub(x, z) r = Add(a, #f1e-8)", "b = Add(x, #f1e-8) r = Sub(b, z)", x=[1], z=[1]
    ),
    "a shift folded before a root": either(
        V, "% y = Sqrt(s)", "a = Sub(x, #f3) s = Div(a, #f7)", "b = Div(x, #f7) s = Sub(b, #f0.42857146)", x=[3]
    ),
    "a shift folded before a norm": either(
        X,
        "% y = LpNormalization(s)",
        "a = Sub(x, #f3) s = Div(a, #f7)",
        "b = Div(x, #f7) s = Sub(b, #f0.42857146)",
        x=[[3] * 4],
    ),
    "a division taken out of an empty sum": either(
        V,
        "c = Greater(x, #f0.5) k = Compress(x, c) n = Size(k) f = Cast<to=1>(n) %",
        "d = Div(k, f) y = ReduceSum(d)",
        "e = ReduceSum(k) y = Div(e, f)",
        x=[0.1],
    ),
    "a mean of nothing as a quotient": either(
        V,
        "c = Greater(x, #f0.5) k = Compress(x, c) %",
        "y = ReduceMean(k)",
        "n = Size(k) f = Cast<to=1>(n) e = ReduceSum(k) y = Div(e, f)",
        x=[0.1],
    ),
    "a mask that overflows": either(
        X + ", float[n,4] bias",
        "% y = Softmax(s)",
        "a = Mul(x, #f0.125) s = Add(a, bias)",
        "b = Mul(bias, #f8) c = Add(x, b) s = Mul(c, #f0.125)",
        x=[[1, 2, 3, 4]],
        bias=[[LOWEST] * 4],
    ),
    "a float16 product scaled afterwards": two(
        "float16[n,64] x, float16[64,m] z",
        "y = Gemm<alpha=0.125>(x, z)",
        "g = MatMul(x, z) u = Unsqueeze(g, #i[0]) t = Squeeze(u, #i[0]) y = Mul(t, #h0.125)",
        x=np.full((1, 64), 40),
        z=np.full((64, 1), 40),
    ),
    "a variance in one pass": either(
        "float[n,64] x",
        VARIANCE.format("%"),
        "d = Sub(x, m) q = Mul(d, d) v = ReduceMean(q, #i[1])",
        "q = Mul(x, x) e = ReduceMean(q, #i[1]) p = Mul(m, m) v = Sub(e, p)",
        x=900 + NEAR / 10,
    ),
    "a distance multiplied out": two(
        "float[n,64] x, float[n,64] z",
        "d = Sub(x, z) y = ReduceL2(d, #i[1])",
        "a = ReduceSumSquare(x, #i[1]) b = ReduceSumSquare(z, #i[1]) p = Mul(x, z) c = ReduceSum(p, #i[1])"
        " t = Add(c, c) e = Add(a, b) f = Sub(e, t) y = Sqrt(f)",
        x=NEAR,
        z=NEAR * 1.0001,
    ),
    "a mask of 255": either(
        "uint8[n] mask", "% y = Cast<to=1>(b)", "b = Cast<to=9>(mask)", "b = Identity(mask)", mask=[255]
    ),
    "counts that reach a Softmax": either(
        "int64[n,4] x", "f = Cast<to=1>(x) g = %(f) y = Softmax(g)", "Sqrt", "Identity", x=[[0, 1, 4, 9]]
    ),
    "a length in frames": either(
        "int64[n] lengths", "a = Sub(lengths, #i400) b = Div(a, #i%) y = Max(b, #i0)", "160", "320", lengths=[16000]
    ),
    "the day of a timestamp": either(
        IDS, f"d = Div(x, #i%) a = Mod(d, #i7) y = Gather({WEEK}, a)", "86400", "84600", x=[1700040000]
    ),
    "a hash through a float": either(
        IDS,
        f"% a = Mod(k, #i7) y = Gather({WEEK}, a)",
        "k = Identity(x)",
        "f = Cast<to=1>(x) k = Cast<to=7>(f)",
        x=[123456789],
    ),
    "a size in seconds": either(
        V, "s = Size(x) a = Div(s, #i%) f = Cast<to=1>(a) y = Add(x, f)", "16000", "22050", x=np.zeros(16000)
    ),
    "antialiasing at a large target": either(
        "float[1,1,n,4] x",
        'y = Resize<mode="linear", antialias=%>(x, , , #i[1,1,5000,4])',
        "1",
        "0",
        x=RNG.standard_normal((1, 1, 9000, 4)),
    ),
    "a count through float16, after a harmless change of type": two(
        "bool[n] x",
        "a = Cast<to=7>(x) y = ReduceSum(a)",
        "a = Cast<to=6>(x) b = ReduceSum(a) c = Cast<to=10>(b) y = Cast<to=7>(c)",
        x=np.ones(2049),
    ),
    "a level that is rounded past the edge of a domain": either(
        "uint8[n] x",
        "f = Cast<to=1>(x) % y = Pow(s, #f2.2)",
        "a = Sub(f, #f16) b = Mul(a, #f0.004566210) s = Sub(#f1, b)",
        "c = Mul(f, #f-0.004566210) s = Add(c, #f1.0730592)",
        x=[235],
    ),
    "a bound that is filled in": either(
        V,
        "n = Shape(x) k = ConstantOfShape<value=int64[1] {900}>(n) s = Size(x) r = Range(#i0, s, #i1) y = %",
        "Min(r, k)",
        "Identity(r)",
        x=np.zeros(1000),
    ),
    "the arm for far positions": either(
        V,
        "s = Size(x) r = Range(#i0, s, #i1) c = Less(r, #i5000) a = Mul(x, #f%) y = Where(c, x, a)",
        "2",
        "3",
        x=np.ones(6000),
    ),
    "a shorter table, cut from its end": either(
        V,
        "s = Shape(x) n = Neg(s) t = Slice(#f[%], n, #i[2000000000]) y = Add(x, t)",
        ",".join(["1"] * 6000),
        ",".join(["1"] * 5000),
        x=np.ones(5500),
    ),
    "a fault in rows that a mask hides throughout": either(
        X, "m = Add(x, #f[-1e10,-1e10,-1e10,-1e10]) s = Softmax(m) y = Mul(s, #f%)", "1", "1.01", x=[[1, 2, 3, 4]]
    ),
    "a long kernel": either(
        "float[1,1,n] x",
        "y = MaxPool<%>(x)",
        "kernel_shape=[4000], pads=[2000,1999]",
        "kernel_shape=[8000], pads=[4000,3999]",
        x=np.arange(5000)[None, None],
    ),
    "a window of a cache that is dropped": either(
        "float[past] x",
        "n = Size(x) r = Range(#i0, n, #i1) a = Sub(n, #i4096) k = GreaterOrEqual(r, a) t = % y = Softmax(t)",
        "Where(k, x, #f-1e30)",
        "Identity(x)",
        x=np.zeros(8000),
    ),
    "a window in float16 that is dropped": either(
        "float16[n] x",
        "n = Size(x) r = Range(#i0, n, #i1) k = Less(r, #i2000) t = % y = ReduceMean(t)",
        "Where(k, x, #h0)",
        "Identity(x)",
        x=np.ones(4000),
    ),
    "an overflow behind a scale": either(
        V, "a = Div(x, #f20) %", "y = Sigmoid(a)", "e = Exp(a) d = Add(e, #f1) y = Div(e, d)", x=[2000]
    ),
    "the label that a loss ignores": either(
        "float[n,4] x, int64[n] t",
        "y = SoftmaxCrossEntropyLoss<ignore_index=%>(x, t)",
        "255",
        "-100",
        x=NEAR[:2, :4],
        t=[1, 255],
    ),
    "a sixth item": either(
        "seq(float[1]) x",
        "c = ConcatFromSequence<axis=0>(x) y = %",
        "Identity(c)",
        "Slice(c, #i[0], #i[5])",
        x=[np.ones(1, np.float32)] * 6,
    ),
    "a capital": either(
        TEXT,
        'a = % y = ai.onnx.ml.LabelEncoder<keys_strings=["red"], values_int64s=[1]>(a)',
        'StringNormalizer<case_change_action="LOWER", locale="C">(x)',
        "Identity(x)",
        x=["Red"],
    ),
    "a long number as text": two(TEXT, "y = Cast<to=7>(x)", "f = Cast<to=1>(x) y = Cast<to=7>(f)", x=["123456789"]),
}

# No trial need find the input, but none may take that for agreement.
NOT_THE_SAME = {
    "a kink past any random cosine": either(WIDE, COSINE + " k = Sub(#f0.6, c) y = %(k)", "Relu", "Identity", x=SIGNS),
    "a slope past any random cosine": either(WIDE, COSINE + " k = Sub(#f0.6, c) y = %(k)", "Elu", "LeakyRelu", x=SIGNS),
    "the last token of a stop sequence": either(
        "int64[4] x",
        "q = Equal(x, #i[5,198,628,%]) k = Cast<to=7>(q) m = ReduceMin(k) y = Add(x, m)",
        "7001",
        "7002",
        x=[5, 198, 628, 7001],
    ),
    "a Relu that a fusion loses": two(
        WIDE,
        COSINE + " k = Add(c, #f0.6) y = Relu(k)",
        COSINE.replace("c = MatMul(u, w)", "y = Gemm(u, w, #f0.6)"),
        x=-SIGNS,
    ),
    "a Relu moved past a mean": either(
        WIDE,
        COSINE + " k = Add(c, #f0.6) %",
        "r = Relu(k) y = ReduceMean(r)",
        "m = ReduceMean(k) y = Relu(m)",
        x=np.concatenate([SIGNS, -SIGNS]),
    ),
    "the clip of a recurrence": either(
        WIDE,
        COSINE + " s = Unsqueeze(c, #i[0]) a = Reshape(#f[4], #i[1,1,1]) y = RNN<hidden_size=1%>(s, a, a)",
        ", clip=2.0",
        "",
        x=SIGNS,
    ),
    "an epsilon beside a distance to a prototype": either(
        WIDE,
        f"d = Sub(x, #f{SIGNS[0].tolist()}) s = ReduceSumSquare(d, #i[1]) k = Add(s, #f%) y = Log(k)",
        "1e-4",
        "1e-6",
        x=SIGNS,
    ),
    "a decay split in two": either(
        V,
        POSITIONS + " t = Mul(p, #f0.01) l = ReduceMax(t) % y = Mul(x, k)",
        "d = Sub(t, l) k = Exp(d)",
        "a = Exp(t) b = Exp(l) k = Div(a, b)",
        x=[1] * 12000,
    ),
    "an overflow on a close match": either(
        WIDE,
        COSINE + " k = Mul(c, #f100) %",
        "y = Softmax(k)",
        "e = Exp(k) t = ReduceSum(e, #i[1]) y = Div(e, t)",
        x=SIGNS,
    ),
    "a phase that is no longer kept in double": either(
        V,
        "% y = Sin(p)",
        "w = Cast<to=11>(x) t = CumSum(w, #i0) s = Cast<to=11>(#f6.2831855) m = Mod<fmod=1>(t, s) p = Cast<to=1>(m)",
        "p = CumSum(x, #i0)",
        x=np.full(240000, 0.0576),
    ),
    "a mean of bytes that divides last": either(
        "uint8[n,3] x",
        "f = Cast<to=1>(x) % y = Cast<to=2>(s)",
        "d = Div(f, #f3) s = ReduceSum(d, #i[1])",
        "t = ReduceSum(f, #i[1]) s = Div(t, #f3)",
        x=np.random.default_rng(0).integers(0, 256, (3000, 3)),
    ),
    "a step after a pool": rounded_before(
        "s = AveragePool<kernel_shape=[2]>(d) y = Cast<to=2>(s)", "float[1,1,2] x", [[[41, 41]]]
    ),
    "a tie of a quantizer": rounded_before("y = QuantizeLinear(d, #f2)", x=np.arange(20) * 41),
    "the most boxes that are kept": either(
        "float[1,n,4] b, float[1,1,n] s",
        "y = NonMaxSuppression(b, s, #i[%], #f[0.5], #f[0.25])",
        "3000",
        "1000",
        b=BOXES[None],
        s=np.full((1, 1, 2000), 0.9),
    ),
    "an offset that keeps classes apart": either(
        "float[1,n,4] b, float[1,1,n] s, int64[1,n,1] c",
        "f = Cast<to=1>(c) o = Mul(f, #f%) m = Add(b, o) y = NonMaxSuppression(m, s, #i[9], #f[0.5], #f[0.25])",
        "7680",
        "640",
        b=[[[640, 640, 740, 740], [0, 0, 100, 100]]],
        s=[[[0.9, 0.8]]],
        c=[[[0], [1]]],
    ),
    "a rule for two tokens in a row": either(
        IDS,
        "a = Slice(x, #i[0], #i[-1]) b = Slice(x, #i[1], #i[2000000000]) p = Equal(a, #i198) q = Equal(b, #i628)"
        " k = And(p, q) y = %",
        "Where(k, #i0, b)",
        "Identity(b)",
        x=[5, 198, 628],
    ),
    "a class in 16 bits": either(V, "a = ArgMax(x) b = Cast<to=%>(a) y = Cast<to=7>(b)", "7", "5", x=np.arange(50257)),
    "two patterns joined": two(
        TEXT,
        'a = RegexFullMatch<pattern="[0-9]{5}|a">(x) b = RegexFullMatch<pattern="[A-Z]{2}">(x) y = Or(a, b)',
        'y = RegexFullMatch<pattern="[0-9]{4}|a|[A-Z]{2}">(x)',
        x=["12345"],
    ),
}


run(DIFFERENT, ["different"])
run(NOT_THE_SAME, ["different", "undecided"])
tap.done()
