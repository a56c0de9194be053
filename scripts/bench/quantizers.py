"""Sets `quantize` beside settings of onnxruntime's quantizer, and prints a table in Markdown.

Each calibrates on a folder's samples/*.npz, and is measured on its test data, in onnxruntime on one thread with the
optimizer on. A cell has the signal-to-noise ratio of the worst output, then the size and the processor time as shares
of the original's.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from optimizers import from_folder
from runtime import MOST_INPUTS, Feeds, load, race


class Samples(quantization.CalibrationDataReader):
    def __init__(self, folder: Path) -> None:
        self.paths = iter(sorted(folder.glob("*.npz")))

    def get_next(self) -> Feeds | None:
        path = next(self.paths, None)
        return path and dict(np.load(path))


def by_govsh(options: str, path: Path, saved: Path) -> None:
    lines = f"quantize {options} samples='{path.parent / 'samples'}'; save '{saved}'"
    subprocess.run([os.environ["GOVSH"], path, "-c", lines], stdout=sys.stderr, check=True)


def static(path: Path, saved: Path) -> None:
    model = onnx.load(path)
    if next(entry.version for entry in model.opset_import if not entry.domain) < 13:
        model = onnx.version_converter.convert_version(model, 13)
    quantization.quantize_static(model, saved, Samples(path.parent / "samples"), per_channel=True)


def in_blocks(path: Path, saved: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(path), bits=8, block_size=32, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, saved)


SETTINGS: dict[str, Callable[[Path, Path], None]] = {
    "`quantize snr=25 target=onnxruntime`": partial(by_govsh, "snr=25 target=onnxruntime"),
    "`quantize snr=25`": partial(by_govsh, "snr=25"),
    "onnxruntime: dynamic, its default": quantization.quantize_dynamic,
    "dynamic, per channel": partial(quantization.quantize_dynamic, per_channel=True),
    "static, per channel": static,
    "MatMulNBits, 8 bits in blocks of 32": in_blocks,
}


def outputs(session: onnxruntime.InferenceSession, data: list[Feeds]) -> list[np.ndarray]:
    runs = [session.run(None, feeds) for feeds in data]
    return [np.concatenate([part.ravel() for part in parts]) for parts in zip(*runs, strict=True)]


def ratio(want: np.ndarray, got: np.ndarray) -> float:
    if want.shape != got.shape:
        return -np.inf
    return 10 * np.log10(np.square(want, dtype=float).sum() / max(np.square(want - got, dtype=float).sum(), 1e-300))


def column(folder: Path, seconds: float) -> list[str]:
    _, path, data = from_folder(folder)
    data, original, cells = [feeds for feeds in data if feeds], load(path)[0], []
    wanted = outputs(original, data)
    for name, produce in SETTINGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch) / "result.onnx"
            try:
                produce(path, saved)
                session = load(saved)[0]
                snr = min(map(ratio, wanted, outputs(session, data)))
                before, after = race([original, session], data[:MOST_INPUTS], seconds)
                cells.append(f"{snr:.1f} dB, {saved.stat().st_size / path.stat().st_size:.2f}, {after / before:.2f}")
            except Exception as error:  # each kind of refusal is a class of its own
                print(f"{name} on {path}: {error}", file=sys.stderr)
                cells.append("fails")
        print(f"{folder.name}, {name}: {cells[-1]}", file=sys.stderr, flush=True)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser("scripts/compare-quantizers", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with model.onnx, samples and ONNX test data")
    parser.add_argument("--seconds", type=float, default=3, help="how long to time each result (3)")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    columns = [column(folder, options.seconds) for folder in options.folders]
    print(f"onnxruntime {version('onnxruntime')}\n")
    print("| dB, size, time |", " | ".join(folder.name for folder in options.folders), "|")
    print("|" + "---|" * (len(columns) + 1))
    for name, *cells in zip(SETTINGS, *columns, strict=True):
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
