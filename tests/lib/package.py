"""Importing this makes `import govsh` give the Python package, over the build under test."""

import os
import sys

import tap

sys.path.append(str(tap.ROOT / "scripts/python"))
from stage import stage

FOLDER = tap.folder()
stage(tap.GOVSH, FOLDER)
sys.path.insert(0, str(FOLDER))
os.environ["PYTHONPATH"] = str(FOLDER)


def model(text, opset=21):
    import onnx

    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 3]> {text}')


def raised(kind, function, *args, **options):
    try:
        function(*args, **options)
    except kind as problem:
        return problem
    raise AssertionError(f"no {kind.__name__}")
