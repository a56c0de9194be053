"""ONNX's own node cases keep their expected outputs through `opset` and `lower`, or are refused with a reason.

By default a fixed share of them is taken to each opset; GOVSH_ALL_CASES=1 takes every one.
"""

import json
import os
import re
import sys

import node_cases
import onnx
import tap

sys.path.append(str(tap.ROOT / "tests/ops"))
from support import batch

SUITE = node_cases.folder()
# These have no outputs to compare with, or are among the exceptions of tests/ops/test_conformance.py.
LEFT_OUT = re.compile(
    r"test_(image_decoder|bernoulli|training_dropout|dft_inverse).*|.*_expanded.*"
    r"|test_cast.*_FLOAT(16)?_to_U?INT[24]|test_averagepool_3d_dilations_large.*_pad_is_1_ceil_mode_is_True"
)
STRIDE = 1 if os.environ.get("GOVSH_ALL_CASES") else 24 if os.environ.get("GOVSH_SANITIZED") else 6
LOWERED = [
    *"Attention RotaryEmbedding Einsum Gemm SpaceToDepth DepthToSpace Trilu Sum Mean LogSoftmax Softmax".split(),
    *"BatchNormalization InstanceNormalization GroupNormalization LayerNormalization RMSNormalization".split(),
    *"ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp ReduceMean".split(),
]

SCRIPT = """
gov.set { verify = "off", loadable = false }
local lowerable = require "govsh.base.format".keys(require "govsh.tools.lower".rules())
for line in io.lines() do
    local model, way, saved = line:match "^(.*)\\t(.*)\\t(.*)$"
    gov.open(model)
    local ok, report = pcall(function()
        if way == "lower" then return gov.lower(lowerable) end
        for opset in way:gmatch "%d+" do gov.opset(opset) end
        return { changed = true }
    end)
    if ok then gov.save(saved) end
    print(require "govsh.base.json".encode(ok and report or { error = tostring(report) }))
end
"""


def convert(cases, way):
    """The report and the saved model of each case."""
    folder = tap.folder()
    (folder / "all.lua").write_text(SCRIPT)
    lines = "".join(f"{case / 'model.onnx'}\t{way}\t{folder / case.name}.onnx\n" for case in cases)
    reports = map(json.loads, tap.govsh(folder / "all.lua", input=lines, timeout=900).stdout.splitlines())
    return [(case, report, folder / f"{case.name}.onnx") for case, report in zip(cases, reports, strict=True)]


def gives_expected_outputs(case, path, result):
    assert not result.error, result.error
    model = onnx.load(path)
    # onnx cannot infer its own MeanVarianceNormalization with the default axes.
    onnx.checker.check_model(model, full_check=case.name != "test_mvn")
    for index, output in enumerate(model.graph.output):
        got, want = (batch.read(folder, index, output.type) for folder in (result.folder, case / "test_data_set_0"))
        is_narrow = "16" in str(getattr(want, "dtype", ""))
        batch.require_close(got, want, 2**-6 if is_narrow else 1e-3, 2e-3 if is_narrow else 1e-5)


def check(way, converted):
    done = [(case, path) for case, report, path in converted if report.get("changed")]
    results = batch.evaluate([(path, case / "test_data_set_0") for case, path in done])
    for (case, path), result in zip(done, results, strict=True):
        tap.case(f"{case.name}: {way}", gives_expected_outputs, case, path, result)
    return len(done)


def is_refused_with_a_list(converted, count, share):
    for case, report, _ in converted:
        assert "error" not in report or report["error"].startswith("cannot convert to opset"), f"{case.name}: {report}"
    assert count >= share * len(converted), f"only {count} of {len(converted)} were converted"


def is_lowered(converted):
    """Training mode is the one thing that has no lowering."""
    left = {(case.name, entry["op"]) for case, report, _ in converted for entry in report["left"]}
    assert {name for name, op in left if op in LOWERED and "training_mode" not in name} == set()


cases = sorted(path.parent for path in SUITE.glob("*/model.onnx") if not LEFT_OUT.fullmatch(path.parent.name))
for offset, (way, share) in enumerate(
    [("23", 0.7), ("17", 0.6), ("13", 0.6), ("11 24", 0.4), ("10 13", 0.3), ("7 18", 0.2)]
):
    converted = convert(cases[offset % STRIDE :: STRIDE], way)
    tap.case(
        f"opset {way} takes most cases", is_refused_with_a_list, converted, check(f"opset {way}", converted), share
    )
converted = convert(cases[:: max(STRIDE // 6, 1)], "lower")
check("lower", converted)
tap.case("the composite operators are all lowered", is_lowered, converted)
tap.done()
