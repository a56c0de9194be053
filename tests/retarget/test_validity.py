"""`check` against onnxruntime: what both it and ONNX refuse is a fault, and what only one refuses is a warning."""

import json

import numpy as np
import onnx
import tap
from respelling import changed, normal, require_close, run, saved

X = normal(1, 1, 4, 4)
CONSTANTS = "float[1,1,2,2] w = {1, 2, 3, 4}, float[4] s = {1, 1, 2, 2}, bool c = {1}"
POOL, PADS = "kernel_shape = [2, 2]", 'auto_pad = "VALID", pads = [1, 1, 1, 1]'


def model(body, declared="", outputs="float[?,?,?,?] y"):
    return saved(f"g (float[1,1,4,4] x) => ({outputs}) <{CONSTANTS}{declared}> {{ {body} }}", 18)


def messages(path, status):
    report = json.loads(tap.govsh("--json", path, "-c", "check", status=status).stdout)
    return [[entry["message"] for entry in report[kind]] for kind in ("faults", "warnings")]


def runs(path):
    try:
        run(path, x=X)
    except Exception:
        return False
    return True


def is_a_fault(path, words):
    (fault,), warnings = messages(path, 1)
    assert words in fault and not warnings and not runs(path), fault


def is_unloadable(path):
    _, (warning,) = messages(path, 0)
    assert "onnxruntime refuses" in warning and not runs(path)
    onnx.checker.check_model(path, full_check=True)
    tap.govsh(path, "-c", "eval")


def is_tolerated(path, warnings):
    assert [len(found) for found in messages(path, 0)] == [0, warnings]
    for line in "optimize", "opset 21":
        tap.govsh(path, "-c", f"{line}; save '{path.with_name('out.onnx')}'")
        require_close(run(path.with_name("out.onnx"), x=X), run(path, x=X))


BRANCHES = "then_branch = t () => (int64[1,1,4,4] a) { a = Neg (x) }, else_branch = e () => (b) { b = Abs (x) }"
BODY = "body = b (int64[1,4,4] row) => (float[1,4,4] a) { a = Cast <to = 1> (row) }"
for body, words in [
    ('y = Relu (x, "")', "2 inputs"),
    ('y, "" = Relu (x)', "2 outputs"),
    (f"y = Conv <{PADS}> (x, w)", "pads and auto_pad"),
    (f"y = ConvTranspose <{PADS}> (x, w)", "pads and auto_pad"),
    (f"y = If (c) <{BRANCHES}>", 'output "a" is declared as int64'),
    (f"y = Scan <num_scan_inputs = 1, {BODY}> (x)", '"row"'),
]:
    tap.case(f"a fault: {body}", is_a_fault, model(body), words)

for body in [
    f"y = MaxPool <{POOL}, pads = [2, 0, 0, 0]> (x)",
    f"y = AveragePool <{POOL}, pads = [0, 0, 0, 2]> (x)",
    f"y = LpPool <{POOL}, pads = [0, 3, 0, 0]> (x)",
    "y = LRN <size = 2> (x)",
    "y = LRN <size = 3, alpha = 0.0> (x)",
    "y = LRN <size = 3, beta = -1.0> (x)",
    'y = Resize <antialias = 1> (x, "", s)',
    'y = Resize <exclude_outside = 1> (x, "", s)',
    'y = Resize <exclude_outside = 1, mode = "linear"> (x, "", s)',
]:
    tap.case(f"only onnxruntime refuses: {body}", is_unloadable, model(body))

for name, path, warnings in [
    ("a pool with pads and auto_pad", model(f"y = MaxPool <{POOL}, {PADS}> (x)"), 1),
    ("an initializer twice", model("y = Mul (x, s)", ", float[4] s = {1, 1, 2, 2}"), 1),
    ("two initializers that differ", model("y = Mul (x, s)", ", float[4] s = {1, 1, 2, 3}"), 1),
    ("a domain that is not imported", model("y = com.microsoft.Gelu (x)"), 1),
    ("an output twice", model("a = Neg (x)  y = Neg (a)", outputs="float[1,1,4,4] y, float[1,1,4,4] y"), 0),
    ("antialias", model('y = Resize <exclude_outside = 1, antialias = 1, mode = "linear"> (x, "", s)'), 0),
]:
    tap.case(f"no fault: {name}", is_tolerated, path, warnings)


@tap.test
def an_initializer_that_is_there_twice_is_converted():
    path = model("y = Mul (x, s)", ", float[4] s = {1, 1, 2, 2}")
    np.testing.assert_allclose(run(changed(path, "convert float16")[1], x=X), run(path, x=X), atol=1e-2)


@tap.test
def a_wrong_element_type_in_value_info_is_a_fault_that_can_be_mended():
    path = model("a = Neg (x)  y = Exp (a)", ", int64[1,1,4,4] a")
    is_a_fault(path, "value_info")
    for line in "infer", "optimize":
        require_close(run(changed(path, line)[1], x=X), [np.exp(-X)])


@tap.test
def a_model_needs_an_ir_version():
    path = model("y = Neg (x)")
    proto = onnx.load(path)
    proto.ClearField("ir_version")
    onnx.save(proto, path)
    is_a_fault(path, "IR version")
    require_close(run(changed(path, "opset 21")[1], x=X), [-X])


tap.done()
