"""Random single nodes give in onnxruntime what they gave before `lower` and `opset`, or are refused with a reason.

The cases and the variables that choose them are those of tests/ops/test_differential.py. GOVSH_REFUSALS=1 lists what
was refused.
"""

import collections
import json
import os
import re
import sys

import numpy as np
import onnx
import tap

sys.path.append(str(tap.ROOT / "tests/ops"))
from support import batch
from support.draw import NEWEST, RECIPES, Draw
from support.oracle import run

SCRIPT = """
gov.set { verify = os.getenv "GOVSH_CHECKED" and "on" or "off" }
for line in io.lines() do
    local path, op, opset, domain = line:match "^(.*)\\t(.*)\\t(.*)\\t(.*)$"
    gov.open(path)
    local ok, report = pcall(function()
        if opset == "" then return gov.lower(op) end
        return gov.opset(opset, { domain = domain ~= "" and domain or nil })
    end)
    if ok then gov.save(path .. ".new.onnx") end
    local reason = not ok and tostring(report) or report.left and report.left[1] and report.left[1].reason
    print(require "govsh.base.json".encode { reason = reason or "", raised = not ok })
end
"""
LOWERABLE = tap.govsh("-e", 'for op in pairs(require "govsh.tools.lower".rules()) do print(op) end').stdout.split()
refusals = collections.Counter()


def is_valid(model):
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True


def ways_for(draw, name):
    """An empty opset stands for `lower`. Half of the others lie next to a version of the operator."""
    ways = [""] * (name in LOWERABLE)
    if draw.domain == "com.microsoft":
        return ways
    oldest, newest = 1 if draw.domain else 7, NEWEST[draw.domain]
    return [*ways, draw.randint(oldest, newest), draw.choice([max(draw.opset - 1, oldest), newest])]


def jobs_of(name, seed):
    """Only what onnxruntime runs is a case."""
    draw = Draw(name, seed)
    RECIPES[name](draw)
    model = draw.model()
    if draw.chance():
        draw.blur(model)
    try:
        expected = run(model, draw.feeds())
    except Exception:
        return []
    jobs = [(draw, way, model, expected, tap.folder() / "model.onnx") for way in ways_for(draw, name)]
    for *_, path in jobs:
        onnx.save(model, path)
    return jobs


def require_same(draw, got, want):
    if not isinstance(want, np.ndarray):
        assert len(got) == len(want)
        return
    is_half = any(x is not None and x.dtype == np.float16 for x in (want, *draw.inputs))
    relative = (1e-2 if is_half else 1e-4) * (want.dtype.kind == "f")
    size = float(np.abs(want[np.isfinite(want)]).max(initial=1)) if relative else 0
    batch.require_close(got, want, relative, max(draw.atol, relative * min(size, 30)))


def check(draw, way, model, expected, path, report):
    if report["reason"]:
        assert not report["raised"] or report["reason"].startswith("cannot convert to opset"), report["reason"]
        reason = re.sub(r'(?s).*?": |\d+', "", report["reason"])
        refusals[f"{draw.op} {'opset' if way else 'lower'}: {reason}"] += 1
        return
    converted = onnx.load(f"{path}.new.onnx")
    assert is_valid(converted) or not is_valid(model), "onnx's inference refuses the result"
    try:
        results = run(converted, draw.feeds())
    except Exception as error:
        assert "NOT_IMPLEMENTED" in str(error), error
        return
    for got, want in zip(results, expected, strict=True):
        require_same(draw, got, want)


def agree(pairs):
    faults = []
    for job, report in pairs:
        try:
            check(*job, report)
        except AssertionError as fault:
            faults.append(f"{job[0].label} {f'to opset {job[1]}' if job[1] else 'lowered'}: {fault}; with {job[0]}")
    assert not faults, "\n".join([f"{len(faults)} differ", *(fault[:700] for fault in faults[:4])])


script = tap.folder() / "all.lua"
script.write_text(SCRIPT)
batches, seeds = batch.campaign(RECIPES, 1 if os.environ.get("GOVSH_SANITIZED") else 2)
total = 0
for names in batches:
    jobs = [(name, job) for name in names for seed in seeds for job in jobs_of(name, seed)]
    lines = "".join(f"{path}\t{name}\t{way}\t{draw.domain}\n" for name, (draw, way, _, _, path) in jobs)
    by_name = collections.defaultdict(list)
    for (name, job), line in zip(jobs, tap.govsh(script, input=lines, timeout=900).stdout.splitlines(), strict=True):
        by_name[name].append((job, json.loads(line)))
    for name, pairs in by_name.items():
        tap.case(name, agree, pairs)
    total += len(jobs)


@tap.test
def most_cases_are_taken():
    print(f"# {refusals.total()} of {total} were refused")
    for reason, count in sorted(refusals.items()) if os.environ.get("GOVSH_REFUSALS") else []:
        print(f"# {count} {' '.join(reason.split())[:200]}")
    assert refusals.total() <= 0.3 * total


tap.done()
