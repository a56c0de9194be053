"""onnxruntime, with its optimizer off, as the judge of whether two models agree."""

import numpy as np
import onnxruntime

onnxruntime.set_default_logger_severity(4)


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def attempt(model, feeds):
    """The outputs for each of the feeds, or None where the model is refused or fails."""

    def run(runner, feed):
        try:
            return runner.run(None, feed)
        except Exception:
            return None

    try:
        runner = session(model)
    except Exception:
        return [None] * len(feeds)
    return [run(runner, feed) for feed in feeds]


def agree(wanted, got, rtol):
    """Whether each output is within `rtol` of its largest magnitude."""
    if got is None:
        return False
    for a, b in zip(wanted, got, strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return False
        if a.dtype.kind != "f":
            close = np.array_equal(a, b)
        else:
            scale = np.abs(a[np.isfinite(a)]).max(initial=0)
            close = np.allclose(a, b, rtol=0, atol=rtol * scale, equal_nan=True)
        if not close:
            return False
    return True
