"""Each rule of `optimize` passes its own tests, and onnxruntime gives the same results before and after it fires.

The rule is applied with no check. Of the instances' variations one in GOVSH_EVERY is tried; 1 is the long run.
GOVSH_RULES names the rules or families to run alone.
"""

import contextlib
import json
import multiprocessing
import os
import signal

import numpy as np
import tap

EVERY = os.environ.get("GOVSH_EVERY", "61" if os.environ.get("GOVSH_SANITIZED") else "13")
DTYPES = {"float": "float32", "double": "float64", "string": "str"}
TOLERANCES = {"float16": 2e-2, "float32": 2e-4, "float64": 1e-6}
STUCK_SECONDS = 2


def session(path):
    import onnxruntime  # It starts a thread, which a fork would not survive.

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def array(feed):
    elements = [text == "true" for text in feed["elements"]] if feed["dtype"] == "bool" else feed["elements"]
    return np.array(elements).astype(DTYPES.get(feed["dtype"], feed["dtype"])).reshape(feed["shape"])


def is_beyond_onnxruntime(case, shape):
    """Its Attention refuses empty tensors, its Conv hangs on no channels, and its MatMul misreads an empty vector."""
    if "MatMul" in case["label"] and shape == (0,):
        return True
    return (case["rule"] == "attention" and 0 in shape) or ("Conv" in case["label"] and 0 in shape[1:2])


def expected_runs(case):
    """The inputs at which onnxruntime runs the original, with its results."""
    runs = []
    try:
        original = session(case["before"])
    except Exception:
        return runs
    for run in case["runs"]:
        feeds = {feed["name"]: array(feed) for feed in run["feeds"]}
        if any(is_beyond_onnxruntime(case, values.shape) for values in feeds.values()):
            continue
        try:
            results = original.run(None, feeds)
        except Exception:
            continue
        # Of an empty tensor it reduces no negative axis, against the spec.
        shapes = [list(result.shape) if isinstance(result, np.ndarray) else False for result in results]
        if shapes == run["shapes"] or all(values.size for values in feeds.values()):
            runs.append((feeds, results))
    return runs


def require_close(got, wanted, feeds):
    if isinstance(wanted, list):
        return [require_close(*pair, feeds) for pair in zip(got, wanted, strict=True)]
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), f"{got.dtype}{got.shape}, not {wanted.shape}"
    if wanted.dtype.name not in TOLERANCES:
        return np.testing.assert_array_equal(got, wanted)
    tolerance = max(TOLERANCES.get(values.dtype.name, 0) for values in [wanted, *feeds.values()])
    scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
    return np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=0, atol=tolerance * scale)


def compare(case, progress):
    runs = expected_runs(case)
    progress.send("ran")
    assert runs or not case["is_written"], "onnxruntime does not run the instance"
    rewritten = session(case["after"]) if runs else None
    for feeds, results in runs:
        for got, wanted in zip(rewritten.run(None, feeds), results, strict=True):
            # Its Attention gives zeros for a row that is minus infinity throughout, where the spec has NaN.
            is_zeroed = case["rule"] == "attention" and np.isnan(wanted) & (got == 0)
            require_close(got, np.where(is_zeroed, got, wanted) if np.any(is_zeroed) else wanted, feeds)
    return bool(runs)


def compare_all(cases, progress):
    for case in cases:
        signal.setitimer(signal.ITIMER_VIRTUAL, STUCK_SECONDS)
        try:
            progress.send(compare(case, progress))
        except Exception as problem:
            progress.send(" ".join(str(problem).split())[:400])


def outcomes(cases):
    """For each case whether it was compared, or a problem. onnxruntime crashes or hangs on some empty tensors."""
    found = []
    while len(found) < len(cases):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.get_context("fork").Process(target=compare_all, args=(cases[len(found) :], sender))
        worker.start()
        sender.close()
        message = None
        with contextlib.suppress(EOFError):
            while True:
                if (message := receiver.recv()) != "ran":
                    found.append(message)
        worker.join()
        if worker.exitcode:
            is_fault = message == "ran" or cases[len(found)]["is_written"]
            found.append(is_fault and "onnxruntime crashes or hangs")
    return found


def check(rule, found):
    problems = [f"{p['place']}: {p.get('change', '')}: {p['problem']}" for p in rule["points"] if not p["ok"]]
    assert any(case["is_written"] for case in rule["fired"]), "it has no instance"
    for case in rule["fired"]:
        if isinstance(found[case["after"]], str):
            problems.append(f"{case['label']}: {found[case['after']]}")
    assert not problems, "\n".join(problems)


names = os.environ.get("GOVSH_RULES", "").split()
exported = tap.govsh(tap.ROOT / "tests/lib/export_instances.lua", tap.folder(), EVERY, *names, timeout=3600)
rules = [json.loads(line) for line in exported.stdout.splitlines()]
fired = [{**case, "rule": rule["rule"]} for rule in rules for case in rule["fired"]]
by_path = {case["after"]: outcome for case, outcome in zip(fired, outcomes(fired), strict=True)}
for rule in rules:
    tap.case(rule["rule"], check, rule, by_path)
print(f"# onnxruntime compared {list(by_path.values()).count(True)} of {len(fired)} models")
tap.done()
