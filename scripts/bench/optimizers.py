"""Sets `optimize` beside its peers, and prints a table in Markdown.

Each cell has the nodes (without Constants, and with functions counted at each call), the size of the file and the time
in onnxruntime against the original's. A result is invalid if onnx or onnxruntime refuses it, and wrong if it gives
other outputs. Exits with 1 unless govsh's results are all right, have the fewest nodes, and are at most 5% slower than
their originals.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from huggingface_hub import hf_hub_download
from measure import HERE

PEERS = "onnxsim", "onnxslim", "onnxscript"
onnxruntime.set_default_logger_severity(4)


def minilm():
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 48))
    mask = (np.arange(48) < [[48], [30]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
    return "all-MiniLM-L6-v2", Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), [feeds]


def piper():
    """With its noise scales at zero, it draws nothing that matters."""
    ids = np.random.default_rng(0).integers(14, 60, (1, 24))
    feeds = {"input": ids, "input_lengths": np.array([24]), "scales": np.array([0, 1, 0], np.float32)}
    voice = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    return "Piper ljspeech", Path(voice), [feeds]


def from_folder(folder):
    def feeds(data):
        return {(tensor := onnx.load_tensor(path)).name: onnx.numpy_helper.to_array(tensor) for path in data}

    return folder.name, folder / "model.onnx", [feeds(data.glob("input_*.pb")) for data in sorted(folder.glob("*/"))]


def count_nodes(graph):
    inner = sum(count_nodes(attr.g) for node in graph.node for attr in node.attribute if attr.HasField("g"))
    return inner + sum(node.op_type != "Constant" for node in graph.node)


def session(model, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = level, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def outputs(model, data):
    plain = session(model, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    return [output for feeds in data for output in plain.run(None, feeds)]


def agree(got, wanted):
    if not isinstance(wanted, np.ndarray) or wanted.dtype.kind != "f":
        return np.array_equal(got, wanted)
    # Sixteen bits anywhere inside a model round far more than its outputs' type shows.
    return got.shape == wanted.shape and np.abs(got - wanted).max(initial=0) <= 1e-2 * np.abs(wanted).max(initial=0)


def optimized(tool, path, data, expected):
    """The tool's result; or a word for what went wrong."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "result.onnx"
        # A result may still refer to the original's external data.
        for data_file in path.parent.glob("*.data"):
            shutil.copy(data_file, folder)
        ours = [os.environ["GOVSH"], path, "-c", f"optimize; save '{saved}'"]
        command = ours if tool == "govsh" else [sys.executable, HERE / "peers.py", f"{tool}_optimize", path, saved]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            return "failed"
        try:
            model = onnx.load(saved)
            onnx.checker.check_model(model)
            return model if all(map(agree, outputs(model, data), expected)) else "wrong"
        except Exception as error:
            print(f"{tool} on {path}: {error}", file=sys.stderr)
            return "invalid"


def fastest_runs(models, feeds, seconds, level):
    """They take turns, so that a slow spell of the machine falls on all."""
    sessions = {tool: session(model, level) for tool, model in models.items()}
    times, end = {tool: [] for tool in models}, time.perf_counter() + seconds
    while time.perf_counter() < end or len(times["original"]) < 10:
        for tool, runner in sessions.items():
            start = time.perf_counter()
            runner.run(None, feeds)
            times[tool].append(time.perf_counter() - start)
    return {tool: min(runs) for tool, runs in times.items()}


def compare(name, path, data, options):
    """Prints a row. Returns each tool's nodes, and whether govsh met its targets."""
    results = {"original": onnx.load(path)}
    expected = outputs(results["original"], data)
    results |= {tool: optimized(tool, path, data, expected) for tool in ("govsh", *options.peers)}
    models = {tool: model for tool, model in results.items() if not isinstance(model, str)}
    nodes = {tool: count_nodes(onnx.inliner.inline_local_functions(model).graph) for tool, model in models.items()}
    times = fastest_runs(models, data[0], options.seconds, options.level)
    for tool, model in models.items():
        ratio = "" if tool == "original" else f", {times[tool] / times['original']:.2f}"
        results[tool] = f"{nodes[tool]:,}, {model.ByteSize() / 1024:,.0f} KiB{ratio}"
    print("|", " | ".join([name, *results.values()]), "|", flush=True)
    met = nodes.get("govsh") == min(nodes.values()) and times["govsh"] <= 1.05 * times["original"]
    return [nodes.get(tool, nodes["original"]) for tool in results], met


def read_options():
    levels = onnxruntime.GraphOptimizationLevel
    parser = argparse.ArgumentParser("scripts/compare-optimizers", description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="each with model.onnx and ONNX test data")
    parser.add_argument("--no-pretrained", action="store_true", help="leave out MiniLM and Piper, which are downloaded")
    parser.add_argument("--alone", action="store_const", dest="peers", const=(), default=PEERS, help="run no peer")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time the results of each model (3)")
    parser.add_argument(
        "--plain",
        action="store_const",
        dest="level",
        const=levels.ORT_DISABLE_ALL,
        default=levels.ORT_ENABLE_ALL,
        help="time them with onnxruntime's own optimizer off",
    )
    return parser.parse_args()


def main():
    options = read_options()
    cases = [from_folder(folder) for folder in options.folders] + ([] if options.no_pretrained else [minilm(), piper()])
    print(", ".join(f"{name} {version(name)}" for name in (*options.peers, "onnxruntime")), end=".\n\n")
    header = ["Model", "Original", "govsh", *options.peers]
    print("|", " | ".join(header), "|\n|" + "---|" * len(header))
    counts, met = zip(*(compare(*case, options) for case in cases), strict=True)
    print("| All nodes |", " | ".join(f"{sum(column):,}" for column in zip(*counts, strict=True)), "|")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
