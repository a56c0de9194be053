"""Sets govsh's results beside its peers' by their time in onnxruntime, and prints two tables in Markdown.

Each result runs in turns with the original, on one thread with the runtime's optimizer on. A time is processor time:
for runs the sum of each input's fastest, and for loading the fastest of three. A result is invalid if onnxruntime
refuses it, and wrong if an output is off by 1% of its magnitude; either counts as the original in the geometric mean.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from measure import HERE
from optimizers import agree, from_folder

OURS = {"`optimize`": "optimize", "`target=onnxruntime`": "optimize target=onnxruntime"}
PEERS = {"onnxsim": "onnxsim", "onnxslim": "onnxslim", "transformer optimizer": "transformers"}
MOST_INPUTS, LOADS, LEAST_ROUNDS = 4, 3, 5

Feeds = dict[str, np.ndarray]


class Times(NamedTuple):
    run: float
    load: float


def load(path: Path) -> tuple[onnxruntime.InferenceSession, float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    start = time.process_time()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, time.process_time() - start


def fastest_load(path: Path) -> float:
    return min(load(path)[1] for _ in range(LOADS))


def race(sessions: list[onnxruntime.InferenceSession], data: list[Feeds], seconds: float) -> np.ndarray:
    best, end, rounds = np.full((len(sessions), len(data)), np.inf), time.monotonic() + seconds, 0
    while time.monotonic() < end or rounds < LEAST_ROUNDS:
        for column, feeds in enumerate(data):
            for row in np.roll(range(len(sessions)), rounds):
                start = time.process_time()
                sessions[row].run(None, feeds)
                best[row, column] = min(best[row, column], time.process_time() - start)
        rounds += 1
    return best.sum(axis=1)


def produce(tool: str, path: Path, saved: Path) -> bool:
    if tool in OURS:
        command = [os.environ["GOVSH"], path, "-c", f"{OURS[tool]}; save '{saved}'"]
    else:
        command = [sys.executable, HERE / "peers.py", f"{PEERS[tool]}_optimize", path, saved]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def measure(
    tool: str, path: Path, original: onnxruntime.InferenceSession, data: list[Feeds], seconds: float
) -> Times | str:
    """The run time as a share of the original's, and the seconds of loading; or a word for what went wrong."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "result.onnx"
        if not produce(tool, path, saved):
            return "failed"
        try:
            session = load(saved)[0]
            if not all(map(agree, session.run(None, data[0]), original.run(None, data[0]))):
                return "wrong"
        except Exception as error:  # each kind of refusal is a class of its own
            print(f"{tool} on {path}: {error}", file=sys.stderr)
            return "invalid"
        before, after = race([original, session], data, seconds)
        del session
        return Times(after / before, fastest_load(saved))


def compare(folder: Path, tools: list[str], seconds: float) -> tuple[Times, list[Times | str]]:
    """The original's seconds, and each tool's shares of them."""
    _, path, data = from_folder(folder)
    data = [feeds for feeds in data if feeds][:MOST_INPUTS]
    loading, original = fastest_load(path), load(path)[0]
    own = Times(race([original], data, seconds / 4)[0] / len(data), loading)
    print(f"{folder.name}: {own}", file=sys.stderr)
    results = []
    for tool in tools:
        results.append(measure(tool, path, original, data, seconds))
        print(f"{folder.name}, {tool}: {results[-1]}", file=sys.stderr)
    return own, [result if isinstance(result, str) else Times(result.run, result.load / loading) for result in results]


def print_table(field: str, tools: list[str], rows: dict[str, tuple[Times, list[Times | str]]]) -> None:
    def print_row(*cells: str) -> None:
        print("|", " | ".join(cells), "|")

    print()
    print_row(f"{field.capitalize()} time", "Original", *tools)
    print("|" + "---|" * (len(tools) + 2))
    for name, (own, results) in rows.items():
        cells = [result if isinstance(result, str) else f"{getattr(result, field):.2f}" for result in results]
        print_row(name, f"{getattr(own, field) * 1000:,.1f} ms", *cells)
    columns = zip(*(results for _, results in rows.values()), strict=True)
    means = (statistics.geometric_mean(getattr(result, field, 1) for result in column) for column in columns)
    print_row("Geometric mean", "", *(f"{mean:.2f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser("scripts/compare-runtime", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with model.onnx and ONNX test data")
    parser.add_argument("--alone", action="store_true", help="run no peer")
    parser.add_argument("--seconds", type=float, default=8, help="how long to time each result (8)")
    options = parser.parse_args()
    library = next((Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so*"))
    os.environ["GOVSH_ONNXRUNTIME"] = str(library)
    tools = [*OURS, *([] if options.alone else PEERS)]
    print(", ".join(f"{name} {version(name)}" for name in ("onnxruntime", "onnxsim", "onnxslim")), flush=True)
    rows = {folder.name: compare(folder, tools, options.seconds) for folder in options.folders}
    for field in Times._fields:
        print_table(field, tools, rows)


if __name__ == "__main__":
    main()
