"""The shape rules, unchecked, against onnxruntime on random graphs. GOVSH_TRIALS and GOVSH_SEED set the campaign."""

import os

import numpy as np
import onnx
import onnxruntime as ort
import shape_graphs
import tap

FIRST = int(os.environ.get("GOVSH_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("GOVSH_TRIALS", 25 if os.environ.get("GOVSH_SANITIZED") else 80)))
SIZES = [(2, 3, 5), (1, 1, 1), (4, 1, 2), (3, 7, 1), (0, 2, 3), (2, 0, 3), (3, 2, 0), (0, 0, 2)]
SCRIPT = """
local gov = require "govsh"
gov.set { verify = "off" }
for line in io.lines() do
    gov.open(line)
    gov.optimize()
    gov.infer()
    gov.save(line .. ".out.onnx")
    assert(not gov.optimize().changed, "a second run changes " .. line)
end
"""

ort.set_default_logger_severity(4)


def session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return ort.InferenceSession(model.SerializeToString(), options)


def with_all_outputs(model):
    exposed, outputs = onnx.ModelProto(), {output.name for output in model.graph.output}
    exposed.CopyFrom(model)
    inner = [node.output[0] for node in model.graph.node if node.output[0] not in outputs]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    return exposed


def is_runnable(model):
    try:
        return all(result.size for result in session(with_all_outputs(model)).run(None, shape_graphs.feeds(*SIZES[0])))
    except Exception:
        return False


def has_defined_meaning(model, results):
    """Whether each Reshape that ran gave the sizes that it was told. onnxruntime also takes a -1 beside a 0."""
    for node in model.graph.node:
        if node.op_type == "Reshape" and node.input[1] in results:
            target, shape = list(results[node.input[1]]), results[node.output[0]].shape
            written = next(other for other in model.graph.node if other.output[0] == node.input[1]).input
            for item, size, name in zip(target, shape, written):
                if (size == 0 and item != -1 and -1 in target) or (item == 0 and size != 0 and name[0] == "v"):
                    return False
    return True


def compare(model, result):
    onnx.checker.check_model(result, full_check=True)
    assert len(result.graph.node) <= len(model.graph.node), "it grew"
    outputs, exposed = [output.name for output in model.graph.output], with_all_outputs(model)
    before, after, compared = session(exposed), session(result), 0
    for sizes in SIZES:
        feeds = shape_graphs.feeds(*sizes)
        try:
            wanted = dict(zip((output.name for output in exposed.graph.output), before.run(None, feeds)))
        except Exception:  # the original does not take these sizes
            continue
        if has_defined_meaning(model, wanted):
            compared += 1
            for name, got in zip(outputs, after.run(None, feeds)):
                np.testing.assert_array_equal(got, wanted[name], f"{name} at {sizes}", strict=True)
    return compared


@tap.test
def results_stay_the_same_at_every_size():
    folder, faults, compared, nodes = tap.folder(), [], 0, np.zeros(2)
    models = {folder / f"{seed}.onnx": shape_graphs.Graph(seed).model() for seed in SEEDS}
    models = {path: model for path, model in models.items() if is_runnable(model)}
    for path, model in models.items():
        onnx.save(model, path)
    tap.govsh("-e", SCRIPT, input="\n".join(map(str, models)), timeout=3600)
    for path, model in models.items():
        result = onnx.load(f"{path}.out.onnx")
        nodes += len(model.graph.node), len(result.graph.node)
        try:
            compared += compare(model, result)
        except Exception as error:
            faults.append(f"seed {path.stem}: {' '.join(str(error).split())[:300]}")
    print(f"# {len(models)} graphs, {compared} runs, {nodes[0]:.0f} nodes became {nodes[1]:.0f}")
    assert not faults, "\n".join(faults)
    assert compared > 4 * len(models) and nodes[1] < nodes[0] / 2


tap.done()
