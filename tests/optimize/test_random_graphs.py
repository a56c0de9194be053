"""On seeded random graphs, with checking off, onnxruntime gives the same results before and after `optimize`.

GOVSH_GRAPHS sets how many graphs there are, GOVSH_FIRST_GRAPH the first seed, and GOVSH_KEEP a folder for the models.
"""

import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tap
from motifs import MOTIFS
from random_graph import Graph, Misfit

COUNT = int(os.environ.get("GOVSH_GRAPHS", 30 if os.environ.get("GOVSH_SANITIZED") else 100))
FIRST = int(os.environ.get("GOVSH_FIRST_GRAPH", 0))
SHAPES = [["n", 4], ["n", "m", 6], ["n", "m", 4], ["n", 4, "m"], ["n", 4, 4, "m"], [2, 4, 4, 4], [3, 3, 3], [4, 1, 4]]
onnxruntime.set_default_logger_severity(4)


def run(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [output for feed in feeds for output in session.run(None, feed)]


def grow(g):
    """Adds a few motifs, each on the last one's result or on an earlier one. Returns the results."""
    values, wanted = [g.input(g.pick(*SHAPES))], g.pick(1, 2, 3, 4)
    for _ in range(30):
        kept = len(g.nodes), len(g.initializers)
        try:
            result = g.pick(*MOTIFS)(g, values[-1] if g.chance(0.7) else g.pick(*values))
            if not all(array.size and np.abs(array).max() < 1e3 for array in result.arrays):
                raise Misfit
            values.append(result)
        except Misfit:
            del g.nodes[kept[0] :], g.initializers[kept[1] :]
        if len(values) > wanted:
            break
    return values[1:]


def make_case(seed):
    """A model, its inputs and onnxruntime's results; None if onnx or onnxruntime refuses it."""
    g = Graph(seed, [11, 13, 17, 21, 23, 23][seed % 6])
    results = grow(g)
    outputs = [value for value in results[:-1] if g.chance(0.3)] + results[-1:]
    try:
        model = g.model(outputs)
        if g.chance(0.3):
            # An inner value that is an output too must survive any fusion around it.
            inner = onnx.shape_inference.infer_shapes(model).graph.value_info
            model.graph.output.append(g.pick(*(info for info in inner if info.type.tensor_type.HasField("shape"))))
        return model, g.feeds(), run(model, g.feeds())
    except Exception:
        return None


def require_same(path, model, feeds, expected):
    result = onnx.load(path)
    onnx.checker.check_model(result, full_check=True)
    assert [result.graph.input, result.graph.output] == [model.graph.input, model.graph.output]
    assert result.opset_import == model.opset_import
    for got, wanted in zip(run(result, feeds), expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=0, atol=2e-4 * scale)


def check(folder, seed, case, first, second):
    assert "error" not in first, first["error"]
    require_same(folder / f"{seed}.out.onnx", *case)
    assert not second["changed"], f"a second optimize found more: {second['rules']}"


SCRIPT = """
local encode = require "govsh.base.json".encode
gov.set { verify = "off" }
for _, stem in ipairs(arg) do
    gov.open(stem .. ".onnx")
    local ok, first = pcall(gov.optimize)
    gov.save(stem .. ".out.onnx")
    print(encode(ok and { first, gov.optimize() } or { { error = tostring(first) }, {} }))
end
"""


def main():
    folder = Path(os.environ.get("GOVSH_KEEP") or tap.folder())
    cases = {seed: case for seed in range(FIRST, FIRST + COUNT) if (case := make_case(seed))}
    for seed, case in cases.items():
        onnx.save(case[0], folder / f"{seed}.onnx")
    (folder / "all.lua").write_text(SCRIPT)
    lines = tap.govsh(folder / "all.lua", *(folder / str(seed) for seed in cases), timeout=3600).stdout.splitlines()
    hits = Counter()
    for (seed, case), line in zip(cases.items(), lines, strict=True):
        first, second = json.loads(line)
        tap.case(f"graph {seed}", check, folder, seed, case, first, second)
        hits.update({rule["name"]: rule["hits"] for rule in first.get("rules", [])})
    print("# hits:", dict(hits.most_common()))

    @tap.test
    def most_graphs_are_valid_and_many_rules_fire():
        assert len(cases) > 0.7 * COUNT
        assert len(hits) >= 20


main()
tap.done()
