"""ONNX's node cases as files. Its package holds only the code that makes them, so they are written on first use.

Run as a program, it prints their folder.
"""

import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

BUILD = Path(__file__).resolve().parents[2] / "build"


def serialized(value, port):
    if port.type.HasField("sequence_type"):
        value = numpy_helper.from_list(value, port.name)
    elif port.type.HasField("optional_type"):
        value = numpy_helper.from_optional(value, port.name)
    elif port.type.HasField("map_type"):
        value = numpy_helper.from_dict(value, port.name)
    elif not isinstance(value, onnx.TensorProto):
        value = numpy_helper.from_array(np.asarray(value), port.name)
    return value.SerializeToString()


def write(case, place):
    data = place / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(case.model, place / "model.onnx")
    (place / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    inputs, outputs = case.data_sets[0]
    for side, values, ports in ("input", inputs, case.model.graph.input), ("output", outputs, case.model.graph.output):
        for index, (value, port) in enumerate(zip(values, ports)):
            (data / f"{side}_{index}.pb").write_bytes(serialized(value, port))


def folder():
    """It appears only once it is whole, so tests may run side by side."""
    home = BUILD / "venv" if (BUILD / "venv").is_dir() else BUILD
    suite = home / f"node-cases-{onnx.__version__}"
    if suite.is_dir():
        return suite
    from onnx.backend.test.case.node import collect_testcases

    home.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch, warnings.catch_warnings(action="ignore"):
        draft = Path(scratch) / "cases"
        for case in collect_testcases(None):
            write(case, draft / case.name)
        try:
            draft.rename(suite)
        except OSError:
            if not suite.is_dir():
                raise
    return suite


if __name__ == "__main__":
    print(folder())
