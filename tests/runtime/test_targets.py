"""`optimize target=` and `lower target=`: the results are held against the originals in onnxruntime."""

import json
import os

import numpy as np
import onnx
import onnxruntime
import tap

onnxruntime.set_default_logger_severity(4)
EDGES = np.array([0, 1e-8, -1e-8, 0.3, -0.3, 1, -1, 2.5, -2.5, 7, -7, 30], np.float32).reshape(2, 6)
ARITHMETIC = "Add,Sub,Mul,Div"


def write(body, inputs="float[2,6] x", opset=20):
    path = tap.folder() / "in.onnx"
    text = f'<ir_version: 10, opset_import: ["" : {opset}]> g ({inputs}) => (y) {body}'
    onnx.save(onnx.shape_inference.infer_shapes(onnx.parser.parse_model(text)), path)
    return path


def changed(path, line, status=0, **options):
    """The command's report, and the result if it was saved."""
    out = path.with_name("out.onnx")
    done = tap.govsh("--json", path, "-c", f"{line}; save '{out}'", status=status, **options)
    return json.loads(done.stdout.splitlines()[line.count(";")]), out


def operators(path):
    return {node.op_type for node in onnx.load(path).graph.node} - {"Constant"}


def agree(path, out, feeds, tolerance=2e-6):
    wanted, got = (onnxruntime.InferenceSession(model).run(None, feeds) for model in (path, out))
    for one, other in zip(got, wanted, strict=True):
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance, strict=True)


def stays_within(body, target, tolerance=None):
    path, rtol = write(body), f" rtol={tolerance}" if tolerance else ""
    finite = "set finite=true; " if "IsNaN" in body else ""
    for command in "lower", "optimize":
        out = changed(path, f"{finite}{command} target={target}{rtol}")[1]
        assert operators(out) <= set(target.split(",")), (command, operators(out))
        agree(path, out, {"x": EDGES}, tolerance or 2e-6)
    if tolerance:
        assert changed(path, f"optimize target={target}", 1)[0]["left"], "an approximation needs rtol="


TWO = "<float c = {2}, float z = {0}>"
for case in [
    ("{ y = HardSigmoid (x) }", "Add,Mul,Clip"),
    ("{ y = HardSwish (x) }", "Add,Mul,Relu,Min"),
    ("{ y = HardSwish (x) }", "Add,Mul,Max"),
    (f"{TWO} {{ y = Max (c, x) }}", "Clip"),
    (f"{TWO} {{ y = Max (x, z) }}", "Relu"),
    (f"{TWO} {{ y = Clip (x, z, c) }}", "Where,Less,Greater,Equal"),
    ("{ y = Relu (x) }", "Clip"),
    ("{ a = LeakyRelu (x)  y = Abs (a) }", "Relu,Add,Mul"),
    ("<float[6] s = {1, 2, -1, 0, 0.5, 3}> { y = PRelu (x, s) }", "Relu,Sub,Mul"),
    ("{ a = Sin (x)  y = Sub (x, a) }", "Sin,Add,Mul"),
    ("<float[6] g = {1, 2, 3, 4, 5, 6}> { y = LayerNormalization (x, g) }", f"{ARITHMETIC},ReduceMean,Sqrt"),
    (
        "<int64[1] a = {0}> { p, q = Split <axis = 1, num_outputs = 2> (x)  s = Add (p, q)  y = Unsqueeze (s, a) }",
        "Slice,Add,Reshape",
    ),
    ("<int64[1] a = {1}> { y = ReduceSum (x, a) }", "ReduceMean,Mul"),
    ("<int64[3] s = {3, 2, 1}> { y = Expand (x, s) }", "Mul"),
    ("<int64[2] r = {3, 2}> { y = Tile (x, r) }", "Concat"),
    ("{ y = Erf (x) }", f"{ARITHMETIC},Tanh", 1e-5),
    ("{ y = Gelu (x) }", f"{ARITHMETIC},Sigmoid", 1e-4),
    ("{ y = Sigmoid (x) }", f"{ARITHMETIC},Tanh", 1e-4),
    ("{ a = Sin (x)  y = Exp (a) }", f"{ARITHMETIC},Sin,Sigmoid", 1e-4),
    ("{ a = Sin (x)  b = Cos (x)  c = Max (a, b)  y = Min (c, x) }", f"{ARITHMETIC},Sin,Cos,Relu", 1e-4),
    (
        f"{TWO} {{ t = Transpose (x)  s = MatMul (x, t)  p = Softmax (s)  n = IsNaN (p)  y = Where (n, z, p) }}",
        "Transpose,MatMul,Softmax",
        1e-4,
    ),
]:
    tap.case(f"{case[0]} in {case[1]}", stays_within, *case)


