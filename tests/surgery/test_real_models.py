"""Surgery on real exports, judged by onnx's checker and onnxruntime.

GOVSH_MODELS names a folder of folders, each with model.onnx and test_data_set_0, to use in place of the examples.
GOVSH_CUTS is the number of random cuts in each.
"""

import os
import random
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tap
from onnx import numpy_helper

CUTS = int(os.environ.get("GOVSH_CUTS", "2"))


def run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    results = session.run(None, {i.name: feeds[i.name] for i in session.get_inputs()})
    return {output.name: result for output, result in zip(session.get_outputs(), results, strict=True)}


def require_close(got, want):
    assert list(got) == list(want)
    for name, wanted in want.items():
        tolerance = (2e-2 if wanted.dtype == np.float16 else 1e-4) * max(1, np.abs(wanted * 1.0).max(initial=0))
        np.testing.assert_allclose(got[name] * 1.0, wanted * 1.0, 0, tolerance, err_msg=name, strict=True)


def tensors(folder, side):
    paths = sorted(folder.glob(f"{side}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return {t.name: numpy_helper.to_array(t) for t in map(onnx.load_tensor, paths)}


def example_feeds(name, batch):
    numbers = np.random.default_rng(0)
    if name == "resnet":
        return {"input": numbers.normal(size=(batch, 3, 32, 32)).astype("f4")}
    highs = {"input_ids": 50, "attention_mask": 2, "token_type_ids": 2}
    return {name: numbers.integers(0, high, (batch, 7)) for name, high in highs.items()}


def cases():
    if "GOVSH_MODELS" in os.environ:
        for path in sorted(Path(os.environ["GOVSH_MODELS"]).glob("*/model.onnx")):
            yield path.parent.name, path, tensors(path.parent / "test_data_set_0", "input")
    else:
        for name in "bert", "resnet":
            yield name, tap.EXAMPLES / f"{name}.onnx", example_feeds(name, 2)


def a_cut_gives_its_saved_values(path, feeds, seed):
    folder, chance = tap.folder(), random.Random(seed)
    np.savez(folder / "feeds.npz", **feeds)
    nodes = [node for node in onnx.load(path, load_external_data=False).graph.node if node.op_type != "Constant"]
    start = chance.randrange(len(nodes))
    names = ", ".join(f"[=[{node.output[0]}]=]" for node in nodes[start : start + chance.choice([1, 5, 40])])
    code = f'extract({{ {names} }}, {{ save = "data", data = "feeds.npz" }}); save "cut.onnx"'
    tap.govsh(path, "-e", code, cwd=folder)
    onnx.checker.check_model(folder / "cut.onnx", full_check=True)
    graph = onnx.load(folder / "cut.onnx").graph
    if all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output]):
        require_close(run(folder / "cut.onnx", tensors(folder / "data", "input")), tensors(folder / "data", "output"))


def renaming_everything_keeps_results(path, feeds):
    folder = tap.folder()
    tap.govsh(path, "-c", "rename '*' 'new/*'; save out.onnx", cwd=folder)
    onnx.checker.check_model(folder / "out.onnx", full_check=True)
    got = run(folder / "out.onnx", {f"new/{name}": feed for name, feed in feeds.items()})
    require_close(got, {f"new/{name}": result for name, result in run(path, feeds).items()})


for name, path, feeds in cases():
    tap.case(f"{name}: renaming everything keeps results", renaming_everything_keeps_results, path, feeds)
    for seed in range(CUTS):
        tap.case(
            f"{name}: cut {seed} gives its saved values", a_cut_gives_its_saved_values, path, feeds, name + str(seed)
        )


@tap.test
def pinned_and_optimized_models_become_dynamic_again():
    for name in "bert", "resnet":
        folder, path, feeds = tap.folder(), tap.EXAMPLES / f"{name}.onnx", example_feeds(name, 3)
        pin = " ".join(f"{input}={[1, *feed.shape[1:]]}".replace(" ", "") for input, feed in feeds.items())
        free = " ".join(f"{input}=[batch{',_' * (feed.ndim - 1)}]" for input, feed in feeds.items())
        tap.govsh(path, "-c", f"set verify=off; dim {pin}; optimize; save pinned.onnx", cwd=folder)
        tap.govsh("pinned.onnx", "-c", f"dim {free}; save free.onnx", cwd=folder)
        onnx.checker.check_model(folder / "free.onnx", full_check=True)
        require_close(run(folder / "free.onnx", feeds), run(path, feeds))


tap.done()
