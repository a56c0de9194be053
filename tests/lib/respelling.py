"""Changes a small model by a command, and holds the result against the original in onnxruntime."""

import json

import numpy as np
import onnx
import onnxruntime
import tap

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
onnxruntime.set_default_logger_severity(4)
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


def saved(text, imports):
    """The path of a model; `imports` is an opset or the text of the list."""
    listed = f'"" : {imports}' if isinstance(imports, int) else imports
    path = tap.folder() / "model.onnx"
    onnx.save(onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{listed}]> {text}"), path)
    return path


def run(path, **feeds):
    return onnxruntime.InferenceSession(path, OPTIONS).run(None, feeds)


def changed(path, line):
    """The report of a command, and the path of the model after it, which must be valid."""
    result = path.with_name("changed.onnx")
    report = json.loads(tap.govsh("--json", path, "-c", f"{line}; save '{result}'").stdout.splitlines()[0])
    # onnx's checker does not know the default domain by its name, which onnxruntime does.
    if onnx.load(path).opset_import[0].domain != "ai.onnx":
        onnx.checker.check_model(result, full_check=True)
    return report, result


def require_close(got, want):
    for pair in zip(got, want, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-5, strict=True)


def stays_the_same(text, imports, line, *all_feeds):
    path = saved(text, imports)
    report, result = changed(path, line)
    assert report["changed"]
    for feeds in all_feeds:
        require_close(run(result, **feeds), run(path, **feeds))