def power_agrees(exponent):
    path = write(f"<float e = {{{exponent}}}> {{ y = Pow (x, e) }}")
    out = changed(path, "lower Pow")[1]
    assert "Pow" not in operators(out)
    agree(path, out, {"x": EDGES})


for exponent in 1, 2, 3, 7, -1, -2, 0.5, -0.5, 1.5:
    tap.case(f"Pow to {exponent}", power_agrees, exponent)


def holds_for_all_sizes(op, body):
    path = write(body, "float[a,b] x")
    out = changed(path, f"lower {op}")[1]
    assert op not in operators(out)
    for shape in (2, 5), (3, 4), (0, 4), (1, 2):
        agree(path, out, {"x": np.arange(np.prod(shape), dtype=np.float32).reshape(shape)})


for op, body in {
    "Squeeze": "<int64[1] i = {1}> { u = Unsqueeze (x, i)  y = Squeeze (u, i) }",
    "Unsqueeze": "<int64[1] i = {0}> { y = Unsqueeze (x, i) }",
    "Flatten": "{ y = Flatten <axis = 0> (x) }",
    "Split": "{ p, y = Split <axis = 1, num_outputs = 2> (x) }",
}.items():
    tap.case(f"{op} at symbolic sizes", holds_for_all_sizes, op, body)


@tap.test
def what_cannot_be_lowered_all_the_way_is_left_as_it_is():
    report = changed(write("{ y = Mish (x) }"), "optimize target=Mul,Tanh", 1)[0]
    assert not report["changed"] and [row["op"] for row in report["left"]] == ["Mish"]
    assert "Softplus" in report["left"][0]["reason"]


@tap.test
def no_fusion_leaves_the_list():
    path = write("{ s = Softplus (x)  t = Tanh (s)  y = Mul (x, t) }")
    assert operators(changed(path, "optimize")[1]) == {"Mish"}
    assert not changed(path, "optimize target=Softplus,Tanh,Mul")[0]["changed"]


@tap.test
def the_filter_of_masked_rows_stays():
    body = f"{TWO} {{ s = Add (x, mask)  p = Softmax (s)  n = IsNaN (p)  y = Where (n, z, p) }}"
    report = changed(write(body, "float[2,6] x, float[6] mask"), "optimize target=Add,Softmax rtol=0.01", 1)[0]
    assert [row["op"] for row in report["left"]] == ["IsNaN", "Where"]


VOICE = """<int64[3] s = {4,4,3}> { w = ConstantOfShape <value = float[1] {0.25}> (s)
    a = Conv <pads = [1,1]> (x, w)  b = LeakyRelu (a)  c = Conv <pads = [1,1]> (b, w)  y = Add (a, c) }"""
SOUND = {"x": np.linspace(-1, 1, 40, dtype=np.float32).reshape(1, 4, 10)}


@tap.test
def without_the_runtime_each_tactic_is_kept_on_trust():
    path = write(VOICE, "float[1,4,n] x")
    bare = {key: value for key, value in os.environ.items() if key != "GOVSH_ONNXRUNTIME"}
    (path.parent / "python3").symlink_to("/bin/false")
    report, out = changed(path, "optimize target=onnxruntime", env={**bare, "PATH": f"{path.parent}:{bare['PATH']}"})
    agree(path, out, SOUND)
    if report["tactics"][0]["outcome"] == "not timed":  # unless the system has the library
        kinds = [node.op_type for node in onnx.load(out).graph.node]
        assert kinds == ["Unsqueeze", "Conv", "LeakyRelu", "Conv", "Add", "Squeeze"], kinds


@tap.test
def with_the_runtime_the_result_has_just_what_was_kept():
    path = write(VOICE, "float[1,4,n] x")
    report, out = changed(path, "optimize target=onnxruntime")
    agree(path, out, SOUND)
    tactic = report["tactics"][-1]
    assert tactic["name"] == "convolutions in two dimensions" and tactic["ratio"] > 0
    assert tactic["kept"] == (tactic["outcome"] == "faster") == ("Squeeze" in operators(out))


tap.done()
