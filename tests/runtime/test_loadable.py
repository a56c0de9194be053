"""With no runtime at hand, govsh writes nothing that onnxruntime cannot run, if it could run the original."""

import json
import os

import numpy as np
import onnx
import onnxruntime
import tap

onnxruntime.set_default_logger_severity(4)
os.environ.pop("GOVSH_ONNXRUNTIME", None)

NORM = """m = ReduceMean <axes = [-1]> (x)  d = Sub (x, m)  s = Pow (d, two)  v = ReduceMean <axes = [-1]> (s)
    e = Add (v, tiny)  r = Sqrt (e)  n = Div (d, r)"""
GELU = "h = Div (n, root)  f = Erf (h)  g = Add (f, one)  p = Mul (n, g)  a = Mul (p, half)"
NUMBERS = "<float two = {2}, float tiny = {1e-5}, float root = {1.4142135}, float one = {1}, float half = {0.5}>"


def write(text, opset):
    path = tap.folder() / "in.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {text}'), path)
    return path


def run(path):
    session = onnxruntime.InferenceSession(path)
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(int64)": np.int64}
    return session.run(None, {i.name: np.ones(i.shape, types[i.type]) for i in session.get_inputs()})[0]


def changed(path, line):
    """The reports, what was said on standard error, and the file."""
    out = path.with_name("out.onnx")
    done = tap.govsh("--json", path, "-c", f"{line}; save '{out}'")
    return [json.loads(report) for report in done.stdout.splitlines()], done.stderr, out


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def is_refused(path):
    try:
        run(path)
    except Exception as error:
        return "NOT_IMPLEMENTED" in str(error) or "not support" in str(error)
    return False


SWISH = "g (float[4] x) => (float[4] y) { s = Sigmoid (x)  t = Mul (x, s)  u = Identity (t)  y = Abs (u) }"


@tap.test
def optimize_leaves_out_only_the_fusion_without_a_kernel():
    out = changed(write(SWISH, 25), "optimize")[2]
    assert operators(out) == ["Sigmoid", "Mul", "Abs"]
    run(out)
    assert operators(changed(write(SWISH, 24), "optimize")[2]) == ["Swish", "Abs"]
    assert is_refused(changed(write(SWISH, 25), "set loadable=false; optimize")[2])


@tap.test
def a_model_that_never_loaded_is_not_held_back():
    path = write(SWISH.replace("Abs", "RandomNormalLike"), 25)
    assert is_refused(path) and "Swish" in operators(changed(path, "optimize")[2])


def keeps_running(body, inputs, target, kept):
    path = write(f"g ({inputs}) => (float[1,1,2,2] y) {{ {body}  y = Add (t, t) }}", 18)
    reports, _, out = changed(path, f"convert {target} measure=false")
    onnx.checker.check_model(out, full_check=True)
    assert run(out).shape == run(path).shape
    assert [node["op"] for node in reports[0]["kept"]] == kept, reports[0]
    if kept:
        assert is_refused(changed(path, f"set loadable=false; convert {target} measure=false")[2])


X = "float[1,1,2,2] x"
for case in [
    ("t = RandomNormal <shape = [1,1,2,2]> ()", "", "float16", ["RandomNormal"]),
    ("t = RandomNormalLike (x)", X, "float16", []),
    (
        't = ScatterElements <reduction = "add", axis = 3> (x, i, x)',
        f"{X}, int64[1,1,2,2] i",
        "float16",
        ["ScatterElements"],
    ),
    ("t = ScatterElements <axis = 3> (x, i, x)", f"{X}, int64[1,1,2,2] i", "float16", []),
    ("t = GRU <hidden_size = 2> (s, w, r)", "float[1,2,1] s, float[1,6,1] w, float[1,6,2] r", "double", ["GRU"]),
    ("t = Conv (x, w)", f"{X}, float[1,1,1,1] w", "double", ["Conv"]),
    ("t = Transpose (x)", "float[2,2,1,1] x", "bfloat16", ["Add"]),
    ("t = MeanVarianceNormalization <axes = [2, 3]> (x)", X, "float16", []),
]:
    tap.case(f"convert {case[2]}: {case[0]}", keeps_running, *case)


def puts_no_cast_after_transpose(line, dtype, body):
    """onnxruntime's optimizer crashes on Transpose, Cast, MatMul, which would end this program."""
    constants = "<float[2,2] w = {1, 2, 3, 4}, int64[2] flat = {6, 2}, int64[3] full = {3, 2, 2}>"
    path = write(f"g ({dtype}[2,3,2] x) => (float[3,2,2] y) {constants} {{ {body} }}", 18)
    np.testing.assert_array_equal(run(changed(path, line)[2]), run(path))


MOVED = "t = Transpose <perm = [1,0,2]> (x)"
for case in [
    ("convert bfloat16", "float", f"{MOVED}  y = MatMul (t, w)"),
    ("convert float16", "float", f"{MOVED}  y = MatMul (t, w)"),
    ("convert float16; optimize", "float", f"{MOVED}  r = Reshape (t, flat)  m = MatMul (r, w)  y = Reshape (m, full)"),
    ("convert float16 keep=op:MatMul", "float", f"{MOVED}  d = Dropout (t)  y = MatMul (d, w)"),
    (
        "convert bfloat16",
        "float",
        "s = Transpose <perm = [0,2,1]> (x)  t = Transpose <perm = [2,0,1]> (s)  y = MatMul (t, w)",
    ),
    ("convert double keep=op:Transpose", "float", f"{MOVED}  y = MatMul (w, t)"),
    (
        "optimize",
        "double",
        f"{MOVED}  c = Cast <to = 1> (t)  r = Reshape (c, flat)  m = MatMul (r, w)  y = Reshape (m, full)",
    ),
]:
    tap.case(f"{case[0]} crashes nothing: {case[2]}", puts_no_cast_after_transpose, *case)


@tap.test
def advice_names_the_lowest_opset_that_gains():
    path = write(f"g (float[2,4] x) => (float[2,4] a) {NUMBERS} {{ {NORM}  {GELU} }}", 13)
    reports = changed(path, "optimize; opset 17; optimize")[0]
    assert {row["opset"] for row in reports[0]["newer"]} == {17}
    assert {row["opset"] for row in reports[2]["newer"]} == {20}


@tap.test
def an_opset_that_does_not_load_is_not_advised_and_gets_a_warning():
    path = write(SWISH.replace("y = Abs", "[draw] y = RandomNormalLike"), 20)
    reports, said, out = changed(path, "optimize; opset 24")
    assert reports[0]["newer"] == [] and is_refused(out)
    assert reports[1]["unloadable"] == ["draw"]
    assert 'RandomNormalLike "draw"' in said + str(reports)
    assert changed(path, "opset 21")[0][0]["unloadable"] == []


@tap.test
def lower_builds_nothing_without_a_kernel():
    """onnxruntime has Max for uint64, but not Where."""
    path = write("g (int64[2] x) => (int64[2] y) { a = Cast <to = 13> (x)  b = Max (a, a)  y = Cast <to = 7> (b) }", 18)
    reports, _, out = changed(path, "lower Max")
    assert run(out).tolist() == [1, 1]
    assert "Where" not in operators(out)
    assert is_refused(changed(path, "set loadable=false; lower Max")[2]), reports


tap.done()
