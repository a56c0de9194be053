"""Small models whose meaning a careless `opset`, `join`, `outline` or `convert` would change.

onnxruntime says what is right; for the opsets before 7, which it does not run, NumPy does by their spec.
"""

import json

import numpy as np
import onnx
import tap
from respelling import changed, normal, require_close, run, saved, stays_the_same


def resize(operands, attributes, constants, shape="[1,2,H,W]"):
    return f"g (float{shape} x) => (float[?,?,?,?] y) <{constants}> {{ y = Resize <{attributes}> (x, {operands}) }}"


def floats(*elements):
    return np.array(elements, np.float32)


IMAGE, FIXED = {"x": normal(1, 2, 6, 7)}, "[1,2,6,7]"
OLD_NEAREST = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
SAME = {
    "Resize with axes and scales": (resize('"", s', "axes = [-1, 2]", "float[2] s = {2, 0.5}"), 18, "opset 11", IMAGE),
    "Resize with axes and sizes": (
        resize('"", "", s', 'axes = [3], mode = "linear"', "int64[1] s = {9}"), 19, "opset 13", IMAGE),
    "Resize with sizes": (resize('"", "", s', OLD_NEAREST, "int64[4] s = {1,2,12,21}", FIXED), 13, "opset 7", IMAGE),
    "cubic Resize with sizes": (
        resize('"", "", s', 'mode = "cubic"', "int64[4] s = {1,2,4,9}", FIXED), 13, "opset 9", IMAGE),
    "Resize with antialias": (
        resize('"", s', 'mode = "linear", antialias = 1', "float[4] s = {1,1,0.5,0.4}", FIXED), 18, "opset 13", IMAGE),
    "Resize with computed scales": (
        "g (float[1,2,6,7] x, float[4] s) => (float[?,?,?,?] y) { y = Resize (x, s) }", 10, "opset 13",
        *({**IMAGE, "s": floats(1, 1, *pair)} for pair in ((0.6, 0.6), (1.7, 2), (0.7, 1.5)))),
    "Split of a symbolic length": (
        "g (float[n] x) => (float[?] a, float[?] b, float[?] c) { a, b, c = Split <num_outputs = 3> (x) }", 18,
        "opset 11", {"x": normal(7)}, {"x": normal(9)}),
    "allowzero with a computed target": (
        "g (float[n,4] x, int64[3] s) => (float[?,?,?] y) { y = Reshape <allowzero = 1> (x, s) }", 14, "opset 13",
        *({"x": normal(n, 4), "s": np.array(s)} for n, s in ((0, [2, 0, 2]), (0, [5, 3, 0]), (3, [2, -1, 2])))),
    "Range below opset 11": (
        "g (int32 a, int32 b) => (int32[?] y) <int32 d = {3}> { y = Range (a, b, d) }", 13, "opset 9",
        *({"a": np.array(a, np.int32), "b": np.array(b, np.int32)} for a, b in ((-2, 8), (1, 7), (5, 1)))),
    "operands that follow from constants": (
        "g (float[1,2,6,7] x) => (float[1,2,6,7] y) <int64 a = {1}, int64 b = {3}, int64 d = {1}>"
        "{ axes = Range (a, b, d)  m = ReduceMax (x, axes)  y = Sub (x, m) }", 18, "opset 11", IMAGE),
    "a forest at opset 9": (
        "g (float[n,2] x) => (float[n,1] y) { y = ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1,"
        'nodes_treeids = [0,0,0], nodes_nodeids = [0,1,2], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],'
        "nodes_featureids = [1,0,0], nodes_values = [0.5,0.0,0.0], nodes_truenodeids = [1,0,0],"
        "nodes_falsenodeids = [2,0,0], target_treeids = [0,0], target_nodeids = [1,2], target_ids = [0,0],"
        "target_weights = [3.0,4.0]> (x) }", '"" : 9, "ai.onnx.ml" : 1', "lower ai.onnx.ml",
        {"x": floats([9, 0.5], [0, 0.6], [0, np.nan])}),
    "Softmax of an empty tensor": (
        "g (float[a,b,c] x) => (float[a,b,c] y) { y = Softmax (x) }", 11, "opset 13", {"x": normal(2, 3, 0)}),
    "QuantizeLinear with output_dtype": (
        "g (float[2,3] x) => (int8[2,3] y) <float[3] s = {0.1, 0.02, 0.003}>"
        "{ y = QuantizeLinear <output_dtype = 3> (x, s) }", 21, "opset 13", {"x": normal(2, 3)}),
    "attributes at their defaults": (
        "g (float[1,2,6,7] x) => (float[1,2,3,3] y) { y = MaxPool <kernel_shape = [3,3], strides = [2,2],"
        "dilations = [1,1], ceil_mode = 1> (x) }", 17, "opset 9", IMAGE),
    "an attribute from the caller": (
        'g (float[1,2,6,7] x) => (float[1,2,6,7] y) { y = l.F <a = 1> (x) } <domain: "l", opset_import: ["" : 11]>'
        "F <a> (x) => (y) { y = Softmax <axis: int = @a> (x) }", '"" : 11, "l" : 1', "opset 13", IMAGE),
    "a domain that is imported twice": (
        "g (float[1,2,6,7] x) => (float[1,1,6,7] y) { y = ReduceSum <axes = [1]> (x) }", '"" : 12, "" : 12', "opset 18",
        IMAGE),
    "the later of two imports counts": (
        "g (float[1,2,6,7] x) => (float[1,2,6,7] y) { y = Softmax (x) }", '"" : 13, "" : 11', "opset 18", IMAGE),
    "outline where the default domain is spelled out": (
        "g (float[1,2,6,7] x) => (float[1,2,6,7] y) { t = Relu (x)  y = Softmax (t) }", '"ai.onnx" : 13',
        "outline op:Softmax", IMAGE),
    "onnxruntime's early LayerNormalization": (
        "g (float[2,2] x) => (float[2,2] y) <float[2] w = {1, 2}>"
        "{ t = LayerNormalization <axis = -1> (x, w, w)  y = com.microsoft.Gelu (t) }", '"" : 14, "com.microsoft" : 1',
        "lower com.microsoft", {"x": normal(2, 2)}),
    "Softmax of an unknown rank": (
        "g (float[n] x, int64[r] s) => (float[?] y) <int64[1] flat = {-1}>"
        "{ t = Expand (x, s)  p = Softmax <axis = 1> (t)  u = Transpose (p)  y = Reshape (u, flat) }", 11, "opset 13",
        *({"x": normal(s[-1]), "s": np.array(s)} for s in ([2, 3], [2, 3, 4], [2, 3, 0], [0, 3, 2], [2, 1, 0, 2]))),
    "allowzero with a target of unknown length": (
        "g (float[n] x, int64[r] s) => (int64[?] y) { t = Reshape <allowzero = 1> (x, s)  y = Shape (t) }", 14,
        "opset 13", *({"x": normal(n), "s": np.array(s, np.int64)}
                      for n, s in ((0, [2, 0, 2]), (0, [5, 0]), (6, [2, -1]), (1, [])))),
    "Scan with axes from the end": (
        "g (float[2,3] a, float[2,5,3] x) => (float[2,3] y, float[2,3,5] z) { y, z = Scan <num_scan_inputs = 1,"
        "scan_input_axes = [-2], scan_output_axes = [-1], body = b (float[2,3] s, float[2,3] e) =>"
        "(float[2,3] t, float[2,3] o) { t = Add (s, e)  o = Softmax <axis = 0> (t) }> (a, x) }", 16, "opset 9",
        {"a": normal(2, 3), "x": normal(2, 5, 3)}),
    "CumSum of integers": (
        "g (int64[n,5] x) => (int64[n,5] y) <int64 a = {1}> { y = CumSum <exclusive = 1> (x, a) }", 14, "opset 10",
        *({"x": np.arange(5 * n).reshape(n, 5)} for n in (0, 2))),
    "GatherND with batch_dims": (
        "g (float[a,b,4,2] x, int64[a,b,k,1] i) => (float[a,b,k,2] y) { y = GatherND <batch_dims = 2> (x, i) }", 13,
        "opset 11", *({"x": normal(2, 3, 4, 2), "i": np.arange(6 * k).reshape(2, 3, k, 1) % 7 - 3} for k in (1, 5))),
    "SequenceMap": (
        "g (float[n,3] x, float[3] t, float k) => (float[?,3] y, int64[?] z) { s = SplitToSequence (x)"
        "p, q = SequenceMap <body = b (float[1,3] e, float[3] u, float[1,3] f) => (float[1,3] v, int64[2] w)"
        "<float c = {2}> { a = Sum (e, u, k, c)  m = Mul (a, f)  v = Softmax (m)  w = Shape (v) }> (s, t, s)"
        "y = ConcatFromSequence <axis = 0> (p)  z = ConcatFromSequence <axis = 0> (q) }", 17, "opset 13",
        *({"x": normal(n, 3), "t": normal(3), "k": np.array(0.5, np.float32)} for n in (1, 4))),
}  # fmt: skip
for name, case in SAME.items():
    tap.case(name, stays_the_same, *case)


