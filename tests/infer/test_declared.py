"""Declared shapes and sizes in floats, judged by onnx's full check and by onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import tap


def write(text, opset):
    path = tap.folder() / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]>\n{text}'), path)
    return path


def run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options).run(None, feeds)[0]


def stays_valid_and_right(text, opset, line, feeds):
    path = write(text, opset)
    out = path.with_name("out.onnx")
    tap.govsh(path, "-c", f"{line}; save '{out}'")
    onnx.checker.check_model(out, full_check=True)
    np.testing.assert_allclose(run(out, feeds), run(path, feeds), rtol=1e-2, strict=True)
    return onnx.load(out)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


STALE = {
    "a size": "g (float[2,4] x) => (float[2,3] y) { a = Identity(x)  y = Relu(a) }",
    "a rank": "g (float[2,4] x) => (float[8] y) { a = Identity(x)  y = Relu(a) }",
    "value_info": "g (float[2,4] x) => (float[2,4] y) <float[1,4] a> { a = Neg(x)  b = Identity(a)  y = Abs(b) }",
    "one that onnx cannot see": """g (float[2,4] x) => (float[2,4] y) <int64[2] order = {1,0}> {
        s = Shape(x)  a = Abs(s)  t = Gather(a, order)  y = Reshape(x, t) }""",
}


def warns(text):
    report = json.loads(tap.govsh("--json", write(text, 13), "-c", "check").stdout)
    assert report["ok"] and len(report["warnings"]) == 1, report


for name, text in STALE.items():
    tap.case(f"check only warns of {name}", warns, text)
    for line in "infer", "optimize", "opset 21", "convert float16":
        tap.case(f"{line} corrects {name}", stays_valid_and_right, text, 13, line, {"x": ramp(2, 4)})


@tap.test
def infer_frees_a_batch_that_was_left_at_one():
    text = "g (float[batch,4] x) => (float[1,4] y) { y = Relu(x) }"
    warns(text)
    result = stays_valid_and_right(text, 13, "infer", {"x": ramp(3, 4)})
    assert result.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"


# Before opset 22, onnx infers a side of 4 where runtimes give 3.
POOL = """g (float[1,1,{0}] x) => (float[1,1,{1}] y) {{
    a = MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)  b = Identity(a)  y = Relu(b) }}"""
for sizes, opset, line in [
    (("h,w", "?,?"), 13, "dim h=5 w=5; infer"),
    (("5,5", "4,4"), 12, "infer"),
    (("5,5", "4,4"), 12, "optimize"),
    (("5,5", "4,4"), 12, "opset 22"),
    (("5,5", "3,3"), 22, "infer; opset 19"),
]:
    name = f"a pool with ceil_mode at opset {opset}: {line}"
    tap.case(name, stays_valid_and_right, POOL.format(*sizes), opset, line, {"x": ramp(1, 1, 5, 5)})

LOOP = """g (float[3] x) => (float[3] y) <int64 n = {3}, bool t = {1}> {
    y = Loop<body = b (int64 i, bool c, float[3] v) => (d, w) {
        d = Identity(c)  u = Relu(v)  w = Identity(u) }>(n, t, x) }"""
BRANCH = """g (bool c, float x) => (float y) { y = If<
    then_branch = t () => (a) { a = Constant<value = float {0}>() }, else_branch = e () => (b) { b = Neg(x) }>(c) }"""
for line in "infer", "optimize", "infer; optimize":
    tap.case(f"untyped outputs of a body: {line}", stays_valid_and_right, LOOP, 18, line, {"x": ramp(3)})
    feeds = {"c": np.array(True), "x": np.array(2, np.float32)}
    tap.case(f"untyped outputs of a branch: {line}", stays_valid_and_right, BRANCH, 18, line, feeds)

# An empty tensor can have an axis of any length.
THROUGH_FLOAT = """g (float[n,0] x) => (int64[1] y) <float[1] three = {{3}}> {{
    s = Shape<end=1>(x)  f = Cast<to=1>(s)  {} }}"""
for name, length, body in [
    ("a cast and back", 2**24 + 1, "back = Cast<to=7>(f)  y = Sub(back, s)"),
    ("a product", 5592407, "m = Mul(f, three)  d = Div(m, three)  back = Cast<to=7>(d)  y = Sub(back, s)"),
]:
    feeds = {"x": np.zeros((length, 0), np.float32)}
    tap.case(f"{name} still rounds", stays_valid_and_right, THROUGH_FLOAT.format(body), 18, "optimize", feeds)

tap.done()
