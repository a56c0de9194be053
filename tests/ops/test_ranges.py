"""Each range rule against its kernel and against onnxruntime's, on random single nodes.

Every input is assumed to lie in just the range of what is fed. The variables are those of test_differential.py.
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import tap
from support import batch
from support.draw import RECIPES, Draw

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = OPTIONS.inter_op_num_threads = 1
onnxruntime.set_default_logger_severity(4)
HERE = Path(__file__).parent


def distorted(draw, x):
    """The same shape, with elements that strain a rule: at the ends of their range, of one sign, huge or not finite."""
    ways = [
        lambda: x,
        lambda: np.abs(x),
        lambda: np.full_like(x, x.flat[0]),
        lambda: np.where(x > 0, x.max(), x.min()),
        lambda: np.round(x),
        lambda: x * 10.0 ** draw.choice([-30, -6, -2, 1, 2, 4, 18, 37]),
        lambda: x + draw.choice([-100, -5, 5, 100]),
        lambda: np.where(x == x.max(), draw.choice([np.inf, -np.inf, np.nan, 0, -0.0]), x),
    ]
    with np.errstate(all="ignore"):
        return np.asarray(draw.choice(ways)(), x.dtype)


def new_case(name, seed):
    draw = Draw(name, seed)
    RECIPES[name](draw)
    for port, x in enumerate(draw.inputs):
        if seed and x is not None and x.dtype.kind == "f" and x.size and port not in draw.constants:
            draw.inputs[port] = distorted(draw, x)
            if port and draw.chance(0.3):
                draw.constants.add(port)
    model = draw.model()
    draw.blur(model)
    for port in model.graph.input:
        if draw.chance(0.15):
            port.type.tensor_type.ClearField("shape")
    return draw, model


def stray(known, got):
    """An element that the range does not hold, or None."""
    x = got.astype(np.float64).ravel()
    low, high = float.fromhex(known["low"]), float.fromhex(known["high"])
    # onnxruntime's Tanh can pass its limits by a rounding.
    x = np.where((abs(x) > 1) & (abs(x) < 1 + 3e-7) & (max(-low, high) == 1), np.sign(x), x)
    with np.errstate(all="ignore"):
        held = (x == low) | (x == high) if known.get("ends_only") else (low <= x) & (x <= high)
        held &= (x == np.floor(x)) | (not known.get("whole"))
    for flag, where in ("nan", np.isnan(x)), ("minus_infinity", x == -np.inf), ("plus_infinity", x == np.inf):
        held |= where & known.get(flag, False)
    return None if held.all() else x[~held][0]


def runtime_faults(draw, model, report):
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), OPTIONS, ["CPUExecutionProvider"])
        results = session.run([], draw.feeds())
    except Exception:
        return
    for index, (known, got) in enumerate(zip(report["outputs"], results)):
        found = stray(known, got) if isinstance(got, np.ndarray) and got.dtype.kind in "fiub" else None
        if found is not None:
            ends = [float.fromhex(known[end]) for end in ("low", "high")]
            yield f"onnxruntime gives {found!r} at output {index}, not in {ends}"


def hold(cases):
    faults = [
        f"{draw.label}: {fault}; with {draw}"
        for (draw, model), report in cases
        for fault in [*report["faults"], *runtime_faults(draw, model, report)][:1]
    ]
    assert not faults, "\n".join([f"{len(faults)} leave their range", *faults[:5]])


batches, seeds = batch.campaign(RECIPES, 4)
for names in batches:
    cases = [new_case(name, seed) for name in names for seed in seeds]
    lines = ["{}\t{}\n".format(*batch.job_of(model, draw.feeds())) for draw, model in cases]
    ran = tap.govsh(HERE / "support/ranges.lua", input="".join(lines), timeout=600)
    reported = list(zip(cases, map(json.loads, ran.stdout.splitlines()), strict=True))
    for index, name in enumerate(names):
        tap.case(name, hold, reported[index * len(seeds) : (index + 1) * len(seeds)])
tap.done()