def pads_alike(dtype, filling, mode, opset):
    name = np.dtype(dtype).name.replace("float64", "double")
    constants = f"int64[6] p = {{1, 0, 2, 0, -1, 1}}, {name} v = {{{filling}}}"
    text = f'g ({name}[n,3,m] x) => ({name}[?,2,?] y) <{constants}> {{ y = Pad <mode = "{mode}"> (x, p, v) }}'
    if mode == "wrap":
        text = text.replace("-1", "0").replace("[?,2,?]", "[?,3,?]")
    path, x = saved(text, 19), (np.arange(24).reshape(2, 3, 4) % 5 * (2**58 + 1)).astype(dtype)
    np.testing.assert_array_equal(run(changed(path, f"opset {opset}")[1], x=x)[0], run(path, x=x)[0], strict=True)


for dtype, filling, opset in (np.int64, 2**60 + 1, 10), (np.uint8, 7, 10), (np.float64, 0.1, 10), (bool, 1, 12):
    for mode in "constant", "edge", "reflect", "wrap":
        tap.case(f"Pad of {np.dtype(dtype)} in mode {mode} at opset {opset}", pads_alike, dtype, filling, mode, opset)


@tap.test
def a_celu_of_halves_goes_down():
    path = saved("g (float16[4] x) => (float16[4] y) { y = Celu <alpha = -2.0> (x) }", 28)
    x = np.array([-3, -0.5, 0, 2], np.float16)
    want = x.clip(0) + (-2 * np.expm1(x.astype(np.float64) / -2)).clip(None, 0)
    np.testing.assert_allclose(run(changed(path, "opset 21")[1], x=x)[0], want, rtol=1e-3)


