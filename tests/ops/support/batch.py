"""Running many models in one govsh process, and comparing what they give."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import tap
from onnx import numpy_helper

FIRST = int(os.environ.get("GOVSH_FIRST_CASE", 0))
CASES_IN_A_BATCH = 4000


def campaign(names, count):
    """Batches of operators to test, and the seeds for each operator. See test_differential.py for the variables."""
    seeds = range(FIRST, FIRST + int(os.environ.get("GOVSH_CASES", count)))
    names = [name for name in names if re.fullmatch(os.environ.get("GOVSH_OPERATORS", ".*"), name)]
    step = max(CASES_IN_A_BATCH // len(seeds), 1)
    return [names[start : start + step] for start in range(0, len(names), step)], seeds


@dataclass
class Result:
    folder: Path
    types: list
    error: str | None = None


def job_of(model, feeds, seed=0):
    """Writes a model and its inputs to a new folder. The seed picks among the ways to run it."""
    folder = tap.folder()
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    for index, (name, array) in enumerate(feeds.items()):
        (folder / f"input_{index}.pb").write_bytes(numpy_helper.from_array(array, name).SerializeToString())
    return folder / "model.onnx", folder, ["", "", "generic", "widened"][seed % 4]


def evaluate(jobs):
    """A Result for each job: a model's path, the folder of its inputs and perhaps an option of the run."""
    scratch = tap.folder()
    lines = ["\t".join(map(str, [scratch / str(i), *job])) + "\n" for i, job in enumerate(jobs)]
    ran = tap.govsh(Path(__file__).with_suffix(".lua"), input="".join(lines), status=None, timeout=600)
    results = [Result(scratch / str(i), **json.loads(line)) for i, line in enumerate(ran.stdout.split("\n")[:-1])]
    if ran.returncode:
        last = onnx.printer.to_text(onnx.load(jobs[min(len(results), len(jobs) - 1)][0]))
        raise AssertionError(f"govsh exited {ran.returncode} after {len(results)} cases:\n{last}\n{ran.stderr}")
    return results


def read(folder, index, declared=None):
    """An output in ONNX's test-data layout, as an array, a list or None."""
    data = (folder / f"output_{index}.pb").read_bytes()
    if declared is not None and declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if declared is not None and declared.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def require_close(got, want, rtol, atol):
    """Integers must be equal, unless `atol` allows them a whole step."""
    if want is None or isinstance(want, list):
        assert type(got) is type(want) and len(got or []) == len(want or []), f"got {got}, expected {want}"
        for pair in zip(got or [], want or []):
            require_close(*pair, rtol, atol)
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if "float" in want.dtype.name or atol >= 1:
        with np.errstate(all="ignore"):
            same = np.isclose(got.astype(np.float64), want.astype(np.float64), rtol, atol, equal_nan=True)
    else:
        same = np.asarray(got == want)
    assert same.all(), f"at {np.argwhere(~same)[:3].tolist()}: {got[~same][:3]}, not {want[~same][:3]}"
