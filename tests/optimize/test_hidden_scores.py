"""A fused Attention gives NaN and zeros in onnxruntime just where the graph did, whatever its operands hold."""

import numpy as np
import onnx
import runtime
import tap

rng = np.random.default_rng(0)
FILTER = "e = Softmax(masked) bad = IsNaN(e) p = Where(bad, zero, e)"
BARE = "p = Softmax(masked)"
NORMALIZED = "n = LayerNormalization(x, gain) q = MatMul(n, wq) k = MatMul(n, wk) v = MatMul(n, wv)"
ADDED = "masked = Add(s, mask)"
OVERFLOWING = "real = Cast <to = 1> (counts) off = Sub(one, real) mask = Mul(off, lowest) masked = Add(s, mask)"
HIDDEN = "masked = Where(open, s, lowest)"
ODD_ROWS = np.array([[[-np.inf] * 4, [0, -np.inf, 0, 0], [0, np.inf, 0, 0], [0, 0, np.nan, 0]]], np.float32)
CAUSAL = np.tril(np.ones((1, 4, 4), bool))


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def with_last_row(filling):
    rows = normal(1, 4, 2)
    rows[0, -1] = filling
    return rows


def optimized(model):
    folder = tap.folder()
    onnx.save(model, folder / "in.onnx")
    tap.govsh("in.onnx", "-c", "optimize; save out.onnx", cwd=folder)
    return onnx.load(folder / "out.onnx")


def keeps_results(is_fused, body, feeds):
    kinds = {"f": "float", "b": "bool", "i": "int64"}
    inputs = ", ".join(f"{kinds[x.dtype.kind]}{list(x.shape)} {name}" for name, x in feeds.items())
    weights = ", ".join(f"float[2,2] w{name} = {{{str(normal(4).tolist())[1:-1]}}}" for name in "qkv")
    operands, masking, softmax = body
    model = onnx.parser.parse_model(f"""<ir_version: 11, opset_import: ["" : 23]> g ({inputs}) => (float[1,4,2] y)
        <{weights}, float[2] gain = {{1, 2}}, float zero = {{0}}, float one = {{1}}, float lowest = {{-3.4028235e38}}>
        {{ {operands} t = Transpose <perm = [0,2,1]> (k) s = MatMul(q, t) {masking} {softmax} y = MatMul(p, v) }}""")
    after = optimized(model)
    assert is_fused == any(node.op_type == "Attention" for node in after.graph.node)
    got, want = (runtime.session(side).run(None, feeds)[0] for side in (after, model))
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


GIVEN = {name: normal(1, 4, 2) for name in "qkv"}
COUNTS = np.array([[[-1] * 4, [0] * 4, [1, 1, 0, 0], [1, 3, 1, 1]]])
CASES = {
    "a mask that is given as infinite": (True, ("", ADDED, BARE), GIVEN | {"mask": ODD_ROWS}),
    "a mask that overflows": (True, ("", OVERFLOWING, BARE), GIVEN | {"counts": COUNTS}),
    "odd rows under a NaN filter": (True, (NORMALIZED, ADDED, FILTER), {"x": normal(1, 4, 2), "mask": ODD_ROWS}),
    "a NaN that reaches the values": (True, (NORMALIZED, HIDDEN, BARE), {"x": with_last_row(np.nan), "open": CAUSAL}),
    "a NaN key that is hidden": (False, ("", HIDDEN, BARE), GIVEN | {"k": with_last_row(np.nan), "open": CAUSAL}),
    "a huge key that is hidden": (False, ("", HIDDEN, BARE), GIVEN | {"k": with_last_row(3e38), "open": CAUSAL}),
    "a NaN query that is filtered": (False, ("", "masked = Identity(s)", FILTER), GIVEN | {"q": with_last_row(np.nan)}),
}
for name, case in CASES.items():
    tap.case(name, keeps_results, *case)


@tap.test
def a_float16_bias_that_counts_positions_keeps_its_fractions():
    model = onnx.parser.parse_model("""<ir_version: 11, opset_import: ["" : 23]>
        g (float16[1,n,2] q, float16[1,n,2] k, float16[1,n,2] v, float[1,1,n] on) => (float16[1,n,2] y)
        <int64 last = {-1}, float slope = {0.7}>
        { t = Transpose <perm = [0,2,1]> (k) s = MatMul(q, t) at = CumSum(on, last) wide = Mul(at, slope)
          bias = Cast <to = 10> (wide) masked = Add(s, bias) p = Softmax(masked) y = MatMul(p, v) }""")
    feeds = {name: normal(1, 900, 2).astype(np.float16) for name in "qkv"} | {"on": np.ones((1, 1, 900), np.float32)}
    got, want = (runtime.session(side).run(None, feeds)[0] for side in (optimized(model), model))
    np.testing.assert_allclose(got, want, atol=5e-3)


tap.done()