def goes_up(opset, body, want):
    declared = f"(float[2,3,4,5] x, float[3] c, float[3,4] m) => (float[{','.join('?' * want.ndim)}] y)"
    report, result = changed(saved(f"g {declared} {{ {body} }}", opset), "opset 17")
    assert report["verdict"] == "undecided", "what cannot be evaluated was not checked"
    require_close(run(result, x=X, c=C, m=M), [want.astype(np.float32)])


X, C, M = normal(2, 3, 4, 5), abs(normal(3)), normal(3, 4)
BY_CHANNEL = C[:, None, None]
for opset, body, want in [
    (1, "t = Relu <consumed_inputs = [0]> (x)  y = Add <broadcast = 1, axis = 1> (t, m)", X.clip(0) + M[..., None]),
    (1, 't = Less <broadcast = 1, axis = 1> (x, c)  y = Cast <to = "FLOAT"> (t)', BY_CHANNEL > X),
    (6, "y = PRelu (x, c)", np.where(X < 0, X * BY_CHANNEL, X)),
    (1, "y = Selu (x)", 1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X))),
    (1, "t = Reshape <shape = [0, -1]> (x)  y = Concat (t, t)", np.tile(X.reshape(2, -1), 2)),
    (1, "y = Pad <paddings = [0, 1, 2, 0]> (m)", np.pad(M, [(0, 2), (1, 0)])),
    (1, "y = Upsample <height_scale = 2.0, width_scale = 1.0> (x)", X.repeat(2, axis=2)),
    (1, "y = GlobalLpPool <p = 1.0> (x)", abs(X).sum((2, 3), keepdims=True)),
    (6, "t = Dropout <is_test = 1> (m)  y = Gemm <broadcast = 1, transB = 1> (t, t, c)", M @ M.T + C),
    (6, "y = BatchNormalization <is_test = 1> (x, c, c, c, c)",
     (X - BY_CHANNEL) / np.sqrt(BY_CHANNEL + 1e-5) * BY_CHANNEL + BY_CHANNEL),
]:  # fmt: skip
    tap.case(f"up from opset {opset}: {body}", goes_up, opset, body, want)


def joins(front, back):
    _, result = changed(front, f"join '{back}'")
    x = normal(2, 3, 4)
    require_close(run(result, x=x), run(back, x=run(front, x=x)[0]))
    return onnx.load(result)


def one_node(node, imports, functions=""):
    return saved(f"g (float[2,3,4] x) => (float[2,3,4] y) {{ y = {node} (x) }} {functions}", imports)


@tap.test
def join_brings_both_models_to_one_opset():
    for first, second in (11, 13), (13, 11):
        assert joins(one_node("Softmax", first), one_node("Softmax", second)).opset_import[0].version == 13
    scaler = "ai.onnx.ml.Scaler <offset = [1.0], scale = [2.0]>"
    joins(one_node("Relu", '"" : 13, "ai.onnx.ml" : 2'), one_node(scaler, '"" : 13, "ai.onnx.ml" : 1'))
    joins(one_node(scaler, '"" : 13, "ai.onnx.ml" : 3'), one_node(scaler, '"" : 15, "ai.onnx.ml" : 1'))


@tap.test
def join_refuses_an_opset_past_the_newest_at_once():
    known, unknown = one_node("Softmax", 13), one_node("Softmax", 2**40)
    for front, back in (known, unknown), (unknown, known):
        assert "is newer than govsh" in tap.govsh(front, "-c", f"join '{back}'", status=2).stderr


@tap.test
def join_shares_only_functions_that_are_the_same():
    def calling(default):
        header = '<domain: "l", opset_import: ["" : 17, "l" : 1]>'
        inner = f"{header} Inner <a: float = {default}> (x) => (y) {{ y = LeakyRelu <alpha: float = @a> (x) }}"
        return one_node("l.Outer", '"" : 17, "l" : 1', f"{inner} {header} Outer (x) => (y) {{ y = l.Inner (x) }}")

    assert len(joins(calling(0.5), calling(0.5)).functions) == 2
    assert len(joins(calling(0.5), calling(0.50000006)).functions) == 4
    assert len(joins(calling(0.5), calling(0.1)).functions) == 4


@tap.test
def convert_keeps_the_width_of_what_is_read_as_bits():
    path = saved("g (float[4] x) => (float[4] y, int32[4] raw) { y = Tanh (x)  raw = BitCast <to = 6> (x) }", 26)
    report = json.loads(tap.govsh("--json", path, "-c", "convert float16").stdout)
    assert report["count"] == 1


@tap.test
def a_scan_without_declared_shapes_runs_at_an_older_opset():
    text = """g (float[3,4] x, float[4] start) => (float[4] last, float[3,2,2] y) <int64[1] two = {2}> {
        last, y = Scan <num_scan_inputs = 1, body = step (sum, row) => (next, square) {
            next = Add(sum, row)  length = Shape(row)  half = Div(length, two)
            shape = Concat <axis = 0> (half, two)  square = Reshape(next, shape) }> (start, x) }"""
    path = saved(text, 21)
    _, result = changed(path, "opset 13")
    feeds = {"x": normal(3, 4), "start": normal(4)}
    np.testing.assert_allclose(run(result, **feeds)[1].reshape(3, 4), feeds["x"].cumsum(0) + feeds["start"], atol=1e-5)


@tap.test
def the_first_scan_goes_up_with_its_batch_and_its_body():
    text = """g (float[b,2,2] start, float[b,3,2,2] x, float[1] k) => (float[b,2,2] last, float[b,3,2,2] y) {
        last, y = Scan <num_scan_inputs = 1, directions = [1],
            body = step (float[2,2] sum, float[2,2] row) => (float[2,2] next, float[2,2] share) {
                scaled = Mul(row, k)  next = Add(sum, scaled)  share = Softmax <axis = 0> (next) }> ("", start, x) }"""
    for opset in 9, 21:
        stays_the_same(text, 8, f"opset {opset}", {"start": normal(2, 2, 2), "x": normal(2, 3, 2, 2), "k": normal(1)})


@tap.test
def a_fault_that_the_model_had_is_named_as_such():
    path = saved("g (float[2,3] x) => (float[2,3] y) { y = Softmax <axis = 5> (x) }", 11)
    assert "already as it stands" in tap.govsh(path, "-c", "opset 13", status=2).stderr
    assert "it is faulty" in tap.govsh(path, "-c", "lower Softmax").stdout


tap.done()
